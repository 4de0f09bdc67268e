# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""rdma-core's own tests, from the system's python3-pyverbs. The matrix runs newer releases."""

import json
import os
import re
import sys
from pathlib import Path

import pytest

from harness import ROOT, Fabric, run

pytestmark = pytest.mark.simulator

if not Path("/usr/share/doc/rdma-core/tests/test_efadv.py.gz").exists():
    pytest.skip("needs Debian's python3-pyverbs, with its documentation", allow_module_level=True)

# The tests draw their arguments at random.
SEEDED = ("import random, runpy, sys; random.seed(1); "
          "runpy.run_path(sys.argv.pop(1), run_name='__main__')")
RUNNER = [sys.executable, "-B", "-c", SEEDED, ROOT / "tests/kernel/pyverbs_runner.py"]
FILES = {"PYVERBS_FILES": "test_efa*.py test_device.py test_pd.py test_mr.py test_cq*.py "
                          "test_addr.py test_qp*.py test_fork.py"}
NAMES = run([*RUNNER, "--list"], env=os.environ | FILES).stdout.split()

# Why a test may skip itself: a pattern for its name and its own reason, and what lies behind it.
SKIPS = {
    r"_rc_|_uc_|_xrc_|QP type 2 ": "EFA has only UD and SRD queue pairs",
    r"RoCE|Ethernet link layer": "EFA's link layer is not Ethernet",
    r"Device memory": "EFA has no device memory",
    r"MWTest": "EFA has no memory windows",
    r"rereg_atomic": "EFA has no atomic operations",
    r"Resize CQ": "EFA cannot resize a completion queue",
    r"All gid indices populated": "EFA has a single GID",
    r"Create UD QP .*attrs": "libefa refuses some of the send operations that the test draws",
    r"/dev/dri/": "needs a GPU, and dma-buf, which the simulator lacks",
}


@pytest.fixture(scope="module")
def outcomes():
    # Lenient, because some tests post bad requests on purpose.
    fabric = Fabric("system", lenient=True)
    try:
        result = fabric.run([*RUNNER, "--dev", "efa_0", "--gid", 0], env=FILES, timeout=300)
        fabric.close()
    finally:
        fabric.abandon()
    return json.loads(result.stdout)


@pytest.mark.parametrize("name", NAMES)
def test_pyverbs(outcomes, name):
    outcome, detail = outcomes[name]
    for pattern, reason in SKIPS.items():
        if outcome == "skipped" and re.search(pattern, f"{name}: {detail}"):
            pytest.skip(reason)
    assert outcome == "passed", detail
