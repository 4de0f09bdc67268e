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
from typing import Callable, Iterable

from cases import (ALL_CASES, CASES, PATHS, RATE_CASES, SCALE_CASES, SHAPE_PATHS, SHAPE_TARGETS,
                   SHAPES)
from chart import chart
from measure import Result
from rate import measure_rate
from report import (Results, rate_report, rate_targets, report, scale_report, scale_targets,
                    shapes_report, targets)
from scale import measure_scale

HERE = Path(__file__).resolve().parent
MANUAL = HERE.parents[1] / "doc/performance.rst"
CHART = MANUAL.with_suffix(".svg")
RUNS, MODE_RUNS = 21, 3
# The options that measure something other than a frame's cost, and their cases.
MODES: dict[str, Iterable[str]] = {"--scale": SCALE_CASES, "--rate": RATE_CASES}
# The 2 MB pages that all paths of the largest case take together, with some to spare.
HUGEPAGES = 128


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="bench.sh", description=__doc__,
        epilog=f"Paths: {', '.join(PATHS)}. Cases: {', '.join(CASES)}. "
               f"Paths of --shapes: {', '.join(SHAPE_PATHS)}. Its cases: {', '.join(SHAPES)}. "
               + " ".join(f"Cases of {mode}: {', '.join(MODES[mode])}." for mode in MODES))
    modes = parser.add_mutually_exclusive_group()
    modes.add_argument("--shapes", action="store_true",
                       help="measure shapes of traffic, as an ordinary program sends them")
    modes.add_argument("--scale", dest="mode", action="store_const", const="--scale",
                       help="measure instead what a port with many peers costs")
    modes.add_argument("--rate", dest="mode", action="store_const", const="--rate",
                       help="measure instead the frames delivered under a cap on messages")
    parser.add_argument("--path", action="append", choices=PATHS | SHAPE_PATHS, metavar="PATH",
                        help="measure only this path; repeatable")
    parser.add_argument("--case", action="append", metavar="CASE",
                        choices=[*ALL_CASES, *SCALE_CASES, *RATE_CASES],
                        help="measure only this case; repeatable")
    parser.add_argument("--runs", type=int, metavar="N",
                        help=f"timed runs of each path ({RUNS}; {MODE_RUNS} with --scale or "
                             "--rate); 0 counts only instructions")
    parser.add_argument("--keep", metavar="DIR",
                        help="keep the profiles, as DIR/callgrind.out.PATH.CASE")
    parser.add_argument("--json", action="store_true", help="print one object a line")
    parser.add_argument("--update-doc", action="store_true",
                        help="also write the figures into doc/performance.rst")
    options = parser.parse_args()
    if options.runs is None:
        options.runs = MODE_RUNS if options.mode else RUNS
    if options.runs < 0:
        parser.error("--runs cannot be negative")
    if options.update_doc and (options.path or options.case or options.runs == 0):
        parser.error("--update-doc needs every path and case, with cycles")
    for case in options.case or []:
        mode = next((mode for mode, cases in MODES.items() if case in cases), None)
        if mode != options.mode:
            parser.error(f"the case {case} "
                         + (f"is not for {options.mode}" if options.mode else f"needs {mode}"))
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
    command = ["efa-sim", *ALL_CASES[case].simulator.split(), "--",
               sys.executable, str(HERE / "measure.py"), json.dumps(request)]
    done = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    if done.returncode != 0:
        sys.exit(f"bench.sh: the case {case} failed")
    results: list[Result] = json.loads(done.stdout)
    return results


def describe_setting() -> str:
    model = re.findall(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.M)
    return f"{model[0] if model else platform.machine()}; {os.environ['EFA_BENCH_VERSIONS']}."


def run_mode(options: argparse.Namespace,
             measure: Callable[[str, int], Result]) -> dict[str, Result]:
    results = {}
    for case in options.case or MODES[options.mode]:
        print(f"bench.sh: {case}", file=sys.stderr)
        results[case] = measure(case, options.runs)
        if options.json:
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


def run_host_cost(options: argparse.Namespace) -> Results:
    # The simulator keeps off the measuring thread's CPU, if there is another.
    *others, cpu = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, others or [cpu])
    results: Results = {}
    for case, paths in options.work.items():
        print(f"bench.sh: {case}", file=sys.stderr)
        for result in run_case(case, paths, cpu, options):
            results[result["path"], case] = result
            if options.json:
                print(json.dumps(result), flush=True)
    return results


def update_manual(block: str, text: str) -> None:
    generated = re.compile(rf"(?<=^\.\. begin {block}\n).*(?=^\.\. end {block}$)", re.M | re.S)
    MANUAL.write_text(generated.sub(lambda _: f"\n{text}\n\n", MANUAL.read_text()))


def main() -> None:
    options = parse_options()
    setting = describe_setting()
    if options.mode == "--scale":
        cases = run_mode(options, measure_scale)
        block, text, verdicts = "scale", scale_report(cases, setting), scale_targets(cases)
    elif options.mode == "--rate":
        cases = run_mode(options, measure_rate)
        block, text, verdicts = "rate", rate_report(cases, setting), rate_targets(cases)
    else:
        setting += f"\n{choose_pages()}"
        results = run_host_cost(options)
        block, text, verdicts = "figures", report(results, setting), targets(results)
        if options.shapes:
            text, verdicts = shapes_report(results, setting), targets(results, SHAPE_TARGETS)
        if options.update_doc:
            CHART.write_text(chart(results))
    if not options.json:
        print(text, verdicts, sep="\n\n")
    if options.update_doc:
        update_manual(block, text)


if __name__ == "__main__":
    main()
