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

#endif /* EFA_COMPAT_H */
