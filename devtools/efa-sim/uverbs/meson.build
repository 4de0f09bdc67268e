# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

efa_sim_libdir = get_option('libdir') / 'efa-sim'

# It goes into every process of a run, so it must not bring a sanitizer's runtime with it.
shared_module('efa-sim-preload',
        files(
                'message.c',
                'preload_device.c',
                'preload_files.c',
                'preload_netlink.c',
                'preload_trap.c',
                'preload_unmap.c',
        ),
        dependencies: [dependency('threads'), meson.get_compiler('c').find_library('dl')],
        gnu_symbol_visibility: 'hidden',
        override_options: ['b_sanitize=none'],
        install: true,
        install_dir: efa_sim_libdir,
)

# The way from the installed program to that library, so that the tree can be moved as a whole.
efa_sim_way_up = '.'
foreach part: get_option('bindir').split('/')
    efa_sim_way_up = efa_sim_way_up / '..'
endforeach

executable('efa-sim',
        files(
                'command.c',
                'command_cq.c',
                'command_device.c',
                'command_memory.c',
                'command_qp.c',
                'context.c',
                'control.c',
                'delay.c',
                'faults.c',
                'hw_counters.c',
                'launch.c',
                'loop.c',
                'main.c',
                'message.c',
                'netlink.c',
                'object.c',
                'process.c',
                'sysfs.c',
        ),
        c_args: [
                '-DPROJECT_VERSION="@0@"'.format(meson.project_version()),
                '-DEFA_SIM_PRELOAD_DIR="@0@"'.format(efa_sim_way_up / efa_sim_libdir),
                '-DEFA_SIM_INSTALLED_PMD="@0@"'.format(get_variable('efa_installed_path', '')),
        ],
        dependencies: [efa_sim_device_dep, dependency('libmnl')],
        install: true,
)
