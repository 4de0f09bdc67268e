# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""The cases of test-ethdev, on each back end and on devices that make life hard."""

import pytest

from harness import c_cases

HUGEPAGE_CASES = ["hugepages_that_are_freed_and_mapped_again"]
CASES = [case for case in c_cases("test-ethdev") if case not in HUGEPAGE_CASES]
DEVICES = 6

# Between them, these take every path of the bursts.
DATAPATH_CASES = [
    "frames_of_every_length_arrive_in_order",
    "shuffled_frames_come_out_in_order",
    "bad_frames_are_freed_and_counted_and_block_nothing",
    "stop_and_start_under_traffic",
    "close_under_traffic_leaves_nothing",
    "a_stream_of_long_chains_loses_nothing",
    "scattered_rx_uses_as_many_segments_as_needed",
    "flooding_is_right_under_fast_free",
    "rss_matches_the_standard_vectors",
    "rx_interrupts_wake_the_right_queue",
    "rnr_retry_lets_the_device_give_up",
]


@pytest.mark.datapath
@pytest.mark.parametrize("case", CASES)
def test_ethdev(efa, case):
    efa(devices=DEVICES).run_case("test-ethdev", case)


@pytest.mark.parametrize("rdma_core", ["system"], indirect=True)
@pytest.mark.parametrize("case", CASES)
def test_older_library_with_reordering(efa, case):
    efa(devices=DEVICES, faults=["reorder"]).run_case("test-ethdev", case)


@pytest.mark.parametrize("case", DATAPATH_CASES)
@pytest.mark.parametrize("profile, faults, devargs", [
    pytest.param("efa0", ["reorder"], "", id="efa0"),
    pytest.param("efa1", ["reorder", "stale-cqes", "unknown-ah", "key-reuse", "qpn-reuse=0"], "",
                 id="efa1-awkward"),
    pytest.param("efa2", ["reorder", "qkey-status", "cq-doorbell=0", "head-of-line"], "",
                 id="efa2-awkward"),
    pytest.param("efa3", ["reorder"], "datapath=verbs", id="efa3-verbs"),
])
def test_other_devices(efa, profile, faults, devargs, case):
    efa(profile=profile, faults=faults).run_case("test-ethdev", case,
                                                 env={"EFA_TEST_DEVARGS": devargs})


@pytest.mark.parametrize("case", [
    "port_describes_itself",
    "frames_of_every_length_arrive_in_order",
    "the_largest_rings_work",
    "a_header_split_over_segments_still_finds_its_peer",
    "flooding_reaches_every_peer_with_no_copy",
    "rx_interrupts_wake_the_right_queue",
])
def test_a_device_with_low_limits(efa, case):
    efa(faults=["mtu=4000", "max-send-sge=1", "max-recv-sge=1", "max-sq-depth=256",
                "max-rq-depth=512", "max-tx-batch=4", "max-eq=0"]).run_case("test-ethdev", case)


@pytest.mark.hugepages
@pytest.mark.parametrize("case", HUGEPAGE_CASES + [
    "frames_of_every_length_arrive_in_order",
    "external_buffers_in_and_outside_dpdk_memory",
    "rx_into_a_pool_of_pinned_external_buffers",
    "a_pool_on_an_external_heap_that_is_replaced",
])
def test_on_hugepages(fabric, case):
    fabric.run_case("test-ethdev", case, env={"EFA_TEST_EAL": "--in-memory --no-pci"})
