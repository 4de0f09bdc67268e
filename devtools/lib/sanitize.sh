# shellcheck shell=bash
# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

# The tests with the driver, the simulator and our programs built with sanitizers.

# Programs that are not ours, but load the plugin. They need the runtime loaded for them.
PLUGIN_HOSTS=(dpdk-testpmd dpdk-proc-info)

# Reports go to files, so that one from a process that a test kills, or expects to fail, counts too.
sanitized_tests() {
	local variant=$1 reports runtime program status=0

	need_build_tools
	reports=$(mktemp -d)
	chmod 1777 "$reports"
	runtime=$(cc "-print-file-name=lib$variant.so")
	for program in "${PLUGIN_HOSTS[@]}"; do
		wrap "$program" "LD_PRELOAD=$runtime:\${LD_PRELOAD:-}" "$(command -v "$program")"
	done
	export ASAN_OPTIONS=log_path=$reports/asan:detect_stack_use_after_return=1
	export LSAN_OPTIONS=suppressions=$ROOT/tests/lsan.supp:print_suppressions=0
	export UBSAN_OPTIONS=log_path=$reports/ubsan:halt_on_error=1:print_stacktrace=1
	export TSAN_OPTIONS=log_path=$reports/tsan:suppressions=$ROOT/tests/tsan.supp
	export EFA_TEST_TIME_SCALE=${EFA_TEST_TIME_SCALE:-3}

	(run_pytest "$variant" -q -m 'not packaging' "${@:2}") || status=$?
	if [[ -n $(ls "$reports") ]]; then
		grep -h '^SUMMARY\|runtime error' "$reports"/* | sort | uniq -c
		die "the whole reports are in $reports"
	fi
	rmdir "$reports"
	return "$status"
}

# sanitize [asan|tsan] [PYTEST-ARGUMENT...]
sanitize() {
	local variant variants=(asan tsan)

	if [[ ${1:-} == [at]san ]]; then
		variants=("$1")
		shift
	fi
	for variant in "${variants[@]}"; do
		step "$variant" sanitized_tests "$variant" "$@"
	done
}
