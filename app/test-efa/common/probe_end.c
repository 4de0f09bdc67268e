/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#include "probe_end.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <sys/mman.h>

#include <infiniband/efadv.h>
#include <rte_random.h>

#define PORT_NUMBER 1
#define RETRY_FOREVER 7

static int
fail_to(const char *action, int error)
{
	return fail("cannot %s: %s%s", action, strerror(error), memlock_hint(-error));
}

static int
open_device(struct probe_end *end, const char *name)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct efadv_device_attr device;
	struct ibv_port_attr port;

	errno = ENODEV;
	for (unsigned int i = 0; devices != NULL && devices[i] != NULL; i++)
		if (strcmp(ibv_get_device_name(devices[i]), name) == 0)
			end->context = ibv_open_device(devices[i]);
	if (end->context != NULL)
		end->pd = ibv_alloc_pd(end->context);
	if (devices != NULL)
		ibv_free_device_list(devices);
	if (end->pd == NULL)
		return fail_to("open the device", errno);
	if (efadv_query_device(end->context, &device, sizeof(device)) != 0 ||
	    ibv_query_port(end->context, PORT_NUMBER, &port) != 0)
		return fail("cannot query the device");
	end->max_length = RTE_MIN(port.max_msg_sz, (uint32_t)PROBE_SLOT_SIZE);
	end->max_inline = RTE_MIN(device.inline_buf_size, (uint16_t)PROBE_INLINE_SIZE);
	end->max_send_buffers = RTE_MIN(device.max_sq_sge, (uint16_t)2);
	end->max_receive_buffers = RTE_MIN(device.max_rq_sge, (uint16_t)2);
	return 0;
}

