# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""Statistics from outside: telemetry, the Prometheus endpoint and secondary processes."""

import contextlib
import json
import re
import runpy
import shutil
import sys
import urllib.request

import pytest

from harness import ROOT, both_rdma_cores, free_port, run, unique_prefix, wait_for
from harness.telemetry import Telemetry

ENDPOINTS = ROOT / "usertools/telemetry-endpoints"


class Subject(Telemetry):
    """A helper of tests/stats/subjects.c, and a client of its telemetry."""

    def __init__(self, fabric, case, eal):
        self.fabric = fabric
        self.prefix = unique_prefix()
        self.process = fabric.start(["test-stats", case], env={
            "EFA_TEST_EAL": f"--no-pci --file-prefix={self.prefix} {eal}"})
        self.process.expect("^ready$")
        super().__init__(fabric.runtime_dir(self.prefix))

    def pages(self, uri, port):
        """Every item, once it is clear that none is missing or there twice."""
        pages = [self.cmd(uri, port)]
        while "next" in pages[-1]:
            pages.append(self.cmd(uri, f"{port},{pages[-1]['next']}"))
        items = {key: item for page in pages for key, item in page["items"].items()}
        assert len(items) == sum(len(page["items"]) for page in pages) == pages[0]["total"]
        return items

    def secondary(self, case):
        process = self.fabric.start(["test-stats", case], env={
            "EFA_TEST_EAL": f"--no-pci --file-prefix={self.prefix} --proc-type=secondary"})
        process.expect("^ready$")
        return process

    def more(self):
        self.process.send("")
        self.process.expect("^ready$")


@contextlib.contextmanager
def subject(fabric, case, eal="--no-huge -m 256"):
    running = Subject(fabric, case, eal)
    with running.sock:
        yield running
    running.process.close_stdin()
    running.process.wait()


@both_rdma_cores
def test_commands(fabric):
    with subject(fabric, "helper_pair") as app:
        assert app.cmd("/efa/list") == [0, 1, 2]
        first, second = app.cmd("/efa/info", 0), app.cmd("/efa/info", 1)
        assert (first["ibdev"], first["name"]) == (fabric.ibdev(0), "net_efa0")
        assert first["max_frame_size"] > 1514
        assert first["rx_queues"].keys() == {"0"} and app.cmd("/efa/info", 2)["rx_queues"] == {}
        assert first["rx_queues"]["0"].split("/")[0] == first["address"].split("/")[0]

        peer, = app.pages("/efa/peers", 0).values()
        assert (peer["address"], peer["state"]) == (second["address"], "up")
        assert peer["mac"] == app.cmd("/ethdev/info", 1)["mac_addr"].upper()
        assert (peer["tx_frames"], peer["rx_frames"], peer["rx_queues"]) == (100, 0, 1)
        assert app.pages("/efa/peers", 2) == {}

        counters = {item["first_queue"]: item for item in app.pages("/efa/counters", 1).values()}
        assert counters["rx_q0"] == {
            "kind": "hardware" if second["hw_counters"] else "software", "owner": "queue",
            "first_queue": "rx_q0", "queues": 1, "successes": 100, "errors": 0}
        assert {"kind": "software", "owner": "application", "first_queue": "", "queues": 0,
                "successes": 2**40, "errors": 3} in app.pages("/efa/counters", 0).values()

        assert app.pages("/efa/xstats", 1)["rx_q0_packets"] == 100
        assert app.cmd("/ethdev/xstats", 1).keys() == app.pages("/efa/xstats", 1).keys()


@pytest.mark.parametrize("profile, layout, expected", [
    ("efa0", "hidden", {"dev_stats": "netlink", "direct": 0, "rdma_read": 0, "hw_counters": 0}),
    ("efa1-read", "current", {"dev_stats": "sysfs", "direct": 1, "rdma_read": 1, "rdma_write": 0}),
    ("efa3", "current", {"rdma_write": 1, "hw_counters": 1, "max_rdma_size": 2**30}),
])
@pytest.mark.rdma_core(65)
def test_capabilities(efa, profile, layout, expected):
    with subject(efa(profile=profile, faults=[f"hw-counters={layout}"]), "helper_pair") as app:
        assert {"pci_id": profile[:4], **expected}.items() <= app.cmd("/efa/info", 0).items()


def test_bad_parameters(fabric):
    with subject(fabric, "helper_pair") as app:
        for uri in "/efa/info", "/efa/peers", "/efa/counters", "/efa/xstats":
            for arg in None, "x", -1, 7, 65536, 2**64, "0x", "0,", "0,-1", "0,1,2", f"0,{2**32}":
                assert app.cmd(uri, arg) is None, (uri, arg)
        for uri in "/efa/peers", "/efa/counters", "/efa/xstats":
            page = app.cmd(uri, f"0,{2**31 - 1}")
            assert page["items"] == {} and "next" not in page


