/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * The Tx fast path: a frame's way from tx_burst to the doorbell, and its mbuf's way back to the
 * pool. It takes a frame of one segment, in the same memory as the last, for one stream with room.
 * Any other frame goes through efa_tx_slow().
 */

#include "efa_tx.h"
#include "common/efa_log.h"
#include "efa_frame.h"
#include "hw/efa_ring.h"

#define FREE_BATCH 64

static void
efa_tx_return_copy(struct efa_txq *txq, uint16_t id)
{
	if (efa_tx_is_copy_buffer(txq, txq->mbufs[id]))
		efa_tx_batch_stream(txq->batches[id])->peer->nb_copies--;
}

/* See to the completions that have a flag or have failed. Returns how many have failed. */
static __rte_noinline uint32_t
efa_tx_complete_flagged(struct efa_txq *txq, const struct efa_cqe *cqes, uint32_t count)
{
	uint32_t failures = 0;

	for (uint32_t i = 0; i < count; i++) {
		enum efa_status status = efa_cqe_status(cqes[i].ctrl);
		uint16_t id = cqes[i].ctrl & EFA_TX_ID_MASK;

		txq->flood_copies_freed += (cqes[i].ctrl & EFA_TX_ID_FLOOD_COPY) != 0;
		efa_tx_return_copy(txq, id);
		if (status == EFA_STATUS_OK)
			continue;
		EFA_TX_LOG("queue pair %u: a send failed with status %d", txq->qp.qpn, status);
		efa_stat_add(&txq->stats->failed[status], 1);
		efa_tx_stream_fail(txq, id);
		failures++;
	}
	efa_tx_report_loss(txq);
	return failures;
}

/* Whether these single segments keep the promise of fast free, though it was not made. */
static __rte_always_inline bool
efa_tx_can_fast_free(struct rte_mbuf *const *mbufs, size_t count)
{
	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a batch is never empty */
	const struct rte_mempool *pool = mbufs[0]->pool;

	for (size_t i = 0; i < count; i++)
		if (rte_mbuf_refcnt_read(mbufs[i]) != 1 || !RTE_MBUF_DIRECT(mbufs[i]) ||
		    mbufs[i]->pool != pool)
			return false;
	return true;
}

/* Completions come in any order, so each finds its mbuf and its batch by request id. */
static __rte_always_inline uint32_t
efa_tx_free_batch(struct efa_txq *txq, uint32_t max)
{
	const struct efa_cqe *cqes = txq->qp.cq.next;
	uint16_t *free_ids;
	struct rte_mbuf *mbufs[FREE_BATCH];
	uint32_t any, count, failures = 0;

	count = efa_cq_scan(&txq->qp.cq, RTE_MIN(max, (uint32_t)FREE_BATCH), 0, &any);
	if (unlikely((any & (EFA_CQE_STATUS_MASK | EFA_TX_ID_NO_FAST_FREE)) != 0))
		failures = efa_tx_complete_flagged(txq, cqes, count);
	RTE_ASSERT(count <= txq->nb_used);
	EFA_STORE(&txq->nb_used, txq->nb_used - count);
	free_ids = &txq->ids[txq->nb_used];
#pragma GCC unroll 4
	for (size_t i = 0; i < count; i++, cqes++) {
		size_t id = cqes->ctrl & EFA_TX_ID_MASK;

		free_ids[i] = (uint16_t)id;
		mbufs[i] = txq->mbufs[id];
		txq->batches[id]->pending--;
	}
	efa_cq_consume(&txq->qp.cq, count);

	if ((any & EFA_TX_ID_NO_FAST_FREE) == 0 &&
	    (txq->fast_free || efa_tx_can_fast_free(mbufs, count)))
		/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a batch is never empty */
		rte_mempool_put_bulk(mbufs[0]->pool, (void **)mbufs, count);
	else
		rte_pktmbuf_free_bulk(mbufs, count);
	if (txq->software_counter != NULL)
		efa_counter_add(txq->software_counter, count - failures, failures);
	return count;
}

__rte_noinline uint32_t
efa_tx_free_bufs(struct efa_txq *txq, uint32_t max)
{
	uint32_t total = 0;

	efa_cq_refresh(&txq->qp);
	while (total < max && efa_cq_has_entry(&txq->qp.cq))
		total += efa_tx_free_batch(txq, max - total);
	return total;
}

