/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Stream ids and windows: what each peer may send to each of our Rx queues. */

#include "efa_grant.h"

/* A frame whose send has completed may show in our ring after the message that ends its stream. */
#define REVOKE_DELAY_MS 200
#define MIN_TX_WINDOW 4u
/* A completed send may not yet show in our ring, so senders stop a little short of EFA_WINDOW. */
#define MAX_TX_WINDOW (EFA_WINDOW - 64u)

/* How many Rx queues have started in this process. Each may have taken buffers from any pool. */
static uint32_t efa_rx_starts;

static void
efa_grant_store(struct efa_rxq_ctrl *ctrl, uint16_t id, union efa_grant grant)
{
	/* Pairs with efa_reorder_load_grant(). */
	EFA_STORE_RELEASE(&ctrl->rxq.order.grants[id].word, grant.word);
}

/* Ids are taken in turn, so a tag comes round again only after 16,000 others. Returns 0 if none. */
static uint16_t
efa_grant_stream(struct efa_rxq_ctrl *ctrl, const struct efa_peer *peer, unsigned int tx)
{
	union efa_grant grant;
	uint16_t id;

	if (ctrl->nb_granted == EFA_MAX_STREAMS - 1)
		return 0;
	do {
		ctrl->last_granted = ctrl->last_granted % (EFA_MAX_STREAMS - 1) + 1;
		id = ctrl->last_granted;
		grant = ctrl->rxq.order.grants[id];
	} while (grant.state == EFA_GRANT_LIVE);
	grant.generation++;
	grant.knows_marks = (peer->state.features & EFA_FEATURE_MARKS) != 0;
	if (grant.knows_marks)
		grant.generation &= ~EFA_IMM_MARKS >> EFA_STREAM_ID_BITS;
	grant.peer_id = peer->id;
	grant.tx_queue = tx;
	grant.ordered = ctrl->base.port->args.order && !peer->state.rnr_limited;
	grant.state = EFA_GRANT_LIVE;
	efa_grant_store(ctrl, id, grant);
	ctrl->nb_granted++;
	return (uint16_t)(grant.generation << EFA_STREAM_ID_BITS | id);
}

static void
efa_grant_retire_stream(struct efa_rxq_ctrl *ctrl, uint16_t *tag)
{
	uint16_t id = *tag & EFA_STREAM_ID_MASK;
	union efa_grant grant = ctrl->rxq.order.grants[id];

	grant.state = EFA_GRANT_RETIRED;
	/* If a revocation is already set, it may come too soon for this one, which waits for the
	 * next. */
	grant.due = ctrl->revoke_at_ms == 0;
	if (grant.due)
		ctrl->revoke_at_ms = efa_now_ms() + REVOKE_DELAY_MS;
	efa_grant_store(ctrl, id, grant);
	ctrl->nb_granted--;
	*tag = 0;
}

static bool
efa_grant_feeds(const struct efa_port_state *local, unsigned int tx, unsigned int rx)
{
	return rx < local->nb_rx_queues && local->rx[rx].qkey != 0 &&
	       (local->rss.types != 0 || tx % local->nb_rx_queues == rx);
}

static void
efa_grant_report_no_stream(struct efa_port *port, unsigned int rx)
{
	if (port->peers.stats->streams_refused == 0)
		EFA_LOG(WARNING, port->name,
			"Rx queue %u has no stream left for a peer: it takes %u Tx queues in all; "
			"use fewer of them, or turn RSS off",
			rx, EFA_MAX_STREAMS - 1);
	efa_stat_add(&port->peers.stats->streams_refused, 1);
	port->rx[rx]->has_refused = true;
}

