# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""Programs under test: run to the end, or kept running and talked to."""

import contextlib
import os
import re
import shlex
import signal
import subprocess
import sys
import threading
import tty
from pathlib import Path
from typing import Mapping, Optional, Sequence, Union

from .host import TIME_SCALE, TIMEOUT

Command = Sequence[Union[str, int, Path]]
Environment = Optional[Mapping[str, str]]
Result = subprocess.CompletedProcess[str]


def _words(command: Command) -> list[str]:
    assert not isinstance(command, str), "a command is a list of words"
    return [str(word) for word in command]


def _kill_group(pid: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(pid, signal.SIGKILL)


def run(command: Command, *, env: Environment = None, cwd: Optional[Path] = None,
        input: str = "", check: bool = True, timeout: float = TIMEOUT) -> Result:
    """Run a command to its end. With check, it must exit with 0."""
    words = _words(command)
    print("$", shlex.join(words))
    with subprocess.Popen(words, env=env, cwd=cwd, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE, text=True, errors="replace",
                          start_new_session=True) as child:
        try:
            stdout, stderr = child.communicate(input, timeout * TIME_SCALE)
        except BaseException:
            _kill_group(child.pid)
            print(*child.communicate(), sep="")
            raise
    print(stdout, stderr, sep="", end="")
    assert not check or child.returncode == 0, \
        f"{words[0]} exited with {child.returncode}:\n{stderr[-2000:]}"
    return subprocess.CompletedProcess(words, child.returncode, stdout, stderr)


class Process:
    """A running program. Its stdout and stderr go to one terminal, so it flushes every line."""

    def __init__(self, command: Command, *, env: Environment = None, cwd: Optional[Path] = None):
        self.command = _words(command)
        self.output = ""
        self._seen = 0
        self._ended = False
        self._changed = threading.Condition()
        reader, writer = os.openpty()
        tty.setraw(writer)
        try:
            self._child = subprocess.Popen(self.command, env=env, cwd=cwd, stdin=subprocess.PIPE,
                                           stdout=writer, stderr=writer, bufsize=0,
                                           start_new_session=True)
        except OSError:
            os.close(reader)
            raise
        finally:
            os.close(writer)
        self.pid = self._child.pid
        self._reader = threading.Thread(target=self._collect, args=(reader,), daemon=True)
        self._reader.start()

    def _collect(self, terminal: int) -> None:
        # Reading a terminal fails with EIO once its last writer is gone.
        with contextlib.suppress(OSError):
            while chunk := os.read(terminal, 65536):
                with self._changed:
                    self.output += chunk.decode(errors="replace").replace("\r", "")
                    self._changed.notify_all()
        os.close(terminal)
        with self._changed:
            self._ended = True
            self._changed.notify_all()

    @property
    def running(self) -> bool:
        return self._child.poll() is None

    def send(self, line: str) -> None:
        assert self._child.stdin is not None
        self._child.stdin.write(f"{line}\n".encode())

    def close_stdin(self) -> None:
        assert self._child.stdin is not None
        self._child.stdin.close()

    def signal(self, number: int) -> None:
        self._child.send_signal(number)

    def expect(self, pattern: str, timeout: float = TIMEOUT) -> "re.Match[str]":
        """Wait for pattern to appear after the previous match."""
        regex = re.compile(pattern, re.MULTILINE)
        with self._changed:
            self._changed.wait_for(lambda: self._ended or regex.search(self.output, self._seen),
                                   timeout * TIME_SCALE)
            match = regex.search(self.output, self._seen)
        assert match, (f"{self.command[0]} {'ended' if self._ended else 'timed out'} without "
                       f"printing {pattern!r}:\n{self.output[-2000:]}")
        self._seen = match.end()
        return match

    def wait(self, check: bool = True, timeout: float = TIMEOUT) -> int:
        """Wait for the exit status. With check, it must be 0."""
        status = self._child.wait(timeout * TIME_SCALE)
        self._reader.join(5)
        assert not check or status == 0, \
            f"{self.command[0]} exited with {status}:\n{self.output[-2000:]}"
        return status

    def kill(self) -> None:
        """End the program and its children at once."""
        if self._child.returncode is None:
            _kill_group(self.pid)
        self.wait(check=False)
        self.close_stdin()

    def finish(self) -> None:
        """End the program at the end of a test that has passed so far."""
        self.kill()

    def show(self) -> None:
        print("$", shlex.join(self.command))
        sys.stdout.write(self.output[-20000:])
