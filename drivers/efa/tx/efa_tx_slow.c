/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The Tx slow path: flooding, halves, chains, copies, slow peers, and every reason to drop a frame.
 */

#include "common/efa_log.h"
#include "common/efa_time.h"
#include "efa_tx.h"
#include "hw/efa_ring.h"
#include "l2/efa_frame.h"

/* With slow_peer=drop and only one stream, nobody else waits: it has this part of the timeout. */
#define LONE_LAG_FRACTION 10

static bool
efa_tx_drop(struct rte_mbuf *pkt, uint32_t nb_frames, uint64_t *counter)
{
	EFA_TX_LOG("dropped a frame of %u bytes", pkt->pkt_len);
	efa_stat_add(counter, nb_frames);
	rte_pktmbuf_free(pkt);
	return true;
}

bool
efa_tx_is_well_formed(const struct rte_mbuf *pkt)
{
	const struct rte_mbuf *seg = pkt;
	uint32_t length = 0, nb_segs = 0;

	do {
		if (++nb_segs > pkt->nb_segs)
			return false;
		length += seg->data_len;
		seg = seg->next;
	} while (seg != NULL);
	return length == pkt->pkt_len && length >= RTE_ETHER_HDR_LEN;
}

/* Whether a full stream is so far behind that its frames go, where that is allowed. */
static bool
efa_tx_is_lagging(const struct efa_txq *txq, const struct efa_route *route,
		  struct efa_tx_stream *stream)
{
	uint32_t reach = RTE_MIN(txq->share, (uint32_t)route->rx[stream->rx_queue].tx_window);
	bool overdue = stream->clocks_run && txq->swept_ms - stream->oldest_ms >= EFA_TX_LAG_MS;

	if (!stream->drop_en && txq->only != NULL)
		overdue = stream->clocks_run && txq->swept_ms - stream->completed_ms >=
							txq->stall_timeout_ms / LONE_LAG_FRACTION;
	/* The peer's streams must not take turns at making the others wait. */
	else if (txq->drop_for_slow_peer || stream->held == 0)
		overdue = stream->peer->behind;
	/* It is forgiven once it has taken twice its fill without blocking. */
	if (stream->sent - stream->full_at > 2 * reach)
		stream->lagging = false;
	stream->full_at = stream->sent;
	stream->lagging = stream->lagging || overdue || efa_tx_stream_is_overtaken(txq, stream);
	return stream->lagging;
}

/* The peer can take no more on this stream: is that its fault, and may others be made to wait? */
static enum efa_tx_verdict
efa_tx_check_full_stream(struct efa_txq *txq, const struct efa_route *route,
			 struct efa_tx_stream *stream)
{
	struct efa_tx_peer *peer = stream->peer;
	enum efa_tx_verdict verdict = SEND_LATER;

	/* All peers' clocks, so that those that hang together are waited for together. */
	if (efa_lcore_ms() != txq->swept_ms || (stream->held != 0 && !stream->clocks_run))
		efa_tx_sweep(txq, false);
	if (peer->health == EFA_PEER_STALLED ||
	    (peer->silent && stream->held == 0 && !txq->waits_for_ever))
		verdict = DROP_STALLED;
	else if ((txq->drop_for_slow_peer || stream->drop_en) &&
		 efa_tx_is_lagging(txq, route, stream))
		verdict = DROP_SLOW;
	efa_tx_peer_note_blocking(peer, verdict == SEND_LATER);
	return verdict;
}

enum efa_tx_verdict
efa_tx_check_route(struct efa_txq *txq, const struct efa_route *route, const struct rte_mbuf *pkt,
		   bool flooded, bool has_more, struct efa_tx_stream **found)
{
	unsigned int rx = efa_route_pick_rx_queue(route, txq->id, pkt);
	struct efa_tx_stream *stream = NULL;

	if (route->peers[txq->id] != NULL)
		stream = efa_tx_peer_stream(route->peers[txq->id], rx);
	*found = stream;
	if (route->departed)
		return DROP_DEPARTED;
	if (stream == NULL || (!route->raw && efa_route_tag(route, txq->id, rx) == 0)) {
		/* A flood does not wait for a port that may take its time to start. */
		bool expected = route->rx[rx].qkey != 0 || (route->starting && !flooded);

		return expected && (int32_t)(route->grant_deadline_ms - efa_lcore_ms()) > 0 ?
			       SEND_LATER :
			       DROP_QUEUE_STOPPED;
	}
	if (!efa_frame_fits(pkt, route->max_frame, route->max_vlan_frame))
		return DROP_TOO_LONG;
	if (has_more && flooded && efa_tx_awaits_pack(txq, stream, true))
		efa_tx_free_bufs(txq, UINT32_MAX);
	/* A peer that is not waited for gets single frames, until its stream is full. */
	if (has_more && efa_tx_awaits_pack(txq, stream, true) &&
	    efa_tx_check_full_stream(txq, route, stream) == SEND_LATER)
		return SEND_LATER;
	if (stream->sent != stream->limit || efa_tx_stream_advance(txq, route, stream, 1))
		return SEND_NOW;
	if (efa_tx_free_bufs(txq, UINT32_MAX) != 0 && efa_tx_stream_advance(txq, route, stream, 1))
		return SEND_NOW;
	return efa_tx_check_full_stream(txq, route, stream);
}

