# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""Resources of the machine that runs the tests."""

import contextlib
import itertools
import json
import os
import random
import re
import socket
import time
from pathlib import Path
from typing import Callable, Optional, TypeVar

T = TypeVar("T")

ROOT = Path(__file__).resolve().parents[2]

# Deadlines only catch hangs, so they are long; emulators and sanitizers stretch them further.
TIMEOUT = 60.0
TIME_SCALE = float(os.environ.get("EFA_TEST_TIME_SCALE", "1"))

_prefixes = itertools.count()
_ports_given: set[int] = set()


def wait_for(condition: Callable[[], T], what: str = "a condition", timeout: float = TIMEOUT) -> T:
    """Return the first true value of condition()."""
    deadline = time.monotonic() + timeout * TIME_SCALE
    pause = 0.005
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(pause)
        pause = min(pause * 2, 0.1)
    return value


def free_port() -> int:
    """A free TCP port on loopback that this run has not handed out before.

    It lies below those that the kernel hands out, since seconds may pass before it is bound.
    """
    first_ephemeral = int(Path("/proc/sys/net/ipv4/ip_local_port_range").read_text().split()[0])
    for port in random.sample(range(1024, max(first_ephemeral, 10000)), 100):
        with socket.socket() as sock, contextlib.suppress(OSError):
            sock.bind(("127.0.0.1", port))
            if port not in _ports_given:
                _ports_given.add(port)
                return port
    raise OSError("no TCP port is free")


def build_option(name: str) -> Optional[str]:
    """A Meson option of the build under test; None for an installed copy."""
    if "EFA_BUILD_DIR" not in os.environ:
        return None
    listing = Path(os.environ["EFA_BUILD_DIR"], "meson-info/intro-buildoptions.json")
    value, = (option["value"] for option in json.loads(listing.read_text())
              if option["name"] == name)
    return ",".join(value) if isinstance(value, list) else str(value)


def sanitizers() -> str:
    """Those of the build under test, as -fsanitize= takes them."""
    return (build_option("b_sanitize") or "").replace("none", "")


def unique_prefix() -> str:
    return f"efa{os.getpid()}n{next(_prefixes)}"


def free_hugepage_megabytes() -> int:
    """Free hugepage memory, or 0 if there is no hugetlbfs that this user can write to."""
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    if not any(kind == "hugetlbfs" and os.access(path, os.W_OK) for _, path, kind, *_ in mounts):
        return 0
    info = dict(re.findall(r"(\w+):\s+(\d+)", Path("/proc/meminfo").read_text()))
    return int(info["HugePages_Free"]) * int(info["Hugepagesize"]) // 1024
