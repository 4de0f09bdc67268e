# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""Measure one case on the simulator that this runs under: a JSON request in, results out."""

import json
import math
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple, Optional, Sequence

from cases import ALL_CASES as CASES, ON_SYSTEM_RDMA_CORE, PATHS, SHAPE_PATHS

Result = dict[str, Any]

ATTEMPTS = 20
# The driver does some work ten times a second, and callgrind makes a run last about 50 times as
# long. The least of a few counts is free of that excess.
COUNTS = 3

# The programs themselves turn instrumentation and collection on. The driver's control thread must
# get its turn under valgrind, or peers time out.
CALLGRIND = ["valgrind", "--quiet", "--tool=callgrind", "--instr-atstart=no",
             "--collect-atstart=no", "--fair-sched=yes", "--dump-instr=yes"]


class Missing(Exception):
    """This machine cannot run a path."""


class Run(NamedTuple):
    operations: int
    ticks: float
    messages: int
    rounds: int


class Worker:
    """The program of one path, set up for one case. See bench.c."""

    def __init__(self, path: str, case: str, wrapper: Sequence[str] = ()):
        self.name = f"{path} in {case}"
        program, *options = (SHAPE_PATHS if CASES[case].shape else PATHS)[path]
        if shutil.which(program) is None:
            raise Missing(f"{program} could not be built here")
        env = dict(os.environ)
        if path == "libfabric":
            if not env.get("EFA_LIBFABRIC"):
                raise Missing("no libfabric with efa-direct could be fetched")
            env["LD_LIBRARY_PATH"] = f"{env['EFA_LIBFABRIC']}/lib:{env['LD_LIBRARY_PATH']}"
        if path in ON_SYSTEM_RDMA_CORE and (latest := env.get("EFA_RDMA_LATEST")):
            env["LD_LIBRARY_PATH"] = ":".join(
                folder for folder in env["LD_LIBRARY_PATH"].split(":") if folder != f"{latest}/lib")
        options += [*CASES[case].options.split(), f"--rounds={CASES[case].rounds}"]
        self.process = subprocess.Popen([*wrapper, program, *options], env=env, text=True,
                                        stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        state, _, reason = self._answer().partition(" ")
        if state == "missing":
            self.process.communicate()
            raise Missing(reason)

    def _answer(self) -> str:
        assert self.process.stdout is not None
        line = self.process.stdout.readline()
        if not line:
            sys.exit(f"{self.name} ended early, with status {self.process.wait()}")
        return line.strip()

    def run(self, cache: str = "warm") -> Run:
        print(cache, file=self.process.stdin, flush=True)
        operations, ticks, messages, rounds = self._answer().split()
        return Run(int(operations), float(ticks), int(messages), int(rounds))

    def time(self, cache: str) -> float:
        for _ in range(ATTEMPTS):
            ticks = self.run(cache).ticks
            if not math.isnan(ticks):
                return round(ticks, 1)
        sys.exit(f"{self.name} never runs undisturbed here; --runs 0 counts only instructions")

    def close(self) -> None:
        self.process.communicate()
        if self.process.returncode != 0:
            sys.exit(f"{self.name} ended with status {self.process.returncode}")


def total(dump: Path) -> int:
    return int(re.findall(r"^totals: (\d+)", dump.read_text(), re.MULTILINE)[0])


def count_instructions(path: str, case: str, keep: Optional[str]) -> Result:
    with tempfile.TemporaryDirectory() as folder:
        worker = Worker(path, case, [*CALLGRIND, f"--callgrind-out-file={folder}/dump"])
        runs = [worker.run() for _ in range(COUNTS)]
        worker.close()
        dumps = [Path(folder, f"dump.{number + 1}") for number in range(2 * COUNTS)]
        overhead = min(map(total, dumps[::2]))
        instructions, profile, run = min(((total(dump) - overhead) / run.operations, dump, run)
                                         for dump, run in zip(dumps[1::2], runs))
        if keep is not None:
            shutil.copy(profile, Path(keep, f"callgrind.out.{path}.{case}"))
    return {"instructions": round(instructions, 1), "operations": run.operations,
            **device_figures(runs, CASES[case].behind)}


def device_figures(runs: list[Run], behind: bool) -> Result:
    frames, _, messages, rounds = map(sum, zip(*runs))
    figures = {"frames_per_message": round(frames / messages, 2)} if messages else {}
    if behind:
        figures |= {"million_messages_per_s": round(messages / rounds, 2),
                    "million_frames_per_s": round(frames / rounds, 2)}
    return figures


def count_cycles(paths: list[str], case: str, runs: int) -> dict[str, Result]:
    """The paths take turns, so that a slow spell of the machine hits them all."""
    workers = {path: Worker(path, case) for path in paths}
    caches = {"cycles": "warm"} | ({"cycles_cold": "cold"} if CASES[case].played else {})
    results: dict[str, Result] = {path: {} for path in paths}
    for key, cache in caches.items():
        samples: dict[str, list[float]] = {path: [] for path in paths}
        for _ in range(runs):
            for path, worker in workers.items():
                # The other paths have had the caches since its last turn.
                if CASES[case].played:
                    worker.run()
                samples[path].append(worker.time(cache))
        for path, values in samples.items():
            results[path] |= {key: statistics.median_low(values), f"{key}_min": min(values),
                              f"{key}_max": max(values)}
    for worker in workers.values():
        worker.close()
    return results


def measure(case: str, paths: list[str], runs: int, keep: Optional[str]) -> list[Result]:
    results: dict[str, Result] = {}
    for path in paths:
        results[path] = {"path": path, "case": case, "instructions": None, "cycles": None,
                         "cycles_cold": None, "simulated": True,
                         "hugepages": "EFA_BENCH_HUGEPAGES" in os.environ}
        try:
            results[path] |= count_instructions(path, case, keep)
        except Missing as reason:
            results[path]["missing"] = str(reason)
    if runs > 0:
        present = [path for path in paths if "missing" not in results[path]]
        for path, cycles in count_cycles(present, case, runs).items():
            results[path] |= cycles
    return list(results.values())


if __name__ == "__main__":
    request = json.loads(sys.argv[1])
    os.sched_setaffinity(0, {request.pop("cpu")})
    json.dump(measure(**request), sys.stdout)
