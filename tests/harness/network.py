# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""Hosts, each a network namespace with the kernel's stack, and traffic between them."""

import contextlib
import ctypes
import os
import random
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Iterator, Optional

from .host import TIME_SCALE, TIMEOUT, wait_for
from .process import run

CLONE_NEWNET = 0x40000000
ETH_P_ALL = 3
SO_RCVBUFFORCE = 33
SOL_PACKET = 263
PACKET_IGNORE_OUTGOING = 23

_libc = ctypes.CDLL(None, use_errno=True)


def _checked(result: int) -> None:
    if result != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _open_namespace() -> int:
    return os.open("/proc/thread-self/ns/net", os.O_RDONLY)


@contextlib.contextmanager
def _excursion() -> Iterator[None]:
    """Bring this thread back to the namespace that it is in now."""
    home = _open_namespace()
    try:
        yield
    finally:
        if os.fstat(home).st_ino != os.stat("/proc/thread-self/ns/net").st_ino:
            _checked(_libc.setns(home, CLONE_NEWNET))
        os.close(home)


class Host:
    """The namespace has no name, so it goes with the last process in it."""

    def __init__(self, number: int):
        self.number = number
        self.address = f"10.0.0.{number}"
        self._cleanup = contextlib.ExitStack()
        with _excursion():
            _checked(_libc.unshare(CLONE_NEWNET))
            self._namespace = _open_namespace()
        self._cleanup.callback(os.close, self._namespace)
        self.path = f"/proc/{os.getpid()}/fd/{self._namespace}"

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        """Programs that start and sockets that open meanwhile are this host's."""
        with _excursion():
            _checked(_libc.setns(self._namespace, CLONE_NEWNET))
            yield

    def ip(self, *commands: str) -> str:
        with self.entered():
            return run(["ip", "-batch", "-"], input="\n".join(commands) + "\n").stdout

    def sysctl(self, name: str, value: object) -> None:
        with self.entered():
            Path("/proc/sys", *name.split(".")).write_text(str(value))

    def counters(self) -> dict[str, int]:
        """The stack's statistics, by nstat's names: TcpInCsumErrors, Udp6InDatagrams..."""
        with self.entered():
            v4, v6 = (Path("/proc/thread-self/net", name).read_text() for name in ("snmp", "snmp6"))
        rows = [line.split() for line in v4.splitlines()]
        return {names[0][:-1] + name: int(value) for names, values in zip(rows[::2], rows[1::2])
                for name, value in zip(names[1:], values[1:])} | \
            {name: int(value) for name, value in map(str.split, v6.splitlines())}

    def open(self, family: int, kind: int, protocol: int = 0) -> socket.socket:
        """A socket that is closed when the test ends."""
        with self.entered():
            sock = self._cleanup.enter_context(socket.socket(family, kind, protocol))
        sock.settimeout(TIMEOUT * TIME_SCALE)
        return sock

    def packet_socket(self, interface: str) -> socket.socket:
        """Sends whole frames out of an interface, and gets those that come in."""
        sock = self.open(socket.AF_PACKET, socket.SOCK_RAW)
        sock.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 1 << 25)
        sock.setsockopt(SOL_PACKET, PACKET_IGNORE_OUTGOING, 1)
        sock.bind((interface, ETH_P_ALL))
        return sock

    def reach(self, other: "Host", address: str) -> None:
        """Wait until a datagram has gone to the other's address, and an answer has come back."""
        here, there = (host.open(_family(address), socket.SOCK_DGRAM) for host in (self, other))
        there.bind((address, 0))
        for sock in here, there:
            sock.setblocking(False)

        def answered() -> Optional[bytes]:
            here.sendto(b"?", there.getsockname())
            with contextlib.suppress(BlockingIOError):
                there.sendto(*there.recvfrom(1))
            with contextlib.suppress(BlockingIOError):
                return here.recv(1)
            return None

        wait_for(answered, f"host {self.number} to reach {address}")

    def connect(self, other: "Host", address: str) -> "Connection":
        listener, near = (host.open(_family(address), socket.SOCK_STREAM) for host in (other, self))
        listener.bind((address, 0))
        listener.listen()
        near.connect(listener.getsockname())
        far = self._cleanup.enter_context(listener.accept()[0])
        far.settimeout(near.gettimeout())
        return Connection(near, far)

    def close(self) -> None:
        self._cleanup.close()


def _family(address: str) -> int:
    return socket.AF_INET6 if ":" in address else socket.AF_INET


class Connection:
    """Both ends of a TCP connection."""

    def __init__(self, near: socket.socket, far: socket.socket):
        self.near, self.far = near, far

    def reversed(self) -> "Connection":
        return Connection(self.far, self.near)

    def carry(self, size: int) -> None:
        """Send so many bytes, and check them at the far end. Only standing still times out."""
        data = random.Random(size).randbytes(size)

        def send() -> None:
            rest = memoryview(data)
            while rest:
                rest = rest[self.near.send(rest):]

        with ThreadPoolExecutor(1) as pool:
            sender = pool.submit(send)
            try:
                offset = 0
                while offset < size:
                    part = self.far.recv(1 << 20)
                    assert part and data.startswith(part, offset), f"damage after {offset} bytes"
                    offset += len(part)
            except BaseException:
                self.near.shutdown(socket.SHUT_RDWR)
                raise
            sender.result()


class Network:
    """Hosts 10.0.0.1, 10.0.0.2... on a bridge, which stands for the VPC and carries rendezvous."""

    def __init__(self) -> None:
        self._switch = Host(0)
        self._switch.ip("link add name vpc up type bridge")
        self._hosts: list[Host] = []

    def host(self) -> Host:
        host = Host(len(self._hosts) + 1)
        self._hosts.append(host)
        self._switch.ip(f"link add name host{host.number} up master vpc type veth "
                        f"peer name eth0 netns {host.path}")
        host.ip("link set lo up", f"address add {host.address}/24 dev eth0", "link set eth0 up")
        return host

    def close(self) -> None:
        for host in self._switch, *self._hosts:
            host.close()
