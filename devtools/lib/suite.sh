# shellcheck shell=bash
# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

# Runs checks and pytest, and counts the results in the file $EFA_TEST_TALLY.

# shellcheck source=devtools/lib/build.sh
. "$(dirname "${BASH_SOURCE[0]}")/build.sh"

TEST_PACKAGES=(python3-pytest python3-pyverbs python3-matplotlib git dpdk-doc perftest libfabric-dev
	valgrind iproute2 iputils-ping tmux)
# The distribution's interpreter has the distribution's modules; the first on PATH may not.
PYTHON=/usr/bin/python3
export PYTHONDONTWRITEBYTECODE=1
MAX_JOBS=16

need_test_tools() {
	if have apt-get; then
		need_packages "${TEST_PACKAGES[@]}"
	elif ! "$PYTHON" -c 'import pytest' 2>/dev/null; then
		die "install pytest for $PYTHON, and perftest"
	fi
}

# tally PASSED FAILED SKIPPED
tally() {
	echo "$@" >>"$EFA_TEST_TALLY"
}

# total COLUMN: 1 is passed, 2 failed, 3 skipped.
total() {
	awk -v column="$1" '{ sum += $column } END { print sum + 0 }' "$EFA_TEST_TALLY"
}

# step NAME COMMAND...: run a command that counts its own results. If it fails and has counted no
# failure, as when a build breaks, that is one.
step() {
	local before status

	before=$(total 2)
	# Not a condition, which would turn off errexit inside.
	set +e
	(
		set -e
		"${@:2}"
	)
	status=$?
	set -e
	if ((status != 0)); then
		say "FAILED: $1"
		(($(total 2) > before)) || tally 0 1 0
	fi
}

counted() {
	"$@"
	tally 1 0 0
}

# check NAME COMMAND...: run a command that counts as one test.
check() {
	say "$1"
	step "$1" counted "${@:2}"
}

# wrap NAME [VARIABLE=VALUE...] COMMAND...: make the tests run COMMAND in place of the program NAME.
# The words may name variables, which are expanded when it runs.
wrap() {
	mkdir -p "$WRAPPERS"
	echo -e "#!/bin/sh\nexec env $(printf '"%s" ' "${@:2}")\"\$@\"" >"$WRAPPERS/$1"
	chmod +x "$WRAPPERS/$1"
}

pytest_on_build() {
	[[ ! -d ${WRAPPERS:-} ]] || prepend_path PATH "$WRAPPERS"
	"$PYTHON" -m pytest -c "$ROOT/tests/pytest.ini" --rootdir "$ROOT" -o testpaths=tests "$@"
}

# run_pytest VARIANT [PYTEST-ARGUMENT...]
run_pytest() {
	need_test_tools
	build_project "$1"
	use_build
	pytest_on_build "${@:2}"
}

# Sets the array PARALLEL to the options that spread pytest's tests over EFA_TEST_JOBS workers.
parallel_options() {
	# The tests wait longer than they compute.
	local jobs=${EFA_TEST_JOBS:-$((3 * $(nproc) < MAX_JOBS ? 3 * $(nproc) : MAX_JOBS))}

	[[ $jobs =~ ^[1-9][0-9]*$ ]] || die "EFA_TEST_JOBS must be 1 or more, not '$jobs'"
	PARALLEL=()
	((jobs > 1)) || return 0
	! have apt-get || need_packages python3-pytest-xdist
	if "$PYTHON" -c 'import xdist' 2>/dev/null; then
		PARALLEL=(-n "$jobs" --dist loadgroup)
	else
		say "running one test at a time: $PYTHON has no pytest-xdist"
	fi
}

# Like run_pytest, for tests that each have a simulator of their own.
run_pytest_in_parallel() {
	parallel_options
	run_pytest "$1" "${PARALLEL[@]}" "${@:2}"
}

# Call before any step.
start_suite() {
	SCRATCH=$(mktemp -d)
	trap 'rm -rf "$SCRATCH"' EXIT
	WRAPPERS=$SCRATCH/bin
	export EFA_TEST_TALLY=$SCRATCH/tally EFA_TEST_CPU_LOCK=$SCRATCH/cpu-lock
	touch "$EFA_TEST_TALLY" "$EFA_TEST_CPU_LOCK"
}

report() {
	echo "$(total 1) passed, $(total 2) failed, $(total 3) skipped"
	(($(total 2) == 0))
}
