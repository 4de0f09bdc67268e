# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""The programs in examples/, built as a user would build them."""

import os
import shutil
from pathlib import Path

import pytest

from harness import ROOT, free_port, run
from harness.fabric import RDMA_CORE_WITH_WRITE

pytestmark = [
    pytest.mark.packaging,
    pytest.mark.skipif("EFA_BUILD_DIR" not in os.environ, reason="needs a build to install"),
]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """Compiler flags for a copy that is installed below a folder of its own."""
    root = tmp_path_factory.mktemp("root")
    run(["meson", "install", "--quiet", "--no-rebuild", "-C", os.environ["EFA_BUILD_DIR"],
         "--destdir", root])
    pc_file, = root.rglob("libdpdk-efa.pc")
    pc_file.write_text(pc_file.read_text().replace("prefix=/", f"prefix={root}/", 1))
    return dict(os.environ, PKG_CONFIG_PATH=str(pc_file.parent))


@pytest.fixture(scope="module")
def examples(installed, tmp_path_factory):
    folder = Path(shutil.copytree(ROOT / "examples", tmp_path_factory.mktemp("user") / "examples"))
    run(["make", "-j2", "CFLAGS=-O1 -Wall -Wextra -Werror"], cwd=folder, env=installed, timeout=300)
    return folder


def run_both(fabric, program, *roles):
    processes = [fabric.start([program, *fabric.eal(port, lcores=1, memory=64), "--", role])
                 for port, role in zip(fabric.pair(), roles)]
    for process in processes:
        process.wait()
    return [process.output for process in processes]


@pytest.mark.parametrize("profile, means", [("efa3", "counter"), ("efa1", "immediates")])
@pytest.mark.rdma_core(65)
def test_push(efa, examples, profile, means):
    fabric = efa(profile=profile, faults=["reorder"], seed=1)
    sink, source = run_both(fabric, examples / "efa-rdma-push", "sink", "source")
    assert f"received 512 blocks, by {means}" in sink
    assert "pushed 512 blocks" in source


@pytest.mark.parametrize("profile, rdma_core", [("efa3", "latest"), ("efa1", "system")],
                         indirect=["rdma_core"])
def test_read(efa, examples, profile):
    fabric = efa(profile=profile, faults=["reorder"], seed=1)
    owner, reader = run_both(fabric, examples / "efa-rdma-read", "owner", "reader")
    assert "offered 1052672 bytes" in owner
    assert "read 1052672 bytes" in reader


@pytest.mark.rdma_core(65)
def test_a_killed_replica_catches_up(efa, examples):
    fabric = efa(devices=4, faults=["reorder"], seed=1)
    hosts = [f"127.0.0.1:{free_port()}" for _ in range(3)]

    def start(port, *words):
        return fabric.start([examples / "efa-rdma-log", *fabric.eal(port, lcores=1, memory=64),
                             "--", *words])

    replicas = [start(fabric.port(i, f"listen={host}"), "replica") for i, host in enumerate(hosts)]
    leader = start(fabric.port(3), "leader", *hosts)
    replicas[1].expect("following the leader")
    replicas[1].kill()
    assert "applied" not in replicas[1].output
    replicas[1] = start(fabric.port(1, f"listen={hosts[1]}"), "replica")
    for process in leader, *replicas:
        process.wait()
    assert "3 replicas have 2000 records" in leader.output
    assert all("applied 2000 records" in replica.output for replica in replicas)


@pytest.mark.rdma_core(65)
def test_pages(efa, examples):
    fabric = efa(devices=4, faults=["reorder"], seed=1)
    host = f"127.0.0.1:{free_port()}"
    sink, source = (
        fabric.start([examples / "efa-rdma-pages", *fabric.eal(
            fabric.port(first, f"{key}={host}"), fabric.port(first + 1), lcores=1, memory=64),
            "--", role])
        for role, first, key in [("sink", 0, "listen"), ("source", 2, "peer")])
    source.wait()
    sink.wait()
    assert "moved 200 pages" in source.output and "received 200 pages from peer 0" in sink.output


@pytest.mark.parametrize("profile, program, role", [
    ("efa0", "efa-rdma-read", "reader"),
    ("efa1-read", "efa-rdma-push", "sink"),
])
def test_device_without_the_operation(efa, examples, profile, program, role):
    fabric = efa(profile=profile)
    eal = fabric.eal(fabric.port(0), lcores=1, memory=64)
    result = fabric.run([examples / program, *eal, "--", role], check=False)
    assert result.returncode == 1
    assert "not supported by this device" in result.stderr


@pytest.mark.parametrize("program, words", [
    ("efa-rdma-push", ["source"]), ("efa-rdma-push", ["sink"]), ("efa-rdma-pages", ["sink"]),
    ("efa-rdma-log", ["replica"]), ("efa-rdma-log", ["leader", "127.0.0.1:1"]),
])
@pytest.mark.parametrize("rdma_core", ["system"], indirect=True)
def test_library_without_writes(fabric, examples, program, words):
    if fabric.rdma_core >= RDMA_CORE_WITH_WRITE:
        pytest.skip("the system's rdma-core has RDMA write")
    eal = fabric.eal(fabric.port(0), fabric.port(1), lcores=1, memory=64)
    result = fabric.run([examples / program, *eal, "--", *words], check=False)
    assert result.returncode == 1
    assert "RDMA write needs rdma-core 46" in result.stderr


@pytest.mark.rdma_core(65)
def test_too_few_ports(fabric, examples):
    eal = fabric.eal(fabric.port(0), lcores=1, memory=64)
    result = fabric.run([examples / "efa-rdma-pages", *eal, "--", "sink"], check=False)
    assert result.returncode == 1
    assert "port 1 is not an EFA port: name one with -a" in result.stderr


def test_archive_is_installed_and_packaged(installed):
    folder = run(["pkg-config", "--variable=plugindir", "libdpdk-efa"], env=installed).stdout
    archive = Path(folder.strip(), "librte_net_efa.a")
    # Not a thin archive, which only names the objects in the build folder.
    assert archive.read_bytes().startswith(b"!<arch>")
    assert " T rte_pmd_efa_info_get\n" in run(["nm", archive]).stdout
    assert f"/{archive.name}\n" in (ROOT / "debian/libdpdk-efa-dev.install").read_text()


def test_header_works_in_cxx(installed, tmp_path):
    (tmp_path / "user.cpp").write_text("""
        #include <rte_pmd_efa.h>
        int main() {
            rte_pmd_efa_counter counter{};
            rte_pmd_efa_counter_add(&counter, 7);
            return rte_pmd_efa_counter_read(&counter) != 7;
        }
    """)
    run(["sh", "-ec", "c++ -std=c++11 -Wall -Wextra -Werror user.cpp "
         "$(pkg-config --cflags --libs libdpdk-efa); ./a.out"], cwd=tmp_path, env=installed)
