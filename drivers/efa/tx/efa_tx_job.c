/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Appending a frame of any kind: floods, fragments, TSO, and every reason to wait or to drop. */

#include "common/efa_time.h"
#include "efa_tx.h"

/* The peers that a frame goes to. */
struct efa_tx_targets {
	struct efa_route *const *routes;
	uint32_t nb_routes;
	bool is_flood;
};

/* A peer that comes back has missed this flood. */
static void
efa_tx_flag_departed(struct efa_txq *txq)
{
	const struct efa_routes *routes = txq->routes;

	txq->has_unflagged_departures = false;
	for (uint32_t i = routes->nb_up; i < routes->nb_routes; i++) {
		const struct efa_route *route = routes->routes[i];

		for (unsigned int rx = 0; rx < route->nb_rx_queues && route->peers[txq->id] != NULL;
		     rx++)
			efa_tx_drop_frames(txq, efa_tx_peer_stream(route->peers[txq->id], rx), 0,
					   EFA_TX_DROP_DEPARTED);
	}
}

/* The peers that are up and take a flood to this MAC. They may be listed in `takers`. */
static struct efa_tx_targets
efa_tx_find_takers(const struct efa_routes *routes, uint64_t mac, struct efa_route **takers)
{
	uint32_t count = 0;

	if (!routes->has_filters)
		return (struct efa_tx_targets){routes->routes, routes->nb_up, true};
	for (uint32_t i = 0; i < routes->nb_up; i++)
		if (efa_flood_passes(&routes->routes[i]->floods, mac))
			takers[count++] = routes->routes[i];
	return (struct efa_tx_targets){takers, count, true};
}

static bool
efa_tx_have_same_takers(const struct efa_routes *routes, uint64_t mac, uint64_t other)
{
	for (uint32_t i = 0; i < routes->nb_up && mac != other; i++)
		if (efa_flood_passes(&routes->routes[i]->floods, mac) !=
		    efa_flood_passes(&routes->routes[i]->floods, other))
			return false;
	return true;
}

/* The peer that has the frame's destination MAC, or else all that would take it. */
static struct efa_tx_targets
efa_tx_find_targets(struct efa_txq *txq, const struct rte_mbuf *pkt, struct efa_route **takers)
{
	const struct efa_routes *routes = txq->routes;
	struct efa_route *const *route;

	/* The frame may lie where the CPU cannot read. */
	if (txq->sole != NULL)
		return (struct efa_tx_targets){routes->routes, 1, false};
	route = efa_routes_look_up(routes, efa_frame_destination(pkt), pkt);
	/* Another peer may have taken over the MAC of one that has left. */
	if (*route != NULL && (*route)->departed)
		route = efa_routes_find_learnt(routes, efa_frame_destination(pkt), pkt, route);
	if (*route != NULL)
		return (struct efa_tx_targets){route, 1, false};
	if (unlikely(txq->has_unflagged_departures))
		efa_tx_flag_departed(txq);
	return efa_tx_find_takers(routes, efa_frame_destination(pkt), takers);
}

/* VLAN tags do not count against the MTU, and each segment has the tags that the frame has. */
static bool
efa_tx_fits(const struct efa_route *route, const struct efa_tx_source *source)
{
	const uint32_t length = efa_tx_source_length(source);
	struct rte_mbuf segment;

	if (length <= route->max_frame)
		return true;
	segment = *source->pkt;
	segment.pkt_len = length - source->request.tag_size;
	return length <= route->max_vlan_frame &&
	       efa_frame_fits(&segment, route->max_frame, route->max_vlan_frame);
}

/* A stream that holds nothing may take a frame that is larger than its share. */
static bool
efa_tx_has_share_for(const struct efa_txq *txq, const struct efa_tx_stream *stream,
		     enum efa_tx_resource resource, const struct efa_tx_source *source)
{
	const uint32_t wanted = stream->held[resource] != 0 ? source->nb_segments : 1;

	return efa_tx_allowance(txq, stream, resource, wanted) == wanted;
}

