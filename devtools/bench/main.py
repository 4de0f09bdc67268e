# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""Measure what a message costs the host, on the simulator, through this driver and its rivals."""

import argparse
import json
import os
import platform
import re
import subprocess
import sys
from pathlib import Path

from cases import CASES, PATHS, SCALE_CASES
from measure import Result
from report import Results, report, scale_report
from scale import measure_scale

HERE = Path(__file__).resolve().parent
MANUAL = HERE.parents[1] / "doc/performance.rst"
RUNS, SCALE_RUNS = 21, 3


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="bench.sh", description=__doc__,
        epilog=f"Paths: {', '.join(PATHS)}. Cases: {', '.join(CASES)}. "
               f"Cases of --scale: {', '.join(SCALE_CASES)}.")
    parser.add_argument("--scale", action="store_true",
                        help="measure instead what a port with many peers costs")
    parser.add_argument("--path", action="append", choices=PATHS, metavar="PATH",
                        help="measure only this path; repeatable")
    parser.add_argument("--case", action="append", choices=[*CASES, *SCALE_CASES], metavar="CASE",
                        help="measure only this case; repeatable")
    parser.add_argument("--runs", type=int, metavar="N",
                        help=f"timed runs of each path ({RUNS}; {SCALE_RUNS} with --scale); "
                             "0 counts only instructions")
    parser.add_argument("--keep", metavar="DIR",
                        help="keep the profiles, as DIR/callgrind.out.PATH.CASE")
    parser.add_argument("--json", action="store_true", help="print one object a line")
    parser.add_argument("--update-doc", action="store_true",
                        help="also write the tables into doc/performance.rst")
    options = parser.parse_args()
    if options.runs is None:
        options.runs = SCALE_RUNS if options.scale else RUNS
    if options.runs < 0:
        parser.error("--runs cannot be negative")
    if options.update_doc and (options.path or options.case or options.runs == 0):
        parser.error("--update-doc needs every path and case, with cycles")
    for case in options.case or []:
        if (case in SCALE_CASES) != options.scale:
            parser.error(f"the case {case} {'is not for' if options.scale else 'needs'} --scale")
    if options.scale:
        if options.path or options.keep is not None or options.runs == 0:
            parser.error("--scale has no paths or profiles, and needs at least one run")
        return options
    options.work = {case: paths for case in options.case or CASES
                    if (paths := [p for p in CASES[case].paths if p in (options.path or PATHS)])}
    if not options.work:
        parser.error("none of these paths has any of these cases")
    if options.keep is not None:
        try:
            os.makedirs(options.keep, exist_ok=True)
        except OSError as error:
            parser.error(f"--keep needs a folder: {error}")
    return options


def run_case(case: str, paths: list[str], options: argparse.Namespace) -> list[Result]:
    request = {"case": case, "paths": paths, "runs": options.runs, "keep": options.keep}
    command = ["efa-sim", *CASES[case].simulator.split(), "--",
               sys.executable, str(HERE / "measure.py"), json.dumps(request)]
    done = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    if done.returncode != 0:
        sys.exit(f"bench.sh: the case {case} failed")
    results: list[Result] = json.loads(done.stdout)
    return results


def describe_setting() -> str:
    model = re.findall(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.M)
    return f"{model[0] if model else platform.machine()}; {os.environ['EFA_BENCH_VERSIONS']}."


def run_scale(options: argparse.Namespace) -> str:
    results = {}
    for case in options.case or SCALE_CASES:
        print(f"bench.sh: {case}", file=sys.stderr)
        results[case] = measure_scale(case, options.runs)
        if options.json:
            print(json.dumps(results[case]), flush=True)
    return scale_report(results, describe_setting())


def run_host_cost(options: argparse.Namespace) -> str:
    # On one CPU the simulator cannot take cache lines away during a measured section.
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    results: Results = {}
    for case, paths in options.work.items():
        print(f"bench.sh: {case}", file=sys.stderr)
        for result in run_case(case, paths, options):
            results[result["path"], case] = result
            if options.json:
                print(json.dumps(result), flush=True)
    return report(results, describe_setting())


def update_manual(block: str, text: str) -> None:
    generated = re.compile(rf"(?<=^\.\. begin {block}\n).*(?=^\.\. end {block}$)", re.M | re.S)
    MANUAL.write_text(generated.sub(lambda _: f"\n{text}\n\n", MANUAL.read_text()))


def main() -> None:
    options = parse_options()
    text = run_scale(options) if options.scale else run_host_cost(options)
    if not options.json:
        print(text)
    if options.update_doc:
        update_manual("scale" if options.scale else "figures", text)


if __name__ == "__main__":
    main()
