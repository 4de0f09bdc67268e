# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""dpdk-test-efa on EFA ports."""

import itertools
import json
import platform
import re
import signal
import socket
import struct

import pytest

from harness import both_rdma_cores, free_port, wait_for
from harness.fabric import RDMA_CORE_WITH_WRITE, needs_write
from harness.pcap import write_pcap
from tool import (FAULTY, GENTLE, PATIENT, TOOL, assert_clean, counts, on_efa, records,
                  records_among, serve)

OPS = ["send", "write", "write-imm", "read"]


def describe(fabric):
    """What the first device can do."""
    found = records(fabric.run([TOOL, "--no-huge", *fabric.port(0), "--", "info", "--json"]).stdout)
    return next(record for record in found if record["name"] == fabric.devices[0])


def endless(fabric, command):
    process = fabric.start([*command, "--duration", 1000, "--warmup", 0, "--progress", 0.05])
    process.expect(r"\d+ sent, \d\d+ done")
    return process


@pytest.mark.datapath
def test_table_and_statistics(fabric):
    text = on_efa(fabric, "lat", "--iters", 50, "--stats").stdout
    assert ("SIMULATED" in text) == (fabric.simulated or "EFA_SIM_GUEST" in fabric.env)
    assert re.search(r"^send +queue +64 +1 +1 +50 ", text, re.MULTILINE)
    assert len(re.findall(r"^  dev_tx_pkts +[1-9]", text, re.MULTILINE)) == 2


@both_rdma_cores
@pytest.mark.parametrize("command", ["lat", "bw"])
def test_every_operation(efa, command):
    fabric = efa(faults=["reorder"], seed=1)
    ops = OPS if fabric.rdma_core >= RDMA_CORE_WITH_WRITE else ["send", "read"]
    done = on_efa(fabric, command, "--op", ",".join(ops), "--completion", "queue,counter", "--size",
                  "61,max", "--depth", 6, "--queues", 2, "--iters", 60, "--warmup", 9, "--json")
    results = records(done.stdout)
    assert [(result["op"], result["completion"]) for result in results[::2]] == \
        list(itertools.product(ops, ["queue", "counter"]))
    for result in results:
        assert_clean(result, 60)
        assert result["simulated"] and result["verified"] > 0
        assert result["backend"] == ("direct" if fabric.rdma_core >= 59 else "verbs")
        assert result["counter"] == ("hardware" if fabric.rdma_core >= 65 else "software")
        assert result["versions"]["rdma_core"] == fabric.rdma_core
        assert "dev_retrans_pkts" in result["retransmits"].keys() & result["server_retransmits"]
        if command == "lat":
            assert (result["round_trip"] == "echo") == (result["op"] in ("send", "write-imm"))


@needs_write
@pytest.mark.parametrize("command", ["lat", "bw"])
def test_transfers(efa, command):
    fabric = efa(faults=["reorder"], seed=1)
    short, long = records(on_efa(
        fabric, command, "--op", "transfer", "--rails", 3, "--size", "61,384K", "--depth", 4,
        "--iters", 40, "--stats", "--json").stdout)
    for result in short, long:
        assert_clean(result, 40)
        assert result["rails"] == 3 and result["verified"] > 0
    writes = long["xstats"][fabric.devices[0]]["dev_rdma_write_wrs"]
    assert writes in (3 * long["sent"], 3 * long["sent"] + short["sent"])


@pytest.mark.rdma_core(65)
@pytest.mark.parametrize("kind", ["rate", "latency"])
def test_small_writes(efa, kind):
    fabric = efa(faults=["reorder", "no-low-latency"], seed=1)
    done = on_efa(fabric, "lat", "--op", "write,write-imm,transfer,read", "--size", "8,200",
                  "--small-writes", kind, "--iters", 20, "--json")
    assert ("no low-latency level" in done.stderr) == (kind == "latency")
    for result in records(done.stdout):
        assert_clean(result, 20)
        assert result.get("small_writes") == (None if result["op"] == "read" else kind)


@pytest.mark.simulator
@pytest.mark.rdma_core(65)
@pytest.mark.parametrize("profile", ["efa1", "efa2", "efa3"])
def test_info_tells_of_inline_writes_and_order(efa, profile):
    device = describe(efa(profile=profile))
    assert device["inline_write"] == (profile == "efa3")
    assert device["order_128"] == (profile != "efa1" and platform.machine() == "x86_64")


