# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

app_common_dep = declare_dependency(
        link_with: static_library('app-common', 'eal_defaults.c', dependencies: efa_dep),
        include_directories: include_directories('.'),
        dependencies: efa_dep,
)
