/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_COUNTER_H
#define EFA_COUNTER_H

/* Moving a completion counter, and waiting for it, whether the device or software keeps it. */

#include "efa_atomic.h"
#include "rte_pmd_efa.h"

/* Any thread may use it. */
struct efa_counter {
	struct rte_pmd_efa_counter counts; /* alone on its cache line */
	uint32_t waiters __rte_cache_aligned;
	bool closed;
	bool is_watched; /* the application has the counter, and may be reading it */
	/*
	 * Until is_watched, bursts add here, to keep off the device's cache line. Only xstats read
	 * these.
	 */
	uint64_t unpublished_successes;
};

static inline struct efa_counter *
efa_counter_of(struct rte_pmd_efa_counter *counts)
{
	return container_of(counts, struct efa_counter, counts);
}

static inline bool
efa_counter_is_hardware(const struct efa_counter *counter)
{
	return rte_pmd_efa_counter_kind_get(&counter->counts) == RTE_PMD_EFA_COUNTER_HARDWARE;
}

/* The counter, if it is up to the driver to move it; else NULL. */
static inline struct efa_counter *
efa_counter_if_software(struct efa_counter *counter)
{
	return counter == NULL || efa_counter_is_hardware(counter) ? NULL : counter;
}

static inline void
efa_counter_add(struct efa_counter *counter, uint64_t successes, uint64_t errors)
{
	if (successes != 0)
		EFA_ATOMIC_ADD(&counter->counts.successes.offset, successes);
	if (errors != 0)
		EFA_ATOMIC_ADD(&counter->counts.errors.offset, errors);
}

/* For a burst: add what the device does not count. The amounts may be negative. */
static inline void
efa_counter_count(struct efa_counter *counter, uint64_t successes, uint64_t errors)
{
	if (!EFA_LOAD(&counter->is_watched)) {
		EFA_ATOMIC_ADD(&counter->unpublished_successes, successes);
		successes = 0;
	}
	efa_counter_add(counter, successes, errors);
}

static inline void
efa_counter_publish(struct efa_counter *counter)
{
	if (EFA_LOAD(&counter->is_watched) && EFA_LOAD(&counter->unpublished_successes) != 0)
		efa_counter_add(counter, EFA_EXCHANGE(&counter->unpublished_successes, 0), 0);
}

/* The successes, whether or not the counter is watched. */
static inline uint64_t
efa_counter_successes(const struct rte_pmd_efa_counter *counts)
{
	const struct efa_counter *counter = (const struct efa_counter *)counts;

	return rte_pmd_efa_counter_read(counts) + EFA_LOAD(&counter->unpublished_successes);
}

/* All that the device has counted, whatever the application has set or added. */
static inline uint64_t
efa_counter_device_total(const struct efa_counter *counter)
{
	const struct rte_pmd_efa_counter *counts = &counter->counts;

	return rte_pmd_efa_count_widen(&counts->successes, counts->device_max) +
	       rte_pmd_efa_count_widen(&counts->errors, counts->device_max);
}

/*
 * Spin until the wait is over. progress(), if it is given, is called after each look, and can
 * put off the end, until the timeout, by returning false. guard is a counter that closes before
 * anything that progress() uses, and so ends the wait too; it may be the same.
 */
int efa_counter_wait(struct efa_counter *counter, struct efa_counter *guard, uint64_t threshold,
		     uint64_t errors, uint64_t timeout_us, bool (*progress)(void *arg), void *arg);
/* Describe the same wait to rte_power_monitor(). */
void efa_counter_monitor(struct efa_counter *counter, uint64_t threshold, uint64_t errors,
			 struct rte_power_monitor_cond *cond);
/* End all waits, present and future, and return once they have ended. */
void efa_counter_end_waits(struct efa_counter *counter);

#endif /* EFA_COUNTER_H */
