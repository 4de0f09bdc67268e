/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Commands on queue pairs. */

#include <errno.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "command.h"

#define PRIVILEGED_QKEY 0x80000000u
#define MODIFY_SUPPORTED                                                                           \
	(ABI_QP_STATE | ABI_QP_CUR_STATE | ABI_QP_SQD_NOTIFY | ABI_QP_PKEY_INDEX | ABI_QP_PORT |   \
	 ABI_QP_QKEY | ABI_QP_SQ_PSN | ABI_QP_RNR_RETRY)
#define QUERY_SUPPORTED                                                                            \
	(ABI_QP_STATE | ABI_QP_PKEY_INDEX | ABI_QP_PORT | ABI_QP_QKEY | ABI_QP_SQ_PSN |            \
	 ABI_QP_CAP | ABI_QP_RNR_RETRY)

static int
check_qp(const struct uv_call *call, const struct abi_qp_command *cmd,
	 const struct ib_uverbs_qp_cap *cap)
{
	static const uint8_t zeros[sizeof(cmd->reserved)];
	const struct sim_attr *attr = call->dev->attr;
	uint64_t type = uv_number(call, UVERBS_ATTR_CREATE_QP_TYPE);
	uint32_t flags = 0;

	if (call->error != 0)
		return call->error;
	if (memcmp(cmd->reserved, zeros, sizeof(zeros)) != 0)
		return -EINVAL;
	if ((attr->caps & SIM_CAP_UNSOLICITED_WRITE_RECV) != 0)
		flags |= ABI_QP_UNSOLICITED_WRITE_RECV;
	if ((attr->caps & SIM_CAP_64_BIT_REQ_ID) != 0)
		flags |= ABI_QP_64_BIT_REQ_ID;
	if (cmd->comp_mask != 0 || (cmd->flags & ~flags) != 0)
		return -EOPNOTSUPP;
	if (cap->max_send_wr > attr->max_sq_depth || cap->max_recv_wr > attr->max_rq_depth ||
	    cap->max_send_sge > attr->max_send_sge || cap->max_recv_sge > attr->max_recv_sge ||
	    cap->max_inline_data > MAX(attr->inline_size, attr->inline_size_ex) ||
	    cmd->sq_ring_size > attr->max_llq_size)
		return -EINVAL;
	if ((uv_number(call, UVERBS_ATTR_CREATE_QP_FLAGS) & ~IB_UVERBS_QP_CREATE_SQ_SIG_ALL) != 0 ||
	    (type != IB_UVERBS_QPT_UD && (type != IB_UVERBS_QPT_DRIVER || cmd->driver_type != 0)))
		return -EOPNOTSUPP;
	return 0;
}

static int
create_in_adapter(struct uv_call *call, struct uv_object *qp, const struct abi_qp_command *cmd)
{
	const struct uv_area *area = &qp->area;
	struct sim_qp_params params = {
		.sq_ring = uv_area_memory(area, UV_PART_RING, UV_SQ_RING_OFFSET),
		.rq_ring = uv_area_memory(area, UV_PART_RQ_RING, 0),
		.sq_doorbell = uv_area_doorbell(area, UV_PART_DOORBELL),
		.rq_doorbell = uv_area_doorbell(area, UV_PART_RQ_DOORBELL),
		.sq_ring_size = cmd->sq_ring_size,
		.sq_depth = qp->qp.cap.max_send_wr,
		.rq_ring_size = cmd->rq_ring_size,
		.rq_depth = qp->qp.cap.max_recv_wr,
		.pd = qp->uses[0]->id,
		.send_cq = qp->uses[1]->id,
		.recv_cq = qp->uses[2]->id,
		.uar = call->context->uar,
		.type = qp->qp.srd ? SIM_QP_SRD : SIM_QP_UD,
		.sl = cmd->sl,
		.unsolicited_write_recv = (cmd->flags & ABI_QP_UNSOLICITED_WRITE_RECV) != 0,
		.req_id_64 = (cmd->flags & ABI_QP_64_BIT_REQ_ID) != 0,
	};
	struct abi_qp_reply reply = {
		.sq_doorbell_key = uv_area_key(area, UV_PART_DOORBELL),
		.sq_doorbell_offset = UV_DOORBELL_OFFSET,
		.sq_ring_key = uv_area_key(area, UV_PART_RING),
		.sq_ring_offset = UV_SQ_RING_OFFSET,
		.rq_doorbell_key = uv_area_key(area, UV_PART_RQ_DOORBELL),
		.rq_doorbell_offset = UV_DOORBELL_OFFSET,
		.rq_ring_key = uv_area_key(area, UV_PART_RQ_RING),
		.rq_ring_size = area->part_sizes[UV_PART_RQ_RING],
	};
	struct sim_qp_result result;
	int ret = uv_admin(call->dev, sim_create_qp(call->dev->sim, &params, &result));

	if (ret != 0)
		return ret;
	qp->id = result.handle;
	qp->qp.qpn = result.qpn;
	reply.send_sub_cq = result.send_sub_cq;
	reply.recv_sub_cq = result.recv_sub_cq;
	uv_write_handle(call, UVERBS_ATTR_CREATE_QP_HANDLE, qp);
	uv_write(call, UVERBS_ATTR_CREATE_QP_RESP_CAP, &qp->qp.cap, sizeof(qp->qp.cap));
	uv_write(call, UVERBS_ATTR_CREATE_QP_RESP_QP_NUM, &qp->qp.qpn, sizeof(qp->qp.qpn));
	uv_write(call, UVERBS_ATTR_UHW_OUT, &reply, sizeof(reply));
	return 0;
}

