# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""The benchmark's tables. They are reStructuredText, so the manual takes them as they are."""

import math
from typing import Optional

from cases import (MESSAGE_RATE, PATHS, RATE_CASES, SCALE_FIGURES, SCALE_TARGETS, SHAPE_PATHS,
                   TARGETS, ScaleTarget, Target)
from measure import Result

# By (path, case).
Results = dict[tuple[str, str], Result]


def table(rows: list[list[str]], numeric: range) -> str:
    widths = [max(map(len, column)) for column in zip(*rows)]
    rule = ["=" * width for width in widths]
    return "\n".join(
        "  ".join(cell.rjust(width) if i in numeric else cell.ljust(width)
                  for i, (cell, width) in enumerate(zip(row, widths))).rstrip()
        for row in [rule, rows[0], rule, *rows[1:], rule])


def cell(result: Optional[Result], metrics: list[str], digits: int) -> str:
    if result is None:
        return "n/a"
    if "missing" in result:
        return "missing"
    return " / ".join("-" if result.get(metric) is None else f"{result[metric]:.{digits}f}"
                      for metric in metrics)


def figures(results: Results, metrics: list[str], digits: int) -> str:
    paths = [path for path in PATHS | SHAPE_PATHS
             if any(path == measured for measured, _ in results)]
    cases = dict.fromkeys(case for _, case in results)
    rows = [[case, *(cell(results.get((path, case)), metrics, digits) for path in paths)]
            for case in cases
            if any(metrics[0] in results.get((path, case), {}) for path in paths)]
    return table([["Case", *paths], *rows], numeric=range(1, len(paths) + 1))


def judge(target: Target, results: Results) -> list[str]:
    value = results.get((target.path, target.case), {}).get(target.metric)
    figure, base, digits = target.metric, 1, 2 if target.floor else 1
    if target.path != "pmd":
        figure += f" of {target.path}"
    if target.against is not None:
        path, case = target.against
        figure += f" / {path}" + ("" if case == target.case else f" {case}")
        base, digits = results.get(target.against, {}).get(target.metric, 0), 3
    if target.limit == math.inf:
        limit = f"at least {target.floor}"
    else:
        limit = (f"{target.floor} to " if target.floor else "at most ") + f"{target.limit:.3g}"
    row = [target.case, figure, limit]
    if value is None or not base:
        return [*row, "n/a", "not measured"]
    met = target.floor <= value / base <= target.limit
    return [*row, f"{value / base:.{digits}f}", "met" if met else "MISSED"]


def targets(results: Results, wanted: list[Target] = TARGETS) -> str:
    cases = {case for _, case in results}
    rows = [judge(target, results) for target in wanted if target.case in cases]
    return table([["Case", "Figure of pmd", "Target", "Measured", "Result"], *rows], range(3, 4))


def report(results: Results, setting: str) -> str:
    missing = dict.fromkeys(f"Missing: {result['path']}: {result['missing']}."
                            for result in results.values() if "missing" in result)
    parts = [f"Host cost on the simulator, for each frame or idle call.\n{setting}",
             "Instructions:", figures(results, ["instructions"], 1)]
    if any(result["cycles"] is not None for result in results.values()):
        parts += ["Cycles, warm / cold:", figures(results, ["cycles", "cycles_cold"], 0)]
    return "\n\n".join([*parts, *missing])


def shapes_report(results: Results, setting: str) -> str:
    parts = [report(results, setting),
             "Frames a message:", figures(results, ["frames_per_message"], 2)]
    if any("million_frames_per_s" in result for result in results.values()):
        parts += ["Millions of messages / frames a second that the modelled device lets through:",
                  figures(results, ["million_messages_per_s", "million_frames_per_s"], 2)]
    return "\n\n".join(parts)


def rate_report(results: dict[str, Result], setting: str) -> str:
    rows = [[case, str(result["messages_per_s"]), str(result["frames_per_s"]),
             f"{result['frames_per_message']:.1f}"] for case, result in results.items()]
    return "\n\n".join([
        f"On the simulator, with a cap of {MESSAGE_RATE} messages a second for each queue pair.\n"
        "Frames leave by one Tx queue. For reads and writes, a frame is a range of a transfer.\n"
        + setting,
        table([["Case", "Messages/s", "Frames/s", "Frames a message of the cap"], *rows],
              range(1, 4))])


def rate_targets(results: dict[str, Result]) -> str:
    rows = [[case, f"at least {RATE_CASES[case].target}", f"{result['frames_per_message']:.2f}",
             "met" if result["frames_per_message"] >= RATE_CASES[case].target else "MISSED"]
            for case, result in results.items()]
    return table([["Case", "Target", "Measured", "Result"], *rows], range(2, 3))


def judge_scale(target: ScaleTarget, results: dict[str, Result]) -> list[str]:
    value = results.get(target.case, {}).get(target.figure)
    figure, base = SCALE_FIGURES[target.figure], 1
    if target.against is not None:
        figure += f" / {target.against}"
        base = results.get(target.against, {}).get(target.figure, 0)
    row = [target.case, figure, f"at most {target.limit:g}"]
    if value is None or not base:
        return [*row, "n/a", "not measured"]
    return [*row, f"{value / base:.2f}", "met" if value / base <= target.limit else "MISSED"]


def scale_report(results: dict[str, Result], setting: str) -> str:
    rows = [[case, *(f"{result[figure]:.2f}" for figure in SCALE_FIGURES)]
            for case, result in results.items()]
    return "\n\n".join([
        f"One port with many peers and no frames, on the simulator.\n{setting}",
        table([["Case", *SCALE_FIGURES.values()], *rows], range(1, len(SCALE_FIGURES) + 1))])


def scale_targets(results: dict[str, Result]) -> str:
    rows = [judge_scale(target, results) for target in SCALE_TARGETS]
    return table([["Case", "Figure", "Target", "Measured", "Result"], *rows], range(3, 4))
