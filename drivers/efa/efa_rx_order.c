/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#include <rte_bitops.h>
#include <rte_mbuf_dyn.h>

#include "efa_rx_order.h"

#define STREAM_KNOWN (1u << 0) /* the other fields are of the generation in expected */
#define STREAM_CLOSED (1u << 1)
#define STREAM_UNORDERED (1u << 2)
#define STREAM_AFTER_GAP (1u << 3)
#define STREAM_LISTED (1u << 4)
#define STREAM_TIMED (1u << 5)

#define GENERATION_MASK (UINT16_MAX & ~EFA_STREAM_ID_MASK)
/* A frame up to this far behind is late. Any other is ahead, after however long a run of losses. */
#define MAX_LATENESS 8192
/* Frames this near to their turn, within one burst, are sorted without being held. */
#define NEAR_DISTANCE 64

static __rte_always_inline uint16_t
seq_of(uint32_t imm)
{
	return (uint16_t)(imm >> EFA_SEQ_SHIFT);
}

static __rte_always_inline void
set_link(struct rte_mbuf *frame, const struct rte_mbuf *next)
{
	frame->tx_offload = (uintptr_t)next;
}

static __rte_always_inline uint32_t
held_imm(const struct rte_mbuf *frame)
{
	return frame->hash.fdir.hi;
}

static __rte_always_inline struct rte_mbuf **
bucket_of(struct efa_rx_order *order, uint32_t imm)
{
	/* A stream's frames lie side by side, and an odd stride sets the streams apart. */
	return &order->held[(seq_of(imm) + imm * 797) % EFA_HELD_BUCKETS];
}

static __rte_always_inline struct rte_mbuf *
take_held(struct efa_rx_order *order, uint32_t imm)
{
	struct rte_mbuf **bucket = bucket_of(order, imm);
	struct rte_mbuf *frame = *bucket;

	if (frame != NULL && likely(held_imm(frame) == imm)) {
		*bucket = efa_rx_link(frame);
		return frame;
	}
	for (struct rte_mbuf *before = frame; before != NULL; before = frame) {
		frame = efa_rx_link(before);
		if (frame != NULL && held_imm(frame) == imm) {
			set_link(before, efa_rx_link(frame));
			break;
		}
	}
	return frame;
}

static __rte_always_inline void
make_ready(struct efa_rx_order *order, struct rte_mbuf *frame, uint16_t peer_id)
{
	if (unlikely(order->peer_id_offset >= 0))
		*RTE_MBUF_DYNFIELD(frame, order->peer_id_offset, uint16_t *) = peer_id;
	efa_stat_add(&order->peer_frames[peer_id], 1);
	set_link(frame, NULL);
	if (order->nb_ready++ == 0)
		order->ready = frame;
	else
		set_link(order->ready_last, frame);
	order->ready_last = frame;
}

void
efa_rx_order_push_raw(struct efa_rx_order *order, struct rte_mbuf *frame, uint16_t peer_id)
{
	make_ready(order, frame, peer_id);
}

static __rte_always_inline void
deliver(struct efa_rx_order *order, size_t id, struct rte_mbuf *frame)
{
	struct efa_rx_stream *stream = &order->streams[id];

	if (unlikely((stream->flags & STREAM_AFTER_GAP) != 0)) {
		stream->flags &= (uint8_t)~STREAM_AFTER_GAP;
		frame->ol_flags |= order->gap_flag;
	}
	make_ready(order, frame, order->cursors[id].peer_id);
}

/* Deliver the held frame with this immediate, if there is one. */
static __rte_always_inline bool
release(struct efa_rx_order *order, size_t id, uint32_t imm)
{
	struct efa_rx_stream *stream = &order->streams[id];
	struct rte_mbuf *frame = stream->held != 0 ? take_held(order, imm) : NULL;

	if (frame == NULL)
		return false;
	stream->held--;
	order->nb_held--;
	deliver(order, id, frame);
	return true;
}

/* The stream has got as far as next: deliver what follows on, and say what is expected then. */
static __rte_always_inline void
resume(struct efa_rx_order *order, size_t id, uint32_t next)
{
	struct efa_rx_stream *stream = &order->streams[id];

	while (release(order, id, next))
		next += EFA_SEQ_ONE;
	if (stream->held == 0)
		stream->flags &= (uint8_t)~STREAM_TIMED;
	if (stream->held != 0 || (stream->flags & (STREAM_AFTER_GAP | STREAM_CLOSED)) != 0)
		next &= ~EFA_STREAM_ID_MASK;
	order->cursors[id].expected = next;
}

