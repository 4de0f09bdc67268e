# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

project = "dpdk-efa"
author = "The dpdk-efa authors"
copyright = f"2026 {author}"
highlight_language = "none"
