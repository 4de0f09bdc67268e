/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "deliver.h"

/* What the host finds in fields that mean nothing. */
#define UNDEFINED 0xa5
#define TRUNCATED_BYTES 8u

static bool
find_local(const struct sim_qp *qp, const struct ring_sge *sge, unsigned int access,
	   struct sim_span *span)
{
	*span = (struct sim_span){sim_find_mr(qp, sge, false, access), NULL, sge->addr,
				  sge->length};
	if (span->mr == NULL)
		sim_violation(
			qp->dev,
			"QP %u: bad lkey: %#x does not let the device %s %u bytes at %#" PRIx64,
			qp->qpn, sge->key, access == 0 ? "read" : "write", sge->length, sge->addr);
	return span->mr != NULL;
}

static bool
find_requester_memory(const struct sim_qp *qp, const struct sim_op *op, struct sim_side *side)
{
	const struct ring_wqe *wqe = &op->wqe;
	bool send = op->opcode == RING_OP_SEND;

	side->dev = qp->dev;
	side->lost = false;
	if ((wqe->ctrl1 & WQE1_INLINE) != 0) {
		side->spans[0] =
			(struct sim_span){NULL, send ? wqe->bytes : wqe->rdma.bytes, 0, op->length};
		return true;
	}
	if (!send)
		return find_local(qp, &wqe->rdma.local,
				  op->opcode == RING_OP_READ ? SIM_ACCESS_LOCAL_WRITE : 0,
				  side->spans);
	for (unsigned int i = 0; i < wqe->length; i++) {
		if (!find_local(qp, &wqe->sge[i], 0, &side->spans[i]))
			return false;
	}
	return true;
}

/* Returns the status of the receive request. */
static uint8_t
find_recv_memory(const struct sim_delivery *delivery, struct sim_side *side)
{
	uint32_t skip = delivery->target->params.type == SIM_QP_UD ? RING_UD_HEADER : 0;
	uint32_t room = 0;

	for (unsigned int i = 0; i < delivery->recv.sges; i++) {
		struct sim_span *span = &side->spans[i];
		uint32_t skipped = MIN(skip, delivery->recv.sge[i].length);

		if (!find_local(delivery->target, &delivery->recv.sge[i], SIM_ACCESS_LOCAL_WRITE,
				span))
			return RING_BAD_LKEY;
		span->iova += skipped;
		span->length -= skipped;
		skip -= skipped;
		room += span->length;
	}
	return skip == 0 && room >= delivery->op->length ? RING_OK : RING_TOO_LONG;
}

static uint8_t
find_rdma_memory(const struct sim_qp *qp, const struct sim_delivery *delivery,
		 struct sim_span *span)
{
	const struct ring_sge *remote = &delivery->op->wqe.rdma.remote;
	unsigned int access = delivery->op->opcode == RING_OP_READ ? SIM_ACCESS_REMOTE_READ :
								     SIM_ACCESS_REMOTE_WRITE;
	const struct sim_qp *target = delivery->target;
	struct ring_sge checked = *remote;

	if (target->pd->ah_of_device[qp->dev->index] == RING_UNKNOWN_AH)
		return RING_REMOTE_UNKNOWN_PEER;
	if (sim_op_notifies(delivery->op) &&
	    qp->params.unsolicited_write_recv != target->params.unsolicited_write_recv)
		return RING_FEATURE_MISMATCH;
	/* Even a request of no bytes needs a valid key, and an address inside the region. */
	checked.length = MAX(checked.length, 1);
	*span = (struct sim_span){sim_find_mr(target, &checked, true, access), NULL, remote->addr,
				  remote->length};
	return span->mr != NULL ? RING_OK : RING_REMOTE_BAD_ADDRESS;
}

static bool
take_recv(struct sim_delivery *delivery)
{
	const struct sim_device *dev = delivery->target->dev;

	if (dev->rnr && (dev->rnr_qpn == SIM_ANY || dev->rnr_qpn == delivery->target->qpn))
		return false;
	delivery->has_recv = sim_take_recv(delivery->target, &delivery->recv);
	return delivery->has_recv;
}

uint8_t
sim_deliver(struct sim_batch *batch, struct sim_op *op, struct sim_qp *target)
{
	struct sim_delivery *delivery = &batch->deliveries[batch->count];
	struct sim_copy *copy = &delivery->copy;
	bool read = op->opcode == RING_OP_READ;
	bool send = op->opcode == RING_OP_SEND;
	struct sim_side *remote = read ? &copy->from : &copy->to;
	uint8_t status;

	delivery->op = op;
	delivery->target = target;
	delivery->has_recv = false;
	remote->dev = target->dev;
	remote->lost = false;
	if (!find_requester_memory(batch->qp, op, read ? &copy->to : &copy->from))
		return RING_BAD_LKEY;
	status = send ? RING_OK : find_rdma_memory(batch->qp, delivery, remote->spans);
	if (status != RING_OK)
		return status;
	if ((send || (sim_op_notifies(op) && !target->params.unsolicited_write_recv)) &&
	    !take_recv(delivery))
		return RING_REMOTE_NOT_READY;
	delivery->recv_status = send ? find_recv_memory(delivery, remote) : RING_OK;
	if (delivery->recv_status == RING_OK)
		sim_dma_copy(target->dev->fabric->dma, copy,
			     op->truncated ? op->length - MIN(op->length, TRUNCATED_BYTES) :
					     op->length);
	batch->count++;
	return RING_OK;
}

