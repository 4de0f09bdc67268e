/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * The Tx burst. A frame whose stream has credit is posted at once, from its own mbuf. Otherwise it
 * joins the stream's backlog, often in a pack, and is posted when it may be. Frames that need
 * several messages, or may be dropped, go to efa_tx_job.c.
 */

#include <sys/eventfd.h>

#include <rte_cycles.h>

#include "efa_tx.h"

/* While the device keeps up, fewer frames than this go cheaper in place than in a pack. */
#define MIN_PACK_FRAMES 8u
/* How many of a burst's first frames must be small, for the rest to be taken for small too. */
#define SAMPLE_FRAMES 4u
#define REAP_BATCH 64

int efa_tx_wake_fds[RTE_MAX_ETHPORTS] = {[0 ... RTE_MAX_ETHPORTS - 1] = -1};

/* Completions and credit. */

static __rte_always_inline void
efa_tx_release(struct efa_txq *txq, uint16_t id)
{
	const struct efa_tx_message *message = &txq->messages[id];
	struct efa_tx_stream *stream = message->stream;
	const uint32_t nb_free = txq->nb_free[EFA_TX_DESCRIPTORS];

	efa_tx_release_payload(txq, message);
	efa_tx_charge(stream, EFA_TX_DESCRIPTORS, -1);
	txq->free_ids[nb_free] = id;
	EFA_STORE(&txq->nb_free[EFA_TX_DESCRIPTORS], nb_free + 1);
	if (unlikely((message->content.flags & EFA_TX_IS_RETRIED) != 0)) {
		stream->nb_retried--;
		stream->is_failing = false;
	}
	/* An open pack, or a message past the credit, may have waited for this. */
	if (unlikely(stream->nb_queued != 0))
		efa_tx_make_ready(txq, stream);
}

