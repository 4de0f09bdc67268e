/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Questions that need rdma-core 65: direct rings and completion counters. */

#include <sched.h>
#include <sys/mman.h>
#include <time.h>

#include "answers.h"

#define ALL_OPS 0x3f
#define PATIENCE_SECONDS 30

static void
say_ring(const char *what, const struct efadv_wq_attr *ring)
{
	say("%s: %u entries of %u bytes, batches of %u, caps %#x, doorbell %d", what,
	    ring->num_entries, ring->entry_size, ring->max_batch, ring->caps,
	    ring->doorbell != NULL);
}

static void
try_efa_qp(struct end *end, struct efadv_qp_init_attr efa, uint32_t inline_size)
{
	struct ibv_qp_init_attr_ex attr = qp_attributes(end, IBV_QPT_DRIVER);
	struct efadv_wq_attr sq = {0};
	struct efadv_wq_attr rq = {0};
	struct ibv_qp *qp;

	attr.cap.max_inline_data = inline_size;
	qp = say_object(efadv_create_qp_ex(end->context, &attr, &efa, sizeof(efa)),
			"driver type %u, flags %#x, level %u, %u inline", efa.driver_qp_type,
			efa.flags, efa.sl, inline_size);
	if (qp == NULL)
		return;
	if (ASK(efadv_query_qp_wqs(qp, &sq, &rq, sizeof(sq)))) {
		say_ring("send", &sq);
		say_ring("receive", &rq);
	}
	SHOW(ibv_query_qp_data_in_order(qp, IBV_WR_SEND, IBV_QUERY_QP_DATA_IN_ORDER_RETURN_CAPS));
	ASK(ibv_destroy_qp(qp));
}

static void
try_efa_cq(struct end *end, uint64_t flags)
{
	struct ibv_cq_init_attr_ex attr = {.cqe = DEPTH};
	struct efadv_cq_init_attr efa = {.wc_flags = flags};
	struct efadv_cq_attr ring = {0};
	struct ibv_cq_ex *cq;

	cq = say_object(efadv_create_cq(end->context, &attr, &efa, sizeof(efa)),
			"completion queue with flags %#" PRIx64, flags);
	if (cq == NULL)
		return;
	if (ASK(efadv_query_cq(ibv_cq_ex_to_cq(cq), &ring, sizeof(ring))))
		SHOW(ring.entry_size), SHOW(ring.num_entries), SHOW(ring.doorbell != NULL);
	ASK(ibv_destroy_cq(ibv_cq_ex_to_cq(cq)));
}

void
ask_rings(struct end *a, __attribute__((unused)) struct end *b)
{
	struct efadv_sq_depth_attr sq = {.max_send_sge = 1};
	struct efadv_rq_depth_attr rq = {.max_recv_sge = 2};
	struct efadv_mr_attr mr = {0};
	uint64_t speed = 0;

	SHOW(a->efa.inline_buf_size_ex);
	SHOW(efadv_get_max_sq_depth(a->context, &sq, sizeof(sq)));
	SHOW(efadv_get_max_rq_depth(a->context, &rq, sizeof(rq)));
	ASK(efadv_query_mr(a->mr, &mr, sizeof(mr)));
	SHOW(mr.ic_id_validity);
	ASK(ibv_query_port_speed(a->context, 2, &speed));
	ASK(ibv_query_port_speed(a->context, 1, &speed));
	SHOW(speed);
	for (uint16_t flags = 0; flags < 4; flags++) {
		try_efa_qp(a, (struct efadv_qp_init_attr){.flags = flags}, 0);
		try_efa_cq(a, flags);
	}
	try_efa_qp(a, (struct efadv_qp_init_attr){0}, a->efa.inline_buf_size_ex);
	try_efa_qp(a, (struct efadv_qp_init_attr){.sl = 8}, 0);
	try_efa_qp(a, (struct efadv_qp_init_attr){.sl = 200}, 0);
	try_efa_qp(a, (struct efadv_qp_init_attr){.driver_qp_type = 1}, 0);
}

