/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Questions that move data: completions, their errors, and completion events. */

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "answers.h"

#define PATIENCE_SECONDS 30
#define IMMEDIATE 0x01020304

int
post_recv(const struct end *end, struct ibv_qp *qp, uint32_t length)
{
	struct ibv_sge sge = {(uintptr_t)end->buffer, length, end->mr->lkey};
	struct ibv_recv_wr wr = {.wr_id = 2, .sg_list = &sge, .num_sge = 1};
	struct ibv_recv_wr *bad;

	return ibv_post_recv(qp, &wr, &bad);
}

int
post(const struct end *from, struct ibv_qp *qp, const struct end *to, struct ibv_qp *target,
     const struct request *request)
{
	struct ibv_qp_ex *ex = ibv_qp_to_qp_ex(qp);
	uint64_t remote = (uintptr_t)to->buffer + request->remote_offset;
	uint32_t rkey = to->mr->rkey ^ request->rkey_flip;

	ibv_wr_start(ex);
	ex->wr_id = 1;
	ex->wr_flags = IBV_SEND_SIGNALED;
	if (request->opcode == IBV_WR_SEND)
		ibv_wr_send(ex);
	else if (request->opcode == IBV_WR_SEND_WITH_IMM)
		ibv_wr_send_imm(ex, IMMEDIATE);
	else if (request->opcode == IBV_WR_RDMA_READ && ex->wr_rdma_read != NULL)
		ibv_wr_rdma_read(ex, rkey, remote);
	else if (request->opcode == IBV_WR_RDMA_WRITE && ex->wr_rdma_write != NULL)
		ibv_wr_rdma_write(ex, rkey, remote);
	else if (request->opcode == IBV_WR_RDMA_WRITE_WITH_IMM && ex->wr_rdma_write_imm != NULL)
		ibv_wr_rdma_write_imm(ex, rkey, remote, IMMEDIATE);
	else
		return ibv_wr_abort(ex), EOPNOTSUPP;
	ibv_wr_set_sge(ex, from->mr->lkey ^ request->lkey_flip, (uintptr_t)from->buffer,
		       request->length);
	ibv_wr_set_ud_addr(ex, from->to_other, target->qp_num ^ request->qpn_flip, QKEY);
	return ibv_wr_complete(ex);
}

bool
say_completion(const char *what, struct ibv_cq *cq)
{
	time_t deadline = time(NULL) + PATIENCE_SECONDS;
	struct ibv_wc wc;
	int count;

	while ((count = ibv_poll_cq(cq, 1, &wc)) == 0 && time(NULL) < deadline)
		sched_yield();
	if (count != 1)
		give_up(what);
	say("%s: id %" PRIu64 ", %s (%u)", what, wc.wr_id, ibv_wc_status_str(wc.status),
	    wc.vendor_err);
	if (wc.status == IBV_WC_SUCCESS && (wc.opcode & IBV_WC_RECV))
		say("opcode %d, %u bytes, flags %#x, immediate %#x", wc.opcode, wc.byte_len,
		    wc.wc_flags, wc.wc_flags & IBV_WC_WITH_IMM ? wc.imm_data : 0);
	return wc.status == IBV_WC_SUCCESS;
}

static uint32_t
digest(const uint8_t *bytes)
{
	uint32_t sum = 0;

	for (size_t i = 0; i < BUFFER_SIZE; i++)
		sum = sum * 31 + bytes[i];
	return sum;
}

/* Runs one request between new queue pairs, and shows what it did to both buffers. */
static void
exchange(const char *what, struct end *a, struct end *b, enum ibv_qp_type type,
	 struct request request, uint32_t room)
{
	struct ibv_qp_init_attr_ex attr_a = qp_attributes(a, type);
	struct ibv_qp_init_attr_ex attr_b = qp_attributes(b, type);
	struct ibv_qp *from = ready(make_qp(a, &attr_a));
	struct ibv_qp *to = ready(make_qp(b, &attr_b));
	bool receives = request.opcode != IBV_WR_RDMA_READ && request.opcode != IBV_WR_RDMA_WRITE;
	struct ibv_wc wc;

