/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * Whose a message is, and when its turn comes. A message that is early stays in its request, and
 * the sender sends a failed one again, so none is skipped while its stream lasts.
 */

#include <rte_bitops.h>
#include <rte_cycles.h>

#include "common/efa_log.h"
#include "efa_rx.h"

/* The part of an immediate that names a message. */
#define MESSAGE_KEY (EFA_TAG_MASK | ~UINT32_C(0) << EFA_SEQ_SHIFT)
/* A send that has completed may show in our ring after later ones, which went past the credit. */
#define MAX_PAST_LIMIT 64

static uint16_t *
efa_rx_bucket_of(struct efa_rxq *rxq, uint32_t key)
{
	/* A stream's messages lie side by side, and an odd stride sets the streams apart. */
	return &rxq->held[((key >> EFA_SEQ_SHIFT) + (key & EFA_TAG_MASK) * 797) %
			  EFA_RX_HELD_BUCKETS];
}

static void
efa_rx_hold(struct efa_rxq *rxq, uint16_t request, uint32_t imm, uint16_t length)
{
	uint16_t *bucket = efa_rx_bucket_of(rxq, imm);
	const uint64_t now = (EFA_LOAD(&rxq->offloads) & EFA_RX_TIMESTAMP) != 0 ? rte_rdtsc() : 0;

	rxq->messages[request] = (struct efa_rx_message){imm, length, *bucket, now};
	*bucket = request;
}

/* The request that holds the stream's next message, or EFA_RX_NO_REQUEST. */
static uint16_t
efa_rx_take_held(struct efa_rxq *rxq, const struct efa_rx_stream *stream)
{
	const uint32_t key = stream->taken << EFA_SEQ_SHIFT | stream->tag;
	uint16_t *link = efa_rx_bucket_of(rxq, key);
	uint16_t request;

	while (*link != EFA_RX_NO_REQUEST && (rxq->messages[*link].imm & MESSAGE_KEY) != key)
		link = &rxq->messages[*link].next;
	request = *link;
	if (request != EFA_RX_NO_REQUEST)
		*link = rxq->messages[request].next;
	return request;
}

static void
efa_rx_make_current(struct efa_rxq *rxq, struct efa_rx_stream *stream, uint16_t request,
		    uint32_t imm, uint32_t length, bool is_in_turn)
{
	rxq->current = (struct efa_rx_current){
		.stream = stream,
		.head = efa_rx_landing(rxq->mbufs[request]),
		.length = length,
		.offset = EFA_PACK_NUMBER_SIZE,
		.nb_frames = (uint16_t)efa_rx_frames_in(rxq, request, imm, length),
		.request = request,
		.peer_id = stream->peer_id,
		.kind = efa_imm_kind(imm),
		.is_in_turn = is_in_turn,
	};
}

void
efa_rx_owe_gap(struct efa_rxq *rxq, const struct efa_rx_stream *stream)
{
	uint32_t *owed = &rxq->gaps_owed[stream->peer_id];

	if (stream != rxq->nobody)
		EFA_STORE(owed, EFA_LOAD(owed) | RTE_BIT32(stream->tx_queue));
}

/* A closed stream has delivered all that it had. */
static void
efa_rx_finish_stream(struct efa_rxq *rxq, struct efa_rx_stream *stream)
{
	struct efa_rx_stream **link = &rxq->due;

	if (stream->after_gap || stream->nb_tail_bytes != 0)
		efa_rx_owe_gap(rxq, stream);
	while (stream->is_due && *link != stream)
		link = &(*link)->next_due;
	if (stream->is_due)
		*link = stream->next_due;
	EFA_ATOMIC_ADD(&rxq->ledger.booked, -(uint32_t)stream->booked);
	EFA_STORE_RELEASE(&rxq->streams[stream->tag & EFA_STREAM_ID_MASK], rxq->nobody);
	/* Pairs with efa_grants_collect(), which frees it. */
	EFA_STORE_RELEASE(&stream->has_ended, true);
}

/* Make the stream's next message the current one, if it is held. */
static void
efa_rx_take_turn(struct efa_rxq *rxq, struct efa_rx_stream *stream)
{
	for (; stream->nb_early != 0; stream->taken++) {
		uint64_t *word = &stream->early[stream->taken % EFA_RX_MAX_AHEAD / 64];
		const uint64_t bit = RTE_BIT64(stream->taken % 64);
		uint16_t request;

		if ((*word & bit) == 0) {
			if (!stream->is_closed)
				break;
			/* Where a frame can have several tails, this may have been one of them. */
			stream->frame_is_broken = stream->max_tail_bytes > stream->max_message;
			stream->nb_tail_bytes = 0;
			stream->after_gap = true;
			/* Only its sender knew how many frames it had. */
			efa_stat_add(&rxq->stats->gap_frames, 1);
			continue;
		}
		*word &= ~bit;
		stream->nb_early--;
		/* Without order, it may have been delivered when it came. */
		request = efa_rx_take_held(rxq, stream);
		if (request != EFA_RX_NO_REQUEST) {
			efa_rx_make_current(rxq, stream, request, rxq->messages[request].imm,
					    rxq->messages[request].length, true);
			rxq->current.seen_at = rxq->messages[request].seen_at;
			return;
		}
	}
	if (unlikely(stream->is_closed)) {
		efa_rx_finish_stream(rxq, stream);
		return;
	}
	if (stream->wants_more || (int32_t)(stream->taken - stream->review_at) >= 0)
		efa_rx_make_due(rxq, stream);
	stream->fast_tag = (stream->nb_early | stream->nb_tail_bytes | stream->after_gap |
			    stream->frame_is_broken) == 0 ?
				   stream->tag :
				   EFA_RX_NOT_FAST;
}

