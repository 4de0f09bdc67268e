/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Taking what a Tx queue's completion ring brings: finished sends, and credit. */

#include <rte_cycles.h>

#include "efa_tx.h"

#define REAP_BATCH 64

/*
 * Give back all that these completions' messages hold, up to the first that is not a successful
 * send. Returns how many, and adds their frames to *nb_frames.
 */
static __rte_always_inline uint32_t
efa_tx_release(struct efa_txq *txq, const struct efa_cqe *cqes, size_t count, uint32_t *nb_frames)
{
	uint16_t *free_ids = &txq->free_ids[txq->nb_free[EFA_TX_DESCRIPTORS]];
	struct rte_mbuf **const first_spent = &txq->spent[txq->nb_spent], **spent = first_spent;
	const struct efa_cqe *cqe;

	for (cqe = cqes; cqe != cqes + count; cqe++) {
		const uint32_t ctrl = cqe->ctrl;
		const struct efa_tx_message *message = &txq->messages[(uint16_t)ctrl];
		struct efa_tx_stream *stream;
		struct rte_mbuf *mbuf;

		if (unlikely((ctrl & (EFA_CQE_RECV_QUEUE | EFA_CQE_STATUS_MASK)) != 0))
			break;
		stream = message->stream;
		*free_ids++ = (uint16_t)ctrl;
		*nb_frames += message->content.nb_frames;
		mbuf = efa_tx_release_payload(txq, message);
		if (mbuf != NULL)
			*spent++ = mbuf;
		efa_tx_charge(stream, EFA_TX_DESCRIPTORS, -1);
		if (unlikely((message->content.flags & EFA_TX_IS_RETRIED) != 0))
			stream->nb_retried--;
		/* An open pack, or a message past the credit, may have waited for this. */
		if (unlikely(stream->nb_queued != 0))
			efa_tx_make_ready(txq, stream);
	}
	EFA_STORE(&txq->nb_free[EFA_TX_DESCRIPTORS], (uint32_t)(free_ids - txq->free_ids));
	txq->nb_spent += (uint32_t)(spent - first_spent);
	txq->nb_frames_done += (uint32_t)(spent - first_spent);
	return (uint32_t)(cqe - cqes);
}

void
efa_tx_release_message(struct efa_txq *txq, uint16_t id)
{
	efa_tx_release(txq, &(struct efa_cqe){.ctrl = id}, 1, &(uint32_t){0});
}

static uint64_t *
efa_tx_credit_slot(const struct efa_txq *txq, uint16_t slot)
{
	return (uint64_t *)(void *)efa_tx_buffer(txq, txq->nb_buffers) + slot;
}

void
efa_tx_post_credit_slot(struct efa_txq *txq, uint16_t slot)
{
	efa_rq_push(
		&txq->qp.rq, (uintptr_t)efa_tx_credit_slot(txq, slot),
		efa_rx_desc_control(slot, sizeof(uint64_t), txq->pinned.mr.lkey, EFA_RX_DESC_ONLY));
}

static __rte_noinline void
efa_tx_receive_credit(struct efa_txq *txq, const struct efa_cqe *cqe)
{
	const uint32_t peer_id = cqe->imm >> EFA_CREDIT_PEER_SHIFT, rx = (uint8_t)cqe->imm;
	const enum efa_status status = efa_cqe_status(cqe->ctrl);
	const struct efa_route *route = NULL;
	struct efa_tx_stream *stream = NULL;

	efa_stat_add(&txq->stats->credits, status == EFA_STATUS_OK);
	if (status == EFA_STATUS_OK && cqe->length == sizeof(uint64_t) && txq->routes != NULL &&
	    (cqe->ctrl & EFA_CQE_HAS_IMM) != 0 && peer_id < txq->routes->id_limit)
		route = txq->routes->by_peer_id[peer_id];
	if (route != NULL && route->peers[txq->id] != NULL && rx < EFA_MAX_RX_QUEUES)
		stream = efa_tx_peer_stream(route->peers[txq->id], rx);
	if (stream != NULL)
		efa_tx_take_credit(txq, stream, *efa_tx_credit_slot(txq, (uint16_t)cqe->ctrl));
	/* A queue pair that has failed would flush it straight back. */
	if (status != EFA_STATUS_FLUSHED && efa_qp_is_live(&txq->qp))
		efa_tx_post_credit_slot(txq, (uint16_t)cqe->ctrl);
}

/* Completions come in any order, so each finds its message by request id. */
void
efa_tx_reap(struct efa_txq *txq)
{
	const uint32_t slots_posted = txq->qp.rq.produced;
	struct efa_cq *cq = &txq->qp.cq;
	uint32_t count;

	txq->wants_credit = false;
	efa_cq_refresh(&txq->qp);
	for (; (count = efa_cq_ready(cq, REAP_BATCH)) != 0; efa_cq_consume(cq, count)) {
		uint32_t nb_done = 0, nb_frames = 0;

		for (const struct efa_cqe *cqe = cq->next, *end = cqe + count; cqe != end; cqe++) {
			const uint32_t nb_sent = efa_tx_release(txq, cqe, end - cqe, &nb_frames);

			nb_done += nb_sent;
			cqe += nb_sent;
			if (cqe == end)
				break;
			if ((cqe->ctrl & EFA_CQE_RECV_QUEUE) != 0)
				efa_tx_receive_credit(txq, cqe);
			else
				efa_tx_send_failed(txq, (uint16_t)cqe->ctrl,
						   efa_cqe_status(cqe->ctrl));
		}
		txq->nb_in_flight -= nb_done;
		txq->counter_successes += (uint64_t)nb_frames - nb_done * txq->device_counts;
	}
	if (slots_posted != txq->qp.rq.produced)
		efa_rq_ring_doorbell(&txq->qp);
	if (rte_rdtsc() - txq->swept_at >= txq->cycles_per_ms && efa_qp_is_live(&txq->qp))
		efa_tx_sweep(txq);
	if ((txq->counter_successes | txq->counter_errors) != 0) {
		efa_counter_count(txq->counter, txq->counter_successes, txq->counter_errors);
		txq->counter_successes = 0;
		txq->counter_errors = 0;
	}
}
