# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""Commands in a guest of their own, for the tests that run on the host."""

from harness import ROOT, run

GUEST = ROOT / "devtools/kernel/guest.sh"


def in_guest(command, *options, check=True):
    return run([GUEST, *options, "--", *command], cwd=ROOT, check=check, timeout=1000)
