/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * What time makes due for a Tx queue's streams, and the one clock that says whether a receiver has
 * stalled. A stream that waits asks the receiver's control thread how the reading has gone, and
 * only what it learns so moves the clock. So neither a slow reader nor a slow path runs it out.
 */

#include <sys/eventfd.h>

#include <rte_bitops.h>
#include <rte_cycles.h>

#include "efa_tx.h"

/* Sweeps are more frequent while any stream waits. A longer time means that we were paused. */
#define MAX_STEP_MS 50u
#define FIRST_ASK_MS 2u
#define ASKS_PER_TIMEOUT 16u
#define MAX_ASK_INTERVAL_MS 200u
/* A stream that waits while so many answers come is not waiting for the path. */
#define MIN_ANSWERS 8u

void
efa_tx_set_health(struct efa_tx_stream *stream, enum efa_peer_health health)
{
	struct efa_tx_peer *peer = stream->peer;
	uint8_t *counts = peer->nb_streams_by_health;

	if (stream->health == health)
		return;
	counts[stream->health]--;
	counts[health]++;
	stream->health = (uint8_t)health;
	EFA_STORE(&peer->health, counts[EFA_PEER_STALLED] != 0	? EFA_PEER_STALLED :
				 counts[EFA_PEER_BLOCKING] != 0 ? EFA_PEER_BLOCKING :
								  EFA_PEER_HEALTHY);
}

static bool
efa_tx_may_drop(const struct efa_tx_stream *stream)
{
	return stream->peer->drops || (stream->rx_flags & EFA_RX_DROP_EN) != 0;
}

static bool
efa_tx_lacks_credit(const struct efa_tx_stream *stream)
{
	return (int32_t)(stream->credit - stream->sent) <= 0 && !stream->is_raw;
}

/* A queue that has asked for drops may be left unread, and that says nothing of its port. */
static enum efa_tx_verdict
efa_tx_stall_verdict(const struct efa_tx_stream *stream)
{
	return (stream->rx_flags & EFA_RX_DROP_EN) != 0 ? EFA_TX_DROP_SLOW : EFA_TX_DROP_STALLED;
}

static bool
efa_tx_is_recent(const struct efa_txq *txq, uint64_t at, uint64_t now)
{
	return now - at < txq->cycles_per_ms * EFA_TX_MAX_RETRY_MS;
}

/* A sole peer is waited for, unless a setting says otherwise. */
static bool
efa_tx_may_stall(const struct efa_txq *txq, const struct efa_tx_stream *stream)
{
	return stream->stuck_ms >= txq->stall_timeout_ms &&
	       (txq->has_several_peers || efa_tx_may_drop(stream));
}

static void
efa_tx_set_stalled(struct efa_txq *txq, struct efa_tx_stream *stream, bool is_stalled)
{
	if (is_stalled == stream->is_stalled)
		return;
	if (is_stalled)
		efa_tx_drop_backlog(txq, stream, efa_tx_stall_verdict(stream));
	stream->is_stalled = is_stalled;
	efa_tx_stream_update(stream);
}

/* Whether the peer holds some of the resource, and only in streams that have stalled. */
static bool
efa_tx_share_is_stalled(const struct efa_tx_peer *peer, enum efa_tx_resource resource)
{
	for (unsigned int rx = 0; rx < EFA_MAX_RX_QUEUES; rx++) {
		const struct efa_tx_stream *stream = efa_tx_peer_stream(peer, rx);

		if (stream != NULL && stream->held[resource] != 0 && !stream->is_stalled)
			return false;
	}
	return peer->held[resource] != 0;
}