void
efa_tx_count_dropped_copies(struct efa_txq *txq, uint32_t nb_targets, uint32_t nb_frames)
{
	struct efa_tx_stats *stats = txq->stats;
	uint64_t *const counters[] = {
		[DROP_DEPARTED] = &stats->drop_peer_departed,
		[DROP_QUEUE_STOPPED] = &stats->drop_queue_stopped,
		[DROP_TOO_LONG] = &stats->drop_too_long,
		[DROP_SLOW] = &stats->drop_slow_peer,
		[DROP_STALLED] = &stats->drop_stalled_peer,
	};

	for (uint32_t i = 0; i < nb_targets; i++) {
		enum efa_tx_verdict verdict = txq->verdicts[i];

		if (verdict == SEND_NOW)
			continue;
		efa_stat_add(counters[verdict], nb_frames);
		if (verdict == DROP_SLOW || verdict == DROP_STALLED)
			efa_stat_add(&txq->targets[i]->peer->dropped, nb_frames);
		if (verdict != DROP_TOO_LONG)
			efa_tx_stream_lose(txq, txq->targets[i], nb_frames);
	}
}

bool
efa_tx_drop_for_all(struct efa_txq *txq, struct rte_mbuf *pkt, uint32_t nb_frames,
		    uint32_t nb_targets, uint64_t *counter)
{
	for (uint32_t i = 0; i < nb_targets; i++) {
		if (txq->verdicts[i] != DROP_TOO_LONG)
			efa_tx_stream_lose(txq, txq->targets[i], nb_frames);
		if (txq->verdicts[i] == SEND_NOW && counter == &txq->stats->drop_stalled_peer)
			efa_stat_add(&txq->targets[i]->peer->dropped, nb_frames);
	}
	return efa_tx_drop(pkt, nb_frames, counter);
}

bool
efa_tx_has_starved(struct efa_txq *txq)
{
	uint32_t now_ms = efa_lcore_ms();

	if (!txq->starved || txq->starved_at != txq->qp.cq.consumed) {
		txq->starved = true;
		txq->starved_ms = now_ms;
		txq->starved_at = txq->qp.cq.consumed;
	}
	return !txq->waits_for_ever && now_ms - txq->starved_ms >= txq->stall_timeout_ms;
}

uint32_t
efa_tx_greediest(const struct efa_txq *txq, uint32_t nb_targets, uint32_t *most)
{
	uint32_t greediest = 0;

	*most = 0;
	for (uint32_t i = 0; i < nb_targets; i++) {
		if (txq->verdicts[i] == SEND_NOW && txq->targets[i]->peer->nb_copies > *most) {
			greediest = i;
			*most = txq->targets[i]->peer->nb_copies;
		}
	}
	return greediest;
}

bool
efa_tx_leave_out(struct efa_txq *txq, struct efa_route *const *routes, uint32_t index,
		 uint32_t *nb_sends)
{
	enum efa_tx_verdict verdict =
		efa_tx_check_full_stream(txq, routes[index], txq->targets[index]);

	if (verdict == SEND_LATER)
		return false;
	txq->verdicts[index] = (uint8_t)verdict;
	--*nb_sends;
	return true;
}

/* Copy the frame, if need be without the peers that keep too many copies. False if it cannot go
 * yet. */
static bool
efa_tx_copy(struct efa_txq *txq, const struct rte_mbuf *pkt, struct efa_route *const *routes,
	    uint32_t nb_routes, uint32_t *nb_sends, struct efa_tx_payload *payload)
{
	efa_tx_free_bufs(txq, UINT32_MAX);
	while (*nb_sends != 0) {
		uint32_t most;
		const uint32_t greediest = efa_tx_greediest(txq, nb_routes, &most);

		if (efa_tx_map_copy(txq, pkt, most, payload))
			break;
		if (most == 0 || !efa_tx_leave_out(txq, routes, greediest, nb_sends))
			return false;
	}
	return true;
}