@pytest.mark.simulator
def test_nothing_is_cut_off(fabric):
    with subject(fabric, "helper_crowd") as app:
        peers = app.pages("/efa/peers", 0).values()
        assert {int(peer["address"].split("/")[1]) for peer in peers} == set(range(60000, 60100))
        assert all(len(peer) == 21 for peer in peers)

        counters = app.pages("/efa/counters", 0).values()
        assert len(counters) == 300 + 96
        assert {item["successes"] for item in counters if item["owner"] == "application"} == \
            set(range(2**64 - 300, 2**64))

        xstats = app.pages("/efa/xstats", 0)
        assert "rx_q63_counter_errors" in xstats
        shown = app.cmd("/ethdev/xstats", 0)
        assert len(shown) < len(xstats)
        assert all(re.match(r"[rt]x_q\d", name) for name in xstats.keys() - shown.keys())


def test_port_closes_while_it_is_read(fabric):
    with subject(fabric, "helper_churn") as app:
        app.process.send("")
        answers = 0
        while "done" not in app.process.output:
            answers += sum(app.cmd(f"/efa/{what}", 0) is not None
                           for what in ("xstats", "counters", "peers", "info"))
        assert answers > 0


def test_prometheus_endpoint(fabric):
    endpoint = runpy.run_path(str(ENDPOINTS / "efa.py"))
    info = endpoint["info"]()
    with subject(fabric, "helper_pair") as app:
        metrics = endpoint["metrics"](app)

    values = {(name, *labels.values()): value for name, value, labels in metrics}
    assert len(values) == len(metrics)
    assert {name for name, _, _ in metrics} == info.keys()
    first, second = fabric.ibdev(0), fabric.ibdev(1)
    assert {key[1:] for key in values if key[0] == "dev_tx_pkts"} == {(first,), (second,)}
    assert values["tx_good_packets", first, "net_efa0"] == 100
    assert values["rx_queue_packets", second, "net_efa1", "0"] == 100
    assert values["peers", first, "net_efa0", "up"] == 1
    assert values["peers", first, "net_efa2", "up"] == 0

    def of_peer(name, port):
        (value, labels), = ((value, labels) for metric, value, labels in metrics
                            if metric == name and labels["port"] == port)
        assert re.fullmatch(r"[0-9a-f:]+/\d+", labels["peer"])
        assert re.fullmatch(r"[\w.-]+-(pid)?\d+", labels["peer_name"])
        assert re.fullmatch(r"\d+\.\d+\.\d+", labels["peer_version"])
        return value

    assert of_peer("peer_tx_frames", "net_efa0") == of_peer("peer_rx_frames", "net_efa1") == 100
    assert of_peer("peer_tx_in_flight", "net_efa1") == 0 < of_peer("peer_tx_share", "net_efa1")
    assert endpoint["PEER_METRICS"].keys() <= info.keys()
    texts = [text for name, (text, _) in info.items() if fabric.simulated or name[:4] != "dev_"]
    assert [name for name, (text, _) in info.items()
            if text == endpoint["UNKNOWN_HELP"] and text in texts] == []
    assert len(set(texts)) == len(texts)

    if fabric.simulated:
        in_alerts = set(re.findall(r"dpdk_efa_(\w+)", (ROOT / "doc/efa-alerts.yml").read_text()))
        assert in_alerts and in_alerts <= info.keys()


@pytest.mark.parametrize("name, label", [
    ("node-2.example:7600", "node-2.example:7600"),
    ("fe80::2/5/1234567", "fe80::2/5"),
    ("", "fe80::1/3"),
])
def test_prometheus_names_a_peer_without_its_qkey(name, label):
    endpoint = runpy.run_path(str(ENDPOINTS / "efa.py"))
    peer = {"name": name, "address": "fe80::1/3/7654321", "tx_blocked_us": 2500000}
    labels = {"port": "p", "peer": label, "peer_id": "4"}
    blocked = ("peer_tx_blocked_seconds", 2.5, labels)
    assert endpoint["peer_metrics"]("4", peer, {"port": "p"}) == [blocked]
    assert endpoint["peer_metrics"]("4", {**peer, "last_heard_ms": 250}, {"port": "p"}) == [
        blocked, ("peer_last_heard_seconds", 0.25, labels)]


