# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""dpdk-test-efa without EFA: its options, its figures and its reports, over memif."""

import itertools
import json
import os
import re
import signal
import struct

import pytest

from harness import ROOT, Process, c_cases, run, unique_prefix, wait_for
from harness.pcap import read_pcap, write_pcap
from tool import (FAULTY, GENTLE, PATIENT, TOOL, assert_clean, counts, memif, memif_pair, on_memif,
                  records, records_among)


@pytest.fixture
def start():
    processes = []

    def start(command):
        processes.append(Process(command))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.show()


def with_fault(fault, *arguments):
    done = on_memif(*arguments, "--json", program=FAULTY, env=os.environ | {"FAULT": fault},
                    check=False)
    result, = records(done.stdout)
    return done, result


@pytest.mark.parametrize("case", c_cases("test-tool-counting"))
def test_arithmetic(case):
    run(["test-tool-counting", case])


@pytest.mark.parametrize("arguments, message", [
    ("", "give a command"),
    ("ping", "'ping' is not a command"),
    ("lat --sise 64", "unknown option --sise"),
    ("lat --time 5", "unknown option --time "),
    ("lat --size=64 --time=5", "unknown option --time=5 "),
    ("lat --time", "unknown option --time "),
    ("lat -x", "unknown option -x"),
    ("lat --size", "--size needs a value"),
    ("lat 64", "unexpected argument '64'"),
    ("lat --size 59", "at least 60"),
    ("lat --size 64,", "--size: '' is not a whole number"),
    ("lat --size 128..64", "'64' is not a whole number from 128"),
    ("lat --size 17179869185G", "is not a whole number"),
    ("lat --iters -1", "--iters: '-1' is not a whole number"),
    ("lat --depth 4096", "from 1 to 2048"),
    ("lat --duration nan", "not a number of seconds"),
    ("lat --op atomic", "not one of: send, write, write-imm, read"),
    ("lat --op read --echo", "an echo belongs to"),
    ("lat --op write --echo --depth 2", "--depth 1"),
    ("bw --rails 2", "--rails needs --op transfer"),
    ("bw --op transfer --queues 2", "--rails instead of --queues"),
    ("lat --op transfer --echo --completion queue", "an echo belongs to"),
    ("lat --op read --small-writes rate", "--small-writes needs"),
    ("lat --peer-mac 1:2", "not a MAC address"),
    ("lat --require p98_ns<1", "no number called 'p98_ns'"),
    ("bw --require p99_ns<1", "no number called 'p99_ns'"),
    ("lat --require lost<1us", "optional unit"),
    ("lat --require lost", "one of < <= = >= >"),
    ("bw --rate 10", "--rate does not go with bw"),
    ("lat --both-ways", "does not go with lat"),
    ("mesh", "mesh needs its servers"),
    ("mesh --peer a:1 --size 64,128", "mesh takes one number"),
    ("top --interval 0", "not a number of seconds"),
    ("server --size 64", "give it to the client"),
])
def test_bad_command_line(arguments, message):
    done = run([TOOL, "--", *arguments.split()], check=False)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


def test_manual_has_every_option_and_key():
    manual = (ROOT / "doc/tool.rst").read_text()
    options = re.findall(r"^  (--[\w-]+)", run([TOOL, "--help"]).stdout, re.MULTILINE)
    result, = records(on_memif("lat", "--iters", 1, "--json", "--stats").stdout)
    assert len(options) > 20
    assert [word for word in [*options, *result] if not re.search(f"``{word}[` ]", manual)] == []


@pytest.mark.parametrize("command, threads", [("lat", 1), ("bw", 2)])
def test_sweep(command, threads):
    done = on_memif(command, "--size", "60..200,max", "--depth", "1,8", "--queues", "1,3",
                    "--iters", 30, "--warmup", 5, "--threads", threads, "--json")
    results = records(done.stdout)
    assert [(result["queues"], result["depth"], result["size"]) for result in results] == \
        list(itertools.product([1, 3], [1, 8], [60, 120, 200, 1514]))
    for result in results:
        assert_clean(result, 30)
        assert result["sent"] == result["verified"] == 1 + 5 + 30
        assert result["gbit_per_s"] == pytest.approx(30 * result["size"] * 8e-9 / result["seconds"])
        assert (result["driver"], result["backend"], result["simulated"]) == \
            ("net_memif", None, "EFA_SIM_GUEST" in os.environ)
        assert result["shared_thread"] == (threads == 1)