/* Find the frame's stream to one peer, which may be NULL, and say whether it can take the frame. */
static enum efa_tx_verdict
efa_tx_judge(struct efa_txq *txq, const struct efa_route *route, const struct efa_tx_source *source,
	     bool is_flood, bool must_copy, struct efa_tx_stream **found)
{
	const unsigned int rx = efa_route_pick_rx_queue(route, txq->id, source->pkt);
	struct efa_tx_stream *stream = NULL;

	if (route->peers[txq->id] != NULL)
		stream = efa_tx_peer_stream(route->peers[txq->id], rx);
	*found = stream;
	if (route->departed)
		return EFA_TX_DROP_DEPARTED;
	if (stream == NULL || stream->verdict != EFA_TX_SEND) {
		/* A flood does not wait for a port that may take its time to start. */
		const bool is_expected =
			route->rx[rx].addr.qkey != 0 || (route->starting && !is_flood);

		return is_expected && (int32_t)(route->grant_deadline_ms - efa_lcore_ms()) > 0 ?
			       EFA_TX_WAIT :
			       EFA_TX_DROP_QUEUE_STOPPED;
	}
	if (!efa_tx_fits(route, source))
		return EFA_TX_DROP_TOO_LONG;
	if (stream->is_stalled || !efa_tx_has_share_for(txq, stream, EFA_TX_DESCRIPTORS, source))
		return efa_tx_judge_full(txq, stream, EFA_TX_DESCRIPTORS);
	/* Single frames would only use up the messages that a stream with packs is short of. */
	must_copy |= stream->held[EFA_TX_BUFFERS] != 0 &&
		     efa_tx_source_length(source) <= efa_tx_pack_limit(txq, stream);
	if (must_copy && !efa_tx_has_share_for(txq, stream, EFA_TX_BUFFERS, source))
		return efa_tx_judge_full(txq, stream, EFA_TX_BUFFERS);
	return EFA_TX_SEND;
}

/* So many bytes of a payload, from this offset on. Returns how many buffers they lie in. */
static uint8_t
efa_tx_slice(const struct efa_tx_payload *payload, uint32_t offset, uint32_t size,
	     struct efa_sge *sges)
{
	uint8_t nb_sges = 0;

	sges[1] = (struct efa_sge){0};
	for (const struct efa_sge *sge = payload->sges; size != 0; sge++) {
		const uint32_t length = (uint32_t)sge->length_key;
		const uint32_t skipped = RTE_MIN(offset, length);
		const uint32_t part = RTE_MIN(size, length - skipped);

		if (part != 0)
			sges[nb_sges++] = efa_sge_make(sge->addr + skipped, part,
						       (uint32_t)(sge->length_key >> 32));
		offset -= skipped;
		size -= part;
	}
	return nb_sges;
}

/* Frames that a burst has counted as taken will not reach this stream. */
static void
efa_tx_job_drop(struct efa_txq *txq, struct efa_tx_stream *stream, uint32_t nb_frames,
		enum efa_tx_verdict verdict)
{
	efa_tx_drop_frames(txq, stream, nb_frames, verdict);
	txq->counter_errors += nb_frames;
}

/* Add the payload to a stream's backlog, in fragments if need be. False if it must wait. */
static bool
efa_tx_job_queue(struct efa_txq *txq, struct efa_tx_stream *stream)
{
	struct efa_tx_job *job = &txq->job;
	const struct efa_tx_payload *payload = &job->payload;

	for (;;) {
		const uint32_t left = payload->length - job->nb_tail_bytes;
		struct efa_tx_content content = payload->content;
		enum efa_tx_verdict verdict = stream->verdict;
		struct efa_tx_message *message;
		uint32_t size = left;

		if (verdict == EFA_TX_SEND &&
		    (stream->is_stalled || txq->nb_free[EFA_TX_DESCRIPTORS] == 0))
			verdict = efa_tx_judge_full(txq, stream, EFA_TX_DESCRIPTORS);
		/* The Rx queue has started anew, with smaller messages, since the pack was made. */
		if (verdict == EFA_TX_SEND && content.nb_frames > 1 && left > stream->max_message)
			verdict = EFA_TX_DROP_QUEUE_STOPPED;
		if (verdict == EFA_TX_WAIT)
			return false;
		if (verdict != EFA_TX_SEND) {
			efa_tx_job_drop(txq, stream, content.nb_frames, verdict);
			break;
		}
		if (stream->after_gap) {
			/* The note voids any tails that have gone before it. */
			efa_tx_queue_gap_note(txq, stream);
			job->nb_tail_bytes = 0;
			continue;
		}
		if (left > stream->max_message) {
			size = RTE_MIN(left - stream->max_message, (uint32_t)stream->max_message);
			content.kind = EFA_MESSAGE_TAIL << EFA_KIND_SHIFT;
			content.nb_frames = 0;
		} else if (job->nb_tail_bytes != 0) {
			content.kind = EFA_MESSAGE_HEAD << EFA_KIND_SHIFT;
		}
		message = efa_tx_queue_message(txq, stream, content);
		message->content.nb_sges = efa_tx_slice(payload, left - size, size, message->sges);
		if (size == left)
			break;
		job->nb_tail_bytes += size;
	}
	job->nb_tail_bytes = 0;
	return true;
}

