# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

executable('test-scenarios', 'scenarios.c', 'processes.c', dependencies: faults_dep)
foreach name: ['field', 'properties']
    executable('test-' + name, name + '.c', dependencies: faults_dep)
endforeach

failures_link_args = []
foreach function: ['malloc', 'calloc', 'realloc', 'aligned_alloc', 'free', 'rte_zmalloc',
        'rte_zmalloc_socket', 'rte_calloc', 'rte_intr_instance_alloc', 'rte_eal_alarm_set',
        'rte_thread_create_internal_control', 'rte_ctrl_thread_create', 'eventfd', 'epoll_create1',
        'socket', 'rte_eth_dev_allocate', 'rte_kvargs_parse', 'rte_mbuf_dynflag_register',
        'rte_pktmbuf_pool_create', 'rte_intr_vec_list_alloc', 'rte_mem_event_callback_register',
        'rte_mempool_event_callback_register']
    failures_link_args += '-Wl,--wrap=' + function
endforeach
executable('test-failures', 'failures.c',
        objects: efa_objects,
        link_args: failures_link_args,
        dependencies: [faults_dep, efa_internal_dep],
)
