# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

executable('test-devargs', 'devargs.c', dependencies: faults_dep)
executable('test-ethdev', 'filters.c', 'port.c', 'queue.c', dependencies: pmd_fixture_dep)
executable('test-link', 'link.c', dependencies: faults_dep)
executable('test-secondary', 'secondary.c', dependencies: faults_dep)

shared_module('old-pci-bus', 'old_pci_bus.c',
        c_args: sdk_cflags,
        dependencies: [dpdk_dep.partial_dependency(compile_args: true),
                cc.find_library('dl', required: false)],
        override_options: ['b_sanitize=none'],
)
