/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * The Tx burst, and its shortest way: frames of one segment, in the same memory as the last, that
 * go in place, to the only stream or each to its own. Other frames of one segment go through
 * efa_tx_pack.c, and the rest through efa_tx_slow().
 */

#include "efa_tx.h"
#include "hw/efa_ring.h"
#include "l2/efa_frame.h"

/* Up to this size, copying a frame costs less than its descriptors do. */
#define MAX_SMALL_FRAME 256
/* Messages in flight. A device that keeps up has fewer: 2 million a second, for 30 us each. */
#define BEHIND 64u

/* Too few are in flight to be freed, but a failure among them must not wait for that. */
static __rte_noinline void
efa_tx_look_for_failures(struct efa_txq *txq)
{
	const struct efa_cq *cq = &txq->qp.cq;
	uint32_t distance = txq->checked - cq->consumed;
	const struct efa_cqe *cqe;

	efa_cq_refresh(&txq->qp);
	if (distance > txq->nb_used)
		distance = 0;
	for (; (cqe = efa_cq_entry_at(cq, distance)) != NULL; distance++) {
		if (unlikely((efa_cqe_peek(cqe, 0) & EFA_CQE_STATUS_MASK) != 0)) {
			efa_tx_free_bufs(txq, UINT32_MAX);
			return;
		}
	}
	txq->checked = cq->consumed + distance;
}

/* The same for the usual case: exactly one more completion has come, and is a success. */
static __rte_always_inline bool
efa_tx_check_one(struct efa_txq *txq)
{
	const struct efa_cq *cq = &txq->qp.cq;
	const uint32_t distance = txq->checked - cq->consumed;

	if (distance > txq->nb_used || distance + 1 >= (size_t)(cq->end - cq->next) ||
	    (efa_cqe_peek(cq->next + distance, cq->phase) &
	     (EFA_CQE_PHASE | EFA_CQE_STATUS_MASK)) != 0 ||
	    (efa_cqe_peek(cq->next + distance + 1, cq->phase) & EFA_CQE_PHASE) == 0 ||
	    txq->qp.shadow != NULL)
		return false;
	txq->checked++;
	return true;
}

static void
efa_tx_take_routes(struct efa_txq *txq)
{
	const struct efa_routes_version *version = efa_table_take(&txq->route_table);
	const struct efa_routes *routes = version->routes;

	txq->routes = routes;
	txq->only = routes->nb_routes == 1 ? routes->routes[0]->only[txq->id] : NULL;
	txq->sole = routes->nb_routes == 1 && !routes->routes[0]->raw ? routes->routes[0] : NULL;
	txq->share = efa_tx_share(txq->depth, routes->nb_up);
	txq->waits_for_ever = routes->nb_up <= 1 && !txq->drop_for_slow_peer;
	txq->departed_unmarked = routes->nb_routes != routes->nb_up;
}

static void
efa_tx_choose_packing(struct efa_txq *txq)
{
	enum efa_pack_mode mode = EFA_LOAD(&txq->pack_mode);

	if (mode == EFA_PACK_NEVER || (txq->packs.has_tried && txq->packs.room.base == NULL))
		txq->max_packed_frame = 0;
	else
		txq->max_packed_frame = mode == EFA_PACK_ALWAYS || txq->was_behind ?
						EFA_PACK_MAX_SIZE :
						MAX_SMALL_FRAME;
}

/* Large frames are packed from now until the device has kept up for a whole round of attention. */
static __rte_noinline void
efa_tx_note_behind(struct efa_txq *txq)
{
	/* What a hung peer keeps in flight says nothing of the device. */
	txq->was_behind = !txq->has_unhealthy_peer;
	efa_tx_choose_packing(txq);
}

/*
 * Do what the control path asks for, about ten times a second: take note of new routes and of
 * memory that has gone, and run the clocks. False if the queue is stopped.
 */
static __rte_noinline bool
efa_tx_attend(struct efa_txq *txq, bool may_free)
{
	bool has_new_routes;

	if (txq->routes == NULL && !efa_table_update_pending(&txq->route_table))
		return false;
	EFA_EXCHANGE(&txq->attention, 0);
	if (txq->mr_generation != EFA_LOAD(&txq->mrs->generation)) {
		txq->mr_generation = EFA_LOAD_ACQUIRE(&txq->mrs->generation);
		txq->last_mr = (struct efa_mr_range){0};
		memset(txq->earlier_mrs, 0, sizeof(txq->earlier_mrs));
	}
	efa_tx_choose_packing(txq);
	txq->was_behind = false;
	if (may_free)
		efa_tx_free_bufs(txq, UINT32_MAX);
	has_new_routes = efa_table_update_pending(&txq->route_table);
	if (has_new_routes)
		efa_tx_take_routes(txq);
	efa_tx_sweep(txq, has_new_routes);
	efa_tx_release_keys(txq);
	return true;
}

