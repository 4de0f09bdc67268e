/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * The way of an ordinary frame, from tx_burst to the doorbell, and of its mbuf back to the pool.
 * Ordinary means one segment, in the same memory as the last frame, for one stream with room.
 * Any other frame goes through efa_tx_general().
 */

#include "efa_tx.h"
#include "efa_frame.h"
#include "hw/efa_ring.h"

#define REAP_BATCH 64

static void
count_failure(struct efa_txq *txq, const struct efa_tx_slot *slot, enum efa_status status)
{
	const struct efa_routes *routes = txq->routes;

	efa_stat_add(&txq->stats->failed[status], 1);
	for (uint32_t i = 0; routes != NULL && i < routes->nb_streams; i++) {
		struct efa_tx_stream *stream = routes->streams[i];

		if (stream != NULL && (uintptr_t)slot->done - (uintptr_t)stream->done < EFA_WINDOW)
			efa_stat_add(&stream->errors, 1);
	}
}

/* Returns how many of these completions are failures. */
static __rte_noinline uint32_t
count_failures(struct efa_txq *txq, const struct efa_cqe *cqes, uint32_t count)
{
	uint32_t failures = 0;

	for (uint32_t i = 0; i < count; i++) {
		enum efa_status status = efa_cqe_status(cqes[i].head);

		if (status == EFA_STATUS_OK)
			continue;
		count_failure(txq, &txq->slots[cqes[i].head & (EFA_TX_ID_CAREFUL - 1)], status);
		failures++;
	}
	return failures;
}

/* Completions come in any order, so each finds its mbuf and its frame by request id. */
static __rte_always_inline uint32_t
reap_batch(struct efa_txq *txq, uint32_t max)
{
	const struct efa_tx_slot *slots = txq->slots;
	const struct efa_cqe *cqes = txq->qp.cq.next;
	uint16_t *free_ids = txq->free_ids + txq->nb_free;
	struct rte_mbuf *mbufs[REAP_BATCH];
	uint32_t any, count, failures = 0;
	size_t id = 0;

	count = efa_cq_scan(&txq->qp.cq, RTE_MIN(max, (uint32_t)REAP_BATCH), 0, &any);
	if (count == 0)
		return 0;
	if (unlikely((any & EFA_CQE_STATUS_MASK) != 0))
		failures = count_failures(txq, cqes, count);
#pragma GCC unroll 4
	for (size_t i = 0; i < count; i++) {
		id = cqes[i].head & (EFA_TX_ID_CAREFUL - 1);
		free_ids[i] = (uint16_t)id;
		mbufs[i] = slots[id].mbuf;
		/* Pairs with stream_is_drained(): the stream may be freed after this. */
		EFA_STORE_RELEASE(slots[id].done, 1);
	}
	txq->nb_free += count;
	if ((int32_t)(txq->posted_at[id] - txq->completed_up_to) > 0)
		txq->completed_up_to = txq->posted_at[id];
	efa_cq_consume(&txq->qp.cq, count);

	if (txq->fast_free && (any & EFA_TX_ID_CAREFUL) == 0)
		rte_mempool_put_bulk(mbufs[0]->pool, (void **)mbufs, count);
	else
		rte_pktmbuf_free_bulk(mbufs, count);
	if (txq->software_counter != NULL)
		efa_counter_add(txq->software_counter, count - failures, failures);
	return count;
}

__rte_noinline uint32_t
efa_tx_reap(struct efa_txq *txq, uint32_t max)
{
	uint32_t total = 0;

	efa_cq_refresh(&txq->qp);
	while (total < max && efa_cq_has_entry(&txq->qp.cq))
		total += reap_batch(txq, max - total);
	return total;
}

