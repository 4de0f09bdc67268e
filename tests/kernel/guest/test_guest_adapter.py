# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""The adapter under the kernel driver, with programs that others wrote."""

import re
from pathlib import Path

import pytest

from census import counter_folders, objects, read_counters
from harness import both_rdma_cores, free_port, wait_for


def listening(port):
    tables = Path("/proc/net/tcp").read_text() + Path("/proc/net/tcp6").read_text()
    return re.search(rf":{port:04X} \S+ 0A ", tables)


def run_both_ends(fabric, *command):
    """Returns what the client printed."""
    port = free_port()
    server = fabric.start([*command, "-p", port, "-d", fabric.ibdev(0)])
    wait_for(lambda: listening(port), "the server")
    client = fabric.run([*command, "-p", port, "-d", fabric.ibdev(1), "127.0.0.1"])
    server.wait()
    assert not any(objects(device) for device in fabric.devices)
    return client.stdout


def test_nothing_stands_in_for_the_kernel(fabric):
    assert "LD_PRELOAD" not in fabric.env and "SYSFS_PATH" not in fabric.env
    assert Path("/dev/infiniband/uverbs0").is_char_device()
    assert Path(f"/sys/bus/pci/devices/{fabric.devices[0]}/driver/module").resolve().name == "efa"


@both_rdma_cores
def test_devinfo(fabric):
    text = fabric.run(["ibv_devinfo", "-v"]).stdout
    assert re.findall(r"hca_id:\s+(\S+)", text) == ["efa_0", "efa_1"]
    assert text.count("PORT_ACTIVE") == 2


@both_rdma_cores
@pytest.mark.parametrize("waiting", [[], ["--events"]], ids=["polling", "interrupts"])
def test_ud_pingpong(fabric, waiting):
    text = run_both_ends(fabric, "ibv_ud_pingpong", "-g", 0, "-n", 100, "--chk", *waiting)
    assert "100 iters in" in text and "invalid data" not in text


@pytest.mark.parametrize("program", ["ib_send_lat", "ib_send_bw"])
def test_perftest(fabric, program):
    port = counter_folders(fabric.devices[1])[1]
    before = int((port / "send_wrs").read_text())
    run_both_ends(fabric, program, "-c", "SRD", "-F", "-x", 0, "-n", 200, "-s", 4000)
    assert read_counters(port)["dev_send_wrs"] - before == 200


def test_keep_alive_events_arrive(fabric):
    count = counter_folders(fabric.devices[0])[0] / "keep_alive_rcvd"
    before = int(count.read_text())
    wait_for(lambda: int(count.read_text()) > before, "a keep-alive event")
