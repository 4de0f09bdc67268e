/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The driver's path with one offload on, or with none for comparison. */

#ifndef BENCH_OFFLOADS_H
#define BENCH_OFFLOADS_H

#include "bench.h"
#include "port.h"

/* Adds what the case's offload needs to both ports' configuration. */
void offloads_configure(const struct bench_case *test, struct port_conf *conf);
/* For two started ports. It first sends one burst, and fails if the offload has not been done. */
struct bench_path offloads_open(const struct bench_case *test, struct rte_mempool *pool,
				uint16_t sender, uint16_t receiver);

#endif /* BENCH_OFFLOADS_H */
