# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""The offloads that the CPU does, and clean mbufs."""

import pytest

from harness import c_cases
from harness.devices import DEVICES, LOW_LIMITS

PROGRAM = "test-offloads"
CASES = c_cases(PROGRAM)


@pytest.mark.parametrize("case", CASES)
def test_offloads(efa, case):
    efa(devices=DEVICES).run_case(PROGRAM, case)


@pytest.mark.parametrize("seed, devargs", [(2, "pack=0"), (3, "pack=1,datapath=verbs")])
@pytest.mark.parametrize("case", [case for case in CASES if case.startswith("random_")] + [
    "a_tso_frame_is_taken_whole_or_given_back",
    "a_short_burst_gives_frames_back_as_they_were",
    "a_peer_that_hangs_under_tso_leaves_the_others_their_buffers",
])
def test_with_reordering(efa, case, seed, devargs):
    efa(devices=DEVICES, faults=["reorder"], seed=seed).run_case(
        PROGRAM, case, str(seed), env={"EFA_TEST_DEVARGS": devargs})


@pytest.mark.parametrize("case", [
    "random_requests_arrive_as_asked_and_spare_other_holders",
    "random_tso_frames_arrive_as_their_segments",
])
def test_a_device_with_low_limits(efa, case):
    efa(faults=LOW_LIMITS).run_case(PROGRAM, case)


@pytest.mark.parametrize("case", [
    "random_jumbo_frames_get_the_right_flags_and_types",
    "random_jumbo_requests_arrive_as_asked",
    "random_tso_frames_arrive_as_their_segments",
])
def test_checksums_without_avx2(efa, case):
    efa(devices=DEVICES).run_case(PROGRAM, case, env={"EFA_TEST_EAL": (
        "--no-huge -m 256 --no-pci --no-shconf --no-telemetry --force-max-simd-bitwidth=128")})
