/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_RXQ_H
#define EFA_RXQ_H

/* An Rx queue, as the control path sees it. */

#include "efa_queue.h"

/* In DPDK's memory, where a secondary process reads its settings. */
struct efa_rxq_ctrl {
	struct efa_queue base;
	struct rte_eth_rxconf conf;
	bool lack_reported; /* that it has no overflow buffers */
	bool keeps_vlan;    /* stripping has been turned off for this queue alone */

	/* For efa_grant.c, under the port's lock. */
	LIST_HEAD(, efa_rx_stream) live_streams, retired_streams;
	uint64_t nb_grants;
	uint16_t last_tag;
	bool has_refused;

	/* For efa_reading.c, under the port's lock. */
	uint64_t progress; /* a number that changes whenever a burst gets on */
	uint64_t looked_ms;
	uint64_t idle_since_ms;
	bool has_unread;    /* since idle_since_ms */
	bool lacks_buffers; /* at the last visit; that counts as having unread frames */

	struct efa_rxq rxq __rte_cache_aligned;
};

/* efa_rxq.c */

int efa_rxq_setup(struct efa_port *port, uint16_t id, uint16_t nb_desc, int socket,
		  const struct rte_eth_rxconf *conf, struct rte_mempool *pool);
/* Does nothing if the queue is not set up. */
void efa_rxq_release(struct rte_eth_dev *dev, uint16_t id);

/* Whether the queue can take this MTU; logs why not. */
int efa_rxq_check_mtu(const struct efa_rxq_ctrl *ctrl, uint16_t mtu);
int efa_rxq_publish_rss(struct efa_rxq_ctrl *ctrl);
/* Tell the lcore of a change in the queue's or the port's offloads. It needs the port's lock. */
void efa_rxq_publish_offloads(struct efa_rxq_ctrl *ctrl);
/* These take the locks, and need efa_commit() after them. ctrl may be NULL for a stop. */
int efa_rxq_start(struct efa_rxq_ctrl *ctrl);
void efa_rxq_stop(struct efa_rxq_ctrl *ctrl);

/* The port's offloads may have changed since the set-up. */
static inline uint64_t
efa_rxq_offloads(const struct efa_rxq_ctrl *ctrl, const struct rte_eth_dev_data *data)
{
	return (ctrl->conf.offloads | data->dev_conf.rxmode.offloads) &
	       ~(ctrl->keeps_vlan ? RTE_ETH_RX_OFFLOAD_VLAN_STRIP : 0);
}

static inline uint32_t
efa_rxq_segments_for(const struct efa_rxq *rxq, uint16_t mtu)
{
	return ((uint32_t)mtu + RTE_ETHER_HDR_LEN + rxq->buffer_size - 1) / rxq->buffer_size;
}

/* efa_rx_intr.c */

int efa_rx_intr_enable(struct rte_eth_dev *dev, uint16_t id);
int efa_rx_intr_disable(struct rte_eth_dev *dev, uint16_t id);
/* These need the queue's gate, and do nothing unless its interrupt is enabled. */
/* End the application's sleep. */
void efa_rx_intr_raise(const struct efa_rxq_ctrl *ctrl);
/* The queue has started again, with a new ring. */
void efa_rx_intr_resume(struct efa_rxq_ctrl *ctrl);
/* Give every queue its descriptors, if the application has asked for Rx interrupts. */
int efa_rx_intr_init(struct rte_eth_dev *dev);
void efa_rx_intr_fini(struct rte_eth_dev *dev);

#endif /* EFA_RXQ_H */
