# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""Frames with right lengths and checksums."""

import ipaddress
import socket
import struct

ETHER_HEADER = 14
IPV4_HEADER = 20
MORE_FRAGMENTS = 0x2000


def checksum(data: bytes) -> bytes:
    total = int.from_bytes(data + bytes(len(data) % 2), "big") % 0xffff
    return (-total % 0xffff).to_bytes(2, "big")


def mac_bytes(mac: str) -> bytes:
    return bytes.fromhex(mac.replace(":", ""))


def ether(source: str, destination: str, packet: bytes) -> bytes:
    """The frame of an IP packet."""
    kind = b"\x86\xdd" if packet[0] >> 4 == 6 else b"\x08\x00"
    return mac_bytes(destination) + mac_bytes(source) + kind + packet


def tagged(frame: bytes, vlan: int) -> bytes:
    return frame[:12] + struct.pack("!HH", 0x8100, vlan) + frame[12:]


def _addresses(source: str, destination: str) -> bytes:
    return ipaddress.ip_address(source).packed + ipaddress.ip_address(destination).packed


def _ip(addresses: bytes, protocol: int, payload: bytes) -> bytes:
    if len(addresses) == 32:
        return struct.pack("!IHBB", 6 << 28, len(payload), protocol, 64) + addresses + payload
    header = struct.pack("!BB6xBB2x", 0x45, 0, 64, protocol) + addresses
    return ipv4_with(header + payload)


def ipv4_with(packet: bytes, *, ttl: int = 64, identifier: int = 0, fragment: int = 0) -> bytes:
    """An IPv4 packet with these fields set, and with the length and checksum that then fit."""
    fields = struct.pack("!HHHB", len(packet), identifier, fragment, ttl)
    header = packet[:2] + fields + packet[9:10]
    return header + checksum(header + packet[12:IPV4_HEADER]) + packet[12:]


def _transport(addresses: bytes, protocol: int, before: bytes, after: bytes) -> bytes:
    pseudo_header = addresses + struct.pack("!HH", protocol, len(before) + 2 + len(after))
    total = checksum(pseudo_header + before + after)
    if protocol == socket.IPPROTO_UDP and not any(total):
        total = b"\xff\xff"
    return _ip(addresses, protocol, before + total + after)


def udp(source: str, destination: str, payload: bytes, port: int = 9) -> bytes:
    """An IPv4 or IPv6 packet from and to `port`."""
    return _transport(_addresses(source, destination), socket.IPPROTO_UDP,
                      struct.pack("!HHH", port, port, 8 + len(payload)), payload)


def tcp_reset(source: str, destination: str, payload: bytes, port: int = 9) -> bytes:
    """A segment that a stack checks and counts, and never answers."""
    return tcp_data(source, destination, payload, 1, port=port, ack=0, flags=4)


def tcp_data(source: str, destination: str, payload: bytes, seq: int, *, port: int = 9,
             ack: int = 1, flags: int = 0x10) -> bytes:
    return _transport(_addresses(source, destination), socket.IPPROTO_TCP,
                      struct.pack("!HHIIBBH", port, port, seq, ack, 5 << 4, flags, 0),
                      bytes(2) + payload)


def fragments(packet: bytes, size: int, identifier: int = 0) -> list[bytes]:
    """An IPv4 packet in fragments that each carry `size` bytes, a multiple of 8."""
    header, payload = packet[:IPV4_HEADER], packet[IPV4_HEADER:]
    return [ipv4_with(header + payload[offset:offset + size], identifier=identifier,
                      fragment=offset // 8 | MORE_FRAGMENTS * (offset + size < len(payload)))
            for offset in range(0, len(payload), size)]
