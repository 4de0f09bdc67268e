/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * Two queue pairs and their buffers, for the programs that use libibverbs at its best: a thread
 * domain, the extended calls, and batches on every queue. A request's id is its buffer's address.
 */

#ifndef BENCH_PAIR_H
#define BENCH_PAIR_H

#include "bench.h"
#include "srd.h"

extern struct pair {
	struct srd_device device;
	struct srd_queue sender, receiver;
	/* The memory is BENCH_RING send buffers, and this far on as many receive buffers. */
	size_t half;
	uint64_t free_buffers[BENCH_RING];
	unsigned int nb_free;
	struct ibv_recv_wr refill[BENCH_BATCH];
	struct ibv_sge refill_sge[BENCH_BATCH];
	unsigned int nb_refill;
} pair;

void pair_open(unsigned int buffer_size, bool rdma_write);
void pair_close(void);
/* Takes back the buffers of completed sends. */
void pair_reap(void);
/* Posts a full batch of receive requests. */
void pair_refill(void);

static inline void *
pair_buffer(uint64_t id)
{
	return (void *)(uintptr_t)id;
}

static inline bool
pair_poll_first(struct ibv_cq_ex *cq)
{
	struct ibv_poll_cq_attr attr = {0};

	return ibv_start_poll(cq, &attr) == 0;
}

/* Whether so many send buffers are free. Completions are read only once there can be a batch. */
static inline bool
pair_has_buffers(unsigned int count)
{
	if (pair.nb_free <= BENCH_RING - BENCH_BATCH)
		pair_reap();
	return pair.nb_free >= count;
}

/* Between ibv_wr_start() and ibv_wr_complete(). */
static inline void
pair_send(struct ibv_qp_ex *qp, uint64_t id, uint32_t length, uint32_t lkey, uint32_t qpn)
{
	qp->wr_id = id;
	ibv_wr_send(qp);
	ibv_wr_set_sge(qp, lkey, id, length);
	ibv_wr_set_ud_addr(qp, pair.device.ah, qpn, SRD_QKEY);
}

/* A full batch is posted by the next call, as libefa holds the request that is being polled. */
static inline void
pair_give_back(uint64_t id)
{
	if (pair.nb_refill == BENCH_BATCH)
		pair_refill();
	pair.refill[pair.nb_refill].wr_id = id;
	pair.refill_sge[pair.nb_refill++].addr = id;
}

#endif /* BENCH_PAIR_H */
