# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""The port under faults. README.md says which test answers which report from the field."""

import pytest

from harness import ROOT, both_rdma_cores, c_cases, free_port, run
from harness.fabric import rdma_core_version
from harness.nodes import Node


def on(datapath):
    return {"EFA_TEST_DEVARGS": f"datapath={datapath}"}


@pytest.mark.slow
@pytest.mark.simulator
@both_rdma_cores
@pytest.mark.parametrize("case", c_cases("test-failures"))
def test_failures(efa, rdma_core, case):
    # An old libefa allows no second try at destroying a queue, so that one lives until the close.
    fabric = efa(lenient="destroys" in case and rdma_core_version(rdma_core) < 50)
    fabric.run_case("test-failures", case, free_port(), timeout=300)


RING_CASES = ["completions_outlive_their_queue_pair", "frames_arrive_with_no_address_handle",
              "burst_exceeds_the_batch_limit"]


@pytest.mark.simulator
@pytest.mark.parametrize("case", c_cases("test-field", but=["other_ports_hold_all_queue_pairs"]))
def test_field(efa, case):
    efa(devices=3).run_case("test-field", case, free_port(), timeout=300)


@pytest.mark.simulator
@pytest.mark.parametrize("case", RING_CASES)
def test_field_through_verbs(fabric, case):
    fabric.run_case("test-field", case, env=on("verbs"))


def test_another_process_holds_all_queue_pairs(efa):
    fabric = efa(faults=["max-qp=4"])
    holders = [Node(fabric) for _ in range(4)]
    for holder in holders:
        holder.open(0)
    latecomer = fabric.start(["test-field", "other_ports_hold_all_queue_pairs"])
    for holder, refusal in zip(holders, ["probe", "start", "start"]):
        latecomer.expect(f"^{refusal} refused")
        holder.quit()
        latecomer.send("")
    latecomer.wait()


def test_device_bound_to_vfio_pci(efa):
    fabric = efa(faults=["vfio-pci=0"])
    result = fabric.run(["dpdk-testpmd", *fabric.eal(fabric.port(0)), "--", "--no-mlockall",
                         "--total-num-mbufs=2048"], check=False)
    line, = [line for line in result.stderr.splitlines() if "EFA:" in line]
    assert "vfio-pci" in line and "dpdk-devbind.py" in line


@pytest.mark.packaging
def test_build_finds_the_driver_headers_or_names_the_fix(tmp_path):
    result = run(["meson", "setup", tmp_path, ROOT], check=False)
    if result.returncode == 0:
        assert 'Has header "ethdev_driver.h" with dependency libdpdk: YES' in result.stdout
    else:
        assert "-Ddpdk_source=DIR" in result.stdout and "enable_driver_sdk" in result.stdout


@pytest.mark.simulator
@pytest.mark.parametrize("case", c_cases(
    "test-scenarios", but=["incast_receiver", "peer_restarts_leave_nothing_behind"]))
def test_scenario(fabric, case):
    fabric.run_case("test-scenarios", case)


@pytest.mark.simulator
def test_peer_restarts(fabric):
    """devtools/test.sh soak does 10,000."""
    fabric.run_case("test-scenarios", "peer_restarts_leave_nothing_behind", 100)


def test_incast(efa):
    senders, frames = 40, 2000
    fabric = efa(devices=3, faults=["reorder"], seed=1)
    receiver = fabric.start(["test-scenarios", "incast_receiver", senders, frames])
    address = receiver.expect(r"^address (\S+)\n")[1]
    nodes = [Node(fabric), Node(fabric)]
    ports = [nodes[i % 2].open(1 + i % 2, f"peer={address}").start(rxd=32) for i in range(senders)]
    for port in ports:
        port.wait_peers(1)
    for flow, port in enumerate(ports):
        port.send({flow: "02:00:00:00:00:01"}, frames)
    receiver.wait()
    for node in nodes:
        node.quit()


@pytest.mark.parametrize("seed, datapath", [(1, "auto"), (2, "verbs")])
@pytest.mark.parametrize("case", c_cases("test-properties"))
def test_property(efa, case, seed, datapath):
    efa(faults=["reorder=0"], seed=seed).run_case(
        "test-properties", case, seed, f"datapath={datapath}",
        env=on(datapath) | {"EFA_TEST_EAL": "--no-huge -m 256 --no-shconf --no-telemetry"})
