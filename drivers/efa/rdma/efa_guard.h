/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_GUARD_H
#define EFA_GUARD_H

/* Keeps a port from closing under a call that blocks. It must outlive the port. */

#include <stdbool.h>

#include <rte_cycles.h>

#include "common/efa_atomic.h"

struct efa_guard {
	uint32_t users;
	bool is_open;
};

/* A user that may wait without limit tests this every EFA_MAX_SLEEP_US, and leaves if false. */
static inline bool
efa_guard_is_open(const struct efa_guard *guard)
{
	return rte_atomic_load_explicit(EFA_ATOMIC(&guard->is_open), rte_memory_order_seq_cst);
}

static inline void
efa_guard_open(struct efa_guard *guard)
{
	EFA_STORE_RELEASE(&guard->is_open, true);
}

static inline void
efa_guard_leave(struct efa_guard *guard)
{
	EFA_ATOMIC_ADD(&guard->users, -1);
}

/* False if it has closed. */
static inline bool
efa_guard_enter(struct efa_guard *guard)
{
	/* Pairs with efa_guard_close(): either we see it closed, or it sees us. */
	rte_atomic_fetch_add_explicit(EFA_ATOMIC(&guard->users), 1, rte_memory_order_seq_cst);
	if (efa_guard_is_open(guard))
		return true;
	efa_guard_leave(guard);
	return false;
}

/* Returns once every user has left. */
static inline void
efa_guard_close(struct efa_guard *guard)
{
	rte_atomic_store_explicit(EFA_ATOMIC(&guard->is_open), false, rte_memory_order_seq_cst);
	while (rte_atomic_load_explicit(EFA_ATOMIC(&guard->users), rte_memory_order_seq_cst) != 0)
		rte_delay_us_sleep(100);
}

#endif /* EFA_GUARD_H */
