#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""Plot what `dpdk-test-efa --json` has printed, from one file or several, as SVG."""

import argparse
import json
import math
import sys
from collections import defaultdict
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any, Callable, Iterator, Sequence

Result = dict[str, Any]
Point = tuple[float, float]

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"]
DASHES = ["none", "7 3", "2 3"]
LEFT, TOP, BOTTOM, WIDTH, HEIGHT, LEGEND_WIDTH, LINE = 80, 45, 55, 560, 300, 380, 18

SWEPT = ["size", "depth", "queues"]
PARAMETERS = ["file", "op", "completion", "round_trip", "rate", *SWEPT]
NUMBERS = {"lat": [*SWEPT, "samples"], "bw": [*SWEPT, "samples", "gbit_per_s", "messages_per_s"]}


@dataclass
class Chart:
    """Curves over two logarithmic axes."""

    title: str
    x_label: str
    y_label: str
    x_ticks: dict[float, str]
    curves: dict[str, list[Point]]


def is_result(result: Any) -> bool:
    try:
        numbers = [result[key] for key in NUMBERS[result["test"]]]
        if result["test"] == "lat" and result["samples"]:
            numbers += [result["p50_ns"], result["p99_ns"]]
            numbers += [number for top, count in result["histogram"] for number in (top, count)]
        return "op" in result and all(number >= 0 for number in numbers)
    except (KeyError, TypeError, ValueError):
        return False


def read(paths: Sequence[Path]) -> Iterator[Result]:
    for path in paths:
        name = path.stem if sum(other.stem == path.stem for other in paths) == 1 else str(path)
        for number, line in enumerate(path.read_text(errors="replace").splitlines(), 1):
            try:
                result = json.loads(line) if line.strip() else None
            except ValueError:
                result = line
            if result is not None and not is_result(result):
                raise ValueError(f"{path}:{number}: not a result of dpdk-test-efa lat or bw --json")
            if result is not None and result["samples"]:
                yield result | {"file": name}


def varies(results: Sequence[Result], key: str) -> bool:
    return len({str(result.get(key)) for result in results}) > 1


def label(result: Result, results: Sequence[Result], without: str = "") -> str:
    """What sets a result apart from the others."""
    keys = [key for key in PARAMETERS if key == "op" or key != without and varies(results, key)]
    return ", ".join(f"{key} {result[key]}" if key in (*SWEPT, "rate") else str(result[key])
                     for key in keys if result.get(key) is not None)


def add_curve(curves: dict[str, list[Point]], name: str, points: list[Point]) -> None:
    """Repeated runs of one test are numbered."""
    unique, count = name, 1
    while unique in curves:
        count += 1
        unique = f"{name} ({count})"
    curves[unique] = points


def tail_chart(results: Sequence[Result]) -> Chart:
    """Latency over percentile, stretched so that each further nine gets equal room."""
    curves: dict[str, list[Point]] = {}
    for result in results:
        total, below, points = result["samples"], 0, []
        for top, count in result["histogram"]:
            points.append((total / max(total - below, 1), top / 1000))
            below += count
            points.append((total / max(total - below, 1), top / 1000))
        add_curve(curves, label(result, results), points)
    nines = math.ceil(math.log10(max(10, *(result["samples"] for result in results))))
    ticks = {1.0: "0", 2.0: "50"}
    ticks |= {10.0 ** n: f"{100 - 100 / 10 ** n:.{max(n - 2, 0)}f}" for n in range(1, nines + 1)}
    return Chart("Round-trip latency", "percentile", "microseconds", ticks, curves)


def sweep_chart(results: Sequence[Result], title: str, unit: str, keys: dict[str, str],
                scale: float) -> Chart:
    """Figures over the first parameter that varies."""
    axis = next((key for key in SWEPT if varies(results, key)), "size")
    curves = defaultdict(list)
    for result in sorted(results, key=lambda result: float(result[axis])):
        for key, suffix in keys.items():
            name = label(result, results, axis) + suffix
            curves[name].append((result[axis], result[key] * scale))
    values = sorted({result[axis] for result in results})
    ticks = {value: str(value) for value in values[::math.ceil(len(values) / 10)]}
    return Chart(title, "size in bytes" if axis == "size" else axis, unit, ticks, dict(curves))


