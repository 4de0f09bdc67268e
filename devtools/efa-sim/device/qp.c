/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The life of a queue pair. */

#include <errno.h>
#include <stdlib.h>

#include "model.h"

#define SL_LOW_LATENCY 8

/* The low bits of a queue pair's number, which are its handle. */
static uint32_t
handle_mask(const struct sim_device *dev)
{
	return dev->attr.max_qp <= 1 ? 0 : UINT32_MAX >> __builtin_clz(dev->attr.max_qp - 1);
}

struct sim_qp *
sim_find_qp(const struct sim_device *dev, uint16_t qpn)
{
	struct sim_qp *qp = sim_object(dev, SIM_OBJ_QP, qpn & handle_mask(dev));

	return qp != NULL && qp->qpn == qpn ? qp : NULL;
}

static bool
rings_are_valid(const struct sim_attr *attr, const struct sim_qp_params *params)
{
	uint32_t descs = params->rq_ring_size / sizeof(struct ring_rx_desc);
	uint64_t short_ring = (uint64_t)params->sq_depth * 64;

	if (params->sq_depth > attr->max_sq_depth || params->sq_depth < attr->min_sq_depth ||
	    params->sq_ring_size > attr->max_llq_size ||
	    (params->sq_depth != 0 && !sim_is_power_of_2(params->sq_depth)))
		return false;
	if (params->sq_ring_size != short_ring &&
	    (params->sq_ring_size != 2 * short_ring || attr->inline_size_ex <= RING_INLINE_64))
		return false;
	return descs <= attr->max_rq_depth && params->rq_depth <= descs &&
	       (params->rq_ring_size == 0 || sim_is_power_of_2(descs));
}

static bool
features_are_valid(const struct sim_attr *attr, const struct sim_qp_params *params)
{
	return (params->type == SIM_QP_UD || params->type == SIM_QP_SRD) &&
	       (params->sl == 0 || params->sl == SL_LOW_LATENCY) &&
	       (!params->req_id_64 || (attr->caps & SIM_CAP_64_BIT_REQ_ID) != 0) &&
	       (!params->unsolicited_write_recv ||
		(attr->caps & SIM_CAP_UNSOLICITED_WRITE_RECV) != 0);
}

static void
bind_queue(struct sim_queue *queue, struct sim_cq *cq, uint32_t entries, uint32_t handle)
{
	queue->cq = cq;
	queue->entries = entries;
	/* Not the first sub-CQ first, since that would suit a host that knows of no others. */
	queue->sub_cq = (handle + cq->users + 1) % cq->params.sub_cqs;
	cq->users++;
}

static void
unbind_queue(struct sim_queue *queue)
{
	queue->cq->users--;
	queue->cq->queue_entries -= queue->cq_share;
}

/* Forgets all requests, with no completion. */
static void
reset(struct sim_qp *qp)
{
	sim_flush_sends(qp);
	TAILQ_INIT(&qp->done);
	TAILQ_INIT(&qp->spare);
	qp->ops_touched = 0;
	qp->recv_count = 0;
	qp->broken = false;
	qp->sq.posted = qp->sq.fetched = qp->sq.completed = 0;
	qp->rq.posted = qp->rq.fetched = qp->rq.completed = 0;
	qp->attr = (struct sim_qp_attr){.state = SIM_QP_RESET, .rnr_retry = SIM_RNR_FOREVER};
	if (qp->params.sq_doorbell != NULL)
		*qp->params.sq_doorbell = 0;
	if (qp->params.rq_doorbell != NULL)
		*qp->params.rq_doorbell = 0;
}

int
sim_create_qp(struct sim_device *dev, const struct sim_qp_params *params,
	      struct sim_qp_result *result)
{
	struct sim_cq *send_cq = sim_object(dev, SIM_OBJ_CQ, params->send_cq);
	struct sim_cq *recv_cq = sim_object(dev, SIM_OBJ_CQ, params->recv_cq);
	struct sim_uar *uar = sim_object(dev, SIM_OBJ_UAR, params->uar);
	struct sim_pd *pd = sim_object(dev, SIM_OBJ_PD, params->pd);
	uint32_t usable_depth = dev->fabric->faults.usable_sq_depth;
	struct sim_qp *qp;
	uint32_t handle;

	if (send_cq == NULL || recv_cq == NULL || uar == NULL || pd == NULL ||
	    !rings_are_valid(&dev->attr, params) || !features_are_valid(&dev->attr, params) ||
	    (params->sl != 0 && dev->fabric->faults.no_low_latency != 0) ||
	    (usable_depth != 0 && params->sq_depth > usable_depth) ||
	    (params->req_id_64 && !send_cq->params.req_id_64))
		return -EINVAL;
	qp = sim_table_add(&dev->objects[SIM_OBJ_QP], dev->attr.max_qp, sizeof(*qp), &handle);
	if (qp == NULL)
		return -ENOMEM;
	qp->ops = malloc((params->sq_depth + 1) * sizeof(*qp->ops));
	if (qp->ops == NULL) {
		sim_table_remove(&dev->objects[SIM_OBJ_QP], handle);
		return -ENOMEM;
	}
	qp->params = *params;
	qp->dev = dev;
	qp->pd = pd;
	qp->wqe_size = params->sq_depth == 0 ? 64 : params->sq_ring_size / params->sq_depth;
	qp->qpn = handle;
	if (dev->fabric->faults.qpn_reuse == 0)
		qp->qpn |= ++dev->serial * (handle_mask(dev) + 1);
	TAILQ_INIT(&qp->ready);
	TAILQ_INIT(&qp->outbound);
	TAILQ_INIT(&qp->inbound);
	for (unsigned int step = 0; step < SIM_BACKOFF_STEPS; step++)
		TAILQ_INIT(&qp->backoff[step]);
	TAILQ_INIT(&qp->late);
	TAILQ_INIT(&qp->done);
	reset(qp);
	bind_queue(&qp->sq, send_cq, params->sq_depth, handle);
	bind_queue(&qp->rq, recv_cq, params->rq_ring_size / sizeof(struct ring_rx_desc), handle);
	pd->users++;
	uar->users++;
	*result = (struct sim_qp_result){handle, qp->qpn, qp->sq.sub_cq, qp->rq.sub_cq};
	return 0;
}

