# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

executable('efa-sim-pci',
        files(
                'admin.c',
                'features.c',
                'function.c',
                'guest_memory.c',
                'main.c',
                'page_list.c',
                'registers.c',
                'vfio_user.c',
        ),
        dependencies: efa_sim_device_dep,
)