static __rte_always_inline uint32_t
next_imm(const struct efa_rx_order *order, uint16_t id)
{
	return order->cursors[id].expected | id;
}

/* Give up on every frame before seq that has not come. */
static void
skip_to(struct efa_rx_order *order, uint16_t id, uint16_t seq)
{
	struct efa_rx_stream *stream = &order->streams[id];
	uint32_t next = next_imm(order, id);

	while (seq_of(next) != seq) {
		uint16_t missing = stream->held != 0 ? 1 : (uint16_t)(seq - seq_of(next));

		if (!release(order, id, next)) {
			if ((stream->flags & STREAM_AFTER_GAP) == 0)
				efa_stat_add(&order->stats->gaps, 1);
			efa_stat_add(&order->stats->gap_frames, missing);
			stream->flags |= STREAM_AFTER_GAP;
		}
		next += missing * EFA_SEQ_ONE;
	}
	resume(order, id, next);
}

static void
release_all(struct efa_rx_order *order, uint16_t id)
{
	if (order->streams[id].held != 0)
		skip_to(order, id, order->streams[id].newest);
}

static union efa_grant
load_grant(const struct efa_rx_order *order, uint16_t id)
{
	return (union efa_grant){.word = EFA_LOAD_ACQUIRE(&order->grants[id].word)};
}

static bool
is_of_grant(const struct efa_rx_order *order, uint16_t id, union efa_grant grant)
{
	return (order->streams[id].flags & STREAM_KNOWN) != 0 &&
	       (order->cursors[id].expected & GENERATION_MASK) >> EFA_STREAM_ID_BITS ==
		       grant.generation;
}

/* Begin the stream that the grant is for, ending whichever had its id. */
static void
open_stream(struct efa_rx_order *order, uint16_t id, union efa_grant grant)
{
	struct efa_rx_stream *stream = &order->streams[id];

	release_all(order, id);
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
}

static void
close_stream(struct efa_rx_order *order, uint16_t id)
{
	release_all(order, id);
	order->streams[id].flags |= STREAM_CLOSED;
	order->cursors[id].expected &= ~EFA_STREAM_ID_MASK;
}

/* The first frame of a stream has come, or a stray. */
static __rte_noinline bool
admit(struct efa_rx_order *order, uint32_t imm)
{
	uint16_t id = imm & EFA_STREAM_ID_MASK;
	union efa_grant grant = load_grant(order, id);

	if (grant.state == EFA_GRANT_NONE || is_of_grant(order, id, grant) ||
	    (imm & GENERATION_MASK) >> EFA_STREAM_ID_BITS != grant.generation)
		return false;
	/* What the same Tx queue sent before its restart comes out first. */
	for (uint16_t old = order->first_holder; old != 0; old = order->streams[old].next_holder)
		if (order->cursors[old].peer_id == grant.peer_id &&
		    order->streams[old].tx_queue == grant.tx_queue &&
		    load_grant(order, old).state != EFA_GRANT_LIVE)
			close_stream(order, old);
	open_stream(order, id, grant);
	return true;
}

static __rte_noinline void
drop(struct rte_mbuf *frame, uint64_t *counter)
{
	efa_stat_add(counter, 1);
	rte_pktmbuf_free(frame);
}

static __rte_always_inline void
hold(struct efa_rx_order *order, size_t id, struct rte_mbuf *frame, uint32_t imm)
{
	struct efa_rx_stream *stream = &order->streams[id];
	struct rte_mbuf **bucket = bucket_of(order, imm);

	for (const struct rte_mbuf *other = *bucket; unlikely(other != NULL);
	     other = efa_rx_link(other)) {
		if (held_imm(other) == imm) {
			drop(frame, &order->stats->drop_late);
			return;
		}
	}
	efa_rx_set_imm(frame, imm);
	set_link(frame, *bucket);
	*bucket = frame;
	order->nb_held++;
	efa_stat_add(&order->stats->reordered, 1);
	if (stream->held++ != 0) {
		if ((int16_t)(seq_of(imm) - stream->newest) > 0)
			stream->newest = seq_of(imm);
		return;
	}
	stream->newest = seq_of(imm);
	order->cursors[id].expected &= ~EFA_STREAM_ID_MASK;
	if ((stream->flags & STREAM_LISTED) == 0) {
		stream->flags |= STREAM_LISTED;
		stream->next_holder = order->first_holder;
		order->first_holder = (uint16_t)id;
	}
}

