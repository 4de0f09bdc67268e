# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""efa-sim as a command, and what it shows in sysfs and over netlink."""

import ctypes
import json
import os
import shutil
import signal
from pathlib import Path

import pytest

from harness import Process, both_rdma_cores, run, wait_for

pytestmark = pytest.mark.simulator

DEVICE = "hw_counters"
PORT = "ports/1/hw_counters"


def ibdev(fabric, index=0):
    return Path(fabric.env["SYSFS_PATH"], f"class/infiniband/efa_{index}")


def names(fabric, folder):
    return set(os.listdir(ibdev(fabric) / folder)) - {"lifespan"}


def read(fabric, name, index=0, **options):
    return fabric.run(["cat", ibdev(fabric, index) / PORT / name], **options)


def netlink_counters(fabric):
    if not shutil.which("rdma"):
        pytest.skip("needs iproute2's rdma")
    return json.loads(fabric.run(["rdma", "-j", "statistic", "show", "link", "efa_0/1"]).stdout)[0]


@pytest.mark.parametrize("script, status", [("exit 0", 0), ("exit 3", 3), ("kill -9 $$", 137)])
def test_exit_status(script, status):
    assert run(["efa-sim", "--", "sh", "-c", script], check=False).returncode == status


def test_missing_command():
    result = run(["efa-sim", "--", "no-such-program"], check=False)
    assert result.returncode == 127 and "no-such-program" in result.stderr


def test_streams_pass_and_nothing_is_left():
    result = run(["efa-sim", "--", "sh", "-c", 'cat; echo "$EFA_SIM"'], input="hello\n")
    greeting, control = result.stdout.split()
    assert (greeting, result.stderr) == ("hello", "")
    assert not Path(control).parent.exists()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGUSR1])
def test_signals_pass(number):
    script = f"trap 'exit 9' {number.value}; echo ready; while :; do sleep 0.01; done"
    process = Process(["efa-sim", "--", "env", "--default-signal", "sh", "-c", script])
    try:
        process.expect("ready")
        process.signal(number)
        assert process.wait(check=False) == 9
    finally:
        process.kill()


def test_a_second_sigchld_does_not_undo_the_end():
    def is_in_state(pid, state):
        return f"State:\t{state}" in Path(f"/proc/{pid}/status").read_text()

    process = Process(["efa-sim", "--", "sh", "-c", "echo pid $$.; cat; exit 3"])
    try:
        command = process.expect(r"pid (\d+)\.")[1]
        process.signal(signal.SIGSTOP)
        wait_for(lambda: is_in_state(process.pid, "T"), "the simulator to stop")
        process.close_stdin()
        wait_for(lambda: is_in_state(command, "Z"), "the command to end")
        # A signal to the thread does not merge with the one that is pending for the process.
        assert ctypes.CDLL(None).tgkill(process.pid, process.pid, signal.SIGCHLD) == 0
        process.signal(signal.SIGCONT)
        assert process.wait(check=False) == 3
    finally:
        process.kill()


@pytest.mark.parametrize("options, message", [
    ("--devices 201", "not a number from 0 to 200"),
    ("--devices -1", "not a number"),
    ("--seed x", "not a number"),
    ("--profile efa9", "efa0, efa0-read, efa1-read, efa1, efa2 or efa3"),
    ("--fault nonsense", "no such fault"),
    ("--fault memlock", "needs a value"),
    ("--fault memlock=99999999999999999999", "not a number"),
    ("--fault reorder,fast", "unknown or repeated key 'fast'"),
    ("--fault inject=1,skip=1,skip=2", "unknown or repeated key 'skip'"),
    ("--fault inject=1,op=fly", "send, read or write"),
    ("--fault pause=2", "there is no device 2"),
    ("--fault unplug", "needs a device"),
    ("--fault max-qp=0", "from 1 to"),
    ("--fault fail-command=1,name=fly", "no command 'fly'"),
    ("--fault hw-counter-missing=fly", "a counter's name"),
])
def test_bad_options(options, message):
    result = run(["efa-sim", *options.split(), "--", "echo", "ran"], check=False)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr


def test_ctl_says_what_is_wrong(fabric):
    assert "no such queue pair" in fabric.run(["efa-sim", "ctl", "qp-error"], check=False).stderr
    outside = run(["env", "-u", "EFA_SIM", "efa-sim", "ctl", "objects"], check=False)
    assert outside.returncode == 1 and "inside efa-sim" in outside.stderr


