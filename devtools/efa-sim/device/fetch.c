/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Reads doorbells and ring entries, and holds them to the rules. */

#include <string.h>

#include "model.h"

#define POISON 0xff

/* After this nothing in the rings can be trusted. */
static void
break_qp(struct sim_qp *qp)
{
	qp->broken = true;
	sim_qp_fail(qp);
}

static void
take_doorbell(struct sim_qp *qp, struct sim_queue *queue, uint32_t value)
{
	const char *name = queue == &qp->sq ? "send" : "receive";
	uint32_t requests = queue == &qp->sq ? qp->params.sq_depth : qp->params.rq_depth;
	uint32_t posted = queue->posted + (uint16_t)(value - queue->posted);

	if (posted == queue->posted || qp->broken)
		return;
	if (posted - queue->completed > queue->entries) {
		sim_violation(qp->dev,
			      "QP %u: %s ring overrun: doorbell %u with %u completed, %u entries",
			      qp->qpn, name, (uint16_t)value, (uint16_t)queue->completed,
			      queue->entries);
		break_qp(qp);
	} else if (qp->attr.state < (queue == &qp->sq ? SIM_QP_RTS : SIM_QP_INIT)) {
		sim_violation(qp->dev, "QP %u: %s doorbell in state %u", qp->qpn, name,
			      qp->attr.state);
		break_qp(qp);
	} else {
		queue->posted = posted;
		queue->cq->queue_entries += requests - queue->cq_share;
		queue->cq_share = requests;
	}
}

static uint32_t
max_batch(const struct sim_qp *qp)
{
	const struct sim_attr *attr = &qp->dev->attr;
	uint32_t limit = qp->sq.entries - (attr->min_sq_depth != 0);

	if (attr->max_tx_batch != 0 && attr->max_tx_batch * 64 / qp->wqe_size < limit)
		limit = attr->max_tx_batch * 64 / qp->wqe_size;
	return limit;
}

static uint8_t *
send_slot(const struct sim_qp *qp, uint32_t position)
{
	return (uint8_t *)qp->params.sq_ring +
	       (size_t)(position & (qp->sq.entries - 1)) * qp->wqe_size;
}

static bool
is_written(const struct sim_qp *qp, uint32_t position)
{
	uint8_t ctrl1 = send_slot(qp, position)[offsetof(struct ring_wqe, ctrl1)];

	return ctrl1 != 0 && ctrl1 != POISON;
}

void
sim_ring_sq(struct sim_device *dev, uint32_t handle, uint32_t value)
{
	struct sim_qp *qp = sim_object(dev, SIM_OBJ_QP, handle);
	uint32_t before;

	if (qp == NULL) {
		sim_violation(dev, "send doorbell of a queue pair that is gone");
		return;
	}
	qp->activity.sq_doorbells++;
	before = qp->sq.posted;
	take_doorbell(qp, &qp->sq, value);
	if (qp->sq.posted - before > max_batch(qp))
		sim_violation(dev, "QP %u: %u send entries between doorbells; max_batch is %u",
			      qp->qpn, qp->sq.posted - before, max_batch(qp));
	sim_fetch_sends(qp);
}

bool
sim_sq_is_written_ahead(struct sim_device *dev, uint32_t handle)
{
	const struct sim_qp *qp = sim_object(dev, SIM_OBJ_QP, handle);

	return qp != NULL && !qp->broken && qp->sq.entries != 0 &&
	       qp->sq.fetched == qp->sq.posted && is_written(qp, qp->sq.posted);
}

void
sim_ring_rq(struct sim_device *dev, uint32_t handle, uint32_t value)
{
	struct sim_qp *qp = sim_object(dev, SIM_OBJ_QP, handle);

	if (qp == NULL) {
		sim_violation(dev, "receive doorbell of a queue pair that is gone");
		return;
	}
	qp->activity.rq_doorbells++;
	take_doorbell(qp, &qp->rq, value);
}

static bool
any_set(const uint16_t words[3])
{
	return (words[0] | words[1] | words[2]) != 0;
}

