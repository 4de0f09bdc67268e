/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Each peer's share of a Tx ring, its streams' windows, and the clocks that tell that it hangs. */

#include <sys/eventfd.h>

#include <rte_bitops.h>

#include "common/efa_time.h"
#include "efa_tx.h"

/* More than a fabric reorders by itself, in ring entries. */
#define MIN_OVERTAKE 64u
/* Of the share that is free, a stream leaves this part to its peer's other streams. */
#define RESERVE_FRACTION 8
/* A longer time between two short bursts was the application's own. */
#define MAX_RETRY_MS 100

int efa_tx_wake_fds[RTE_MAX_ETHPORTS] = {[0 ... RTE_MAX_ETHPORTS - 1] = -1};

#define EFA_FOREACH_ACTIVE(stream, peer)                                                           \
	for (uint64_t left_ = (peer)->active;                                                      \
	     left_ != 0 && ((stream) = efa_tx_peer_stream(peer, rte_bsf64(left_))) != NULL;        \
	     left_ &= left_ - 1)

/* Give the peer back what has completed. Returns how many messages are in flight. */
static __rte_always_inline uint32_t
efa_tx_stream_settle(struct efa_tx_stream *stream)
{
	struct efa_tx_peer *peer = stream->peer;
	uint32_t in_flight = 0, completed;
	uint16_t span = 0;

	for (unsigned int i = 0; i < EFA_TX_BATCHES; i++) {
		const struct efa_tx_batch *batch = &stream->batches[i];

		if (batch->pending == 0)
			continue;
		in_flight += batch->pending;
		span = RTE_MAX(span, (uint16_t)(stream->sent - batch->first));
	}
	stream->oldest = (uint16_t)(stream->sent - span);
	completed = stream->held - (stream->limit - stream->sent) - in_flight;
	stream->held -= completed;
	peer->held -= completed;
	efa_stat_add(&peer->completed, completed);
	return in_flight;
}

/* Give the peer back the credit that is unused. */
static __rte_always_inline void
efa_tx_stream_revoke(struct efa_tx_stream *stream)
{
	uint32_t credit = stream->limit - stream->sent;

	if (unlikely(stream->marked)) {
		stream->marked = false;
		stream->after_gap = credit != 0;
		stream->imm_ah &= ~(uint64_t)EFA_IMM_AFTER_GAP;
	}
	stream->limit = stream->sent;
	stream->held -= credit;
	stream->peer->held -= credit;
	if (stream->held == 0)
		stream->peer->active &= ~RTE_BIT64(stream->rx_queue);
}

/* Take the stream's parts from a new route. A new grant waits until the old one's sends have ended.
 */
static __rte_noinline bool
efa_tx_stream_bind(const struct efa_txq *txq, const struct efa_route *route,
		   struct efa_tx_stream *stream)
{
	const struct efa_queue_addr *queue = &route->rx[stream->rx_queue];
	uint64_t ctrl = efa_wqe_ctrl(route->raw ? 0 : EFA_WQE_HAS_IMM, queue->qpn, 1);
	uint64_t imm_ah = (uint64_t)route->ah_handle << EFA_WQE_AH_SHIFT |
			  efa_route_tag(route, txq->id, stream->rx_queue);

	if (stream->ctrl != ctrl || stream->imm_ah != imm_ah || stream->qkey != queue->qkey) {
		if (stream->held != 0)
			return false;
		/* The receiver sees an earlier failure from the messages after it, but not the
		 * last. */
		stream->after_gap |=
			stream->has_failed && stream->failed_up_to == (uint16_t)stream->sent;
		stream->has_sent |= stream->sent != 0;
		stream->has_failed = false;
		stream->clocks_run = false;
		stream->lagging = false;
		stream->ctrl = ctrl;
		stream->imm_ah = imm_ah;
		stream->qkey = queue->qkey;
		stream->sent = 0;
		stream->limit = 0;
		stream->oldest = 0;
	}
	stream->drop_en = (route->rx_drop_mask & RTE_BIT64(stream->rx_queue)) != 0;
	stream->knows_marks = route->knows_marks;
	stream->max_pack = (uint16_t)RTE_MIN(
		route->rx_max_pack[stream->rx_queue] * (uint32_t)EFA_PACK_UNIT,
		RTE_MIN((uint32_t)EFA_PACK_MAX_SIZE, txq->qp.hw->attr.max_msg_size));
	stream->max_packed_frame =
		stream->max_pack != 0 ?
			(uint16_t)RTE_MIN((stream->max_pack - efa_pack_index_size(2)) / 2,
					  (uint32_t)route->max_frame) :
			0;
	stream->route_version = route->version;
	return true;
}

