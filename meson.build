# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

project('dpdk-efa', 'c',
        # The header has it, since the driver also builds in a DPDK tree, without this file.
        version: run_command('awk',
                '/^#define RTE_PMD_EFA_VER_/ { printf "%s%s", dot, $3; dot = "." }',
                files('drivers/efa/rte_pmd_efa.h'), check: true).stdout(),
        license: 'BSD-3-Clause',
        meson_version: '>= 0.61',
        default_options: ['c_std=gnu11', 'optimization=3', 'debug=true', 'warning_level=2'],
)

cc = meson.get_compiler('c')
fs = import('fs')

add_project_arguments('-D_GNU_SOURCE', '-DALLOW_EXPERIMENTAL_API', language: 'c')
add_project_arguments(cc.get_supported_arguments(
        '-Wcast-qual',
        '-Wformat=2',
        '-Wmissing-declarations',
        '-Wmissing-prototypes',
        '-Wold-style-definition',
        '-Wpointer-arith',
        '-Wstrict-prototypes',
        '-Wundef',
        '-Wwrite-strings',
        # As in DPDK's own build.
        '-Wno-address-of-packed-member',
        '-Wno-format-truncation',
        '-Wno-missing-field-initializers',
), language: 'c')

threads_dep = dependency('threads')
dpdk_dep = dependency('libdpdk', version: '>= 22.11', include_type: 'system')

# Everything is compiled against the newest rdma-core headers at hand, but linked with the system's
# libraries (rdma_deps), so the linker proves that it also runs on those. A test program that calls
# newer functions directly links with rdma_latest_deps instead.
rdma_deps = [dependency('libibverbs'), dependency('libefa')]
rdma_latest_deps = rdma_deps
rdma_cflags = []
rdma_prefix = get_option('rdma_core')
if rdma_prefix != ''
    if not fs.is_file(rdma_prefix / 'include/infiniband/efadv.h')
        error('-Drdma_core=@0@: no include/infiniband/efadv.h there'.format(rdma_prefix))
    endif
    rdma_cflags = ['-isystem' + rdma_prefix / 'include']
    add_project_arguments(rdma_cflags, language: 'c')
    rdma_latest_deps = [
            cc.find_library('ibverbs', dirs: rdma_prefix / 'lib'),
            cc.find_library('efa', dirs: rdma_prefix / 'lib'),
    ]
endif

# The dynamic loader does not search any other prefix, so programs there name it themselves.
is_system_prefix = ['/', '/usr', '/usr/local'].contains(get_option('prefix'))
install_libdir = get_option('prefix') / get_option('libdir')
efa_rpath = is_system_prefix ? '' : install_libdir
efa_datadir = get_option('datadir') / 'dpdk-efa'

subdir('buildtools')
subdir('drivers')
subdir('devtools/efa-sim')
subdir('app/common')
subdir('app/efa-tap')
subdir('app/test-efa')
subdir('examples')
subdir('doc')
if get_option('benchmarks')
    subdir('devtools/bench')
endif
if get_option('tests')
    subdir('tests')
endif

install_data('usertools/telemetry-endpoints/efa.py',
        install_dir: get_option('datadir') / 'dpdk/telemetry-endpoints',
)
configure_file(
        input: 'devtools/plot-results.py',
        output: 'dpdk-test-efa-plot',
        configuration: {'VERSION': meson.project_version()},
        install_dir: get_option('bindir'),
        install_mode: 'rwxr-xr-x',
)
if is_system_prefix
    meson.add_install_script('buildtools/post-install.sh')
endif
