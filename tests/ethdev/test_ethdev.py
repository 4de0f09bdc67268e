# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""The cases of test-ethdev, on each back end and on devices that make life hard."""

import pytest

from harness import c_cases
from harness.devices import DEVICES, LOW_LIMITS, older_library, other_devices

PROGRAM = "test-ethdev"
CASES = c_cases(PROGRAM)


@pytest.mark.datapath
@pytest.mark.parametrize("case", CASES)
def test_ethdev(efa, case):
    efa(devices=DEVICES).run_case(PROGRAM, case)


@older_library
@pytest.mark.parametrize("case", CASES)
def test_older_library_with_reordering(efa, case):
    efa(devices=DEVICES, faults=["reorder"]).run_case(PROGRAM, case)


@pytest.mark.parametrize("case", [
    "stop_and_start_under_traffic",
    "close_under_traffic_leaves_nothing",
    "rx_interrupts_wake_the_right_queue",
])
@other_devices
def test_other_devices(efa, profile, faults, devargs, case):
    efa(profile=profile, faults=faults).run_case(PROGRAM, case, env={"EFA_TEST_DEVARGS": devargs})


@pytest.mark.parametrize("case", [
    "port_describes_itself",
    "the_largest_rings_work",
    "rx_interrupts_wake_the_right_queue",
])
def test_a_device_with_low_limits(efa, case):
    efa(faults=LOW_LIMITS).run_case(PROGRAM, case)


@pytest.mark.parametrize("case", c_cases("test-link"))
def test_link(fabric, case):
    fabric.run_case("test-link", case)
