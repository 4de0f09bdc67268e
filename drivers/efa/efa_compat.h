/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_COMPAT_H
#define EFA_COMPAT_H

/* All that differs between the DPDK releases from 22.11 on. */

#include <rte_telemetry.h>
#include <rte_version.h>

/* 25.11 moved the queues' statistics out of struct rte_eth_stats, into a parameter of stats_get. */
#if RTE_VERSION >= RTE_VERSION_NUM(25, 11, 0, 0)
#define HAVE_ETH_QUEUE_STATS 1
#define EFA_UNUSED_QUEUE_STATS_PARAMETER , struct eth_queue_stats *queue_stats __rte_unused
#else
#define EFA_UNUSED_QUEUE_STATS_PARAMETER
#endif

#if RTE_VERSION < RTE_VERSION_NUM(23, 3, 0, 0)
#define rte_tel_data_add_dict_uint rte_tel_data_add_dict_u64
#endif

#if RTE_VERSION >= RTE_VERSION_NUM(25, 11, 0, 0)
typedef int efa_rx_queue_count_t;
#else
typedef uint32_t efa_rx_queue_count_t;
#endif

/* A mark for DPDK's build, which has made the version map from it since 25.07. */
#if __has_include(<eal_export.h>)
#include <eal_export.h>
#else
#define RTE_EXPORT_SYMBOL(name)
#endif

#endif /* EFA_COMPAT_H */
