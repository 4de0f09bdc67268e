# shellcheck shell=bash
# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

# The tests on other versions of DPDK and rdma-core, on arm64, and of installing: each in a chroot.

# shellcheck source=devtools/lib/chroot.sh
. "$(dirname "${BASH_SOURCE[0]}")/chroot.sh"

# DPDK-rdma-core pairs first.
CONFIGURATIONS=(22.11-44 22.11-65 24.11-56 25.11-65 arm64 install)
# Of devtools/dpdk-source.sh.
NO_SOURCE_STATUS=3

# Like chroot_run, but adds the totals that the command ends with to ours.
in_chroot() {
	local log status=0

	log=$(mktemp)
	chroot_run "$@" | tee "$log" || status=$?
	sed -nE '$s/^([0-9]+) passed, ([0-9]+) failed, ([0-9]+) skipped$/\1 \2 \3/p' "$log" \
		>>"$EFA_TEST_TALLY"
	rm "$log"
	return "$status"
}

# given_source RELEASE: the caller's source of that DPDK, for a mirror with no source packages.
given_source() {
	[[ -z ${EFA_DPDK_SOURCES:-} || ! -d $EFA_DPDK_SOURCES/$1 ]] || realpath "$EFA_DPDK_SOURCES/$1"
}

# skip REASON...: count the configuration as skipped, and keep its name for the end.
skip() {
	echo "skipped $CONFIGURATION: $*" | tee -a "$SCRATCH/skipped" >&2
	tally 0 0 1
}

# fetch_source CHROOT RELEASE: have the chroot fetch its DPDK's source, unless the caller gives it.
# If its mirror has none, the configuration ends here as skipped.
fetch_source() {
	local status=0

	[[ -z $(given_source "$2") ]] || return 0
	chroot_run "$1" -- devtools/dpdk-source.sh >/dev/null || status=$?
	((status == NO_SOURCE_STATUS)) || return "$status"
	skip "the mirror has no source of DPDK $2; unpack it as DIR/$2 and set EFA_DPDK_SOURCES=DIR"
	exit 0
}

# Debian sid moves on, and a run must not pass under the name of a release that it did not test.
check_versions() {
	local suite=$1 wanted=$2 prefix=$3 found

	# shellcheck disable=SC2016 # for the inner shell to expand
	found=$(chroot_run "$suite" ${prefix:+--bind "$prefix"} -- bash -ec '
		. devtools/lib/build.sh
		need_build_tools
		echo "$(pkg-config --modversion libdpdk | cut -d. -f1,2)-$(
			PKG_CONFIG_PATH=$0/lib/pkgconfig system_rdma_core)"' "$prefix")
	[[ $found == "$wanted" ]] ||
		die "Debian $suite now has $found, not $wanted; rename the configuration in ${BASH_SOURCE[0]}"
}

# test_release SUITE DPDK-RDMA-CORE [RDMA-CORE-PREFIX]: the functional tests built with gcc, and the
# datapath's with clang.
test_release() {
	local prefix=${3:-} source run status=0

	source=$(given_source "${2%-*}")
	run=(in_chroot "$1" ${prefix:+--bind "$prefix"} ${source:+--bind "$source"} --
		"EFA_RDMA_LATEST=$prefix" "EFA_DPDK_SOURCE=$source" "EFA_TEST_JOBS=${EFA_TEST_JOBS:-}")
	chroot_prepare "$1" "$1" clang
	check_versions "$1" "$2" "$prefix"
	fetch_source "$1" "${2%-*}"
	"${run[@]}" devtools/test.sh -q -m 'not packaging' "${PYTEST_ARGS[@]}" || status=$?
	"${run[@]}" EFA_BUILD=clang devtools/test.sh -q -m datapath "${PYTEST_ARGS[@]}" || status=$?
	return "$status"
}

test_newer_rdma_core() {
	local prefix

	if prefix=$(conda_rdma_core); then
		test_release bookworm 22.11-65 "$(realpath "$prefix")"
	else
		skip "rdma-core $RDMA_CORE_WANTED for Debian 12 needs micromamba, mamba or conda"
	fi
}

test_arm64() {
	local source

	source=$(given_source 25.11)
	chroot_prepare sid-arm64 sid crossbuild-essential-arm64 qemu-user meson ninja-build libmnl0 \
		python3-pyelftools python3-pytest python3-pytest-xdist \
		{libdpdk-dev,libibverbs-dev,ibverbs-providers,libjansson-dev,libmnl-dev}:arm64
	fetch_source sid-arm64 25.11
	build_project release
	in_chroot sid-arm64 --bind "$EFA_BUILD_DIR" ${source:+--bind "$source"} -- \
		"EFA_DPDK_SOURCE=$source" "EFA_TEST_JOBS=${EFA_TEST_JOBS:-}" \
		devtools/test.sh emulated "$(realpath "$EFA_BUILD_DIR/bin/efa-sim")" -q "${PYTEST_ARGS[@]}"
}

# These tests install for real, so each gets a bare Debian 12 that is thrown away.
test_install() {
	local file=tests/install/test_install.py copy test status=0

	# This one changes nothing, and needs the packages that root has installed here.
	(run_pytest test -q "$ROOT/tests/install/test_first_run.py" "${PYTEST_ARGS[@]}") || status=$?
	chroot_prepare bare bookworm git python3-pytest
	copy=$(chroot_dir "install-$$")
	while read -r test; do
		as_root cp -a --reflink=auto "$(chroot_dir bare)" "$copy"
		chroot_run "install-$$" --bind "$SCRATCH" -- EFA_TEST_DISPOSABLE=1 \
			"EFA_TEST_TALLY=$EFA_TEST_TALLY" "$PYTHON" -B -m pytest -q -rfEs "$file::$test" \
			"${PYTEST_ARGS[@]}" </dev/null || status=$?
		as_root rm -rf --one-file-system "$copy"
	done < <(grep -oP '^def \Ktest_\w+' "$ROOT/$file")
	return "$status"
}

test_configuration() {
	case $1 in
	22.11-44) test_release bookworm "$1" ;;
	22.11-65) test_newer_rdma_core ;;
	24.11-56) test_release trixie "$1" ;;
	25.11-65) test_release sid "$1" ;;
	arm64) test_arm64 ;;
	install) test_install ;;
	esac
}

# matrix [CONFIGURATION...] [-- PYTEST-ARGUMENT...]
matrix() {
	local chosen=()

	while [[ $# -gt 0 && $1 != -- ]]; do
		[[ " ${CONFIGURATIONS[*]} " == *" $1 "* ]] ||
			die "no configuration '$1'; there are: ${CONFIGURATIONS[*]}"
		chosen+=("$1")
		shift
	done
	PYTEST_ARGS=("${@:2}")
	((${#chosen[@]} > 0)) || chosen=("${CONFIGURATIONS[@]}")
	for CONFIGURATION in "${chosen[@]}"; do
		say "configuration $CONFIGURATION"
		step "$CONFIGURATION" test_configuration "$CONFIGURATION"
	done
	[[ ! -e $SCRATCH/skipped ]] || cat "$SCRATCH/skipped" >&2
}
