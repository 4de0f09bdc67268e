#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

# Programs linked with the plugin find it in a folder such as /usr/local/lib only through the cache.
if [[ -z ${DESTDIR:-} && $EUID == 0 ]]; then
	PATH=$PATH:/usr/sbin:/sbin ldconfig
fi
