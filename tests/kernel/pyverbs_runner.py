# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""Runs where python3-pyverbs is installed. Lists its EFA tests, or prints their outcomes as JSON.

Other arguments are those of rdma-core's run_tests.py. $PYVERBS_FILES chooses other test files.
"""

import contextlib
import gzip
import importlib
import json
import os
import sys
import tempfile
import unittest
from pathlib import Path

PACKAGED = Path("/usr/share/doc/rdma-core/tests")


def unpack(folder):
    """Debian ships the suite as documentation, and so compresses the larger files."""
    folder.mkdir()
    for file in PACKAGED.glob("*.py*"):
        read = gzip.open if file.suffix == ".gz" else open
        with read(file, "rb") as source:
            (folder / file.name.removesuffix(".gz")).write_bytes(source.read())
    # The package's own __init__.py imports the tests of every other vendor.
    (folder / "__init__.py").write_text("")


def load(folder):
    importlib.import_module("tests.utils")  # first, because of a cycle in the imports
    patterns = os.environ.get("PYVERBS_FILES", "test_efa*.py").split()
    for file in sorted(file for pattern in patterns for file in folder.glob(pattern)):
        module = importlib.import_module(f"tests.{file.stem}")
        for suite in unittest.defaultTestLoader.loadTestsFromModule(module):
            yield from suite


def outcome(test):
    result = unittest.TestResult()
    with contextlib.redirect_stdout(sys.stderr):
        test.run(result)
    for _, trace in result.errors + result.failures:
        return "failed", trace
    for _, reason in result.skipped:
        return "skipped", reason
    return "passed", ""


def main():
    with tempfile.TemporaryDirectory() as parent:
        folder = Path(parent, "tests")
        unpack(folder)
        sys.path[:0] = [parent, str(folder)]
        listing = "--list" in sys.argv
        importlib.import_module("args_parser").parser.parse_args()
        tests = {test.id().removeprefix("tests."): test for test in load(folder)}
        if listing:
            print(*tests, sep="\n")
        else:
            json.dump({name: outcome(test) for name, test in tests.items()}, sys.stdout)


if __name__ == "__main__":
    main()