@pytest.mark.parametrize("symptom, host, firing", [
    (None, "a", {"EfaRetransmits"}),
    ("blocked_seconds", "a", {"EfaSlowPeer"}),
    ("dropped", "a", {"EfaSlowPeer"}),
    ("blocked_seconds", "b", {"EfaSlowPeer", "EfaRetransmits"}),
])
def test_prometheus_alerts_tell_a_slow_peer_from_the_network(tmp_path, symptom, host, firing):
    if shutil.which("promtool") is None:
        pytest.skip("Prometheus's promtool is not installed")
    per_minute = {'dev_tx_pkts{instance="a",device="d"}': 1000,
                  'dev_retrans_pkts{instance="a",device="d"}': 100}
    for peer in "slow:1", "quick:1":
        for metric in "blocked_seconds", "dropped":
            series = f'peer_tx_{metric}{{instance="{host}",device="d",port="p",peer="{peer}"}}'
            per_minute[series] = 30 if (peer, metric) == ("slow:1", symptom) else 0
    alerts = {
        "EfaRetransmits": ({"instance": "a", "device": "d"},
                           "d sends more than 1% of its packets again, and no peer is slow"),
        "EfaSlowPeer": ({"instance": host, "device": "d", "port": "p", "peer": "slow:1"},
                        "slow:1 takes frames more slowly than p sends them"),
    }
    (tmp_path / "test.yml").write_text(json.dumps({
        "rule_files": [str(ROOT / "doc/efa-alerts.yml")],
        "tests": [{
            "interval": "1m",
            "input_series": [{"series": f"dpdk_efa_{series}", "values": f"0+{step}x20"}
                             for series, step in per_minute.items()],
            "alert_rule_test": [
                {"eval_time": "20m", "alertname": name,
                 "exp_alerts": [{"exp_labels": labels, "exp_annotations": {"summary": summary}}]
                 if name in firing else []} for name, (labels, summary) in alerts.items()]}]}))
    run(["promtool", "test", "rules", tmp_path / "test.yml"])


def test_prometheus_exporter(fabric):
    exporter = shutil.which("dpdk-telemetry-exporter.py")
    if exporter is None:
        pytest.skip("this DPDK has no dpdk-telemetry-exporter.py")
    address = f"127.0.0.1:{free_port()}"
    with subject(fabric, "helper_pair") as app:
        fabric.start([sys.executable, exporter, "-p", ENDPOINTS, "-e", "efa", "-s", app.path,
                      "-o", f"prometheus://{address}"]).expect("listening on")
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://{address}", timeout=60) as response:
            text = response.read().decode()
    assert "# TYPE dpdk_efa_dev_tx_pkts counter\n" in text
    assert re.search(rf'^dpdk_efa_dev_tx_pkts{{device="{fabric.ibdev(0)}"}} \d+$', text, re.M)


@pytest.mark.secondary
@both_rdma_cores
def test_secondary_process(fabric):
    with subject(fabric, "helper_pair", eal="") as app:
        secondary = app.secondary("helper_secondary")
        app.more()
        secondary.wait()
        app.more()
        assert app.cmd("/ethdev/stats", 0)["opackets"] == 200


@pytest.mark.secondary
def test_secondary_attaches_before_the_start_and_stays_past_the_stop(fabric):
    with subject(fabric, "helper_late_start", eal="") as app:
        secondary = app.secondary("helper_secondary_of_late_start")
        app.more()
        secondary.send("")
        secondary.expect("^ready$")
        app.more()
        secondary.send("")
        secondary.wait()


@pytest.mark.secondary
def test_secondary_survives_the_closing_of_a_port(fabric):
    with subject(fabric, "helper_closing", eal="") as app:
        secondary = app.secondary("helper_secondary_of_closing")
        app.more()
        secondary.send("")
        secondary.wait()


@pytest.mark.secondary
def test_proc_info(fabric):
    testpmd = fabric.testpmd(*fabric.pair(), huge=True, mbufs=8192)
    testpmd.wait_link(0, 1)
    testpmd.cmd("set fwd rxonly", "start tx_first")
    testpmd.wait_xstat(1, "rx_q0_counter_completions", 32)
    wait_for(lambda: testpmd.stats(1)["rx_packets"] == 32, "the first burst")

    def proc_info(*options):
        eal = fabric.eal(fabric.port(0), fabric.port(1), huge=True, prefix=testpmd.prefix)
        # It chooses its own lcore, which is the first option.
        return fabric.run(["dpdk-proc-info", *eal[2:], "--", "-p", "2", *options]).stdout

    assert re.search(r"RX-packets: 32\b", proc_info("--stats"))
    xstats = dict(re.findall(r"^(\w+): (\d+)$", proc_info("--xstats"), re.M))
    assert xstats["rx_good_packets"] == xstats["rx_q0_counter_completions"] == "32"
    assert int(xstats["dev_submitted_cmds"]) > 0
    assert "net_efa" in proc_info("--show-port")
    proc_info("--xstats-reset")
    assert testpmd.stats(1)["rx_packets"] == 0

    testpmd.cmd("stop", "start tx_first")
    testpmd.wait_xstat(1, "rx_good_packets", 32)
