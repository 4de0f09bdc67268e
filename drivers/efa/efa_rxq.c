/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* An Rx queue's life: set-up, start, stop and release. */

#include <stdlib.h>

#include <rte_malloc.h>

#include "efa_grant.h"
#include "efa_rx.h"
#include "hw/efa_ring.h"

static bool
may_scatter(const struct efa_rxq *rxq)
{
	uint64_t offloads =
		rxq->conf.offloads | efa_dev_of(rxq->port)->data->dev_conf.rxmode.offloads;

	return (offloads & RTE_ETH_RX_OFFLOAD_SCATTER) != 0;
}

static uint32_t
segments_for(const struct efa_rxq *rxq, uint16_t mtu)
{
	return ((uint32_t)mtu + RTE_ETHER_HDR_LEN + rxq->buffer_size - 1) / rxq->buffer_size;
}

int
efa_rxq_check_mtu(const struct efa_rxq *rxq, uint16_t mtu)
{
	const struct efa_port *port = rxq->port;
	uint32_t max_segs = may_scatter(rxq) ? port->hw.attr.max_recv_sge : 1;
	uint32_t frame_size = (uint32_t)mtu + RTE_ETHER_HDR_LEN;

	if (segments_for(rxq, mtu) > max_segs) {
		EFA_LOG(ERR, port->name,
			"MTU %u does not fit the mbufs of Rx queue %u: it needs an mbuf size of "
			"%u with headroom, not %u%s",
			mtu, rxq->id, (frame_size + max_segs - 1) / max_segs + RTE_PKTMBUF_HEADROOM,
			rxq->buffer_size + RTE_PKTMBUF_HEADROOM,
			may_scatter(rxq) ? ", even with scattered Rx" : ", or scattered Rx");
		return -EINVAL;
	}
	if (port->rx[rxq->id].counters.started && segments_for(rxq, mtu) > rxq->nb_segs) {
		EFA_LOG(ERR, port->name,
			"MTU %u needs more segments than Rx queue %u was started with; stop it first",
			mtu, rxq->id);
		return -EBUSY;
	}
	return 0;
}

static struct efa_mbuf_start
make_mbuf_start(const struct efa_rxq *rxq)
{
	struct rte_mbuf mbuf = {
		.data_off = RTE_PKTMBUF_HEADROOM, .nb_segs = 1, .port = rxq->port->id};
	struct efa_mbuf_start start;

	rte_mbuf_refcnt_set(&mbuf, 1);
	if (efa_pool_has_pinned_buffers(rxq->pool))
		mbuf.ol_flags = RTE_MBUF_F_EXTERNAL;
	memcpy(&start, RTE_PTR_ADD(&mbuf, offsetof(struct rte_mbuf, data_off)), sizeof(start));
	return start;
}

static struct efa_rxq *
rxq_alloc(struct efa_port *port, uint16_t id, uint16_t nb_desc, struct rte_mempool *pool,
	  int socket)
{
	size_t per_desc = sizeof(struct rte_mbuf *) + sizeof(uint16_t);
	struct efa_rxq *rxq = rte_zmalloc_socket("efa_rxq", sizeof(*rxq) + nb_desc * per_desc,
						 RTE_CACHE_LINE_SIZE, socket);

	if (rxq == NULL)
		return NULL;
	efa_qp_init(&rxq->qp);
	rxq->buffers = (void *)(rxq + 1);
	rxq->empty_ids = (void *)(rxq->buffers + nb_desc);
	rxq->port = port;
	rxq->id = id;
	rxq->nb_desc = nb_desc;
	rxq->pool = pool;
	rxq->buffer_size = rte_pktmbuf_data_room_size(pool) - RTE_PKTMBUF_HEADROOM;
	rxq->mbuf_start = make_mbuf_start(rxq);
	rxq->filter = &port->filter;
	rxq->stats = &port->rx[id].stats;
	rxq->bytes = rxq->stats->bytes;
	rxq->order.stats = rxq->stats;
	rxq->order.gap_flag = port->gap_flag;
	efa_rx_order_reset(&rxq->order);
	return rxq;
}