static __rte_always_inline bool
efa_tx_is_fast_path(const struct efa_txq *txq, const struct rte_mbuf *pkt, uintptr_t data,
		    uint64_t length)
{
	return likely(pkt->nb_segs == 1) && likely(efa_mr_range_holds(&txq->last_mr, data, length));
}

/* Account for a run of entries that has just been written. */
static __rte_always_inline uint32_t
efa_tx_end_run(struct efa_txq *txq, uint32_t count, uint64_t bytes)
{
	struct efa_tx_stats *stats = txq->stats;

	EFA_STORE(&txq->nb_used, txq->nb_used + count);
	RTE_ASSERT(txq->nb_used <= txq->depth);
	efa_stat_add(&stats->packets, count);
	efa_stat_add(&stats->messages, count);
	efa_stat_add(&stats->bytes, bytes);
	efa_sq_advance(&txq->qp, count);
	return count;
}

/*
 * With one peer every frame takes the same stream, and its bytes are never touched. The caller has
 * seen that the stream has credit for max frames, and that min_length is one that the peer takes.
 */
static __rte_always_inline uint32_t
efa_tx_post_to_one(struct efa_txq *txq, struct efa_tx_stream *stream, struct rte_mbuf **tx_pkts,
		   size_t max, uint64_t min_length, bool numbered)
{
	const uint64_t ctrl = stream->ctrl | efa_sq_phase(&txq->qp.sq);
	const uint64_t span = txq->routes->routes[0]->max_payload + RTE_ETHER_HDR_LEN - min_length;
	const uint64_t lkey = (uint64_t)txq->last_mr.lkey << 32;
	const uint64_t qkey = stream->qkey;
	const uint16_t *ids = &txq->ids[txq->nb_used];
	struct efa_wqe *wqe = efa_sq_next(&txq->qp.sq);
	struct efa_tx_batch *batch = stream->batch;
	uint64_t imm_ah = stream->imm_ah | (numbered ? stream->sent << EFA_SEQ_SHIFT : 0);
	uint64_t bytes = 0;
	size_t i;

#pragma GCC unroll 4
	for (i = 0; i < max; i++, imm_ah += (uint64_t)numbered << EFA_SEQ_SHIFT) {
		struct rte_mbuf *pkt = tx_pkts[i];
		uintptr_t data = rte_pktmbuf_mtod(pkt, uintptr_t);
		uint64_t length = pkt->data_len;
		size_t id;

		if (unlikely(length - min_length > span) ||
		    unlikely(!efa_tx_is_fast_path(txq, pkt, data, length)))
			break;
		id = ids[i];
		txq->mbufs[id] = pkt;
		txq->batches[id] = batch;
		txq->imms[id] = (uint32_t)imm_ah;
		bytes += length;
		efa_wqe_write(wqe++, ctrl | id, imm_ah, qkey, (struct efa_sge){lkey | length, data},
			      (struct efa_sge){0});
	}
	stream->sent += (uint32_t)i;
	batch->pending += (uint16_t)i;
	efa_stat_add(&stream->peer->sent, i);
	return efa_tx_end_run(txq, (uint32_t)i, bytes);
}

/* The loops are functions of their own, so that each has all the registers. */
static __rte_noinline uint32_t
efa_tx_post_to_peer(struct efa_txq *txq, struct efa_tx_stream *stream, struct rte_mbuf **tx_pkts,
		    size_t max, uint32_t min_length)
{
	/* A run ends where the sequence number wraps, or it would carry into the address handle. */
	return efa_tx_post_to_one(txq, stream, tx_pkts,
				  RTE_MIN(max, (size_t)UINT16_MAX + 1 - (uint16_t)stream->sent),
				  min_length, true);
}

static __rte_noinline uint32_t
efa_tx_post_to_raw_peer(struct efa_txq *txq, struct efa_tx_stream *stream,
			struct rte_mbuf **tx_pkts, size_t max)
{
	return efa_tx_post_to_one(txq, stream, tx_pkts, max, RTE_ETHER_HDR_LEN, false);
}

