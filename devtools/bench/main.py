# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""Measure what a frame costs the host, on the simulator, through this driver and its rivals."""

import argparse
import json
import os
import platform
import re
import subprocess
import sys
from pathlib import Path
from typing import Callable, Iterable, NamedTuple, Optional

import report
from cases import (ALL_CASES, CALL_CASES, CASES, DELAY_CASES, MANUAL_CASES, PATHS, RATE_CASES,
                   SCALE_CASES, SHAPE_PATHS, SHAPE_TARGETS, SHAPES)
from measure import Result
from pages import update_block, update_headline
from rate import measure_rate
from report import Results
from scale import measure_scale
from timed import measure_calls, measure_delay


class Mode(NamedTuple):
    """An option that measures something other than a frame's cost."""

    subject: str
    cases: Iterable[str]
    measure: Callable[[str, int], Result]
    report: Callable[[dict[str, Result]], str]
    targets: Optional[Callable[[dict[str, Result]], str]] = None


MODES = {
    "--delay": Mode("the delay of a burst's frames", DELAY_CASES, measure_delay,
                    report.delay_report),
    "--calls": Mode("statistics, and a port's stop and start", CALL_CASES, measure_calls,
                    report.calls_report, report.calls_targets),
    "--scale": Mode("what a port with many peers costs", SCALE_CASES, measure_scale,
                    report.scale_report, report.scale_targets),
    "--rate": Mode("what transfers move under a cap on messages", RATE_CASES, measure_rate,
                   report.rate_report, report.rate_targets),
}
HERE = Path(__file__).resolve().parent
RUNS, MODE_RUNS = 11, 3
# The 2 MB pages that all paths of the largest case take together, with some to spare.
HUGEPAGES = 128


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="bench.sh", description=__doc__,
        epilog=f"Paths: {', '.join(PATHS)}. Cases: {', '.join(CASES)}. "
               f"Paths of --shapes: {', '.join(SHAPE_PATHS)}. Its cases: {', '.join(SHAPES)}. "
               + " ".join(f"Cases of {mode}: {', '.join(MODES[mode].cases)}."
                          for mode in MODES))
    modes = parser.add_mutually_exclusive_group()
    modes.add_argument("--shapes", action="store_true",
                       help="measure shapes of traffic, as an ordinary program sends them")
    for name, mode in MODES.items():
        modes.add_argument(name, dest="mode", action="store_const", const=name,
                           help=f"measure instead {mode.subject}")
    modes.add_argument("--update-doc", action="store_true",
                       help="measure all that README.md and doc/performance.rst show, and "
                            "write it there")
    parser.add_argument("--path", action="append", choices=PATHS | SHAPE_PATHS, metavar="PATH",
                        help="measure only this path; repeatable")
    parser.add_argument("--case", action="append", metavar="CASE",
                        choices=[*ALL_CASES, *(case for mode in MODES.values()
                                               for case in mode.cases)],
                        help="measure only this case; repeatable")
    parser.add_argument("--runs", type=int, metavar="N",
                        help=f"timed runs of each path ({RUNS}; {MODE_RUNS} where there are no "
                             "paths); 0 counts only instructions")
    parser.add_argument("--keep", metavar="DIR",
                        help="keep the profiles, as DIR/callgrind.out.PATH.CASE")
    parser.add_argument("--json", action="store_true", help="print one object a line")
    options = parser.parse_args()
    if options.runs is None:
        options.runs = MODE_RUNS if options.mode else RUNS
    if options.runs < 0:
        parser.error("--runs cannot be negative")
    if options.update_doc and (options.path or options.case or options.runs == 0):
        parser.error("--update-doc needs every path and case, with cycles")
    for case in options.case or []:
        owner = next((name for name, mode in MODES.items() if case in mode.cases), None)
        if owner != options.mode:
            parser.error(f"the case {case} "
                         + (f"is not for {options.mode}" if options.mode else f"needs {owner}"))
    if options.mode:
        if options.path or options.keep is not None or options.runs == 0:
            parser.error(f"{options.mode} has no paths or profiles, and needs at least one run")
        return options
    options.shapes |= any(case not in CASES for case in options.case or [])
    options.work = {case: paths for case in options.case or (SHAPES if options.shapes else CASES)
                    if (paths := [path for path in ALL_CASES[case].paths
                                  if path in (options.path or [path])])}
    if not options.work:
        parser.error("none of these paths has any of these cases")
    if options.keep is not None:
        try:
            os.makedirs(options.keep, exist_ok=True)
        except OSError as error:
            parser.error(f"--keep needs a folder: {error}")
    return options


