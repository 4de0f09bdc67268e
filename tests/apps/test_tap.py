# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""dpdk-efa-tap: the kernels of several hosts talk over a segment that reorders."""

import contextlib
import os
import re
import shlex
import shutil
import signal
import socket
import struct
import time
from itertools import accumulate
from pathlib import Path

import pytest

from harness import both_rdma_cores, manual, run, wait_for
from harness.frames import ether, ipv4_with, tcp_data, udp
from harness.telemetry import Telemetry

pytestmark = pytest.mark.quick

PROGRAM = "dpdk-efa-tap"
MEGABYTE = 1 << 20
PORT = 5000
SOL_PACKET, PACKET_VNET_HDR = 263, 15


class Station:
    """A host that runs the manual's commands."""

    def __init__(self, fabric, host, peers):
        self.fabric, self.host = fabric, host
        self.address = f"192.0.2.{host.number}"
        self.address6 = f"2001:db8::{host.number}"
        text = manual.block_with("doc/tap.rst", "ip address add")
        for old, new in (("0000:00:06.0", fabric.devices[host.number - 1]),
                         ("/etc/efa-peers", str(peers)), ("192.0.2.1", self.address)):
            text = text.replace(old, new)
        self.command, self.add_address = (shlex.split(line, comments=True)
                                          for line in text.splitlines())
        self.runtime = peers.parent / str(host.number)
        self.runtime.mkdir()

    def start(self):
        with self.host.entered():
            self.tap = self.fabric.start(self.command, env={"RUNTIME_DIRECTORY": str(self.runtime)})
        return self

    def configure(self):
        self.mac = self.tap.expect(r"efa0: up, MAC (\S+), MTU 1500$")[1].lower()
        self.host.ip(" ".join(self.add_address[1:]),
                     f"address add {self.address6}/64 dev efa0 nodad")

    def set(self, settings, answer):
        self.host.ip(f"link set efa0 {settings}")
        self.tap.expect(answer)

    def link(self):
        return self.host.ip("link show efa0")

    def xstats(self):
        return Telemetry(self.runtime / "dpdk/tap-efa0").cmd("/ethdev/xstats", 0)

    def ping(self, address, *options, count=1):
        with self.host.entered():
            run(["ping", "-q", "-c", count, "-A", "-w", 40, *options, address])

    def multicast_socket(self, *groups):
        sock = self.host.open(socket.AF_INET, socket.SOCK_DGRAM)
        here = socket.inet_aton(self.address)
        sock.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_IF, here)
        for group in groups:
            sock.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP,
                            socket.inet_aton(group) + here)
        sock.bind(("", PORT if groups else 0))
        return sock


@pytest.fixture
def stations(fabric, network, tmp_path_factory):
    def start(count, *devargs):
        # A short name, because DPDK puts Unix sockets below it.
        peers = tmp_path_factory.mktemp("tap") / "peers"
        hosts = [network.host() for _ in range(count)]
        peers.write_text("".join(f"{host.address}:7600\n" for host in hosts))
        made = [Station(fabric, host, peers) for host in hosts]
        for station, more in zip(made, devargs):
            station.command[-1] += more
        for station in [station.start() for station in made]:
            station.configure()
        for near in made:
            for far in made[near.host.number:]:
                near.host.reach(far.host, far.address)
        return made

    return start


def wait_until_heard(send, listener):
    """Settings take a moment to reach the port, so repeat the datagram."""
    timeout = listener.gettimeout()
    listener.setblocking(False)

    def heard():
        send(b"?")
        with contextlib.suppress(BlockingIOError):
            return listener.recv(1)

    wait_for(heard, "a datagram")
    listener.settimeout(timeout)


def frames_until(sniffer, last):
    return list(iter(lambda: (frame := sniffer.recv(10000)).endswith(last) or frame, True))


def work_of(process):
    """The seconds for which the forwarding thread has run, and how often it has slept."""
    task = Path(f"/proc/{process.pid}/task/{process.pid}")
    ticks = sum(map(int, (task / "stat").read_text().split()[13:15]))
    sleeps = re.search(r"^voluntary_ctxt_switches:\s*(\d+)", (task / "status").read_text(), re.M)
    return ticks / os.sysconf("SC_CLK_TCK"), int(sleeps[1])


