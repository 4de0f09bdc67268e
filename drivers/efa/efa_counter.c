/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* A counter's life, and its attachment to queues. */

#include <rte_bitops.h>
#include <rte_cycles.h>
#include <rte_errno.h>
#include <rte_malloc.h>

#include "efa.h"

/* Several times what any device completes, in a millisecond. */
#define MAX_COUNTS_PER_MS 500000

static int
counter_create(struct efa_port *port, enum rte_pmd_efa_counter_kind kind, struct efa_counter **made)
{
	struct efa_counter *counter =
		rte_zmalloc("efa_counter", sizeof(*counter), RTE_CACHE_LINE_SIZE);
	int ret = -ENOTSUP;

	if (counter == NULL) {
		EFA_LOG(ERR, port->name, "no memory for a counter; give DPDK more");
		return -ENOMEM;
	}
	if (kind != RTE_PMD_EFA_COUNTER_SOFTWARE)
		ret = efa_cntr_create(&port->hw, &counter->counts.successes.device,
				      &counter->counts.errors.device, &counter->hw);
	if (ret != 0 && ret != -ENOTSUP)
		EFA_LOG(NOTICE, port->name,
			"the device gives no more counters (%s): all its users share %u%s",
			rte_strerror(-ret), port->hw.attr.max_cntrs,
			kind == RTE_PMD_EFA_COUNTER_ANY ? "; this one is kept in software" : "");
	if (ret != 0 && kind == RTE_PMD_EFA_COUNTER_HARDWARE) {
		rte_free(counter);
		return ret == -ENOTSUP ? ret : -ENOSPC;
	}
	counter->counts.device_max = ret == 0 ? port->hw.attr.cntr_max : 0;
	counter->port = port;
	LIST_INSERT_HEAD(&port->counters, counter, link);
	*made = counter;
	return 0;
}

static void
end_waits(struct efa_counter *counter)
{
	/* Pairs with efa_counter_wait(): either it sees closed, or we see it waiting. */
	__atomic_store_n(&counter->closed, true, __ATOMIC_SEQ_CST);
	/* For a sleep that monitors the counts' cache line. */
	EFA_ATOMIC_ADD(&counter->counts.reserved, 1);
	while (__atomic_load_n(&counter->waiters, __ATOMIC_SEQ_CST) != 0)
		rte_delay_us_sleep(10);
}

void
efa_counters_end_waits(struct efa_port *port)
{
	struct efa_counter *counter;

	LIST_FOREACH(counter, &port->counters, link)
		end_waits(counter);
}

/* It stays readable. */
static void
counter_close(struct efa_counter *counter)
{
	end_waits(counter);
	if (counter->hw != NULL)
		efa_cntr_destroy(counter->hw);
	counter->hw = NULL;
	LIST_REMOVE(counter, link);
	counter->port = NULL;
}

void
efa_counters_close(struct efa_port *port)
{
	while (!LIST_EMPTY(&port->counters))
		counter_close(LIST_FIRST(&port->counters));
}

static void
advance(struct rte_pmd_efa_count *count, uint64_t device_max)
{
	uint64_t now = rte_pmd_efa_count_widen(count, device_max);

	/* Pairs with rte_pmd_efa_count_widen(). Readers keep their cache line if nothing moved. */
	if (now != count->base)
		EFA_STORE_RELEASE(&count->base, now);
}

uint64_t
efa_counters_advance(struct efa_port *port)
{
	struct efa_counter *counter;

	if (port->hw.attr.cntr_max == 0 || LIST_EMPTY(&port->counters))
		return UINT64_MAX;
	LIST_FOREACH(counter, &port->counters, link) {
		advance(&counter->counts.successes, counter->counts.device_max);
		advance(&counter->counts.errors, counter->counts.device_max);
	}
	return RTE_MAX(port->hw.attr.cntr_max / 2 / MAX_COUNTS_PER_MS, UINT64_C(1));
}

