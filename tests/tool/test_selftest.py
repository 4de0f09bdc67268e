# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""dpdk-test-efa -- selftest, on devices that keep the assumptions and on devices that break one."""

import re
import signal

import pytest

from harness import both_rdma_cores, manual, unique_prefix
from harness.telemetry import Telemetry
from tool import GENTLE, TOOL, records, serve

pytestmark = pytest.mark.slow

SELFTEST = ["--", "selftest", *GENTLE, "--loss-timeout", 5]
NEVER_OBSERVABLE = {"doorbell-first", "sub-queues", "message-rate", "silent-peer", "counter-wrap"}
NEED_COUNTERS = {"counter-after-data", "counters-count", "immediate-counts", "remote-counter"}
NEED_WRITE = {"write-complete", "empty-write", "immediate-sender", "small-writes"}


def documented():
    return re.findall(r"^   \* - ``([\w-]+)``$", manual.section(
        "doc/verification.rst", "What the driver assumes about the device"), re.MULTILINE)


def having(verdict, verdicts):
    return {name for name in verdicts if verdicts[name] == verdict}


def unseen(verdicts):
    """A busy machine may not get a doorbell to wrap in the time that ring-formats has."""
    return having("not observable", verdicts) - NEVER_OBSERVABLE - {"ring-formats"}


def verdicts_of(report):
    return {entry["id"]: entry["verdict"] for entry in report["assumptions"]}


def verdicts_before_the_sweep(fabric):
    tool = fabric.start([TOOL, *SELFTEST])
    tool.expect("  limits: ", timeout=120)
    tool.signal(signal.SIGINT)
    tool.wait(check=False)
    return {name: verdict for verdict, name in
            re.findall(r"^(held|broken|not observable) +([\w-]+): ", tool.output, re.MULTILINE)}


def of_length(length, status):
    """Each check sends messages of a length of its own."""
    return f"inject={status},every=1,min-length={length},max-length={length}"


@both_rdma_cores
def test_report(fabric):
    report, = records(fabric.run([TOOL, "--no-huge", *fabric.port(0), *SELFTEST, "--json"],
                                 timeout=120).stdout)
    verdicts = verdicts_of(report)
    assert list(verdicts)[:2] == ["head-of-line", "counter-after-data"]
    assert "retries" not in report
    assert (report["broken"], report["held"]) == (0, len(having("held", verdicts)))
    assert report["versions"]["rdma_core"] == fabric.rdma_core and report["host"]
    assert all(entry["finding"] and (entry["if_broken"] or entry["id"] in NEVER_OBSERVABLE)
               for entry in report["assumptions"])
    assert list(verdicts) == documented()
    assert [key for key in report if f"``{key}``" not in manual.read("doc/tool.rst")] == []
    measured = {(point["kind"], point["queues"]): point for point in report["sweep"]["points"]
                if point["error"] is None and point["messages_per_s"] > 0}
    for queues in 1, 2, 4, 8:
        packed, unpacked = measured["packed", queues], measured["unpacked", queues]
        assert packed["tx_messages"] < packed["tx_frames"] / 2
        assert unpacked["tx_messages"] == unpacked["tx_frames"] or fabric.rdma_core < 65
    if fabric.simulated:
        assert unseen(verdicts) == (NEED_COUNTERS if fabric.rdma_core < 65 else set()) | \
            (NEED_WRITE if fabric.rdma_core < 46 else set())


@pytest.mark.simulator
@pytest.mark.rdma_core(65)
@pytest.mark.long
def test_with_a_server_the_text_says_what_is_broken(efa):
    fabric = efa(faults=["counter-before-data=2000", "reorder"], seed=1)
    _, client = serve(fabric)
    command = [word for word in client("selftest") if word != "--json"]
    done = fabric.run(command, check=False, timeout=120)
    assert done.returncode == 1 and "1 assumption(s) broken" in done.stderr
    assert re.search(r"^broken +counter-after-data: .*\n +Assumed: .*\n +For you: .*immediate",
                     done.stdout, re.MULTILINE)
    assert re.search(r"^held +head-of-line: ", done.stdout, re.MULTILINE)
    assert re.search(r"^  latency +\d+ +[\d.]+$", done.stdout, re.MULTILINE)
    assert len(re.findall(r"^  (delay, |round trip, |  while ).* [\d.]+ +[\d.]+$", done.stdout,
                          re.MULTILINE)) == 6
    assert re.search(r"in the order\n   ( \d+){16}$", done.stdout, re.MULTILINE)
    assert re.search(r"^  32 RSS queues, 1500 bytes +[\d.]+ +[\d.]+$", done.stdout, re.MULTILINE)
    assert "SIMULATED" in done.stdout and "not measured" not in done.stdout.lower()