/* How much more of its peer's share one stream among several may take. */
static int32_t
efa_tx_stream_part(const struct efa_txq *txq, const struct efa_route *route,
		   const struct efa_tx_stream *stream)
{
	const struct efa_tx_peer *peer = stream->peer;
	int32_t room = (int32_t)txq->share - peer->held;
	int32_t part = ((RESERVE_FRACTION - 1) * room - stream->held) / RESERVE_FRACTION;
	int32_t nb_idle = route->nb_streams -
			  __builtin_popcountll(peer->active | RTE_BIT64(stream->rx_queue));

	/* However many streams hang, each of the others keeps an entry, if the share is not tiny.
	 */
	if (txq->share >= 2u * route->nb_streams)
		part = RTE_MIN(part, room - nb_idle);
	return stream->held == 0 && room > 0 ? RTE_MAX(part, 1) : part;
}

static __rte_noinline int32_t
efa_tx_stream_shared_credit(const struct efa_txq *txq, const struct efa_route *route,
			    const struct efa_tx_stream *stream)
{
	int32_t credit = efa_tx_stream_part(txq, route, stream);
	struct efa_tx_stream *other;

	if (credit <= 0) {
		EFA_FOREACH_ACTIVE(other, stream->peer) {
			efa_tx_stream_settle(other);
			efa_tx_stream_revoke(other);
		}
		credit = efa_tx_stream_part(txq, route, stream);
	}
	/* More would only be taken back by the others. */
	return RTE_MIN(credit, (int32_t)RTE_MAX(txq->share / route->nb_streams, 1u));
}

/* Begin a batch if one is free. Otherwise the present one grows, which only holds the window back.
 */
static __rte_always_inline void
efa_tx_stream_next_batch(const struct efa_txq *txq, struct efa_tx_stream *stream)
{
	for (struct efa_tx_batch *batch = stream->batches;
	     batch != stream->batches + EFA_TX_BATCHES; batch++) {
		if (batch->pending != 0)
			continue;
		stream->batch->closed_at = txq->qp.sq.produced;
		stream->batch = batch;
		batch->first = (uint16_t)stream->sent;
		return;
	}
}

static __rte_noinline bool
efa_tx_stream_reckon(struct efa_txq *txq, const struct efa_route *route,
		     struct efa_tx_stream *stream, uint32_t wanted)
{
	const uint64_t bit = RTE_BIT64(stream->rx_queue);
	int32_t window = route->rx[stream->rx_queue].tx_window;
	struct efa_tx_peer *peer = stream->peer;
	int32_t credit;

	efa_tx_stream_settle(stream);
	efa_tx_stream_revoke(stream);
	if (unlikely(stream->route_version != route->version) &&
	    !efa_tx_stream_bind(txq, route, stream))
		return false;
	if (likely(route->nb_streams == 1 && (peer->active & ~bit) == 0))
		credit = (int32_t)txq->share - peer->held;
	else
		credit = efa_tx_stream_shared_credit(txq, route, stream);
	credit = RTE_MIN(credit, window - (uint16_t)(stream->sent - stream->oldest));
	/* The window moves on a batch at a time, so several must fit in it. */
	credit = RTE_MIN(credit, RTE_MAX((int32_t)wanted, window / (EFA_TX_BATCHES - 1)));
	if (credit <= 0)
		return false;

	if (unlikely(stream->after_gap) && stream->knows_marks) {
		stream->marked = true;
		stream->imm_ah |= EFA_IMM_AFTER_GAP;
		credit = 1;
	}
	efa_tx_stream_next_batch(txq, stream);
	stream->limit = stream->sent + credit;
	stream->held += credit;
	peer->held += credit;
	peer->active |= bit;
	if (unlikely(peer->blocked_at != 0))
		efa_tx_peer_note_blocking(peer, false);
	if (unlikely(!peer->listed)) {
		EFA_STORE(&peer->listed, true);
		peer->next = txq->active_peers;
		txq->active_peers = peer;
	}
	return true;
}

