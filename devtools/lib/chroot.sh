# shellcheck shell=bash
# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

# Cached Debian chroots, for versions that the machine does not have. Needs root or sudo.
#
#   chroot_prepare trixie trixie gcc qemu-system-x86/trixie-backports
#   chroot_run trixie [--bind DIR]... -- COMMAND...

# shellcheck source=devtools/lib/common.sh
. "$(dirname "${BASH_SOURCE[0]}")/common.sh"

chroot_dir() {
	echo "$CACHE/chroot/$1"
}

debian_mirror() {
	# shellcheck disable=SC2016 # apt expands $(REPO_URI)
	apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | grep -m 1 .
}

# How this machine reaches its mirror. Nothing here weakens the checking of signatures.
apt_transport_settings() {
	apt-config dump --no-empty --format '%f "%v";%n' Acquire |
		grep -iE '^Acquire::(https?::|Check-(Date|Valid-Until) |Retries |ForceIPv)' || true
}

chroot_create() {
	local dir=$1 suite=$2 mirror sources setting options=()

	mirror=$(debian_mirror) || { quietly as_root apt-get update && mirror=$(debian_mirror); } ||
		die "apt knows no Debian mirror, and a chroot needs one"
	sources=("deb $mirror $suite main")
	[[ $suite == sid ]] || sources+=("deb $mirror $suite-backports main")
	while read -r setting; do
		options+=("--aptopt=$setting")
	done < <(apt_transport_settings)

	say "making a Debian $suite chroot in $dir"
	mkdir -p "${dir%/*}"
	as_root rm -rf --one-file-system "$dir.partial"
	quietly as_root unshare --mount mmdebstrap --variant=apt "${options[@]}" \
		--keyring=/usr/share/keyrings/debian-archive-keyring.gpg \
		--dpkgopt=force-unsafe-io --include=ca-certificates \
		"$suite" "$dir.partial" "${sources[@]}" || return
	# Packages must not start services.
	printf '#!/bin/sh\nexit 101\n' | as_root install /dev/stdin "$dir.partial/usr/sbin/policy-rc.d"
	as_root mv "$dir.partial" "$dir"
}

chroot_update() {
	local name=$1 suite=$2 dir record package missing=()
	local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -q)

	dir=$(chroot_dir "$name")
	[[ -d $dir ]] || chroot_create "$dir" "$suite" || return
	record=$dir/var/lib/dpdk-efa-packages
	for package in "${@:3}"; do
		grep -qsxF -- "$package" "$record" || missing+=("$package")
	done
	((${#missing[@]} > 0)) || return 0
	say "installing in the $name chroot: ${missing[*]}"
	for package in "${missing[@]}"; do
		[[ $package != *:* ]] || chroot_run "$name" -- dpkg --add-architecture "${package#*:}"
	done
	quietly chroot_run "$name" -- "${apt[@]}" update &&
		quietly chroot_run "$name" -- "${apt[@]}" install -y --no-install-recommends \
			"${missing[@]}" &&
		chroot_run "$name" -- apt-get clean &&
		printf '%s\n' "${missing[@]}" | as_root tee -a "$record" >/dev/null
}

# chroot_prepare NAME SUITE [PACKAGE[:ARCH|/SUITE-backports]...]: make or extend the chroot NAME.
chroot_prepare() {
	need_packages mmdebstrap debian-archive-keyring
	locked "chroot-$1" chroot_update "$@" || die "could not prepare the $1 chroot"
}

# chroot_run NAME [--bind DIR]... -- COMMAND...: run COMMAND as root with a clean environment.
# It starts in the checkout, which like each DIR has the same path as outside. The mounts are
# private and end with COMMAND.
chroot_run() {
	local dir binds=("$ROOT")

	dir=$(chroot_dir "$1")
	shift
	while [[ $1 == --bind ]]; do
		binds+=("$(realpath "$2")")
		shift 2
	done
	shift
	# shellcheck disable=SC2016 # for the inner shell to expand
	as_root unshare --mount sh -ec '
		dir=$1 checkout=$2
		shift
		mount -t proc proc "$dir/proc"
		mount --rbind /sys "$dir/sys"
		mount --rbind /dev "$dir/dev"
		for file in /etc/resolv.conf /etc/hosts; do
			[ ! -e $file ] || cmp -s $file "$dir$file" || cp --remove-destination $file "$dir$file"
		done
		while [ "$1" != -- ]; do
			mkdir -p "$dir$1"
			mount --bind "$1" "$dir$1"
			shift
		done
		shift
		exec chroot "$dir" env -i -C "$checkout" HOME=/root LANG=C.UTF-8 \
			PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin "$@"
	' chroot_run "$dir" "${binds[@]}" -- "$@"
}
