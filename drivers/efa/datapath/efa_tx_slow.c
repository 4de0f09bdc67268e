/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The Tx slow path: flooding, RSS, chains, copies, slow peers, and every reason to drop a frame. */

#include <rte_cycles.h>

#include "common/efa_log.h"
#include "efa_frame.h"
#include "efa_tx.h"
#include "hw/efa_ring.h"

/* More than a fabric reorders by itself, in ring entries. */
#define MIN_OVERTAKE 64u
/* With slow_peer=drop, a peer may hold the queue up for this part of peer_timeout_ms. */
#define LAG_FRACTION 10

enum verdict {
	SEND_NOW,
	SEND_LATER,
	DROP_QUEUE_STOPPED,
	DROP_TOO_LONG,
	DROP_SLOW,
	DROP_STALLED,
};

/* A frame's buffers, as a send entry names them. */
struct payload {
	struct rte_mbuf *mbuf;
	struct efa_sge sges[EFA_WQE_MAX_SGE];
	uint16_t nb_sges;
	bool is_copy;
};

static bool
efa_tx_drop(struct rte_mbuf *pkt, uint64_t *counter)
{
	EFA_TX_LOG("dropped a frame of %u bytes", pkt->pkt_len);
	efa_stat_add(counter, 1);
	rte_pktmbuf_free(pkt);
	return true;
}

static bool
efa_tx_is_well_formed(const struct rte_mbuf *pkt)
{
	const struct rte_mbuf *seg = pkt;
	uint32_t length = 0, nb_segs = 0;

	do {
		if (++nb_segs > pkt->nb_segs)
			return false;
		length += seg->data_len;
		seg = seg->next;
	} while (seg != NULL);
	return length == pkt->pkt_len && length >= RTE_ETHER_HDR_LEN;
}

/* Where in the ring the stream's oldest frame was. A free id may still name an earlier lap's. */
static uint32_t
efa_tx_find_oldest_posted_at(const struct efa_txq *txq, const struct efa_tx_stream *stream)
{
	const uint8_t *done = &stream->done[stream->oldest % EFA_WINDOW];
	uint32_t least_age = UINT32_MAX;

	for (uint32_t id = 0; id < txq->depth; id++)
		if (txq->done[id] == done)
			least_age = RTE_MIN(least_age, txq->qp.sq.produced - txq->posted_at[id]);
	return txq->qp.sq.produced - least_age;
}

/* A peer is to blame for its backlog if others' frames, posted well after, have completed. */
static bool
efa_tx_is_overtaken(const struct efa_txq *txq, const struct efa_tx_stream *stream)
{
	int32_t lead = (int32_t)(txq->completed_up_to - stream->oldest_posted_at);

	/* Its own later frames pass its oldest whenever the fabric reorders. */
	lead -= (int32_t)(stream->sent - stream->oldest);
	return lead >= (int32_t)RTE_MAX(MIN_OVERTAKE, txq->depth / 4u);
}

/* The stream has filled its window: is that the peer's fault, and may others be made to wait? */
static enum verdict
efa_tx_check_full_stream(const struct efa_txq *txq, struct efa_tx_stream *stream)
{
	uint64_t now = rte_get_timer_cycles();
	uint64_t waited;

	if (stream->blocked_at != stream->oldest + 1) {
		/* It is forgiven once it has taken two windows without blocking. */
		if (stream->oldest >
		    stream->blocked_at + 2 * (uint64_t)EFA_LOAD(&stream->tx_window))
			stream->lagging = false;
		stream->blocked_at = stream->oldest + 1;
		stream->blocked_since = now;
		if (txq->drop_for_slow_peer && !stream->lagging)
			stream->oldest_posted_at = efa_tx_find_oldest_posted_at(txq, stream);
	}
	waited = now - stream->blocked_since;
	if (waited >= txq->timeout_cycles &&
	    (txq->drop_for_slow_peer || txq->routes->nb_routes > 1)) {
		EFA_STORE(&stream->stalled_at, stream->blocked_at);
		return DROP_STALLED;
	}
	if (!txq->drop_for_slow_peer)
		return SEND_LATER;
	stream->lagging = stream->lagging || efa_tx_is_overtaken(txq, stream) ||
			  waited >= txq->timeout_cycles / LAG_FRACTION;
	return stream->lagging ? DROP_SLOW : SEND_LATER;
}

static enum verdict
efa_tx_check_stream(struct efa_txq *txq, struct efa_tx_stream *stream, const struct rte_mbuf *pkt)
{
	if (stream == NULL)
		return DROP_QUEUE_STOPPED;
	if (!efa_frame_fits(pkt, EFA_LOAD(&stream->max_payload) + RTE_ETHER_HDR_LEN,
			    EFA_LOAD(&stream->max_vlan_frame)))
		return DROP_TOO_LONG;
	if (stream->sent != stream->limit)
		return SEND_NOW;
	efa_tx_free_bufs(txq, UINT32_MAX);
	return efa_tx_stream_advance(stream) ? SEND_NOW : efa_tx_check_full_stream(txq, stream);
}

