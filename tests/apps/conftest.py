# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

import os
from pathlib import Path

import pytest

from harness.host import sanitizers
from harness.network import Network


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Every suite but `devtools/test.sh apps` has only the quick tests of this folder."""
    ours = {item for item in items if item.path.parent == Path(__file__).parent}
    for item in ours:
        item.add_marker(pytest.mark.simulator)
    if "EFA_TEST_APPS" not in os.environ:
        items[:] = [item for item in items if item not in ours or item.get_closest_marker("quick")]


@pytest.fixture
def network():
    if "thread" in sanitizers():
        pytest.skip("net_tap, which waits for signals, receives nothing under TSan")
    if not os.access("/dev/net/tun", os.W_OK):
        pytest.skip("needs /dev/net/tun")
    try:
        network = Network()
    except PermissionError:
        pytest.skip("needs root, for network namespaces")
    yield network
    network.close()


@pytest.fixture
def fabric(network, efa):
    """Two devices for each of three hosts. They reorder, as EFA does."""
    return efa(devices=6, faults=["reorder"])
