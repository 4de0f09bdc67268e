# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""The first devtools/run.sh of an ordinary user. Run by `devtools/test.sh matrix install`."""

import os
import re
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import ROOT, run
from harness.fabric import LATEST_RDMA_CORE, rdma_core_version

BUILD_TIMEOUT = 900
NOBODY = 65534


def dpdk_source():
    return os.environ.get("EFA_DPDK_SOURCE") or \
        run([ROOT / "devtools/dpdk-source.sh"]).stdout.strip()


def test_fresh_copy_under_tmp_without_root_or_conda():
    """The home folder is under /tmp too, and two first runs start at once."""
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        home = Path(name)
        checkout = home / "dpdk efa"
        shutil.copytree(ROOT, checkout, ignore=lambda folder, names: [
            name for name in names if name == ".git" or Path(folder, name, "meson-info").exists()])
        files = set(checkout.rglob("*"))
        for part in "VERSION", "buildtools", "lib/eal", "lib/ethdev", "drivers/bus":
            run(["cp", "-r", "--parents", part, home], cwd=dpdk_source())
        user = []
        if os.getuid() == 0:
            run(["chown", "-R", f"{NOBODY}:{NOBODY}", home])
            user = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
        env = {"PATH": "/usr/bin", "HOME": name, "XDG_RUNTIME_DIR": name, "EFA_DPDK_SOURCE": name}

        def run_copy(*arguments):
            return run([*user, checkout / "devtools/run.sh", *arguments], env=env, cwd=home,
                       timeout=BUILD_TIMEOUT, input="show port summary all\nquit\n")

        with ThreadPoolExecutor() as pool:
            main_job = pool.submit(run_copy)
            testpmd = pool.submit(run_copy, "--", "sh", "-c", """
                dpdk-testpmd --no-huge -m 512 --file-prefix copy -d $EFA_PMD -a 0000:00:06.0 \
                    -- -i --total-num-mbufs 8192 --no-mlockall""")
        table = main_job.result().stdout
        assert "p50" in table and "simulat" in table.lower()
        assert re.search(r"dev_tx_pkts\D+[1-9]", table)
        assert " net_efa " in testpmd.result().stdout
        assert (main_job.result().stderr + testpmd.result().stderr).count("building in") == 1
        assert set(checkout.rglob("*")) == files

        plugin, = home.glob(".cache/dpdk-efa/build/*/release/drivers/librte_net_efa.so")
        built = plugin.stat().st_mtime_ns
        messages = run_copy("--", "true").stderr.splitlines()
        assert plugin.stat().st_mtime_ns == built
        if rdma_core_version("system") < LATEST_RDMA_CORE and not any(
                shutil.which(tool, path=env["PATH"]) for tool in ("micromamba", "mamba", "conda")):
            assert len(messages) == 1 and "micromamba" in messages[0]
