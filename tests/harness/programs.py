# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""C test programs: `PROGRAM --list` names the cases, and `PROGRAM CASE` runs one."""

import subprocess
from typing import Sequence

SKIP_STATUS = 77


def c_cases(program: str, but: Sequence[str] = ()) -> list[str]:
    """The cases of a program, for pytest.mark.parametrize. Other cases start the helper_ ones."""
    cases = subprocess.check_output([program, "--list"], text=True).split()
    assert cases, f"{program} lists no case"
    assert set(but) <= set(cases), f"{program} lacks one of {but}"
    return [case for case in cases if case not in but and not case.startswith("helper_")]