void
efa_tx_release_message(struct efa_txq *txq, uint16_t id)
{
	efa_tx_release(txq, id);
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
__rte_noinline void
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
			const uint32_t ctrl = cqe->ctrl;

			if (likely((ctrl & (EFA_CQE_RECV_QUEUE | EFA_CQE_STATUS_MASK)) == 0)) {
				nb_frames += txq->messages[(uint16_t)ctrl].content.nb_frames;
				nb_done++;
				efa_tx_release(txq, (uint16_t)ctrl);
			} else if ((ctrl & EFA_CQE_RECV_QUEUE) != 0) {
				efa_tx_receive_credit(txq, cqe);
			} else {
				efa_tx_send_failed(txq, (uint16_t)ctrl, efa_cqe_status(ctrl));
			}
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

/* Posting. */

void
efa_tx_close_pack(struct efa_txq *txq, struct efa_tx_stream *stream)
{
	struct efa_tx_message *message = &txq->messages[stream->tail];

	efa_tx_finish_pack(txq, stream->pack_end, EFA_PACK_MAX_FRAMES - stream->pack_slots,
			   &message->sges[0], &message->content);
	message->sges[1] = (struct efa_sge){0};
	stream->pack_end = NULL;
	stream->pack_limit = NULL;
	stream->pack_slots = 0;
	txq->nb_open_packs--;
}

/* Write the send entry of a message that has its number. The ring has yet to advance. */
static __rte_always_inline void
efa_tx_write_entry(struct efa_wqe *wqe, uint64_t phase, const struct efa_tx_stream *stream,
		   const struct efa_tx_message *message, size_t id, uint32_t marks)
{
	const uint32_t imm = message->seq << EFA_SEQ_SHIFT | message->content.kind | marks;
	const uint64_t note = EFA_WQE_INLINE | sizeof(struct efa_note) << EFA_WQE_NB_SGE_SHIFT;
	const uint64_t sges = (uint64_t)message->content.nb_sges << EFA_WQE_NB_SGE_SHIFT;

	efa_wqe_write(wqe, stream->ctrl | phase | (likely(sges != 0) ? sges : note) | id,
		      stream->imm_ah | (imm & stream->imm_mask), stream->qkey, message->sges[0],
		      message->sges[1]);
}

static __rte_always_inline void
efa_tx_push(struct efa_txq *txq, const struct efa_tx_stream *stream, size_t id, uint32_t marks)
{
	efa_tx_write_entry(efa_sq_next(&txq->qp.sq), efa_sq_phase(&txq->qp.sq), stream,
			   &txq->messages[id], id, marks);
	efa_sq_advance(&txq->qp, 1);
}

/* The stream has posted so many messages, of so many frames. */
static __rte_always_inline void
efa_tx_count_posted(struct efa_txq *txq, struct efa_tx_stream *stream, uint32_t count,
		    uint32_t nb_frames)
{
	stream->sent += count;
	txq->nb_in_flight += count;
	efa_stat_add(&txq->stats->messages, count);
	efa_stat_add(&stream->peer->frames, nb_frames);
	if (unlikely((int32_t)(stream->limit - stream->sent) <= (int32_t)(2 * count + 1)))
		txq->wants_credit = true;
}

/* Packs pay only if a burst has several frames for each stream, so the streams are counted. */
static __rte_always_inline void
efa_tx_count_stream(struct efa_txq *txq, struct efa_tx_stream *stream)
{
	txq->nb_streams_used += stream->last_burst != txq->nb_bursts;
	stream->last_burst = txq->nb_bursts;
}

void
efa_tx_resend(struct efa_txq *txq, struct efa_tx_stream *stream)
{
	efa_sq_begin();
	for (; stream->failed != EFA_TX_NONE; stream->failed = txq->messages[stream->failed].next) {
		efa_tx_push(txq, stream, stream->failed, 0);
		efa_stat_add(&txq->stats->messages, 1);
		efa_stat_add(&txq->stats->resent, 1);
	}
	efa_sq_end(&txq->qp);
}

/* How many messages a stream that has used its credit may post all the same. */
static __rte_noinline uint32_t
efa_tx_overdraft(struct efa_tx_stream *stream)
{
	if (stream->is_raw) {
		stream->credit = stream->sent + INT32_MAX / 2;
		efa_tx_stream_update(stream);
		return stream->nb_queued;
	}
	/* A hardware counter must move though nobody reads the queue, and so gives credit. */
	return (stream->rx_flags & EFA_RX_IS_COUNTED) != 0 &&
	       efa_tx_stream_in_flight(stream) == 0 &&
	       (!stream->has_fence || (int32_t)(stream->fence - stream->sent) > 0);
}

static __rte_always_inline uint32_t
efa_tx_may_post(struct efa_tx_stream *stream)
{
	const int32_t credit = (int32_t)(stream->limit - stream->sent);

	return likely(credit > 0) ? (uint32_t)credit : efa_tx_overdraft(stream);
}

/* Whether the open pack's frames would only wait in the device, so that more may join them. */
static __rte_always_inline bool
efa_tx_pack_waits(struct efa_tx_stream *stream, bool is_behind)
{
	return stream->nb_queued > efa_tx_may_post(stream) ||
	       (is_behind && stream->pack_slots != 0 && stream->held[EFA_TX_DESCRIPTORS] > 1);
}

static __rte_always_inline void
efa_tx_post_backlog(struct efa_txq *txq, struct efa_tx_stream *stream)
{
	const uint32_t credit = efa_tx_may_post(stream);
	const uint32_t count =
		RTE_MIN((uint32_t)stream->nb_queued - (stream->pack_end != NULL), credit);
	uint32_t sent = stream->sent, nb_frames = 0;
	size_t id = stream->head;

	for (const uint32_t end = sent + count; sent != end; id = txq->messages[id].next) {
		txq->messages[id].seq = sent++;
		nb_frames += txq->messages[id].content.nb_frames;
		efa_tx_push(txq, stream, id,
			    (int32_t)(sent - stream->credit) >= 0 ? EFA_IMM_WANTS_MORE : 0);
	}
	stream->head = (uint16_t)id;
	stream->nb_queued -= (uint16_t)count;
	EFA_STORE(&txq->nb_queued, txq->nb_queued - count);
	efa_tx_count_posted(txq, stream, count, nb_frames);
}

/* A stream that is left with a backlog becomes ready again at its next credit or completion. */
static __rte_noinline void
efa_tx_post(struct efa_txq *txq)
{
	const bool is_behind = efa_tx_is_behind(txq);

	/* The device may fetch a payload as soon as it has the entry, so all are whole by S1. */
	for (struct efa_tx_stream *stream = txq->ready; stream != NULL && txq->nb_open_packs != 0;
	     stream = stream->next_ready)
		if (stream->pack_end != NULL && !efa_tx_pack_waits(stream, is_behind))
			efa_tx_close_pack(txq, stream);
	efa_sq_begin();
	for (struct efa_tx_stream *stream = txq->ready; stream != NULL;
	     stream = stream->next_ready) {
		stream->is_ready = false;
		efa_tx_post_backlog(txq, stream);
	}
	efa_sq_end(&txq->qp);
	txq->ready = NULL;
}

/* Do what the control path asks for: take note of new routes, answers, and memory that has gone. */
static __rte_noinline void
efa_tx_attend(struct efa_txq *txq)
{
	EFA_EXCHANGE(&txq->attention, 0);
	efa_tx_update_streams(txq);
	efa_tx_reap(txq);
	efa_tx_sweep(txq);
	efa_tx_update_keys(txq);
}

static __rte_always_inline bool
efa_tx_needs_attention(const struct efa_txq *txq)
{
	return (EFA_LOAD(&txq->attention) |
		(txq->mr_generation ^ EFA_LOAD(&txq->mrs->generation))) != 0;
}

bool
efa_tx_advance(struct efa_txq *txq)
{
	const uint32_t before = txq->qp.cq.consumed + txq->qp.sq.produced;

	if (unlikely(efa_tx_needs_attention(txq)))
		efa_tx_attend(txq);
	else
		efa_tx_reap(txq);
	if (unlikely(efa_tx_has_job(txq)))
		efa_tx_job_run(txq);
	if (txq->ready != NULL)
		efa_tx_post(txq);
	return txq->qp.cq.consumed + txq->qp.sq.produced != before;
}

/* Appending. */

/* The stream of a frame for one peer that is up, or NULL. With one peer the frame is not read. */
static __rte_always_inline struct efa_tx_stream *
efa_tx_find_stream(const struct efa_txq *txq, const struct rte_mbuf *pkt)
{
	const struct efa_route *route = txq->sole;
	struct efa_tx_stream *stream;

	if (unlikely(pkt->data_len < RTE_ETHER_HDR_LEN))
		return NULL;
	if (route == NULL)
		route = *efa_routes_look_up(txq->routes,
					    efa_destination(rte_pktmbuf_mtod(pkt, void *)), pkt);
	if (unlikely(route == NULL))
		return NULL;
	stream = route->only[txq->id];
	if (stream != NULL || unlikely(route->peers[txq->id] == NULL))
		return stream;
	return efa_tx_peer_stream(route->peers[txq->id],
				  efa_route_pick_rx_queue(route, txq->id, pkt));
}

static __rte_noinline bool
efa_tx_open_pack(struct efa_txq *txq, struct efa_tx_stream *stream)
{
	struct efa_tx_content content = {.nb_sges = 1};

	if (efa_tx_allowance(txq, stream, EFA_TX_DESCRIPTORS, 1) == 0 ||
	    efa_tx_allowance(txq, stream, EFA_TX_BUFFERS, 1) == 0)
		return false;
	content.hold = efa_tx_take_buffer(txq);
	efa_tx_queue_message(txq, stream, content);
	stream->pack_end = efa_tx_buffer(txq, content.hold) + EFA_PACK_NUMBER_SIZE;
	stream->pack_limit = efa_tx_buffer(txq, content.hold) + stream->max_message;
	stream->pack_slots = EFA_PACK_MAX_FRAMES;
	txq->nb_open_packs++;
	return true;
}

/* See that the stream has an open pack with room for a frame. False if it may have no further one.
 */
static __rte_always_inline bool
efa_tx_reserve(struct efa_txq *txq, struct efa_tx_stream *stream, size_t length)
{
	return (likely(stream->pack_slots != 0) &&
		likely(stream->pack_end + EFA_PACK_NUMBER_SIZE + length <= stream->pack_limit)) ||
	       efa_tx_open_pack(txq, stream);
}

/* Copy a chain's bytes. Returns how many, or 0 if it is malformed or longer than room. */
static __rte_noinline size_t
efa_tx_gather(struct efa_txq *txq, uint8_t *to, const struct rte_mbuf *pkt, size_t room)
{
	if (pkt->pkt_len > room || !efa_tx_is_well_formed(pkt))
		return 0;
	txq->has_chains = true;
	for (const struct rte_mbuf *seg = pkt; seg != NULL; to += seg->data_len, seg = seg->next)
		memcpy(to, rte_pktmbuf_mtod(seg, void *), seg->data_len);
	return pkt->pkt_len;
}

/* Copy frames into the open pack, for as long as they suit. Returns how many. */
static __rte_always_inline uint32_t
efa_tx_fill_pack(struct efa_txq *txq, struct efa_tx_stream *stream, struct rte_mbuf *const *tx_pkts,
		 size_t count, size_t max_length, bool avx2)
{
	uint8_t *const first = stream->pack_end + EFA_PACK_NUMBER_SIZE;
	const uint8_t *const limit = stream->pack_limit;
	uint8_t *to = first;
	size_t i;

	count = RTE_MIN(count, (size_t)stream->pack_slots);
#pragma GCC unroll 4
	for (i = 0; i < count; i++) {
		const struct rte_mbuf *pkt = tx_pkts[i];
		size_t length = pkt->data_len;

		if (unlikely(to + length > limit))
			break;
		if (unlikely(pkt->nb_segs != 1)) {
			length = efa_tx_gather(txq, to, pkt,
					       RTE_MIN(max_length, (size_t)(limit - to)));
			if (length == 0)
				break;
		} else if (likely(efa_is_two_pieces(length))) {
			efa_copy_two_pieces(to, rte_pktmbuf_mtod(pkt, void *), length, avx2);
		} else if (length - RTE_ETHER_HDR_LEN <= max_length - RTE_ETHER_HDR_LEN) {
			memcpy(to, rte_pktmbuf_mtod(pkt, void *), length);
		} else {
			break;
		}
		efa_pack_put_number(to - EFA_PACK_NUMBER_SIZE, length);
		to += length + EFA_PACK_NUMBER_SIZE;
	}
	stream->pack_end = to - EFA_PACK_NUMBER_SIZE;
	stream->pack_slots -= (uint8_t)i;
	efa_stat_add(&txq->stats->bytes, (size_t)(to - first) - i * EFA_PACK_NUMBER_SIZE);
	return (uint32_t)i;
}

static __rte_noinline EFA_AVX2 uint32_t
efa_tx_fill_pack_avx2(struct efa_txq *txq, struct efa_tx_stream *stream,
		      struct rte_mbuf *const *tx_pkts, size_t count, size_t max_length)
{
	return efa_tx_fill_pack(txq, stream, tx_pkts, count, max_length, true);
}

/*
 * Post each frame from its own mbuf, for as long as it has one segment, lies where the last did,
 * and is no shorter than min_length. Returns how many. The last of the stream's credit is left to
 * the backlog, which asks for more.
 */
static __rte_always_inline uint32_t
efa_tx_post_in_place(struct efa_txq *txq, struct efa_tx_stream *stream,
		     struct rte_mbuf *const *tx_pkts, uint32_t count, size_t min_length)
{
	const uint16_t *ids = &txq->free_ids[txq->nb_free[EFA_TX_DESCRIPTORS]];
	const int32_t credit = (int32_t)(stream->limit - stream->sent) - 1;
	struct efa_wqe *wqe = efa_sq_next(&txq->qp.sq);
	const uint64_t phase = efa_sq_phase(&txq->qp.sq);
	uint64_t bytes = 0;
	uint32_t i = 0;

	if (unlikely(credit <= 0) || unlikely(stream->nb_queued != 0))
		return 0;
	if (count > 1)
		count = efa_sq_room(&txq->qp.sq, RTE_MIN(count, (uint32_t)credit));
	for (count = efa_tx_allowance(txq, stream, EFA_TX_DESCRIPTORS, count); i < count; i++) {
		struct rte_mbuf *pkt = tx_pkts[i];
		const uintptr_t data = rte_pktmbuf_mtod(pkt, uintptr_t);
		const size_t length = pkt->data_len;
		struct efa_tx_message *message;
		size_t id;

		if (unlikely(pkt->nb_segs != 1) || unlikely(length < min_length) ||
		    unlikely(length > stream->max_plain) ||
		    unlikely(!efa_mr_range_holds(&txq->last_mr, data, length)))
			break;
		id = *--ids;
		message = &txq->messages[id];
		message->stream = stream;
		message->mbuf = pkt;
		message->sges[0] = efa_sge_make(data, (uint32_t)length, txq->last_mr.lkey);
		message->sges[1] = (struct efa_sge){0};
		message->content =
			(struct efa_tx_content){.hold = EFA_TX_NONE, .nb_frames = 1, .nb_sges = 1};
		message->seq = stream->sent + i;
		efa_tx_write_entry(wqe++, phase, stream, message, id, 0);
		bytes += length;
	}
	if (unlikely(i == 0))
		return 0;
	efa_stat_add(&txq->stats->bytes, bytes);
	efa_tx_take_descriptors(txq, stream, i);
	efa_tx_count_posted(txq, stream, i, i);
	efa_sq_advance(&txq->qp, i);
	return i;
}

/*
 * Append a frame of any number of segments, in any memory, if it makes at most one message.
 * With a request it must be copied.
 */
static __rte_noinline bool
efa_tx_append_one(struct efa_txq *txq, struct efa_tx_stream *stream, struct rte_mbuf *pkt,
		  const struct efa_tx_request *request)
{
	const uint32_t length = pkt->pkt_len + (request != NULL ? request->tag_size : 0);
	struct efa_tx_payload payload;
	struct efa_tx_source source;
	bool must_copy = request != NULL;

	if (length > stream->max_plain || !efa_tx_is_well_formed(pkt))
		return false;
	txq->has_chains |= pkt->nb_segs != 1;
	if (!must_copy && length > efa_tx_pack_limit(txq, stream)) {
		struct efa_tx_message *message;

		if (efa_tx_allowance(txq, stream, EFA_TX_DESCRIPTORS, 1) == 0)
			return false;
		must_copy = !efa_tx_map(txq, pkt, &payload);
		if (!must_copy) {
			message = efa_tx_queue_message(txq, stream, payload.content);
			memcpy(message->sges, payload.sges, sizeof(message->sges));
			message->mbuf = pkt;
			efa_stat_add(&txq->stats->bytes, length);
			return true;
		}
	}
	if (length > stream->max_packed || !efa_tx_reserve(txq, stream, length))
		return false;
	efa_tx_source_init(&source, pkt, request);
	stream->pack_end = efa_tx_copy_to_pack(stream->pack_end, &source);
	stream->pack_slots--;
	efa_stat_add(&txq->stats->bytes, length);
	efa_stat_add(&txq->stats->copied, must_copy);
	efa_tx_spend(txq, pkt);
	return true;
}

/* Take frames for one stream, for as long as they go the same way as the first. */
static __rte_always_inline uint32_t
efa_tx_append_run(struct efa_txq *txq, struct efa_tx_stream *stream, struct rte_mbuf **tx_pkts,
		  uint32_t nb_pkts)
{
	const uint32_t max_packed = efa_tx_pack_limit(txq, stream);
	const uint32_t length = tx_pkts[0]->pkt_len;
	uint32_t count = 0;

	if (length > max_packed) {
		count = efa_tx_post_in_place(txq, stream, tx_pkts, nb_pkts,
					     RTE_MAX(max_packed + 1, (uint32_t)RTE_ETHER_HDR_LEN));
	} else if (likely(length >= RTE_ETHER_HDR_LEN && length <= stream->max_plain) &&
		   (likely(tx_pkts[0]->nb_segs == 1 && tx_pkts[0]->data_len == length) ||
		    efa_tx_is_well_formed(tx_pkts[0]))) {
		/* The first frame is sure to suit, so no pack stays empty. */
		if (unlikely(!efa_tx_reserve(txq, stream, length)))
			return 0;
		count = nb_pkts > 1 && txq->avx2 ?
				efa_tx_fill_pack_avx2(txq, stream, tx_pkts, nb_pkts, max_packed) :
				efa_tx_fill_pack(txq, stream, tx_pkts, nb_pkts, max_packed, false);
		if (nb_pkts > 1)
			efa_tx_free_frames(txq, tx_pkts, count);
		else
			efa_tx_spend(txq, tx_pkts[0]);
	}
	return likely(count != 0) ? count : efa_tx_append_one(txq, stream, tx_pkts[0], NULL);
}

/* These take frames for as long as each has one stream, and makes at most one message. */

static __rte_noinline uint32_t
efa_tx_append_to_only(struct efa_txq *txq, struct rte_mbuf **tx_pkts, uint32_t nb_pkts)
{
	uint32_t nb_tx = 0, count;

	do
		count = efa_tx_append_run(txq, txq->only, tx_pkts + nb_tx, nb_pkts - nb_tx);
	while ((nb_tx += count) != nb_pkts && count != 0);
	return nb_tx;
}

static __rte_noinline uint32_t
efa_tx_append_to_several(struct efa_txq *txq, struct rte_mbuf **tx_pkts, uint32_t nb_pkts)
{
	uint32_t nb_tx;

	for (nb_tx = 0; nb_tx < nb_pkts; nb_tx++) {
		struct efa_tx_stream *stream = efa_tx_find_stream(txq, tx_pkts[nb_tx]);

		if (unlikely(stream == NULL) ||
		    unlikely(efa_tx_append_run(txq, stream, tx_pkts + nb_tx, 1) == 0))
			break;
		efa_tx_count_stream(txq, stream);
	}
	return nb_tx;
}

uint32_t
efa_tx_append(struct efa_txq *txq, struct rte_mbuf **tx_pkts, uint32_t nb_pkts)
{
	uint32_t nb_tx = 0, count;

	efa_sq_begin();
	do {
		if (likely(!efa_tx_has_job(txq))) {
			count = (txq->only != NULL ? efa_tx_append_to_only :
						     efa_tx_append_to_several)(txq, tx_pkts + nb_tx,
									       nb_pkts - nb_tx);
			efa_stat_add(&txq->stats->packets, count);
			nb_tx += count;
			if (likely(nb_tx == nb_pkts))
				break;
		}
		count = efa_tx_append_any(txq, tx_pkts + nb_tx, nb_pkts - nb_tx, NULL);
		nb_tx += count;
	} while (count != 0 && nb_tx != nb_pkts);
	return nb_tx;
}

uint32_t
efa_tx_append_copy(struct efa_txq *txq, struct rte_mbuf *pkt, const struct efa_tx_request *request)
{
	struct efa_tx_stream *stream = txq->only != NULL ? txq->only : efa_tx_find_stream(txq, pkt);

	if (efa_tx_has_job(txq) || stream == NULL || request->header_size != 0 ||
	    !efa_tx_append_one(txq, stream, pkt, request))
		return efa_tx_append_any(txq, &pkt, 1, request);
	efa_stat_add(&txq->stats->packets, 1);
	return 1;
}

/* The longest frame of this burst to pack for a stream that has credit. */
static __rte_always_inline uint32_t
efa_tx_choose_packing(const struct efa_txq *txq, struct rte_mbuf *const *tx_pkts, uint32_t nb_pkts)
{
	if (efa_tx_is_behind(txq) || (efa_tx_pack_mode(txq) == EFA_PACK_ALWAYS && nb_pkts > 1))
		return UINT16_MAX;
	if (nb_pkts < MIN_PACK_FRAMES * txq->nb_streams_used)
		return 0;
	for (uint32_t i = 0; i < SAMPLE_FRAMES; i++)
		if (tx_pkts[i]->pkt_len > EFA_TX_SMALL_FRAME)
			return 0;
	return EFA_TX_SMALL_FRAME;
}

/* The program may never burst again, so the control thread must know of the backlog. */
static __rte_noinline void
efa_tx_leave_backlog(struct efa_txq *txq)
{
	EFA_STORE(&txq->is_watched, true);
	/* A system call, but one that never blocks. */
	eventfd_write(efa_tx_wake_fds[txq->port_id], 1);
}

/* Take as many frames as may be taken, and post all that may be posted. */
static __rte_noinline uint32_t
efa_tx_take_frames(struct efa_txq *txq, struct rte_mbuf **tx_pkts, uint32_t nb_pkts)
{
	uint32_t nb_tx;

	if (unlikely(nb_pkts == 0 || txq->routes == NULL))
		return 0;
	txq->max_packed = efa_tx_choose_packing(txq, tx_pkts, nb_pkts);
	txq->nb_streams_used = txq->only != NULL;
	nb_tx = (txq->offloads != 0 ? efa_tx_append_offloads : efa_tx_append)(txq, tx_pkts,
									      nb_pkts);
	if (txq->ready != NULL)
		efa_tx_post(txq);
	if (unlikely(nb_tx != nb_pkts)) {
		efa_stat_add(&txq->stats->short_bursts, 1);
		txq->wants_credit = true;
	}
	if (txq->nb_streams_used == 0)
		txq->nb_streams_used = 1;
	return nb_tx;
}

/* Whether a frame can go from its mbuf with no look at anything else, as latency would have it. */
static __rte_always_inline bool
efa_tx_post_lone_frame(struct efa_txq *txq, struct rte_mbuf **tx_pkts)
{
	if (txq->only == NULL || txq->offloads != 0 || efa_tx_has_backlog(txq) ||
	    efa_tx_is_behind(txq))
		return false;
	efa_sq_begin();
	if (efa_tx_post_in_place(txq, txq->only, tx_pkts, 1, RTE_ETHER_HDR_LEN) == 0)
		return false;
	efa_stat_add(&txq->stats->packets, 1);
	return true;
}

uint16_t
efa_tx_burst(struct efa_txq *txq, struct rte_mbuf **tx_pkts, uint16_t nb_pkts)
{
	uint32_t nb_tx = 1;

	EFA_STORE(&txq->nb_bursts, txq->nb_bursts + 1);
	/* Completions can wait until the frames have left, unless they decide how those go. */
	if (unlikely(efa_tx_needs_attention(txq)) || txq->nb_queued != 0 ||
	    txq->nb_in_flight >= txq->reap_first_at || txq->nb_spent != 0 || nb_pkts == 0) {
		efa_tx_advance(txq);
		efa_tx_free_spent(txq);
	}

	if (nb_pkts != 1 || !efa_tx_post_lone_frame(txq, tx_pkts))
		nb_tx = efa_tx_take_frames(txq, tx_pkts, nb_pkts);
	efa_sq_end(&txq->qp);

	if (txq->nb_in_flight >= txq->tx_free_thresh || txq->wants_credit)
		efa_tx_advance(txq);
	if (txq->nb_spent != 0)
		efa_tx_free_spent(txq);
	txq->nb_frames_done = 0;
	if (unlikely(efa_tx_has_backlog(txq)) && !EFA_LOAD(&txq->is_watched))
		efa_tx_leave_backlog(txq);
	return (uint16_t)nb_tx;
}
