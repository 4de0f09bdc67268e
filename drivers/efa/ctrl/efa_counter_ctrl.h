/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_COUNTER_CTRL_H
#define EFA_COUNTER_CTRL_H

/* A completion counter's life, and its attachment to queues. */

#include "efa_queue.h"

static inline struct efa_counter_ctrl *
efa_counter_ctrl_of(struct rte_pmd_efa_counter *counts)
{
	return container_of(efa_counter_of(counts), struct efa_counter_ctrl, base);
}

/* These need the device lock, and take the port's. */

/* Start a counter from zero. It lies in DPDK's memory. */
int efa_counter_open(struct efa_port *port, enum rte_pmd_efa_counter_kind kind,
		     struct efa_counter_ctrl *counter);
/* Cut it from the device and the port. It stays readable. */
void efa_counter_close(struct efa_counter_ctrl *counter);
/* Go on in software from its present counts. No queue pair may have it attached. */
void efa_counter_move_to_software(struct efa_counter_ctrl *counter);

/* These need the port's lock; and the device lock too, if they change a queue. */

bool efa_counter_is_attached(const struct efa_counter_ctrl *counter, const struct efa_queue *queue);
int efa_counter_attach(struct efa_counter_ctrl *counter, struct efa_queue *queue, uint32_t ops);
int efa_counter_detach(const struct efa_counter_ctrl *counter, struct efa_queue *queue);
/* Detach it from every queue, or from none if one is started. */
int efa_counter_detach_all(const struct efa_counter_ctrl *counter);

/* Move the bases up. Returns the time in ms by which it must be called again. */
uint64_t efa_counters_advance(struct efa_port *port);

#endif /* EFA_COUNTER_CTRL_H */
