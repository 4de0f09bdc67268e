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
_port_claims: list[socket.socket] = []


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
    """A free TCP port on loopback that no other test has, in any run on this machine.

    It lies below those that the kernel hands out, since seconds may pass before it is bound.
    """
    first_ephemeral = int(Path("/proc/sys/net/ipv4/ip_local_port_range").read_text().split()[0])
    for port in random.sample(range(1024, max(first_ephemeral, 10000)), 100):
        with socket.socket() as sock, contextlib.suppress(OSError):
            sock.bind(("127.0.0.1", port))
            if port not in _ports_given and _claim(port):
                _ports_given.add(port)
                return port
    raise OSError("no TCP port is free")


def _claim(port: int) -> bool:
    """An abstract socket's name has the scope of a port, and is freed when its process ends."""
    claim = socket.socket(socket.AF_UNIX)
    try:
        claim.bind(f"\0dpdk-efa-test-port-{port}")
    except OSError:
        claim.close()
        return False
    _port_claims.append(claim)
    return True


def release_ports() -> None:
    while _port_claims:
        _port_claims.pop().close()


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


def prefix_stem() -> str:
    return f"efa{os.getpid()}n"


def unique_prefix() -> str:
    return f"{prefix_stem()}{next(_prefixes)}"


def hugepage_folders() -> list[Path]:
    """The mounts of hugetlbfs that this user can write to."""
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    return [Path(path) for _, path, kind, *_ in mounts
            if kind == "hugetlbfs" and os.access(path, os.W_OK)]


def free_hugepage_megabytes() -> int:
    """Free hugepage memory, or 0 if there is no hugetlbfs that this user can write to."""
    if not hugepage_folders():
        return 0
    info = dict(re.findall(r"(\w+):\s+(\d+)", Path("/proc/meminfo").read_text()))
    return int(info["HugePages_Free"]) * int(info["Hugepagesize"]) // 1024
