/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Sets up DPDK and EFA ports as an ordinary application does. Any failure ends the program. */

#ifndef BENCH_PORT_H
#define BENCH_PORT_H

#include <rte_ethdev.h>
#include <rte_pmd_efa.h>

struct port_conf {
	struct rte_mempool *pool;
	uint16_t frame_size;
	uint16_t rx_queues;
	uint16_t tx_queues; /* 1 if zero */
	uint16_t ring_size;
	bool rss;
	bool fast_free;
};

void port_eal_init(void);
struct rte_mempool *port_pool_create(unsigned int nb_mbufs, unsigned int frame_size);
uint16_t port_probe(const char *ibdev, const char *devargs);
struct rte_pmd_efa_info port_info(uint16_t port);
void port_configure(uint16_t port, const struct port_conf *conf);
/* Waits until the link and this many peers are up. */
void port_await_peers(uint16_t port, unsigned int nb_peers);
/* Closes every port, and EAL. */
void port_close_all(void);

#endif /* BENCH_PORT_H */
