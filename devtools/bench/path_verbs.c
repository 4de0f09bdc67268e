/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* libibverbs at its best: a thread domain, the extended calls, and batches on every queue. */

#include "bench.h"
#include "srd.h"

static struct srd_device device;
static struct srd_queue sender, receiver;
static unsigned int burst, size;
/* The memory is BENCH_RING send buffers, and this far on as many receive buffers. */
static size_t half;

/* A request's id is its buffer's address. */
static uint64_t free_buffers[BENCH_RING];
static unsigned int nb_free;

static struct ibv_recv_wr refill[BENCH_BATCH];
static struct ibv_sge refill_sge[BENCH_BATCH];
static unsigned int nb_refill;

static inline void *
buffer_of(uint64_t id)
{
	return (void *)(uintptr_t)id;
}

static inline bool
poll_first(struct ibv_cq_ex *cq)
{
	struct ibv_poll_cq_attr attr = {0};

	return ibv_start_poll(cq, &attr) == 0;
}

static void
reap_sends(void)
{
	struct ibv_cq_ex *cq = sender.send_cq;
	uint64_t *next = &free_buffers[nb_free];
	const uint64_t *end = &free_buffers[BENCH_RING];

	if (!poll_first(cq))
		return;
	do {
		BENCH_REQUIRE(cq->status == IBV_WC_SUCCESS);
		*next++ = cq->wr_id;
	} while (next != end && ibv_next_poll(cq) == 0);
	ibv_end_poll(cq);
	nb_free = next - free_buffers;
}

static void
verbs_send(uint64_t stamp)
{
	const uint32_t lkey = device.mr->lkey, qpn = receiver.qp->qp_num;
	struct ibv_qp_ex *qp = sender.qpx;
	const uint64_t *next, *end;

	if (nb_free <= BENCH_RING - BENCH_BATCH)
		reap_sends();
	BENCH_REQUIRE(nb_free >= burst);
	end = &free_buffers[nb_free];
	nb_free -= burst;
	ibv_wr_start(qp);
	for (next = &free_buffers[nb_free]; next != end; next++) {
		bench_fill(buffer_of(*next), bench_header, stamp++);
		qp->wr_id = *next;
		ibv_wr_send(qp);
		ibv_wr_set_sge(qp, lkey, *next, size);
		ibv_wr_set_ud_addr(qp, device.ah, qpn, SRD_QKEY);
	}
	BENCH_REQUIRE(ibv_wr_complete(qp) == 0);
}

static void
post_refill(void)
{
	struct ibv_recv_wr *bad;

	BENCH_REQUIRE(ibv_post_recv(receiver.qp, refill, &bad) == 0);
	nb_refill = 0;
}

static struct bench_tally
verbs_receive(void)
{
	const size_t first = nb_refill, end = first - first % burst + burst;
	struct ibv_cq_ex *cq = receiver.recv_cq;
	struct bench_tally tally = {0};
	size_t i = first;

	if (!poll_first(cq))
		return tally;
	do {
		BENCH_REQUIRE(cq->status == IBV_WC_SUCCESS);
		refill[i].wr_id = refill_sge[i].addr = cq->wr_id;
		bench_check(&tally, buffer_of(cq->wr_id), ibv_wc_read_byte_len(cq));
	} while (++i != end && ibv_next_poll(cq) == 0);
	ibv_end_poll(cq);
	tally.messages = i - first;
	nb_refill = i;
	if (nb_refill == BENCH_BATCH)
		post_refill();
	return tally;
}

static void
verbs_write(uint64_t stamp)
{
	const uint32_t lkey = device.mr->lkey, rkey = device.mr->rkey, qpn = receiver.qp->qp_num;
	const size_t stride = bench_stride(size);
	uint64_t source = (uintptr_t)device.memory;
	struct ibv_qp_ex *qp = sender.qpx;

	ibv_wr_start(qp);
	for (const uint64_t end = stamp + burst; stamp != end; stamp++, source += stride) {
		bench_stamp(buffer_of(source), stamp);
		qp->wr_id = source + half;
		ibv_wr_rdma_write(qp, rkey, source + half);
		ibv_wr_set_sge(qp, lkey, source, size);
		ibv_wr_set_ud_addr(qp, device.ah, qpn, SRD_QKEY);
	}
	BENCH_REQUIRE(ibv_wr_complete(qp) == 0);
}

static struct bench_tally
verbs_reap_writes(void)
{
	struct ibv_cq_ex *cq = sender.send_cq;
	struct bench_tally tally = {0};

	if (!poll_first(cq))
		return tally;
	do {
		BENCH_REQUIRE(cq->status == IBV_WC_SUCCESS);
		bench_check(&tally, buffer_of(cq->wr_id), size);
	} while (++tally.messages != burst && ibv_next_poll(cq) == 0);
	ibv_end_poll(cq);
	return tally;
}

static bool
verbs_poll(void)
{
	struct ibv_cq_ex *cq = receiver.recv_cq;
	struct ibv_poll_cq_attr attr = {0};

	BENCH_UNROLL
	for (int i = 0; i < BENCH_IDLE_CALLS; i++)
		if (ibv_start_poll(cq, &attr) != ENOENT)
			return false;
	return true;
}

static void
prepare_buffers(void)
{
	for (unsigned int i = 0; i < BENCH_BATCH; i++) {
		refill_sge[i] = (struct ibv_sge){.length = size, .lkey = device.mr->lkey};
		refill[i] = (struct ibv_recv_wr){.sg_list = &refill_sge[i], .num_sge = 1};
		refill[i].next = i + 1 < BENCH_BATCH ? &refill[i + 1] : NULL;
	}
	for (unsigned int i = 0; i < BENCH_RING; i++) {
		uint64_t buffer = (uintptr_t)device.memory + i * bench_stride(size);

		free_buffers[nb_free++] = buffer;
		refill[nb_refill].wr_id = refill_sge[nb_refill].addr = buffer + half;
		if (++nb_refill == BENCH_BATCH)
			post_refill();
	}
}

static void
verbs_close(void)
{
	srd_queue_destroy(&sender);
	srd_queue_destroy(&receiver);
	srd_device_close(&device);
}

static struct bench_path
verbs_open(struct bench_case *test)
{
	if (test->size == 0)
		test->size = srd_max_message_size();
	burst = test->burst;
	size = test->size;
	half = BENCH_RING * bench_stride(size);
	srd_device_open(&device, 2 * half);
	srd_queue_create(&sender, &device, test->op == BENCH_WRITE);
	srd_queue_create(&receiver, &device, false);
	sender.qpx->wr_flags = IBV_SEND_SIGNALED;
	if (test->op == BENCH_WRITE)
		return (struct bench_path){verbs_write, .receive = verbs_reap_writes,
					   .close = verbs_close};
	prepare_buffers();
	if (test->op == BENCH_POLL)
		return (struct bench_path){.idle = verbs_poll, .close = verbs_close};
	return (struct bench_path){verbs_send, .receive = verbs_receive, .close = verbs_close};
}

int
main(int argc, char **argv)
{
	return bench_main(argc, argv, verbs_open);
}
