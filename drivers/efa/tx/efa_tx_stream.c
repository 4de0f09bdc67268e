/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* What happens to a stream: its grants, its credit, failed sends, and dropped frames. */

#include <rte_bitops.h>
#include <rte_cycles.h>

#include "common/efa_log.h"
#include "common/efa_time.h"
#include "efa_tx.h"

#define FIRST_PAUSE_MS 1
#define MAX_PAUSE_MS 10
/* With fewer buffers, packs of large frames would keep fewer in flight than the descriptors do. */
#define MIN_BUFFERS_FOR_LARGE_FRAMES 32

void
efa_tx_take_credit(struct efa_txq *txq, struct efa_tx_stream *stream, uint64_t credit)
{
	const uint32_t taken = efa_credit_taken(credit, stream->sent);
	const uint32_t limit = efa_credit_limit(credit, stream->sent);

	if (stream->verdict != EFA_TX_SEND || efa_credit_tag(credit) != stream->tag ||
	    (int32_t)(taken - stream->taken) < 0 || efa_credit_window(credit) > EFA_MAX_WINDOW)
		return;
	stream->taken = taken;
	if ((int32_t)(limit - stream->credit) > 0) {
		stream->credit = limit;
		stream->credited_at = rte_rdtsc();
	}
	efa_tx_stream_update(stream);
	/* It may have more now than an idle stream keeps. */
	efa_tx_make_busy(txq, stream);
	if (stream->nb_queued != 0)
		efa_tx_make_ready(txq, stream);
}

/* The receiver is to hear of so many lost frames, before any further one. */
static void
efa_tx_note_gap(struct efa_tx_stream *stream, uint32_t nb_frames)
{
	/* Before a stream's first frame there is nothing for a gap to interrupt. */
	if (stream->is_raw || (!stream->has_sent && stream->sent == 0 && stream->nb_queued == 0))
		return;
	stream->after_gap = true;
	stream->nb_lost += RTE_MIN(nb_frames, UINT32_MAX - stream->nb_lost);
	efa_tx_stream_update(stream);
}

static void
efa_tx_count_dropped(struct efa_txq *txq, const struct efa_tx_stream *stream, uint32_t nb_frames,
		     enum efa_tx_verdict verdict)
{
	struct efa_tx_stats *stats = txq->stats;
	uint64_t *const counters[] = {
		[EFA_TX_DROP_DEPARTED] = &stats->drop_peer_departed,
		[EFA_TX_DROP_QUEUE_STOPPED] = &stats->drop_queue_stopped,
		[EFA_TX_DROP_TOO_LONG] = &stats->drop_too_long,
		[EFA_TX_DROP_SLOW] = &stats->drop_slow_peer,
		[EFA_TX_DROP_STALLED] = &stats->drop_stalled_peer,
		[EFA_TX_DROP_FAILED] = &stats->drop_failed,
		[EFA_TX_DROP_STOPPED] = &stats->drop_stopped,
	};

	EFA_TX_LOG("queue pair %u: dropped %u frames, for reason %d", txq->qp.qpn, nb_frames,
		   verdict);
	efa_stat_add(counters[verdict], nb_frames);
	if (verdict == EFA_TX_DROP_SLOW || verdict == EFA_TX_DROP_STALLED)
		efa_stat_add(&stream->peer->dropped, nb_frames);
}

void
efa_tx_drop_frames(struct efa_txq *txq, struct efa_tx_stream *stream, uint32_t nb_frames,
		   enum efa_tx_verdict verdict)
{
	efa_tx_count_dropped(txq, stream, nb_frames, verdict);
	if (stream == NULL)
		return;
	efa_tx_note_gap(stream, nb_frames);
	/* A sweep sends the note, if no frame comes to go after it. */
	if (stream->verdict == EFA_TX_SEND)
		efa_tx_make_busy(txq, stream);
}

/* The receiver is to hear that it lacks this message's frames, or those that it told of. */
static void
efa_tx_note_lost_message(const struct efa_tx_message *message)
{
	struct efa_note note;

	memcpy(&note, message->sges, sizeof(note));
	message->stream->has_sent = true;
	if (message->content.nb_sges != 0)
		efa_tx_note_gap(message->stream, message->content.nb_frames);
	else if (note.type != EFA_NOTE_RELEASE)
		efa_tx_note_gap(message->stream, note.value);
}

/* Drop a message that is in no list. It has been taken off the backlog, or out of flight. */
static void
efa_tx_drop_message(struct efa_txq *txq, uint16_t id, enum efa_tx_verdict verdict)
{
	const struct efa_tx_message *message = &txq->messages[id];

	efa_tx_count_dropped(txq, message->stream, message->content.nb_frames, verdict);
	if ((message->content.flags & EFA_TX_IS_ORPHAN) == 0)
		efa_tx_note_lost_message(message);
	txq->counter_errors += message->content.nb_frames;
	efa_tx_release_message(txq, id);
}

