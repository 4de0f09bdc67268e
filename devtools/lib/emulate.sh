# shellcheck shell=bash
# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

# The tests of an arm64 build under qemu-user, inside the chroot that the matrix prepares.
#
# Each program gets a wrapper, so that the machine needs no binfmt_misc entry. The simulator stays
# native, like the adapter that it stands for: qemu-user has no process_vm_readv for its DMA.

# Packages that cannot be installed, because they would replace the native Python.
unpack_arm64_programs() {
	local folder=$1 package

	mkdir -p "$folder"
	cd "$folder" || return
	for package in dpdk-dev ibverbs-utils; do
		quietly apt-get download "$package:arm64"
		dpkg-deb -x "$package"_*.deb .
		rm "$package"_*.deb
	done
}

# emulated_tests NATIVE-EFA-SIM [PYTEST-ARGUMENT...]
emulated_tests() {
	local programs=$SCRATCH/arm64 program preload

	export PKG_CONFIG_LIBDIR=/usr/lib/aarch64-linux-gnu/pkgconfig:/usr/share/pkgconfig
	export EFA_TEST_TIME_SCALE=5
	EFA_TEST_RDMA_CORE=$(system_rdma_core)
	export EFA_TEST_RDMA_CORE
	(unpack_arm64_programs "$programs")
	compile_project arm64
	use_build

	preload=$(find "$EFA_BUILD_DIR" -name libefa-sim-preload.so)
	for program in "$EFA_BUILD_DIR"/bin/* "$programs"/usr/bin/*; do
		wrap "${program##*/}" qemu-aarch64 -0 "${program##*/}" \
			-E "LD_PRELOAD=\${EFA_SIM:+$preload}" "$program"
	done
	wrap efa-sim "$1"
	parallel_options
	pytest_on_build "${PARALLEL[@]}" -m datapath "${@:2}"
}
