# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""`devtools/test.sh hardware` says why it cannot run. The guest's tests include a real run."""

import os

import pytest

from harness import ROOT, run


@pytest.mark.parametrize("device_id, driver, arguments, complaint", [
    ("0xec20", "ena", [], "this machine has no EFA device"),
    ("0xefa2", None, [], "0000:00:06.0 is bound to no driver"),
    ("0xefa2", "vfio-pci", [], "0000:00:06.0 is bound to vfio-pci"),
    ("0xefa2", "efa", ["--device", "0000:00:07.0"], "is not an EFA device; there are: 0000:00:06"),
])
def test_no_usable_device(tmp_path, device_id, driver, arguments, complaint):
    device = tmp_path / "devices/0000:00:06.0"
    device.mkdir(parents=True)
    (device / "vendor").write_text("0x1d0f\n")
    (device / "device").write_text(f"{device_id}\n")
    if driver:
        (tmp_path / driver).mkdir()
        (device / "driver").symlink_to(tmp_path / driver)

    result = run([ROOT / "devtools/test.sh", "hardware", *arguments], cwd=tmp_path, check=False,
                 env=os.environ | {"SYSFS_PCI_DEVICES": str(device.parent)})
    assert result.returncode == 1 and complaint in result.stderr
    assert not list(tmp_path.glob("efa-report*"))