@pytest.mark.simulator
@pytest.mark.parametrize("completion, packs", [("queue", True), ("counter", False)])
def test_bw_reports_frames_and_messages(fabric, completion, packs):
    options = ["bw", "--size", 64, "--depth", 64, "--iters", 640, "--completion", completion]
    result, = records(on_efa(fabric, *options, "--json").stdout)
    assert result["tx_frames"] >= result["samples"] == 640
    if packs:
        assert 0 < result["tx_messages"] < result["tx_frames"] / 2
    elif result["counter"] == "hardware":
        assert result["tx_messages"] == result["tx_frames"]
    assert " frames went in " in on_efa(fabric, *options).stdout


@needs_write
@pytest.mark.simulator
@pytest.mark.parametrize("op, statistic", [
    ("send", "tx_good_packets"), ("write", "dev_rdma_write_wrs"), ("read", "dev_rdma_read_wrs"),
])
def test_the_device_did_what_the_result_says(fabric, op, statistic):
    result, = records(on_efa(fabric, "bw", "--op", op, "--iters", 3000, "--size", 2000, "--stats",
                             "--json").stdout)
    assert_clean(result, 3000)
    done = result["xstats"][fabric.devices[0]][statistic]
    assert done > result["sent"] if op == "send" else done == result["sent"]


@pytest.mark.simulator
def test_short_tests_outlast_the_kernels_cache(efa):
    # The longest that Linux keeps a reading: two ticks at 100 Hz.
    fabric = efa(faults=["lifespan=20"])
    results = records(on_efa(fabric, "bw", "--op", "read", "--size", "1,2,3,4,5,6", "--iters", 5,
                             "--warmup", 0, "--stats", "--json").stdout)
    assert len(results) == 6
    for result in results:
        client, server = (result["xstats"][device] for device in fabric.devices)
        assert client.get("dev_rdma_read_wrs") == client["rdma_read_ops"]
        assert server.get("dev_rdma_read_resp_bytes") == client["rdma_read_bytes"]


@pytest.mark.simulator
def test_server_on_an_lcore_of_its_own(fabric):
    results = records(on_efa(fabric, "bw", "--op", "send,read", "--queues", "1,2", "--iters", 300,
                             "--threads", 2, "--stats", "--json").stdout)
    assert len(results) == 4
    for result in results:
        assert_clean(result, 300)
        assert not result["shared_thread"]


@needs_write
@pytest.mark.simulator
def test_both_ways(efa):
    fabric = efa(faults=["reorder"], seed=1)
    for op, statistic in [("send", "tx_good_packets"), ("write", "dev_rdma_write_wrs"),
                          ("read", "dev_rdma_read_wrs")]:
        result, = records(on_efa(fabric, "bw", "--both-ways", "--op", op, "--queues", 2, "--depth",
                                 8, "--size", 2000, "--iters", 500, "--stats", "--json").stdout)
        assert_clean(result, 500)
        assert result["both_ways"] and result["reverse"]["gbit_per_s"] > 0
        assert result["xstats"][fabric.devices[1]][statistic] >= result["reverse"]["samples"] > 0


def test_a_sweep_skips_what_is_impossible(efa):
    fabric = efa(profile="efa1-read")
    sweep = ["lat", "--op", "send,write,read", "--size", "8,64,64K", "--iters", 5, "--json"]
    done = on_efa(fabric, *sweep)
    assert [(result["op"], result["size"]) for result in records(done.stdout)] == \
        [("send", 64), ("read", 8), ("read", 64), ("read", 65536)]
    assert re.findall(r"skipped (\w+) of (\d+)", done.stderr) == \
        [("send", "8"), ("send", "65536"), ("write", "8"), ("write", "64"), ("write", "65536")]
    assert on_efa(fabric, *sweep, "--require", "lost=0", check=False).returncode == 3


@pytest.mark.simulator
def test_a_rate_beyond_the_device_keeps_to_its_duration(efa):
    low, high = records(on_efa(efa(faults=["message-rate=2000"]), "lat", "--rate", "100,1M",
                               "--duration", 0.2, "--warmup", 0, "--json",
                               devargs=["pack=0"]).stdout)
    assert (low["rate"], low["depth"], low["samples"], low["unsent"]) == (100, 256, 20, 0)
    assert high["samples"] + high["unsent"] == 200000 and high["samples"] < 20000


