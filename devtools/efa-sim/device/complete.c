/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Turns finished requests into statistics, counts and completions. */

#include <stdlib.h>
#include <string.h>

#include "model.h"

static void
account(struct sim_stats *stats, const struct sim_op *op)
{
	bool ok = op->status == RING_OK;
	uint32_t bytes = ok ? op->length : 0;

	if (op->status == RING_FLUSHED)
		return;
	if (op->opcode == RING_OP_READ) {
		stats->rdma_read_wrs += ok;
		stats->rdma_read_wr_err += !ok;
		stats->rdma_read_bytes += bytes;
	} else if (op->opcode == RING_OP_WRITE) {
		stats->rdma_write_wrs += ok;
		stats->rdma_write_wr_err += !ok;
		stats->rdma_write_bytes += bytes;
	} else {
		stats->send_wrs += ok;
		stats->send_bytes += bytes;
	}
	if (op->status == RING_UNRESPONSIVE || op->status == RING_UNREACHABLE) {
		stats->retrans_timeout_events++;
		stats->unresponsive_remote_events++;
	}
}

void
sim_finish_op(struct sim_qp *qp, struct sim_op *op, uint8_t status)
{
	if (op->is_copy) {
		qp->copies--;
		free(op);
		return;
	}
	op->status = status;
	op->hold = sim_random_hold(qp->dev->fabric);
	account(&qp->dev->stats, op);
	TAILQ_INSERT_TAIL(&qp->done, op, link);
}

static enum sim_event
event_of(const struct sim_op *op)
{
	if (op->opcode == RING_OP_READ)
		return SIM_EVENT_READ;
	return op->opcode == RING_OP_WRITE ? SIM_EVENT_WRITE : SIM_EVENT_SEND;
}

static void
post_send_cqe(struct sim_qp *qp, struct sim_op *op)
{
	uint8_t opcode = op->opcode <= RING_OP_WRITE ? op->opcode : RING_OP_SEND;
	struct ring_cqe cqe = {
		.req_id = op->wqe.req_id,
		.status = op->status,
		.flags = CQE_SEND_QUEUE | opcode << CQE_OPCODE_SHIFT,
		.qpn = qp->qpn,
	};

	if (qp->params.req_id_64)
		memcpy(cqe.req_id_high, op->wqe.req_id_high, sizeof(cqe.req_id_high));
	qp->sq.completed++;
	qp->activity.sends_completed++;
	op->is_complete = true;
	if (!op->unreported)
		sim_cq_post(&qp->sq, &cqe);
	TAILQ_INSERT_HEAD(&qp->spare, op, link);
	if (qp->dev->fabric->faults.fatal_errors != 0 && op->status >= RING_INTERNAL_ERROR &&
	    op->status <= RING_TOO_LONG)
		sim_qp_fail(qp);
	if (qp->dev->fabric->faults.fatal_refusals != 0 && op->status == RING_REMOTE_BAD_QPN)
		sim_qp_fail(qp);
}

unsigned int
sim_take_ops(struct sim_fabric *fabric, struct sim_ops *list, struct sim_op **ops,
	     unsigned int room, bool at_once)
{
	struct sim_op *next = TAILQ_FIRST(list);
	unsigned int count = 0;

	while (next != NULL && count < room) {
		struct sim_op *op = next;
		unsigned int place = count;

		next = TAILQ_NEXT(op, link);
		if (!at_once && op->complete_at > fabric->now)
			continue;
		if (!at_once && op->hold > 0) {
			op->hold--;
			continue;
		}
		TAILQ_REMOVE(list, op, link);
		if (fabric->faults.reorder != 0)
			place = sim_random(fabric, count + 1);
		if (place != count)
			ops[count] = ops[place];
		ops[place] = op;
		count++;
	}
	return count;
}

bool
sim_complete_sends(struct sim_qp *qp, bool at_once)
{
	struct sim_fabric *fabric = qp->dev->fabric;
	struct sim_op *ops[SIM_BATCH];
	unsigned int count = sim_take_ops(fabric, &qp->done, ops, SIM_BATCH, at_once);

	if (count == 0)
		return false;
	for (unsigned int i = 0; i < count; i++)
		sim_count_status(qp, event_of(ops[i]), ops[i]->status);
	sim_show_counters_early(fabric, fabric->faults.counter_lead_us);
	for (unsigned int i = 0; i < count; i++)
		post_send_cqe(qp, ops[i]);
	return true;
}

void
sim_complete_recv(struct sim_qp *qp, const struct sim_recv *recv, struct ring_cqe *cqe)
{
	cqe->qpn = qp->qpn;
	cqe->flags |= CQE_RECV_QUEUE;
	if (recv != NULL) {
		cqe->req_id = recv->req_id;
		qp->rq.completed += recv->sges;
	} else {
		cqe->flags |= CQE_UNSOLICITED;
		qp->rq.cq->unbounded = true;
	}
	qp->activity.recvs_completed++;
	sim_cq_post(&qp->rq, cqe);
}

static void
flush_list(struct sim_qp *qp, struct sim_ops *list)
{
	struct sim_op *next = TAILQ_FIRST(list);

	TAILQ_INIT(list);
	while (next != NULL) {
		struct sim_op *op = next;

		next = TAILQ_NEXT(op, link);
		if (qp->dev->fabric->faults.no_flush == 0 || op->is_copy)
			sim_finish_op(qp, op, RING_FLUSHED);
	}
}

void
sim_flush_sends(struct sim_qp *qp)
{
	struct sim_flow *next = LIST_FIRST(&qp->flows);

	LIST_INIT(&qp->flows);
	while (next != NULL) {
		struct sim_flow *flow = next;

		next = LIST_NEXT(flow, link);
		flush_list(qp, &flow->ops);
		free(flow);
	}
	for (unsigned int step = 0; step < SIM_BACKOFF_STEPS; step++)
		flush_list(qp, &qp->backoff[step]);
	flush_list(qp, &qp->late);
	flush_list(qp, &qp->inbound);
	flush_list(qp, &qp->outbound);
	flush_list(qp, &qp->ready);
}

bool
sim_flush_recvs(struct sim_qp *qp)
{
	struct sim_recv recv;
	bool moved = false;

	while (qp->dev->fabric->faults.no_flush == 0 && sim_take_recv(qp, &recv)) {
		struct ring_cqe cqe = {.status = RING_FLUSHED, .ah = RING_UNKNOWN_AH};

		sim_count_status(qp, SIM_EVENT_RECV, RING_FLUSHED);
		sim_complete_recv(qp, &recv, &cqe);
		moved = true;
	}
	return moved;
}
