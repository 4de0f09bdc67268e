# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

executable('test-lossless',
        'bad_paths.c', 'counters.c', 'crowd.c', 'endings.c', 'frames.c', 'incast.c', 'memory.c',
        'stalls.c', '../datapath/offloads_packet.c',
        include_directories: include_directories('../datapath'),
        dependencies: faults_dep,
)
executable('test-lossless-secondaries', 'secondaries.c', dependencies: faults_dep)
executable('test-lossless-hooks', 'verbs_hooks.c',
        export_dynamic: true,
        dependencies: [faults_dep, dependency('libibverbs').partial_dependency(includes: true)],
)
