/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Building the table of routes, and handing it to the Tx queues. Only changed peers get a new
 * route. */

#include "efa_control.h"
#include "efa_peer_tx.h"
#include "efa_rxq.h"
#include "hw/efa_shm.h"

/* routes[], by_peer_id[] and macs[] follow one another. */
static size_t
efa_routes_size(size_t id_limit, size_t nb_macs)
{
	return sizeof(struct efa_routes) + 2 * id_limit * sizeof(struct efa_route *) +
	       nb_macs * sizeof(struct efa_mac_entry);
}

void
efa_routes_put(struct efa_routes *routes)
{
	if (routes == NULL || --routes->refs != 0)
		return;
	for (uint32_t i = 0; i < routes->nb_routes; i++)
		efa_route_put(routes->routes[i]);
	efa_shm_free(routes, efa_routes_size(routes->id_limit, routes->mac_mask + 1));
}

static void
efa_routes_free_version(struct efa_table_version *version)
{
	struct efa_routes_version *hold = container_of(version, struct efa_routes_version, version);

	efa_routes_put(hold->routes);
	efa_shm_free(hold, sizeof(*hold));
}

void
efa_routes_collect(struct efa_txq_ctrl *ctrl)
{
	efa_table_collect(&ctrl->txq.route_table, efa_routes_free_version);
}

void
efa_routes_withdraw(struct efa_txq_ctrl *ctrl)
{
	ctrl->txq.routes = NULL;
	ctrl->txq.sole = NULL;
	ctrl->txq.only = NULL;
	efa_table_clear(&ctrl->txq.route_table, efa_routes_free_version);
}

bool
efa_routes_lead_anywhere(const struct efa_port *port)
{
	for (uint32_t i = 0; port->routes != NULL && i < port->routes->nb_up; i++)
		if (port->routes->routes[i]->has_stream)
			return true;
	return false;
}

/* A peer's claim to one of the MACs that it lists. A later one is stronger. */
enum claim {
	CLAIM_DEPARTED,
	CLAIM_SILENT, /* it has missed a probe, so most likely it has died */
	CLAIM_STOPPED,
	CLAIM_ADDED,
	CLAIM_OWN,
};

static enum claim
efa_route_claim(const struct efa_route *route, uint64_t mac)
{
	const struct efa_peer *peer = route->owner->peer;

	if (route->departed)
		return CLAIM_DEPARTED;
	if (peer->session->mac_probe.is_overdue)
		return CLAIM_SILENT;
	if (!efa_peer_receives(peer))
		return CLAIM_STOPPED;
	return mac == efa_mac_number(&peer->state.macs[0]) ? CLAIM_OWN : CLAIM_ADDED;
}

/*
 * Which of two routes a MAC's entry is to have. NULL stands for an added MAC that several live
 * ports list: with no route, it is looked up among the learnt ones, and so follows its last frame.
 */
static struct efa_route *
efa_route_choose(struct efa_route *holder, struct efa_route *route, uint64_t mac)
{
	const enum claim held = holder != NULL ? efa_route_claim(holder, mac) : CLAIM_ADDED;
	const enum claim claim = efa_route_claim(route, mac);
	const struct efa_peer *peer = route->owner->peer;

	if (claim != held || holder == route)
		return claim > held ? route : holder;
	if (claim == CLAIM_ADDED)
		return NULL;
	if (claim == CLAIM_OWN)
		return peer->state.start_time < holder->owner->peer->state.start_time ? route :
											holder;
	return peer->admission > holder->owner->peer->admission ? route : holder;
}

/* Returns whether any of its peer's MACs now leads to the route. */
static bool
efa_routes_add_macs(struct efa_routes *routes, struct efa_route *route)
{
	const struct efa_peer *peer = route->owner->peer;
	bool added = false;

	for (unsigned int i = 0; i < peer->state.nb_macs; i++) {
		uint64_t mac = efa_mac_number(&peer->state.macs[i]);
		struct efa_mac_entry *entry = efa_routes_find(routes, mac);

		entry->route =
			entry->mac == mac ? efa_route_choose(entry->route, route, mac) : route;
		entry->mac = mac;
		added |= entry->route == route;
	}
	return added;
}

static int
efa_routes_add_peers(struct efa_port *port, struct efa_routes *routes, bool departed)
{
	EFA_FOREACH_PEER(peer, &port->peers) {
		struct efa_route *route;

		if (departed ? !efa_peer_has_departed(peer) : !efa_peer_is_reachable(peer))
			continue;
		route = efa_route_get(port, peer);
		if (route == NULL)
			return -ENOMEM;
		routes->has_filters |= !departed && peer->state.filters != 0;
		if (!departed && !peer->raw)
			routes->by_peer_id[peer->id] = route;
		if (efa_routes_add_macs(routes, route) || !departed)
			routes->routes[routes->nb_routes++] = route;
		else
			efa_route_put(route);
	}
	return 0;
}

static struct efa_routes *
efa_routes_create(struct efa_port *port)
{
	const uint32_t id_limit = port->peers.id_limit;
	struct efa_routes *routes;
	uint32_t nb_macs = 0;
	int ret;

	EFA_FOREACH_PEER(peer, &port->peers)
		nb_macs += peer->state.nb_macs;
	nb_macs = rte_align32pow2(4 * RTE_MAX(nb_macs, 1u));
	routes = efa_shm_alloc(efa_routes_size(id_limit, nb_macs));
	if (routes == NULL)
		return NULL;
	*routes = (struct efa_routes){.macs = (void *)(routes->routes + 2 * (size_t)id_limit),
				      .mac_mask = nb_macs - 1,
				      .by_peer_id = routes->routes + id_limit,
				      .id_limit = id_limit,
				      .refs = 1};
	for (uint32_t i = 0; i < nb_macs; i++)
		routes->macs[i] = (struct efa_mac_entry){.mac = EFA_MAC_NONE};
	if (port->link_is_off)
		return routes;
	ret = efa_routes_add_peers(port, routes, false);
	routes->nb_up = routes->nb_routes;
	if (ret == 0)
		ret = efa_routes_add_peers(port, routes, true);
	if (routes->nb_routes > 1)
		routes->learnt = port->learnt;
	if (ret == 0)
		return routes;
	efa_routes_put(routes);
	return NULL;
}

int
efa_routes_publish(struct efa_port *port)
{
	struct efa_routes *routes = efa_routes_create(port);
	struct efa_rxq_ctrl *rxq_ctrl;
	struct efa_txq_ctrl *ctrl;

	if (routes == NULL)
		return -ENOMEM;
	EFA_FOREACH_STARTED(rxq_ctrl, port->rx)
		EFA_STORE(&rxq_ctrl->rxq.learnt, routes->learnt);
	EFA_FOREACH_STARTED(ctrl, port->tx) {
		struct efa_routes_version *hold = efa_shm_alloc(sizeof(*hold));

		if (hold == NULL) {
			efa_routes_put(routes);
			return -ENOMEM;
		}
		hold->routes = routes;
		routes->refs++;
		efa_table_publish(&ctrl->txq.route_table, &hold->version, efa_routes_free_version);
		EFA_STORE_RELEASE(&ctrl->txq.attention, 1);
		efa_backlog_look_soon(ctrl);
	}
	/* The link follows this table, so it must not come up before every queue has the routes. */
	efa_routes_put(port->routes);
	port->routes = routes;
	return 0;
}
