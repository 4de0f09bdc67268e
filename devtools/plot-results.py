#!/usr/bin/python3
# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

# Debian 12's matplotlib has no annotations.
# mypy: disable-error-code="import"

"""Plot what `dpdk-test-efa --json` has printed for lat, bw or mesh, from one file or several."""

from __future__ import annotations

import argparse
import io
import json
import math
import re
import sys
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Callable, Iterator, Sequence

try:
    import matplotlib
    from matplotlib import ticker
    from matplotlib.collections import PolyCollection
    from matplotlib.colors import PowerNorm
    from matplotlib.figure import Figure
except ImportError as error:
    sys.exit(f"plot-results.py: {sys.executable} cannot load matplotlib ({error}). Install "
             "python3-matplotlib and use /usr/bin/python3, or run: "
             f"{sys.executable} -m pip install matplotlib")

Result = dict[str, Any]
Results = Sequence[Result]
Cell = tuple[int, int]

VERSION = "@VERSION@"  # filled in when this is installed
FORMATS = ["svg", "png", "pdf", "eps", "ps", "svgz", "jpg", "jpeg", "tif", "tiff", "webp"]
# An SVG keeps its text as text, and is the same each time.
STYLE = {"svg.fonttype": "none", "svg.hashsalt": "efa", "font.sans-serif": ["DejaVu Sans"],
         "font.size": 9, "axes.titlesize": 10, "grid.color": "#e4e4e4", "legend.frameon": False,
         "figure.constrained_layout.h_pad": 0.08, "figure.constrained_layout.w_pad": 0.08}
# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999"]
MARKERS = "os^Dv<>P"
WIDTH, HEIGHT, LETTER = 12, 4, 0.065  # inches
MAX_TAILS = 6  # of a sweep; more curves of percentiles than this are a tangle
MAX_NAMES = 64  # along a heat map's side

SWEPT = ["size", "depth", "queues", "rails"]
# What may set one curve apart from another. read() adds "file", "way" and "run".
PARAMETERS = ["file", "simulated", "host", "peer", "op", "completion", "round_trip", "way",
              "small_writes", *SWEPT, "rate", "run"]
RATES = ["gbit_per_s", "messages_per_s"]
REMEDY = "give the standard output of dpdk-test-efa lat, bw or mesh with --json"


@dataclass
class Row:
    """Panels side by side under one title. draw() takes the subfigure that they fill."""

    title: str
    results: Results
    draw: Callable[[Any], None]
    height: float = HEIGHT


def json_values(path: Path) -> Iterator[tuple[int, Any]]:
    """Each value of the file, or of an array in it, with the line where that starts."""
    data = path.read_bytes()
    text = data.decode(json.detect_encoding(data), errors="replace")
    decoder, word, line, start, end = json.JSONDecoder(), re.compile(r"\S"), 1, 0, 0
    while found := word.search(text, end):
        line += text.count("\n", start, found.start())
        start = found.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise ValueError(f"{path}:{error.lineno}: not JSON, or cut short ({error.msg}); "
                             f"{REMEDY}") from None
        yield from ((line, item) for item in (value if isinstance(value, list) else [value]))


def is_number(value: Any) -> bool:
    return isinstance(value, (int, float)) and 0 <= value < math.inf


def is_histogram(value: Any) -> bool:
    return isinstance(value, list) and all(
        isinstance(pair, list) and len(pair) == 2 and all(map(is_number, pair)) for pair in value)


def bad_keys(result: Any) -> list[str]:
    """The keys that the charts need and cannot use."""
    if not isinstance(result, dict) or result.get("test") not in ("lat", "bw", "mesh"):
        return ["test"]
    numbers = [key for key in [*SWEPT, "rate", "p50_ns", "p99_ns", "p99_9_ns", "sent", "lost"]
               if result.get(key) is not None]
    if result["test"] == "mesh":
        good = {key: isinstance(result.get(key), str) for key in ("from", "to")}
        good["pattern"] = result.get("pattern") in ("pair", "all-to-one")
    else:
        good = {"op": isinstance(result.get("op"), str)}
        numbers += ["size", "depth", "queues", "samples"]
    if result["test"] == "lat" and result.get("samples"):
        numbers += ["p50_ns", "p99_ns", *(["messages_per_s"] if result.get("rate") else [])]
        good["histogram"] = is_histogram(result.get("histogram"))
    if result["test"] == "bw" and result.get("samples"):
        numbers += RATES
        if (back := result.get("reverse")) is not None:
            good["reverse"] = isinstance(back, dict) and all(is_number(back.get(k)) for k in RATES)
    good |= {key: is_number(result.get(key)) for key in numbers}
    return [key for key in good if not good[key]]


