# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""dpdk-test-efa -- top, on a running testpmd."""

import re
import shlex
import shutil
import signal

import pytest

from harness import free_port, wait_for
from tool import TOOL

pytestmark = pytest.mark.simulator

BROADCAST = "--eth-peer=0,ff:ff:ff:ff:ff:ff"


def top(fabric, *eal, **options):
    return fabric.run([TOOL, *eal, "--", "top", "--iters", 1, "--interval", 0.3], **options)


def test_rates_drops_and_the_slowest_peer_first(efa):
    fabric = efa(devices=3)
    names = [f"127.0.0.1:{free_port()}" for _ in range(2)]
    reader, hung = (fabric.testpmd(fabric.port(index + 1, f"listen={name}", f"name=sink-{index}"),
                                   args=["--forward-mode=rxonly"])
                    for index, name in enumerate(names))
    sender = fabric.testpmd(fabric.port(0, *(f"peer={name}" for name in names),
                                        "stall_timeout_ms=100"),
                            args=["--forward-mode=txonly", BROADCAST])
    sender.wait_xstat(0, "peer_up_events", 2)
    reader.cmd("start")
    sender.cmd("start")

    def shows_the_stall():
        view = top(fabric, "--file-prefix", sender.prefix).stdout
        peers = re.findall(r"^  (sink\S+) +(\w+) .* \d+\.\d+\.\d+ +(\S+)$", view, re.MULTILINE)
        return peers == [("sink-1", "stalled", names[1]), ("sink-0", "up", names[0])] and \
            re.search(r"^  tx frames +[1-9]", view, re.MULTILINE) and \
            re.search(r"^  tx_\w*stall\w* +[1-9].* [1-9]\d*$", view, re.MULTILINE)

    wait_for(shows_the_stall, "the stalled peer in first place")
    assert re.search(r"^  rx frames +0.0 ", top(fabric, f"--file-prefix={hung.prefix}").stdout,
                     re.MULTILINE)
    several = top(fabric, check=False)
    assert several.returncode == 1
    assert all(program.prefix in several.stderr for program in (reader, hung, sender))


def test_a_program_that_is_absent_stopped_or_ends(fabric):
    assert "telemetry" in top(fabric, check=False).stderr
    testpmd = fabric.testpmd(fabric.port(0))
    assert "no peers" in top(fabric).stdout
    watcher = fabric.start([TOOL, "--", "top", "--iters", 10000, "--interval", 0.05])
    watcher.expect("port 0: ")
    watcher.signal(signal.SIGINT)
    watcher.wait()

    watcher = fabric.start([TOOL, "--", "top", "--iters", 10000, "--interval", 0.05,
                            "--timeout", 2])
    watcher.expect("port 0: ")
    testpmd.signal(signal.SIGSTOP)
    assert watcher.wait(check=False) == 1 and "does not answer" in watcher.output
    testpmd.kill()
    assert top(fabric, check=False).returncode == 1


@pytest.mark.skipif(not shutil.which("tmux"), reason="needs tmux")
def test_in_a_terminal(fabric, tmp_path):
    def tmux(*words):
        return fabric.run(["tmux", "-f", "/dev/null", "-S", tmp_path / "tmux", *words]).stdout

    def screen():
        return tmux("capture-pane", "-p")

    testpmd = fabric.testpmd(*fabric.pair("name=short"))
    testpmd.wait_link(0, 1)
    command = shlex.join([TOOL, "--", "top", "--interval", "0.1"])
    tmux("new-session", "-d", "-x", 80, "-y", 24,
         f"echo before; {command}; echo status $?; stty -a | grep -o '.icanon'; read line")
    try:
        wait_for(lambda: "port 1: " in screen(), "the view")
        assert screen().count("q quits") == 1 and "before" not in screen()
        assert "in flight" in screen()
        tmux("resize-window", "-x", 78, "-y", 24)
        wait_for(lambda: "lost/s  in\n" in screen(), "a view that is cut between words")
        tmux("resize-window", "-x", 40, "-y", 6)
        wait_for(lambda: "q quits" in screen() and "port 1" not in screen(), "a smaller view")
        tmux("send-keys", "q")
        wait_for(lambda: "icanon" in screen(), "the shell")
        assert screen().split() == ["before", "status", "0", "icanon"]
    finally:
        tmux("kill-server")
