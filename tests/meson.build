# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

# Every executable built here is on the PATH of the tests.

subdir('sim')
subdir('pmd')
subdir('faults')
subdir('fuzz')
subdir('soak')
subdir('sanitize')
subdir('rdma')
subdir('stats')
subdir('app')
subdir('manual')
subdir('kernel')
