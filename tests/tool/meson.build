# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

executable('test-tool-counting', 'counting.c', dependencies: test_efa_dep)

executable('dpdk-test-efa-faulty', 'faulty.c',
        link_whole: test_efa_lib,
        link_args: [
                '-Wl,--wrap=rte_eth_dev_start',
                '-Wl,--wrap=rte_pmd_efa_rdma_read',
                '-Wl,--wrap=rte_pmd_efa_rdma_write',
                '-Wl,--wrap=rte_pmd_efa_rdma_write_imm',
        ],
        dependencies: test_efa_deps,
        include_directories: include_directories('../../app/test-efa'),
)
