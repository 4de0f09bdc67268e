# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""Named regions, transfers, sleep, dma-bufs and small writes.

A case's first word says what it needs, as in test_rdma.
"""

import pytest

from harness import c_cases, free_port
from harness.fabric import REAL_DEVICES

PROGRAM = "test-transfers"
FAULTS = {"fault_pieces_keep_to_the_devices_limit": ["max-rdma-size=10000"]}


def cases(needs):
    return [case for case in c_cases(PROGRAM) if case.split("_")[0] in needs.split()]


def run_case(efa, case, devargs="", **options):
    if not REAL_DEVICES:
        options.update(devices=4, faults=["reorder", *FAULTS.get(case, [])])
    efa(**options).run_case(PROGRAM, case, f"127.0.0.1:{free_port()}",
                            env={"EFA_TEST_DEVARGS": devargs})


@pytest.mark.datapath
@pytest.mark.parametrize("case", cases("any rdma write"))
def test_default_device(efa, case):
    """Runs on real devices too."""
    run_case(efa, case)


@pytest.mark.simulator
@pytest.mark.parametrize("case", cases("fault"))
def test_fault(efa, case):
    run_case(efa, case)


@pytest.mark.simulator
@pytest.mark.slow
@pytest.mark.parametrize("case", cases("large"))
def test_large(efa, case):
    run_case(efa, case)


@pytest.mark.simulator
@pytest.mark.parametrize("case", [case for case in cases("rdma write fault") if any(
    word in case for word in ("name_", "wake", "random", "_hint", "successor"))])
def test_verbs(efa, case):
    run_case(efa, case, "datapath=verbs")


@pytest.mark.parametrize("profile, case", [
    *(("efa1", case) for case in cases("fault") if "small_writes" in case),
    *(("efa1-read", case) for case in cases("any rdma fault") if "small_writes" not in case),
    *(("efa0-read", case) for case in cases("rdma")),
    *(("efa0", case) for case in cases("any"))
])
def test_older_device(efa, profile, case):
    run_case(efa, case, profile=profile)
