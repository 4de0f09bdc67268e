/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Taking a Tx queue's completions: mbufs go back to their pools, and packs to the queue. */

#include "common/efa_log.h"
#include "efa_tx.h"
#include "hw/efa_ring.h"

#define FREE_BATCH 64

void
efa_tx_free_mixed(struct rte_mbuf **mbufs, uint32_t count)
{
	struct rte_mbuf *sorted[FREE_BATCH];

	while (count != 0) {
		const uint32_t part = RTE_MIN(count, (uint32_t)FREE_BATCH);
		struct rte_mempool *pool = mbufs[0]->pool;
		uint32_t nb_alike = 0, rest = part;

		for (uint32_t i = 0; i < part; i++) {
			struct rte_mbuf *mbuf = mbufs[i];

			if (mbuf->pool == pool && rte_mbuf_refcnt_read(mbuf) == 1 &&
			    RTE_MBUF_DIRECT(mbuf))
				sorted[nb_alike++] = mbuf;
			else
				sorted[--rest] = mbuf;
		}
		if (nb_alike != 0)
			rte_mempool_put_bulk(pool, (void **)sorted, nb_alike);
		if (rest != part && efa_tx_can_fast_free(sorted + rest, part - rest))
			rte_mempool_put_bulk(sorted[rest]->pool, (void **)sorted + rest,
					     part - rest);
		else
			rte_pktmbuf_free_bulk(sorted + rest, part - rest);
		mbufs += part;
		count -= part;
	}
}

/* The message has ended, but for its mbuf. Returns how many frames end with it. */
static __rte_always_inline uint32_t
efa_tx_end_message(struct efa_txq *txq, uint16_t id, bool failed)
{
	struct efa_tx_stream *stream = efa_tx_batch_stream(txq->batches[id]);
	const struct efa_tx_content content = txq->contents[id];
	struct efa_tx_packs *packs = &txq->packs;

	txq->contents[id].kind = EFA_MESSAGE_FRAME;
	if (content.kind == EFA_MESSAGE_PACK && likely(txq->mbufs[id] == NULL)) {
		stream->nb_packs--;
		if (--packs->nb_sends[content.buffer] == 0)
			packs->free[packs->nb_free++] = (uint8_t)content.buffer;
		return content.nb_frames;
	}
	if (efa_tx_is_copy_buffer(txq, txq->mbufs[id]))
		stream->peer->nb_copies--;
	if (content.kind == EFA_MESSAGE_FRAME)
		return 1;
	if (content.kind == EFA_MESSAGE_PACK || content.other_half == EFA_TX_NO_ID)
		return content.nb_frames;
	txq->contents[content.other_half].other_half = EFA_TX_NO_ID;
	txq->contents[content.other_half].nb_frames = !failed;
	return failed;
}

/* See to the completions that have a flag or have failed. */
static __rte_noinline void
efa_tx_complete_flagged(struct efa_txq *txq, const struct efa_cqe *cqes, uint32_t count)
{
	/* A device has counted the messages already. */
	const uint32_t counted = txq->software_counter == NULL;
	uint64_t successes = 0, failures = 0;

	for (uint32_t i = 0; i < count; i++) {
		const uint32_t ctrl = cqes[i].ctrl;
		const uint16_t id = ctrl & EFA_TX_ID_MASK;
		const bool failed = (ctrl & EFA_CQE_STATUS_MASK) != 0;
		const uint32_t nb_frames = efa_tx_end_message(txq, id, failed);

		txq->more_frames_freed +=
			((ctrl & EFA_TX_ID_FLOOD_COPY) != 0 ? 0 : (int32_t)nb_frames) - 1;
		if (likely(!failed)) {
			successes += (uint64_t)nb_frames - counted;
			continue;
		}
		EFA_TX_LOG("queue pair %u: a send failed with status %d", txq->qp.qpn,
			   efa_cqe_status(ctrl));
		efa_stat_add(&txq->stats->failed[efa_cqe_status(ctrl)], nb_frames);
		efa_tx_stream_fail(txq, id, nb_frames);
		failures += (uint64_t)nb_frames - counted;
	}
	efa_tx_report_loss(txq);
	efa_counter_add(txq->counter, successes, failures);
}

/* Completions come in any order, so each finds its mbuf and its batch by request id. */
static __rte_always_inline uint32_t
efa_tx_free_batch(struct efa_txq *txq, uint32_t max)
{
	const struct efa_cqe *cqes = txq->qp.cq.next;
	uint16_t *free_ids;
	struct rte_mbuf *mbufs[FREE_BATCH];
	uint32_t any, count;
	bool is_flagged;

	count = efa_cq_scan(&txq->qp.cq, RTE_MIN(max, (uint32_t)FREE_BATCH), 0, &any);
	is_flagged = (any & (EFA_CQE_STATUS_MASK | EFA_TX_ID_NO_FAST_FREE)) != 0;
	if (is_flagged)
		efa_tx_complete_flagged(txq, cqes, count);
	else if (txq->software_counter != NULL)
		efa_counter_add(txq->software_counter, count, 0);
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
	if (is_flagged)
		rte_pktmbuf_free_bulk(mbufs, count);
	else
		efa_tx_free_frames(txq, mbufs, count);
	return count;
}

uint32_t
efa_tx_free_bufs(struct efa_txq *txq, uint32_t max)
{
	uint32_t total = 0;

	efa_cq_refresh(&txq->qp);
	while (total < max && efa_cq_has_entry(&txq->qp.cq))
		total += efa_tx_free_batch(txq, max - total);
	return total;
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

void
efa_tx_free_unfinished(struct efa_txq *txq)
{
	uint32_t total = 0;

	efa_tx_forget_freed(txq);
	for (uint16_t id = 0; id < txq->depth; id++) {
		uint32_t nb_frames;

		if (txq->mbufs[id] == NULL && txq->contents[id].kind != EFA_MESSAGE_PACK)
			continue;
		nb_frames = efa_tx_end_message(txq, id, true);
		efa_tx_stream_fail(txq, id, nb_frames);
		txq->batches[id]->pending--;
		total += nb_frames;
	}
	efa_tx_report_loss(txq);
	efa_tx_sweep(txq, true);
	rte_pktmbuf_free_bulk(txq->mbufs, txq->depth);
	efa_stat_add(&txq->stats->drop_stopped, total);
	if (txq->software_counter != NULL)
		efa_counter_add(txq->software_counter, 0, total);
	EFA_STORE(&txq->nb_used, 0);
}