def test_table():
    text = on_memif("lat", "--iters", 100, "--warmup", 7, "--stats").stdout
    heading, row = re.search(r"^(op .*)\n(.*)", text, re.MULTILINE).groups()
    cells = dict(zip(heading.split(), row.split()))
    assert (cells["samples"], cells["lost"]) == ("100", "0")
    assert [name for name, cell in cells.items() if cell.endswith("*")] == \
        ["p99", "p99.9", "p99.99", "p99.999"]
    assert sum(map(int, re.findall(r"^ +[\d.]+ +(\d+) +[\d.]+%", text, re.MULTILINE))) == 100
    assert "full round trips" in text and "warm-up, not counted above: 7 samples" in text
    assert "SIMULATED" not in text
    assert text.index("#") < text.index("rx_good_packets") and "rx_errors" not in text


@pytest.mark.parametrize("command", ["lat", "bw"])
@pytest.mark.parametrize("fault, count, status", [
    pytest.param("drop", "lost", 1, marks=pytest.mark.exclusive),
    ("duplicate", "duplicates", 0), ("swap", "reordered", 0),
    ("flip", "corrupted", 1), ("truncate", "corrupted", 1),
])
def test_damage_is_counted(command, fault, count, status):
    patience = ["--loss-timeout", 0.2] if fault == "drop" else []
    done, result = with_fault(f"{fault} 10 20", command, "--iters", 100, "--warmup", 0, "--depth",
                              16, "--size", 99, *patience)
    assert (counts(result), done.returncode) == ({count: 5}, status)
    assert result["samples"] == 100 - result["lost"]


@pytest.mark.exclusive
@pytest.mark.parametrize("bound, status", [("samples>0", 1), ("lost<=5", 0), ("lost=0", 3)])
def test_loss_fails_unless_a_bound_judges_it(bound, status):
    done = on_memif("bw", "--iters", 100, "--warmup", 0, "--size", "64,99", "--loss-timeout", 0.2,
                    "--require", bound, "--json", program=FAULTY,
                    env=os.environ | {"FAULT": "drop 10 20"}, check=False)
    assert done.returncode == status
    assert [result["lost"] for result in records(done.stdout)] == [5, 5]
    assert done.stderr.count("5 of 101 messages were lost") == (2 if status == 1 else 0)


@pytest.mark.parametrize("fault", ["drop-request 0 2", "drop-reply 0 2"])
def test_lost_requests_and_replies_are_repeated(fault):
    assert_clean(with_fault(fault, "bw", "--iters", 50)[1], 50)


@pytest.mark.exclusive
def test_late_frame_is_a_sample_and_no_loss():
    _, result = with_fault("swap 5 1000", "lat", "--iters", 20, "--warmup", 0,
                           "--loss-timeout", 0.05)
    assert (result["samples"], counts(result)) == (20, {"reordered": 1})
    assert result["max_ns"] > 45e6


def test_stall_shows_in_the_tail_at_a_fixed_rate():
    """100 ms hold up 100 of 200 messages; timed from their posts, all but one would look quick."""
    _, result = with_fault("stall 50 1000", "lat", "--rate", 1000, "--duration", 0.2, "--warmup", 0)
    assert (result["samples"], result["rate"]) == (200, 1000)
    assert result["max_ns"] > 95e6 and result["p90_ns"] > 70e6
    assert result["seconds"] > 0.19


@pytest.mark.parametrize("message, key", [(0, "first_ns"), (3, "warmup")])
def test_first_message_and_warm_up_stand_apart(message, key):
    _, result = with_fault(f"stall {message} 1000", "lat", "--iters", 10, "--warmup", 5)
    assert (result["warmup"]["samples"], result["samples"]) == (5, 10)
    assert (result[key]["max_ns"] if key == "warmup" else result[key]) > 95e6