int
efa_queue_counters_init(struct efa_port *port, struct efa_queue_counters *queue, uint32_t ops)
{
	int ret = counter_create(port, RTE_PMD_EFA_COUNTER_ANY, &queue->own);

	if (ret != 0)
		return ret;
	queue->own->is_own = true;
	queue->own_ops = ops;
	return 0;
}

void
efa_queue_counters_fini(struct efa_queue_counters *queue)
{
	counter_close(queue->own);
	rte_free(queue->own);
	*queue = (struct efa_queue_counters){0};
}

struct efa_counter *
efa_queue_counter(const struct efa_queue_counters *queue, uint32_t op)
{
	struct efa_counter *attached = queue->attached[rte_bsf32(op)];

	if (attached != NULL)
		return attached;
	return (queue->own_ops & op) != 0 ? queue->own : NULL;
}

void
efa_queue_counters_fill(const struct efa_queue_counters *queue, struct efa_qp_conf *conf)
{
	for (unsigned int bit = 0; bit < EFA_OP_COUNT; bit++) {
		const struct efa_counter *counter = efa_queue_counter(queue, 1u << bit);

		conf->cntrs[bit] = counter != NULL ? counter->hw : NULL;
	}
}

static struct efa_queue_counters *
find_queue(struct efa_port *port, enum rte_pmd_efa_queue_type type, uint16_t id)
{
	if (type == RTE_PMD_EFA_QUEUE_RX && id < EFA_MAX_RX_QUEUES)
		return &port->rx[id].counters;
	if (type == RTE_PMD_EFA_QUEUE_TX && id < EFA_MAX_TX_QUEUES)
		return &port->tx[id].counters;
	if (type == RTE_PMD_EFA_QUEUE_RDMA && id < EFA_MAX_RDMA_QUEUES)
		return &port->rdma[id].counters;
	return NULL;
}

static bool
is_attached(const struct efa_queue_counters *queue, const struct efa_counter *counter)
{
	for (unsigned int bit = 0; bit < EFA_OP_COUNT; bit++)
		if (queue->attached[bit] == counter)
			return true;
	return false;
}

static int
detach(struct efa_queue_counters *queue, const struct efa_counter *counter)
{
	if (!is_attached(queue, counter))
		return -ENOENT;
	if (queue->started)
		return -EBUSY;
	for (unsigned int bit = 0; bit < EFA_OP_COUNT; bit++)
		if (queue->attached[bit] == counter)
			queue->attached[bit] = NULL;
	return 0;
}

/* Detach it everywhere, or nowhere. */
static int
detach_from_all(struct efa_port *port, struct efa_counter *counter)
{
	struct efa_queue_counters *queue;

	for (int type = RTE_PMD_EFA_QUEUE_RX; type <= RTE_PMD_EFA_QUEUE_RDMA; type++)
		for (uint16_t id = 0; (queue = find_queue(port, type, id)) != NULL; id++)
			if (queue->started && is_attached(queue, counter))
				return -EBUSY;
	for (int type = RTE_PMD_EFA_QUEUE_RX; type <= RTE_PMD_EFA_QUEUE_RDMA; type++)
		for (uint16_t id = 0; (queue = find_queue(port, type, id)) != NULL; id++)
			detach(queue, counter);
	return 0;
}

static uint32_t
ops_of_type(enum rte_pmd_efa_queue_type type)
{
	if (type == RTE_PMD_EFA_QUEUE_RX)
		return RTE_PMD_EFA_COUNT_RECV;
	if (type == RTE_PMD_EFA_QUEUE_TX)
		return RTE_PMD_EFA_COUNT_SEND;
	return ((1u << EFA_OP_COUNT) - 1) & ~RTE_PMD_EFA_COUNT_SEND;
}

