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

usage() {
	cat <<EOF
Usage: ${0##*/} [SUITE] [ARGUMENTS]

Install what is missing, build, and test. With no argument: the linters, then every test.

  lint [LINTER [FILE...]]  ${LINTERS[*]}
  matrix [CONFIGURATION...] [-- PYTEST-ARGUMENTS]
                           in chroots, as root: ${CONFIGURATIONS[*]}
  sanitize [asan|tsan] [PYTEST-ARGUMENTS]
                           the tests under ASan with UBSan, and under TSan
  kernel                   the tests under Linux's own EFA driver, in QEMU
  soak                     a long run of random traffic, faults and restarts
  hardware                 the tests on this machine's EFA device
  anything else            arguments for pytest, such as: tests/testpmd -k order
EOF
}

whole_suite() {
	cd "$ROOT"
	step lint lint
	step tests run_pytest test -q --durations=10
}

case ${1:-} in
-h | --help)
	usage
	exit
	;;
kernel) exec "$ROOT/devtools/kernel/run.sh" "${@:2}" ;;
soak | hardware) exec "$ROOT/devtools/$1.sh" "${@:2}" ;;
esac

start_suite
case ${1:-} in
'') whole_suite ;;
lint | matrix | sanitize) step "$1" "$@" ;;
emulated) step "$1" emulated_tests "${@:2}" ;; # the matrix's way into its arm64 chroot
*) step tests run_pytest "${EFA_BUILD:-test}" "$@" ;;
esac
report
