# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""The cases of test-datapath, on each back end and on devices that make life hard."""

import pytest

from harness import c_cases
from harness.devices import DEVICES, LOW_LIMITS, older_library, other_devices

PROGRAM = "test-datapath"
HUGEPAGE_CASES = ["hugepages_that_are_freed_and_mapped_again"]
# A simulator that waits 10 ms for a processor makes every peer slow.
PROMPT_CASE = "slow_peer_drop_spares_a_healthy_peer_under_reorder"
CASES = [*c_cases(PROGRAM, but=[*HUGEPAGE_CASES, PROMPT_CASE]),
         pytest.param(PROMPT_CASE, marks=pytest.mark.exclusive)]


@pytest.mark.datapath
@pytest.mark.parametrize("case", CASES)
def test_datapath(efa, case):
    efa(devices=DEVICES).run_case(PROGRAM, case)


@older_library
@pytest.mark.parametrize("case", CASES)
def test_older_library_with_reordering_and_no_packs(efa, case):
    efa(devices=DEVICES, faults=["reorder"]).run_case(
        PROGRAM, case, env={"EFA_TEST_DEVARGS": "pack=0"})


@pytest.mark.parametrize("case", [
    "frames_of_every_length_arrive_in_order",
    "shuffled_frames_come_out_in_order",
    "bad_frames_are_freed_and_counted_and_block_nothing",
    "a_stream_of_long_chains_loses_nothing",
    "scattered_rx_uses_as_many_segments_as_needed",
    "rss_matches_the_standard_vectors",
    "a_device_that_gives_up_on_a_full_ring_loses_nothing",
])
@other_devices
def test_other_devices(efa, profile, faults, devargs, case):
    efa(profile=profile, faults=faults).run_case(PROGRAM, case, env={"EFA_TEST_DEVARGS": devargs})


@pytest.mark.parametrize("case", [
    "frames_of_every_length_arrive_in_order",
    "a_header_split_over_segments_still_finds_its_peer",
])
def test_a_device_with_low_limits(efa, case):
    efa(faults=LOW_LIMITS).run_case(PROGRAM, case)


@pytest.mark.hugepages
@pytest.mark.parametrize("case", HUGEPAGE_CASES + [
    "frames_of_every_length_arrive_in_order",
    "external_buffers_in_and_outside_dpdk_memory",
    "rx_into_a_pool_of_pinned_external_buffers",
    "a_pool_on_an_external_heap_that_is_replaced",
])
def test_on_hugepages(fabric, case):
    fabric.run_case(PROGRAM, case, env={"EFA_TEST_EAL": "--in-memory --no-pci"})
