/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Building an RDMA queue's table of the peers that it can reach. */

#include <stdlib.h>

#include "efa_rdmaq.h"
#include "hw/efa_ring.h"

static bool
efa_rdma_is_target(const struct efa_peer *peer)
{
	/* It has answered, so it holds the address handle for us that RDMA needs. */
	return peer->phase >= EFA_PEER_ADMITTED && !peer->raw;
}

static void
efa_rdma_targets_free(struct efa_table_version *version)
{
	struct efa_rdma_targets *targets = container_of(version, struct efa_rdma_targets, version);

	for (uint32_t id = 0; id < targets->count; id++)
		if (targets->by_peer_id[id].ah != NULL)
			efa_ah_put(targets->by_peer_id[id].ah);
	free(targets);
}

void
efa_rdma_targets_collect(struct efa_rdmaq_ctrl *ctrl)
{
	efa_table_collect(&ctrl->rdmaq.target_table, efa_rdma_targets_free);
}

/* False if the ring may hold a completion. A shadow ring would not show it. */
static bool
efa_rdma_ring_is_empty(const struct efa_rdmaq *rdmaq)
{
	const uint32_t position = EFA_LOAD_ACQUIRE(&rdmaq->read_position);
	const struct efa_cq *cq = &rdmaq->qp.cq;
	const uint32_t size = (uint32_t)(cq->end - cq->ring);
	const uint32_t phase = (position & size) != 0 ? 0 : EFA_CQE_PHASE;

	if (rdmaq->qp.shadow != NULL ||
	    (efa_cqe_peek(&cq->ring[position & (size - 1)], phase) & EFA_CQE_PHASE) == 0)
		return false;
	/* If the lcore has moved on meanwhile, that may have been an entry of the next lap. */
	rte_rmb();
	return EFA_LOAD(&rdmaq->read_position) == position;
}

/* Of two peers that list one queue pair, one has died, and we cannot yet tell which. */
static void
efa_rdma_add_senders(struct efa_rdma_targets *targets, const struct efa_peer *peer)
{
	for (unsigned int id = 0; id < peer->state.nb_rdma_queues; id++) {
		const uint32_t source = efa_rdma_source(peer->ah->number, peer->state.rdma[id].qpn);
		struct efa_rdma_sender *sender = efa_rdma_find_sender(targets, source);

		if (peer->state.rdma[id].qkey == 0)
			continue;
		if (sender->source == 0)
			*sender = (struct efa_rdma_sender){.source = source,
							   .peer_key = efa_rdma_peer_key(peer->key),
							   .peer_id = peer->id};
		else
			*sender = (struct efa_rdma_sender){.source = source,
							   .peer_id = RTE_PMD_EFA_NO_PEER};
	}
}

/*
 * An immediate may be read after its sender's queue has stopped, or its sender has left. So keep
 * the senders of the last table, and mark those whose completions may now be taken for another's.
 */
static void
efa_rdma_keep_senders(const struct efa_rdmaq_ctrl *ctrl, struct efa_rdma_targets *targets,
		      const struct efa_rdma_targets *last)
{
	const uint32_t drained_serial = EFA_LOAD(&ctrl->rdmaq.drained_serial);
	const uint32_t changed_serial = efa_rdma_ring_is_empty(&ctrl->rdmaq) ? 0 : targets->serial;

	for (const struct efa_rdma_sender *old = last->senders;
	     old <= last->senders + last->sender_mask; old++) {
		struct efa_rdma_sender *sender;
		const struct efa_peer *peer;

		if (old->source == 0)
			continue;
		sender = efa_rdma_find_sender(targets, old->source);
		if (sender->source != 0) {
			sender->changed_serial = sender->peer_key == old->peer_key ?
							 old->changed_serial :
							 changed_serial;
			continue;
		}
		peer = old->peer_key != 0 ? ctrl->base.port->peers.table[old->peer_id] : NULL;
		if (peer != NULL && efa_rdma_peer_key(peer->key) == old->peer_key)
			*sender = *old;
		else if (old->peer_key != 0 || drained_serial < last->serial)
			/* It has been forgotten. The entry lasts until its completions are read. */
			*sender = (struct efa_rdma_sender){.source = old->source,
							   .peer_id = RTE_PMD_EFA_NO_PEER};
	}
}

