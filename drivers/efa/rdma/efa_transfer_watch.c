/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * Seeing that every transfer ends. A posted operation cannot be cancelled, and its buffer is in use
 * until it has ended. So a rail that keeps one which nobody waits for any longer gets a new queue
 * pair, from the admin thread.
 */

#include "efa_transfer.h"

/* Such an operation gets this long to end. The rail's others then get as long again. */
#define GRACE_MS 250
#define DRAIN_MS 250
#define RENEW_AGAIN_MS 5000

static void
efa_rail_hand_over(const struct rte_pmd_efa_rails *rails, struct efa_rail *rail)
{
	rail->state = EFA_RAIL_AWAY;
	rail->renew_at = rails->now + RENEW_AGAIN_MS * rails->cycles_per_ms;
	/* Pairs with the load in efa_rdmaqs_renew(). */
	EFA_STORE_RELEASE(&rail->queue->wants_renewal, true);
}

static bool
efa_batch_is_abandoned(const struct efa_rail *rail, const struct efa_batch *batch)
{
	return batch->transfer->failure.status != 0 ||
	       efa_rdma_target_of(rail->queue, efa_transfer_remote(batch->transfer, rail)) == NULL;
}

static void
efa_rail_watch(const struct rte_pmd_efa_rails *rails, struct efa_rail *rail)
{
	const struct efa_rdmaq *queue = rail->queue;
	const bool is_removed = EFA_LOAD(&queue->is_removed);
	uint64_t longest = 0; /* that a batch has been abandoned */
	bool has_wanted = false;
	struct efa_batch *batch;

	if (queue->targets == NULL) {
		rail->state = EFA_RAIL_WORKING;
		if (queue->lacks_qp && !is_removed && rails->now >= rail->renew_at)
			efa_rail_hand_over(rails, rail);
		return;
	}
	/* A queue pair that has failed ends nothing well, and may end nothing at all. */
	if (EFA_LOAD(&queue->qp.has_failed) || rail->flushed_life == queue->life + 1) {
		efa_rail_hand_over(rails, rail);
		return;
	}
	TAILQ_FOREACH(batch, &rail->batches, link) {
		if (batch->transfer == NULL)
			continue;
		if (!is_removed && !efa_batch_is_abandoned(rail, batch)) {
			batch->abandoned_at = 0;
			has_wanted = true;
			continue;
		}
		if (batch->abandoned_at == 0)
			batch->abandoned_at = rails->now;
		longest = RTE_MAX(longest, rails->now - batch->abandoned_at);
	}
	if (longest < GRACE_MS * rails->cycles_per_ms)
		rail->state = EFA_RAIL_WORKING;
	else if (has_wanted && longest < (GRACE_MS + DRAIN_MS) * rails->cycles_per_ms)
		rail->state = EFA_RAIL_DRAINING;
	else
		efa_rail_hand_over(rails, rail);
}

void
efa_rails_watch(struct rte_pmd_efa_rails *rails)
{
	for (struct efa_rail *rail = rails->rails; rail != rails->rails + rails->nb_rails; rail++)
		if (rail->state != EFA_RAIL_AWAY)
			efa_rail_watch(rails, rail);
}