/* epoch is that of the peer's Tx queue, or 0 to end its streams. */
static bool
efa_grant_update_row(struct efa_port *port, struct efa_peer *peer, unsigned int tx, uint32_t epoch)
{
	struct efa_grants *grants = &peer->session->ours;
	bool restarted = grants->tx_epoch[tx] != epoch;
	bool changed = restarted;

	if (epoch == 0 && !restarted)
		return false;
	grants->tx_epoch[tx] = epoch;
	for (unsigned int rx = 0; rx < EFA_MAX_RX_QUEUES; rx++) {
		bool wanted = epoch != 0 && efa_grant_feeds(&port->peers.local, tx, rx);
		uint16_t *tag = &grants->tag[tx][rx];

		if (*tag != 0 && (restarted || !wanted)) {
			efa_grant_retire_stream(port->rx[rx], tag);
			changed = true;
		}
		if (*tag == 0 && wanted) {
			*tag = efa_grant_stream(port->rx[rx], peer, tx);
			if (*tag == 0)
				efa_grant_report_no_stream(port, rx);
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
		changed |= efa_grant_update_row(port, peer, tx, peer->state.tx_epoch[tx]);
	return changed;
}

void
efa_grants_retire_all(struct efa_port *port, struct efa_peer *peer)
{
	for (unsigned int tx = 0; tx < EFA_MAX_TX_QUEUES; tx++)
		efa_grant_update_row(port, peer, tx, 0);
}

/*
 * A stream holds at most its window while nothing is lost. So if the windows together are within
 * what the queue can spare, reordering alone never runs it out of buffers.
 */
static uint16_t
efa_grant_tx_window(const struct efa_rxq_ctrl *ctrl)
{
	uint32_t fair = ctrl->hold_budget / RTE_MAX(ctrl->nb_granted, 1u);

	/* Halves wait for each other, in order or not. */
	if (!ctrl->base.port->args.order &&
	    ctrl->rxq.max_frame <= ctrl->base.port->shared->attr.max_msg_size)
		return MAX_TX_WINDOW;
	/* Rounded, so that few joins change it for everybody. */
	return (uint16_t)RTE_MIN(rte_align32prevpow2(RTE_MAX(fair, MIN_TX_WINDOW)), MAX_TX_WINDOW);
}

/* Each queue may hold most of its own ring, and a part of what its pool has left. */
static void
efa_grants_set_budgets(struct efa_port *port)
{
	struct efa_rxq_ctrl *ctrl;
	unsigned int nb_queues = 0;

	EFA_FOREACH_STARTED(ctrl, port->rx)
		nb_queues++;
	EFA_FOREACH_STARTED(ctrl, port->rx) {
		const struct efa_rxq *rxq = &ctrl->rxq;
		uint32_t spare = RTE_MAX(rte_mempool_avail_count(rxq->pool), rxq->pool_floor) -
				 rxq->pool_floor;

		ctrl->hold_budget = rxq->depth - rxq->depth / 4u;
		/* A held message that reaches into the room keeps its request, whatever the pool
		 * has. */
		if (rxq->room.base == NULL)
			ctrl->hold_budget += spare / RTE_MAX(nb_queues, 4u) / rxq->nb_segs;
	}
}

void
efa_grants_begin(struct efa_rxq_ctrl *ctrl)
{
	struct efa_port *port = ctrl->base.port;

	port->control.rx_starts_seen = EFA_ATOMIC_ADD(&efa_rx_starts, 1) + 1;
	efa_grants_set_budgets(port);
	ctrl->revoke_at_ms = 0;
	ctrl->rxq.max_tx_window = efa_grant_tx_window(ctrl);
	efa_grants_offer(ctrl);
}

void
efa_grants_offer(struct efa_rxq_ctrl *ctrl)
{
	struct efa_port_state *local = &ctrl->base.port->peers.local;
	uint64_t bit = RTE_BIT64(ctrl->base.id);

	if (ctrl->base.port->link_is_off)
		return;
	local->rx[ctrl->base.id] = (struct efa_queue_addr){.qkey = ctrl->rxq.qp.qkey,
							   .qpn = ctrl->rxq.qp.qpn,
							   .tx_window = efa_grant_tx_window(ctrl)};
	local->rx_drop_mask = (local->rx_drop_mask & ~bit) | (ctrl->conf.rx_drop_en != 0 ? bit : 0);
}

bool
efa_grants_review_budgets(struct efa_port *port)
{
	uint32_t rx_starts = EFA_LOAD(&efa_rx_starts);

	if (rx_starts == port->control.rx_starts_seen)
		return false;
	port->control.rx_starts_seen = rx_starts;
	efa_grants_set_budgets(port);
	return true;
}

void
efa_grants_withdraw(struct efa_rxq_ctrl *ctrl)
{
	struct efa_peers *peers = &ctrl->base.port->peers;

	peers->local.rx[ctrl->base.id] = (struct efa_queue_addr){0};
	EFA_FOREACH_PEER(peer, peers)
		for (unsigned int tx = 0; tx < EFA_MAX_TX_QUEUES && peer->session != NULL; tx++)
			if (peer->session->ours.tag[tx][ctrl->base.id] != 0)
				efa_grant_retire_stream(
					ctrl, &peer->session->ours.tag[tx][ctrl->base.id]);
}

void
efa_grants_retry(struct efa_port *port)
{
	bool has_room = false;

	for (unsigned int rx = 0; rx < EFA_MAX_RX_QUEUES; rx++) {
		struct efa_rxq_ctrl *ctrl = port->rx[rx];

		if (ctrl != NULL && ctrl->has_refused && ctrl->nb_granted < EFA_MAX_STREAMS - 1) {
			ctrl->has_refused = false;
			has_room = true;
		}
	}
	if (!has_room)
		return;
	EFA_FOREACH_PEER(peer, &port->peers)
		if (peer->session != NULL && peer->phase >= EFA_PEER_ADMITTED &&
		    efa_grants_update(port, peer))
			efa_session_mark_dirty(&port->peers, peer);
}

bool
efa_grants_balance(struct efa_port *port)
{
	struct efa_port_state *local = &port->peers.local;
	bool changed = false;

	for (unsigned int rx = 0; rx < local->nb_rx_queues; rx++) {
		uint16_t tx_window =
			local->rx[rx].qkey != 0 ? efa_grant_tx_window(port->rx[rx]) : 0;

		changed |= tx_window != local->rx[rx].tx_window;
		local->rx[rx].tx_window = tx_window;
		if (tx_window != 0 && tx_window > port->rx[rx]->rxq.max_tx_window)
			EFA_STORE(&port->rx[rx]->rxq.max_tx_window, tx_window);
	}
	return changed;
}

static void
efa_grant_revoke_retired(struct efa_rxq_ctrl *ctrl, uint64_t now_ms)
{
	ctrl->revoke_at_ms = 0;
	for (uint16_t id = 1; id < EFA_MAX_STREAMS; id++) {
		union efa_grant grant = ctrl->rxq.order.grants[id];

		if (grant.state != EFA_GRANT_RETIRED)
			continue;
		if (grant.due)
			grant.state = EFA_GRANT_REVOKED;
		else
			ctrl->revoke_at_ms = now_ms + REVOKE_DELAY_MS;
		grant.due = true;
		efa_grant_store(ctrl, id, grant);
	}
	EFA_STORE_RELEASE(&ctrl->rxq.revoked, true);
	EFA_STORE_RELEASE(&ctrl->rxq.update_pending, 1);
}

void
efa_grants_revoke(struct efa_port *port, uint64_t now_ms)
{
	for (unsigned int rx = 0; rx < port->peers.local.nb_rx_queues; rx++) {
		struct efa_rxq_ctrl *ctrl = port->rx[rx];

		if (efa_queue_is_started(ctrl) && ctrl->revoke_at_ms != 0 &&
		    now_ms >= ctrl->revoke_at_ms)
			efa_grant_revoke_retired(ctrl, now_ms);
	}
}
