/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * Statistics in a secondary process, which may die or stop at any point. It only reads, from memory
 * that is never freed, and asks the primary process to do its resets.
 */

#include <stdlib.h>

#include <rte_errno.h>
#include <rte_malloc.h>
#include <rte_string_fns.h>

#include "efa_stats.h"

#define RESET_ACTION "net_efa_stats_reset"
#define RESET_TIMEOUT_S 5

struct reset_message {
	int result;
	uint16_t port_id;
	bool extended;
};

struct shared_block {
	struct efa_shared shared;
	struct efa_stats stats;
};

/* By port id: what a closed port has left, for the next one with that id. */
static struct shared_block *efa_kept_blocks[RTE_MAX_ETHPORTS];
static bool efa_may_have_secondaries;

static int
efa_stats_on_reset_request(const struct rte_mp_msg *request, const void *peer)
{
	struct rte_mp_msg reply = *request;
	struct reset_message message;

	memcpy(&message, request->param, sizeof(message));
	message.result = -ENODEV;
	if (request->len_param == sizeof(message) && message.port_id < RTE_MAX_ETHPORTS)
		message.result = efa_stats_save_baselines(&rte_eth_devices[message.port_id],
							  message.extended);
	memcpy(reply.param, &message, sizeof(message));
	return rte_mp_reply(&reply, peer);
}

static int
efa_stats_request_reset(struct rte_eth_dev *dev, bool extended)
{
	struct reset_message message = {.port_id = dev->data->port_id, .extended = extended};
	struct rte_mp_msg request = {.name = RESET_ACTION, .len_param = sizeof(message)};
	struct rte_mp_reply reply = {0};

	if (rte_eal_process_type() == RTE_PROC_PRIMARY)
		return efa_stats_save_baselines(dev, extended);
	if (efa_port_of(dev) == NULL)
		return -ENODEV;
	memcpy(request.param, &message, sizeof(message));
	if (rte_mp_request_sync(&request, &reply, &(struct timespec){.tv_sec = RESET_TIMEOUT_S}) !=
		    0 ||
	    reply.nb_received != 1) {
		EFA_LOG(ERR, dev->data->name,
			"the statistics were not reset: the primary process does not answer");
		return -ETIMEDOUT;
	}
	memcpy(&message, reply.msgs[0].param, sizeof(message));
	free(reply.msgs);
	return message.result;
}

int
efa_stats_reset(struct rte_eth_dev *dev)
{
	return efa_stats_request_reset(dev, false);
}

int
efa_xstats_reset(struct rte_eth_dev *dev)
{
	return efa_stats_request_reset(dev, true);
}

struct efa_shared *
efa_shared_alloc(uint16_t port_id)
{
	struct shared_block *block = efa_kept_blocks[port_id];

	/* It is not supported where EAL admits no secondary process. */
	if (!efa_may_have_secondaries)
		efa_may_have_secondaries =
			rte_mp_action_register(RESET_ACTION, efa_stats_on_reset_request) == 0 ||
			rte_errno != ENOTSUP;
	if (block == NULL)
		block = rte_zmalloc("efa_shared", sizeof(*block), RTE_CACHE_LINE_SIZE);
	if (block == NULL)
		return NULL;
	/* All but the pointer, which a reader of the last port may yet follow. */
	block->shared.stats = &block->stats;
	memset(RTE_PTR_ADD(block, offsetof(struct shared_block, shared.attr)), 0,
	       sizeof(*block) - offsetof(struct shared_block, shared.attr));
	if (efa_may_have_secondaries)
		efa_kept_blocks[port_id] = block;
	return &block->shared;
}

void
efa_shared_release(struct rte_eth_dev_data *data)
{
	if (data->dev_private == efa_kept_blocks[data->port_id])
		data->dev_private = NULL;
}
