# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

answers_sources = files(
        'answers/main.c',
        'answers/objects.c',
        'answers/queues.c',
        'answers/traffic.c',
)

executable('verbs-answers-system', answers_sources, dependencies: rdma_deps)

if cc.has_header_symbol('infiniband/efadv.h', 'efadv_create_comp_cntr', args: rdma_cflags)
    executable('verbs-answers-latest', answers_sources, 'answers/latest.c',
            c_args: '-DHAVE_COUNTERS',
            dependencies: rdma_latest_deps,
    )
endif
