/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The route to one peer, and the life of the streams that it leads to. */

#include <stdlib.h>

#include "efa_peer_tx.h"
#include "efa_toeplitz.h"
#include "hw/efa_shm.h"

/* How long frames wait for a grant, which takes a round trip between two control threads. */
#define GRANT_WAIT_MS 500u

#define GROUP_SIZE (EFA_TX_STREAM_GROUP * sizeof(struct efa_tx_stream))

bool
efa_peer_drops(const struct efa_port *port, const struct efa_peer *peer)
{
	const struct efa_rule *rule = efa_rule_find(&port->peers, peer->state.name);

	if (rule == NULL || rule->policy == RTE_PMD_EFA_POLICY_DEFAULT)
		return port->args.drop_for_slow_peer;
	return rule->policy == RTE_PMD_EFA_POLICY_DROP;
}

uint64_t
efa_peer_blocked_us(const struct efa_peer *peer)
{
	uint64_t blocked_us = 0;

	for (unsigned int tx = 0; tx < EFA_MAX_TX_QUEUES && peer->tx != NULL; tx++)
		if (peer->tx->queues[tx] != NULL)
			blocked_us += EFA_LOAD(&peer->tx->queues[tx]->blocked_cycles) * MS_PER_S /
				      (rte_get_tsc_hz() / MS_PER_S);
	return blocked_us;
}

/* A stream exists from its first grant on, so a peer costs only the queues that it uses. */
static struct efa_tx_stream *
efa_peer_tx_add_stream(struct efa_peer_tx *peer_tx, unsigned int tx, unsigned int rx)
{
	struct efa_tx_peer *peer = peer_tx->queues[tx];
	struct efa_tx_stream *group;

	if (peer == NULL) {
		peer = efa_shm_alloc(sizeof(*peer));
		if (peer == NULL)
			return NULL;
		peer_tx->queues[tx] = peer;
	}
	if (efa_tx_peer_stream(peer, rx) != NULL)
		return efa_tx_peer_stream(peer, rx);
	group = efa_shm_alloc(GROUP_SIZE);
	if (group == NULL)
		return NULL;
	for (unsigned int i = 0; i < EFA_TX_STREAM_GROUP; i++)
		efa_tx_stream_init(&group[i], peer, RTE_ALIGN_FLOOR(rx, EFA_TX_STREAM_GROUP) + i);
	EFA_STORE_RELEASE(&peer->groups[rx / EFA_TX_STREAM_GROUP], group);
	return efa_tx_peer_stream(peer, rx);
}

/* Fill in one started Tx queue's part of a route. Returns how many grants are yet to come. */
static int
efa_route_add_streams(struct efa_route *route, unsigned int tx, uint32_t epoch)
{
	const struct efa_peer *peer = route->owner->peer;
	const struct efa_grants *grants = peer->raw ? NULL : &peer->session->theirs;
	int nb_awaited = 0;

	for (unsigned int rx = 0; rx < route->nb_rx_queues; rx++) {
		const bool is_used =
			route->rss.types != 0 || rx == efa_route_default_rx_queue(route, tx);
		const uint16_t tag =
			grants != NULL && grants->tx_epoch[tx] == epoch ? grants->tag[tx][rx] : 0;
		struct efa_tx_stream *stream;

		if (tag == 0 && !peer->raw) {
			nb_awaited += is_used && route->rx[rx].addr.qkey != 0;
			continue;
		}
		stream = efa_peer_tx_add_stream(route->owner, tx, rx);
		if (stream == NULL)
			return -ENOMEM;
		route->tags[tx * route->nb_rx_queues + rx] = tag;
		route->first_windows[tx] = grants != NULL ? grants->first_window[tx] : 0;
		if (is_used && route->rss.types == 0)
			route->only[tx] = stream;
		route->has_stream |= is_used;
	}
	return nb_awaited;
}

