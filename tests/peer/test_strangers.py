# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""A port and a plain verbs program: as a raw peer, and as a sender that nobody has let in."""

import ipaddress
import json
import re
import struct

import pytest

from harness import both_rdma_cores, wait_for
from harness.nodes import BROADCAST, Node, wait_links

FRAME = bytes.fromhex("ffffffffffff020000000099" "88b5") + bytes(50)


class VerbsPeer:
    def __init__(self, fabric, device=1):
        self.process = fabric.start(["test-verbs-peer", fabric.ibdev(device)])
        self.address = self.process.expect(r"^address (\S+)\n")[1]

    def send(self, address, *messages, immediate=""):
        self.process.send("\n".join(f"{address} {message.hex() or '-'} {immediate}"
                                    for message in messages))
        return [int(self.process.expect(r"^sent (\d+)\n")[1]) for _ in messages]

    def received(self, at_least=0):
        """Each message so far, and its immediate or '-'."""
        def found():
            return re.findall(r"^received (\w*) (\S+)\n", self.process.output, re.M)

        wait_for(lambda: len(found()) >= at_least, f"{at_least} messages")
        return [(bytes.fromhex(data), immediate) for data, immediate in found()]


def control_message(sender, *, magic=b"EFAC", version=2, session=1, echo=0, ack=0, timeout=3000,
                    macs=(b"\2\0\0\0\0\x99",), rx_queues=0, grant_rows=0, name=b"stranger",
                    segment=b"", groups=0, rival=b""):
    """The message of a port with no queues, as doc/protocol.rst lays it out."""
    gid, qpn, qkey = sender.split("/")
    return b"".join([
        magic, bytes([version, 0]), ipaddress.IPv6Address(gid).packed,
        struct.pack("<HIQQII", int(qpn), int(qkey), session, echo, 1, ack),
        struct.pack("<QQQQIQ", 1, 1, 1, 0, 0, 0),
        struct.pack("<IIHHHBBBB", timeout, 0, 1514, 1518, 0, len(macs), rx_queues, 0, 0), *macs,
        bytes(11 * rx_queues), struct.pack("<IB", 0x300, len(name)), name,
        bytes([len(segment)]), segment, bytes([0, groups]), b"\1" * 6 * groups,
        struct.pack("<IHB", 0, 0, len(rival)), rival, bytes([grant_rows]), bytes(14 * grant_rows),
    ])


def wait_xstat(port, name, value):
    wait_for(lambda: port.xstat(name) >= value, f"{name} to reach {value}")
    assert port.xstat(name) == value


@pytest.fixture
def pair(fabric):
    node = Node(fabric)
    port, friend = [node.open(0, "peer_timeout_ms=120000").start() for _ in range(2)]
    port.add(friend.address)
    wait_links(port, friend)
    return port, friend


def assert_undisturbed(port, friend):
    friend.send({1: port.mac}, 100)
    port.wait_received({1: 100})
    assert port.received() == {1: 100}
    assert [address for address, peer in port.peers().items() if peer["state"] == "up"] == [
        friend.address]
    port.node.quit()


@both_rdma_cores
@pytest.mark.parametrize("faults", [[], ["unknown-ah"]], ids=["known-ah", "unknown-ah"])
def test_raw_peer(efa, faults):
    fabric = efa(faults=faults)
    raw = VerbsPeer(fabric)
    port = Node(fabric).open(0, f"raw_peer={raw.address}").start(rx_queues=2)
    wait_links(port)
    port.send({0: BROADCAST, 1: "02:00:00:00:00:99"}, 100)
    messages = raw.received(200)
    assert {(len(frame), immediate) for frame, immediate in messages} == {(64, "-")}

    # The node checks what comes back, and wants it in order, so it is sent one by one.
    for flow in 0, 1:
        frames = [frame for frame, _ in messages if frame[14] == flow]
        frames.sort(key=lambda frame: frame[18])
        address = port.rx_queue_address(flow)
        assert [raw.send(address, frame) for frame in frames] == [[0]] * 100
    port.wait_received({0: 100, 1: 100})
    assert port.xstat("rx_q1_packets") == 100
    assert len(raw.received()) == 200, "a raw peer gets no control message"
    peer = port.peers()[raw.address]
    assert (peer["state"], peer["tx_frames"], peer["rx_frames"]) == ("up", 200, 200)

    assert raw.send(port.rx_queue_address(), b"", FRAME[:13], FRAME + bytes(1500)) == [0] * 3
    wait_xstat(port, "rx_drop_bad_length_packets", 3)
    # Another queue pair on the raw peer's device is not the raw peer.
    assert VerbsPeer(fabric).send(port.rx_queue_address(), FRAME) == [0]
    wait_xstat(port, "rx_drop_unknown_sender_packets", 1)
    port.node.quit()


