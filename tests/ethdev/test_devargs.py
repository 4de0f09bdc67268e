# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""Device arguments, as people type them."""

import pytest

from harness import c_cases


@pytest.mark.simulator
@pytest.mark.parametrize("case", c_cases("test-devargs"))
def test_devargs(fabric, case):
    fabric.run_case("test-devargs", case)


def test_a_bad_devarg_fails_a_pci_probe(fabric):
    result = fabric.run(["dpdk-testpmd", *fabric.eal(fabric.port(0, "sl=16")), "--",
                         "--no-mlockall", "--total-num-mbufs=2048"], check=False)
    assert f"{fabric.devices[0]}: sl=16: invalid value; allowed: 0 to 15" in result.stderr
    assert "Configuring Port" not in result.stdout
