# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""Everything that shows a version shows the header's."""

import json
import os
import re
import shlex
import sys
from pathlib import Path

import pytest

from harness import ROOT, manual, run
from harness.telemetry import Telemetry

TOOL = "dpdk-test-efa"
NUMBERS = re.findall(r"^#define RTE_PMD_EFA_VER_(?:MAJOR|MINOR|PATCH) (\d+)$",
                     manual.read("drivers/efa/rte_pmd_efa.h"), re.MULTILINE)
VERSION = ".".join(NUMBERS)

needs_build = pytest.mark.skipif("EFA_BUILD_DIR" not in os.environ, reason="needs the build folder")


def test_release_notes_and_debian_packages():
    releases = re.findall(r"^(\d+\.\d+\.\d+)\n---", manual.read("doc/release_notes.rst"),
                          re.MULTILINE)
    assert releases[0] == VERSION
    assert re.findall(r"^dpdk-efa \((.*)\)", manual.read("debian/changelog"),
                      re.MULTILINE) == releases


@needs_build
@pytest.mark.packaging
def test_pkg_config_and_the_headers_macros(tmp_path):
    assert run(["pkg-config", "--modversion", "libdpdk-efa"]).stdout == f"{VERSION}\n"
    flags = shlex.split(run(["pkg-config", "--cflags", "libdpdk-efa"]).stdout)
    run(["cc", "-DALLOW_EXPERIMENTAL_API", *flags, "-x", "c", "-"], cwd=tmp_path, input=f"""
        #include <stdio.h>
        #include <rte_pmd_efa.h>
        #if RTE_PMD_EFA_VERSION != RTE_PMD_EFA_VERSION_NUM({", ".join(NUMBERS)}) || \\
            RTE_PMD_EFA_VERSION <= RTE_PMD_EFA_VERSION_NUM(0, 2, 255)
        #error
        #endif
        int main(void) {{ return puts(RTE_PMD_EFA_VERSION_STRING) < 0; }}""")
    assert run([tmp_path / "a.out"]).stdout == f"{VERSION}\n"


def test_log_ethdev_and_telemetry(fabric):
    testpmd = fabric.testpmd(fabric.port(0), ["--log-level=pmd.net.efa:info"],
                             args=["--port-topology=loop"])
    assert f"Firmware-version: dpdk-efa {VERSION}\n" in testpmd.cmd("show port info 0")
    assert f": dpdk-efa {VERSION}, {fabric.ibdev(0)}, " in testpmd.output
    telemetry = Telemetry(fabric.runtime_dir(testpmd.prefix))
    with telemetry.sock:
        assert telemetry.cmd("/efa/info", 0)["version"] == VERSION


@pytest.mark.simulator
def test_tool_and_simulator(fabric):
    def first_record(*arguments):
        return json.loads(fabric.run([TOOL, "--no-huge", *fabric.port(0), *fabric.port(1), "--",
                                      *arguments, "--json"]).stdout.splitlines()[0])

    for program in TOOL, "efa-sim":
        assert run([program, "--version"]).stdout == f"{program} {VERSION}\n"
    assert first_record("info")["dpdk_efa"] == VERSION
    result = first_record("lat", "--iters", 1, "--idle", "sleep", "--loss-timeout", 60)
    assert result["versions"]["dpdk_efa"] == VERSION


@needs_build
@pytest.mark.packaging
def test_plotter_in_the_source_and_as_it_is_installed():
    pytest.importorskip("matplotlib")
    for script in (ROOT / "devtools/plot-results.py",
                   Path(os.environ["EFA_BUILD_DIR"], "dpdk-test-efa-plot")):
        assert run([sys.executable, script, "--version"]).stdout == f"{script.name} {VERSION}\n"
