# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

import collections
import contextlib
import os
import shutil

import pytest

from harness import Fabric, sharing
from harness.fabric import LATEST_RDMA_CORE, REAL_DEVICES, rdma_core_version
from harness.host import free_hugepage_megabytes, release_ports, sanitizers

HUGEPAGE_MEGABYTES = 256
FABRICS = pytest.StashKey[list]()
outcomes = {}


def pytest_configure():
    if not (REAL_DEVICES or {"EFA_BUILD_DIR", "EFA_TEST_DISPOSABLE"} & set(os.environ)
            or shutil.which("efa-sim")):
        raise pytest.UsageError("no build to test: run devtools/test.sh [PYTEST-ARGUMENTS]")


def is_worker(config):
    """Under xdist, these hooks run in each worker, and in a controller that gets their reports."""
    return hasattr(config, "workerinput")


def needs_hugepages(item):
    return bool(item.get_closest_marker("secondary") or item.get_closest_marker("hugepages"))


def has_module_fixture(item):
    return any(definitions[-1].scope == "module"
               for definitions in item._fixtureinfo.name2fixturedefs.values())


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    if not is_worker(config):
        return
    for item in filter(has_module_fixture, items):
        # On one worker, the fixture is made once.
        item.add_marker(pytest.mark.xdist_group(item.path.stem))
    # Long tests first, so that the workers end together; and last those that make the others wait.
    items.sort(key=lambda item: (bool(item.get_closest_marker("exclusive")),
                                 not (item.get_closest_marker("slow") or has_module_fixture(item))))


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_protocol(item):
    with sharing.processors(exclusive=bool(item.get_closest_marker("exclusive"))), \
            sharing.hugepages() if needs_hugepages(item) else contextlib.nullcontext():
        yield
    release_ports()


def pytest_runtest_setup(item):
    if item.get_closest_marker("simulator") and REAL_DEVICES:
        pytest.skip("needs the simulator")
    if item.get_closest_marker("secondary") and sanitizers():
        pytest.skip("under a sanitizer, DPDK's secondary may not get its primary's addresses")
    megabytes = max([HUGEPAGE_MEGABYTES,
                     *(size for marker in item.iter_markers("hugepages") for size in marker.args)])
    if needs_hugepages(item) and free_hugepage_megabytes() < megabytes:
        pytest.skip(f"needs {megabytes} MB of free hugepages")


@pytest.hookimpl(trylast=True)
def pytest_runtest_call(item):
    """Runs after a test that passed, so that a violation fails the test and not its teardown."""
    for fabric in item.stash.get(FABRICS, []):
        fabric.close()


def pytest_runtest_logreport(report):
    if report.failed or (report.skipped or report.when == "call") and report.nodeid not in outcomes:
        outcomes[report.nodeid] = report.outcome


def pytest_collectreport(report):
    """A file that is skipped whole, or cannot be loaded, counts as one test."""
    if not report.passed:
        outcomes[report.nodeid] = report.outcome


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node):
    """xdist passes on only one of several files that are skipped with the same words."""
    outcomes.update(getattr(node, "workeroutput", {}).get("files", {}))


def pytest_sessionfinish(session):
    """Add to the totals that devtools/test.sh prints."""
    if is_worker(session.config):
        session.config.workeroutput["files"] = {
            name: outcome for name, outcome in outcomes.items() if "::" not in name}
    elif "EFA_TEST_TALLY" in os.environ:
        count = collections.Counter(outcomes.values())
        with open(os.environ["EFA_TEST_TALLY"], "a") as tally:
            print(count["passed"], count["failed"], count["skipped"], file=tally)


@pytest.fixture
def rdma_core(request):
    """'latest' or 'system': the newest at hand, unless the test has @both_rdma_cores."""
    choice = getattr(request, "param", None)
    version = rdma_core_version(choice or "latest")
    if choice == "latest" and version < LATEST_RDMA_CORE:
        pytest.skip(f"no rdma-core {LATEST_RDMA_CORE} here")
    if choice == "system" and version >= LATEST_RDMA_CORE:
        pytest.skip(f"no rdma-core older than {LATEST_RDMA_CORE} here")
    for marker in request.node.iter_markers("rdma_core"):
        if version < marker.args[0]:
            pytest.skip(f"needs rdma-core {marker.args[0]}")
    return choice or "latest"


@pytest.fixture
def efa(request, rdma_core):
    """Makes a Fabric: efa(devices=2, profile=None, faults=(), seed=None, lenient=False)."""
    with contextlib.ExitStack() as cleanup:
        def make(**options):
            fabric = Fabric(options.pop("rdma_core", rdma_core), **options)
            cleanup.callback(fabric.abandon)
            request.node.stash.setdefault(FABRICS, []).append(fabric)
            return fabric

        yield make


@pytest.fixture
def fabric(efa):
    """Two devices with the default options."""
    return efa()
