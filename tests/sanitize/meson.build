# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

# It goes into every process of a run, so it brings neither TSan nor DPDK with it.
shared_module('eal-order', 'eal_order.c',
        dependencies: [
                dpdk_dep.partial_dependency(compile_args: true, includes: true),
                cc.find_library('dl', required: false),
        ],
        override_options: ['b_sanitize=none'],
)
