# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

efa_sim_device_dep = declare_dependency(
        include_directories: include_directories('.'),
        link_with: static_library('efa-sim-device',
                files(
                        'device/complete.c',
                        'device/counter.c',
                        'device/cq.c',
                        'device/deliver.c',
                        'device/dma.c',
                        'device/fabric.c',
                        'device/fault.c',
                        'device/fetch.c',
                        'device/objects.c',
                        'device/qp.c',
                        'device/spec.c',
                        'device/table.c',
                        'device/transport.c',
                ),
        ),
)

# For programs that include efa_sim_ctl.h.
efa_sim_ctl_dep = declare_dependency(include_directories: include_directories('.'))

subdir('uverbs')
subdir('pci')
