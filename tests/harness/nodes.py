# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""Ports in other processes, for tests that need many or kill some. See tests/fixture/node.c."""

import json
from typing import Any, Mapping, Optional, Sequence

from .fabric import Fabric
from .host import wait_for

BROADCAST = "FF:FF:FF:FF:FF:FF"
PORTS_PER_NODE = 32


def ask_all(commands: Sequence[Sequence[Any]]) -> list[Any]:
    """Each command is a node and its words. The nodes work at the same time."""
    for node, *words in commands:
        node.process.send(" ".join(map(str, words)))
    return [json.loads(node.process.expect(r"^= (.*)\n")[1]) for node, *_ in commands]


def statuses(ports: Sequence["NodePort"]) -> list[dict[str, Any]]:
    return ask_all([(port.node, "status", port.id) for port in ports])


def wait_links(*ports: "NodePort") -> None:
    wait_for(lambda: all(status["link"] for status in statuses(ports)), "the links")


def wait_all_received(expected: Mapping["NodePort", dict[int, int]]) -> None:
    """Wait until each port has had exactly these counts of these flows."""
    def complete() -> bool:
        missing = 0
        for counts, status in zip(expected.values(), statuses(list(expected))):
            received = {flow: count for flow, count, _ in status["received"]}
            for flow, count in counts.items():
                assert received.get(flow, 0) <= count, f"too many frames of flow {flow}"
                missing += count - received.get(flow, 0)
        return missing == 0

    wait_for(complete, "every frame to arrive")


class Node:
    """One process. It fails as soon as a frame comes damaged, twice or out of order."""

    def __init__(self, fabric: Fabric):
        self.process = fabric.start(["test-node", "serve"])

    def ask(self, *words: object) -> Any:
        return ask_all([(self, *words)])[0]

    def open(self, device: int, *devargs: str) -> "NodePort":
        return NodePort(self, *self.ask("open", device, ",".join(devargs)))

    def memory(self) -> int:
        return int(self.ask("memory", 0))

    def quit(self) -> None:
        """Close every port, and check that every mbuf has come home."""
        self.process.close_stdin()
        self.process.wait()


class NodePort:
    def __init__(self, node: Node, port_id: int, address: str, mac: str):
        self.node, self.id, self.address, self.mac = node, port_id, address, mac

    def start(self, rx_queues: int = 1, rxd: int = 128, txd: int = 256) -> "NodePort":
        self.node.ask("start", self.id, rx_queues, rxd, txd)
        return self

    def add(self, peer: str) -> None:
        assert self.node.ask("add", self.id, peer) == 0

    def send(self, flows: dict[int, str], count: int) -> None:
        """Queue count more numbered frames on each flow, given as its number and its MAC."""
        ask_all([(self.node, "send", self.id, flow, mac, count) for flow, mac in flows.items()])

    def read_only(self, count: Optional[int]) -> None:
        """Take only so many more frames; None lifts the limit."""
        self.node.ask("read", self.id, -1 if count is None else count)

    def status(self) -> dict[str, Any]:
        """link, unsent, short_bursts, oerrors, and received as [flow, count, next number]."""
        return dict(self.node.ask("status", self.id))

    def received(self) -> dict[int, int]:
        """How many frames of each flow have come."""
        return {flow: count for flow, count, _ in self.status()["received"]}

    def peers(self) -> dict[str, dict[str, Any]]:
        return {peer["address"]: peer for peer in self.node.ask("peers", self.id)}

    def state_of(self, other: "NodePort") -> str:
        return str(self.peers().get(other.address, {"state": "down"})["state"])

    def rx_queue_address(self, queue: int = 0) -> str:
        return str(self.node.ask("rxq", self.id, queue))

    def xstat(self, name: str) -> int:
        return int(self.node.ask("xstat", self.id, name))

    def wait_peers(self, count: int) -> None:
        wait_for(lambda: [peer["state"] for peer in self.peers().values()].count("up") == count,
                 f"{count} peers to be up")

    def wait_sent(self) -> None:
        wait_for(lambda: not self.status()["unsent"], "tx_burst to take every frame")

    def wait_received(self, counts: dict[int, int]) -> None:
        wait_all_received({self: counts})
