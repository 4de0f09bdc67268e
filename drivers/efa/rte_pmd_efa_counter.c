/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The public calls on completion counters. */

#include <rte_malloc.h>

#include "ctrl/efa_announce.h"
#include "ctrl/efa_counter_ctrl.h"
#include "ctrl/efa_txq.h"
#include "efa_ethdev.h"

static struct efa_queue *
efa_counter_find_queue(const struct efa_port *port, enum rte_pmd_efa_queue_type type, uint16_t id)
{
	return efa_queue_id_is_valid(type, id) ? efa_queue_at(port, efa_queue_index(type, id)) :
						 NULL;
}

static uint32_t
efa_counter_ops_of_type(enum rte_pmd_efa_queue_type type)
{
	if (type == RTE_PMD_EFA_QUEUE_RX)
		return RTE_PMD_EFA_COUNT_RECV;
	if (type == RTE_PMD_EFA_QUEUE_TX)
		return RTE_PMD_EFA_COUNT_SEND;
	return ((1u << EFA_OP_COUNT) - 1) & ~RTE_PMD_EFA_COUNT_SEND;
}

/* Whether the application may change this counter. */
static int
efa_counter_check_changeable(struct rte_pmd_efa_counter *counts)
{
	if (counts == NULL || efa_counter_ctrl_of(counts)->is_own)
		return -EINVAL;
	if (rte_eal_process_type() != RTE_PROC_PRIMARY)
		return -EPERM;
	return efa_counter_ctrl_of(counts)->port != NULL ? 0 : -ENODEV;
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_counter_create)
int
rte_pmd_efa_counter_create(uint16_t port_id, enum rte_pmd_efa_counter_kind kind,
			   struct rte_pmd_efa_counter **counts)
{
	struct efa_counter_ctrl *counter;
	struct efa_port *port;
	int ret = efa_port_get(port_id, &port);

	if (ret != 0)
		return ret;
	if (counts == NULL || (unsigned int)kind > RTE_PMD_EFA_COUNTER_SOFTWARE)
		return -EINVAL;
	counter = rte_zmalloc("efa_counter", sizeof(*counter), RTE_CACHE_LINE_SIZE);
	if (counter == NULL) {
		EFA_LOG(ERR, port->name, "no memory for a counter; give DPDK more");
		return -ENOMEM;
	}
	efa_device_lock(port);
	ret = efa_counter_open(port, kind, counter);
	efa_device_unlock(port);
	if (ret == 0)
		*counts = &counter->base.counts;
	else
		rte_free(counter);
	return ret;
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_counter_destroy)
int
rte_pmd_efa_counter_destroy(struct rte_pmd_efa_counter *counts)
{
	struct efa_port *port;
	int ret = efa_counter_check_changeable(counts);

	if (ret == 0) {
		port = efa_counter_ctrl_of(counts)->port;
		efa_device_lock(port);
		efa_port_lock(port);
		ret = efa_counter_detach_all(efa_counter_ctrl_of(counts));
		efa_port_unlock(port);
		if (ret == 0)
			efa_counter_close(efa_counter_ctrl_of(counts));
		efa_device_unlock(port);
	}
	if (ret != 0 && ret != -ENODEV)
		return ret;
	rte_free(efa_counter_ctrl_of(counts));
	return 0;
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_counter_attach)
int
rte_pmd_efa_counter_attach(struct rte_pmd_efa_counter *counts, enum rte_pmd_efa_queue_type type,
			   uint16_t queue_id, uint32_t ops)
{
	struct efa_queue *queue;
	struct efa_port *port;
	int ret = efa_counter_check_changeable(counts);

	if (ret != 0)
		return ret;
	port = efa_counter_ctrl_of(counts)->port;
	efa_device_lock(port);
	efa_port_lock(port);
	queue = efa_counter_find_queue(port, type, queue_id);
	if (queue == NULL || ops >> EFA_OP_COUNT != 0 || (ops & efa_counter_ops_of_type(type)) == 0)
		ret = -EINVAL;
	else
		ret = efa_counter_attach(efa_counter_ctrl_of(counts), queue,
					 ops & efa_counter_ops_of_type(type));
	efa_port_unlock(port);
	efa_device_unlock(port);
	return ret;
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_counter_detach)
int
rte_pmd_efa_counter_detach(struct rte_pmd_efa_counter *counts, enum rte_pmd_efa_queue_type type,
			   uint16_t queue_id)
{
	struct efa_queue *queue;
	struct efa_port *port;
	int ret = efa_counter_check_changeable(counts);

	if (ret != 0)
		return ret;
	port = efa_counter_ctrl_of(counts)->port;
	efa_device_lock(port);
	efa_port_lock(port);
	queue = efa_counter_find_queue(port, type, queue_id);
	if (queue != NULL)
		ret = efa_counter_detach(efa_counter_ctrl_of(counts), queue);
	else
		ret = efa_queue_id_is_valid(type, queue_id) ? -ENOENT : -EINVAL;
	efa_port_unlock(port);
	efa_device_unlock(port);
	return ret;
}

