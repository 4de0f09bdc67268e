# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

import re

import pytest


@pytest.mark.datapath
@pytest.mark.simulator
@pytest.mark.exclusive  # a simulator that is kept waiting draws a fault out past the stall timeout
def test_short_soak(efa):
    """One round of each kind. devtools/test.sh soak is the long run."""
    result = efa(devices=4, seed=1).run_case("test-soak", "run", 0, 1, 20000, timeout=300)
    assert "19 rounds" in result.stdout
    assert re.search(r"^[1-9]\d* gaps, each flagged", result.stdout, re.M)
