#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

set -euo pipefail
# shellcheck source=devtools/lib/common.sh
. "$(dirname "$(realpath "$0")")/lib/common.sh"

usage() {
	cat <<EOF
Usage: test.sh soak [--frames N] [--round N] [--restarts N] [--seed N]

On the simulator, run random traffic, faults, reconfiguration and restarts among four ports, under
reorder, latency and rnr-backoff. Then restart one peer again and again.

  --frames N    how many frames (100000000)
  --round N     about how many of them in each round (a 200th, and at least 200000)
  --restarts N  how many restarts (10000; 0 for none)
  --seed N      fixes the order and the kind of the faults (a random one)
EOF
}

declare -A options=([frames]=100000000 [restarts]=10000 [seed]=$RANDOM)
while (($# > 0)); do
	case $1 in
	-h | --help)
		usage
		exit
		;;
	--frames | --round | --restarts | --seed)
		[[ ${2:-} =~ ^(0|[1-9][0-9]*)$ ]] || die "$1 needs a number"
		options[${1#--}]=$2
		shift 2
		;;
	*) die "unknown option '$1'; see --help" ;;
	esac
done

# Most rounds also wait for a timeout or two, which would outweigh the frames of many short ones.
: "${options[round]:=$((options[frames] > 200 * 200000 ? options[frames] / 200 : 200000))}"
((options[round] >= 1000)) || die "--round needs 1000 or more"

simulate() {
	EFA_BUILD=${EFA_BUILD:-test} "$ROOT/devtools/run.sh" --devices 4 --seed "${options[seed]}" \
		-- "$@" || die "FAILED; to try it again, give --seed ${options[seed]}"
}

say "${options[frames]} frames, seed ${options[seed]}"
simulate test-soak run "${options[frames]}" "${options[seed]}" "${options[round]}"
if ((options[restarts] > 0)); then
	say "${options[restarts]} restarts"
	simulate test-scenarios peer_restarts_leave_nothing_behind "${options[restarts]}"
fi
say "passed"
