/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * Finding the peers that take no immediates. The lcores only count. It is the control thread that
 * keeps the time, as it does for frames.
 */

#include "efa_rdmaq.h"

/*
 * How many immediates the peer has taken. For a rail this covers the whole set on this port, since
 * a slow peer may leave one of its rails unpolled for long.
 */
static uint16_t
efa_rdma_imms_ended(const struct efa_rdmaq_ctrl *ctrl, uint16_t peer_id)
{
	uint16_t sum = 0;

	for (unsigned int id = 0; id < EFA_MAX_RDMA_QUEUES; id++) {
		const struct efa_rdmaq_ctrl *other = efa_rdmaq_at(ctrl->base.port, id);

		if (other == ctrl ||
		    (other != NULL && ctrl->rails != NULL && other->rails == ctrl->rails))
			sum += EFA_LOAD(&other->rdmaq.peers[peer_id].imms_ended);
	}
	return sum;
}

static enum efa_peer_health
efa_rdma_judge(struct efa_rdmaq_ctrl *ctrl, const struct efa_peer *peer, bool was_polled)
{
	struct efa_rdma_peer *state = &ctrl->rdmaq.peers[peer->id];
	const uint32_t now_ms = (uint32_t)efa_now_ms();
	uint16_t ended;

	if (EFA_LOAD(&state->imms_waiting) == 0) {
		state->watched_key = 0;
		return EFA_PEER_HEALTHY;
	}
	ended = efa_rdma_imms_ended(ctrl, peer->id);
	if (state->watched_key != efa_rdma_peer_key(peer->key) || ended != state->imms_seen) {
		state->watched_key = efa_rdma_peer_key(peer->key);
		state->imms_seen = ended;
		state->seen_ms = now_ms;
		return EFA_PEER_HEALTHY;
	}
	if (!was_polled || now_ms - state->seen_ms < ctrl->base.port->args.stall_timeout_ms)
		return (enum efa_peer_health)state->health;
	/* Single operations wait for a sole peer, since it holds nobody else up. */
	return ctrl->rails != NULL || efa_rdmaq_targets(ctrl)->nb_peers > 1 ? EFA_PEER_STALLED :
									      EFA_PEER_BLOCKING;
}

bool
efa_rdma_stalls_check(struct efa_rdmaq_ctrl *ctrl)
{
	const bool was_polled = EFA_EXCHANGE(&ctrl->rdmaq.pending_flag, 1) == 0;
	bool has_unhealthy_peer = false;

	if (!ctrl->watches_peers && EFA_LOAD(&ctrl->rdmaq.nb_imms_waiting) == 0)
		return false;
	ctrl->watches_peers = false;
	EFA_FOREACH_PEER(peer, &ctrl->base.port->peers) {
		struct efa_rdma_peer *state = &ctrl->rdmaq.peers[peer->id];

		EFA_STORE(&state->health, efa_rdma_judge(ctrl, peer, was_polled));
		has_unhealthy_peer |= state->health != EFA_PEER_HEALTHY;
		ctrl->watches_peers |= state->watched_key != 0;
	}
	return has_unhealthy_peer;
}

void
efa_rdma_stall_forget(struct efa_rdmaq_ctrl *ctrl, uint16_t peer_id)
{
	ctrl->rdmaq.peers[peer_id].watched_key = 0;
	EFA_STORE(&ctrl->rdmaq.peers[peer_id].health, EFA_PEER_HEALTHY);
}
