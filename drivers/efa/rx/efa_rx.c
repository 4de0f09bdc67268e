/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * The Rx burst: take completions, deliver their frames, refill the ring, and give credit.
 *
 * A frame that fits its mbuf and is the next of its stream goes straight to the program. Any other
 * completion goes to efa_rx_accept(), and the message whose turn it is to efa_rx_deliver().
 */

#include <rte_mbuf_dyn.h>

#include "efa_rx.h"

#define REFILL_BATCH 64u

/* The parts of a request's descriptors that do not depend on which request it is. */
struct efa_rx_template {
	uint64_t mbuf_control;
	uint64_t overflow_control;
	uint8_t *overflow;
	size_t overflow_stride;
	uintptr_t last_addr; /* of an mbuf that the key covers */
};

static __rte_always_inline struct efa_rx_template
efa_rx_make_template(const struct efa_rxq *rxq)
{
	return (struct efa_rx_template){
		efa_rx_desc_control(0, rxq->buffer_size, rxq->last_mr.lkey,
				    rxq->overflow_stride != 0 ? EFA_RX_DESC_FIRST :
								EFA_RX_DESC_ONLY),
		efa_rx_desc_control(0, rxq->max_message - rxq->buffer_size, rxq->overflow.mr.lkey,
				    EFA_RX_DESC_LAST),
		rxq->overflow.base,
		rxq->overflow_stride,
		rxq->last_mr.end - rxq->buffer_size,
	};
}

/* Post these requests with these mbufs. The device gets them at the next doorbell. */
static __rte_always_inline void
efa_rx_post(struct efa_rxq *rxq, const uint16_t *requests, struct rte_mbuf *const *mbufs,
	    size_t count)
{
	struct efa_rx_template template = efa_rx_make_template(rxq);
	struct rte_mbuf **const by_request = rxq->mbufs;
	const uint32_t nb_descs = rxq->overflow_stride != 0 ? 2 : 1;
	struct efa_rq rq = rxq->qp.rq;

	for (size_t i = 0; i < count; i++) {
		const uintptr_t addr = (uintptr_t)efa_rx_landing(mbufs[i]);
		struct efa_rx_desc *descs = efa_rq_take(&rq, nb_descs);
		const size_t id = requests[i];

		if (unlikely(addr < rxq->last_mr.start || addr > template.last_addr)) {
			/* The whole pool was registered at the start. */
			efa_mr_cache_find(&rxq->qp.hw->mrs, addr, rxq->buffer_size, &rxq->last_mr);
			template = efa_rx_make_template(rxq);
		}
		by_request[id] = mbufs[i];
		/* As in libefa, only the first descriptor has the request's id. */
		descs[0] = (struct efa_rx_desc){addr, template.mbuf_control | id};
		if (nb_descs == 2)
			descs[1] = (struct efa_rx_desc){(uintptr_t) template.overflow +
								id * template.overflow_stride,
							template.overflow_control};
	}
	rxq->qp.rq.produced = rq.produced;
}

void
efa_rx_reuse_request(struct efa_rxq *rxq, uint16_t request)
{
	rxq->nb_used++;
	if (rxq->mbufs[request] == NULL)
		rxq->empty_ids[rxq->nb_empty++] = request;
	/* A queue pair that has failed would flush it straight back. */
	else if (!rxq->has_failed)
		efa_rx_post(rxq, &request, &rxq->mbufs[request], 1);
}

void
efa_rx_refill(struct efa_rxq *rxq)
{
	uint32_t batch = REFILL_BATCH;

	if (unlikely(rxq->has_failed))
		return;
	while (rxq->nb_empty != 0) {
		const uint32_t count = RTE_MIN(rxq->nb_empty, batch);
		struct rte_mbuf *fresh[REFILL_BATCH];

		if (likely(rte_mempool_get_bulk(rxq->pool, (void **)fresh, count) == 0)) {
			rxq->nb_empty -= count;
			efa_rx_post(rxq, rxq->empty_ids + rxq->nb_empty, fresh, count);
		} else if (count > 1) {
			batch = 1;
		} else {
			efa_stat_add(&rxq->stats->nombuf, 1);
			break;
		}
	}
	if (rxq->nb_used != rxq->nb_empty)
		efa_rq_ring_doorbell(&rxq->qp);
	rxq->nb_used = rxq->nb_empty;
}