def choose_charts(results: Sequence[Result]) -> Iterator[Chart]:
    latencies = [result for result in results if result["test"] == "lat"]
    bandwidths = [result for result in results if result["test"] == "bw"]
    if latencies:
        yield tail_chart(latencies)
    if any(varies(latencies, key) for key in SWEPT):
        yield sweep_chart(latencies, "Round-trip latency", "microseconds",
                          {"p50_ns": ": p50", "p99_ns": ": p99"}, 1e-3)
    if bandwidths:
        yield sweep_chart(bandwidths, "Bandwidth", "Gbit/s", {"gbit_per_s": ""}, 1)
        yield sweep_chart(bandwidths, "Message rate", "million messages a second",
                          {"messages_per_s": ""}, 1e-6)


def round_ticks(values: Sequence[float]) -> list[float]:
    """Round numbers that enclose the values."""
    low, high = min(values), max(values)
    steps = (1, 2, 5) if high / low < 1000 else (1,)
    ticks = [step * 10.0 ** power for power in range(-12, 13) for step in steps]
    first = max(tick for tick in ticks if tick <= low)
    last = min(tick for tick in ticks if tick > high)
    return [tick for tick in ticks if first <= tick <= last]


def log_scale(values: Sequence[float], start: float, length: float) -> Callable[[float], float]:
    low, span = min(values), math.log(max(values) / min(values))
    return lambda value: round(start + length * (math.log(value / low) / span if span else 0.5), 1)


def text(x: float, y: float, words: str, more: str = "") -> str:
    return f'<text x="{x}" y="{y}" {more}>{escape(words)}</text>'


def draw(chart: Chart, note: str) -> Iterator[str]:
    curves = {name: [(x, max(y, 1e-9)) for x, y in curve] for name, curve in chart.curves.items()}
    points = [point for curve in curves.values() for point in curve]
    y_ticks = round_ticks([y for _, y in points])
    to_x = log_scale([*chart.x_ticks, *(x for x, _ in points)], LEFT, WIDTH)
    to_y = log_scale(y_ticks, TOP + HEIGHT, -HEIGHT)
    centred = 'text-anchor="middle"'

    yield text(LEFT, TOP - 15, chart.title + note, 'font-size="15" font-weight="bold"')
    for x, name in chart.x_ticks.items():
        yield f'<path d="M{to_x(x)} {TOP}v{HEIGHT}" stroke="#ddd"/>'
        yield text(to_x(x), TOP + HEIGHT + LINE, name, centred)
    for y in y_ticks:
        yield f'<path d="M{LEFT} {to_y(y)}h{WIDTH}" stroke="#ddd"/>'
        yield text(LEFT - 8, to_y(y) + 4, f"{y:g}", 'text-anchor="end"')
    yield text(LEFT + WIDTH / 2, TOP + HEIGHT + 40, chart.x_label, centred)
    yield text(-TOP - HEIGHT / 2, 20, chart.y_label, f'{centred} transform="rotate(-90)"')

    for index, (name, curve) in enumerate(curves.items()):
        colour, dash = COLOURS[index % len(COLOURS)], DASHES[index // len(COLOURS) % len(DASHES)]
        pen = f'fill="none" stroke="{colour}" stroke-width="2" stroke-dasharray="{dash}"'
        path = " ".join(f"{to_x(x)},{to_y(y)}" for x, y in curve)
        yield f'<polyline points="{path}" {pen}><title>{escape(name)}</title></polyline>'
        for x, y in curve if len(curve) <= 32 else []:
            yield f'<circle cx="{to_x(x)}" cy="{to_y(y)}" r="3" fill="{colour}"/>'
        yield f'<path d="M{LEFT + WIDTH + 25} {TOP + index * LINE + 6}h24" {pen}/>'
        yield text(LEFT + WIDTH + 55, TOP + index * LINE + 10, name)


def render(results: Sequence[Result]) -> str:
    note = " (simulated devices)" if any(result.get("simulated") for result in results) else ""
    parts, height = [], 0
    for chart in choose_charts(results):
        parts += [f'<g transform="translate(0 {height})">', *draw(chart, note), "</g>"]
        height += TOP + max(HEIGHT + BOTTOM, LINE * len(chart.curves))
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{LEFT + WIDTH + LEGEND_WIDTH}" '
        f'height="{height}" font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>', *parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
    parser.add_argument("-o", "--output", type=Path, help="where to write (standard output)")
    arguments = parser.parse_args()
    try:
        results = list(read(arguments.files))
        if not results:
            raise ValueError("no result has any samples")
        if arguments.output:
            arguments.output.write_text(render(results))
        else:
            sys.stdout.write(render(results))
    except (OSError, ValueError) as error:
        sys.exit(f"{parser.prog}: {error}")


if __name__ == "__main__":
    main()
