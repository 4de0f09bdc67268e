/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * The Tx burst. A frame whose stream has credit is posted at once, from its own mbuf. Otherwise it
 * joins the stream's backlog, often in a pack, and is posted when it may be. Frames that need
 * many messages, or may be dropped, go to efa_tx_job.c; efa_tx_reap.c takes the completions.
 */

#include <sys/eventfd.h>

#include "efa_tx.h"

/* While the device keeps up, fewer frames than this go cheaper in place than in a pack. */
#define MIN_PACK_FRAMES 8u
/* How many of a burst's first frames must be small, for the rest to be taken for small too. */
#define SAMPLE_FRAMES 4u

int efa_tx_wake_fds[RTE_MAX_ETHPORTS] = {[0 ... RTE_MAX_ETHPORTS - 1] = -1};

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

static __rte_always_inline void
efa_tx_count_in_flight(struct efa_txq *txq, uint32_t count)
{
	txq->nb_in_flight += count;
	efa_stat_add(&txq->stats->messages, count);
}

/* The stream has posted so many messages, of so many frames. */
static __rte_always_inline void
efa_tx_use_credit(struct efa_txq *txq, struct efa_tx_stream *stream, uint32_t count,
		  uint32_t nb_frames)
{
	stream->sent += count;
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
	efa_tx_use_credit(txq, stream, count, nb_frames);
	efa_tx_count_in_flight(txq, count);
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
	/* First, or a grant that has ended would take completed sends for lost ones. */
	efa_tx_reap(txq);
	efa_tx_update_streams(txq);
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

/* Copy a frame, and put its length before it. Returns that; or 0 if the frame does not suit. */
static __rte_always_inline size_t
efa_tx_pack_frame(struct efa_txq *txq, uint8_t *to, const uint8_t *limit,
		  const struct rte_mbuf *pkt, size_t max_length, bool avx2)
{
	size_t length = pkt->data_len;

	if (unlikely(to + length > limit))
		return 0;
	if (unlikely(pkt->nb_segs != 1)) {
		length = efa_tx_gather(txq, to, pkt, RTE_MIN(max_length, (size_t)(limit - to)));
		if (length == 0)
			return 0;
	} else if (likely(efa_is_two_pieces(length))) {
		efa_copy_two_pieces(to, rte_pktmbuf_mtod(pkt, void *), length, avx2);
	} else if (length >= RTE_ETHER_HDR_LEN && length <= max_length) {
		memcpy(to, rte_pktmbuf_mtod(pkt, void *), length);
	} else {
		return 0;
	}
	efa_pack_put_number(to - EFA_PACK_NUMBER_SIZE, length);
	return length;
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
		const size_t length =
			efa_tx_pack_frame(txq, to, limit, tx_pkts[i], max_length, avx2);

		if (unlikely(length == 0))
			break;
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

/* The same for frames to several streams, for as long as each finds an open pack. */
static __rte_noinline uint32_t
efa_tx_fill_packs(struct efa_txq *txq, struct efa_tx_stream *stream,
		  struct rte_mbuf *const *tx_pkts, size_t count)
{
	uint64_t bytes = 0;
	size_t i = 0;

	do {
		const size_t length = efa_tx_pack_frame(
			txq, stream->pack_end + EFA_PACK_NUMBER_SIZE, stream->pack_limit,
			tx_pkts[i], stream->max_packed, false);

		if (unlikely(length == 0))
			break;
		stream->pack_end += EFA_PACK_NUMBER_SIZE + length;
		stream->pack_slots--;
		bytes += length;
		stream = ++i != count ? efa_tx_find_stream(txq, tx_pkts[i]) : NULL;
	} while (stream != NULL && stream->pack_slots != 0 && stream->max_plain != 0 &&
		 stream->max_packed != 0);
	efa_stat_add(&txq->stats->bytes, bytes);
	return (uint32_t)i;
}

/* How many frames the stream may post at once. Its last credit is left to the backlog, which asks
 * for more. */
static __rte_always_inline uint32_t
efa_tx_may_post_now(const struct efa_txq *txq, const struct efa_tx_stream *stream, uint32_t wanted)
{
	const int32_t credit = (int32_t)(stream->limit - stream->sent) - 1;

	if (unlikely(credit <= 0) || unlikely(stream->nb_queued != 0))
		return 0;
	return efa_tx_allowance(txq, stream, EFA_TX_DESCRIPTORS, RTE_MIN(wanted, (uint32_t)credit));
}

/* Name a segment, if it lies where the last frame did. */
static __rte_always_inline bool
efa_tx_name_segment(const struct efa_txq *txq, const struct rte_mbuf *seg, struct efa_sge *sge)
{
	const uintptr_t data = rte_pktmbuf_mtod(seg, uintptr_t);

	*sge = efa_sge_make(data, seg->data_len, txq->last_mr.lkey);
	return efa_mr_range_holds(&txq->last_mr, data, seg->data_len);
}

/* A header and a payload: both must have bytes, and these must add up. */
static __rte_always_inline bool
efa_tx_name_second_segment(const struct efa_txq *txq, const struct rte_mbuf *pkt,
			   struct efa_sge *sge)
{
	const struct rte_mbuf *seg = pkt->next;

	return seg != NULL && seg->next == NULL && pkt->data_len != 0 && seg->data_len != 0 &&
	       pkt->data_len + seg->data_len == pkt->pkt_len && efa_tx_name_segment(txq, seg, sge);
}

/* The longest frame that goes as two fragments with no look at the route, or 0. */
static __rte_always_inline uint32_t
efa_tx_max_jumbo(const struct efa_tx_stream *stream)
{
	return RTE_MIN(2u * stream->max_plain, (uint32_t)stream->max_frame);
}

/* Make a frame's message into its head, and a tail that goes before it. They share the mbuf. */
static __rte_always_inline void
efa_tx_split(struct efa_txq *txq, struct efa_tx_message *head, struct efa_tx_message *tail)
{
	const uint32_t head_size = head->stream->max_message, lkey = txq->last_mr.lkey;
	const uint32_t tail_size = head->mbuf->data_len - head_size;

	head->content.hold = efa_tx_hold_mbuf(txq, head->mbuf, 2);
	head->mbuf = NULL;
	*tail = *head;
	tail->sges[0] = efa_sge_make(head->sges[0].addr + head_size, tail_size, lkey);
	tail->content.kind = EFA_MESSAGE_TAIL << EFA_KIND_SHIFT;
	tail->content.nb_frames = 0;
	head->sges[0] = efa_sge_make(head->sges[0].addr, head_size, lkey);
	head->content.kind = EFA_MESSAGE_HEAD << EFA_KIND_SHIFT;
	head->seq++;
}

/* Give a message its descriptor and its send entry, which are the nth from the next. */
static __rte_always_inline void
efa_tx_post_nth(struct efa_txq *txq, const uint16_t *ids_end, struct efa_wqe *wqes, uint64_t phase,
		size_t nth, const struct efa_tx_message *message)
{
	const size_t id = ids_end[-1 - (ptrdiff_t)nth];
	struct efa_tx_message *kept = &txq->messages[id];

	efa_tx_write_entry(&wqes[nth], phase, message->stream, message, id, 0);
	/* A copy of the whole would go through the stack. */
	kept->sges[0] = message->sges[0];
	kept->sges[1] = message->sges[1];
	kept->stream = message->stream;
	kept->mbuf = message->mbuf;
	kept->seq = message->seq;
	kept->content = message->content;
}

/* Frames that can be posted from their own mbufs. The loop is compiled once for each kind. */
enum efa_tx_kind {
	EFA_TX_PLAIN,	   /* one segment, and one message */
	EFA_TX_TO_SEVERAL, /* the same, each for its own stream */
	EFA_TX_CHAIN,	   /* two segments, and one message */
	EFA_TX_JUMBO,	   /* one segment, and two fragments */
};

/*
 * Post frames for as long as each is of this kind, is longer than max_packed, and lies where the
 * last did. The first is for `stream`. Returns how many.
 */
static __rte_always_inline uint32_t
efa_tx_post_in_place(struct efa_txq *txq, struct efa_tx_stream *stream, enum efa_tx_kind kind,
		     struct rte_mbuf *const *tx_pkts, uint32_t count, size_t max_packed)
{
	const uint16_t *ids_end = &txq->free_ids[txq->nb_free[EFA_TX_DESCRIPTORS]];
	const uint8_t nb_segs = kind == EFA_TX_CHAIN ? 2 : 1;
	const uint32_t per_frame = kind == EFA_TX_JUMBO ? 2 : 1;
	struct efa_wqe *wqes = efa_sq_next(&txq->qp.sq);
	const uint64_t phase = efa_sq_phase(&txq->qp.sq);
	const uint32_t first_seq = stream->sent;
	uint32_t room = count * per_frame;
	uint64_t bytes = 0;
	size_t i;

	max_packed = RTE_MAX(max_packed, (size_t)RTE_ETHER_HDR_LEN - 1);
	if (room > 1)
		room = efa_sq_room(&txq->qp.sq, room);
	if (kind != EFA_TX_TO_SEVERAL)
		room = efa_tx_may_post_now(txq, stream, room);
	for (i = 0; i < room / per_frame; i++) {
		struct rte_mbuf *pkt = tx_pkts[i];
		const size_t length = nb_segs == 1 ? pkt->data_len : pkt->pkt_len;
		struct efa_tx_message message = {
			.mbuf = pkt,
			.seq = first_seq + i * per_frame,
			.content = {.hold = EFA_TX_NONE, .nb_frames = 1, .nb_sges = nb_segs}};

		if (unlikely(pkt->nb_segs != nb_segs) || unlikely(length <= max_packed))
			break;
		if (kind == EFA_TX_TO_SEVERAL) {
			stream = i != 0 ? efa_tx_find_stream(txq, pkt) : stream;
			if (unlikely(stream == NULL) || efa_tx_may_post_now(txq, stream, 1) == 0)
				break;
			message.seq = stream->sent;
		}
		if (unlikely(length > (kind == EFA_TX_JUMBO ? efa_tx_max_jumbo(stream) :
							      stream->max_plain)) ||
		    unlikely(!efa_tx_name_segment(txq, pkt, &message.sges[0])) ||
		    (kind == EFA_TX_CHAIN &&
		     !efa_tx_name_second_segment(txq, pkt, &message.sges[1])))
			break;
		message.stream = stream;
		if (kind == EFA_TX_JUMBO) {
			struct efa_tx_message tail;

			efa_tx_split(txq, &message, &tail);
			efa_tx_post_nth(txq, ids_end, wqes, phase, 2 * i, &tail);
		}
		efa_tx_post_nth(txq, ids_end, wqes, phase, i * per_frame + per_frame - 1, &message);
		bytes += length;
		if (kind == EFA_TX_TO_SEVERAL) {
			efa_tx_take_descriptors(txq, stream, 1);
			efa_tx_use_credit(txq, stream, 1, 1);
			efa_tx_count_stream(txq, stream);
		}
	}
	if (unlikely(i == 0))
		return 0;
	if (kind != EFA_TX_TO_SEVERAL) {
		efa_tx_take_descriptors(txq, stream, i * per_frame);
		efa_tx_use_credit(txq, stream, i * per_frame, i);
	}
	txq->has_chains |= kind == EFA_TX_CHAIN;
	efa_stat_add(&txq->stats->bytes, bytes);
	efa_tx_count_in_flight(txq, i * per_frame);
	efa_sq_advance(&txq->qp, i * per_frame);
	return i;
}

/* The same for the kind of the first frame. */
static __rte_always_inline uint32_t
efa_tx_post_alike(struct efa_txq *txq, struct efa_tx_stream *stream, bool several,
		  struct rte_mbuf *const *tx_pkts, uint32_t count, size_t max_packed)
{
	const uint32_t for_stream = several ? 1 : count;

	if (unlikely(tx_pkts[0]->nb_segs != 1))
		return txq->qp.hw->attr.max_send_sge < 2 ?
			       0 :
			       efa_tx_post_in_place(txq, stream, EFA_TX_CHAIN, tx_pkts, for_stream,
						    max_packed);
	if (unlikely(tx_pkts[0]->data_len > stream->max_message))
		return efa_tx_post_in_place(txq, stream, EFA_TX_JUMBO, tx_pkts, for_stream,
					    stream->max_message);
	if (several)
		return efa_tx_post_in_place(txq, stream, EFA_TX_TO_SEVERAL, tx_pkts, count,
					    max_packed);
	return efa_tx_post_in_place(txq, stream, EFA_TX_PLAIN, tx_pkts, count, max_packed);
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

/*
 * Take frames for as long as they go the same way as the first, which is for `stream`. With
 * `several`, the others may be for other streams.
 */
static __rte_always_inline uint32_t
efa_tx_append_run(struct efa_txq *txq, struct efa_tx_stream *stream, bool several,
		  struct rte_mbuf **tx_pkts, uint32_t nb_pkts)
{
	const uint32_t max_packed = efa_tx_pack_limit(txq, stream);
	const uint32_t length = tx_pkts[0]->pkt_len;
	uint32_t count = 0;

	if (length > max_packed) {
		count = efa_tx_post_alike(txq, stream, several, tx_pkts, nb_pkts, max_packed);
	} else if (likely(length >= RTE_ETHER_HDR_LEN && length <= stream->max_plain) &&
		   (likely(tx_pkts[0]->nb_segs == 1 && tx_pkts[0]->data_len == length) ||
		    efa_tx_is_well_formed(tx_pkts[0]))) {
		/* The first frame is sure to suit, so no pack stays empty. */
		if (unlikely(!efa_tx_reserve(txq, stream, length)))
			return 0;
		if (several)
			count = efa_tx_fill_packs(txq, stream, tx_pkts, nb_pkts);
		else if (nb_pkts > 1 && txq->avx2)
			count = efa_tx_fill_pack_avx2(txq, stream, tx_pkts, nb_pkts, max_packed);
		else
			count = efa_tx_fill_pack(txq, stream, tx_pkts, nb_pkts, max_packed, false);
		if (count > 1)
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
		count = efa_tx_append_run(txq, txq->only, false, tx_pkts + nb_tx, nb_pkts - nb_tx);
	while ((nb_tx += count) != nb_pkts && count != 0);
	return nb_tx;
}

static __rte_noinline uint32_t
efa_tx_append_to_several(struct efa_txq *txq, struct rte_mbuf **tx_pkts, uint32_t nb_pkts)
{
	uint32_t nb_tx = 0, count;

	do {
		struct efa_tx_stream *stream = efa_tx_find_stream(txq, tx_pkts[nb_tx]);

		if (unlikely(stream == NULL))
			break;
		efa_tx_count_stream(txq, stream);
		count = efa_tx_append_run(txq, stream, true, tx_pkts + nb_tx, nb_pkts - nb_tx);
	} while ((nb_tx += count) != nb_pkts && count != 0);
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
	if (efa_tx_post_in_place(txq, txq->only, EFA_TX_PLAIN, tx_pkts, 1, 0) == 0)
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
