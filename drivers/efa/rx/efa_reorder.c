/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Holding frames that came early, releasing them in turn, and skipping gaps. */

#include <rte_bitops.h>
#include <rte_mbuf_dyn.h>

#include "common/efa_log.h"
#include "efa_reorder.h"

#define STREAM_KNOWN (1u << 0) /* the other fields are of the generation in expected */
#define STREAM_CLOSED (1u << 1)
#define STREAM_UNORDERED (1u << 2)
#define STREAM_AFTER_GAP (1u << 3)
#define STREAM_LISTED (1u << 4)
#define STREAM_TIMED (1u << 5)
#define STREAM_HOLDS_FLAGGED (1u << 6) /* it may hold a message, or a frame with the gap flag */

#define GENERATION_MASK (UINT16_MAX & ~EFA_STREAM_ID_MASK)
/* A frame up to this far behind is late. Any other is ahead, after however long a run of losses. */
#define MAX_LATENESS 8192
/* Frames this near to their turn, within one burst, are sorted without being held. */
#define NEAR_DISTANCE 64

static __rte_always_inline uint16_t
efa_imm_seq(uint32_t imm)
{
	return (uint16_t)(imm >> EFA_SEQ_SHIFT);
}

static __rte_always_inline struct rte_mbuf **
efa_reorder_bucket_of(struct efa_reorder *order, uint32_t imm)
{
	/* A stream's frames lie side by side, and an odd stride sets the streams apart. */
	return &order->held[(efa_imm_seq(imm) + imm * 797) % EFA_HELD_BUCKETS];
}

static __rte_always_inline struct rte_mbuf *
efa_reorder_take_held(struct efa_reorder *order, uint32_t imm)
{
	struct rte_mbuf **bucket = efa_reorder_bucket_of(order, imm);
	struct rte_mbuf *pkt = *bucket;

	if (pkt != NULL && likely(efa_rx_held_imm(pkt) == imm)) {
		*bucket = efa_rx_link(pkt);
		return pkt;
	}
	for (struct rte_mbuf *before = pkt; before != NULL; before = pkt) {
		pkt = efa_rx_link(before);
		if (pkt != NULL && efa_rx_held_imm(pkt) == imm) {
			efa_rx_set_link(before, efa_rx_link(pkt));
			break;
		}
	}
	return pkt;
}

static __rte_always_inline void
efa_reorder_make_ready(struct efa_reorder *order, struct rte_mbuf *pkt, uint16_t peer_id)
{
	if (unlikely(order->peer_id_offset >= 0))
		*RTE_MBUF_DYNFIELD(pkt, order->peer_id_offset, uint16_t *) = peer_id;
	if (!efa_rx_is_message(pkt))
		efa_reorder_learn(order, peer_id, &pkt, 1);
	efa_stat_add(&order->peer_frames[peer_id], efa_rx_nb_frames(pkt));
	order->nb_ready += efa_rx_nb_frames(pkt);
	efa_rx_set_link(pkt, NULL);
	if (order->ready == NULL)
		order->ready = pkt;
	else
		efa_rx_set_link(order->ready_last, pkt);
	order->ready_last = pkt;
}

void
efa_reorder_push_raw(struct efa_reorder *order, struct rte_mbuf *pkt, uint16_t peer_id)
{
	efa_rx_set_imm(pkt, 0);
	efa_reorder_make_ready(order, pkt, peer_id);
}

static __rte_noinline void
efa_reorder_drop(struct efa_reorder *order, struct rte_mbuf *pkt, uint64_t *counter)
{
	efa_stat_add(counter, efa_rx_nb_frames(pkt));
	efa_rx_drop_message(order, pkt);
}

void
efa_reorder_owe_gap(struct efa_reorder *order, size_t id)
{
	uint32_t *owed = &order->gaps_owed[order->cursors[id].peer_id];

	if (id != 0 && (order->streams[id].flags & STREAM_UNORDERED) == 0)
		EFA_STORE(owed, EFA_LOAD(owed) | RTE_BIT32(order->streams[id].tx_queue));
}

