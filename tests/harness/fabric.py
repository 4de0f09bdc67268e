# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""The EFA devices of one test, simulated or real, and the programs that run on them."""

import functools
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any, Mapping, Optional, Sequence

import pytest

from .host import free_port, unique_prefix
from .process import Command, Process, Result, run
from .programs import SKIP_STATUS
from .testpmd import Testpmd

# PCI addresses of real devices. With any, no simulator runs.
REAL_DEVICES = os.environ.get("EFA_TEST_DEVICES", "").replace(",", " ").split()
LATEST_RDMA_CORE = 65
RDMA_CORE_WITH_WRITE = 46

both_rdma_cores = pytest.mark.parametrize("rdma_core", ["latest", "system"], indirect=True)
needs_write = pytest.mark.rdma_core(RDMA_CORE_WITH_WRITE)


def environment(rdma_core: str) -> dict[str, str]:
    env = dict(os.environ)
    prefix = env.get("EFA_RDMA_LATEST")
    if rdma_core == "latest" and prefix:
        for name, folder in ("PATH", "bin"), ("LD_LIBRARY_PATH", "lib"):
            env[name] = ":".join(filter(None, [f"{prefix}/{folder}", env.get(name)]))
    return env


@functools.lru_cache(maxsize=None)
def rdma_core_version(rdma_core: str) -> int:
    """The release of the libibverbs that programs load: libibverbs.so.1.14.44.0 is 44."""
    env = environment(rdma_core)
    if "EFA_TEST_RDMA_CORE" in env:
        return int(env["EFA_TEST_RDMA_CORE"])
    libraries = subprocess.check_output(["ldd", str(shutil.which("ibv_devinfo", path=env["PATH"]))],
                                        env=env, text=True)
    path = re.findall(r"libibverbs\.so\.1 => (\S+)", libraries)[0]
    return int(Path(path).resolve().name.split(".")[4])


def memlock_limits(faults: Sequence[str]) -> list[str]:
    """A prefix that shows a program the memlock fault, as efa-sim does for its own children."""
    found = re.search(r"memlock=(\d+)(M?)", " ".join(faults))
    if not found:
        return []
    powerless = ["setpriv", "--bounding-set=-ipc_lock"] if os.geteuid() == 0 else []
    return ["prlimit", f"--memlock={int(found[1]) << 20 * len(found[2])}:", *powerless]


