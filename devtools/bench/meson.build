# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

# One program for each path, so that a path that cannot be built here leaves the others alone.

if not cc.has_header('valgrind/callgrind.h')
    warning('no valgrind/callgrind.h: the benchmark is not built')
    subdir_done()
endif

bench_lib = static_library('bench', 'bench.c', 'device.c', 'srd.c',
        dependencies: [rdma_deps, efa_sim_ctl_dep],
)

executable('efa-bench-verbs', 'path_verbs.c', link_with: bench_lib)

if is_variable('efa_dep')
    executable('efa-bench-pmd', 'path_pmd.c', 'offloads.c', 'port.c', 'echo.c', 'transfers.c',
            link_with: bench_lib,
            dependencies: efa_dep,
    )
    executable('efa-bench-shape-pmd', 'shape_pmd.c', 'shape_mbufs.c', 'shape.c', 'port.c',
            link_with: bench_lib,
            dependencies: [efa_dep, cc.find_library('dl')],
    )
    executable('efa-bench-mirrors', 'mirrors.c',
            link_with: bench_lib,
            dependencies: efa_internal_dep,
    )
    executable('efa-bench-scale', 'scale_port.c', 'port.c',
            link_with: bench_lib,
            dependencies: efa_dep,
    )
    executable('efa-bench-rate', 'rate_ports.c', 'port.c',
            link_with: bench_lib,
            dependencies: [efa_dep, efa_sim_ctl_dep],
    )
    executable('efa-bench-rails', 'rate_rails.c', 'port.c', 'transfers.c',
            link_with: bench_lib,
            dependencies: [efa_dep, efa_sim_ctl_dep],
    )
    executable('efa-bench-peers', 'scale_peers.c',
            link_with: bench_lib,
            dependencies: efa_internal_dep,
    )
endif

if cc.has_member('struct efadv_cq_attr', 'doorbell',
        prefix: '#include <infiniband/efadv.h>', args: rdma_cflags)
    executable('efa-bench-bare', 'path_bare.c',
            objects: bench_lib.extract_all_objects(recursive: false),
            include_directories: include_directories('../../drivers/efa'),
            dependencies: [rdma_latest_deps, dpdk_dep.partial_dependency(compile_args: true)],
    )
endif

libfabric_prefix = get_option('libfabric')
if libfabric_prefix == ''
    libfabric_dep = dependency('libfabric', required: false)
else
    libfabric_dep = declare_dependency(
            compile_args: '-isystem' + libfabric_prefix / 'include',
            dependencies: cc.find_library('fabric', dirs: libfabric_prefix / 'lib'),
    )
endif
if libfabric_dep.found()
    executable('efa-bench-libfabric', 'path_libfabric.c',
            objects: bench_lib.extract_all_objects(recursive: false),
            dependencies: [libfabric_dep, rdma_latest_deps],
    )
endif
