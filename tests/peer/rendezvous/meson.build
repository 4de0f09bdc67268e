# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

executable('test-rendezvous', 'rendezvous.c', 'resolver_mock.c', dependencies: faults_dep)
