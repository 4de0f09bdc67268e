# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

executable('dpdk-efa-tap',
        files('follow.c', 'forward.c', 'main.c', 'netlink.c', 'offload.c', 'ports.c'),
        dependencies: [app_common_dep, dependency('libmnl')],
        install: true,
        install_rpath: efa_rpath,
)

# systemd looks in lib/, whatever libdir is.
configure_file(
        input: 'dpdk-efa-tap@.service.in',
        output: 'dpdk-efa-tap@.service',
        configuration: {'BINDIR': get_option('prefix') / get_option('bindir')},
        install_dir: 'lib/systemd/system',
)
