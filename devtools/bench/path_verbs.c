/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* libibverbs at its best, with a message a frame. */

#include "pair.h"

static unsigned int burst, size;

static void
verbs_send(uint64_t stamp)
{
	const uint32_t lkey = pair.device.mr->lkey, qpn = pair.receiver.qp->qp_num;
	struct ibv_qp_ex *qp = pair.sender.qpx;
	const uint64_t *next, *end;

	BENCH_REQUIRE(pair_has_buffers(burst));
	end = &pair.free_buffers[pair.nb_free];
	pair.nb_free -= burst;
	ibv_wr_start(qp);
	for (next = &pair.free_buffers[pair.nb_free]; next != end; next++) {
		bench_fill(pair_buffer(*next), bench_header, stamp++);
		pair_send(qp, *next, size, lkey, qpn);
	}
	BENCH_REQUIRE(ibv_wr_complete(qp) == 0);
}

static struct bench_tally
verbs_receive(void)
{
	const size_t first = pair.nb_refill, end = first - first % burst + burst;
	struct ibv_cq_ex *cq = pair.receiver.recv_cq;
	struct bench_tally tally = {0};
	size_t i = first;

	if (!pair_poll_first(cq))
		return tally;
	do {
		BENCH_REQUIRE(cq->status == IBV_WC_SUCCESS);
		pair.refill[i].wr_id = pair.refill_sge[i].addr = cq->wr_id;
		bench_check(&tally, pair_buffer(cq->wr_id), ibv_wc_read_byte_len(cq));
	} while (++i != end && ibv_next_poll(cq) == 0);
	ibv_end_poll(cq);
	tally.messages = i - first;
	pair.nb_refill = i;
	if (pair.nb_refill == BENCH_BATCH)
		pair_refill();
	return tally;
}

static void
verbs_write(uint64_t stamp)
{
	const uint32_t lkey = pair.device.mr->lkey, rkey = pair.device.mr->rkey,
		       qpn = pair.receiver.qp->qp_num;
	const size_t stride = bench_stride(size);
	uint64_t source = (uintptr_t)pair.device.memory;
	struct ibv_qp_ex *qp = pair.sender.qpx;

	ibv_wr_start(qp);
	for (const uint64_t end = stamp + burst; stamp != end; stamp++, source += stride) {
		bench_stamp(pair_buffer(source), stamp);
		qp->wr_id = source + pair.half;
		ibv_wr_rdma_write(qp, rkey, source + pair.half);
		ibv_wr_set_sge(qp, lkey, source, size);
		ibv_wr_set_ud_addr(qp, pair.device.ah, qpn, SRD_QKEY);
	}
	BENCH_REQUIRE(ibv_wr_complete(qp) == 0);
}

static struct bench_tally
verbs_reap_writes(void)
{
	struct ibv_cq_ex *cq = pair.sender.send_cq;
	struct bench_tally tally = {0};

	if (!pair_poll_first(cq))
		return tally;
	do {
		BENCH_REQUIRE(cq->status == IBV_WC_SUCCESS);
		bench_check(&tally, pair_buffer(cq->wr_id), size);
	} while (++tally.messages != burst && ibv_next_poll(cq) == 0);
	ibv_end_poll(cq);
	return tally;
}

static bool
verbs_poll(void)
{
	struct ibv_cq_ex *cq = pair.receiver.recv_cq;
	struct ibv_poll_cq_attr attr = {0};

	BENCH_UNROLL
	for (int i = 0; i < BENCH_IDLE_CALLS; i++)
		if (ibv_start_poll(cq, &attr) != ENOENT)
			return false;
	return true;
}

static struct bench_path
verbs_open(struct bench_case *test)
{
	if (test->size == 0)
		test->size = srd_max_message_size();
	burst = test->burst;
	size = test->size;
	pair_open(size, test->op == BENCH_WRITE);
	if (test->op == BENCH_WRITE)
		return (struct bench_path){verbs_write, .receive = verbs_reap_writes,
					   .close = pair_close};
	if (test->op == BENCH_POLL)
		return (struct bench_path){.idle = verbs_poll, .close = pair_close};
	return (struct bench_path){verbs_send, .receive = verbs_receive, .close = pair_close};
}

int
main(int argc, char **argv)
{
	return bench_main(argc, argv, verbs_open);
}