/* For bursts in which no two frames share a stream. It stops at the first that does. */
static __rte_noinline uint32_t
efa_tx_post_by_mac(struct efa_txq *txq, struct rte_mbuf **tx_pkts, uint32_t nb_pkts)
{
	const size_t max = efa_sq_room(&txq->qp.sq, RTE_MIN(nb_pkts, efa_tx_nb_free(txq)));
	const struct efa_routes *routes = txq->routes;
	const uint64_t phase = efa_sq_phase(&txq->qp.sq);
	const uint64_t lkey = (uint64_t)txq->last_mr.lkey << 32;
	const uint16_t *ids = &txq->ids[txq->nb_used];
	struct efa_wqe *wqe = efa_sq_next(&txq->qp.sq);
	const uint8_t run = ++txq->run;
	uint64_t bytes = 0;
	size_t i;

	for (i = 0; i < max; i++) {
		struct rte_mbuf *pkt = tx_pkts[i];
		uintptr_t data = rte_pktmbuf_mtod(pkt, uintptr_t);
		uint64_t length = pkt->data_len;
		const struct efa_route *route;
		struct efa_tx_stream *stream;
		uint64_t imm_ah;
		size_t id;

		if (unlikely(!efa_tx_is_fast_path(txq, pkt, data, length)) ||
		    unlikely(length < RTE_ETHER_HDR_LEN))
			break;
		route = *efa_routes_look_up(routes, efa_destination((void *)data));
		if (unlikely(route == NULL) ||
		    unlikely(length - RTE_ETHER_HDR_LEN > route->max_payload))
			break;
		stream = route->only[txq->id];
		if (unlikely(stream == NULL) ||
		    (unlikely(stream->last_run == run) && txq->max_packed_frame != 0) ||
		    (unlikely(stream->sent == stream->limit) &&
		     !efa_tx_stream_advance(txq, route, stream, 1)))
			break;
		stream->last_run = run;
		/* A raw peer has no MAC, so this stream numbers its frames. */
		imm_ah = stream->imm_ah | stream->sent++ << EFA_SEQ_SHIFT;
		id = ids[i];
		txq->mbufs[id] = pkt;
		txq->batches[id] = stream->batch;
		txq->imms[id] = (uint32_t)imm_ah;
		stream->batch->pending++;
		efa_stat_add(&stream->peer->sent, 1);
		bytes += length;
		efa_wqe_write(wqe++, stream->ctrl | phase | id, imm_ah, stream->qkey,
			      (struct efa_sge){lkey | length, data}, (struct efa_sge){0});
	}
	txq->streams_differ = i == max && nb_pkts > 1;
	return efa_tx_end_run(txq, (uint32_t)i, bytes);
}

/* Post frames to the only stream while they suit, up to a wrap or a doorbell. Returns how many. */
static __rte_always_inline uint32_t
efa_tx_post_run(struct efa_txq *txq, struct efa_tx_stream *only, struct rte_mbuf **tx_pkts,
		uint32_t nb_pkts)
{
	uint32_t max = efa_sq_room(&txq->qp.sq, RTE_MIN(nb_pkts, efa_tx_nb_free(txq)));
	uint32_t max_packed;

	if (unlikely(only->limit == only->sent))
		efa_tx_stream_advance(txq, txq->routes->routes[0], only, max);
	max_packed =
		nb_pkts > 1 ? RTE_MIN(txq->max_packed_frame, (uint32_t)only->max_packed_frame) : 0;
	if (tx_pkts[0]->data_len <= max_packed)
		return max != 0 && only->limit != only->sent ?
			       efa_tx_post_pack(txq, only, tx_pkts, nb_pkts) :
			       0;
	if (unlikely(only->limit - only->sent < max)) {
		efa_tx_stream_advance(txq, txq->routes->routes[0], only, max);
		max = RTE_MIN(max, only->limit - only->sent);
	}
	if (unlikely((only->ctrl & EFA_WQE_HAS_IMM) == 0))
		return efa_tx_post_to_raw_peer(txq, only, tx_pkts, max);
	/* The run ends before a frame that might be packed. */
	max_packed =
		RTE_MIN(max_packed, txq->routes->routes[0]->max_payload + RTE_ETHER_HDR_LEN - 1);
	return efa_tx_post_to_peer(txq, only, tx_pkts, max,
				   RTE_MAX(max_packed + 1, (uint32_t)RTE_ETHER_HDR_LEN));
}

/* Returns 0 if the first frame must wait. */
static __rte_noinline uint32_t
efa_tx_post_others(struct efa_txq *txq, struct rte_mbuf **tx_pkts, uint32_t nb_pkts)
{
	uint32_t taken;
	bool is_full;

	do {
		taken = efa_tx_post_by_stream(txq, tx_pkts, nb_pkts, &is_full);
		if (likely(taken != 0))
			return taken;
	} while (is_full && efa_tx_free_bufs(txq, UINT32_MAX) != 0);
	if (is_full && !txq->was_behind)
		efa_tx_note_behind(txq);
	return efa_tx_slow(txq, tx_pkts, nb_pkts);
}

/* Free what has completed, and bring the peers' statistics and states up to date. */
static __rte_noinline void
efa_tx_flush(struct efa_txq *txq)
{
	if (efa_tx_free_bufs(txq, UINT32_MAX) != 0)
		efa_tx_sweep(txq, false);
}

