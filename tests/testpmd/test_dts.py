# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""Mirrors of DPDK's DTS suites, whose names the tests bear. Port 0 generates; port 1 is tested."""

import re

import pytest

from harness import both_rdma_cores, wait_for

BURST = 32
OTHER_MAC = "02:00:00:00:55:55"
JUMBO = ["--mbuf-size=9216"]


class Rig:
    """Both ports in one testpmd, which only sends when told to, and otherwise receives."""

    def __init__(self, fabric, *args, mbufs=16384):
        self.testpmd = fabric.testpmd(*fabric.pair(), mbufs=mbufs, args=[
            "--forward-mode=rxonly", "--port-topology=loop", "--rxd=256", "--txd=256", *args])
        self.cmd = self.testpmd.cmd
        self.testpmd.wait_link(0, 1)
        self.mac = self.testpmd.info(1)["MAC address"]

    def restart(self, *commands):
        self.cmd("port stop all", *commands, "port start all")
        self.testpmd.wait_link(0, 1)

    def offer(self, length=64, mac=None, streams=1):
        """Send a burst on each stream. Returns port 1's xstats once every frame is accounted."""
        self.cmd("clear port xstats all", f"set txpkts {length}",
                 f"set eth-peer 0 {mac or self.mac}", "start tx_first")

        def accounted():
            tx, rx = self.testpmd.xstats(0), self.testpmd.xstats(1)
            total = tx["tx_errors"] + rx["rx_good_packets"] + rx["rx_drop_filtered_packets"]
            assert total <= BURST * streams
            return total == BURST * streams and rx

        xstats = wait_for(accounted, "every frame to be received or counted")
        self.cmd("stop")
        return xstats

    def passes(self, length=64, mac=None):
        xstats = self.offer(length, mac)
        assert (xstats["rx_good_packets"], xstats["rx_good_bytes"]) in [
            (0, 0), (BURST, BURST * length)]
        return xstats["rx_good_packets"] != 0

    def per_queue(self, queues):
        xstats = self.offer(streams=queues)
        return [xstats[f"rx_q{queue}_packets"] for queue in range(queues)]


@both_rdma_cores
def test_smoke_tests(fabric):
    testpmd = fabric.testpmd(fabric.port(0), fabric.port(1))
    for port in 0, 1:
        info = testpmd.info(port)
        assert (info["Device name"], info["Driver name"]) == (fabric.devices[port], "net_efa")
        assert info["Link status"] == "down"
    assert testpmd.info(0)["MAC address"] != testpmd.info(1)["MAC address"]


@pytest.mark.simulator
def test_blocklist(fabric):
    """Only a device that is named becomes a port."""
    for options, names in [([], []), (["-b", fabric.devices[0]], []),
                           (["-a", fabric.devices[1]], [fabric.devices[1]])]:
        eal = [word for word in fabric.eal(options) if word != "--no-pci"]
        result = fabric.run(["dpdk-testpmd", *eal, "--", "-i", "--total-num-mbufs=4096",
                             "--no-mlockall"], input="show port summary all\nquit\n")
        assert re.findall(r"(\S+) +net_efa ", result.stdout) == names


@pytest.mark.parametrize("profile, speed", [("efa1", "100 Gbps"), ("efa2", "200 Gbps"),
                                            ("efa3", "400 Gbps")])
def test_speed_capabilities(efa, profile, speed):
    info = Rig(efa(profile=profile)).testpmd.info(1)
    # DPDK 22.11 has no name for 400 Gbps.
    assert info["Link speed"] == speed or (speed, info["Link speed"]) == ("400 Gbps", "Invalid")
    assert info["Link duplex"] == "full-duplex"


@both_rdma_cores
def test_port_control(fabric):
    rig = Rig(fabric)
    rig.cmd("port stop 1")
    rig.testpmd.wait_link(0, 1, up=False)
    rig.cmd("port start 1")
    rig.testpmd.wait_link(0, 1)
    assert rig.passes()
    rig.restart("port reset 1")
    assert rig.passes()
    rig.cmd("port stop all", "port close all")
    assert "Number of available ports: 0" in rig.cmd("show port summary all")