def test_requirements():
    met = ["lost=0", "samples>=40", "samples<0.041K", "p50_ns<100s", "min_ns>0"]
    unmet = ["samples>40", "samples<40", "lost>=1", "max_ns<=0us", "p99_ns<100s"]
    on_memif("lat", "--iters", 40, *(f"--require={text}" for text in met))
    done = on_memif("lat", "--iters", 40, *(f"--require={text}" for text in met + unmet),
                    check=False)
    assert done.returncode == 3
    assert re.findall(r"(\S+) is not met", done.stderr) == unmet
    assert "too few samples to tell" in done.stderr


@pytest.mark.parametrize("command", ["lat", "bw"])
def test_progress_and_interrupt(start, command):
    tool = start([TOOL, *memif_pair(), "--", command, *PATIENT, "--duration", 1000, "--warmup", 0,
                  "--size", "64,128", "--progress", 0.05, "--json"])
    tool.expect(r"\d+ sent, \d\d+ done; in the last 0.\d s: [1-9]\d* a second")
    tool.signal(signal.SIGINT)
    assert tool.wait(check=False) == 130
    result, = records_among(tool.output)
    assert result["interrupted"] and result["samples"] >= 9 and not counts(result)


@pytest.mark.parametrize("arguments, message", [
    (["--op", "read"], "need an EFA port"),
    (["--completion", "counter"], "need an EFA port"),
    (["--size", 1515], "takes at most 1514"),
    (["--peer", "fe80::1/1/1"], "--peer is for EFA ports"),
])
def test_what_memif_cannot_do(arguments, message):
    done = on_memif("lat", *arguments, check=False)
    assert (done.returncode, done.stdout) == (1, "") and message in done.stderr


def test_two_processes(start):
    socket = unique_prefix()
    server = start([TOOL, *memif("server", socket), "--", "server", "--once", "--queues", 2,
                    *GENTLE])
    server.expect("serving on")
    done = run([TOOL, *memif("client", socket), "--", "lat", *PATIENT, "--iters", 20, "--queues",
                "1,2", "--json"])
    first, second = records(done.stdout)
    assert_clean(first, 20)
    assert_clean(second, 20)
    server.wait()


def test_requests_are_udp_and_silence_is_diagnosed(tmp_path):
    done = run([TOOL, "--vdev", f"net_pcap0,tx_pcap={tmp_path}/out", "--", "lat", *GENTLE,
                "--timeout", 0.1, "--peer-mac", "02:00:00:00:00:09", "--ip", "192.0.2.1",
                "--peer-ip", "192.0.2.2"], check=False)
    assert done.returncode == 1 and "no server answered" in done.stderr
    frame = read_pcap(tmp_path / "out")[0]
    assert (frame[:6].hex(), frame[12:14].hex(), frame[23]) == ("020000000009", "0800", 17)
    assert frame[26:34] == bytes([192, 0, 2, 1, 192, 0, 2, 2])
    assert sum(struct.unpack("!10H", frame[14:34])) % 0xffff == 0
    assert struct.unpack("!H20xH", frame[16:40]) == (len(frame) - 14, len(frame) - 34)