static void
efa_reorder_note_gap(struct efa_reorder *order, size_t id)
{
	order->streams[id].flags |= STREAM_AFTER_GAP;
	/* A retired stream may have a successor already, whose first frame the sender marks. */
	if (efa_reorder_load_grant(order, (uint16_t)id).state == EFA_GRANT_LIVE)
		efa_reorder_owe_gap(order, id);
}

/* A message's flag is placed, and counted, when it has become frames. */
static bool
efa_reorder_can_carry_gap(const struct efa_reorder *order, const struct rte_mbuf *pkt)
{
	return efa_rx_is_message(pkt) || efa_filter_passes(order->filter, pkt);
}

void
efa_reorder_pass_gap(struct efa_reorder *order, uint16_t id)
{
	/* Raw frames belong to no stream. */
	if (id == 0)
		return;
	for (struct rte_mbuf *pkt = order->ready; pkt != NULL; pkt = efa_rx_link(pkt)) {
		if (efa_rx_held_imm(pkt) != id || !efa_reorder_can_carry_gap(order, pkt))
			continue;
		efa_stat_add(&order->stats->gaps,
			     !efa_rx_is_message(pkt) && (pkt->ol_flags & order->gap_flag) == 0);
		pkt->ol_flags |= order->gap_flag;
		return;
	}
	efa_reorder_note_gap(order, id);
	order->cursors[id].expected &= ~EFA_STREAM_ID_MASK;
}

/* Flag the frame; or if the filter is going to drop it, leave the flag for the next. */
static __rte_noinline void
efa_reorder_flag_gap(struct efa_reorder *order, size_t id, struct rte_mbuf *pkt)
{
	uint32_t *owed = &order->gaps_owed[order->cursors[id].peer_id];
	struct efa_rx_stream *stream = &order->streams[id];

	if (!efa_reorder_can_carry_gap(order, pkt)) {
		efa_reorder_note_gap(order, id);
		return;
	}
	stream->flags &= (uint8_t)~STREAM_AFTER_GAP;
	EFA_STORE(owed, EFA_LOAD(owed) & ~RTE_BIT32(stream->tx_queue));
	pkt->ol_flags |= order->gap_flag;
	efa_stat_add(&order->stats->gaps, !efa_rx_is_message(pkt));
}

static __rte_noinline struct rte_mbuf *
efa_reorder_pair(struct efa_reorder *order, size_t id, struct rte_mbuf *half)
{
	const bool is_ordered = (order->streams[id].flags & STREAM_UNORDERED) == 0;
	const bool is_second = efa_rx_message_kind(half) == EFA_MESSAGE_SECOND_HALF;
	const bool after_gap = (half->ol_flags & order->gap_flag) != 0;
	struct rte_mbuf *first = efa_halves_pair(order, half, is_ordered);

	if (after_gap || (is_ordered && is_second && first == NULL))
		efa_reorder_note_gap(order, id);
	return first;
}

static __rte_always_inline void
efa_reorder_deliver(struct efa_reorder *order, size_t id, struct rte_mbuf *pkt)
{
	if (unlikely(efa_rx_message_kind(pkt) >= EFA_MESSAGE_FIRST_HALF)) {
		pkt = efa_reorder_pair(order, id, pkt);
		if (pkt == NULL)
			return;
	}
	if (unlikely((order->streams[id].flags & STREAM_AFTER_GAP) != 0 ||
		     (pkt->ol_flags & order->gap_flag) != 0))
		efa_reorder_flag_gap(order, id, pkt);
	/* So that a reset knows whose frame it drops. */
	efa_rx_set_imm(pkt, (uint32_t)id);
	efa_reorder_make_ready(order, pkt, order->cursors[id].peer_id);
}

/* Deliver the held frame with this immediate, if there is one. */
static __rte_always_inline bool
efa_reorder_release(struct efa_reorder *order, size_t id, uint32_t imm)
{
	struct efa_rx_stream *stream = &order->streams[id];
	struct rte_mbuf *pkt = stream->held != 0 ? efa_reorder_take_held(order, imm) : NULL;

	if (pkt == NULL)
		return false;
	stream->held--;
	order->nb_held--;
	efa_reorder_deliver(order, id, pkt);
	return true;
}

