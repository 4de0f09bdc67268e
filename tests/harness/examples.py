# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""The examples that DPDK installs as source, each built once by its own Makefile."""

import functools
import os
import shutil
from pathlib import Path

import pytest

from .host import sanitizers
from .process import run
from .sharing import cache_folder, made_once

PLACES = [Path(prefix, "share/dpdk/examples") for prefix in ("/usr/local", "/usr")]
BUILD_TIMEOUT = 600


def example_sources() -> Path:
    for place in PLACES:
        if (place / "l2fwd").is_dir():
            return place
    pytest.skip("DPDK's examples are not installed; Debian has them in dpdk-doc")


@functools.lru_cache(maxsize=None)
def example(name: str) -> Path:
    """The program of a folder such as l3fwd or multi_process/symmetric_mp."""
    sources = example_sources()
    # No test of an example is about its speed. A plugin with a sanitizer needs its runtime.
    flags = "-O1" + (f" -fsanitize={sanitizers()}" if sanitizers() else "")
    top = Path(name).parts[0]
    folder = cache_folder("examples", [sources, flags]) / name.replace("/", "-")

    def build() -> None:
        for part in top, "common":
            shutil.copytree(sources / part, folder / part)
        # The Makefiles put LDFLAGS last, so it overrides their -O3.
        run(["make", "-C", folder / name], env=os.environ | {"LDFLAGS": flags},
            timeout=BUILD_TIMEOUT)

    made_once(folder, build)
    program, = (folder / name).glob("**/build/*-shared")
    return program
