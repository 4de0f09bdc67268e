/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* An Rx queue's life: set-up, start, stop and release. */

#include <rte_malloc.h>
#include <rte_mbuf_dyn.h>

#include "efa_counter_ctrl.h"
#include "efa_gate_ctrl.h"
#include "efa_grant.h"
#include "efa_toeplitz.h"
#include "hw/efa_ring.h"
#include "hw/efa_shm.h"

/* With default mbufs, the overflow buffers of such a ring are 28 MB. */
#define MAX_DEPTH_WITH_OVERFLOW 4096
#define MAX_CREDITS_IN_FLIGHT 256u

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
			((offloads & RTE_ETH_RX_OFFLOAD_UDP_CKSUM) != 0 ? EFA_RX_UDP_CKSUM : 0) |
			((offloads & RTE_ETH_RX_OFFLOAD_TIMESTAMP) != 0 ? EFA_RX_TIMESTAMP : 0));
}

static int
efa_rxq_register_timestamp(struct efa_rxq_ctrl *ctrl)
{
	struct efa_rxq *rxq = &ctrl->rxq;

	if ((EFA_LOAD(&rxq->offloads) & EFA_RX_TIMESTAMP) == 0 ||
	    rte_mbuf_dyn_rx_timestamp_register(&rxq->timestamp_offset, &rxq->timestamp_flag) == 0)
		return 0;
	EFA_LOG(ERR, ctrl->base.port->name,
		"mbufs have no space for the timestamps of Rx queue %u; register fewer dynamic "
		"fields and flags",
		ctrl->base.id);
	return -ENOSPC;
}

/* The longest frame that must come in one message, as raw peers send no fragments; or 0. */
static uint32_t
efa_rxq_raw_frame(const struct efa_port *port, uint16_t mtu)
{
	return port->nb_raw_sources != 0 ?
		       RTE_MIN((uint32_t)mtu + RTE_ETHER_HDR_LEN, (uint32_t)efa_max_message(port)) :
		       0;
}

