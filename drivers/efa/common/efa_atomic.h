/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_ATOMIC_H
#define EFA_ATOMIC_H

/* Words that threads share. Short names for rte_stdatomic, which take plain fields. */

#include <stdint.h>

#include "efa_compat.h"

#define EFA_ATOMIC(ptr) ((__typeof__(*(ptr)) __rte_atomic *)(ptr))

#define EFA_LOAD(ptr) rte_atomic_load_explicit(EFA_ATOMIC(ptr), rte_memory_order_relaxed)
#define EFA_LOAD_ACQUIRE(ptr) rte_atomic_load_explicit(EFA_ATOMIC(ptr), rte_memory_order_acquire)
#define EFA_STORE(ptr, value)                                                                      \
	rte_atomic_store_explicit(EFA_ATOMIC(ptr), value, rte_memory_order_relaxed)
#define EFA_STORE_RELEASE(ptr, value)                                                              \
	rte_atomic_store_explicit(EFA_ATOMIC(ptr), value, rte_memory_order_release)
#define EFA_EXCHANGE(ptr, value)                                                                   \
	rte_atomic_exchange_explicit(EFA_ATOMIC(ptr), value, rte_memory_order_acq_rel)
#define EFA_ATOMIC_ADD(ptr, amount)                                                                \
	rte_atomic_fetch_add_explicit(EFA_ATOMIC(ptr), amount, rte_memory_order_acq_rel)
#define EFA_ATOMIC_OR(ptr, bits)                                                                   \
	rte_atomic_fetch_or_explicit(EFA_ATOMIC(ptr), bits, rte_memory_order_acq_rel)

/* Add to a statistic that has one writer at a time and is read with EFA_LOAD(). */
static inline void
efa_stat_add(uint64_t *stat, uint64_t amount)
{
	EFA_STORE(stat, *stat + amount);
}

#endif /* EFA_ATOMIC_H */
