# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""The plugin on the kernel driver: what no stand-in for the kernel can show."""

import contextlib
import json
import os
import re
import resource
import signal
import subprocess
from pathlib import Path

import pytest

from census import counter_folders, objects, pci_folder, read_counters
from harness import ROOT, Testpmd, unique_prefix, wait_for
from harness.host import free_hugepage_megabytes

SMALL = {"memory": 128, "mbufs": 4096}
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
EFA_DRIVER = Path("/sys/bus/pci/drivers/efa")


@pytest.fixture(autouse=True)
def adapters_end_empty():
    yield
    for device in os.environ["EFA_TEST_DEVICES"].split(","):
        wait_for(lambda: not objects(device), f"{device} to hold no object")


def start_testpmd(fabric, wrapper, *ports):
    """Like fabric.testpmd(), under a command that changes its user or its namespace."""
    prefix = unique_prefix()
    return Testpmd([*wrapper, "dpdk-testpmd", *fabric.eal(*ports, memory=128, prefix=prefix), "--",
                    "-i", "--no-flush-rx", "--no-mlockall", "--total-num-mbufs=4096"],
                   env=fabric.env, prefix=prefix)


def wait_received(testpmd, port, frames):
    """Reads the basic statistics, since each reading of xstats costs admin commands."""
    wait_for(lambda: testpmd.stats(port)["rx_packets"] >= frames, f"{frames} frames")


def circulate(testpmd, frames=500):
    """Forwards between ports 0 and 1, then drains them. Returns the xstats of both."""
    testpmd.wait_link(0, 1)
    testpmd.cmd("start tx_first")
    for port in 0, 1:
        wait_received(testpmd, port, frames)
    testpmd.cmd("stop", "set fwd rxonly", "start")
    wait_for(lambda: all(testpmd.stats(port)["tx_packets"] == testpmd.stats(1 - port)["rx_packets"]
                         for port in (0, 1)), "every frame to arrive")
    testpmd.cmd("stop", "set fwd io")
    xstats = testpmd.xstats(0), testpmd.xstats(1)
    assert not any(port[name] for port in xstats for name in ("rx_errors", "tx_errors"))
    return xstats


@pytest.mark.parametrize("rdma_core, datapath",
                         [("latest", "direct"), ("latest", "verbs"), ("system", "verbs")],
                         indirect=["rdma_core"])
def test_testpmd_forwards(fabric, datapath):
    testpmd = fabric.testpmd(*fabric.pair(f"datapath={datapath},pack=0"), **SMALL)
    # Several laps of every ring.
    for xstats in circulate(testpmd, 3000):
        assert xstats["dev_send_wrs"] >= xstats["tx_good_packets"] >= 3000


@pytest.mark.parametrize("datapath", ["direct", "verbs"])
def test_testpmd_forwards_packs(fabric, datapath):
    testpmd = fabric.testpmd(*fabric.pair(f"datapath={datapath}"), **SMALL)
    for xstats in circulate(testpmd, 3000):
        assert xstats["tx_good_packets"] > xstats["tx_messages"] > 0
        assert xstats["dev_send_wrs"] >= xstats["tx_messages"]


def test_latency_run(fabric):
    result = fabric.run(["dpdk-test-efa", *fabric.eal(fabric.port(0), fabric.port(1), memory=256),
                         "--", "lat", "--size", 64, "--iters", 200, "--json"])
    row, = (json.loads(line) for line in result.stdout.splitlines() if line.startswith("{"))
    assert (row["samples"], row["lost"], row["simulated"]) == (200, 0, True)
    assert 0 < row["min_ns"] <= row["p50_ns"] <= row["max_ns"]


def check_between_readings(testpmd, port, folders):
    circulate(testpmd)
    before = read_counters(*folders)
    xstats = testpmd.xstats(port)
    after = read_counters(*folders)

    assert {name for name in xstats if name.startswith("dev_")} == set(before)
    for name in before:
        assert before[name] <= xstats[name] <= after[name], name
    assert xstats["dev_send_wrs"] >= xstats["tx_messages"] > 0


def test_xstats_are_the_kernels_counters(fabric):
    testpmd = fabric.testpmd(*fabric.pair(), **SMALL)
    check_between_readings(testpmd, 1, counter_folders(fabric.devices[1]))


def test_port_counters_in_a_network_namespace(fabric):
    """As in a container: the namespace has its own sysfs, in which the kernel hides counters."""
    device_folder, port_folder = counter_folders(fabric.devices[1])
    enter = (f"mount -t sysfs sysfs /sys && ip link set lo up && test -d {device_folder.parent} && "
             f'test ! -e {device_folder} && test ! -e {port_folder} && exec "$@"')
    testpmd = start_testpmd(fabric, ["unshare", "--net", "--mount", "sh", "-c", enter, "sh"],
                            *fabric.pair())
    try:
        testpmd.ready()
        check_between_readings(testpmd, 1, [port_folder])
        testpmd.quit()
    finally:
        testpmd.kill()
        testpmd.show()


@pytest.fixture
def as_nobody(fabric):
    """Starts testpmd as an ordinary user with a memlock limit."""
    # Only the guest's overlay sees these changes.
    for name in "EFA_BUILD_DIR", "EFA_RDMA_LATEST":
        for folder in Path(fabric.env.get(name) or "/").parents:
            folder.chmod(folder.stat().st_mode | 0o005)
    os.chown(fabric.env["RUNTIME_DIRECTORY"], 65534, 65534)
    started = []

    def start(limit):
        started.append(start_testpmd(fabric, ["prlimit", f"--memlock={limit}", *NOBODY],
                                     *fabric.pair()))
        return started[-1]

    yield start
    for testpmd in started:
        testpmd.kill()
        testpmd.show()


