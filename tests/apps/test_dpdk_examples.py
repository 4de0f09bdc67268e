# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""The examples of dpdk-doc, unmodified. Each is checked by the frames that come out of it."""

import re
import shlex
import signal
import struct

import pytest
from wire import BATCH, PORTS, PROGRAM_MACS, WIRE_MACS, Wire

from harness import manual, run, wait_for
from harness.examples import example, example_sources
from harness.frames import checksum, fragments, ipv4_with, mac_bytes, udp
from harness.host import build_option, sanitizers

PAGE = "doc/applications.rst"
RUN = set()
EVENT_DEVICE = ["--vdev", "event_sw0"]
# With lcore 1 as a service core.
EVENT_SERVICE = {"lcores": 3, "eal": [*EVENT_DEVICE, "-S", "1"]}
ONE_QUEUE = "--config=(0,0,0),(1,0,0)"
TWO_QUEUES = "--config=(0,0,0),(0,1,0),(1,0,0),(1,1,0)"
SECONDARY = {"huge": True, "eal": ["--proc-type=secondary"]}


def runs(name):
    """Count the example as run, and give the test its name."""
    RUN.add(name)
    return pytest.mark.parametrize("name", [name])


@pytest.fixture
def wire(fabric, network):
    return Wire(fabric, network)


@pytest.fixture
def jumbo_wire(fabric, network):
    return Wire(fabric, network, mtu=9000)


def routed(packet):
    return ipv4_with(packet, ttl=63)


def by_source(packet):
    return packet[12:16]


def by_destination(packet):
    return packet[16:20]


def any_order(packet):
    return packet


def listed(title):
    return [name for row in manual.table_rows(manual.section(PAGE, title))
            for name in re.findall(r"``(.*?)``", row[0])]


def test_every_example_is_run_or_listed_with_a_reason():
    sources = example_sources()
    folders = [*sources.iterdir(), *(sources / "multi_process").iterdir()]
    names = {str(folder.relative_to(sources)) for folder in folders if folder.is_dir()}
    assert sorted(listed("Examples that run")) == sorted(RUN)
    assert sorted([*RUN, *listed("Examples that are not run")]) == \
        sorted(names - {"common", "multi_process"})


# Layer 2

@runs("skeleton")
def test_skeleton(wire, name):
    wire.start(name)
    wire.check_both_ways()


@runs("rxtx_callbacks")
def test_rxtx_callbacks(wire, name):
    wire.start(name, "-t")
    wire.check_both_ways()


@runs("l2fwd")
def test_l2fwd(wire, name):
    wire.start(name, "-p3", "-q2", "-T0")
    wire.check_both_ways()
    wire.stop()


@runs("l2fwd-event")
@pytest.mark.parametrize("schedule", [pytest.param("atomic", marks=pytest.mark.quick), "ordered"])
def test_l2fwd_event(wire, name, schedule):
    wire.start(name, "-p3", "-T0", "--mode=eventdev", f"--eventq-sched={schedule}", **EVENT_SERVICE)
    wire.check_both_ways()
    # It leaks three arrays of its own.
    if not sanitizers():
        wire.stop()


@runs("l2fwd-jobstats")
def test_l2fwd_jobstats(wire, name):
    wire.start(name, "-p3", "-q2")
    wire.check_both_ways(push=True)


@runs("l2fwd-keepalive")
def test_l2fwd_keepalive(wire, name):
    wire.start(name, "-p3", "-q2", "-K1000", lcores=2)
    wire.check_both_ways()
    wire.stop(signal.SIGTERM)


