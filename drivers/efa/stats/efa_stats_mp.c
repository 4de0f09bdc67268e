/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * The part of a port that processes share. A secondary process may stop at any point while it reads
 * statistics or passes a gate, so this memory is never freed under it.
 */

#include <rte_malloc.h>

#include "efa_stats.h"

struct shared_block {
	struct efa_shared shared;
	struct efa_stats stats;
};

/* By port id: what a closed port has left, for the next one with that id. */
static struct shared_block *efa_kept_blocks[RTE_MAX_ETHPORTS];

struct efa_shared *
efa_shared_alloc(uint16_t port_id, bool has_secondaries)
{
	struct shared_block *block = efa_kept_blocks[port_id];

	if (block == NULL)
		block = rte_zmalloc("efa_shared", sizeof(*block), RTE_CACHE_LINE_SIZE);
	if (block == NULL)
		return NULL;
	/* All but the pointer, which a reader of the last port may yet follow. */
	block->shared.stats = &block->stats;
	memset(RTE_PTR_ADD(block, offsetof(struct shared_block, shared.attr)), 0,
	       sizeof(*block) - offsetof(struct shared_block, shared.attr));
	if (has_secondaries)
		efa_kept_blocks[port_id] = block;
	return &block->shared;
}

void
efa_shared_release(struct rte_eth_dev_data *data)
{
	if (data->dev_private == efa_kept_blocks[data->port_id])
		data->dev_private = NULL;
}
