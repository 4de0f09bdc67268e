/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* What an RDMA queue's lcore knows of the peers: what each holds, and who has sent an immediate. */

#include "efa_rdma.h"
#include "hw/efa_ring.h"

/*
 * A peer has left, and another has its id. Its operations cannot be cancelled and keep their slots,
 * so charge them to the entry that stands for all departed peers.
 */
static void
efa_rdma_disown(struct efa_rdmaq *rdmaq, uint16_t peer_id)
{
	struct efa_rdma_peer *peer = &rdmaq->peers[peer_id], *gone = &rdmaq->peers[EFA_MAX_PEERS];

	for (uint16_t i = 0; i < rdmaq->nb_slots; i++)
		if (rdmaq->slots[i].peer_id == peer_id)
			rdmaq->slots[i].peer_id = EFA_MAX_PEERS;
	gone->in_flight += peer->in_flight;
	gone->imms_waiting += peer->imms_waiting;
	peer->in_flight = 0;
	EFA_STORE(&peer->imms_waiting, 0);
}

static void
efa_rdma_take_targets(struct efa_rdmaq *rdmaq)
{
	const struct efa_rdma_targets *targets = efa_table_take(&rdmaq->target_table);
	uint32_t nb_entries = 0;

	rdmaq->targets = targets;
	for (uint16_t id = 0; id < targets->count; id++) {
		const uint32_t key = targets->by_peer_id[id].peer_key;

		if (key == 0 || key == rdmaq->peers[id].peer_key)
			continue;
		if (rdmaq->peers[id].in_flight != 0)
			efa_rdma_disown(rdmaq, id);
		rdmaq->peers[id].peer_key = key;
	}
	efa_cq_refresh(&rdmaq->qp);
	while (efa_cq_entry_at(&rdmaq->qp.cq, nb_entries) != NULL)
		nb_entries++;
	rdmaq->table_position = rdmaq->qp.cq.consumed + nb_entries;
}

/* Note that all completions older than the present table are read, once position shows it. */
static void
efa_rdma_mark_drained(struct efa_rdmaq *rdmaq, uint32_t position)
{
	if (rdmaq->drained_serial != rdmaq->targets->serial &&
	    (int32_t)(position - rdmaq->table_position) >= 0)
		EFA_STORE(&rdmaq->drained_serial, rdmaq->targets->serial);
}

void
efa_rdma_serve_pending(struct efa_rdmaq *rdmaq)
{
	/*
	 * The control thread judges stalls only after we clear the flag. So leave it set while an
	 * unread completion may show that the peer has taken an immediate.
	 */
	efa_cq_refresh(&rdmaq->qp);
	if (rdmaq->nb_imms_waiting == 0 || !efa_cq_has_entry(&rdmaq->qp.cq))
		EFA_EXCHANGE(&rdmaq->pending_flag, 0);
	if (efa_table_update_pending(&rdmaq->target_table))
		efa_rdma_take_targets(rdmaq);
	if (rdmaq->targets != NULL)
		efa_rdma_mark_drained(rdmaq, rdmaq->qp.cq.consumed);
}

void
efa_rdma_release_share(struct efa_rdmaq *rdmaq, const struct efa_rdma_slot *slot)
{
	struct efa_rdma_peer *peer = &rdmaq->peers[slot->peer_id];

	peer->in_flight--;
	if (!slot->has_imm)
		return;
	EFA_STORE(&peer->imms_waiting, peer->imms_waiting - 1);
	EFA_STORE(&peer->imms_ended, peer->imms_ended + 1);
	EFA_STORE(&rdmaq->nb_imms_waiting, rdmaq->nb_imms_waiting - 1);
}

uint16_t
efa_rdma_sender_of(struct efa_rdmaq *rdmaq, const struct efa_cqe *cqe)
{
	const struct efa_cq *cq = &rdmaq->qp.cq;
	const struct efa_rdma_sender *sender;

	/* The sender's queue may be newer than our table, and have the number of one in it. */
	if (efa_table_update_pending(&rdmaq->target_table))
		efa_rdma_take_targets(rdmaq);
	if (rdmaq->targets == NULL)
		return RTE_PMD_EFA_NO_PEER;
	efa_rdma_mark_drained(rdmaq, cq->consumed + (uint32_t)(cqe - cq->next));
	sender = efa_rdma_find_sender(rdmaq->targets, efa_rdma_source(cqe->ah, cqe->src_qpn));
	if (sender->source == 0 || sender->changed_serial > rdmaq->drained_serial)
		return RTE_PMD_EFA_NO_PEER;
	return sender->peer_id;
}
