/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#include "efa_grant.h"

/* A frame whose send has completed may show in our ring after the message that ends its stream. */
#define REVOKE_DELAY_MS 200
#define MIN_SPAN 4u
/* For the same reason, senders stop a little short of the window. */
#define MAX_SPAN (EFA_WINDOW - 64u)

static void
store_grant(struct efa_rxq *rxq, uint16_t id, union efa_grant grant)
{
	/* Pairs with load_grant(). */
	EFA_STORE_RELEASE(&rxq->order.grants[id].word, grant.word);
}

/* Ids are taken in turn, so a tag comes round again only after 65,000 others. Returns 0 if none. */
static uint16_t
grant_stream(struct efa_rxq *rxq, const struct efa_peer *peer, unsigned int tx)
{
	union efa_grant grant;
	uint16_t id;

	if (rxq->nb_granted == EFA_MAX_STREAMS - 1)
		return 0;
	do {
		rxq->last_granted = rxq->last_granted % (EFA_MAX_STREAMS - 1) + 1;
		id = rxq->last_granted;
		grant = rxq->order.grants[id];
	} while (grant.state == EFA_GRANT_LIVE);
	grant.generation++;
	grant.peer_id = peer->id;
	grant.tx_queue = tx;
	grant.ordered = rxq->port->args.order && !peer->state.gives_up;
	grant.state = EFA_GRANT_LIVE;
	store_grant(rxq, id, grant);
	rxq->nb_granted++;
	return (uint16_t)(grant.generation << EFA_STREAM_ID_BITS | id);
}

static void
retire_stream(struct efa_rxq *rxq, uint16_t *tag)
{
	uint16_t id = *tag & EFA_STREAM_ID_MASK;
	union efa_grant grant = rxq->order.grants[id];

	grant.state = EFA_GRANT_RETIRED;
	store_grant(rxq, id, grant);
	rxq->nb_granted--;
	rxq->revoke_at_ms = efa_now_ms() + REVOKE_DELAY_MS;
	*tag = 0;
}

static bool
feeds(const struct efa_port_state *local, unsigned int tx, unsigned int rx)
{
	return rx < local->nb_rx_queues && local->rx[rx].qkey != 0 &&
	       (local->rss.types != 0 || tx % local->nb_rx_queues == rx);
}

static void
report_no_stream(struct efa_port *port, unsigned int rx)
{
	if (port->peers.stats.streams_refused == 0)
		EFA_LOG(WARNING, port->name,
			"Rx queue %u has no stream left for a peer: it takes %u Tx queues in all; "
			"use fewer of them, or turn RSS off",
			rx, EFA_MAX_STREAMS - 1);
	efa_stat_add(&port->peers.stats.streams_refused, 1);
	port->rx[rx].queue->has_refused = true;
}

/* epoch is that of the peer's Tx queue, or 0 to end its streams. */
static bool
update_row(struct efa_port *port, struct efa_peer *peer, unsigned int tx, uint32_t epoch)
{
	struct efa_grants *grants = &peer->session->ours;
	bool restarted = grants->tx_epoch[tx] != epoch;
	bool changed = restarted;

	if (epoch == 0 && !restarted)
		return false;
	grants->tx_epoch[tx] = epoch;
	for (unsigned int rx = 0; rx < EFA_MAX_RX_QUEUES; rx++) {
		bool wanted = epoch != 0 && feeds(&port->peers.local, tx, rx);
		uint16_t *tag = &grants->tag[tx][rx];

		if (*tag != 0 && (restarted || !wanted)) {
			retire_stream(port->rx[rx].queue, tag);
			changed = true;
		}
		if (*tag == 0 && wanted) {
			*tag = grant_stream(port->rx[rx].queue, peer, tx);
			if (*tag == 0)
				report_no_stream(port, rx);
			changed |= *tag != 0;
		}
	}
	return changed;
}

bool
efa_grants_update(struct efa_port *port, struct efa_peer *peer)
{
	bool changed = false;

	for (unsigned int tx = 0; tx < EFA_MAX_TX_QUEUES; tx++)
		changed |= update_row(port, peer, tx, peer->state.tx_epoch[tx]);
	return changed;
}

