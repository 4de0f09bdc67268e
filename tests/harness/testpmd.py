# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""DPDK's testpmd, driven through its prompt."""

import re
from typing import Mapping

from .host import TIMEOUT, wait_for
from .process import Command, Process


class Testpmd(Process):
    __test__ = False

    # It is written one character at a time, so another thread's lines may land inside it.
    PROMPT = r"(?:\n|[A-Z].*\n)*".join("testpmd> ")
    REFUSALS = ("Bad arguments", "Command not found", "Ambiguous command")

    def __init__(self, command: Command, *, env: Mapping[str, str], prefix: str):
        super().__init__(command, env=env)
        self.prefix = prefix

    def ready(self) -> None:
        self.expect(self.PROMPT)

    def cmd(self, *lines: str, timeout: float = TIMEOUT) -> str:
        """Run each line at the prompt, and return what they printed."""
        printed = ""
        for line in lines:
            start = self._seen
            self.send(line)
            end = self.expect(self.PROMPT, timeout).start()
            reply = self.output[start:end].partition("\n")[2]
            assert not any(text in reply for text in self.REFUSALS), f"{line}: {reply}"
            printed += reply
        return printed

    def stats(self, port: int) -> dict[str, int]:
        """Basic statistics: rx_packets, rx_missed, rx_bytes, rx_errors, rx_nombuf, tx_..."""
        found = re.findall(r"([RT]X)-(\w+):\s+(\d+)", self.cmd(f"show port stats {port}"))
        assert found, f"port {port} shows no statistics"
        return {f"{way.lower()}_{name}": int(value) for way, name, value in found}

    def xstats(self, port: int) -> dict[str, int]:
        found = re.findall(r"^(\w+)\s*: +(\d+)$", self.cmd(f"show port xstats {port}"), re.M)
        assert found, f"port {port} shows no extended statistics"
        return {name: int(value) for name, value in found}

    def info(self, port: int) -> dict[str, str]:
        """The 'Name: value' lines of 'show port info'."""
        text = self.cmd(f"show port info {port}")
        # Events come at any time.
        return dict(re.findall(r"^(?!Port \d+:)(\w[^:\n]*): +(.*)$", text, re.M))

    def link_up(self, port: int) -> bool:
        return self.info(port)["Link status"] == "up"

    def wait_link(self, *ports: int, up: bool = True) -> None:
        wait_for(lambda: all(self.link_up(port) == up for port in ports),
                 f"link {'up' if up else 'down'} on ports {ports}")

    def wait_xstat(self, port: int, name: str, at_least: int) -> None:
        wait_for(lambda: self.xstats(port)[name] >= at_least,
                 f"{name} of port {port} to reach {at_least}")

    def quit(self) -> None:
        self.send("quit")
        self.wait()

    def finish(self) -> None:
        """Quit, so that the simulator checks a clean close. A crash on the way fails the test."""
        if self._child.returncode is None:
            self.quit()
        self.kill()
