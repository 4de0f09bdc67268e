# shellcheck shell=bash
# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

# The rig: QEMU, virtiofsd, and Debian's kernel with its efa module, in a cached chroot.

# shellcheck source=devtools/lib/chroot.sh
. "$(dirname "${BASH_SOURCE[0]}")/../lib/chroot.sh"

# The first Linux whose efa driver has completion counters.
KERNEL_SERIES=${EFA_KERNEL_SERIES:-7.3}
RIG=$(chroot_dir kernel)
RIG_KERNEL=$RIG/opt/linux-$KERNEL_SERIES

rig_build_kernel() {
	[[ ! -d $RIG_KERNEL ]] || return 0
	say "building efa.ko for Debian's Linux $KERNEL_SERIES"
	quietly chroot_run kernel -- devtools/kernel/build-kernel.sh "$KERNEL_SERIES" \
		"${RIG_KERNEL#"$RIG"}"
}

rig_prepare() {
	[[ $(uname -m) == x86_64 ]] || die "the guest runs this machine's programs, and is x86-64"
	chroot_prepare kernel trixie {qemu-system-{x86,common,data},seabios}/trixie-backports \
		virtiofsd busybox-static binutils kmod make xz-utils
	locked chroot-kernel rig_build_kernel || die "could not build the guest's kernel"
}

# rig_exec PROGRAM ARGUMENT...: become a program of the rig, without entering the chroot or
# needing root.
rig_exec() {
	local libraries=$RIG/usr/lib/x86_64-linux-gnu

	exec env -i "QEMU_MODULE_DIR=$libraries/qemu" "$libraries/ld-linux-x86-64.so.2" \
		--library-path "$libraries" "$RIG$1" "${@:2}"
}

# rig_initramfs FOLDER: add the boot files to FOLDER, and write it to stdout as an initramfs.
rig_initramfs() {
	cp "$RIG_KERNEL"/*.ko "$RIG/usr/bin/busybox" "$1"
	cp "$ROOT/devtools/kernel/initramfs.sh" "$1/init"
	(cd "$1" && find . | ./busybox cpio -o -H newc -R 0:0 2>/dev/null)
}
