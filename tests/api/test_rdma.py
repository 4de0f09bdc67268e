# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""Counters and RDMA. The first word of a case's name says what it needs:

any      nothing
rdma     RDMA read; it also tries writes where there are any
write    RDMA write
hw       hardware counters
fault    a simulator fault, given below
helper   not a test
"""

import errno

import pytest

from harness import both_rdma_cores, c_cases
from harness.fabric import RDMA_CORE_WITH_WRITE

PROGRAM = "test-rdma"
EVERYTHING = "any rdma write hw"


def cases(needs):
    return [case for case in c_cases(PROGRAM) if case.split("_")[0] in needs.split()]


def varying_cases(needs):
    """Without those that are the same on every device, or have a test of their own."""
    return [case for case in cases(needs) if not any(word in case for word in (
        "_bad_", "another_port", "every_kind", "wait_ends", "missing_capability", "attach_rules"))]


@pytest.mark.datapath
@pytest.mark.parametrize("case", cases(EVERYTHING))
def test_default_device(fabric, case):
    """Runs on real devices too."""
    fabric.run_case(PROGRAM, case)


# rdma-core 44 has neither RDMA write nor counters, so to it later devices only read.
OFFERS = {
    ("efa0", "latest"): "any",
    ("efa0-read", "latest"): "any rdma",
    ("efa1-read", "latest"): "any rdma",
    ("efa1", "latest"): "any rdma write",
    ("efa2", "latest"): EVERYTHING,
    ("efa3", "latest"): EVERYTHING,
    ("efa0", "system"): "any",
    ("efa0-read", "system"): "any rdma",
    ("efa1", "system"): "any rdma",
    ("efa2", "system"): "any rdma",
    ("efa3", "system"): "any rdma",
}


@pytest.mark.parametrize("profile, rdma_core", OFFERS, indirect=["rdma_core"])
def test_profile_offers(efa, profile, rdma_core):
    fabric = efa(profile=profile)
    offers = OFFERS[profile, rdma_core]
    if fabric.rdma_core >= RDMA_CORE_WITH_WRITE and profile in ("efa1", "efa2", "efa3"):
        offers += " write"
    fabric.run_case(PROGRAM, "any_missing_capability_is_enotsup", offers)


# The default device has its own test. The old library runs the cases on the first and last devices.
NOT_REPEATED = [("efa3", "latest"), ("efa1", "system"), ("efa2", "system")]


@pytest.mark.parametrize("profile, rdma_core, case", [
    (*device, case) for device, offers in OFFERS.items() for case in varying_cases(offers)
    if device not in NOT_REPEATED
], indirect=["rdma_core"])
def test_profile(efa, profile, case):
    efa(profile=profile, faults=["reorder", "key-reuse"], seed=1).run_case(PROGRAM, case)


@pytest.mark.parametrize("datapath, faults", [
    ("direct", ["counter-lag", "stale-cqes"]),
    ("verbs", ["counter-lead", "flush-uncounted"]),
], ids=["direct-late", "verbs-early"])
@pytest.mark.parametrize("case", varying_cases(EVERYTHING))
@pytest.mark.rdma_core(65)
def test_counts_out_of_step(efa, datapath, faults, case):
    fabric = efa(faults=["reorder", "key-reuse", *faults], seed=2)
    fabric.run_case(PROGRAM, case, env={"EFA_TEST_DEVARGS": f"datapath={datapath}"})


@pytest.mark.parametrize("case", ["fault_wraps_with_no_reader", "any_many_readers"])
@pytest.mark.parametrize("faults", [[], ["counter-lag"]], ids=["prompt", "late"])
@pytest.mark.rdma_core(65)
def test_counter_wraps(efa, case, faults):
    efa(faults=["counter-max=1023", *faults]).run_case(PROGRAM, case)


@pytest.mark.parametrize("case, fault", [
    ("fault_counters_run_out", "max-counters=3"),
    ("fault_self_test_fails", "counter-stuck"),
    ("rdma_wait_makes_room_for_the_next_burst", "counter-lead=10000"),
    ("fault_timed_out_write_may_have_landed", "inject=13,op=write,delivered"),
])
@pytest.mark.rdma_core(65)
def test_fault_of_a_new_device(efa, case, fault):
    efa(faults=[fault]).run_case(PROGRAM, case)


@pytest.mark.parametrize("case, fault", [
    ("fault_failed_sends_count_as_errors", "inject=11,min-length=1234,max-length=1234,count=5"),
    ("fault_transfer_above_the_limit", "max-rdma-size=10000"),
])
@both_rdma_cores
def test_fault(efa, case, fault):
    efa(faults=[fault]).run_case(PROGRAM, case)


@pytest.mark.simulator
@pytest.mark.parametrize("case", ["fault_failure_is_noticed_after_a_restart_by_hand",
                                  "fault_reset_that_fails_works_at_the_next_try",
                                  "fault_failure_that_a_reset_misses_is_raised_again"])
@both_rdma_cores
def test_recovery(fabric, case):
    fabric.run_case(PROGRAM, case)


STATUSES = {
    7: (errno.EACCES, "remote_bad_address"),
    8: (errno.EIO, "remote_abort"),
    9: (errno.ENOTCONN, "remote_bad_qpn"),
    10: (errno.ENOBUFS, "remote_not_ready"),
    11: (errno.EIO, "remote_too_long"),
    12: (errno.EIO, "remote_bad_status"),
    13: (errno.ETIMEDOUT, "unresponsive"),
    14: (errno.ENOTCONN, "remote_unknown_peer"),
    15: (errno.ETIMEDOUT, "unreachable"),
    18: (errno.EIO, "feature_mismatch"),
    99: (errno.EIO, "other_status"),
}


@both_rdma_cores
def test_device_statuses(efa):
    fabric = efa(faults=[f"inject={status},op=read" for status in STATUSES])
    fabric.run_case(PROGRAM, "fault_device_status", *(
        word for error, name in STATUSES.values() for word in (error, f"rdma_{name}_errors")))
