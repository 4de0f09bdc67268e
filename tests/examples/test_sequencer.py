# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""examples/sequencer.c, with one replica slow, one killed and one joining late."""

import re

from harness import free_port, wait_for

ORDERS = 1000


def summary(replica):
    """Its first number, how many it applied and missed, and its last number."""
    replica.wait()
    applied, last = re.search(r"applied (\d+) orders, up to (\d+)", replica.output).groups()
    missed = sum(map(int, re.findall(r"missed (\d+)", replica.output)))
    return int(re.search(r"began at (\d+)", replica.output)[1]), int(applied), missed, int(last)


def test_sequencer(efa):
    fabric = efa(devices=2, faults=["reorder"], seed=1)
    host = f"127.0.0.1:{free_port()}"
    sent = 0

    def start(port, *words):
        return fabric.start(["efa-sequencer", *fabric.eal(port, lcores=1, memory=64), "--", *words])

    def join(name, *words):
        replica = start(fabric.port(1, f"peer={host}", f"name={name}"), "replica", *words)
        replica.expect("following")
        sequencer.expect(f"{name} is up")
        return replica

    def publish():
        nonlocal sent
        sequencer.send("\n".join(["buy"] * ORDERS))
        sent += ORDERS

    def publish_until(process, text):
        wait_for(lambda: text in process.output or publish(), text)

    # So that no replica is dropped for having stalled, which needs no policy.
    sequencer = start(fabric.port(0, f"listen={host}", "stall_timeout_ms=600000"), "sequencer")
    standby, slow, killed = join("standby"), join("slow", "50000"), join("killed")
    publish()
    killed.expect("began at 1\n")
    killed.kill()
    publish_until(slow, "missed")
    sequencer.expect("killed is down")
    late = join("late")
    publish_until(late, "began at")
    sequencer.close_stdin()
    sequencer.wait()

    assert f"published {sent} orders" in sequencer.output
    assert summary(standby) == (1, sent, 0, sent)
    first, applied, missed, last = summary(slow)
    assert first == 1 and missed > 0 and applied + missed == last
    first, applied, missed, last = summary(late)
    assert first > 1 and first - 1 + applied + missed == last