void
efa_rx_note_sender(struct efa_rxq *rxq, uint16_t peer_id, struct rte_mbuf *const *rx_pkts,
		   uint32_t count)
{
	struct efa_learnt *learnt = EFA_LOAD(&rxq->learnt);

	if (learnt != NULL)
		efa_learn_frames(learnt, peer_id, rx_pkts, count, &rxq->stats->unlearnt);
	for (uint32_t i = 0; i < count && rxq->peer_id_offset >= 0; i++)
		*RTE_MBUF_DYNFIELD(rx_pkts[i], rxq->peer_id_offset, uint16_t *) = peer_id;
}

/* The same for frames that each have a completion. */
static __rte_noinline void
efa_rx_note_senders(struct efa_rxq *rxq, const struct efa_cqe *cqes,
		    struct rte_mbuf *const *rx_pkts, size_t count)
{
	struct efa_learnt *learnt = rxq->peer_id_offset < 0 ? EFA_LOAD(&rxq->learnt) : NULL;

	for (size_t i = 0; i < count; i++) {
		const uint16_t peer_id = efa_rx_stream_of(rxq, cqes[i].imm)->peer_id;

		if (unlikely(learnt == NULL) ||
		    unlikely(!efa_learn_is_fresh(learnt, peer_id, efa_rx_landing(rx_pkts[i]))))
			efa_rx_note_sender(rxq, peer_id, &rx_pkts[i], 1);
	}
}

/* Whether the immediate is that of the stream's next message, as a frame that needs no more work.
 */
static __rte_always_inline bool
efa_rx_is_plain_next(const struct efa_rx_stream *stream, uint32_t imm)
{
	return imm == (stream->fast_tag | (uint32_t)(stream->taken << EFA_SEQ_SHIFT));
}

/* Pass frames on for as long as each lies in one mbuf, and is its stream's next. Returns how many.
 */
static __rte_always_inline uint32_t
efa_rx_take_frames(struct efa_rxq *rxq, const struct efa_cqe *cqes, struct rte_mbuf **rx_pkts,
		   size_t count)
{
	const uint32_t span =
		RTE_MIN(EFA_LOAD(&rxq->max_frame), (uint32_t)rxq->buffer_size) - RTE_ETHER_HDR_LEN;
	const struct efa_mbuf_initializer start = rxq->mbuf_initializer;
	uint16_t *empty_ids = rxq->empty_ids + rxq->nb_empty;
	struct rte_mbuf **mbufs = rxq->mbufs;
	uint64_t bytes = 0;
	size_t i;

	for (i = 0; i < count; i++) {
		/* The device may use requests in any order, so the completion says which. */
		const uint32_t ctrl = cqes[i].ctrl;
		const size_t request = (uint16_t)ctrl;
		const uint32_t length = cqes[i].length;
		const uint32_t imm = cqes[i].imm;
		struct efa_rx_stream *stream = efa_rx_stream_of(rxq, imm);
		struct rte_mbuf *pkt;

		if (unlikely((ctrl & EFA_RX_CQE_KIND) != EFA_CQE_HAS_IMM) ||
		    unlikely(!efa_rx_is_plain_next(stream, imm)) ||
		    unlikely(length - RTE_ETHER_HDR_LEN > span))
			break;
		if (unlikely(++stream->taken == stream->review_at))
			efa_rx_make_due(rxq, stream);
		efa_stat_add(&rxq->peer_frames[stream->peer_id], 1);
		pkt = mbufs[request];
		mbufs[request] = NULL;
		empty_ids[i] = (uint16_t)request;
		efa_rx_mbuf_init(pkt, start, length);
		/* The device has just written it, so it is in no cache, and the program is next. */
		__builtin_prefetch(efa_rx_landing(pkt));
		rx_pkts[i] = pkt;
		bytes += length;
	}
	if (i == 0)
		return 0;
	rxq->nb_empty += (uint32_t)i;
	rxq->nb_used += (uint32_t)i;
	rxq->bytes += bytes;
	if (rxq->device_counts == 0)
		rxq->counter_successes += i;
	efa_stat_add(&rxq->stats->messages, i);
	if (efa_rx_notes_senders(rxq))
		efa_rx_note_senders(rxq, cqes, rx_pkts, i);
	return (uint32_t)i;
}

