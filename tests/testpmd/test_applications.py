# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""DPDK's own examples and tools, unmodified."""

import re
import shutil
import signal

import pytest

from harness import both_rdma_cores, run
from harness.examples import example
from harness.nodes import Node, wait_links
from harness.pcap import read_pcapng


def forward_through(fabric, program, arguments, ready):
    """Puts the program between two ports of ours, and checks the frames in both directions."""
    node = Node(fabric)
    a, b = node.open(0).start(), node.open(1).start()
    ports = fabric.port(0, f"peer={a.address}"), fabric.port(1, f"peer={b.address}")
    process = fabric.start([program, *fabric.eal(*ports, lcores=1), *arguments])
    process.expect(ready)
    wait_links(a, b)
    # These programs drop what tx_burst leaves, so little is in flight at a time.
    for total in range(250, 2001, 250):
        a.send({1: b.mac}, 250)
        b.send({2: a.mac}, 250)
        b.wait_received({1: total})
        a.wait_received({2: total})
    return process


@both_rdma_cores
def test_l2fwd(fabric):
    process = forward_through(fabric, example("l2fwd"),
                              ["--", "-p", "3", "-q", "2", "-P", "-T", "0", "--no-mac-updating"],
                              "entering main loop")
    process.signal(signal.SIGINT)
    process.wait()


@both_rdma_cores
def test_skeleton(fabric):
    assert forward_through(fabric, example("skeleton"), [], "forwarding packets").running


@pytest.fixture
def secondary_env(fabric):
    """
    These tools take no -d. They also need the mempool drivers that testpmd is linked with: DPDK
    numbers such drivers as they load, and both processes must agree on the numbers.
    """
    linked = run(["ldd", shutil.which("dpdk-testpmd")]).stdout
    libraries = [fabric.env.get("LD_PRELOAD"), fabric.env.get("EFA_PMD"),
                 *re.findall(r"=> (\S+/librte_mempool_\S+)", linked)]
    return {"LD_PRELOAD": " ".join(filter(None, libraries))}


@pytest.mark.secondary
def test_packet_capture_from_a_secondary_process(fabric, secondary_env, tmp_path):
    source = Node(fabric).open(1).start()
    testpmd = fabric.testpmd(fabric.port(0, f"peer={source.address}"), huge=True,
                             args=["--forward-mode=rxonly"])
    wait_links(source)
    testpmd.cmd("start")
    capture = tmp_path / "capture.pcapng"
    dumpcap = fabric.start(["dpdk-dumpcap", f"--file-prefix={testpmd.prefix}", "-i",
                            fabric.devices[0], "-c", 100, "-w", capture], env=secondary_env)
    dumpcap.expect("Packets captured")
    source.send({7: testpmd.info(0)["MAC address"]}, 100)
    dumpcap.wait()
    assert [(len(frame), frame[14], frame[18]) for frame in read_pcapng(capture)] == [
        (64, 7, seq) for seq in range(100)]

    # The secondary's exit has left the port alone.
    source.send({7: testpmd.info(0)["MAC address"]}, 100)
    testpmd.wait_xstat(0, "rx_good_packets", 200)


@pytest.mark.secondary
def test_proc_info_reads_a_running_port(fabric, secondary_env):
    testpmd = fabric.testpmd(*fabric.pair(), huge=True, args=["--forward-mode=rxonly"])
    testpmd.wait_link(0, 1)
    testpmd.cmd("start tx_first")
    testpmd.wait_xstat(1, "rx_good_packets", 32)
    output = fabric.run(["dpdk-proc-info", f"--file-prefix={testpmd.prefix}", "--", "-p", "2",
                         "--xstats", "--show-port"], env=secondary_env).stdout
    assert "rx_good_packets: 32" in output and "net_efa" in output
    testpmd.cmd("stop", "start tx_first")
    testpmd.wait_xstat(1, "rx_good_packets", 64)


@pytest.mark.secondary
def test_a_secondary_that_cannot_burst_fails_at_its_start(fabric):
    port = fabric.port(0, "datapath=verbs")
    primary = fabric.testpmd(port, huge=True)
    secondary = fabric.run(
        ["dpdk-testpmd", *fabric.eal(port, huge=True, prefix=primary.prefix, first_lcore=2),
         "--proc-type=secondary", "--", "--no-mlockall"], check=False, input="")
    # testpmd goes on after its own check has failed, and so ends with a signal.
    assert secondary.returncode != 0 and "greater than max_rx_queues" in secondary.stderr
    assert "rdma-core 59 or later" in secondary.stderr
