# shellcheck shell=bash
# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

# Builds the project outside the checkout, and sets the environment that finds the build.

# shellcheck source=devtools/lib/common.sh
. "$(dirname "${BASH_SOURCE[0]}")/common.sh"

# The first rdma-core with both direct rings and completion counters.
RDMA_CORE_WANTED=65

# What to build; everything if empty.
BUILD_TARGETS=()

BUILD_PACKAGES=(build-essential meson ninja-build pkgconf python3-pyelftools xz-utils
	libibverbs-dev ibverbs-providers ibverbs-utils libjansson-dev libmnl-dev)
DPDK_PACKAGES=(dpdk dpdk-dev libdpdk-dev)

# A DPDK that the user installed from source takes precedence over the distribution's.
dpdk_is_packaged() {
	local file

	file=$(pkg-config --variable=pcfiledir libdpdk 2>/dev/null)/libdpdk.pc || return 0
	have dpkg-query && [[ $file == /usr/lib/* ]]
}

need_build_tools() {
	if have apt-get; then
		if dpdk_is_packaged; then
			need_packages "${BUILD_PACKAGES[@]}" "${DPDK_PACKAGES[@]}"
		else
			need_packages "${BUILD_PACKAGES[@]}"
		fi
	elif ! { have cc && have meson && have ninja &&
		pkg-config --exists libdpdk libibverbs libefa jansson libmnl; }; then
		die "install a C compiler, meson, ninja, pkg-config, pyelftools, the development" \
			"packages of rdma-core, jansson and libmnl, and DPDK 22.11 or later built with" \
			"-Denable_driver_sdk=true (see doc/install.rst)"
	fi
}

# libibverbs 1.14.44.0 is rdma-core 44.
system_rdma_core() {
	pkg-config --modversion libibverbs | cut -d. -f3
}

# By the newest symbol that the driver uses: Amazon's 64.0amzn0 has all that upstream's 65 has.
system_rdma_core_is_complete() {
	grep -qsF efadv_create_comp_cntr "$(pkg-config --variable=libdir libefa)/libefa.so"
}

conda_rdma_core() {
	conda_prefix "rdma-core-$RDMA_CORE_WANTED" "rdma-core=$RDMA_CORE_WANTED"
}

# Sets EFA_RDMA_LATEST to the prefix of a newer rdma-core than the system's, or to nothing.
# A caller that has set it already, even to nothing, has the last word.
find_latest_rdma_core() {
	if [[ ! -v EFA_RDMA_LATEST ]]; then
		EFA_RDMA_LATEST=
		if ! system_rdma_core_is_complete; then
			EFA_RDMA_LATEST=$(conda_rdma_core) ||
				say "using rdma-core $(system_rdma_core): direct rings need 59 and hardware" \
					"counters $RDMA_CORE_WANTED, which micromamba, mamba or conda can fetch"
		fi
	fi
	export EFA_RDMA_LATEST
}

# DPDK's headers include gcc's AVX-512 intrinsics. Nothing here uses them, and reading them is a
# third of the build's time. Prints nothing if this gcc's other intrinsics need them.
skip_avx512_headers() {
	local guards

	mapfile -t guards < <(grep -shoP '^#define \K_\w+INTRIN_H_INCLUDED' \
		"$(gcc -print-file-name=include)"/{avx512,avx10,amx,gfni,vaes,vpclmul}*.h)
	guards=("${guards[@]/#/-D}")
	if gcc "${guards[@]}" -O2 -Werror -fsyntax-only -include x86intrin.h -xc /dev/null 2>/dev/null; then
		echo "${guards[*]}"
	fi
}

# Sets the array OPTIONS, and CC where it matters, for a kind of build.
variant_options() {
	local checked=(-Dtests=true -Dwerror=true)

	case $1 in
	release) OPTIONS=() ;;
	bench) OPTIONS=(-Dbenchmarks=true) ;;
	test) OPTIONS=("${checked[@]}" -Dbenchmarks=true "-Dc_args=$(skip_avx512_headers)") ;;
	clang)
		OPTIONS=("${checked[@]}" -Dbenchmarks=true)
		export CC=clang
		;;
	asan)
		# With the data path's assertions and debug lines, which other builds leave out.
		OPTIONS=("${checked[@]}" -Doptimization=1 "-Db_sanitize=address,undefined"
			"-Dc_args=$(skip_avx512_headers) -DRTE_ENABLE_ASSERT -DRTE_ETHDEV_DEBUG_RX -DRTE_ETHDEV_DEBUG_TX")
		;;
	tsan)
		# rte_seqcount has fences, which TSan does not follow; what they guard is read atomically.
		OPTIONS=("${checked[@]}" -Doptimization=1 -Db_sanitize=thread
			"-Dc_args=$(skip_avx512_headers) -Wno-tsan")
		;;
	fuzz)
		OPTIONS=(-Dtests=true -Doptimization=1 "-Db_sanitize=address,undefined" -Db_lundef=false
			-Dc_args=-fsanitize=fuzzer-no-link -Dc_link_args=-fsanitize=fuzzer-no-link)
		export CC=clang
		;;
	arm64) OPTIONS=("${checked[@]}" --cross-file "$ROOT/buildtools/arm64-linux-gnu.ini") ;;
	*) die "no build is called '$1'; choose release, bench, test, clang, asan, tsan, fuzz or arm64" ;;
	esac
}

# One folder of links to every program of the build, for PATH.
link_programs() {
	local target

	mkdir -p "$EFA_BUILD_DIR/bin"
	ninja -C "$EFA_BUILD_DIR" -t targets rule c_LINKER | while read -r target; do
		[[ $target == *.so || $target == *.so.* ||
			$EFA_BUILD_DIR/bin/${target##*/} -ef $EFA_BUILD_DIR/$target ]] ||
			ln -sf "../$target" "$EFA_BUILD_DIR/bin/"
	done
}

