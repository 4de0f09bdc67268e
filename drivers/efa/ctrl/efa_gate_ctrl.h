/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_GATE_CTRL_H
#define EFA_GATE_CTRL_H

/* Opening and shutting the gates of queues: in the primary process, under the port's run lock. */

#include "common/efa_gate.h"

enum efa_gate_state {
	EFA_GATE_EMPTY,
	EFA_GATE_OCCUPIED, /* by a process that lives */
	EFA_GATE_TORN,	   /* a process has died inside, and has left the queue half changed */
};

void efa_gate_open(struct efa_gate *gate, void *queue);
/* It lets out a process that has died inside, if that had changed nothing. It needs no lock. */
enum efa_gate_state efa_gate_inspect(struct efa_gate *gate);
/* Shut it, after whoever is inside. It stays as it is if that one is still there at the deadline.
 */
enum efa_gate_state efa_gate_shut(struct efa_gate *gate, uint64_t deadline_ms);

#endif /* EFA_GATE_CTRL_H */