static int
attach(struct efa_queue_counters *queue, struct efa_counter *counter, uint32_t ops)
{
	const uint32_t remote = RTE_PMD_EFA_COUNT_REMOTE_READ | RTE_PMD_EFA_COUNT_REMOTE_WRITE;
	const uint32_t reads = RTE_PMD_EFA_COUNT_READ | RTE_PMD_EFA_COUNT_REMOTE_READ;
	const uint32_t writes = RTE_PMD_EFA_COUNT_WRITE | RTE_PMD_EFA_COUNT_REMOTE_WRITE;
	const struct efa_hw_attr *attr = &counter->port->hw.attr;

	if (((ops & remote) != 0 && counter->hw == NULL) ||
	    ((ops & reads) != 0 && !attr->rdma_read) || ((ops & writes) != 0 && !attr->rdma_write))
		return -ENOTSUP;
	if (queue->started)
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

/* Check that the application may change this counter, and lock its port. */
static int
lock_for_change(struct rte_pmd_efa_counter *counts, struct efa_port **port)
{
	if (counts == NULL || efa_counter_of(counts)->is_own)
		return -EINVAL;
	if (rte_eal_process_type() != RTE_PROC_PRIMARY)
		return -EPERM;
	*port = efa_counter_of(counts)->port;
	if (*port == NULL)
		return -ENODEV;
	efa_port_lock(*port);
	return 0;
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_counter_create)
int
rte_pmd_efa_counter_create(uint16_t port_id, enum rte_pmd_efa_counter_kind kind,
			   struct rte_pmd_efa_counter **counts)
{
	struct efa_counter *counter;
	struct efa_port *port;
	int ret = efa_port_get(port_id, &port);

	if (ret != 0)
		return ret;
	if (counts == NULL || (unsigned int)kind > RTE_PMD_EFA_COUNTER_SOFTWARE)
		return -EINVAL;
	efa_port_lock(port);
	ret = counter_create(port, kind, &counter);
	efa_port_unlock(port);
	if (ret == 0)
		*counts = &counter->counts;
	return ret;
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_counter_destroy)
int
rte_pmd_efa_counter_destroy(struct rte_pmd_efa_counter *counts)
{
	struct efa_port *port;
	int ret = lock_for_change(counts, &port);

	if (ret == 0) {
		ret = detach_from_all(port, efa_counter_of(counts));
		if (ret == 0)
			counter_close(efa_counter_of(counts));
		efa_port_unlock(port);
	}
	if (ret != 0 && ret != -ENODEV)
		return ret;
	rte_free(efa_counter_of(counts));
	return 0;
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_counter_attach)
int
rte_pmd_efa_counter_attach(struct rte_pmd_efa_counter *counts, enum rte_pmd_efa_queue_type type,
			   uint16_t queue_id, uint32_t ops)
{
	struct efa_queue_counters *queue;
	struct efa_port *port;
	int ret = lock_for_change(counts, &port);

	if (ret != 0)
		return ret;
	queue = find_queue(port, type, queue_id);
	if (queue == NULL || queue->own == NULL || ops >> EFA_OP_COUNT != 0 ||
	    (ops & ops_of_type(type)) == 0)
		ret = -EINVAL;
	else
		ret = attach(queue, efa_counter_of(counts), ops & ops_of_type(type));
	efa_port_unlock(port);
	return ret;
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_counter_detach)
int
rte_pmd_efa_counter_detach(struct rte_pmd_efa_counter *counts, enum rte_pmd_efa_queue_type type,
			   uint16_t queue_id)
{
	struct efa_queue_counters *queue;
	struct efa_port *port;
	int ret = lock_for_change(counts, &port);

	if (ret != 0)
		return ret;
	queue = find_queue(port, type, queue_id);
	ret = queue != NULL ? detach(queue, efa_counter_of(counts)) : -EINVAL;
	efa_port_unlock(port);
	return ret;
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_queue_counter)
int
rte_pmd_efa_queue_counter(uint16_t port_id, enum rte_pmd_efa_queue_type type, uint16_t queue_id,
			  struct rte_pmd_efa_counter **counts)
{
	const struct efa_queue_counters *queue;
	struct efa_port *port;
	int ret = efa_port_get_readonly(port_id, &port);

	if (ret != 0)
		return ret;
	efa_port_lock(port);
	queue = find_queue(port, type, queue_id);
	if (counts == NULL || queue == NULL || queue->own == NULL)
		ret = -EINVAL;
	else
		*counts = &queue->own->counts;
	efa_port_unlock(port);
	return ret;
}