def test_memlock_is_the_commands_limit():
    result = run(["efa-sim", "--fault", "memlock=32K", "--", "sh", "-c", "ulimit -l"])
    assert result.stdout == "32\n"


@both_rdma_cores
def test_many_devices(efa):
    fabric = efa(devices=200)
    assert fabric.run(["ibv_devinfo"]).stdout.count("PORT_ACTIVE") == 200
    assert (ibdev(fabric, 26) / "device").resolve().name == "0000:01:00.0"


def test_pci_tree_and_vfio(efa):
    fabric = efa(profile="efa1", faults=["vfio-pci=1"])
    pci = Path(fabric.env["SYSFS_PCI_DEVICES"])
    assert (pci / "0000:00:06.0/device").read_text() == "0xefa1\n"
    assert (ibdev(fabric) / "device").resolve() == (pci / "0000:00:06.0").resolve()
    drivers = [(pci / name / "driver").resolve().name for name in fabric.devices]
    assert drivers == ["efa", "vfio-pci"]
    assert "efa_1" not in fabric.run(["ibv_devices"]).stdout


@both_rdma_cores
def test_without_netlink_devices_are_found_by_pci_id(efa):
    assert "efa_1" in efa(profile="efa1", faults=["no-netlink"]).run(["ibv_devices"]).stdout
    fabric = efa(faults=["no-netlink"])
    assert ("efa_1" in fabric.run(["ibv_devices"]).stdout) == (fabric.rdma_core >= 53)


def test_counters_move(fabric):
    assert (len(names(fabric, DEVICE)), len(names(fabric, PORT))) == (12, 22)
    assert read(fabric, "send_wrs").stdout == "0\n"
    fabric.run_case("test-sim-traffic", "sends_arrive_whole")
    wait_for(lambda: read(fabric, "send_wrs").stdout == "5\n", "the cache to expire")
    assert read(fabric, "rx_pkts", index=1).stdout == "5\n"
    assert read(fabric, "rx_pkts").stdout == "0\n"


def test_an_open_counter_file_moves(efa):
    fabric = efa(faults=["lifespan=0"])
    script = """
import os, subprocess, sys
fd = os.open(sys.argv[1], os.O_RDONLY)
print(int(os.read(fd, 32)))
subprocess.check_call(["test-sim-traffic", "sends_arrive_whole"])
print(int(os.pread(fd, 32, 0)))
"""
    result = fabric.run(["/usr/bin/python3", "-c", script, ibdev(fabric) / PORT / "send_wrs"])
    assert result.stdout.split() == ["0", "5"]


def test_lifespan_caches_files_but_not_netlink(efa):
    fabric = efa(faults=["lifespan=10000"])
    before = fabric.run(["sh", "-c", 'cat "$0"; test-sim-traffic sends_arrive_whole; cat "$0"',
                         ibdev(fabric) / PORT / "send_wrs"])
    assert before.stdout.split() == ["0", "0"]
    assert netlink_counters(fabric)["send_wrs"] == 5


def test_layouts(fabric):
    device, port = names(fabric, DEVICE), names(fabric, PORT)
    fabric.run(["efa-sim", "ctl", "hw-counters=extra"])
    assert names(fabric, DEVICE) > device and names(fabric, PORT) > port
    fabric.run(["efa-sim", "ctl", "hw-counters=old"])
    old = names(fabric, DEVICE) | names(fabric, PORT)
    assert names(fabric, DEVICE) < device and names(fabric, PORT) < port
    fabric.run(["efa-sim", "ctl", "hw-counters=doubled"])
    assert names(fabric, DEVICE) == names(fabric, PORT) == old
    fabric.run(["efa-sim", "ctl", "hw-counters=hidden"])
    assert not (ibdev(fabric) / DEVICE).exists() and not (ibdev(fabric) / PORT).exists()
    assert port < set(netlink_counters(fabric))


def test_bad_counter_files(efa):
    fabric = efa(faults=["hw-counter-missing=tx_pkts", "hw-counter-unreadable=rx_pkts",
                         "hw-counter-garbage=rx_drops"])
    assert "tx_pkts" not in names(fabric, PORT)
    assert "Input/output error" in read(fabric, "rx_pkts", check=False, env={"LC_ALL": "C"}).stderr
    assert not read(fabric, "rx_drops").stdout.strip().isdigit()
    assert read(fabric, "tx_bytes").stdout == "0\n"
