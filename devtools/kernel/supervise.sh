#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

# Process 1 of the guest. Runs the job in its folder, and leaves the status and the kernel's log.

folder=${0%/*}
port() {
	local name

	name=$(/run/busybox grep -lx "$1" /sys/class/virtio-ports/*/name)
	name=${name%/name}
	echo "/dev/${name##*/}"
}

# Pipes, since a port cannot be opened a second time as /dev/stdout.
/run/busybox mkfifo /run/stdout /run/stderr
/run/busybox cat /run/stdout >"$(port stdout)" &
copiers=($!)
/run/busybox cat /run/stderr >"$(port stderr)" &
copiers+=($!)

ulimit -l unlimited
/run/busybox env -i /bin/bash "$folder/job" </dev/null >/run/stdout 2>/run/stderr
status=$?

# Whatever the job left behind must release the adapters before the driver resets them.
shopt -s extglob
while :; do
	strays=()
	for process in /proc/+([0-9]); do
		[[ " 1 ${copiers[*]} " == *" ${process##*/} "* || ! -e $process/exe ]] ||
			strays+=("${process##*/}")
	done
	((${#strays[@]} > 0)) || break
	kill -KILL "${strays[@]}" 2>/dev/null
done
wait "${copiers[@]}"
/run/busybox rmmod efa

/run/busybox dmesg -r >"$folder/kernel.log"
echo "$status" >"$folder/status"
/run/busybox poweroff -f
