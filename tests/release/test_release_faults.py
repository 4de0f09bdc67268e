# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""Losses between the first release and today's driver, and the memory that each pins."""

import re
import resource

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


def test_a_port_that_does_not_pack_pins_no_more_than_the_releases(fabric):
    left, right = fabric.pair()
    old = released().testpmd(fabric, left, args=ARGS)
    new = fabric.testpmd([*right[:-1], f"{right[-1]},pack=0"], args=ARGS)
    for end in old, new:
        end.wait_link(0)
    assert 0 < pinned_bytes(fabric, 1) <= pinned_bytes(fabric, 0)


def test_a_port_starts_under_a_limit_that_just_lets_the_release_start(efa):
    # So few that the limit fits under the usual hard one, and the driver reads the true figure.
    small = {"args": [*ARGS, "--rxd=128", "--txd=128", "--mbcache=0"], "mbufs": 1025}
    fabric = efa()
    released().testpmd(fabric, fabric.port(0), **small)
    limit = pinned_bytes(fabric, 0)
    fabric.close()
    if 0 <= resource.getrlimit(resource.RLIMIT_MEMLOCK)[1] < limit:
        pytest.skip(f"the hard memlock limit is below {limit} bytes")

    fabric = efa(faults=[f"memlock={limit}"])
    ends = [fabric.testpmd(port, **small) for port in fabric.pair()]
    for end in ends:
        end.wait_link(0)
    for end in ends:
        end.cmd("start tx_first")
    for end in ends:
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