/* The same for a message that has been posted. */
static void
efa_tx_drop_posted(struct efa_txq *txq, uint16_t id, enum efa_tx_verdict verdict)
{
	const struct efa_tx_message *message = &txq->messages[id];

	efa_stat_add(&message->stream->peer->errors, message->content.nb_frames);
	txq->nb_in_flight--;
	efa_tx_drop_message(txq, id, verdict);
}

void
efa_tx_drop_backlog(struct efa_txq *txq, struct efa_tx_stream *stream, enum efa_tx_verdict verdict)
{
	if (stream->pack_end != NULL)
		efa_tx_close_pack(txq, stream);
	EFA_STORE(&txq->nb_queued, txq->nb_queued - stream->nb_queued);
	while (stream->nb_queued != 0) {
		const uint16_t id = stream->head;

		stream->head = txq->messages[id].next;
		stream->nb_queued--;
		efa_tx_drop_message(txq, id, verdict);
	}
}

static void
efa_tx_write_note(struct efa_txq *txq, struct efa_tx_message *message, enum efa_note_type type,
		  uint32_t value)
{
	const struct efa_note note = {.type = type, .value = value};

	memset(message->sges, 0, sizeof(message->sges));
	memcpy(message->sges, &note, sizeof(note));
	message->mbuf = NULL;
	message->content = (struct efa_tx_content){.hold = EFA_TX_NONE,
						   .kind = EFA_MESSAGE_PACK << EFA_KIND_SHIFT,
						   .flags = message->content.flags};
	efa_stat_add(&txq->stats->notes, 1);
	efa_stat_add(&txq->stats->header_bytes, sizeof(note));
}

void
efa_tx_queue_note(struct efa_txq *txq, struct efa_tx_stream *stream, enum efa_note_type type,
		  uint32_t value)
{
	efa_tx_write_note(
		txq,
		efa_tx_queue_message(txq, stream, (struct efa_tx_content){.hold = EFA_TX_NONE}),
		type, value);
}

void
efa_tx_queue_gap_note(struct efa_txq *txq, struct efa_tx_stream *stream)
{
	efa_tx_queue_note(txq, stream, EFA_NOTE_GAP, stream->nb_lost);
	stream->after_gap = false;
	stream->nb_lost = 0;
	efa_tx_stream_update(stream);
}

/* Whether the same send would only fail again. */
static bool
efa_tx_is_final(enum efa_status status)
{
	return status == EFA_STATUS_FLUSHED || status == EFA_STATUS_UNSUPPORTED_OP ||
	       status == EFA_STATUS_BAD_LKEY || status == EFA_STATUS_TOO_LONG ||
	       status == EFA_STATUS_REMOTE_TOO_LONG || status == EFA_STATUS_FEATURE_MISMATCH;
}

/* The receiver waits for this message's number, so a note takes its place. */
static void
efa_tx_replace_by_note(struct efa_txq *txq, struct efa_tx_message *message)
{
	const uint32_t nb_frames = message->content.nb_frames;

	efa_tx_count_dropped(txq, message->stream, nb_frames, EFA_TX_DROP_FAILED);
	efa_stat_add(&message->stream->peer->errors, nb_frames);
	txq->counter_errors += nb_frames;
	efa_tx_retire(txq, efa_tx_release_payload(txq, message));
	efa_tx_write_note(txq, message, nb_frames != 0 ? EFA_NOTE_GAP : EFA_NOTE_GAP_IN_FRAME,
			  nb_frames);
}

static void
efa_tx_set_fence(struct efa_txq *txq, struct efa_tx_stream *stream, uint32_t failed_seq)
{
	const uint32_t fence = failed_seq + EFA_TX_FENCE_START;

	if (!stream->has_fence || (int32_t)(fence - stream->fence) < 0)
		stream->fence = fence;
	stream->has_fence = true;
	stream->fence_ends_ms = txq->clock_ms + EFA_TX_FENCE_MS;
	efa_tx_stream_update(stream);
}

