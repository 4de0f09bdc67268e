# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""A client of DPDK's telemetry socket."""

import json
import socket
from pathlib import Path
from typing import Any


class Telemetry:
    def __init__(self, runtime_dir: Path) -> None:
        self.path = runtime_dir / "dpdk_telemetry.v2"
        self.sock = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self.sock.settimeout(60)
        self.sock.connect(str(self.path))
        self.limit = json.loads(self.sock.recv(1024))["max_output_len"]

    def cmd(self, uri: str, arg: object = None) -> Any:
        self.sock.send((uri if arg is None else f"{uri},{arg}").encode())
        return json.loads(self.sock.recv(self.limit))[uri]
