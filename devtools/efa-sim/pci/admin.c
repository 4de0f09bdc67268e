/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Admin commands that make, change and destroy objects. */

#include "admin.h"

#include <errno.h>
#include <string.h>

#define ENTRY_WORDS_MASK 0x1f

static int32_t *
find_send_ring(struct function *fn, int32_t owner)
{
	for (uint32_t slot = 0; slot < fn->attr->max_qp; slot++)
		if (fn->send_rings.owners[slot] == owner)
			return &fn->send_rings.owners[slot];
	return NULL;
}

static int
create_qp(struct function *fn, const struct create_qp_args *args, struct create_qp_result *result)
{
	struct send_rings *rings = &fn->send_rings;
	int32_t *owner = find_send_ring(fn, FREE_SLOT);
	struct sim_qp_params params = {
		.sq_ring_size = args->sq_ring_size,
		.sq_depth = args->sq_depth,
		.rq_ring_size = args->rq_ring_size,
		.rq_depth = args->rq_depth,
		.send_cq = args->send_cq,
		.recv_cq = args->recv_cq,
		.pd = args->pd,
		.uar = args->uar,
		.type = args->type,
		.sl = args->sl,
		.unsolicited_write_recv = args->flags & QP_UNSOLICITED_WRITE_RECV,
		.req_id_64 = args->flags & QP_REQ_ID_64,
	};
	struct sim_qp_result qp;
	uint32_t offset;
	int ret;

	if (args->flags & QP_VIRTUAL_RINGS)
		return -EOPNOTSUPP;
	if (args->sq_ring_size > rings->slot_size)
		return -EINVAL;
	if (args->rq_ring_size != 0) {
		params.rq_ring = guest_memory_at(&fn->memory, args->rq_addr, args->rq_ring_size);
		if (params.rq_ring == NULL)
			return -EINVAL;
	}
	if (owner == NULL)
		return -ENOMEM;
	offset = (owner - rings->owners) * rings->slot_size;
	params.sq_ring = memset(rings->base + offset, 0, args->sq_ring_size);

	ret = sim_create_qp(fn->dev, &params, &qp);
	if (ret != 0)
		return ret;
	*owner = (int32_t)qp.handle;
	*result = (struct create_qp_result){
		.handle = qp.handle,
		.qpn = qp.qpn,
		.send_sub_cq = qp.send_sub_cq,
		.recv_sub_cq = qp.recv_sub_cq,
		.sq_doorbell = function_doorbell_offset(DOORBELL_SQ, qp.handle),
		.rq_doorbell = function_doorbell_offset(DOORBELL_RQ, qp.handle),
		.sq_ring = offset,
	};
	return 0;
}

static int
modify_qp(struct function *fn, const struct modify_qp_args *args)
{
	struct sim_qp_attr attr = {
		.state = args->state,
		.cur_state = args->cur_state,
		.qkey = args->qkey,
		.sq_psn = args->sq_psn,
		.rnr_retry = args->rnr_retry,
	};

	return sim_modify_qp(fn->dev, args->handle, args->fields, &attr);
}

static int
query_qp(struct function *fn, uint32_t handle, struct query_qp_result *result)
{
	struct sim_qp_attr attr;
	int ret = sim_query_qp(fn->dev, handle, &attr);

	if (ret != 0)
		return ret;
	result->state = attr.state;
	result->qkey = attr.qkey;
	result->sq_psn = attr.sq_psn;
	result->sq_draining = attr.sq_draining;
	result->rnr_retry = attr.rnr_retry;
	return 0;
}

static int
destroy_qp(struct function *fn, uint32_t handle)
{
	int32_t *owner = find_send_ring(fn, (int32_t)handle);
	int ret = sim_destroy_qp(fn->dev, handle);

	if (ret == 0 && owner != NULL)
		*owner = FREE_SLOT;
	return ret;
}

static struct event_queue *
find_event_queue(struct function *fn, uint16_t index)
{
	if (index >= MAX_EVENT_QUEUES || fn->event_queues[index].ring.entries == NULL)
		return NULL;
	return &fn->event_queues[index];
}

static int
create_cq(struct function *fn, const struct create_cq_args *args, struct create_cq_result *result)
{
	struct sim_cq_params params = {
		.depth = args->depth,
		.sub_cqs = args->sub_cqs,
		.uar = args->uar,
		.entry_size = 4 * ((args->flags >> CQ_ENTRY_WORDS_SHIFT) & ENTRY_WORDS_MASK),
		.source_gid = args->flags & CQ_SOURCE_GID,
		.req_id_64 = args->flags & CQ_REQ_ID_64,
	};
	uint64_t size = (uint64_t)params.depth * params.sub_cqs * params.entry_size;
	struct sim_cq_result cq;
	int ret;

	if (args->flags & CQ_VIRTUAL_RING)
		return -EOPNOTSUPP;
	params.ring = guest_memory_at(&fn->memory, args->addr, size);
	if (params.ring == NULL)
		return -EINVAL;
	if (args->flags & CQ_INTERRUPTS) {
		params.notify = event_queue_notify;
		params.notify_arg = find_event_queue(fn, args->eq);
		if (params.notify_arg == NULL)
			return -EINVAL;
	}
	ret = sim_create_cq(fn->dev, &params, &cq);
	if (ret != 0)
		return ret;
	result->cq = cq.cq;
	result->depth = args->depth;
	result->has_doorbell = cq.has_doorbell;
	if (cq.has_doorbell)
		result->doorbell = function_doorbell_offset(DOORBELL_CQ, cq.cq);
	return 0;
}

