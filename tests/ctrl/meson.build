# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

executable('test-statuses', 'statuses.c', dependencies: faults_dep)
executable('test-admin-delay', 'admin_delay.c', dependencies: faults_dep)
executable('test-learning', 'learning.c', dependencies: faults_dep)

# The data path with no device: see rig.h. The rig's copies of the driver's files come before the
# library's.
rig_sources = files('rig.c')
foreach name: ['ctrl/efa_backlog', 'ctrl/efa_grant', 'ctrl/efa_peer_tx', 'ctrl/efa_reading',
        'ctrl/efa_txq', 'tx/efa_tx', 'tx/efa_tx_job', 'tx/efa_tx_reap', 'tx/efa_tx_stream',
        'tx/efa_tx_sweep']
    rig_sources += files('../../drivers/efa/' + name + '.c')
endforeach
rig_link_args = []
foreach function: ['efa_counter_close', 'efa_counter_open', 'efa_mr_cache_add_pool',
        'efa_mr_cache_is_retired', 'efa_mr_cache_resolve', 'efa_pinned_alloc', 'efa_pinned_free',
        'efa_pinned_is_affordable', 'efa_qp_create', 'efa_qp_destroy', 'efa_qp_halt', 'rte_free',
        'rte_zmalloc_socket']
    rig_link_args += '-Wl,--wrap=' + function
endforeach
rig_dep = declare_dependency(
        link_whole: static_library('rig', rig_sources,
                c_args: ['-include', meson.current_source_dir() / 'rig_clock.h'],
                dependencies: efa_internal_dep,
        ),
        link_args: rig_link_args,
        include_directories: include_directories('.'),
        dependencies: efa_internal_dep,
)
foreach name: ['model', 'streams']
    executable('test-' + name, name + '.c', dependencies: [rig_dep, pmd_fixture_dep])
endforeach
