# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""Installing for real, as doc/install.rst says. Run by `devtools/test.sh matrix install`."""

import json
import os
import shutil
import textwrap
from pathlib import Path

import pytest

from harness import ROOT, run

pytestmark = pytest.mark.skipif("EFA_TEST_DISPOSABLE" not in os.environ,
                                reason="changes the system: use devtools/test.sh matrix install")

# Nothing of the build under test may help.
ENV = {"PATH": "/usr/local/bin:/usr/bin:/usr/sbin", "HOME": "/root", "LANG": "C.UTF-8",
       "DEBIAN_FRONTEND": "noninteractive"}
EAL = "--no-huge -m 512 -a 0000:00:06.0 -a 0000:00:07.0"


def shell(script, cwd, **options):
    result = run(["sh", "-ec", script], env=ENV, cwd=cwd, timeout=1800, check=False, **options)
    if result.returncode != 0 and "no source for DPDK" in result.stderr:
        pytest.skip("the mirror has no source of DPDK 22.11")
    assert result.returncode == 0, f"exited with {result.returncode}:\n{result.stderr[-2000:]}"
    return result


def documented(first_words):
    """The commands of the block in the manual that starts with these words."""
    blocks = (ROOT / "doc/install.rst").read_text().split("\n\n")
    block, = (block for block in blocks if block.startswith("   " + first_words))
    return textwrap.dedent(block).replace("sudo ", "").replace("apt-get ", "apt-get -y ")


@pytest.fixture
def clone(tmp_path):
    shell(f"git config --global --add safe.directory '*'; git clone file://{ROOT} clone", tmp_path)
    return tmp_path / "clone"


def count_ports(simulator: str, load: str, folder: Path) -> int:
    testpmd = f"dpdk-testpmd {EAL} {load} -- -i --total-num-mbufs 16384 --no-mlockall"
    return shell(f"{simulator} -- sh -c '{testpmd}'", folder,
                 input="show port summary all\nquit\n").stdout.count(" net_efa ")


def check_installed_copy(folder, prefix):
    assert "p50" in shell(documented("efa-sim --"), folder).stdout
    line = shell(f"efa-sim -- dpdk-test-efa {EAL} -- lat --size 64 --iters 50 --json", folder)
    result = json.loads(line.stdout.splitlines()[0])
    assert (result["samples"], result["lost"], result["simulated"]) == (50, 0, True)

    for load in "", "-d $EFA_PMD":
        assert count_ports("efa-sim", load, folder) == 2

    shell(f"cp -r {prefix}/share/dpdk-efa/examples . && make -C examples efa-rdma-read", folder)
    libraries = shell("ldd examples/efa-rdma-read", folder).stdout
    assert "librte_net_efa.so" in libraries and "not found" not in libraries
    assert Path(prefix, "share/dpdk-efa/efa-alerts.yml").is_file()
    shell(f"{prefix}/bin/dpdk-efa-tap --help; ls {prefix}/lib/systemd/*/dpdk-efa-tap@.service",
          folder)
    shell("test -f $(pkg-config --variable=plugindir libdpdk-efa)/librte_net_efa.a", folder)


def installed_files():
    return [path for path in Path("/usr").rglob("*efa*") if not path.is_dir()
            and any(name in path.name
                    for name in ("net_efa", "pmd_efa", "-efa", "efa-sim", "efa-alerts"))]


def test_main_job_installs_what_it_needs(clone):
    output = shell("devtools/run.sh", clone).stdout
    assert "p50" in output and "dev_tx_pkts" in output


def test_meson_install(clone, tmp_path):
    shell(documented("sudo apt-get install build-essential"), clone)
    hidden = clone.rename(tmp_path / "hidden")
    check_installed_copy(tmp_path, "/usr/local")
    hidden.rename(clone)
    shell("ninja -C build uninstall", clone)
    assert installed_files() == []

    # The same build, to spare a second one.
    shell(documented("meson configure"), clone)
    shutil.rmtree(clone)
    assert installed_files() == []
    programs = "/root/efa/bin"
    assert "p50" in shell(f"{programs}/efa-sim -- {programs}/dpdk-test-efa {EAL} -- lat",
                          tmp_path).stdout
    assert count_ports(f"{programs}/efa-sim", "-d $EFA_PMD", tmp_path) == 2


def test_debian_packages(clone, tmp_path):
    shell(documented("sudo apt-get build-dep"), clone)
    shutil.rmtree(clone)
    check_installed_copy(tmp_path, "/usr")
    for page in "dpdk-test-efa.1", "dpdk-test-efa-plot.1", "efa-sim.1", "dpdk-efa.7", \
            "rte_pmd_efa.7", "dpdk-efa-tap.8":
        assert ".SH NAME" in shell(f"zcat /usr/share/man/man{page[-1]}/{page}.gz", tmp_path).stdout
    assert "dpdk-efa" in Path("/usr/share/doc/dpdk-efa/html/index.html").read_text()
    assert "rte_pmd_efa.h" in Path("/usr/share/doc/dpdk-efa/html/reference/index.html").read_text()
    shell("dpdk-test-efa-plot --help", tmp_path)
    versions = shell("pkg-config --modversion libdpdk-efa; dpkg-query -W -f '${Version}\\n' "
                     "librte-net-efa libdpdk-efa-dev dpdk-efa-tools dpdk-efa-doc", tmp_path)
    version, = set(versions.stdout.split())
    assert shell("dpdk-test-efa-plot --version", tmp_path).stdout.split()[1] == version
    shell("apt-get -y purge librte-net-efa libdpdk-efa-dev dpdk-efa-tools dpdk-efa-doc", tmp_path)
    assert installed_files() == []
