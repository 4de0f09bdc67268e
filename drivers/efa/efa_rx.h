/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_RX_H
#define EFA_RX_H

#include "efa.h"
#include "efa_mailbox.h"
#include "efa_rx_order.h"

/* Of these bits of its completion, a frame of a stream has EFA_CQE_HAS_IMM alone. */
#define EFA_RX_KIND_BITS (EFA_CQE_STATUS_MASK | EFA_CQE_HAS_IMM | EFA_CQE_OP_MASK)

/* The two words of an mbuf that are the same for every received frame. */
struct efa_mbuf_start {
	uint64_t rearm_data;
	uint64_t ol_flags;
};

/* The port's RSS settings, for a queue that reports hashes. */
struct efa_rx_rss {
	struct efa_letter letter;
	struct efa_rss rss;
};

struct efa_rxq {
	struct efa_qp qp;
	uint8_t restless; /* the lcore's: there may be work though the ring shows none */
	uint8_t poked;	  /* the control path's: grants have been revoked */
	bool careful;	  /* no frame is ordinary */
	bool wants_hash;
	uint32_t nb_empty; /* requests that have no buffer */
	uint32_t refill_level;
	uint16_t *empty_ids;	   /* a stack */
	struct rte_mbuf **buffers; /* nb_segs for each request id */
	struct efa_mbuf_start mbuf_start;
	struct rte_mempool *pool;
	struct efa_mr_range pool_memory; /* empty if the pool lies in several */
	struct efa_mr_range memory;	 /* where the last buffer lay, if it does */
	uint16_t buffer_size;
	uint16_t nb_segs;
	uint16_t depth; /* requests */
	uint64_t bytes; /* runs ahead of stats->bytes until a burst has been filtered */
	struct efa_rx_stats *stats;
	struct efa_counter *software_counter;
	const struct efa_filter *filter;

	bool starved;
	bool failed;
	bool closing_streams;
	uint32_t settled_at; /* completions consumed when the ring was last known to be drained */
	uint64_t aged_at;    /* timer cycles */
	struct efa_mailbox rss_mailbox;
	const struct efa_rx_rss *rss;
	struct efa_counter *own_hardware_counter; /* if it counts this queue */
	uint64_t counter_at_start;

	struct efa_port *port;
	uint16_t id;
	uint16_t nb_desc;
	struct rte_eth_rxconf conf;

	/* For efa_grant.c. */
	uint32_t hold_budget;
	uint32_t nb_granted;
	uint16_t last_granted;
	bool has_refused;
	uint64_t revoke_at_ms; /* 0 if no grant is retired */

	struct efa_rx_order order;
};

/* efa_rx.c */

uint16_t efa_rx_burst(void *queue, struct rte_mbuf **frames, uint16_t count);
/* Give buffers to as many empty requests as the pool allows. */
void efa_rx_refill(struct efa_rxq *rxq);

/* efa_rx_general.c */

/* Take completions of any kind into the order. */
void efa_rx_general(struct efa_rxq *rxq, const struct efa_cqe *cqes, uint32_t count);
/* Fill the requests one buffer at a time. */
void efa_rx_refill_general(struct efa_rxq *rxq);
/* See to timeouts, revoked streams and an empty pool. */
void efa_rx_tend(struct efa_rxq *rxq);
/* Filter the frames and add their hashes. Returns how many are left. */
uint32_t efa_rx_inspect(struct efa_rxq *rxq, struct rte_mbuf **frames, uint32_t count);

/* efa_rx_wait.c */

efa_rx_queue_count_t efa_rx_queue_count(void *queue);
int efa_rx_descriptor_status(void *queue, uint16_t offset);
int efa_rx_monitor_addr(void *queue, struct rte_power_monitor_cond *cond);
int efa_rx_intr_enable(struct rte_eth_dev *dev, uint16_t id);
int efa_rx_intr_disable(struct rte_eth_dev *dev, uint16_t id);
/* Give every queue its descriptors, if the application has asked for Rx interrupts. */
int efa_rx_intr_init(struct rte_eth_dev *dev);
void efa_rx_intr_fini(struct rte_eth_dev *dev);

/* efa_rxq.c */

int efa_rx_queue_setup(struct rte_eth_dev *dev, uint16_t id, uint16_t nb_desc, unsigned int socket,
		       const struct rte_eth_rxconf *conf, struct rte_mempool *pool);
void efa_rx_queue_release(struct rte_eth_dev *dev, uint16_t id);
void efa_rx_queue_info(struct rte_eth_dev *dev, uint16_t id, struct rte_eth_rxq_info *info);
/* These need the port's lock. */
/* Whether the queue can take this MTU; logs why not. */
int efa_rxq_check_mtu(const struct efa_rxq *rxq, uint16_t mtu);
int efa_rxq_publish_rss(struct efa_rxq *rxq);
/* And these efa_control_announce() after them. Withdraw the grants before a stop. */
int efa_rxq_start(struct efa_rxq *rxq);
void efa_rxq_stop(struct efa_rxq *rxq);

/* Whether a burst has work that no new completion will announce. */
static inline bool
efa_rxq_has_backlog(const struct efa_rxq *rxq)
{
	return rxq->order.nb_ready != 0 || rxq->order.nb_held != 0 || rxq->starved ||
	       rxq->closing_streams;
}

/* Make a buffer fresh from the pool into a segment. */
static __rte_always_inline void
efa_rx_mbuf_init(struct rte_mbuf *mbuf, struct efa_mbuf_start start, uint16_t length)
{
	RTE_BUILD_BUG_ON(offsetof(struct rte_mbuf, ol_flags) !=
			 offsetof(struct rte_mbuf, data_off) + sizeof(start.rearm_data));
	memcpy(RTE_PTR_ADD(mbuf, offsetof(struct rte_mbuf, data_off)), &start, sizeof(start));
	mbuf->packet_type = RTE_PTYPE_UNKNOWN;
	mbuf->pkt_len = length;
	mbuf->data_len = length;
}

#endif /* EFA_RX_H */
