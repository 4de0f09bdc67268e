# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""The benchmark runs, and reports what it measured. Nothing here depends on a speed."""

import importlib
import json
import os
import re
from xml.etree import ElementTree

import pytest

from harness import ROOT, run
from harness.fabric import environment

# It builds the project and runs under valgrind, so once is enough.
pytestmark = [pytest.mark.packaging, pytest.mark.simulator]


def bench(*options, check=True):
    return run([ROOT / "devtools/bench.sh", *options], env={**os.environ, "EFA_BUILD": "test"},
               check=check, timeout=300)


@pytest.mark.long
def test_every_path_moves_the_headline_case(tmp_path):
    output = bench("--json", "--case", "64B-burst32", "--runs", "1", "--keep", tmp_path).stdout
    results = {result["path"]: result for result in map(json.loads, output.splitlines())}
    assert list(results) == ["pmd", "pmd-verbs", "verbs", "libfabric", "bare", "pmd-old",
                             "verbs-old"]
    missing = [path for path, result in results.items() if "missing" in result]
    assert not {"pmd-verbs", "verbs", "pmd-old", "verbs-old"} & set(missing)
    for path in results.keys() - missing:
        result = results[path]
        assert result["case"] == "64B-burst32" and result["simulated"]
        assert result["cycles"] > 0 and result["cycles_cold"] > 0
        profile = (tmp_path / f"callgrind.out.{path}.64B-burst32").read_text()
        counted = int(re.search(r"^totals: (\d+)", profile, re.MULTILINE)[1])
        assert 0 < result["instructions"] < counted / result["operations"]
        # The device's work is in no path's count.
        assert "device_serve" not in profile
        if path.startswith("verbs") and (latest := os.environ.get("EFA_RDMA_LATEST")):
            assert (f"{latest}/lib/" in profile) == (path == "verbs")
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
    row, = (line for line in table.splitlines()
            if line.startswith("64B-burst1 ") and "/ verbs" in line)
    assert " ".join(row.split()).endswith(ending)


@pytest.mark.long
def test_the_offloads_that_have_no_ceiling_are_done_and_priced():
    names = ["none", "hash", "ptype", "vlan-insert", "vlan-filter", "vlan-strip"]
    output = bench("--json", "--runs", "0", *(f"--case=64B-offload-{name}" for name in names))
    results = list(map(json.loads, output.stdout.splitlines()))
    if "missing" in results[0]:
        pytest.skip(results[0]["missing"])
    baseline, *others = (result["instructions"] for result in results)
    assert len(others) == len(names) - 1 and min(others) > baseline


def test_an_unknown_case_is_refused_with_the_known_ones():
    result = bench("--case", "65B", check=False)
    assert result.returncode == 2
    assert "65B" in result.stderr and "64B-burst32" in result.stderr


@pytest.mark.rdma_core(65)
def test_rate_counts_ranges_against_the_cap():
    result = json.loads(bench("--rate", "--json", "--case", "4KiB-read-4queues", "--runs",
                              "1").stdout)
    assert 0 < result["messages_per_s"] == result["frames_per_s"] < 4.4 * result["message_rate"]


def shapes(*options):
    lines = bench("--shapes", "--json", *options).stdout.splitlines()
    results = {result["path"]: result for result in map(json.loads, lines)}
    for result in results.values():
        if "missing" in result:
            pytest.skip(result["missing"])
    return results


def test_a_device_that_is_behind_holds_every_path_to_its_rate(tmp_path):
    results = shapes("--case", "8peers", "--runs", "1", "--keep", tmp_path)
    assert list(results) == ["pmd", "verbs", "verbs-pack"]
    for path, result in results.items():
        assert 0 < result["million_messages_per_s"] <= 2
        assert 0 < result["projected_million_per_s"] <= result["million_frames_per_s"]
        assert "device_serve" not in (tmp_path / f"callgrind.out.{path}.8peers").read_text()
    plain, packing, driver = (results[path]["frames_per_message"]
                              for path in ("verbs", "verbs-pack", "pmd"))
    # A burst of 32 for 8 peers has 4 frames for each.
    assert plain == 1 and 4 <= packing < 5 and driver > packing


def run_shape(path, *options):
    """Only the warm-up, which checks every byte."""
    return run(["efa-sim", "--devices", "1", "--", f"efa-bench-shape-{path}", *options],
               env=environment("latest"), input="", check=False, timeout=120)


