# shellcheck shell=bash
# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

# Lends hugepages to a command. Others may use the pool too, so only the difference is undone.

# shellcheck source=devtools/lib/common.sh
. "$(dirname "${BASH_SOURCE[0]}")/common.sh"

# Twice what the tests need free, since other programs may take some.
HUGEPAGE_MEGABYTES=512
# The tests hold a lock on this folder while they use hugepages.
HUGEPAGE_POOLS=/sys/kernel/mm/hugepages

# resize_pool POOL PAGES: add pages, or take them away. Prints how many the kernel did add.
resize_pool() {
	local before

	{
		flock 9
		before=$(pool_size "$1")
		echo $((before + $2 > 0 ? before + $2 : 0)) >"$1/nr_hugepages" || true
		echo $(($(pool_size "$1") - before))
	} 9<"$HUGEPAGE_POOLS"
}

# Surplus pages are those given back while still in use.
pool_size() {
	echo $(($(<"$1/nr_hugepages") - $(<"$1/surplus_hugepages")))
}

give_back_hugepages() {
	trap '' HUP INT TERM
	if [[ -n $BORROWER ]]; then
		# As from a terminal, so that pytest ends the programs of its tests.
		kill -INT -- "-$BORROWER" 2>/dev/null || true
		wait "$BORROWER" || true
	fi
	((PAGES_ADDED <= 0)) || resize_pool "$POOL" "-$PAGES_ADDED" >/dev/null
	[[ -z $MOUNT_POINT ]] || rmdir "$MOUNT_POINT"
}

# with_hugepages COMMAND...: run COMMAND, with hugepages or without, and exit with its status.
with_hugepages() {
	local size_kb mounted=() status=0

	size_kb=$(awk '/^Hugepagesize:/ { print $2 }' /proc/meminfo)
	POOL=$HUGEPAGE_POOLS/hugepages-${size_kb}kB PAGES_ADDED=0 MOUNT_POINT='' BORROWER=''
	if [[ ! -w $POOL/nr_hugepages ]]; then
		say "cannot reserve hugepages"
		exec "$@"
	fi

	trap give_back_hugepages EXIT
	trap 'exit 129' HUP
	trap 'exit 130' INT
	trap 'exit 143' TERM
	if ! grep -q ' hugetlbfs ' /proc/mounts; then
		MOUNT_POINT=$(mktemp -d)
		# The mount is private, so it ends with the command, and its files too.
		# shellcheck disable=SC2016 # for the inner shell to expand
		mounted=(unshare --mount sh -c 'mount -t hugetlbfs none "$0" && exec "$@"' "$MOUNT_POINT")
		"${mounted[@]}" true || mounted=()
	fi
	if [[ -z $MOUNT_POINT || ${#mounted[@]} -gt 0 ]]; then
		PAGES_ADDED=$(
			trap '' HUP INT TERM
			resize_pool "$POOL" $(((HUGEPAGE_MEGABYTES * 1024 + size_kb - 1) / size_kb))
		)
	fi
	say "reserved $((PAGES_ADDED * size_kb / 1024)) MB of hugepages"

	# In the background, or the traps would wait for its end; and as a job, so that it is one group.
	set -m
	"${mounted[@]}" "$@" </dev/null &
	BORROWER=$!
	set +m
	wait "$BORROWER" || status=$?
	BORROWER=
	exit "$status"
}