/* The stream has got as far as next: deliver what follows on, and say what is expected then. */
static __rte_always_inline void
efa_reorder_resume(struct efa_reorder *order, size_t id, uint32_t next)
{
	struct efa_rx_stream *stream = &order->streams[id];

	while (efa_reorder_release(order, id, next))
		next += EFA_SEQ_ONE;
	if (stream->held == 0)
		stream->flags &= (uint8_t) ~(STREAM_TIMED | STREAM_HOLDS_FLAGGED);
	if (stream->held != 0 || (stream->flags & (STREAM_AFTER_GAP | STREAM_CLOSED)) != 0)
		next &= ~EFA_STREAM_ID_MASK;
	order->cursors[id].expected = next;
}

static __rte_always_inline uint32_t
efa_reorder_next_imm(const struct efa_reorder *order, uint16_t id)
{
	return order->cursors[id].expected | id;
}

/* Give up on every frame before seq that has not come. */
static void
efa_reorder_skip_to(struct efa_reorder *order, uint16_t id, uint16_t seq)
{
	struct efa_rx_stream *stream = &order->streams[id];
	uint32_t next = efa_reorder_next_imm(order, id);

	EFA_RX_LOG("stream %u: skipping from frame %u to %u", id, efa_imm_seq(next), seq);
	while (efa_imm_seq(next) != seq) {
		uint16_t missing = stream->held != 0 ? 1 : (uint16_t)(seq - efa_imm_seq(next));

		if (!efa_reorder_release(order, id, next)) {
			const uint32_t frameless = RTE_MIN((uint32_t)missing, order->nb_frameless);

			efa_stat_add(&order->stats->gap_frames, missing - frameless);
			order->nb_frameless -= frameless;
			stream->unexplained =
				(uint16_t)RTE_MIN(stream->unexplained + missing, UINT16_MAX);
			efa_halves_drop_first(order, next - EFA_SEQ_ONE);
			efa_reorder_note_gap(order, id);
		}
		next += missing * EFA_SEQ_ONE;
	}
	efa_reorder_resume(order, id, next);
}

static void
efa_reorder_release_all(struct efa_reorder *order, uint16_t id)
{
	if (order->streams[id].held != 0)
		efa_reorder_skip_to(order, id, order->streams[id].newest);
}

static bool
efa_reorder_is_of_grant(const struct efa_reorder *order, uint16_t id, union efa_grant grant)
{
	return (order->streams[id].flags & STREAM_KNOWN) != 0 &&
	       (order->cursors[id].expected & GENERATION_MASK) >> EFA_STREAM_ID_BITS ==
		       grant.generation;
}

/* Begin the stream that the grant is for, ending whichever had its id. */
static void
efa_reorder_open_stream(struct efa_reorder *order, uint16_t id, union efa_grant grant)
{
	struct efa_rx_stream *stream = &order->streams[id];

	efa_reorder_release_all(order, id);
	order->cursors[id] = (struct efa_rx_cursor){
		.expected = (uint32_t)grant.generation << EFA_STREAM_ID_BITS,
		.peer_id = grant.peer_id,
	};
	*stream = (struct efa_rx_stream){
		.tx_queue = grant.tx_queue,
		.next_holder = stream->next_holder,
		.flags = (stream->flags & STREAM_LISTED) | STREAM_KNOWN |
			 (grant.ordered ? 0 : STREAM_UNORDERED),
	};
	if (grant.ordered &&
	    (EFA_LOAD(&order->gaps_owed[grant.peer_id]) & RTE_BIT32(grant.tx_queue)) != 0)
		stream->flags |= STREAM_AFTER_GAP;
}

static void
efa_reorder_close_stream(struct efa_reorder *order, uint16_t id)
{
	efa_reorder_release_all(order, id);
	order->streams[id].flags |= STREAM_CLOSED;
	order->cursors[id].expected &= ~EFA_STREAM_ID_MASK;
}

