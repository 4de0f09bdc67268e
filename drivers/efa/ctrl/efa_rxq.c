/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* An Rx queue's life: set-up, start, stop and release. */

#include <rte_malloc.h>

#include "efa_counter_ctrl.h"
#include "efa_grant.h"
#include "efa_toeplitz.h"
#include "hw/efa_ring.h"
#include "hw/efa_shm.h"

/* Frames held for reordering leave the others that use their pool two bursts. */
#define MAX_POOL_FLOOR 64u
/* With default mbufs, the room of such a ring is 28 MB. */
#define MAX_DEPTH_WITH_ROOM 4096
/* A pack's index must lie in its mbuf. */
#define MIN_PACK_BUFFER 256

void
efa_rxq_publish_offloads(struct efa_rxq_ctrl *ctrl)
{
	const struct efa_port *port = ctrl->base.port;
	const uint64_t offloads = efa_rxq_offloads(ctrl, efa_dev_of(port)->data);
	const bool hashes =
		(offloads & RTE_ETH_RX_OFFLOAD_RSS_HASH) != 0 && port->shared->rss.types != 0;

	EFA_STORE(
		&ctrl->rxq.offloads,
		(hashes ? EFA_RX_HASH : 0) | (efa_wants_ptypes(port, offloads) ? EFA_RX_PTYPE : 0) |
			((offloads & RTE_ETH_RX_OFFLOAD_VLAN_STRIP) != 0 ? EFA_RX_VLAN_STRIP : 0) |
			((offloads & RTE_ETH_RX_OFFLOAD_IPV4_CKSUM) != 0 ? EFA_RX_IPV4_CKSUM : 0) |
			((offloads & RTE_ETH_RX_OFFLOAD_TCP_CKSUM) != 0 ? EFA_RX_TCP_CKSUM : 0) |
			((offloads & RTE_ETH_RX_OFFLOAD_UDP_CKSUM) != 0 ? EFA_RX_UDP_CKSUM : 0));
}

