# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""The promises of the data path: which frames arrive, who waits for whom, and at what cost."""

import re
import signal
import time
from pathlib import Path

import pytest

from harness import c_cases, unique_prefix, wait_for
from harness.host import TIME_SCALE, sanitizers
from harness.nodes import (BROADCAST, PORTS_PER_NODE, Node, NodePort, ask_all, wait_all_received,
                           wait_links)

PROGRAM = "test-lossless"
EAL = {"EFA_TEST_EAL": "--no-huge -m 512 --no-pci --no-shconf --no-telemetry"}

WINDOW_CASES = ["a_busy_stream_among_idle_ones_gets_a_wide_window",
                "a_busy_stream_of_jumbo_frames_among_idle_ones_gets_a_wide_window"]

pytestmark = pytest.mark.simulator


@pytest.mark.parametrize("case", c_cases(PROGRAM, but=["no_frame_is_lost", *WINDOW_CASES]))
def test_promise(fabric, case):
    fabric.run_case(PROGRAM, case, env=EAL)


@pytest.mark.exclusive  # the window must be filled and counted within the device's latency
@pytest.mark.parametrize("case", WINDOW_CASES)
def test_window(fabric, case):
    fabric.run_case(PROGRAM, case, env=EAL)


@pytest.mark.parametrize("case", c_cases("test-lossless-hooks"))
def test_between_driver_and_verbs(fabric, case):
    fabric.run_case("test-lossless-hooks", case)


@pytest.mark.secondary
@pytest.mark.rdma_core(59)
@pytest.mark.parametrize("case", c_cases("test-lossless-secondaries"))
def test_with_a_secondary(fabric, case):
    eal = f"--no-pci --no-telemetry --file-prefix={unique_prefix()}"
    fabric.run_case("test-lossless-secondaries", case, eal, env={"EFA_TEST_EAL": f"{eal} -m 80"})


# Failures hit credit too. A send that fails may have arrived, or may yet do so.
TROUBLES = {
    "none": [],
    "failures": ["inject=13,imm=1,one-in=30"],
    "duplicates": ["inject=13,imm=1,one-in=50,delivered", "inject=13,imm=1,one-in=50,late=5000"],
    "cuts": ["cuts"],
}


@pytest.mark.parametrize("streams, ring, mtu, frames, trouble, datapath", [
    (1, 32, 9000, 1000, "failures", "auto"),
    (1, 4096, 1500, 20000, "duplicates", "auto"),
    (1, 1024, 9000, 4000, "cuts", "verbs"),
    (8, 64, 1500, 1000, "cuts", "auto"),
    (40, 32, 9000, 40, "duplicates", "verbs"),
    (64, 1024, 9000, 80, "failures", "auto"),
    (500, 32, 1500, 8, "none", "auto"),
    (500, 4096, 9000, 16, "cuts", "auto"),
])
def test_no_frame_is_lost(efa, streams, ring, mtu, frames, trouble, datapath):
    """The receiver's pool has 16 mbufs more than its ring."""
    fabric = efa(faults=["reorder", "latency=20", "rnr-backoff"], seed=streams + ring)
    result = fabric.run_case(PROGRAM, "no_frame_is_lost", streams, ring, mtu, frames,
                             *TROUBLES[trouble],
                             env=EAL | {"EFA_TEST_DEVARGS": f"datapath={datapath}"})
    assert trouble == "none" or re.search(r"^[1-9]\d* sends failed", result.stdout, re.M)


def pause_one_of_two(fabric, stall_timeout_ms):
    """The hub has more frames for each peer than the rings hold. No heartbeat is ever due."""
    patient = "peer_timeout_ms=600000"
    hub = Node(fabric).open(0, patient, f"stall_timeout_ms={stall_timeout_ms}", "pack=0").start()
    healthy, paused = (Node(fabric).open(1, patient, f"peer={hub.address}").start() for _ in "ab")
    hub.wait_peers(2)
    wait_links(healthy, paused)
    paused.node.process.signal(signal.SIGSTOP)
    hub.send({0: healthy.mac, 1: paused.mac}, 2000)
    return hub, healthy, paused


@pytest.mark.parametrize("profile", ["efa3", "efa0-read"])
def test_a_paused_process_is_stalled(efa, profile):
    hub, healthy, paused = pause_one_of_two(efa(profile=profile), 300)
    healthy.wait_received({0: 2000})
    assert hub.peers()[paused.address]["tx_dropped"] > 0
    paused.node.process.signal(signal.SIGCONT)
    hub.wait_peers(2)


def test_a_partition_does_not_prolong_a_short_pause(fabric):
    hub, healthy, paused = pause_one_of_two(fabric, 2000)
    wait_for(lambda: hub.xstat("control_tx_errors"), "the control ring to fill")
    fabric.run(["efa-sim", "ctl", "partition=1"])
    paused.node.process.signal(signal.SIGCONT)
    time.sleep(2.5)
    fabric.run(["efa-sim", "ctl", "partition=none"])
    assert hub.status()["oerrors"] == 0
    wait_all_received({healthy: {0: 2000}, paused: {1: 2000}})


def test_a_paused_process_stays_up_though_its_ring_takes_longer_to_fill_than_the_timeout(efa):
    fabric = efa(faults=["latency=15000"])
    port = Node(fabric).open(0, "peer_timeout_ms=1500").start()
    paused = Node(fabric).open(1, f"peer={port.address}").start()
    port.wait_peers(1)
    paused.node.process.signal(signal.SIGSTOP)
    wait_for(lambda: port.xstat("control_tx_errors") + port.xstat("peer_down_events"),
             "the ring to fill")
    paused.node.process.signal(signal.SIGCONT)
    assert port.xstat("peer_down_events") == 0


def seconds_of_other_threads(pid):
    """The processor time of all threads but the first, which is the test's own loop."""
    return sum(int((task / "schedstat").read_text().split()[0])
               for task in Path(f"/proc/{pid}/task").iterdir() if task.name != str(pid)) / 1e9


@pytest.mark.slow
def test_an_idle_port_with_256_peers_costs_under_a_hundredth_of_a_core(efa):
    if sanitizers() or TIME_SCALE > 1:
        pytest.skip("processor time means nothing under a sanitizer or an emulator")
    fabric = efa(devices=9)
    nodes = [Node(fabric) for _ in range(256 // PORTS_PER_NODE)] * PORTS_PER_NODE
    hub = Node(fabric).open(0).start(txd=1024)
    answers = ask_all([(node, "open", 1 + i % 8, f"peer={hub.address}")
                       for i, node in enumerate(nodes)])
    peers = [NodePort(node, *answer) for node, answer in zip(nodes, answers)]
    ask_all([(peer.node, "start", peer.id, 1, 32, 32) for peer in peers])
    hub.wait_peers(256)
    # So that every stream has had work, and its thread must go back to sleep.
    hub.send({0: BROADCAST}, 40)
    wait_all_received({peer: {0: 40} for peer in peers})

    def share_of_a_core(pid=hub.node.process.pid):
        began, before = time.monotonic(), seconds_of_other_threads(pid)
        time.sleep(2)
        return (seconds_of_other_threads(pid) - before) / (time.monotonic() - began)

    # A busy machine makes each wake-up dearer, so there is more than one try.
    shares = [share_of_a_core()]
    while shares[-1] >= 0.01 and len(shares) < 4:
        shares.append(share_of_a_core())
    print("shares of a core:", shares)
    assert 0 < shares[-1] < 0.01
    assert hub.xstat("peer_down_events") == 0
    for node in nodes[:256 // PORTS_PER_NODE]:
        node.process.kill()
    hub.node.quit()
