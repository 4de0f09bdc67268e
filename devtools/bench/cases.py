# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""What the benchmark measures, and the targets that the driver is held to."""

import math
from dataclasses import dataclass
from typing import Optional

# The command of each path.
PATHS = {
    "pmd": ["efa-bench-pmd", "--direct"],
    "pmd-verbs": ["efa-bench-pmd", "--devargs=datapath=verbs"],
    "verbs": ["efa-bench-verbs"],
    "libfabric": ["efa-bench-libfabric"],
    "bare": ["efa-bench-bare"],
    "pmd-old": ["efa-bench-pmd"],
    "verbs-old": ["efa-bench-verbs"],
}
SHAPE_PATHS = {
    "pmd": ["efa-bench-shape-pmd", "--direct"],
    "verbs": ["efa-bench-shape-verbs"],
    "verbs-pack": ["efa-bench-shape-pack"],
    "memif": ["efa-bench-shape-memif"],
}
DRIVER = ("pmd", "pmd-verbs", "pmd-old")
ON_SYSTEM_RDMA_CORE = ("pmd-old", "verbs-old")
HEADLINE = "64B-burst32"
UNPACKED = "64B-burst32-unpacked"


@dataclass(frozen=True)
class Case:
    options: str = ""
    paths: tuple[str, ...] = tuple(PATHS)
    # Measured bursts in a run: whole laps of the rings, so that periodic work has its true share.
    # A path that packs multiplies them by its frames a message.
    rounds: int = 64
    # Whether its paths are those of SHAPE_PATHS.
    shape: bool = False

    @property
    def behind(self) -> bool:
        return "--behind" in self.options


CASES = {
    HEADLINE: Case(),
    UNPACKED: Case("--devargs=pack=0"),
    "64B-burst32-two-pools": Case("--no-fast-free --two-pools", DRIVER),
    "64B-burst1": Case("--burst=1", rounds=256),
    "1500B-burst32": Case("--size=1500"),
    "max-burst32": Case("--size=max"),
    "64B-burst32-rss": Case("--queues=4", DRIVER),
    "64B-burst32-rss-key": Case("--queues=4 --symmetric-key", DRIVER),
    **{f"64B-offload-{name}": Case(f"--offload={name}", ("pmd",))
       for name in ("none", "hash", "ptype", "rx-cksum", "tx-cksum", "vlan-insert", "vlan-filter",
                    "vlan-strip")},
    **{f"1500B-offload-{name}": Case(f"--size=1500 --offload={name}", ("pmd",))
       for name in ("none", "rx-cksum", "tx-cksum", "tso")},
    "write-64B-burst32": Case("--op=write"),
    "transfer-64B-4096": Case("--op=transfer", ("pmd", "pmd-verbs"), rounds=4),
    "empty-poll": Case("--op=poll"),
    "idle-64-queues": Case("--op=poll --queues=64", DRIVER, rounds=16),
    "idle-64-queues-counter": Case("--op=poll-counter --queues=64", DRIVER),
    "counter-read": Case("--op=read-counter", DRIVER),
}


# The paths of a shape. net_memif has one peer, and no device that could be behind.
PLAIN = ("pmd", "verbs")
PACKING = (*PLAIN, "verbs-pack")
ONE_PEER = (*PACKING, "memif")


def behind(options: str, paths: tuple[str, ...] = PACKING) -> Case:
    """The program offers more than the device can start. A round is a microsecond."""
    return Case(f"--behind {options}", paths, rounds=256, shape=True)


def light(options: str, paths: tuple[str, ...] = ONE_PEER, rounds: int = 256) -> Case:
    """The device keeps up. A round is a burst."""
    return Case(options, paths, rounds=rounds, shape=True)


