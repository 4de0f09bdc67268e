# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""DPDK_EFA_ARGS, in a program that is given no device arguments."""

import pytest

from harness import free_port

pytestmark = pytest.mark.simulator

FIRST, SECOND = "0000:00:06.0", "0000:00:07.0"
MACS = [f"02:00:00:00:00:0{number}" for number in range(4)]


def start(fabric, text, *ports):
    """With no ports, EAL has no allow list, and scans the simulator's bus."""
    eal = fabric.eal
    fabric.eal = lambda *a, **k: [word for word in eal(*a, **k) if word != "--no-pci"]
    fabric.env["DPDK_EFA_ARGS"] = text
    return fabric.testpmd(*ports)


@pytest.mark.parametrize("form", [
    "{first},listen={at};{second},peer={at}",
    " 00:06.0 , listen = {at} ;\n\t00:07.0, peer={at},;; ",
    "{first};{second};{second},peer={at};{first},listen={at}",
])
def test_entries_take_their_devices(fabric, form):
    text = form.format(first=FIRST, second=SECOND, at=f"127.0.0.1:{free_port()}")
    testpmd = start(fabric, text)
    testpmd.wait_link(0, 1)
    assert "is not used" not in testpmd.output


def test_an_entry_without_an_address_takes_nothing_and_each_device_gets_a_hint(fabric):
    testpmd = start(fabric, "order=0")
    for device in FIRST, SECOND:
        assert testpmd.output.count(f"name it with -a {device} or in DPDK_EFA_ARGS") == 1
    assert "Configuring Port" not in testpmd.output


def test_eal_beats_an_address_which_beats_none_key_by_key(efa):
    fabric = efa(devices=4)
    testpmd = start(fabric, f"mac={MACS[3]},datapath=verbs;{FIRST},mac={MACS[0]};"
                            f"{SECOND},mac={MACS[2]};{fabric.devices[3]}",
                    fabric.port(0, f"mac={MACS[1]}"), fabric.port(1), fabric.port(2))
    assert [testpmd.info(port)["MAC address"] for port in range(3)] == MACS[1:]
    assert all("verbs" in testpmd.cmd(f"show rxq info {port} 0") for port in range(3))
    assert "Number of available ports: 3" in testpmd.cmd("show port summary all")


@pytest.mark.parametrize("entry, cause", [
    (f"{FIRST},sl=16", "sl=16: invalid value"),
    ("pack=7", "pack=7: invalid value"),
    ("colour=red", 'unknown devarg "colour"'),
    (f"{FIRST},order=0,order=1", "order is given twice"),
    (f"{FIRST} order=0", "a comma must follow the PCI address"),
    ("0000:00:zz.0,order=0", "neither a PCI address nor KEY=VALUE"),
    ("0000:00:1f.7,order=0", "no EFA device has that address"),
])
def test_a_bad_entry_fails_the_probe_and_is_named(fabric, entry, cause):
    testpmd = start(fabric, f"{FIRST},pack=1;{entry};order=0")
    assert f'DPDK_EFA_ARGS has a bad entry, "{entry}"' in testpmd.output
    assert cause in testpmd.output
    assert "Configuring Port" not in testpmd.output
