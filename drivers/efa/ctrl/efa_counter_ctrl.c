/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* A counter's life, and its attachment to queues. */

#include <rte_errno.h>

#include "efa_counter_ctrl.h"
#include "hw/efa_cntr.h"

/* Several times what any device completes, in a millisecond. */
#define MAX_COUNTS_PER_MS 500000

/* A reader of statistics may be looking at a queue's own counter meanwhile. */
static void
efa_counter_clear(struct efa_counter_ctrl *counter)
{
	for (size_t i = 0; i < sizeof(counter->base.counts) / sizeof(uint64_t); i++)
		EFA_STORE((uint64_t *)&counter->base.counts + i, 0);
	efa_counter_xstat_reset(&counter->successes, 0);
	efa_counter_xstat_reset(&counter->errors, 0);
	EFA_STORE(&counter->base.closed, false);
	EFA_STORE(&counter->base.unpublished_successes, 0);
	EFA_STORE(&counter->base.is_watched, !counter->is_own);
}

int
efa_counter_open(struct efa_port *port, enum rte_pmd_efa_counter_kind kind,
		 struct efa_counter_ctrl *counter)
{
	struct rte_pmd_efa_counter *counts = &counter->base.counts;
	int ret = -ENOTSUP;

	efa_counter_clear(counter);
	if (kind != RTE_PMD_EFA_COUNTER_SOFTWARE)
		ret = efa_cntr_create(port->adapter, &counts->successes.device,
				      &counts->errors.device, &counter->hw);
	if (ret != 0 && ret != -ENOTSUP)
		EFA_LOG(NOTICE, port->name,
			"the device gives no more counters (%s): all its users share %u%s",
			rte_strerror(-ret), port->shared->attr.max_cntrs,
			kind == RTE_PMD_EFA_COUNTER_ANY ? "; this one is kept in software" : "");
	if (ret != 0 && kind == RTE_PMD_EFA_COUNTER_HARDWARE)
		return ret == -ENOTSUP ? ret : -ENOSPC;
	EFA_STORE(&counts->device_max, ret == 0 ? port->shared->attr.cntr_max : 0);
	efa_port_lock(port);
	EFA_STORE_RELEASE(&counter->port, port);
	LIST_INSERT_HEAD(&port->counters, counter, link);
	efa_port_unlock(port);
	return 0;
}

void
efa_counter_close(struct efa_counter_ctrl *counter)
{
	struct efa_port *port = counter->port;

	efa_counter_end_waits(&counter->base);
	efa_port_lock(port);
	LIST_REMOVE(counter, link);
	EFA_STORE(&counter->port, NULL);
	efa_port_unlock(port);
	if (counter->hw != NULL)
		efa_cntr_destroy(counter->hw);
	counter->hw = NULL;
}

static void
efa_counter_advance(struct rte_pmd_efa_count *count, uint64_t device_max)
{
	uint64_t now = rte_pmd_efa_count_widen(count, device_max);

	/* Pairs with rte_pmd_efa_count_widen(). Readers keep their cache line if nothing moved. */
	if (now != count->base)
		EFA_STORE_RELEASE(&count->base, now);
}

void
efa_counter_move_to_software(struct efa_counter_ctrl *counter)
{
	struct rte_pmd_efa_counter *counts = &counter->base.counts;

	/* Without device_max a reader takes the base alone, so the bases catch up first. */
	efa_port_lock(counter->port);
	efa_counter_advance(&counts->successes, counts->device_max);
	efa_counter_advance(&counts->errors, counts->device_max);
	EFA_STORE_RELEASE(&counts->device_max, 0);
	efa_port_unlock(counter->port);
	efa_cntr_destroy(counter->hw);
	counter->hw = NULL;
}

uint64_t
efa_counters_advance(struct efa_port *port)
{
	struct efa_counter_ctrl *counter;

	/* A burst may not have seen that a counter has just come to be watched. */
	LIST_FOREACH(counter, &port->counters, link)
		efa_counter_publish(&counter->base);
	if (port->shared->attr.cntr_max == 0 || LIST_EMPTY(&port->counters))
		return UINT64_MAX;
	LIST_FOREACH(counter, &port->counters, link) {
		efa_counter_advance(&counter->base.counts.successes,
				    counter->base.counts.device_max);
		efa_counter_advance(&counter->base.counts.errors, counter->base.counts.device_max);
	}
	return RTE_MAX(port->shared->attr.cntr_max / 2 / MAX_COUNTS_PER_MS, UINT64_C(1));
}

bool
efa_counter_is_attached(const struct efa_counter_ctrl *counter, const struct efa_queue *queue)
{
	for (unsigned int bit = 0; bit < EFA_OP_COUNT; bit++)
		if (queue->attached[bit] == counter)
			return true;
	return false;
}

int
efa_counter_detach(const struct efa_counter_ctrl *counter, struct efa_queue *queue)
{
	if (!efa_counter_is_attached(counter, queue))
		return -ENOENT;
	if (efa_queue_is_started(queue))
		return -EBUSY;
	for (unsigned int bit = 0; bit < EFA_OP_COUNT; bit++)
		if (queue->attached[bit] == counter)
			queue->attached[bit] = NULL;
	return 0;
}

int
efa_counter_detach_all(const struct efa_counter_ctrl *counter)
{
	const struct efa_port *port = counter->port;

	for (unsigned int i = 0; i < EFA_MAX_QUEUES; i++)
		if (efa_queue_is_started(efa_queue_at(port, i)) &&
		    efa_counter_is_attached(counter, efa_queue_at(port, i)))
			return -EBUSY;
	for (unsigned int i = 0; i < EFA_MAX_QUEUES; i++)
		if (efa_queue_at(port, i) != NULL)
			efa_counter_detach(counter, efa_queue_at(port, i));
	return 0;
}

int
efa_counter_attach(struct efa_counter_ctrl *counter, struct efa_queue *queue, uint32_t ops)
{
	const uint32_t remote = RTE_PMD_EFA_COUNT_REMOTE_READ | RTE_PMD_EFA_COUNT_REMOTE_WRITE;
	const uint32_t reads = RTE_PMD_EFA_COUNT_READ | RTE_PMD_EFA_COUNT_REMOTE_READ;
	const uint32_t writes = RTE_PMD_EFA_COUNT_WRITE | RTE_PMD_EFA_COUNT_REMOTE_WRITE;
	const struct efa_adapter_attr *attr = &counter->port->shared->attr;

	if (((ops & remote) != 0 && counter->hw == NULL) ||
	    ((ops & reads) != 0 && !attr->rdma_read) || ((ops & writes) != 0 && !attr->rdma_write))
		return -ENOTSUP;
	if (efa_queue_is_started(queue))
		return -EBUSY;
	for (unsigned int bit = 0; bit < EFA_OP_COUNT; bit++)
		if ((ops & (1u << bit)) != 0 && queue->attached[bit] != NULL &&
		    queue->attached[bit] != counter)
			return -EEXIST;
	for (unsigned int bit = 0; bit < EFA_OP_COUNT; bit++)
		if ((ops & (1u << bit)) != 0)
			queue->attached[bit] = counter;
	return 0;
}
