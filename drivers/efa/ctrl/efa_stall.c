/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Reporting peers that hang or are slow. It is the queues that find them, and that act on it. */

#include "efa_control.h"
#include "efa_peer_tx.h"

static void
efa_stall_log(const struct efa_port *port, const struct efa_peer *peer, bool rdma)
{
	const char *consequence = rdma ? "new operations for it fail" : "its frames are dropped";
	char label[EFA_PEER_LABEL_SIZE];

	EFA_LOG(WARNING, port->name,
		"peer %s has taken no %s for stall_timeout_ms; %s until it %s again",
		efa_peer_label(peer, label), rdma ? "immediate" : "frame",
		peer->health == EFA_PEER_STALLED ? consequence : "bursts are short",
		rdma ? "polls its RDMA queues" : "reads its Rx queues");
}

static void
efa_stall_review(struct efa_port *port, struct efa_peer *peer)
{
	uint8_t tx_health = EFA_PEER_HEALTHY, before = peer->health;
	const uint8_t rdma_health = port->rdma_ops->peer_health(port, peer->id);

	for (unsigned int id = 0; id < EFA_MAX_TX_QUEUES && peer->tx != NULL; id++)
		if (peer->tx->queues[id] != NULL)
			tx_health = RTE_MAX(tx_health, EFA_LOAD(&peer->tx->queues[id]->health));
	peer->health = RTE_MAX(tx_health, rdma_health);
	if (peer->health > before)
		efa_stall_log(port, peer, rdma_health > tx_health);
	if ((peer->health == EFA_PEER_STALLED) == (before == EFA_PEER_STALLED))
		return;
	efa_stat_add(&port->peers.stats->peer_stalls, peer->health == EFA_PEER_STALLED);
	efa_event_raise_peer(port, peer);
}

void
efa_stalls_check(struct efa_port *port)
{
	bool has_unhealthy_peer = port->control.has_unhealthy_peer;
	struct efa_txq_ctrl *txq_ctrl;

	EFA_FOREACH_STARTED(txq_ctrl, port->tx)
		has_unhealthy_peer |= EFA_LOAD(&txq_ctrl->txq.has_unhealthy_peer);
	if (!has_unhealthy_peer)
		return;
	port->control.has_unhealthy_peer = false;
	EFA_FOREACH_PEER(peer, &port->peers) {
		if (peer->phase == EFA_PEER_UP)
			efa_stall_review(port, peer);
		port->control.has_unhealthy_peer |= peer->health != EFA_PEER_HEALTHY;
	}
}

void
efa_slow_peers_check(struct efa_port *port, uint64_t now_ms)
{
	const uint64_t period_ms = now_ms - port->control.slow_peers_seen_ms;
	char label[EFA_PEER_LABEL_SIZE];

	if (period_ms < port->args.stall_timeout_ms)
		return;
	port->control.slow_peers_seen_ms = now_ms;
	EFA_FOREACH_PEER(peer, &port->peers) {
		const uint64_t blocked_us = efa_peer_blocked_us(peer);
		const uint64_t blocked_ms =
			(blocked_us - peer->blocked_us_seen) / (US_PER_S / MS_PER_S);

		peer->blocked_us_seen = blocked_us;
		/* One that hangs has a line of its own. */
		if (blocked_ms <= period_ms / 2 || peer->slowness_logged ||
		    peer->health != EFA_PEER_HEALTHY)
			continue;
		peer->slowness_logged = true;
		EFA_LOG(NOTICE, port->name,
			"peer %s has slowed this port for most of stall_timeout_ms; "
			"see \"Why is it slow?\" in the manual's page on statistics",
			efa_peer_label(peer, label));
	}
}