SHAPES = {
    "burst1": behind("--burst=1"),
    "burst4": behind("--burst=4"),
    "burst32": behind(""),
    "8peers": behind("--peers=8"),
    "32peers": behind("--peers=32"),
    "64peers": behind("--peers=64"),
    "rss4": behind("--queues=4"),
    "rss16": behind("--queues=16"),
    "chain-128B": behind("--chain --size=128"),
    "32peers-1500B": behind("--peers=32 --size=1500"),
    "1of64peers": behind("--peers=64 --one-busy --devargs=pack=0", PLAIN),
    # A frame of 9000 bytes exceeds a message, which neither verbs program allows for.
    "mtu9000-1of16": behind("--peers=16 --one-busy --size=9000", ("pmd",)),
    "light-burst32": light("", rounds=1024),
    "light-burst2": light("--burst=2", rounds=1024),
    "light-8peers": light("--peers=8", PACKING),
    "light-imix": light("--imix --size=1514"),
    "light-chain-1500B": light("--chain --size=1500"),
    "light-9000B": light("--size=9000", ("pmd", "memif"), rounds=64),
    "light-l3fwd-1500B": light("--forward --size=1500", PLAIN),
    "64B-burst1": CASES["64B-burst1"],
    HEADLINE: CASES[HEADLINE],
}
ALL_CASES = CASES | SHAPES

# What the README shows, and what it calls them.
RIVALS = {"pmd": "This driver", "verbs": "Plain verbs", "verbs-pack": "Packing verbs"}
HEADLINE_RATES = {
    "burst32": "One peer",
    "burst1": "One peer, bursts of 1",
    "32peers": "32 peers",
    "rss16": "16 RSS queues",
    "32peers-1500B": "32 peers, 1500 bytes",
}
HEADLINE_COSTS = {"light-burst32": "One peer", "light-8peers": "8 peers"}
# The cases of CASES that the manual shows, and on which paths.
MANUAL_CASES = {
    HEADLINE: ["pmd", "verbs", "libfabric", "pmd-old"],
    UNPACKED: ["pmd", "pmd-old"],
    "64B-burst1": ["pmd", "verbs", "libfabric"],
    **{f"1500B-offload-{name}": ["pmd"] for name in ("none", "rx-cksum", "tx-cksum", "tso")},
    "write-64B-burst32": ["pmd", "verbs", "libfabric"],
    "empty-poll": ["pmd", "verbs", "libfabric"],
}


@dataclass(frozen=True)
class Target:
    """A limit on the figure of a path: itself, or divided by that of (path, case)."""

    case: str
    limit: float
    against: Optional[tuple[str, str]] = None
    metric: str = "instructions"
    floor: float = 0
    path: str = "pmd"


TARGETS = [
    Target(HEADLINE, 1 / 3, ("verbs", HEADLINE)),
    Target(HEADLINE, 1 / 5, ("libfabric", HEADLINE)),
    Target(HEADLINE, 0.27, ("verbs", HEADLINE), metric="cycles"),
    Target(HEADLINE, 0.27, ("verbs", HEADLINE), metric="cycles_cold"),
    Target(UNPACKED, 1.4, ("verbs-old", UNPACKED), path="pmd-old"),
    Target("64B-burst1", 0.8, ("verbs", "64B-burst1")),
    Target("write-64B-burst32", 1 / 3, ("verbs", "write-64B-burst32")),
    Target("transfer-64B-4096", 1.15, ("pmd", "write-64B-burst32")),
    Target("1500B-burst32", 1.1, ("pmd", UNPACKED), floor=0.9),
    Target("max-burst32", 1.1, ("pmd", UNPACKED), floor=0.9),
    Target("empty-poll", 25),
    Target("counter-read", 12),
]


def at_least(case: str, metric: str, floor: float) -> Target:
    return Target(case, math.inf, metric=metric, floor=floor)


def cold(case: str, limit: float) -> Target:
    return Target(case, limit, ("verbs", case), metric="cycles_cold")