/* Begin a payload in a buffer, which must be free. Returns where its first frame goes. */
static uint8_t *
efa_tx_job_take_buffer(struct efa_txq *txq)
{
	struct efa_tx_payload *payload = &txq->job.payload;

	*payload = (struct efa_tx_payload){.content.hold = efa_tx_take_buffer(txq)};
	txq->holds[payload->content.hold].refs = 1;
	return efa_tx_buffer(txq, payload->content.hold) + EFA_PACK_NUMBER_SIZE;
}

static void
efa_tx_job_finish_pack(struct efa_txq *txq, const uint8_t *end, uint32_t nb_frames)
{
	struct efa_tx_payload *payload = &txq->job.payload;

	efa_tx_finish_pack(txq, end, nb_frames, &payload->sges[0], &payload->content);
	payload->length = (uint32_t)payload->sges[0].length_key;
}

/* Whether a pack that has so many frames up to `end` takes a further one of this length. */
static bool
efa_tx_job_has_room(const struct efa_txq *txq, const uint8_t *end, uint32_t nb_frames,
		    uint32_t length)
{
	return nb_frames < EFA_PACK_MAX_FRAMES &&
	       end + EFA_PACK_NUMBER_SIZE + length <=
		       efa_tx_buffer(txq, txq->job.payload.content.hold) + txq->job.max_pack;
}

/* Make the next payload of the source's next segments. */
static void
efa_tx_job_copy(struct efa_txq *txq)
{
	struct efa_tx_source *source = &txq->job.source;
	uint8_t *end = efa_tx_job_take_buffer(txq);
	uint32_t count = 0;

	do
		end = efa_tx_copy_to_pack(end, source);
	while (efa_tx_job_has_room(txq, end, ++count, efa_tx_source_length(source)) &&
	       source->nb_copied != source->nb_segments);
	efa_tx_job_finish_pack(txq, end, count);
}

/* No buffer is free. Drop the rest for the targets that may not be waited for. False if some are.
 */
static bool
efa_tx_job_give_up(struct efa_txq *txq)
{
	struct efa_tx_job *job = &txq->job;

	for (uint32_t i = 0; i < job->nb_targets;) {
		struct efa_tx_stream *stream = job->targets[i];
		const enum efa_tx_verdict verdict =
			stream->verdict != EFA_TX_SEND ?
				stream->verdict :
				efa_tx_judge_full(txq, stream, EFA_TX_BUFFERS);

		if (verdict == EFA_TX_WAIT) {
			i++;
			continue;
		}
		efa_tx_job_drop(txq, stream, job->source.nb_segments - job->source.nb_copied,
				verdict);
		job->targets[i] = job->targets[--job->nb_targets];
	}
	return job->nb_targets == 0;
}

static void
efa_tx_job_end(struct efa_txq *txq)
{
	if (txq->job.source.pkt != NULL)
		txq->spent[txq->nb_spent++] = txq->job.source.pkt;
	txq->job.is_active = false;
	EFA_STORE(&txq->nb_queued, txq->nb_queued - 1);
}

bool
efa_tx_job_run(struct efa_txq *txq)
{
	struct efa_tx_job *job = &txq->job;
	uint16_t *hold = &job->payload.content.hold;

	while (*hold != EFA_TX_NONE || job->source.nb_copied != job->source.nb_segments) {
		if (*hold == EFA_TX_NONE) {
			if (job->needs_secondary && rte_eal_process_type() == RTE_PROC_PRIMARY)
				return false;
			if (txq->nb_free[EFA_TX_BUFFERS] == 0) {
				if (!efa_tx_job_give_up(txq))
					return false;
				break;
			}
			efa_tx_job_copy(txq);
		}
		for (; job->next_target < job->nb_targets; job->next_target++)
			if (!efa_tx_job_queue(txq, job->targets[job->next_target]))
				return false;
		efa_tx_retire(txq, efa_tx_put_hold(txq, *hold));
		*hold = EFA_TX_NONE;
		job->next_target = 0;
	}
	efa_tx_job_end(txq);
	return true;
}

void
efa_tx_job_abandon(struct efa_txq *txq)
{
	struct efa_tx_job *job = &txq->job;
	const struct efa_tx_content content = job->payload.content;

	if (!job->is_active)
		return;
	for (uint32_t i = 0; i < job->nb_targets; i++)
		efa_tx_job_drop(txq, job->targets[i],
				job->source.nb_segments - job->source.nb_copied +
					(content.hold != EFA_TX_NONE && i >= job->next_target ?
						 content.nb_frames :
						 0),
				EFA_TX_DROP_STOPPED);
	if (content.hold != EFA_TX_NONE)
		efa_tx_retire(txq, efa_tx_put_hold(txq, content.hold));
	efa_tx_job_end(txq);
}