static int
register_memory(struct probe_end *end)
{
	struct probe_memory *memory = mmap(NULL, sizeof(*memory), PROT_READ | PROT_WRITE,
					   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	unsigned int access = IBV_ACCESS_LOCAL_WRITE;

	if (memory == MAP_FAILED)
		return fail_to("map memory", errno);
	end->memory = memory;
	end->slots = ibv_reg_mr(end->pd, memory->slots, sizeof(memory->slots), access);
	if (end->slots != NULL)
		end->extras = ibv_reg_mr(end->pd, memory->extras, sizeof(memory->extras), access);
	access |= end->caps & RTE_PMD_EFA_CAP_RDMA_READ ? IBV_ACCESS_REMOTE_READ : 0;
	access |= end->caps & RTE_PMD_EFA_CAP_RDMA_WRITE ? IBV_ACCESS_REMOTE_WRITE : 0;
	if (end->extras != NULL)
		end->region = ibv_reg_mr_iova2(end->pd, memory->region, sizeof(memory->region),
					       PROBE_REGION_ADDRESS, access);
	return end->region != NULL ? 0 : fail_to("register memory", errno);
}

static int
activate(const struct probe_end *end, struct ibv_qp *qp, uint8_t rnr_retry)
{
	struct ibv_qp_attr attr = {
		.port_num = PORT_NUMBER, .qkey = end->qkey, .rnr_retry = rnr_retry};
	const int masks[] = {
		[IBV_QPS_INIT] = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY,
		[IBV_QPS_RTS] = IBV_QP_SQ_PSN |
				(end->caps & RTE_PMD_EFA_CAP_RNR_RETRY ? IBV_QP_RNR_RETRY : 0),
	};
	int ret = 0;

	for (attr.qp_state = IBV_QPS_INIT; attr.qp_state <= IBV_QPS_RTS && ret == 0;
	     attr.qp_state++)
		ret = ibv_modify_qp(qp, &attr, IBV_QP_STATE | masks[attr.qp_state]);
	return ret == 0 ? 0 : fail_to("activate a queue pair", ret);
}

static int
create_qp(struct probe_end *end, struct probe_qp *qp, uint8_t rnr_retry)
{
	struct ibv_qp_init_attr_ex attr = {
		.cap = {.max_send_wr = PROBE_DEPTH,
			.max_recv_wr = PROBE_DEPTH,
			.max_send_sge = end->max_send_buffers,
			.max_recv_sge = end->max_receive_buffers,
			.max_inline_data = end->max_inline},
		.qp_type = IBV_QPT_DRIVER,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = end->pd,
		.send_ops_flags = IBV_QP_EX_WITH_SEND_WITH_IMM,
	};
	struct efadv_qp_init_attr efa_attr = {.driver_qp_type = EFADV_QP_DRIVER_TYPE_SRD};

	if (end->caps & RTE_PMD_EFA_CAP_RDMA_READ)
		attr.send_ops_flags |= IBV_QP_EX_WITH_RDMA_READ;
	if (end->caps & RTE_PMD_EFA_CAP_RDMA_WRITE)
		attr.send_ops_flags |=
			IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM;
	/* An end only sends or only receives, so this is an entry for each request and no more. */
	if (qp->cq == NULL)
		qp->cq = ibv_create_cq(end->context, PROBE_DEPTH, NULL, NULL, 0);
	if (qp->cq == NULL)
		return fail_to("create a completion queue", errno);
	attr.send_cq = attr.recv_cq = qp->cq;
	qp->verbs = efadv_create_qp_ex(end->context, &attr, &efa_attr, sizeof(efa_attr));
	return qp->verbs != NULL ? activate(end, qp->verbs, rnr_retry) :
				   fail_to("create a queue pair", errno);
}

struct probe_end *
probe_end_open(const struct port *port)
{
	struct probe_end *end = calloc(1, sizeof(*end));
	int ret;

	if (end == NULL) {
		failure_set("out of memory");
		return NULL;
	}
	end->caps = port->efa.caps;
	/* The top bit needs a privilege. */
	end->qkey = (uint32_t)rte_rand() >> 1 | 1;
	ret = open_device(end, port->efa.ibdev) < 0 ? -1 : register_memory(end);
	for (unsigned int i = 0; i < PROBE_QPS && ret == 0; i++)
		ret = create_qp(end, &end->qps[i], RETRY_FOREVER);
	if (ret == 0)
		return end;
	probe_end_close(end);
	return NULL;
}

int
probe_qp_destroy(struct probe_qp *qp)
{
	int ret = qp->verbs != NULL ? ibv_destroy_qp(qp->verbs) : 0;

	qp->verbs = NULL;
	return ret == 0 ? 0 : fail_to("destroy a queue pair", ret);
}

int
probe_qp_stop_retrying(struct probe_end *end, struct probe_qp *qp)
{
	return probe_qp_destroy(qp) < 0 ? -1 : create_qp(end, qp, 0);
}

void
probe_end_close(struct probe_end *end)
{
	if (end == NULL)
		return;
	for (struct probe_qp *qp = end->qps; qp < end->qps + PROBE_QPS; qp++) {
		probe_qp_destroy(qp);
		if (qp->cq != NULL)
			ibv_destroy_cq(qp->cq);
	}
	if (end->ah != NULL)
		ibv_destroy_ah(end->ah);
	if (end->earlier_ah != NULL)
		ibv_destroy_ah(end->earlier_ah);
	if (end->region != NULL)
		ibv_dereg_mr(end->region);
	if (end->extras != NULL)
		ibv_dereg_mr(end->extras);
	if (end->slots != NULL)
		ibv_dereg_mr(end->slots);
	if (end->memory != NULL)
		munmap(end->memory, sizeof(*end->memory));
	if (end->pd != NULL)
		ibv_dealloc_pd(end->pd);
	if (end->context != NULL)
		ibv_close_device(end->context);
	free(end);
}

json_t *
probe_end_describe(const struct probe_end *end)
{
	char text[INET6_ADDRSTRLEN];
	union ibv_gid gid = {0};

	ibv_query_gid(end->context, PORT_NUMBER, 0, &gid);
	return json_pack("{ss s[ii] si sI si si}", "gid",
			 inet_ntop(AF_INET6, gid.raw, text, sizeof(text)), "qpns",
			 end->qps[0].verbs->qp_num, end->qps[1].verbs->qp_num, "qkey", end->qkey,
			 "rkey", (json_int_t)end->region->rkey, "caps", end->caps,
			 "max_receive_buffers", end->max_receive_buffers);
}

int
probe_end_connect(struct probe_end *end, const json_t *other)
{
	struct ibv_ah_attr attr = {.is_global = 1, .port_num = PORT_NUMBER};
	const char *gid = object_text(other, "gid");

	if (gid == NULL || inet_pton(AF_INET6, gid, attr.grh.dgid.raw) != 1)
		return fail("the other end's GID is malformed");
	end->earlier_ah = end->ah;
	end->ah = ibv_create_ah(end->pd, &attr);
	return end->ah != NULL ? 0 : fail_to("create an address handle", errno);
}

int
probe_qp_take_slot(struct probe_qp *qp)
{
	int slot = __builtin_ffs((int)~qp->busy_slots) - 1;

	if (qp->verbs == NULL || slot < 0)
		return fail("a queue pair has no room for another request");
	qp->busy_slots |= 1u << slot;
	return slot;
}

bool
probe_qp_poll(struct probe_qp *qp, struct ibv_wc *completion)
{
	if (qp->verbs == NULL || ibv_poll_cq(qp->cq, 1, completion) != 1)
		return false;
	completion->wr_id %= PROBE_DEPTH;
	qp->busy_slots &= ~(1u << completion->wr_id);
	return true;
}
