# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

# Without libFuzzer the targets still build, and replay their corpus in the test suite.
with_libfuzzer = '-fsanitize=fuzzer-no-link' in get_option('c_args')
fuzz_support = static_library('fuzz', 'fuzz.c', with_libfuzzer ? [] : 'replay.c',
        dependencies: efa_internal_dep,
)

foreach target: ['addresses', 'devargs', 'messages', 'packs', 'regions', 'rendezvous']
    executable('fuzz-' + target, target + '.c',
            link_whole: fuzz_support,
            link_args: with_libfuzzer ? '-fsanitize=fuzzer' : [],
            dependencies: target == 'packs' ? rig_dep : efa_internal_dep,
    )
endforeach