/* The usual case, with a small share: all has completed, so the same credit can be used again. */
bool
efa_tx_stream_advance(struct efa_txq *txq, const struct efa_route *route,
		      struct efa_tx_stream *stream, uint32_t wanted)
{
	uint32_t pending = 0;

	for (unsigned int i = 0; i < EFA_TX_BATCHES; i++)
		pending |= stream->batches[i].pending;
	if (pending != 0 || stream->held != txq->share || stream->limit != stream->sent ||
	    stream->marked || stream->after_gap || stream->route_version != route->version ||
	    stream->peer->blocked_at != 0 ||
	    stream->held > route->rx[stream->rx_queue].tx_window / (EFA_TX_BATCHES - 1))
		return efa_tx_stream_reckon(txq, route, stream, wanted);
	efa_stat_add(&stream->peer->completed, stream->held);
	stream->oldest = (uint16_t)stream->sent;
	stream->batch->first = stream->oldest;
	stream->limit += stream->held;
	return true;
}

void
efa_tx_stream_overdraw(struct efa_txq *txq, const struct efa_route *route,
		       struct efa_tx_stream *stream)
{
	if (efa_tx_stream_advance(txq, route, stream, 1))
		return;
	/* A peer that is full has messages in flight, so it is listed. */
	stream->limit++;
	stream->held++;
	stream->peer->held++;
	stream->peer->active |= RTE_BIT64(stream->rx_queue);
}

bool
efa_tx_stream_takes(const struct efa_txq *txq, const struct efa_route *route,
		    struct efa_tx_stream *stream, uint32_t count)
{
	const uint32_t credit = stream->limit - stream->sent;
	int32_t more;

	if (credit >= count || efa_tx_stream_settle(stream) == 0)
		return true;
	more = route->nb_streams == 1 ? (int32_t)txq->share - stream->peer->held :
					efa_tx_stream_part(txq, route, stream);
	return (int32_t)(count - credit) <= more &&
	       (uint16_t)(stream->sent - stream->oldest) + count <=
		       route->rx[stream->rx_queue].tx_window;
}

bool
efa_tx_stream_is_overtaken(const struct efa_txq *txq, const struct efa_tx_stream *stream)
{
	for (const struct efa_tx_batch *batch = stream->batches;
	     batch != stream->batches + EFA_TX_BATCHES; batch++) {
		int32_t lead = (int32_t)(txq->qp.sq.produced - batch->closed_at);

		if (batch->pending == 0 || batch->first != stream->oldest || batch == stream->batch)
			continue;
		/* Of what was posted since, leave out its own messages, and what is still in
		 * flight. */
		lead -= (uint16_t)(stream->sent - stream->oldest) +
			(int32_t)(txq->nb_used - stream->held);
		return lead >= (int32_t)RTE_MAX(MIN_OVERTAKE, txq->depth / 4u);
	}
	return false;
}

static void
efa_tx_count_lost(struct efa_txq *txq, struct efa_tx_peer *peer, uint32_t nb_frames)
{
	/* These pair with efa_losses_collect_drops(). */
	EFA_STORE_RELEASE(&peer->lost, peer->lost + nb_frames);
	EFA_STORE_RELEASE(&txq->lost, txq->lost + nb_frames);
}

void
efa_tx_stream_lose(struct efa_txq *txq, struct efa_tx_stream *stream, uint32_t nb_frames)
{
	/* Before a stream's first frame there is nothing for a gap to interrupt. */
	if (stream == NULL || !stream->knows_marks || (stream->sent == 0 && !stream->has_sent))
		return;
	efa_tx_stream_revoke(stream);
	stream->after_gap = true;
	efa_tx_count_lost(txq, stream->peer, nb_frames);
}

/* One that finds no room is told as dropped frames are: by their number alone. */
static void
efa_tx_put_loss(struct efa_txq *txq)
{
	if (!efa_loss_ring_put(&txq->losses, &txq->loss))
		efa_tx_count_lost(txq, txq->loss_peer, txq->loss.nb_frames);
}

void
efa_tx_report_loss(struct efa_txq *txq)
{
	if (txq->loss.nb_messages == 0)
		return;
	efa_tx_put_loss(txq);
	txq->loss.nb_messages = 0;
	/* A system call, but one that never blocks. The peer's frames wait until it has heard. */
	eventfd_write(efa_tx_wake_fds[txq->port_id], 1);
}

