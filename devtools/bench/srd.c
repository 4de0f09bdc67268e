/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#include "srd.h"
#include "bench.h"

#define PORT 1

struct ibv_context *
srd_context_open(const char *name)
{
	struct ibv_device **list = ibv_get_device_list(NULL);
	struct ibv_context *context = NULL;

	BENCH_REQUIRE(list != NULL);
	for (int i = 0; list[i] != NULL; i++)
		if (strcmp(ibv_get_device_name(list[i]), name) == 0)
			context = ibv_open_device(list[i]);
	ibv_free_device_list(list);
	if (context == NULL)
		bench_fail("cannot open %s; run this through devtools/bench.sh", name);
	return context;
}

unsigned int
srd_max_message_size(void)
{
	struct ibv_context *context = srd_context_open(BENCH_DEVICE);
	struct ibv_port_attr port;

	BENCH_REQUIRE(ibv_query_port(context, PORT, &port) == 0);
	ibv_close_device(context);
	return port.max_msg_sz;
}

/* In a thread domain, libefa takes no locks. */
static void
enter_thread_domain(struct srd_device *device)
{
	struct ibv_td_init_attr td = {0};
	struct ibv_parent_domain_init_attr parent = {.pd = device->pd};

	device->domain = device->pd;
	device->td = ibv_alloc_td(device->context, &td);
	if (device->td == NULL)
		return;
	parent.td = device->td;
	device->domain = ibv_alloc_parent_domain(device->context, &parent);
	BENCH_REQUIRE(device->domain != NULL);
}

void
srd_device_open(struct srd_device *device, size_t memory_size)
{
	struct ibv_ah_attr ah = {.is_global = 1, .port_num = PORT};

	device->context = srd_context_open(BENCH_DEVICE);
	device->pd = ibv_alloc_pd(device->context);
	BENCH_REQUIRE(device->pd != NULL);
	enter_thread_domain(device);
	BENCH_REQUIRE(ibv_query_gid(device->context, PORT, 0, &ah.grh.dgid) == 0);
	device->ah = ibv_create_ah(device->pd, &ah);
	BENCH_REQUIRE(device->ah != NULL);
	device->memory = bench_alloc(memory_size);
	device->mr = ibv_reg_mr(device->pd, device->memory, memory_size,
				IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);
	BENCH_REQUIRE(device->mr != NULL);
}

void
srd_device_close(struct srd_device *device)
{
	BENCH_REQUIRE(ibv_dereg_mr(device->mr) == 0);
	BENCH_REQUIRE(ibv_destroy_ah(device->ah) == 0);
	if (device->td != NULL) {
		BENCH_REQUIRE(ibv_dealloc_pd(device->domain) == 0);
		BENCH_REQUIRE(ibv_dealloc_td(device->td) == 0);
	}
	BENCH_REQUIRE(ibv_dealloc_pd(device->pd) == 0);
	BENCH_REQUIRE(ibv_close_device(device->context) == 0);
}

static struct ibv_cq_ex *
create_cq(const struct srd_device *device)
{
	struct ibv_cq_init_attr_ex attr = {.cqe = BENCH_RING, .wc_flags = IBV_WC_EX_WITH_BYTE_LEN};
	struct ibv_cq_ex *cq;

	if (device->td != NULL) {
		attr.comp_mask = IBV_CQ_INIT_ATTR_MASK_PD;
		attr.parent_domain = device->domain;
	}
	cq = ibv_create_cq_ex(device->context, &attr);
	BENCH_REQUIRE(cq != NULL);
	return cq;
}

void
srd_qp_make_ready(struct ibv_qp *qp)
{
	struct ibv_qp_attr attr = {.qp_state = IBV_QPS_INIT, .port_num = PORT, .qkey = SRD_QKEY};

	BENCH_REQUIRE(ibv_modify_qp(qp, &attr,
				    IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY) ==
		      0);
	attr.qp_state = IBV_QPS_RTR;
	BENCH_REQUIRE(ibv_modify_qp(qp, &attr, IBV_QP_STATE) == 0);
	attr.qp_state = IBV_QPS_RTS;
	BENCH_REQUIRE(ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_SQ_PSN) == 0);
}

void
srd_queue_create(struct srd_queue *queue, const struct srd_device *device, bool rdma_write)
{
	struct efadv_qp_init_attr efa = {.driver_qp_type = EFADV_QP_DRIVER_TYPE_SRD};
	struct ibv_qp_init_attr_ex attr = {
		.cap = {BENCH_RING, BENCH_RING, .max_send_sge = 1, .max_recv_sge = 1},
		.qp_type = IBV_QPT_DRIVER,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = device->domain,
		.send_ops_flags = rdma_write ? IBV_QP_EX_WITH_RDMA_WRITE : IBV_QP_EX_WITH_SEND,
	};

	queue->send_cq = create_cq(device);
	queue->recv_cq = create_cq(device);
	attr.send_cq = ibv_cq_ex_to_cq(queue->send_cq);
	attr.recv_cq = ibv_cq_ex_to_cq(queue->recv_cq);
	queue->qp = efadv_create_qp_ex(device->context, &attr, &efa, sizeof(efa));
	if (queue->qp == NULL && rdma_write && errno == EOPNOTSUPP)
		bench_missing("this rdma-core has no RDMA write");
	BENCH_REQUIRE(queue->qp != NULL);
	queue->qpx = ibv_qp_to_qp_ex(queue->qp);
	srd_qp_make_ready(queue->qp);
}

void
srd_queue_destroy(struct srd_queue *queue)
{
	BENCH_REQUIRE(ibv_destroy_qp(queue->qp) == 0);
	BENCH_REQUIRE(ibv_destroy_cq(ibv_cq_ex_to_cq(queue->send_cq)) == 0);
	BENCH_REQUIRE(ibv_destroy_cq(ibv_cq_ex_to_cq(queue->recv_cq)) == 0);
}
