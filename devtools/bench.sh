#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

# Build and run the benchmark; see --help and doc/performance.rst.

set -euo pipefail
# shellcheck source=devtools/lib/build.sh
. "$(dirname "$(realpath "$0")")/lib/build.sh"
# shellcheck source=devtools/lib/chroot.sh
. "$ROOT/devtools/lib/chroot.sh"
# shellcheck source=devtools/lib/hugepages.sh
. "$ROOT/devtools/lib/hugepages.sh"

# conda-forge's libfabric has efa-direct but no headers, and Debian 12's headers lack the setting
# that turns its last locks off.
LIBFABRIC_VERSION=2.6
LIBFABRIC_HEADERS_SUITE=trixie
libfabric_sdk=$CACHE/libfabric-$LIBFABRIC_VERSION-$LIBFABRIC_HEADERS_SUITE

# make_libfabric_sdk CONDA-PREFIX: a prefix to build with. Installs nothing, and needs no root.
# shellcheck disable=SC2317 # called through locked
make_libfabric_sdk() {
	local work=$libfabric_sdk.partial mirror
	local apt=(apt-get -q -o "Dir::Etc::SourceList=$work/sources.list"
		-o Dir::Etc::SourceParts=/dev/null -o "Dir::State::Lists=$work/lists"
		-o Dir::State::Status=/dev/null -o "Dir::Cache=$work/cache")

	[[ ! -d $libfabric_sdk ]] || return 0
	have apt-get && mirror=$(debian_mirror) || return 1
	say "fetching libfabric's headers from Debian $LIBFABRIC_HEADERS_SUITE"
	rm -rf "$work"
	mkdir -p "$work"/{lists/partial,cache,sdk/lib} && cd "$work" &&
		echo "deb $mirror $LIBFABRIC_HEADERS_SUITE main" >sources.list &&
		quietly "${apt[@]}" update &&
		quietly "${apt[@]}" download libfabric-dev &&
		dpkg-deb -x libfabric-dev_*.deb package &&
		mv package/usr/include sdk/ &&
		ln -s "$1/lib/libfabric.so.1" sdk/lib/libfabric.so &&
		mv sdk "$libfabric_sdk" &&
		rm -rf "$work"
}

# The distribution's interpreter has the distribution's modules; the first on PATH may not.
python=/usr/bin/python3
bench=(env PYTHONDONTWRITEBYTECODE=1 "$python" "$ROOT/devtools/bench/main.py")

[[ " $* " != *" --help "* && " $* " != *" -h "* ]] || exec "${bench[@]}" --help

have valgrind || need_packages valgrind
# For the chart of --update-doc, which may be abbreviated.
[[ " $*" != *" --u"* ]] || "$python" -c 'import matplotlib' 2>/dev/null ||
	need_packages python3-matplotlib
EFA_LIBFABRIC=$(conda_prefix "libfabric-$LIBFABRIC_VERSION" "libfabric=$LIBFABRIC_VERSION" \
	"rdma-core=$RDMA_CORE_WANTED") || EFA_LIBFABRIC=
options=()
# Another kind of build keeps its own options, and so the system's libfabric headers.
if [[ ${EFA_BUILD:=bench} == bench && -n $EFA_LIBFABRIC ]]; then
	if locked libfabric make_libfabric_sdk "$EFA_LIBFABRIC"; then
		options=("-Dlibfabric=$libfabric_sdk")
	else
		EFA_LIBFABRIC=
	fi
fi
build_project "$EFA_BUILD" "${options[@]}"
use_build
use_latest_rdma_core

rdma_core=$RDMA_CORE_WANTED
[[ -n $EFA_RDMA_LATEST ]] || rdma_core=$(system_rdma_core)
EFA_BENCH_VERSIONS="DPDK $(pkg-config --modversion libdpdk), rdma-core $rdma_core"
EFA_BENCH_VERSIONS+=" (the system's: $(system_rdma_core))"
EFA_BENCH_VERSIONS+="${EFA_LIBFABRIC:+, libfabric $LIBFABRIC_VERSION}"
export EFA_LIBFABRIC EFA_BENCH_VERSIONS
[[ ! " $* " =~ \ --(scale|rate|delay|calls)\  ]] || exec "${bench[@]}" "$@"
export EFA_BENCH_HUGEPAGES=1
with_hugepages "${bench[@]}" "$@"