enum efa_tx_verdict
efa_tx_judge_full(struct efa_txq *txq, struct efa_tx_stream *stream, enum efa_tx_resource resource)
{
	struct efa_tx_peer *peer = stream->peer;
	const uint64_t now = rte_rdtsc();

	if (efa_tx_may_stall(txq, stream))
		efa_tx_set_stalled(txq, stream, true);
	/* Sends cannot be taken back from the device, so stalled peers may keep all that there is.
	 */
	if (stream->is_stalled || stream->is_shedding ||
	    (txq->nb_free[resource] == 0 && txq->only_stalled_hold[resource]))
		return efa_tx_stall_verdict(stream);
	if (stream->held[resource] == 0 && txq->nb_free[resource] != 0 &&
	    efa_tx_share_is_stalled(peer, resource))
		return efa_tx_stall_verdict(stream);
	txq->refused_at = now;
	/* A device that is behind only makes the burst short. */
	if (efa_tx_may_drop(stream) && efa_tx_lacks_credit(stream) &&
	    efa_tx_stream_in_flight(stream) == 0 && stream->creditless_ms >= EFA_TX_LAG_MS)
		return EFA_TX_DROP_SLOW;

	if (peer->frames == peer->frames_at_refusal && efa_tx_is_recent(txq, peer->refused_at, now))
		efa_stat_add(&peer->blocked_cycles, now - peer->refused_at);
	else
		EFA_STORE(&peer->refused_since, now);
	EFA_STORE(&peer->refused_at, now);
	peer->frames_at_refusal = peer->frames;
	return EFA_TX_WAIT;
}

/* The next ask is timed so that a stall is found when the timeout ends. */
static void
efa_tx_set_clock(const struct efa_txq *txq, struct efa_tx_stream *stream, uint32_t stuck_ms)
{
	stream->stuck_ms = stuck_ms;
	if (stuck_ms < txq->stall_timeout_ms)
		stream->ask_at_ms = RTE_MIN(stream->ask_at_ms,
					    stream->quiet_ms + txq->stall_timeout_ms - stuck_ms);
}

/* Whether its sends have done nothing but fail for so long, while the peer has answered. */
static bool
efa_tx_keeps_failing(const struct efa_tx_stream *stream, uint32_t ms)
{
	return stream->nb_failed_rounds >= MIN_ANSWERS && stream->quiet_ms >= ms;
}

/* For how long the receiver has taken nothing, by this answer. */
static uint32_t
efa_tx_judge_answer(const struct efa_txq *txq, const struct efa_tx_stream *stream,
		    const struct efa_answer *answer)
{
	const uint32_t limit = efa_credit_limit(answer->credit, stream->sent);
	const uint32_t waited_ms = RTE_MIN(stream->quiet_ms - stream->answered_at_ms,
					   txq->stall_timeout_ms / MIN_ANSWERS);

	/* Sends that fail say nothing of the reading, so they get as long as a partition does. */
	if (efa_tx_keeps_failing(stream, txq->peer_timeout_ms))
		return stream->quiet_ms;
	/* Credit that has overtaken an answer shows that the reading has begun again. */
	if (answer->has_unread && (int32_t)(limit - stream->credit) >= 0)
		return answer->idle_ms;
	/* Our sends may hang in the device, or one may have been lost unreported. */
	return stream->has_failed ? 0 : RTE_MIN(stream->stuck_ms + waited_ms, answer->idle_ms);
}

/* Set the clock by the stream's answer. Returns its refused_ms, or 0 if there is no new one. */
static uint32_t
efa_tx_take_answer(struct efa_txq *txq, struct efa_tx_stream *stream)
{
	struct efa_answer answer;

	if (!EFA_LOAD_ACQUIRE(&stream->has_answer))
		return 0;
	answer = stream->answer;
	EFA_STORE_RELEASE(&stream->has_answer, false);
	if (efa_credit_tag(answer.credit) != stream->tag)
		return 0;
	efa_tx_take_credit(txq, stream, answer.credit);
	stream->nb_failed_rounds += stream->has_failed;
	efa_tx_set_clock(txq, stream, efa_tx_judge_answer(txq, stream, &answer));
	stream->answered_at_ms = stream->quiet_ms;
	/* The pause before a resend is no hang. */
	stream->has_failed &= stream->failed != EFA_TX_NONE;
	return answer.refused_ms;
}

/* On a busy host a control thread may be late, while credit shows that the reading goes on. */
static void
efa_tx_take_pause(const struct efa_txq *txq, struct efa_tx_stream *stream)
{
	uint64_t paused_ms;

	if (EFA_LOAD(&stream->paused_ms) == 0)
		return;
	paused_ms = EFA_EXCHANGE(&stream->paused_ms, 0);
	paused_ms = RTE_MIN(paused_ms, (rte_rdtsc() - stream->credited_at) / txq->cycles_per_ms);
	if (paused_ms > stream->stuck_ms)
		efa_tx_set_clock(txq, stream, (uint32_t)paused_ms);
}