def test_hot_plug(fabric):
    left, right = fabric.pair()
    testpmd = fabric.testpmd(left, args=["--forward-mode=rxonly"])
    for _ in range(2):
        testpmd.cmd(f"port attach {right[1]}", "port start 1")
        testpmd.wait_link(0, 1)
        testpmd.cmd("start tx_first")
        testpmd.wait_xstat(1, "rx_good_packets", BURST)
        testpmd.cmd("stop", "port stop 1", "port detach 1")
        assert "Number of available ports: 1" in testpmd.cmd("show port summary all")
        testpmd.wait_link(0, up=False)


@pytest.mark.simulator
def test_testpmd_detaches_a_removed_device(fabric):
    rig = Rig(fabric)
    assert rig.passes()
    # While it forwards, so that the thread that stops the port has also waited for the lcore.
    rig.cmd("start")
    fabric.run(["efa-sim", "ctl", "unplug=1,surprise"])
    wait_for(lambda: "Device is detached" in rig.testpmd.output, "the removal event")
    assert "Number of available ports: 1" in rig.cmd("show port summary all")


def test_port_restart_config_persistency(fabric):
    rig = Rig(fabric)
    rig.cmd("port stop all", "port config mtu 1 1000", "port start all",
            f"mac_addr set 1 {OTHER_MAC}", "set promisc 1 off", "set allmulti 1 on")
    rig.testpmd.wait_link(0, 1)
    before = rig.testpmd.info(1)
    assert (before["MTU"], before["MAC address"]) == ("1000", OTHER_MAC)
    rig.cmd("port stop all", "port start all")
    rig.testpmd.wait_link(0, 1)
    assert rig.testpmd.info(1) == before
    assert rig.passes(1014, OTHER_MAC) and rig.passes(mac="01:00:5E:00:00:01")
    assert not rig.passes(1023, OTHER_MAC) and not rig.passes(mac=rig.mac)


def test_port_stats(fabric):
    rig = Rig(fabric)
    for length in 100, 1500:
        rig.offer(length)
        for port in 0, 1:
            wait_for(lambda: rig.testpmd.stats(port)["tx_packets"] == BURST, "the burst")
        assert rig.testpmd.stats(0)["tx_bytes"] == BURST * length
        assert rig.testpmd.stats(1) == {
            "rx_packets": BURST, "rx_bytes": BURST * length, "rx_missed": 0, "rx_errors": 0,
            "rx_nombuf": 0, "tx_packets": BURST, "tx_bytes": BURST * length, "tx_errors": 0}
    rig.cmd("clear port stats all")
    assert set(rig.testpmd.stats(1).values()) == {0}


@both_rdma_cores
def test_mtu(fabric):
    rig = Rig(fabric, *JUMBO, mbufs=4096)
    largest = int(rig.testpmd.info(1)["Maximum configurable length of RX packet"]) - 14
    for mtu in 2400, 4800, min(9000, largest), 1500:
        rig.restart(f"port config mtu 0 {mtu}", f"port config mtu 1 {mtu}")
        assert rig.testpmd.info(1)["MTU"] == str(mtu)
        assert rig.passes(mtu + 14 - 9) and rig.passes(mtu + 14)
        assert not rig.passes(mtu + 14 + 9)
    rig.restart(f"port config mtu 1 {largest + 1}")
    assert rig.testpmd.info(1)["MTU"] == "1500"


@both_rdma_cores
def test_buffer_scatter(fabric):
    rig = Rig(fabric, "--mbuf-size=2176", "--max-pkt-len=6000", "--enable-scatter",
              "--tx-offloads=0x8000")
    for excess in -1, 0, 1, 4, 5:
        xstats = rig.offer(f"1024,{1024 + excess}")
        assert xstats["rx_good_bytes"] == BURST * (2048 + excess)