void
efa_rx_order_push(struct efa_rx_order *order, struct rte_mbuf *frame, uint32_t imm)
{
	size_t id = imm & EFA_STREAM_ID_MASK;
	const struct efa_rx_stream *stream = &order->streams[id];
	uint16_t ahead;

	if (unlikely((stream->flags & (STREAM_KNOWN | STREAM_CLOSED)) != STREAM_KNOWN ||
		     ((order->cursors[id].expected ^ imm) & GENERATION_MASK) != 0) &&
	    !admit(order, imm)) {
		drop(frame, &order->stats->drop_unknown_sender);
		return;
	}
	ahead = (stream->flags & STREAM_UNORDERED) != 0 ?
			0 :
			seq_of(imm) - seq_of(order->cursors[id].expected);
	if (unlikely(ahead >= EFA_WINDOW)) {
		if (ahead > UINT16_MAX - MAX_LATENESS) {
			drop(frame, &order->stats->drop_late);
			return;
		}
		/* The sender saw all before this frame's window end, so what is missing failed. */
		skip_to(order, id, seq_of(imm) - (EFA_WINDOW - 1));
		ahead = seq_of(imm) - seq_of(order->cursors[id].expected);
	}
	if (ahead != 0) {
		hold(order, id, frame, imm);
		return;
	}
	deliver(order, id, frame);
	resume(order, id, imm + EFA_SEQ_ONE);
}

/* Frames of one stream, by their distance from its next. */
struct near_frames {
	uint64_t present;
	struct rte_mbuf *frames[NEAR_DISTANCE];
};

/* Take arrivals for as long as they are near next, and of its stream. Returns how many. */
static __rte_always_inline size_t
gather(struct near_frames *near, uint32_t next, struct rte_mbuf *const *arrived, size_t count)
{
	uint64_t present = 0;
	size_t i;

	for (i = 0; i < count; i++) {
		uint32_t difference = held_imm(arrived[i]) - next;
		/* Another tag lands in the high bits. */
		uint32_t distance = difference >> EFA_SEQ_SHIFT | difference << EFA_SEQ_SHIFT;

		if (distance >= NEAR_DISTANCE || (present >> distance & 1) != 0)
			break;
		present |= UINT64_C(1) << distance;
		near->frames[distance] = arrived[i];
	}
	near->present = present;
	return i;
}

/* Pass on those that follow without a gap, with held ones between them. Returns how many. */
static __rte_always_inline uint32_t
pass_on(struct efa_rx_order *order, size_t id, struct near_frames *near, struct rte_mbuf **frames,
	uint32_t max)
{
	struct efa_rx_stream *stream = &order->streams[id];
	const uint32_t first = next_imm(order, (uint16_t)id);
	uint32_t count = 0;

	max = RTE_MIN(max, (uint32_t)NEAR_DISTANCE - 1);
	while (count < max) {
		/* The top bit keeps the argument from being zero. */
		uint32_t run = rte_bsf64(~(near->present >> count) | UINT64_C(1) << 63);

		for (uint32_t end = RTE_MIN(count + run, max); count < end; count++)
			frames[count] = near->frames[count];
		if (count == max || stream->held == 0)
			break;
		frames[count] = take_held(order, first + count * EFA_SEQ_ONE);
		if (frames[count] == NULL)
			break;
		frames[count++]->tx_offload = 0;
		stream->held--;
		order->nb_held--;
	}
	near->present &= UINT64_MAX << count;
	efa_stat_add(&order->peer_frames[order->cursors[id].peer_id], count);
	resume(order, id, first + count * EFA_SEQ_ONE);
	return count;
}

/* Whether frames that are ready for this stream need nothing done to them. */
static __rte_always_inline bool
is_plain(const struct efa_rx_order *order, size_t id)
{
	return (order->streams[id].flags & ~(STREAM_LISTED | STREAM_TIMED)) == STREAM_KNOWN &&
	       order->nb_ready == 0 && order->peer_id_offset < 0;
}