static struct ibv_comp_cntr *
counter_at(const struct end *end, void *successes, void *errors)
{
	struct ibv_comp_cntr_init_attr attr = {0};
	struct efadv_comp_cntr_init_attr efa = {
		.flags = EFADV_COMP_CNTR_INIT_WITH_COMP_EXTERNAL_MEM |
			 EFADV_COMP_CNTR_INIT_WITH_ERR_EXTERNAL_MEM,
		.comp_cntr_ext_mem = {.ptr = successes, .type = EFADV_MEMORY_LOCATION_VA},
		.err_cntr_ext_mem = {.ptr = errors, .type = EFADV_MEMORY_LOCATION_VA},
	};

	return efadv_create_comp_cntr(end->context, &attr, &efa, sizeof(efa));
}

static void
try_counter(const char *what, const struct end *end, void *successes, void *errors)
{
	struct ibv_comp_cntr *counter = counter_at(end, successes, errors);

	if (say_object(counter, "counter %s", what) != NULL)
		ASK(ibv_destroy_comp_cntr(counter));
}

static void
ask_counter_memory(const struct end *end, const struct ibv_comp_cntr_caps *caps)
{
	static struct ibv_comp_cntr *all[4096];
	uint8_t *read_only = map_pages(PAGE, PROT_READ);
	uint8_t *good = end->buffer;
	size_t count = 0;

	try_counter("in two pages", end, good, good + PAGE);
	try_counter("in one word", end, good, good);
	try_counter("with odd successes", end, good + 4, good + 16);
	try_counter("with odd errors", end, good, good + 12);
	try_counter("at a null pointer", end, NULL, good);
	try_counter("in read-only memory", end, good, read_only);
	NEED(munmap(read_only, PAGE) == 0);
	try_counter("in no memory", end, read_only, good);

	NEED(caps->max_counters < DIM(all));
	while (count <= caps->max_counters &&
	       (all[count] = counter_at(end, good + 16 * count, good + 16 * count + 8)) != NULL)
		count++;
	say_status(-1, "counter after %zu", count);
	while (count > 0)
		NEED(ibv_destroy_comp_cntr(all[--count]) == 0);
}

/* The device may show an update late, so this waits for the values that should come. */
static void
say_values(const char *what, const volatile uint64_t *values, uint64_t successes, uint64_t errors)
{
	time_t deadline = time(NULL) + PATIENCE_SECONDS;

	while ((values[0] != successes || values[1] != errors) && time(NULL) < deadline)
		sched_yield();
	say("%s: %" PRIu64 " and %" PRIu64, what, values[0], values[1]);
	NEED(values[0] == successes && values[1] == errors);
}

static void
ask_arithmetic(struct ibv_comp_cntr *counter, const uint64_t *values, uint64_t max)
{
	uint64_t value = 0;

	ASK(ibv_set_comp_cntr(counter, 10));
	ASK(ibv_set_err_comp_cntr(counter, 20));
	say_values("set", values, 10, 20);
	ASK(ibv_inc_comp_cntr(counter, 1));
	say_values("added to successes", values, 11, 20);
	ASK(ibv_inc_err_comp_cntr(counter, 2));
	say_values("added to errors", values, 11, 22);
	ASK(ibv_read_comp_cntr(counter, &value));
	SHOW(value);
	ASK(ibv_read_err_comp_cntr(counter, &value));
	SHOW(value);
	ASK(ibv_set_comp_cntr(counter, max));
	ASK(ibv_inc_comp_cntr(counter, 3));
	say_values("wrapped", values, 2, 22);
	ASK(ibv_set_comp_cntr(counter, max + 1));
	ASK(ibv_inc_comp_cntr(counter, UINT64_MAX));
	ASK(ibv_set_comp_cntr(counter, 0));
	ASK(ibv_set_err_comp_cntr(counter, 0));
	say_values("cleared", values, 0, 0);
}

static int
attach(struct ibv_qp *qp, struct ibv_comp_cntr *counter, uint32_t ops)
{
	struct ibv_qp_attach_comp_cntr_attr attr = {.op_mask = ops};

	return ibv_qp_attach_comp_cntr(qp, counter, &attr);
}