def read(paths: Sequence[Path]) -> list[Result]:
    results: list[Result] = []
    runs: Counter[str] = Counter()
    for path in paths:
        name = path.stem if sum(other.stem == path.stem for other in paths) == 1 else str(path)
        values = list(json_values(path))
        if not values:
            print(f"{path}: left out, as it is empty", file=sys.stderr)
        for line, result in values:
            if bad := bad_keys(result):
                raise ValueError(f"{path}:{line}: not a result (missing or bad: {', '.join(bad)}); "
                                 f"{REMEDY}")
            mesh = result["test"] == "mesh"
            if not mesh and not result["samples"]:
                print(f"{path}:{line}: left out, as it has no samples", file=sys.stderr)
                continue
            # Number a test that comes again. A pair that failed may not say what it tried.
            keys = ["pattern", "from", "to"] if mesh else ["test", "both_ways", *PARAMETERS]
            test = str([name, *(result.get(key) or None for key in keys)])
            runs[test] += 1
            result |= {"file": name, "run": runs[test]}
            results.append(result | {"way": "both ways: out" if result.get("both_ways") else None})
            if result["test"] == "bw" and result.get("reverse"):
                back = {key: result["reverse"][key] for key in RATES}
                results.append(result | back | {"way": "both ways: back"})
    if not results:
        raise ValueError(f"no result has any samples; {REMEDY}")
    return results


def grouped(results: Results, key: Callable[[Result], Any]) -> dict[str, list[Result]]:
    groups = defaultdict(list)
    for result in results:
        groups[str(key(result))].append(result)
    return groups


def distinct(results: Results, *keys: str) -> int:
    return len({str([result.get(key) or None for key in keys]) for result in results})


def differences(results: Results) -> list[str]:
    """The parameters that vary. A file's name will do for its hosts."""
    return [key for key in PARAMETERS
            if (distinct(results, "file", key) > distinct(results, "file")
                if key in ("host", "peer") else distinct(results, key) > 1)]


def label(result: Result, keys: Sequence[str]) -> str:
    def word(key: str) -> str:
        if key in (*SWEPT, "rate", "run", "small_writes", "host", "peer"):
            return f"{key} {result[key]}"
        return key if result[key] is True else str(result[key])

    return ", ".join(word(key) for key in PARAMETERS if key in keys and result.get(key))


def literal(words: str) -> str:
    """matplotlib reads $...$ as a formula, and hides a label that starts with an underscore."""
    return words.replace("$", r"\$").lstrip("_")


def curve_rows(title: str, results: Results, draw: Callable[..., None],
               along: str = "") -> Iterator[Row]:
    """One row, or several if there are more curves than colours."""
    keys = [key for key in differences(results) if key != along]
    curves = grouped(results, lambda result: label(result, ["op", *keys]))
    if len(curves) <= len(COLOURS):
        yield Row(title, results, partial(draw, curves=curves))
        return
    key = min(keys, key=lambda key: distinct(results, key))
    if distinct(results, key) < len(curves):
        for name, part in grouped(results, lambda result: label(result, [key])).items():
            yield from curve_rows(f"{title}, {name}" if name else title, part, draw, along)
        return
    for first in range(0, len(curves), len(COLOURS)):
        some = dict(list(curves.items())[first:first + len(COLOURS)])
        yield Row(title, results, partial(draw, curves=some))


def scale_y(panel: Any, values: Sequence[float]) -> None:
    """From zero, or logarithmic if the values are far apart."""
    low, high = min(values, default=0), max(values, default=0)
    if low > 0 and high > 10 * low:
        panel.set(yscale="log", ylim=(low / 1.5, high * 1.5))
        steps = [1, 2, 5] if high < 1000 * low else [1]
        panel.yaxis.set_major_locator(ticker.LogLocator(subs=steps))
        panel.yaxis.set_major_formatter("{x:,.10g}")
    else:
        panel.set_ylim(0, 1.1 * high or 1)
    panel.minorticks_off()
    panel.grid(True)


def add_legend(panels: Sequence[Any]) -> None:
    handles, names = panels[0].get_legend_handles_labels()
    panels[-1].legend(handles, names, loc="upper left", bbox_to_anchor=(1.02, 1))


