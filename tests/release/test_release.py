# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""What a user of the last release relies on still works, unless the release notes say otherwise.

Its sources come from git's history. What only a run of it can give is in the folders beside this
file; tests/README.md says how to record the next release.
"""

import json
import os
import re
import shutil
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from harness import ROOT, free_port, manual, run, unique_prefix
from harness.telemetry import Telemetry

pytestmark = [pytest.mark.packaging, pytest.mark.simulator]

LAST_RELEASE, COMMIT = "0.2.0", "21dab62"
HERE = Path(__file__).parent
TOOL = "dpdk-test-efa"
PATIENT = ["--idle", "sleep", "--timeout", 60, "--loss-timeout", 60]


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    if not shutil.which("git") or \
            run(["git", "-C", ROOT, "cat-file", "-e", COMMIT], check=False).returncode != 0:
        pytest.skip(f"needs git, and commit {COMMIT} in this checkout's history")
    folder = tmp_path_factory.mktemp("release")
    run(["git", "-C", ROOT, "archive", "-o", folder / "tar", COMMIT, "examples", "drivers/efa"])
    run(["tar", "-xf", "tar"], cwd=folder)
    return folder


def removed():
    """The names that the newest release's notes list as removed: the terms of a definition list."""
    text = manual.section("doc/release_notes.rst", "Removed names")
    return {name for line in re.findall(r"^``.*", text, re.MULTILINE)
            for name in re.findall(r"``(.+?)``", line)}


@pytest.mark.rdma_core(65)
def test_its_examples_build_and_run(efa, source):
    run(["make", "-j2", "CFLAGS=-O0 -Wall -Wextra -Werror"], cwd=source / "examples", timeout=300)
    fabric = efa(devices=4, faults=["reorder"], seed=1)

    def check(example, *ends):
        """Each end is its ports, its arguments, and what it says when all went well."""
        processes = [fabric.start([source / "examples" / f"efa-rdma-{example}",
                                   *fabric.eal(*ports, lcores=1, memory=64), "--", *arguments])
                     for ports, arguments, _ in ends]
        for process, (_, _, outcome) in zip(processes, ends):
            process.wait()
            assert outcome in process.output

    for example, roles, outcomes in [
        ("push", ["sink", "source"], ["received 512 blocks", "pushed 512 blocks"]),
        ("read", ["owner", "reader"], ["offered 1052672 bytes", "read 1052672 bytes"]),
    ]:
        check(example, *[([port], [role], outcome)
                         for port, role, outcome in zip(fabric.pair(), roles, outcomes)])
    hosts = [f"127.0.0.1:{free_port()}" for _ in range(2)]
    sink = [fabric.port(i, f"listen={host}") for i, host in enumerate(hosts)]
    sender = [fabric.port(2 + i, f"peer={host}") for i, host in enumerate(hosts)]
    check("pages", (sink, ["sink"], "received 200 pages"), (sender, ["source"], "moved 200 pages"))
    hosts = [f"127.0.0.1:{free_port()}" for _ in range(3)]
    check("log", ([fabric.port(3)], ["leader", *hosts], "3 replicas have 2000 records"),
          *[([fabric.port(i, f"listen={host}")], ["replica"], "applied 2000 records")
            for i, host in enumerate(hosts)])


def test_its_functions_are_there(source):
    old, new = (set(re.findall(r"(rte_\w+);", (tree / "drivers/efa/version.map").read_text()))
                for tree in (source, ROOT))
    assert old and old - new == set()


