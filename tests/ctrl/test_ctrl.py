# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""The health of a port whose device reports errors, its streams, and the MACs that it learns."""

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


@pytest.mark.parametrize("case", c_cases("test-model"))
def test_model(case):
    run(["test-model", case])


@pytest.mark.simulator
@pytest.mark.parametrize("case", c_cases("test-admin-delay"))
def test_slow_firmware(efa, case):
    efa(devices=3).run_case("test-admin-delay", case)


@pytest.mark.simulator
@pytest.mark.parametrize("faults, devargs", [([], ""), (["reorder"], ""), (["reorder"], "pack=0")])
@pytest.mark.parametrize("case", c_cases("test-learning"))
def test_learning(efa, case, faults, devargs):
    efa(faults=faults).run_case("test-learning", case, env={"EFA_TEST_DEVARGS": devargs})