int
uv_create_qp(struct uv_call *call)
{
	struct uv_object *used[] = {
		uv_lookup_attr(call, UVERBS_ATTR_CREATE_QP_PD_HANDLE, SIM_OBJ_PD),
		uv_lookup_attr(call, UVERBS_ATTR_CREATE_QP_SEND_CQ_HANDLE, SIM_OBJ_CQ),
		uv_lookup_attr(call, UVERBS_ATTR_CREATE_QP_RECV_CQ_HANDLE, SIM_OBJ_CQ),
	};
	struct ib_uverbs_qp_cap cap;
	struct abi_qp_command cmd;
	struct uv_object *qp;
	int ret;

	uv_read(call, UVERBS_ATTR_CREATE_QP_CAP, &cap, sizeof(cap), sizeof(cap));
	uv_read(call, UVERBS_ATTR_UHW_IN, &cmd, sizeof(cmd),
		offsetof(struct abi_qp_command, flags));
	ret = check_qp(call, &cmd, &cap);
	if (ret != 0)
		return ret;
	qp = uv_object_create(call->context, SIM_OBJ_QP, call->process);
	if (qp == NULL)
		return -ENOMEM;
	for (size_t i = 0; i < COUNT(used); i++)
		uv_object_use(qp, used[i]);
	qp->qp.cap = cap;
	qp->qp.sl = cmd.sl;
	qp->qp.srd = uv_number(call, UVERBS_ATTR_CREATE_QP_TYPE) == IB_UVERBS_QPT_DRIVER;
	qp->area.part_sizes[UV_PART_DOORBELL] = kernel.page_size;
	qp->area.part_sizes[UV_PART_RING] = UV_SQ_RING_OFFSET + cmd.sq_ring_size;
	qp->area.part_sizes[UV_PART_RQ_DOORBELL] = cmd.rq_ring_size == 0 ? 0 : kernel.page_size;
	qp->area.part_sizes[UV_PART_RQ_RING] = cmd.rq_ring_size;
	ret = uv_area_create(call->context, &qp->area);
	if (ret == 0)
		ret = create_in_adapter(call, qp, &cmd);
	if (ret != 0)
		uv_object_free(call->context, qp);
	return ret;
}

