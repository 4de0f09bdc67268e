/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* A program may end without stopping its ports. What its bursts have taken is still sent. */

#include <stdlib.h>
#include <unistd.h>

#include "efa_control.h"
#include "efa_queue.h"

/* A burst that stays longer is paused, or is the very one that has called exit(). */
#define BURST_WAIT_MS 100

/* The gates of the open ports' Tx queues, by port id. */
static struct efa_gate *efa_exit_gates[RTE_MAX_ETHPORTS];
static pid_t efa_exit_pid;

static void
efa_exit_drain(void)
{
	static struct efa_txq *txqs[RTE_MAX_ETHPORTS * EFA_MAX_TX_QUEUES];
	unsigned int count = 0;

	/* A forked child has the rings mapped, but they are its parent's. */
	if (getpid() != efa_exit_pid)
		return;
	for (unsigned int port_id = 0; port_id < RTE_MAX_ETHPORTS; port_id++) {
		struct efa_gate *gates = EFA_LOAD_ACQUIRE(&efa_exit_gates[port_id]);

		for (unsigned int id = 0; id < EFA_MAX_TX_QUEUES && gates != NULL; id++) {
			if (!efa_gate_visit(&gates[id], BURST_WAIT_MS))
				continue;
			/* This is no short visit, so other threads' bursts are not to wait for it.
			 */
			EFA_STORE(&gates[id].holder, EFA_GATE_PRIMARY);
			txqs[count++] = gates[id].queue;
		}
	}
	efa_backlogs_drain(txqs, count);
	while (count != 0)
		efa_gate_leave(txqs[--count]->gate);
}

void
efa_exit_watch(const struct efa_port *port, bool is_open)
{
	if (efa_exit_pid == 0) {
		efa_exit_pid = getpid();
		atexit(efa_exit_drain);
	}
	EFA_STORE_RELEASE(&efa_exit_gates[port->id],
			  is_open ? &port->gates[efa_queue_index(RTE_PMD_EFA_QUEUE_TX, 0)] : NULL);
}
