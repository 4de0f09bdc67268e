/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* An Rx queue's life: set-up, start, stop and release. */

#include <stdlib.h>

#include <rte_malloc.h>

#include "efa_counter_ctrl.h"
#include "efa_grant.h"
#include "hw/efa_ring.h"

/* Frames held for reordering leave the others that use their pool two bursts. */
#define MAX_POOL_FLOOR 64u

/* The port's offloads may have been configured anew since the set-up. */
static bool
efa_rxq_has_offload(const struct efa_rxq_ctrl *ctrl, uint64_t offload)
{
	const struct rte_eth_dev_data *data = efa_dev_of(ctrl->base.port)->data;

	return ((ctrl->conf.offloads | data->dev_conf.rxmode.offloads) & offload) != 0;
}

int
efa_rxq_check_mtu(const struct efa_rxq_ctrl *ctrl, uint16_t mtu)
{
	const struct efa_port *port = ctrl->base.port;
	const struct efa_rxq *rxq = &ctrl->rxq;
	bool scatter = efa_rxq_has_offload(ctrl, RTE_ETH_RX_OFFLOAD_SCATTER);
	uint32_t max_segs = scatter ? port->shared->attr.max_recv_sge : 1;
	uint32_t frame_size = (uint32_t)mtu + RTE_ETHER_HDR_LEN;

	if (efa_rxq_segments_for(rxq, mtu) > max_segs) {
		EFA_LOG(ERR, port->name,
			"MTU %u does not fit the mbufs of Rx queue %u: it needs an mbuf size of "
			"%u with headroom, not %u%s",
			mtu, ctrl->base.id,
			(frame_size + max_segs - 1) / max_segs + RTE_PKTMBUF_HEADROOM,
			rxq->buffer_size + RTE_PKTMBUF_HEADROOM,
			scatter ? ", even with scattered Rx" : ", or scattered Rx");
		return -EINVAL;
	}
	if (efa_queue_is_started(ctrl) && efa_rxq_segments_for(rxq, mtu) > rxq->nb_segs) {
		EFA_LOG(ERR, port->name,
			"MTU %u needs more segments than Rx queue %u was started with; stop it first",
			mtu, ctrl->base.id);
		return -EBUSY;
	}
	return 0;
}

static struct efa_mbuf_initializer
efa_rxq_mbuf_initializer(uint16_t port_id, struct rte_mempool *pool)
{
	struct rte_mbuf mbuf = {.data_off = RTE_PKTMBUF_HEADROOM, .nb_segs = 1, .port = port_id};
	struct efa_mbuf_initializer initializer;

	rte_mbuf_refcnt_set(&mbuf, 1);
	if (efa_pool_has_pinned_buffers(pool))
		mbuf.ol_flags = RTE_MBUF_F_EXTERNAL;
	memcpy(&initializer, RTE_PTR_ADD(&mbuf, offsetof(struct rte_mbuf, data_off)),
	       sizeof(initializer));
	return initializer;
}

static struct efa_rxq_ctrl *
efa_rxq_alloc(struct efa_port *port, uint16_t id, uint16_t nb_desc, struct rte_mempool *pool,
	      int socket)
{
	size_t per_desc = sizeof(struct rte_mbuf *) + sizeof(uint16_t);
	struct efa_rxq_ctrl *ctrl = rte_zmalloc_socket(
		"efa_rxq", sizeof(*ctrl) + nb_desc * per_desc, RTE_CACHE_LINE_SIZE, socket);
	struct efa_rxq *rxq;

	if (ctrl == NULL)
		return NULL;
	rxq = &ctrl->rxq;
	ctrl->base = (struct efa_queue){.port = port,
					.qp = &rxq->qp,
					.type = RTE_PMD_EFA_QUEUE_RX,
					.id = id,
					.own_ops = RTE_PMD_EFA_COUNT_RECV};
	efa_qp_init(&rxq->qp);
	rxq->buffers = (void *)(ctrl + 1);
	rxq->empty_ids = (void *)(rxq->buffers + nb_desc);
	rxq->nb_desc = nb_desc;
	rxq->pool = pool;
	rxq->buffer_size = rte_pktmbuf_data_room_size(pool) - RTE_PKTMBUF_HEADROOM;
	rxq->mbuf_initializer = efa_rxq_mbuf_initializer(port->id, pool);
	rxq->direct = port->shared->direct;
	rxq->filter = &port->shared->filter;
	rxq->raw_sources = port->raw_sources;
	rxq->nb_raw_sources = port->nb_raw_sources;
	rxq->timeout_ms = port->args.peer_timeout_ms;
	rxq->stats = &port->shared->rx_stats[id];
	rxq->bytes = rxq->stats->bytes;
	rxq->pool_floor = RTE_MIN(pool->size / 8, MAX_POOL_FLOOR);
	rxq->order.stats = rxq->stats;
	rxq->order.filter = rxq->filter;
	rxq->order.gap_flag = port->gap_flag;
	rxq->order.gaps_owed = port->gaps_owed[id];
	efa_reorder_reset(&rxq->order);
	return ctrl;
}