uint32_t
efa_rx_order_sort(struct efa_rx_order *order, struct rte_mbuf *const *arrived, uint32_t count,
		  struct rte_mbuf **frames, uint32_t max)
{
	uint32_t passed = 0;

	for (size_t i = 0; i < count;) {
		size_t id = held_imm(arrived[i]) & EFA_STREAM_ID_MASK;
		struct near_frames near;
		size_t gathered = 0;

		if (is_plain(order, id))
			gathered = gather(&near, next_imm(order, (uint16_t)id), arrived + i,
					  count - i);
		if (gathered == 0) {
			efa_rx_order_push(order, arrived[i], held_imm(arrived[i]));
			i++;
			continue;
		}
		i += gathered;
		passed += pass_on(order, id, &near, frames + passed, max - passed);
		for (; near.present != 0; near.present &= near.present - 1) {
			struct rte_mbuf *frame = near.frames[rte_bsf64(near.present)];

			efa_rx_order_push(order, frame, held_imm(frame));
		}
	}
	return passed;
}

static void
age_stream(struct efa_rx_order *order, uint16_t id, uint32_t timeout_ms)
{
	struct efa_rx_stream *stream = &order->streams[id];

	/* One timer covers every gap that was there when it began. */
	if ((stream->flags & STREAM_TIMED) == 0 ||
	    (uint16_t)(stream->timed - seq_of(order->cursors[id].expected)) >= EFA_WINDOW) {
		stream->flags |= STREAM_TIMED;
		stream->timed = stream->newest;
		stream->timer_ms = order->clock_ms;
	} else if (order->clock_ms - stream->timer_ms >= timeout_ms) {
		skip_to(order, id, stream->timed);
	}
}

void
efa_rx_order_age(struct efa_rx_order *order, uint32_t elapsed_ms, uint32_t timeout_ms)
{
	uint16_t *link = &order->first_holder;

	order->clock_ms += elapsed_ms;
	while (*link != 0) {
		struct efa_rx_stream *stream = &order->streams[*link];

		if (stream->held != 0) {
			age_stream(order, *link, timeout_ms);
			link = &stream->next_holder;
		} else {
			stream->flags &= (uint8_t)~STREAM_LISTED;
			*link = stream->next_holder;
		}
	}
}

void
efa_rx_order_force(struct efa_rx_order *order)
{
	uint16_t most = 0, held;

	for (uint16_t id = order->first_holder; id != 0; id = order->streams[id].next_holder)
		if (order->streams[id].held > order->streams[most].held)
			most = id;
	held = order->streams[most].held;
	if (held == 0)
		return;
	efa_stat_add(&order->stats->gaps_forced, 1);
	while (order->streams[most].held == held)
		skip_to(order, most, seq_of(order->cursors[most].expected) + 1);
}

void
efa_rx_order_close_revoked(struct efa_rx_order *order)
{
	for (uint16_t id = 1; id < EFA_MAX_STREAMS; id++) {
		union efa_grant grant = load_grant(order, id);

		if (grant.state != EFA_GRANT_REVOKED)
			continue;
		if (!is_of_grant(order, id, grant))
			open_stream(order, id, grant);
		close_stream(order, id);
	}
}

static uint32_t
free_chain(struct rte_mbuf **chain)
{
	uint32_t count = 0;

	for (; *chain != NULL; count++) {
		struct rte_mbuf *frame = *chain;

		*chain = efa_rx_link(frame);
		rte_pktmbuf_free(frame);
	}
	return count;
}

uint32_t
efa_rx_order_reset(struct efa_rx_order *order)
{
	uint32_t count = free_chain(&order->ready);

	for (unsigned int i = 0; i < EFA_HELD_BUCKETS; i++)
		count += free_chain(&order->held[i]);
	order->nb_ready = 0;
	order->nb_held = 0;
	order->first_holder = 0;
	memset(order->cursors, 0, sizeof(order->cursors));
	memset(order->streams, 0, sizeof(order->streams));
	memset(order->grants, 0, sizeof(order->grants));
	/* Id 0 is never granted, and a cleared id would match it. */
	order->cursors[0].expected = 1;
	return count;
}