/* An MTU that needs chains gets them unasked, as on ixgbe. DPDK's examples count on that. */
int
efa_rxq_check_mtu(const struct efa_rxq_ctrl *ctrl, uint16_t mtu)
{
	const struct efa_port *port = ctrl->base.port;
	const struct efa_rxq *rxq = &ctrl->rxq;
	bool scatter = port->shared->attr.max_recv_sge > 1;
	/* A chain leaves the ring at least four requests. */
	uint32_t max_segs = scatter ? rxq->nb_desc / 4u : 1;
	uint32_t frame_size = (uint32_t)mtu + RTE_ETHER_HDR_LEN;

	if (efa_rxq_segments_for(rxq, mtu) > max_segs) {
		EFA_LOG(ERR, port->name,
			"MTU %u does not fit the mbufs of Rx queue %u: it needs an mbuf size of "
			"%u with headroom, not %u%s",
			mtu, ctrl->base.id,
			(frame_size + max_segs - 1) / max_segs + RTE_PKTMBUF_HEADROOM,
			rxq->buffer_size + RTE_PKTMBUF_HEADROOM,
			scatter ? ", or a larger ring" : "");
		return -EINVAL;
	}
	if (efa_queue_is_started(ctrl) && frame_size > rxq->max_frame) {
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
	efa_rxq_publish_offloads(ctrl);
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
	dev->data->rx_queues[id] = NULL;
	rte_free(ctrl);
}

static void
efa_rxq_free_rss(struct efa_table_version *version)
{
	struct efa_rx_rss *rss = container_of(version, struct efa_rx_rss, version);

	efa_toeplitz_put(rss->toeplitz);
	efa_shm_free(rss, sizeof(*rss));
}

int
efa_rxq_publish_rss(struct efa_rxq_ctrl *ctrl)
{
	const struct efa_port *port = ctrl->base.port;
	struct efa_rx_rss *copy;

	if ((efa_rxq_offloads(ctrl, efa_dev_of(port)->data) & RTE_ETH_RX_OFFLOAD_RSS_HASH) == 0)
		return 0;
	copy = efa_shm_alloc(sizeof(*copy));
	if (copy != NULL)
		copy->toeplitz = efa_toeplitz_get(port->shared->rss.key);
	if (copy == NULL || copy->toeplitz == NULL) {
		efa_shm_free(copy, sizeof(*copy));
		EFA_LOG(ERR, port->name, "no memory for the RSS key of Rx queue %u", ctrl->base.id);
		return -ENOMEM;
	}
	copy->types = port->shared->rss.types;
	efa_table_publish(&ctrl->rxq.rss_table, &copy->version, efa_rxq_free_rss);
	return 0;
}

/* Give each request what its mbuf lacks of a whole message. */
static int
efa_rxq_open_room(struct efa_rxq_ctrl *ctrl, bool is_needed)
{
	const struct efa_port *port = ctrl->base.port;
	struct efa_rxq *rxq = &ctrl->rxq;
	uint16_t rest = (uint16_t)(port->shared->attr.max_msg_size - rxq->buffer_size);
	size_t size = (size_t)rxq->depth * RTE_CACHE_LINE_ROUNDUP(rest);
	int ret = -ENOMEM;

	if (2 * rte_align32pow2(rxq->depth) > port->shared->attr.max_rq_descs)
		ret = -E2BIG;
	else if (is_needed || efa_room_is_affordable(port->adapter, size))
		ret = efa_room_open(&rxq->room, port->adapter, size, EFA_MR_LOCAL_WRITE);
	if (ret == 0)
		rxq->room_per_request = rest;
	else if (is_needed)
		efa_mr_log_failure(port->adapter, NULL, size, ret);
	return ret;
}

/* Why a queue whose mbufs are smaller than a message has no room; NULL if it has one now. */
static const char *
efa_rxq_try_room(struct efa_rxq_ctrl *ctrl)
{
	const struct efa_port *port = ctrl->base.port;

	if (ctrl->rxq.nb_segs > 1 || port->shared->attr.max_recv_sge == 1)
		return "its requests have no buffer to spare";
	if (port->nb_raw_sources != 0)
		return "the port has raw peers";
	if (ctrl->rxq.depth > MAX_DEPTH_WITH_ROOM)
		return "its ring has over " RTE_STR(MAX_DEPTH_WITH_ROOM) " descriptors";
	if (efa_rxq_open_room(ctrl, false) != 0)
		return "larger ones would pin too much; raise the memlock limit (ulimit -l)";
	return NULL;
}

/* Decide where messages land: in one mbuf, in several, or in one and the room. */
static int
efa_rxq_lay_out_requests(struct efa_rxq_ctrl *ctrl)
{
	const struct efa_port *port = ctrl->base.port;
	const uint32_t max_message = port->shared->attr.max_msg_size;
	struct efa_rxq *rxq = &ctrl->rxq;
	const uint32_t nb_segs = efa_rxq_segments_for(rxq, port->mtu);
	const bool is_short = rxq->buffer_size < max_message;
	const bool takes_packs =
		efa_queue_packs(&ctrl->base) && rxq->buffer_size >= MIN_PACK_BUFFER;
	const bool needs_room = is_short && (nb_segs > port->shared->attr.max_recv_sge ||
					     port->mtu > max_message - RTE_ETHER_HDR_LEN);
	const char *lack = NULL;
	int ret = 0;

	rxq->nb_segs = needs_room || !is_short ? 1 : (uint16_t)nb_segs;
	/* nb_desc counts buffers, and libefa rounds the ring up from requests times segments. */
	rxq->depth =
		nb_segs == 1 ? rxq->nb_desc : (uint16_t)rte_align32prevpow2(rxq->nb_desc / nb_segs);
	rxq->max_frame =
		(uint16_t)RTE_MIN(nb_segs * rxq->buffer_size,
				  rxq->nb_segs == 1 ? efa_max_vlan_frame(port) : max_message);
	rxq->room_per_request = 0;
	if (needs_room)
		ret = efa_rxq_open_room(ctrl, true);
	else if (is_short && takes_packs)
		lack = efa_rxq_try_room(ctrl);
	rxq->max_pack = takes_packs ? (uint16_t)RTE_MIN(rxq->buffer_size + rxq->room_per_request,
							EFA_PACK_MAX_SIZE) :
				      0;
	if (lack != NULL && !ctrl->lack_reported)
		EFA_LOG(NOTICE, port->name, "Rx queue %u takes packs of only %u bytes: %s",
			ctrl->base.id, rxq->max_pack, lack);
	ctrl->lack_reported |= lack != NULL;
	return ret;
}

/* Work out what depends on settings that may have changed since the set-up. */
static void
efa_rxq_prepare(struct efa_rxq_ctrl *ctrl)
{
	const struct efa_port *port = ctrl->base.port;
	struct efa_rxq *rxq = &ctrl->rxq;

	rxq->rx_free_thresh = RTE_MIN((uint32_t)ctrl->conf.rx_free_thresh, rxq->depth / 2u);
	memset(rxq->buffers, 0, rxq->nb_desc * sizeof(struct rte_mbuf *));
	for (uint16_t id = 0; id < rxq->depth; id++)
		rxq->empty_ids[id] = id;
	rxq->nb_empty = rxq->depth;
	rxq->last_mr = (struct efa_mr_range){0};
	rxq->order.max_halves = rxq->depth - 1u;
	rxq->order.peer_id_offset = port->peer_id_offset;
	rxq->force_slow_path = rxq->nb_segs > 1 || port->peer_id_offset >= 0;
	if (efa_rxq_segments_for(rxq, port->mtu) > 1)
		efa_dev_of(port)->data->scattered_rx = 1;
	rxq->settled_at = 0;
	rxq->avx2 = efa_may_use_avx2();
}

/*
 * A process has died in a burst, so any mbuf here may also be the pool's or the application's.
 * Forget them all. Returns how many frames were unread, but for those that count as ready.
 */
static uint32_t
efa_rxq_forget_mbufs(struct efa_rxq *rxq)
{
	struct efa_reorder *order = &rxq->order;
	const uint32_t count = efa_rx_queue_count(rxq) - order->nb_ready + order->nb_held;

	for (size_t id = 1; id < EFA_MAX_STREAMS; id++)
		if (order->grants[id].state != EFA_GRANT_NONE)
			efa_reorder_owe_gap(order, id);
	efa_qp_destroy(&rxq->qp);
	memset(rxq->buffers, 0, rxq->nb_desc * sizeof(struct rte_mbuf *));
	memset(order->held, 0, sizeof(order->held));
	memset(order->streams, 0, sizeof(order->streams));
	order->ready = NULL;
	order->halves = NULL;
	order->nb_losses = 0;
	rxq->nb_empty = 0;
	rxq->unpack.nb_left = 0;
	return count;
}

/* Take what has arrived, and return every buffer. Returns how many frames were unread. */
static uint32_t
efa_rxq_tear_down(struct efa_rxq_ctrl *ctrl)
{
	const struct efa_adapter *hw = ctrl->base.port->adapter;
	struct efa_rxq *rxq = &ctrl->rxq;
	struct efa_cq *cq = &rxq->qp.cq;
	uint32_t count, nb_forgotten = 0;

	efa_qp_halt(&rxq->qp);
	if (ctrl->base.is_torn)
		nb_forgotten = efa_rxq_forget_mbufs(rxq);
	ctrl->base.is_torn = false;
	for (; (count = efa_cq_ready(cq, 1)) != 0; efa_cq_consume(cq, count))
		if (efa_cqe_status(cq->next->ctrl) != EFA_STATUS_FLUSHED)
			efa_rx_slow(rxq, cq->next, count);
	efa_rx_take_losses(rxq);
	efa_qp_destroy(&rxq->qp);
	efa_rx_unpack_abandon(rxq);
	efa_room_close(&rxq->room, hw);

	for (uint32_t i = 0; i < rxq->nb_empty; i++)
		rxq->buffers[(size_t)rxq->empty_ids[i] * rxq->nb_segs] = NULL;
	for (uint32_t i = 0; i < rxq->nb_desc; i++)
		if (rxq->buffers[i] != NULL)
			rte_mbuf_raw_free(rxq->buffers[i]);
	rxq->nb_empty = rxq->depth;
	rxq->nb_lent = 0;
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
	return nb_forgotten + efa_reorder_reset(&rxq->order);
}

static void
efa_rxq_bind_counter(struct efa_rxq_ctrl *ctrl)
{
	struct efa_counter *counter = efa_queue_counter(&ctrl->base, RTE_PMD_EFA_COUNT_RECV);
	struct efa_rxq *rxq = &ctrl->rxq;

	rxq->counter = counter;
	rxq->software_counter = efa_counter_if_software(counter);
	if (counter == &ctrl->base.own->base && efa_counter_is_hardware(counter))
		rxq->own_hardware_counter = counter;
	rxq->counter_at_start = efa_counter_device_total(counter);
}

static int
efa_rxq_create_qp(struct efa_rxq_ctrl *ctrl)
{
	struct efa_port *port = ctrl->base.port;
	const struct efa_cq_events *events = &port->rx_intr[ctrl->base.id].events;
	struct efa_qp_conf conf = efa_queue_qp_conf(&ctrl->base);
	struct efa_rxq *rxq = &ctrl->rxq;
	int ret;

	conf.recv_depth = rte_align32pow2(RTE_MAX(rxq->depth, (uint16_t)EFA_MIN_DESC));
	conf.recv_sge = rxq->nb_segs + (rxq->room.base != NULL);
	conf.want_src_gid = port->nb_raw_sources != 0 && port->shared->attr.cq_src_gid;
	conf.events = events->channel != NULL ? events : NULL;
	ret = efa_queue_create_qp(&ctrl->base, &conf);
	if (ret == 0)
		efa_rxq_bind_counter(ctrl);
	return ret;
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
	ret = efa_rxq_lay_out_requests(ctrl);
	efa_rxq_prepare(ctrl);
	if (ret == 0)
		ret = efa_rxq_publish_rss(ctrl);
	if (ret == 0)
		ret = efa_rxq_create_qp(ctrl);
	if (ret == 0)
		efa_rx_refill(rxq);
	/* A frame that is joined takes further mbufs while its first is out of the ring. */
	if (rxq->starved ||
	    (ret == 0 && rxq->nb_segs == 1 &&
	     rte_mempool_avail_count(rxq->pool) + 1 < efa_rxq_segments_for(rxq, port->mtu))) {
		EFA_LOG(ERR, port->name,
			"pool %s cannot fill the %u descriptors of Rx queue %u; use a larger pool or "
			"a smaller ring",
			rxq->pool->name, rxq->nb_desc, ctrl->base.id);
		ret = -ENOMEM;
	}
	if (ret != 0) {
		efa_rxq_tear_down(ctrl);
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
	efa_stat_add(&ctrl->rxq.stats->drop_stopped, efa_rxq_tear_down(ctrl));
	efa_device_unlock(port);
}