@runs("l2fwd-crypto")
def test_l2fwd_crypto(wire, name):
    key = bytes(range(16))
    wire.start(name, "-p3", "-q2", "-T0", "--chain=CIPHER_ONLY", "--cipher_algo=aes-ctr",
               "--cipher_op=ENCRYPT", f"--cipher_key={key.hex(':')}", f"--cipher_iv={key.hex(':')}",
               eal=["--vdev", "crypto_openssl0", "--vdev", "crypto_openssl1"])
    # In counter mode, a second pass undoes the first.
    for _ in wire.rounds():
        packets = wire.packets("192.0.2.1", "192.0.2.2", payloads=(24, 104, 712, 1400))
        wire.send(0, packets)
        encrypted = wire.receive(1, BATCH)
        assert not set(encrypted) & set(packets)
        wire.send(1, encrypted)
        assert wire.receive(0, BATCH) == packets


@runs("link_status_interrupt")
def test_link_status_interrupt(wire, name):
    program = wire.start(name, "-p3", "-q2", "-T0")
    wire.check_both_ways()
    for commands, state in (["stop", "port stop 1"], "down"), (["port start 1", "start"], "up"):
        seen = len(program.output)
        wire.testpmd.cmd(*commands)
        wait_for(lambda: f"Port 1 Link {state}" in program.output[seen:], f"word of link {state}")
    wire.testpmd.wait_link(1)
    wire.check_both_ways()


@runs("ethtool")
def test_ethtool(wire, name):
    program = wire.start(name, lcores=2, env={"LD_LIBRARY_PATH": ":".join(
        [wire.fabric.env["LD_LIBRARY_PATH"], str(example(name).parents[2] / "lib/build")])})
    wire.check_reflection()
    program.send("drvinfo")
    program.expect("Port 1 driver: net_efa")
    program.send("quit")
    program.wait()


@runs("dma")
@pytest.mark.parametrize("copier", ["sw", "hw"])
def test_dma(wire, name, copier):
    wire.start(name, "-p1", "-c", copier, "-i", "1", ports=[0], lcores=2,
               eal=["--vdev", "dma_skeleton"])
    wire.check(0, 0)
    wire.stop()


@runs("bond")
def test_bond_answers_arp(wire, name):
    program = wire.start(name, lcores=2)
    program.expect("Starting lcore_main")
    for port in PORTS:
        mac, asker, asked = mac_bytes(WIRE_MACS[port]), bytes([7, 0, 0, 1 + port]), b"\7\0\0\12"
        arp = struct.pack("!HHHBB", 0x806, 1, 0x800, 6, 4)
        wire.send_frames(port, [b"\xff" * 6 + mac + arp + b"\0\1" + mac + asker + bytes(6) + asked])
        answer, = wire.receive_frames(PORTS, 1)
        assert answer[12:22] + answer[28:42] == arp + b"\0\2" + asked + mac + asker
        assert answer[22:28] in map(mac_bytes, PROGRAM_MACS)


# Layer 3

def check_routes(wire, source="198.18.{port}.{{}}", destination="198.18.{port}.9", change=routed):
    for port in PORTS:
        wire.check(port, 1 - port, source.format(port=port), destination.format(port=1 - port),
                   change=change, order=by_source)


@runs("l3fwd")
@pytest.mark.parametrize("lookup", [pytest.param("lpm", marks=pytest.mark.quick), "fib"])
def test_l3fwd(wire, name, lookup):
    wire.start(name, "-p3", TWO_QUEUES, f"--lookup={lookup}")
    check_routes(wire)
    wire.check(0, 1, "2001:200::1", "2001:200:0:1::1", change=lambda packet: packet)
    assert all(wire.xstats(0)[f"rx_q{queue}_packets"] > 0 for queue in (0, 1))
    wire.stop()


@runs("l3fwd")
def test_l3fwd_exact_match(wire, name):
    wire.start(name, "-p3", ONE_QUEUE, "--lookup=em", memory=1024)
    for port in PORTS:
        wire.check(port, 1 - port, f"198.18.{1 - port}.1", f"198.18.{1 - port}.0", change=routed)
    wire.stop()


