# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""How many ranges transfers move when the device limits its messages."""

import json
import subprocess
import sys

from cases import MESSAGE_RATE, RATE_CASES
from measure import Result


def run_once(name: str) -> Result:
    case = RATE_CASES[name]
    done = subprocess.run(
        ["efa-sim", "--devices", str(case.devices), "--fault", f"message-rate={MESSAGE_RATE}", "--",
         *case.command()], stdout=subprocess.PIPE, check=False)
    if done.returncode != 0:
        sys.exit(f"bench.sh: the case {name} failed")
    counts = json.loads(done.stdout)
    return {"case": name, "simulated": True, "message_rate": MESSAGE_RATE,
            "frames_per_s": round(counts["frames"] / counts["seconds"]),
            "messages_per_s": round(counts["messages"] / counts["seconds"]),
            "frames_per_message": round(counts["frames"] / counts["seconds"] / MESSAGE_RATE, 2)}


def measure_rate(name: str, runs: int) -> Result:
    """The median of runs that each have a new simulator."""
    samples = [run_once(name) for _ in range(runs)]
    return sorted(samples, key=lambda sample: int(sample["frames_per_s"]))[(runs - 1) // 2]
