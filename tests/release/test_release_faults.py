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


def pinned_bytes(fabric, device):
    objects = fabric.run(["efa-sim", "ctl", f"objects,device={device}"]).stdout
    return int(re.findall(r"pinned_bytes=(\d+)", objects)[0])


@pytest.mark.parametrize("pack", ["auto", "0"])
def test_a_port_needs_to_pin_no_more_than_the_releases(fabric, pack):
    """So what started under a memlock limit still starts."""
    left, right = fabric.pair()
    old = released().testpmd(fabric, left, args=ARGS)
    limit = pinned_bytes(fabric, 0)
    if pack == "auto":
        fabric.run(["efa-sim", "ctl", f"memlock={limit}"])
    new = fabric.testpmd([*right[:-1], f"{right[-1]},pack={pack}"], args=ARGS)
    for end in old, new:
        end.wait_link(0)
    assert 0 < pinned_bytes(fabric, 1) <= limit
    for end in old, new:
        end.cmd("start tx_first")
    for end in old, new:
        end.wait_xstat(0, "rx_good_packets", BURST)


def test_the_release_gets_plain_frames(fabric):
    left, right = fabric.pair()
    old = released().testpmd(fabric, left, args=ARGS)
    new = fabric.testpmd([*right[:-1], f"{right[-1]},pack=1"], args=ARGS)
    new.wait_link(0)
    new.cmd("start tx_first", "stop")
    old.cmd("start")
    old.wait_xstat(0, "rx_good_packets", BURST)
    sent = new.xstats(0)
    assert (sent["tx_messages"], sent["tx_header_bytes"]) == (BURST, 0)
    assert old.xstats(0)["rx_good_bytes"] == sent["tx_good_bytes"]