void
sim_qp_fail(struct sim_qp *qp)
{
	qp->attr.state = SIM_QP_ERR;
	qp->dev->fabric->busy = true;
}

int
sim_modify_qp(struct sim_device *dev, uint32_t handle, uint32_t fields,
	      const struct sim_qp_attr *attr)
{
	struct sim_qp *qp = sim_object(dev, SIM_OBJ_QP, handle);
	bool moves = (fields & SIM_QP_STATE) != 0;

	if (qp == NULL || (moves && attr->state > SIM_QP_ERR))
		return -EINVAL;
	/* The kernel checks transitions, but does not know when the device has failed the QP. */
	if (moves && qp->attr.state == SIM_QP_ERR && attr->state != SIM_QP_ERR &&
	    attr->state != SIM_QP_RESET)
		return -EINVAL;
	if ((fields & SIM_QP_RNR_RETRY) != 0) {
		if ((dev->attr.caps & SIM_CAP_RNR_RETRY) == 0 || attr->rnr_retry > SIM_RNR_FOREVER)
			return -EINVAL;
		qp->attr.rnr_retry = attr->rnr_retry;
	}
	if ((fields & SIM_QP_QKEY) != 0)
		qp->attr.qkey = attr->qkey;
	if ((fields & SIM_QP_SQ_PSN) != 0)
		qp->attr.sq_psn = attr->sq_psn;
	if (moves && attr->state == SIM_QP_RESET)
		reset(qp);
	else if (moves && attr->state == SIM_QP_ERR)
		sim_qp_fail(qp);
	else if (moves)
		qp->attr.state = attr->state;
	return 0;
}

int
sim_query_qp(struct sim_device *dev, uint32_t handle, struct sim_qp_attr *attr)
{
	const struct sim_qp *qp = sim_object(dev, SIM_OBJ_QP, handle);

	if (qp == NULL)
		return -EINVAL;
	*attr = qp->attr;
	attr->cur_state = attr->state;
	attr->sq_draining = attr->state == SIM_QP_SQD && qp->sq.fetched != qp->sq.completed;
	return 0;
}

const struct sim_qp_activity *
sim_qp_activity(struct sim_device *dev, uint32_t handle)
{
	const struct sim_qp *qp = sim_object(dev, SIM_OBJ_QP, handle);

	return qp == NULL ? NULL : &qp->activity;
}

static struct sim_ring_state
lend_cq(struct sim_cq *cq)
{
	/* It will count completions that the adapter never wrote. */
	cq->has_doorbell = false;
	return (struct sim_ring_state){cq->params.depth, cq->params.entry_size, cq->produced};
}

int
sim_lend_qp(struct sim_device *dev, uint32_t handle, struct sim_loan *loan)
{
	struct sim_qp *qp = sim_object(dev, SIM_OBJ_QP, handle);

	if (qp == NULL)
		return -EINVAL;
	if (qp->lent || qp->sq.cq->params.notify != NULL || qp->rq.cq->params.notify != NULL ||
	    dev->attr.sub_cqs_per_cq != 1 || qp->params.sq_doorbell == NULL)
		return -EOPNOTSUPP;
	if (qp->sq.fetched != qp->sq.completed || qp->recv_count != 0)
		return -EBUSY;
	qp->lent = true;
	*loan = (struct sim_loan){
		.sq = {qp->sq.entries, qp->wqe_size, qp->sq.fetched},
		.rq = {qp->rq.entries, sizeof(struct ring_rx_desc), qp->rq.fetched},
		.send_cq = lend_cq(qp->sq.cq),
		.recv_cq = lend_cq(qp->rq.cq),
		.own_ah = qp->pd->ah_of_device[dev->index],
	};
	return 0;
}

int
sim_destroy_qp(struct sim_device *dev, uint32_t handle)
{
	struct sim_qp *qp = sim_object(dev, SIM_OBJ_QP, handle);
	struct sim_uar *uar;

	if (qp == NULL)
		return -EINVAL;
	if (dev->fabric->faults.outlive_destroy != 0)
		sim_hand_over_waiting(qp);
	sim_flush_sends(qp);
	if (dev->fabric->faults.stale_cqes != 0) {
		while (sim_complete_sends(qp, true))
			;
		sim_flush_recvs(qp);
		sim_show_counters(dev->fabric);
	}
	for (unsigned int event = 0; event < SIM_EVENTS; event++) {
		if (qp->counters[event] != NULL)
			qp->counters[event]->users--;
	}
	unbind_queue(&qp->sq);
	unbind_queue(&qp->rq);
	uar = sim_object(dev, SIM_OBJ_UAR, qp->params.uar);
	uar->users--;
	qp->pd->users--;
	free(qp->ops);
	sim_table_remove(&dev->objects[SIM_OBJ_QP], handle);
	return 0;
}
