/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The responder's part: a batch of requests that have reached their target. */

#ifndef EFA_SIM_DELIVER_H
#define EFA_SIM_DELIVER_H

#include "dma.h"

struct sim_delivery {
	struct sim_op *op;
	struct sim_qp *target;
	struct sim_copy copy;
	struct sim_recv recv;
	bool has_recv;
	uint8_t recv_status;
	uint8_t status; /* for the requester */
};

struct sim_batch {
	struct sim_qp *qp; /* the requester */
	unsigned int count;
	struct sim_delivery deliveries[SIM_BATCH];
};

/* Returns RING_OK if the request has joined the batch, or else why it is refused. */
uint8_t sim_deliver(struct sim_batch *batch, struct sim_op *op, struct sim_qp *target);
/* Moves the data and tells the targets. Leaves each delivery's status to the caller. */
void sim_deliver_batch(struct sim_batch *batch);

static inline bool
sim_op_notifies(const struct sim_op *op)
{
	return op->opcode == RING_OP_SEND || (op->wqe.ctrl1 & WQE1_IMM) != 0;
}

#endif /* EFA_SIM_DELIVER_H */
