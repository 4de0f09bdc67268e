# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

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
