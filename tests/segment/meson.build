# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

executable('test-segment', 'macs.c', 'multicast.c', 'names.c', 'policy.c', 'segments.c', dependencies: faults_dep)