/* Give the route to a reachable peer its streams. */
static int
efa_route_connect(const struct efa_port *port, struct efa_route *route)
{
	const struct efa_port_state *local = &port->peers.local;
	struct efa_peer_tx *peer_tx = route->owner;
	bool awaits_grant;

	for (unsigned int rx = 0; rx < route->nb_rx_queues; rx++)
		peer_tx->has_started |= route->rx[rx].addr.qkey != 0;
	route->starting = route->nb_rx_queues != 0 && !peer_tx->has_started;
	awaits_grant = route->starting;
	for (unsigned int tx = 0; tx < EFA_MAX_TX_QUEUES; tx++) {
		int ret = local->tx[tx].epoch != 0 ?
				  efa_route_add_streams(route, tx, local->tx[tx].epoch) :
				  0;

		if (ret < 0)
			return ret;
		awaits_grant |= ret != 0;
	}
	/* The wait runs from now, not from the first frame, so that peers are waited for together.
	 */
	if (awaits_grant && (!peer_tx->awaits_grant || peer_tx->tx_epoch != port->last_tx_epoch))
		peer_tx->grant_deadline_ms =
			efa_lcore_ms() +
			(route->drops ? EFA_TX_LAG_MS :
					RTE_MIN(GRANT_WAIT_MS, port->args.stall_timeout_ms));
	peer_tx->awaits_grant = awaits_grant;
	route->grant_deadline_ms = peer_tx->grant_deadline_ms;
	if (peer_tx->ah == NULL)
		peer_tx->ah = efa_ah_hold(peer_tx->peer->ah);
	route->ah_handle = efa_ah_handle(peer_tx->ah, port->shared->direct);
	return 0;
}

static void
efa_route_list_macs(struct efa_flood_filter *filter, const struct rte_ether_addr *macs,
		    unsigned int count)
{
	for (unsigned int i = 0; i < count; i++) {
		filter->macs[filter->nb_macs++] = efa_mac_number(&macs[i]);
		filter->summary |= efa_flood_bit(efa_mac_number(&macs[i]));
	}
}

/* A unicast MAC is flooded too, while several peers list it and none has sent from it. */
static void
efa_route_set_floods(struct efa_flood_filter *filter, const struct efa_port_state *state)
{
	filter->only_listed[0] = (state->filters & EFA_FILTERS_UNICAST) != 0;
	filter->only_listed[EFA_MAC_GROUP_BIT] = (state->filters & EFA_FILTERS_MULTICAST) != 0;
	efa_route_list_macs(filter, state->groups, state->nb_groups);
	efa_route_list_macs(filter, state->macs, state->nb_macs);
}

static size_t
efa_route_size(size_t nb_rx_queues)
{
	return sizeof(struct efa_route) + sizeof(uint16_t) * EFA_MAX_TX_QUEUES * nb_rx_queues;
}

static void
efa_route_free(struct efa_route *route)
{
	efa_toeplitz_put(route->toeplitz);
	efa_shm_free(route, efa_route_size(route->nb_rx_queues));
}

static struct efa_route *
efa_route_create(const struct efa_port *port, struct efa_peer_tx *peer_tx)
{
	const struct efa_peer *peer = peer_tx->peer;
	const struct efa_port_state *state = &peer->state;
	struct efa_route *route = efa_shm_alloc(efa_route_size(state->nb_rx_queues));

	if (route == NULL)
		return NULL;
	route->max_message = efa_max_message(port);
	route->max_frame = state->max_frame;
	/* A raw peer's limit is the device's, and so has no room for tags beyond it. */
	route->max_vlan_frame = state->max_frame + (peer->raw ? 0 : EFA_MAX_VLAN_BYTES);
	route->version = ++peer_tx->route_version;
	route->nb_rx_queues = state->nb_rx_queues;
	route->raw = peer->raw;
	route->drops = efa_peer_drops(port, peer);
	route->departed = !efa_peer_is_reachable(peer);
	route->rss = state->rss;
	memcpy(route->rx, state->rx, sizeof(route->rx));
	efa_route_set_floods(&route->floods, state);
	route->owner = peer_tx;
	route->refs = 1;
	if (route->departed)
		peer_tx->awaits_grant = false;
	if (route->rss.types != 0)
		route->toeplitz = efa_toeplitz_get(route->rss.key);
	if ((route->rss.types != 0 && route->toeplitz == NULL) ||
	    (!route->departed && efa_route_connect(port, route) != 0)) {
		efa_route_free(route);
		return NULL;
	}
	memcpy(route->peers, peer_tx->queues, sizeof(route->peers));
	peer_tx->tx_epoch = port->last_tx_epoch;
	peer_tx->nb_routes++;
	peer_tx->nb_live_routes += !route->departed;
	return route;
}