SHAPE_TARGETS = [
    *(at_least(case, "frames_per_message", 48)
      for case in ("burst1", "burst4", "8peers", "32peers", "64peers", "rss4", "rss16",
                   "chain-128B")),
    at_least("32peers-1500B", "frames_per_message", 4.8),
    at_least("1of64peers", "million_messages_per_s", 1.8),
    at_least("mtu9000-1of16", "million_messages_per_s", 1.8),
    Target("32peers", 300),
    Target("rss16", 360),
    Target("chain-128B", 450),
    Target("light-burst32", 215),
    Target("light-burst2", 700),
    Target("light-8peers", 400),
    cold("light-8peers", 0.6),
    Target("light-imix", 300),
    Target("light-chain-1500B", 450),
    Target("light-9000B", 800),
    Target("light-l3fwd-1500B", 800),
    cold("light-l3fwd-1500B", 1.8),
    Target("64B-burst1", 490),
    cold("64B-burst1", 0.9),
    Target(HEADLINE, 128),
]


@dataclass(frozen=True)
class RateCase:
    # The fewest ranges to be moved for each message of the cap.
    target: float
    transfer: str
    size: int = 4096
    devices: int = 1
    rdma_queues: int = 1

    def command(self) -> list[str]:
        return ["efa-bench-rails", str(self.size), str(self.devices), str(self.rdma_queues),
                self.transfer]


# Messages a second: few enough for a host that also runs the simulator to fill them all.
MESSAGE_RATE = 10000
RATE_CASES = {
    # One rail cannot pass the cap, so the others' targets are also ratios to it.
    "4KiB-write-1rail": RateCase(0.9, "write"),
    "4KiB-write-2devices": RateCase(1.8, "write", devices=2),
    "4KiB-read-1rail": RateCase(0.9, "read"),
    "4KiB-read-4queues": RateCase(3.5, "read", rdma_queues=4),
}


# The size of a frame, of a burst, the number of bursts, and what the program does then.
DELAY_CASES = {
    "32x64B": "64 32 1 silent",
    "32x1500B": "1500 32 1 silent",
    "100-lone-polling": "64 1 100 polling",
    "100-lone-silent": "64 1 100 silent",
}
DELAY_LATENCY_US = 1000
DELAY_FIGURES = {"messages": "Messages", "first_us": "First frame", "last_us": "Last frame",
                 "device_us": "Device alone"}

# The Rx queues of the port.
CALL_CASES = {"1queue": 1, "64queues": 64}
CALL_FIGURES = {"stats_us": "Basic stats", "software_xstat_us": "One xstat by id",
                "all_xstats_us": "All xstats", "restart_us": "Stop and start"}
XSTAT_TARGET_US = 20


@dataclass(frozen=True)
class ScaleCase:
    peers: int
    peer_rx_queues: int = 1
    tx_queues: int = 1


MANY_QUEUES, FEW_PEERS, MANY_PEERS = "256peers-64rx-32tx", "100peers", "1000peers"
SCALE_CASES = {
    MANY_QUEUES: ScaleCase(256, peer_rx_queues=64, tx_queues=32),
    FEW_PEERS: ScaleCase(100),
    MANY_PEERS: ScaleCase(1000),
}
SCALE_FIGURES = {
    "join_ms": "join ms",
    "join_cpu_ms": "join CPU ms",
    "idle_percent": "idle CPU %",
    "memory_mb": "memory MB",
    "list_ms": "list ms",
}
PEER_GROWTH = SCALE_CASES[MANY_PEERS].peers / SCALE_CASES[FEW_PEERS].peers


@dataclass(frozen=True)
class ScaleTarget:
    """A limit on a figure: itself, or divided by that of another case."""

    case: str
    figure: str
    limit: float
    against: Optional[str] = None


SCALE_TARGETS = [
    ScaleTarget(MANY_QUEUES, "idle_percent", 5),
    ScaleTarget(MANY_QUEUES, "memory_mb", 100),
    ScaleTarget(MANY_QUEUES, "list_ms", 10),
    *(ScaleTarget(MANY_PEERS, figure, PEER_GROWTH, FEW_PEERS)
      for figure in ("join_ms", "join_cpu_ms", "memory_mb", "idle_percent")),
]
