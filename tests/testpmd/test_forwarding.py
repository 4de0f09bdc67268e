# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""Stock testpmd forwards over the ports, and every count agrees."""

import random

import pytest

from harness import both_rdma_cores, free_port, wait_for
from harness.nodes import Node, wait_links
from harness.pcap import read_pcap, write_pcap

LOOP = "--port-topology=loop"
LARGEST_FRAME = 8928
FIRST_RDMA_CORE_WITH_SL = 55


def sent(testpmd, port=0):
    return testpmd.stats(port)["tx_packets"]


def received(testpmd, port=0):
    return testpmd.stats(port)["rx_packets"]


def assert_all_arrive(sender, tx_port, receiver, rx_port):
    wait_for(lambda: received(receiver, rx_port) >= sent(sender, tx_port), "the receiver to drain")
    tx, rx = sender.stats(tx_port), receiver.stats(rx_port)
    assert (rx["rx_packets"], rx["rx_bytes"]) == (tx["tx_packets"], tx["tx_bytes"])
    assert tx["tx_errors"] == rx["rx_errors"] == rx["rx_missed"] == rx["rx_nombuf"] == 0


def assert_device_agrees(testpmd, port):
    """A heartbeat may fall between the two sets of counts, so look until none does."""
    def agrees():
        x = testpmd.xstats(port)
        given, got = x["credit_tx_messages"], x["credit_rx_messages"]
        # A last credit or note may have come after the last burst.
        unread = x["dev_recv_wrs"] - x["rx_messages"] - x["control_rx_messages"] - got
        rx_header_bytes = (x["dev_recv_bytes"] - x["rx_good_bytes"] - x["control_rx_bytes"] -
                           8 * (got + unread + x["rx_note_messages"]))
        # A pack adds 2 bytes, and 2 for each of its frames.
        with_frames = x["rx_messages"] - x["rx_note_messages"]
        most = 2 * with_frames + 2 * x["rx_good_packets"]
        least = 2 * (x["rx_good_packets"] - with_frames)
        return (x["dev_send_wrs"] == x["tx_messages"] + x["control_tx_messages"] + given and
                0 <= unread <= 4 and
                x["dev_send_bytes"] ==
                x["tx_good_bytes"] + x["tx_header_bytes"] + x["control_tx_bytes"] + 8 * given and
                least <= rx_header_bytes <= (most if least else 0))

    wait_for(agrees, "the device's counters to equal the port's", timeout=20)


@both_rdma_cores
@pytest.mark.datapath
@pytest.mark.parametrize("mode", ["txonly", "io", "macswap"])
def test_two_ports_in_one_process(fabric, mode):
    testpmd = fabric.testpmd(*fabric.pair())
    testpmd.wait_link(0, 1)
    testpmd.cmd(f"set fwd {mode}", "start" if mode == "txonly" else "start tx_first")
    testpmd.wait_xstat(0, "tx_good_packets", 1000)
    testpmd.cmd("stop", "set fwd rxonly", "start")
    for port in 0, 1:
        assert_all_arrive(testpmd, port, testpmd, 1 - port)
    testpmd.cmd("stop")
    for port in 0, 1:
        assert_device_agrees(testpmd, port)


@both_rdma_cores
@pytest.mark.parametrize("first", ["listener", "dialler"])
def test_two_processes(fabric, first):
    ports = fabric.pair()
    early, late = [fabric.testpmd(port, args=[LOOP])
                   for port in (ports if first == "listener" else ports[::-1])]
    early.wait_link(0)
    late.wait_link(0)

    late.cmd("set fwd rxonly", "start")
    early.cmd("set fwd txonly", "start")
    late.wait_xstat(0, "rx_good_packets", 3000)
    early.cmd("stop")
    assert_all_arrive(early, 0, late, 0)
    late.cmd("stop")

    one_way = sent(early)
    late.cmd("set fwd macswap", "start")
    early.cmd("set fwd io", "start tx_first 4")
    early.wait_xstat(0, "rx_good_packets", 1000)
    early.cmd("stop", "set fwd rxonly", "start")
    wait_for(lambda: sent(early) - one_way == received(early), "every frame to come back")
    late.cmd("stop")
    assert_all_arrive(late, 0, early, 0)
    early.cmd("stop")
    assert_device_agrees(early, 0)
    assert_device_agrees(late, 0)


