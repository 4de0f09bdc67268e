# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

# The fixture keeps EAL from loading drivers, so those that are needed are linked.
pmd_fixture_deps = [
        efa_dep,
        efa_sim_ctl_dep,
        cc.find_library('dl', required: false),
        cc.find_library('rte_bus_vdev', dirs: dpdk_dep.get_variable('libdir')),
]
pmd_fixture_dep = declare_dependency(
        link_whole: static_library('pmd-fixture',
                'fixture.c', 'fixture_frame.c', 'fixture_port.c',
                dependencies: pmd_fixture_deps,
        ),
        link_args: [
                '-L' + dpdk_dep.get_variable('libdir'),
                '-Wl,--push-state,--no-as-needed,-lrte_mempool_ring,--pop-state',
        ],
        include_directories: include_directories('.'),
        dependencies: pmd_fixture_deps,
)

executable('test-node', 'node.c', dependencies: pmd_fixture_dep)
executable('test-ethdev',
        'burst.c', 'filters.c', 'mbufs.c', 'peers.c', 'port.c', 'queue.c', 'rss.c',
        dependencies: pmd_fixture_dep,
)
executable('test-verbs-peer', 'verbs_peer.c', dependencies: [rdma_deps, threads_dep])
