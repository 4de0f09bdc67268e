# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

executable('test-datapath', 'burst.c', 'mbufs.c', 'rss.c', dependencies: faults_dep)
executable('test-isolation',
        'first_frames.c', 'keys.c', 'losses.c', 'shared_pools.c', 'slow_peers.c',
        dependencies: faults_dep,
)
executable('test-packs', 'bad_packs.c', 'fragments.c', 'packs.c', dependencies: faults_dep)
executable('test-offloads',
        'offloads_mbufs.c', 'offloads_packet.c', 'offloads_rx.c', 'offloads_time.c',
        'offloads_tso.c', 'offloads_tx.c',
        dependencies: faults_dep,
)