static __rte_noinline uint16_t
efa_tx_xmit_pkts(struct efa_txq *txq, struct rte_mbuf **tx_pkts, uint32_t nb_pkts)
{
	uint32_t nb_tx = 0;

	if (unlikely(nb_pkts == 0)) {
		efa_tx_flush(txq);
	} else if (txq->nb_used >= txq->tx_free_thresh) {
		efa_tx_free_bufs(txq, UINT32_MAX);
		if (unlikely(txq->nb_used >= BEHIND) && !txq->was_behind)
			efa_tx_note_behind(txq);
	} else if (txq->nb_used != 0 && !efa_tx_check_one(txq)) {
		efa_tx_look_for_failures(txq);
	}
	efa_sq_begin();
	while (nb_tx < nb_pkts) {
		uint32_t taken = 0;

		if (likely(txq->only != NULL))
			taken = efa_tx_post_run(txq, txq->only, tx_pkts + nb_tx, nb_pkts - nb_tx);
		else if (txq->streams_differ)
			taken = efa_tx_post_by_mac(txq, tx_pkts + nb_tx, nb_pkts - nb_tx);
		if (taken == 0)
			taken = efa_tx_post_others(txq, tx_pkts + nb_tx, nb_pkts - nb_tx);
		if (unlikely(taken == 0)) {
			efa_stat_add(&txq->stats->short_bursts, 1);
			break;
		}
		nb_tx += taken;
	}
	efa_sq_end(&txq->qp);
	return (uint16_t)nb_tx;
}

/* A lone frame is usually waited for, so no run is planned, and freeing comes after. */
static __rte_noinline uint16_t
efa_tx_xmit_one(struct efa_txq *txq, struct efa_tx_stream *stream, struct rte_mbuf **tx_pkts)
{
	efa_sq_begin();
	if (unlikely(stream->sent == stream->limit) ||
	    unlikely((stream->ctrl & EFA_WQE_HAS_IMM) == 0) ||
	    unlikely(efa_tx_post_to_one(txq, stream, tx_pkts, 1, RTE_ETHER_HDR_LEN, true) == 0))
		return efa_tx_xmit_pkts(txq, tx_pkts, 1);
	efa_sq_end(&txq->qp);
	if (txq->nb_used > txq->tx_free_thresh)
		efa_tx_free_bufs(txq, UINT32_MAX);
	else if (!efa_tx_check_one(txq))
		efa_tx_look_for_failures(txq);
	return 1;
}

static __rte_always_inline bool
efa_tx_needs_attention(const struct efa_txq *txq)
{
	return (EFA_LOAD(&txq->attention) |
		(txq->mr_generation ^ EFA_LOAD(&txq->mrs->generation))) != 0;
}

static __rte_always_inline uint16_t
efa_tx_xmit_any(struct efa_txq *txq, struct rte_mbuf **tx_pkts, uint16_t nb_pkts)
{
	if (nb_pkts == 1 && txq->only != NULL && txq->nb_used < txq->depth)
		return efa_tx_xmit_one(txq, txq->only, tx_pkts);
	return efa_tx_xmit_pkts(txq, tx_pkts, nb_pkts);
}

uint16_t
efa_tx_xmit(struct efa_txq *txq, struct rte_mbuf **tx_pkts, uint16_t nb_pkts)
{
	return efa_tx_xmit_any(txq, tx_pkts, nb_pkts);
}

uint16_t
efa_tx_burst(void *queue, struct rte_mbuf **tx_pkts, uint16_t nb_pkts)
{
	struct efa_txq *txq = queue;

	if (unlikely(efa_tx_needs_attention(txq)) && !efa_tx_attend(txq, true))
		return 0;
	if (txq->offloads != 0)
		return efa_tx_xmit_offloads(txq, tx_pkts, nb_pkts);
	return efa_tx_xmit_any(txq, tx_pkts, nb_pkts);
}

int
efa_tx_done_cleanup(void *queue, uint32_t max)
{
	struct efa_txq *txq = queue;
	uint32_t nb_pkts;

	if (txq == NULL)
		return -EINVAL;
	/* A flooded frame is one, however many sends it took. */
	for (nb_pkts = txq->nb_cleaned_ahead; max == 0 || nb_pkts < max;) {
		uint32_t sends;

		txq->more_frames_freed = 0;
		sends = efa_tx_free_bufs(txq, max != 0 ? 1 : UINT32_MAX);
		if (sends == 0)
			break;
		nb_pkts += sends + (uint32_t)txq->more_frames_freed;
	}
	txq->nb_cleaned_ahead = max != 0 && nb_pkts > max ? nb_pkts - max : 0;
	if (nb_pkts != 0 || efa_tx_needs_attention(txq))
		efa_tx_attend(txq, false);
	return (int)(nb_pkts - txq->nb_cleaned_ahead);
}
