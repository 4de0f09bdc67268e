/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Looking at what an Rx queue has, without taking it. */

#include <rte_power_intrinsics.h>

#include "efa_rx.h"

/* How many new frames a completion brings. With is_lost, its stream's next frame gets the flag. */
static uint32_t
efa_rx_peek(struct efa_rxq *rxq, const struct efa_cqe *cqe, bool is_lost)
{
	const struct efa_rx_stream *stream = efa_rx_stream_of(rxq, cqe->imm);
	const uint16_t request = (uint16_t)cqe->ctrl;
	uint32_t nb_frames;

	if (!efa_rx_is_message(cqe->ctrl))
		return 0;
	/* A process may have died between taking the mbuf and consuming the completion. */
	if ((cqe->ctrl & EFA_CQE_HAS_IMM) == 0 || rxq->mbufs[request] == NULL)
		return 1;
	if (stream != rxq->nobody && efa_rx_distance(stream, cqe->imm) >= EFA_SEQ_SPACE / 2)
		return 0;
	nb_frames = efa_rx_frames_in(rxq, request, cqe->imm, cqe->length);
	if (!is_lost)
		return nb_frames;
	if (nb_frames == 0 && efa_imm_kind(cqe->imm) == EFA_MESSAGE_PACK) {
		struct efa_note note;

		memcpy(&note, efa_rx_landing(rxq->mbufs[request]), sizeof(note));
		if (cqe->length != sizeof(note) || note.type == EFA_NOTE_RELEASE)
			return 0;
		efa_stat_add(&rxq->stats->gap_frames, note.value);
	}
	efa_rx_owe_gap(rxq, stream);
	return nb_frames;
}

static uint32_t
efa_rx_count_unread(struct efa_rxq *rxq, bool are_lost)
{
	uint32_t count = rxq->current.stream != NULL ? rxq->current.nb_frames : 0;
	const struct efa_cqe *cqe;
	uint32_t nb_entries = 0;

	efa_cq_refresh(&rxq->qp);
	while (efa_cq_entry_at(&rxq->qp.cq, nb_entries) != NULL)
		nb_entries++;
	/* Barrier C, as in efa_cq_scan(). */
	rte_rmb();
	for (uint32_t i = 0; i < nb_entries && (cqe = efa_cq_entry_at(&rxq->qp.cq, i)) != NULL; i++)
		count += efa_rx_peek(rxq, cqe, are_lost);
	return count;
}

uint32_t
efa_rx_queue_count(struct efa_rxq *rxq)
{
	return efa_rx_count_unread(rxq, false);
}

uint32_t
efa_rx_abandon(struct efa_rxq *rxq)
{
	uint32_t count = efa_rx_count_unread(rxq, true);

	if (rxq->current.stream != NULL)
		efa_rx_owe_gap(rxq, rxq->current.stream);
	for (uint32_t id = 1; id < EFA_MAX_STREAMS; id++) {
		const struct efa_rx_stream *stream = rxq->streams[id];

		if (stream->after_gap || stream->nb_early != 0 || stream->nb_tail_bytes != 0)
			efa_rx_owe_gap(rxq, stream);
	}
	for (uint32_t bucket = 0; bucket < EFA_RX_HELD_BUCKETS; bucket++) {
		for (uint16_t id = rxq->held[bucket]; id != EFA_RX_NO_REQUEST;
		     id = rxq->messages[id].next) {
			const struct efa_cqe cqe = {.ctrl = EFA_CQE_HAS_IMM | id,
						    .length = rxq->messages[id].length,
						    .imm = rxq->messages[id].imm};

			count += efa_rx_peek(rxq, &cqe, true);
		}
	}
	return count;
}

int
efa_rx_descriptor_status(struct efa_rxq *rxq, uint16_t offset)
{
	if (offset >= rxq->nb_desc)
		return -EINVAL;
	if (offset < efa_rx_queue_count(rxq))
		return RTE_ETH_RX_DESC_DONE;
	return offset < rxq->depth - rxq->nb_used ? RTE_ETH_RX_DESC_AVAIL : RTE_ETH_RX_DESC_UNAVAIL;
}

enum {
	MONITOR_PHASE,
	MONITOR_HAS_WORK
};

static int
efa_rx_monitor_check(const uint64_t ctrl, const uint64_t opaque[RTE_POWER_MONITOR_OPAQUE_SZ])
{
	return opaque[MONITOR_HAS_WORK] != 0 || (ctrl & EFA_CQE_PHASE) == opaque[MONITOR_PHASE] ?
		       -1 :
		       0;
}

int
efa_rx_monitor_addr(void *queue, struct rte_power_monitor_cond *cond)
{
	const struct efa_rxq *rxq = queue;

	if (rxq == NULL)
		return -EINVAL;
	/* libefa does not show where the device will write next, and a shared ring may be unmapped.
	 */
	if (!rxq->direct || EFA_LOAD(&rxq->is_shared))
		return -ENOTSUP;
	cond->addr = (volatile void *)(uintptr_t)&rxq->qp.cq.next->ctrl;
	cond->size = sizeof(rxq->qp.cq.next->ctrl);
	cond->fn = efa_rx_monitor_check;
	cond->opaque[MONITOR_PHASE] = rxq->qp.cq.phase;
	cond->opaque[MONITOR_HAS_WORK] = efa_rx_has_other_work(rxq);
	return 0;
}
