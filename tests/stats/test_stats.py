# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""Statistics through ethdev, from every kind of kernel."""

import re

import pytest

from harness import ROOT, both_rdma_cores, c_cases

PROGRAM = "test-stats"
PORT_CASES = [case for case in c_cases(PROGRAM) if case.startswith("port_")]


def xstat_names(fabric):
    return re.findall(r"^xstat (\w+)$", fabric.run_case(PROGRAM, "helper_print_names").stdout, re.M)


def device_names(fabric):
    return [name for name in xstat_names(fabric) if name.startswith("dev_")]


@pytest.mark.parametrize("case", PORT_CASES)
@both_rdma_cores
def test_port(fabric, case):
    fabric.run_case(PROGRAM, case)


@pytest.mark.parametrize("profile", ["efa0", "efa1", "efa2", "efa3"])
@pytest.mark.parametrize("layout", ["current", "hidden"])
@both_rdma_cores
def test_device_reconciles(efa, profile, layout):
    fabric = efa(profile=profile, faults=[f"hw-counters={layout}"])
    fabric.run_case(PROGRAM, "fresh_device_equals_frames_plus_control")


@pytest.mark.parametrize("layout", ["old", "doubled", "extra"])
def test_other_kernels(efa, layout):
    efa(faults=[f"hw-counters={layout}"]).run_case(PROGRAM, "port_shows_every_file_of_the_kernel")


def test_container_has_the_same_names(efa):
    on_host = device_names(efa(faults=["hw-counters=current"]))
    in_container = device_names(efa(faults=["hw-counters=hidden"]))
    assert (len(on_host), len(in_container)) == (34, 22)
    assert in_container == on_host[:22]


@pytest.mark.parametrize("layout, fault, name", [
    ("current", "unreadable", "all"),
    ("current", "unreadable", "tx_pkts"),
    ("current", "garbage", "tx_pkts"),
    ("current", "missing", "tx_pkts"),
    ("hidden", "unreadable", "all"),
])
def test_failed_read(efa, layout, fault, name):
    efa(faults=[f"hw-counters={layout}"]).run_case(
        PROGRAM, "fault_failed_read_keeps_the_value",
        f"hw-counter-{fault}={name}", f"hw-counter-{fault}=none")


@pytest.mark.simulator
def test_netlink_takes_over(fabric):
    fabric.run_case(PROGRAM, "fault_folders_vanish")


def test_neither_sysfs_nor_netlink(efa):
    fabric = efa(profile="efa1", faults=["hw-counters=hidden", "no-netlink"])
    fabric.run_case(PROGRAM, "fault_no_source")


STATUSES = {
    2: "qp_internal", 3: "unsupported_op", 4: "bad_ah", 5: "bad_lkey", 6: "too_long",
    7: "remote_bad_address", 8: "remote_abort", 9: "remote_bad_qpn", 10: "remote_not_ready",
    11: "remote_too_long", 12: "remote_bad_status", 13: "unresponsive", 14: "remote_unknown_peer",
    15: "unreachable", 18: "feature_mismatch", 99: "other_status",
}


@both_rdma_cores
def test_each_send_status_has_a_counter(efa):
    fabric = efa(faults=[f"inject={status},min-length=1234,max-length=1234" for status in STATUSES])
    fabric.run_case(PROGRAM, "fault_send_statuses",
                    *(f"tx_{name}_errors" for name in STATUSES.values()))


@pytest.mark.simulator
def test_manual_lists_every_xstat(fabric):
    listed = set(re.findall(r"``(\w+)``", (ROOT / "doc/statistics.rst").read_text()))

    def is_listed(name):
        status = re.fullmatch(r"(rx|tx|rdma)_(\w+)_errors", name)
        return name.replace("_q0_", "_qN_") in listed or status and status[2] in listed

    assert [name for name in xstat_names(fabric) if not is_listed(name)] == []
