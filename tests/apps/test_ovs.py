# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""Debian's Open vSwitch on three hosts, set up by the commands of the manual."""

import os
import re
import signal
from pathlib import Path

import pytest

from harness import manual, unique_prefix, wait_for

pytestmark = pytest.mark.hugepages(1536)

PAGE = "doc/applications.rst"
STREAM_FRAMES = 4000
# More than a hung bystander's Rx ring of 2048 and the sender's share could hide, in full packs.
OVERFLOW_BYTES = 3000 * 9000


class Switch:
    """A host whose kernel is on the bridge's own interface."""

    def __init__(self, fabric, host, peers, mtu, tso):
        if "EFA_OVS" not in os.environ:
            pytest.skip("`devtools/test.sh apps` fetches Open vSwitch")
        packages = Path(os.environ["EFA_OVS"], "usr")
        folder = peers.parent / str(host.number)
        folder.mkdir()
        self.fabric, self.host = fabric, host
        self.address = f"192.0.2.{host.number}"
        self.env = {f"OVS_{kind}DIR": str(folder) for kind in ("RUN", "DB", "LOG", "SYSCONF")} | {
            "PATH": f"{packages}/bin:{packages}/sbin:{fabric.env['PATH']}",
            # A peer that holds another up then does so for good, and not for a time to measure.
            "DPDK_EFA_ARGS": "stall_timeout_ms=3600000,peer_timeout_ms=3600000",
        }
        self.changes = {
            "0000:00:06.0": fabric.devices[host.number - 1],
            "192.0.2.1": self.address,
            "/etc/efa-peers": str(peers),
            "mtu_request=9000": f"mtu_request={mtu}",
            "tso-enable=true": f"tso-enable={str(tso).lower()}",
        }
        cpus = sorted(os.sched_getaffinity(0))
        plugin = f"-d {fabric.env['EFA_PMD']}" if fabric.env.get("EFA_PMD") else ""

        schema = packages / "share/openvswitch/vswitch.ovsschema"
        self.sh(f"ovsdb-tool create {folder}/conf.db {schema}")
        self.start("ovsdb-server", f"--remote=punix:{folder}/db.sock")
        self.sh("ovs-vsctl --retry --no-wait init -- set Open_vSwitch . "
                f"other_config:pmd-cpu-mask={1 << cpus[host.number % len(cpus)]:x} "
                "other_config:pmd-maxsleep=100 "
                f"other_config:dpdk-extra='\"{plugin} --file-prefix {unique_prefix()}\"'")
        self.type_block("dpdk-init")
        self.daemon = self.start(packages / "lib/openvswitch-switch-dpdk/ovs-vswitchd-dpdk",
                                 f"--unixctl={folder}/control")
        self.type_block("add-br")
        assert self.interface("error") == "[]"

    def start(self, *command):
        with self.host.entered():
            return self.fabric.start(command, env=self.env)

    def sh(self, command):
        with self.host.entered():
            return self.fabric.run(["sh", "-ec", command], env=self.env).stdout.strip()

    def control(self, command):
        self.sh(f"ovs-appctl -t $OVS_RUNDIR/control {command}")

    def type_block(self, words):
        text = manual.block_with(PAGE, words)
        for old, new in self.changes.items():
            text = text.replace(old, new)
        self.sh(text)

    def interface(self, column):
        return self.sh(f"ovs-vsctl get Interface efa0 {column}")

    def frames(self, port, way):
        return int(re.search(rf"{way} pkts=(\d+)", self.sh(f"ovs-ofctl dump-ports br0 {port}"))[1])

    def count_tcp(self):
        self.sh("ovs-ofctl add-flow br0 priority=1,in_port=efa0,tcp,actions=normal")

    def tcp_frames(self):
        """Those that have come from EFA since count_tcp()."""
        self.control("revalidator/purge")
        return int(re.search(r"n_packets=(\d+)", self.sh("ovs-ofctl dump-flows br0 tcp"))[1])

    def reach(self, other):
        self.host.reach(other.host, other.address)

    def connect(self, other):
        return self.host.connect(other.host, other.address)


@pytest.mark.parametrize("mtu, tso", [(1500, False), (9000, False), (1500, True), (9000, True)],
                         ids=["plain", "jumbo", "tso", "jumbo-tso"])
def test_three_switches(fabric, network, tmp_path_factory, mtu, tso):
    hosts = [network.host() for _ in range(3)]
    # A short name: sockets lie below it, and DPDK hot plugs only 127 characters of arguments.
    peers = tmp_path_factory.mktemp("o") / "peers"
    peers.write_text("".join(f"{host.address}:7600\n" for host in hosts))
    a, b, bystander = switches = [Switch(fabric, host, peers, mtu, tso) for host in hosts]
    for near, far in (a, b), (b, bystander), (bystander, a):
        near.reach(far)
    for switch in switches:
        wait_for(lambda: f"mtu {mtu} " in switch.host.ip("link show br0"), "the bridge's MTU")
    size = STREAM_FRAMES * mtu

    bystander.count_tcp()
    connection = a.connect(b)
    connection.carry(size)
    from_kernel, received = a.frames("LOCAL", "rx"), b.frames("efa0", "rx")
    assert received >= STREAM_FRAMES
    # Frames are as large as the MTU allows, and under TSO the kernel's are larger still.
    assert mtu == 1500 or received < size // 3000
    assert (from_kernel < STREAM_FRAMES) == tso
    connection.reversed().carry(size // 4)
    # What A and B have sent to the bystander has arrived once it has answered them.
    a.reach(bystander)
    b.reach(bystander)
    assert bystander.tcp_frames() == 0

    bystander.daemon.signal(signal.SIGSTOP)
    connection.carry(OVERFLOW_BYTES)
    bystander.daemon.signal(signal.SIGCONT)

    a.connect(bystander).carry(size // 4)
    assert bystander.tcp_frames() >= STREAM_FRAMES // 4
    for switch in switches:
        assert switch.host.counters()["TcpInCsumErrors"] == 0
        switch.sh("ovs-vsctl del-port efa0")
        switch.control("exit --cleanup")
        switch.daemon.wait()