def draw_tails(area: Any, curves: dict[str, Results]) -> None:
    """Latency over percentile, stretched so that each further nine gets equal room."""
    panel, times = area.subplots(), []
    for colour, (name, [result]) in zip(COLOURS, curves.items()):
        x, y, left = [], [], result["samples"]
        for top, count in result["histogram"]:
            x += [result["samples"] / max(rest, 1) for rest in (left, left - count)]
            y += [top / 1000] * 2
            left -= count
        panel.plot(x, y, color=colour, label=literal(name), marker="o" if len(x) == 2 else "")
        times += y
    nines = math.ceil(math.log10(max(10, *(result["samples"] for [result] in curves.values()))))
    ticks = {1: "0", 2: "50"}
    ticks |= {10 ** n: f"{100 - 100 / 10 ** n:.{max(n - 2, 0)}f}" for n in range(1, nines + 1)}
    panel.set(xscale="log", xlabel="percentile", ylabel="microseconds")
    panel.set_xticks(list(ticks), list(ticks.values()))
    scale_y(panel, times)
    add_legend([panel])


def figures_of(results: Results) -> dict[str, tuple[str, str, float]]:
    """The keys that get a panel each, with its title, its unit and the key's units in that."""
    if results[0]["test"] == "bw":
        return {"gbit_per_s": ("Bandwidth", "Gbit/s", 1),
                "messages_per_s": ("Message rate", "million messages a second", 1e6)}
    names = {"p50_ns": "p50", "p99_ns": "p99"}
    if all(result.get("p99_9_ns") and "p99_9_ns" not in str(result.get("too_few_samples"))
           for result in results):
        names["p99_9_ns"] = "p99.9"
    return {key: (name, "microseconds", 1e3) for key, name in names.items()}


