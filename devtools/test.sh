#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

set -euo pipefail
# shellcheck source=devtools/lib/suite.sh
. "$(dirname "$(realpath "$0")")/lib/suite.sh"
# shellcheck source=devtools/lib/lint.sh
. "$ROOT/devtools/lib/lint.sh"
# shellcheck source=devtools/lib/matrix.sh
. "$ROOT/devtools/lib/matrix.sh"
# shellcheck source=devtools/lib/sanitize.sh
. "$ROOT/devtools/lib/sanitize.sh"
# shellcheck source=devtools/lib/emulate.sh
. "$ROOT/devtools/lib/emulate.sh"
# shellcheck source=devtools/lib/apps.sh
. "$ROOT/devtools/lib/apps.sh"

usage() {
	cat <<EOF
Usage: ${0##*/} [SUITE] [ARGUMENTS]

Install what is missing, build, and test. With no argument: the linters, and the default suite.

  lint [LINTER [FILE...]]  ${LINTERS[*]}
  long [PYTEST-ARGUMENTS]  the tests that are too heavy for the default suite
  matrix [CONFIGURATION...] [-- PYTEST-ARGUMENTS]
                           in chroots, as root: ${CONFIGURATIONS[*]}
  sanitize [asan|tsan] [PYTEST-ARGUMENTS]
                           the tests under ASan with UBSan, and under TSan
  apps [PYTEST-ARGUMENTS]  DPDK's examples, bonds and Open vSwitch, in namespaces, as root
  kernel                   the tests under Linux's own EFA driver, in QEMU
  soak                     a long run of random traffic, faults and restarts
  hardware                 the tests on this machine's EFA device
  anything else            arguments for pytest, such as: tests/testpmd -k order

EFA_TEST_JOBS is how many tests run at once on the simulator: by default, three for each processor.
EOF
}

# The linters give way to the tests, but not so far that tests which poll would starve them. They have
# a tally of their own, since a step tells from the tally whether it has counted its failure.
lint_beside_tests() {
	renice -n 7 -p "$BASHPID" >/dev/null
	flock --shared 8
	EFA_TEST_TALLY=$SCRATCH/lint-tally
	step lint lint
}

whole_suite() {
	local linters

	cd "$ROOT"
	need_build_tools
	need_packages libfabric-dev
	# The build needs no more than those, and apt leaves a processor idle. Nothing may be installed
	# under a running test.
	need_packages "${TEST_PACKAGES[@]}" "${LINT_PACKAGES[@]}" python3-pytest-xdist >&2 |
		build_project test
	parallel_options
	touch "$SCRATCH/lint-tally"

	# Not with &, which would make the linters ignore an interrupt.
	exec {linters}< <(lint_beside_tests >"$SCRATCH/lint-log" 2>&1 8<"$EFA_TEST_CPU_LOCK"; echo)
	step tests run_pytest test "${PARALLEL[@]}" -q -m 'not long' --durations=10
	read -r -u "$linters" || die "the linters did not finish"
	cat "$SCRATCH/lint-log"
	cat "$SCRATCH/lint-tally" >>"$EFA_TEST_TALLY"
}

case ${1:-} in
-h | --help)
	usage
	exit
	;;
apps) borrow_hugepages_for_apps "$@" ;;
kernel) exec "$ROOT/devtools/kernel/run.sh" "${@:2}" ;;
soak | hardware) exec "$ROOT/devtools/$1.sh" "${@:2}" ;;
esac

start_suite
case ${1:-} in
'') step suite whole_suite ;;
apps | lint | matrix | sanitize) step "$1" "$@" ;;
long) step "$1" run_pytest_in_parallel test -q -m long "${@:2}" ;;
emulated) step "$1" emulated_tests "${@:2}" ;; # the matrix's way into its arm64 chroot
*) step tests run_pytest_in_parallel "${EFA_BUILD:-test}" "$@" ;;
esac
report
