# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""Programs that others wrote, unmodified."""

import re
import shutil
from pathlib import Path

import pytest

from harness import both_rdma_cores, free_port, wait_for

pytestmark = pytest.mark.simulator


def is_listening(port):
    sockets = "".join(path.read_text() for path in Path("/proc/net").glob("tcp*"))
    return re.search(rf":{port:04X} \w+:0000 0A", sockets) is not None


def run_both_ends(fabric, command):
    if not shutil.which(command[0], path=fabric.env["PATH"]):
        pytest.skip(f"no {command[0]} here")
    port = free_port()
    server = fabric.start([*command, "-p", port, "-d", "efa_0"])
    wait_for(lambda: is_listening(port), "the server to listen")
    client = fabric.run([*command, "-p", port, "-d", "efa_1", "127.0.0.1"])
    server.wait()
    return client.stdout


def statistic(fabric, device, name):
    text = fabric.run(["efa-sim", "ctl", f"stats={device}"]).stdout
    return int(re.search(rf"^{name}=(\d+)", text, re.MULTILINE).group(1))


@both_rdma_cores
@pytest.mark.parametrize("profile", ["efa0", "efa1", "efa2", "efa3"])
def test_devinfo(efa, profile):
    text = efa(profile=profile).run(["ibv_devinfo", "-v"]).stdout
    assert re.findall(r"vendor_part_id:\s+(\d+)", text) == [str(int(profile, 16))] * 2
    assert re.findall(r"max_msg_sz:\s+(\w+)", text) == [hex(8928)] * 2
    assert "fe80:0000:0000:0000:00ef:a0ff:fe00:0002" in text


@both_rdma_cores
@pytest.mark.parametrize("options", ["--chk", "--events"])
def test_ud_pingpong(fabric, options):
    assert "100 iters" in run_both_ends(fabric, ["ibv_ud_pingpong", "-g", 0, "-n", 100, options])
    assert statistic(fabric, 0, "recv_wrs") == 100


# perftest 4.5 reads only from devices whose PCI id it knows, and leaves a completion queue behind.
@both_rdma_cores
@pytest.mark.parametrize("program, profile, counter", [
    ("ib_send_lat", "efa3", "send_wrs"),
    ("ib_send_bw", "efa3", "send_wrs"),
    ("ib_read_bw", "efa1", "rdma_read_wrs"),
])
def test_perftest(efa, program, profile, counter):
    fabric = efa(profile=profile, lenient=True)
    text = run_both_ends(fabric, [program, "-c", "SRD", "-F", "-x", 0, "-s", 4096, "-n", 200])
    assert re.search(r"^ 4096 +200 ", text, re.MULTILINE)
    assert statistic(fabric, 1, counter) == 200
    fabric.close()
    assert all("still alive" in line for line in re.findall("waived: .*", fabric.simulator.output))


@both_rdma_cores
@pytest.mark.parametrize("profile", ["efa0", "efa1", "efa3"])
def test_libfabric(efa, profile):
    if not shutil.which("test-sim-libfabric"):
        pytest.skip("built without libfabric")
    fabric = efa(profile=profile, faults=["reorder"])
    fabric.run(["test-sim-libfabric"], env={"FI_EFA_ENABLE_SHM_TRANSFER": "0"})
    assert statistic(fabric, 0, "rx_bytes") > 2 << 20 and statistic(fabric, 1, "rx_bytes") > 2 << 20