static bool
transition_is_valid(bool srd, uint8_t from, uint8_t to, uint32_t mask)
{
	static const struct {
		uint8_t from, to;
		uint32_t required, optional;
	} transitions[] = {
		{SIM_QP_RESET, SIM_QP_INIT, ABI_QP_PKEY_INDEX | ABI_QP_PORT | ABI_QP_QKEY, 0},
		{SIM_QP_INIT, SIM_QP_INIT, 0, ABI_QP_PKEY_INDEX | ABI_QP_PORT | ABI_QP_QKEY},
		{SIM_QP_INIT, SIM_QP_RTR, 0, ABI_QP_PKEY_INDEX | ABI_QP_QKEY},
		{SIM_QP_RTR, SIM_QP_RTS, ABI_QP_SQ_PSN,
		 ABI_QP_CUR_STATE | ABI_QP_QKEY | ABI_QP_RNR_RETRY},
		{SIM_QP_RTS, SIM_QP_RTS, 0, ABI_QP_CUR_STATE | ABI_QP_QKEY},
		{SIM_QP_RTS, SIM_QP_SQD, 0, ABI_QP_SQD_NOTIFY},
		{SIM_QP_SQD, SIM_QP_RTS, 0, ABI_QP_CUR_STATE | ABI_QP_QKEY},
		{SIM_QP_SQD, SIM_QP_SQD, 0, ABI_QP_PKEY_INDEX | ABI_QP_QKEY},
		{SIM_QP_SQE, SIM_QP_RTS, 0, ABI_QP_CUR_STATE | ABI_QP_QKEY},
	};

	mask &= ~ABI_QP_STATE;
	if (to == SIM_QP_RESET || to == SIM_QP_ERR)
		return mask == 0 && (from != SIM_QP_RESET || to == SIM_QP_RESET);
	if (!srd && (mask & ABI_QP_RNR_RETRY) != 0)
		return false;
	for (size_t i = 0; i < COUNT(transitions); i++) {
		if (transitions[i].from == from && transitions[i].to == to)
			return (mask & ~transitions[i].optional) == transitions[i].required;
	}
	return false;
}

static bool
may_use_raw_network(pid_t pid)
{
	struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, pid};
	struct __user_cap_data_struct data[_LINUX_CAPABILITY_U32S_3] = {{0}};

	return syscall(SYS_capget, &header, data) == 0 &&
	       (data[0].effective & CAP_TO_MASK(CAP_NET_RAW)) != 0;
}

static int
check_modify(const struct uv_call *call, const struct uv_object *qp,
	     const struct ib_uverbs_modify_qp *cmd, const struct sim_qp_attr *attr)
{
	uint32_t mask = cmd->attr_mask;

	if (((mask & ABI_QP_PORT) != 0 && cmd->port_num != 1) ||
	    ((mask & ABI_QP_AV) != 0 && cmd->dest.port_num != 1) ||
	    ((mask & ABI_QP_ALT_PATH) != 0 &&
	     (cmd->alt_port_num != 1 || cmd->alt_dest.port_num != 1)) ||
	    attr->state > SIM_QP_ERR || attr->cur_state > SIM_QP_ERR)
		return -EINVAL;
	if ((mask & ABI_QP_QKEY) != 0 && (cmd->qkey & PRIVILEGED_QKEY) != 0 &&
	    !may_use_raw_network(call->process->pid))
		return -EPERM;
	if ((mask & ~MODIFY_SUPPORTED) != 0)
		return -EOPNOTSUPP;
	if (!transition_is_valid(qp->qp.srd, attr->cur_state, attr->state, mask))
		return -EINVAL;
	return (mask & ABI_QP_PKEY_INDEX) != 0 && cmd->pkey_index != 0 ? -EOPNOTSUPP : 0;
}

int
uv_modify_qp(struct uv_call *call)
{
	struct ib_uverbs_modify_qp cmd;
	struct sim_qp_attr attr;
	struct uv_object *qp;
	uint32_t fields = 0;
	int ret;

	uv_read(call, UVERBS_ATTR_CORE_IN, &cmd, sizeof(cmd), sizeof(cmd));
	qp = uv_lookup(call, cmd.qp_handle, SIM_OBJ_QP);
	if (call->error != 0)
		return call->error;
	attr = (struct sim_qp_attr){
		.qkey = cmd.qkey, .sq_psn = cmd.sq_psn, .rnr_retry = cmd.rnr_retry};
	attr.cur_state = (cmd.attr_mask & ABI_QP_CUR_STATE) != 0 ? cmd.cur_qp_state : qp->qp.state;
	attr.state = (cmd.attr_mask & ABI_QP_STATE) != 0 ? cmd.qp_state : attr.cur_state;
	ret = check_modify(call, qp, &cmd, &attr);
	if (ret != 0)
		return ret;
	fields |= (cmd.attr_mask & ABI_QP_STATE) != 0 ? SIM_QP_STATE | SIM_QP_CUR_STATE : 0;
	fields |= (cmd.attr_mask & ABI_QP_QKEY) != 0 ? SIM_QP_QKEY : 0;
	fields |= (cmd.attr_mask & ABI_QP_SQ_PSN) != 0 ? SIM_QP_SQ_PSN : 0;
	fields |= (cmd.attr_mask & ABI_QP_RNR_RETRY) != 0 ? SIM_QP_RNR_RETRY : 0;
	ret = uv_admin(call->dev, sim_modify_qp(call->dev->sim, qp->id, fields, &attr));
	if (ret == 0)
		qp->qp.state = attr.state;
	return ret;
}

