# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""The preloaded stand-in for the kernel must answer verbs calls as the kernel does."""

import difflib
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import c_cases
from virtual_machine import in_guest

PROFILES = ["efa3", "efa2", "efa1", "efa0"]
CORES = [core for core in ("latest", "system") if shutil.which(f"verbs-answers-{core}")]
QUESTIONS = [(core, topic) for core in CORES for topic in c_cases(f"verbs-answers-{core}")]

# Keeps the answers in files of the folder $0. Further arguments are pairs of rdma-core and topic.
ASK = """
while [ $# -gt 0 ]; do
    libraries=$LD_LIBRARY_PATH
    [ $1 = system ] || libraries=${EFA_RDMA_LATEST:+$EFA_RDMA_LATEST/lib:}$libraries
    LD_LIBRARY_PATH=$libraries verbs-answers-$1 $2 >"$0/$1-$2" || echo failed >>"$0/$1-$2"
    shift 2
done
"""


@pytest.fixture(scope="module")
def kernel_answers(request, tmp_path_factory):
    """For each profile under test, the future folder of its answers. Two guests run at a time."""
    def ask(profile, folder):
        words = [word for question in QUESTIONS for word in question]
        in_guest(["sh", "-c", ASK, folder, *words], "--profile", profile, "--share", folder,
                 "--rdma-core", "system", "--lenient", "--refusals")
        return folder

    wanted = {item.callspec.params["profile"] for item in request.session.items
              if item.module is request.module}
    with ThreadPoolExecutor(2) as pool:
        yield {profile: pool.submit(ask, profile, tmp_path_factory.mktemp(profile))
               for profile in PROFILES if profile in wanted}


@pytest.mark.parametrize("core, topic", QUESTIONS)
@pytest.mark.parametrize("profile", PROFILES)
def test_same_answers(efa, kernel_answers, profile, core, topic):
    kernel = (kernel_answers[profile].result() / f"{core}-{topic}").read_text().splitlines()
    assert kernel[-1] == "ibv_close_device(end->context): ok", kernel[-5:]

    # Without trapping, the stand-in can miss an arming, and so adds events to be safe.
    faults = ["trap"] if topic == "events" else []
    fabric = efa(profile=profile, faults=faults, lenient=True, rdma_core=core)
    stand_in = fabric.run([f"verbs-answers-{core}", topic]).stdout.splitlines()
    difference = list(difflib.unified_diff(kernel, stand_in, "kernel", "stand-in", lineterm=""))
    assert not difference, "\n".join(difference)