/* Take note of new routes, and of memory that has gone. False if the queue is stopped. */
static __rte_noinline bool
catch_up(struct efa_txq *txq)
{
	if (efa_mailbox_has_mail(&txq->mailbox))
		txq->routes = efa_mailbox_take(&txq->mailbox);
	if (txq->routes == NULL)
		return false;
	if (txq->memory_generation != EFA_LOAD(&txq->mrs->generation)) {
		txq->memory_generation = EFA_LOAD_ACQUIRE(&txq->mrs->generation);
		txq->memory = (struct efa_mr_range){0};
	}
	return true;
}

/* What every frame of one run has in common, kept in registers. */
struct run {
	struct efa_wqe *wqe;
	const uint16_t *free_id; /* above the next one */
	struct efa_tx_slot *slots;
	uint32_t *posted_at;
	uint32_t position;
	uintptr_t memory_start;
	uintptr_t memory_end;
	uint64_t lkey;
	uint64_t bytes;
};

static __rte_always_inline struct run
run_begin(const struct efa_txq *txq)
{
	return (struct run){
		.wqe = efa_sq_next(&txq->qp.sq),
		.free_id = txq->free_ids + txq->nb_free,
		.slots = txq->slots,
		.posted_at = txq->posted_at,
		.position = txq->qp.sq.produced,
		.memory_start = txq->memory.start,
		.memory_end = txq->memory.end,
		.lkey = (uint64_t)txq->memory.lkey << 32,
	};
}

static __rte_always_inline bool
is_ordinary(const struct run *run, const struct rte_mbuf *frame, uintptr_t data, uint64_t length)
{
	return frame->nb_segs == 1 && data >= run->memory_start && data + length <= run->memory_end;
}

static __rte_always_inline void
run_post(struct run *run, struct rte_mbuf *frame, uintptr_t data, uint64_t length, uint64_t head,
	 uint64_t imm_ah, uint64_t qkey, uint8_t *done)
{
	size_t id = *--run->free_id;

	run->slots[id].mbuf = frame;
	run->slots[id].done = done;
	run->posted_at[id] = run->position;
	efa_wqe_write(run->wqe++, head | id, imm_ah, qkey,
		      (struct efa_sge){.length_key = run->lkey | length, .addr = data},
		      (struct efa_sge){0});
	run->bytes += length;
}

static __rte_always_inline void
run_end(struct efa_txq *txq, const struct run *run, uint32_t count)
{
	txq->nb_free -= count;
	efa_stat_add(&txq->stats->packets, count);
	efa_stat_add(&txq->stats->bytes, run->bytes);
	efa_sq_advance(&txq->qp, count);
}

/* With one peer every frame takes the same stream, and its bytes are never touched. */
static __rte_always_inline uint32_t
post_to_one(struct efa_txq *txq, struct efa_tx_stream *stream, struct rte_mbuf **frames,
	    uint32_t max)
{
	const uint64_t head = stream->head | efa_sq_phase(&txq->qp.sq);
	const uint64_t step = (UINT32_C(1) << EFA_SEQ_SHIFT) & stream->seq_mask;
	const uint64_t max_payload = EFA_LOAD(&stream->max_payload);
	const uint64_t qkey = stream->qkey;
	const uint64_t sent = stream->sent;
	uint64_t imm_ah = efa_tx_imm_ah(stream, sent);
	uint8_t *done = &stream->done[sent % EFA_WINDOW];
	struct run run = run_begin(txq);
	size_t i;

	if (stream->limit - sent < max) {
		efa_tx_stream_renew(stream);
		max = RTE_MIN(max, (uint32_t)(stream->limit - sent));
	}
	/* The number in the immediate wraps only where done[] does, and a run ends there. */
	max = RTE_MIN(max, (uint32_t)(EFA_WINDOW - sent % EFA_WINDOW));
	for (i = 0; i < max; i++, imm_ah += step) {
		struct rte_mbuf *frame = frames[i];
		uintptr_t data = rte_pktmbuf_mtod(frame, uintptr_t);
		uint64_t length = frame->data_len;

		if (unlikely(length - RTE_ETHER_HDR_LEN > max_payload ||
			     !is_ordinary(&run, frame, data, length)))
			break;
		run_post(&run, frame, data, length, head, imm_ah, qkey, done + i);
	}
	EFA_STORE(&stream->sent, sent + i);
	run_end(txq, &run, (uint32_t)i);
	return (uint32_t)i;
}