@runs("l3fwd")
def test_l3fwd_access_control(wire, name, tmp_path):
    anything = "0 : 65535 0 : 65535 0x0/0x0"
    (tmp_path / "v4").write_text(f"@203.0.113.0/24 0.0.0.0/0 {anything}\n"
                                 f"R0.0.0.0/0 198.18.1.0/24 {anything} 1\n")
    (tmp_path / "v6").write_text(f"R0:0:0:0:0:0:0:0/0 0:0:0:0:0:0:0:0/0 {anything} 1\n")
    wire.start(name, "-p3", ONE_QUEUE, "--lookup=acl", f"--rule_ipv4={tmp_path}/v4",
               f"--rule_ipv6={tmp_path}/v6")
    wire.send(0, wire.packets("203.0.113.1", "198.18.1.9"))
    wire.check(0, 1, "198.18.0.1", "198.18.1.9", change=routed)
    wire.stop()


@runs("l3fwd")
def test_l3fwd_on_an_event_device(wire, name):
    wire.start(name, "-p3", "--mode=eventdev", "--eventq-sched=atomic", **EVENT_SERVICE)
    check_routes(wire)
    wire.stop()


@runs("l3fwd")
def test_l3fwd_jumbo_frames(jumbo_wire, name):
    wire = jumbo_wire
    wire.start(name, "-p3", ONE_QUEUE, "--max-pkt-len=9018")
    for _ in wire.rounds():
        packets = wire.packets("198.18.0.1", "198.18.1.9", payloads=(18, 3000, 8972), count=16)
        wire.send(0, packets)
        assert wire.receive(1, len(packets)) == list(map(routed, packets))
    wire.stop()


@runs("l3fwd-graph")
def test_l3fwd_graph(wire, name):
    wire.start(name, "-p3", "--config=(0,0,1),(1,0,1)", lcores=2)
    check_routes(wire)
    wire.stop()


def check_power_routes(wire):
    for port, destination in enumerate(["2.1.1.9", "1.1.1.9"]):
        wire.check(port, 1 - port, destination=destination, change=routed)


@runs("l3fwd-power")
@pytest.mark.rdma_core(60)
def test_l3fwd_power_sleeps_on_interrupts(wire, name):
    program = wire.start(name, "-p3", ONE_QUEUE, "--interrupt-only")
    check_power_routes(wire)

    def woken():
        wire.send(0, [packet := udp("192.0.2.1", "2.1.1.9", bytes(18))])
        assert wire.receive(1, 1) == [routed(packet)]
        return "waked up from rx interrupt on port 0" in program.output

    wait_for(woken, "a frame to wake the lcore")
    wire.stop()


@runs("l3fwd-power")
@pytest.mark.parametrize("mode", ["--pmd-mgmt=pause", "--telemetry"])
def test_l3fwd_power_polls(wire, name, mode):
    wire.start(name, "-p3", "--config=(0,0,1),(1,0,1)", mode, lcores=2)
    check_power_routes(wire)
    wire.stop()


@runs("ip_fragmentation")
def test_ip_fragmentation(jumbo_wire, name):
    wire = jumbo_wire
    wire.start(name, "-p3", "-q2")
    for _ in wire.rounds():
        packets = wire.packets("192.0.2.1", "100.20.0.1", payloads=(18, 1473, 4000, 8972), count=8)
        expected = [part for packet in packets for part in fragments(packet, 1480)]
        wire.send(0, packets)
        assert wire.receive(1, len(expected)) == expected


@runs("ip_reassembly")
def test_ip_reassembly(jumbo_wire, name):
    wire = jumbo_wire
    wire.start(name, "-p3", "-q2", "--flowttl=60s", "--maxflows=256")
    for _ in wire.rounds():
        packets = wire.packets("192.0.2.1", "100.20.0.1", payloads=(18, 1473, 4000, 5900), count=12)
        wire.send(0, [part for i, packet in enumerate(packets)
                      for part in fragments(packet, 1480, identifier=i)])
        assert wire.receive(1, len(packets)) == [ipv4_with(packet, identifier=i)
                                                 for i, packet in enumerate(packets)]