/* The first frame of a stream has come, or a stray. */
static __rte_noinline bool
efa_reorder_admit(struct efa_reorder *order, uint32_t imm)
{
	uint16_t id = imm & EFA_STREAM_ID_MASK;
	union efa_grant grant = efa_reorder_load_grant(order, id);

	if (grant.state == EFA_GRANT_NONE || efa_reorder_is_of_grant(order, id, grant) ||
	    (imm & GENERATION_MASK) >> EFA_STREAM_ID_BITS != grant.generation)
		return false;
	/* What the same Tx queue sent before its restart comes out first. */
	for (uint16_t old = order->first_holder; old != 0; old = order->streams[old].next_holder)
		if (order->cursors[old].peer_id == grant.peer_id &&
		    order->streams[old].tx_queue == grant.tx_queue &&
		    efa_reorder_load_grant(order, old).state != EFA_GRANT_LIVE)
			efa_reorder_close_stream(order, old);
	efa_reorder_open_stream(order, id, grant);
	return true;
}

static __rte_always_inline void
efa_reorder_hold(struct efa_reorder *order, size_t id, struct rte_mbuf *pkt, uint32_t imm)
{
	struct efa_rx_stream *stream = &order->streams[id];
	struct rte_mbuf **bucket = efa_reorder_bucket_of(order, imm);

	for (const struct rte_mbuf *other = *bucket; unlikely(other != NULL);
	     other = efa_rx_link(other)) {
		if (efa_rx_held_imm(other) == imm) {
			efa_reorder_drop(order, pkt, &order->stats->drop_late);
			return;
		}
	}
	if (unlikely(efa_rx_is_message(pkt)))
		stream->flags |= STREAM_HOLDS_FLAGGED;
	efa_rx_set_imm(pkt, imm);
	efa_rx_set_link(pkt, *bucket);
	*bucket = pkt;
	RTE_ASSERT(stream->held < EFA_WINDOW);
	order->nb_held++;
	efa_stat_add(&order->stats->reordered, efa_rx_nb_frames(pkt));
	if (stream->held++ != 0) {
		if ((int16_t)(efa_imm_seq(imm) - stream->newest) > 0)
			stream->newest = efa_imm_seq(imm);
		return;
	}
	stream->newest = efa_imm_seq(imm);
	order->cursors[id].expected &= ~EFA_STREAM_ID_MASK;
	if ((stream->flags & STREAM_LISTED) == 0) {
		stream->flags |= STREAM_LISTED;
		stream->next_holder = order->first_holder;
		order->first_holder = (uint16_t)id;
	}
}

/* See to a frame that does not have the tag of an open stream. False if it has none at all. */
static __rte_noinline bool
efa_reorder_identify(struct efa_reorder *order, struct rte_mbuf *pkt, uint32_t *imm)
{
	uint16_t id = *imm & EFA_STREAM_ID_MASK;
	struct efa_rx_stream *stream = &order->streams[id];
	bool after_gap = false;

	if (efa_reorder_load_grant(order, id).knows_marks) {
		after_gap = (*imm & EFA_IMM_AFTER_GAP) != 0;
		*imm &= ~EFA_IMM_AFTER_GAP;
	}
	if ((stream->flags & STREAM_KNOWN) == 0 ||
	    ((order->cursors[id].expected ^ *imm) & GENERATION_MASK) != 0) {
		if (!efa_reorder_admit(order, *imm))
			return false;
	} else if ((stream->flags & STREAM_CLOSED) != 0 && !efa_reorder_admit(order, *imm)) {
		/* Its sender has seen it succeed, so only we know of this loss. */
		efa_reorder_owe_gap(order, id);
		return false;
	}
	if (after_gap && (stream->flags & STREAM_UNORDERED) == 0) {
		pkt->ol_flags |= order->gap_flag;
		stream->flags |= STREAM_HOLDS_FLAGGED;
	}
	return true;
}

