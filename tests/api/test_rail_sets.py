# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""Sets of rails: one handle for a host, cancels, failover and order."""

import pytest

from harness import c_cases, free_port

pytestmark = [pytest.mark.simulator, pytest.mark.rdma_core(65)]

PROGRAM = "test-rail-sets"
WITH_ARGUMENTS = ("matrix_", "seeded_")


def run_case(efa, case, *arguments, seed=1, devargs=""):
    efa(devices=8, faults=["reorder", "latency"], seed=seed).run_case(
        PROGRAM, case, *arguments, env={"EFA_TEST_DEVARGS": devargs})


@pytest.mark.parametrize("case", [case for case in c_cases(PROGRAM)
                                  if not case.startswith(WITH_ARGUMENTS)])
def test_set(efa, case):
    run_case(efa, case, *(f"127.0.0.1:{free_port()}" for _ in range(2)))


@pytest.mark.parametrize("end", ["local", "remote"])
@pytest.mark.parametrize("how", ["cut", "paused", "failed", "removed"])
def test_a_rail_is(efa, how, end):
    run_case(efa, "matrix_a_rail", how, end)


@pytest.mark.parametrize("seed, devargs", [(1, ""), (2, "datapath=verbs")])
def test_random(efa, seed, devargs):
    run_case(efa, "seeded_transfers_cancels_and_faults", str(seed), seed=seed, devargs=devargs)