/* Whether a frame is flooded too, to the same Rx queues as the first, and may share its pack. */
static bool
efa_tx_floods_alike(const struct efa_txq *txq, const struct efa_tx_targets *targets,
		    const struct rte_mbuf *first, const struct rte_mbuf *pkt, uint32_t max_length,
		    bool has_rss)
{
	if (pkt->pkt_len > max_length || !efa_tx_is_well_formed(pkt) ||
	    *efa_routes_look_up(txq->routes, efa_frame_destination(pkt), pkt) != NULL)
		return false;
	if (txq->routes->has_filters &&
	    !efa_tx_have_same_takers(txq->routes, efa_frame_destination(first),
				     efa_frame_destination(pkt)))
		return false;
	for (uint32_t i = 0; i < targets->nb_routes && has_rss; i++)
		if (efa_route_pick_rx_queue(targets->routes[i], txq->id, pkt) !=
		    efa_route_pick_rx_queue(targets->routes[i], txq->id, first))
			return false;
	return true;
}

/* Make one payload of a burst's first frames, if several suit. Returns how many, or 0. */
static uint32_t
efa_tx_pack_flood(struct efa_txq *txq, const struct efa_tx_targets *targets,
		  struct rte_mbuf **tx_pkts, uint32_t nb_pkts, uint64_t *bytes)
{
	const struct efa_tx_job *job = &txq->job;
	/* Each message is multiplied, so even two small frames are worth a pack. */
	uint32_t max_length = UINT16_MAX, wanted = EFA_TX_SMALL_FRAME, count = 0;
	struct efa_tx_source source;
	bool has_rss = false;
	uint8_t *end;

	for (uint32_t i = 0; i < targets->nb_routes; i++) {
		max_length = RTE_MIN(max_length, (uint32_t)targets->routes[i]->max_frame);
		has_rss |= targets->routes[i]->rss.types != 0;
	}
	for (uint32_t i = 0; i < job->nb_targets; i++) {
		max_length = RTE_MIN(max_length, (uint32_t)job->targets[i]->max_packed);
		wanted = RTE_MAX(wanted, efa_tx_pack_limit(txq, job->targets[i]));
	}
	max_length = RTE_MIN(max_length, wanted);
	if (txq->nb_free[EFA_TX_BUFFERS] == 0 || tx_pkts[0]->pkt_len > max_length ||
	    !efa_tx_floods_alike(txq, targets, tx_pkts[0], tx_pkts[1], max_length, has_rss))
		return 0;
	for (uint32_t i = 0; i < job->nb_targets; i++)
		if (efa_tx_allowance(txq, job->targets[i], EFA_TX_BUFFERS, 1) == 0)
			return 0;

	end = efa_tx_job_take_buffer(txq);
	*bytes = 0;
	do {
		efa_tx_source_init(&source, tx_pkts[count], NULL);
		end = efa_tx_copy_to_pack(end, &source);
		*bytes += tx_pkts[count]->pkt_len;
		txq->has_chains |= tx_pkts[count]->nb_segs != 1;
	} while (
		++count < nb_pkts &&
		efa_tx_job_has_room(txq, end, count, tx_pkts[count]->pkt_len) &&
		efa_tx_floods_alike(txq, targets, tx_pkts[0], tx_pkts[count], max_length, has_rss));
	efa_tx_job_finish_pack(txq, end, count);
	efa_tx_free_frames(txq, tx_pkts, count);
	return count;
}

/* Give the job its first payload, or its source. Returns how many of the burst's frames that takes.
 */
static uint32_t
efa_tx_job_begin(struct efa_txq *txq, const struct efa_tx_targets *targets,
		 struct rte_mbuf **tx_pkts, uint32_t nb_pkts, bool must_copy, uint32_t *nb_frames)
{
	struct efa_tx_job *job = &txq->job;
	struct efa_tx_source *source = &job->source;
	struct efa_tx_stats *stats = txq->stats;
	struct rte_mbuf *pkt = source->pkt;
	const uint32_t per_segment = source->request.header_size + source->request.tag_size;
	uint64_t bytes = pkt->pkt_len - source->request.header_size +
			 (uint64_t)source->nb_segments * per_segment;
	uint32_t nb_packed = 0;

