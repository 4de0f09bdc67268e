# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""Two hosts whose kernels talk through net_tap and testpmd. The kernel judges the offloads."""

import re
import socket
import struct

import pytest

from harness.frames import ether, tagged, tcp_reset, udp
from harness.network import SOL_PACKET

EFA, TAP = 0, 1
PORT = 9
MEGABYTE = 1 << 20
MULTI_SEGS = 1 << 15
PACKET_AUXDATA = 8
TP_STATUS_VLAN_VALID = 1 << 4
ERRORS = ["IpInHdrErrors", "Ip6InHdrErrors", "TcpInCsumErrors", "UdpInCsumErrors",
          "Udp6InCsumErrors"]
HARDWARE_CHECKSUMS = [f"csum set {protocol} hw {EFA}" for protocol in ("ip", "tcp", "udp")]
KEEP_MACS = [f"csum mac-swap off {port}" for port in (EFA, TAP)]

both_ip_versions = pytest.mark.parametrize("version", [4, 6], ids=["IPv4", "IPv6"])


class Station:
    """A host with an EFA port, and a testpmd between that and the interface tap0."""

    def __init__(self, fabric, network, *args):
        self.host = network.host()
        number = self.host.number
        self.mac = f"02:00:00:00:01:{number:02x}"
        self.address = {4: f"192.0.2.{number}", 6: f"2001:db8::{number}"}
        meeting = "listen=10.0.0.1:7600,allow=10.0.0.0/24" if number == 1 else "peer=10.0.0.1:7600"
        with self.host.entered():
            self.testpmd = fabric.testpmd(
                fabric.port(number - 1, meeting), ["--vdev", f"net_tap0,iface=tap0,mac={self.mac}"],
                args=["--disable-device-start", *args])

    def start(self, *settings, mode="io"):
        self.testpmd.cmd(*settings, "port start all", f"set fwd {mode} retry",
                         "set burst tx delay 100 retry 600000")
        self.host.ip("link set tap0 txqueuelen 10000",
                     f"address add {self.address[4]}/24 dev tap0",
                     f"address add {self.address[6]}/64 dev tap0 nodad")
        return self

    def errors(self):
        counters = self.host.counters()
        return {name: counters[name] for name in ERRORS if counters[name]}

    def frame_to(self, other, build, version, payload, port=PORT):
        return ether(self.mac, other.mac,
                     build(self.address[version], other.address[version], payload, port))

    def listen(self, version):
        family = socket.AF_INET if version == 4 else socket.AF_INET6
        sock = self.host.open(family, socket.SOCK_DGRAM)
        sock.bind((self.address[version], PORT))
        return sock


def forward(*stations):
    for station in stations:
        station.testpmd.wait_link(EFA)
        station.testpmd.cmd("start")


def stream(sender, receiver, version, size=2 * MEGABYTE):
    """TCP each way."""
    sender.host.reach(receiver.host, receiver.address[version])
    connection = sender.host.connect(receiver.host, receiver.address[version])
    connection.carry(size)
    connection.reversed().carry(size)
    assert sender.errors() == receiver.errors() == {}


def damaged(frame, *offsets):
    return bytes(byte ^ 0x10 * (offset in offsets) for offset, byte in enumerate(frame))


def checksum_offsets(build, version):
    """Where a frame has its IPv4 checksum, and its TCP or UDP checksum."""
    transport = (34 if version == 4 else 54) + (6 if build is udp else 16)
    return [24, transport] if version == 4 else [transport]


@pytest.mark.quick
def test_tcp(fabric, network):
    a, b = (Station(fabric, network).start() for _ in range(2))
    forward(a, b)
    for version in 4, 6:
        stream(a, b, version)
    stats = b.testpmd.xstats(EFA)
    assert stats["rx_reordered_packets"] > 0 and stats["rx_gap_packets"] == 0


@both_ip_versions
def test_tx_checksums(fabric, network, version):
    """Frames enter with wrong checksums, so only the port can have made them right."""
    a = Station(fabric, network).start(*HARDWARE_CHECKSUMS, *KEEP_MACS, mode="csum")
    b = Station(fabric, network).start()
    forward(a, b)
    tap, listener = a.host.packet_socket("tap0"), b.listen(version)
    sizes = [0, 1, 18, 255, 700, 1399, 1400]
    # Rendezvous has used TCP too.
    segments = b.host.counters()["TcpInSegs"] + len(sizes)
    for size in sizes:
        payload = bytes(i % 251 for i in range(size))
        for build in tcp_reset, udp:
            tap.send(damaged(a.frame_to(b, build, version, payload),
                             *checksum_offsets(build, version)))
        assert listener.recv(2000) == payload
    assert (b.host.counters()["TcpInSegs"], b.errors()) == (segments, {})
    stream(a, b, version)