void
efa_grants_retire_all(struct efa_port *port, struct efa_peer *peer)
{
	for (unsigned int tx = 0; tx < EFA_MAX_TX_QUEUES; tx++)
		update_row(port, peer, tx, 0);
}

/*
 * A stream holds at most its span while nothing is lost. So if the spans together are within what
 * the queue can spare, reordering alone never runs it out of buffers.
 */
static uint16_t
span_for(const struct efa_rxq *rxq)
{
	uint32_t fair = rxq->hold_budget / RTE_MAX(rxq->nb_granted, 1u);

	if (!rxq->port->args.order)
		return MAX_SPAN;
	/* Rounded, so that few joins change it for everybody. */
	return (uint16_t)RTE_MIN(rte_align32prevpow2(RTE_MAX(fair, MIN_SPAN)), MAX_SPAN);
}

void
efa_grants_begin(struct efa_rxq *rxq)
{
	/* Most of its own ring, and a part of what the pool has left, which others draw on too. */
	rxq->hold_budget = rxq->depth - rxq->depth / 4u +
			   rte_mempool_avail_count(rxq->pool) / 4u / rxq->nb_segs;
	rxq->revoke_at_ms = 0;
	rxq->port->peers.local.rx[rxq->id] = (struct efa_queue_name){
		.qkey = rxq->qp.qkey, .qpn = rxq->qp.qpn, .span = span_for(rxq)};
}

void
efa_grants_withdraw(struct efa_rxq *rxq)
{
	struct efa_peers *peers = &rxq->port->peers;

	peers->local.rx[rxq->id] = (struct efa_queue_name){0};
	EFA_FOREACH_PEER(peer, peers)
		for (unsigned int tx = 0; tx < EFA_MAX_TX_QUEUES && peer->session != NULL; tx++)
			if (peer->session->ours.tag[tx][rxq->id] != 0)
				retire_stream(rxq, &peer->session->ours.tag[tx][rxq->id]);
}

void
efa_grants_retry(struct efa_port *port)
{
	bool has_room = false;

	for (unsigned int rx = 0; rx < EFA_MAX_RX_QUEUES; rx++) {
		struct efa_rxq *rxq = port->rx[rx].queue;

		if (rxq != NULL && rxq->has_refused && rxq->nb_granted < EFA_MAX_STREAMS - 1) {
			rxq->has_refused = false;
			has_room = true;
		}
	}
	EFA_FOREACH_PEER(peer, &port->peers)
		if (has_room && peer->session != NULL && peer->phase >= EFA_PEER_ADMITTED &&
		    efa_grants_update(port, peer))
			efa_session_touch(peer);
}

bool
efa_grants_balance(struct efa_port *port)
{
	struct efa_port_state *local = &port->peers.local;
	bool changed = false;

	for (unsigned int rx = 0; rx < local->nb_rx_queues; rx++) {
		uint16_t span = local->rx[rx].qkey != 0 ? span_for(port->rx[rx].queue) : 0;

		changed |= span != local->rx[rx].span;
		local->rx[rx].span = span;
	}
	return changed;
}

static void
revoke_retired(struct efa_rxq *rxq)
{
	for (uint16_t id = 1; id < EFA_MAX_STREAMS; id++) {
		union efa_grant grant = rxq->order.grants[id];

		if (grant.state == EFA_GRANT_RETIRED) {
			grant.state = EFA_GRANT_REVOKED;
			store_grant(rxq, id, grant);
		}
	}
	rxq->revoke_at_ms = 0;
	EFA_STORE_RELEASE(&rxq->poked, 1);
}

void
efa_grants_revoke(struct efa_port *port, uint64_t now_ms)
{
	for (unsigned int rx = 0; rx < port->peers.local.nb_rx_queues; rx++) {
		struct efa_rxq *rxq = port->rx[rx].queue;

		if (port->peers.local.rx[rx].qkey != 0 && rxq->revoke_at_ms != 0 &&
		    now_ms >= rxq->revoke_at_ms)
			revoke_retired(rxq);
	}
}
