# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""What is timed by the clock on the simulator: the delay of frames, and a port's slower calls."""

import json
import statistics
import subprocess
import sys

from cases import CALL_CASES, DELAY_CASES, DELAY_LATENCY_US, MESSAGE_RATE
from measure import Result


def medians(name: str, command: list[str], runs: int) -> Result:
    """Of each figure that the command prints, over runs that each have a new simulator."""
    samples = []
    for _ in range(runs):
        done = subprocess.run(["efa-sim", *command], stdout=subprocess.PIPE, check=False)
        if done.returncode != 0:
            sys.exit(f"bench.sh: the case {name} failed")
        samples.append(json.loads(done.stdout))
    return {"case": name, "simulated": True,
            **{key: statistics.median(sample[key] for sample in samples) for key in samples[0]}}


def measure_delay(name: str, runs: int) -> Result:
    result = medians(name, ["--fault", f"latency={DELAY_LATENCY_US}",
                            "--fault", f"message-rate={MESSAGE_RATE}",
                            "--", "efa-bench-delay", *DELAY_CASES[name].split()], runs)
    return result | {"device_us": DELAY_LATENCY_US + (result["messages"] - 1) * 1e6 / MESSAGE_RATE}


def measure_calls(name: str, runs: int) -> Result:
    return medians(name, ["--", "efa-bench-calls", str(CALL_CASES[name])], runs)
