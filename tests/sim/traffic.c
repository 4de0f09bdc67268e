/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* What the adapter does when nothing is wrong with it. These run on every profile. */

#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "pair.h"

#define MTU 8928

static void
fill(uint8_t *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		bytes[i] = i * 7 + i / 251 + 1;
}

static void
need(uint32_t capability)
{
	if ((a.attr.device_caps & capability) == 0)
		skip("this profile or this rdma-core lacks the capability");
}

static void
capabilities_are_told(void)
{
	/* By efadv's bit numbers, since old headers lack the names. */
	static const char *const names[] = {
		"read", "rnr-retry", [3] = "write", "unsolicited-write", [6] = "counters",
	};

	open_ends();
	for (size_t bit = 0; bit < sizeof(names) / sizeof(names[0]); bit++) {
		if (names[bit] != NULL && (a.attr.device_caps >> bit & 1) != 0)
			puts(names[bit]);
	}
}

static void
sends_arrive_whole(void)
{
	static const uint32_t lengths[] = {0, 1, 64, 4097, MTU};
	struct efadv_ah_attr ah;

	open_pair();
	fill(a.buffer, BUFFER_SIZE);
	EQUAL(efadv_query_ah(b.ah, &ah, sizeof(ah)), 0);
	for (size_t i = 0; i < sizeof(lengths) / sizeof(lengths[0]); i++) {
		struct ibv_wc wc;

		memset(b.buffer, 0, MTU + 1);
		post_recv(&b, 0, MTU);
		post_send(&a, i, lengths[i]);
		wc = next_completion(b.recv_cq);
		CHECK(wc.status == IBV_WC_SUCCESS && wc.byte_len == lengths[i] && wc.imm_data == i);
		CHECK(wc.src_qp == a.qp->qp_num && wc.slid == ah.ahn &&
		      wc.wc_flags == IBV_WC_WITH_IMM);
		CHECK(memcmp(b.buffer, a.buffer + i * SLOT, lengths[i]) == 0 &&
		      b.buffer[lengths[i]] == 0);
		EQUAL(next_completion(a.send_cq).wr_id, i);
	}
	EQUAL(statistic(0, "send_wrs"), 5);
	EQUAL(statistic(1, "recv_bytes"), 1 + 64 + 4097 + MTU);
	close_end(&a);
	close_end(&b);
	EQUAL(efa_sim_query("objects", "total"), 0);
}

static void
gather_scatter_and_inline(void)
{
	struct ibv_qp_init_attr_ex attr;
	struct ibv_sge from[2], to[3];
	struct ibv_recv_wr wr = {.wr_id = 5, .sg_list = to, .num_sge = 3}, *bad;
	struct ibv_qp_ex *qp;

	open_pair();
	attr = qp_attributes(&b);
	attr.cap.max_recv_sge = 3;
	attr.cap.max_recv_wr = 8;
	b.qp = create_qp(&b, attr, 0);
	start_qp(b.qp, -1);
	fill(a.buffer, SLOT);
	from[0] = (struct ibv_sge){(uintptr_t)a.buffer, 30, a.mr->lkey};
	from[1] = (struct ibv_sge){(uintptr_t)a.buffer + 500, 70, a.mr->lkey};
	for (size_t i = 0; i < 3; i++)
		to[i] = (struct ibv_sge){(uintptr_t)b.buffer + i * 100, 40, b.mr->lkey};
	EQUAL(ibv_post_recv(b.qp, &wr, &bad), 0);
	qp = begin(&a, 0);
	ibv_wr_send(qp);
	ibv_wr_set_sge_list(qp, 2, from);
	ibv_wr_set_ud_addr(qp, a.ah, b.qp->qp_num, QKEY);
	EQUAL(ibv_wr_complete(qp), 0);
	EQUAL(next_completion(b.recv_cq).byte_len, 100);
	CHECK(memcmp(b.buffer, a.buffer, 30) == 0 &&
	      memcmp(b.buffer + 30, a.buffer + 500, 10) == 0);
	CHECK(memcmp(b.buffer + 100, a.buffer + 510, 40) == 0);
	CHECK(memcmp(b.buffer + 200, a.buffer + 550, 20) == 0 && b.buffer[220] == 0);

	post_recv(&b, 1, SLOT);
	ibv_wr_send(begin(&a, 0));
	ibv_wr_set_inline_data(qp, a.buffer + 3, 32);
	ibv_wr_set_ud_addr(qp, a.ah, b.qp->qp_num, QKEY);
	EQUAL(ibv_wr_complete(qp), 0);
	EQUAL(next_completion(b.recv_cq).byte_len, 32);
	CHECK(memcmp(b.buffer + SLOT, a.buffer + 3, 32) == 0);
}