	for (size_t i = 0; i < BUFFER_SIZE; i++) {
		a->buffer[i] = i % 251;
		b->buffer[i] = 255 - i % 241;
	}
	NEED(post_recv(b, to, room) == 0);
	if (say_status(post(a, from, b, to, &request), "post %s", what) &&
	    say_completion("sender", a->cq) && receives)
		say_completion("receiver", b->cq);
	ASK(ibv_destroy_qp(from));
	ASK(ibv_destroy_qp(to));
	while (ibv_poll_cq(b->cq, 1, &wc) != 0)
		;
	say("buffers: %#x and %#x", digest(a->buffer), digest(b->buffer));
}

static const char *const statistics[] = {
	"tx_bytes",
	"tx_pkts",
	"rx_bytes",
	"rx_pkts",
	"send_bytes",
	"send_wrs",
	"recv_bytes",
	"recv_wrs",
	"rdma_read_wrs",
	"rdma_read_bytes",
	"rdma_read_resp_bytes",
	"rdma_read_wr_err",
	"rdma_write_wrs",
	"rdma_write_bytes",
	"rdma_write_recv_bytes",
	"rdma_write_wr_err",
};

static void
read_statistics(const struct end *end, uint64_t *values)
{
	usleep(100000); /* outlives the kernel's cache */
	for (size_t i = 0; i < DIM(statistics); i++) {
		char name[64];
		char text[32];

		snprintf(name, sizeof(name), "ports/1/hw_counters/%s", statistics[i]);
		NEED(read_sysfs(end, name, text, sizeof(text)));
		values[i] = strtoull(text, NULL, 10);
	}
}

void
ask_traffic(struct end *a, struct end *b)
{
	static const struct {
		const char *what;
		enum ibv_qp_type type;
		struct request request;
	} cases[] = {
		{"a send", IBV_QPT_DRIVER, {IBV_WR_SEND, 100}},
		{"an empty send", IBV_QPT_DRIVER, {IBV_WR_SEND, 0}},
		{"a send across pages", IBV_QPT_DRIVER, {IBV_WR_SEND_WITH_IMM, 2 * PAGE + 1}},
		{"a datagram", IBV_QPT_UD, {IBV_WR_SEND_WITH_IMM, 100}},
		{"a read", IBV_QPT_DRIVER, {IBV_WR_RDMA_READ, 9 * PAGE, 77}},
		{"a write", IBV_QPT_DRIVER, {IBV_WR_RDMA_WRITE, 9 * PAGE, PAGE - 1}},
		{"a write that tells", IBV_QPT_DRIVER, {IBV_WR_RDMA_WRITE_WITH_IMM, 300, 5}},
	};
	uint64_t before[2][DIM(statistics)];
	uint64_t after[2][DIM(statistics)];

	read_statistics(a, before[0]);
	read_statistics(b, before[1]);
	for (size_t i = 0; i < DIM(cases); i++)
		exchange(cases[i].what, a, b, cases[i].type, cases[i].request, 3 * PAGE);
	read_statistics(a, after[0]);
	read_statistics(b, after[1]);
	for (size_t i = 0; i < DIM(statistics); i++)
		say("%s: %" PRIu64 " and %" PRIu64, statistics[i], after[0][i] - before[0][i],
		    after[1][i] - before[1][i]);
}

/*
 * Sends from the end of ever larger regions. The kernel passes their pages in the command, in one
 * buffer, and past 2 GiB in a chain of chunks. They map one small file again and again.
 */
void
ask_page_lists(struct end *a, struct end *b)
{
	static const size_t repeats[] = {1, 16, 520};
	const size_t file_size = 1021 * PAGE; /* a prime, so that a slip in the list shows */
	int file = memfd_create("region", 0);

	NEED(file >= 0 && ftruncate(file, file_size) == 0);
	for (size_t i = 0; i < DIM(repeats); i++) {
		size_t size = repeats[i] * file_size;
		uint8_t *region = map_pages(size, PROT_NONE);
		struct end big = *a;

		for (size_t at = 0; at < size; at += file_size)
			NEED(mmap(region + at, file_size, PROT_READ | PROT_WRITE,
				  MAP_SHARED | MAP_FIXED | MAP_POPULATE, file, 0) != MAP_FAILED);
		big.buffer = region + size - BUFFER_SIZE - 1;
		NEED((big.mr = ibv_reg_mr(a->pd, region + 1, size - 1, 0)) != NULL);
		exchange("from a large region", &big, b, IBV_QPT_DRIVER,
			 (struct request){IBV_WR_SEND, 2 * PAGE}, 2 * PAGE);
		NEED(memcmp(big.buffer, b->buffer, 2 * PAGE) == 0);
		ASK(ibv_dereg_mr(big.mr));
		NEED(munmap(region, size) == 0);
	}
	close(file);
}

