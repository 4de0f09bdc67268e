# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""Bursts from secondary processes. The kernel suite runs these in its guest too."""

import pytest

from harness import c_cases, unique_prefix
from harness.fabric import REAL_DEVICES

PROGRAM = "test-secondary"


@pytest.mark.secondary
@pytest.mark.rdma_core(59)
@pytest.mark.parametrize("case", c_cases(PROGRAM))
def test_secondary(efa, case):
    eal = f"--no-pci --no-telemetry --file-prefix={unique_prefix()}"
    # A heap that grows or shrinks waits for every secondary, so it is all there from the start.
    efa(faults=[] if REAL_DEVICES else ["reorder"]).run_case(
        PROGRAM, case, eal, env={"EFA_TEST_EAL": f"{eal} -m 80"})
