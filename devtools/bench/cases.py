# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""What the benchmark measures, and the targets that the driver is held to."""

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
DRIVER = ("pmd", "pmd-verbs", "pmd-old")
ON_SYSTEM_RDMA_CORE = ("pmd-old", "verbs-old")
HEADLINE = "64B-burst32"
UNPACKED = "64B-burst32-unpacked"


@dataclass(frozen=True)
class Case:
    options: str = ""
    paths: tuple[str, ...] = tuple(PATHS)
    simulator: str = "--devices 1"
    # Measured bursts in a run: whole laps of the rings, so that periodic work has its true share.
    # A path that packs multiplies them by its frames a message.
    rounds: int = 64
    # Whether the measuring thread plays the device, and so decides what is in the caches.
    played: bool = True


CASES = {
    HEADLINE: Case(),
    UNPACKED: Case("--devargs=pack=0"),
    "64B-burst32-no-fast-free": Case("--no-fast-free --pktmbuf", DRIVER),
    "64B-burst32-pktmbuf": Case("--pktmbuf", DRIVER),
    "64B-burst32-two-pools": Case("--no-fast-free --two-pools", DRIVER),
    "64B-burst32-shuffled": Case("--shuffle"),
    "64B-burst1": Case("--burst=1", rounds=256),
    "1500B-burst32": Case("--size=1500"),
    "max-burst32": Case("--size=max"),
    "64B-burst32-256peers": Case("--peers=256", ("pmd", "pmd-verbs"), "--devices 9",
                                 played=False),
    "64B-burst32-rss": Case("--queues=4", DRIVER),
    "64B-burst32-rss-key": Case("--queues=4 --symmetric-key", DRIVER),
    **{f"64B-offload-{name}": Case(f"--offload={name}", ("pmd",))
       for name in ("none", "hash", "ptype", "rx-cksum", "tx-cksum", "vlan-insert", "vlan-filter",
                    "vlan-strip")},
    **{f"1500B-offload-{name}": Case(f"--size=1500 --offload={name}", ("pmd",))
       for name in ("none", "rx-cksum", "tx-cksum", "tso")},
    "write-64B-burst32": Case("--op=write"),
    "empty-poll": Case("--op=poll"),
    "idle-64-queues": Case("--op=poll --queues=64", DRIVER, rounds=16),
    "idle-64-queues-counter": Case("--op=poll-counter --queues=64", DRIVER),
    "counter-read": Case("--op=read-counter", DRIVER),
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
    Target(HEADLINE, 115),
    Target(HEADLINE, 100),
    Target(UNPACKED, 135),
    Target(UNPACKED, 1.4, ("verbs-old", UNPACKED), path="pmd-old"),
    Target("64B-burst32-rss", 260),
    Target("64B-burst32-rss-key", 260),
    Target("64B-burst32-two-pools", 1.2, ("pmd", "64B-burst32-no-fast-free")),
    Target("64B-burst1", 400),
    Target("64B-burst32-pktmbuf", 1 / 3, ("verbs", HEADLINE)),
    Target("64B-burst32-no-fast-free", 1 / 2, ("verbs", HEADLINE)),
    Target("64B-burst32-shuffled", 1 / 2, ("verbs", "64B-burst32-shuffled")),
    Target("64B-burst1", 0.8, ("verbs", "64B-burst1")),
    Target("write-64B-burst32", 1 / 3, ("verbs", "write-64B-burst32")),
    Target("64B-burst32-256peers", 1.3, ("pmd", UNPACKED)),
    Target("1500B-burst32", 1.1, ("pmd", UNPACKED), floor=0.9),
    Target("max-burst32", 1.1, ("pmd", UNPACKED), floor=0.9),
    Target("empty-poll", 25),
    Target("counter-read", 12),
]


@dataclass(frozen=True)
class RateCase:
    # The fewest frames to be delivered for each message of the cap.
    target: int
    size: int = 64
    peers: int = 1
    rx_queues: int = 1
    flood: bool = False


# Messages a second: few enough for a host that also runs the simulator to fill them all.
MESSAGE_RATE = 10000
RATE_CASES = {
    "64B-1peer": RateCase(20),
    "1500B-1peer": RateCase(4, size=1500),
    "64B-4rss-queues": RateCase(6, rx_queues=4),
    "64B-4peers": RateCase(6, peers=4),
    "64B-flood-8peers": RateCase(20, peers=8, flood=True),
}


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