static __rte_always_inline uint32_t
post_by_mac(struct efa_txq *txq, const struct efa_routes *routes, struct rte_mbuf **frames,
	    uint32_t max)
{
	const uint64_t phase = efa_sq_phase(&txq->qp.sq);
	struct efa_mac_entry *macs = routes->macs;
	const uint32_t mac_mask = routes->mac_mask;
	struct run run = run_begin(txq);
	size_t i;

	for (i = 0; i < max; i++) {
		struct rte_mbuf *frame = frames[i];
		uintptr_t data = rte_pktmbuf_mtod(frame, uintptr_t);
		uint64_t length = frame->data_len;
		struct efa_tx_stream *stream;
		uint64_t sent;

		if (unlikely(!is_ordinary(&run, frame, data, length) || length < RTE_ETHER_HDR_LEN))
			break;
		stream = efa_mac_search(macs, mac_mask, efa_destination((void *)data))->stream;
		if (unlikely(stream == NULL ||
			     length - RTE_ETHER_HDR_LEN > EFA_LOAD(&stream->max_payload)))
			break;
		sent = stream->sent;
		if (unlikely(sent == stream->limit) && !efa_tx_stream_renew(stream))
			break;
		EFA_STORE(&stream->sent, sent + 1);
		run_post(&run, frame, data, length, stream->head | phase,
			 efa_tx_imm_ah(stream, sent), stream->qkey,
			 &stream->done[sent % EFA_WINDOW]);
	}
	run_end(txq, &run, (uint32_t)i);
	return (uint32_t)i;
}

uint16_t
efa_tx_burst(void *queue, struct rte_mbuf **frames, uint16_t count)
{
	struct efa_txq *txq = queue;
	uint32_t taken = 0;

	if (unlikely(efa_mailbox_has_mail(&txq->mailbox) || txq->routes == NULL ||
		     txq->memory_generation != EFA_LOAD(&txq->mrs->generation)) &&
	    !catch_up(txq))
		return 0;
	if (txq->nb_free <= txq->reap_level || unlikely(count == 0))
		efa_tx_reap(txq, UINT32_MAX);

	efa_sq_begin();
	while (taken < count) {
		uint32_t max = efa_sq_room(&txq->qp.sq, RTE_MIN(count - taken, txq->nb_free));
		struct efa_tx_stream *only = txq->routes->only;
		uint32_t posted = only != NULL ? post_to_one(txq, only, frames + taken, max) :
						 post_by_mac(txq, txq->routes, frames + taken, max);

		taken += posted;
		if (likely(posted != 0))
			continue;
		if (!efa_tx_general(txq, frames[taken]))
			break;
		taken++;
	}
	efa_sq_end(&txq->qp);
	return (uint16_t)taken;
}

int
efa_tx_done_cleanup(void *queue, uint32_t max)
{
	struct efa_txq *txq = queue;

	if (txq == NULL)
		return -EINVAL;
	catch_up(txq);
	return (int)efa_tx_reap(txq, max != 0 ? max : UINT32_MAX);
}

int
efa_tx_descriptor_status(void *queue, uint16_t offset)
{
	struct efa_txq *txq = queue;

	if (offset >= txq->depth)
		return -EINVAL;
	efa_cq_refresh(&txq->qp);
	if (offset < txq->nb_free || efa_cq_has_entry_at(&txq->qp.cq, offset - txq->nb_free))
		return RTE_ETH_TX_DESC_DONE;
	return RTE_ETH_TX_DESC_FULL;
}
