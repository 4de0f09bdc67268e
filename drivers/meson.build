# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

# Plays the part of DPDK's drivers/meson.build, so that efa/ builds unchanged in and out of a
# DPDK tree. Declares efa_dep, for programs that use rte_pmd_efa.h.

is_linux = host_machine.system() == 'linux'
arch_subdir = {'x86_64': 'x86', 'aarch64': 'arm'}.get(host_machine.cpu_family(), '')

build = true
reason = ''
sources = []
headers = []
cflags = sdk_cflags + ['-DRTE_LOG_DEFAULT_LOGTYPE=pmd.net.efa']
includes = [include_directories('efa')]
deps = ['ethdev', 'kvargs', 'bus_pci', 'bus_vdev']
ext_deps = []

# What a feature check needs to see DPDK's and rdma-core's headers. Not defined in a DPDK tree.
efa_check_args = ['-D_GNU_SOURCE', '-DALLOW_EXPERIMENTAL_API'] + sdk_cflags + rdma_cflags
efa_check_deps = [dpdk_dep]

subdir('efa')
if not build
    error('cannot build the driver: ' + reason)
endif

# libdpdk.pc lists DPDK's libraries, but not its bus drivers.
ext_deps += [dpdk_dep, threads_dep]
foreach dep: deps
    if dep.startswith('bus_')
        ext_deps += cc.find_library('rte_' + dep, dirs: dpdk_dep.get_variable('libdir'))
    endif
endforeach

# For programs that link DPDK statically, and for tests of what the plugin does not export.
efa_static = static_library('rte_net_efa', sources,
        c_args: cflags,
        include_directories: includes,
        dependencies: ext_deps,
        pic: true,
        install: true,
)
efa_internal_dep = declare_dependency(
        link_with: efa_static,
        compile_args: cflags,
        include_directories: includes,
        dependencies: ext_deps,
)
efa_objects = efa_static.extract_all_objects(recursive: true)

pmdinfo = []
if pmdinfogen.length() > 0
    pmdinfo = custom_target('rte_net_efa.pmd.c',
            input: efa_objects,
            output: 'rte_net_efa.pmd.c',
            command: [pmdinfogen, '@INPUT@', '@OUTPUT@'],
    )
endif

# A plugin fits one DPDK release, so it carries that release's ABI version, as DPDK's drivers do.
dpdk_pmd_dir = cc.get_define('RTE_EAL_PMD_PATH', dependencies: dpdk_dep).strip('"')
dpdk_year = dpdk_release.split('.')[0].to_int()
abi_major = dpdk_release.endswith('.11') ? dpdk_year + 1 : dpdk_year
version_map = meson.current_source_dir() / 'efa/version.map'
efa_lib = shared_library('rte_net_efa', pmdinfo,
        objects: efa_objects,
        c_args: cflags,
        include_directories: include_directories('efa'),
        dependencies: ext_deps,
        link_args: '-Wl,--version-script=' + version_map,
        link_depends: version_map,
        soversion: abi_major,
        install: true,
)
efa_dep = declare_dependency(
        link_with: efa_lib,
        include_directories: include_directories('efa'),
        dependencies: [dpdk_dep, threads_dep],
)

install_headers(headers)
# A program that makes only ethdev calls uses no symbol of the driver, so the linker would drop it.
# This is one word, since build systems reorder words.
pc_flags = ['-Wl,--push-state,--no-as-needed,-L${plugindir},-lrte_net_efa,--pop-state']
if efa_rpath != ''
    pc_flags += '-Wl,-rpath,${plugindir}'
endif
import('pkgconfig').generate(efa_lib,
        name: 'libdpdk-efa',
        filebase: 'libdpdk-efa',
        description: 'DPDK poll-mode driver for the AWS Elastic Fabric Adapter',
        requires: 'libdpdk',
        libraries: pc_flags,
        variables: 'plugindir=${libdir}',
        uninstalled_variables: 'plugindir=${prefix}/drivers',
)

# EAL loads every *.so in its driver folder. Nothing is written outside a private prefix unasked.
efa_installed_path = install_libdir / fs.name(efa_lib.full_path())
pmd_dir = get_option('pmd_dir')
if pmd_dir == '' and (is_system_prefix or dpdk_pmd_dir.startswith(get_option('prefix') + '/'))
    pmd_dir = dpdk_pmd_dir
endif
if pmd_dir != ''
    install_symlink('librte_net_efa.so', install_dir: pmd_dir, pointing_to: efa_installed_path)
endif

summary({
        'DPDK': dpdk_dep.version(),
        'rdma-core headers': rdma_prefix != '' ? rdma_prefix : 'the system\'s',
        'Plugin': efa_installed_path,
        'Loaded without -d': pmd_dir == dpdk_pmd_dir,
        'Listed by dpdk-pmdinfo.py': pmdinfogen.length() > 0,
}, section: 'Driver', bool_yn: true)
foreach feature: [
        ['Direct rings', 'HAVE_EFADV_QUERY_QP_WQS', 59],
        ['Hardware counters', 'HAVE_EFADV_COMP_CNTR', 65],
        ['RDMA write', 'HAVE_EFADV_RDMA_WRITE', 46],
        ['Interrupts on direct rings', 'HAVE_EFADV_CQ_DOORBELL', 60],
        ['Inline writes', 'HAVE_EFADV_INLINE_WRITE', 63],
        ['Service levels', 'HAVE_EFADV_SL', 55],
        ['Rate hint through libefa', 'HAVE_EFADV_HINTS', 64],
]
    remedy = 'needs the headers of rdma-core @0@'.format(feature[2])
    summary(feature[0], cflags.contains('-D' + feature[1]) ? [true] : [false, remedy],
            section: 'Features, if the library at run time has them too',
            bool_yn: true, list_sep: ': ')
endforeach
