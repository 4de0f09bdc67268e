# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""An endpoint for dpdk-telemetry-exporter.py: the xstats and peers of every EFA port."""

import collections
import re
from typing import Any, Optional, Protocol

Labels = dict[str, str]
Metric = tuple[str, int, Labels]

PEER_STATES = ("down", "joining", "up", "stalled")
QUEUE_XSTAT = re.compile(r"(rx|tx|rdma)_q(\d+)_(\w+)")

# The kernel decides which counters there are, so metrics() adds names as it meets them.
INFO = {"peers": ("Number of peers in each state.", "gauge")}


class Telemetry(Protocol):
    def cmd(self, uri: str, arg: Any = None) -> Any:
        ...


def info() -> dict[str, tuple[str, str]]:
    return INFO


def all_pages(sock: Telemetry, command: str, port: int) -> Optional[dict[str, Any]]:
    """None if the command fails, as it does for a port that is closing."""
    items = {}
    start = 0
    while (page := sock.cmd(command, f"{port},{start}")) is not None:
        items.update(page["items"])
        if "next" not in page:
            return items
        start = page["next"]
    return None


def xstat_metric(name: str, value: int, device: Labels, port: Labels) -> Metric:
    if name.startswith("dev_"):
        text, labels = f"The kernel's counter {name[4:]}, for the whole device.", device
    elif queue := QUEUE_XSTAT.fullmatch(name):
        name = f"{queue[1]}_queue_{queue[3]}"
        text, labels = f"The xstat {queue[1]}_qN_{queue[3]}.", {**port, "queue": queue[2]}
    else:
        text, labels = f"The xstat {name}.", port
    INFO.setdefault(name, (text, "counter"))
    return name, value, labels


def metrics(sock: Telemetry) -> list[Metric]:
    found = []
    devices = set()
    for port_id in sock.cmd("/efa/list") or []:
        port_info = sock.cmd("/efa/info", port_id)
        xstats = all_pages(sock, "/efa/xstats", port_id)
        if port_info is None or xstats is None:
            continue
        device = {"device": port_info["ibdev"]}
        port = {**device, "port": port_info["name"]}
        # Ports that share a device show the same dev_* counters, which a sum must count once.
        found += [xstat_metric(name, value, device, port) for name, value in xstats.items()
                  if not (name.startswith("dev_") and port_info["ibdev"] in devices)]
        devices.add(port_info["ibdev"])
        if (peers := all_pages(sock, "/efa/peers", port_id)) is not None:
            states = collections.Counter(peer["state"] for peer in peers.values())
            found += [("peers", states[state], {**port, "state": state}) for state in PEER_STATES]
    # The exposition format wants the lines of a metric together.
    return sorted(found, key=lambda metric: metric[0])