void
efa_tx_send_failed(struct efa_txq *txq, uint16_t id, enum efa_status status)
{
	struct efa_tx_message *message = &txq->messages[id];
	struct efa_tx_stream *stream = message->stream;
	bool has_arrived;

	EFA_TX_LOG("queue pair %u: a send failed with status %d", txq->qp.qpn, status);
	efa_stat_add(&txq->stats->failed[status], 1);
	txq->counter_errors -= txq->device_counts;
	if ((message->content.flags & EFA_TX_IS_ORPHAN) != 0) {
		efa_tx_drop_posted(txq, id,
				   stream->verdict != EFA_TX_SEND ? stream->verdict :
								    EFA_TX_DROP_QUEUE_STOPPED);
		return;
	}
	if (stream->is_raw) {
		efa_tx_drop_posted(txq, id, EFA_TX_DROP_FAILED);
		return;
	}
	/* A release counts itself as taken before it is. */
	has_arrived = (int32_t)(stream->taken - message->seq) > (message->content.nb_sges == 0);
	/* If a message has been sent twice, the copy that has arrived may not be this one. */
	if (status != EFA_STATUS_REMOTE_NOT_READY &&
	    (!has_arrived ||
	     ((message->content.flags & EFA_TX_IS_RETRIED) != 0 && stream->has_fence)))
		efa_tx_set_fence(txq, stream, message->seq);
	if (has_arrived) {
		txq->counter_successes += message->content.nb_frames;
		txq->nb_in_flight--;
		efa_tx_release_message(txq, id);
		return;
	}

	if (efa_tx_is_final(status) && message->content.nb_sges != 0)
		efa_tx_replace_by_note(txq, message);
	if (stream->failed == EFA_TX_NONE) {
		stream->pause_ms = (uint16_t)efa_backoff(
			(message->content.flags & EFA_TX_IS_RETRIED) != 0 ? stream->pause_ms : 0,
			FIRST_PAUSE_MS, MAX_PAUSE_MS);
		stream->retry_at_ms = txq->clock_ms + stream->pause_ms;
	}
	stream->nb_retried += (message->content.flags & EFA_TX_IS_RETRIED) == 0;
	stream->has_failed |= status != EFA_STATUS_REMOTE_NOT_READY;
	message->content.flags |= EFA_TX_IS_RETRIED;
	message->next = stream->failed;
	stream->failed = id;
}

/* What is in flight may complete only after the next grant's first frame, which must have the flag.
 */
static void
efa_tx_make_orphans(struct efa_txq *txq, const struct efa_tx_stream *stream)
{
	efa_tx_mark_free_messages(txq);
	for (struct efa_tx_message *message = txq->messages; message != txq->messages + txq->depth;
	     message++) {
		if (message->stream != stream || (message->content.flags & EFA_TX_IS_ORPHAN) != 0)
			continue;
		message->content.flags |= EFA_TX_IS_ORPHAN;
		efa_tx_note_lost_message(message);
	}
}

/* Nothing is sent again under a new grant, so all that has not yet arrived is lost. */
static void
efa_tx_end_grant(struct efa_txq *txq, struct efa_tx_stream *stream, enum efa_tx_verdict verdict)
{
	stream->verdict = (uint8_t)verdict;
	stream->has_sent |= stream->sent != 0;
	efa_tx_drop_backlog(txq, stream, verdict);
	while (stream->failed != EFA_TX_NONE) {
		const uint16_t id = stream->failed;

		stream->failed = txq->messages[id].next;
		efa_tx_drop_posted(txq, id, verdict);
	}
	if (stream->held[EFA_TX_DESCRIPTORS] != 0)
		efa_tx_make_orphans(txq, stream);
	if (txq->job.is_active && txq->job.targets[txq->job.next_target] == stream)
		txq->job.nb_tail_bytes = 0;
	stream->has_fence = false;
	stream->is_stalled = false;
	stream->is_shedding = false;
	stream->was_waiting = false;
	efa_tx_stream_reset_clock(stream);
	efa_tx_set_health(stream, EFA_PEER_HEALTHY);
	efa_tx_stream_update(stream);
}

