# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""These tests belong to `devtools/test.sh kernel`, which runs those under guest/ in the guest."""

import os

SIDE = os.environ.get("EFA_KERNEL_SUITE")

if SIDE == "host":
    collect_ignore = ["guest"]
elif SIDE != "guest":
    collect_ignore_glob = ["*"]
