# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""A program that links DPDK statically, as the manual says."""

from wire import Wire

from harness import manual, run
from harness.examples import BUILD_TIMEOUT, example_sources


def test_static_program_forwards(fabric, network, tmp_path):
    (tmp_path / "app.c").symlink_to(example_sources() / "skeleton/basicfwd.c")
    run(["sh", "-c", manual.block_with("doc/applications.rst", "--whole-archive")], cwd=tmp_path,
        timeout=BUILD_TIMEOUT)
    assert "librte_" not in run(["ldd", tmp_path / "app"]).stdout

    wire = Wire(fabric, network)
    fabric.env.pop("EFA_PMD", None)
    wire.start(tmp_path / "app")
    wire.check_both_ways()
