# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""What the tests of dpdk-test-efa share."""

import json

from harness import free_port, run, unique_prefix

TOOL = "dpdk-test-efa"
FAULTY = "dpdk-test-efa-faulty"

# On a loaded machine a thread that sleeps is run sooner than one that yields.
GENTLE = ["--idle", "sleep"]
PATIENT = [*GENTLE, "--timeout", "60", "--loss-timeout", "60"]


def memif(role, socket):
    return ["--vdev", f"net_memif_{role},role={role},socket={socket}"]


def memif_pair():
    socket = unique_prefix()
    return memif("server", socket) + memif("client", socket)


def on_memif(*arguments, program=TOOL, **options):
    """Both ends in one process, with no EFA device."""
    return run([program, *memif_pair(), "--", arguments[0], *PATIENT, *arguments[1:]], **options)


def on_efa(fabric, *arguments, program=TOOL, devargs=(), **options):
    """Both ends in one process."""
    ports = fabric.port(0, *devargs) + fabric.port(1, *devargs)
    return fabric.run([program, "--no-huge", *ports, "--", arguments[0], *PATIENT, *arguments[1:]],
                      **options)


def serve(fabric, *eal):
    """Start a server, and return it with the start of a client's command."""
    endpoint = f"127.0.0.1:{free_port()}"
    server = fabric.start([TOOL, "--no-huge", *eal, *fabric.port(1), "--", "server", "--listen",
                           endpoint, *GENTLE])
    server.expect("serving on")

    def client(command, *arguments):
        return [TOOL, "--no-huge", *fabric.port(0), "--", command, "--peer", endpoint,
                *PATIENT, "--json", *arguments]

    return server, client


def records(text):
    return [json.loads(line) for line in text.splitlines()]


def records_among(text):
    """For a running program, whose stderr is mixed in."""
    return [json.loads(line) for line in text.splitlines() if line.startswith("{")]


def counts(result):
    return {key: result[key] for key in ("lost", "duplicates", "reordered", "corrupted")
            if result[key]}


def assert_clean(result, samples):
    assert (result["samples"], result["error"], result["interrupted"]) == (samples, None, False)
    assert result["sent"] == result["received"] > samples
    assert counts(result).keys() <= ({"reordered"} if result["op"] != "send" else set())
    if result["test"] == "lat":
        assert 0 < result["min_ns"] <= result["p50_ns"] <= result["p99_ns"] <= result["max_ns"]
        assert sum(count for _, count in result["histogram"]) == samples
