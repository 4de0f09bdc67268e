# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""devtools/run.sh and Meson's set-up, as a user meets them."""

import os
import re
from pathlib import Path

import pytest

from harness import ROOT, run
from harness.fabric import LATEST_RDMA_CORE, rdma_core_version

pytestmark = [pytest.mark.packaging, pytest.mark.simulator]

RUN = ROOT / "devtools/run.sh"
BUILD_TIMEOUT = 900


def user_environment(**variables):
    """The environment before test.sh added its build, but using that build."""
    build = Path(os.environ["EFA_BUILD_DIR"])
    env = {name: value for name, value in os.environ.items()
           if name not in ("EFA_PMD", "EFA_BUILD_DIR", "EFA_TEST_TALLY")}
    for name in "PATH", "LD_LIBRARY_PATH", "PKG_CONFIG_PATH":
        env[name] = ":".join(part for part in env[name].split(":") if str(build) not in part)
    return env | {"EFA_BUILD": build.name} | variables


def run_sh(*arguments, **options):
    return run([RUN, *arguments], env=user_environment(), timeout=BUILD_TIMEOUT, **options)


def assert_main_job(output):
    assert "p50" in output and "simulat" in output.lower()
    assert re.search(r"dev_tx_pkts\D+[1-9]", output)


def test_main_job():
    result = run_sh()
    assert_main_job(result.stdout)
    if rdma_core_version("latest") >= LATEST_RDMA_CORE:
        assert "direct" in result.stdout and "hardware" in result.stdout


def test_main_job_falls_back_on_the_system_library():
    if rdma_core_version("system") >= 59:
        pytest.skip("the system's rdma-core has direct rings")
    output = run_sh("--rdma-core=system").stdout
    assert_main_job(output)
    assert "verbs" in output and "software" in output


def test_command_gets_the_callers_folder_and_streams_and_sets_the_status(tmp_path):
    result = run_sh("--", "sh", "-c", "pwd; cat; exit 7", cwd=tmp_path, input="in\n", check=False)
    assert (result.returncode, result.stdout) == (7, f"{tmp_path}\nin\n")


def test_options_reach_the_simulator():
    output = run_sh("--devices", "3", "--profile=efa1", "--fault", "reorder", "--seed", "5",
                    "--lenient", "--", "ibv_devinfo").stdout
    assert re.findall(r"hca_id:\s+(\w+)", output) == ["efa_0", "efa_1", "efa_2"]
    assert set(re.findall(r"vendor_part_id:\s+(\d+)", output)) == {str(0xefa1)}


def test_hardware_runs_no_simulator():
    output = run_sh("--hardware", "--", "sh", "-c", 'echo "[$LD_PRELOAD]"; ldd $EFA_PMD').stdout
    assert output.startswith("[]\n")
    assert re.search(r"libefa\.so\.1 => (/usr)?/lib", output)


@pytest.mark.parametrize("arguments, message", [
    ("--fast", "unknown option --fast"),
    ("--seed", "--seed needs a value"),
    ("--profile -- true", "--profile needs a value"),
    ("--rdma-core 65 -- true", "system or latest"),
    ("--hardware", "needs a command"),
    ("--hardware --fault reorder -- true", "--fault does not go with --hardware"),
    ("--devices 1", "two devices"),
    ("true", "put -- before"),
])
def test_bad_usage(arguments, message):
    result = run_sh(*arguments.split(), check=False)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr


def failed_setup(folder, *options):
    result = run(["meson", "setup", *options, folder / "build", ROOT], check=False)
    assert result.returncode != 0
    return result.stdout


def test_missing_driver_headers_name_the_fix(tmp_path):
    if Path(run(["pkg-config", "--variable=includedir", "libdpdk"]).stdout.strip(),
            "ethdev_driver.h").exists():
        pytest.skip("this DPDK has its driver headers")
    output = failed_setup(tmp_path)
    assert "-Ddpdk_source=DIR" in output and "-Denable_driver_sdk=true" in output


def test_wrong_source_folder_is_refused(tmp_path):
    assert "is not a DPDK source folder" in failed_setup(tmp_path, f"-Ddpdk_source={tmp_path}")
    (tmp_path / "lib/ethdev").mkdir(parents=True)
    (tmp_path / "lib/ethdev/ethdev_driver.h").touch()
    (tmp_path / "VERSION").write_text("21.11.0\n")
    assert "is DPDK 21.11.0, but" in failed_setup(tmp_path, f"-Ddpdk_source={tmp_path}")
