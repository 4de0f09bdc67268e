/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef TRAFFIC_H
#define TRAFFIC_H

/* Small steps that many cases of test-ethdev take. */

#include "fixture.h"

static const struct rte_ether_addr broadcast_mac = {{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}};
static const struct rte_ether_addr unknown_mac = {{0x02, 0x55, 0x55, 0x55, 0x55, 0x55}};

/* Waits until queue 0 has given back every mbuf of a pool that only it uses. */
static inline void
wait_tx_done(uint16_t port, const struct rte_mempool *pool)
{
	WAIT_FOR(rte_eth_tx_done_cleanup(port, 0, 0) >= 0 && rte_mempool_full(pool));
}

static inline void
send_frame(uint16_t port, uint16_t queue, struct frame frame)
{
	send_one(port, queue, frame_make(pool_default(), &frame));
}

/* Whether a frame gets through. A broadcast follows it on the same stream, and must arrive. */
static inline bool
mbuf_passes(uint16_t from, uint16_t to, struct rte_mbuf *mbuf)
{
	const struct frame marker = {.dst = broadcast_mac, .flow = UINT32_MAX};
	bool passed;

	send_one(from, 0, mbuf);
	send_frame(from, 0, marker);
	passed = frame_consume(receive_one(to, 0)).flow != marker.flow;
	if (passed)
		TEST_ASSERT_EQUAL(frame_consume(receive_one(to, 0)).flow, marker.flow);
	return passed;
}

static inline bool
frame_passes(uint16_t from, uint16_t to, struct frame frame)
{
	return mbuf_passes(from, to, frame_make(pool_default(), &frame));
}

/* Sends to a receiver that does not read, until its ring is full and the sender is held up. */
static inline void
flow_fill(struct flow *flow, unsigned int nb_rxd)
{
	uint32_t start = flow->next.seq;

	WAIT_FOR(flow_send(flow, 32) == 0 && flow->next.seq - start > nb_rxd);
}

/* Opens and starts a port, and waits until the streams between it and a started hub are open. */
static inline uint16_t
port_join(uint16_t hub, unsigned int device, const char *devargs, const struct port_conf *conf)
{
	uint16_t port = port_open(device, devargs);

	port_introduce(port, hub);
	port_start(port, conf);
	WAIT_FOR(port_link_up(port) && port_link_up(hub));
	return port;
}

static inline struct rte_eth_dev_info
dev_info(uint16_t port)
{
	struct rte_eth_dev_info info;

	TEST_ASSERT_SUCCESS(rte_eth_dev_info_get(port, &info));
	return info;
}

/* An ethdev callback whose argument is a counter. */
static inline int
count_event(uint16_t port __rte_unused, enum rte_eth_event_type type __rte_unused, void *count,
	    void *result __rte_unused)
{
	__atomic_add_fetch((unsigned int *)count, 1, __ATOMIC_RELEASE);
	return 0;
}

static inline unsigned int
events_seen(const unsigned int *count)
{
	return __atomic_load_n(count, __ATOMIC_ACQUIRE);
}

#endif /* TRAFFIC_H */
