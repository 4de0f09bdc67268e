# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""Messages that are not one frame: packs of several, and fragments of one."""

import pytest

from harness import c_cases
from harness.devices import DEVICES

PROGRAM = "test-packs"
EAL = "--no-huge -m 256 --no-pci --no-shconf --no-telemetry"
SIMD_CASES = ["burst_mode_names_the_copies", "seeded_frames_are_copied_exactly"]

pytestmark = pytest.mark.simulator


@pytest.mark.parametrize("case", c_cases(PROGRAM, but=SIMD_CASES))
def test_packs(efa, case):
    efa(devices=DEVICES).run_case(PROGRAM, case)


@pytest.mark.datapath
@pytest.mark.parametrize("bits", ["64", "128", "256"])
@pytest.mark.parametrize("case", SIMD_CASES)
def test_every_simd_width(efa, case, bits):
    efa(devices=DEVICES).run_case(
        PROGRAM, case, bits, env={"EFA_TEST_EAL": f"{EAL} --force-max-simd-bitwidth={bits}"})


@pytest.mark.parametrize("datapath", ["auto", "verbs"])
@pytest.mark.parametrize("case", [
    "a_burst_for_several_peers_is_a_pack_for_each",
    "a_burst_for_several_rss_queues_is_a_pack_for_each",
    "a_flooded_burst_is_a_pack_for_each_peer",
    "packs_pass_through_a_pool_with_nothing_to_spare",
    "jumbo_frames_arrive_in_one_mbuf",
    "jumbo_frames_arrive_scattered_over_default_mbufs",
])
def test_with_reordering(efa, case, datapath):
    efa(devices=DEVICES, faults=["reorder"]).run_case(
        PROGRAM, case, env={"EFA_TEST_DEVARGS": f"datapath={datapath}"})


def test_stock_testpmd_packs(fabric):
    left, right = fabric.pair()
    sender = fabric.testpmd(left, args=["--port-topology=loop", "--forward-mode=txonly"])
    receiver = fabric.testpmd(right, args=["--port-topology=loop", "--forward-mode=rxonly"])
    sender.wait_link(0)
    receiver.cmd("start")
    sender.cmd("start")
    receiver.wait_xstat(0, "rx_good_packets", 10000)
    sender.cmd("stop")
    sent = sender.xstats(0)
    receiver.wait_xstat(0, "rx_good_packets", sent["tx_good_packets"])
    receiver.cmd("stop")
    got = receiver.xstats(0)
    assert (got["rx_good_packets"], got["rx_good_bytes"]) == (
        sent["tx_good_packets"], sent["tx_good_bytes"])
    sent = sender.xstats(0)
    assert (got["rx_messages"] - got["rx_note_messages"] ==
            sent["tx_messages"] - sent["tx_note_messages"])
    assert sent["tx_messages"] < sent["tx_good_packets"] / 8
