/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Opening and shutting the gates of queues. */

#include "efa_gate_ctrl.h"
#include "common/efa_time.h"
#include "hw/efa_shm.h"

void
efa_gate_open(struct efa_gate *gate, void *queue)
{
	static uint32_t nb_starts;

	EFA_STORE(&gate->start, EFA_ATOMIC_ADD(&nb_starts, 1) + 1);
	EFA_STORE(&gate->queue, queue);
	efa_gate_leave(gate);
}

enum efa_gate_state
efa_gate_inspect(struct efa_gate *gate)
{
	uint32_t holder = EFA_LOAD_ACQUIRE(&gate->holder);
	const uint32_t token = holder & ~EFA_GATE_CHANGING;

	if (holder == EFA_GATE_OPEN || holder == EFA_GATE_SHUT)
		return EFA_GATE_EMPTY;
	/* It may have left, or gone further, before it died. */
	if (token <= EFA_GATE_PRIMARY || efa_shm_token_is_claimed(token) ||
	    EFA_LOAD_ACQUIRE(&gate->holder) != holder)
		return EFA_GATE_OCCUPIED;
	if (holder != token)
		return EFA_GATE_TORN;
	/* Another thread may have let it out, and a burst in. */
	return rte_atomic_compare_exchange_strong_explicit(EFA_ATOMIC(&gate->holder), &holder,
							   EFA_GATE_OPEN, rte_memory_order_release,
							   rte_memory_order_relaxed) ?
		       EFA_GATE_EMPTY :
		       EFA_GATE_OCCUPIED;
}

enum efa_gate_state
efa_gate_shut(struct efa_gate *gate, uint64_t deadline_ms)
{
	enum efa_gate_state state = EFA_GATE_EMPTY;

	while (EFA_LOAD(&gate->holder) != EFA_GATE_SHUT && !efa_gate_visit(gate, 1)) {
		state = efa_gate_inspect(gate);
		if (state == EFA_GATE_TORN)
			break;
		if (state == EFA_GATE_OCCUPIED && efa_now_ms() >= deadline_ms)
			return state;
	}
	EFA_STORE(&gate->queue, NULL);
	EFA_STORE_RELEASE(&gate->holder, EFA_GATE_SHUT);
	return state == EFA_GATE_TORN ? state : EFA_GATE_EMPTY;
}