@pytest.mark.parametrize("rdma_core, sending, receiving", [
    ("latest", "direct", "direct"), ("latest", "direct", "verbs"), ("latest", "verbs", "direct"),
    ("system", "verbs", "verbs"),
], indirect=["rdma_core"])
def test_pcap_replay_under_reorder(efa, tmp_path, sending, receiving):
    fabric = efa(faults=["reorder"], seed=3)
    rng = random.Random(1)
    lengths = [*range(14, 130), *rng.choices(range(14, LARGEST_FRAME), k=2500),
               *range(LARGEST_FRAME - 8, LARGEST_FRAME + 1)]
    rng.shuffle(lengths)
    frames = [rng.randbytes(length) for length in lengths]
    write_pcap(tmp_path / "in.pcap", frames)

    left, right = fabric.pair()
    sender, receiver = [
        fabric.testpmd([port[0], f"{port[1]},datapath={datapath}"], ["--vdev", f"net_pcap0,{pcap}"],
                       mbufs=4096, args=["--mbuf-size=9216", f"--max-pkt-len={LARGEST_FRAME}"])
        for port, datapath, pcap in [(left, sending, f"rx_pcap={tmp_path}/in.pcap"),
                                     (right, receiving, f"tx_pcap={tmp_path}/out.pcap")]]
    assert sending in sender.cmd("show txq info 0 0").lower()
    assert receiving in receiver.cmd("show rxq info 0 0").lower()
    sender.wait_link(0)
    receiver.cmd("start")
    sender.cmd("set fwd io retry", "set burst tx delay 100 retry 600000", "start")
    receiver.wait_xstat(1, "tx_good_packets", len(frames))
    assert receiver.xstats(0)["rx_reordered_packets"] > 0
    sender.quit()
    receiver.quit()
    replayed = read_pcap(tmp_path / "out.pcap")
    assert [len(frame) for frame in replayed] == lengths
    assert all(a == b for a, b in zip(replayed, frames))


@both_rdma_cores
def test_txonly_floods_three_peers_under_fast_free(efa):
    fabric = efa(devices=4, faults=["reorder"])
    address = f"127.0.0.1:{free_port()}"
    sender = fabric.testpmd(fabric.port(0, f"listen={address}"), args=["--forward-mode=txonly"])
    receiver = fabric.testpmd(*[fabric.port(i, f"peer={address}") for i in (1, 2, 3)],
                              args=["--forward-mode=rxonly", LOOP])
    assert "MBUF_FAST_FREE" in sender.cmd("show port 0 tx_offload configuration")
    receiver.wait_link(0, 1, 2)
    sender.wait_xstat(0, "peer_up_events", 3)
    receiver.cmd("start")
    sender.cmd("start")
    receiver.wait_xstat(2, "rx_good_packets", 3000)
    sender.cmd("stop")
    for port in range(3):
        assert_all_arrive(sender, 0, receiver, port)
    receiver.cmd("stop")
    assert sender.xstats(0)["tx_flooded_packets"] == sent(sender)
    assert sender.xstats(0)["tx_copied_packets"] == 0
    sender.cmd("port stop all")
    assert_pool_is_full(sender)


def assert_pool_is_full(testpmd):
    # 25.11 renamed the command.
    command = "dump mempool" if "dump mempool" in testpmd.cmd("help display") else "dump_mempool"
    dump = testpmd.cmd(f"{command} mb_pool_0")
    counts = dict(line.strip().split("=") for line in dump.splitlines() if line.count("=") == 1)
    free = int(counts["total_cache_count"]) + int(counts["common_pool_count"])
    assert free == int(counts["size"])


@both_rdma_cores
@pytest.mark.simulator
def test_stop_and_close_under_traffic_leave_nothing(efa):
    fabric = efa(faults=["reorder"])
    left, right = fabric.pair()
    testpmd = fabric.testpmd(left, args=[LOOP])
    flooder = fabric.testpmd(right, args=["--forward-mode=txonly"])
    flooder.wait_link(0)
    flooder.cmd("start")
    testpmd.cmd("start")
    testpmd.wait_xstat(0, "tx_good_packets", 1100)
    testpmd.cmd("stop", "port stop 0", "port close 0")
    assert_pool_is_full(testpmd)
    flooder.cmd("stop", "port stop 0", "port close 0")
    assert_pool_is_full(flooder)
    assert " total=0 " in fabric.run(["efa-sim", "ctl", "objects"]).stdout


def test_frames_cross_testpmd_undamaged_and_in_order(efa):
    fabric = efa(faults=["reorder"])
    node = Node(fabric)
    a, b = node.open(0).start(), node.open(1).start()
    testpmd = fabric.testpmd(fabric.port(0, f"peer={a.address}"),
                             fabric.port(1, f"peer={b.address}"))
    testpmd.wait_link(0, 1)
    wait_links(a, b)
    testpmd.cmd("set fwd io retry", "set burst tx delay 100 retry 600000", "start")
    a.send({1: b.mac}, 3000)
    b.send({2: a.mac}, 3000)
    b.wait_received({1: 3000})
    a.wait_received({2: 3000})


@both_rdma_cores
@pytest.mark.simulator
def test_low_latency_service_level(fabric):
    testpmd = fabric.testpmd(*fabric.pair("sl=8"),
                             args=["--forward-mode=rxonly", "--disable-device-start"])
    printed = testpmd.cmd("port start all")
    if fabric.rdma_core < FIRST_RDMA_CORE_WITH_SL:
        assert "try without sl" in printed
        return
    testpmd.wait_link(0, 1)
    testpmd.cmd("start tx_first")
    testpmd.wait_xstat(1, "rx_good_packets", 32)
    assert fabric.run(["efa-sim", "ctl", "list,device=0"]).stdout.count(" sl=8 ") == 2
