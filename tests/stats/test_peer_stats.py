# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""Which peer is slow, through the API and through telemetry."""

import pytest

from harness import c_cases, free_port, unique_prefix
from harness.telemetry import Telemetry

PROGRAM = "test-peer-stats"

pytestmark = pytest.mark.simulator


@pytest.mark.parametrize("case", c_cases(PROGRAM))
def test_peer_stats(efa, case):
    efa(devices=4).run_case(PROGRAM, case, f"127.0.0.1:{free_port()}")


def test_telemetry_names_the_slow_peer(efa):
    fabric, prefix = efa(devices=4), unique_prefix()
    process = fabric.start([PROGRAM, "helper_blocked"], env={
        "EFA_TEST_EAL": f"--no-pci --no-huge -m 256 --file-prefix={prefix}"})
    held = int(process.expect(r"^holds (\d+)\n")[1])
    telemetry = Telemetry(fabric.runtime_dir(prefix))
    with telemetry.sock:
        peers = list(telemetry.cmd("/efa/peers", 0)["items"].values())
        address = telemetry.cmd("/efa/info", 3)["address"]
    process.close_stdin()
    process.wait()

    peers.sort(key=lambda peer: peer["tx_blocked_us"])
    assert peers[-1]["name"] == address
    assert [peer["tx_in_flight"] for peer in peers] == [0, 0, held]
    assert 0 < peers[0]["tx_share"] <= peers[-1]["tx_share"] == held
    for peer in peers:
        assert (peer["rdma_ops"], peer["rdma_errors"]) == (0, 0)
        assert peer["last_heard_ms"] < 600000
