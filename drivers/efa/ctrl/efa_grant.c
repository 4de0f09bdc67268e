/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The life of the streams into our Rx queues: from a grant, with its first credit, to their end. */

#include "efa_grant.h"
#include "hw/efa_shm.h"

/* A frame whose send has completed may show in our ring after the message that ends its stream. */
#define REVOKE_DELAY_MS 200

static size_t
efa_grant_stream_size(uint32_t max_tail_bytes)
{
	return sizeof(struct efa_rx_stream) + max_tail_bytes;
}

static void
efa_grant_count_streams(struct efa_rxq_ctrl *ctrl, uint32_t nb_streams)
{
	struct efa_ledger *ledger = &ctrl->rxq.ledger;

	EFA_STORE(&ledger->nb_streams, nb_streams);
	EFA_STORE(&ledger->idle_window, efa_ledger_idle_window(ctrl->rxq.depth, nb_streams));
}

/* Tags are taken in turn, so one comes round again only after 16,000 others. Returns 0 if none. */
static uint16_t
efa_grant_next_tag(struct efa_rxq_ctrl *ctrl)
{
	for (uint32_t tries = 0; tries < EFA_MAX_STREAMS; tries++) {
		ctrl->last_tag = (ctrl->last_tag + 1) & EFA_TAG_MASK;
		if ((ctrl->last_tag & EFA_STREAM_ID_MASK) != 0 &&
		    efa_rx_stream_of(&ctrl->rxq, ctrl->last_tag) == ctrl->rxq.nobody)
			return ctrl->last_tag;
	}
	return 0;
}

/*
 * Credit cannot be taken back, so the first window allows for the nb_coming streams that are about
 * to be granted, this one among them. Returns the tag, or 0.
 */
static uint16_t
efa_grant_stream(struct efa_rxq_ctrl *ctrl, struct efa_peer *peer, unsigned int tx,
		 uint32_t nb_coming)
{
	const struct efa_queue_addr *sender = &peer->state.tx[tx].addr;
	uint16_t *first_window = &peer->session->ours.first_window[tx];
	struct efa_rxq *rxq = &ctrl->rxq;
	const uint16_t max_message = RTE_MIN(rxq->max_message, peer->state.max_message);
	const uint16_t max_tail_bytes = EFA_MAX_FRAME - max_message;
	const uint16_t tag = efa_grant_next_tag(ctrl);
	struct efa_rx_stream *stream =
		tag != 0 ? efa_shm_alloc(efa_grant_stream_size(max_tail_bytes)) : NULL;
	uint32_t window;

	if (stream == NULL)
		return 0;
	*stream = (struct efa_rx_stream){
		.fast_tag = EFA_RX_NOT_FAST,
		.peer_id = peer->id,
		.tag = tag,
		.tx_queue = (uint8_t)tx,
		.credit_ctrl = efa_wqe_ctrl(EFA_WQE_HAS_IMM | EFA_WQE_INLINE, sender->qpn,
					    sizeof(stream->credit)) |
			       tag,
		.credit_imm_ah = (uint64_t)efa_ah_handle(peer->ah, rxq->direct)
					 << EFA_WQE_AH_SHIFT |
				 (uint32_t)peer->session->theirs.peer_id << EFA_CREDIT_PEER_SHIFT |
				 ctrl->base.id,
		.credit_qkey = sender->qkey,
		.serial = ++ctrl->nb_grants,
		.ah = efa_ah_hold(peer->ah),
		.max_tail_bytes = max_tail_bytes,
		.max_message = max_message,
	};
	window = efa_ledger_idle_window(rxq->depth, rxq->ledger.nb_streams + nb_coming);
	efa_grant_count_streams(ctrl, rxq->ledger.nb_streams + 1);
	window = efa_ledger_book(&rxq->ledger, stream, rxq->depth, window, 1);
	efa_rx_stream_set_window(stream, window);
	*first_window = (uint16_t)RTE_MIN((uint32_t)*first_window, window);
	LIST_INSERT_HEAD(&ctrl->live_streams, stream, link);
	/* Pairs with efa_rx_stream_of(). */
	EFA_STORE_RELEASE(&rxq->streams[tag & EFA_STREAM_ID_MASK], stream);
	return tag;
}

