/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_GATE_H
#define EFA_GATE_H

/*
 * Once a secondary process bursts on a port, every burst passes its queue's gate. The primary
 * process then knows who is inside. It need not ask a process that may be stopped before it stops a
 * queue, and it can tell when one has died and left a queue half changed.
 */

#include <stdbool.h>

#include "common/efa_atomic.h"

/* In a gate's holder, below the process's token: the burst has begun to change the queue. */
#define EFA_GATE_CHANGING 1u
#define EFA_PRIMARY_TOKEN 2u
#define EFA_TOKEN_STEP 2u

/* It is never freed, so a process that was stopped for long can still learn that it is shut. */
struct efa_gate {
	uint32_t holder; /* 0 if nobody is inside */
	uint32_t start;	 /* tells this start of the queue from all others */
	void *queue;	 /* as ethdev knows it; NULL while the gate is shut */
} __rte_cache_aligned;

static inline void
efa_gate_leave(struct efa_gate *gate)
{
	EFA_STORE_RELEASE(&gate->holder, 0);
}

/* False if the gate is shut, or another process is inside. */
static inline bool
efa_gate_enter(struct efa_gate *gate, const void *queue, uint32_t token)
{
	uint32_t nobody = 0;

	if (EFA_LOAD(&gate->queue) != queue ||
	    !rte_atomic_compare_exchange_strong_explicit(EFA_ATOMIC(&gate->holder), &nobody, token,
							 rte_memory_order_seq_cst,
							 rte_memory_order_relaxed))
		return false;
	/* Pairs with efa_gate_shut(): either it sees us inside, or we see the gate shut. */
	if (rte_atomic_load_explicit(EFA_ATOMIC(&gate->queue), rte_memory_order_seq_cst) == queue)
		return true;
	efa_gate_leave(gate);
	return false;
}

/* A process dies between two of its instructions, so only the compiler could move this store. */
static inline void
efa_gate_begin_changes(struct efa_gate *gate, uint32_t token)
{
	EFA_STORE(&gate->holder, token | EFA_GATE_CHANGING);
	rte_compiler_barrier();
}

/* The rest is for the primary process, under the port's run lock. */

enum efa_gate_state {
	EFA_GATE_EMPTY,
	EFA_GATE_OCCUPIED, /* by a process that lives */
	EFA_GATE_TORN,	   /* a process has died inside, and nothing in the queue can be trusted */
};

void efa_gate_open(struct efa_gate *gate, void *queue);
/* It lets out a process that has died inside, if it had changed nothing. */
enum efa_gate_state efa_gate_inspect(struct efa_gate *gate);
/* Shut it, and wait for whoever is inside. It stays open if that one is still there at the
 * deadline. */
enum efa_gate_state efa_gate_shut(struct efa_gate *gate, uint64_t deadline_ms);

#endif /* EFA_GATE_H */
