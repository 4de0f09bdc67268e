# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""What the tests share. tests/README.md shows how to use it."""

from .fabric import Fabric, both_rdma_cores
from .host import ROOT, free_port, unique_prefix, wait_for
from .process import Process, Result, run
from .programs import c_cases
from .testpmd import Testpmd

__all__ = [
    "Fabric", "Process", "ROOT", "Result", "Testpmd", "both_rdma_cores", "c_cases", "free_port",
    "run", "unique_prefix", "wait_for",
]
