# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

# Finds what a driver needs beyond libdpdk: sets sdk_cflags and, where it can be had, pmdinfogen.

sdk_cflags = ['-DALLOW_INTERNAL_API']
pmdinfogen = []
dpdk_release = '.'.join(dpdk_dep.version().split('.')[0], dpdk_dep.version().split('.')[1])

dpdk_source = get_option('dpdk_source')
if dpdk_source != ''
    dpdk_source = meson.project_source_root() / dpdk_source
    if not fs.is_file(dpdk_source / 'lib/ethdev/ethdev_driver.h')
        error('-Ddpdk_source=@0@ is not a DPDK source folder'.format(dpdk_source))
    endif
    # Internal structures change between releases, and a mismatch would only show as a crash.
    source_version = fs.read(dpdk_source / 'VERSION').strip()
    if not source_version.startswith(dpdk_release + '.')
        error('-Ddpdk_source=@0@ is DPDK @1@, but the installed DPDK is @2@'.format(
                dpdk_source, source_version, dpdk_dep.version()))
    endif
    # Searched last, so that public headers still come from the installed DPDK.
    foreach dir: ['lib/eal/include', 'lib/eal/common', 'lib/ethdev', 'drivers/bus/pci',
            'drivers/bus/vdev']
        sdk_cflags += '-idirafter' + dpdk_source / dir
    endforeach

    # The first python3 on PATH is often a private one, without the distribution's modules.
    foreach candidate: ['python3', '/usr/bin/python3']
        python = find_program(candidate, required: false)
        if python.found() and run_command(python, '-c', 'import elftools',
                check: false).returncode() == 0
            pmdinfogen = [python, dpdk_source / 'buildtools/pmdinfogen.py', 'elf']
            break
        endif
    endforeach
endif

if not cc.has_header('ethdev_driver.h', args: sdk_cflags, dependencies: dpdk_dep)
    error('''DPDK's driver headers (ethdev_driver.h) are not installed. Do one of these:
  - pass -Ddpdk_source=DIR, where DIR is the source of DPDK @0@;
  - on Debian or Ubuntu, pass -Ddpdk_source="$(devtools/dpdk-source.sh)", which fetches it;
  - build and install DPDK with -Denable_driver_sdk=true.'''.format(dpdk_dep.version()))
endif
if pmdinfogen.length() == 0
    warning('dpdk-pmdinfo.py will not list the plugin: that takes -Ddpdk_source and pyelftools')
endif