static __rte_noinline uint32_t
efa_rx_take_run(struct efa_rxq *rxq, const struct efa_cqe *cqes, struct rte_mbuf **rx_pkts,
		size_t count)
{
	return efa_rx_take_frames(rxq, cqes, rx_pkts, count);
}

/*
 * The same for a tail and its head, if they come side by side and fit one mbuf: they are taken as
 * one plain frame, and nothing is kept aside. Returns 0 or 1.
 */
static __rte_noinline uint32_t
efa_rx_take_jumbo(struct efa_rxq *rxq, const struct efa_cqe *tail, struct rte_mbuf **rx_pkts)
{
	const struct efa_cqe *head = tail + 1;
	struct efa_rx_stream *stream = efa_rx_stream_of(rxq, tail->imm);
	const uint32_t key = tail->imm ^ EFA_MESSAGE_TAIL << EFA_KIND_SHIFT;
	const struct efa_cqe frame = {.ctrl = head->ctrl,
				      .length = (uint16_t)(head->length + tail->length),
				      .imm = key + (1u << EFA_SEQ_SHIFT)};

	if ((tail->ctrl & EFA_RX_CQE_KIND) != EFA_CQE_HAS_IMM ||
	    !efa_rx_is_plain_next(stream, key) ||
	    head->imm != (frame.imm | EFA_MESSAGE_HEAD << EFA_KIND_SHIFT) ||
	    tail->length - 1u >= stream->max_tail_bytes ||
	    head->length < RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN)
		return 0;
	if (unlikely(++stream->taken == stream->review_at))
		efa_rx_make_due(rxq, stream);
	if (efa_rx_take_frames(rxq, &frame, rx_pkts, 1) == 0) {
		stream->taken--;
		return 0;
	}
	memcpy(efa_rx_landing(rx_pkts[0]) + head->length,
	       efa_rx_landing(rxq->mbufs[(uint16_t)tail->ctrl]), tail->length);
	efa_rx_reuse_request(rxq, (uint16_t)tail->ctrl);
	efa_stat_add(&rxq->stats->messages, 1);
	rxq->counter_successes -= rxq->device_counts;
	return 1;
}

/* Credit is for requests that are posted, so the ring is refilled before it goes. */
static __rte_noinline void
efa_rx_replenish(struct efa_rxq *rxq)
{
	efa_rx_refill(rxq);
	if (unlikely(rxq->nb_empty != 0) && !rxq->has_failed)
		EFA_STORE(&rxq->has_work, true);
	if (rxq->due != NULL)
		efa_rx_send_credit(rxq);
}

/* Drop the frames that are for other MACs or VLANs. Returns how many are left. */
static __rte_noinline uint32_t
efa_rx_filter(struct efa_rxq *rxq, struct rte_mbuf **rx_pkts, uint32_t nb_pkts)
{
	uint32_t kept = 0;

	for (uint32_t i = 0; i < nb_pkts; i++) {
		struct rte_mbuf *pkt = rx_pkts[i];

		if (efa_filter_passes(rxq->filter, pkt)) {
			rx_pkts[kept++] = pkt;
			continue;
		}
		efa_stat_add(&rxq->stats->drop_filtered, 1);
		rxq->bytes -= pkt->pkt_len;
		rte_pktmbuf_free(pkt);
	}
	return kept;
}

/* What a burst does only after a short read, an empty pool, or a word from the control path. */
static __rte_noinline uint32_t
efa_rx_resume(struct efa_rxq *rxq, struct rte_mbuf **rx_pkts, uint32_t nb_pkts)
{
	uint32_t nb_rx = efa_rx_deliver(rxq, rx_pkts, nb_pkts);

	while (rxq->current.stream == NULL &&
	       (rxq->is_ending_streams || EFA_LOAD(&rxq->has_revoked))) {
		efa_rx_end_streams(rxq);
		if (rxq->current.stream == NULL)
			break;
		nb_rx += efa_rx_deliver(rxq, rx_pkts + nb_rx, nb_pkts - nb_rx);
	}
	return nb_rx;
}