@both_rdma_cores
def test_three_hosts(stations):
    a, b, c = everyone = stations(3)
    # If a frame did not wake the program, each answer would take a second.
    a.ping(b.address, count=100)
    c.ping(a.address6)
    for mtu in 1500, 9000:
        for station in everyone if mtu != 1500 else ():
            station.set(f"mtu {mtu}", f"MTU {mtu}$")
        for near, far in (a, b), (b, c), (c, a):
            near.ping(far.address, "-M", "do", "-s", mtu - 28)
            near.host.connect(far.host, far.address).carry(MEGABYTE)
        a.host.connect(c.host, c.address6).carry(MEGABYTE)
    assert sum(station.xstats()["rx_reordered_packets"] for station in everyone) > 0
    assert [station.xstats()["rx_gap_packets"] for station in everyone] == [0, 0, 0]

    before = work_of(a.tap)
    time.sleep(0.5)
    seconds, sleeps = (now - then for now, then in zip(work_of(a.tap), before))
    assert seconds < 0.1 and sleeps < 100


@pytest.mark.parametrize("offloads", [True, False], ids=["offloads", "sw_offloads=0"])
def test_tcp_crosses_a_router_in_large_frames(stations, offloads):
    """The router's Linux cuts again what its program has joined."""
    a, router, c = everyone = stations(3, *["" if offloads else ",sw_offloads=0"] * 3)
    for name in "ipv4.ip_forward", "ipv6.conf.all.forwarding":
        router.host.sysctl(f"net.{name}", 1)
    for name in "ipv4.conf.all", "ipv4.conf.efa0", "ipv6.conf.efa0":
        a.host.sysctl(f"net.{name}.accept_redirects", 0)
    a.host.ip(f"route add {c.address} via {router.address}",
              f"route add {c.address6} via {router.address6}")
    # What Linux sent before a peer was up has been dropped.
    errors = [station.xstats()["tx_errors"] for station in everyone]
    for address in c.address, c.address6:
        before = [station.xstats()["tx_tso_packets"] for station in (a, router)]
        a.host.connect(c.host, address).carry(2 * MEGABYTE + 1)
        assert [station.xstats()["tx_tso_packets"] > count
                for station, count in zip((a, router), before)] == [offloads] * 2
    assert router.xstats()["tx_good_bytes"] > 4 * MEGABYTE
    assert [station.xstats()["tx_errors"] for station in everyone] == errors
    for station in everyone:
        assert station.xstats()["rx_bad_checksum_packets"] == 0
        assert station.host.counters()["TcpInCsumErrors"] == 0


def test_large_tcp_frames_are_cut_behind_any_tags(stations):
    a, b = stations(2)
    source, sink = (station.host.packet_socket("efa0") for station in (a, b))
    source.setsockopt(SOL_PACKET, PACKET_VNET_HDR, 1)
    segments = [bytes([letter]) * 1000 for letter in b"abc"]
    frame = ether(a.mac, b.mac, tcp_data(a.address, "192.0.2.200", b"".join(segments), 0))
    for tags in "81000003", "88a80003", "88a8000381000004", "8100000381000004":
        tags = bytes.fromhex(tags)
        tcp_offset = 34 + len(tags)
        # A virtio-net header: finish the checksum, and cut TCP over IPv4.
        header = struct.pack("=BB4H", 1, 1, tcp_offset + 20, 1000, tcp_offset, 16)
        before = a.xstats()["tx_tso_packets"]
        source.send(header + frame[:12] + tags + frame[12:])
        source.send(bytes(10) + ether(a.mac, b.mac, udp(a.address, "192.0.2.200", b"the end")))
        arrived = b"".join(frames_until(sink, b"the end"))
        assert [segment in arrived for segment in segments] == [True] * 3, tags.hex()
        assert a.xstats()["tx_tso_packets"] > before


def test_only_segments_that_continue_each_other_are_joined(stations):
    a, b = stations(2, ",peer_timeout_ms=60000")
    source, sink = (station.host.packet_socket("efa0") for station in (a, b))
    nobody, headers = "192.0.2.200", 54

    def segment(number, size=100, skip=0, ip_id=None, **fields):
        packet = tcp_data(a.address, nobody, bytes([number]) * size, 100 * number + skip, **fields)
        return ether(a.mac, b.mac, ipv4_with(packet, identifier=ip_id or number))

    # Each group is one step away from continuing the one before it.
    groups = [
        [segment(1), segment(2), segment(3, flags=0x18)],
        [segment(4), segment(5, size=60)],
        [segment(6)], [segment(7)[:-1] + b"?"], [segment(8)], [segment(9, skip=1)],
        [segment(10)], [segment(11, port=10)], [segment(12)], [segment(13, ack=2)],
        [segment(14)], [segment(15, ip_id=99)], [segment(16)], [segment(17, size=101)],
        [segment(18)], [segment(19, flags=0x11)], [segment(20)], [segment(21, size=1) + bytes(5)],
    ]
    wanted = [b"".join(frame[headers:] for frame in group) for group in groups]

    def joined_in_full():
        """Only frames of one burst are joined, so they gather while the receiver is stopped."""
        b.tap.signal(signal.SIGSTOP)
        for frame in sum(groups, []):
            source.send(frame)
        source.send(ether(a.mac, b.mac, udp(a.address, nobody, b"the end")))
        time.sleep(0.05)
        b.tap.signal(signal.SIGCONT)
        got = [frame[headers:] for frame in frames_until(sink, b"the end")
               if frame[30:34] == socket.inet_aton(nobody)]
        assert b"".join(got) == b"".join(wanted)
        assert set(accumulate(map(len, got))) >= set(accumulate(map(len, wanted)))
        return got == wanted

    wait_for(joined_in_full, "the segments to be joined")


