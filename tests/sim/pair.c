/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#include <sys/mman.h>
#include <time.h>

#include "pair.h"

struct end a = {.peer = &b}, b = {.peer = &a};

void
fail(const char *what, const char *file, int line)
{
	fprintf(stderr, "%s:%d: not so: %s (errno %d)\n", file, line, what, errno);
	exit(EXIT_FAILURE);
}

void
equal(long long actual, long long expected, const char *what, const char *file, int line)
{
	if (actual == expected)
		return;
	fprintf(stderr, "%s:%d: %s is %lld, not %lld\n", file, line, what, actual, expected);
	exit(EXIT_FAILURE);
}

void
skip(const char *why)
{
	puts(why);
	exit(77);
}

double
seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

struct ibv_context *
open_device(unsigned int index)
{
	struct ibv_device **list = ibv_get_device_list(NULL);
	struct ibv_context *context = NULL;
	char name[16];

	CHECK(list != NULL);
	snprintf(name, sizeof(name), "efa_%u", index);
	for (int i = 0; list[i] != NULL; i++) {
		if (strcmp(ibv_get_device_name(list[i]), name) == 0)
			context = ibv_open_device(list[i]);
	}
	ibv_free_device_list(list);
	return context;
}

void *
map_memory(bool shared)
{
	int fd = shared ? memfd_create("buffer", MFD_CLOEXEC) : -1;
	void *memory;

	CHECK(!shared || ftruncate(fd, BUFFER_SIZE) == 0);
	memory = mmap(NULL, BUFFER_SIZE, PROT_READ | PROT_WRITE,
		      shared ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS, fd, 0);
	CHECK(memory != MAP_FAILED);
	return memory;
}

static void
open_end(struct end *end, unsigned int index)
{
	unsigned int access = IBV_ACCESS_LOCAL_WRITE;

	end->context = open_device(index);
	CHECK(end->context != NULL);
	EQUAL(efadv_query_device(end->context, &end->attr, sizeof(end->attr)), 0);
	if ((end->attr.device_caps & EFADV_DEVICE_ATTR_CAPS_RDMA_READ) != 0)
		access |= IBV_ACCESS_REMOTE_READ;
	if ((end->attr.device_caps & CAP_RDMA_WRITE) != 0)
		access |= IBV_ACCESS_REMOTE_WRITE;
	end->qkey = QKEY;
	/* The simulator reaches the two kinds of memory in different ways. */
	end->buffer = map_memory(index == 1);
	end->pd = ibv_alloc_pd(end->context);
	CHECK(end->pd != NULL);
	end->mr = ibv_reg_mr(end->pd, end->buffer, BUFFER_SIZE, access);
	end->send_cq = ibv_create_cq(end->context, DEPTH, NULL, NULL, 0);
	end->recv_cq = ibv_create_cq(end->context, DEPTH, NULL, NULL, 0);
	CHECK(end->mr != NULL && end->send_cq != NULL && end->recv_cq != NULL);
}

struct ibv_ah *
create_ah(const struct end *from, const struct end *to)
{
	struct ibv_ah_attr attr = {.is_global = 1, .port_num = 1};

	EQUAL(ibv_query_gid(to->context, 1, 0, &attr.grh.dgid), 0);
	return ibv_create_ah(from->pd, &attr);
}

void
open_ends(void)
{
	open_end(&a, 0);
	open_end(&b, 1);
	a.ah = create_ah(&a, &b);
	b.ah = create_ah(&b, &a);
	CHECK(a.ah != NULL && b.ah != NULL);
}

struct ibv_qp_init_attr_ex
qp_attributes(const struct end *end)
{
	struct ibv_qp_init_attr_ex attr = {
		.send_cq = end->send_cq,
		.recv_cq = end->recv_cq,
		.cap = {DEPTH, DEPTH, 2, 1, 32},
		.qp_type = IBV_QPT_DRIVER,
		.sq_sig_all = 1,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = end->pd,
		.send_ops_flags = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM,
	};

	if ((end->attr.device_caps & EFADV_DEVICE_ATTR_CAPS_RDMA_READ) != 0)
		attr.send_ops_flags |= IBV_QP_EX_WITH_RDMA_READ;
	if ((end->attr.device_caps & CAP_RDMA_WRITE) != 0)
		attr.send_ops_flags |=
			IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM;
	return attr;
}

struct ibv_qp *
create_qp(const struct end *end, struct ibv_qp_init_attr_ex attr, uint32_t flags)
{
	struct efadv_qp_init_attr efa = {.driver_qp_type = EFADV_QP_DRIVER_TYPE_SRD};

	/* The flags follow the type; old headers call them reserved. */
	memcpy((char *)&efa + offsetof(struct efadv_qp_init_attr, driver_qp_type) +
		       sizeof(uint32_t),
	       &flags, sizeof(uint16_t));
	return efadv_create_qp_ex(end->context, &attr, &efa, sizeof(efa));
}