/* Take completions of any kind. */
static __rte_noinline uint32_t
efa_rx_take_any(struct efa_rxq *rxq, struct rte_mbuf **rx_pkts, uint32_t nb_pkts)
{
	const bool had_work = efa_rx_has_other_work(rxq);
	struct efa_cq *cq = &rxq->qp.cq;
	uint32_t nb_rx = unlikely(had_work) ? efa_rx_resume(rxq, rx_pkts, nb_pkts) : 0;

	/* The device gets no request back in this loop, so it ends however fast messages come. */
	while (nb_rx < nb_pkts && rxq->current.stream == NULL && efa_cq_has_entry(cq)) {
		const struct efa_cqe *const first = cq->next, *cqe = first;
		const struct efa_cqe *const end = first + efa_cq_scan(cq, nb_pkts - nb_rx, 0, NULL);

		do {
			uint32_t count = 0;

			if (efa_imm_kind(cqe->imm) == EFA_MESSAGE_FRAME)
				count = efa_rx_take_run(
					rxq, cqe, rx_pkts + nb_rx,
					RTE_MIN((uint32_t)(end - cqe), nb_pkts - nb_rx));
			if (efa_imm_kind(cqe->imm) == EFA_MESSAGE_TAIL && cqe + 1 != end) {
				count = efa_rx_take_jumbo(rxq, cqe, rx_pkts + nb_rx);
				cqe += count;
			}
			if (count == 0) {
				cqe += efa_rx_accept(rxq, cqe);
				nb_rx += efa_rx_deliver(rxq, rx_pkts + nb_rx, nb_pkts - nb_rx);
			}
			cqe += count;
			nb_rx += count;
		} while (cqe != end && nb_rx != nb_pkts && rxq->current.stream == NULL);
		efa_cq_consume(cq, (uint32_t)(cqe - first));
	}
	EFA_STORE(&rxq->has_work, rxq->is_ending_streams || rxq->current.stream != NULL);
	if (unlikely(had_work) && rxq->nb_empty != 0)
		efa_rx_replenish(rxq);
	return nb_rx;
}

/* Take the ring's only completion if it is a plain frame, with no loop to set up. */
static __rte_always_inline bool
efa_rx_take_lone_frame(struct efa_rxq *rxq, struct rte_mbuf **rx_pkts, uint32_t nb_pkts)
{
	struct efa_cq *cq = &rxq->qp.cq;

	/* Before the barrier, the kind is only a hint. */
	if (efa_imm_kind(cq->next->imm) != EFA_MESSAGE_FRAME || efa_rx_has_other_work(rxq) ||
	    !efa_cq_has_entry(cq) ||
	    (nb_pkts != 1 && (nb_pkts == 0 || efa_cq_entry_at(cq, 1) != NULL)) ||
	    efa_rx_take_frames(rxq, cq->next, rx_pkts, efa_cq_scan(cq, 1, 0, NULL) != 0) == 0)
		return false;
	efa_cq_consume(cq, 1);
	return true;
}

uint16_t
efa_rx_burst(struct efa_rxq *rxq, struct rte_mbuf **rx_pkts, uint16_t nb_pkts)
{
	uint32_t nb_rx = efa_rx_take_lone_frame(rxq, rx_pkts, nb_pkts) ?
				 1 :
				 efa_rx_take_any(rxq, rx_pkts, nb_pkts);

	/* Held messages may have all the requests that are not used. */
	if (rxq->nb_used >= rxq->rx_free_thresh || rxq->due != NULL ||
	    rxq->nb_used + EFA_LOAD(&rxq->ledger.booked) >= rxq->depth)
		efa_rx_replenish(rxq);

	if (unlikely(!efa_filter_is_open(rxq->filter)))
		nb_rx = efa_rx_filter(rxq, rx_pkts, nb_rx);
	if (EFA_LOAD(&rxq->offloads) != 0)
		efa_rx_offload(rxq, rx_pkts, nb_rx);
	if (rxq->counter_successes != 0) {
		efa_counter_count(rxq->counter, rxq->counter_successes, 0);
		rxq->counter_successes = 0;
	}
	efa_stat_add(&rxq->stats->packets, nb_rx);
	EFA_STORE(&rxq->stats->bytes, rxq->bytes);
	return (uint16_t)nb_rx;
}
