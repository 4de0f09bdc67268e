# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""Ports that find each other over TCP, on loopback."""

import pytest

from harness import c_cases, free_port


@pytest.mark.parametrize("case", c_cases("test-rendezvous"))
def test_rendezvous(fabric, case):
    fabric.run_case("test-rendezvous", case, free_port())