void
efa_reorder_push(struct efa_reorder *order, struct rte_mbuf *pkt, uint32_t imm)
{
	size_t id = imm & EFA_STREAM_ID_MASK;
	const struct efa_rx_stream *stream = &order->streams[id];
	uint16_t ahead;

	if (unlikely((stream->flags & (STREAM_KNOWN | STREAM_CLOSED)) != STREAM_KNOWN ||
		     ((order->cursors[id].expected ^ imm) & GENERATION_MASK) != 0) &&
	    !efa_reorder_identify(order, pkt, &imm)) {
		efa_reorder_drop(order, pkt, &order->stats->drop_unknown_sender);
		return;
	}
	ahead = (stream->flags & STREAM_UNORDERED) != 0 ?
			0 :
			efa_imm_seq(imm) - efa_imm_seq(order->cursors[id].expected);
	if (unlikely(ahead >= EFA_WINDOW)) {
		if (ahead > UINT16_MAX - MAX_LATENESS) {
			/* It was counted as one frame when it was skipped. */
			efa_stat_add(&order->stats->gap_frames,
				     RTE_MAX(efa_rx_nb_frames(pkt), 1u) - 1);
			efa_reorder_drop(order, pkt, &order->stats->drop_late);
			return;
		}
		/* The sender saw all before this frame's window end, so what is missing failed. */
		efa_reorder_skip_to(order, id, efa_imm_seq(imm) - (EFA_WINDOW - 1));
		ahead = efa_imm_seq(imm) - efa_imm_seq(order->cursors[id].expected);
	}
	if (ahead != 0) {
		efa_reorder_hold(order, id, pkt, imm);
		return;
	}
	efa_reorder_deliver(order, id, pkt);
	efa_reorder_resume(order, id, imm + EFA_SEQ_ONE);
}

/* Frames of one stream, by their distance from its next. */
struct near_frames {
	uint64_t present;
	struct rte_mbuf *rx_pkts[NEAR_DISTANCE];
};

/* Take arrivals for as long as they are near next, and of its stream. Returns how many. */
static __rte_always_inline size_t
efa_reorder_gather(struct near_frames *near, uint32_t next, struct rte_mbuf *const *arrived,
		   size_t count)
{
	uint64_t present = 0;
	size_t i;

	for (i = 0; i < count; i++) {
		uint32_t difference = efa_rx_held_imm(arrived[i]) - next;
		/* Another tag lands in the high bits. */
		uint32_t distance = difference >> EFA_SEQ_SHIFT | difference << EFA_SEQ_SHIFT;

		if (distance >= NEAR_DISTANCE || (present >> distance & 1) != 0)
			break;
		present |= UINT64_C(1) << distance;
		near->rx_pkts[distance] = arrived[i];
	}
	near->present = present;
	return i;
}

/* Pass on those that follow without a gap, with held ones between them. Returns how many. */
static __rte_always_inline uint32_t
efa_reorder_pass_on(struct efa_reorder *order, size_t id, struct near_frames *near,
		    struct rte_mbuf **rx_pkts, uint32_t max)
{
	struct efa_rx_stream *stream = &order->streams[id];
	const uint32_t first = efa_reorder_next_imm(order, (uint16_t)id);
	uint32_t count = 0;

	max = RTE_MIN(max, (uint32_t)NEAR_DISTANCE - 1);
	while (count < max) {
		/* The top bit keeps the argument from being zero. */
		uint32_t run = rte_bsf64(~(near->present >> count) | UINT64_C(1) << 63);

		for (uint32_t end = RTE_MIN(count + run, max); count < end; count++)
			rx_pkts[count] = near->rx_pkts[count];
		if (count == max || stream->held == 0)
			break;
		rx_pkts[count] = efa_reorder_take_held(order, first + count * EFA_SEQ_ONE);
		if (rx_pkts[count] == NULL)
			break;
		rx_pkts[count++]->tx_offload = 0;
		stream->held--;
		order->nb_held--;
	}
	near->present &= UINT64_MAX << count;
	efa_reorder_learn(order, order->cursors[id].peer_id, rx_pkts, count);
	efa_stat_add(&order->peer_frames[order->cursors[id].peer_id], count);
	efa_reorder_resume(order, id, first + count * EFA_SEQ_ONE);
	return count;
}

/* Whether frames that are ready for this stream need nothing done to them. */
static __rte_always_inline bool
efa_reorder_is_fast_path(const struct efa_reorder *order, size_t id)
{
	return (order->streams[id].flags & ~(STREAM_LISTED | STREAM_TIMED)) == STREAM_KNOWN &&
	       order->nb_ready == 0 && order->peer_id_offset < 0;
}

