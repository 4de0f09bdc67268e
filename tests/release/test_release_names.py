# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""No name that a script may rely on has gone. The names come from running the release."""

import json
import re
import shutil
from pathlib import Path

import pytest

from harness import free_port, unique_prefix
from harness.fabric import needs_write
from harness.release import needs_release, released
from harness.telemetry import Telemetry

pytestmark = [needs_release, pytest.mark.simulator]

TOOL = "dpdk-test-efa"
PATIENT = ["--idle", "sleep", "--timeout", 60, "--loss-timeout", 60]


def keys(value, path=""):
    """Every key of a JSON value, by its path. Numbered entries count as one."""
    if isinstance(value, list):
        return {key for item in value for key in keys(item, f"{path}[]")}
    if not isinstance(value, dict):
        return set()
    paths = [(f"{path}/{'N' if key.isdigit() else key}", item) for key, item in value.items()]
    return {key for inner, item in paths for key in {inner} | keys(item, inner)}


def assert_none_gone(fabric, names):
    """names(fabric) is asked of the release and of today's code."""
    for version in released().on(fabric), fabric:
        tool = shutil.which(TOOL, path=version.env["PATH"])
        plugin, = re.findall(r"librte_net_efa\S* => (.*) \(", version.run(["ldd", tool]).stdout)
        # Or a version would be compared with itself.
        assert {released().build in Path(path).parents for path in (tool, plugin)} == \
            {version is not fabric}
    old = names(released().on(fabric))
    assert old and sorted(old - names(fabric)) == []
    return old


def values_of(form, tmp_path):
    """Values for each alternative in a usage such as <auto|direct> or <0-7>."""
    (tmp_path / "peers").write_text("fe80::1/60001/1\n")
    examples = {"ADDR:PORT": f"127.0.0.1:{free_port()}", "HOST:PORT": f"127.0.0.1:{free_port()}",
                "GID/QPN/QKEY": "fe80::1/60000/1", "@FILE": f"@{tmp_path}/peers", "name": "efa_0",
                "MAC": "02:00:00:00:00:01"}
    return [value for choice in form.split("|")
            for value in examples.get(choice, "").split() or choice.split("-")]


@pytest.mark.rdma_core(59)
def test_devargs(fabric, tmp_path):
    """Each choice, and both ends of each range, that the release offers still opens a port."""
    refusal = released().on(fabric).run([TOOL, "--no-huge", *fabric.port(0, "unknown=1"), "--",
                                         "info"], check=False).stderr
    usage = re.findall(r"(\w+)=<(.*?)>", re.search("unknown devarg.*", refusal)[0])
    devargs = [f"{key}={value}" for key, form in usage for value in values_of(form, tmp_path)]
    assert len(devargs) > len(usage) > 0

    vdevs = [f"--vdev=net_efa{i},{'' if devarg.startswith('ibdev=') else 'ibdev=efa_0,'}{devarg}"
             for i, devarg in enumerate(devargs)]
    testpmd = fabric.testpmd(vdevs, args=["--disable-device-start", "--port-topology=loop"])
    assert f"Number of available ports: {len(devargs)}\n" in testpmd.cmd("show port summary all")


def telemetry_names(fabric):
    """Of a server that has a peer, counters, and queues of every type."""
    prefix, endpoint = unique_prefix(), f"127.0.0.1:{free_port()}"
    server = fabric.start([TOOL, "--no-huge", "--file-prefix", prefix, "--telemetry",
                           *fabric.port(1), "--", "server", "--listen", endpoint, "--idle",
                           "sleep"])
    server.expect("serving on")
    client = fabric.start([TOOL, "--no-huge", *fabric.port(0), "--", "lat", "--peer", endpoint,
                           *PATIENT, "--op", "write-imm", "--completion", "counter", "--rate", 200,
                           "--duration", 1000, "--warmup", 0, "--progress", 0.05])
    client.expect(r"\d+ sent, [1-9]\d* done")

    telemetry = Telemetry(fabric.runtime_dir(prefix))
    with telemetry.sock:
        commands = [command for command in telemetry.cmd("/") if command.startswith("/efa/")]
        names = set(commands)
        for command in *commands, "/ethdev/xstats":
            page = telemetry.cmd(command, 0)
            names |= keys(page, command)
            while isinstance(page, dict) and "next" in page:
                page = telemetry.cmd(command, f"0,{page['next']}")
                names |= keys(page, command)
    client.kill()
    server.kill()
    return names


@needs_write
def test_xstats_and_telemetry(fabric):
    old = assert_none_gone(fabric, telemetry_names)
    # The parts that only a busy port has.
    assert {"/ethdev/xstats/rdma_q0_ops", "/ethdev/xstats/dev_tx_pkts", "/efa/peers/items/N/state",
            "/efa/counters/items/N/kind", "/efa/info/rx_queues/N"} <= old


@pytest.mark.parametrize("command", ["info", "lat", "bw"])
def test_json_keys_of_the_tool(fabric, command):
    def names(version):
        options = [] if command == "info" else [*PATIENT, "--iters", 20, "--stats"]
        lines = version.run([TOOL, "--no-huge", *fabric.port(0), *fabric.port(1), "--", command,
                             "--json", *options]).stdout.splitlines()
        # Only the xstats that have moved are there, which differs from run to run.
        return {key for number, line in enumerate(lines) for key in keys(json.loads(line), number)
                if not re.match(r"\d+/xstats/.*/", key)}

    assert_none_gone(fabric, names)
