/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#include <stdlib.h>

#include "efa_frame.h"
#include "efa_route.h"
#include "efa_tx.h"

/* The state of one table's building. */
struct builder {
	struct efa_txq *txq;
	struct efa_routes *routes;
	const struct efa_route *previous; /* walks the last table, in step with the peers */
	const struct efa_route *previous_end;
	uint32_t share; /* of the ring, for each peer */
};

struct efa_peer *
efa_tx_stream_peer(const struct efa_port *port, const struct efa_tx_stream *stream)
{
	struct efa_peer *peer = port->peers.table[stream->peer_id];

	return peer != NULL && peer->key == stream->peer_key ? peer : NULL;
}

void
efa_tx_stream_add_totals(const struct efa_tx_stream *stream, struct efa_peer_totals *totals)
{
	totals->tx_frames += EFA_LOAD(&stream->sent);
	totals->tx_dropped += EFA_LOAD(&stream->dropped);
	totals->tx_errors += EFA_LOAD(&stream->errors);
}

static void
stream_free(struct efa_txq *txq, struct efa_tx_stream *stream)
{
	struct efa_peer *peer = efa_tx_stream_peer(txq->port, stream);

	if (peer != NULL)
		efa_tx_stream_add_totals(stream, &peer->totals);
	LIST_REMOVE(stream, link);
	efa_ah_put(stream->ah);
	free(stream);
}

/* The lcore sends no more on it, but still marks its completions. */
static bool
stream_is_drained(const struct efa_tx_stream *stream)
{
	for (uint64_t i = stream->oldest; i != stream->sent; i++)
		if (EFA_LOAD_ACQUIRE(&stream->done[i % EFA_WINDOW]) == 0)
			return false;
	return true;
}

static void
routes_free(struct efa_letter *letter)
{
	struct efa_routes *routes = container_of(letter, struct efa_routes, letter);

	for (uint32_t i = 0; i < routes->nb_streams; i++)
		if (routes->streams[i] != NULL)
			routes->streams[i]->refs--;
	free(routes->streams);
	free(routes->routes);
	free(routes->macs);
	free(routes);
}

static void
free_streams(struct efa_txq *txq, bool even_if_in_flight)
{
	struct efa_tx_stream *stream, *next;

	for (stream = LIST_FIRST(&txq->streams); stream != NULL; stream = next) {
		next = LIST_NEXT(stream, link);
		if (stream->refs == 0 && (even_if_in_flight || stream_is_drained(stream)))
			stream_free(txq, stream);
	}
}

void
efa_routes_collect(struct efa_txq *txq)
{
	efa_mailbox_collect(&txq->mailbox, routes_free);
	free_streams(txq, false);
}

void
efa_routes_clear(struct efa_txq *txq)
{
	txq->routes = NULL;
	efa_mailbox_clear(&txq->mailbox, routes_free);
	free_streams(txq, true);
}

static const struct efa_routes *
latest_routes(const struct efa_txq *txq)
{
	return (const struct efa_routes *)txq->mailbox.latest;
}

bool
efa_routes_lead_anywhere(const struct efa_txq *txq)
{
	const struct efa_routes *routes = latest_routes(txq);

	for (uint32_t i = 0; routes != NULL && i < routes->nb_streams; i++)
		if (routes->streams[i] != NULL)
			return true;
	return false;
}

static uint16_t
nb_streams_to(const struct efa_peer *peer)
{
	return peer->state.rss.types != 0 ? peer->state.nb_rx_queues : 1;
}

/* The tag of the stream that the peer has granted this queue toward one of its own; or 0. */
static uint16_t
granted_tag(const struct efa_txq *txq, const struct efa_peer *peer, unsigned int rx)
{
	const struct efa_grants *grants = &peer->session->theirs;

	if (grants->tx_epoch[txq->id] != txq->port->peers.local.tx_epoch[txq->id])
		return 0;
	return grants->tag[txq->id][rx];
}