void
efa_tx_free_unfinished(struct efa_txq *txq)
{
	efa_tx_forget_freed(txq);
	for (uint16_t id = 0; id < txq->depth; id++) {
		if (txq->mbufs[id] == NULL)
			continue;
		efa_tx_return_copy(txq, id);
		efa_tx_stream_fail(txq, id);
		txq->batches[id]->pending--;
	}
	efa_tx_report_loss(txq);
	efa_tx_sweep(txq, true);
	rte_pktmbuf_free_bulk(txq->mbufs, txq->depth);
	efa_stat_add(&txq->stats->drop_stopped, txq->nb_used);
	if (txq->software_counter != NULL)
		efa_counter_add(txq->software_counter, 0, txq->nb_used);
	EFA_STORE(&txq->nb_used, 0);
}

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

static void
efa_tx_take_routes(struct efa_txq *txq)
{
	const struct efa_routes_version *version = efa_table_take(&txq->route_table);
	const struct efa_routes *routes = version->routes;

	txq->routes = routes;
	txq->only = routes->nb_routes == 1 ? routes->routes[0]->only[txq->id] : NULL;
	txq->share = efa_tx_share(txq->depth, routes->nb_up);
	txq->waits_for_ever = routes->nb_up <= 1 && !txq->drop_for_slow_peer;
	txq->departed_unmarked = routes->nb_routes != routes->nb_up;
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
	}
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
	return pkt->nb_segs == 1 && efa_mr_range_holds(&txq->last_mr, data, length);
}

/* Account for a run of entries that has just been written. */
static __rte_always_inline uint32_t
efa_tx_end_run(struct efa_txq *txq, uint32_t count, uint64_t bytes)
{
	struct efa_tx_stats *stats = txq->stats;

	EFA_STORE(&txq->nb_used, txq->nb_used + count);
	RTE_ASSERT(txq->nb_used <= txq->depth);
	efa_stat_add(&stats->packets, count);
	efa_stat_add(&stats->bytes, bytes);
	efa_sq_advance(&txq->qp, count);
	return count;
}

/*
 * With one peer every frame takes the same stream, and its bytes are never touched. The caller has
 * seen that the stream has credit for max frames.
 */