def run_case(case: str, paths: list[str], cpu: int, options: argparse.Namespace) -> list[Result]:
    request = {"case": case, "paths": paths, "runs": options.runs, "keep": options.keep,
               "cpu": cpu}
    command = ["efa-sim", "--devices", "1", "--",
               sys.executable, str(HERE / "measure.py"), json.dumps(request)]
    done = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    if done.returncode != 0:
        sys.exit(f"bench.sh: the case {case} failed")
    results: list[Result] = json.loads(done.stdout)
    return results


def describe_setting() -> str:
    model = re.findall(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.M)
    return f"{model[0] if model else platform.machine()}; {os.environ['EFA_BENCH_VERSIONS']}."


def run_mode(mode: Mode, cases: Iterable[str], runs: int, as_json: bool) -> dict[str, Result]:
    results = {}
    for case in cases:
        print(f"bench.sh: {case}", file=sys.stderr)
        results[case] = mode.measure(case, runs)
        if as_json:
            print(json.dumps(results[case]), flush=True)
    return results


def choose_pages() -> str:
    """Every path gets hugepages, or none does. bench.sh says whether it has tried to reserve."""
    free = Path("/sys/kernel/mm/hugepages/hugepages-2048kB/free_hugepages")
    if "EFA_BENCH_HUGEPAGES" in os.environ and free.exists() and int(free.read_text()) >= HUGEPAGES:
        return "Every path is on hugepages."
    os.environ.pop("EFA_BENCH_HUGEPAGES", None)
    print("bench.sh: going on without hugepages, which costs mbufs most", file=sys.stderr)
    return "No path is on hugepages."


def run_host_cost(work: dict[str, list[str]], options: argparse.Namespace) -> Results:
    # The simulator keeps off the measuring thread's CPU, if there is another.
    *others, cpu = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, others or [cpu])
    results: Results = {}
    for case, paths in work.items():
        print(f"bench.sh: {case}", file=sys.stderr)
        for result in run_case(case, paths, cpu, options):
            results[result["path"], case] = result
            if options.json:
                print(json.dumps(result), flush=True)
    os.sched_setaffinity(0, [*others, cpu])
    return results


def update_doc(options: argparse.Namespace) -> None:
    setting = f"{describe_setting()}\n{choose_pages()}"
    work = {case: list(shape.paths) for case, shape in SHAPES.items() if shape.shape}
    results = run_host_cost(work | MANUAL_CASES, options)
    for result in results.values():
        if "missing" in result:
            sys.exit(f"bench.sh: the manual needs the path {result['path']}: {result['missing']}")
    behind = {key: result for key, result in results.items() if ALL_CASES[key[1]].behind}
    others = {key: result for key, result in results.items() if key[1] in MANUAL_CASES}
    light = {key: result for key, result in results.items() if key not in behind | others}
    blocks = {
        "setting": setting,
        "behind": report.figures(behind, ["frames_per_message", "projected_million_per_s"], 1),
        "light": report.figures(light, ["instructions", "cycles_cold"], 0),
        "others": report.figures(others, ["instructions", "cycles_cold"], 0),
    }
    for name, mode in MODES.items():
        blocks[name.lstrip("-")] = mode.report(run_mode(mode, mode.cases, 1, options.json))
    for name, text in blocks.items():
        update_block(name, text)
    update_headline(results)
    if not options.json:
        print(report.targets(results, SHAPE_TARGETS))


def main() -> None:
    options = parse_options()
    if options.update_doc:
        update_doc(options)
        return
    if options.mode:
        mode = MODES[options.mode]
        cases = run_mode(mode, options.case or mode.cases, options.runs, options.json)
        parts = [describe_setting(), mode.report(cases),
                 *([mode.targets(cases)] if mode.targets else [])]
    else:
        setting = f"{describe_setting()}\n{choose_pages()}"
        results = run_host_cost(options.work, options)
        parts = ([report.shapes_report(results, setting), report.targets(results, SHAPE_TARGETS)]
                 if options.shapes else [report.report(results, setting), report.targets(results)])
    if not options.json:
        print(*parts, sep="\n\n")


if __name__ == "__main__":
    main()