@pytest.mark.simulator
@pytest.mark.rdma_core(65)
@pytest.mark.long
@pytest.mark.exclusive
def test_with_a_server_it_measures_retries_windows_and_shapes(efa):
    # A waiting send is next tried 200 ms after it left, and a full receiver blocks its queue pair.
    fabric = efa(faults=[of_length(2101, "0,delivered,late=200000"), "head-of-line", "latency=500"])
    prefix = unique_prefix()
    _, client = serve(fabric, "--file-prefix", prefix, "--telemetry")
    report, = records(fabric.run(client("selftest", "--loss-timeout", 5), check=False,
                                 timeout=180).stdout)
    assert [key for key in report if f"``{key}``" not in manual.read("doc/tool.rst")] == []

    retries = report["retries"]
    delays = {point["full_ms"]: point["p50_ns"] / 1e6 for point in retries["delays"]}
    assert delays == pytest.approx({1: 199, 10: 190, 100: 100}, abs=45)
    # The simulator serves the lowest queue pair first.
    assert retries["order"]["arrivals"] == [*range(0, 16, 2), *range(1, 16, 2)]
    trips = {point["waiting"]: point for point in retries["round_trips"]}
    assert trips["none"]["min_ns"] >= 1e6 and trips["other"]["samples"] == 128
    assert trips["same"]["samples"] == 0 and "did not end" in trips["same"]["error"]

    points = report["sweep"]["points"]
    windows = {point["depth"]: point for point in points if point["kind"] == "window"}
    assert list(windows) == [1, 4, 16, 64, 256, 1024]
    for window, point in windows.items():
        assert point["tx_messages"] == point["tx_frames"]
        assert 0 < point["messages_per_s"] <= window * 1000
    assert windows[64]["messages_per_s"] > 4 * windows[1]["messages_per_s"]

    shapes = [point for point in points if point["kind"] == "shape"]
    assert [(point["size"], point.get("burst"), point.get("rss_queues")) for point in shapes] == [
        (64, None, None), (64, 1, None), (64, None, 16), (64, None, 32), (1500, None, 32)]
    assert all(point["error"] is None and point["lost"] == 0 < point["samples"] for point in shapes)
    # In a burst of 32 they are packed at once, and one by one only when the device is behind.
    together, singly = (point["tx_frames"] / point["tx_messages"] for point in shapes[:2])
    assert singly < together
    telemetry = Telemetry(fabric.runtime_dir(prefix))
    with telemetry.sock:
        pages = [telemetry.cmd("/efa/xstats", 0)]
        while "next" in pages[-1]:
            pages.append(telemetry.cmd("/efa/xstats", f"0,{pages[-1]['next']}"))
    xstats = {name: value for page in pages for name, value in page["items"].items()}
    assert all(xstats[f"rx_q{queue}_packets"] > 0 for queue in range(32))


@pytest.mark.simulator
@pytest.mark.exclusive
def test_the_sweep_finds_a_ceiling_in_the_queue_pair(efa):
    report, = records(efa(profile="efa1-read", faults=["message-rate=2000"]).run(
        [TOOL, *SELFTEST, "--json"], timeout=120).stdout)
    assert report["sweep"]["ceiling"].startswith("in the queue pair: 8 queues")
    assert unseen(verdicts_of(report)) == NEED_COUNTERS | NEED_WRITE