def test_echo_of_plain_writes(fabric):
    if describe(fabric)["counter"] != "hardware":
        pytest.skip("needs hardware counters")
    for result in records(on_efa(fabric, "lat", "--op", "write", "--echo", "--size", "1,100K",
                                 "--queues", 2, "--iters", 150, "--warmup", 0, "--json").stdout):
        assert_clean(result, 150)
        assert (result["round_trip"], result["verified"]) == ("echo", 151)


def test_unordered_port_shows_reordering(efa):
    fabric = efa(faults=["reorder"], seed=2)
    result, = records(on_efa(fabric, "bw", "--iters", 2000, "--json", devargs=["order=0"]).stdout)
    assert counts(result).keys() == {"reordered"}


@needs_write
@pytest.mark.simulator
@pytest.mark.parametrize("command, op, fault, corrupted", [
    ("lat", "read", "5 10", 3), ("lat", "write-imm", "5 10", 3),
    ("bw", "write", "1 2", 2), ("bw", "read", "1 2", 2),
])
def test_rdma_corruption_is_counted(fabric, command, op, fault, corrupted):
    done = on_efa(fabric, command, "--op", op, "--iters", 30, "--warmup", 0, "--depth", 4, "--json",
                  program=FAULTY, env={"FAULT": f"shorten {fault}"}, check=False)
    assert (done.returncode, records(done.stdout)[0]["corrupted"]) == (1, corrupted)


@needs_write
@pytest.mark.parametrize("profile, arguments, message", [
    ("efa0", ["--op", "read"], "has no RDMA read"),
    ("efa1-read", ["--op", "write-imm"], "has no RDMA write"),
    ("efa1", ["--op", "write", "--echo"], "has no hardware counters"),
    ("efa3", ["--size", "64K"], "too long"),
    ("efa3", ["--op", "write", "--size", "1G"], "lower --size"),
])
def test_what_the_device_cannot_do(efa, profile, arguments, message):
    done = on_efa(efa(profile=profile), "lat", *arguments, check=False)
    assert (done.returncode, done.stdout) == (1, "") and message in done.stderr


@needs_write
@pytest.mark.simulator
def test_no_eal_option_within_the_default_memlock_limit(efa):
    fabric = efa(devices=1, faults=[f"memlock={8 << 20}"])
    endpoint = f"127.0.0.1:{free_port()}"
    client = fabric.start([TOOL, "--", "bw", "--peer", endpoint, *PATIENT, "--iters", 300, "--op",
                           "send,write", "--size", "max", "--json"])
    server = fabric.start([TOOL, "--", "server", "--listen", endpoint, "--once", *GENTLE])
    client.wait()
    server.wait()
    both_ends = fabric.run([TOOL, "--", "lat", *PATIENT, "--iters", 300, "--json"])
    first, second, third = records_among(client.output) + records(both_ends.stdout)
    for result in first, second, third:
        assert_clean(result, 300)
        assert not result["hugepages"]


@both_rdma_cores
def test_frames_longer_than_a_message_go_as_fragments(fabric):
    done = on_efa(fabric, "bw", "--size", "max,9000,9230,9231", "--iters", 100, "--json")
    unsplit, *split = records(done.stdout)
    assert unsplit["size"] < 9000 and [result["size"] for result in split] == [9000, 9230]
    for result in split:
        assert_clean(result, 100)
        assert result["tx_messages"] >= 200 and result["verified"] > 100
    assert re.search("skipped send of 9231 .* takes at most 9230", done.stderr)


def test_a_sweep_with_nothing_possible_says_why_of_each(fabric):
    done = on_efa(fabric, "bw", "--size", "64K,128K", check=False)
    assert done.returncode == 1
    assert re.findall(r"skipped send of (\d+)", done.stderr) == ["65536", "131072"]


@pytest.mark.simulator
def test_a_server_ends_with_its_device(fabric):
    server, _ = serve(fabric)
    fabric.simulator.close_stdin()
    assert server.wait(check=False) == 1 and "the device of" in server.output


def test_too_little_memlock_is_named(efa):
    done = on_efa(efa(faults=[f"memlock={1 << 20}"]), "bw", "--size", "max", check=False)
    assert done.returncode == 1 and re.search(f"^{TOOL}: .*memlock", done.stderr, re.MULTILINE)


