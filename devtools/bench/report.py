# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""The benchmark's tables. They are reStructuredText, so the manual takes them as they are."""

from typing import Optional

from cases import PATHS, SCALE_FIGURES, SCALE_TARGETS, TARGETS, ScaleTarget, Target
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


def cell(result: Optional[Result]) -> str:
    if result is None:
        return "n/a"
    if "missing" in result:
        return "missing"
    cycles = "" if result["cycles"] is None else f" / {result['cycles']:.0f}"
    return f"{result['instructions']:.1f}{cycles}"


def figures(results: Results) -> str:
    paths = [path for path in PATHS if any(path == measured for measured, _ in results)]
    cases = dict.fromkeys(case for _, case in results)
    rows = [[case, *(cell(results.get((path, case))) for path in paths)] for case in cases]
    return table([["Case", *paths], *rows], numeric=range(1, len(paths) + 1))


def judge(target: Target, results: Results) -> list[str]:
    value = results.get(("pmd", target.case), {}).get(target.metric)
    figure, base, digits = target.metric, 1, 1
    if target.against is not None:
        path, case = target.against
        figure += f" / {path}" + ("" if case == target.case else f" {case}")
        base, digits = results.get(target.against, {}).get(target.metric, 0), 3
    limit = f"{target.floor} to " if target.floor else "at most "
    row = [target.case, figure, f"{limit}{target.limit:.3g}"]
    if value is None or not base:
        return [*row, "n/a", "not measured"]
    met = target.floor <= value / base <= target.limit
    return [*row, f"{value / base:.{digits}f}", "met" if met else "MISSED"]


def targets(results: Results) -> str:
    rows = [judge(target, results) for target in TARGETS]
    return table([["Case", "Figure of pmd", "Target", "Measured", "Result"], *rows], range(3, 4))


def report(results: Results, setting: str) -> str:
    missing = dict.fromkeys(f"Missing: {result['path']}: {result['missing']}."
                            for result in results.values() if "missing" in result)
    return "\n\n".join([
        "Host cost on the simulator, as instructions / cycles for each message or idle call.\n"
        + setting, figures(results), *missing, targets(results)])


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
    verdicts = [judge_scale(target, results) for target in SCALE_TARGETS]
    return "\n\n".join([
        f"One port with many peers and no frames, on the simulator.\n{setting}",
        table([["Case", *SCALE_FIGURES.values()], *rows], range(1, len(SCALE_FIGURES) + 1)),
        table([["Case", "Figure", "Target", "Measured", "Result"], *verdicts], range(3, 4))])