@pytest.mark.quick
def test_rx_checksums(fabric, network):
    """The port calls bad as many frames as the kernel does."""
    a, b = Station(fabric, network).start(), Station(fabric, network, "--enable-rx-cksum").start()
    forward(a, b)
    tap, listener = a.host.packet_socket("tap0"), b.listen(4)

    def send_mixture():
        for version in 4, 6:
            for build in tcp_reset, udp:
                for size in 0, 19, 1001:
                    # Nobody listens there, so the kernel checks the sum at once.
                    frame = a.frame_to(b, build, version, b"x" * size, port=PORT + 1)
                    tap.send(frame)
                    for offset in checksum_offsets(build, version):
                        tap.send(damaged(frame, offset))
        tap.send(a.frame_to(b, udp, 4, b"end"))
        assert listener.recv(10) == b"end"

    send_mixture()
    errors = b.errors()
    assert errors == {"IpInHdrErrors": 6, "TcpInCsumErrors": 6, "UdpInCsumErrors": 3,
                      "Udp6InCsumErrors": 3}
    b.testpmd.cmd("stop", *KEEP_MACS, "set fwd csum", "start")
    send_mixture()
    bad = re.search(r"Bad-ipcsum: *(\d+) +Bad-l4csum: *(\d+)", b.testpmd.cmd("stop"))
    assert (int(bad[1]), int(bad[2])) == (errors.pop("IpInHdrErrors"), sum(errors.values()))


@both_ip_versions
def test_tso(fabric, network, version):
    """The sender's kernel makes segments of 9000 bytes, in chains, for ports of MTU 1500."""
    a = Station(fabric, network, "--enable-scatter", f"--tx-offloads={MULTI_SEGS:#x}")
    a.start(*HARDWARE_CHECKSUMS, *KEEP_MACS, f"tso set 1200 {EFA}", mode="csum")
    b = Station(fabric, network).start()
    a.host.ip("link set tap0 mtu 9000")
    b.host.ip(f"route add {a.address[version]} dev tap0 advmss 8900")
    forward(a, b)
    a.host.reach(b.host, b.address[version])
    a.host.connect(b.host, b.address[version]).carry(4 * MEGABYTE)
    assert b.errors() == {}
    assert a.testpmd.stats(TAP)["rx_packets"] < 4 * MEGABYTE // 3000
    assert b.testpmd.stats(TAP)["tx_packets"] > 4 * MEGABYTE // 1200
    assert a.testpmd.stats(EFA)["tx_errors"] == 0


def next_vlan(tap, payload):
    """The VLAN in which the kernel finds the next frame that ends with `payload`, or None."""
    while True:
        frame, ((_, _, details),), _, _ = tap.recvmsg(2000, 64)
        if frame.endswith(payload):
            status, tag = struct.unpack_from("I12xH", details)
            return tag if status & TP_STATUS_VLAN_VALID else None


def test_vlan_insert_and_strip(fabric, network):
    a, b = Station(fabric, network), Station(fabric, network)
    # Only this mode asks for a tag, and it rewrites the MACs.
    a.start(f"tx_vlan set {EFA} 42", f"set eth-peer {EFA} {b.mac}", f"set eth-peer {TAP} {a.mac}",
            mode="mac")
    b.start()
    forward(a, b)
    source, sink = a.host.packet_socket("tap0"), b.host.packet_socket("tap0")
    sink.setsockopt(SOL_PACKET, PACKET_AUXDATA, 1)
    source.send(a.frame_to(b, udp, 4, b"tagged"))
    assert next_vlan(sink, b"tagged") == 42

    b.testpmd.cmd(f"vlan set strip on {EFA}")
    source.send(a.frame_to(b, udp, 4, b"stripped"))
    assert next_vlan(sink, b"stripped") is None
    for near, far in (a, b), (b, a):
        near.host.ip(f"neighbour replace {far.address[4]} lladdr {far.mac} dev tap0")
    stream(a, b, 4)


def test_vlan_filter(fabric, network):
    a, b = Station(fabric, network).start(), Station(fabric, network)
    b.start(f"vlan set filter on {EFA}", f"vlan set strip on {EFA}", f"rx_vlan add 42 {EFA}",
            f"mac_addr add {EFA} {b.mac}", f"set promisc {EFA} off")
    forward(a, b)
    tap, listener = a.host.packet_socket("tap0"), b.listen(4)

    def vlans_that_pass():
        for vlan in 41, 42, 43:
            tap.send(tagged(a.frame_to(b, udp, 4, bytes([vlan])), vlan))
        tap.send(a.frame_to(b, udp, 4, b"untagged"))
        return [vlan for vlan, in iter(lambda: listener.recv(10), b"untagged")]

    assert vlans_that_pass() == [42]
    b.testpmd.cmd(f"rx_vlan rm 42 {EFA}", f"rx_vlan add 43 {EFA}")
    assert vlans_that_pass() == [43]
    b.testpmd.cmd(f"vlan set filter off {EFA}")
    assert vlans_that_pass() == [41, 42, 43]
