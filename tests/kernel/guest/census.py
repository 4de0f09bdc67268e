# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""What the guest can learn about an adapter from sysfs."""

import struct
import time
from pathlib import Path

# A vendor capability of efa-sim-pci; see devtools/efa-sim/pci/function.c.
CENSUS_OFFSET = 0x54
KINDS = ("uar", "pd", "mr", "ah", "cq", "qp", "counter")


def pci_folder(address):
    return Path("/sys/bus/pci/devices") / address


def objects(address):
    """The kinds of object that the adapter holds any of, and how many."""
    with open(pci_folder(address) / "config", "rb", buffering=0) as config:
        config.seek(CENSUS_OFFSET)
        counts = struct.unpack(f"<{len(KINDS)}I", config.read(4 * len(KINDS)))
    return {kind: count for kind, count in zip(KINDS, counts) if count}


def counter_folders(address):
    """The folders of the device's counters and of its port's."""
    device, = (pci_folder(address) / "infiniband").iterdir()
    return device / "hw_counters", device / "ports/1/hw_counters"


def read_counters(*folders):
    """Readings newer than the kernel's cache, under the names of the xstats."""
    time.sleep(2 * int((folders[0] / "lifespan").read_text()) / 1000)
    return {f"dev_{file.name}": int(file.read_text())
            for folder in folders for file in folder.iterdir() if file.name != "lifespan"}
