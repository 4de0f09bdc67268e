# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

# Every executable built here is on the PATH of the tests.

foreach suite: ['sim', 'pmd', 'unit', 'faults', 'fuzz', 'soak', 'rdma', 'stats', 'app', 'kernel']
    if fs.is_file(suite / 'meson.build') and (suite in ['sim', 'kernel'] or is_variable('efa_dep'))
        subdir(suite)
    endif
endforeach