@pytest.mark.rdma_core(65)
def test_every_shape_arrives_through_the_driver(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "devtools/bench")
    for name, case in importlib.import_module("cases").SHAPES.items():
        if case.shape:
            result = run_shape("pmd", *case.options.split())
            assert result.returncode == 0, f"{name}: {result.stderr}"


def test_chains_arrive_through_memif():
    result = run_shape("memif", "--chain", "--size=1500")
    if result.stdout.startswith("missing"):
        pytest.skip(result.stdout)
    assert result.returncode == 0, result.stderr


@pytest.mark.rdma_core(65)
@pytest.mark.parametrize("path", ["pmd", "verbs", "pack"])
def test_a_wrong_byte_is_noticed(path):
    result = run_shape(path, "--size=1500", "--spoil")
    assert result.returncode != 0 and "did not arrive as it was sent" in result.stderr


def test_a_silent_programs_frames_arrive_no_sooner_than_the_device_allows():
    result = json.loads(bench("--delay", "--json", "--case=100-lone-silent", "--runs=1").stdout)
    assert 1 < result["messages"] <= 100 and 1000 <= result["first_us"] <= result["last_us"]


def test_a_software_xstat_does_not_wait_for_the_kernel():
    result = json.loads(bench("--calls", "--json", "--case=1queue", "--runs=1").stdout)
    assert 0 < 2 * result["software_xstat_us"] < result["all_xstats_us"]


def test_the_headline_shows_the_figures(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "devtools/bench")
    cases, pages = map(importlib.import_module, ("cases", "pages"))
    results = {(path, case): {"projected_million_per_s": rate, "instructions": 100 * rate}
               for path, rate in (("pmd", 30), ("verbs", 2), ("verbs-pack", 6))
               for case in cases.SHAPES}
    table = pages.headline(results)
    assert "| 32 peers | 30 | 2 | 6 |" in table and "| 8 peers | 3000 | 200 | 600 |" in table
    svg = pages.chart(results)
    assert svg == pages.chart(results) and "projected" in svg
    # Only the bars are clipped to the panel. Each is a path whose first edge runs along its length.
    edges = [bar.get("d").split()
             for bar in ElementTree.fromstring(svg).findall(".//{*}path[@clip-path]")]
    driver, plain, packing = (float(edge[4]) - float(edge[1])
                              for edge in edges[::len(cases.HEADLINE_RATES)])
    assert 0 < driver == pytest.approx(15 * plain) == pytest.approx(5 * packing)


def test_scale_measures_a_port_that_has_met_its_peers():
    result = json.loads(bench("--scale", "--json", "--case", "100peers", "--runs", "1").stdout)
    assert result["case"] == "100peers" and result["simulated"]
    assert result["peers"] == result["peer_queues"] == 100
    assert 0 < result["peers_memory_mb"] < result["memory_mb"]
    assert all(result[key] > 0 for key in ("join_ms", "join_cpu_ms", "idle_percent", "list_ms"))


@pytest.mark.parametrize("few, many, ending", [
    (2, 20, "10.00 met"),
    (2, 21, "10.50 MISSED"),
    (None, 20, "n/a not measured"),
])
def test_growth_is_judged_against_the_peers(monkeypatch, few, many, ending):
    monkeypatch.syspath_prepend(ROOT / "devtools/bench")
    figures = importlib.import_module("cases").SCALE_FIGURES
    results = {case: dict.fromkeys(figures, value)
               for case, value in (("100peers", few), ("1000peers", many)) if value}
    text = importlib.import_module("report").scale_targets(results)
    rows = [" ".join(line.split()) for line in text.splitlines() if "/ 100peers" in line]
    assert len(rows) == 4 and all(row.endswith(ending) for row in rows)


@pytest.mark.parametrize("options", [
    ["--case", "100peers"],
    ["--scale", "--case", "64B-burst32"],
    ["--scale", "--path", "pmd"],
    ["--scale", "--runs", "0"],
    ["--scale", "--rate"],
], ids=" ".join)
def test_scale_does_not_mix_with_the_other_cases(options):
    result = bench(*options, check=False)
    assert result.returncode == 2 and "--scale" in result.stderr.splitlines()[-1]