def test_multicast_reaches_those_who_joined(stations):
    a, b, c = stations(3)
    group, sender = ("239.1.2.3", PORT), a.multicast_socket()
    sender.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)

    def send_to_group(*members):
        for member in members:
            wait_until_heard(lambda data: sender.sendto(data, group), member)
        numbers = [b"%d" % number for number in range(100)]
        for number in numbers:
            sender.sendto(number, group)
        for member in members:
            assert [next(data for data in iter(lambda: member.recv(9), None) if data != b"?")
                    for _ in numbers] == numbers

    first, sniffer = b.multicast_socket(group[0]), c.host.packet_socket("efa0")
    send_to_group(first)
    sender.sendto(b"the end", ("192.0.2.255", PORT))
    assert [frame for frame in frames_until(sniffer, b"the end")
            if frame.startswith(bytes.fromhex("01005e010203"))] == []
    # More groups than a port can list.
    c.host.ip(*(f"maddress add 01:00:5e:00:01:{low:02x} dev efa0" for low in range(200)))
    send_to_group(first, c.multicast_socket(group[0]))


def test_port_follows_the_interface(stations):
    a, b = stations(2, ",mac=02:00:00:00:00:0a")
    assert a.mac == "02:00:00:00:00:0a" and a.mac in a.link()

    b.set("address 02:00:00:00:00:0b", "MAC 02:00:00:00:00:0B")
    a.host.ip("neighbour flush dev efa0")
    a.ping(b.address)

    b.set("mtu 9217", "set back to 1500: the largest is 9216")
    assert "mtu 1500" in b.link()
    for station in a, b:
        station.set("mtu 9216", "MTU 9216$")
    a.ping(b.address, "-M", "do", "-s", 9216 - 28)

    b.set("down", "efa0: down")
    wait_for(lambda: "NO-CARRIER" in a.link(), "the carrier to go")
    b.set("up", "efa0: up")
    a.host.reach(b.host, b.address)

    # A bridge has a MAC of its own, which only a promiscuous port takes.
    b.host.ip("address flush dev efa0", "link add br0 address 02:00:00:00:00:0c up type bridge",
              "address add 192.0.2.99/24 dev br0")
    b.set("master br0", "promiscuous")
    a.host.reach(b.host, "192.0.2.99")

    b.host.ip("link delete efa0")
    b.tap.expect("efa0 has been deleted")
    assert b.tap.wait(check=False) == 1


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL], ids=lambda ending: ending.name)
def test_restart_of_one_end(stations, ending):
    a, b = stations(2)
    connection, mac = a.host.connect(b.host, b.address), b.mac
    connection.carry(MEGABYTE)
    b.tap.signal(ending)
    assert b.tap.wait(check=False) == (0 if ending == signal.SIGTERM else -ending)
    assert "efa0" not in b.host.ip("link show")
    if ending == signal.SIGTERM:
        wait_for(lambda: "NO-CARRIER" in a.link(), "the carrier to go")
    b.start().configure()
    assert b.mac == mac
    a.host.reach(b.host, b.address)
    connection.carry(MEGABYTE)


def test_frames_wait_for_a_paused_peer(stations):
    a, b = stations(2, ",peer_timeout_ms=60000")
    count, sink = 3000, b.host.packet_socket("efa0")
    a.host.ip(f"link set efa0 txqueuelen {2 * count}")
    source = a.host.packet_socket("efa0")
    frames = [ether(a.mac, b.mac, udp(a.address, "192.0.2.200", b"%5000d" % number, PORT))
              for number in range(count)]
    for station in a, b:
        station.set("mtu 9000", "MTU 9000$")
    b.tap.signal(signal.SIGSTOP)
    for frame in frames:
        source.send(frame)
    wait_for(lambda: a.xstats()["tx_short_bursts"], "the port to fill")
    b.tap.signal(signal.SIGCONT)
    arrived = [frame for frame in frames_until(sink, frames[-1]) if len(frame) > 5000]
    assert arrived == frames[:-1]


