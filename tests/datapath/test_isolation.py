# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""One bad peer, one lost frame or one odd buffer does not hurt the rest."""

import pytest

from harness import c_cases
from harness.devices import DEVICES

PROGRAM = "test-isolation"
HUGEPAGE_CASES = [case for case in c_cases(PROGRAM) if case.startswith("hugepages_")]
CASES = c_cases(PROGRAM, but=HUGEPAGE_CASES)

pytestmark = pytest.mark.simulator


@pytest.mark.parametrize("case", CASES)
def test_isolation(efa, case):
    efa(devices=DEVICES).run_case(PROGRAM, case)


@pytest.mark.parametrize("case", [
    "a_failed_send_goes_again_and_loses_nothing",
    "a_send_that_fails_for_good_holds_up_no_later_frame",
    "news_of_failures_skips_no_frame_that_is_still_unread",
    "a_failed_send_is_flagged_across_a_tx_restart",
    "the_flag_passes_over_frames_that_the_filter_drops",
    "held_frames_spare_a_pool_that_queues_share",
    "rx_drop_en_drops_for_its_own_queue_only",
])
def test_through_libefa_with_reordering(efa, case):
    efa(devices=DEVICES, faults=["reorder"]).run_case(
        PROGRAM, case, env={"EFA_TEST_DEVARGS": "datapath=verbs"})


@pytest.mark.hugepages
@pytest.mark.parametrize("case", HUGEPAGE_CASES)
def test_on_hugepages(fabric, case):
    fabric.run_case(PROGRAM, case, env={"EFA_TEST_EAL": "--in-memory --no-pci"})
