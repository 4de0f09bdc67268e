# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""RDMA peers that hang, are removed or close."""

import re

import pytest

from harness import ROOT, c_cases

PROGRAM = "test-rdma-stalls"


@pytest.mark.simulator
@pytest.mark.parametrize("case", c_cases(PROGRAM))
def test_stalls(efa, case):
    efa(devices=3).run_case(PROGRAM, case)


def test_header_says_that_removing_a_peer_does_not_shut_it_out():
    header = (ROOT / "drivers/efa/rte_pmd_efa.h").read_text()
    comment = header.partition("int rte_pmd_efa_peer_remove(")[0].rpartition("/**")[2]
    assert re.search("deregister", comment, re.I)
