/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Questions about making queue pairs and changing their state. */

#include "answers.h"

struct ibv_qp_init_attr_ex
qp_attributes(const struct end *end, enum ibv_qp_type type)
{
	struct ibv_qp_init_attr_ex attr = {
		.send_cq = end->cq,
		.recv_cq = end->cq,
		.cap = {DEPTH, DEPTH, 1, 1, 0},
		.qp_type = type,
		.sq_sig_all = 1,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = end->pd,
		.send_ops_flags = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM,
	};

	if (type == IBV_QPT_DRIVER && (end->efa.device_caps & EFADV_DEVICE_ATTR_CAPS_RDMA_READ))
		attr.send_ops_flags |= IBV_QP_EX_WITH_RDMA_READ;
#ifdef HAVE_COUNTERS
	if (type == IBV_QPT_DRIVER && (end->efa.device_caps & EFADV_DEVICE_ATTR_CAPS_RDMA_WRITE))
		attr.send_ops_flags |=
			IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM;
#endif
	return attr;
}

struct ibv_qp *
make_qp(const struct end *end, struct ibv_qp_init_attr_ex *attr)
{
	struct efadv_qp_init_attr efa = {.driver_qp_type = EFADV_QP_DRIVER_TYPE_SRD};

	if (attr->qp_type == IBV_QPT_DRIVER)
		return efadv_create_qp_ex(end->context, attr, &efa, sizeof(efa));
	return ibv_create_qp_ex(end->context, attr);
}

struct ibv_qp *
make_srd(const struct end *end)
{
	struct ibv_qp_init_attr_ex attr = qp_attributes(end, IBV_QPT_DRIVER);
	struct ibv_qp *qp = make_qp(end, &attr);

	NEED(qp != NULL);
	return qp;
}

static int
required_mask(enum ibv_qp_state state)
{
	if (state == IBV_QPS_INIT)
		return IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY;
	return state == IBV_QPS_RTS ? IBV_QP_STATE | IBV_QP_SQ_PSN : IBV_QP_STATE;
}

int
move_qp(struct ibv_qp *qp, enum ibv_qp_state state)
{
	struct ibv_qp_attr attr = {.qp_state = state, .port_num = 1, .qkey = QKEY};

	return ibv_modify_qp(qp, &attr, required_mask(state));
}

/* Takes a queue pair in any state to a given one, by way of reset. */
static void
bring_to(struct ibv_qp *qp, enum ibv_qp_state state)
{
	NEED(move_qp(qp, IBV_QPS_RESET) == 0);
	for (enum ibv_qp_state step = IBV_QPS_INIT; step <= state && step <= IBV_QPS_RTS; step++)
		NEED(move_qp(qp, step) == 0);
	if (state > IBV_QPS_RTS)
		say_status(move_qp(qp, state), "from ready to state %d", state);
}

struct ibv_qp *
ready(struct ibv_qp *qp)
{
	NEED(qp != NULL);
	for (enum ibv_qp_state step = IBV_QPS_INIT; step <= IBV_QPS_RTS; step++)
		NEED(move_qp(qp, step) == 0);
	return qp;
}

static void
say_capacity(const char *what, const struct ibv_qp_cap *cap)
{
	say("%s: %u sends of %u, %u receives of %u, %u inline", what, cap->max_send_wr,
	    cap->max_send_sge, cap->max_recv_wr, cap->max_recv_sge, cap->max_inline_data);
}

static void
say_qp(struct ibv_qp *qp)
{
	const int mask = IBV_QP_STATE | IBV_QP_QKEY | IBV_QP_SQ_PSN | IBV_QP_CAP | IBV_QP_RNR_RETRY;
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	if (!say_status(ibv_query_qp(qp, &attr, mask, &init), "query"))
		return;
	say("state %d, qkey %#x, psn %u, port %u, rnr_retry %u, signal all %d", attr.qp_state,
	    attr.qkey, attr.sq_psn, attr.port_num, attr.rnr_retry, init.sq_sig_all);
	say_capacity("has", &attr.cap);
}

static void
try_qp(const struct end *end, struct ibv_qp_init_attr_ex attr)
{
	struct ibv_qp *qp;

	say_capacity("asks for", &attr.cap);
	qp = say_object(make_qp(end, &attr), "queue pair of type %d", attr.qp_type);
	if (qp == NULL)
		return;
	say_capacity("gets", &attr.cap);
	say_qp(qp);
	ASK(ibv_destroy_qp(qp));
}