# Builds of checkouts that are gone, such as CI's, would otherwise pile up.
remove_orphan_builds() {
	local mark

	for mark in "$CACHE"/build/*/checkout; do
		[[ ! -s $mark || -d $(<"$mark") ]] || rm -rf "${mark%/checkout}"
	done
}

# Reports every file that fails, and leaves out the lines of progress.
compile() {
	ninja -C "$EFA_BUILD_DIR" -k 0 "${BUILD_TARGETS[@]}" | sed -E '/^\[[0-9]+\/[0-9]+\] /d'
	return "${PIPESTATUS[0]}"
}

configure_and_compile() {
	local variant=$1 stamp=$EFA_BUILD_DIR/configured-with wanted

	variant_options "$variant"
	OPTIONS+=("${@:2}")
	# Meson remembers feature checks, so a new library needs a new build folder.
	wanted="${OPTIONS[*]} $(pkg-config --modversion libdpdk libibverbs)"
	if [[ ! -e $stamp || $(<"$stamp") != "$wanted" ]]; then
		say "building in $EFA_BUILD_DIR"
		remove_orphan_builds
		rm -rf "$EFA_BUILD_DIR"
		mkdir -p "$EFA_BUILD_DIR"
		echo "$ROOT" >"$EFA_BUILD_DIR/../checkout"
		quietly meson setup "${OPTIONS[@]}" "$EFA_BUILD_DIR" "$ROOT" || return
		echo "$wanted" >"$stamp"
	fi
	quietly compile && link_programs
}

compile_project() {
	local source=${EFA_DPDK_SOURCE:-} key

	find_latest_rdma_core
	if [[ -z $source ]] && dpdk_is_packaged; then
		source=$("$ROOT/devtools/dpdk-source.sh") || exit
	fi
	[[ -z $source || $source == /* ]] || source=$PWD/$source

	key=$(sha256sum <<<"$ROOT")
	key=${key:0:12}
	export EFA_BUILD_DIR=$CACHE/build/$key/$1
	locked "build-$key-$1" configure_and_compile "$@" "-Ddpdk_source=$source" \
		"-Drdma_core=$EFA_RDMA_LATEST" || die "the build failed"
}

# build_project VARIANT [MESON-OPTION...]: install what is missing, build, set EFA_BUILD_DIR.
build_project() {
	need_build_tools
	compile_project "$@"
}

prepend_path() {
	export "$1=$2${!1:+:${!1}}"
}

under_world_writable() {
	local dir

	dir=$(realpath "$1")
	while [[ -n $dir ]]; do
		(((8#$(stat -c %a "$dir") & 2) == 0)) || return 0
		dir=${dir%/*}
	done
	return 1
}

# Exports PATH, LD_LIBRARY_PATH, PKG_CONFIG_PATH and EFA_PMD for the build in EFA_BUILD_DIR.
use_build() {
	prepend_path PATH "$EFA_BUILD_DIR/bin"
	prepend_path LD_LIBRARY_PATH "$EFA_BUILD_DIR/drivers"
	prepend_path PKG_CONFIG_PATH "$EFA_BUILD_DIR/meson-uninstalled"
	export EFA_PMD=$EFA_BUILD_DIR/drivers/librte_net_efa.so
	# EAL takes no path through a folder such as /tmp, but takes a name on the library path.
	if under_world_writable "$EFA_BUILD_DIR"; then
		EFA_PMD=librte_net_efa.so
	fi
}

# All of its libraries must come first: DPDK's other drivers load libibverbs before the plugin does.
use_latest_rdma_core() {
	[[ -n $EFA_RDMA_LATEST ]] || return 0
	prepend_path PATH "$EFA_RDMA_LATEST/bin"
	prepend_path LD_LIBRARY_PATH "$EFA_RDMA_LATEST/lib"
}
