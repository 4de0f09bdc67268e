# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""Device arguments, as people type them."""

import json
import os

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


@pytest.mark.simulator
@pytest.mark.skipif("EFA_BUILD_DIR" not in os.environ, reason="needs the build folder")
@pytest.mark.parametrize("spelling", ["00:0a.0", "0000:00:0A.0"])
def test_any_spelling_of_a_pci_address_on_an_older_dpdk(efa, spelling):
    fabric = efa(devices=5)
    old_bus = f"{os.environ['EFA_BUILD_DIR']}/tests/ethdev/libold-pci-bus.so"
    result = fabric.run(["dpdk-test-efa", *fabric.eal(["-a", spelling]), "--", "info", "--json"],
                        env={"LD_PRELOAD": f"{fabric.env['LD_PRELOAD']}:{old_bus}"})
    ports = [record for record in map(json.loads, result.stdout.splitlines()) if "mac" in record]
    assert [(port["kind"], port["name"]) for port in ports] == [("device", "0000:00:0a.0")]
