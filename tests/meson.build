# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

# Every executable built here is on the PATH of the tests.

subdir('sim')
subdir('fixture')
subdir('ethdev')
subdir('api')
subdir('stats')
subdir('ctrl')
subdir('datapath')
subdir('peer')
subdir('faults')
subdir('lossless')
subdir('segment')
subdir('fuzz')
subdir('soak')
subdir('sanitize')
subdir('tool')
subdir('manual')
subdir('kernel')