def test_queue_toggle(fabric):
    rig = Rig(fabric, "--rxq=2", "--txq=2", "--disable-rss")
    assert rig.per_queue(2) == [BURST, BURST]
    rig.cmd("port 1 rxq 1 stop")
    assert "Rx queue state: stopped" in rig.cmd("show rxq info 1 1")
    assert rig.per_queue(2) == [BURST, 0]
    rig.cmd("port 1 rxq 1 start")
    assert rig.per_queue(2) == [BURST, BURST]

    rig.cmd("port stop all", "port 1 rxq 0 deferred_start on", "port 0 txq 1 deferred_start on",
            "port start all")
    assert not rig.testpmd.link_up(0), "no started Tx queue feeds a started Rx queue"
    assert "Rx queue state: stopped" in rig.cmd("show rxq info 1 0")
    assert "Tx queue state: stopped" in rig.cmd("show txq info 0 1")
    rig.cmd("port 0 txq 1 start")
    rig.testpmd.wait_link(0)
    assert rig.per_queue(2) == [0, BURST]
    rig.cmd("port 1 rxq 0 start")
    assert rig.per_queue(2) == [BURST, BURST]


def test_dynamic_queue_conf(fabric):
    rig = Rig(fabric, "--rxq=4", "--txq=4", "--disable-rss")
    rig.cmd("port 1 rxq 2 stop", "port 0 txq 3 stop",
            "port config 1 rxq 2 ring_size 512", "port config 0 txq 3 ring_size 128",
            "port 1 rxq 2 setup", "port 0 txq 3 setup", "port 0 txq 3 start")
    assert rig.per_queue(4) == [BURST, BURST, 0, BURST]
    rig.cmd("port 1 rxq 2 start")
    assert "Number of RXDs: 512" in rig.cmd("show rxq info 1 2")
    assert "Number of TXDs: 128" in rig.cmd("show txq info 0 3")
    assert rig.per_queue(4) == [BURST] * 4


def test_rx_tx_offload(fabric):
    rig = Rig(fabric)
    for switch, commands in [
        (False, ["port config 0 tx_offload mbuf_fast_free off"]),
        (True, ["port 0 txq 0 tx_offload mbuf_fast_free on"]),
        (False, ["port 0 txq 0 tx_offload mbuf_fast_free off"]),
        (True, ["port config 0 tx_offload mbuf_fast_free on"]),
    ]:
        rig.restart(*commands)
        assert ("MBUF_FAST_FREE" in rig.cmd("show port 0 tx_offload configuration")) == switch
        assert rig.passes() and rig.passes()


def test_promisc_support_and_dynamic_config(fabric):
    rig = Rig(fabric)
    group = "01:00:5E:00:00:01"
    assert rig.passes(mac=OTHER_MAC)
    rig.cmd("set promisc 1 off")
    assert rig.passes() and rig.passes(mac="FF:FF:FF:FF:FF:FF")
    assert not rig.passes(mac=OTHER_MAC)
    rig.cmd("set allmulti 1 on")
    assert rig.passes(mac=group) and not rig.passes(mac=OTHER_MAC)
    rig.cmd("set allmulti 1 off")
    assert not rig.passes(mac=group)
    rig.cmd("set promisc 1 on")
    assert rig.passes(mac=OTHER_MAC)


def test_mac_filter(fabric):
    rig = Rig(fabric)
    group = "01:00:5E:00:00:01"
    rig.cmd("set promisc 1 off", "set allmulti 1 off", f"mac_addr add 1 {OTHER_MAC}",
            f"mcast_addr add 1 {group}")
    assert rig.passes(mac=OTHER_MAC) and rig.passes(mac=group)
    rig.cmd(f"mac_addr remove 1 {OTHER_MAC}", f"mcast_addr remove 1 {group}")
    assert not rig.passes(mac=OTHER_MAC) and not rig.passes(mac=group)
    assert "error" in rig.cmd("mac_addr add 1 00:00:00:00:00:00")
    assert "error" in rig.cmd(f"mac_addr remove 1 {rig.mac}")
    assert rig.passes()


def test_rss(fabric):
    """The flows differ in their addresses or in their UDP ports, by testpmd's release."""
    rig = Rig(fabric, "--rxq=4", "--txq=4", "--txonly-multi-flow", "--rss-udp")
    assert all(rig.per_queue(4))
    rig.cmd("port config 1 rss-hash-key ipv4 " + "00" * 40)
    assert "00" * 40 in rig.cmd("show port 1 rss-hash key")
    assert rig.per_queue(4) == [4 * BURST, 0, 0, 0]
    rig.cmd("port config 1 rss reta (0,2)")
    assert rig.per_queue(4) == [0, 0, 4 * BURST, 0]
