# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""One of DPDK's examples on a host, and a second host that feeds its ports and reads them."""

import itertools
import random
import select
import signal
import time
from pathlib import Path

from harness import unique_prefix, wait_for
from harness.examples import example
from harness.frames import ETHER_HEADER, ether, udp
from harness.host import TIME_SCALE, TIMEOUT
from harness.telemetry import Telemetry

PORTS = (0, 1)
# The last byte is 0 because qos_meter takes it for a colour.
PROGRAM_MACS = ["02:00:00:00:10:00", "02:00:00:00:11:00"]
WIRE_MACS = ["02:00:00:00:20:00", "02:00:00:00:21:00"]
# The examples drop what a burst leaves, so little is in flight at a time.
BATCH = 48
ROUNDS = 5
# Small ones share a message, and large ones go alone.
PAYLOADS = (18, 19, 100, 700, 1001, 1400)
FILLER = b"filler" * 3
# These would set the processors' frequencies if they could.
POWER_MANAGERS = ("distributor", "l3fwd-power")
READ_ONLY_SYS = ["unshare", "-m", "sh", "-c", 'mount -o remount,bind,ro /sys && exec "$@"', "-"]


class Wire:
    """A testpmd has the far end of each of the program's two ports.

    Frames go in through net_tap and come out through net_pcap, since net_tap sends no jumbo frames.
    """

    def __init__(self, fabric, network, mtu=1500):
        self.fabric = fabric
        self.host, far = network.host(), network.host()
        self.program = None
        self._prefix = unique_prefix()
        self._random = random.Random(1)
        self._ports = [fabric.port(i, f"peer={far.address}:{7600 + i}", f"mac={PROGRAM_MACS[i]}")
                       for i in PORTS]
        # So the interfaces carry nothing of the kernel's.
        far.sysctl("net.ipv6.conf.default.disable_ipv6", 1)
        for i in PORTS:
            far.ip(f"link add name pcap{i} mtu {mtu} up type veth peer name out{i} mtu {mtu}",
                   f"link set out{i} up")
        with far.entered():
            self.testpmd = fabric.testpmd(
                *(fabric.port(2 + i, f"listen={far.address}:{7600 + i}", "allow=any")
                  for i in PORTS),
                *(["--vdev", f"net_tap{i},iface=in{i}", "--vdev", f"net_pcap{i},tx_iface=pcap{i}"]
                  for i in PORTS), mbufs=8192,
                args=["--port-topology=chained", "--portlist=2,0,3,4,1,5", "--disable-device-start",
                      "--disable-link-check", f"--mbuf-size={max(mtu + 256, 2176)}"])
        self.testpmd.cmd(*(f"port config mtu {i} {mtu}" for i in PORTS), "port start all",
                         "set fwd io retry", "set burst tx delay 100 retry 600000", "start")
        far.ip(*(f"link set in{i} mtu {mtu} txqueuelen 10000" for i in PORTS))
        self._inputs = [far.packet_socket(f"in{i}") for i in PORTS]
        self._outputs = [far.packet_socket(f"out{i}") for i in PORTS]

    def launch(self, name, *arguments, eal=(), env=None, **options):
        """Start an example, or the program at a path. `options` go to Fabric.eal()."""
        program = name if isinstance(name, Path) else example(name)
        eal = self.fabric.eal(*self._ports, eal, prefix=self._prefix, **{"lcores": 1, **options})
        guard = READ_ONLY_SYS if name in POWER_MANAGERS else []
        with self.host.entered():
            return self.fabric.start([*guard, program, *eal, "--", *arguments], env=env)

    def start(self, name, *arguments, ports=PORTS, **options):
        """Launch the program under test, and wait for the links at both ends."""
        self.program = self.launch(name, *arguments, **options)

        def linked():
            self._assert_running()
            # Its telemetry answers once it has started a port.
            return all(map(self.testpmd.link_up, ports)) and \
                all(self._ask("/ethdev/link_status", port)["status"] == "UP" for port in ports)

        wait_for(linked, "the links")
        return self.program

    def stop(self, number=signal.SIGINT):
        self.program.signal(number)
        self.program.wait()

    def _assert_running(self):
        assert self.program.running, f"the program has ended:\n{self.program.output[-2000:]}"

    def _ask(self, command, port):
        client = Telemetry(self.fabric.runtime_dir(self._prefix))
        with client.sock:
            return client.cmd(command, port)

    def xstats(self, port):
        """Those of the program's port."""
        return self._ask("/ethdev/xstats", port)

    def rounds(self, port=0):
        """Count a few rounds, and more until the program's port has had to restore the order."""
        for number in itertools.count():
            if number >= ROUNDS and self.xstats(port)["rx_reordered_packets"] > 0:
                return
            assert number < 100 * ROUNDS, "the fabric never reorders"
            yield number

    def packets(self, source, destination, payloads=PAYLOADS, count=BATCH):
        """UDP packets that all differ. A {} in an address makes eight flows."""
        return [udp(source.format(1 + i % 8), destination.format(1 + i % 8),
                    self._random.randbytes(self._random.choice(payloads))) for i in range(count)]

    def send_frames(self, port, frames):
        for frame in frames:
            self._inputs[port].send(frame)

    def send(self, port, packets):
        self.send_frames(port, (ether(WIRE_MACS[port], PROGRAM_MACS[port], packet)
                                for packet in packets))

    def receive_frames(self, ports, count, meanwhile=lambda: None):
        frames = []
        deadline = time.monotonic() + TIMEOUT * TIME_SCALE
        while len(frames) < count:
            ready, _, _ = select.select(self._outputs, [], [], 0.05)
            for output in ready:
                frame = output.recv(1 << 16)
                if not frame.endswith(FILLER):
                    assert self._outputs.index(output) in ports, f"wrong port: {frame[:64].hex()}"
                    frames.append(frame)
            if not ready:
                self._assert_running()
                meanwhile()
            assert time.monotonic() < deadline, f"only {len(frames)} of {count} frames came out"
        return frames

    def receive(self, port, count, **options):
        return [frame[ETHER_HEADER:] for frame in self.receive_frames([port], count, **options)]

    def check(self, port, out, source="192.0.2.1", destination="192.0.2.2", change=lambda p: p,
              order=lambda p: 0, push=False):
        """Packets that go into one port must come out of `out`, each once and with `change`.

        Those with the same `order` keep their order. `push` is for a program that sends only
        full bursts.
        """
        filler = [udp(source.format(1), destination.format(1), FILLER)] * 16 * push
        for _ in self.rounds(port):
            packets = self.packets(source, destination)
            self.send(port, packets + filler * 2)
            received = self.receive(out, len(packets), meanwhile=lambda: self.send(port, filler))
            assert sorted(received, key=order) == sorted(map(change, packets), key=order)

    def check_both_ways(self, **options):
        for port in PORTS:
            self.check(port, 1 - port, **options)

    def check_reflection(self, **options):
        for port in PORTS:
            self.check(port, port, **options)
