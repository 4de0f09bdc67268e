# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""devtools/plot-results.py: what it reads, draws and writes. Most tests run it in this process."""

import itertools
import json
import runpy
import sys
from xml.etree import ElementTree

import pytest

from harness import ROOT, run
from tool import on_memif

pytest.importorskip("matplotlib")

SCRIPT = ROOT / "devtools/plot-results.py"
PLOTTER = runpy.run_path(str(SCRIPT))
TEST = {"op": "send", "completion": "queue", "size": 64, "depth": 1, "queues": 1, "samples": 100}


def lat(**changes):
    return TEST | {"test": "lat", "rate": None, "p50_ns": 10000, "p99_ns": 30000,
                   "messages_per_s": 5e4, "histogram": [[10000, 90], [30000, 10]]} | changes


def bw(**changes):
    return TEST | {"test": "bw", "gbit_per_s": 1.0, "messages_per_s": 2e6} | changes


def ends(source, to, pattern="pair"):
    return {"test": "mesh", "pattern": pattern, "from": f"10.0.0.{source}:7600",
            "to": f"10.0.0.{to}:7600", "outlier": False}


def pair(source, to, pattern="pair", **changes):
    return TEST | ends(source, to, pattern) | {
        "p50_ns": 1000 * (source + 10 * to), "p99_ns": 200000, "sent": 200, "lost": 0,
        "error": None} | changes


def lines(results):
    return "".join(json.dumps(result) + "\n" for result in results)


@pytest.fixture
def plot(tmp_path):
    """plot(NAME=RESULTS, ...) returns each row's panels, by the row's title."""
    def draw(**files):
        for name, results in files.items():
            (tmp_path / name).write_text(lines(results))
        figure = PLOTTER["plot"](PLOTTER["read"]([tmp_path / name for name in files]))
        return {row.texts[0].get_text(): [axes for axes in row.axes if axes.lines or axes.images]
                for row in figure.subfigs}

    return draw


@pytest.fixture
def main(tmp_path, monkeypatch):
    def call(text, *arguments):
        monkeypatch.chdir(tmp_path)
        (tmp_path / "in.json").write_text(text)
        monkeypatch.setattr(sys, "argv", [SCRIPT.name, "in.json", *arguments])
        PLOTTER["main"]()

    return call


def curves(panel):
    return {line.get_label(): line.get_xydata().tolist() for line in panel.lines}


def cells(panel):
    return panel.images[0].get_array().tolist()


def marks(panel):
    return {mark.get_label(): mark for mark in panel.collections}


def words(svg):
    return [text.text for text in ElementTree.fromstring(svg).findall(".//{*}text")]


def test_results_of_the_tool_go_to_standard_output_as_svg(tmp_path):
    for command in ("lat", "bw"):
        done = on_memif(command, "--size", "64..256", "--depth", "1,4", "--iters", 40, "--json")
        (tmp_path / command).write_text(done.stdout)
    done = run([SCRIPT, tmp_path / "lat", tmp_path / "bw"])
    assert done.stderr == ""
    texts = {text.removesuffix(" (simulated devices)") for text in words(done.stdout)}
    assert {"Round-trip latency by percentile", "send, size 128, depth 4", "p99", "send, depth 4",
            "Round-trip latency by size", "Bandwidth", "Message rate"} <= texts


@pytest.mark.parametrize("name, start", [("a.png", b"\x89PNG"), ("a.PDF", b"%PDF"),
                                         ("a", b"<?xml")])
def test_the_name_chooses_the_format(main, tmp_path, name, start):
    main(lines([lat()]), "-o", name)
    assert (tmp_path / name).read_bytes().startswith(start)