def draw_sweep(area: Any, curves: dict[str, Results], along: str) -> None:
    """A panel for each figure. A sweep of rates is drawn over the load that it achieved."""
    results = [result for curve in curves.values() for result in curve]
    figures, latency = figures_of(results), results[0]["test"] == "lat"
    x_key = "messages_per_s" if along == "rate" else along
    panels = area.subplots(1, len(figures))
    for panel, (key, (title, unit, scale)) in zip(panels, figures.items()):
        for colour, marker, (name, curve) in zip(COLOURS, MARKERS, curves.items()):
            curve = sorted(curve, key=lambda result: float(result[along]))
            panel.plot([result[x_key] for result in curve],
                       [result[key] / scale for result in curve],
                       color=colour, marker=marker, markersize=4, label=literal(name))
        panel.set(title=title, ylabel=unit, xlabel="size in bytes" if along == "size" else along)
        if along == "rate":
            mark_load(panel, results, key)
        else:
            values = sorted({result[along] for result in results})
            values = values[::math.ceil(len(values) / (12 // len(figures) + 1))]
            panel.set_xscale("log")
            panel.set_xticks(values, [str(value) for value in values])
        # Percentiles share one scale, so that they can be compared.
        scale_y(panel, [result[other] / scale for result in results
                        for other in (figures if latency else [key])])
    add_legend(panels)


def mark_load(panel: Any, results: Results, key: str) -> None:
    loads = [result["messages_per_s"] for result in results]
    if short := [result for result in results if result["messages_per_s"] < 0.95 * result["rate"]]:
        panel.scatter([result["messages_per_s"] for result in short],
                      [result[key] / 1e3 for result in short], s=90, facecolors="none",
                      edgecolors="black", label="fell short of its rate")
    if max(loads) > 20 * min(loads) > 0:
        panel.set_xscale("log")
        panel.xaxis.set_major_locator(ticker.LogLocator(subs=[1, 3]))
    else:
        panel.set_xlim(left=0)
        panel.locator_params(axis="x", nbins=5)
    panel.xaxis.set_major_formatter(ticker.EngFormatter(sep=""))
    panel.set_xlabel("messages a second, achieved")


def sweep_rows(title: str, results: Results, along: str) -> Iterator[Row]:
    return curve_rows(title, results, partial(draw_sweep, along=along), along)


def swept(results: Results) -> str:
    return next((key for key in SWEPT
                 if distinct(results, key) > 1 and all(result.get(key) for result in results)), "")


def latency_rows(results: Results) -> Iterator[Row]:
    paced = [result for result in results if result.get("rate")]
    along, loads = swept(results), distinct(paced, "rate") > 1
    tails = results
    if len(results) > MAX_TAILS and (along or loads):
        tails = [] if along else [result for result in results if not result.get("rate")]
    if tails:
        yield from curve_rows("Round-trip latency by percentile", tails, draw_tails)
    if loads:
        yield from sweep_rows("Round-trip latency against load", paced, "rate")
    if along:
        yield from sweep_rows(f"Round-trip latency by {along}", results, along)


def failed(pair: Result) -> bool:
    return bool(pair.get("error")) or pair.get("p50_ns") is None


def mesh_figure(pair: Result, key: str) -> float:
    """Microseconds, or the percentage lost. NaN leaves a cell empty."""
    if pair.get(key) is None or (not pair.get("sent") if key == "lost" else failed(pair)):
        return math.nan
    return float(100 * pair[key] / pair["sent"] if key == "lost" else pair[key] / 1000)


def servers(pairs: Results, *ends: str) -> list[str]:
    """Sorted so that 10.0.0.2 comes before 10.0.0.10."""
    return sorted({pair[end] for pair in pairs for end in ends},
                  key=lambda name: (re.sub(r"\d+", lambda digits: digits[0].zfill(20), name), name))


def mark_label(what: str, marked: Results) -> str:
    """In a large map not every server is named, so name the one to look at."""
    ends = ["from", "to"] if marked[0]["pattern"] == "pair" else ["from"]
    (name, count), = Counter(pair[end] for pair in marked for end in ends).most_common(1)
    first = f"{marked[0]['from']} to {marked[0]['to']}"
    which = f"{count} with {name}" if count > 1 else f"such as {first}"
    return literal(f"{what}: {first}" if len(marked) == 1
                   else f"{what}: {len(marked)} pairs, {which}")


def mark_cells(panel: Any, cells: dict[Cell, Result], key: str, points: float) -> None:
    """Figures where they fit, frames for outliers, crosses for failures. A cell is points wide."""
    working = {cell: pair for cell, pair in cells.items() if not failed(pair)}
    for (x, y), pair in working.items() if points > 25 else []:
        if (value := mesh_figure(pair, key)) >= 0:
            panel.text(x, y, f"{float(f'{value:.3g}'):g}", ha="center", va="center", fontsize=8,
                       color="white" if panel.images[0].norm(value) > 0.7 else "black")
    marked = {cell: pair for cell, pair in working.items() if pair.get("outlier")}
    if marked and key != "lost":
        corners = [(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)]
        panel.add_collection(PolyCollection(
            [[(x + dx, y + dy) for dx, dy in corners] for x, y in marked], facecolors="none",
            edgecolors="#ff8c00", linewidths=2, label=mark_label("outlier", [*marked.values()])))
    if marked := {cell: pair for cell, pair in cells.items() if cell not in working}:
        panel.scatter(*zip(*marked), s=min(13, max(5, 0.8 * points)) ** 2, marker="X",
                      color="black", edgecolors="white", linewidths=0.5 if points > 8 else 0,
                      label=mark_label("failed", [*marked.values()]))


def draw_map(panel: Any, pairs: Results, key: str, inches: float) -> None:
    """A heat map about so many inches wide. All to one is a single row."""
    square, loss = pairs[0]["pattern"] == "pair", key == "lost"
    down, across = ("from", "to") if square else ("to", "from")
    names = [servers(pairs, *([down, across] if square else [end])) for end in (across, down)]
    xs, ys = ({name: index for index, name in enumerate(side)} for side in names)
    cells = {(xs[pair[across]], ys[pair[down]]): pair for pair in pairs}
    values = {cell: mesh_figure(pair, key) for cell, pair in cells.items()}
    # The worst pairs must not wash out the differences between the others, nor a small loss.
    usual = [values[cell] for cell, pair in cells.items()
             if values[cell] > 0 and not failed(pair) and (loss or not pair.get("outlier"))]
    worst = max((value for value in values.values() if value > 0), default=1)
    top = min(worst, 1.5 * max(usual, default=worst))
    image = panel.imshow(
        [[values.get((x, y), math.nan) for x in xs.values()] for y in ys.values()],
        cmap="Reds" if loss else "Blues", norm=PowerNorm(0.5 if loss else 1, 0, top),
        aspect="auto", interpolation="nearest")
    panel.figure.colorbar(image, ax=panel, aspect=30 if square else 6, pad=0.02,
                          extend="max" if worst > top else "neither")
    panel.set(xlabel=across, ylabel=down, facecolor="#d9d9d9",
              title="lost, %" if loss else f"{key[:-3]}, microseconds")
    for axis, side in zip((panel.xaxis, panel.yaxis), names):
        step = math.ceil(len(side) / MAX_NAMES)
        axis.set_ticks(range(0, len(side), step), [literal(name) for name in side[::step]])
    panel.tick_params(labelsize=8)
    if len(xs) * max(map(len, xs)) * LETTER > inches:
        panel.tick_params(axis="x", labelrotation=90)
    mark_cells(panel, cells, key, 72 * inches / len(xs))


def draw_maps(area: Any, pairs: Results, keys: Sequence[str], columns: int, margin: float) -> None:
    rows = math.ceil(len(keys) / columns)
    grid = area.add_gridspec(rows + 1, columns, height_ratios=[1] * rows + [0.01])
    panels = [area.add_subplot(grid[index]) for index in range(len(keys))]
    below = area.add_subplot(grid[-1, 0])
    below.set_axis_off()
    for panel, key in zip(panels, keys):
        draw_map(panel, pairs, key, WIDTH / columns - margin - 0.8)
        if pairs[0]["pattern"] == "all-to-one":
            panel.set(yticks=[], ylabel="")
            if panel is not panels[-1]:
                panel.set(xticklabels=[], xlabel="")
    handles, names = panels[0].get_legend_handles_labels()
    if handles:
        below.legend(handles, names, loc="upper left")


def mesh_row(pairs: Results, differing: Sequence[str]) -> Row:
    first = next((pair for pair in pairs if not failed(pair)), pairs[0])
    keys = ["p50_ns", "p99_ns", *(["lost"] if any(pair.get("lost") for pair in pairs) else [])]
    names = servers(pairs, "from", "to")
    margin = 0.5 + LETTER * max(map(len, names))
    if first["pattern"] == "pair":
        title, columns = "Round trips between pairs", 2 if len(names) <= 24 and margin < 2 else 1
        side = min(2 + len(names) / 4, WIDTH / columns - margin - 0.8)
        height = (side + margin + 0.3) * math.ceil(len(keys) / columns)
    else:
        title, columns = f"Round trips from all to {first['to']} at once", 1
        height = margin + 1.1 * len(keys)
    if words := label(first, [*differing, "op", "size"]):
        title += f": {words}"
    return Row(title, pairs, partial(draw_maps, pairs=pairs, keys=keys, columns=columns,
                                     margin=margin), height + 1)


def mesh_rows(results: Results) -> Iterator[Row]:
    differing = [key for key in ("file", "run") if distinct(results, key) > 1]
    for pairs in grouped(results, lambda pair: (
            pair["file"], pair["run"], pair["pattern"] == "pair" or pair["to"])).values():
        yield mesh_row(pairs, differing)


def plot(results: Results) -> Figure:
    tests = grouped(results, lambda result: result["test"])
    rows = [*latency_rows(tests["lat"]), *mesh_rows(tests["mesh"])]
    if tests["bw"]:
        rows += sweep_rows("Throughput", tests["bw"], swept(tests["bw"]) or "size")
    heights = [row.height for row in rows]
    figure = Figure(figsize=(WIDTH, sum(heights)), constrained_layout=True)
    grid = figure.add_gridspec(len(rows), height_ratios=heights)
    for index, row in enumerate(rows):
        area = figure.add_subfigure(grid[index])
        simulated = any(result.get("simulated") for result in row.results)
        area.suptitle(literal(row.title) + (" (simulated devices)" if simulated else ""),
                      fontsize=12, fontweight="bold")
        row.draw(area)
    return figure


def version() -> str:
    if not VERSION.startswith("@"):
        return VERSION
    header = Path(__file__).resolve().parents[1] / "drivers/efa/rte_pmd_efa.h"
    if not header.is_file():
        return "unknown"
    return ".".join(re.findall(r"^#define RTE_PMD_EFA_VER_\w+ (\d+)", header.read_text(), re.M))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
    parser.add_argument("-o", "--output", type=Path,
                        help="where to write, in the format that the name ends in, such as .svg, "
                             ".png or .pdf (SVG to standard output)")
    parser.add_argument("--version", action="version", version=f"%(prog)s {version()}")
    arguments = parser.parse_args()
    kind = arguments.output and arguments.output.suffix[1:].lower() or "svg"
    if kind not in FORMATS:
        parser.error(f"cannot write the format '{kind}'; end the name in .{', .'.join(FORMATS)}")
    try:
        picture = io.BytesIO()
        with matplotlib.rc_context(STYLE):
            plot(read(arguments.files)).savefig(
                picture, format=kind, **({"metadata": {"Date": None}} if kind == "svg" else {}))
        (arguments.output.write_bytes if arguments.output else sys.stdout.buffer.write)(
            picture.getvalue())
    except (OSError, ValueError) as error:
        sys.exit(f"{parser.prog}: {error}")


if __name__ == "__main__":
    main()
