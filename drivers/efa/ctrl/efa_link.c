/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Whether the link is up, and whether it is worth waiting for. */

#include "efa_link.h"
#include "efa_control.h"
#include "efa_peer_tx.h"
#include "efa_rxq.h"

/* Whether a peer that has no Rx queue, and so can grant us nothing, has a stream to us. */
static bool
efa_link_has_pure_sender(const struct efa_port *port)
{
	EFA_FOREACH_PEER(peer, &port->peers) {
		if (peer->raw || peer->state.nb_rx_queues != 0 || !efa_peer_is_reachable(peer))
			continue;
		for (unsigned int tx = 0; tx < peer->state.nb_tx_queues; tx++)
			for (unsigned int rx = 0; rx < port->peers.local.nb_rx_queues; rx++)
				if (peer->session->ours.tag[tx][rx] != 0)
					return true;
	}
	return false;
}

static bool
efa_link_is_up(const struct efa_port *port)
{
	const struct efa_port_state *local = &port->peers.local;

	if (!port->started || port->link_is_off || port->shared->removed)
		return false;
	if (efa_routes_lead_anywhere(port))
		return true;
	/* A port that only receives is granted nothing. */
	for (unsigned int id = 0; id < local->nb_rx_queues && local->nb_tx_queues == 0; id++)
		if (local->rx[id].addr.qkey != 0 &&
		    (port->rx[id]->rxq.ledger.nb_streams != 0 || port->nb_raw_sources != 0))
			return true;
	return efa_link_has_pure_sender(port);
}

/* Any port can still be called by one that has been given its address. */
static bool
efa_link_expects_peers(const struct efa_port *port)
{
	return port->peers.is_inviting || efa_peer_from(&port->peers, 0) != NULL;
}

void
efa_publish_link(struct efa_port *port)
{
	struct rte_eth_dev *dev = efa_dev_of(port);
	bool up = efa_link_is_up(port);
	struct rte_eth_link link;

	memset(&link, 0, sizeof(link));
	link.link_status = up ? RTE_ETH_LINK_UP : RTE_ETH_LINK_DOWN;
	link.link_duplex = RTE_ETH_LINK_FULL_DUPLEX;
	link.link_autoneg = RTE_ETH_LINK_FIXED;
	if (up)
		link.link_speed = port->shared->attr.link_mbps != 0 ? port->shared->attr.link_mbps :
								      RTE_ETH_SPEED_NUM_UNKNOWN;
	rte_eth_linkstatus_set(dev, &link);
	EFA_STORE(&port->shared->link_is_awaited, !up && port->started && !port->link_is_off &&
							  !port->shared->removed &&
							  efa_link_expects_peers(port));
	if (up != port->link_up && port->started && dev->data->dev_conf.intr_conf.lsc != 0)
		efa_event_raise(port, RTE_ETH_EVENT_INTR_LSC);
	port->link_up = up;
}

void
efa_hint_if_alone(struct efa_port *port)
{
	char addr[EFA_ADDR_STRLEN];

	efa_port_lock(port);
	if (!port->has_hinted && !efa_link_expects_peers(port)) {
		port->has_hinted = true;
		EFA_LOG(NOTICE, port->name,
			"the link stays down until there is a peer: give one port listen=ADDR:PORT "
			"and the others peer=HOST:PORT, or give them peer=%s",
			efa_addr_format(&port->peers.self, addr));
	}
	efa_port_unlock(port);
}
