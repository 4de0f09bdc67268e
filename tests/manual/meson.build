# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

executable('test-manual-defaults', 'defaults.c', dependencies: efa_internal_dep)