static void
efa_grant_retire_stream(struct efa_rxq_ctrl *ctrl, uint16_t *tag)
{
	struct efa_rx_stream *stream = efa_rx_stream_of(&ctrl->rxq, *tag);

	stream->retired_ms = efa_now_ms();
	LIST_REMOVE(stream, link);
	LIST_INSERT_HEAD(&ctrl->retired_streams, stream, link);
	EFA_STORE(&ctrl->rxq.nb_retired, ctrl->rxq.nb_retired + 1);
	EFA_STORE(&stream->state, EFA_GRANT_RETIRED);
	efa_grant_count_streams(ctrl, ctrl->rxq.ledger.nb_streams - 1);
	*tag = 0;
}

static void
efa_grant_free_stream(struct efa_rx_stream *stream)
{
	LIST_REMOVE(stream, link);
	efa_ah_put(stream->ah);
	efa_shm_free(stream, efa_grant_stream_size(stream->max_tail_bytes));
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

/* End the streams of a Tx queue that has stopped, or started anew. Says whether it has. */
static bool
efa_grant_follow_epoch(struct efa_port *port, struct efa_grants *grants, unsigned int tx,
		       uint32_t epoch)
{
	if (grants->tx_epoch[tx] == epoch)
		return false;
	grants->tx_epoch[tx] = epoch;
	grants->first_window[tx] = EFA_MAX_WINDOW;
	for (unsigned int rx = 0; rx < EFA_MAX_RX_QUEUES; rx++)
		if (grants->tag[tx][rx] != 0)
			efa_grant_retire_stream(port->rx[rx], &grants->tag[tx][rx]);
	return true;
}

/* A stream stays when RSS is turned off, since its sender may have frames for it yet. */
static bool
efa_grant_is_missing(const struct efa_port_state *local, const struct efa_grants *grants,
		     unsigned int tx, unsigned int rx)
{
	return grants->tx_epoch[tx] != 0 && grants->tag[tx][rx] == 0 &&
	       (local->rss.types != 0 || tx % local->nb_rx_queues == rx);
}

bool
efa_grants_update(struct efa_port *port, struct efa_peer *peer)
{
	const struct efa_port_state *local = &port->peers.local;
	struct efa_grants *grants = &peer->session->ours;
	bool changed = false;

	for (unsigned int tx = 0; tx < EFA_MAX_TX_QUEUES; tx++)
		changed |= efa_grant_follow_epoch(port, grants, tx, peer->state.tx[tx].epoch);
	for (unsigned int rx = 0; rx < local->nb_rx_queues; rx++) {
		uint32_t nb_coming = 0;

		for (unsigned int tx = 0;
		     tx < peer->state.nb_tx_queues && local->rx[rx].addr.qkey != 0; tx++)
			nb_coming += efa_grant_is_missing(local, grants, tx, rx);
		for (unsigned int tx = 0; nb_coming != 0; tx++) {
			if (!efa_grant_is_missing(local, grants, tx, rx))
				continue;
			grants->tag[tx][rx] = efa_grant_stream(port->rx[rx], peer, tx, nb_coming--);
			if (grants->tag[tx][rx] == 0)
				efa_grant_report_no_stream(port, rx);
			changed |= grants->tag[tx][rx] != 0;
		}
	}
	return changed;
}

void
efa_grants_retire_all(struct efa_port *port, struct efa_peer *peer)
{
	for (unsigned int tx = 0; tx < EFA_MAX_TX_QUEUES; tx++)
		efa_grant_follow_epoch(port, &peer->session->ours, tx, 0);
}

static struct efa_rx_offer
efa_grant_make_offer(const struct efa_rxq_ctrl *ctrl)
{
	const struct efa_rxq *rxq = &ctrl->rxq;

	return (struct efa_rx_offer){
		.addr = {.qkey = rxq->qp.qkey, .qpn = rxq->qp.qpn},
		.max_message = rxq->max_message,
		.idle_window = (uint16_t)efa_ledger_idle_window(rxq->depth, rxq->ledger.nb_streams),
		.flags = (efa_queue_packs(&ctrl->base) ? EFA_RX_TAKES_PACKS : 0) |
			 (efa_queue_is_counted(&ctrl->base) ? EFA_RX_IS_COUNTED : 0) |
			 (ctrl->conf.rx_drop_en != 0 ? EFA_RX_DROP_EN : 0),
	};
}

void
efa_grants_offer(struct efa_rxq_ctrl *ctrl)
{
	if (!ctrl->base.port->link_is_off)
		ctrl->base.port->peers.local.rx[ctrl->base.id] = efa_grant_make_offer(ctrl);
}

bool
efa_grants_update_offers(struct efa_port *port)
{
	struct efa_rxq_ctrl *ctrl;
	bool changed = false;

	EFA_FOREACH_STARTED(ctrl, port->rx) {
		struct efa_rx_offer *offer = &port->peers.local.rx[ctrl->base.id];
		const struct efa_rx_offer old = *offer;

		if (old.addr.qkey != 0)
			*offer = efa_grant_make_offer(ctrl);
		changed |= offer->idle_window != old.idle_window || offer->flags != old.flags;
	}
	return changed;
}

void
efa_grants_withdraw(struct efa_rxq_ctrl *ctrl)
{
	struct efa_peers *peers = &ctrl->base.port->peers;

	peers->local.rx[ctrl->base.id] = (struct efa_rx_offer){0};
	EFA_FOREACH_PEER(peer, peers)
		for (unsigned int tx = 0; tx < EFA_MAX_TX_QUEUES && peer->session != NULL; tx++)
			if (peer->session->ours.tag[tx][ctrl->base.id] != 0)
				efa_grant_retire_stream(
					ctrl, &peer->session->ours.tag[tx][ctrl->base.id]);
}

void
efa_grants_clear(struct efa_rxq_ctrl *ctrl)
{
	while (!LIST_EMPTY(&ctrl->retired_streams))
		efa_grant_free_stream(LIST_FIRST(&ctrl->retired_streams));
}

void
efa_grants_retry(struct efa_port *port)
{
	struct efa_rxq_ctrl *ctrl;
	bool has_room = false;

	EFA_FOREACH_STARTED(ctrl, port->rx) {
		if (ctrl->has_refused &&
		    ctrl->rxq.ledger.nb_streams + ctrl->rxq.nb_retired < EFA_MAX_STREAMS - 1) {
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

void
efa_grants_collect(struct efa_rxq_ctrl *ctrl, uint64_t now_ms)
{
	struct efa_rx_stream *stream, *next;
	struct efa_rxq *rxq = &ctrl->rxq;

	for (stream = LIST_FIRST(&ctrl->retired_streams); stream != NULL; stream = next) {
		next = LIST_NEXT(stream, link);
		if (EFA_LOAD_ACQUIRE(&stream->has_ended)) {
			efa_grant_free_stream(stream);
			EFA_STORE(&rxq->nb_retired, rxq->nb_retired - 1);
			ctrl->base.port->control.tables_stale |= ctrl->has_refused;
		} else if (stream->state == EFA_GRANT_RETIRED &&
			   now_ms >= stream->retired_ms + REVOKE_DELAY_MS) {
			EFA_STORE(&stream->state, EFA_GRANT_REVOKED);
			EFA_STORE_RELEASE(&rxq->has_revoked, true);
		}
	}
}
