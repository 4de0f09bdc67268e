# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

executable('test-soak',
        'soak.c', 'shape.c', 'silence.c', 'station.c', 'stand_in.c', 'streams.c', 'traffic.c',
        dependencies: faults_dep,
)
