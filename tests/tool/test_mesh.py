# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""dpdk-test-efa -- mesh, and the commands that take one server only."""

import itertools
import re
import socket
from datetime import datetime, timezone

import pytest

from harness import free_port
from tool import GENTLE, TOOL, records

pytestmark = pytest.mark.simulator


class Cluster:
    """Three servers on devices 0 to 2. The client has device 3."""

    def __init__(self, efa, folder, *faults):
        self.fabric = efa(devices=4, faults=["reorder", *faults], seed=1)
        self.names = [f"127.0.0.1:{free_port()}" for _ in range(3)]
        self.file = folder / "peers"
        self.file.write_bytes(("\ufeff# servers\r\n" + "\r\n".join(self.names)).encode())
        for server in [self.fabric.start([TOOL, "--no-huge", *self.fabric.port(device), "--",
                                          "server", "--listen", name, *GENTLE])
                       for device, name in enumerate(self.names)]:
            server.expect("serving on")

    def run(self, command, *arguments):
        return self.fabric.run([TOOL, "--no-huge", *self.fabric.port(3), "--", command, *GENTLE,
                                "--loss-timeout", 3, *arguments], check=False)

    def mesh(self, *arguments):
        return self.run("mesh", "--peer", f"@{self.file}", *arguments)

    def pairs(self, results, condition=lambda result: True, pattern="pair"):
        return [(self.names.index(result["from"]), self.names.index(result["to"]))
                for result in results if result["pattern"] == pattern and condition(result)]


def test_every_pair_and_all_to_one(efa, tmp_path):
    cluster = Cluster(efa, tmp_path)
    done = cluster.mesh("--iters", 20, "--size", 3000, "--target", cluster.names[1], "--json")
    results = records(done.stdout)
    assert done.returncode == 0
    assert cluster.pairs(results) == list(itertools.permutations(range(3), 2))
    assert cluster.pairs(results, pattern="all-to-one") == [(0, 1), (2, 1)]
    for result in results:
        assert (result["samples"], result["lost"], result["error"]) == (20, 0, None)
        assert (result["host"], result["peer"]) == (socket.gethostname(), result["to"])
        assert 0 < result["min_ns"] <= result["p50_ns"] and result["simulated"]

    text = cluster.mesh().stdout
    assert re.search(rf"^ +2 {cluster.names[1]} +[\d.]+\*? +- +[\d.]+\*? *$", text, re.MULTILINE)
    assert "0 of 6 pairs failed" in text and "SIMULATED" in text
    assert cluster.mesh("--iters", 5, "--require", "max_ns<1").returncode == 3


def test_a_slow_pair_is_an_outlier(efa, tmp_path):
    cluster = Cluster(efa, tmp_path,
                      "inject=0,delivered,every=1,late=100000,device=0,to=2,min-length=3000")
    done = cluster.mesh("--iters", 3, "--size", 3000, "--json")
    results = records(done.stdout)
    assert done.returncode == 0
    # A busy machine may add others.
    assert {(0, 2), (2, 0)} <= set(cluster.pairs(results, lambda result: result["outlier"]))
    assert len(cluster.pairs(results, lambda result: not result["outlier"])) >= 3
    assert f"* {cluster.names[0]} to {cluster.names[2]} (pair)" in \
        cluster.mesh("--iters", 3, "--size", 3000).stdout


@pytest.mark.slow
@pytest.mark.parametrize("fault, message", [
    ("partition=1,to=2", "security groups"),
    ("inject=11,skip=4,device=1,to=2,min-length=3000", "1 were lost"),
])
def test_one_bad_pair_fails_the_mesh(efa, tmp_path, fault, message):
    cluster = Cluster(efa, tmp_path, fault)
    done = cluster.mesh("--iters", 5, "--size", 3000, "--json")
    results = records(done.stdout)
    failed = cluster.pairs(results, lambda result: result["error"])
    assert done.returncode == 1 and (1, 2) in failed and set(failed) <= {(1, 2), (2, 1)}
    assert all(message in result["error"] for result in results if result["error"])


def test_an_absent_server_is_named_and_the_rest_are_measured(efa, tmp_path):
    cluster = Cluster(efa, tmp_path)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        absent = f"127.0.0.1:{deaf.getsockname()[1]}"
        done = cluster.mesh("--peer", absent, "--iters", 5, "--timeout", 4)
    assert done.returncode == 1 and "6 of 12 pairs failed" in done.stdout
    assert done.stdout.count(f"! {absent}: ") == 1


def test_the_other_commands_take_one_server(efa, tmp_path):
    cluster = Cluster(efa, tmp_path)
    first, second, _ = cluster.names
    for arguments in [("lat", "--peer", f"@{cluster.file}"),
                      ("bw", "--peer", first, "--peer", second),
                      ("selftest", "--peer", first, "--peer", second)]:
        done = cluster.run(*arguments)
        assert (done.returncode, done.stdout) == (1, "") and "use mesh" in done.stderr
    assert "two servers or more" in cluster.run("mesh", "--peer", first).stderr
    assert "not one of the servers" in cluster.mesh("--target", "127.0.0.1:1").stderr

    cluster.file.write_text(f"{second}\n{second}\n")
    before = datetime.now(timezone.utc).replace(microsecond=0)
    result, = records(cluster.run("lat", "--peer", f"@{cluster.file}", "--iters", 5,
                                  "--json").stdout)
    assert (result["peer"], result["host"]) == (second, socket.gethostname())
    assert before <= datetime.strptime(result["time"], "%Y-%m-%dT%H:%M:%S%z") <= \
        datetime.now(timezone.utc)