void
efa_tx_stream_fail(struct efa_txq *txq, uint16_t id, uint32_t nb_frames)
{
	struct efa_tx_stream *stream = efa_tx_batch_stream(txq->batches[id]);
	uint16_t seq = (uint16_t)(txq->imms[id] >> EFA_SEQ_SHIFT);
	const struct efa_loss loss = {
		.qkey = stream->qkey,
		.imm = txq->imms[id] & ~EFA_IMM_MARKS,
		.nb_frames = nb_frames,
		.nb_messages = 1,
		.peer_id = stream->peer->peer_id,
		.rx_queue = stream->rx_queue,
	};

	efa_stat_add(&stream->peer->errors, loss.nb_frames);
	if (!stream->knows_marks)
		return;
	if ((uint16_t)(seq + 1) == (uint16_t)stream->sent) {
		stream->has_failed = true;
		stream->failed_up_to = (uint16_t)stream->sent;
	}
	if (txq->loss.nb_messages != 0 && efa_loss_merge(&txq->loss, &loss))
		return;
	if (txq->loss.nb_messages != 0)
		efa_tx_put_loss(txq);
	txq->loss = loss;
	txq->loss_peer = stream->peer;
}

void
efa_tx_peer_note_blocking(struct efa_tx_peer *peer, bool blocking)
{
	uint64_t now = rte_get_timer_cycles();

	if (peer->blocked_at != 0)
		efa_stat_add(&peer->blocked_cycles,
			     RTE_MIN(now - peer->blocked_at,
				     rte_get_timer_hz() / MS_PER_S * MAX_RETRY_MS));
	peer->blocked_at = blocking ? now : 0;
}

/* Returns whether the stream has been idle since the last time. */
static bool
efa_tx_stream_run_clocks(struct efa_tx_stream *stream, uint32_t now_ms)
{
	uint32_t in_flight = efa_tx_stream_settle(stream);
	uint16_t completed = (uint16_t)(stream->sent - in_flight);
	bool moved = completed != stream->completed_seen;

	if (!stream->clocks_run || moved)
		stream->completed_ms = now_ms;
	if (!stream->clocks_run || stream->oldest != stream->oldest_seen)
		stream->oldest_ms = now_ms;
	stream->completed_seen = completed;
	stream->oldest_seen = stream->oldest;
	stream->clocks_run = in_flight != 0;
	return in_flight == 0 && !moved;
}

static enum efa_peer_health
efa_tx_peer_sweep(const struct efa_txq *txq, struct efa_tx_peer *peer, bool revoke)
{
	struct efa_tx_stream *stream;
	bool hung = false;

	peer->behind = false;
	peer->silent = false;
	EFA_FOREACH_ACTIVE(stream, peer) {
		if (efa_tx_stream_run_clocks(stream, txq->swept_ms) || revoke)
			efa_tx_stream_revoke(stream);
		if (!stream->clocks_run)
			continue;
		peer->behind |= txq->swept_ms - stream->oldest_ms >= EFA_TX_LAG_MS;
		if (txq->swept_ms - stream->completed_ms < txq->stall_timeout_ms)
			continue;
		peer->silent = true;
		/* A queue that has asked for drops may be left unread, at no cost to the others. */
		hung |= !stream->drop_en;
	}
	if (hung && !txq->waits_for_ever)
		return EFA_PEER_STALLED;
	if (hung && (peer->blocked_at != 0 || peer->health != EFA_PEER_HEALTHY))
		return EFA_PEER_BLOCKING;
	return EFA_PEER_HEALTHY;
}

void
efa_tx_sweep(struct efa_txq *txq, bool revoke)
{
	struct efa_tx_peer **link = &txq->active_peers;
	bool all_healthy = true;

	txq->swept_ms = efa_lcore_ms();
	while (*link != NULL) {
		struct efa_tx_peer *peer = *link;

		EFA_STORE(&peer->health, (uint8_t)efa_tx_peer_sweep(txq, peer, revoke));
		all_healthy &= peer->health == EFA_PEER_HEALTHY;
		if (peer->active != 0) {
			link = &peer->next;
			continue;
		}
		*link = peer->next;
		/* Pairs with efa_peer_tx_is_idle(): the peer may be freed after this. */
		EFA_STORE_RELEASE(&peer->listed, false);
	}
	EFA_STORE(&txq->has_unhealthy_peer, !all_healthy);
}
