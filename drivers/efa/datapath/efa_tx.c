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
efa_tx_count_failure(struct efa_txq *txq, const uint8_t *done, enum efa_status status)
{
	const struct efa_routes *routes = txq->routes;

	EFA_TX_LOG("queue pair %u: a send failed with status %d", txq->qp.qpn, status);
	efa_stat_add(&txq->stats->failed[status], 1);
	for (uint32_t i = 0; routes != NULL && i < routes->nb_streams; i++) {
		struct efa_tx_stream *stream = routes->streams[i];

		if (stream != NULL && (uintptr_t)done - (uintptr_t)stream->done < EFA_WINDOW)
			efa_stat_add(&stream->errors, 1);
	}
}

/* Returns how many of these completions are failures. */
static __rte_noinline uint32_t
efa_tx_count_flagged(struct efa_txq *txq, const struct efa_cqe *cqes, uint32_t count)
{
	uint32_t failures = 0;

	for (uint32_t i = 0; i < count; i++) {
		enum efa_status status = efa_cqe_status(cqes[i].ctrl);

		txq->flood_copies_freed += (cqes[i].ctrl & EFA_TX_ID_FLOOD_COPY) != 0;
		if (status == EFA_STATUS_OK)
			continue;
		efa_tx_count_failure(txq, txq->done[cqes[i].ctrl & EFA_TX_ID_MASK], status);
		failures++;
	}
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

/* Completions come in any order, so each finds its mbuf and its frame by request id. */
static __rte_always_inline uint32_t
efa_tx_free_batch(struct efa_txq *txq, uint32_t max)
{
	const struct efa_cqe *cqes = txq->qp.cq.next;
	uint16_t *free_ids;
	struct rte_mbuf *mbufs[FREE_BATCH];
	uint32_t any, count, failures = 0;
	size_t id = 0;

	count = efa_cq_scan(&txq->qp.cq, RTE_MIN(max, (uint32_t)FREE_BATCH), 0, &any);
	if (unlikely((any & (EFA_CQE_STATUS_MASK | EFA_TX_ID_FLOOD_COPY)) != 0))
		failures = efa_tx_count_flagged(txq, cqes, count);
	RTE_ASSERT(count <= txq->nb_used);
	txq->nb_used -= count;
	free_ids = &txq->ids[txq->nb_used];
#pragma GCC unroll 4
	for (size_t i = 0; i < count; i++, cqes++) {
		id = cqes->ctrl & EFA_TX_ID_MASK;
		free_ids[i] = (uint16_t)id;
		mbufs[i] = txq->mbufs[id];
		/* Pairs with efa_tx_stream_is_drained(): the stream may be freed after this. */
		EFA_STORE_RELEASE(txq->done[id], 1);
	}
	if (unlikely(txq->drop_for_slow_peer) &&
	    (int32_t)(txq->posted_at[id] - txq->completed_up_to) > 0)
		txq->completed_up_to = txq->posted_at[id];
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

/* Take note of new routes, and of memory that has gone. False if the queue is stopped. */
static __rte_noinline bool
efa_tx_take_updates(struct efa_txq *txq)
{
	if (efa_table_update_pending(&txq->route_table))
		txq->routes = efa_table_take(&txq->route_table);
	if (txq->routes == NULL)
		return false;
	if (txq->mr_generation != EFA_LOAD(&txq->mrs->generation)) {
		txq->mr_generation = EFA_LOAD_ACQUIRE(&txq->mrs->generation);
		txq->last_mr = (struct efa_mr_range){0};
	}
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

	if (unlikely(txq->drop_for_slow_peer))
		for (uint32_t i = 0; i < count; i++)
			txq->posted_at[txq->ids[txq->nb_used + i]] = txq->qp.sq.produced;
	txq->nb_used += count;
	RTE_ASSERT(txq->nb_used <= txq->depth);
	efa_stat_add(&stats->packets, count);
	efa_stat_add(&stats->bytes, bytes);
	efa_sq_advance(&txq->qp, count);
	return count;
}

/*
 * With one peer every frame takes the same stream, and its bytes are never touched. step is what
 * each frame adds to the immediate.
 */
static __rte_always_inline uint32_t
efa_tx_post_to_one(struct efa_txq *txq, struct efa_tx_stream *stream, struct rte_mbuf **tx_pkts,
		   size_t max, uint64_t step)
{
	const uint64_t ctrl = stream->ctrl | efa_sq_phase(&txq->qp.sq);
	const uint64_t max_payload = EFA_LOAD(&stream->max_payload);
	const uint64_t lkey = (uint64_t)txq->last_mr.lkey << 32;
	const uint64_t sent = stream->sent;
	const uint16_t *ids = &txq->ids[txq->nb_used];
	struct efa_wqe *wqe = efa_sq_next(&txq->qp.sq);
	uint8_t *done = &stream->done[sent % EFA_WINDOW];
	uint64_t imm_ah = efa_tx_imm_ah(stream, sent);
	uint64_t bytes = 0;
	size_t i;

	if (unlikely(stream->limit - sent < max)) {
		efa_tx_stream_advance(stream);
		max = RTE_MIN(max, (size_t)(stream->limit - sent));
	}
	/* The number in the immediate wraps only where done[] does, and a run ends there. */
	max = RTE_MIN(max, (size_t)(EFA_WINDOW - sent % EFA_WINDOW));
	for (i = 0; i < max; i++, imm_ah += step) {
		struct rte_mbuf *pkt = tx_pkts[i];
		uintptr_t data = rte_pktmbuf_mtod(pkt, uintptr_t);
		uint64_t length = pkt->data_len;
		size_t id;

		if (unlikely(length - RTE_ETHER_HDR_LEN > max_payload) ||
		    unlikely(!efa_tx_is_fast_path(txq, pkt, data, length)))
			break;
		id = ids[i];
		txq->mbufs[id] = pkt;
		txq->done[id] = done + i;
		bytes += length;
		efa_wqe_write(wqe++, ctrl | id, imm_ah, stream->qkey,
			      (struct efa_sge){lkey | length, data}, (struct efa_sge){0});
	}
	EFA_STORE(&stream->sent, sent + i);
	return efa_tx_end_run(txq, (uint32_t)i, bytes);
}

/* The loops are functions of their own, so that each has all the registers. */
static __rte_noinline uint32_t
efa_tx_post_to_peer(struct efa_txq *txq, struct efa_tx_stream *stream, struct rte_mbuf **tx_pkts,
		    size_t max)
{
	return efa_tx_post_to_one(txq, stream, tx_pkts, max, UINT64_C(1) << EFA_SEQ_SHIFT);
}

static __rte_noinline uint32_t
efa_tx_post_to_raw_peer(struct efa_txq *txq, struct efa_tx_stream *stream,
			struct rte_mbuf **tx_pkts, size_t max)
{
	return efa_tx_post_to_one(txq, stream, tx_pkts, max, 0);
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
		struct efa_tx_stream *stream;
		uint64_t sent;
		size_t id;

		if (unlikely(!efa_tx_is_fast_path(txq, pkt, data, length)) ||
		    unlikely(length < RTE_ETHER_HDR_LEN))
			break;
		stream = efa_routes_find(routes, efa_destination((void *)data))->stream;
		if (unlikely(stream == NULL) ||
		    unlikely(length - RTE_ETHER_HDR_LEN > EFA_LOAD(&stream->max_payload)))
			break;
		sent = stream->sent;
		if (unlikely(sent == stream->limit) && !efa_tx_stream_advance(stream))
			break;
		EFA_STORE(&stream->sent, sent + 1);
		id = ids[i];
		txq->mbufs[id] = pkt;
		txq->done[id] = &stream->done[sent % EFA_WINDOW];
		bytes += length;
		/* A raw peer has no MAC, so this stream numbers its frames. */
		efa_wqe_write(wqe++, stream->ctrl | phase | id,
			      stream->imm_ah | (uint32_t)sent << EFA_SEQ_SHIFT, stream->qkey,
			      (struct efa_sge){lkey | length, data}, (struct efa_sge){0});
	}
	return efa_tx_end_run(txq, (uint32_t)i, bytes);
}

/* Post frames while they suit the fast path, up to a wrap or a doorbell. Returns how many. */
static __rte_always_inline uint32_t
efa_tx_post_run(struct efa_txq *txq, struct rte_mbuf **tx_pkts, uint32_t nb_pkts)
{
	uint32_t max = efa_sq_room(&txq->qp.sq, RTE_MIN(nb_pkts, efa_tx_nb_free(txq)));
	struct efa_tx_stream *only = txq->routes->only;

	if (only == NULL)
		return efa_tx_post_by_mac(txq, tx_pkts, max);
	if (unlikely(only->seq_mask == 0))
		return efa_tx_post_to_raw_peer(txq, only, tx_pkts, max);
	return efa_tx_post_to_peer(txq, only, tx_pkts, max);
}

static __rte_noinline uint16_t
efa_tx_xmit_pkts(struct efa_txq *txq, struct rte_mbuf **tx_pkts, uint32_t nb_pkts)
{
	uint32_t nb_tx = 0;

	if (txq->nb_used >= txq->tx_free_thresh || unlikely(nb_pkts == 0))
		efa_tx_free_bufs(txq, UINT32_MAX);
	efa_sq_begin();
	while (nb_tx < nb_pkts) {
		uint32_t posted = efa_tx_post_run(txq, tx_pkts + nb_tx, nb_pkts - nb_tx);

		nb_tx += posted;
		if (likely(posted != 0))
			continue;
		if (!efa_tx_slow(txq, tx_pkts[nb_tx]))
			break;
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
	if (unlikely(efa_tx_post_to_one(txq, stream, tx_pkts, 1, 0) == 0))
		return efa_tx_xmit_pkts(txq, tx_pkts, 1);
	efa_sq_end(&txq->qp);
	if (txq->nb_used > txq->tx_free_thresh)
		efa_tx_free_bufs(txq, UINT32_MAX);
	return 1;
}

uint16_t
efa_tx_burst(void *queue, struct rte_mbuf **tx_pkts, uint16_t nb_pkts)
{
	struct efa_txq *txq = queue;

	if (unlikely(efa_table_update_pending(&txq->route_table) || txq->routes == NULL ||
		     txq->mr_generation != EFA_LOAD(&txq->mrs->generation)) &&
	    !efa_tx_take_updates(txq))
		return 0;
	if (nb_pkts == 1 && txq->routes->only != NULL && txq->nb_used < txq->depth)
		return efa_tx_xmit_one(txq, txq->routes->only, tx_pkts);
	return efa_tx_xmit_pkts(txq, tx_pkts, nb_pkts);
}

int
efa_tx_done_cleanup(void *queue, uint32_t max)
{
	struct efa_txq *txq = queue;
	uint32_t nb_pkts = 0, sends;

	if (txq == NULL)
		return -EINVAL;
	efa_tx_take_updates(txq);
	/* A flooded frame is one, however many sends it took. */
	do {
		txq->flood_copies_freed = 0;
		sends = efa_tx_free_bufs(txq, max != 0 ? max - nb_pkts : UINT32_MAX);
		nb_pkts += sends - txq->flood_copies_freed;
	} while (sends != 0 && nb_pkts < max);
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
	    efa_cq_has_entry_at(&txq->qp.cq, offset - efa_tx_nb_free(txq)))
		return RTE_ETH_TX_DESC_DONE;
	return RTE_ETH_TX_DESC_FULL;
}
