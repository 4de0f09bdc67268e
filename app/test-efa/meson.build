# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

test_efa_deps = [efa_dep, dependency('jansson', version: '>= 2.11'), cc.find_library('m')]
test_efa_deps += rdma_deps

# A library, so that the tests can link the same code.
test_efa_lib = static_library('test-efa',
        files(
                'assumptions.c',
                'checks.c',
                'client.c',
                'command_client.c',
                'command_info.c',
                'command_mesh.c',
                'command_selftest.c',
                'command_server.c',
                'command_top.c',
                'common.c',
                'eal.c',
                'frame.c',
                'histogram.c',
                'host.c',
                'main.c',
                'matrix.c',
                'options.c',
                'pinger.c',
                'port.c',
                'port_peers.c',
                'port_stats.c',
                'probe.c',
                'probe_end.c',
                'probe_target.c',
                'progress.c',
                'rdma.c',
                'require.c',
                'responder.c',
                'result.c',
                'run.c',
                'run_rdma.c',
                'run_send.c',
                'selftest_driver.c',
                'selftest_sweep.c',
                'selftest_verbs.c',
                'server.c',
                'session.c',
                'table.c',
                'telemetry.c',
                'test.c',
                'tracker.c',
                'view.c',
        ),
        c_args: '-DPROJECT_VERSION="@0@"'.format(meson.project_version()),
        dependencies: test_efa_deps,
)
test_efa_dep = declare_dependency(
        link_with: test_efa_lib,
        include_directories: include_directories('.'),
        dependencies: test_efa_deps,
)

executable('dpdk-test-efa',
        link_whole: test_efa_lib,
        dependencies: test_efa_deps,
        install: true,
        install_rpath: efa_rpath,
)
