/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_COMPAT_H
#define EFA_COMPAT_H

/* All that differs between the DPDK releases from 22.11 on. meson.build sets HAVE_*. */

#include <rte_ethdev.h>
#include <rte_telemetry.h>

/* 25.11 moved the queues' statistics out of struct rte_eth_stats, into a parameter of stats_get. */
#ifdef HAVE_ETH_QUEUE_STATS
#define EFA_UNUSED_QUEUE_STATS_PARAMETER , struct eth_queue_stats *queue_stats __rte_unused
#else
#define EFA_UNUSED_QUEUE_STATS_PARAMETER
#endif

#ifndef HAVE_TEL_DICT_UINT
#define rte_tel_data_add_dict_uint rte_tel_data_add_dict_u64
#endif

/* From 23.11, ethdev refuses a request for a hash function that is not advertised. */
static inline void
efa_advertise_toeplitz(struct rte_eth_dev_info *info __rte_unused)
{
#ifdef HAVE_RSS_ALGO_CAPA
	info->rss_algo_capa =
		RTE_ETH_HASH_ALGO_CAPA_MASK(DEFAULT) | RTE_ETH_HASH_ALGO_CAPA_MASK(TOEPLITZ);
#endif
}

/* uint32_t, or int from 25.11. */
typedef __typeof__(((eth_rx_queue_count_t)NULL)(NULL)) efa_rx_queue_count_t;

/* A mark for DPDK's build, which has made the version map from it since 25.07. */
#if __has_include(<eal_export.h>)
#include <eal_export.h>
#else
#define RTE_EXPORT_SYMBOL(name)
#endif

#endif /* EFA_COMPAT_H */