static void
order_holds_past_every_wrap(void)
{
	open_pair();
	for (int sent = 0; sent < 70000; sent += DEPTH) {
		for (int i = 0; i < DEPTH; i++) {
			memcpy(a.buffer + (size_t)i * SLOT, &sent, sizeof(sent));
			post_recv(&b, i, SLOT);
			post_send(&a, i, 8);
		}
		for (int i = 0; i < DEPTH; i++) {
			EQUAL(next_completion(a.send_cq).wr_id, i);
			EQUAL(next_completion(b.recv_cq).imm_data, i);
			CHECK(memcmp(b.buffer + (size_t)i * SLOT, &sent, sizeof(sent)) == 0);
		}
	}
}

/* libefa writes no doorbell here. The unused send ring and the spare descriptors need no room. */
static void
drained_queue_is_no_overflow(void)
{
	struct ibv_cq_init_attr_ex cq_attr = {.cqe = 8};
	struct ibv_poll_cq_attr poll_attr = {0};
	struct ibv_qp_init_attr_ex attr;
	struct ibv_cq_ex *cq;

	open_pair();
	cq = ibv_create_cq_ex(b.context, &cq_attr);
	CHECK(cq != NULL);
	b.send_cq = b.recv_cq = ibv_cq_ex_to_cq(cq);
	attr = qp_attributes(&b);
	attr.cap.max_recv_wr = 8;
	attr.cap.max_recv_sge = 2;
	b.qp = create_qp(&b, attr, 0);
	start_qp(b.qp, -1);
	for (int i = 0; i < 40; i++) {
		EQUAL(exchange(&a), 0);
		EQUAL(ibv_start_poll(cq, &poll_attr), 0);
		EQUAL(ibv_next_poll(cq), ENOENT);
		ibv_end_poll(cq);
	}
}

static void
responder_refusals_leave_the_queue_usable(void)
{
	open_pair();
	a.qkey++;
	post_send(&a, 0, 8);
	EQUAL(send_status(&a), 9);
	a.qkey--;
	b.qp->qp_num++;
	post_send(&a, 0, 8);
	EQUAL(send_status(&a), 9);
	b.qp->qp_num--;
	post_recv(&b, 0, 7);
	post_send(&a, 0, 8);
	EQUAL(send_status(&a), 11);
	EQUAL(next_completion(b.recv_cq).status, IBV_WC_LOC_LEN_ERR);
	EQUAL(statistic(1, "rx_drops"), 3);
	EQUAL(exchange(&a), 0);
}

static void
full_receiver_is_retried(void)
{
	open_pair();
	post_send(&a, 0, 8);
	EVENTUALLY(statistic(0, "retrans_pkts") > 10);
	CHECK(is_quiet(a.send_cq));
	post_recv(&b, 0, SLOT);
	EQUAL(send_status(&a), 0);
}

static void
retries_run_out(void)
{
	open_pair();
	need(EFADV_DEVICE_ATTR_CAPS_RNR_RETRY);
	for (int retries = 0; retries < 7; retries += 3) {
		a.qp = create_qp(&a, qp_attributes(&a), 0);
		start_qp(a.qp, retries);
		post_send(&a, 0, 8);
		EQUAL(send_status(&a), 10);
	}
}

static void
destroyed_address_fails_its_sends(void)
{
	open_pair();
	post_send(&a, 0, 8);
	EQUAL(ibv_destroy_ah(a.ah), 0);
	EQUAL(send_status(&a), 4);
}