int
efa_rxq_setup(struct efa_port *port, uint16_t id, uint16_t nb_desc, int socket,
	      const struct rte_eth_rxconf *conf, struct rte_mempool *pool)
{
	struct efa_rxq_ctrl *ctrl = efa_rxq_alloc(port, id, nb_desc, pool, socket);
	struct rte_eth_dev_data *data = efa_dev_of(port)->data;
	int ret;

	if (ctrl == NULL) {
		EFA_LOG(ERR, port->name, "no memory for Rx queue %u; give DPDK more on socket %d",
			id, socket);
		return -ENOMEM;
	}
	ctrl->conf = *conf;
	if (conf->rx_free_thresh == 0)
		ctrl->conf.rx_free_thresh = EFA_DEFAULT_FREE_THRESH;

	ret = efa_rxq_check_mtu(ctrl, data->mtu);
	if (ret == 0)
		ret = efa_mr_cache_add_pool(&port->adapter->mrs, pool, &ctrl->rxq.pool_mr);
	if (ret != 0) {
		rte_free(ctrl);
		return ret;
	}
	efa_device_lock(port);
	efa_queue_init(&ctrl->base);
	efa_port_lock(port);
	port->rx[id] = ctrl;
	efa_port_unlock(port);
	efa_device_unlock(port);
	data->rx_queues[id] = &ctrl->rxq;
	return 0;
}

void
efa_rxq_release(struct rte_eth_dev *dev, uint16_t id)
{
	struct efa_port *port = efa_port_of(dev);
	struct efa_rxq_ctrl *ctrl = port->rx[id];

	if (ctrl == NULL)
		return;
	efa_rxq_stop(ctrl);
	efa_device_lock(port);
	efa_port_lock(port);
	EFA_FOREACH_PEER(peer, &port->peers)
		peer->totals.rx_frames += ctrl->rxq.order.peer_frames[peer->id];
	port->rx[id] = NULL;
	efa_port_unlock(port);
	efa_counter_close(ctrl->base.own);
	efa_device_unlock(port);
	rte_free(ctrl);
	dev->data->rx_queues[id] = NULL;
}

static void
efa_rxq_free_rss(struct efa_table_version *version)
{
	free(container_of(version, struct efa_rx_rss, version));
}

int
efa_rxq_publish_rss(struct efa_rxq_ctrl *ctrl)
{
	const struct efa_port *port = ctrl->base.port;
	struct efa_rx_rss *copy;

	if (!efa_rxq_has_offload(ctrl, RTE_ETH_RX_OFFLOAD_RSS_HASH))
		return 0;
	copy = malloc(sizeof(*copy));
	if (copy == NULL) {
		EFA_LOG(ERR, port->name, "no memory for the RSS key of Rx queue %u", ctrl->base.id);
		return -ENOMEM;
	}
	copy->rss = port->shared->rss;
	efa_table_publish(&ctrl->rxq.rss_table, &copy->version, efa_rxq_free_rss);
	return 0;
}

/* Work out what depends on settings that may have changed since the set-up. */
static void
efa_rxq_prepare(struct efa_rxq_ctrl *ctrl)
{
	struct efa_counter *counter = efa_queue_counter(&ctrl->base, RTE_PMD_EFA_COUNT_RECV);
	const struct efa_port *port = ctrl->base.port;
	struct efa_rxq *rxq = &ctrl->rxq;

	rxq->nb_segs = (uint16_t)efa_rxq_segments_for(rxq, port->mtu);
	/* nb_desc counts buffers, and libefa rounds the ring up from requests times segments. */
	rxq->depth = rxq->nb_segs == 1 ? rxq->nb_desc :
					 (uint16_t)rte_align32prevpow2(rxq->nb_desc / rxq->nb_segs);
	rxq->rx_free_thresh = RTE_MIN((uint32_t)ctrl->conf.rx_free_thresh, rxq->depth / 2u);
	memset(rxq->buffers, 0, rxq->nb_desc * sizeof(struct rte_mbuf *));
	for (uint16_t id = 0; id < rxq->depth; id++)
		rxq->empty_ids[id] = id;
	rxq->nb_empty = rxq->depth;
	rxq->last_mr = (struct efa_mr_range){0};
	rxq->order.peer_id_offset = port->peer_id_offset;
	rxq->force_slow_path = rxq->nb_segs > 1 || port->peer_id_offset >= 0;
	rxq->receive = efa_rxq_has_offload(ctrl, RTE_ETH_RX_OFFLOAD_RSS_HASH) ?
			       efa_rx_receive_hash :
			       efa_rx_receive;
	rxq->software_counter = efa_counter_if_software(counter);
	if (counter == &ctrl->base.own->base && efa_counter_is_hardware(counter))
		rxq->own_hardware_counter = counter;
	rxq->counter_at_start = efa_counter_device_total(counter);
	rxq->settled_at = 0;
}

