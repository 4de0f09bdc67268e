/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Carrying word of lost frames from our Tx queues to the peers, and from the peers to our Rx
 * queues. */

#include "efa_peer_tx.h"
#include "efa_rxq.h"

void
efa_losses_collect_failures(struct efa_txq_ctrl *ctrl)
{
	struct efa_peers *peers = &ctrl->base.port->peers;
	struct efa_loss loss;

	while (efa_loss_ring_get(&ctrl->txq.losses, &loss))
		if (peers->table[loss.peer_id] != NULL && peers->table[loss.peer_id]->tx != NULL)
			efa_session_report_loss(peers, peers->table[loss.peer_id], &loss);
}

/* How far a count has moved since it was last told. */
static uint32_t
efa_losses_untold(const uint32_t *lost, uint32_t *told)
{
	uint32_t untold = EFA_LOAD_ACQUIRE(lost) - *told;

	*told += untold;
	return untold;
}

void
efa_losses_collect_drops(struct efa_txq_ctrl *ctrl)
{
	struct efa_peers *peers = &ctrl->base.port->peers;

	if (efa_losses_untold(&ctrl->txq.lost, &ctrl->lost_told) == 0)
		return;
	EFA_FOREACH_PEER(peer, peers) {
		struct efa_tx_peer *tx_peer =
			peer->tx != NULL ? peer->tx->queues[ctrl->base.id] : NULL;
		struct efa_loss loss = {.peer_id = peer->id};

		if (tx_peer != NULL)
			loss.nb_frames = efa_losses_untold(&tx_peer->lost, &tx_peer->lost_told);
		if (loss.nb_frames != 0)
			efa_session_report_loss(peers, peer, &loss);
	}
}

void
efa_losses_deliver(struct efa_port *port, const struct efa_loss *loss)
{
	struct efa_rxq_ctrl *ctrl = port->rx[loss->rx_queue];

	if (!port->args.order || port->peers.table[loss->peer_id]->state.rnr_limited)
		return;
	if (loss->nb_messages != 0 && efa_queue_is_started(ctrl) &&
	    ctrl->rxq.qp.qkey == loss->qkey) {
		if (!efa_loss_ring_put(&ctrl->rxq.losses, loss))
			efa_stat_add(&port->peers.stats->rx_gap_frames, loss->nb_frames);
		EFA_STORE_RELEASE(&ctrl->rxq.update_pending, 1);
	} else {
		efa_stat_add(&port->peers.stats->rx_gap_frames, loss->nb_frames);
	}
}
