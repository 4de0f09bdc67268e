/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Building an RDMA queue's table of the peers that it can reach. */

#include <stdlib.h>

#include "efa_rdmaq.h"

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

/* An immediate may be read after its sender's queue has stopped, or its sender has left. */
static void
efa_rdma_note_sources(struct efa_peer *peer)
{
	for (unsigned int id = 0; id < peer->state.nb_rdma_queues && efa_rdma_is_target(peer); id++)
		if (peer->state.rdma[id].qkey != 0)
			peer->rdma_sources[id] =
				efa_rdma_source(peer->ah->number, peer->state.rdma[id].qpn);
}

/* A queue that runs beats one that had its number before. */
static void
efa_rdma_add_senders(struct efa_rdma_targets *targets, const struct efa_peer *peer)
{
	for (unsigned int id = 0; id < peer->state.nb_rdma_queues; id++) {
		struct efa_rdma_sender *sender =
			efa_rdma_find_sender(targets, peer->rdma_sources[id]);

		if (sender->source == 0 ||
		    (efa_rdma_is_target(peer) && peer->state.rdma[id].qkey != 0))
			*sender = (struct efa_rdma_sender){peer->rdma_sources[id], peer->id};
	}
}

int
efa_rdma_targets_publish(struct efa_rdmaq_ctrl *ctrl)
{
	const struct efa_peers *peers = &ctrl->base.port->peers;
	struct efa_rdma_targets *targets;
	struct efa_queue_addr *addrs;
	size_t nb_addrs = 0, nb_senders;

	EFA_FOREACH_PEER(peer, peers)
		nb_addrs += peer->state.nb_rdma_queues;
	nb_senders = rte_align64pow2(2 * nb_addrs + 1);
	targets = calloc(1, sizeof(*targets) + peers->id_limit * sizeof(targets->by_peer_id[0]) +
				    nb_addrs * sizeof(*addrs) +
				    nb_senders * sizeof(*targets->senders));
	if (targets == NULL)
		return -ENOMEM;
	targets->count = peers->id_limit;
	addrs = (void *)&targets->by_peer_id[targets->count];
	targets->senders = (void *)(addrs + nb_addrs);
	targets->sender_mask = (uint32_t)nb_senders - 1;
	EFA_FOREACH_PEER(peer, peers) {
		efa_rdma_note_sources(peer);
		efa_rdma_add_senders(targets, peer);
		if (!efa_rdma_is_target(peer))
			continue;
		targets->by_peer_id[peer->id] = (struct efa_rdma_target){
			.peer_key = peer->key,
			.ah_word = (uint64_t)efa_ah_handle(peer->ah, ctrl->rdmaq.qp.shadow == NULL)
				   << EFA_WQE_AH_SHIFT,
			.ah = efa_ah_hold(peer->ah),
			.queues = addrs,
			.nb_queues = peer->state.nb_rdma_queues,
		};
		targets->nb_peers += peer->state.nb_rdma_queues != 0;
		memcpy(addrs, peer->state.rdma, peer->state.nb_rdma_queues * sizeof(*addrs));
		addrs += peer->state.nb_rdma_queues;
	}
	efa_table_publish(&ctrl->rdmaq.target_table, &targets->version, efa_rdma_targets_free);
	EFA_STORE_RELEASE(&ctrl->rdmaq.attention, 1);
	return 0;
}

void
efa_rdma_targets_clear(struct efa_rdmaq_ctrl *ctrl)
{
	ctrl->rdmaq.targets = NULL;
	efa_table_clear(&ctrl->rdmaq.target_table, efa_rdma_targets_free);
}
