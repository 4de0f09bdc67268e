# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""The structure of the source."""

import graphlib
import json
import os
import re
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

from harness import ROOT

DRIVER = ROOT / "drivers/efa"
PUBLIC_HEADER = DRIVER / "rte_pmd_efa.h"
# A folder may use those of a higher number.
ROWS = {".": 0, "stats": 1, "rdma": 2, "ctrl": 3, "tx": 4, "rx": 4, "peer": 4, "peer/rendezvous": 5,
        "l2": 6, "hw": 7, "common": 8}
# The bursts of rdma/. Its other files are its control path.
RDMA_BURST_FILES = ["efa_guard.h", "efa_lane.c", "efa_rdma.h", "efa_rdma_peers.c",
                    "efa_rdma_poll.c", "efa_rdma_post.c", "efa_rdma_sleep.c", "efa_transfer.c",
                    "efa_transfer.h", "efa_transfer_batch.c", "efa_transfer_watch.c"]
# Rendezvous runs over TCP, and shares only the format of an address with peer/.
ADDRESS_FILES = {DRIVER / "peer" / name for name in ("efa_addr.h", "efa_addr.c", "efa_wire.h")}


def sources(folder):
    paths = sorted(folder.rglob("*.[ch]"))
    assert paths
    return paths


def code(path):
    """The text without its comments and strings."""
    return re.sub(r'/\*.*?\*/|"(?:\\.|[^"\\\n])*"', "", path.read_text(), flags=re.S)


def driver_includes(path):
    for name in re.findall(r'^#\s*include ["<](.*)[">]', path.read_text(), re.M):
        for folder in path.parent, DRIVER:
            if (header := (folder / name).resolve()).is_file():
                if DRIVER in header.parents:
                    yield header
                break


def folder_of(path):
    return str(path.parent.relative_to(DRIVER))


def may_use(user, used):
    if used == PUBLIC_HEADER or folder_of(user) == folder_of(used):
        return True
    if folder_of(user) in ("tx", "rx") and folder_of(used).startswith("peer"):
        return False
    if folder_of(user) == "peer/rendezvous" and used in ADDRESS_FILES:
        return True
    if user in ADDRESS_FILES and folder_of(used) == "peer/rendezvous":
        return False
    return ROWS[folder_of(user)] < ROWS[folder_of(used)]


@pytest.fixture(scope="module")
def calls():
    """For each C file, the files whose symbols its object refers to."""
    if "EFA_BUILD_DIR" not in os.environ:
        pytest.skip("needs the objects of a build")
    build = Path(os.environ["EFA_BUILD_DIR"])
    wanted, owner = {}, {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        path = (build / entry["file"]).resolve()
        if DRIVER not in path.parents:
            continue
        with (build / entry["output"]).open("rb") as file:
            symbols = [symbol
                       for symbol in ELFFile(file).get_section_by_name(".symtab").iter_symbols()
                       if symbol["st_info"]["bind"] == "STB_GLOBAL"]
        wanted[path] = {symbol.name for symbol in symbols if symbol["st_shndx"] == "SHN_UNDEF"}
        owner.update({symbol.name: path for symbol in symbols if symbol["st_shndx"] != "SHN_UNDEF"})
    assert wanted.keys() == set(DRIVER.rglob("*.c"))
    return {path: {owner[name] for name in names if name in owner}
            for path, names in wanted.items()}


def test_includes_point_down():
    assert [(path.name, header.name) for path in sources(DRIVER)
            for header in driver_includes(path) if not may_use(path, header)] == []


def test_calls_point_down(calls):
    assert [(path.name, callee.name) for path, callees in calls.items()
            for callee in callees if not may_use(path, callee)] == []


def test_control_path_has_no_cycle(calls):
    files = {*DRIVER.glob("ctrl/*.c"),
             *(path for path in DRIVER.glob("rdma/*.c") if path.name not in RDMA_BURST_FILES)}
    inside = {path: calls[path] for path in files}
    assert set(graphlib.TopologicalSorter(inside).static_order()) >= files


def test_bursts_never_see_the_port():
    paths = [path for folder in ("tx", "rx", "l2", "common") for path in sources(DRIVER / folder)
             if path.name != "efa_compat.h"]
    paths += [DRIVER / "rdma" / name for name in RDMA_BURST_FILES]
    assert [(path.name, word) for path in paths
            for word in re.findall(r"\b(?:efa_port|efa_shared|rte_eth_dev|rte_eth_devices)\b",
                                   code(path))] == []


def test_only_ctrl_changes_what_the_port_announces():
    assert [path.name for path in sources(DRIVER)
            if folder_of(path) != "ctrl" and "peers.local" in code(path)] == []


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
