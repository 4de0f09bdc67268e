# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""The cases of test-peers, on each back end and on devices that make life hard."""

import pytest

from harness import c_cases
from harness.devices import DEVICES, LOW_LIMITS, older_library, other_devices

PROGRAM = "test-peers"
CASES = c_cases(PROGRAM)


@pytest.mark.datapath
@pytest.mark.parametrize("case", CASES)
def test_peers(efa, case):
    efa(devices=DEVICES).run_case(PROGRAM, case)


@older_library
@pytest.mark.parametrize("case", CASES)
def test_older_library_with_reordering(efa, case):
    efa(devices=DEVICES, faults=["reorder"]).run_case(PROGRAM, case)


@pytest.mark.parametrize("case", [
    "flooding_is_right_under_fast_free",
])
@other_devices
def test_other_devices(efa, profile, faults, devargs, case):
    efa(profile=profile, faults=faults).run_case(PROGRAM, case, env={"EFA_TEST_DEVARGS": devargs})


@pytest.mark.parametrize("case", [
    "flooding_reaches_every_peer_with_no_copy",
])
def test_a_device_with_low_limits(efa, case):
    efa(faults=LOW_LIMITS).run_case(PROGRAM, case)
