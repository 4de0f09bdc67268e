# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

executable('efa-rdma-log', 'rdma_log.c', dependencies: efa_dep)
executable('efa-rdma-pages', 'rdma_pages.c', dependencies: efa_dep)
executable('efa-rdma-push', 'rdma_push.c', dependencies: efa_dep)
executable('efa-rdma-read', 'rdma_read.c', dependencies: efa_dep)
executable('efa-sequencer', 'sequencer.c', dependencies: efa_dep)

install_subdir('.', install_dir: efa_datadir / 'examples', exclude_files: 'meson.build',
        strip_directory: true)
