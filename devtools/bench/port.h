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
	uint64_t rx_offloads;
	uint64_t tx_offloads;
	uint16_t frame_size;
	uint16_t rx_queues;
	uint16_t tx_queues; /* 1 if zero */
	uint16_t ring_size;
	bool rss;
	bool symmetric_key;
	bool fast_free;
};

struct udp_headers {
	uint8_t bytes[48];
};

void port_eal_init(bool hugepages);
struct rte_mempool *port_pool_create(unsigned int nb_mbufs, unsigned int frame_size);
uint16_t port_probe(const char *ibdev, const char *devargs);
struct rte_pmd_efa_info port_info(uint16_t port);
void port_configure(uint16_t port, const struct port_conf *conf);
/* Waits until the link and this many peers are up. */
void port_await_peers(uint16_t port, unsigned int nb_peers);
/* The headers of one of many flows, behind the addresses of an Ethernet header. */
struct udp_headers port_udp_headers(const void *ether, uint16_t frame_size, unsigned int flow);
/* The median of spans of the time-stamp counter, which it sorts. */
double port_median_us(uint64_t *ticks, size_t count);
/* Closes every port, and EAL. */
void port_close_all(void);

#endif /* BENCH_PORT_H */
