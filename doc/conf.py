# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

import subprocess
from typing import Any

project = "dpdk-efa"
author = "The dpdk-efa authors"
copyright = f"2026 {author}"
highlight_language = "none"
html_copy_source = False

# meson.build lists them too.
man_pages = [
    ("tool", "dpdk-test-efa", "check and measure AWS EFA devices through DPDK", author, 1),
    ("simulator", "efa-sim", "run a program on simulated AWS EFA devices", author, 1),
    ("tap", "dpdk-efa-tap", "give Linux an Ethernet interface on an AWS EFA segment", author, 8),
    ("nic", "dpdk-efa", "DPDK poll-mode driver for the AWS Elastic Fabric Adapter", author, 7),
    ("api", "rte_pmd_efa", "peers, completion counters and RDMA on a DPDK EFA port", author, 7),
]
man_make_section_directory = False


def make_reference(app: Any) -> None:
    """Have Doxygen put the API reference below the manual's HTML."""
    if app.builder.format == "html":
        settings = f"""
            @INCLUDE = Doxyfile
            PROJECT_NUMBER = "{app.config.version}"
            OUTPUT_DIRECTORY = "{app.outdir}"
            HTML_OUTPUT = reference
        """
        subprocess.run(["doxygen", "-"], input=settings, text=True, cwd=app.srcdir, check=True)


def setup(app: Any) -> None:
    app.connect("builder-inited", make_reference)
