# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""The health of a port whose device reports errors, and the streams that it grants."""

import pytest

from harness import c_cases, run


@pytest.mark.simulator
@pytest.mark.parametrize("datapath", ["auto", "verbs"])
@pytest.mark.parametrize("case", c_cases("test-statuses"))
def test_statuses(fabric, case, datapath):
    fabric.run_case("test-statuses", case, env={"EFA_TEST_DEVARGS": f"datapath={datapath}"})


@pytest.mark.parametrize("case", c_cases("test-streams"))
def test_streams(case):
    run(["test-streams", case])


@pytest.mark.simulator
@pytest.mark.parametrize("case", c_cases("test-admin-delay"))
def test_slow_firmware(efa, case):
    efa(devices=3).run_case("test-admin-delay", case)
