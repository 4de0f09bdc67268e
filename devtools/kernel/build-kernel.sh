#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

# build-kernel.sh SERIES FOLDER: runs in the rig's chroot, and fills FOLDER with Debian's kernel and
# the modules that the guest loads. Debian's x86 kernels leave efa out, so that one is compiled,
# unchanged, from the source package of the same version.

set -euo pipefail
series=$1 output=$2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

apt-get -q update
version=$(apt-cache show "linux-source-$series" | sed -n 's/^Version: //p' | sort -V | tail -n 1) || {
	echo "Debian's backports have no Linux $series; set EFA_KERNEL_SERIES to a later one of:"
	apt-cache pkgnames linux-source-
	exit 1
} >&2
headers=$(apt-cache pkgnames "linux-headers-${version%%-*}+" | grep -- -cloud-amd64 | tail -n 1)
release=${headers#linux-headers-}

DEBIAN_FRONTEND=noninteractive apt-get -q install -y --no-install-recommends \
	-t trixie-backports "$headers=$version"
apt-get -q download "linux-source-$series=$version" "linux-binary-unsigned-$release=$version" \
	"linux-modules-$release=$version"
apt-get clean
for package in *.deb; do
	dpkg-deb -x "$package" .
done

tar -xf "usr/src/linux-source-$series.tar.xz" --strip-components=4 \
	"linux-source-$series/drivers/infiniband/hw/efa"
make -j "$(nproc)" -C "/usr/src/$headers" M="$work/efa" CONFIG_INFINIBAND_EFA=m modules

mkdir kernel
strip --strip-debug -o kernel/efa.ko efa/efa.ko
cp "usr/lib/modules/$release/vmlinuz.unsigned" kernel/vmlinuz
for module in overlay ib_core ib_uverbs_support ib_uverbs; do
	xz -dc "$(find usr/lib/modules -name "$module.ko.xz")" >"kernel/$module.ko"
done
mv kernel "$output"
