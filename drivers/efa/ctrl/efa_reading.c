/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Watching how each Rx queue is read, and telling the senders that ask. */

#include "efa_control.h"
#include "efa_grant.h"
#include "efa_peer_tx.h"

/* A program may leave a counted queue alone until its count is reached, if that fits the ring. */
static bool
efa_reading_is_owed(struct efa_rxq_ctrl *ctrl)
{
	struct efa_rxq *rxq = &ctrl->rxq;
	const uint32_t nb_frames = efa_rx_queue_count(rxq);

	return efa_queue_is_counted(&ctrl->base) ? nb_frames >= rxq->depth - rxq->nb_used :
						   nb_frames != 0;
}

/* A queue that no burst has moved since the last look is visited, to see whether it has frames. */
static void
efa_reading_look(struct efa_rxq_ctrl *ctrl, uint64_t now_ms)
{
	struct efa_rxq *rxq = &ctrl->rxq;
	const uint64_t progress = EFA_LOAD(&rxq->stats->packets) + EFA_LOAD(&rxq->stats->messages) +
				  EFA_LOAD(&rxq->stats->drop_filtered);
	bool has_unread = ctrl->has_unread;

	if (progress != ctrl->progress) {
		ctrl->progress = progress;
		ctrl->idle_since_ms = now_ms;
		ctrl->has_unread = false;
		return;
	}
	if ((!has_unread || ctrl->lacks_buffers || EFA_LOAD(&rxq->has_revoked)) &&
	    rxq->ledger.nb_streams + rxq->nb_retired != 0 &&
	    efa_gate_try_enter(rxq->gate, EFA_GATE_VISITOR)) {
		if (ctrl->lacks_buffers && rxq->nb_empty != rxq->depth)
			ctrl->has_unread = false;
		ctrl->lacks_buffers = rxq->nb_empty == rxq->depth;
		has_unread = ctrl->lacks_buffers || efa_reading_is_owed(ctrl);
		/* The program may be asleep, and a newcomer needs the credit of those that have
		 * left. */
		if (rxq->current.stream == NULL && EFA_LOAD(&rxq->has_revoked)) {
			efa_rx_end_streams(rxq);
			if (rxq->current.stream != NULL || rxq->is_ending_streams) {
				EFA_STORE(&rxq->has_work, true);
				efa_rx_intr_raise(ctrl);
			}
		}
		efa_gate_leave(rxq->gate);
	}
	if (has_unread && !ctrl->has_unread)
		ctrl->idle_since_ms = now_ms;
	ctrl->has_unread = has_unread;
}

void
efa_reading_tick(struct efa_port *port, uint64_t now_ms)
{
	struct efa_rxq_ctrl *ctrl;

	EFA_FOREACH_STARTED(ctrl, port->rx) {
		efa_grants_collect(ctrl, now_ms);
		efa_reading_look(ctrl, now_ms);
	}
}

/* For how long, without a break, the peer has made our bursts short. */
static uint32_t
efa_reading_refused_ms(const struct efa_peer *peer)
{
	const uint64_t cycles_per_ms = rte_get_tsc_hz() / MS_PER_S;
	uint64_t longest = 0;

	for (unsigned int tx = 0; tx < EFA_MAX_TX_QUEUES && peer->tx != NULL; tx++) {
		const struct efa_tx_peer *tx_peer = peer->tx->queues[tx];
		uint64_t at, since;

		if (tx_peer == NULL)
			continue;
		at = EFA_LOAD(&tx_peer->refused_at);
		since = EFA_LOAD(&tx_peer->refused_since);
		if (at > since && rte_rdtsc() - at < EFA_TX_MAX_RETRY_MS * cycles_per_ms)
			longest = RTE_MAX(longest, (at - since) / cycles_per_ms);
	}
	return (uint32_t)RTE_MIN(longest, (uint64_t)UINT32_MAX);
}

bool
efa_reading_answer(struct efa_port *port, const struct efa_peer *peer, struct efa_answer *answer)
{
	const uint16_t tag = peer->session->ours.tag[answer->tx_queue][answer->rx_queue];
	struct efa_rxq_ctrl *ctrl = port->rx[answer->rx_queue];
	const uint64_t now_ms = efa_now_ms();

	if (tag == 0)
		return false;
	if (now_ms != ctrl->looked_ms)
		efa_reading_look(ctrl, now_ms);
	ctrl->looked_ms = now_ms;
	answer->credit = EFA_LOAD(&efa_rx_stream_of(&ctrl->rxq, tag)->credit);
	answer->idle_ms = (uint32_t)RTE_MIN(now_ms - ctrl->idle_since_ms, (uint64_t)UINT32_MAX);
	answer->has_unread = ctrl->has_unread;
	answer->refused_ms = efa_reading_refused_ms(peer);
	return true;
}
