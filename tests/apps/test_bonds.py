# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""DPDK's bonding driver over two rails, each a segment of its own, on three hosts."""

import itertools
import re
import shlex

import pytest

from harness import manual, wait_for

RAILS = (0, 1)
ACTIVE_BACKUP, BALANCE, LACP = 1, 2, 4
# Enough that a hash leaves no rail without one.
CONNECTIONS = 32
SIZE = 1 << 15


def devices(fabric, host):
    return fabric.devices[2 * (host.number - 1):][:2]


def start_testpmd(fabric, host, options, addresses):
    """The ports are the members, then the bonds, then a tap for each bond."""
    count = len(addresses)
    for i in range(count):
        options = [*options, "--vdev", f"net_tap{i},iface=tap{i}"]
    pairs = ",".join(f"{2 * count + i},{3 * count + i}" for i in range(count))
    with host.entered():
        testpmd = fabric.testpmd(options, args=[f"--portlist={pairs}", "--disable-link-check"])
    for i, address in enumerate(addresses):
        # The kernel takes the bond's place, so has its MAC.
        host.ip(f"link set tap{i} address {testpmd.info(2 * count + i)['MAC address']}",
                f"address add {address}/24 dev tap{i}")
    testpmd.cmd("set fwd io retry", "set burst tx delay 100 retry 10000", "start")
    return testpmd


class Bonded:
    """A host with the bond of the manual, which its kernel reaches through testpmd."""

    def __init__(self, fabric, host, folder, mode):
        self.host = host
        self.address = f"192.0.2.{host.number}"
        text = manual.block_with("doc/applications.rst", "net_bonding0")
        mine = devices(fabric, host)
        text = re.sub(r"0000:00:0([67])\.0", lambda match: mine[int(match[1]) - 6], text)
        text = text.replace("/etc/", f"{folder}/")
        if mode == ACTIVE_BACKUP:
            text = text.replace(f"mode={BALANCE},xmit_policy=l34", f"mode={mode},primary={mine[0]}")
        words = shlex.split(text.replace("\\\n", ""))
        self.testpmd = start_testpmd(fabric, host, words[words.index("-a"):words.index("--")],
                                     [self.address])


def wait_members(testpmd, bond, count):
    wait_for(lambda: f"Active Slaves ({count})" in testpmd.cmd(f"show bonding config {bond}"),
             f"{count} active members")


def received(testpmd):
    return [testpmd.stats(port)["rx_bytes"] for port in RAILS]


def rails_in_use(near, far, address, testpmd):
    """Open many connections, and tell on which members the far testpmd gets their data."""
    near.reach(far, address)
    before = received(testpmd)
    for _ in range(CONNECTIONS):
        near.connect(far, address).carry(SIZE)
    return [rail for rail, old, new in zip(RAILS, before, received(testpmd))
            if new - old >= SIZE]


@pytest.mark.parametrize("mode, used", [(ACTIVE_BACKUP, [0]), (BALANCE, [0, 1])],
                         ids=["active-backup", "balance"])
def test_three_hosts_outlive_a_rail(fabric, network, tmp_path, mode, used):
    hosts = [network.host() for _ in range(3)]
    for rail in RAILS:
        (tmp_path / f"efa-rail{rail}").write_text(
            "".join(f"{host.address}:{7600 + rail}\n" for host in hosts))
    a, b, c = everyone = [Bonded(fabric, host, tmp_path, mode) for host in hosts]
    for bonded, rail in itertools.product(everyone, RAILS):
        bonded.testpmd.wait_xstat(rail, "peer_up_events", 2)
        wait_members(bonded.testpmd, 2, 2)

    def check(rails):
        for near, far, third in (a, b, c), (b, c, a), (c, a, b):
            before = sum(received(third.testpmd))
            assert rails_in_use(near.host, far.host, far.address, far.testpmd) == rails
            assert sum(received(third.testpmd)) - before < SIZE

    check(used)

    # A broadcast arrives once.
    listeners = [bonded.host.packet_socket("tap0") for bonded in (b, c)]
    sender = a.host.packet_socket("tap0")
    header = b"\xff" * 6 + sender.getsockname()[4] + b"\x88\xb5"
    for text in b"once", b"last":
        sender.send(header + text * 15)
    for listener in listeners:
        frames = iter(lambda: listener.recv(2000), header + b"last" * 15)
        assert list(frames).count(header + b"once" * 15) == 1

    survivor = a.host.connect(b.host, b.address)
    fabric.run(["efa-sim", "ctl", *(f"partition={device}" for device in (0, 2, 4))])
    for bonded in everyone:
        wait_members(bonded.testpmd, 2, 1)
    survivor.carry(SIZE)
    check([1])
    assert not any("same MAC" in bonded.testpmd.output for bonded in everyone)


def test_lacp_from_one_host_to_two(fabric, network):
    """LACP joins two parties, so the hub has a bond for each spoke, on the same two devices."""
    hub, *spokes = (network.host() for _ in range(3))
    hub.sysctl("net.ipv4.ip_forward", 1)

    def options(host, meetings):
        members = [[f"net_efa{2 * i + rail}" for rail in RAILS] for i in range(len(meetings))]
        return [word for device in [
            *(f"{names[rail]},ibdev={fabric.ibdev(2 * (host.number - 1) + rail)},"
              f"{key}={hub.address}:{port + rail},allow=10.0.0.0/24"
              for names, (key, port) in zip(members, meetings) for rail in RAILS),
            *(f"net_bonding{i},mode={LACP},xmit_policy=l34,slave={first},slave={second}"
              for i, (first, second) in enumerate(members)),
        ] for word in ("--vdev", device)]

    testpmds = {hub: start_testpmd(fabric, hub, options(hub, [("listen", 7600), ("listen", 7602)]),
                                   ["198.18.0.1", "198.18.1.1"])}
    for i, spoke in enumerate(spokes):
        testpmds[spoke] = start_testpmd(fabric, spoke, options(spoke, [("peer", 7600 + 2 * i)]),
                                        [f"198.18.{i}.2"])
        spoke.ip(f"route add 198.18.{1 - i}.0/24 via 198.18.{i}.1")
    bonds = [(hub, 4, "tap0"), (hub, 5, "tap1"), (spokes[0], 2, "tap0"), (spokes[1], 2, "tap0")]
    taps = [host.packet_socket(tap) for host, _, tap in bonds]

    def formed():
        # The bond sends LACP's frames from its Tx burst, which testpmd calls only with frames.
        for tap in taps:
            tap.send(b"\xff" * 6 + tap.getsockname()[4] + b"\x88\xb5" + bytes(46))
        return all(testpmds[host].cmd(f"show bonding lacp info {port}").count("DISTRIBUTING") == 4
                   for host, port, _ in bonds)

    # LACP may speak only every 30 s.
    wait_for(formed, "both ends of every member to distribute", timeout=200)
    for i, far in enumerate(spokes):
        assert rails_in_use(spokes[1 - i], far, f"198.18.{i}.2", testpmds[far]) == [0, 1]

    # One spoke loses a device, and the other keeps both of its members.
    fabric.run(["efa-sim", "ctl", "partition=2"])
    wait_members(testpmds[hub], 4, 1)
    wait_members(testpmds[spokes[0]], 2, 1)
    for i, rails in enumerate([[1], [0, 1]]):
        assert rails_in_use(spokes[1 - i], spokes[i], f"198.18.{i}.2", testpmds[spokes[i]]) == rails