static void
efa_tx_ask(struct efa_txq *txq, struct efa_tx_stream *stream)
{
	const uint32_t max_interval_ms =
		RTE_MIN(RTE_MAX(txq->stall_timeout_ms / ASKS_PER_TIMEOUT, 1u), MAX_ASK_INTERVAL_MS);

	/* With credit in hand, only the clock needs an answer. */
	if (stream->quiet_ms < stream->ask_at_ms ||
	    (!efa_tx_lacks_credit(stream) && stream->quiet_ms < max_interval_ms))
		return;
	stream->ask_at_ms = stream->quiet_ms + RTE_MIN(stream->quiet_ms, max_interval_ms);
	EFA_ATOMIC_OR(&stream->peer->asks, RTE_BIT64(stream->rx_queue));
	if (!EFA_EXCHANGE(&txq->has_asks, true))
		eventfd_write(efa_tx_wake_fds[txq->port_id], 1);
}

/* Run the stream's clocks, and act on them. Returns whether it has moved since the last sweep. */
static bool
efa_tx_run_clocks(struct efa_txq *txq, struct efa_tx_stream *stream, uint32_t step_ms, uint64_t now)
{
	const struct efa_tx_peer *peer = stream->peer;
	const uint32_t in_flight = efa_tx_stream_in_flight(stream);
	const bool is_refusing = efa_tx_is_recent(txq, peer->refused_at, now);
	bool has_moved, is_waiting, is_overdue, is_stalled;
	uint32_t progress, refused_ms;

	refused_ms = efa_tx_take_answer(txq, stream);
	efa_tx_take_pause(txq, stream);
	progress = stream->sent - in_flight + stream->credit;
	has_moved = progress != stream->progress;
	is_waiting = in_flight != 0 || (efa_tx_lacks_credit(stream) &&
					(stream->nb_queued != 0 || stream->is_stalled));
	stream->creditless_ms =
		efa_tx_lacks_credit(stream) && stream->credit == stream->credit_seen ?
			stream->creditless_ms + step_ms :
			0;
	stream->credit_seen = stream->credit;
	stream->progress = progress;
	if (has_moved || !is_waiting || !stream->was_waiting) {
		efa_tx_stream_reset_clock(stream);
		stream->ask_at_ms = FIRST_ASK_MS;
	} else {
		stream->quiet_ms += RTE_MIN(step_ms, INT32_MAX - stream->quiet_ms);
		/* A raw peer has nobody to ask. */
		if (stream->is_raw)
			stream->stuck_ms = stream->quiet_ms;
		else
			efa_tx_ask(txq, stream);
	}
	stream->was_waiting = is_waiting;

	/* A peer that does not read costs nobody anything, until the queue has to refuse frames. */
	is_overdue = stream->stuck_ms >= txq->stall_timeout_ms;
	is_stalled = efa_tx_may_stall(txq, stream) &&
		     (stream->is_stalled || efa_tx_is_recent(txq, txq->refused_at, now));
	efa_tx_set_stalled(txq, stream, is_stalled);

	/* Each of two programs may be retrying its burst, and so never read what the other sends.
	 */
	if (is_overdue && is_refusing && refused_ms >= txq->stall_timeout_ms &&
	    now - peer->refused_since >= txq->stall_timeout_ms * txq->cycles_per_ms)
		stream->is_shedding = true;
	stream->is_shedding &= stream->nb_queued != 0;

	if ((is_stalled || stream->is_shedding) &&
	    efa_tx_stall_verdict(stream) == EFA_TX_DROP_STALLED)
		efa_tx_set_health(stream, EFA_PEER_STALLED);
	else if (is_overdue && !is_stalled && (is_refusing || stream->health != EFA_PEER_HEALTHY))
		efa_tx_set_health(stream, EFA_PEER_BLOCKING);
	else
		efa_tx_set_health(stream, EFA_PEER_HEALTHY);
	return has_moved;
}