@needs_write
@pytest.mark.simulator
def test_server_takes_the_shape_of_each_client(fabric):
    server, client = serve(fabric)
    for arguments in [("lat",), ("bw", "--size", "max", "--queues", 4),
                      ("lat", "--op", "write-imm,send", "--completion", "counter", "--depth", 300)]:
        for result in records(fabric.run(client(*arguments, "--iters", 100)).stdout):
            assert_clean(result, 100)
            assert result["server"]["port"] == fabric.devices[1]
    server.signal(signal.SIGINT)
    server.wait()


@pytest.mark.simulator
def test_server_is_busy_until_its_client_dies(fabric):
    server, client = serve(fabric)
    first = endless(fabric, client("lat", "--op", "read"))
    second = fabric.start(client("lat", "--iters", 10))
    second.expect("busy with another client")
    first.kill()
    second.wait()
    assert_clean(records_among(second.output)[0], 10)
    server.expect("has gone")


BEGIN = {"version": 1, "request": "begin", "timeout_ms": 500, "shape": [1, 1, 64],
         "test": {"id": 1, "op": "send", "completion": "queue", "size": 64, "depth": 1, "queues": 1,
                  "latency": True, "echo": True, "verify": True}}


@pytest.mark.simulator
@pytest.mark.parametrize("message, logged, holds", [
    ({}, "malformed request", False),
    ({"version": 1, "request": "count"}, "no test is running", False),
    (BEGIN, "lat send, size 64", True),
], ids=["malformed", "refused", "begun"])
def test_silent_port_does_not_keep_the_server(efa, tmp_path, message, logged, holds):
    fabric = efa(devices=3)
    server, client = serve(fabric)
    command = client("lat", "--iters", 10, "--timeout", 20)
    mac = "02:00:00:00:00:77"
    header = b"\xff" * 6 + bytes.fromhex(mac.replace(":", "")) + \
        struct.pack(">H9xB18xHBBIQ", 0x0800, socket.IPPROTO_UDP, 0xefa7, 0, 0, 0, 1)
    write_pcap(tmp_path / "in", [header + json.dumps(message).encode()])
    stranger = fabric.testpmd(
        fabric.port(2, f"mac={mac}", f"peer={command[command.index('--peer') + 1]}"),
        ["--vdev", f"net_pcap0,rx_pcap={tmp_path}/in"])
    stranger.wait_link(0)
    stranger.cmd("start")
    server.expect(f"client {mac}: {logged}")
    stranger.cmd("stop")

    done = fabric.run(command)
    assert_clean(records(done.stdout)[0], 10)
    if holds:
        server.expect(f"client {mac}: has fallen silent")
    else:
        assert "busy" not in done.stderr


@pytest.mark.parametrize("fault, lost", [("inject=11", 1), ("inject=13", 0), ("inject=10", 0)],
                         ids=["for good", "by the network", "by rnr_retry"])
@pytest.mark.parametrize("device", [0, 1], ids=["request", "echo"])
def test_a_failed_send_fails_the_test_only_if_it_is_lost(efa, device, fault, lost):
    fabric = efa(faults=[f"{fault},device={device},skip=4,min-length=1400"])
    done = on_efa(fabric, "lat", "--size", 1500, "--iters", 20, "--warmup", 0, "--loss-timeout", 2,
                  "--json", devargs=["rnr_retry=3"], check=False)
    assert (done.returncode, records(done.stdout)[0]["lost"]) == (lost, lost)
    assert ("1 of 21 messages were lost" in done.stderr) == (lost == 1)


@pytest.mark.parametrize("line", ["127.0.0.1:7600\u00a0", "\u200b127.0.0.1:7600",
                                  "fe80::1/5/7\u00a0", "127.0.0.1:7600\x1a"],
                         ids=["no-break space", "zero-width space", "address", "control"])
def test_invisible_character_in_a_peer_file_is_named(fabric, tmp_path, line):
    (tmp_path / "peers").write_bytes(f"{line}\n".encode())
    done = fabric.run([TOOL, "--no-huge", *fabric.port(0), "--", "lat", "--peer",
                       f"@{tmp_path}/peers"], check=False)
    assert done.returncode == 1
    assert re.search("line 1: .*not printable ASCII, such as a no-break space", done.stderr)


