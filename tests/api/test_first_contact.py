# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""A device that refuses counters or sets new bits, and a library that leaks."""

import pytest

from harness import both_rdma_cores

pytestmark = pytest.mark.simulator

PROGRAM = "test-first-contact"


@pytest.mark.rdma_core(65)
@pytest.mark.parametrize("case", [
    "refused_own_counters_go_on_in_software",
    "a_refused_rdma_counter_goes_on_in_software",
    "a_refused_counter_of_the_application_fails_the_start",
    "software_counters_never_ask_the_device",
    "a_receive_with_an_unknown_operation_is_a_frame",
])
def test_device(fabric, case):
    fabric.run_case(PROGRAM, case)


@both_rdma_cores
@pytest.mark.parametrize("case", [
    "a_closed_port_has_no_mapping_of_the_device",
    "interrupts_warn_exactly_if_they_keep_the_device",
])
def test_close(fabric, case):
    fabric.run_case(PROGRAM, case)


@pytest.mark.rdma_core(65)
@pytest.mark.parametrize("moment", ["during_a_stop", "as_a_busy_queue_stops"])
def test_a_late_immediate(fabric, moment):
    fabric.run_case("test-rdma-hooks", f"an_immediate_that_comes_{moment}_is_delivered_or_fails")