def test_testpmd_echoes_to_a_raw_peer_that_finds_it_in_telemetry(fabric):
    raw = VerbsPeer(fabric)
    testpmd = fabric.testpmd(fabric.port(0, f"raw_peer={raw.address}"),
                             args=["--forward-mode=macswap", "--port-topology=loop"])
    testpmd.cmd("start")
    answer = fabric.run(["dpdk-telemetry.py", "-f", testpmd.prefix], input="/efa/info,0\n").stdout
    address = json.loads(answer)["/efa/info"]["rx_queues"]["0"]
    frames = [FRAME + bytes([length % 256]) * length for length in range(0, 1400, 50)]
    assert raw.send(address, *frames) == [0] * len(frames)
    assert sorted(frame for frame, _ in raw.received(len(frames))) == sorted(
        frame[6:12] + frame[:6] + frame[12:] for frame in frames)


@both_rdma_cores
def test_frames_of_no_granted_stream_are_dropped_and_counted(fabric, pair):
    port, friend = pair
    stranger = VerbsPeer(fabric)
    immediates = ["", 0, 0x0fff, 0x1234_0777, 0xffff_ffff]
    for immediate in immediates:
        assert stranger.send(port.rx_queue_address(), FRAME, immediate=immediate) == [0]
    wait_xstat(port, "rx_drop_unknown_sender_packets", len(immediates))
    assert_undisturbed(port, friend)


@both_rdma_cores
def test_bad_control_messages_are_counted_and_change_nothing(fabric, pair):
    port, friend = pair
    stranger = VerbsPeer(fabric)
    good = control_message(stranger.address)
    malformed = [good[:length] for length in range(len(good))] + [
        control_message(stranger.address, **wrong) for wrong in [
            {"magic": b"EFAX"}, {"session": 0}, {"timeout": 0}, {"macs": []},
            {"macs": [b"\xff" * 6]}, {"macs": [b"\2" * 6] * 17}, {"rx_queues": 65},
            {"grant_rows": 33}, {"groups": 145}, {"name": b""}, {"name": b"a" * 64},
            {"name": b"a\nb"}, {"name": b"a\0b"}, {"segment": b'"'}, {"rival": b"\x1b[2J"},
        ]]
    stranger.send(port.address, *malformed)
    wait_xstat(port, "control_rx_malformed_messages", len(malformed))
    stranger.send(port.address, control_message(stranger.address, version=1))
    wait_xstat(port, "control_rx_bad_version_messages", 1)
    stranger.send(port.address, good + bytes(8000))
    wait_xstat(port, "control_rx_oversized_messages", 1)
    assert list(port.peers()) == [friend.address]
    assert stranger.received() == []

    # The message that all those were made from is answered, but admits nobody by itself.
    stranger.send(port.address, good)
    assert stranger.received(1)[0][0].startswith(b"EFAC\2")
    assert port.peers()[stranger.address]["state"] == "joining"
    assert_undisturbed(port, friend)


def test_a_port_of_another_version_is_named_once_and_the_log_is_bounded(fabric, pair):
    port, friend = pair
    stranger = VerbsPeer(fabric)
    old = control_message(stranger.address, version=1)
    others = [f"fe80::99/1/{qkey}" for qkey in range(1, 101)]
    # The first is too short to name its sender.
    messages = [old[:27], *[old] * 10, *[control_message(other, version=3) for other in others * 2]]
    stranger.send(port.address, *messages)
    wait_xstat(port, "control_rx_bad_version_messages", len(messages))
    assert list(port.peers()) == [friend.address]
    assert_undisturbed(port, friend)

    log = port.node.process.output
    named = re.findall(r"peer (\S+) speaks another version of the protocol, (\d) and not 2; "
                       "upgrade a segment's hosts together", log)
    assert len(named) == len(set(named)) == log.count("another version") == 32
    assert (stranger.address, "1") in named
    assert set(named) - {(other, "3") for other in others} == {(stranger.address, "1")}
    assert log.count("Further such peers are only counted") == 1


@pytest.mark.simulator
def test_a_flood_of_newcomers_meets_the_table_and_rate_limits(fabric, pair):
    """They name a simulated device that does not exist, and so stay in the table."""
    port, friend = pair
    stranger = VerbsPeer(fabric)
    qkeys = iter(range(1, 1 << 30))

    def limited():
        stranger.send(port.address,
                      *[control_message(f"fe80::99/1/{next(qkeys)}") for _ in range(5000)])
        return port.xstat("control_rx_rate_limited_messages") > 0

    wait_for(limited, "the rate limit")
    assert port.xstat("control_rx_refused_messages") > 0
    assert_undisturbed(port, friend)
    assert "does not answer" not in port.node.process.output
