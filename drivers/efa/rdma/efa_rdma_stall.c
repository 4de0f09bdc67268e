/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * RDMA peers that hang. A posted operation cannot be cancelled, and its completion frees its
 * buffer, so none is invented: a hung peer's operations only cease to count against the queue's
 * size.
 */

#include "common/efa_time.h"
#include "efa_rdma.h"
#include "hw/efa_ring.h"

static void
efa_rdma_excuse(struct efa_rdmaq *rdmaq, uint16_t peer_id, bool has_left)
{
	struct efa_rdma_peer *peer = &rdmaq->peers[peer_id];

	for (struct efa_rdma_slot *slot = rdmaq->slots; slot != rdmaq->slots + rdmaq->nb_slots;
	     slot++) {
		if (slot->clock == EFA_RDMA_UNTIMED || slot->peer_id != peer_id)
			continue;
		slot->clock = EFA_RDMA_EXCUSED;
		if (has_left)
			slot->peer_id = EFA_MAX_PEERS;
	}
	rdmaq->nb_spare -= peer->nb_timed;
	peer->nb_excused += peer->nb_timed;
	peer->nb_timed = 0;
	peer->clock_runs = false;
	if (has_left) {
		rdmaq->peers[EFA_MAX_PEERS].nb_excused += peer->nb_excused;
		peer->nb_excused = 0;
	}
	EFA_STORE(&peer->health, has_left ? EFA_PEER_HEALTHY : EFA_PEER_STALLED);
}

void
efa_rdma_start_clock(struct efa_rdmaq *rdmaq, uint16_t peer_id, const uint16_t *ids, uint32_t count)
{
	struct efa_rdma_peer *peer = &rdmaq->peers[peer_id];

	for (uint32_t i = 0; i < count; i++)
		efa_rdma_slot(rdmaq->slots, ids[i])->clock = EFA_RDMA_TIMED;
	peer->peer_key = rdmaq->targets->by_peer_id[peer_id].peer_key;
	peer->nb_timed += count;
	rdmaq->nb_clocked += count;
}

void
efa_rdma_stop_clock(struct efa_rdmaq *rdmaq, struct efa_rdma_slot *slot)
{
	struct efa_rdma_peer *peer = &rdmaq->peers[slot->peer_id];

	if (slot->clock == EFA_RDMA_UNTIMED)
		return;
	if (slot->clock == EFA_RDMA_TIMED) {
		peer->nb_timed--;
	} else {
		peer->nb_excused--;
		rdmaq->nb_spare++;
	}
	slot->clock = EFA_RDMA_UNTIMED;
	rdmaq->nb_clocked--;
	peer->clock_runs = false;
	if (peer->nb_excused == 0)
		EFA_STORE(&peer->health, EFA_PEER_HEALTHY);
}

static void
efa_rdma_run_clock(struct efa_rdmaq *rdmaq, uint16_t peer_id, uint32_t now_ms)
{
	struct efa_rdma_peer *peer = &rdmaq->peers[peer_id];

	if (!peer->clock_runs)
		peer->clock_ms = now_ms;
	peer->clock_runs = true;
	if (now_ms - peer->clock_ms < rdmaq->stall_timeout_ms)
		return;
	/* With nobody else to hold up, it is waited for. */
	if (rdmaq->targets->nb_peers > 1)
		efa_rdma_excuse(rdmaq, peer_id, false);
	else
		EFA_STORE(&peer->health, EFA_PEER_BLOCKING);
}

void
efa_rdma_attend(struct efa_rdmaq *rdmaq)
{
	uint32_t now_ms = efa_lcore_ms();
	bool all_healthy = true, ring_is_read;

	/* A completion that waits in the ring is not the peer's fault, so the clocks wait too. */
	efa_cq_refresh(&rdmaq->qp);
	ring_is_read = !efa_cq_has_entry(&rdmaq->qp.cq);
	if (!ring_is_read && rdmaq->nb_clocked != 0 &&
	    !efa_table_update_pending(&rdmaq->target_table))
		return;
	EFA_EXCHANGE(&rdmaq->attention, 0);
	if (efa_table_update_pending(&rdmaq->target_table))
		rdmaq->targets = efa_table_take(&rdmaq->target_table);
	for (uint16_t id = 0; id < EFA_MAX_PEERS && rdmaq->nb_clocked != 0; id++) {
		const struct efa_rdma_peer *peer = &rdmaq->peers[id];

		if (peer->nb_timed + peer->nb_excused == 0)
			continue;
		if (id >= rdmaq->targets->count ||
		    rdmaq->targets->by_peer_id[id].peer_key != peer->peer_key)
			efa_rdma_excuse(rdmaq, id, true);
		else if (peer->nb_timed != 0 && ring_is_read)
			efa_rdma_run_clock(rdmaq, id, now_ms);
		all_healthy &= peer->health == EFA_PEER_HEALTHY;
	}
	EFA_STORE(&rdmaq->has_unhealthy_peer, !all_healthy);
}