static const char *
header_problem(const struct sim_qp *qp, const struct ring_wqe *wqe, bool phase)
{
	if ((wqe->ctrl1 & WQE1_META) == 0 || wqe->ctrl1 == POISON)
		return "it was not written before its doorbell, or lacks the meta flag";
	if (((wqe->ctrl2 & WQE2_PHASE) != 0) != phase)
		return "wrong phase";
	if ((wqe->ctrl2 & WQE2_REQUIRED) != WQE2_REQUIRED)
		return "first, last and comp_req must be set";
	if ((wqe->ctrl1 & WQE1_ZERO) != 0 || (wqe->ctrl2 & WQE2_ZERO) != 0 ||
	    (wqe->ctrl3 & WQE3_ZERO) != 0 || wqe->zero1 != 0 || any_set(wqe->zero2) ||
	    (!qp->params.req_id_64 && any_set(wqe->req_id_high)))
		return "a must-be-zero field is set";
	return NULL;
}

static bool
supports(const struct sim_qp *qp, const struct sim_op *op)
{
	uint32_t caps = qp->params.type == SIM_QP_SRD ? qp->dev->attr.caps : 0;

	switch (op->opcode) {
	case RING_OP_SEND:
		return true;
	case RING_OP_READ:
		return (caps & SIM_CAP_RDMA_READ) != 0 &&
		       (op->wqe.ctrl1 & (WQE1_IMM | WQE1_INLINE)) == 0;
	case RING_OP_WRITE:
		return (caps & SIM_CAP_RDMA_WRITE) != 0 &&
		       ((op->wqe.ctrl1 & WQE1_INLINE) == 0 || qp->wqe_size == sizeof(op->wqe));
	default:
		return false;
	}
}

/* Sets the request's length. */
static const char *
length_problem(const struct sim_qp *qp, struct sim_op *op)
{
	const struct sim_attr *attr = &qp->dev->attr;
	const struct ring_wqe *wqe = &op->wqe;
	bool send = op->opcode == RING_OP_SEND;
	uint64_t length = 0;

	if ((wqe->ctrl1 & WQE1_INLINE) != 0) {
		length = wqe->length;
		if (length > (qp->wqe_size == 64 ? attr->inline_size : attr->inline_size_ex))
			return "too much inline data";
	} else if (send ? wqe->length > attr->max_send_sge : wqe->length != 1) {
		return "wrong number of buffers";
	} else {
		for (unsigned int i = 0; i < wqe->length; i++)
			length += send ? wqe->sge[i].length : wqe->rdma.local.length;
	}
	if (length > (send ? attr->mtu : attr->max_rdma_size))
		return "the message is too long";
	if (!send && length != wqe->rdma.remote.length)
		return "the local and remote lengths differ";
	op->length = length;
	return NULL;
}

static uint8_t
reject(const struct sim_qp *qp, uint8_t status, const char *problem)
{
	sim_violation(qp->dev, "QP %u: send entry %u: %s", qp->qpn,
		      qp->sq.fetched & (qp->sq.entries - 1), problem);
	return status;
}

static uint8_t
check_op(const struct sim_qp *qp, struct sim_op *op)
{
	const struct sim_ah *ah = sim_object(qp->dev, SIM_OBJ_AH, op->wqe.ah);
	const char *problem = header_problem(qp, &op->wqe, (qp->sq.fetched & qp->sq.entries) != 0);

	if (problem != NULL)
		return reject(qp, RING_INTERNAL_ERROR, problem);
	if (!supports(qp, op))
		return reject(qp, RING_UNSUPPORTED_OP, "unsupported operation");
	problem = length_problem(qp, op);
	if (problem != NULL)
		return reject(qp, RING_TOO_LONG, problem);
	if (ah == NULL || ah->pd != qp->params.pd)
		return reject(qp, RING_BAD_AH, "no such address handle in this protection domain");
	op->ah_serial = ah->serial;
	return RING_OK;
}

static void
fetch_send(struct sim_qp *qp)
{
	uint8_t *slot = send_slot(qp, qp->sq.fetched);
	struct sim_op *op = TAILQ_FIRST(&qp->spare);
	uint8_t status;

	if (op != NULL)
		TAILQ_REMOVE(&qp->spare, op, link);
	else
		op = &qp->ops[qp->ops_touched++];
	memset(op, 0, offsetof(struct sim_op, wqe));
	memcpy(&op->wqe, slot, qp->wqe_size);
	/* A host that reads the ring back, or writes only part of an entry, meets this. */
	memset(slot, POISON, qp->wqe_size);
	op->position = qp->sq.fetched;
	op->opcode = op->wqe.ctrl1 & WQE1_OPCODE;
	qp->activity.sends_posted++;
	qp->activity.sends_inline += (op->wqe.ctrl1 & WQE1_INLINE) != 0;
	qp->activity.sends_hinted += op->wqe.ctrl3 != 0;
	qp->activity.sends_low_latency += qp->params.sl != 0;
	status = check_op(qp, op);
	if (status != RING_OK) {
		sim_finish_op(qp, op, status);
		return;
	}
	op->hold = sim_random_hold(qp->dev->fabric);
	TAILQ_INSERT_TAIL(&qp->ready, op, link);
}