/* Returns the request id. */
static uint16_t
efa_tx_post_payload(struct efa_txq *txq, const struct efa_route *route,
		    struct efa_tx_stream *stream, const struct efa_tx_payload *payload,
		    uint16_t id_flags)
{
	uint64_t ctrl, imm_ah;
	size_t id;

	/* A first half has used the credit, or a sweep for a later peer of a flood has taken it
	 * back. */
	if (unlikely(stream->sent == stream->limit))
		efa_tx_stream_overdraw(txq, route, stream);
	id = efa_tx_number(txq, stream, payload->mbuf, &imm_ah);
	if (payload->content.kind != EFA_MESSAGE_FRAME) {
		efa_tx_note_content(txq, stream, id, payload->content);
		imm_ah |= EFA_IMM_HEADER;
	}
	stream->peer->nb_copies += payload->is_copy && efa_tx_is_copy_buffer(txq, payload->mbuf);
	efa_stat_add(&txq->stats->messages, 1);
	/* The stream's control word is for one buffer. */
	ctrl = stream->ctrl + ((uint64_t)(payload->nb_sges - 1) << EFA_WQE_NB_SGE_SHIFT);
	efa_sq_push(&txq->qp, ctrl | id | id_flags, route->raw ? stream->imm_ah : imm_ah,
		    stream->qkey, payload->sges[0], payload->sges[1]);
	return (uint16_t)id;
}

/* The frame lies in one buffer. The first half is a whole message, so that little is copied later.
 */
static void
efa_tx_post_halves(struct efa_txq *txq, const struct efa_route *route, struct efa_tx_stream *stream,
		   const struct efa_tx_payload *frame, uint16_t id_flags)
{
	const uint32_t size = txq->qp.hw->attr.max_msg_size - (uint32_t)sizeof(struct efa_header);
	const struct efa_sge whole = frame->sges[0];
	struct efa_tx_payload half = *frame;
	uint16_t first, second;

	half.nb_sges = 2;
	half.content = (struct efa_tx_content){.kind = EFA_MESSAGE_FIRST_HALF};
	half.sges[0] = txq->half_headers[0];
	half.sges[1] = efa_sge_make(whole.addr, size, (uint32_t)(whole.length_key >> 32));
	first = efa_tx_post_payload(txq, route, stream, &half, id_flags);
	half.content =
		(struct efa_tx_content){.kind = EFA_MESSAGE_SECOND_HALF, .other_half = first};
	half.sges[0] = txq->half_headers[1];
	half.sges[1] = (struct efa_sge){whole.length_key - size, whole.addr + size};
	second = efa_tx_post_payload(txq, route, stream, &half, id_flags);
	txq->contents[first].other_half = second;
}

void
efa_tx_post_copies(struct efa_txq *txq, const struct efa_tx_payload *payload,
		   struct efa_route *const *routes, uint32_t nb_routes, uint32_t nb_sends)
{
	struct efa_tx_stats *stats = txq->stats;
	struct rte_mbuf *mbuf = payload->mbuf;
	const bool is_pack = payload->content.kind == EFA_MESSAGE_PACK;
	const uint32_t nb_frames = is_pack ? payload->content.nb_frames : 1;
	const uint32_t size =
		(uint32_t)payload->sges[0].length_key + (uint32_t)payload->sges[1].length_key;
	const uint32_t bytes = is_pack ? size - efa_pack_index_size(nb_frames) : size;
	const uint32_t nb_messages = efa_tx_nb_messages(txq, size);
	bool no_fast_free =
		mbuf == NULL || nb_sends * nb_messages > 1 || mbuf->nb_segs > 1 || payload->is_copy;
	uint16_t id_flags = no_fast_free ? EFA_TX_ID_NO_FAST_FREE : 0;

	efa_stat_add(&stats->packets, nb_frames);
	efa_stat_add(&stats->bytes, bytes);
	if (nb_sends > 1) {
		efa_stat_add(&stats->flooded, nb_frames);
		efa_stat_add(&stats->flood_copies, (uint64_t)(nb_sends - 1) * nb_frames);
		efa_stat_add(&stats->flood_bytes, (uint64_t)(nb_sends - 1) * bytes);
	}
	if (mbuf != NULL && nb_sends * nb_messages > 1)
		rte_pktmbuf_refcnt_update(mbuf, (int16_t)(nb_sends * nb_messages - 1));
	for (uint32_t i = 0; i < nb_routes; i++) {
		if (txq->verdicts[i] != SEND_NOW)
			continue;
		if (nb_messages == 1)
			efa_tx_post_payload(txq, routes[i], txq->targets[i], payload, id_flags);
		else
			efa_tx_post_halves(txq, routes[i], txq->targets[i], payload, id_flags);
		id_flags |= EFA_TX_ID_FLOOD_COPY;
	}
}