static void
stranger_comes_with_its_gid(void)
{
	struct ibv_cq_init_attr_ex attr = {.cqe = DEPTH, .wc_flags = IBV_WC_EX_WITH_SLID};
	struct efadv_cq_init_attr efa = {.wc_flags = EFADV_WC_EX_WITH_SGID};
	struct ibv_poll_cq_attr poll_attr = {0};
	union ibv_gid sender, seen;
	struct ibv_cq_ex *cq;

	open_pair();
	EQUAL(ibv_destroy_ah(b.ah), 0);
	cq = efadv_create_cq(b.context, &attr, &efa, sizeof(efa));
	CHECK(cq != NULL);
	b.recv_cq = ibv_cq_ex_to_cq(cq);
	b.qp = create_qp(&b, qp_attributes(&b), 0);
	start_qp(b.qp, -1);
	EQUAL(exchange(&a), 0);
	EQUAL(ibv_start_poll(cq, &poll_attr), 0);
	EQUAL(ibv_wc_read_slid(cq), 0xffff);
	EQUAL(efadv_wc_read_sgid(efadv_cq_from_ibv_cq_ex(cq), &seen), 0);
	ibv_end_poll(cq);
	EQUAL(ibv_query_gid(a.context, 1, 0, &sender), 0);
	CHECK(memcmp(seen.raw, sender.raw, sizeof(seen.raw)) == 0);
}

static void
reads_are_checked(void)
{
	open_pair();
	need(EFADV_DEVICE_ATTR_CAPS_RDMA_READ);
	fill(b.buffer, BUFFER_SIZE);
	post_read(&a, 1, BUFFER_SIZE - 1);
	EQUAL(send_status(&a), 0);
	CHECK(a.buffer[0] == 0 && memcmp(a.buffer + 1, b.buffer + 1, BUFFER_SIZE - 1) == 0);
	EQUAL(statistic(1, "rdma_read_resp_bytes"), BUFFER_SIZE - 1);

	b.mr = ibv_reg_mr(b.pd, b.buffer, SLOT, IBV_ACCESS_REMOTE_READ);
	post_read(&a, 1, SLOT);
	EQUAL(send_status(&a), 7);
	b.mr = ibv_reg_mr(b.pd, b.buffer, SLOT, IBV_ACCESS_LOCAL_WRITE);
	post_read(&a, 0, SLOT);
	EQUAL(send_status(&a), 7);
	EQUAL(ibv_destroy_ah(b.ah), 0);
	post_read(&a, 0, SLOT);
	EQUAL(send_status(&a), 14);
	CHECK(a.buffer[0] == 0 && statistic(0, "rdma_read_wr_err") == 3);
}

static void
writes_land_and_notify(void)
{
	struct ibv_wc wc;

	open_pair();
	need(CAP_RDMA_WRITE);
	fill(a.buffer, BUFFER_SIZE);
	post_write(&a, 0, 100);
	EQUAL(send_status(&a), 0);
	CHECK(memcmp(a.buffer, b.buffer, 100) == 0 && b.buffer[100] == 0 && is_quiet(b.recv_cq));

	ibv_wr_rdma_write_imm(begin(&a, 0), b.mr->rkey, (uintptr_t)b.buffer, 77);
	finish(&a, a.buffer, 300000);
	CHECK(is_quiet(a.send_cq));
	post_recv(&b, 9, 0);
	wc = next_completion(b.recv_cq);
	CHECK(wc.opcode == IBV_WC_RECV_RDMA_WITH_IMM && wc.byte_len == 300000);
	CHECK(wc.wr_id == 9 && wc.imm_data == 77 && memcmp(a.buffer, b.buffer, 300000) == 0);
	EQUAL(statistic(1, "rdma_write_recv_bytes"), 300100);
}

static int
write_nothing(uint32_t rkey, const uint8_t *addr)
{
	ibv_wr_rdma_write(begin(&a, 0), rkey, (uintptr_t)addr);
	finish(&a, a.buffer, 0);
	return send_status(&a);
}

static void
empty_write_needs_a_region(void)
{
	open_pair();
	need(CAP_RDMA_WRITE);
	EQUAL(write_nothing(b.mr->rkey, b.buffer), 0);
	EQUAL(write_nothing(0, b.buffer), 7);
	EQUAL(write_nothing(b.mr->rkey, NULL), 7);
	EQUAL(write_nothing(b.mr->rkey, b.buffer + BUFFER_SIZE), 7);
}

