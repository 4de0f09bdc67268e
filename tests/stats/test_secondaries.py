# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""Secondary processes that stop or die in the middle of reading statistics."""

import pytest

from harness import c_cases, unique_prefix

PROGRAM = "test-secondaries"


@pytest.mark.secondary
@pytest.mark.parametrize("case", c_cases(PROGRAM))
def test_secondaries(fabric, case):
    eal = f"--no-pci --no-telemetry --file-prefix={unique_prefix()}"
    # A heap that grows or shrinks waits for every secondary, so it is all there from the start.
    fabric.run_case(PROGRAM, case, eal, env={"EFA_TEST_EAL": f"{eal} -m 64"})