/* A grant that has not changed keeps its stream, and so its frame numbers. */
static struct efa_tx_stream *
find_stream(struct builder *builder, const struct efa_tx_stream *wanted)
{
	const struct efa_route *route;

	while (builder->previous != builder->previous_end &&
	       builder->previous->peer_id < wanted->peer_id)
		builder->previous++;
	route = builder->previous;
	for (uint16_t i = 0; route != builder->previous_end && i < route->nb_streams; i++) {
		struct efa_tx_stream *stream = route->streams[i];

		if (stream != NULL && stream->admission == wanted->admission &&
		    stream->head == wanted->head && stream->imm_ah == wanted->imm_ah &&
		    stream->qkey == wanted->qkey)
			return stream;
	}
	return NULL;
}

static int
add_stream(struct builder *builder, const struct efa_peer *peer, unsigned int rx,
	   struct efa_tx_stream **place)
{
	struct efa_txq *txq = builder->txq;
	const struct efa_queue_name *queue = &peer->state.rx[rx];
	uint16_t tag = peer->raw ? 0 : granted_tag(txq, peer, rx);
	uint32_t share = RTE_MAX(builder->share / nb_streams_to(peer), 1u);
	uint32_t device_limit = txq->port->hw.attr.max_msg_size;
	struct efa_tx_stream *stream;
	const struct efa_tx_stream fresh = {
		.head = efa_wqe_head(peer->raw ? 0 : EFA_WQE_HAS_IMM, queue->qpn, 1),
		.imm_ah = (uint64_t)efa_ah_handle(peer->ah, txq->port->direct) << EFA_WQE_AH_SHIFT |
			  tag,
		.qkey = queue->qkey,
		.seq_mask = peer->raw ? 0 : UINT32_MAX,
		.ah = peer->ah,
		.peer_key = peer->key,
		.admission = peer->admission,
		.peer_id = peer->id,
	};

	if (!peer->raw && tag == 0)
		return 0;
	stream = find_stream(builder, &fresh);
	if (stream == NULL) {
		stream = aligned_alloc(RTE_CACHE_LINE_SIZE, sizeof(*stream));
		if (stream == NULL)
			return -ENOMEM;
		*stream = fresh;
		stream->ah->refs++;
		LIST_INSERT_HEAD(&txq->streams, stream, link);
	}
	EFA_STORE(&stream->span, RTE_MIN(share, (uint32_t)queue->span));
	EFA_STORE(&stream->max_payload,
		  RTE_MIN((uint32_t)peer->state.max_frame, device_limit) - RTE_ETHER_HDR_LEN);
	EFA_STORE(&stream->max_vlan_frame,
		  RTE_MIN((uint32_t)peer->state.max_vlan_frame, device_limit));
	stream->refs++;
	*place = stream;
	return 0;
}

/* A peer that is up beats one that has left, and of two alike the later admitted wins. */
static void
add_macs(struct efa_routes *routes, const struct efa_peer *peer, const struct efa_route *route)
{
	for (unsigned int i = 0; i < peer->state.nb_macs; i++) {
		uint64_t mac = efa_mac_number(&peer->state.macs[i]);
		struct efa_mac_entry *entry = efa_routes_find(routes, mac);

		if (entry->route != NULL && (route == NULL || entry->admission > peer->admission))
			continue;
		*entry = (struct efa_mac_entry){
			.mac = mac,
			.stream =
				route != NULL && route->nb_streams == 1 ? route->streams[0] : NULL,
			.route = route,
			.admission = peer->admission,
		};
	}
}

