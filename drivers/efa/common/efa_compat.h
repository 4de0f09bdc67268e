/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_COMPAT_H
#define EFA_COMPAT_H

/* All that differs between the DPDK releases from 22.11 on. meson.build sets HAVE_*. */

#include <pthread.h>

#include <ethdev_driver.h>
#include <rte_lcore.h>
#include <rte_log.h>
#include <rte_telemetry.h>
#include <rte_thread.h>

/* 25.11 moved the queues' statistics out of struct rte_eth_stats, into a parameter of stats_get. */
#ifdef HAVE_ETH_QUEUE_STATS
typedef struct eth_queue_stats efa_eth_queue_stats_t;
#define EFA_QUEUE_STATS_PARAMETER(name) , efa_eth_queue_stats_t *name
#define EFA_QUEUE_STATS(stats, name) (name)
#else
typedef struct rte_eth_stats efa_eth_queue_stats_t;
#define EFA_QUEUE_STATS_PARAMETER(name)
#define EFA_QUEUE_STATS(stats, name) (stats)
#endif

/* Since 24.03 the list of packet types has a length, and needs no RTE_PTYPE_UNKNOWN at its end. */
#ifdef HAVE_PTYPES_COUNT
#define EFA_PTYPES_COUNT_PARAMETER(name) , size_t *name
#define EFA_PTYPES_SET_COUNT(name, value) (*(name) = (value))
#else
#define EFA_PTYPES_COUNT_PARAMETER(name)
#define EFA_PTYPES_SET_COUNT(name, value) ((void)0)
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

/*
 * From 25.11 ethdev calls these without a check for NULL, but puts its dummies only in the ports of
 * a primary process.
 */
static inline void
efa_set_dummy_fast_path(struct rte_eth_dev *dev)
{
	dev->rx_pkt_burst = rte_eth_pkt_burst_dummy;
	dev->tx_pkt_burst = rte_eth_pkt_burst_dummy;
#ifdef HAVE_ETH_DUMMY_OPS
	dev->tx_pkt_prepare = rte_eth_tx_pkt_prepare_dummy;
	dev->rx_queue_count = rte_eth_queue_count_dummy;
	dev->tx_queue_count = rte_eth_queue_count_dummy;
	dev->rx_descriptor_status = rte_eth_descriptor_status_dummy;
	dev->tx_descriptor_status = rte_eth_descriptor_status_dummy;
	dev->recycle_tx_mbufs_reuse = rte_eth_recycle_tx_mbufs_reuse_dummy;
	dev->recycle_rx_descriptors_refill = rte_eth_recycle_rx_descriptors_refill_dummy;
#endif
}

/* uint32_t, or int from 25.11. */
typedef __typeof__(((eth_rx_queue_count_t)NULL)(NULL)) efa_rx_queue_count_t;

/* 24.03 brought rte_eth_tx_queue_count(). */
#ifdef HAVE_TX_QUEUE_COUNT
#define EFA_SET_TX_QUEUE_COUNT(dev, function) ((dev)->tx_queue_count = (function))
#else
#define EFA_SET_TX_QUEUE_COUNT(dev, function) ((void)(function))
#endif

/* 23.11 made control threads into rte_thread's. Before, their result had another type. */
#ifndef RTE_THREAD_INTERNAL_NAME_SIZE
static inline int
rte_thread_create_internal_control(rte_thread_t *thread, const char *name, rte_thread_func run,
				   void *arg)
{
	return rte_ctrl_thread_create((pthread_t *)&thread->opaque_id, name, NULL,
				      (void *(*)(void *))(void *)run, arg);
}
#endif

/* 23.11 brought rte_stdatomic. */
#if __has_include(<rte_stdatomic.h>)
#include <rte_stdatomic.h>
#else
#define __rte_atomic /* NOLINT(bugprone-reserved-identifier): DPDK's name */
#define rte_memory_order_relaxed __ATOMIC_RELAXED
#define rte_memory_order_acquire __ATOMIC_ACQUIRE
#define rte_memory_order_release __ATOMIC_RELEASE
#define rte_memory_order_acq_rel __ATOMIC_ACQ_REL
#define rte_memory_order_seq_cst __ATOMIC_SEQ_CST
#define rte_atomic_load_explicit __atomic_load_n
#define rte_atomic_store_explicit __atomic_store_n
#define rte_atomic_exchange_explicit __atomic_exchange_n
#define rte_atomic_fetch_add_explicit __atomic_fetch_add
#define rte_atomic_fetch_or_explicit __atomic_fetch_or
#define rte_atomic_compare_exchange_weak_explicit(ptr, expected, desired, success, failure)        \
	__atomic_compare_exchange_n(ptr, expected, desired, true, success, failure)
#define rte_atomic_compare_exchange_strong_explicit(ptr, expected, desired, success, failure)      \
	__atomic_compare_exchange_n(ptr, expected, desired, false, success, failure)
#endif

/* 24.03 brought this. */
#ifndef RTE_LOG_LINE_PREFIX
#define RTE_LOG_LINE_PREFIX(level, type, prefix, args, ...)                                        \
	RTE_LOG(level, type,                                                                       \
		RTE_FMT(prefix RTE_FMT_HEAD(__VA_ARGS__, ) "\n", args,                             \
			RTE_FMT_TAIL(__VA_ARGS__, )))
#endif

/* A mark for DPDK's build, which has made the version map from it since 25.07. */
#if __has_include(<eal_export.h>)
#include <eal_export.h>
#else
#define RTE_EXPORT_SYMBOL(name)
#endif

#endif /* EFA_COMPAT_H */
