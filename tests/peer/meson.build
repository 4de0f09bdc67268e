# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

executable('test-peers', 'peers.c', dependencies: pmd_fixture_dep)
executable('test-verbs-peer', 'verbs_peer.c', dependencies: [rdma_deps, threads_dep])

subdir('rendezvous')