@pytest.mark.parametrize("limit", [64 << 10, 8 << 20], ids=["64K", "8M"])
def test_low_memlock_limit_is_named(as_nobody, limit):
    testpmd = as_nobody(limit)
    testpmd.expect(r"memlock limit")
    testpmd.close_stdin()
    assert testpmd.wait(check=False) >= 0, "testpmd crashed"


def test_ordinary_user_forwards(as_nobody):
    testpmd = as_nobody(256 << 20)
    testpmd.ready()
    assert resource.prlimit(testpmd.pid, resource.RLIMIT_MEMLOCK)[1] == 256 << 20
    assert re.search(r"CapEff:\s+0+\n", Path(f"/proc/{testpmd.pid}/status").read_text())
    circulate(testpmd)
    testpmd.quit()


@pytest.mark.hugepages
def test_forwards_from_hugepages(fabric):
    before = free_hugepage_megabytes()
    testpmd = fabric.testpmd(*fabric.pair(), huge=True, mbufs=4096)
    circulate(testpmd)
    assert free_hugepage_megabytes() < before
    testpmd.quit()


def test_kill_under_traffic_leaves_no_object(fabric):
    left, right = fabric.pair()
    survivor = fabric.testpmd(left, args=["--forward-mode=macswap"], **SMALL)
    victim = fabric.testpmd(right, args=["--forward-mode=macswap"], **SMALL)
    survivor.wait_link(0)
    victim.wait_link(0)
    survivor.cmd("start")
    victim.cmd("start tx_first")
    wait_received(victim, 0, 200)
    assert set(objects(fabric.devices[1])) == {"uar", "pd", "mr", "ah", "cq", "qp", "counter"}

    victim.signal(signal.SIGKILL)
    assert victim.wait(check=False) == -signal.SIGKILL
    wait_for(lambda: not objects(fabric.devices[1]), "the kernel to destroy the victim's objects")
    survivor.wait_link(0, up=False)

    successor = fabric.testpmd(right, args=["--forward-mode=macswap"], **SMALL)
    survivor.wait_link(0)
    successor.wait_link(0)
    successor.cmd("start tx_first")
    wait_received(successor, 0, 200)


@contextlib.contextmanager
def unbinding(testpmd, device):
    """Yields the process that unbinds, once the device's node is gone. Binds again at the end."""
    node = Path("/dev/infiniband") / os.listdir(pci_folder(device) / "infiniband_verbs")[0]
    testpmd.wait_link(0, 1)
    testpmd.cmd("start tx_first")
    wait_received(testpmd, 1, 100)
    unbind = subprocess.Popen(["sh", "-c", f"echo {device} >{EFA_DRIVER}/unbind"])
    try:
        wait_for(lambda: not node.exists(), "the device node to go")
        yield unbind
    finally:
        testpmd.kill()
        unbind.wait()
        (EFA_DRIVER / "bind").write_text(device)


def test_unbind_raises_the_removal_event(fabric):
    """testpmd closes the port at that event."""
    testpmd = fabric.testpmd(*fabric.pair(), **SMALL)
    with unbinding(testpmd, fabric.devices[1]) as unbind:
        testpmd.expect("Port 1: device removal event")
        wait_for(lambda: unbind.poll() == 0, "unbinding to end")
        assert not objects(fabric.devices[1])
        testpmd.expect("Port 1 is closed")
        testpmd.wait_link(0, up=False)
        testpmd.quit()

        eal = fabric.eal(fabric.port(1), memory=64)
        refused = fabric.run(["dpdk-test-efa", *eal, "--", "info"], check=False)
        assert refused.returncode > 0 and "no kernel driver is bound" in refused.stdout


def test_unbind_waits_for_the_port_to_close(fabric):
    """The efa driver cannot take a device from its users, so it only removes the node."""
    testpmd = fabric.testpmd(*fabric.pair(), args=["--no-rmv-interrupt"], **SMALL)
    with unbinding(testpmd, fabric.devices[1]) as unbind:
        testpmd.expect("has been removed")
        assert unbind.poll() is None and objects(fabric.devices[1])
        testpmd.quit()
        assert "removal event" not in testpmd.output
        wait_for(lambda: unbind.poll() == 0, "unbinding to end")


def test_renaming_the_device_is_no_removal(fabric):
    testpmd = fabric.testpmd(*fabric.pair(), **SMALL)
    testpmd.wait_link(0, 1)
    name = fabric.ibdev(1)
    fabric.run(["rdma", "dev", "set", name, "name", "renamed"])
    try:
        # Each health check asks the device about its queue pairs.
        commands = Path("/sys/class/infiniband/renamed/hw_counters/submitted_cmds")
        before = int(commands.read_text())
        wait_for(lambda: int(commands.read_text()) >= before + 6 or "removed" in testpmd.output,
                 "two health checks")
        assert "removed" not in testpmd.output and testpmd.link_up(1)
    finally:
        fabric.run(["rdma", "dev", "set", "renamed", "name", name])


def test_hardware_suite(fabric, tmp_path):
    """Two ports on one device, as on a machine with one EFA."""
    report = tmp_path / "report.txt"
    result = fabric.run([ROOT / "devtools/test.sh", "hardware", "--device", fabric.devices[1],
                         "--report", report, ROOT / "tests/tool/test_tool_on_efa.py",
                         "-m", "datapath"], timeout=600)
    verdict = result.stdout.splitlines()[-1]
    assert re.fullmatch(r"[1-9]\d* passed, 0 failed, \d+ skipped", verdict)
    text = report.read_text()
    assert text.endswith(verdict + "\n") and "exit status" not in text
    assert "hca_id:\tefa_1" in text and "IB device registered" in text
    before, after = map(int, re.findall(r"/send_wrs:(\d+)", text))
    assert after > before