/*
 * The application expects the counter to count frames from now on, so the queue may cease to pack.
 */
static void
efa_counter_watch(struct efa_port *port, enum rte_pmd_efa_queue_type type, uint16_t id)
{
	struct efa_queue *queue;
	bool must_tell;

	efa_port_lock(port);
	queue = efa_counter_find_queue(port, type, id);
	must_tell = type == RTE_PMD_EFA_QUEUE_RX && efa_queue_is_started(queue) &&
		    !queue->own_is_watched;
	if (queue != NULL)
		queue->own_is_watched = true;
	if (queue != NULL && type == RTE_PMD_EFA_QUEUE_TX)
		efa_txq_publish_settings(port->tx[id]);
	efa_port_unlock(port);
	if (must_tell)
		efa_commit(port);
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_queue_counter)
int
rte_pmd_efa_queue_counter(uint16_t port_id, enum rte_pmd_efa_queue_type type, uint16_t queue_id,
			  struct rte_pmd_efa_counter **counts)
{
	struct efa_counter_ctrl *own;
	struct efa_port *port;
	int ret = efa_port_get_readonly(port_id, &port);

	if (ret != 0)
		return ret;
	if (counts == NULL || !efa_queue_id_is_valid(type, queue_id))
		return -EINVAL;
	own = &port->shared->own_counters[efa_queue_index(type, queue_id)];
	if (EFA_LOAD_ACQUIRE(&own->port) == NULL)
		return -EINVAL;
	if (rte_eal_process_type() == RTE_PROC_PRIMARY)
		efa_counter_watch(port, type, queue_id);
	EFA_STORE(&own->base.is_watched, true);
	efa_counter_publish(&own->base);
	*counts = &own->base.counts;
	return 0;
}

/* The device's own value is never set, since that would lose counts. */
static void
efa_count_set(struct rte_pmd_efa_count *count, uint64_t device_max, uint64_t value)
{
	EFA_STORE_RELEASE(&count->offset, value - rte_pmd_efa_count_widen(count, device_max));
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_counter_set)
void
rte_pmd_efa_counter_set(struct rte_pmd_efa_counter *counter, uint64_t value)
{
	efa_count_set(&counter->successes, counter->device_max, value);
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_counter_set_errors)
void
rte_pmd_efa_counter_set_errors(struct rte_pmd_efa_counter *counter, uint64_t value)
{
	efa_count_set(&counter->errors, counter->device_max, value);
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_counter_add)
void
rte_pmd_efa_counter_add(struct rte_pmd_efa_counter *counter, uint64_t amount)
{
	efa_counter_add(efa_counter_of(counter), amount, 0);
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_counter_add_errors)
void
rte_pmd_efa_counter_add_errors(struct rte_pmd_efa_counter *counter, uint64_t amount)
{
	efa_counter_add(efa_counter_of(counter), 0, amount);
}

static int
efa_counter_check_hardware(const struct rte_pmd_efa_counter *counter)
{
	if (counter == NULL)
		return -EINVAL;
	return rte_pmd_efa_counter_kind_get(counter) == RTE_PMD_EFA_COUNTER_HARDWARE ? 0 : -ENOTSUP;
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_counter_wait)
int
rte_pmd_efa_counter_wait(struct rte_pmd_efa_counter *counter, uint64_t threshold, uint64_t errors,
			 uint64_t timeout_us)
{
	/* A close waits for waiters, and would wait for ever for one that was killed. */
	int ret = rte_eal_process_type() == RTE_PROC_PRIMARY ? efa_counter_check_hardware(counter) :
							       -EPERM;

	if (ret != 0)
		return ret;
	return efa_counter_wait(efa_counter_of(counter), efa_counter_of(counter), threshold, errors,
				timeout_us, NULL, NULL);
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_counter_monitor)
int
rte_pmd_efa_counter_monitor(struct rte_pmd_efa_counter *counter, uint64_t threshold,
			    uint64_t errors, struct rte_power_monitor_cond *cond)
{
	int ret = cond != NULL ? efa_counter_check_hardware(counter) : -EINVAL;

	if (ret == 0)
		efa_counter_monitor(efa_counter_of(counter), threshold, errors, cond);
	return ret;
}
