# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""The release's programs on today's plugin, and its ports as peers of today's."""

import itertools
import json
import os
import re
import runpy
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from harness import ROOT, free_port, run, wait_for
from harness.fabric import needs_write
from harness.release import PLUGIN, needs_release, released

pytestmark = [needs_release, pytest.mark.simulator]

TOOL = "dpdk-test-efa"
PLOTTER = "devtools/plot-results.py"
OPS = ["send", "write", "write-imm", "read"]
ITERS = 40
PATIENT = ["--idle", "sleep", "--timeout", 60, "--loss-timeout", 60]
SHORT = [*PATIENT, "--iters", ITERS, "--warmup", 4, "--json"]
EVERY_OPERATION = [*SHORT, "--op", ",".join(OPS), "--completion", "queue,counter", "--size",
                   "64,max", "--depth", 8, "--queues", 2]


class End:
    """A program of the release, on the plugin of "release" or of "today"."""

    def __init__(self, fabric, plugin):
        if plugin == "release":
            self.fabric, self.plugin = released().on(fabric), released().plugin
        else:
            self.fabric = fabric
            self.plugin = Path(os.environ["EFA_BUILD_DIR"], "drivers", PLUGIN).resolve()

    def start(self, name, *arguments, log):
        self.log = log
        self.process = self.fabric.start([released().program(name), *arguments],
                                         env={"LD_DEBUG": "files", "LD_DEBUG_OUTPUT": str(log)})
        return self.process

    def finish(self):
        """Return the output, once the dynamic linker's log shows that the right plugin ran."""
        self.process.wait()
        log = Path(f"{self.log}.{self.process.pid}").read_text()
        loaded = re.findall(rf"calling init: (.*/{re.escape(PLUGIN)}.*)", log)
        assert [Path(path).resolve() for path in loaded] == [self.plugin]
        return self.process.output


def results_in(output):
    return [json.loads(line) for line in output.splitlines() if line.startswith("{")]


def assert_every_operation_is_clean(results):
    assert {(result["op"], result["completion"]) for result in results} == \
        set(itertools.product(OPS, ["queue", "counter"]))
    for result in results:
        assert (result["samples"], result["error"]) == (ITERS, None)
        assert result["sent"] == result["received"] > ITERS and result["verified"] > 0
        assert result["lost"] == result["duplicates"] == result["corrupted"] == 0
        assert result["op"] != "send" or result["reordered"] == 0


@needs_write
@pytest.mark.parametrize("command", ["lat", "bw"])
def test_its_tool_runs_on_todays_plugin(fabric, tmp_path, command):
    end = End(fabric, "today")
    end.start(TOOL, "--no-huge", *fabric.port(0), *fabric.port(1), "--", command, *EVERY_OPERATION,
              log=tmp_path / "log")
    assert_every_operation_is_clean(results_in(end.finish()))


@needs_write
@pytest.mark.parametrize("plugins", [("today", "today"), ("release", "today"),
                                     ("today", "release")], ids="-".join)
@pytest.mark.parametrize("example, outcomes", [
    ("efa-rdma-push", {"sink": "received 512 blocks", "source": "pushed 512 blocks"}),
    ("efa-rdma-read", {"owner": "offered 1052672 bytes", "reader": "read 1052672 bytes"}),
], ids=["push", "read"])
def test_its_examples_run(efa, tmp_path, example, outcomes, plugins):
    fabric = efa(faults=["reorder"], seed=1)
    ends = [End(fabric, plugin) for plugin in plugins]
    for end, port, role in zip(ends, fabric.pair(), outcomes):
        end.start(example, *end.fabric.eal(port, lcores=1, memory=64), "--", role,
                  log=tmp_path / role)
    for end, outcome in zip(ends, outcomes.values()):
        assert outcome in end.finish()


@needs_write
@pytest.mark.parametrize("command", ["lat", "bw"])
@pytest.mark.parametrize("versions", [("release", "today"), ("today", "release")], ids="-to-".join)
def test_frames_and_rdma_between_versions(efa, tmp_path, versions, command):
    """The release's tool is at both ends, so only the ports differ."""
    fabric = efa(faults=["reorder"], seed=1)
    client, server = (End(fabric, version) for version in versions)
    endpoint = f"127.0.0.1:{free_port()}"
    server.start(TOOL, "--no-huge", *fabric.port(1), "--", "server", "--listen", endpoint, "--once",
                 "--idle", "sleep", log=tmp_path / "server").expect("serving on")
    client.start(TOOL, "--no-huge", *fabric.port(0), "--", command, "--peer", endpoint,
                 *EVERY_OPERATION, log=tmp_path / "client")
    assert_every_operation_is_clean(results_in(client.finish()))
    server.finish()


@pytest.mark.parametrize("sender", ["release", "today"])
def test_testpmd_spreads_flows_over_the_other_versions_queues(fabric, sender):
    args = ["--port-topology=loop", "--rxq=4", "--txq=4", "--txonly-multi-flow"]
    left, right = fabric.pair()
    old, new = released().testpmd(fabric, left, args=args), fabric.testpmd(right, args=args)
    source, sink = (old, new) if sender == "release" else (new, old)
    source.wait_link(0)
    sink.wait_link(0)
    sink.cmd("set fwd rxonly", "start")
    source.cmd("set fwd txonly", "start")
    for queue in range(4):
        sink.wait_xstat(0, f"rx_q{queue}_packets", 100)
    source.cmd("stop")
    sent = source.stats(0)
    wait_for(lambda: sink.stats(0)["rx_packets"] >= sent["tx_packets"], "every frame to arrive")
    got = sink.stats(0)
    assert (got["rx_packets"], got["rx_bytes"]) == (sent["tx_packets"], sent["tx_bytes"])
    assert sent["tx_errors"] == got["rx_errors"] == 0


def svg_of(tree, results):
    return ElementTree.fromstring(run([sys.executable, tree / PLOTTER, results]).stdout)


@pytest.mark.parametrize("command", ["lat", "bw"])
def test_its_results_plot(fabric, tmp_path, command):
    pytest.importorskip("matplotlib")
    results = tmp_path / "release.json"
    results.write_text(released().on(fabric).run(
        [released().program(TOOL), "--no-huge", *fabric.port(0), *fabric.port(1), "--", command,
         *SHORT, "--size", "64..256"]).stdout)
    assert "(simulated devices)" in "".join(svg_of(ROOT, results).itertext())
    old = [len(line.get("points").split())
           for line in svg_of(released().source, results).findall(".//{*}polyline")]
    plotter = runpy.run_path(str(ROOT / PLOTTER))
    new = [len(line.get_xdata())
           for panel in plotter["plot"](plotter["read"]([results])).axes for line in panel.lines]
    # A curve along the sweep has a point for each of the three sizes.
    assert new.count(3) >= old.count(3) > 0 and len(new) >= len(old)