@pytest.mark.parametrize("results", sorted(HERE.glob("*/*.json")),
                         ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_results_of_every_release_plot(results):
    pytest.importorskip("matplotlib")
    svg = ElementTree.fromstring(run([sys.executable, ROOT / "devtools/plot-results.py",
                                      results]).stdout)
    assert "(simulated devices)" in "".join(svg.itertext())


@pytest.mark.rdma_core(59)
def test_its_devargs_open_a_port(fabric, source, tmp_path):
    """Each choice, and both ends of each range."""
    (tmp_path / "peers").write_text("fe80::1/60001/1\n")
    examples = {"ADDR:PORT": f"127.0.0.1:{free_port()}", "HOST:PORT": f"127.0.0.1:{free_port()}",
                "GID/QPN/QKEY": "fe80::1/60000/1", "@FILE": f"@{tmp_path}/peers", "name": "efa_0",
                "MAC": "02:00:00:00:00:01"}
    usage = re.findall(r"(\w+)=<(.*?)>", (source / "drivers/efa/efa_devargs.h").read_text())
    devargs = [f"{key}={value}" for key, form in usage for choice in form.split("|")
               for value in examples.get(choice, "").split() or choice.split("-")
               if f"{key}=" not in removed()]
    assert len(devargs) > len(usage) > 0

    # DPDK may be built for as few as 32 ports.
    for some in devargs[::2], devargs[1::2]:
        vdevs = [f"--vdev=net_efa{i},{'' if arg.startswith('ibdev=') else 'ibdev=efa_0,'}{arg}"
                 for i, arg in enumerate(some)]
        testpmd = fabric.testpmd(vdevs, args=["--disable-device-start", "--port-topology=loop"])
        assert f"Number of available ports: {len(some)}\n" in testpmd.cmd("show port summary all")


def keys(value, path):
    """Every key of a JSON value, by its path. Numbered entries and queues count as one."""
    if isinstance(value, list):
        return {key for item in value for key in keys(item, path)}
    if not isinstance(value, dict):
        return set()
    paths = [(path + "/" + re.sub(r"^\d+$|(?<=_q)\d+(?=_)", "N", key), item)
             for key, item in value.items()]
    return {key for inner, item in paths for key in {inner} | keys(item, inner)}


def serve(fabric, device, *eal):
    endpoint = f"127.0.0.1:{free_port()}"
    fabric.start([TOOL, "--no-huge", *eal, *fabric.port(device), "--", "server", "--listen",
                  endpoint, "--idle", "sleep"]).expect("serving on")
    return endpoint


def telemetry_names(fabric):
    """Of a server that has a peer, counters, and queues of every type. They include the xstats."""
    prefix = unique_prefix()
    endpoint = serve(fabric, 1, "--file-prefix", prefix, "--telemetry")
    client = fabric.start([TOOL, "--no-huge", *fabric.port(0), "--", "lat", "--peer", endpoint,
                           *PATIENT, "--op", "write-imm", "--completion", "counter", "--rate", 200,
                           "--duration", 1000, "--warmup", 0, "--progress", 0.05])
    client.expect(r"\d+ sent, [1-9]\d* done")

    telemetry = Telemetry(fabric.runtime_dir(prefix))
    with telemetry.sock:
        commands = [command for command in telemetry.cmd("/") if command.startswith("/efa/")]
        names = set(commands)
        for command in commands:
            page = telemetry.cmd(command, 0)
            names |= keys(page, command)
            while isinstance(page, dict) and "next" in page:
                page = telemetry.cmd(command, f"0,{page['next']}")
                names |= keys(page, command)
    client.kill()
    return names


def tool_outputs(fabric):
    def output(devices, *arguments):
        ports = [word for device in devices for word in fabric.port(device)]
        return fabric.run([TOOL, "--no-huge", *ports, "--", *arguments, "--json"]).stdout

    short = [*PATIENT, "--iters", 20]
    outputs = {command: output([0, 1], command, *short, "--size", "64,128", "--stats")
               for command in ("lat", "bw")}
    outputs["info"] = output([0, 1], "info")
    outputs["mesh"] = output([0], "mesh", *short, "--peer", serve(fabric, 2),
                             "--peer", serve(fabric, 3))
    return outputs


@pytest.mark.rdma_core(65)
def test_no_name_has_gone_unless_the_notes_say_so(efa):
    fabric = efa(devices=4)
    outputs = tool_outputs(fabric)
    # These come and go: --stats shows the xstats that have moved, and a sound host needs no remedy.
    unsteady = re.compile(r"\w+/xstats/.*/|info/checks/remedy")
    names = {key for command, output in outputs.items() for line in output.splitlines()
             for key in keys(json.loads(line), command) if not unsteady.match(key)}
    names |= telemetry_names(fabric)
    if folder := os.environ.get("EFA_RECORD_RELEASE"):
        Path(folder, "names.txt").write_text("".join(f"{name}\n" for name in sorted(names)))
        for command in "lat", "bw", "mesh":
            Path(folder, f"{command}.json").write_text(outputs[command])

    old = set((HERE / LAST_RELEASE / "names.txt").read_text().split())
    # The parts that only a busy port has.
    assert {"/efa/xstats/items/rdma_qN_ops", "/efa/peers/items/N/state",
            "/efa/counters/items/N/kind", "/efa/info/rx_queues/N"} <= old
    # Both ways, so that the notes list nothing that is still there.
    assert {name.rsplit("/", 1)[1] for name in old - names} == \
        {name for name in removed() if not name.endswith("=")}
