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

from cases import CASES, PATHS
from measure import Result
from report import Results, report

HERE = Path(__file__).resolve().parent
MANUAL = HERE.parents[1] / "doc/performance.rst"
GENERATED = re.compile(r"(?<=^\.\. begin figures\n).*(?=^\.\. end figures$)", re.M | re.S)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="bench.sh", description=__doc__,
        epilog=f"Paths: {', '.join(PATHS)}. Cases: {', '.join(CASES)}.")
    parser.add_argument("--path", action="append", choices=PATHS, metavar="PATH",
                        help="measure only this path; repeatable")
    parser.add_argument("--case", action="append", choices=CASES, metavar="CASE",
                        help="measure only this case; repeatable")
    parser.add_argument("--runs", type=int, default=21, metavar="N",
                        help="timed runs of each path (%(default)s); 0 counts only instructions")
    parser.add_argument("--keep", metavar="DIR",
                        help="keep the profiles, as DIR/callgrind.out.PATH.CASE")
    parser.add_argument("--json", action="store_true", help="print one object a line")
    parser.add_argument("--update-doc", action="store_true",
                        help="also write the tables into doc/performance.rst")
    options = parser.parse_args()
    if options.runs < 0:
        parser.error("--runs cannot be negative")
    if options.update_doc and (options.path or options.case or options.runs == 0):
        parser.error("--update-doc needs every path and case, with cycles")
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


def main() -> None:
    options = parse_options()
    # On one CPU the simulator cannot take cache lines away during a measured section.
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    results: Results = {}
    for case, paths in options.work.items():
        print(f"bench.sh: {case}", file=sys.stderr)
        for result in run_case(case, paths, options):
            results[result["path"], case] = result
            if options.json:
                print(json.dumps(result), flush=True)
    text = report(results, describe_setting())
    if not options.json:
        print(text)
    if options.update_doc:
        MANUAL.write_text(GENERATED.sub(lambda _: f"\n{text}\n\n", MANUAL.read_text()))


if __name__ == "__main__":
    main()
