/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Changing a counter, and waiting for it. The device's value is never set: that loses counts. */

#include <rte_cycles.h>
#include <rte_pause.h>
#include <rte_power_intrinsics.h>

#include "efa.h"

static void
count_set(struct rte_pmd_efa_count *count, uint64_t device_max, uint64_t value)
{
	EFA_STORE_RELEASE(&count->offset, value - rte_pmd_efa_count_widen(count, device_max));
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_counter_set)
void
rte_pmd_efa_counter_set(struct rte_pmd_efa_counter *counter, uint64_t value)
{
	count_set(&counter->successes, counter->device_max, value);
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_counter_set_errors)
void
rte_pmd_efa_counter_set_errors(struct rte_pmd_efa_counter *counter, uint64_t value)
{
	count_set(&counter->errors, counter->device_max, value);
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

/* How a wait would end now; -EAGAIN if it would go on. */
static int
outcome(const struct efa_counter *counter, uint64_t threshold, uint64_t errors)
{
	if (rte_pmd_efa_counter_read(&counter->counts) >= threshold)
		return 0;
	if (rte_pmd_efa_counter_read_errors(&counter->counts) != errors)
		return -EIO;
	return __atomic_load_n(&counter->closed, __ATOMIC_SEQ_CST) ? -ENODEV : -EAGAIN;
}

static uint64_t
cycles_in(uint64_t us)
{
	uint64_t hz = rte_get_timer_hz();
	uint64_t seconds = us / US_PER_S;

	if (seconds >= UINT64_MAX / hz)
		return UINT64_MAX;
	return seconds * hz + us % US_PER_S * hz / US_PER_S;
}

int
efa_counter_wait(struct efa_counter *counter, uint64_t threshold, uint64_t errors,
		 uint64_t timeout_us, bool (*progress)(void *arg), void *arg)
{
	uint64_t limit = cycles_in(timeout_us);
	uint64_t start = rte_get_timer_cycles();
	int ret;

	/* Pairs with end_waits(). */
	__atomic_fetch_add(&counter->waiters, 1, __ATOMIC_SEQ_CST);
	for (;; rte_pause()) {
		/* The time comes first, so that a thread that was descheduled has a last look. */
		bool expired = rte_get_timer_cycles() - start >= limit;
		bool caught_up;

		ret = outcome(counter, threshold, errors);
		caught_up = progress == NULL || progress(arg);
		/* Progress moves a software counter. */
		if (ret == -EAGAIN && expired)
			ret = outcome(counter, threshold, errors);
		if (expired || (ret != -EAGAIN && (caught_up || EFA_LOAD(&counter->closed))))
			break;
	}
	__atomic_fetch_sub(&counter->waiters, 1, __ATOMIC_RELEASE);
	return ret == -EAGAIN ? -ETIMEDOUT : ret;
}

static int
check_hardware(const struct rte_pmd_efa_counter *counter)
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
	int ret = rte_eal_process_type() == RTE_PROC_PRIMARY ? check_hardware(counter) : -EPERM;

	if (ret != 0)
		return ret;
	return efa_counter_wait(efa_counter_of(counter), threshold, errors, timeout_us, NULL, NULL);
}

enum {
	MONITOR_COUNTER,
	MONITOR_THRESHOLD,
	MONITOR_ERRORS
};

/* The whole cache line is watched, so any of its words ends the sleep. */
static int
monitor_check(const uint64_t value __rte_unused, const uint64_t opaque[RTE_POWER_MONITOR_OPAQUE_SZ])
{
	const struct efa_counter *counter = (const void *)(uintptr_t)opaque[MONITOR_COUNTER];

	return outcome(counter, opaque[MONITOR_THRESHOLD], opaque[MONITOR_ERRORS]) == -EAGAIN ? 0 :
												-1;
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_counter_monitor)
int
rte_pmd_efa_counter_monitor(struct rte_pmd_efa_counter *counter, uint64_t threshold,
			    uint64_t errors, struct rte_power_monitor_cond *cond)
{
	int ret = cond != NULL ? check_hardware(counter) : -EINVAL;

	if (ret != 0)
		return ret;
	cond->addr = &counter->successes.device;
	cond->size = sizeof(counter->successes.device);
	cond->fn = monitor_check;
	cond->opaque[MONITOR_COUNTER] = (uintptr_t)efa_counter_of(counter);
	cond->opaque[MONITOR_THRESHOLD] = threshold;
	cond->opaque[MONITOR_ERRORS] = errors;
	return 0;
}
