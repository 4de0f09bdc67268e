# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""Many ports in many processes, some of which are slow, or die."""

import re
import signal
import time

import pytest

from harness import both_rdma_cores, free_port, wait_for
from harness.host import TIME_SCALE, sanitizers
from harness.nodes import (BROADCAST, PORTS_PER_NODE, Node, NodePort, ask_all, wait_all_received,
                           wait_links)

PATIENT = "peer_timeout_ms=120000"


def open_many(fabric, count, first_device, devices, rxd=64):
    nodes = [Node(fabric) for _ in range(0, count, PORTS_PER_NODE)]
    homes = [nodes[i // PORTS_PER_NODE] for i in range(count)]
    answers = ask_all([(node, "open", first_device + i % devices, PATIENT)
                       for i, node in enumerate(homes)])
    ports = [NodePort(node, *answer) for node, answer in zip(homes, answers)]
    ask_all([(port.node, "start", port.id, 1, rxd, 64) for port in ports])
    return ports


def objects(fabric, device):
    answer = fabric.run(["efa-sim", "ctl", f"objects,device={device}"]).stdout
    return {kind: int(count) for kind, count in re.findall(r"(\w+)=(\d+)", answer)}


class Mesh:
    """Four processes, each with one port and the same list of peers."""

    def __init__(self, fabric, folder):
        self.fabric = fabric
        self.endpoints = [f"127.0.0.1:{free_port()}" for _ in range(4)]
        self.list = folder / "peers"
        self.list.write_text("\n".join(self.endpoints))
        self.members = {index: self.launch(index) for index in range(4)}
        self.round = 0

    def launch(self, index, rx_queues=1):
        return Node(self.fabric).open(
            index, f"listen={self.endpoints[index]}", f"peer=@{self.list}",
            f"mac=02:00:00:00:01:0{index}").start(rx_queues=rx_queues)

    def settle(self):
        """Wait until exactly the present members know each other."""
        addresses = {port.address for port in self.members.values()}
        for port in self.members.values():
            wait_for(lambda: addresses - {port.address} == {
                address for address, peer in port.peers().items() if peer["state"] == "up"
            }, "the mesh")

    def begin(self, count):
        """Everybody sends to each other member and to all. Returns what each must get, by flow."""
        self.round += 1
        expected = {index: {} for index in self.members}
        for sender, port in self.members.items():
            broadcast = self.round * 100 + sender * 10 + 9
            flows = {broadcast: BROADCAST}
            for receiver in self.members.keys() - {sender}:
                flows[broadcast - 9 + receiver] = self.members[receiver].mac
                expected[receiver] |= {broadcast - 9 + receiver: count, broadcast: count}
            port.send(flows, count)
        return expected

    def check(self, expected):
        for index, port in self.members.items():
            port.wait_received(expected[index])
            assert {flow: count for flow, count in port.received().items()
                    if flow // 100 == self.round and flow // 10 % 10 in self.members
                    } == expected[index]


@both_rdma_cores
def test_mesh_while_one_member_is_killed_and_restarted(efa, tmp_path):
    mesh = Mesh(efa(devices=4, faults=["reorder"]), tmp_path)
    mesh.settle()
    mesh.check(mesh.begin(1000))
    assert [port.status()["oerrors"] for port in mesh.members.values()] == [0] * 4

    # Once it stops reading, the others cannot finish, so it dies in the middle of their traffic.
    mesh.members[3].read_only(500)
    expected = mesh.begin(2000)
    wait_for(lambda: sum(mesh.members[3].received().values()) == 6000 + 500, "some traffic")
    mesh.members.pop(3).node.process.kill()
    mesh.check({index: {flow: count for flow, count in flows.items() if flow // 10 % 10 != 3}
                for index, flows in expected.items()})
    for port in mesh.members.values():
        port.wait_sent()

    mesh.members[3] = mesh.launch(3, rx_queues=2)
    mesh.settle()
    mesh.check(mesh.begin(1000))
    for port in mesh.members.values():
        port.node.quit()


@pytest.mark.simulator
@pytest.mark.exclusive
def test_a_silent_peer_is_down_within_the_timeout(fabric):
    """The device says nothing of this death, so only the heartbeats can tell."""
    port = Node(fabric).open(0, "peer_timeout_ms=1000").start()
    victim = Node(fabric).open(1).start()
    port.add(victim.address)
    wait_links(port, victim)
    fabric.run(["efa-sim", "ctl", "pause=1"])
    victim.node.process.kill()
    killed = time.monotonic()
    wait_for(lambda: port.state_of(victim) == "down", "the peer to be down")
    # Loose enough for a busy machine, and still well short of the default timeout.
    assert time.monotonic() - killed < 2.5 * TIME_SCALE
    assert not port.status()["link"]


def test_a_killed_peer_unblocks_the_sender(fabric):
    port, victim = Node(fabric).open(0, "pack=0").start(), Node(fabric).open(1).start()
    port.add(victim.address)
    wait_links(port, victim)
    victim.read_only(0)
    port.send({1: victim.mac}, 5000)
    wait_for(lambda: port.status()["short_bursts"] > 0, "back-pressure")
    victim.node.process.kill()
    port.wait_sent()
    wait_for(lambda: port.state_of(victim) == "down", "the peer to be down")
    wait_for(lambda: port.status()["oerrors"] >= 5000 - 128, "the lost frames to be counted")
    port.node.quit()


@pytest.mark.simulator
@pytest.mark.slow
def test_256_peers_from_a_file(efa, tmp_path):
    fabric = efa(devices=17)
    # The peers sleep until the hub has called them all, and then answer at once.
    peers = []
    while len(peers) < 256:
        peers += open_many(fabric, PORTS_PER_NODE, 1, 16)
        peers[-1].node.process.signal(signal.SIGSTOP)
    listing = tmp_path / "peers"
    listing.write_text("\n".join(peer.address for peer in peers))

    alone = Node(fabric)
    alone.open(0, PATIENT).start(txd=1024)
    base_memory, base_objects = alone.memory(), objects(fabric, 0)
    alone.quit()

    hub = Node(fabric).open(0, f"peer=@{listing}", PATIENT).start(txd=1024)
    for peer in peers[::PORTS_PER_NODE]:
        peer.node.process.signal(signal.SIGCONT)
    hub.wait_peers(256)
    wait_links(*peers)
    now = objects(fabric, 0)
    assert now["qp"] == base_objects["qp"] == 3
    assert now["ah"] == 16

    hub.send({number: peer.mac for number, peer in enumerate(peers)} | {999: BROADCAST}, 10)
    ask_all([(peer.node, "send", peer.id, flow, hub.mac, 10) for flow, peer in enumerate(peers)])
    wait_all_received({peer: {number: 10, 999: 10} for number, peer in enumerate(peers)})
    hub.wait_received(dict.fromkeys(range(256), 10))
    assert hub.status()["oerrors"] == 0

    per_peer = (hub.node.memory() - base_memory) // 256
    pinned = (now["pinned_bytes"] - base_objects["pinned_bytes"]) // 256
    print(f"each peer takes {per_peer} bytes of heap, and pins {pinned}")
    assert 0 < per_peer < 32 * 1024
    for peer in peers[::PORTS_PER_NODE]:
        peer.node.process.kill()
    hub.node.quit()


def test_a_tx_ring_smaller_than_the_peers_floods_to_all(fabric):
    hub = Node(fabric).open(0, PATIENT).start(txd=32)
    peers = open_many(fabric, 33, 1, 1)
    for peer in peers:
        hub.add(peer.address)
    hub.wait_peers(33)
    wait_links(*peers)
    hub.send({number: peer.mac for number, peer in enumerate(peers)} | {99: BROADCAST}, 20)
    hub.wait_sent()
    wait_all_received({peer: {number: 20, 99: 20} for number, peer in enumerate(peers)})
    assert hub.xstat("tx_errors") == 0


@both_rdma_cores
@pytest.mark.exclusive  # a simulator that waits 10 ms for a processor makes every peer slow
def test_three_slow_peers_among_40_cost_the_others_nothing(efa):
    if "thread" in sanitizers():
        pytest.skip("under TSan, healthy peers too fall behind by slow_peer=drop's 10 ms")
    fabric = efa(devices=3)
    hub = Node(fabric).open(0, "slow_peer=drop", PATIENT).start(txd=2048)
    *healthy, hung, trickling = open_many(fabric, 39, 1, 2, rxd=128)
    stopped, = open_many(fabric, 1, 1, 1)
    slow = [hung, trickling, stopped]
    for peer in healthy + slow:
        hub.add(peer.address)
    hub.wait_peers(40)
    wait_links(*healthy, *slow)
    hung.read_only(0)
    trickling.read_only(0)
    stopped.node.process.signal(signal.SIGSTOP)
    flows = {number: peer.mac for number, peer in enumerate(healthy + slow)} | {99: BROADCAST}
    sent = 0

    def fan_out(count):
        nonlocal sent
        hub.send(flows, count)
        trickling.read_only(2 * (sent + count) // 100 - 2 * sent // 100)
        sent += count
        wait_all_received({peer: {number: sent, 99: sent} for number, peer in enumerate(healthy)})

    # No healthy peer reaches its share of the ring here, so only the slow ones could hold it up.
    for _ in range(15):
        fan_out(10)
    assert hub.status()["short_bursts"] == 0
    # Now they do. A round still fits their rings, so a busy machine does not make them slow too.
    for _ in range(10):
        fan_out(40)

    counts = hub.peers()
    assert [counts[peer.address]["tx_dropped"] for peer in healthy] == [0] * 37
    for peer in slow:
        assert counts[peer.address]["tx_dropped"] > sent // 2

    stopped.node.process.signal(signal.SIGCONT)
    for peer in slow:
        peer.read_only(None)
        wait_for(lambda: sum(peer.received().values()) ==
                 2 * sent - hub.peers()[peer.address]["tx_dropped"],
                 "a slow peer to catch up")
    hub.send({100: BROADCAST}, 10)
    for peer in slow:
        peer.wait_received({100: 10})
    hub.node.quit()