void
efa_rx_next_message(struct efa_rxq *rxq)
{
	struct efa_rx_stream *stream = rxq->current.stream;

	efa_rx_reuse_request(rxq, rxq->current.request);
	rxq->current.stream = NULL;
	if (!rxq->current.is_in_turn)
		return;
	stream->taken++;
	efa_rx_take_turn(rxq, stream);
}

static bool
efa_rx_comes_before(const struct efa_rx_stream *stream, const struct efa_rx_stream *successor)
{
	return EFA_LOAD(&stream->state) != EFA_GRANT_LIVE && stream->serial < successor->serial &&
	       stream->peer_id == successor->peer_id && stream->tx_queue == successor->tx_queue;
}

/*
 * Close the streams that are ending; or, given a new stream, the earlier ones of its Tx queue.
 * False if one of them has held messages to deliver before the others can be closed.
 */
static bool
efa_rx_close_streams(struct efa_rxq *rxq, const struct efa_rx_stream *successor)
{
	for (uint32_t id = 1; id < EFA_MAX_STREAMS && rxq->current.stream == NULL; id++) {
		struct efa_rx_stream *stream = efa_rx_stream_of(rxq, id);

		if (successor != NULL ? !efa_rx_comes_before(stream, successor) :
					!stream->is_ending)
			continue;
		stream->is_closed = true;
		efa_rx_take_turn(rxq, stream);
	}
	return rxq->current.stream == NULL;
}

/* A sender that has been idle leaves these in a ring that the program may never read. */
static bool
efa_rx_is_release(const struct efa_rxq *rxq, const struct efa_cqe *cqe)
{
	struct efa_note note;

	memcpy(&note, efa_rx_landing(rxq->mbufs[(uint16_t)cqe->ctrl]), sizeof(note));
	return efa_imm_kind(cqe->imm) == EFA_MESSAGE_PACK && cqe->length == sizeof(note) &&
	       note.nb_frames == 0 && note.type == EFA_NOTE_RELEASE;
}

void
efa_rx_end_streams(struct efa_rxq *rxq)
{
	const struct efa_cqe *cqe;

	(void)EFA_EXCHANGE(&rxq->has_revoked, false);
	for (uint32_t id = 1; id < EFA_MAX_STREAMS; id++) {
		struct efa_rx_stream *stream = efa_rx_stream_of(rxq, id);

		stream->is_ending = EFA_LOAD(&stream->state) == EFA_GRANT_REVOKED;
	}
	rxq->is_ending_streams = false;
	efa_cq_refresh(&rxq->qp);
	for (uint32_t i = 0; (cqe = efa_cq_entry_at(&rxq->qp.cq, i)) != NULL; i++) {
		struct efa_rx_stream *stream;

		rte_rmb();
		stream = efa_rx_stream_of(rxq, cqe->imm);
		if (efa_rx_is_message(cqe->ctrl) && stream->is_ending &&
		    (stream->nb_early != 0 || !efa_rx_is_release(rxq, cqe))) {
			stream->is_ending = false;
			rxq->is_ending_streams = true;
		}
	}
	rxq->is_ending_streams |= !efa_rx_close_streams(rxq, NULL);
}

/* A stream's first message has come. False if what its Tx queue sent before must come out first. */
static bool
efa_rx_begin_stream(struct efa_rxq *rxq, struct efa_rx_stream *stream)
{
	uint32_t *owed = &rxq->gaps_owed[stream->peer_id];

	if (EFA_LOAD(&rxq->nb_retired) != 0 && !efa_rx_close_streams(rxq, stream))
		return false;
	stream->has_begun = true;
	stream->after_gap = (EFA_LOAD(owed) & RTE_BIT32(stream->tx_queue)) != 0;
	if (stream->after_gap)
		EFA_STORE(owed, EFA_LOAD(owed) & ~RTE_BIT32(stream->tx_queue));
	return true;
}

static void
efa_rx_drop_message(struct efa_rxq *rxq, uint32_t ctrl, uint64_t *counter, uint32_t count)
{
	EFA_RX_LOG("queue pair %u: dropped completion %#x", rxq->qp.qpn, ctrl);
	efa_stat_add(counter, count);
	efa_rx_reuse_request(rxq, (uint16_t)ctrl);
}