def test_server_refuses_bad_requests(start, tmp_path):
    test = {"id": 1, "op": "send", "completion": "queue", "size": 64, "depth": 1, "queues": 1,
            "latency": True, "echo": True, "verify": True}
    begin = {"version": 1, "request": "begin", "timeout_ms": 60000, "test": test}
    requests = [
        ({}, "malformed request"),
        (begin | {"version": 2}, "same release"),
        (begin | {"request": "dance"}, "unknown request"),
        (begin | {"request": "end"}, "no test is running"),
        (begin | {"timeout_ms": -1}, "out of range"),
        (begin | {"test": 7}, "malformed test"),
        (begin | {"test": test | {"queues": 33}}, "1 to 32"),
        (begin | {"test": test | {"size": 2 ** 32 + 64}}, "out of range"),
        (begin | {"test": test | {"size": 10}}, "at least 60"),
        (begin | {"test": test | {"op": "atomic"}}, "unknown operation"),
        (begin | {"test": test | {"queues": 2}}, "start the server with --queues 2"),
        (begin | {"test": test | {"queues": 3}}, "has at most 2"),
        (begin | {"test": test | {"op": "write-imm"}}, "need an EFA port"),
        (begin, ""),
    ]
    frames = []
    for number, (request, _) in enumerate(requests):
        header = struct.pack("!12xH9xB18xHBBIQ", 0x0800, 17, 0xefa7, 0, 0, 0, number)
        # The noise also keeps the requests in bursts of their own.
        frames += [header + b"[no object", header[:50], bytes(60)] * 11
        frames += [header + json.dumps(request).encode()] + [bytes(60)] * 32
    write_pcap(tmp_path / "in", frames)

    queues = (f"rx_pcap={tmp_path}/in,tx_pcap={tmp_path}/out{end}" for end in ("", "-unused"))
    server = start([TOOL, "--vdev", ",".join(["net_pcap0", *queues]), "--", "server", *GENTLE])
    wait_for(lambda: len(read_pcap(tmp_path / "out")) >= len(requests), "the replies")
    server.signal(signal.SIGINT)
    server.wait()
    replies = [json.loads(frame[58:]) for frame in read_pcap(tmp_path / "out")]
    for (_, message), reply in zip(requests, replies):
        assert message in reply["error"] if message else "server" in reply


def host_with(sysfs, *devices):
    """The environment of a host that has these devices: PCI id, bound driver and uverbs node."""
    for slot, (device, driver, node) in enumerate(devices):
        folder = sysfs / f"0000:7f:0{slot}.0"
        (folder / "infiniband_verbs" / (node or "")).mkdir(parents=True)
        (folder / "vendor").write_text("0x1d0f\n")
        (folder / "device").write_text(f"{device}\n")
        if driver:
            (folder / "driver").symlink_to(f"../drivers/{driver}")
    return os.environ | {"SYSFS_PCI_DEVICES": str(sysfs)}


def test_info_with_a_forbidden_node(tmp_path):
    private_dev = ["unshare", "--map-root-user", "--mount", "sh", "-ec", """
        mount -t tmpfs none /dev
        mkdir /dev/infiniband
        : >/dev/infiniband/uverbs0
        chmod 0 /dev/infiniband/uverbs0
        exec setpriv --bounding-set=-all "$@"
    """, "sh"]
    if run([*private_dev, "true"], check=False).returncode != 0:
        pytest.skip("needs a user namespace")
    done = run([*private_dev, TOOL, "info"], env=host_with(tmp_path, ("0xefa1", "efa", "uverbs0")),
               check=False)
    assert done.returncode == 1 and "chmod 666 /dev/infiniband/uverbs0" in done.stdout


def test_info_without_a_usable_device(tmp_path):
    env = host_with(tmp_path, ("0xefa1", "vfio-pci", None), ("0xefa2", None, None),
                    ("0xefa0", "efa", None), ("0xefa3", "efa", "uverbs9999"),
                    ("0xec20", "ena", None))
    for eal in [], ["--lcores", "nonsense"]:
        done = run([TOOL, *eal, "--", "info", "--json"], env=env, check=False)
        host, *devices = records_among(done.stdout)
        assert done.returncode == 1
        assert ("eal" in [check["check"] for check in host["checks"]]) == bool(eal)
        for device, remedy in itertools.zip_longest(devices, [
                "--bind efa 0000:7f:00.0", "modprobe efa", "modprobe ib_uverbs",
                "--device /dev/infiniband/uverbs9999"]):
            assert remedy in device["checks"][-1]["remedy"]
    assert "bound to vfio-pci" in run([TOOL, "info"], env=env, check=False).stdout


def test_no_device_and_a_low_memlock_limit(tmp_path):
    env = host_with(tmp_path)
    powerless = ["setpriv", "--bounding-set=-ipc_lock"] if os.geteuid() == 0 else []
    done = run(["prlimit", "--memlock=65536", *powerless, TOOL, "info"], env=env, check=False)
    assert re.search(r"error +memlock: 64 KiB.*\n +remedy: .*limits.conf", done.stdout)
    assert "no EFA device" in done.stdout
    done = run([TOOL, "lat"], env=env, check=False)
    assert done.returncode == 1 and "no EFA device" in done.stderr