@runs("ipv4_multicast")
def test_ipv4_multicast(wire, name):
    wire.start(name, "-p3", "-q2")
    for _ in wire.rounds():
        packets = wire.packets("192.0.2.1", "224.0.0.103")
        wire.send(0, packets)
        frames = wire.receive_frames(PORTS, 2 * BATCH)
        for mac in map(mac_bytes, PROGRAM_MACS):
            assert [frame[14:] for frame in frames if frame[6:12] == mac] == packets


@runs("ipsec-secgw")
@pytest.mark.parametrize("library", [[], ["-l"]], ids=["own", "librte_ipsec"])
def test_ipsec_gateway(wire, name, library, tmp_path):
    """What leaves through the tunnel is fed back to it, and must come out as it went in."""
    association = f"aead_algo aes-128-gcm aead_key {bytes(range(20)).hex(':')} " \
        "mode ipv4-tunnel src 203.0.113.1 dst 203.0.113.2"
    (tmp_path / "cfg").write_text("".join(
        f"sp ipv4 {way} esp protect 5 pri 1 dst 192.0.2.0/24 sport 0:65535 dport 0:65535\n"
        f"sa {way} 5 {association}\n" for way in ("in", "out")) +
        "rt ipv4 dst 203.0.113.2/32 port 1\nrt ipv4 dst 192.0.2.0/24 port 0\n")
    wire.start(name, "-p3", "-u2", ONE_QUEUE, "-f", tmp_path / "cfg", *library,
               eal=["--vdev", "crypto_openssl"])
    for _ in wire.rounds():
        packets = wire.packets("198.18.0.1", "192.0.2.2")
        wire.send(0, packets)
        tunnelled = wire.receive(1, BATCH)
        assert {(packet[9], checksum(packet[:20])) for packet in tunnelled} == {(50, bytes(2))}
        wire.send(1, tunnelled)
        received = wire.receive(0, BATCH)
        assert {checksum(packet[:20]) for packet in received} == {bytes(2)}
        assert list(map(ipv4_with, received)) == packets
    wire.stop()


# Pipelines and schedulers

@runs("distributor")
def test_distributor(wire, name):
    wire.start(name, "-p3", "-c", lcores=4, memory=1024)
    wire.check_both_ways(source="192.0.2.{}", order=by_source, push=True)


@runs("packet_ordering")
def test_packet_ordering(wire, name):
    wire.start(name, "-p3", lcores=3)
    wire.check_both_ways(push=True)
    wire.stop()


@runs("eventdev_pipeline")
def test_eventdev_pipeline(wire, name):
    wire.start(name, "-r1", "-t1", "-e1", "-w2", "-s2", "-n0", lcores=2, eal=EVENT_DEVICE)
    wire.check_reflection(source="192.0.2.{}", order=by_source)


@runs("qos_meter")
def test_qos_meter(wire, name):
    wire.start(name, "-p3")
    wire.check(0, 1)


@runs("qos_sched")
def test_qos_sched(wire, name):
    wire.start(name, "--pfc=0,1,0,1", "--msz=16384", "--mnc=2",
               f"--cfg={example_sources() / name}/profile.cfg", lcores=3, eal=["--main-lcore=2"])
    wire.check(0, 1, order=any_order)


@runs("ip_pipeline")
def test_ip_pipeline(wire, name, tmp_path):
    def each(line):
        return [line.format(port=port, other=1 - port, device=wire.fabric.devices[port])
                for port in PORTS]

    (tmp_path / "cli").write_text("\n".join([
        "mempool M buffer 2304 pool 8K cache 256 cpu 0",
        *each("link L{port} dev {device} rxq 1 128 M txq 1 512 promiscuous on"),
        "pipeline P period 10 offset_port_id 0 cpu 0",
        *each("pipeline P port in bsz 32 link L{port} rxq 0"),
        *each("pipeline P port out bsz 32 link L{port} txq 0"),
        *each("pipeline P table match stub"),
        *each("pipeline P port in {port} table {port}"),
        *each("pipeline P table {port} rule add match default action fwd port {other}"),
        "thread 1 pipeline P enable\n"]))
    wire.start(name, "-s", tmp_path / "cli", lcores=2)
    wire.check_both_ways()


