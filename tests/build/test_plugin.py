# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""The plugin as a file: what it exports, needs and announces, and how programs build with it."""

import json
import os
import re
import shlex
import shutil
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

from harness import ROOT, both_rdma_cores, run
from harness.host import build_option

pytestmark = pytest.mark.skipif("EFA_BUILD_DIR" not in os.environ, reason="needs the build folder")

BUILD = Path(os.environ.get("EFA_BUILD_DIR", ""))
PLUGIN = BUILD / "drivers/librte_net_efa.so"
DRIVER = ROOT / "drivers/efa"


def declared_functions():
    """Functions that the public headers declare but do not define."""
    text = "".join(path.read_text() for path in DRIVER.glob("rte_pmd_efa*.h"))
    text = re.sub(r"/\*.*?\*/", "", text, flags=re.S)
    text = re.sub(r"^\{$.*?^\}$", "{}", text, flags=re.S | re.M)
    names = set(re.findall(r"\b(rte_pmd_efa_\w+)\([^;{}]*\);", text))
    assert names
    return names


def pkg_config(*options):
    return shlex.split(run(["pkg-config", *options, "libdpdk-efa"]).stdout)


def test_exports_are_the_public_api():
    with PLUGIN.open("rb") as file:
        exported = {symbol.name
                    for symbol in ELFFile(file).get_section_by_name(".dynsym").iter_symbols()
                    if symbol["st_shndx"] not in ("SHN_UNDEF", "SHN_ABS") and symbol.name}
    assert exported == declared_functions()
    assert exported == set(re.findall(r"(rte_\w+);", (DRIVER / "version.map").read_text()))


def test_pmdinfo_lists_devices_devargs_and_modules():
    if not build_option("dpdk_source"):
        pytest.skip("only DPDK's source has pmdinfogen: set EFA_DPDK_SOURCE")
    drivers = json.loads(run(["/usr/bin/python3", shutil.which("dpdk-pmdinfo.py"), PLUGIN]).stdout)
    efa, = (driver for driver in drivers if driver["name"] == "net_efa" and "pci_ids" in driver)
    assert {(pci["vendor"], pci["device"]) for pci in efa["pci_ids"]} == \
        {("1d0f", f"efa{n}") for n in range(5)}
    assert set(re.findall(r"(?:^| )(\w+)=", efa["params"])) >= {
        "listen", "peer", "raw_peer", "ibdev", "mac", "datapath", "order", "slow_peer", "rnr_retry",
        "peer_timeout_ms", "sl"}
    assert {"efa", "ib_uverbs"} <= set(re.findall(r"\w+", efa["kmod"]))


@pytest.mark.packaging
@both_rdma_cores
def test_every_symbol_resolves(fabric):
    result = fabric.run(["ldd", "-r", PLUGIN])
    assert "libefa.so" in result.stdout
    assert not re.search("undefined|not found", result.stdout + result.stderr)


@pytest.mark.packaging
@pytest.mark.parametrize("compiler, name", [("cc", "user.c"), ("c++", "user.cpp")])
def test_program_links_every_function_and_loads_one_plugin(fabric, tmp_path, compiler, name):
    addresses = "".join(f"(function){function}," for function in declared_functions())
    (tmp_path / name).write_text(f"""
        #include <rte_pmd_efa.h>
        #include <rte_eal.h>
        #include <stdio.h>

        typedef void (*function)(void);
        function api[] = {{{addresses}}};

        int main(int argc, char **argv)
        {{
            FILE *maps;
            int c;

            if (rte_eal_init(argc, argv) < 0 || !(maps = fopen("/proc/self/maps", "r")))
                return 1;
            while ((c = getc(maps)) != EOF)
                putchar(c);
            return rte_eal_cleanup();
        }}""")
    run([compiler, "-Wall", "-Wextra", "-Werror", "-DALLOW_EXPERIMENTAL_API", name,
         *pkg_config("--cflags", "--libs")], cwd=tmp_path)
    maps = fabric.run([tmp_path / "a.out", *fabric.eal(fabric.port(0))]).stdout
    assert len(re.findall(r" r-xp .*/librte_net_efa\.so", maps)) == 1


@pytest.mark.packaging
def test_install_puts_the_plugin_where_dpdk_looks(tmp_path):
    run(["meson", "install", "--no-rebuild", "-C", BUILD, "--destdir", tmp_path])
    files = {path.name for path in tmp_path.rglob("*")}
    assert {"rte_pmd_efa.h", "libdpdk-efa.pc", "dpdk-test-efa", "efa-sim", "dpdk-efa-tap",
            "dpdk-efa-tap@.service"} <= files

    macros = run(["cc", "-E", "-dM", *pkg_config("--cflags"), "-"]).stdout
    folder, = re.findall(r'RTE_EAL_PMD_PATH "/(.*)"', macros)
    link, = (tmp_path / folder).iterdir()
    assert link.suffix == ".so"
    assert (tmp_path / link.readlink().relative_to("/")).is_file()