void
ask_errors(struct end *a, struct end *b)
{
	static const struct {
		const char *what;
		struct request request;
	} cases[] = {
		{"more than the receiver holds", {IBV_WR_SEND, PAGE + 1}},
		{"more than the port carries", {IBV_WR_SEND, 4 * PAGE}},
		{"with a bad local key", {IBV_WR_SEND, 8, .lkey_flip = 0x5555}},
		{"to no queue pair", {IBV_WR_SEND, 8, .qpn_flip = 0x55}},
		{"a read with a bad key", {IBV_WR_RDMA_READ, 8, .rkey_flip = 0x5555}},
		{"a read past the end", {IBV_WR_RDMA_READ, 8, BUFFER_SIZE - 7}},
		{"a write with a bad key", {IBV_WR_RDMA_WRITE, 8, .rkey_flip = 0x5555}},
		{"a write past the end", {IBV_WR_RDMA_WRITE, 8, BUFFER_SIZE - 7}},
	};
	struct ibv_qp *qp;

	for (size_t i = 0; i < DIM(cases); i++)
		exchange(cases[i].what, a, b, IBV_QPT_DRIVER, cases[i].request, PAGE);

	qp = make_srd(a);
	say_status(post_recv(a, qp, PAGE), "receive before the first state");
	say_status(post_recv(a, ready(qp), PAGE), "receive");
	ASK(move_qp(qp, IBV_QPS_ERR));
	say_completion("flush", a->cq);
	ASK(ibv_destroy_qp(qp));
}

static bool
readable(int fd, int milliseconds)
{
	struct pollfd poll_fd = {.fd = fd, .events = POLLIN};

	return poll(&poll_fd, 1, milliseconds) == 1;
}

static void
ask_channel(struct end *a, struct end *b, struct ibv_comp_channel *channel)
{
	const struct request request = {IBV_WR_SEND, 8};
	struct ibv_qp *from = ready(make_srd(a));
	struct ibv_qp *to = ready(make_srd(b));
	struct ibv_cq *cq = NULL;
	void *cookie = NULL;

	ASK(ibv_req_notify_cq(b->cq, 1));
	for (int round = 0; round < 4; round++) {
		bool arm = round != 1;
		bool take = round != 3; /* the last event is still there at the end */

		NEED(post_recv(b, to, PAGE) == 0);
		if (arm)
			ASK(ibv_req_notify_cq(b->cq, 0));
		NEED(post(a, from, b, to, &request) == 0);
		say_completion("sender", a->cq);
		SHOW(readable(channel->fd, arm ? PATIENCE_SECONDS * 1000 : 100));
		if (take && ASK(ibv_get_cq_event(channel, &cq, &cookie))) {
			SHOW(cq == b->cq), SHOW(cookie == b);
			ibv_ack_cq_events(cq, 1);
		}
		say_completion("receiver", b->cq);
	}
	ASK(ibv_destroy_qp(from));
	ASK(ibv_destroy_qp(to));
}

void
ask_events(struct end *a, struct end *b)
{
	struct ibv_comp_channel *channel = MAKE(ibv_create_comp_channel(b->context));
	struct ibv_async_event event;
	struct end waiter = *b;

	NEED(channel != NULL && fcntl(channel->fd, F_SETFL, O_NONBLOCK) == 0);
	SHOW(fcntl(channel->fd, F_GETFD)), SHOW(fcntl(b->context->async_fd, F_GETFD));
	waiter.cq = MAKE(ibv_create_cq(b->context, DEPTH, &waiter, channel, 0));
	if (waiter.cq != NULL) {
		ask_channel(a, &waiter, channel);
		ASK(ibv_destroy_comp_channel(channel));
		ASK(ibv_destroy_cq(waiter.cq));
		say("an event outlives its queue: %d", readable(channel->fd, 0));
	}
	ASK(ibv_destroy_comp_channel(channel));

	NEED(fcntl(a->context->async_fd, F_SETFL, O_NONBLOCK) == 0);
	ASK(ibv_get_async_event(a->context, &event));
}