static bool
efa_rx_is_from(const struct efa_rxq *rxq, const struct efa_cqe *cqe,
	       const struct efa_raw_source *source)
{
	if (cqe->src_qpn != source->qpn)
		return false;
	if (cqe->ah != EFA_AH_UNKNOWN)
		return cqe->ah == source->ah_number;
	/* The device may not know a sender at first, though we hold its handle. */
	return !rxq->qp.hw->attr.cq_src_gid || memcmp(cqe->src_gid, source->gid, EFA_GID_SIZE) == 0;
}

/* Take a completion that is not a stream's message. */
static __rte_noinline void
efa_rx_accept_other(struct efa_rxq *rxq, const struct efa_cqe *cqe)
{
	const enum efa_status status = efa_cqe_status(cqe->ctrl);

	if ((cqe->ctrl & EFA_CQE_SEND_QUEUE) != 0) {
		efa_rx_credit_completed(rxq, cqe->ctrl);
		return;
	}
	if (status != EFA_STATUS_OK) {
		rxq->has_failed |= status == EFA_STATUS_FLUSHED;
		efa_counter_count(rxq->counter, 0, 1 - rxq->device_counts);
		efa_rx_drop_message(rxq, cqe->ctrl, &rxq->stats->failed[status], 1);
		return;
	}
	efa_stat_add(&rxq->stats->messages, 1);
	rxq->counter_successes += 1 - rxq->device_counts;
	for (unsigned int i = 0; i < rxq->nb_raw_sources && !efa_cqe_is_write(cqe->ctrl); i++) {
		if (efa_rx_is_from(rxq, cqe, &rxq->raw_sources[i])) {
			efa_rx_make_current(rxq, rxq->nobody, (uint16_t)cqe->ctrl, 0, cqe->length,
					    false);
			rxq->current.peer_id = rxq->raw_sources[i].peer_id;
			return;
		}
	}
	efa_rx_drop_message(rxq, cqe->ctrl, &rxq->stats->drop_unknown_sender, 1);
}

bool
efa_rx_accept(struct efa_rxq *rxq, const struct efa_cqe *cqe)
{
	const uint32_t ctrl = cqe->ctrl, imm = cqe->imm;
	struct efa_rx_stream *stream = efa_rx_stream_of(rxq, imm);
	const bool is_known = stream->tag == (imm & EFA_TAG_MASK) && stream != rxq->nobody;
	struct efa_rx_stats *stats = rxq->stats;
	const uint16_t request = (uint16_t)ctrl;
	uint32_t distance, number, nb_frames;
	uint64_t *word;

	if (unlikely(!efa_rx_is_message(ctrl) || (ctrl & EFA_CQE_HAS_IMM) == 0)) {
		efa_rx_accept_other(rxq, cqe);
		return true;
	}
	if (unlikely(!stream->has_begun) && is_known && !efa_rx_begin_stream(rxq, stream))
		return false;

	efa_stat_add(&stats->messages, 1);
	rxq->counter_successes -= rxq->device_counts;
	distance = efa_rx_distance(stream, imm);
	number = (stream->taken + distance) % EFA_RX_MAX_AHEAD;
	word = &stream->early[number / 64];
	if (is_known &&
	    unlikely(distance >= EFA_SEQ_SPACE / 2 || (*word >> number % 64 & 1) != 0)) {
		efa_rx_drop_message(rxq, ctrl, &stats->duplicates, 1);
		return true;
	}
	nb_frames = efa_rx_frames_in(rxq, request, imm, cqe->length);
	rxq->counter_successes += nb_frames;
	if (unlikely(!is_known)) {
		efa_rx_drop_message(rxq, ctrl, &stats->drop_unknown_sender, nb_frames);
		return true;
	}
	stream->wants_more |= (imm & EFA_IMM_WANTS_MORE) != 0;
	if (likely(distance == 0)) {
		efa_rx_make_current(rxq, stream, request, imm, cqe->length, true);
		return true;
	}

	/* A faulty sender must not be able to fill the ring with held messages. */
	if (distance >
	    (uint32_t)RTE_MAX((int32_t)(stream->limit - stream->taken), 0) + MAX_PAST_LIMIT) {
		efa_rx_drop_message(rxq, ctrl, &stats->drop_malformed, 1);
		return true;
	}
	*word |= RTE_BIT64(number % 64);
	stream->nb_early++;
	stream->fast_tag = EFA_RX_NOT_FAST;
	if (rxq->is_ordered || nb_frames == 0 || efa_imm_kind(imm) == EFA_MESSAGE_HEAD) {
		efa_stat_add(&stats->reordered, nb_frames);
		efa_rx_hold(rxq, request, imm, cqe->length);
	} else {
		efa_rx_make_current(rxq, stream, request, imm, cqe->length, false);
	}
	return true;
}