static void
ask_attachment(const struct end *end, struct ibv_comp_cntr *counter)
{
	struct ibv_qp *qp = make_srd(end);

	ASK(attach(qp, counter, 0));
	ASK(attach(qp, counter, ALL_OPS + 1));
	ASK(attach(qp, counter, IBV_QP_ATTACH_COMP_CNTR_OP_SEND));
	ASK(attach(qp, counter, IBV_QP_ATTACH_COMP_CNTR_OP_SEND));
	ASK(attach(qp, counter, ALL_OPS));
	ASK(attach(qp, counter, IBV_QP_ATTACH_COMP_CNTR_OP_REMOTE_RDMA_WRITE));
	for (enum ibv_qp_state state = IBV_QPS_INIT; state <= IBV_QPS_RTS; state++) {
		NEED(move_qp(qp, state) == 0);
		say_status(attach(qp, counter, 1 << state), "attach in state %d", state);
	}
	ASK(move_qp(qp, IBV_QPS_RESET));
	say_status(attach(qp, counter, IBV_QP_ATTACH_COMP_CNTR_OP_SEND), "attach after a reset");
	say_status(ibv_destroy_comp_cntr(counter), "destroy an attached counter");
	ASK(ibv_destroy_qp(qp));
}

/* One operation at a time on a counter of its own kind, so that no two kinds can be mixed up. */
static void
ask_counting(struct end *a, struct end *b, enum ibv_wr_opcode opcode, uint32_t op, uint32_t far_op)
{
	uint64_t near[2] = {0};
	uint64_t far[2] = {0};
	struct request request = {opcode, 8};
	struct ibv_comp_cntr *here = counter_at(a, &near[0], &near[1]);
	struct ibv_comp_cntr *there = counter_at(b, &far[0], &far[1]);
	struct ibv_qp *from = make_srd(a);
	struct ibv_qp *to = make_srd(b);

	NEED(here != NULL && there != NULL);
	NEED(attach(from, here, op) == 0 && attach(to, there, far_op) == 0);
	NEED(post_recv(b, ready(to), PAGE) == 0 && post(a, ready(from), b, to, &request) == 0);
	say_completion("sender", a->cq);
	if (opcode == IBV_WR_SEND)
		say_completion("receiver", b->cq);
	request.qpn_flip = 0x55;
	NEED(post(a, from, b, to, &request) == 0);
	say_completion("sender", a->cq);
	say_values("the sender's", near, 1, 1);
	say_values("the target's", far, 1, 0);
	NEED(ibv_destroy_qp(from) == 0 && ibv_destroy_qp(to) == 0);
	NEED(ibv_destroy_comp_cntr(here) == 0 && ibv_destroy_comp_cntr(there) == 0);
}

void
ask_counters(struct end *a, struct end *b)
{
	static uint64_t values[2];
	struct ibv_comp_cntr_init_attr attr = {.type = IBV_COMP_CNTR_TYPE_BYTES};
	struct ibv_comp_cntr_caps caps = {0};
	struct ibv_comp_cntr *counter;

	ASK(ibv_query_comp_cntr_caps(a->context, &caps));
	SHOW(caps.max_counters), SHOW(caps.max_value), SHOW(caps.supported_qp_attach_ops);
	say_object(ibv_create_comp_cntr(a->context, &attr), "counter of bytes");
	attr.type = IBV_COMP_CNTR_TYPE_WRS;
	counter = say_object(ibv_create_comp_cntr(a->context, &attr), "counter in the library");
	if (counter == NULL)
		return;
	ASK(ibv_destroy_comp_cntr(counter));
	ask_counter_memory(a, &caps);

	NEED((counter = counter_at(a, &values[0], &values[1])) != NULL);
	ask_arithmetic(counter, values, caps.max_value);
	ask_attachment(a, counter);
	ASK(ibv_destroy_comp_cntr(counter));

	ask_counting(a, b, IBV_WR_SEND, IBV_QP_ATTACH_COMP_CNTR_OP_SEND,
		     IBV_QP_ATTACH_COMP_CNTR_OP_RECV);
	ask_counting(a, b, IBV_WR_RDMA_READ, IBV_QP_ATTACH_COMP_CNTR_OP_RDMA_READ,
		     IBV_QP_ATTACH_COMP_CNTR_OP_REMOTE_RDMA_READ);
	ask_counting(a, b, IBV_WR_RDMA_WRITE, IBV_QP_ATTACH_COMP_CNTR_OP_RDMA_WRITE,
		     IBV_QP_ATTACH_COMP_CNTR_OP_REMOTE_RDMA_WRITE);
}
