#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

# Print a folder that holds the source of the installed DPDK package, fetching it the first time.
# Debian and Ubuntu ship DPDK's driver headers nowhere else. The exit status is 3 if the archive
# does not have that source.

set -euo pipefail
# shellcheck source=devtools/lib/common.sh
. "$(dirname "$0")/lib/common.sh"

# The machine's own sources as deb-src entries, so that its apt configuration stays untouched.
write_source_lists() {
	local list='' parts='' file

	eval "$(apt-config shell list Dir::Etc::SourceList/f parts Dir::Etc::SourceParts/d)"
	for file in "$list" "$parts"*.list "$parts"*.sources; do
		[[ -r $file ]] || continue
		sed -E -e '/^\s*deb-src\s/d' -e 's/^\s*deb\s/deb-src /' -e 's/^Types:.*/Types: deb-src/' \
			"$file" >"$1/${file##*/}"
	done
}

fetch() {
	local work=$folder.partial
	local apt=(apt-get -q -o Dir::Etc::SourceList=/dev/null -o "Dir::Etc::SourceParts=$work/sources"
		-o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work/cache")

	[[ ! -d $folder ]] || return 0
	say "fetching the source package of DPDK $version, for its driver headers"
	rm -rf "$work"
	mkdir -p "$work"/{sources,lists/partial,cache}
	cd "$work"
	write_source_lists sources
	quietly "${apt[@]}" update || true
	if ! quietly "${apt[@]}" source --download-only "dpdk=$version"; then
		say "no source for DPDK $version in the archive; upgrade libdpdk-dev," \
			"or set EFA_DPDK_SOURCE to its source folder"
		exit 3
	fi
	quietly dpkg-source -x dpdk_*.dsc tree
	mv tree "$folder"
	rm -rf "$work"
}

version=$(dpkg-query -W -f '${source:Version}\n' libdpdk-dev 2>/dev/null | head -n 1) || true
[[ -n $version ]] || die "libdpdk-dev is not installed; set EFA_DPDK_SOURCE to DPDK's source folder"
folder=$CACHE/dpdk-source/${version//[^A-Za-z0-9.+-]/_}
[[ -d $folder ]] || locked dpdk-source fetch
echo "$folder"