void
start_qp(struct ibv_qp *qp, int rnr_retry)
{
	struct ibv_qp_attr attr = {.qp_state = IBV_QPS_INIT, .port_num = 1, .qkey = QKEY};

	CHECK(qp != NULL);
	EQUAL(ibv_modify_qp(qp, &attr,
			    IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY),
	      0);
	attr.qp_state = IBV_QPS_RTR;
	EQUAL(ibv_modify_qp(qp, &attr, IBV_QP_STATE), 0);
	attr.qp_state = IBV_QPS_RTS;
	attr.rnr_retry = rnr_retry;
	EQUAL(ibv_modify_qp(qp, &attr,
			    IBV_QP_STATE | IBV_QP_SQ_PSN | (rnr_retry < 0 ? 0 : IBV_QP_RNR_RETRY)),
	      0);
}

void
open_pair(void)
{
	open_ends();
	a.qp = create_qp(&a, qp_attributes(&a), 0);
	b.qp = create_qp(&b, qp_attributes(&b), 0);
	start_qp(a.qp, -1);
	start_qp(b.qp, -1);
}

void
close_end(struct end *end)
{
	EQUAL(ibv_destroy_qp(end->qp), 0);
	EQUAL(ibv_destroy_ah(end->ah), 0);
	EQUAL(ibv_destroy_cq(end->send_cq), 0);
	EQUAL(ibv_destroy_cq(end->recv_cq), 0);
	EQUAL(ibv_dereg_mr(end->mr), 0);
	EQUAL(ibv_dealloc_pd(end->pd), 0);
	EQUAL(ibv_close_device(end->context), 0);
}

void
post_recv(const struct end *end, uint64_t id, uint32_t length)
{
	struct ibv_sge sge = {(uintptr_t)end->buffer + id * SLOT, length, end->mr->lkey};
	struct ibv_recv_wr wr = {.wr_id = id, .sg_list = &sge, .num_sge = 1}, *bad;

	EQUAL(ibv_post_recv(end->qp, &wr, &bad), 0);
}

struct ibv_qp_ex *
begin(const struct end *end, uint64_t id)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(end->qp);

	ibv_wr_start(qp);
	qp->wr_id = id;
	qp->wr_flags = IBV_SEND_SIGNALED;
	return qp;
}

void
finish(const struct end *end, const void *addr, uint32_t length)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(end->qp);

	ibv_wr_set_sge(qp, end->mr->lkey, (uintptr_t)addr, length);
	ibv_wr_set_ud_addr(qp, end->ah, end->peer->qp->qp_num, end->qkey);
	EQUAL(ibv_wr_complete(qp), 0);
}

void
post_send(const struct end *end, uint64_t id, uint32_t length)
{
	ibv_wr_send_imm(begin(end, id), id);
	finish(end, end->buffer + id * SLOT, length);
}

void
post_read(const struct end *end, uint32_t offset, uint32_t length)
{
	ibv_wr_rdma_read(begin(end, 0), end->peer->mr->rkey, (uintptr_t)end->peer->buffer + offset);
	finish(end, end->buffer + offset, length);
}

void
post_write(const struct end *end, uint32_t offset, uint32_t length)
{
	ibv_wr_rdma_write(begin(end, 0), end->peer->mr->rkey,
			  (uintptr_t)end->peer->buffer + offset);
	finish(end, end->buffer + offset, length);
}

struct ibv_wc
next_completion(struct ibv_cq *cq)
{
	struct ibv_wc wc;
	int count;

	EVENTUALLY((count = ibv_poll_cq(cq, 1, &wc)) != 0);
	EQUAL(count, 1);
	return wc;
}

int
send_status(const struct end *end)
{
	return (int)next_completion(end->send_cq).vendor_err;
}

int
exchange(const struct end *end)
{
	post_recv(end->peer, 0, SLOT);
	post_send(end, 0, 8);
	return send_status(end);
}

/* The adapter runs a round before each query. */
void
settle(void)
{
	for (int i = 0; i < 10; i++)
		CHECK(efa_sim_query("status", "violations") >= 0);
}

bool
is_quiet(struct ibv_cq *cq)
{
	struct ibv_wc wc;

	settle();
	return ibv_poll_cq(cq, 1, &wc) == 0;
}

long long
statistic(unsigned int device, const char *name)
{
	char query[32];

	snprintf(query, sizeof(query), "stats=%u", device);
	return efa_sim_query(query, name);
}

int
main(int argc, char **argv)
{
	bool list = argc == 2 && strcmp(argv[1], "--list") == 0;

	for (const struct test_case *test = cases; argc == 2 && test->name != NULL; test++) {
		if (list) {
			puts(test->name);
		} else if (strcmp(test->name, argv[1]) == 0) {
			test->run();
			fflush(stdout);
			/* No leak check: most cases leave their objects to the simulator. */
			_exit(EXIT_SUCCESS);
		}
	}
	if (!list)
		fprintf(stderr, "usage: %s --list | CASE\n", argv[0]);
	return list ? EXIT_SUCCESS : 2;
}