	job->max_pack = EFA_MAX_MESSAGE;
	for (uint32_t i = 0; i < job->nb_targets; i++) {
		job->max_pack = RTE_MIN(job->max_pack, job->targets[i]->max_packed != 0 ?
							       job->targets[i]->max_message :
							       0u);
		/* So that it is not freed while the job waits. */
		efa_tx_make_busy(txq, job->targets[i]);
	}
	if (targets->is_flood && nb_pkts > 1)
		nb_packed = efa_tx_pack_flood(txq, targets, tx_pkts, nb_pkts, &bytes);
	if (nb_packed != 0) {
		*nb_frames = nb_packed;
		*source = (struct efa_tx_source){0};
	} else if (!must_copy) {
		job->payload.content.hold = efa_tx_hold_mbuf(txq, pkt, 1);
		*source = (struct efa_tx_source){0};
	} else {
		job->payload.content.hold = EFA_TX_NONE;
		job->needs_secondary = false;
		for (const struct rte_mbuf *seg = pkt; seg != NULL; seg = seg->next)
			job->needs_secondary |= RTE_MBUF_HAS_EXTBUF(seg) &&
						rte_eal_process_type() != RTE_PROC_PRIMARY;
		efa_stat_add(source->request.header_size != 0 ? &stats->tso : &stats->copied, 1);
	}
	efa_stat_add(&stats->packets, *nb_frames);
	efa_stat_add(&stats->bytes, bytes);
	if (job->nb_targets > 1) {
		efa_stat_add(&stats->flooded, *nb_frames);
		efa_stat_add(&stats->flood_copies, (uint64_t)(job->nb_targets - 1) * *nb_frames);
		efa_stat_add(&stats->flood_bytes, (job->nb_targets - 1) * bytes);
	}
	job->next_target = 0;
	job->nb_tail_bytes = 0;
	job->is_active = true;
	EFA_STORE(&txq->nb_queued, txq->nb_queued + 1);
	return RTE_MAX(nb_packed, 1u);
}

uint32_t
efa_tx_append_any(struct efa_txq *txq, struct rte_mbuf **tx_pkts, uint32_t nb_pkts,
		  const struct efa_tx_request *request)
{
	struct efa_tx_stream *dropping[EFA_MAX_PEERS];
	struct efa_route *takers[EFA_MAX_PEERS];
	uint8_t verdicts[EFA_MAX_PEERS];
	struct efa_tx_job *job = &txq->job;
	struct rte_mbuf *pkt = tx_pkts[0];
	uint32_t nb_dropping = 0, nb_taken = 1, nb_frames;
	struct efa_tx_targets targets;
	bool must_copy;

	if (job->is_active)
		return 0;
	if (!efa_tx_is_well_formed(pkt)) {
		efa_stat_add(&txq->stats->drop_malformed, 1);
		rte_pktmbuf_free(pkt);
		return 1;
	}
	txq->has_chains |= pkt->nb_segs != 1;
	efa_tx_source_init(&job->source, pkt, request);
	nb_frames = job->source.nb_segments;
	targets = efa_tx_find_targets(txq, pkt, takers);
	must_copy =
		request != NULL || targets.nb_routes == 0 || !efa_tx_map(txq, pkt, &job->payload);

	/* The frame is taken for all its peers, or for none. */
	job->nb_targets = 0;
	for (uint32_t i = 0; i < targets.nb_routes; i++) {
		struct efa_tx_stream *stream;
		const enum efa_tx_verdict verdict = efa_tx_judge(
			txq, targets.routes[i], &job->source, targets.is_flood, must_copy, &stream);

		if (verdict == EFA_TX_WAIT)
			return 0;
		if (verdict == EFA_TX_SEND) {
			job->targets[job->nb_targets++] = stream;
		} else {
			verdicts[nb_dropping] = (uint8_t)verdict;
			dropping[nb_dropping++] = stream;
		}
	}
	if (targets.nb_routes == 0)
		efa_stat_add(txq->routes->nb_up == 0 ? &txq->stats->drop_no_peer :
						       &txq->stats->filtered,
			     nb_frames);
	if (job->nb_targets != 0)
		nb_taken = efa_tx_job_begin(txq, &targets, tx_pkts, nb_pkts, must_copy, &nb_frames);
	else
		efa_tx_spend(txq, pkt);
	for (uint32_t i = 0; i < nb_dropping; i++)
		efa_tx_drop_frames(txq, dropping[i], nb_frames, verdicts[i]);
	if (job->is_active)
		efa_tx_job_run(txq);
	if (txq->nb_spent >= EFA_TX_FREE_BATCH)
		efa_tx_free_spent(txq);
	return nb_taken;
}
