# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""The structure of the source."""

import re

from harness import ROOT

DRIVER = ROOT / "drivers/efa"
LAYERS = [DRIVER, DRIVER / "peer", DRIVER / "hw"]


def sources(folder):
    paths = sorted(folder.rglob("*.[ch]"))
    assert paths
    return paths


def code(path):
    """The text without its comments and strings."""
    return re.sub(r'/\*.*?\*/|"(?:\\.|[^"\\\n])*"', "", path.read_text(), flags=re.S)


def driver_includes(path):
    for name in re.findall(r'^#\s*include ["<](.*)[">]', path.read_text(), re.M):
        for folder in path.parent, *LAYERS:
            if (header := (folder / name).resolve()).is_file():
                if DRIVER in header.parents:
                    yield header
                break


def test_includes_point_down():
    upward = [(path.name, header.name)
              for path in sources(DRIVER) for header in driver_includes(path)
              if LAYERS.index(header.parent) < LAYERS.index(path.parent)]
    assert upward == []


def test_only_hw_names_verbs():
    named = {path.name: set(re.findall(r"\b(?:ibv|efadv)_\w+|infiniband/", code(path), re.I))
             for path in sources(DRIVER) if path.parent != DRIVER / "hw"}
    assert {name: words for name, words in named.items() if words} == {}


def test_programs_use_only_the_public_header():
    used = {header.name for folder in ("app", "examples") for path in sources(ROOT / folder)
            for header in driver_includes(path)}
    assert used == {"rte_pmd_efa.h"}


def test_driver_neither_exits_nor_prints():
    calls = [(path.name, call) for path in sources(DRIVER)
             for call in re.findall(r"\b(exit|abort|rte_exit|rte_panic|printf|puts|perror)\(",
                                    code(path))]
    assert calls == []