void
efa_route_put(struct efa_route *route)
{
	if (route == NULL || --route->refs != 0)
		return;
	route->owner->nb_routes--;
	route->owner->nb_live_routes -= !route->departed;
	efa_route_free(route);
}

struct efa_route *
efa_route_get(struct efa_port *port, struct efa_peer *peer)
{
	struct efa_peer_tx *peer_tx = peer->tx;

	if (peer_tx == NULL) {
		peer_tx = calloc(1, sizeof(*peer_tx));
		if (peer_tx == NULL)
			return NULL;
		peer_tx->peer = peer;
		peer->tx = peer_tx;
		LIST_INSERT_HEAD(&port->peer_txs, peer_tx, link);
	}
	if (peer_tx->route == NULL || peer->route_stale ||
	    peer_tx->tx_epoch != port->last_tx_epoch ||
	    peer_tx->route->departed == efa_peer_is_reachable(peer)) {
		struct efa_route *old = peer_tx->route;

		peer_tx->route = efa_route_create(port, peer_tx);
		efa_route_put(old);
		if (peer_tx->route == NULL)
			return NULL;
		peer->route_stale = false;
	}
	peer_tx->route->refs++;
	return peer_tx->route;
}

void
efa_peer_tx_forget(struct efa_peer *peer)
{
	if (peer->tx == NULL)
		return;
	efa_route_put(peer->tx->route);
	peer->tx->route = NULL;
	peer->tx->peer = NULL;
}

void
efa_peer_txs_reset(struct efa_port *port, unsigned int tx)
{
	const struct efa_peer_tx *peer_tx;

	LIST_FOREACH(peer_tx, &port->peer_txs, link) {
		struct efa_tx_peer *peer = peer_tx->queues[tx];

		if (peer == NULL)
			continue;
		for (unsigned int rx = 0; rx < EFA_MAX_RX_QUEUES; rx++) {
			struct efa_tx_stream *stream = efa_tx_peer_stream(peer, rx);

			if (stream == NULL)
				continue;
			efa_tx_stream_init(stream, peer, rx);
			stream->has_sent = true;
			stream->after_gap = peer_tx->peer == NULL || !peer_tx->peer->raw;
		}
		memset(peer->held, 0, sizeof(peer->held));
		memset(peer->nb_streams_by_health, 0, sizeof(peer->nb_streams_by_health));
		peer->health = EFA_PEER_HEALTHY;
		peer->nb_busy = 0;
	}
}

static bool
efa_peer_tx_is_idle(const struct efa_peer_tx *peer_tx)
{
	for (unsigned int tx = 0; tx < EFA_MAX_TX_QUEUES; tx++)
		if (peer_tx->queues[tx] != NULL &&
		    EFA_LOAD_ACQUIRE(&peer_tx->queues[tx]->nb_busy) != 0)
			return false;
	return true;
}

static void
efa_peer_tx_free(struct efa_peer_tx *peer_tx)
{
	for (unsigned int tx = 0; tx < EFA_MAX_TX_QUEUES; tx++) {
		struct efa_tx_peer *peer = peer_tx->queues[tx];

		for (unsigned int i = 0; peer != NULL && i < RTE_DIM(peer->groups); i++)
			efa_shm_free(peer->groups[i], GROUP_SIZE);
		efa_shm_free(peer, sizeof(*peer));
	}
	LIST_REMOVE(peer_tx, link);
	free(peer_tx);
}

void
efa_peer_txs_collect(struct efa_port *port)
{
	struct efa_peer_tx *peer_tx, *next;

	for (peer_tx = LIST_FIRST(&port->peer_txs); peer_tx != NULL; peer_tx = next) {
		bool forgotten = peer_tx->peer == NULL && peer_tx->nb_routes == 0;

		next = LIST_NEXT(peer_tx, link);
		if (peer_tx->nb_live_routes != 0 || (peer_tx->ah == NULL && !forgotten) ||
		    !efa_peer_tx_is_idle(peer_tx))
			continue;
		if (peer_tx->ah != NULL)
			efa_ah_put(peer_tx->ah);
		peer_tx->ah = NULL;
		if (forgotten)
			efa_peer_tx_free(peer_tx);
	}
}
