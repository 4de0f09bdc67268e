#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

# The tests under Linux's own EFA driver. Arguments go to pytest, such as: -k unbind

set -euo pipefail
# shellcheck source=devtools/lib/suite.sh
. "$(dirname "$(realpath "$0")")/../lib/suite.sh"
# shellcheck source=devtools/kernel/rig.sh
. "$ROOT/devtools/kernel/rig.sh"

GUEST_TESTS=(tests/kernel/guest tests/api/test_rdma.py::test_default_device
	tests/api/test_transfers.py::test_default_device tests/ethdev/test_secondary.py
	tests/tool/test_selftest.py::test_report)
NO_TESTS_SELECTED=5

# A selection may leave one side with nothing to do.
pytest_on() {
	local side=$1 status=0

	EFA_KERNEL_SUITE=$side "${@:2}" || status=$?
	((status == 0 || status == NO_TESTS_SELECTED))
}

in_guest() {
	EFA_TEST_DEVICES=0000:00:06.0,0000:00:07.0 EFA_TEST_TIME_SCALE=3 \
		"$ROOT/devtools/kernel/guest.sh" --rdma-core system --share "${EFA_TEST_TALLY%/*}" \
		--timeout 1800 -- "$PYTHON" -m pytest -c tests/pytest.ini --rootdir . "$@"
}

results=$(mktemp -d)
trap 'rm -rf "$results"' EXIT
export EFA_TEST_TALLY=$results/tally EFA_BUILD=${EFA_BUILD:-test}
touch "$EFA_TEST_TALLY"
cd "$ROOT"

need_test_tools
rig_prepare
chroot_prepare sid sid python3-pyverbs ibverbs-providers iproute2

step "tests in the guest" pytest_on guest in_guest -q "${GUEST_TESTS[@]}" "$@"
step "tests from the host" pytest_on host run_pytest "$EFA_BUILD" -q tests/kernel "$@"
(($(total 1) + $(total 2) + $(total 3) > 0)) || die "no test was selected"
report