uint32_t
efa_reorder_sort(struct efa_reorder *order, struct rte_mbuf *const *arrived, uint32_t count,
		 struct rte_mbuf **rx_pkts, uint32_t max)
{
	uint32_t passed = 0;

	for (size_t i = 0; i < count;) {
		size_t id = efa_rx_held_imm(arrived[i]) & EFA_STREAM_ID_MASK;
		struct near_frames near;
		size_t gathered = 0;

		if (efa_reorder_is_fast_path(order, id))
			gathered =
				efa_reorder_gather(&near, efa_reorder_next_imm(order, (uint16_t)id),
						   arrived + i, count - i);
		if (gathered == 0) {
			efa_reorder_push(order, arrived[i], efa_rx_held_imm(arrived[i]));
			i++;
			continue;
		}
		i += gathered;
		passed += efa_reorder_pass_on(order, id, &near, rx_pkts + passed, max - passed);
		for (; near.present != 0; near.present &= near.present - 1) {
			struct rte_mbuf *pkt = near.rx_pkts[rte_bsf64(near.present)];

			efa_reorder_push(order, pkt, efa_rx_held_imm(pkt));
		}
	}
	return passed;
}

static void
efa_reorder_age_stream(struct efa_reorder *order, uint16_t id, uint32_t timeout_ms)
{
	struct efa_rx_stream *stream = &order->streams[id];

	/* One timer covers every gap that was there when it began. */
	if ((stream->flags & STREAM_TIMED) == 0 ||
	    (uint16_t)(stream->timed - efa_imm_seq(order->cursors[id].expected)) >= EFA_WINDOW) {
		stream->flags |= STREAM_TIMED;
		stream->timed = stream->newest;
		stream->timer_ms = order->clock_ms;
	} else if (order->clock_ms - stream->timer_ms >= timeout_ms) {
		efa_reorder_skip_to(order, id, stream->timed);
	}
}

void
efa_reorder_age(struct efa_reorder *order, uint32_t elapsed_ms, uint32_t timeout_ms, bool no_buffer)
{
	uint16_t *link = &order->first_holder;

	order->clock_ms += elapsed_ms;
	efa_halves_age(order, no_buffer ? elapsed_ms : 0, timeout_ms);
	while (*link != 0) {
		struct efa_rx_stream *stream = &order->streams[*link];

		if (stream->held != 0) {
			if (no_buffer && efa_reorder_load_grant(order, *link).knows_marks)
				stream->timer_ms += elapsed_ms;
			efa_reorder_age_stream(order, *link, timeout_ms);
			link = &stream->next_holder;
		} else {
			stream->flags &= (uint8_t)~STREAM_LISTED;
			*link = stream->next_holder;
		}
	}
}

bool
efa_reorder_force(struct efa_reorder *order, uint32_t distance)
{
	uint16_t most = 0, held;

	for (uint16_t id = order->first_holder; id != 0; id = order->streams[id].next_holder)
		if (order->streams[id].held > order->streams[most].held &&
		    (uint16_t)(order->streams[id].newest -
			       efa_imm_seq(order->cursors[id].expected)) >= distance)
			most = id;
	held = order->streams[most].held;
	if (held == 0)
		return false;
	efa_stat_add(&order->stats->gaps_forced, 1);
	while (order->streams[most].held == held)
		efa_reorder_skip_to(order, most, efa_imm_seq(order->cursors[most].expected) + 1);
	return true;
}

void
efa_reorder_add_loss(struct efa_reorder *order, const struct efa_loss *loss)
{
	if (order->nb_losses == EFA_MAX_WAITING_LOSSES)
		efa_reorder_skip_losses(order);
	/* One that finds no room is left to the timeout, but counted: its stream may have ended. */
	if (order->nb_losses < EFA_MAX_WAITING_LOSSES)
		order->losses[order->nb_losses++] = *loss;
	else
		efa_stat_add(&order->stats->gap_frames, loss->nb_frames);
}

