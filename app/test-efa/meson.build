# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

test_efa_deps = [app_common_dep, dependency('jansson', version: '>= 2.11'), cc.find_library('m')]
test_efa_deps += rdma_deps

# A folder for each command, with lat and bw in client/. Any of them may use client/, which may use
# server/ to run both ends, and all use common/. It is a library, so that the tests can link it.
test_efa_lib = static_library('test-efa',
        files(
                'main.c',
                'client/client.c',
                'client/command.c',
                'client/progress.c',
                'client/run.c',
                'client/run_rdma.c',
                'client/run_send.c',
                'client/session.c',
                'common/eal.c',
                'common/frame.c',
                'common/histogram.c',
                'common/host.c',
                'common/options.c',
                'common/port.c',
                'common/port_peers.c',
                'common/port_stats.c',
                'common/probe_end.c',
                'common/rdma.c',
                'common/require.c',
                'common/result.c',
                'common/table.c',
                'common/test.c',
                'common/tracker.c',
                'common/util.c',
                'info/checks.c',
                'info/command.c',
                'mesh/command.c',
                'mesh/matrix.c',
                'selftest/assumptions.c',
                'selftest/command.c',
                'selftest/driver_checks.c',
                'selftest/probe.c',
                'selftest/retries.c',
                'selftest/sweep.c',
                'selftest/verbs_checks.c',
                'server/command.c',
                'server/pinger.c',
                'server/probe_target.c',
                'server/responder.c',
                'server/server.c',
                'top/command.c',
                'top/telemetry.c',
                'top/view.c',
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