/* Take the first frame for all these routes, or for none. Returns how many frames it took. */
static uint32_t
efa_tx_send_to(struct efa_txq *txq, struct rte_mbuf **tx_pkts, uint32_t nb_pkts,
	       struct efa_route *const *routes, uint32_t nb_routes, bool flooded)
{
	struct rte_mbuf *pkt = tx_pkts[0];
	const uint32_t nb_messages = efa_tx_nb_messages(txq, pkt->pkt_len);
	struct efa_tx_stats *stats = txq->stats;
	struct efa_tx_payload payload = {0};
	uint32_t nb_sends = 0, nb_packed = 0;

	for (uint32_t i = 0; i < nb_routes; i++) {
		txq->verdicts[i] = (uint8_t)efa_tx_check_route(txq, routes[i], pkt, flooded,
							       nb_pkts > 1, &txq->targets[i]);
		if (txq->verdicts[i] == SEND_LATER)
			return 0;
		nb_sends += txq->verdicts[i] == SEND_NOW;
	}
	if (nb_sends * nb_messages > txq->depth)
		return efa_tx_drop_for_all(txq, pkt, 1, nb_routes, &stats->drop_ring_too_small);
	if (nb_sends * nb_messages > efa_tx_nb_free(txq))
		efa_tx_free_bufs(txq, UINT32_MAX);
	if (nb_sends * nb_messages > efa_tx_nb_free(txq))
		return efa_tx_has_starved(txq) &&
		       efa_tx_drop_for_all(txq, pkt, 1, nb_routes, &stats->drop_stalled_peer);
	if (nb_sends != 0 && flooded)
		nb_packed = efa_tx_build_flood(txq, routes, nb_routes, tx_pkts, nb_pkts, &payload);
	if (nb_sends != 0 && nb_packed == 0 && !efa_tx_map_in_place(txq, pkt, &payload) &&
	    !efa_tx_copy(txq, pkt, routes, nb_routes, &nb_sends, &payload))
		return efa_tx_has_starved(txq) &&
		       efa_tx_drop_for_all(txq, pkt, 1, nb_routes, &stats->drop_no_memory);
	if (nb_sends != nb_routes)
		efa_tx_count_dropped_copies(txq, nb_routes, RTE_MAX(nb_packed, 1u));
	if (payload.is_copy)
		efa_stat_add(&stats->copied, 1);
	if (nb_sends != 0)
		efa_tx_post_copies(txq, &payload, routes, nb_routes, nb_sends);
	if (nb_packed != 0)
		efa_tx_free_frames(txq, tx_pkts, nb_packed);
	else if (nb_sends == 0 || payload.is_copy)
		rte_pktmbuf_free(pkt);
	return RTE_MAX(nb_packed, 1u);
}

/* A peer that comes back has missed this flood. */
static void
efa_tx_mark_departed(struct efa_txq *txq)
{
	const struct efa_routes *routes = txq->routes;

	txq->departed_unmarked = false;
	for (uint32_t i = routes->nb_up; i < routes->nb_routes; i++) {
		const struct efa_route *route = routes->routes[i];

		for (unsigned int index = 0;
		     index < route->nb_streams && route->peers[txq->id] != NULL; index++)
			efa_tx_stream_lose(
				txq,
				efa_tx_peer_stream(route->peers[txq->id],
						   efa_route_rx_queue(route, txq->id, index)),
				0);
	}
}

struct efa_tx_targets
efa_tx_find_targets(struct efa_txq *txq, const struct rte_mbuf *pkt)
{
	const struct efa_routes *routes = txq->routes;
	struct efa_route *const *route = efa_routes_look_up(routes, efa_frame_destination(pkt));

	/* Another peer may have taken over the MAC of one that has left. */
	if (*route != NULL && (*route)->departed)
		route = efa_routes_find_learnt(routes, efa_frame_destination(pkt), route);
	if (*route != NULL)
		return (struct efa_tx_targets){.routes = route, .nb_routes = 1};
	if (unlikely(txq->departed_unmarked))
		efa_tx_mark_departed(txq);
	return (struct efa_tx_targets){
		.routes = routes->routes, .nb_routes = routes->nb_up, .flooded = true};
}

uint32_t
efa_tx_slow(struct efa_txq *txq, struct rte_mbuf **tx_pkts, uint32_t nb_pkts)
{
	struct rte_mbuf *pkt = tx_pkts[0];
	struct efa_tx_targets targets;

	if (!efa_tx_is_well_formed(pkt))
		return efa_tx_drop(pkt, 1, &txq->stats->drop_malformed);
	targets = efa_tx_find_targets(txq, pkt);
	if (targets.nb_routes == 0)
		return efa_tx_drop(pkt, 1, &txq->stats->drop_no_peer);
	return efa_tx_send_to(txq, tx_pkts, nb_pkts, targets.routes, targets.nb_routes,
			      targets.flooded);
}
