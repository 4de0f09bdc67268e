# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""The data path takes no more instructions than it did. callgrind's counts repeat."""

import json
import os
import platform
import re
import sys
from pathlib import Path

import pytest

from harness import ROOT, run
from harness.fabric import environment, rdma_core_version
from harness.host import build_option

pytestmark = [pytest.mark.packaging, pytest.mark.simulator]

# Instructions for each frame: at most 2% above the count. Lower a ceiling when its count falls.
CEILINGS = {
    "64B-burst32": 135.0,
    "64B-burst32-unpacked": 258.0,
    "64B-burst1": 704.0,
    "64B-burst32-rss": 428.0,
    "64B-offload-rx-cksum": 323.5,
    "64B-offload-tx-cksum": 479.0,
    "1500B-offload-tso": 1400.0,
    "32peers": 287.5,
    "chain-128B": 441.0,
    "light-imix": 343.0,
    "light-9000B": 770.0,
    "write-64B-burst32": 94.8,
    "transfer-64B-4096": 107.0,
}

# What they were counted with. Anything else gives other counts.
SETTING = {"machine": "x86_64", "compiler": "gcc 12", "DPDK": "22.11", "rdma-core": 65,
           "optimization": "3", "b_sanitize": "none", "c_args": ""}


def setting():
    plugin = Path(os.environ["EFA_BUILD_DIR"], "drivers/librte_net_efa.so")
    # The C library's start files name gcc in every build.
    notes = run(["readelf", "-p", ".comment", plugin]).stdout
    compiler = "clang" if "clang" in notes else "gcc " + re.search(r"GCC: \(.*\) (\d+)", notes)[1]
    return {
        "machine": platform.machine(),
        "compiler": compiler,
        "DPDK": run(["pkg-config", "--modversion", "libdpdk"]).stdout[:len("YY.MM")],
        "rdma-core": rdma_core_version("latest"),
        **{name: build_option(name) for name in ("optimization", "b_sanitize")},
        # The tests' builds skip unused headers, which changes no code.
        "c_args": re.sub(r"-D_\w+INTRIN_H_INCLUDED,?", "", build_option("c_args")),
    }


@pytest.mark.skipif("EFA_BUILD_DIR" not in os.environ, reason="needs the build folder")
@pytest.mark.parametrize("case", CEILINGS)
def test_instructions_stay_under_the_ceiling(case):
    for name, value in setting().items():
        if value != SETTING[name]:
            pytest.skip(f"the ceilings are for {name} {SETTING[name]!r}, not {value!r}")
    # Not through bench.sh, which would fetch libfabric and bring the build up to date.
    result = json.loads(run([sys.executable, ROOT / "devtools/bench/main.py", "--json", "--runs", 0,
                             "--path", "pmd", "--case", case], timeout=300,
                            env=environment("latest") | {"EFA_BENCH_VERSIONS": ""}).stdout)
    assert "missing" not in result, result["missing"]
    assert 0 < result["instructions"] <= CEILINGS[case]
