# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

executable('test-rdma',
        'counters.c', 'counting.c', 'failures.c', 'killed_peer.c', 'recovery.c', 'rig.c', 'transfers.c',
        dependencies: pmd_fixture_dep,
)
executable('test-first-contact', 'first_contact.c', 'rig.c', dependencies: faults_dep)
executable('test-rdma-hooks', 'rig.c', 'verbs_hooks.c',
        export_dynamic: true,
        dependencies: [faults_dep, dependency('libibverbs').partial_dependency(includes: true)],
)
executable('test-rdma-stalls', 'rig.c', 'stalls.c', dependencies: faults_dep)
executable('test-transfers', 'dmabuf.c', 'host.c', 'names.c', 'rail_failures.c',
        'rails.c', 'rig.c', 'small_writes.c', 'waking.c',
        dependencies: pmd_fixture_dep,
)
executable('test-rail-sets', 'endings.c', 'failover.c', 'host.c', 'order.c', 'random.c', 'rig.c',
        'sets.c',
        dependencies: pmd_fixture_dep,
)
