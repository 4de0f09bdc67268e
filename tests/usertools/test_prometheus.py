# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""efa.py as a program of its own, for a DPDK that has no exporter."""

import re
import runpy
import sys
import urllib.error
import urllib.request

import pytest

from harness import ROOT, free_port, unique_prefix, wait_for

SCRIPT = ROOT / "usertools/telemetry-endpoints/efa.py"


def links(text):
    return dict(re.findall(r'^dpdk_efa_link_up{.*port="(.*)"} (\d)$', text, re.MULTILINE))


def test_prints_once(fabric):
    testpmd = fabric.testpmd(*fabric.pair())
    testpmd.wait_link(0, 1)
    text = fabric.run([sys.executable, SCRIPT, "--file-prefix", testpmd.prefix]).stdout
    assert links(text) == dict.fromkeys(fabric.devices[:2], "1")
    assert text.count("# TYPE dpdk_efa_link_up gauge\n") == 1
    assert text.count("# TYPE dpdk_efa_rx_good_packets counter\n") == 1
    sample = r'dpdk_efa_\w+{\w+="[^"]*"(,\w+="[^"]*")*} [\d.e-]+'
    assert [line for line in text.splitlines()
            if not re.fullmatch(rf"# (HELP|TYPE) dpdk_efa_\w+ .+|{sample}", line)] == []


def test_serves_while_programs_come_and_go(fabric):
    prefix, address = unique_prefix(), f"127.0.0.1:{free_port()}"
    fabric.start([sys.executable, SCRIPT, "--file-prefix", prefix, "--listen",
                  address]).expect("listening on")
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def scrape():
        with opener.open(f"http://{address}/metrics", timeout=60) as response:
            return links(response.read().decode())

    with pytest.raises(urllib.error.HTTPError, match="503"):
        scrape()
    testpmd = fabric.testpmd(*fabric.pair(), prefix=prefix)
    testpmd.wait_link(0, 1)
    assert scrape() == dict.fromkeys(fabric.devices[:2], "1")
    testpmd.cmd("port stop 1")
    wait_for(lambda: scrape()[fabric.devices[1]] == "0", "the link's metric to fall")


def test_says_when_no_program_runs(fabric):
    done = fabric.run([sys.executable, SCRIPT, "--file-prefix", "nobody"], check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert "nobody/dpdk_telemetry.v2" in done.stderr and "same user" in done.stderr


def test_labels_are_escaped():
    sample = runpy.run_path(str(SCRIPT))["sample_line"]("peers", 1, {"port": 'a"b\\c\n'})
    assert sample == r'dpdk_efa_peers{port="a\"b\\c\n"} 1'