static struct efa_tx_stream *
efa_tx_choose_stream(const struct efa_route *route, const struct rte_mbuf *pkt)
{
	uint32_t hash;

	if (route->nb_streams == 1 || !efa_frame_hash(pkt, &route->rss, &hash))
		return route->streams[0];
	return route->streams[route->rss.reta[hash % EFA_RSS_RETA_SIZE]];
}

static void
efa_tx_count_dropped_copies(struct efa_txq *txq, uint32_t nb_targets)
{
	struct efa_tx_stats *stats = txq->stats;
	uint64_t *const counters[] = {
		[DROP_QUEUE_STOPPED] = &stats->drop_queue_stopped,
		[DROP_TOO_LONG] = &stats->drop_too_long,
		[DROP_SLOW] = &stats->drop_slow_peer,
		[DROP_STALLED] = &stats->drop_stalled_peer,
	};

	for (uint32_t i = 0; i < nb_targets; i++) {
		enum verdict verdict = txq->verdicts[i];

		if (verdict == SEND_NOW)
			continue;
		efa_stat_add(counters[verdict], 1);
		if (verdict == DROP_SLOW || verdict == DROP_STALLED)
			efa_stat_add(&txq->targets[i]->dropped, 1);
	}
}

/* Name the frame's own buffers. False if there are too many, or one cannot be registered. */
static bool
efa_tx_map_in_place(struct efa_txq *txq, struct rte_mbuf *pkt, struct payload *payload)
{
	*payload = (struct payload){.mbuf = pkt};
	for (struct rte_mbuf *seg = pkt; seg != NULL; seg = seg->next) {
		uintptr_t data = rte_pktmbuf_mtod(seg, uintptr_t);

		if (seg->data_len == 0)
			continue;
		if (payload->nb_sges == txq->qp.hw->attr.max_send_sge)
			return false;
		if (!efa_mr_range_holds(&txq->last_mr, data, seg->data_len) &&
		    efa_mr_cache_resolve(txq->mrs, seg, data, seg->data_len, &txq->last_mr) != 0)
			return false;
		payload->sges[payload->nb_sges++] =
			efa_sge_make(data, seg->data_len, txq->last_mr.lkey);
	}
	return true;
}

/* Returns 0, -EAGAIN while all the copy buffers are in flight, or -ENOMEM. */
static int
efa_tx_map_copy(struct efa_txq *txq, const struct rte_mbuf *pkt, struct payload *payload)
{
	struct rte_mbuf *copy = rte_pktmbuf_alloc(txq->copy_pool);

	if (copy == NULL && efa_tx_free_bufs(txq, UINT32_MAX) != 0)
		copy = rte_pktmbuf_alloc(txq->copy_pool);
	/* A hung peer may be holding all of ours. */
	if (copy == NULL && rte_pktmbuf_data_room_size(pkt->pool) >= pkt->pkt_len)
		copy = rte_pktmbuf_alloc(pkt->pool);
	if (copy == NULL)
		return -EAGAIN;
	copy->data_off = 0;
	for (const struct rte_mbuf *seg = pkt; seg != NULL; seg = seg->next)
		memcpy(rte_pktmbuf_append(copy, seg->data_len), rte_pktmbuf_mtod(seg, const void *),
		       seg->data_len);
	if (efa_tx_map_in_place(txq, copy, payload)) {
		payload->is_copy = true;
		/* This payload was written after the burst's barrier S1. */
		efa_wc_barrier();
		return 0;
	}
	rte_pktmbuf_free(copy);
	return -ENOMEM;
}

/*
 * The ring or the copy buffers are used up. If nothing comes back for a whole timeout, hung peers
 * hold them, and the others must not wait for ever.
 */
static bool
efa_tx_wait_or_drop(struct efa_txq *txq, struct rte_mbuf *pkt)
{
	uint64_t now = rte_get_timer_cycles();

	if (txq->starved_since == 0 || txq->starved_at != txq->qp.cq.consumed) {
		txq->starved_since = now;
		txq->starved_at = txq->qp.cq.consumed;
	}
	if (now - txq->starved_since < txq->timeout_cycles ||
	    (txq->routes->nb_routes == 1 && !txq->drop_for_slow_peer))
		return false;
	return efa_tx_drop(pkt, &txq->stats->drop_stalled_peer);
}