/* Bring a stream up to date with its route. */
static void
efa_tx_bind(struct efa_txq *txq, const struct efa_route *route, struct efa_tx_stream *stream)
{
	const struct efa_rx_offer *offer = &route->rx[stream->rx_queue];
	const uint16_t tag = efa_route_tag(route, txq->id, stream->rx_queue);
	const bool is_granted = route->raw ? stream->rx_queue == 0 : tag != 0;
	uint32_t max_packed;

	if (stream->verdict == EFA_TX_SEND &&
	    (!is_granted || tag != stream->tag || offer->addr.qkey != stream->qkey))
		efa_tx_end_grant(txq, stream,
				 route->departed ? EFA_TX_DROP_DEPARTED :
						   EFA_TX_DROP_QUEUE_STOPPED);
	if (!is_granted)
		return;
	if (stream->verdict != EFA_TX_SEND) {
		stream->verdict = EFA_TX_SEND;
		stream->is_raw = route->raw;
		stream->tag = tag;
		stream->ctrl = efa_wqe_ctrl(route->raw ? 0 : EFA_WQE_HAS_IMM, offer->addr.qpn, 0);
		stream->imm_ah = (uint64_t)route->ah_handle << EFA_WQE_AH_SHIFT | tag;
		stream->imm_mask = route->raw ? 0 : UINT32_MAX;
		stream->qkey = offer->addr.qkey;
		stream->sent = 0;
		stream->taken = 0;
		stream->credit = route->first_windows[txq->id];
		stream->max_message = RTE_MIN(offer->max_message, route->max_message);
	}
	stream->rx_flags = offer->flags;
	stream->idle_window = offer->idle_window;
	stream->max_frame = route->max_frame;
	max_packed = RTE_MIN((stream->max_message - 3 * EFA_PACK_NUMBER_SIZE) / 2,
			     (uint32_t)stream->max_frame);
	if (txq->nb_buffers < MIN_BUFFERS_FOR_LARGE_FRAMES &&
	    efa_tx_pack_mode(txq) != EFA_PACK_ALWAYS)
		max_packed = RTE_MIN(max_packed, EFA_TX_SMALL_FRAME);
	/* The loop that packs takes any frame of two pieces. */
	if ((offer->flags & EFA_RX_TAKES_PACKS) == 0 || efa_tx_pack_mode(txq) == EFA_PACK_NEVER ||
	    max_packed < 2 * EFA_COPY_PIECE)
		max_packed = 0;
	stream->max_packed = (uint16_t)max_packed;
	efa_tx_stream_update(stream);
	if (stream->nb_queued != 0)
		efa_tx_make_ready(txq, stream);
	if (stream->after_gap || efa_tx_stream_has_excess(stream))
		efa_tx_make_busy(txq, stream);
}

void
efa_tx_update_streams(struct efa_txq *txq)
{
	const uint32_t settings = EFA_LOAD(&txq->settings);
	const bool binds_all = settings != txq->settings_seen || txq->routes == NULL;
	const struct efa_routes *routes;

	txq->settings_seen = settings;
	if (efa_table_update_pending(&txq->route_table)) {
		const struct efa_routes_version *version = efa_table_take(&txq->route_table);

		txq->routes = version->routes;
		txq->has_unflagged_departures = txq->routes->nb_routes != txq->routes->nb_up;
	} else if (!binds_all || txq->routes == NULL) {
		return;
	}
	routes = txq->routes;
	txq->sole = routes->nb_routes == 1 && routes->nb_up == 1 ? routes->routes[0] : NULL;
	txq->only = txq->sole != NULL ? txq->sole->only[txq->id] : NULL;
	txq->has_several_peers = routes->nb_up > 1;
	txq->routes_serial++;

	for (uint32_t i = 0; i < routes->nb_routes; i++) {
		const struct efa_route *route = routes->routes[i];
		struct efa_tx_peer *peer = route->peers[txq->id];

		if (peer == NULL)
			continue;
		peer->routes_serial = txq->routes_serial;
		if (peer->route_version == route->version && !binds_all)
			continue;
		peer->route_version = route->version;
		peer->has_several_streams = route->rss.types != 0;
		peer->drops = route->drops;
		for (unsigned int rx = 0; rx < EFA_MAX_RX_QUEUES; rx++)
			if (efa_tx_peer_stream(peer, rx) != NULL)
				efa_tx_bind(txq, route, efa_tx_peer_stream(peer, rx));
	}
	/* A peer may leave the table without a route that says that it has departed. */
	for (struct efa_tx_stream *stream = txq->busy; stream != NULL; stream = stream->next_busy)
		if (stream->peer->routes_serial != txq->routes_serial &&
		    stream->verdict == EFA_TX_SEND)
			efa_tx_end_grant(txq, stream, EFA_TX_DROP_DEPARTED);
}

void
efa_tx_abandon(struct efa_txq *txq)
{
	efa_tx_reap(txq);
	efa_tx_job_abandon(txq);
	for (struct efa_tx_stream *stream = txq->busy; stream != NULL; stream = stream->next_busy)
		efa_tx_end_grant(txq, stream, EFA_TX_DROP_STOPPED);
	efa_tx_mark_free_messages(txq);
	for (uint16_t id = 0; id < txq->depth; id++)
		if (txq->messages[id].stream != NULL)
			efa_tx_drop_posted(txq, id, EFA_TX_DROP_STOPPED);
	efa_counter_count(txq->counter, txq->counter_successes, txq->counter_errors);
	for (; txq->ready != NULL; txq->ready = txq->ready->next_ready)
		txq->ready->is_ready = false;
	while (txq->busy != NULL)
		efa_tx_unlink_busy(&txq->busy);
}
