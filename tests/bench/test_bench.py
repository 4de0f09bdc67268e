# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""The benchmark runs, and reports what it measured. Nothing here depends on a speed."""

import importlib
import json
import os
import re

import pytest

from harness import ROOT, run

# It builds the project and runs under valgrind, so once is enough.
pytestmark = [pytest.mark.packaging, pytest.mark.simulator]


def bench(*options, check=True):
    return run([ROOT / "devtools/bench.sh", *options], env={**os.environ, "EFA_BUILD": "test"},
               check=check, timeout=300)


def test_every_path_moves_the_headline_case(tmp_path):
    output = bench("--json", "--case", "64B-burst32", "--runs", "1", "--keep", tmp_path).stdout
    results = {result["path"]: result for result in map(json.loads, output.splitlines())}
    assert list(results) == ["pmd", "pmd-verbs", "verbs", "libfabric", "bare"]
    missing = [path for path, result in results.items() if "missing" in result]
    assert "pmd-verbs" not in missing and "verbs" not in missing
    for path in results.keys() - missing:
        result = results[path]
        assert result["case"] == "64B-burst32" and result["simulated"]
        assert isinstance(result["cycles"], float)
        profile = (tmp_path / f"callgrind.out.{path}.64B-burst32").read_text()
        counted = int(re.search(r"^totals: (\d+)", profile, re.MULTILINE)[1])
        assert 0 < result["instructions"] < counted / result["operations"]
        # The wait for the device is in no path's count.
        assert "usleep" not in profile
    if missing:
        pytest.skip(f"missing paths: {', '.join(missing)}")


@pytest.mark.parametrize("pmd, verbs, ending", [
    (80, 100, "0.800 met"),
    (81, 100, "0.810 MISSED"),
    (80, None, "n/a not measured"),
    (None, 100, "n/a not measured"),
])
def test_a_target_is_judged_by_the_figures(monkeypatch, pmd, verbs, ending):
    monkeypatch.syspath_prepend(ROOT / "devtools/bench")
    results = {(path, "64B-burst1"): {"instructions": figure}
               for path, figure in (("pmd", pmd), ("verbs", verbs))}
    table = importlib.import_module("report").targets(results)
    row, = (line for line in table.splitlines() if line.startswith("64B-burst1 "))
    assert " ".join(row.split()).endswith(ending)


def test_an_unknown_case_is_refused_with_the_known_ones():
    result = bench("--case", "65B", check=False)
    assert result.returncode == 2
    assert "65B" in result.stderr and "64B-burst32" in result.stderr