static void
efa_tx_post_payload(struct efa_txq *txq, struct efa_tx_stream *stream,
		    const struct payload *payload, uint16_t id_flags)
{
	uint16_t id = txq->ids[txq->nb_used++];
	/* The stream's control word is for one buffer. */
	uint64_t ctrl = stream->ctrl + ((uint64_t)(payload->nb_sges - 1) << EFA_WQE_NB_SGE_SHIFT);

	RTE_ASSERT(txq->nb_used <= txq->depth && stream->sent - stream->oldest < EFA_WINDOW);
	txq->mbufs[id] = payload->mbuf;
	txq->done[id] = &stream->done[stream->sent % EFA_WINDOW];
	txq->posted_at[id] = txq->qp.sq.produced;
	efa_sq_push(&txq->qp, ctrl | id | id_flags, efa_tx_imm_ah(stream, stream->sent),
		    stream->qkey, payload->sges[0], payload->sges[1]);
	efa_stat_add(&stream->sent, 1);
}

static void
efa_tx_post_copies(struct efa_txq *txq, const struct payload *payload, uint32_t nb_targets,
		   uint32_t nb_sends)
{
	struct efa_tx_stats *stats = txq->stats;
	struct rte_mbuf *mbuf = payload->mbuf;
	bool no_fast_free = nb_sends > 1 || mbuf->nb_segs > 1 || payload->is_copy;
	uint16_t id_flags = no_fast_free ? EFA_TX_ID_NO_FAST_FREE : 0;

	efa_stat_add(&stats->packets, 1);
	efa_stat_add(&stats->bytes, mbuf->pkt_len);
	if (nb_sends > 1) {
		efa_stat_add(&stats->flooded, 1);
		efa_stat_add(&stats->flood_copies, nb_sends - 1);
		efa_stat_add(&stats->flood_bytes, (uint64_t)(nb_sends - 1) * mbuf->pkt_len);
		rte_pktmbuf_refcnt_update(mbuf, (int16_t)(nb_sends - 1));
	}
	for (uint32_t i = 0; i < nb_targets; i++) {
		if (txq->verdicts[i] != SEND_NOW)
			continue;
		efa_tx_post_payload(txq, txq->targets[i], payload, id_flags);
		id_flags |= EFA_TX_ID_FLOOD_COPY;
	}
}

/* Take the frame for all these routes, or for none. */
static bool
efa_tx_send_to(struct efa_txq *txq, struct rte_mbuf *pkt, const struct efa_route *routes,
	       uint32_t nb_routes)
{
	struct payload payload;
	uint32_t nb_sends = 0;

	for (uint32_t i = 0; i < nb_routes; i++) {
		txq->targets[i] = efa_tx_choose_stream(&routes[i], pkt);
		txq->verdicts[i] = (uint8_t)efa_tx_check_stream(txq, txq->targets[i], pkt);
		if (txq->verdicts[i] == SEND_LATER)
			return false;
		nb_sends += txq->verdicts[i] == SEND_NOW;
	}
	if (nb_sends == 0) {
		efa_tx_count_dropped_copies(txq, nb_routes);
		rte_pktmbuf_free(pkt);
		return true;
	}
	if (nb_sends > txq->depth)
		return efa_tx_drop(pkt, &txq->stats->drop_ring_too_small);
	if (nb_sends > efa_tx_nb_free(txq))
		efa_tx_free_bufs(txq, UINT32_MAX);
	if (nb_sends > efa_tx_nb_free(txq))
		return efa_tx_wait_or_drop(txq, pkt);
	if (!efa_tx_map_in_place(txq, pkt, &payload)) {
		int ret = efa_tx_map_copy(txq, pkt, &payload);

		if (ret == -EAGAIN)
			return efa_tx_wait_or_drop(txq, pkt);
		if (ret != 0)
			return efa_tx_drop(pkt, &txq->stats->drop_no_memory);
		efa_stat_add(&txq->stats->copied, 1);
		rte_pktmbuf_free(pkt);
	}
	if (nb_sends != nb_routes)
		efa_tx_count_dropped_copies(txq, nb_routes);
	efa_tx_post_copies(txq, &payload, nb_routes, nb_sends);
	return true;
}

bool
efa_tx_slow(struct efa_txq *txq, struct rte_mbuf *pkt)
{
	const struct efa_routes *routes = txq->routes;
	const struct efa_mac_entry *entry;

	if (!efa_tx_is_well_formed(pkt))
		return efa_tx_drop(pkt, &txq->stats->drop_malformed);
	entry = efa_routes_find(routes, efa_frame_destination(pkt));
	if (entry->route != NULL)
		return efa_tx_send_to(txq, pkt, entry->route, 1);
	if (entry->mac != EFA_MAC_NONE)
		return efa_tx_drop(pkt, &txq->stats->drop_peer_departed);
	if (routes->nb_routes == 0)
		return efa_tx_drop(pkt, &txq->stats->drop_no_peer);
	return efa_tx_send_to(txq, pkt, routes->routes, routes->nb_routes);
}