/* See to a stream that has a grant. Returns whether it needs further sweeps. */
static bool
efa_tx_sweep_stream(struct efa_txq *txq, struct efa_tx_stream *stream, uint32_t step_ms,
		    uint64_t now)
{
	const bool has_moved = efa_tx_run_clocks(txq, stream, step_ms, now);
	const bool may_queue = !txq->job.is_active && txq->nb_free[EFA_TX_DESCRIPTORS] != 0;
	/* A counter would show a lone note as a frame, so that waits for the next frame. */
	const bool owes_note = stream->after_gap && (stream->rx_flags & EFA_RX_IS_COUNTED) == 0;
	const bool has_excess =
		efa_tx_stream_has_excess(stream) && (txq->settings_seen & EFA_TX_IS_COUNTED) == 0;

	if (stream->failed != EFA_TX_NONE && (int32_t)(txq->clock_ms - stream->retry_at_ms) >= 0)
		efa_tx_resend(txq, stream);
	/* A message that has been sent again may wait in the device for any time. */
	if (stream->has_fence && stream->nb_retried == 0) {
		stream->has_fence = (int32_t)(txq->clock_ms - stream->fence_ends_ms) < 0;
		stream->fence += step_ms * EFA_TX_FENCE_PER_MS;
		efa_tx_stream_update(stream);
		efa_tx_make_ready(txq, stream);
	}

	if (owes_note && may_queue && !stream->is_stalled &&
	    efa_tx_stream_spare_credit(stream) > 0) {
		efa_tx_queue_gap_note(txq, stream);
	} else if (has_excess && may_queue && !has_moved && step_ms != 0 &&
		   stream->held[EFA_TX_DESCRIPTORS] == 0 && stream->limit != stream->sent) {
		efa_tx_queue_note(txq, stream, EFA_NOTE_RELEASE, stream->idle_window);
		/* Credit that the receiver gave before it had this note no longer holds. */
		stream->taken = stream->sent + 1;
		stream->credit = stream->taken + stream->idle_window;
		efa_tx_stream_update(stream);
	}
	return has_moved || has_excess || stream->is_stalled || stream->has_fence ||
	       (owes_note && !efa_tx_lacks_credit(stream));
}

void
efa_tx_sweep(struct efa_txq *txq)
{
	const uint64_t now = rte_rdtsc();
	const uint64_t elapsed_ms =
		now > txq->swept_at ? (now - txq->swept_at) / txq->cycles_per_ms : 0;
	const uint32_t step_ms = (uint32_t)RTE_MIN(elapsed_ms, (uint64_t)MAX_STEP_MS);
	bool healthy_holds[EFA_TX_NB_RESOURCES] = {false},
	     stalled_holds[EFA_TX_NB_RESOURCES] = {false};
	struct efa_tx_stream **link = &txq->busy;
	bool has_unhealthy_peer = false;
	uint32_t nb_hung = 0;

	txq->swept_at += elapsed_ms * txq->cycles_per_ms;
	txq->clock_ms += step_ms;
	while (*link != NULL) {
		struct efa_tx_stream *stream = *link;
		const bool needs_sweeps = stream->verdict == EFA_TX_SEND &&
					  efa_tx_sweep_stream(txq, stream, step_ms, now);

		for (int resource = 0; resource < EFA_TX_NB_RESOURCES; resource++)
			(stream->is_stalled ? stalled_holds : healthy_holds)[resource] |=
				stream->held[resource] != 0;
		/* What a hung peer keeps in flight says nothing of the device. */
		if (stream->quiet_ms >= EFA_TX_LAG_MS || stream->verdict != EFA_TX_SEND)
			nb_hung += efa_tx_stream_in_flight(stream);
		has_unhealthy_peer |= stream->health != EFA_PEER_HEALTHY;
		if (needs_sweeps || stream->held[EFA_TX_DESCRIPTORS] != 0 || stream->is_ready ||
		    txq->job.is_active)
			link = &stream->next_busy;
		else
			efa_tx_unlink_busy(link);
	}
	for (int resource = 0; resource < EFA_TX_NB_RESOURCES; resource++)
		txq->only_stalled_hold[resource] =
			stalled_holds[resource] && !healthy_holds[resource];
	txq->behind_at = EFA_TX_BEHIND + nb_hung;
	EFA_STORE(&txq->has_unhealthy_peer, has_unhealthy_peer);
}

bool
efa_tx_is_draining(const struct efa_txq *txq, uint32_t max_ms)
{
	for (const struct efa_tx_stream *stream = txq->busy; stream != NULL;
	     stream = stream->next_busy)
		if (stream->held[EFA_TX_DESCRIPTORS] != 0 && stream->verdict == EFA_TX_SEND &&
		    stream->stuck_ms < RTE_MIN(txq->stall_timeout_ms, max_ms) &&
		    !efa_tx_keeps_failing(stream, max_ms) &&
		    stream->quiet_ms - stream->answered_at_ms < max_ms)
			return true;
	return false;
}
