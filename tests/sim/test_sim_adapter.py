# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""The adapter's traffic, faults and strict checks, through plain verbs programs."""

import shutil

import pytest

from harness import both_rdma_cores, c_cases

pytestmark = pytest.mark.simulator

VIOLATION_STATUS = 70
REPORTS = {
    "wrong_phase": "wrong phase",
    "no_completion_wanted": "comp_req must be set",
    "reserved_flag": "must-be-zero",
    "reserved_bytes": "must-be-zero",
    "unknown_operation": "unsupported operation",
    "too_many_buffers": "wrong number of buffers",
    "too_long": "too long",
    "too_much_inline": "too much inline data",
    "unknown_ah": "no such address handle",
    "unknown_lkey": "bad lkey",
    "rkey_for_lkey": "bad lkey",
    "past_the_region": "bad lkey",
    "source_unmapped": "DMA from memory that is gone",
    "target_unmapped": "DMA to memory that is gone",
    "source_unmapped_unseen": "DMA from memory that is gone",
    "target_mapped_anew": "unmapped after its registration",
    "rest_of_the_page_mapped_anew": "unmapped after its registration",
    "recv_region_gone": "bad lkey",
    "recv_region_read_only": "bad lkey",
    "entry_not_written": "not written before its doorbell",
    "entry_half_written": "must-be-zero",
    "send_overrun": "send ring overrun",
    "recv_overrun": "receive ring overrun",
    "doorbell_before_ready": "send doorbell in state 0",
    "recv_without_first": "wrong first flag",
    "recv_without_last": "doorbell falls inside a request",
    "recv_reserved_bit": "must-be-zero",
    "cq_overflow": "overflows its 4 entries",
    "cq_doorbell_ahead": "is ahead of the 0 completions",
    "closed_with_objects": "1 pd still alive",
    "batch_too_large": "5 send entries between doorbells; max_batch is 4",
    "written_past_the_doorbell": "leaves out entries",
    "send_ring_read": "read of a write-only send ring",
    "written_backwards": "ascending order",
}

# What each profile lacks; the cases for it are not run there.
WRITES = {"writes_land_and_notify", "empty_write_needs_a_region", "writable_region_has_a_limit"}
LACKS = {
    "efa0": {"retries_run_out", "reads_are_checked", *WRITES},
    "efa0-read": {"retries_run_out", *WRITES},
    "efa1-read": WRITES,
    "efa1": set(),
    "efa2": set(),
    "efa3": set(),
}


def latest_cases(program):
    """Those of a program that is built only against rdma-core 65."""
    if shutil.which(program):
        return c_cases(program)
    return [pytest.param(None, marks=pytest.mark.skip(reason="needs rdma-core 65"))]


@both_rdma_cores
@pytest.mark.parametrize("profile, case", [
    (profile, case) for profile in LACKS for case in c_cases("test-sim-traffic")
    if case not in LACKS[profile]])
def test_traffic(efa, profile, case):
    efa(profile=profile).run_case("test-sim-traffic", case)


@pytest.mark.rdma_core(65)
@pytest.mark.parametrize("profile, offers", [
    ("efa0", ""),
    ("efa0-read", "read"),
    ("efa1-read", "read rnr-retry"),
    ("efa1", "read rnr-retry write"),
    ("efa2", "read rnr-retry write unsolicited-write counters"),
    ("efa3", "read rnr-retry write unsolicited-write counters"),
])
def test_profile_has_its_generations_capabilities(efa, profile, offers):
    printed = efa(profile=profile).run_case("test-sim-traffic", "capabilities_are_told").stdout
    assert printed.split() == offers.split()


@both_rdma_cores
@pytest.mark.parametrize("case", c_cases("test-sim-faults"))
def test_fault(fabric, case):
    fabric.run_case("test-sim-faults", case)


@pytest.mark.parametrize("case", ["reorder", "inject_at_random"])
def test_the_seed_decides(efa, case):
    runs = [efa(seed=seed).run_case("test-sim-faults", case).stdout for seed in (5, 5, 6)]
    assert runs[0] == runs[1] != runs[2]


@pytest.mark.parametrize("case", latest_cases("test-sim-counters"))
def test_counters(fabric, case):
    fabric.run_case("test-sim-counters", case)


@pytest.mark.parametrize("case", latest_cases("test-sim-rules"))
def test_rule(fabric, case):
    fabric.run_case("test-sim-rules", case)
    if not case.startswith("correct"):
        assert fabric.close(check=False) == VIOLATION_STATUS
        first = fabric.simulator.expect("^efa-sim: violation: .*").group()
        assert REPORTS[case] in first


@pytest.mark.rdma_core(65)
def test_lenient_reports_and_passes(efa):
    fabric = efa(lenient=True)
    fabric.run_case("test-sim-rules", "wrong_phase")
    assert fabric.close() == 0
    assert "efa-sim: waived: " in fabric.simulator.output


@pytest.mark.parametrize("tool", ["memcheck", "callgrind"])
def test_under_valgrind(fabric, tool, tmp_path):
    program = shutil.which("test-sim-traffic")
    if not shutil.which("valgrind") or "san.so" in fabric.run(["ldd", program]).stdout:
        pytest.skip("needs valgrind, and no sanitizer")
    options = ([f"--callgrind-out-file={tmp_path}/out"] if tool == "callgrind"
               else ["--undef-value-errors=no", "--error-exitcode=1"])
    fabric.run(["valgrind", f"--tool={tool}", *options, program, "sends_arrive_whole"])
