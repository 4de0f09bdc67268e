# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""What a port with many peers costs. As a program: one run of a case, under the simulator."""

import math
import subprocess
import sys

from cases import SCALE_CASES
from measure import Result
from timed import medians

# As in scale_peers.c.
PEERS_PER_DEVICE = 250


def run_once(name: str) -> int:
    case = SCALE_CASES[name]
    with subprocess.Popen(["efa-bench-peers", str(case.peers), str(case.peer_rx_queues)],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as peers:
        assert peers.stdout is not None
        addresses = [peers.stdout.readline().strip() for _ in range(case.peers)]
        if not all(addresses):
            return 1
        port = subprocess.run(["efa-bench-scale", str(case.tx_queues), *addresses], check=False)
    return port.returncode or peers.returncode


def measure_scale(name: str, runs: int) -> Result:
    case = SCALE_CASES[name]
    devices = 1 + math.ceil(case.peers / PEERS_PER_DEVICE)
    return medians(name, ["--devices", str(devices), "--", sys.executable, __file__, name],
                   runs) | {"peers": case.peers, "tx_queues": case.tx_queues}


if __name__ == "__main__":
    sys.exit(run_once(sys.argv[1]))