class Fabric:
    """Devices that any number of programs share. Made by the `efa` and `fabric` fixtures."""

    def __init__(self, rdma_core: str, devices: int = 2, profile: Optional[str] = None,
                 faults: Sequence[str] = (), seed: Optional[int] = None, lenient: bool = False):
        self.simulated = not REAL_DEVICES
        if not self.simulated and (profile or faults):
            pytest.skip("profiles and faults need the simulator")
        self.rdma_core = rdma_core_version(rdma_core)
        self.devices = REAL_DEVICES or [f"0000:00:{6 + i:02x}.0" for i in range(devices)]
        self.simulator: Optional[Process] = None
        self._processes: list[Process] = []
        self._closed = False
        self._limits = memlock_limits(faults)
        # Short, because DPDK puts Unix sockets below it.
        self._folder = Path(tempfile.mkdtemp(prefix="efa-test-"))
        self.env = environment(rdma_core) | {"RUNTIME_DIRECTORY": str(self._folder)}
        if self.simulated:
            options = ["--devices", str(devices)]
            options += ["--profile", profile] if profile else []
            options += ["--seed", str(seed)] if seed is not None else []
            options += ["--lenient"] if lenient else []
            for fault in faults:
                options += ["--fault", fault]
            self._start_simulator(options)

    def _start_simulator(self, options: list[str]) -> None:
        """Keep a simulator alive around an idle shell, and borrow that shell's environment."""
        dump = self._folder / "environment"
        shell = ["sh", "-c", 'env -0 >"$0" && echo attached && exec cat', str(dump)]
        self.simulator = Process(["efa-sim", *options, "--", *shell], env=self.env)
        try:
            self.simulator.expect("^attached$")
        except BaseException:
            self.abandon()
            raise
        self.env = dict(item.split("=", 1) for item in dump.read_text().split("\0") if item)

    def ibdev(self, index: int) -> str:
        """The verbs name of the device that port `index` uses."""
        if self.simulated:
            return f"efa_{index % len(self.devices)}"
        address = self.devices[index % len(self.devices)]
        return os.listdir(f"/sys/bus/pci/devices/{address}/infiniband")[0]

    def port(self, index: int, *devargs: str) -> list[str]:
        """EAL options for a port. Ports beyond the number of devices share one, as vdevs."""
        if index < len(self.devices):
            return ["-a", ",".join([self.devices[index], *devargs])]
        return ["--vdev", ",".join([f"net_efa{index}", f"ibdev={self.ibdev(index)}", *devargs])]

    def pair(self, *devargs: str) -> tuple[list[str], list[str]]:
        """Ports 0 and 1, which find each other over loopback. Both get devargs."""
        address = f"127.0.0.1:{free_port()}"
        return (self.port(0, f"listen={address}", *devargs),
                self.port(1, f"peer={address}", *devargs))

    def eal(self, *ports: Sequence[str], lcores: int = 2, memory: int = 512, huge: bool = False,
            prefix: Optional[str] = None, first_lcore: int = 0) -> list[str]:
        """EAL options that load the plugin, probe only `ports` and disturb no other process."""
        cpus = ",".join(map(str, sorted(os.sched_getaffinity(0))))
        words = [word for port in ports for word in port]
        options = ["--lcores", f"({first_lcore}-{first_lcore + lcores - 1})@({cpus})",
                   "--file-prefix", prefix or unique_prefix()]
        options += [] if huge else ["--no-huge", "-m", str(memory)]
        options += ["-d", self.env["EFA_PMD"]] if self.env.get("EFA_PMD") else []
        options += [] if "-a" in words else ["--no-pci"]
        return options + words

    def runtime_dir(self, prefix: str) -> Path:
        """Where the process with this --file-prefix keeps its sockets."""
        return self._folder / "dpdk" / prefix

    def run(self, command: Command, *, env: Optional[Mapping[str, str]] = None,
            **options: Any) -> Result:
        """Like harness.run(), on these devices. `env` adds to the environment."""
        return run([*self._limits, *command], env={**self.env, **(env or {})}, **options)

    def run_case(self, program: str, case: str, *arguments: str, **options: Any) -> Result:
        """Run one case of a C test program."""
        result = self.run([program, case, *arguments], check=False, **options)
        if result.returncode == SKIP_STATUS:
            pytest.skip((result.stdout or result.stderr or case).strip().splitlines()[-1])
        assert result.returncode == 0, \
            f"{program} {case} exited with {result.returncode}:\n{result.stderr[-2000:]}"
        return result

    def start(self, command: Command, *, env: Optional[Mapping[str, str]] = None) -> Process:
        """Start a program. It is killed if it outlives the test."""
        process = Process([*self._limits, *command], env={**self.env, **(env or {})})
        self._processes.append(process)
        return process

    def testpmd(self, *ports: Sequence[str], args: Command = (), mbufs: int = 16384,
                wait: bool = True, **eal: Any) -> Testpmd:
        """Start testpmd at its prompt. `ports` may hold any EAL options; `eal` goes to eal()."""
        prefix = eal.setdefault("prefix", unique_prefix())
        testpmd = Testpmd(["dpdk-testpmd", *self.eal(*ports, **eal), "--", "-i", "--no-flush-rx",
                           "--no-mlockall", f"--total-num-mbufs={mbufs}", *args],
                          env=self.env, prefix=prefix)
        self._processes.append(testpmd)
        if wait:
            testpmd.ready()
        return testpmd

    def close(self, check: bool = True) -> int:
        """End every program and return the simulator's status. With check, it must be 0."""
        if self._closed:
            return 0
        self._closed = True
        for process in reversed(self._processes):
            process.finish()
        if self.simulator is None:
            return 0
        self.simulator.close_stdin()
        return self.simulator.wait(check)

    def abandon(self) -> None:
        """Release everything, whatever state the test left it in, and show what was printed."""
        for process in self._processes:
            process.kill()
            process.show()
        if self.simulator is not None:
            self.simulator.close_stdin()
            try:
                self.simulator.wait(check=False, timeout=10)
            finally:
                self.simulator.kill()
                self.simulator.show()
        shutil.rmtree(self._folder)