int
efa_rx_queue_setup(struct rte_eth_dev *dev, uint16_t id, uint16_t nb_desc, unsigned int socket,
		   const struct rte_eth_rxconf *conf, struct rte_mempool *pool)
{
	struct efa_port *port = efa_port_of(dev);
	struct efa_rxq *rxq;
	int ret;

	if (conf->rx_free_thresh >= nb_desc) {
		EFA_LOG(ERR, port->name,
			"rx_free_thresh is %u; it must be below the ring's size, %u",
			conf->rx_free_thresh, nb_desc);
		return -EINVAL;
	}
	rxq = rxq_alloc(port, id, nb_desc, pool, (int)socket);
	if (rxq == NULL) {
		EFA_LOG(ERR, port->name, "no memory for Rx queue %u; give DPDK more on socket %d",
			id, (int)socket);
		return -ENOMEM;
	}
	rxq->conf = *conf;
	if (conf->rx_free_thresh == 0)
		rxq->conf.rx_free_thresh = EFA_DEFAULT_FREE_THRESH;

	ret = efa_rxq_check_mtu(rxq, dev->data->mtu);
	/* Pinning a large pool takes seconds, which the heartbeats must not wait for. */
	if (ret == 0)
		ret = efa_mr_cache_add_pool(&port->mrs, pool, &rxq->pool_memory);
	efa_port_lock(port);
	if (ret == 0)
		ret = efa_queue_counters_init(port, &port->rx[id].counters, RTE_PMD_EFA_COUNT_RECV);
	if (ret == 0)
		port->rx[id].queue = rxq;
	efa_port_unlock(port);
	if (ret != 0) {
		rte_free(rxq);
		return ret;
	}
	dev->data->rx_queues[id] = rxq;
	return 0;
}

void
efa_rx_queue_release(struct rte_eth_dev *dev, uint16_t id)
{
	struct efa_port *port = efa_port_of(dev);
	struct efa_rxq *rxq = port->rx[id].queue;

	if (rxq == NULL)
		return;
	efa_port_lock(port);
	efa_rxq_stop(rxq);
	EFA_FOREACH_PEER(peer, &port->peers)
		peer->totals.rx_frames += rxq->order.peer_frames[peer->id];
	efa_queue_counters_fini(&port->rx[id].counters);
	port->rx[id].queue = NULL;
	efa_port_unlock(port);
	rte_free(rxq);
	dev->data->rx_queues[id] = NULL;
}

void
efa_rx_queue_info(struct rte_eth_dev *dev, uint16_t id, struct rte_eth_rxq_info *info)
{
	const struct efa_rxq *rxq = dev->data->rx_queues[id];

	info->mp = rxq->pool;
	info->nb_desc = rxq->nb_desc;
	info->rx_buf_size = rxq->buffer_size;
	info->scattered_rx = segments_for(rxq, dev->data->mtu) > 1;
	info->conf = rxq->conf;
	info->conf.offloads |= dev->data->dev_conf.rxmode.offloads;
}

static void
rss_free(struct efa_letter *letter)
{
	free(container_of(letter, struct efa_rx_rss, letter));
}

int
efa_rxq_publish_rss(struct efa_rxq *rxq)
{
	struct efa_rx_rss *copy;

	if (!rxq->wants_hash)
		return 0;
	copy = malloc(sizeof(*copy));
	if (copy == NULL) {
		EFA_LOG(ERR, rxq->port->name, "no memory for the RSS key of Rx queue %u", rxq->id);
		return -ENOMEM;
	}
	copy->rss = rxq->port->rss;
	efa_mailbox_post(&rxq->rss_mailbox, &copy->letter, rss_free);
	return 0;
}

/* Work out what depends on settings that may have changed since the set-up. */
static void
prepare(struct efa_rxq *rxq)
{
	struct efa_port *port = rxq->port;
	const struct rte_eth_dev_data *data = efa_dev_of(port)->data;
	struct efa_queue_counters *counters = &port->rx[rxq->id].counters;
	struct efa_counter *counter = efa_queue_counter(counters, RTE_PMD_EFA_COUNT_RECV);

	rxq->nb_segs = (uint16_t)segments_for(rxq, port->mtu);
	/* nb_desc counts buffers, and libefa rounds the ring up from requests times segments. */
	rxq->depth = rxq->nb_segs == 1 ? rxq->nb_desc :
					 (uint16_t)rte_align32prevpow2(rxq->nb_desc / rxq->nb_segs);
	rxq->refill_level = RTE_MIN((uint32_t)rxq->conf.rx_free_thresh, rxq->depth / 2u);
	memset(rxq->buffers, 0, rxq->nb_desc * sizeof(struct rte_mbuf *));
	for (uint16_t id = 0; id < rxq->depth; id++)
		rxq->empty_ids[id] = id;
	rxq->nb_empty = rxq->depth;
	rxq->memory = (struct efa_mr_range){0};
	rxq->order.peer_id_offset = port->peer_id_offset;
	rxq->careful = rxq->nb_segs > 1 || port->peer_id_offset >= 0;
	rxq->wants_hash = ((rxq->conf.offloads | data->dev_conf.rxmode.offloads) &
			   RTE_ETH_RX_OFFLOAD_RSS_HASH) != 0;
	rxq->software_counter = efa_counter_if_software(counter);
	rxq->own_hardware_counter = counter->is_own && counter->hw != NULL ? counter : NULL;
	rxq->counter_at_start = efa_counter_device_total(counter);
	rxq->settled_at = 0;
}

