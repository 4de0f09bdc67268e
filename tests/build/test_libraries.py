# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""An install into a private prefix with the system's headers, and each release of rdma-core."""

import json
import os
import re
import shlex
import shutil
from pathlib import Path
from typing import Any, NamedTuple

import pytest

from harness import ROOT, Fabric, run
from harness.fabric import rdma_core_version
from harness.host import build_option

pytestmark = [
    pytest.mark.long, pytest.mark.packaging, pytest.mark.simulator,
    pytest.mark.skipif("EFA_BUILD_DIR" not in os.environ, reason="needs the build folder"),
]

# Each differs from the one before in something that the driver uses. Other tests run on 65.
RELEASES = ["53.0", "56.0", "59.0", "60.0", "61.0", "63.1", "64.0"]
# As `info` names them, with the first release that has each.
FEATURES = {
    "RDMA write": 46, "service levels": 55, "a sure release of the device at close": 56,
    "direct rings": 59, "interrupts on direct rings": 60, "inline writes": 63, "the rate hint": 64,
    "hardware counters": 65,
}
BARE = {"PATH": "/usr/bin:/bin"}
EAL = "--no-huge -m 128 --no-shconf --no-telemetry -a 0000:00:06.0 -a 0000:00:07.0".split()

# Only hw/ sees rdma-core's headers, and only launch.c the prefix. The rest is compiled already.
THRIFTY_CC = """#!/bin/sh
for word; do
    [ "$last" != -o ] || output=$word
    last=$word
done
case $output in
*/efa_hw_*.o | */launch.c.o) ;;
*.o) [ ! -f "$EFA_BUILD_DIR/$output" ] || exec cp "$EFA_BUILD_DIR/$output" "$output" ;;
esac
exec cc "$@"
"""


class Install(NamedTuple):
    prefix: Path
    summary: str
    files: list[Path]


@pytest.fixture(scope="module")
def private(tmp_path_factory: pytest.TempPathFactory) -> Install:
    folder = tmp_path_factory.mktemp("private")
    prefix, build, cc = folder / "prefix", folder / "build", folder / "thrifty-cc"
    cc.write_text(THRIFTY_CC)
    cc.chmod(0o755)
    summary = run(["meson", "setup", build, ROOT, f"--prefix={prefix}", "--libdir=lib",
                   "-Doptimization=0", "-Ddebug=false",
                   f"-Ddpdk_source={build_option('dpdk_source')}"],
                  env=os.environ | {"CC": str(cc)}, timeout=600).stdout
    run(["ninja", "-C", build, "-j2"], timeout=600)
    # Staged, so that a mistake cannot reach the system.
    stage = folder / "stage"
    run(["meson", "install", "--no-rebuild", "-C", build, "--destdir", stage])
    files = ["/" / path.relative_to(stage) for path in stage.rglob("*") if not path.is_dir()]
    (stage / prefix.relative_to("/")).rename(prefix)
    shutil.rmtree(build)
    return Install(prefix, summary, files)


def conda_libraries(release: str) -> Path:
    result = run(["bash", "-c", '. "$0"; conda_prefix "rdma-core-$1" "rdma-core=$1"',
                  ROOT / "devtools/lib/common.sh", release], check=False, timeout=600)
    if result.returncode != 0:
        pytest.skip(f"rdma-core {release} needs micromamba, mamba or conda, and conda-forge")
    return Path(result.stdout.strip(), "lib")


def info(fabric: Fabric, env: dict[str, str]) -> list[dict[str, Any]]:
    output = fabric.run(["dpdk-test-efa", *EAL, "--", "info", "--json"], env=env).stdout
    return [json.loads(line) for line in output.splitlines()]


def warned_of(host: dict[str, Any], name: str) -> set[str]:
    return {feature for check in host["checks"]
            if (check["check"], check["status"]) == (name, "warning")
            for feature in re.split(" lacks | gain ", check["finding"])[1].split(", ")}


def newer_than(release: int) -> set[str]:
    return {name for name, first in FEATURES.items() if first > release}


def test_a_private_prefix_holds_everything(private: Install) -> None:
    assert [path for path in private.files if private.prefix not in path.parents] == []
    assert {"dpdk-test-efa-plot", "efa-alerts.yml", "rdma_push.c", "Makefile"} <= \
        {path.name for path in private.files}
    assert os.access(private.prefix / "bin/dpdk-test-efa-plot", os.X_OK)


def test_a_private_prefix_runs_with_no_variables(private: Install) -> None:
    programs = private.prefix / "bin"
    output = run([programs / "efa-sim", "--", programs / "dpdk-test-efa", *EAL, "--", "info"],
                 env=BARE).stdout
    assert output.count(" net_efa\n") == 2


