/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * Seeing that a frame which a burst has taken leaves, though the program never bursts again. The
 * control thread visits a Tx queue that has work and no bursts, and carries its questions to the
 * peers. A stop waits for the backlog.
 */

#include <rte_bitops.h>

#include "efa_control.h"
#include "efa_peer_tx.h"

#define FIRST_LOOK_US 200u
/* While bursts go on and leave a backlog, and while nothing moves or nothing waits. */
#define MAX_BUSY_LOOK_US 800u
#define MAX_LOOK_US 10000u
/* How long a stop waits for a peer that is not seen to read. */
#define MAX_DRAIN_PATIENCE_MS 3000u
#define DRAIN_NAP_US 100

void
efa_backlog_look_soon(struct efa_txq_ctrl *ctrl)
{
	ctrl->look_interval_us = 0;
	ctrl->look_at_us = 0;
}

/* Returns when to look again. */
static uint64_t
efa_backlog_look(struct efa_txq_ctrl *ctrl, uint64_t now_us)
{
	struct efa_txq *txq = &ctrl->txq;
	const uint32_t nb_bursts = EFA_LOAD(&txq->nb_bursts);
	const bool has_bursts = nb_bursts != ctrl->nb_bursts;
	bool has_moved = false, has_backlog;

	/* A burst has left a backlog, and has woken us. */
	if (EFA_LOAD(&txq->is_watched) && !ctrl->is_watching)
		efa_backlog_look_soon(ctrl);
	if (now_us < ctrl->look_at_us)
		return ctrl->look_at_us;
	if (EFA_LOAD(&txq->busy) == NULL && EFA_LOAD(&txq->attention) == 0 &&
	    !EFA_LOAD(&txq->is_watched)) {
		efa_backlog_look_soon(ctrl);
		return UINT64_MAX;
	}

	ctrl->nb_bursts = nb_bursts;
	if (has_bursts) {
		/* Bursts do not look for failures or at the time, unless they are told to. */
		if (ctrl->look_interval_us > MAX_BUSY_LOOK_US)
			EFA_STORE_RELEASE(&txq->attention, 1);
	} else if (efa_gate_try_enter(txq->gate, EFA_GATE_VISITOR)) {
		has_moved = efa_tx_advance(txq);
		efa_gate_leave(txq->gate);
	}
	has_backlog = efa_tx_has_backlog(txq);
	ctrl->look_interval_us =
		(uint32_t)efa_backoff(has_moved ? 0 : ctrl->look_interval_us, FIRST_LOOK_US,
				      has_backlog && has_bursts ? MAX_BUSY_LOOK_US : MAX_LOOK_US);
	ctrl->is_watching = has_backlog && ctrl->look_interval_us <= MAX_BUSY_LOOK_US;
	EFA_STORE(&txq->is_watched, ctrl->is_watching);
	ctrl->look_at_us = now_us + ctrl->look_interval_us;
	return ctrl->look_at_us;
}

uint64_t
efa_backlogs_look(struct efa_port *port, uint64_t now_us)
{
	uint64_t next_us = UINT64_MAX;
	struct efa_txq_ctrl *ctrl;

	EFA_FOREACH_STARTED(ctrl, port->tx) {
		const uint64_t at_us = efa_backlog_look(ctrl, now_us);

		next_us = RTE_MIN(next_us, at_us);
	}
	return next_us;
}

void
efa_backlog_take_answer(struct efa_port *port, const struct efa_peer *peer,
			const struct efa_answer *answer)
{
	const struct efa_tx_peer *tx_peer =
		peer->tx != NULL ? peer->tx->queues[answer->tx_queue] : NULL;
	struct efa_tx_stream *stream =
		tx_peer != NULL ? efa_tx_peer_stream(tx_peer, answer->rx_queue) : NULL;
	struct efa_txq_ctrl *ctrl = port->tx[answer->tx_queue];

	/* The queue may be reading the last answer. If that does not help, it asks again. */
	if (stream == NULL || !efa_queue_is_started(ctrl) || EFA_LOAD_ACQUIRE(&stream->has_answer))
		return;
	stream->answer = *answer;
	/* Pairs with efa_tx_take_answer(). */
	EFA_STORE_RELEASE(&stream->has_answer, true);
	EFA_STORE_RELEASE(&ctrl->txq.attention, 1);
	ctrl->look_at_us = 0;
}

/* A process that is paused cannot answer, but it reads nothing either. */
static void
efa_backlog_tell_pause(struct efa_txq_ctrl *ctrl, const struct efa_tx_peer *tx_peer,
		       uint64_t rx_queues, uint32_t paused_ms)
{
	if (paused_ms == 0)
		return;
	for (; rx_queues != 0; rx_queues &= rx_queues - 1) {
		struct efa_tx_stream *stream = efa_tx_peer_stream(tx_peer, rte_bsf64(rx_queues));

		if (stream != NULL)
			EFA_STORE(&stream->paused_ms, paused_ms);
	}
	EFA_STORE_RELEASE(&ctrl->txq.attention, 1);
	ctrl->look_at_us = 0;
}

void
efa_backlogs_ask(struct efa_port *port)
{
	struct efa_txq_ctrl *ctrl;

	EFA_FOREACH_STARTED(ctrl, port->tx) {
		const uint8_t tx = (uint8_t)ctrl->base.id;

		if (!EFA_LOAD(&ctrl->txq.has_asks) || !EFA_EXCHANGE(&ctrl->txq.has_asks, false))
			continue;
		EFA_FOREACH_PEER(peer, &port->peers) {
			struct efa_tx_peer *tx_peer =
				peer->tx != NULL ? peer->tx->queues[tx] : NULL;
			uint64_t rx_queues;

			if (tx_peer == NULL || EFA_LOAD(&tx_peer->asks) == 0)
				continue;
			rx_queues = EFA_EXCHANGE(&tx_peer->asks, 0);
			if (peer->raw || !efa_peer_is_reachable(peer))
				continue;
			efa_session_ask(&port->peers, peer, tx, rx_queues);
			efa_backlog_tell_pause(ctrl, tx_peer, rx_queues,
					       efa_session_paused_ms(&port->peers, peer));
		}
	}
}

void
efa_backlogs_drain(struct efa_txq *const *txqs, unsigned int count)
{
	for (bool is_draining = true; is_draining;) {
		is_draining = false;
		for (unsigned int i = 0; i < count; i++) {
			struct efa_txq *txq = txqs[i];

			efa_tx_advance(txq);
			is_draining |= !EFA_LOAD(&txq->qp.has_failed) &&
				       efa_tx_is_draining(txq, MAX_DRAIN_PATIENCE_MS);
		}
		if (is_draining)
			rte_delay_us_sleep(DRAIN_NAP_US);
	}
}
