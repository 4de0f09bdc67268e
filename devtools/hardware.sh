#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

set -euo pipefail
# shellcheck source=devtools/lib/suite.sh
. "$(dirname "$(realpath "$0")")/lib/suite.sh"

# DPDK's own way to name another tree of PCI devices.
PCI=${SYSFS_PCI_DEVICES:-/sys/bus/pci/devices}
# The tests keep several pools of tens of megabytes pinned at a time.
MEMLOCK_WANTED_KB=$((1024 * 1024))

usage() {
	cat <<EOF
Usage: test.sh hardware [--device ADDRESS] [--report FILE] [PYTEST-ARGUMENT...]

Run the functional tests between ports on one real EFA device, and write a report to attach to a
bug. Some tests compare the device's counters with their own traffic, so the device must be idle.
They run on this machine's rdma-core, unless EFA_RDMA_LATEST names the prefix of another.

  --device ADDRESS  the device's PCI address (the first that the efa driver has)
  --report FILE     where the report goes (efa-report-DATE.txt)
EOF
}

efa_devices() {
	local folder

	for folder in "$PCI"/*; do
		[[ $(cat "$folder/vendor" "$folder/device" 2>/dev/null) != $'0x1d0f\n0xefa'? ]] ||
			echo "${folder##*/}"
	done
}

driver_of() {
	if [[ -e $PCI/$1/driver ]]; then
		basename "$(realpath "$PCI/$1/driver")"
	else
		echo "no driver"
	fi
}

choose_device() {
	local candidate candidates

	mapfile -t candidates < <(efa_devices)
	((${#candidates[@]} > 0)) ||
		die "this machine has no EFA device; devtools/test.sh runs the tests on the simulator"
	if [[ -n $device ]]; then
		[[ " ${candidates[*]} " == *" $device "* ]] ||
			die "$device is not an EFA device; there are: ${candidates[*]}"
		candidates=("$device")
	fi
	for candidate in "${candidates[@]}"; do
		if [[ $(driver_of "$candidate") == efa ]]; then
			device=$candidate
			return
		fi
	done
	die "${candidates[0]} is bound to $(driver_of "${candidates[0]}"), and needs the kernel's efa driver"
}

raise_memlock_limit() {
	local limit

	ulimit -l unlimited 2>/dev/null || ulimit -l hard
	limit=$(ulimit -l)
	[[ $limit == unlimited ]] || ((EUID == 0 || limit >= MEMLOCK_WANTED_KB)) ||
		die "the memlock limit (ulimit -l) is $limit KiB, and the tests need $MEMLOCK_WANTED_KB"
}

# section TITLE COMMAND...: a command that fails leaves its message in the report.
section() {
	printf '\n== %s\n' "$1"
	"${@:2}" 2>&1 || echo "(exit status $?)"
}

describe_machine() {
	date -u
	uname -srvm
	grep -h PRETTY_NAME /etc/os-release
	grep -h . /sys/class/dmi/id/{sys_vendor,product_name} || true
	grep -m 1 'model name' /proc/cpuinfo || true
	grep -i '^huge' /proc/meminfo
	echo "CPUs: $(nproc), user: $EUID, memlock limit: $(ulimit -l)"
}

describe_software() {
	echo "dpdk-efa: $(git -C "$ROOT" describe --always --dirty 2>/dev/null || echo "not in git")"
	echo "DPDK: $(pkg-config --modversion libdpdk)"
	echo "rdma-core: $(system_rdma_core)${EFA_RDMA_LATEST:+, and that in $EFA_RDMA_LATEST}"
	echo "efa module: $(cat /sys/module/efa/version 2>/dev/null || echo "the kernel's own")"
}

describe_device() {
	echo "$device: $(<"$PCI/$device/device")"
	use_latest_rdma_core
	ibv_devinfo -v -d "$(ls "$PCI/$device/infiniband")"
}

describe_port() {
	use_latest_rdma_core
	dpdk-test-efa --no-huge -m 256 --no-shconf --no-telemetry -a "$device" -- info
}

device_counters() {
	cd "$PCI/$device"/infiniband/* && grep . hw_counters/* ports/1/hw_counters/*
}

kernel_log() {
	dmesg | grep -E '\b(efa|infiniband|ib_)' | tail -n 200
}

device=
report_file=efa-report-$(date -u +%Y%m%d-%H%M%S).txt
while (($# > 0)); do
	case $1 in
	--device | --report)
		(($# > 1)) || die "$1 needs a value"
		if [[ $1 == --device ]]; then device=$2; else report_file=$2; fi
		shift 2
		;;
	-h | --help)
		usage
		exit
		;;
	*) break ;;
	esac
done

choose_device
raise_memlock_limit
: >"$report_file" || die "cannot write the report; choose a place with --report"
need_test_tools
chosen_rdma_core=${EFA_RDMA_LATEST:-}
build_project "${EFA_BUILD:-test}"
use_build
# One that the build has fetched only lends its headers: the report is about this machine.
EFA_RDMA_LATEST=$chosen_rdma_core
# The tests expect features by release, and a vendor's library may be ahead of its number.
if [[ -z $EFA_RDMA_LATEST ]] && system_rdma_core_is_complete &&
	(($(system_rdma_core) < RDMA_CORE_WANTED)); then
	export EFA_TEST_RDMA_CORE=$RDMA_CORE_WANTED
fi

EFA_TEST_TALLY=$(mktemp)
export EFA_TEST_TALLY EFA_TEST_DEVICES=$device
trap 'rm -f "$EFA_TEST_TALLY"' EXIT
{
	echo "dpdk-efa hardware report${EFA_SIM_GUEST:+, from a SIMULATED device}"
	section Machine describe_machine
	section Software describe_software
	(section Device describe_device)
	(section Port describe_port)
	(section "Counters before the tests" device_counters)
	printf '\n== Tests\n'
} >>"$report_file"

step tests pytest_on_build -v -m "not packaging" "${@:-$ROOT/tests}" 2>&1 |
	tee -a "$report_file"

{
	(section "Counters after the tests" device_counters)
	section "Kernel log" kernel_log
	printf '\n== Result\n'
} >>"$report_file"
say "the report is in $report_file"
report | tee -a "$report_file"