def test_an_unknown_format(main, tmp_path, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(lines([lat()]), "-o", "a.docx")
    assert "'docx'; end the name in .svg, .png" in capsys.readouterr().err
    assert not (tmp_path / "a.docx").exists()


def test_svg_is_repeatable_and_names_are_not_markup(main, tmp_path):
    for name in ("a.svg", "b.svg"):
        main(lines([lat(op="_<$x^$")]), "-o", name)
    assert (tmp_path / "a.svg").read_text() == (tmp_path / "b.svg").read_text()
    assert "<$x^$" in words((tmp_path / "a.svg").read_text())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("write", [
    lines, json.dumps, lambda results: json.dumps(results, indent=4),
    lambda results: "".join(json.dumps(result, indent=2) for result in results),
], ids=["lines", "array", "pretty", "concatenated"])
def test_forms_of_input(tmp_path, write, encoding):
    text = write([lat(size=64), bw(size=128, host="é")]).replace(r"\u00e9", "é")
    (tmp_path / "in").write_bytes(f"\n{text}\n\n".replace("\n", "\r\n").encode(encoding))
    assert [(result["size"], result.get("host"))
            for result in PLOTTER["read"]([tmp_path / "in"])] == [(64, None), (128, "é")]


@pytest.mark.parametrize("text, message", [
    ("", "no result has any samples"),
    (lines([lat(samples=0, p50_ns=None)]), "no result has any samples"),
    ("EAL: Detected CPU lcores: 2\n", "in.json:1: not JSON"),
    (lines([lat(), lat()])[:-20], "in.json:2: not JSON, or cut short"),
    ('{"test": "lat"}', "in.json:1: not a result"),
    ("[1]", "missing or bad: test"),
    (lines([lat(), bw(), lat(size="64")]), r"in.json:3: not a result \(missing or bad: size\)"),
    (lines([lat(histogram=["10000 90"])]), "missing or bad: histogram"),
    (lines([bw(gbit_per_s=float("nan"))]), "missing or bad: gbit_per_s"),
    (lines([bw(both_ways=True, reverse={})]), "missing or bad: reverse"),
    (lines([pair(1, 2) | {"to": None}]), "missing or bad: to"),
], ids=itertools.count())
def test_bad_input_is_named_with_a_remedy(main, tmp_path, text, message):
    with pytest.raises(SystemExit, match=f"{message}.*; give .* --json"):
        main(text, "-o", "a.svg")
    assert not (tmp_path / "a.svg").exists()


def test_without_matplotlib():
    done = run([sys.executable, "-I", "-S", SCRIPT, "in.json"], check=False)
    assert done.returncode == 1 and "Install python3-matplotlib" in done.stderr
    assert "Traceback" not in done.stderr


def test_percentiles_of_files_and_of_repeated_runs(plot):
    [(title, [panel])] = plot(efa=[lat(simulated=True)] * 2, ena=[lat()]).items()
    assert title.endswith("(simulated devices)")
    assert curves(panel) == dict.fromkeys(
        ["efa, simulated, send, run 1", "efa, simulated, send, run 2", "ena, send, run 1"],
        [[1, 10], [10, 10], [10, 30], [100, 30]])


def test_a_sweep_has_a_panel_for_each_percentile(plot):
    sizes = [64 << shift for shift in range(8)]
    rows = plot(a=[lat(op=op, size=size, p99_ns=1000 * size, p99_9_ns=2000 * size, time=str(size))
                   for op in ("send", "write") for size in reversed(sizes)])
    assert list(rows) == ["Round-trip latency by size"]
    p50, p99, p99_9 = rows["Round-trip latency by size"]
    assert curves(p99) == dict.fromkeys(["send", "write"], [[size, size] for size in sizes])
    low, high = p50.get_ylim()
    assert p99_9.get_ylim() == (low, high) and low < 10 and high > 2 * sizes[-1]


def test_many_curves_are_spread_over_rows(plot):
    rows = plot(a=[bw(op=op, depth=depth, size=size) for op in ("send", "write")
                   for depth in range(1, 6) for size in (64, 128)])
    assert [(title, len(panels[0].lines)) for title, panels in rows.items()] == [
        ("Throughput, send", 5), ("Throughput, write", 5)]


def test_latency_against_the_load_achieved(plot):
    p50, _ = plot(a=[lat(rate=40000, messages_per_s=19000, p50_ns=900000), lat(),
                     lat(rate=10000, messages_per_s=9990),
                     lat(rate=20000, messages_per_s=19990)])["Round-trip latency against load"]
    assert curves(p50) == {"send": [[9990, 10], [19990, 10], [19000, 900]]}
    assert marks(p50)["fell short of its rate"].get_offsets().tolist() == [[19000, 900]]


def test_both_ways_is_kept_apart(plot):
    both = bw(both_ways=True, gbit_per_s=0.75, reverse={"gbit_per_s": 0.5, "messages_per_s": 1e6})
    bandwidth, rate = plot(a=[bw(), both])["Throughput"]
    assert curves(bandwidth) == {"send": [[64, 1]], "send, both ways: out": [[64, 0.75]],
                                 "send, both ways: back": [[64, 0.5]]}
    assert curves(rate)["send, both ways: back"] == [[64, 1]]


def test_mesh(plot):
    rows = plot(a=[ends(10, 1) | {"error": "timeout"}, pair(1, 2), pair(2, 1, lost=1), pair(1, 10),
                   pair(2, 10, outlier=True, p50_ns=9000000), pair(10, 2, simulated=True),
                   pair(2, 1, "all-to-one"), pair(10, 1, "all-to-one", p50_ns=None, error="no")])
    p50, _, lost = rows["Round trips between pairs: send, size 64 (simulated devices)"]
    assert [name.get_text() for name in p50.get_yticklabels()] == [
        "10.0.0.1:7600", "10.0.0.2:7600", "10.0.0.10:7600"]
    assert cells(p50) == [[None, 21, 101], [12, None, 9000], [None, 30, None]]
    assert cells(lost) == [[None, 0, 0], [0.5, None, 0], [None, 0, None]]
    assert p50.images[0].norm.vmax < 200
    assert marks(p50)["failed: 10.0.0.10:7600 to 10.0.0.1:7600"].get_offsets().tolist() == [[0, 2]]
    [frame] = marks(p50)["outlier: 10.0.0.2:7600 to 10.0.0.10:7600"].get_paths()
    assert frame.contains_point((2, 1))
    # Nothing was lost here, so there is no map of it.
    p50, _ = rows["Round trips from all to 10.0.0.1:7600 at once: send, size 64"]
    assert cells(p50) == [[12, None]] and len(marks(p50)) == 1


@pytest.mark.filterwarnings("error::UserWarning")
def test_mesh_in_which_every_pair_failed(main, tmp_path):
    main(lines(ends(*both) | {"error": "timeout"} for both in [(1, 2), (2, 1)]), "-o", "a.svg")
    assert "failed: 2 pairs, 2 with 10.0.0.1:7600" in words((tmp_path / "a.svg").read_text())


def test_a_large_mesh_names_the_server_to_look_at(plot):
    [(p50, _)] = plot(a=[pair(*both, error="timeout" if 14 in both else None)
                         for both in itertools.permutations(range(1, 71), 2)]).values()
    assert list(marks(p50)) == ["failed: 138 pairs, 138 with 10.0.0.14:7600"]
    assert len(p50.get_xticks()) == 35 and not p50.texts