static void
writable_region_has_a_limit(void)
{
	const unsigned int access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE;
	size_t most = (size_t)getpagesize() << 20;
	void *memory;

	open_ends();
	need(CAP_RDMA_WRITE);
	memory = mmap(NULL, most + 1, PROT_READ | PROT_WRITE,
		      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	CHECK(memory != MAP_FAILED);
	CHECK(ibv_reg_mr(a.pd, memory, most + 1, access) == NULL && errno == EINVAL);
	CHECK(ibv_reg_mr(a.pd, memory, most, access) != NULL);
	CHECK(ibv_reg_mr(a.pd, memory, most + 1, IBV_ACCESS_REMOTE_READ) != NULL);
	FAULT("max-writable-pages=1");
	CHECK(ibv_reg_mr(a.pd, memory, getpagesize() + 1, access) == NULL);
}

/* libefa 44 gives munmap() a doorbell's address, which is not that of a page. */
static void
failed_unmapping_leaves_no_hole(void)
{
	open_pair();
	CHECK(munmap(a.buffer + 64, SLOT) != 0);
	CHECK(mmap(b.buffer, SLOT, PROT_READ, MAP_SHARED | MAP_FIXED, -1, 0) == MAP_FAILED);
	post_recv(&b, 1, SLOT);
	post_send(&a, 1, 8);
	EQUAL(send_status(&a), 0);
	EQUAL(efa_sim_query("status", "violations"), 0);
}

static void
armed_queue_raises_one_event(void)
{
	struct ibv_comp_channel *channel;
	struct pollfd event = {.events = POLLIN};
	struct ibv_cq *cq;
	void *cookie;

	open_pair();
	channel = ibv_create_comp_channel(b.context);
	event.fd = channel->fd;
	b.recv_cq = ibv_create_cq(b.context, DEPTH, &b, channel, 0);
	b.qp = create_qp(&b, qp_attributes(&b), 0);
	start_qp(b.qp, -1);
	EQUAL(exchange(&a), 0);
	settle();
	EQUAL(poll(&event, 1, 0), 0);
	EQUAL(ibv_req_notify_cq(b.recv_cq, 0), 0);
	EQUAL(ibv_get_cq_event(channel, &cq, &cookie), 0);
	CHECK(cq == b.recv_cq && cookie == &b);
	ibv_ack_cq_events(cq, 1);
	EQUAL(exchange(&a), 0);
	settle();
	EQUAL(poll(&event, 1, 0), 0);

	/* An event that nobody has read goes with its queue. */
	EQUAL(ibv_req_notify_cq(b.recv_cq, 0), 0);
	EVENTUALLY(poll(&event, 1, 0) == 1);
	EQUAL(ibv_destroy_qp(b.qp), 0);
	EQUAL(ibv_destroy_cq(b.recv_cq), 0);
	EQUAL(poll(&event, 1, 0), 0);
}

static void
forked_child_disturbs_nothing(void)
{
	pid_t child;

	open_pair();
	child = fork();
	if (child == 0)
		_exit(close(a.context->cmd_fd));
	EQUAL(waitpid(child, NULL, 0), child);
	a.buffer[0] = 42;
	EQUAL(exchange(&a), 0);
	EQUAL(b.buffer[0], 42);
}

static void
killed_process_leaves_nothing(void)
{
	char query[32];
	pid_t child = fork();

	if (child == 0) {
		open_pair();
		for (;;)
			EQUAL(exchange(&a) + next_completion(b.recv_cq).status, 0);
	}
	snprintf(query, sizeof(query), "objects,pid=%d", child);
	EVENTUALLY(statistic(0, "send_wrs") > 20);
	EQUAL(efa_sim_query(query, "qp"), 2);
	kill(child, SIGKILL);
	EQUAL(waitpid(child, NULL, 0), child);
	EVENTUALLY(efa_sim_query("objects", "total") == 0);
}

const struct test_case cases[] = {
	CASE(capabilities_are_told),
	CASE(sends_arrive_whole),
	CASE(gather_scatter_and_inline),
	CASE(order_holds_past_every_wrap),
	CASE(drained_queue_is_no_overflow),
	CASE(responder_refusals_leave_the_queue_usable),
	CASE(full_receiver_is_retried),
	CASE(retries_run_out),
	CASE(destroyed_address_fails_its_sends),
	CASE(stranger_comes_with_its_gid),
	CASE(reads_are_checked),
	CASE(writes_land_and_notify),
	CASE(empty_write_needs_a_region),
	CASE(writable_region_has_a_limit),
	CASE(failed_unmapping_leaves_no_hole),
	CASE(armed_queue_raises_one_event),
	CASE(forked_child_disturbs_nothing),
	CASE(killed_process_leaves_nothing),
	{NULL, NULL},
};