def test_ends_when_the_device_goes(fabric, network):
    host = network.host()
    # As much as the manual asks for.
    fabric.run(["efa-sim", "ctl", f"memlock={32 * MEGABYTE}"])
    with host.entered():
        tap = fabric.start([PROGRAM, "-a", f"{fabric.devices[0]},listen=127.0.0.1:7600",
                            "--", "--name", "seg7"])
    tap.expect("seg7: up")
    top = ["dpdk-test-efa", "--file-prefix", "tap-seg7", "--", "top", "--iters", 1]
    assert f"port 0: {fabric.devices[0]}" in fabric.run([*top, "--interval", 0.1]).stdout
    assert "NO-CARRIER" in host.ip("link show seg7")
    fabric.run(["efa-sim", "ctl", "unplug=0"])
    tap.expect("has failed or been removed")
    assert tap.wait(check=False) == 1


@pytest.mark.parametrize("eal, env", [
    ("-l 0 --no-huge -m 128 --no-shconf --file-prefix mine -a {device},listen=127.0.0.1:7600", {}),
    ("--no-pci --vdev net_efa0,listen=127.0.0.1:7600", {}),
    ("", {"DPDK_EFA_ARGS": "listen=127.0.0.1:7600"}),
], ids=["own-options", "vdev", "environment"])
def test_eal_options_replace_the_defaults(fabric, network, eal, env):
    words = eal.format(device=fabric.devices[0]).split()
    with network.host().entered():
        tap = fabric.start([PROGRAM, *words, "--", "--name", "seg7"], env=env)
    tap.expect("seg7: up")
    tap.signal(signal.SIGTERM)
    tap.wait()


def test_the_environment_names_the_device(fabric, network):
    host, mac = network.host(), "02:00:00:00:00:07"
    with host.entered():
        tap = fabric.start([PROGRAM], env={"DPDK_EFA_ARGS": f"{fabric.devices[1]},mac={mac}"})
    tap.expect("efa0: up")
    assert mac in host.ip("link show efa0")


def test_bad_input_gets_a_remedy(fabric, network):
    device, host = f"--allow={fabric.devices[0]}", network.host()
    for command, status, words in [
        ([PROGRAM], 2, "give the device and its peers"),
        ([PROGRAM, device, "peer=10.0.0.2:7600"], 1, "with commas"),
        ([PROGRAM, "--", device], 2, "--help"),
        ([PROGRAM, device, "--name", "seg7"], 2, "put -- before"),
        ([PROGRAM, device, "-v"], 2, "put -- before"),
        ([PROGRAM, device, "-m", "16"], 1, "more memory with -m"),
        ([PROGRAM, device, "--huge-dir", "/nowhere"], 1, "needs free hugepages"),
        ([PROGRAM, device, "--", "seg7"], 2, "is no option"),
        ([PROGRAM, device, "--", "--name", "a,b"], 2, "bad interface name"),
        ([PROGRAM, device, "--", "--name", "lo"], 1, "choose another name"),
        ([PROGRAM, device, "-a", fabric.devices[1]], 1, "name one device"),
        ([PROGRAM, f"{device},colour=red"], 1, "colour"),
        ([PROGRAM, "-a", "0000:00:1e.0"], 1, "lists the devices"),
        (["setpriv", "--bounding-set=-net_admin", PROGRAM, device], 1, "needs CAP_NET_ADMIN"),
    ]:
        with host.entered():
            result = fabric.run(command, check=False)
        assert result.returncode == status and words in result.stderr, command


def test_unit_is_valid_and_its_command_runs(fabric, network, tmp_path):
    if "EFA_BUILD_DIR" not in os.environ or not shutil.which("systemd-analyze"):
        pytest.skip("needs the build, and systemd-analyze")
    text = Path(os.environ["EFA_BUILD_DIR"], f"app/efa-tap/{PROGRAM}@.service").read_text()
    text = re.sub(r"(?<=ExecStart=)\S+", shutil.which(PROGRAM), text)
    (unit := tmp_path / f"{PROGRAM}@efa0.service").write_text(text)
    assert unit.name not in run(["systemd-analyze", "verify", "--man=no", unit]).stderr

    settings = dict(re.findall(r"^(\w+)=(.*)", text, re.MULTILINE))
    assert settings["EnvironmentFile"].replace("%i", "efa0") in manual.read("doc/tap.rst")
    allowed = settings["CapabilityBoundingSet"].lower().replace("cap_", ",+").replace(" ", "")
    with network.host().entered():
        tap = fabric.start(["setpriv", f"--bounding-set=-all{allowed}", "sh", "-c",
                            "exec " + settings["ExecStart"].replace("%i", "efa0")],
                           env={"EAL_OPTIONS": f"-a {fabric.devices[0]},listen=127.0.0.1:7600"})
    tap.expect("efa0: up")
    tap.signal(signal.SIGINT)
    tap.wait()