static int
create_eq(struct function *fn, const union admin_args *args, uint16_t *index)
{
	struct ring shape = {
		.depth = args->create_eq.depth,
		.entry_size = 4 * (args->create_eq.entry_words & ENTRY_WORDS_MASK),
		.vector = args->create_eq.vector,
	};

	if (shape.entry_size != EVENT_SIZE)
		return -EINVAL;
	for (uint16_t i = 0; i < MAX_EVENT_QUEUES; i++) {
		struct event_queue *eq = &fn->event_queues[i];

		if (eq->ring.entries == NULL) {
			*index = i;
			*eq = (struct event_queue){.fn = fn};
			return ring_init(fn, &eq->ring, &shape, args->create_eq.addr);
		}
	}
	return -ENOMEM;
}

static int
destroy_eq(struct function *fn, uint16_t index)
{
	struct event_queue *eq = find_event_queue(fn, index);

	if (eq == NULL)
		return -EINVAL;
	*eq = (struct event_queue){0};
	return 0;
}

static int
create_counter(struct function *fn, const union admin_args *args, uint32_t *handle)
{
	struct sim_counter_params params = {
		.host = &fn->memory.host,
		.addr = args->create_counter.addr,
		.mapped = guest_memory_at(&fn->memory, args->create_counter.addr, sizeof(uint64_t)),
		.uar = args->create_counter.uar,
	};

	return params.mapped == NULL ? -EINVAL : sim_create_counter(fn->dev, &params, handle);
}

static int
attach_counter(struct function *fn, const union admin_args *args, bool attach)
{
	static const enum sim_event event_of_bit[SIM_EVENTS] = {
		SIM_EVENT_SEND,		SIM_EVENT_SEND_ERROR,  SIM_EVENT_RECV,
		SIM_EVENT_RECV_ERROR,	SIM_EVENT_READ,	       SIM_EVENT_READ_ERROR,
		SIM_EVENT_WRITE,	SIM_EVENT_WRITE_ERROR, SIM_EVENT_REMOTE_READ,
		SIM_EVENT_REMOTE_WRITE,
	};
	uint32_t handle = args->attach_counter.handle;
	uint32_t qp = args->attach_counter.qp;
	uint32_t events = 0;

	if (args->attach_counter.type != 0 || args->attach_counter.events >> SIM_EVENTS != 0)
		return -EINVAL;
	for (int bit = 0; bit < SIM_EVENTS; bit++)
		if (args->attach_counter.events & (1U << bit))
			events |= 1U << event_of_bit[bit];
	return attach ? sim_attach_counter(fn->dev, handle, qp, events) :
			sim_detach_counter(fn->dev, handle, qp, events);
}

static int
modify_counter(struct function *fn, const union admin_args *args)
{
	uint32_t handle = args->modify_counter.handle;

	switch (args->modify_counter.op) {
	case COUNTER_SET:
		return sim_set_counter(fn->dev, handle, args->modify_counter.value);
	case COUNTER_ADD:
		return sim_add_counter(fn->dev, handle, args->modify_counter.value);
	default:
		return -EINVAL;
	}
}

int
admin_execute(struct function *fn, const struct admin_request *request, union admin_result *result)
{
	const union admin_args *args = &request->args;

	switch (request->opcode) {
	case ADMIN_CREATE_QP:
		return create_qp(fn, &args->create_qp, &result->create_qp);
	case ADMIN_MODIFY_QP:
		return modify_qp(fn, &args->modify_qp);
	case ADMIN_QUERY_QP:
		return query_qp(fn, args->handle, &result->query_qp);
	case ADMIN_DESTROY_QP:
		return destroy_qp(fn, args->handle);
	case ADMIN_CREATE_AH:
		return sim_create_ah(fn->dev, args->create_ah.pd, args->create_ah.gid, &result->id);
	case ADMIN_DESTROY_AH:
		return sim_destroy_ah(fn->dev, args->destroy_ah.pd, args->destroy_ah.ah);
	case ADMIN_REG_MR:
		return admin_reg_mr(fn, request, result);
	case ADMIN_DEREG_MR:
		return sim_dereg_mr(fn->dev, args->handle);
	case ADMIN_CREATE_CQ:
		return create_cq(fn, &args->create_cq, &result->create_cq);
	case ADMIN_DESTROY_CQ:
		return sim_destroy_cq(fn->dev, args->id);
	case ADMIN_GET_FEATURE:
		return admin_get_feature(fn, args, result);
	case ADMIN_SET_FEATURE:
		return admin_set_feature(fn, args);
	case ADMIN_GET_STATS:
		return admin_get_stats(fn, args, result);
	case ADMIN_ALLOC_PD:
		return sim_alloc_pd(fn->dev, &result->id);
	case ADMIN_DEALLOC_PD:
		return sim_dealloc_pd(fn->dev, args->id);
	case ADMIN_ALLOC_UAR:
		return sim_alloc_uar(fn->dev, &result->id);
	case ADMIN_DEALLOC_UAR:
		return sim_dealloc_uar(fn->dev, args->id);
	case ADMIN_CREATE_EQ:
		return create_eq(fn, args, &result->id);
	case ADMIN_DESTROY_EQ:
		return destroy_eq(fn, args->id);
	case ADMIN_CREATE_COUNTER:
		return create_counter(fn, args, &result->handle);
	case ADMIN_DESTROY_COUNTER:
		return sim_destroy_counter(fn->dev, args->handle);
	case ADMIN_ATTACH_COUNTER:
		return attach_counter(fn, args, true);
	case ADMIN_DETACH_COUNTER:
		return attach_counter(fn, args, false);
	case ADMIN_MODIFY_COUNTER:
		return modify_counter(fn, args);
	default:
		return -EOPNOTSUPP;
	}
}