static void
count_at_targets(const struct sim_batch *batch)
{
	for (unsigned int i = 0; i < batch->count; i++) {
		const struct sim_delivery *delivery = &batch->deliveries[i];

		if (sim_copy_is_lost(&delivery->copy))
			continue;
		if (delivery->op->opcode == RING_OP_SEND)
			sim_count_status(delivery->target, SIM_EVENT_RECV, delivery->recv_status);
		else if (delivery->op->opcode == RING_OP_READ)
			sim_count(delivery->target, SIM_EVENT_REMOTE_READ);
		else if (!sim_op_notifies(delivery->op) ||
			 batch->qp->dev->fabric->faults.imm_uncounted == 0)
			sim_count(delivery->target, SIM_EVENT_REMOTE_WRITE);
	}
}

static void
account(struct sim_device *requester, struct sim_device *responder, const struct sim_op *op)
{
	struct sim_stats *from = op->opcode == RING_OP_READ ? &responder->stats : &requester->stats;
	struct sim_stats *to = op->opcode == RING_OP_READ ? &requester->stats : &responder->stats;
	uint32_t mtu = requester->attr.mtu;
	uint32_t packets = op->length <= mtu ? 1 : howmany(op->length, mtu);

	from->tx_pkts += packets;
	from->tx_bytes += op->length;
	to->rx_pkts += packets;
	to->rx_bytes += op->length;
	if (op->opcode == RING_OP_READ) {
		from->rdma_read_resp_bytes += op->length;
	} else if (op->opcode == RING_OP_WRITE) {
		to->rdma_write_recv_bytes += op->length;
	} else {
		to->recv_wrs++;
		to->recv_bytes += op->length;
	}
}

static void
notify_target(const struct sim_qp *qp, const struct sim_delivery *delivery)
{
	const struct sim_faults *faults = &qp->dev->fabric->faults;
	struct sim_qp *target = delivery->target;
	const struct sim_op *op = delivery->op;
	uint32_t length = op->length + (qp->params.type == SIM_QP_UD ? RING_UD_HEADER : 0);
	struct ring_cqe cqe;

	memset(&cqe, UNDEFINED, sizeof(cqe));
	cqe.status = delivery->recv_status;
	cqe.flags = op->opcode << CQE_OPCODE_SHIFT;
	cqe.length = length;
	cqe.src_qpn = qp->qpn;
	cqe.ah = target->pd->ah_of_device[qp->dev->index];
	if (op->opcode == RING_OP_WRITE)
		cqe.length_high = length >> 16;
	if ((op->opcode == RING_OP_WRITE ? faults->unknown_imm_ah : faults->unknown_ah) != 0)
		cqe.ah = RING_UNKNOWN_AH;
	if (cqe.ah == RING_UNKNOWN_AH && target->rq.cq->params.source_gid)
		memcpy(cqe.src_gid, qp->dev->attr.gid, SIM_GID_SIZE);
	if ((op->wqe.ctrl1 & WQE1_IMM) != 0) {
		cqe.flags |= CQE_IMM;
		cqe.imm = op->wqe.imm;
	}
	sim_complete_recv(target, delivery->has_recv ? &delivery->recv : NULL, &cqe);
}

static uint8_t
conclude(const struct sim_qp *qp, const struct sim_delivery *delivery)
{
	const struct sim_op *op = delivery->op;
	const struct sim_copy *copy = &delivery->copy;

	if (sim_copy_is_lost(copy)) {
		if (delivery->has_recv)
			sim_return_recv(delivery->target, &delivery->recv);
		/* A target whose process has died is a queue pair about to go. */
		return (op->opcode == RING_OP_READ ? copy->to.lost : copy->from.lost) ?
			       RING_BAD_LKEY :
			       RING_REMOTE_BAD_QPN;
	}
	if (sim_op_notifies(op))
		notify_target(qp, delivery);
	if (delivery->recv_status == RING_OK) {
		account(qp->dev, delivery->target->dev, op);
		return RING_OK;
	}
	delivery->target->dev->stats.rx_drops++;
	if (qp->dev->fabric->faults.fatal_errors != 0)
		sim_qp_fail(delivery->target);
	return delivery->recv_status == RING_TOO_LONG ? RING_REMOTE_TOO_SHORT : RING_REMOTE_ABORT;
}

void
sim_deliver_batch(struct sim_batch *batch)
{
	struct sim_fabric *fabric = batch->qp->dev->fabric;
	uint32_t before_data = fabric->faults.counter_before_data_us;

	if (before_data != 0) {
		count_at_targets(batch);
		sim_show_counters_early(fabric, before_data);
	}
	sim_dma_flush(fabric->dma);
	if (before_data == 0) {
		count_at_targets(batch);
		sim_show_counters_early(fabric, fabric->faults.counter_lead_us);
	}
	/* The copies are done, so shuffling now changes the order of the completions alone. */
	for (unsigned int i = 0; i < batch->count; i++) {
		struct sim_delivery *delivery = &batch->deliveries[i];

		if (fabric->faults.reorder != 0) {
			struct sim_delivery *other =
				delivery + sim_random(fabric, batch->count - i);
			struct sim_delivery swap = *other;

			*other = *delivery;
			*delivery = swap;
		}
		delivery->status = conclude(batch->qp, delivery);
	}
}
