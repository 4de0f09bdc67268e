# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""Simulated devices that make life hard, for the cases of ethdev/, datapath/ and peer/."""

import pytest

# As many as any case opens.
DEVICES = 6

LOW_LIMITS = ["mtu=4000", "max-send-sge=1", "max-recv-sge=1", "max-sq-depth=256",
              "max-rq-depth=512", "max-tx-batch=4", "max-eq=0"]

older_library = pytest.mark.parametrize("rdma_core", ["system"], indirect=True)

# Between them, the cases that run on these take every path of the bursts.
other_devices = pytest.mark.parametrize("profile, faults, devargs", [
    pytest.param("efa0", ["reorder"], "", id="efa0"),
    pytest.param("efa1", ["reorder", "stale-cqes", "unknown-ah", "key-reuse", "qpn-reuse=0"], "",
                 id="efa1-awkward"),
    pytest.param("efa2", ["reorder", "qkey-status", "cq-doorbell=0", "head-of-line"], "",
                 id="efa2-awkward"),
    pytest.param("efa3", ["reorder"], "datapath=verbs", id="efa3-verbs"),
])