@runs("pipeline")
def test_pipeline(wire, name, tmp_path):
    """It compiles its specification as it runs, with headers that only DPDK's source has."""
    source = build_option("dpdk_source")
    if not source:
        pytest.skip("needs DPDK's source")
    devices = wire.fabric.devices[:2]
    (tmp_path / "io").write_text("".join(
        f"port {way} {port} ethdev {device} {queue} 0 bsz 32\n"
        for way, queue in [("in", "rxq"), ("out", "txq")] for port, device in enumerate(devices)))
    (tmp_path / "cli").write_text("\n".join([
        f"pipeline codegen {example_sources() / name}/examples/l2fwd.spec {tmp_path}/p.c",
        f"pipeline libbuild {tmp_path}/p.c {tmp_path}/p.so",
        "mempool M buffer 2304 pool 8K cache 256 cpu 0",
        *(f"ethdev {device} rxq 1 128 M txq 1 512 promiscuous on" for device in devices),
        f"pipeline P build lib {tmp_path}/p.so io {tmp_path}/io numa 0",
        "thread 1 pipeline P enable\n"]))
    flags = shlex.split(run(["pkg-config", "--cflags-only-I", "libdpdk"]).stdout)
    wire.start(name, "-s", tmp_path / "cli", lcores=2, env={
        "RTE_INSTALL_DIR": source, "CPATH": ":".join(flag.removeprefix("-I") for flag in flags)})
    wire.check_reflection(push=True)


# Several processes

@runs("multi_process/symmetric_mp")
@pytest.mark.secondary
@pytest.mark.rdma_core(59)
def test_symmetric_mp(wire, name):
    """Each process serves one of the two queues of each port."""
    def join():
        secondary = wire.launch(name, "-p3", "--num-procs=2", "--proc-id=1", first_lcore=1,
                                **SECONDARY)
        secondary.expect("using queue 1")
        return secondary

    wire.start(name, "-p3", "--num-procs=2", "--proc-id=0", huge=True).expect("using queue 0")
    for _ in range(2):
        secondary = join()
        wire.check_both_ways(source="192.0.2.{}", order=by_source)
        secondary.signal(signal.SIGINT)
        secondary.wait()
        moved = re.findall(r"Port \d: RX - (\d+), TX - (\d+), Drop - 0", secondary.output)
        assert len(moved) == 2 and "0" not in sum(moved, ())


@runs("multi_process/client_server_mp")
@pytest.mark.secondary
@pytest.mark.rdma_core(59)
def test_client_server_mp(wire, name):
    """The primary receives, and hands the frames in turn to two secondaries, which send."""
    wire.start(f"{name}/mp_server", "-p3", "-n2", huge=True).expect("Finished Process Init")
    for client in range(2):
        wire.launch(f"{name}/mp_client", "-n", client, first_lcore=1 + client,
                    **SECONDARY).expect("handling packets")
    wire.check_both_ways(order=any_order)


@runs("server_node_efd")
@pytest.mark.secondary
@pytest.mark.rdma_core(59)
def test_server_node_efd(wire, name):
    """As above, but the destination picks the secondary."""
    # Debian's librte_efd is built without its AVX2 lookup, yet picks it, and then always finds 0.
    wire.start(f"{name}/server", "-p3", "-n2", "-f", "1024", huge=True,
               eal=["--force-max-simd-bitwidth=128"]).expect("Finished Process Init")
    for node in range(2):
        wire.launch(f"{name}/node", "-n", node, first_lcore=1 + node,
                    **SECONDARY).expect("handling packets")
    wire.check_both_ways(destination="0.0.0.{}", order=by_destination)