static struct efa_rdma_targets *
efa_rdma_targets_alloc(const struct efa_peers *peers, const struct efa_rdma_targets *last)
{
	size_t nb_addrs = 0, nb_senders = 0;
	struct efa_rdma_targets *targets;

	EFA_FOREACH_PEER(peer, peers)
		nb_addrs += peer->state.nb_rdma_queues;
	for (uint32_t i = 0; last != NULL && i <= last->sender_mask; i++)
		nb_senders += last->senders[i].source != 0;
	nb_senders = rte_align64pow2(2 * (nb_senders + nb_addrs) + 1);
	targets = calloc(1, sizeof(*targets) + peers->id_limit * sizeof(targets->by_peer_id[0]) +
				    nb_senders * sizeof(*targets->senders) +
				    nb_addrs * sizeof(struct efa_queue_addr));
	if (targets == NULL)
		return NULL;
	targets->count = peers->id_limit;
	targets->senders = (void *)&targets->by_peer_id[targets->count];
	targets->sender_mask = (uint32_t)nb_senders - 1;
	return targets;
}

int
efa_rdma_targets_publish(struct efa_rdmaq_ctrl *ctrl)
{
	const struct efa_rdma_targets *last = efa_rdmaq_targets(ctrl);
	const struct efa_peers *peers = &ctrl->base.port->peers;
	struct efa_rdma_targets *targets = efa_rdma_targets_alloc(peers, last);
	struct efa_queue_addr *addrs;

	if (targets == NULL)
		return -ENOMEM;
	targets->serial = ++ctrl->last_serial;
	addrs = (void *)&targets->senders[targets->sender_mask + 1];
	EFA_FOREACH_PEER(peer, peers) {
		if (ctrl->rdmaq.peers[peer->id].watched_key != efa_rdma_peer_key(peer->key))
			efa_rdma_stall_forget(ctrl, peer->id);
		if (!efa_rdma_is_target(peer))
			continue;
		efa_rdma_add_senders(targets, peer);
		targets->by_peer_id[peer->id] = (struct efa_rdma_target){
			.peer_key = efa_rdma_peer_key(peer->key),
			.knows_us = peer->phase == EFA_PEER_UP,
			.ah_word = (uint64_t)efa_ah_handle(peer->ah, ctrl->rdmaq.qp.shadow == NULL)
				   << EFA_WQE_AH_SHIFT,
			.ah = efa_ah_hold(peer->ah),
			.queues = addrs,
			.nb_queues = peer->state.nb_rdma_queues,
			.rails = peer->state.rails,
			.notice_iova = peer->state.notice_iova,
			.notice_rkey = peer->state.notice_rkey,
		};
		targets->nb_peers += peer->state.nb_rdma_queues != 0;
		memcpy(addrs, peer->state.rdma, peer->state.nb_rdma_queues * sizeof(*addrs));
		addrs += peer->state.nb_rdma_queues;
	}
	if (last != NULL)
		efa_rdma_keep_senders(ctrl, targets, last);
	efa_table_publish(&ctrl->rdmaq.target_table, &targets->version, efa_rdma_targets_free);
	EFA_STORE_RELEASE(&ctrl->rdmaq.pending_flag, 1);
	return 0;
}

void
efa_rdma_targets_clear(struct efa_rdmaq_ctrl *ctrl)
{
	ctrl->rdmaq.targets = NULL;
	efa_table_clear(&ctrl->rdmaq.target_table, efa_rdma_targets_free);
}