/* Under ordered-slots: whether the request that had the next slot a lap ago is still under way. */
static bool
next_slot_is_held(const struct sim_qp *qp)
{
	if (qp->dev->fabric->faults.ordered_slots == 0)
		return false;
	for (const struct sim_op *op = qp->ops; op < qp->ops + qp->ops_touched; op++) {
		if (!op->is_complete && op->position + qp->sq.entries == qp->sq.fetched)
			return true;
	}
	return false;
}

bool
sim_fetch_sends(struct sim_qp *qp)
{
	if (qp->params.sq_doorbell != NULL)
		take_doorbell(qp, &qp->sq,
			      __atomic_load_n(qp->params.sq_doorbell, __ATOMIC_ACQUIRE));
	if (qp->sq.fetched == qp->sq.posted || qp->attr.state == SIM_QP_SQD ||
	    next_slot_is_held(qp))
		return false;
	for (; qp->sq.fetched != qp->sq.posted && !next_slot_is_held(qp); qp->sq.fetched++)
		fetch_send(qp);
	qp->dev->fabric->busy = true;
	return true;
}

void
sim_poll_rq(struct sim_qp *qp)
{
	if (qp->params.rq_doorbell != NULL)
		take_doorbell(qp, &qp->rq,
			      __atomic_load_n(qp->params.rq_doorbell, __ATOMIC_ACQUIRE));
}

static const char *
read_recv(struct sim_qp *qp, struct sim_recv *recv)
{
	const struct ring_rx_desc *ring = qp->params.rq_ring;
	struct ring_rx_desc desc;

	recv->sges = 0;
	do {
		if (qp->rq.fetched == qp->rq.posted)
			return "the doorbell falls inside a request";
		if (recv->sges == qp->dev->attr.max_recv_sge)
			return "too many buffers";
		desc = ring[qp->rq.fetched++ & (qp->rq.entries - 1)];
		if (((desc.key_and_flags & RX_DESC_FIRST) != 0) != (recv->sges == 0))
			return "wrong first flag";
		if ((desc.key_and_flags & RX_DESC_ZERO) != 0)
			return "a must-be-zero field is set";
		if (recv->sges == 0)
			recv->req_id = desc.req_id;
		recv->sge[recv->sges++] = (struct ring_sge){
			desc.length, desc.key_and_flags & RING_KEY_MASK, desc.addr};
	} while ((desc.key_and_flags & RX_DESC_LAST) == 0);
	return NULL;
}

bool
sim_take_recv(struct sim_qp *qp, struct sim_recv *recv)
{
	struct sim_fabric *fabric = qp->dev->fabric;
	uint32_t lookahead = fabric->faults.reorder != 0 ? SIM_RECV_LOOKAHEAD : 1;
	uint32_t pick;

	if (qp->rq.fetched == qp->rq.posted)
		sim_poll_rq(qp);
	while (qp->recv_count < lookahead && qp->rq.fetched != qp->rq.posted && !qp->broken) {
		const char *problem = read_recv(qp, &qp->recvs[qp->recv_count]);

		if (problem == NULL) {
			qp->recv_count++;
			continue;
		}
		sim_violation(qp->dev, "QP %u: receive entry %u: %s", qp->qpn,
			      (qp->rq.fetched - 1) & (qp->rq.entries - 1), problem);
		break_qp(qp);
	}
	if (qp->recv_count == 0)
		return false;
	pick = qp->recv_count > 1 ? sim_random(fabric, qp->recv_count) : 0;
	*recv = qp->recvs[pick];
	qp->recvs[pick] = qp->recvs[--qp->recv_count];
	return true;
}

void
sim_return_recv(struct sim_qp *qp, const struct sim_recv *recv)
{
	qp->recvs[qp->recv_count++] = *recv;
}
