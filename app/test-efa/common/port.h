/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef TEST_EFA_PORT_H
#define TEST_EFA_PORT_H

/* An ethdev port of any driver, with what an EFA port adds. */

#include <jansson.h>

#include <rte_ethdev.h>
#include <rte_pmd_efa.h>

#include "test.h"

/* What a port is set up for. Pools are pinned, so an EFA port gets no more than its tests need. */
struct port_shape {
	uint32_t queues;
	uint32_t depth;
	uint32_t frame_size;
	uint32_t rss; /* not 0 if an EFA port is to use it; a whole word, as shapes are compared */
};

struct port {
	uint16_t id;
	bool is_efa;
	bool started;
	_Atomic bool closed;
	bool rss;
	char name[RTE_ETH_NAME_MAX_LEN];
	struct rte_ether_addr mac;
	struct rte_eth_dev_info info;
	struct rte_pmd_efa_info efa; /* zero for other drivers */
	uint32_t max_frame_size;
	uint32_t max_unsplit_size; /* a longer frame goes as fragments */
	struct port_shape shape;
	struct rte_mempool *pool;
	unsigned int nb_polled; /* the Rx queues that the current test can reach */
	struct {
		const struct rte_pmd_efa_counter *gate; /* if set, poll only when it has moved */
		uint64_t taken;
	} rx[MAX_QUEUES];
};

/* Learn about a port; this changes nothing in it. */
int port_init(struct port *port, uint16_t id);

/* Fails if the device lacks something that the test needs. */
int port_check_test(const struct port *port, const struct test *test);

/* Start a port, or restart it in another shape. */
int port_start(struct port *port, const struct port_shape *shape);
void port_close(struct port *port);

/* Check that the port can carry a test, and prepare its Rx queues. NULL ends the test. */
int port_use_for(struct port *port, const struct test *test);

bool port_link_is_up(const struct port *port);

/* The distinct names that these arguments of --peer stand for, as an array; NULL on failure. */
json_t *port_peer_names(const struct port *port, const char *const *arguments, unsigned int count);

/* Returns the number of peers, in an array for the caller to free. */
unsigned int port_peers(const struct port *port, struct rte_pmd_efa_peer_info **peers);

/* Find the peer that has this MAC and has not departed. */
bool port_find_peer(const struct port *port, const struct rte_ether_addr *mac,
		    struct rte_pmd_efa_peer_info *peer);

/* Whether the port knows that the other end has gone. */
bool port_has_lost(const struct port *port, const struct rte_ether_addr *mac);

/* The port and its host, as results show them. */
json_t *port_describe(const struct port *port);

/* Wait until the device's statistics include all traffic so far. */
void port_settle_xstats(const struct port *port);

/* The extended statistics that are not zero. */
json_t *port_xstats(const struct port *port);

/* What a port has sent. The driver packs frames into the device's messages, or splits them. */
struct port_sent {
	uint64_t frames;
	uint64_t messages;
};

/* Zero for other drivers. */
struct port_sent port_sent(const struct port *port);

/* How often the port has dropped something because slow_peer=drop told it to. */
uint64_t port_allowed_drops(const struct port *port);

/* The device's counts of retransmissions and their like; NULL if it has none. */
json_t *port_retransmits(const struct port *port);

/* How far those have moved. Takes over the reference to before. */
json_t *port_retransmits_since(const struct port *port, json_t *before);

/* Send one frame on the first queue, or free it. */
void port_send_one(struct port *port, struct rte_mbuf *mbuf);

static inline bool
port_is_memif(const struct port *port)
{
	return strcmp(port->info.driver_name, "net_memif") == 0;
}

static inline const char *
counter_kind_name(const struct rte_pmd_efa_counter *counter)
{
	return rte_pmd_efa_counter_kind_get(counter) == RTE_PMD_EFA_COUNTER_HARDWARE ? "hardware" :
										       "software";
}

static inline uint16_t
port_receive(struct port *port, unsigned int queue, struct rte_mbuf *mbufs[BURST])
{
	const struct rte_pmd_efa_counter *gate = port->rx[queue].gate;
	uint16_t count;

	if (gate != NULL && rte_pmd_efa_counter_read(gate) <= port->rx[queue].taken)
		return 0;
	count = rte_eth_rx_burst(port->id, queue, mbufs, BURST);
	port->rx[queue].taken += count;
	return count;
}

#endif /* TEST_EFA_PORT_H */
