/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * An ordinary DPDK program: it makes a shape's frames with the rte_pktmbuf calls, offers again what
 * is refused, and checks and frees what arrives.
 */

#ifndef BENCH_SHAPE_MBUFS_H
#define BENCH_SHAPE_MBUFS_H

#include <rte_mbuf.h>

#include "shape.h"

/* What carries the frames. The calls are as ethdev's bursts. */
struct shape_carrier {
	uint16_t (*send)(struct rte_mbuf **frames, uint16_t count);
	uint16_t (*receive)(uint16_t queue, struct rte_mbuf **frames, uint16_t count);
	void (*close)(void);
	unsigned int nb_queues;
};

/* Starts EAL, and returns the program's pool. */
struct rte_mempool *shape_mbufs_init(const struct bench_case *test);
struct bench_path shape_mbufs_open(const struct bench_case *test, struct shape_carrier carrier);

#endif /* BENCH_SHAPE_MBUFS_H */
