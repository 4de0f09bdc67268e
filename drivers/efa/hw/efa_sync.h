/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_SYNC_H
#define EFA_SYNC_H

/* Words that threads share, and the clock of the control path. */

#include <stdint.h>
#include <time.h>

#define EFA_LOAD(ptr) __atomic_load_n(ptr, __ATOMIC_RELAXED)
#define EFA_LOAD_ACQUIRE(ptr) __atomic_load_n(ptr, __ATOMIC_ACQUIRE)
#define EFA_STORE(ptr, value) __atomic_store_n(ptr, value, __ATOMIC_RELAXED)
#define EFA_STORE_RELEASE(ptr, value) __atomic_store_n(ptr, value, __ATOMIC_RELEASE)
#define EFA_EXCHANGE(ptr, value) __atomic_exchange_n(ptr, value, __ATOMIC_ACQ_REL)
#define EFA_ATOMIC_ADD(ptr, amount) __atomic_fetch_add(ptr, amount, __ATOMIC_ACQ_REL)

/* Add to a statistic that has one writer at a time and is read with EFA_LOAD(). */
static inline void
efa_stat_add(uint64_t *stat, uint64_t amount)
{
	EFA_STORE(stat, *stat + amount);
}

static inline uint64_t
efa_now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

#endif /* EFA_SYNC_H */
