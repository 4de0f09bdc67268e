# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""C test programs: `PROGRAM --list` names the cases, and `PROGRAM CASE` runs one."""

import subprocess

SKIP_STATUS = 77


def c_cases(program: str) -> list[str]:
    """The cases of a program, for pytest.mark.parametrize."""
    cases = subprocess.check_output([program, "--list"], text=True).split()
    assert cases, f"{program} lists no case"
    return cases
