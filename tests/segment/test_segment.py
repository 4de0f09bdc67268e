# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""Who is on a segment, under what name, and which frames each port gets."""

import pytest

from harness import c_cases, free_port


@pytest.mark.parametrize("case", c_cases("test-segment"))
def test_segment(efa, case):
    efa(devices=4).run_case("test-segment", case, str(free_port()))
