# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

executable('test-stats', 'device_stats.c', 'port_stats.c', 'snapshot.c', 'subjects.c',
        dependencies: pmd_fixture_dep,
)
executable('test-secondaries', 'secondaries.c', dependencies: faults_dep)
executable('test-peer-stats', 'peer_stats.c', dependencies: rdma_rig_dep)