static __rte_always_inline uint32_t
efa_tx_post_to_one(struct efa_txq *txq, struct efa_tx_stream *stream, struct rte_mbuf **tx_pkts,
		   size_t max, bool numbered)
{
	const uint64_t ctrl = stream->ctrl | efa_sq_phase(&txq->qp.sq);
	const uint64_t max_payload = txq->routes->routes[0]->max_payload;
	const uint64_t lkey = (uint64_t)txq->last_mr.lkey << 32;
	const uint64_t qkey = stream->qkey;
	const uint16_t *ids = &txq->ids[txq->nb_used];
	struct efa_wqe *wqe = efa_sq_next(&txq->qp.sq);
	struct efa_tx_batch *batch = stream->batch;
	uint64_t imm_ah = stream->imm_ah | (numbered ? stream->sent << EFA_SEQ_SHIFT : 0);
	uint64_t bytes = 0;
	size_t i;

	for (i = 0; i < max; i++, imm_ah += (uint64_t)numbered << EFA_SEQ_SHIFT) {
		struct rte_mbuf *pkt = tx_pkts[i];
		uintptr_t data = rte_pktmbuf_mtod(pkt, uintptr_t);
		uint64_t length = pkt->data_len;
		size_t id;

		if (unlikely(length - RTE_ETHER_HDR_LEN > max_payload) ||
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
		    size_t max)
{
	/* A run ends where the sequence number wraps, or it would carry into the address handle. */
	return efa_tx_post_to_one(txq, stream, tx_pkts,
				  RTE_MIN(max, (size_t)UINT16_MAX + 1 - (uint16_t)stream->sent),
				  true);
}

static __rte_noinline uint32_t
efa_tx_post_to_raw_peer(struct efa_txq *txq, struct efa_tx_stream *stream,
			struct rte_mbuf **tx_pkts, size_t max)
{
	return efa_tx_post_to_one(txq, stream, tx_pkts, max, false);
}

static __rte_noinline uint32_t
efa_tx_post_by_mac(struct efa_txq *txq, struct rte_mbuf **tx_pkts, size_t max)
{
	const struct efa_routes *routes = txq->routes;
	const uint64_t phase = efa_sq_phase(&txq->qp.sq);
	const uint64_t lkey = (uint64_t)txq->last_mr.lkey << 32;
	const uint16_t *ids = &txq->ids[txq->nb_used];
	struct efa_wqe *wqe = efa_sq_next(&txq->qp.sq);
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
		route = efa_routes_find(routes, efa_destination((void *)data))->route;
		if (unlikely(route == NULL) ||
		    unlikely(length - RTE_ETHER_HDR_LEN > route->max_payload))
			break;
		stream = route->only[txq->id];
		if (unlikely(stream == NULL) || (unlikely(stream->sent == stream->limit) &&
						 !efa_tx_stream_advance(txq, route, stream, 1)))
			break;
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
	return efa_tx_end_run(txq, (uint32_t)i, bytes);
}

/* Post frames while they suit the fast path, up to a wrap or a doorbell. Returns how many. */
static __rte_always_inline uint32_t
efa_tx_post_run(struct efa_txq *txq, struct rte_mbuf **tx_pkts, uint32_t nb_pkts)
{
	uint32_t max = efa_sq_room(&txq->qp.sq, RTE_MIN(nb_pkts, efa_tx_nb_free(txq)));
	struct efa_tx_stream *only = txq->only;

	if (only == NULL)
		return efa_tx_post_by_mac(txq, tx_pkts, max);
	if (unlikely(only->limit - only->sent < max)) {
		efa_tx_stream_advance(txq, txq->routes->routes[0], only, max);
		max = RTE_MIN(max, only->limit - only->sent);
	}
	if (unlikely((only->ctrl & EFA_WQE_HAS_IMM) == 0))
		return efa_tx_post_to_raw_peer(txq, only, tx_pkts, max);
	return efa_tx_post_to_peer(txq, only, tx_pkts, max);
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

	if (unlikely(nb_pkts == 0))
		efa_tx_flush(txq);
	else if (txq->nb_used >= txq->tx_free_thresh)
		efa_tx_free_bufs(txq, UINT32_MAX);
	else if (txq->nb_used != 0)
		efa_tx_look_for_failures(txq);
	efa_sq_begin();
	while (nb_tx < nb_pkts) {
		uint32_t posted = efa_tx_post_run(txq, tx_pkts + nb_tx, nb_pkts - nb_tx);

		nb_tx += posted;
		if (likely(posted != 0))
			continue;
		if (!efa_tx_slow(txq, tx_pkts[nb_tx])) {
			efa_stat_add(&txq->stats->short_bursts, 1);
			break;
		}
		nb_tx++;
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
	    unlikely(efa_tx_post_to_one(txq, stream, tx_pkts, 1, true) == 0))
		return efa_tx_xmit_pkts(txq, tx_pkts, 1);
	efa_sq_end(&txq->qp);
	if (txq->nb_used > txq->tx_free_thresh)
		efa_tx_free_bufs(txq, UINT32_MAX);
	else
		efa_tx_look_for_failures(txq);
	return 1;
}

static __rte_always_inline bool
efa_tx_needs_attention(const struct efa_txq *txq)
{
	return (EFA_LOAD(&txq->attention) |
		(txq->mr_generation ^ EFA_LOAD(&txq->mrs->generation))) != 0;
}

uint16_t
efa_tx_burst(void *queue, struct rte_mbuf **tx_pkts, uint16_t nb_pkts)
{
	struct efa_txq *txq = queue;

	if (unlikely(efa_tx_needs_attention(txq)) && !efa_tx_attend(txq, true))
		return 0;
	if (nb_pkts == 1 && txq->only != NULL && txq->nb_used < txq->depth)
		return efa_tx_xmit_one(txq, txq->only, tx_pkts);
	return efa_tx_xmit_pkts(txq, tx_pkts, nb_pkts);
}

int
efa_tx_done_cleanup(void *queue, uint32_t max)
{
	struct efa_txq *txq = queue;
	uint32_t nb_pkts = 0, sends;

	if (txq == NULL)
		return -EINVAL;
	/* A flooded frame is one, however many sends it took. */
	do {
		txq->flood_copies_freed = 0;
		sends = efa_tx_free_bufs(txq, max != 0 ? max - nb_pkts : UINT32_MAX);
		nb_pkts += sends - txq->flood_copies_freed;
	} while (sends != 0 && nb_pkts < max);
	if (nb_pkts != 0 || efa_tx_needs_attention(txq))
		efa_tx_attend(txq, false);
	return (int)nb_pkts;
}

int
efa_tx_descriptor_status(void *queue, uint16_t offset)
{
	struct efa_txq *txq = queue;

	if (offset >= txq->depth)
		return -EINVAL;
	efa_cq_refresh(&txq->qp);
	if (offset < efa_tx_nb_free(txq) ||
	    efa_cq_entry_at(&txq->qp.cq, offset - efa_tx_nb_free(txq)) != NULL)
		return RTE_ETH_TX_DESC_DONE;
	return RTE_ETH_TX_DESC_FULL;
}