/* Returns false while the stream waits for an earlier frame. */
static bool
efa_reorder_skip_loss(struct efa_reorder *order, const struct efa_loss *loss)
{
	uint16_t id = loss->imm & EFA_STREAM_ID_MASK;
	union efa_grant grant = efa_reorder_load_grant(order, id);
	uint16_t end = efa_imm_seq(loss->imm) + loss->nb_messages;
	uint16_t skipped;
	uint16_t ahead;

	/* The report comes from another host, which may speak only of its own streams. */
	if (!grant.ordered || grant.peer_id != loss->peer_id ||
	    (loss->imm & GENERATION_MASK) >> EFA_STREAM_ID_BITS != grant.generation)
		return true;
	efa_reorder_admit(order, loss->imm);
	ahead = end - efa_imm_seq(order->cursors[id].expected);
	if (ahead <= MAX_LATENESS) {
		if (ahead > loss->nb_messages && (order->streams[id].flags & STREAM_CLOSED) == 0)
			return false;
		order->nb_frameless =
			loss->nb_messages - RTE_MIN(loss->nb_frames, (uint32_t)loss->nb_messages);
		efa_reorder_skip_to(order, id, end);
		order->nb_frameless = 0;
	}
	/* Each skipped message was counted as one frame. One that failed may have come all the
	 * same. */
	skipped = RTE_MIN(order->streams[id].unexplained, loss->nb_messages);
	order->streams[id].unexplained -= skipped;
	/* If only some were missing, they may have been the full ones. */
	efa_stat_add(&order->stats->gap_frames,
		     RTE_MIN(efa_loss_extra_frames(loss), skipped * (EFA_PACK_MAX_FRAMES - 1u)));
	return true;
}

void
efa_reorder_skip_losses(struct efa_reorder *order)
{
	uint32_t before;

	/* They come in any order, and each may be what another waits for. */
	do {
		before = order->nb_losses;
		order->nb_losses = 0;
		for (uint32_t i = 0; i < before; i++)
			if (!efa_reorder_skip_loss(order, &order->losses[i]))
				order->losses[order->nb_losses++] = order->losses[i];
	} while (order->nb_losses != before);
}

void
efa_reorder_close_revoked(struct efa_reorder *order)
{
	for (uint16_t id = 1; id < EFA_MAX_STREAMS; id++) {
		union efa_grant grant = efa_reorder_load_grant(order, id);

		if (grant.state != EFA_GRANT_REVOKED)
			continue;
		if (!efa_reorder_is_of_grant(order, id, grant))
			efa_reorder_open_stream(order, id, grant);
		efa_reorder_close_stream(order, id);
	}
}

static uint32_t
efa_reorder_free_chain(struct efa_reorder *order, struct rte_mbuf **chain)
{
	uint32_t count = 0;

	while (*chain != NULL) {
		struct rte_mbuf *pkt = *chain;

		count += efa_rx_nb_frames(pkt);
		*chain = efa_rx_link(pkt);
		efa_reorder_owe_gap(order, efa_rx_held_imm(pkt) & EFA_STREAM_ID_MASK);
		/* The requests that messages keep have gone with the queue pair. */
		efa_rx_free_held(pkt);
	}
	return count;
}

uint32_t
efa_reorder_reset(struct efa_reorder *order)
{
	uint32_t count = order->nb_ready;

	efa_reorder_free_chain(order, &order->ready);
	for (struct rte_mbuf *half = order->halves; half != NULL; half = efa_rx_link(half))
		efa_rx_set_imm(half, efa_rx_message_imm(half));
	count += efa_reorder_free_chain(order, &order->halves);
	for (unsigned int i = 0; i < EFA_HELD_BUCKETS; i++)
		count += efa_reorder_free_chain(order, &order->held[i]);
	order->nb_ready = 0;
	order->nb_held = 0;
	order->nb_halves = 0;
	for (uint32_t i = 0; i < order->nb_losses; i++)
		efa_stat_add(&order->stats->gap_frames, order->losses[i].nb_frames);
	order->nb_losses = 0;
	order->first_holder = 0;
	memset(order->cursors, 0, sizeof(order->cursors));
	memset(order->streams, 0, sizeof(order->streams));
	memset(order->grants, 0, sizeof(order->grants));
	/* Id 0 is never granted, and a cleared id would match it. */
	order->cursors[0].expected = 1;
	return count;
}
