#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

set -euo pipefail
# shellcheck source=devtools/lib/build.sh
. "$(dirname "$(realpath "$0")")/../lib/build.sh"
# shellcheck source=devtools/kernel/rig.sh
. "$ROOT/devtools/kernel/rig.sh"

MEMORY=3G
# Of 2 MB, for secondary processes.
HUGEPAGES=128
# What the driver logs when the adapter refuses an admin command for its arguments or its limits.
REFUSAL=' efa_[0-9]+: Failed to .*-(12|22|95)\]?$'
# And what the kernel logs in place of that line, on a host that makes over ten of them in 5 s.
REFUSAL+='| efa_com_cmd_exec: [0-9]+ callbacks suppressed$'

usage() {
	cat <<EOF
Usage: ${0##*/} [OPTIONS] -- COMMAND...

Run COMMAND as root in a virtual machine whose Linux efa driver drives simulated adapters.
It sees this machine's files and environment. It has no stdin, and its writes are discarded.
EFA_SIM_GUEST is set, so that programs can label their figures as simulated.

  --devices, --profile, --fault, --seed, --lenient, --rdma-core
                    as for devtools/run.sh
  --share FOLDER    keep what the guest writes in FOLDER; repeatable
  --refusals        expect the kernel to log admin commands that the adapter refuses
  --timeout SECONDS give up on the guest after this long (900)

The status is COMMAND's, or 1 if an adapter saw a violation or the kernel logged a warning.
EOF
}

usage_error() {
	say "$1; see --help"
	exit 2
}

sim_options=()
shares=()
devices=2
rdma_core=latest
refusals=false
time_limit=900
while (($# > 0)) && [[ $1 != -- ]]; do
	case $1 in
	--devices | --profile | --fault | --seed | --rdma-core | --share | --timeout)
		[[ $# -gt 1 && $2 != --* ]] || usage_error "$1 needs a value"
		case $1 in
		--devices) devices=$2 ;;
		--rdma-core) rdma_core=$2 ;;
		--share) shares+=("$(realpath -e "$2")") ;;
		--timeout) time_limit=$2 ;;
		*) sim_options+=("$1" "$2") ;;
		esac
		shift
		;;
	--lenient) sim_options+=("$1") ;;
	--refusals) refusals=true ;;
	-h | --help)
		usage
		exit
		;;
	*) usage_error "unknown option $1" ;;
	esac
	shift
done
(($# > 1)) || usage_error "no command after --"
shift
[[ $devices =~ ^([1-9]|1[0-6])$ ]] || usage_error "--devices is 1 to 16, not '$devices'"
[[ $time_limit =~ ^[1-9][0-9]*$ ]] || usage_error "--timeout is in seconds, not '$time_limit'"
[[ $rdma_core =~ ^(system|latest)$ ]] ||
	usage_error "--rdma-core is system or latest, not '$rdma_core'"

rig_prepare
build_project "${EFA_BUILD:-release}"
use_build
[[ $rdma_core == system ]] || use_latest_rdma_core

# shellcheck disable=SC2317 # called by the trap
clean_up() {
	local running

	mapfile -t running < <(jobs -pr)
	((${#running[@]} == 0)) || kill "${running[@]}" 2>/dev/null || true
	rm -rf "$work"
}

# await_socket PID SOCKET: fails if the server ends first.
await_socket() {
	until [[ -S $2 ]]; do
		kill -0 "$1" 2>/dev/null || return 1
		sleep 0.05
	done
}

# add_file_system TAG FOLDER VIRTIOFSD-OPTION...
add_file_system() {
	local socket=$work/$1.sock

	rig_exec /usr/libexec/virtiofsd --socket-path "$socket" --shared-dir "$2" --sandbox none \
		--no-announce-submounts --inode-file-handles=never --log-level error "${@:3}" &
	await_socket $! "$socket" || die "virtiofsd cannot share $2"
	machine+=(-chardev "socket,id=$1,path=$socket" -device "vhost-user-fs-pci,chardev=$1,tag=$1")
}

# add_output NAME: a port in the guest whose bytes come out on this function's stdout.
add_output() {
	mkfifo "$work/$1"
	cat "$work/$1" &
	machine+=(-chardev "file,id=$1,path=$work/$1" -device "virtserialport,chardev=$1,name=$1")
}

# Writes are not posted, or a busy host would miss the driver's 50 ms limit on register reads.
add_adapters() {
	local index sockets=()

	for ((index = 0; index < devices; index++)); do
		sockets+=("$work/efa$index.sock")
		machine+=(-device "$(printf '{"driver": "vfio-user-pci", "addr": "%x.0", "rombar": 0,
			"socket": {"type": "unix", "path": "%s"}, "x-no-posted-writes": true,
			"x-msg-timeout": 60000}' $((6 + index)) "${sockets[-1]}")")
	done
	efa-sim-pci "${sim_options[@]}" "${sockets[@]}" &
	simulator=$!
	await_socket "$simulator" "${sockets[-1]}" || exit 2
}

# Lines of warning level and above from the RDMA subsystem, and any report of a kernel bug.
# Loading a module that Debian did not sign taints the kernel, which says nothing about the module.
kernel_complaints() {
	grep -E '^<[0-4]>' "$work/job/kernel.log" |
		grep -E '\b(efa|infiniband|ib_|uverbs|rdma)|WARNING|BUG|Oops|blocked for more' |
		grep -vE 'taint(s|ing) kernel' |
		if $refusals; then grep -vE "$REFUSAL"; else cat; fi
}

work=$(mktemp -d -t efa-guest-XXXXXX)
trap clean_up EXIT
mkdir "$work/job" "$work/initramfs"
shares=("$work/job" "${shares[@]}")
cp "$ROOT/devtools/kernel/supervise.sh" "$work/job"
{
	export -p
	echo "export EFA_SIM_GUEST=1"
	echo "cd ${PWD@Q} && exec ${*@Q}"
} >"$work/job/job"
printf '%s\n' "${shares[@]}" >"$work/initramfs/shares"
rig_initramfs "$work/initramfs" >"$work/initramfs.cpio"

machine=(
	-machine "q35,memory-backend=memory" -accel tcg -cpu max -smp 2
	-object "memory-backend-memfd,id=memory,size=$MEMORY,share=on" -m "$MEMORY"
	-L "$RIG/usr/share/qemu" -L "$RIG/usr/share/seabios"
	-nodefaults -no-user-config -display none -no-reboot -serial "file:$work/console"
	-kernel "$RIG_KERNEL/vmlinuz" -initrd "$work/initramfs.cpio"
	-append "console=ttyS0 quiet panic=-1 mitigations=off norandmaps hugepages=$HUGEPAGES"
)
add_adapters
machine+=(-device virtio-serial-pci)
add_output stdout
add_output stderr >&2
add_file_system root / --readonly --cache always
for index in "${!shares[@]}"; do
	add_file_system "share$index" "${shares[index]}" --cache never
done

rig_exec /usr/bin/qemu-system-x86_64 "${machine[@]}" </dev/null &
qemu=$!
timeout "$time_limit" tail -f -s 0.1 --pid "$qemu" /dev/null || say "no end after $time_limit s"
if [[ ! -s $work/job/status ]]; then
	[[ ! -e $work/console ]] || tail -n 50 "$work/console" >&2
	die "the guest did not finish"
fi

status=$(<"$work/job/status")
if ! wait "$simulator"; then
	say "an adapter saw a violation"
	((status != 0)) || status=1
fi
wait
if kernel_complaints >&2; then
	say "the guest's kernel logged the warnings above"
	((status != 0)) || status=1
fi
exit "$status"
