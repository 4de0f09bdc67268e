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

int
efa_rdma_targets_publish(struct efa_rdmaq_ctrl *ctrl)
{
	const struct efa_peers *peers = &ctrl->base.port->peers;
	struct efa_rdma_targets *targets;
	struct efa_queue_addr *addrs;
	size_t nb_addrs = 0;

	EFA_FOREACH_PEER(peer, peers)
		nb_addrs += peer->state.nb_rdma_queues;
	targets = calloc(1, sizeof(*targets) + peers->id_limit * sizeof(targets->by_peer_id[0]) +
				    nb_addrs * sizeof(*addrs));
	if (targets == NULL)
		return -ENOMEM;
	targets->count = peers->id_limit;
	addrs = (void *)&targets->by_peer_id[targets->count];
	EFA_FOREACH_PEER(peer, peers) {
		if (!efa_rdma_is_target(peer))
			continue;
		targets->by_peer_id[peer->id] = (struct efa_rdma_target){
			.peer_key = peer->key,
			.ah_word =
				(uint64_t)efa_ah_handle(peer->ah, ctrl->base.port->shared->direct)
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