@needs_write
@pytest.mark.simulator
@pytest.mark.parametrize("arguments, how, message", [
    (["lat"], signal.SIGKILL, "the server has gone"),
    (["bw", "--op", "write"], signal.SIGKILL, "gone|does not answer"),
    (["bw", "--timeout", 3], signal.SIGSTOP, "has not answered"),
])
def test_dead_server(fabric, arguments, how, message):
    server, client = serve(fabric)
    process = endless(fabric, client(*arguments))
    server.signal(how)
    assert process.wait(check=False) == 1
    result, = records_among(process.output)
    assert re.search(message, result["error"]) and f"{TOOL}: {result['error']}" in process.output
    assert result["samples"] >= 9 and result["lost"] > 0


@pytest.mark.simulator
def test_retransmits_are_those_of_the_test(fabric):
    def total():
        return int(fabric.run(["cat", f"{fabric.env['SYSFS_PCI_DEVICES']}/{fabric.devices[0]}/"
                               "infiniband/efa_0/ports/1/hw_counters/retrans_pkts"]).stdout)

    _, client = serve(fabric)
    process = endless(fabric, client("lat"))
    fabric.run(["efa-sim", "ctl", "rnr=1"])
    start = total()
    wait_for(lambda: total() >= start + 5, "retransmissions")
    fabric.run(["efa-sim", "ctl", "rnr=none"])
    before = total()
    process.signal(signal.SIGINT)
    assert process.wait(check=False) == 130
    assert records_among(process.output)[0]["retransmits"]["dev_retrans_pkts"] >= 5

    result, = records(fabric.run(client("lat", "--iters", 10)).stdout)
    assert result["retransmits"]["dev_retrans_pkts"] <= total() - before


@pytest.mark.simulator
@pytest.mark.exclusive
def test_blocked_fabric_points_to_the_security_group(efa):
    done = on_efa(efa(faults=["partition=0"]), "lat", "--timeout", 0.3, check=False)
    assert done.returncode == 1
    assert re.search(f"^{TOOL}: .*security group", done.stderr, re.MULTILINE)


def test_server_on_another_segment(fabric):
    endpoint = f"127.0.0.1:{free_port()}"
    fabric.start([TOOL, "--no-huge", *fabric.port(1, "segment=live"), "--", "server", "--listen",
                  endpoint, *GENTLE]).expect("serving on")
    done = fabric.run([TOOL, "--no-huge", *fabric.port(0), "--", "lat", *GENTLE, "--timeout", 2,
                       "--peer", endpoint], check=False)
    assert done.returncode == 1 and "segment=live" in done.stderr
    assert "security group" not in done.stderr


@pytest.mark.simulator
def test_the_environment_names_the_devices(efa):
    fabric = efa(devices=3, faults=["partition=0"])
    fabric.env["DPDK_EFA_ARGS"] = f" {fabric.devices[1]} ; order=1;{fabric.devices[2]},order=1"
    result, = records(fabric.run([TOOL, "--no-huge", "--", "lat", *PATIENT, "--timeout", 10,
                                  "--iters", 10, "--json"]).stdout)
    assert_clean(result, 10)


def test_absent_server(fabric):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        done = fabric.run([TOOL, "--no-huge", *fabric.port(0), "--", "lat", *GENTLE, "--timeout",
                           0.2, "--peer", f"127.0.0.1:{deaf.getsockname()[1]}"], check=False)
    assert done.returncode == 1 and "does --peer match its --listen" in done.stderr


@both_rdma_cores
def test_info(efa):
    fabric = efa(profile="efa1-read")
    host, *devices = records(fabric.run([TOOL, "--", "info", "--json"]).stdout)
    status = {check["check"]: check["status"] for check in host["checks"]}
    assert (host["rdma_core"], host["simulated"]) == (fabric.rdma_core, True)
    assert status["rdma-core"] == ("ok" if fabric.rdma_core >= 65 else "warning")
    assert [device["name"] for device in devices] == fabric.devices
    for device in devices:
        assert (device["pci_id"], device["rdma_read"], device["rdma_write"], device["counter"]) == \
            ("efa1", True, False, "software")
        assert re.fullmatch(r"fe80:[\w:]+/\w+/\w+", device["address"])
        assert [check["status"] for check in device["checks"]] == ["ok", "ok"]


def test_info_when_the_probe_fails(efa):
    done = efa(devices=1, faults=["memlock=4096"]).run([TOOL, "--", "info"], check=False)
    assert done.returncode == 1
    assert re.search(r"ibdev +efa_0\n(.*\n)*  error +probe: ", done.stdout)
