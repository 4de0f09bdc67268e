# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""The matrix on a mirror with no source packages. Scripts stand in for apt and the chroots."""

import os
import re
import shutil
from pathlib import Path

import pytest

from harness import ROOT, run

pytestmark = [pytest.mark.packaging,
              pytest.mark.skipif(not shutil.which("apt-config"), reason="needs apt")]

MATRIX = """
. devtools/lib/suite.sh
. devtools/lib/matrix.sh
chroot_prepare() { :; }
check_versions() { :; }
build_project() { EFA_BUILD_DIR=$PWD; }
chroot_run() { "${@:3}"; }
in_chroot() { tally 1 0 0; }
start_suite
step matrix matrix 24.11-56 25.11-65 arm64
report
"""


def test_a_release_without_source_is_skipped_and_named(tmp_path: Path) -> None:
    for name, script in ("apt-get", "exit 100"), ("dpkg-query", "echo 25.11-1"):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    (tmp_path / "sources/24.11").mkdir(parents=True)
    result = run(["bash", "-euo", "pipefail", "-c", MATRIX], cwd=ROOT, env=os.environ | {
        "PATH": f"{tmp_path}:{os.environ['PATH']}", "EFA_CACHE": str(tmp_path / "cache"),
        "EFA_DPDK_SOURCES": str(tmp_path / "sources")})
    assert result.stdout == "2 passed, 0 failed, 2 skipped\n"
    assert re.search(r"skipped 25.11-65: .*DPDK 25.11.*\nskipped arm64: .*\n\Z", result.stderr)