static int
add_route(struct builder *builder, const struct efa_peer *peer)
{
	struct efa_routes *routes = builder->routes;
	struct efa_route *route = &routes->routes[routes->nb_routes++];
	const struct efa_port_state *state = &peer->state;
	int ret = 0;

	*route = (struct efa_route){
		.streams = &routes->streams[routes->nb_streams],
		.nb_streams = nb_streams_to(peer),
		.peer_id = peer->id,
		.rss = state->rss,
	};
	routes->nb_streams += route->nb_streams;
	if (state->rss.types != 0) {
		for (unsigned int rx = 0; rx < route->nb_streams && ret == 0; rx++)
			ret = add_stream(builder, peer, rx, &route->streams[rx]);
	} else if (state->nb_rx_queues != 0) {
		ret = add_stream(builder, peer, builder->txq->id % state->nb_rx_queues,
				 &route->streams[0]);
	}
	add_macs(routes, peer, route);
	return ret;
}

static struct efa_routes *
routes_alloc(const struct efa_peers *peers, uint32_t *nb_up)
{
	struct efa_routes *routes = calloc(1, sizeof(*routes));
	uint32_t nb_streams = 0, nb_macs = 0;

	if (routes == NULL)
		return NULL;
	*nb_up = 0;
	EFA_FOREACH_PEER(peer, peers) {
		nb_macs += peer->state.nb_macs;
		if (efa_peer_is_reachable(peer)) {
			nb_streams += nb_streams_to(peer);
			(*nb_up)++;
		}
	}
	routes->mac_mask = rte_align32pow2(4 * RTE_MAX(nb_macs, 1u)) - 1;
	routes->macs = malloc((routes->mac_mask + 1) * sizeof(*routes->macs));
	routes->routes = malloc(RTE_MAX(*nb_up, 1u) * sizeof(*routes->routes));
	routes->streams = calloc(RTE_MAX(nb_streams, 1u), sizeof(struct efa_tx_stream *));
	if (routes->macs == NULL || routes->routes == NULL || routes->streams == NULL) {
		routes_free(&routes->letter);
		return NULL;
	}
	for (uint32_t i = 0; i <= routes->mac_mask; i++)
		routes->macs[i] = (struct efa_mac_entry){.mac = EFA_MAC_NONE};
	return routes;
}

static bool
has_departed_mac(const struct efa_routes *routes)
{
	for (uint32_t i = 0; i <= routes->mac_mask; i++)
		if (routes->macs[i].mac != EFA_MAC_NONE && routes->macs[i].route == NULL)
			return true;
	return false;
}

static void
report_ring_size(struct efa_txq *txq, uint32_t nb_up)
{
	bool too_small = nb_up > txq->depth;

	if (too_small && !txq->too_small_reported)
		EFA_LOG(WARNING, txq->port->name,
			"Tx queue %u has %u descriptors for %u peers, so flooded frames are "
			"dropped; give it at least one for each peer",
			txq->id, txq->depth, nb_up);
	txq->too_small_reported = too_small;
}

int
efa_routes_publish(struct efa_txq *txq)
{
	const struct efa_routes *previous = latest_routes(txq);
	const struct efa_peers *peers = &txq->port->peers;
	struct builder builder = {.txq = txq};
	struct efa_routes *routes;
	uint32_t nb_up;

	routes = routes_alloc(peers, &nb_up);
	if (routes == NULL)
		return -ENOMEM;
	builder.routes = routes;
	/* A lone peer leaves a little, so that one that joins is not shut out by its hanging. */
	builder.share = nb_up > 1 ? txq->depth / nb_up : txq->depth - txq->depth / 8u;
	if (previous != NULL) {
		builder.previous = previous->routes;
		builder.previous_end = previous->routes + previous->nb_routes;
	}
	EFA_FOREACH_PEER(peer, peers) {
		if (efa_peer_has_departed(peer)) {
			add_macs(routes, peer, NULL);
		} else if (efa_peer_is_reachable(peer) && add_route(&builder, peer) != 0) {
			routes_free(&routes->letter);
			return -ENOMEM;
		}
	}
	if (routes->nb_streams == 1 && !has_departed_mac(routes))
		routes->only = routes->streams[0];
	report_ring_size(txq, nb_up);
	efa_mailbox_post(&txq->mailbox, &routes->letter, routes_free);
	return 0;
}