/* Take what has arrived, and return every buffer. Returns how many frames were unread. */
static uint32_t
tear_down(struct efa_rxq *rxq)
{
	struct efa_cq *cq = &rxq->qp.cq;
	uint32_t count;

	efa_qp_halt(&rxq->qp);
	for (; (count = efa_cq_ready(cq, 1)) != 0; efa_cq_consume(cq, count))
		if (efa_cqe_status(cq->next->head) != EFA_STATUS_FLUSHED)
			efa_rx_general(rxq, cq->next, count);
	efa_qp_destroy(&rxq->qp);

	for (uint32_t i = 0; i < rxq->nb_empty; i++)
		rxq->buffers[(size_t)rxq->empty_ids[i] * rxq->nb_segs] = NULL;
	for (uint32_t i = 0; i < rxq->nb_desc; i++)
		if (rxq->buffers[i] != NULL)
			rte_mbuf_raw_free(rxq->buffers[i]);
	rxq->nb_empty = rxq->depth;
	efa_mailbox_clear(&rxq->rss_mailbox, rss_free);
	rxq->software_counter = NULL;
	rxq->own_hardware_counter = NULL;
	rxq->wants_hash = false;
	rxq->restless = false;
	rxq->poked = false;
	rxq->starved = false;
	rxq->failed = false;
	rxq->closing_streams = false;
	return efa_rx_order_reset(&rxq->order);
}

static int
create_qp(struct efa_rxq *rxq)
{
	struct efa_port *port = rxq->port;
	const struct efa_rx_place *place = &port->rx[rxq->id];
	struct efa_qp_conf conf = efa_port_qp_conf(port, &place->counters);

	conf.recv_depth = rte_align32pow2(RTE_MAX(rxq->depth, (uint16_t)EFA_MIN_DESC));
	conf.recv_sge = rxq->nb_segs;
	conf.want_src_gid = port->nb_raw_sources != 0 && port->hw.attr.cq_src_gid;
	conf.events = place->events.channel != NULL ? &place->events : NULL;
	return efa_qp_create(&rxq->qp, &port->hw, &conf);
}

int
efa_rxq_start(struct efa_rxq *rxq)
{
	struct efa_port *port = rxq->port;
	int ret = efa_rxq_check_mtu(rxq, port->mtu);

	/* The pool's memory may have been unmapped and mapped again since the set-up. */
	if (ret == 0)
		ret = efa_mr_cache_add_pool(&port->mrs, rxq->pool, &rxq->pool_memory);
	if (ret != 0)
		return ret;
	prepare(rxq);
	ret = efa_rxq_publish_rss(rxq);
	if (ret == 0)
		ret = create_qp(rxq);
	if (ret == 0)
		efa_rx_refill(rxq);
	if (rxq->starved) {
		EFA_LOG(ERR, port->name,
			"pool %s cannot fill the %u descriptors of Rx queue %u; use a larger pool or "
			"a smaller ring",
			rxq->pool->name, rxq->nb_desc, rxq->id);
		ret = -ENOMEM;
	}
	if (ret != 0) {
		tear_down(rxq);
		return ret;
	}
	rxq->restless = rxq->qp.shadow != NULL;
	efa_grants_begin(rxq);
	port->rx[rxq->id].counters.started = true;
	efa_dev_of(port)->data->rx_queue_state[rxq->id] = RTE_ETH_QUEUE_STATE_STARTED;
	return 0;
}

void
efa_rxq_stop(struct efa_rxq *rxq)
{
	struct efa_port *port = rxq->port;

	if (!port->rx[rxq->id].counters.started)
		return;
	efa_grants_withdraw(rxq);
	efa_stat_add(&rxq->stats->drop_stopped, tear_down(rxq));
	port->rx[rxq->id].counters.started = false;
	efa_dev_of(port)->data->rx_queue_state[rxq->id] = RTE_ETH_QUEUE_STATE_STOPPED;
}