NEVER = "0,delivered,late=600000000"
BREAKERS = [
    ("head-of-line", "head-of-line", {"ring-slots"}),
    (of_length(2001, NEVER + ",to=0"), "head-of-line", set()),
    ("counter-before-data=2000", "counter-after-data", set()),
    ("inject=0,every=1,late=500000,op=write,min-length=128K", "write-complete", set()),
    (of_length(100, "0,delivered,truncated"), "ring-formats", set()),
    (of_length(4000, "0,delivered,truncated"), "completion-last", set()),
    ("ordered-slots", "ring-slots", set()),
    (of_length(2003, "0,delivered,unreported,skip=31"), "cq-size", set()),
    (of_length(2004, 0), "delivered-once", set()),
    (of_length(2005, "0,late=2000000"), "delivered-soon", set()),
    (of_length(2017, "10,late=750000"), "failed-send", set()),
    (of_length(2016, "10,skip=31"), "posted-buffers", set()),
    (of_length(12, "0,delivered,truncated"), "inline-send", set()),
    (of_length(2006, 11), "two-buffer-receive", set()),
    (of_length(2007, 6), "two-buffer-send", set()),
    (of_length(8928, 11), "longest-message", set()),
    (of_length(2008, 10), "retry-forever", set()),
    (of_length(2009, NEVER + ",device=1"), "all-served", set()),
    ("inject=4,every=1,op=write,max-length=0", "empty-write", set()),
    ("unknown-imm-ah", "immediate-sender", set()),
    (of_length(8, "0,op=write"), "small-writes", set()),
    ("fatal-refusals", "refusal", set()),
    ("outlive-destroy", "destroy", set()),
    ("ignore-qkey", "qkey", set()),
    ("partition=0,to=0", "loopback", NEED_COUNTERS),
    (of_length(2014, "0,skip=1"), "region-range", set()),
    ("counter-stuck", "counters-count", NEED_COUNTERS - {"counters-count"}),
    ("imm-uncounted", "immediate-counts", set()),
    ("no-remote-counter", "remote-counter", {"counter-after-data", "immediate-counts"}),
    ("usable-sq-depth=1024", "limits", set()),
]


def test_every_check_has_a_fault_that_breaks_it():
    assert {broken for _, broken, _ in BREAKERS} == set(documented()) - NEVER_OBSERVABLE


@pytest.mark.simulator
@pytest.mark.rdma_core(65)
@pytest.mark.parametrize("fault, broken, hidden", BREAKERS)
def test_a_fault_breaks_its_own_assumption_and_no_other(efa, fault, broken, hidden):
    verdicts = verdicts_before_the_sweep(efa(faults=[fault]))
    assert (having("broken", verdicts), unseen(verdicts)) == ({broken}, hidden)


@pytest.mark.simulator
@pytest.mark.rdma_core(65)
@pytest.mark.parametrize("faults", [
    "reorder unknown-ah counter-lag=100 no-low-latency qkey-status key-reuse stale-cqes no-flush",
    "rnr-backoff latency",
    "take-turns counter-lead cq-doorbell=0 qpn-reuse=0 flush-uncounted fatal-errors",
])
def test_what_the_driver_copes_with_breaks_nothing(efa, faults):
    verdicts = verdicts_before_the_sweep(efa(faults=faults.split(), seed=1))
    assert (having("broken", verdicts), unseen(verdicts)) == (set(), set())


@pytest.mark.simulator
def test_without_contact_it_fails_and_blames_no_assumption(efa):
    done = efa(faults=["partition=0,to=1"]).run([TOOL, *SELFTEST, "--timeout", 0.3, "--json"],
                                                check=False)
    report, = records(done.stdout)
    assert (done.returncode, report["broken"], "sweep" in report) == (1, 0, False)
    assert report["error"] in done.stderr


@pytest.mark.simulator
def test_checks_that_cannot_pin_memory_are_no_pass(efa):
    done = efa(faults=["memlock=8M"]).run([TOOL, *SELFTEST, "--json"], check=False, timeout=120)
    report, = records(done.stdout)
    assert (done.returncode, report["broken"]) == (1, 0)
    assert "raise the memlock limit" in report["error"] and report["error"] in done.stderr
