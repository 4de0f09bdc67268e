# shellcheck shell=bash
# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

# Messages, the cache, locks and packages, for every script in devtools/.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd -P)
CACHE=${EFA_CACHE:-${XDG_CACHE_HOME:-${HOME:-$(getent passwd "$UID" | cut -d: -f6)}/.cache}/dpdk-efa}
export ROOT

say() {
	echo "${0##*/}: $*" >&2
}

die() {
	say "$@"
	exit 1
}

have() {
	command -v "$1" >/dev/null
}

# quietly COMMAND...: show COMMAND's output only if it fails.
quietly() {
	local output status=0

	output=$("$@" 2>&1 </dev/null) || status=$?
	((status == 0)) || echo "$output" >&2
	return "$status"
}

# locked NAME COMMAND...: run COMMAND in a subshell, one at a time for each NAME.
locked() {
	mkdir -p "$CACHE/locks" || die "cannot write to $CACHE; set EFA_CACHE to another folder"
	(
		flock 9
		"${@:2}" 9>&-
	) 9>"$CACHE/locks/$1"
}

as_root() {
	if ((EUID == 0)); then
		"$@"
	else
		have sudo || die "this needs root, and there is no sudo: $*"
		sudo "$@"
	fi
}

# missing_packages PACKAGE...: print those that are not installed.
missing_packages() {
	local installed package

	installed=$(dpkg-query -W -f '${db:Status-Status} ${Package}\n' "$@" 2>/dev/null) || true
	for package; do
		[[ $installed$'\n' == *$'\n'"installed $package"$'\n'* ||
			$installed$'\n' == "installed $package"$'\n'* ]] || echo "$package"
	done
}

apt_get() {
	quietly as_root env DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=600 "$@"
}

# A broken third-party source fails the update but need not stop an install.
apt_update() {
	apt_get update || true
}

apt_install() {
	apt_update
	apt_get install -y --no-install-recommends "$@"
}

# need_packages PACKAGE...: install the Debian packages that are missing.
need_packages() {
	local missing

	have apt-get || die "no apt here; this needs the equivalents of these Debian packages: $*"
	mapfile -t missing < <(missing_packages "$@")
	((${#missing[@]} > 0)) || return 0
	((EUID == 0)) || have sudo || die "as root, run: apt-get install ${missing[*]}"
	say "installing ${missing[*]}"
	locked apt apt_install "${missing[@]}" || die "could not install ${missing[*]}"
}

conda_tool() {
	command -v micromamba || command -v mamba || command -v conda
}

conda_create() {
	local prefix=$1

	[[ ! -e $prefix/.complete ]] || return 0
	say "installing ${*:2} from conda-forge into $prefix"
	rm -rf "$prefix"
	quietly "$(conda_tool)" create -y -q -p "$prefix" --override-channels -c conda-forge "${@:2}" &&
		touch "$prefix/.complete"
}

# conda_prefix NAME SPEC...: print a cached prefix that holds these conda-forge packages.
# Fails if it is not there and cannot be made.
conda_prefix() {
	local prefix=$CACHE/conda/$1

	if [[ ! -e $prefix/.complete ]]; then
		conda_tool >/dev/null || return 1
		locked conda conda_create "$prefix" "${@:2}" || return 1
	fi
	echo "$prefix"
}
