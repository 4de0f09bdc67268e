# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

rdma_rig_dep = declare_dependency(
        link_with: static_library('rdma-rig', 'host.c', 'rig.c', dependencies: pmd_fixture_deps,
                include_directories: include_directories('../fixture'),
        ),
        include_directories: include_directories('.'),
        dependencies: faults_dep,
)

executable('test-rdma',
        'counters.c', 'counting.c', 'failures.c', 'killed_peer.c', 'recovery.c', 'transfers.c',
        dependencies: rdma_rig_dep,
)
executable('test-first-contact', 'first_contact.c', dependencies: rdma_rig_dep)
executable('test-rdma-hooks', 'verbs_hooks.c',
        export_dynamic: true,
        dependencies: [rdma_rig_dep, dependency('libibverbs').partial_dependency(includes: true)],
)
executable('test-rdma-stalls', 'stalls.c', dependencies: rdma_rig_dep)
executable('test-transfers',
        'dmabuf.c', 'names.c', 'rail_failures.c', 'rails.c', 'small_writes.c', 'waking.c',
        dependencies: rdma_rig_dep,
)
executable('test-rail-sets', 'endings.c', 'failover.c', 'order.c', 'random.c', 'sets.c',
        dependencies: rdma_rig_dep,
)
