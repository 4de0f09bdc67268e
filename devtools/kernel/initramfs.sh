#!/busybox sh
# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

# shellcheck shell=dash
# The guest's first program. Its root is the host's, read-only, under an overlay that keeps writes
# in the guest's memory. Each line of /shares is a folder that the guest does share with the host.

set -e
/busybox mkdir -p /bin /host /changes /new
/busybox --install -s /bin
for module in overlay ib_core ib_uverbs_support ib_uverbs efa; do
	insmod /$module.ko
done

mount -t virtiofs -o ro root /host
mount -t tmpfs -o mode=755 tmpfs /changes
mkdir /changes/upper /changes/work
mount -t overlay -o lowerdir=/host,upperdir=/changes/upper,workdir=/changes/work overlay /new

mount -t proc proc /new/proc
mount -t sysfs sysfs /new/sys
mount -t devtmpfs devtmpfs /new/dev
mkdir /new/dev/pts /new/dev/shm /new/dev/hugepages
mount -t devpts devpts /new/dev/pts
mount -t tmpfs tmpfs /new/dev/shm
mount -t hugetlbfs hugetlbfs /new/dev/hugepages
mount -t tmpfs -o mode=755 tmpfs /new/run
ln -s /proc/self/fd /new/dev/fd
ln -s fd/0 /new/dev/stdin
ln -s fd/1 /new/dev/stdout
ln -s fd/2 /new/dev/stderr

index=0
while read -r folder; do
	mkdir -p "/new$folder"
	mount -t virtiofs share$index "/new$folder"
	index=$((index + 1))
done </shares

ip link set lo up
cp /busybox /new/run
exec switch_root /new /bin/bash "$(head -n 1 /shares)/supervise.sh"
