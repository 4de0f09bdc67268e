# shellcheck shell=bash
# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

# The suite of real programs, in tests/apps/.

# shellcheck source=devtools/lib/hugepages.sh
. "$ROOT/devtools/lib/hugepages.sh"

# Three switches at MTU 9000.
APPS_HUGEPAGE_MEGABYTES=2048
OVS_PACKAGES=(openvswitch-common openvswitch-switch openvswitch-switch-dpdk)

unpack_packages() {
	local folder=$1 file

	[[ ! -e $folder/.complete ]] || return 0
	say "unpacking ${*:2} into $folder"
	rm -rf "$folder"
	mkdir -p "$folder"
	cd "$folder" || return
	quietly apt-get download "${@:2}" || { apt_update && quietly apt-get download "${@:2}"; } || return
	for file in *.deb; do
		dpkg-deb --extract "$file" . && rm "$file" || return
	done
	touch .complete
}

# Installing Open vSwitch would start its service, so it is only unpacked. Sets EFA_OVS to where.
need_ovs() {
	local libraries

	apt-cache show "${OVS_PACKAGES[@]}" &>/dev/null || apt_update
	mapfile -t libraries < <(apt-cache depends "${OVS_PACKAGES[@]}" |
		awk '$1 == "Depends:" && $2 ~ /^lib/ { print $2 }' | sort -u)
	((${#libraries[@]} > 0)) || die "apt does not know ${OVS_PACKAGES[*]}"
	need_packages "${libraries[@]}"
	# It links one release of DPDK.
	export EFA_OVS
	EFA_OVS=$CACHE/ovs/$(pkg-config --modversion libdpdk)
	locked ovs unpack_packages "$EFA_OVS" "${OVS_PACKAGES[@]}" || die "could not fetch Open vSwitch"
}

# Starts devtools/test.sh again with hugepages, unless it has them.
borrow_hugepages_for_apps() {
	[[ ! -v EFA_TEST_APPS ]] || return 0
	export EFA_TEST_APPS=1
	HUGEPAGE_MEGABYTES=$APPS_HUGEPAGE_MEGABYTES
	with_hugepages "$ROOT/devtools/test.sh" "$@"
}

# apps [PYTEST-ARGUMENT...]
apps() {
	need_build_tools
	# For static linking: libdpdk-dev needs it, and does not say so.
	need_packages libsystemd-dev
	need_ovs
	cd "$ROOT" || return
	# Every program here polls, so one test keeps several processors busy.
	: "${EFA_TEST_JOBS:=$((($(nproc) + 3) / 4))}"
	run_pytest_in_parallel "${EFA_BUILD:-test}" -o testpaths=tests/apps -q "$@"
}
