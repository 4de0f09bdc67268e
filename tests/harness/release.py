# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""The first release, built from this repository's history, as a peer for today's code.

    @needs_release
    def test_released_peer(fabric):
        left, right = fabric.pair()
        old = released().testpmd(fabric, left)
        new = fabric.testpmd(right)
"""

import copy
import functools
import json
import os
import re
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Sequence

import pytest

from .fabric import Fabric
from .host import ROOT, build_option, sanitizers
from .process import Process, run
from .sharing import cache_folder, made_once
from .testpmd import Testpmd

COMMIT = "316e5e7b2b6460765999836b9fca9f58cdc1ac8a"
PLUGIN = "librte_net_efa.so"
PROGRAMS = {
    "dpdk-test-efa": "app/test-efa/dpdk-test-efa",
    "efa-rdma-push": "examples/efa-rdma-push",
    "efa-rdma-read": "examples/efa-rdma-read",
}
BUILD_TIMEOUT = 600

# It builds the project, so the suites of other configurations leave it out.
needs_release = pytest.mark.packaging


@dataclass(frozen=True)
class Release:
    source: Path
    build: Path

    @property
    def plugin(self) -> Path:
        return (self.build / "drivers" / PLUGIN).resolve()

    def program(self, name: str) -> Path:
        """The tool or an example. It loads the plugin of the fabric that runs it."""
        return self.build / PROGRAMS[name]

    def on(self, fabric: Fabric) -> Fabric:
        """The same devices, for programs that are to load the release's plugin.

        The names in PROGRAMS run the release's programs. All end with `fabric`.
        """
        folders = ":".join(str(self.program(name).parent) for name in PROGRAMS)
        view = copy.copy(fabric)
        view.env = fabric.env | {
            "PATH": f"{folders}:{fabric.env['PATH']}",
            "LD_LIBRARY_PATH": f"{self.plugin.parent}:{fabric.env['LD_LIBRARY_PATH']}",
            # EAL takes no path through a folder such as /tmp, but takes a name.
            "EFA_PMD": PLUGIN,
        }
        return view

    def testpmd(self, fabric: Fabric, *ports: Sequence[str], **options: Any) -> Testpmd:
        """Like Fabric.testpmd(), with ports of the release."""
        testpmd = self.on(fabric).testpmd(*ports, **options)
        assert mapped_plugins(testpmd) == {self.plugin}
        return testpmd


def mapped_plugins(process: Process) -> set[Path]:
    """Every copy of the plugin that a running program has loaded."""
    maps = Path(f"/proc/{process.pid}/maps").read_text()
    return set(map(Path, re.findall(rf" (/.*/{re.escape(PLUGIN)}[.\d]*)$", maps, re.MULTILINE)))


def _precompile_headers(build: Path) -> None:
    """Parsing DPDK's headers is most of the build, so do it once for the driver and for the tool.

    Every file gets `-include rte_config.h`, and gcc looks for that first beside the object.
    """
    header = build / "precompiled.h"
    header.write_text("#include <rte_config.h>\n#include <rte_ethdev.h>\n")
    commands = {Path(entry["output"]).parent: shlex.split(entry["command"])
                for entry in json.loads((build / "compile_commands.json").read_text())}
    for folder in "drivers/librte_net_efa.a.p", "app/test-efa/libtest-efa.a.p":
        words = commands[Path(folder)]
        (build / folder).mkdir(exist_ok=True)
        run([*words[:words.index("-MD")], "-x", "c-header", header,
             "-o", f"{folder}/rte_config.h.gch"], cwd=build, timeout=BUILD_TIMEOUT)
        # A second inclusion looks for the text in the same place.
        (build / folder / "rte_config.h").write_text("#include_next <rte_config.h>\n")


def _build(release: Release, options: Sequence[str]) -> None:
    archive = release.source.with_suffix(".tar")
    release.source.mkdir(parents=True)
    run(["git", "-C", ROOT, "archive", "-o", archive, COMMIT])
    run(["tar", "-xf", archive, "-C", release.source])
    run(["meson", "setup", *options, release.build, release.source], timeout=BUILD_TIMEOUT)
    _precompile_headers(release.build)
    run(["ninja", "-C", release.build, *PROGRAMS.values()], timeout=BUILD_TIMEOUT)
    for large in [archive, *release.build.rglob("*.gch")]:
        large.unlink()


@functools.lru_cache(maxsize=None)
def released() -> Release:
    """The release, built at the first call on this machine. Skips the test where it cannot be."""
    if "EFA_BUILD_DIR" not in os.environ:
        pytest.skip("the release is built with the options of a build folder")
    if sanitizers():
        pytest.skip("the release is not instrumented, so cannot load this build's libraries")
    if not shutil.which("git") or \
            run(["git", "-C", ROOT, "cat-file", "-e", COMMIT], check=False).returncode != 0:
        pytest.skip(f"needs git, and commit {COMMIT[:7]} in this checkout's history")

    # No test of the release is about its speed.
    options = ["-Doptimization=0", "-Ddebug=false",
               *(f"-D{name}={build_option(name)}" for name in ("dpdk_source", "rdma_core"))]
    folder = cache_folder("release", [COMMIT, options, PROGRAMS])
    release = Release(folder / "source", folder / "build")
    made_once(folder, lambda: _build(release, options))
    return release
