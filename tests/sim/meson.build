# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

foreach name: ['traffic', 'faults']
    executable('test-sim-' + name, 'pair.c', name + '.c',
            dependencies: [rdma_deps, efa_sim_ctl_dep, threads_dep],
    )
endforeach

if cc.has_header_symbol('infiniband/efadv.h', 'efadv_create_comp_cntr', args: rdma_cflags)
    foreach name: ['counters', 'rules']
        executable('test-sim-' + name, 'pair.c', name + '.c',
                dependencies: [rdma_latest_deps, efa_sim_ctl_dep, threads_dep],
        )
    endforeach
endif

sim_libfabric = dependency('libfabric', required: false)
if sim_libfabric.found()
    executable('test-sim-libfabric', 'fabric_echo.c', dependencies: sim_libfabric)
endif
