/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Building a Tx queue's routes from the peer table, and the life of its streams. */

#include <stdlib.h>

#include "datapath/efa_frame.h"
#include "efa_txq.h"

/* The state of one table's building. */
struct builder {
	struct efa_txq_ctrl *ctrl;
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
efa_tx_stream_free(struct efa_txq_ctrl *ctrl, struct efa_tx_stream *stream)
{
	struct efa_peer *peer = efa_tx_stream_peer(ctrl->base.port, stream);

	if (peer != NULL)
		efa_tx_stream_add_totals(stream, &peer->totals);
	LIST_REMOVE(stream, link);
	efa_ah_put(stream->ah);
	free(stream);
}

/* The lcore sends no more on it, but still marks its completions. */
static bool
efa_tx_stream_is_drained(const struct efa_tx_stream *stream)
{
	for (uint64_t i = stream->oldest; i != stream->sent; i++)
		if (EFA_LOAD_ACQUIRE(&stream->done[i % EFA_WINDOW]) == 0)
			return false;
	return true;
}

static void
efa_routes_free(struct efa_table_version *version)
{
	struct efa_routes *routes = container_of(version, struct efa_routes, version);

	for (uint32_t i = 0; i < routes->nb_streams; i++)
		if (routes->streams[i] != NULL)
			routes->streams[i]->refs--;
	free(routes->streams);
	free(routes->routes);
	free(routes->macs);
	free(routes);
}

static void
efa_routes_free_streams(struct efa_txq_ctrl *ctrl, bool even_if_in_flight)
{
	struct efa_tx_stream *stream, *next;

	for (stream = LIST_FIRST(&ctrl->streams); stream != NULL; stream = next) {
		next = LIST_NEXT(stream, link);
		if (stream->refs == 0 && (even_if_in_flight || efa_tx_stream_is_drained(stream)))
			efa_tx_stream_free(ctrl, stream);
	}
}

void
efa_routes_collect(struct efa_txq_ctrl *ctrl)
{
	efa_table_collect(&ctrl->txq.route_table, efa_routes_free);
	efa_routes_free_streams(ctrl, false);
}

void
efa_routes_clear(struct efa_txq_ctrl *ctrl)
{
	ctrl->txq.routes = NULL;
	efa_table_clear(&ctrl->txq.route_table, efa_routes_free);
	efa_routes_free_streams(ctrl, true);
}

static const struct efa_routes *
efa_routes_latest(const struct efa_txq_ctrl *ctrl)
{
	return (const struct efa_routes *)ctrl->txq.route_table.latest;
}

bool
efa_routes_lead_anywhere(const struct efa_txq_ctrl *ctrl)
{
	const struct efa_routes *routes = efa_routes_latest(ctrl);

	for (uint32_t i = 0; routes != NULL && i < routes->nb_streams; i++)
		if (routes->streams[i] != NULL)
			return true;
	return false;
}

static uint16_t
efa_routes_nb_streams_to(const struct efa_peer *peer)
{
	return peer->state.rss.types != 0 ? peer->state.nb_rx_queues : 1;
}

/* The tag of the stream that the peer has granted this queue toward one of its own; or 0. */
static uint16_t
efa_routes_granted_tag(const struct efa_txq_ctrl *ctrl, const struct efa_peer *peer,
		       unsigned int rx)
{
	const struct efa_grants *grants = &peer->session->theirs;

	if (grants->tx_epoch[ctrl->base.id] != ctrl->base.port->peers.local.tx_epoch[ctrl->base.id])
		return 0;
	return grants->tag[ctrl->base.id][rx];
}

/* A grant that has not changed keeps its stream, and so its frame numbers. */
static struct efa_tx_stream *
efa_routes_find_stream(struct builder *builder, const struct efa_tx_stream *wanted)
{
	const struct efa_route *route;

	while (builder->previous != builder->previous_end &&
	       builder->previous->peer_id < wanted->peer_id)
		builder->previous++;
	route = builder->previous;
	for (uint16_t i = 0; route != builder->previous_end && i < route->nb_streams; i++) {
		struct efa_tx_stream *stream = route->streams[i];

		if (stream != NULL && stream->admission == wanted->admission &&
		    stream->ctrl == wanted->ctrl && stream->imm_ah == wanted->imm_ah &&
		    stream->qkey == wanted->qkey)
			return stream;
	}
	return NULL;
}

static int
efa_routes_add_stream(struct builder *builder, const struct efa_peer *peer, unsigned int rx,
		      struct efa_tx_stream **slot)
{
	struct efa_txq_ctrl *ctrl = builder->ctrl;
	const struct efa_queue_addr *queue = &peer->state.rx[rx];
	uint16_t tag = peer->raw ? 0 : efa_routes_granted_tag(ctrl, peer, rx);
	uint32_t share = RTE_MAX(builder->share / efa_routes_nb_streams_to(peer), 1u);
	uint32_t device_limit = ctrl->base.port->shared->attr.max_msg_size;
	struct efa_tx_stream *stream;
	const struct efa_tx_stream fresh = {
		.ctrl = efa_wqe_ctrl(peer->raw ? 0 : EFA_WQE_HAS_IMM, queue->qpn, 1),
		.imm_ah = (uint64_t)efa_ah_handle(peer->ah, ctrl->base.port->shared->direct)
				  << EFA_WQE_AH_SHIFT |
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
	stream = efa_routes_find_stream(builder, &fresh);
	if (stream == NULL) {
		stream = aligned_alloc(RTE_CACHE_LINE_SIZE, sizeof(*stream));
		if (stream == NULL)
			return -ENOMEM;
		*stream = fresh;
		stream->ah->refs++;
		LIST_INSERT_HEAD(&ctrl->streams, stream, link);
	}
	EFA_STORE(&stream->tx_window, RTE_MIN(share, (uint32_t)queue->tx_window));
	EFA_STORE(&stream->max_payload,
		  RTE_MIN((uint32_t)peer->state.max_frame, device_limit) - RTE_ETHER_HDR_LEN);
	EFA_STORE(&stream->max_vlan_frame,
		  RTE_MIN((uint32_t)peer->state.max_vlan_frame, device_limit));
	stream->refs++;
	*slot = stream;
	return 0;
}

/* A peer that is up beats one that has left, and of two alike the later admitted wins. */
static void
efa_routes_add_macs(struct efa_routes *routes, const struct efa_peer *peer,
		    const struct efa_route *route)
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
efa_routes_add_route(struct builder *builder, const struct efa_peer *peer)
{
	struct efa_routes *routes = builder->routes;
	struct efa_route *route = &routes->routes[routes->nb_routes++];
	const struct efa_port_state *state = &peer->state;
	int ret = 0;

	*route = (struct efa_route){
		.streams = &routes->streams[routes->nb_streams],
		.nb_streams = efa_routes_nb_streams_to(peer),
		.peer_id = peer->id,
		.rss = state->rss,
	};
	routes->nb_streams += route->nb_streams;
	if (state->rss.types != 0) {
		for (unsigned int rx = 0; rx < route->nb_streams && ret == 0; rx++)
			ret = efa_routes_add_stream(builder, peer, rx, &route->streams[rx]);
	} else if (state->nb_rx_queues != 0) {
		ret = efa_routes_add_stream(builder, peer,
					    builder->ctrl->base.id % state->nb_rx_queues,
					    &route->streams[0]);
	}
	efa_routes_add_macs(routes, peer, route);
	return ret;
}

static struct efa_routes *
efa_routes_alloc(const struct efa_peers *peers, uint32_t *nb_up)
{
	struct efa_routes *routes = calloc(1, sizeof(*routes));
	uint32_t nb_streams = 0, nb_macs = 0;

	if (routes == NULL)
		return NULL;
	*nb_up = 0;
	EFA_FOREACH_PEER(peer, peers) {
		nb_macs += peer->state.nb_macs;
		if (efa_peer_is_reachable(peer)) {
			nb_streams += efa_routes_nb_streams_to(peer);
			(*nb_up)++;
		}
	}
	routes->mac_mask = rte_align32pow2(4 * RTE_MAX(nb_macs, 1u)) - 1;
	routes->macs = malloc((routes->mac_mask + 1) * sizeof(*routes->macs));
	routes->routes = malloc(RTE_MAX(*nb_up, 1u) * sizeof(*routes->routes));
	routes->streams = calloc(RTE_MAX(nb_streams, 1u), sizeof(struct efa_tx_stream *));
	if (routes->macs == NULL || routes->routes == NULL || routes->streams == NULL) {
		efa_routes_free(&routes->version);
		return NULL;
	}
	for (uint32_t i = 0; i <= routes->mac_mask; i++)
		routes->macs[i] = (struct efa_mac_entry){.mac = EFA_MAC_NONE};
	return routes;
}

static bool
efa_routes_has_departed_mac(const struct efa_routes *routes)
{
	for (uint32_t i = 0; i <= routes->mac_mask; i++)
		if (routes->macs[i].mac != EFA_MAC_NONE && routes->macs[i].route == NULL)
			return true;
	return false;
}

static void
efa_routes_report_ring_size(struct efa_txq_ctrl *ctrl, uint32_t nb_up)
{
	bool too_small = nb_up > ctrl->txq.depth;

	if (too_small && !ctrl->too_small_reported)
		EFA_LOG(WARNING, ctrl->base.port->name,
			"Tx queue %u has %u descriptors for %u peers, so flooded frames are "
			"dropped; give it at least one for each peer",
			ctrl->base.id, ctrl->txq.depth, nb_up);
	ctrl->too_small_reported = too_small;
}

int
efa_routes_publish(struct efa_txq_ctrl *ctrl)
{
	const struct efa_routes *previous = efa_routes_latest(ctrl);
	const struct efa_peers *peers = &ctrl->base.port->peers;
	struct builder builder = {.ctrl = ctrl};
	struct efa_routes *routes;
	uint32_t nb_up;

	routes = efa_routes_alloc(peers, &nb_up);
	if (routes == NULL)
		return -ENOMEM;
	builder.routes = routes;
	/* A lone peer leaves a little, so that one that joins is not shut out by its hanging. */
	builder.share =
		nb_up > 1 ? ctrl->txq.depth / nb_up : ctrl->txq.depth - ctrl->txq.depth / 8u;
	if (previous != NULL) {
		builder.previous = previous->routes;
		builder.previous_end = previous->routes + previous->nb_routes;
	}
	EFA_FOREACH_PEER(peer, peers) {
		if (efa_peer_has_departed(peer)) {
			efa_routes_add_macs(routes, peer, NULL);
		} else if (efa_peer_is_reachable(peer) &&
			   efa_routes_add_route(&builder, peer) != 0) {
			efa_routes_free(&routes->version);
			return -ENOMEM;
		}
	}
	if (routes->nb_streams == 1 && !efa_routes_has_departed_mac(routes))
		routes->only = routes->streams[0];
	efa_routes_report_ring_size(ctrl, nb_up);
	efa_table_publish(&ctrl->txq.route_table, &routes->version, efa_routes_free);
	return 0;
}
