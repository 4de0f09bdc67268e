#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

set -euo pipefail
# shellcheck source=devtools/lib/build.sh
. "$(dirname "$(realpath "$0")")/lib/build.sh"

CORPUS=$ROOT/tests/fuzz/corpus
mapfile -t TARGETS < <(ls "$CORPUS")

usage() {
	cat <<EOF
Usage: ${0##*/} [--seconds N] [TARGET...]

Fuzz the driver's parsers with libFuzzer, under ASan and UBSan, one after the other. An input that
fails is saved in tests/fuzz/corpus, where the test suite replays it.

  --seconds N  for each target (600)
  TARGET       ${TARGETS[*]} (all)
EOF
}

seconds=600
chosen=()
while (($# > 0)); do
	case $1 in
	-h | --help)
		usage
		exit
		;;
	--seconds)
		[[ ${2:-} =~ ^[1-9][0-9]*$ ]] || die "--seconds needs a number above 0"
		seconds=$2
		shift
		;;
	*)
		[[ " ${TARGETS[*]} " == *" $1 "* ]] || die "'$1' is not one of: ${TARGETS[*]}"
		chosen+=("$1")
		;;
	esac
	shift
done
((${#chosen[@]} > 0)) || chosen=("${TARGETS[@]}")

need_packages clang libclang-rt-dev
BUILD_TARGETS=("${chosen[@]/#/tests/fuzz/fuzz-}")
build_project fuzz
export UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1

for target in "${chosen[@]}"; do
	found=$CACHE/fuzz/$target
	mkdir -p "$found"
	say "fuzzing $target for $seconds s"
	if ! "$EFA_BUILD_DIR/bin/fuzz-$target" "-max_total_time=$seconds" -max_len=8192 \
		"-artifact_prefix=$CORPUS/$target/" "$found" "$CORPUS/$target" 2>"$found.log"; then
		tail -n 40 "$found.log" >&2
		die "$target has failed; the whole log is $found.log"
	fi
	echo "$target: $(tail -n 1 "$found.log")"
done
