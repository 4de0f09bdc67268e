/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Opening and shutting the gates of queues. */

#include "efa_gate.h"
#include "common/efa_time.h"
#include "hw/efa_shm.h"

void
efa_gate_open(struct efa_gate *gate, void *queue)
{
	static uint32_t nb_starts;

	EFA_STORE(&gate->start, EFA_ATOMIC_ADD(&nb_starts, 1) + 1);
	EFA_STORE_RELEASE(&gate->queue, queue);
}

enum efa_gate_state
efa_gate_inspect(struct efa_gate *gate)
{
	uint32_t holder =
		rte_atomic_load_explicit(EFA_ATOMIC(&gate->holder), rte_memory_order_seq_cst);
	const uint32_t token = holder & ~EFA_GATE_CHANGING;

	if (holder == 0)
		return EFA_GATE_EMPTY;
	/* It may have left, or gone further, before it died. */
	if (token == EFA_PRIMARY_TOKEN || efa_shm_token_is_claimed(token) ||
	    EFA_LOAD_ACQUIRE(&gate->holder) != holder)
		return EFA_GATE_OCCUPIED;
	if (holder != token)
		return EFA_GATE_TORN;
	efa_gate_leave(gate);
	return EFA_GATE_EMPTY;
}

enum efa_gate_state
efa_gate_shut(struct efa_gate *gate, uint64_t deadline_ms)
{
	void *queue = rte_atomic_exchange_explicit(EFA_ATOMIC(&gate->queue), NULL,
						   rte_memory_order_seq_cst);
	enum efa_gate_state state;

	if (queue == NULL)
		return EFA_GATE_EMPTY;
	while ((state = efa_gate_inspect(gate)) == EFA_GATE_OCCUPIED && efa_now_ms() < deadline_ms)
		rte_delay_us_sleep(100);
	if (state == EFA_GATE_OCCUPIED)
		EFA_STORE_RELEASE(&gate->queue, queue);
	else if (state == EFA_GATE_TORN)
		efa_gate_leave(gate);
	return state;
}
