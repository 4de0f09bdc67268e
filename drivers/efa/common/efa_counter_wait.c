/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Waiting for a counter. */

#include <rte_cycles.h>
#include <rte_pause.h>
#include <rte_power_intrinsics.h>

#include "efa_counter.h"

static bool
efa_counter_is_closed(const struct efa_counter *counter)
{
	return rte_atomic_load_explicit(EFA_ATOMIC(&counter->closed), rte_memory_order_seq_cst);
}

/* How a wait would end now; -EAGAIN if it would go on. */
static int
efa_counter_outcome(const struct efa_counter *counter, uint64_t threshold, uint64_t errors)
{
	if (rte_pmd_efa_counter_read(&counter->counts) >= threshold)
		return 0;
	if (rte_pmd_efa_counter_read_errors(&counter->counts) != errors)
		return -EIO;
	return efa_counter_is_closed(counter) ? -ENODEV : -EAGAIN;
}

static uint64_t
efa_counter_cycles_in(uint64_t us)
{
	uint64_t hz = rte_get_timer_hz();
	uint64_t seconds = us / US_PER_S;

	if (seconds >= UINT64_MAX / hz)
		return UINT64_MAX;
	return seconds * hz + us % US_PER_S * hz / US_PER_S;
}

int
efa_counter_wait(struct efa_counter *counter, struct efa_counter *guard, uint64_t threshold,
		 uint64_t errors, uint64_t timeout_us, bool (*progress)(void *arg), void *arg)
{
	uint64_t limit = efa_counter_cycles_in(timeout_us);
	uint64_t start = rte_get_timer_cycles();
	int ret;

	/* Pairs with efa_counter_end_waits(). */
	rte_atomic_fetch_add_explicit(EFA_ATOMIC(&counter->waiters), 1, rte_memory_order_seq_cst);
	rte_atomic_fetch_add_explicit(EFA_ATOMIC(&guard->waiters), 1, rte_memory_order_seq_cst);
	for (;; rte_pause()) {
		/* The time comes first, so that a thread that was descheduled has a last look. */
		bool expired = rte_get_timer_cycles() - start >= limit;
		bool caught_up;

		ret = efa_counter_outcome(counter, threshold, errors);
		if (efa_counter_is_closed(guard)) {
			ret = ret == -EAGAIN ? -ENODEV : ret;
			break;
		}
		caught_up = progress == NULL || progress(arg);
		/* progress() may just have moved a software counter, so look once more. */
		if (ret == -EAGAIN && expired)
			ret = efa_counter_outcome(counter, threshold, errors);
		if (expired || (ret != -EAGAIN && (caught_up || EFA_LOAD(&counter->closed))))
			break;
	}
	EFA_ATOMIC_ADD(&guard->waiters, -1);
	EFA_ATOMIC_ADD(&counter->waiters, -1);
	return ret == -EAGAIN ? -ETIMEDOUT : ret;
}

enum {
	MONITOR_COUNTER,
	MONITOR_THRESHOLD,
	MONITOR_ERRORS
};

/* The whole cache line is watched, so any of its words ends the sleep. */
static int
efa_counter_monitor_check(const uint64_t value __rte_unused,
			  const uint64_t opaque[RTE_POWER_MONITOR_OPAQUE_SZ])
{
	const struct efa_counter *counter = (const void *)(uintptr_t)opaque[MONITOR_COUNTER];

	return efa_counter_outcome(counter, opaque[MONITOR_THRESHOLD], opaque[MONITOR_ERRORS]) ==
			       -EAGAIN ?
		       0 :
		       -1;
}

void
efa_counter_monitor(struct efa_counter *counter, uint64_t threshold, uint64_t errors,
		    struct rte_power_monitor_cond *cond)
{
	cond->addr = &counter->counts.successes.device;
	cond->size = sizeof(counter->counts.successes.device);
	cond->fn = efa_counter_monitor_check;
	cond->opaque[MONITOR_COUNTER] = (uintptr_t)counter;
	cond->opaque[MONITOR_THRESHOLD] = threshold;
	cond->opaque[MONITOR_ERRORS] = errors;
}

void
efa_counter_end_waits(struct efa_counter *counter)
{
	/* Pairs with efa_counter_wait(): either it sees closed, or we see it waiting. */
	rte_atomic_store_explicit(EFA_ATOMIC(&counter->closed), true, rte_memory_order_seq_cst);
	/* For a sleep that monitors the counts' cache line. */
	EFA_ATOMIC_ADD(&counter->counts.reserved, 1);
	while (rte_atomic_load_explicit(EFA_ATOMIC(&counter->waiters), rte_memory_order_seq_cst) !=
	       0)
		rte_delay_us_sleep(10);
}
