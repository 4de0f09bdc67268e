# shellcheck shell=bash
# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

# The tests with the driver, the simulator and our programs built with sanitizers.

# Reports go to files, so that one from a process that a test kills, or expects to fail, counts too.
sanitized_tests() {
	local variant=$1 reports runtime status=0

	build_project "$variant"
	reports=$(mktemp -d)
	chmod 1777 "$reports"
	runtime=$(cc "-print-file-name=lib$variant.so")
	# testpmd needs the runtime loaded for it: behind the other preloads, as in our programs, so that
	# it sees the calls that those pass on.
	wrap dpdk-testpmd "LD_PRELOAD=\${LD_PRELOAD:-}:$runtime" "$(command -v dpdk-testpmd)"
	export ASAN_OPTIONS=log_path=$reports/asan:detect_stack_use_after_return=1
	# It misreads glibc's records of a plugin's thread-local storage, and the leak check then crashes.
	ASAN_OPTIONS+=:intercept_tls_get_addr=0
	export LSAN_OPTIONS=suppressions=$ROOT/tests/sanitize/lsan.supp:print_suppressions=0
	export UBSAN_OPTIONS=log_path=$reports/ubsan:halt_on_error=1:print_stacktrace=1
	export TSAN_OPTIONS=log_path=$reports/tsan:suppressions=$ROOT/tests/sanitize/tsan.supp
	[[ $variant != tsan ]] || export LD_PRELOAD=$EFA_BUILD_DIR/tests/sanitize/libeal-order.so
	export EFA_TEST_TIME_SCALE=${EFA_TEST_TIME_SCALE:-3}

	(run_pytest_in_parallel "$variant" -q -m 'not packaging' "${@:2}") || status=$?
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
