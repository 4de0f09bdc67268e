/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_GATE_H
#define EFA_GATE_H

/*
 * Each Rx and Tx queue has a gate: one word that says who works the queue. That is a burst of some
 * process, a visitor such as the control thread, or the control path while the queue is stopped.
 * So the primary process need not ask a process that may be paused before it stops a queue, and it
 * can tell when one has died and left a queue half changed.
 */

#include <stdbool.h>

#include <rte_atomic.h>
#include <rte_branch_prediction.h>

#include "efa_atomic.h"

enum efa_gate_holder {
	EFA_GATE_SHUT = 0,
	EFA_GATE_OPEN = 2,
	EFA_GATE_VISITOR = 4, /* it stays for one bounded pass, so a burst waits for it */
	EFA_GATE_PRIMARY = 6, /* a burst; each secondary process has a higher token of its own */
};

#define EFA_TOKEN_STEP 2u
/* Added to a secondary process's token: its burst has begun to change the queue. */
#define EFA_GATE_CHANGING 1u

/* It is never freed, so a thread that was paused for long can still learn that it is shut. */
struct efa_gate {
	uint32_t holder;
	uint32_t start; /* tells this start of the queue from all others */
	void *queue;	/* as ethdev knows it; NULL while the gate is shut */
} __rte_cache_aligned;

static inline bool
efa_gate_try_enter(struct efa_gate *gate, uint32_t token)
{
	uint32_t open = EFA_GATE_OPEN;

	/* Pairs with efa_gate_leave(). */
	return rte_atomic_compare_exchange_strong_explicit(EFA_ATOMIC(&gate->holder), &open, token,
							   rte_memory_order_acquire,
							   rte_memory_order_relaxed);
}

bool efa_gate_enter_after_visitor(struct efa_gate *gate, uint32_t token);

/* Enter for a burst. False if the queue is stopped, or another burst is inside. */
static inline bool
efa_gate_enter(struct efa_gate *gate, uint32_t token)
{
	return likely(efa_gate_try_enter(gate, token)) || efa_gate_enter_after_visitor(gate, token);
}

/* Enter as a visitor, after whoever is inside. False if the queue is stopped, or the time is up. */
bool efa_gate_visit(struct efa_gate *gate, uint32_t timeout_ms);

static inline void
efa_gate_leave(struct efa_gate *gate)
{
	/* The next holder's doorbell must not pass ours. */
	rte_io_wmb();
	EFA_STORE_RELEASE(&gate->holder, EFA_GATE_OPEN);
}

/*
 * The mark must precede the changes if the process is killed. That happens between two
 * instructions, so only the compiler could reorder them.
 */
static inline void
efa_gate_begin_changes(struct efa_gate *gate, uint32_t token)
{
	EFA_STORE(&gate->holder, token | EFA_GATE_CHANGING);
	rte_compiler_barrier();
}

#endif /* EFA_GATE_H */
