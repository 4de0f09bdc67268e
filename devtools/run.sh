#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

set -euo pipefail
# shellcheck source=devtools/lib/build.sh
. "$(dirname "$(realpath "$0")")/lib/build.sh"

usage() {
	cat <<EOF
Usage: ${0##*/} [OPTIONS] [-- COMMAND...]

Install what is missing, build, and run COMMAND on simulated EFA devices.
With no COMMAND, measure the latency between two ports and show their statistics.

  --devices N                number of devices (2): 0000:00:06.0, 0000:00:07.0, ...
  --profile NAME             what the devices can do (efa3; see doc/simulator.rst)
  --fault NAME[=VALUE]       inject a fault; repeatable (see doc/simulator.rst)
  --seed N                   seed of the faults
  --lenient                  do not fail when COMMAND breaks a rule of the device
  --rdma-core system|latest  which libibverbs and libefa COMMAND loads (latest)
  --hardware                 no simulator: real devices and the system's rdma-core

COMMAND finds the plugin in \$EFA_PMD, and this build through PATH, LD_LIBRARY_PATH and
PKG_CONFIG_PATH. Builds and downloads are kept in \$EFA_CACHE ($CACHE).
EOF
}

usage_error() {
	say "$1; see --help"
	exit 2
}

sim_options=()
rdma_core=
hardware=false
devices=2
while (($# > 0)); do
	case $1 in
	--devices=* | --profile=* | --fault=* | --seed=* | --rdma-core=*)
		set -- "${1%%=*}" "${1#*=}" "${@:2}"
		continue
		;;
	--devices | --profile | --fault | --seed | --rdma-core)
		[[ $# -gt 1 && $2 != --* ]] || usage_error "$1 needs a value"
		case $1 in
		--rdma-core) rdma_core=$2 ;;
		--devices) devices=$2 ;&
		*) sim_options+=("$1" "$2") ;;
		esac
		shift
		;;
	--lenient) sim_options+=("$1") ;;
	--hardware) hardware=true ;;
	-h | --help)
		usage
		exit
		;;
	--)
		shift
		break
		;;
	-*) usage_error "unknown option $1" ;;
	*) usage_error "put -- before the command '$1'" ;;
	esac
	shift
done

if $hardware; then
	((${#sim_options[@]} == 0)) || usage_error "${sim_options[0]} does not go with --hardware"
	(($# > 0)) || usage_error "--hardware needs a command, such as: -- dpdk-test-efa -- info"
	: "${rdma_core:=system}"
fi
[[ ${rdma_core:=latest} =~ ^(system|latest)$ ]] ||
	usage_error "--rdma-core is system or latest, not '$rdma_core'"
[[ $# -gt 0 || $devices != 1 ]] || usage_error "the latency run needs two devices"

build_project "${EFA_BUILD:-release}"
use_build
[[ $rdma_core == system ]] || use_latest_rdma_core

if $hardware; then
	exec "$@"
fi
if (($# == 0)); then
	set -- dpdk-test-efa --no-huge -m 512 --no-shconf --no-telemetry --log-level lib.eal:warning \
		-a 0000:00:06.0 -a 0000:00:07.0 -- lat --stats
fi
exec efa-sim "${sim_options[@]}" -- "$@"
