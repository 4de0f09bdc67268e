# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

install_data('efa-alerts.yml', install_dir: efa_datadir)

summary('Manual and man pages', get_option('docs') ? [true] : [false, 'needs -Ddocs=true'],
        section: 'Documentation', bool_yn: true, list_sep: ': ')
if not get_option('docs')
    subdir_done()
endif

sphinx = [find_program('sphinx-build'), '-q', '-D', 'version=' + meson.project_version()]
# conf.py runs it.
find_program('doxygen')
doc_source = meson.current_source_dir()
doc_build = meson.current_build_dir()
doc_files = run_command('find', doc_source, '-type', 'f', check: true).stdout().strip().split('\n')

custom_target('html',
        output: 'html',
        command: [sphinx, '-b', 'html', '-d', doc_build / 'html-cache', doc_source, '@OUTPUT@'],
        depend_files: [doc_files, files('../drivers/efa/rte_pmd_efa.h')],
        install: true,
        install_dir: get_option('datadir') / 'doc/dpdk-efa',
)

# As man_pages in conf.py lists them.
man_pages = ['dpdk-test-efa.1', 'efa-sim.1', 'dpdk-efa.7', 'rte_pmd_efa.7', 'dpdk-efa-tap.8']
man_dirs = []
foreach page: man_pages
    man_dirs += get_option('mandir') / 'man' + page.split('.')[1]
endforeach
custom_target('man',
        output: man_pages,
        command: [sphinx, '-b', 'man', '-d', doc_build / 'man-cache', doc_source, doc_build],
        depend_files: doc_files,
        install: true,
        install_dir: man_dirs,
)
install_symlink('dpdk-test-efa-plot.1',
        install_dir: get_option('mandir') / 'man1',
        pointing_to: 'dpdk-test-efa.1',
)