/* Take what has arrived, and return every buffer. Returns how many frames were unread. */
static uint32_t
efa_rxq_tear_down(struct efa_rxq *rxq)
{
	struct efa_cq *cq = &rxq->qp.cq;
	uint32_t count;

	efa_qp_halt(&rxq->qp);
	for (; (count = efa_cq_ready(cq, 1)) != 0; efa_cq_consume(cq, count))
		if (efa_cqe_status(cq->next->ctrl) != EFA_STATUS_FLUSHED)
			efa_rx_slow(rxq, cq->next, count);
	efa_qp_destroy(&rxq->qp);

	for (uint32_t i = 0; i < rxq->nb_empty; i++)
		rxq->buffers[(size_t)rxq->empty_ids[i] * rxq->nb_segs] = NULL;
	for (uint32_t i = 0; i < rxq->nb_desc; i++)
		if (rxq->buffers[i] != NULL)
			rte_mbuf_raw_free(rxq->buffers[i]);
	rxq->nb_empty = rxq->depth;
	efa_table_clear(&rxq->rss_table, efa_rxq_free_rss);
	rxq->software_counter = NULL;
	rxq->own_hardware_counter = NULL;
	rxq->work_pending = false;
	rxq->update_pending = false;
	rxq->starved = false;
	rxq->failed = false;
	rxq->has_update = false;
	rxq->revoked = false;
	rxq->cramped = false;
	rxq->losses.consumed = rxq->losses.produced;
	return efa_reorder_reset(&rxq->order);
}

static int
efa_rxq_create_qp(struct efa_rxq_ctrl *ctrl)
{
	struct efa_port *port = ctrl->base.port;
	const struct efa_cq_events *events = &port->rx_intr[ctrl->base.id].events;
	struct efa_qp_conf conf = efa_queue_qp_conf(&ctrl->base);
	struct efa_rxq *rxq = &ctrl->rxq;

	conf.recv_depth = rte_align32pow2(RTE_MAX(rxq->depth, (uint16_t)EFA_MIN_DESC));
	conf.recv_sge = rxq->nb_segs;
	conf.want_src_gid = port->nb_raw_sources != 0 && port->shared->attr.cq_src_gid;
	conf.events = events->channel != NULL ? events : NULL;
	return efa_qp_create(&rxq->qp, port->adapter, &conf);
}

int
efa_rxq_start(struct efa_rxq_ctrl *ctrl)
{
	struct efa_port *port = ctrl->base.port;
	struct efa_rxq *rxq = &ctrl->rxq;
	int ret = efa_rxq_check_mtu(ctrl, port->mtu);

	/* The pool's memory may have been unmapped and mapped again since the set-up. */
	if (ret == 0)
		ret = efa_mr_cache_add_pool(&port->adapter->mrs, rxq->pool, &rxq->pool_mr);
	if (ret != 0)
		return ret;
	efa_device_lock(port);
	efa_rxq_prepare(ctrl);
	ret = efa_rxq_publish_rss(ctrl);
	if (ret == 0)
		ret = efa_rxq_create_qp(ctrl);
	if (ret == 0)
		efa_rx_refill(rxq);
	if (rxq->starved) {
		EFA_LOG(ERR, port->name,
			"pool %s cannot fill the %u descriptors of Rx queue %u; use a larger pool or "
			"a smaller ring",
			rxq->pool->name, rxq->nb_desc, ctrl->base.id);
		ret = -ENOMEM;
	}
	if (ret != 0) {
		efa_rxq_tear_down(rxq);
	} else {
		efa_port_lock(port);
		efa_queue_set_state(&ctrl->base, EFA_QUEUE_STARTED);
		efa_grants_begin(ctrl);
		efa_port_unlock(port);
	}
	efa_device_unlock(port);
	return ret;
}

void
efa_rxq_stop(struct efa_rxq_ctrl *ctrl)
{
	struct efa_port *port;

	if (!efa_queue_is_started(ctrl))
		return;
	port = ctrl->base.port;
	efa_device_lock(port);
	efa_port_lock(port);
	efa_grants_withdraw(ctrl);
	efa_queue_set_state(&ctrl->base, EFA_QUEUE_STOPPED);
	efa_port_unlock(port);
	efa_stat_add(&ctrl->rxq.stats->drop_stopped, efa_rxq_tear_down(&ctrl->rxq));
	efa_device_unlock(port);
}
