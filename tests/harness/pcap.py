# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""Capture files."""

import struct
from pathlib import Path
from typing import Iterable

PCAP_HEADER = struct.pack("<IHHiIII", 0xa1b2c3d4, 2, 4, 0, 0, 65535, 1)


def write_pcap(path: Path, frames: Iterable[bytes]) -> None:
    path.write_bytes(PCAP_HEADER + b"".join(
        struct.pack("<4I", 0, 0, len(frame), len(frame)) + frame for frame in frames))


def read_pcap(path: Path) -> list[bytes]:
    """The whole frames so far, if the file is still being written."""
    data, offset, frames = path.read_bytes() if path.exists() else b"", len(PCAP_HEADER), []
    while offset + 16 <= len(data):
        length, = struct.unpack_from("<I", data, offset + 8)
        offset += 16 + length
        if offset <= len(data):
            frames.append(data[offset - length:offset])
    return frames


def read_pcapng(path: Path) -> list[bytes]:
    """The frames of the enhanced packet blocks."""
    data, offset, frames = path.read_bytes(), 0, []
    while offset < len(data):
        kind, size = struct.unpack_from("<II", data, offset)
        if kind == 6:
            length, = struct.unpack_from("<I", data, offset + 20)
            frames.append(data[offset + 28:offset + 28 + length])
        offset += size
    return frames