/* An MTU that needs chains gets them unasked, as on ixgbe. DPDK's examples count on that. */
int
efa_rxq_check_mtu(const struct efa_rxq_ctrl *ctrl, uint16_t mtu)
{
	const struct efa_port *port = ctrl->base.port;
	const struct efa_rxq *rxq = &ctrl->rxq;
	const uint32_t nb_segs = efa_rxq_segments_for(rxq, mtu + EFA_MAX_VLAN_BYTES);

	if (!efa_queue_is_started(ctrl))
		return 0;
	if (rxq->pool->size + 1 < rxq->depth + nb_segs) {
		EFA_LOG(ERR, port->name,
			"MTU %u does not fit the mbufs of Rx queue %u: pool %s needs %u more than the "
			"ring; use a larger pool, or larger mbufs",
			mtu, ctrl->base.id, rxq->pool->name, nb_segs - 1);
		return -EINVAL;
	}
	if (efa_rxq_raw_frame(port, mtu) > rxq->max_message) {
		EFA_LOG(ERR, port->name,
			"MTU %u needs longer messages from raw peers than Rx queue %u was started "
			"with; stop it first",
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
	const size_t per_desc =
		sizeof(struct rte_mbuf *) + sizeof(struct efa_rx_message) + sizeof(uint16_t);
	struct efa_rxq_ctrl *ctrl = rte_zmalloc_socket(
		"efa_rxq", sizeof(*ctrl) + sizeof(struct efa_rx_stream) + nb_desc * per_desc,
		RTE_CACHE_LINE_SIZE, socket);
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
	rxq->gate = &port->gates[efa_queue_index(RTE_PMD_EFA_QUEUE_RX, id)];
	rxq->nobody = (void *)(ctrl + 1);
	rxq->mbufs = (void *)(rxq->nobody + 1);
	rxq->messages = (void *)(rxq->mbufs + nb_desc);
	rxq->empty_ids = (void *)(rxq->messages + nb_desc);
	rxq->nb_desc = nb_desc;
	rxq->pool = pool;
	rxq->buffer_size = rte_pktmbuf_data_room_size(pool) - RTE_PKTMBUF_HEADROOM;
	rxq->mbuf_initializer = efa_rxq_mbuf_initializer(port->id, pool);
	rxq->direct = port->shared->direct;
	rxq->filter = &port->shared->filter;
	rxq->raw_sources = port->raw_sources;
	rxq->nb_raw_sources = port->nb_raw_sources;
	rxq->is_ordered = port->args.order;
	rxq->stats = &port->shared->rx_stats[id];
	rxq->bytes = rxq->stats->bytes;
	rxq->gap_flag = port->gap_flag;
	rxq->gaps_owed = port->gaps_owed[id];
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

	ret = efa_mr_cache_add_pool(&port->adapter->mrs, pool, &ctrl->rxq.last_mr);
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
		peer->totals.rx_frames += ctrl->rxq.peer_frames[peer->id];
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

/* Give each request what its mbuf lacks of a message. Returns why not, or NULL. */
static const char *
efa_rxq_add_overflow(struct efa_rxq_ctrl *ctrl, bool is_needed)
{
	const struct efa_port *port = ctrl->base.port;
	const struct efa_adapter_attr *attr = &port->shared->attr;
	struct efa_rxq *rxq = &ctrl->rxq;
	const uint32_t stride =
		RTE_CACHE_LINE_ROUNDUP((uint32_t)efa_max_message(port) - rxq->buffer_size);
	const size_t size = (size_t)rxq->depth * stride;

	if (attr->max_recv_sge == 1 || 2 * rte_align32pow2(rxq->depth) > attr->max_rq_descs)
		return "the device takes no second buffer for each descriptor; use larger mbufs";
	if (!is_needed && rxq->depth > MAX_DEPTH_WITH_OVERFLOW)
		return "its ring has over " RTE_STR(MAX_DEPTH_WITH_OVERFLOW) " descriptors";
	if ((!is_needed && !efa_pinned_is_affordable(size)) ||
	    efa_pinned_alloc(&rxq->overflow, port->adapter, size, EFA_MR_LOCAL_WRITE) != 0)
		return "larger ones would pin too much; raise the memlock limit (ulimit -l)";
	rxq->overflow_stride = stride;
	rxq->max_message = efa_max_message(port);
	return NULL;
}

/* Decide how long a message the queue takes. Longer frames come in fragments. */
static int
efa_rxq_choose_message_size(struct efa_rxq_ctrl *ctrl)
{
	const struct efa_port *port = ctrl->base.port;
	struct efa_rxq *rxq = &ctrl->rxq;
	const bool is_needed = efa_rxq_raw_frame(port, port->mtu) > rxq->buffer_size;
	const char *lack;

	rxq->max_message = RTE_MIN(rxq->buffer_size, efa_max_message(port));
	rxq->overflow_stride = 0;
	if (rxq->max_message == efa_max_message(port) ||
	    (!efa_queue_packs(&ctrl->base) && efa_rxq_segments_for(rxq, port->mtu) == 1))
		return 0;
	lack = efa_rxq_add_overflow(ctrl, is_needed);
	if (lack != NULL && is_needed) {
		EFA_LOG(ERR, port->name,
			"Rx queue %u cannot take messages of MTU %u from raw peers: %s",
			ctrl->base.id, port->mtu, lack);
		return -ENOMEM;
	}
	if (lack != NULL && !ctrl->lack_reported)
		EFA_LOG(NOTICE, port->name, "Rx queue %u takes messages of only %u bytes: %s",
			ctrl->base.id, rxq->max_message, lack);
	ctrl->lack_reported |= lack != NULL;
	return 0;
}

/* Begin with an empty ring and no streams, and with settings that may be newer than the set-up. */
static void
efa_rxq_prepare(struct efa_rxq_ctrl *ctrl)
{
	const struct efa_port *port = ctrl->base.port;
	const struct efa_adapter_attr *attr = &port->shared->attr;
	const uint32_t max_sends = RTE_MIN(attr->max_sq_depth, attr->max_cq_depth / 4);
	struct efa_rxq *rxq = &ctrl->rxq;

	/* Credit's completions share the ring with the requests'. */
	rxq->max_credits_in_flight =
		(uint16_t)rte_align32prevpow2(RTE_MIN(max_sends, MAX_CREDITS_IN_FLIGHT));
	rxq->depth = (uint16_t)RTE_MIN((uint32_t)rxq->nb_desc,
				       attr->max_cq_depth - rxq->max_credits_in_flight);
	rxq->rx_free_thresh = RTE_MIN((uint32_t)ctrl->conf.rx_free_thresh, rxq->depth / 4u);
	rxq->max_frame = (uint32_t)port->mtu + RTE_ETHER_HDR_LEN + (uint32_t)EFA_MAX_VLAN_BYTES;
	rxq->peer_id_offset = port->peer_id_offset;
	rxq->avx2 = efa_may_use_avx2();
	if (efa_rxq_segments_for(rxq, port->mtu) > 1)
		efa_dev_of(port)->data->scattered_rx = 1;

	for (uint16_t id = 0; id < rxq->depth; id++)
		rxq->empty_ids[id] = id;
	rxq->nb_empty = rxq->depth;
	rxq->nb_used = rxq->depth;
	rxq->nb_credits_in_flight = 0;
	rxq->counter_successes = 0;
	rxq->due = NULL;
	rxq->current.stream = NULL;
	rxq->is_ending_streams = false;
	rxq->has_failed = false;
	rxq->nb_retired = 0;
	rxq->ledger = (struct efa_ledger){0};
	*rxq->nobody = (struct efa_rx_stream){.fast_tag = EFA_RX_NOT_FAST};
	for (uint32_t id = 0; id < EFA_MAX_STREAMS; id++)
		rxq->streams[id] = rxq->nobody;
	for (uint32_t bucket = 0; bucket < EFA_RX_HELD_BUCKETS; bucket++)
		rxq->held[bucket] = EFA_RX_NO_REQUEST;
	ctrl->has_unread = false;
}

/* Return every buffer. Returns how many frames were unread. */
static uint32_t
efa_rxq_tear_down(struct efa_rxq_ctrl *ctrl)
{
	struct efa_rxq *rxq = &ctrl->rxq;
	uint32_t nb_unread;

	efa_qp_halt(&rxq->qp);
	/* What a process that died in a burst had taken is lost too, of whichever stream. */
	for (uint32_t id = 1; id < EFA_MAX_STREAMS && ctrl->base.is_torn; id++)
		efa_rx_owe_gap(rxq, rxq->streams[id]);
	ctrl->base.is_torn = false;
	nb_unread = efa_rx_abandon(rxq);
	efa_qp_destroy(&rxq->qp);
	efa_pinned_free(&rxq->overflow, ctrl->base.port->adapter);
	for (uint32_t id = 0; id < rxq->nb_desc; id++) {
		if (rxq->mbufs[id] != NULL)
			rte_mempool_put(rxq->pool, rxq->mbufs[id]);
		rxq->mbufs[id] = NULL;
	}
	efa_table_clear(&rxq->rss_table, efa_rxq_free_rss);
	EFA_STORE(&rxq->has_work, false);
	EFA_STORE(&rxq->has_revoked, false);
	return nb_unread;
}

static int
efa_rxq_create_qp(struct efa_rxq_ctrl *ctrl)
{
	struct efa_port *port = ctrl->base.port;
	const struct efa_cq_events *events = &port->rx_intr[ctrl->base.id].events;
	struct efa_qp_conf conf = efa_queue_qp_conf(&ctrl->base);
	struct efa_rxq *rxq = &ctrl->rxq;
	int ret;

	conf.recv_depth = rte_align32pow2(rxq->depth);
	conf.recv_sge = rxq->overflow_stride != 0 ? 2 : 1;
	conf.send_depth = rxq->max_credits_in_flight;
	conf.max_inline_send = sizeof(uint64_t);
	/* A sender that takes no completions must not keep our sends for ever. */
	conf.rnr_retry = EFA_RNR_RETRY_FEW;
	conf.want_src_gid = port->nb_raw_sources != 0 && port->shared->attr.cq_src_gid;
	conf.events = events->channel != NULL ? events : NULL;
	ret = efa_queue_create_qp(&ctrl->base, &conf);
	rxq->counter = efa_queue_counter(&ctrl->base, RTE_PMD_EFA_COUNT_RECV);
	rxq->device_counts = efa_counter_is_hardware(rxq->counter);
	return ret;
}

int
efa_rxq_start(struct efa_rxq_ctrl *ctrl)
{
	struct efa_port *port = ctrl->base.port;
	struct efa_rxq *rxq = &ctrl->rxq;
	/* The pool's memory may have been unmapped and mapped again since the set-up. */
	int ret = efa_mr_cache_add_pool(&port->adapter->mrs, rxq->pool, &rxq->last_mr);

	if (ret == 0)
		ret = efa_rxq_register_timestamp(ctrl);
	if (ret != 0)
		return ret;
	efa_device_lock(port);
	efa_rxq_prepare(ctrl);
	ret = efa_rxq_choose_message_size(ctrl);
	if (ret == 0)
		ret = efa_rxq_publish_rss(ctrl);
	if (ret == 0)
		ret = efa_rxq_create_qp(ctrl);
	if (ret == 0)
		efa_rx_refill(rxq);
	/* A chain takes further mbufs while its first is out of the ring. */
	if (ret == 0 && (rxq->nb_empty != 0 ||
			 rte_mempool_avail_count(rxq->pool) + 1 <
				 efa_rxq_segments_for(rxq, port->mtu + EFA_MAX_VLAN_BYTES))) {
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
		efa_grants_offer(ctrl);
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
	efa_gate_shut(ctrl->rxq.gate, UINT64_MAX);
	efa_device_lock(port);
	efa_port_lock(port);
	efa_grants_withdraw(ctrl);
	efa_queue_set_state(&ctrl->base, EFA_QUEUE_STOPPED);
	efa_port_unlock(port);
	efa_stat_add(&ctrl->rxq.stats->drop_stopped, efa_rxq_tear_down(ctrl));
	efa_grants_clear(ctrl);
	efa_device_unlock(port);
}
