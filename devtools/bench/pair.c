/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#include "pair.h"

struct pair pair;

void
pair_reap(void)
{
	struct ibv_cq_ex *cq = pair.sender.send_cq;
	uint64_t *next = &pair.free_buffers[pair.nb_free];
	const uint64_t *end = &pair.free_buffers[BENCH_RING];

	if (!pair_poll_first(cq))
		return;
	do {
		BENCH_REQUIRE(cq->status == IBV_WC_SUCCESS);
		*next++ = cq->wr_id;
	} while (next != end && ibv_next_poll(cq) == 0);
	ibv_end_poll(cq);
	pair.nb_free = next - pair.free_buffers;
}

void
pair_refill(void)
{
	struct ibv_recv_wr *bad;

	BENCH_REQUIRE(ibv_post_recv(pair.receiver.qp, pair.refill, &bad) == 0);
	pair.nb_refill = 0;
}

void
pair_open(unsigned int buffer_size, bool rdma_write)
{
	pair.half = BENCH_RING * bench_stride(buffer_size);
	srd_device_open(&pair.device, 2 * pair.half);
	srd_queue_create(&pair.sender, &pair.device, rdma_write);
	srd_queue_create(&pair.receiver, &pair.device, false);
	pair.sender.qpx->wr_flags = IBV_SEND_SIGNALED;
	for (unsigned int i = 0; i < BENCH_BATCH; i++) {
		pair.refill_sge[i] =
			(struct ibv_sge){.length = buffer_size, .lkey = pair.device.mr->lkey};
		pair.refill[i] = (struct ibv_recv_wr){.sg_list = &pair.refill_sge[i], .num_sge = 1};
		pair.refill[i].next = i + 1 < BENCH_BATCH ? &pair.refill[i + 1] : NULL;
	}
	for (unsigned int i = 0; i < BENCH_RING; i++) {
		const uint64_t id = (uintptr_t)pair.device.memory + i * bench_stride(buffer_size);

		pair.free_buffers[pair.nb_free++] = id;
		pair_give_back(id + pair.half);
	}
	pair_refill();
}

void
pair_close(void)
{
	srd_queue_destroy(&pair.sender);
	srd_queue_destroy(&pair.receiver);
	srd_device_close(&pair.device);
}