def test_a_program_with_only_ethdev_calls_has_its_ports(private: Install, tmp_path: Path) -> None:
    (tmp_path / "user.c").write_text("""
        int rte_eal_init(int argc, char **argv);
        unsigned short rte_eth_dev_count_avail(void);

        int main(int argc, char **argv)
        {
            return rte_eal_init(argc, argv) < 0 || rte_eth_dev_count_avail() != 2;
        }""")
    path = f"{private.prefix}/lib/pkgconfig:{os.environ.get('PKG_CONFIG_PATH', '')}"
    flags = run(["pkg-config", "--libs", "libdpdk-efa"],
                env=BARE | {"PKG_CONFIG_PATH": path, "PKG_CONFIG_DISABLE_UNINSTALLED": "1"}).stdout
    run(["cc", "-Wl,--as-needed", "user.c", *shlex.split(flags)], cwd=tmp_path)
    assert f"{private.prefix}/lib/librte_net_efa.so" in run(["ldd", tmp_path / "a.out"],
                                                            env=BARE).stdout
    run([private.prefix / "bin/efa-sim", "--", tmp_path / "a.out", *EAL], env=BARE)


def test_meson_sums_up_the_features(private: Install) -> None:
    direct = "YES" if rdma_core_version("system") >= 59 else "NO: needs the headers of rdma-core 59"
    assert re.search(rf"Direct rings *: {direct}\n", private.summary)
    assert re.search(r"Loaded without -d *: NO\n", private.summary)


@pytest.mark.parametrize("headers", ["system", "latest"])
@pytest.mark.parametrize("release", RELEASES)
def test_each_release(fabric: Fabric, private: Install, release: str, headers: str) -> None:
    plugin = private.prefix / "lib" if headers == "system" else \
        Path(os.environ["EFA_BUILD_DIR"], "drivers")
    env = {"LD_LIBRARY_PATH": f"{plugin}:{conda_libraries(release)}:"
                              f"{os.environ['LD_LIBRARY_PATH']}"}
    loaded, built = int(release.split(".")[0]), rdma_core_version(headers)

    host, device, _ = info(fabric, env)
    assert host["rdma_core"] == loaded
    assert device["backend"] == ("direct" if min(loaded, built) >= 59 else "verbs")
    assert warned_of(host, "rdma-core") == newer_than(loaded)
    assert warned_of(host, "build") == \
        newer_than(built) - newer_than(loaded) - {"a sure release of the device at close"}
    fabric.run_case("test-rdma", "rdma_moves_exactly_the_range", env=env)
    for case in ("a_closed_port_has_no_mapping_of_the_device",
                 "interrupts_warn_exactly_if_they_keep_the_device"):
        fabric.run_case("test-first-contact", case, env=env)


def renamed_libefa(libraries: Path, folder: Path, ending: str) -> dict[str, str]:
    """Put a copy of a libefa in the folder, as if it were another release."""
    shutil.copy(libraries / "libefa.so.1", folder / f"libefa.so.{ending}")
    for name in "libefa.so", "libefa.so.1":
        (folder / name).symlink_to(f"libefa.so.{ending}")
    return {"LD_LIBRARY_PATH": f"{folder}:{libraries}:{os.environ['LD_LIBRARY_PATH']}"}


@pytest.mark.rdma_core(65)
def test_a_vendors_library_is_judged_by_its_symbols(fabric: Fabric, tmp_path: Path) -> None:
    """Amazon's 64.0amzn0 has the symbols of 65."""
    host, *_ = info(fabric, renamed_libefa(conda_libraries("65"), tmp_path, "1.7.64.0"))
    assert host["rdma_core"] == 64
    assert warned_of(host, "rdma-core") == warned_of(host, "build") == set()

    for name in "libefa", "libibverbs":
        (tmp_path / f"{name}.pc").write_text(
            f"libdir={tmp_path}\nName: {name}\nDescription:\nVersion: 1.18.64.0\n")
    script = '. "$0"; unset EFA_RDMA_LATEST; find_latest_rdma_core; echo "[$EFA_RDMA_LATEST]"'
    assert run(["bash", "-c", script, ROOT / "devtools/lib/build.sh"],
               env=os.environ | {"PKG_CONFIG_PATH": str(tmp_path)}).stdout == "[]\n"


@pytest.mark.parametrize("update, leaks", [(1, True), (2, False)])
def test_a_stable_branch_may_have_the_doorbell_fix(fabric: Fabric, tmp_path: Path, update: int,
                                                   leaks: bool) -> None:
    host, *_ = info(fabric, renamed_libefa(conda_libraries("53.0"), tmp_path, f"1.3.53.{update}"))
    assert ("a sure release of the device at close" in warned_of(host, "rdma-core")) == leaks
