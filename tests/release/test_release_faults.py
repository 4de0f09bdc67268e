# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""Losses between the first release and today's driver, and the memory that each pins."""

import re

import pytest

from harness.release import needs_release, released

pytestmark = [needs_release, pytest.mark.simulator]

BURST = 32
ARGS = ["--port-topology=loop", "--forward-mode=rxonly"]


@pytest.mark.parametrize("sender", ["release", "today"])
def test_a_failed_send_is_skipped_by_the_timeout(fabric, sender):
    left, right = fabric.pair("peer_timeout_ms=2000")
    old, new = released().testpmd(fabric, left, args=ARGS), fabric.testpmd(right, args=ARGS)
    source, sink = (old, new) if sender == "release" else (new, old)
    source.wait_link(0)
    fabric.run(["efa-sim", "ctl", "inject=13,imm=1,skip=5"])
    # The second burst sees the failure.
    source.cmd("start tx_first", "stop", "start tx_first", "stop")
    sink.cmd("start")
    sink.wait_xstat(0, "rx_good_packets", 2 * BURST - 1)
    sink.cmd("stop")
    got = sink.xstats(0)
    assert (got["rx_good_packets"], got["rx_gap_packets"]) == (2 * BURST - 1, 1)
    for end in old, new:
        counts = end.xstats(0)
        assert [name for name in ("control_rx_malformed_messages", "control_rx_errors",
                                  "control_rx_bad_version_messages", "peer_down_events")
                if counts[name]] == []


def test_a_port_pins_no_more_than_the_releases(fabric):
    """So what started under a memlock limit still starts."""
    left, right = fabric.pair()
    for end in released().testpmd(fabric, left, args=ARGS), fabric.testpmd(right, args=ARGS):
        end.wait_link(0)
    old, new = (int(re.findall(r"pinned_bytes=(\d+)", fabric.run(
        ["efa-sim", "ctl", f"objects,device={device}"]).stdout)[0]) for device in (0, 1))
    assert 0 < new <= old