void
ask_qp(struct end *a, __attribute__((unused)) struct end *b)
{
	const struct efadv_device_attr *efa = &a->efa;
	const struct ibv_qp_cap capacities[] = {
		{1, 1, 1, 1, 0},
		{100, 100, efa->max_sq_sge, efa->max_rq_sge, efa->inline_buf_size},
		{0, 8, 1, 1, 0},
		{8, 0, 1, 1, 0},
		{efa->max_sq_wr, efa->max_rq_wr, 1, 1, 0},
		{efa->max_sq_wr + 1, 8, 1, 1, 0},
		{8, efa->max_rq_wr + 1, 1, 1, 0},
		{8, efa->max_rq_wr, 1, 2, 0},
		{8, 8, efa->max_sq_sge + 1, 1, 0},
		{8, 8, 1, efa->max_rq_sge + 1, 0},
		{8, 8, 1, 1, efa->inline_buf_size + 1},
		{efa->max_sq_wr, 8, 1, 1, efa->inline_buf_size + 1},
		{8, 8, 1, 1, 1000},
	};
	struct ibv_qp_init_attr_ex attr;
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr state;
	struct ibv_qp *qp;

	for (size_t i = 0; i < DIM(capacities); i++) {
		attr = qp_attributes(a, IBV_QPT_DRIVER), attr.cap = capacities[i];
		try_qp(a, attr);
	}
	try_qp(a, qp_attributes(a, IBV_QPT_UD));
	try_qp(a, qp_attributes(a, IBV_QPT_RC));
	try_qp(a, qp_attributes(a, IBV_QPT_RAW_PACKET));
	attr = qp_attributes(a, IBV_QPT_DRIVER), attr.sq_sig_all = 0;
	try_qp(a, attr);

	qp = make_srd(a);
	for (int bit = 0; bit < 26; bit++)
		say_status(ibv_query_qp(qp, &state, 1 << bit, &init), "query attribute %d", bit);
	ASK(ibv_attach_mcast(qp, &a->gid, 0));
	ASK(ibv_destroy_qp(qp));
}

/* Every step between states, and the steps to readiness with one attribute more or less. */
static void
ask_transitions(struct ibv_qp *qp)
{
	for (enum ibv_qp_state from = IBV_QPS_RESET; from <= IBV_QPS_ERR; from++) {
		for (enum ibv_qp_state to = IBV_QPS_RESET; to <= IBV_QPS_ERR + 1; to++) {
			struct ibv_qp_attr attr = {.qp_state = to};

			bring_to(qp, from);
			say_status(ibv_modify_qp(qp, &attr, IBV_QP_STATE), "%d to %d", from, to);
		}
	}
	for (enum ibv_qp_state to = IBV_QPS_INIT; to <= IBV_QPS_RTS; to++) {
		for (int bit = 0; bit < 26; bit++) {
			struct ibv_qp_attr attr = {
				.qp_state = to,
				.cur_qp_state = to - 1,
				.port_num = 1,
				.ah_attr.port_num = 1,
			};

			bring_to(qp, to - 1);
			say_status(ibv_modify_qp(qp, &attr, required_mask(to) ^ (1 << bit)),
				   "to %d with attribute %d flipped", to, bit);
		}
	}
}

static void
try_values(const char *what, struct ibv_qp *qp, struct ibv_qp_attr attr, int more)
{
	bring_to(qp, attr.qp_state - 1);
	say_status(ibv_modify_qp(qp, &attr, required_mask(attr.qp_state) | more), "%s", what);
	say_qp(qp);
}

static void
ask_values(struct ibv_qp *qp)
{
	const struct ibv_qp_attr init = {.qp_state = IBV_QPS_INIT, .port_num = 1};
	const struct ibv_qp_attr rts = {.qp_state = IBV_QPS_RTS};
	struct ibv_qp_attr attr;

	attr = init, attr.port_num = 2;
	try_values("port 2", qp, attr, 0);
	attr = init, attr.port_num = 0;
	try_values("port 0", qp, attr, 0);
	attr = init, attr.pkey_index = 1;
	try_values("a second pkey", qp, attr, 0);
	attr = rts, attr.sq_psn = 0x12345678;
	try_values("a long sequence number", qp, attr, 0);
	attr = rts, attr.rnr_retry = 3;
	try_values("three retries", qp, attr, IBV_QP_RNR_RETRY);
	attr = rts, attr.rnr_retry = 8;
	try_values("eight retries", qp, attr, IBV_QP_RNR_RETRY);
	attr = rts, attr.cur_qp_state = IBV_QPS_INIT;
	try_values("a wrong current state", qp, attr, IBV_QP_CUR_STATE);
}

void
ask_qp_states(struct end *a, __attribute__((unused)) struct end *b)
{
	static const enum ibv_qp_type types[] = {IBV_QPT_DRIVER, IBV_QPT_UD};

	for (size_t i = 0; i < DIM(types); i++) {
		struct ibv_qp_init_attr_ex attr = qp_attributes(a, types[i]);
		struct ibv_qp *qp = say_object(make_qp(a, &attr), "type %d", types[i]);

		NEED(qp != NULL);
		ask_transitions(qp);
		ask_values(qp);
		ASK(ibv_destroy_qp(qp));
	}
}
