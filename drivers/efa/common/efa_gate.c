/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Waiting at a queue's gate. */

#include <rte_pause.h>

#include "efa_gate.h"
#include "efa_time.h"

/* Longer than a visit or a burst takes, unless its thread has lost the processor. */
#define SPINS 2000
#define NAP_US 20
/* A visitor that stays longer belongs to a process that is paused. */
#define MAX_VISIT_MS 2000

static bool
efa_gate_wait(struct efa_gate *gate, uint32_t token, uint32_t timeout_ms)
{
	uint64_t deadline_ms = 0;

	for (unsigned int turn = 0;; turn++) {
		const uint32_t holder = EFA_LOAD(&gate->holder);

		if (holder == EFA_GATE_OPEN && efa_gate_try_enter(gate, token))
			return true;
		if (holder == EFA_GATE_SHUT ||
		    (holder > EFA_GATE_VISITOR && token != EFA_GATE_VISITOR))
			return false;
		if (turn < SPINS) {
			rte_pause();
			continue;
		}
		if (turn == SPINS)
			deadline_ms = efa_now_ms() + timeout_ms;
		else if (efa_now_ms() > deadline_ms)
			return false;
		/* The holder may need this core. */
		rte_delay_us_sleep(NAP_US);
	}
}

bool
efa_gate_enter_after_visitor(struct efa_gate *gate, uint32_t token)
{
	return efa_gate_wait(gate, token, MAX_VISIT_MS);
}

bool
efa_gate_visit(struct efa_gate *gate, uint32_t timeout_ms)
{
	return efa_gate_wait(gate, EFA_GATE_VISITOR, timeout_ms);
}
