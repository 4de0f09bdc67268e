# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""The suite's own promises: an exact tally, exclusive tests, and hugepages that come back."""

import os
import re
import shutil
import signal
import sys
from pathlib import Path

import pytest

from harness import ROOT, Process, run

pytestmark = pytest.mark.packaging

SAMPLE = """
import fcntl, os, pytest

def test_fails(): assert False
def test_skips(): pytest.skip()

@pytest.fixture(scope="module")
def breaks():
    yield
    assert False

def test_fails_in_teardown(breaks): pass

@pytest.mark.parametrize("alone", [pytest.param(True, marks=pytest.mark.exclusive), False])
def test_others_may_start(alone):
    with open(os.environ["EFA_TEST_CPU_LOCK"]) as lock:
        with pytest.raises(BlockingIOError):
            fcntl.flock(lock, (fcntl.LOCK_SH if alone else fcntl.LOCK_EX) | fcntl.LOCK_NB)
"""


@pytest.mark.parametrize("options", ["", "-n 2 --dist loadgroup"], ids=["serial", "parallel"])
def test_tally_counts_each_test_once(tmp_path, options):
    if options:
        pytest.importorskip("xdist")
    for name in "conftest.py", "pytest.ini":
        shutil.copy(ROOT / "tests" / name, tmp_path)
    (tmp_path / "test_sample.py").write_text(SAMPLE)
    (tmp_path / "absent.py").write_text("import pytest; pytest.skip(allow_module_level=True)")
    for name in "test_first.py", "test_second.py":
        (tmp_path / name).write_text("import absent")
    tally, lock = tmp_path / "tally", tmp_path / "lock"
    lock.touch()
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    env |= {"EFA_TEST_TALLY": str(tally), "EFA_TEST_CPU_LOCK": str(lock),
            "PYTHONPATH": str(ROOT / "tests")}
    run([sys.executable, "-m", "pytest", "--basetemp", tmp_path / "temp", *options.split()],
        cwd=tmp_path, env=env, check=False)
    assert tally.read_text() == "2 2 3\n"


@pytest.mark.parametrize("ending, status", [
    ("0", 0), ("7", 7), (signal.SIGHUP, 129), (signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_only_the_hugepages_that_were_added_are_given_back(tmp_path, ending, status):
    """Files stand in for the kernel's pool, and a script for mounting."""
    size = re.search(r"Hugepagesize: +(\d+)", Path("/proc/meminfo").read_text())
    if not size:
        pytest.skip("this kernel has no hugepages")
    pages = tmp_path / f"hugepages-{size[1]}kB/nr_hugepages"
    pages.parent.mkdir()
    pages.write_text("10\n")
    pages.with_name("surplus_hugepages").write_text("0\n")
    (tmp_path / "unshare").write_text('#!/bin/sh\nshift 5\nexec "$@"\n')
    (tmp_path / "unshare").chmod(0o755)
    os.mkfifo(tmp_path / "status")
    borrower = "print('running'); exit(int(open('status').read()))"
    lender = Process([
        "env", "--default-signal", "bash", "-euc",
        '. "$0"; HUGEPAGE_POOLS=$PWD; with_hugepages "$@"', ROOT / "devtools/lib/hugepages.sh",
        sys.executable, "-c", borrower,
    ], cwd=tmp_path, env=os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    try:
        lender.expect("^running$")
        assert (int(pages.read_text()) - 10) * int(size[1]) >= 256 * 1024
        # Somebody else adds some meanwhile.
        pages.write_text(f"{int(pages.read_text()) + 5}\n")
        if isinstance(ending, str):
            (tmp_path / "status").write_text(ending)
        else:
            lender.signal(ending)
        assert lender.wait(check=False) == status
    finally:
        lender.signal(signal.SIGTERM)
        lender.wait(check=False)
    assert pages.read_text() == "15\n"