int
uv_query_qp(struct uv_call *call)
{
	struct ib_uverbs_query_qp_resp reply = {.port_num = 1};
	struct ib_uverbs_query_qp cmd;
	const struct uv_object *qp;
	struct sim_qp_attr attr;
	int ret;

	uv_read(call, UVERBS_ATTR_CORE_IN, &cmd, sizeof(cmd), sizeof(cmd));
	qp = uv_lookup(call, cmd.qp_handle, SIM_OBJ_QP);
	if (call->error != 0)
		return call->error;
	if ((cmd.attr_mask & ~QUERY_SUPPORTED) != 0)
		return -EOPNOTSUPP;
	ret = uv_admin(call->dev, sim_query_qp(call->dev->sim, qp->id, &attr));
	if (ret != 0)
		return ret;
	reply.qp_state = attr.state;
	reply.qkey = attr.qkey;
	reply.sq_psn = attr.sq_psn;
	reply.sq_draining = attr.sq_draining;
	reply.rnr_retry = attr.rnr_retry;
	reply.max_send_wr = qp->qp.cap.max_send_wr;
	reply.max_recv_wr = qp->qp.cap.max_recv_wr;
	reply.max_send_sge = qp->qp.cap.max_send_sge;
	reply.max_recv_sge = qp->qp.cap.max_recv_sge;
	reply.max_inline_data = qp->qp.cap.max_inline_data;
	/* The driver leaves the signalling type zero, which means all. */
	reply.sq_sig_all = true;
	uv_write(call, UVERBS_ATTR_CORE_OUT, &reply, sizeof(reply));
	return 0;
}

static uint32_t
error_events(uint32_t ops)
{
	return (ops >> SIM_EVENT_SEND & 1) << SIM_EVENT_SEND_ERROR |
	       (ops >> SIM_EVENT_RECV & 1) << SIM_EVENT_RECV_ERROR |
	       (ops >> SIM_EVENT_READ & 1) << SIM_EVENT_READ_ERROR |
	       (ops >> SIM_EVENT_WRITE & 1) << SIM_EVENT_WRITE_ERROR;
}

int
uv_attach_counter(struct uv_call *call)
{
	struct uv_object *qp = uv_lookup_attr(call, 0, SIM_OBJ_QP);
	struct uv_object *counter = uv_lookup_attr(call, 1, SIM_OBJ_COUNTER);
	struct sim_device *dev = call->dev->sim;
	uint32_t ops = uv_number(call, 2);
	int ret;

	if (call->error != 0)
		return call->error;
	if (ops == 0 || (ops & ~ABI_COUNTER_OPS) != 0)
		return -EINVAL;
	if ((ops & qp->qp.counted_ops) != 0)
		return -EBUSY;
	ret = uv_admin(call->dev, sim_attach_counter(dev, counter->counter.ids[0], qp->id, ops));
	if (ret != 0)
		return ret;
	uv_admin(call->dev,
		 sim_attach_counter(dev, counter->counter.ids[1], qp->id, error_events(ops)));
	qp->qp.counted_ops |= ops;
	uv_object_use(qp, counter);
	return 0;
}

int
uv_destroy_qp(struct uv_call *call)
{
	struct ib_uverbs_destroy_qp_resp reply = {0};

	uv_write(call, UVERBS_ATTR_DESTROY_QP_RESP, &reply, sizeof(reply));
	return uv_destroy(call, SIM_OBJ_QP);
}
