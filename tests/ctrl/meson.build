# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

executable('test-statuses', 'statuses.c', dependencies: faults_dep)
executable('test-admin-delay', 'admin_delay.c', dependencies: faults_dep)
executable('test-learning', 'learning.c', dependencies: faults_dep)
