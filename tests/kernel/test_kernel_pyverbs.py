# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""rdma-core's own EFA tests, from Debian's python3-pyverbs, in the guest."""

import json
from pathlib import Path

import pytest

from harness import ROOT, run
from virtual_machine import in_guest

IN_CHROOT = ["bash", "-c", '. devtools/lib/chroot.sh && chroot_run sid -- "$@"', "bash"]
RUNNER = [*IN_CHROOT, "python3", "-B", Path(__file__).with_name("pyverbs_runner.py")]
NAMES = run([*RUNNER, "--list"], cwd=ROOT).stdout.split()
assert NAMES, "python3-pyverbs has no EFA test"


@pytest.fixture(scope="module")
def outcomes():
    return json.loads(in_guest([*RUNNER, "--dev", "efa_0", "--gid", "0"]).stdout)


@pytest.mark.parametrize("name", NAMES)
def test_pyverbs(outcomes, name):
    outcome, detail = outcomes[name]
    if outcome == "skipped":
        pytest.skip(detail)
    assert outcome == "passed", detail
