/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * A shape through libibverbs, with a message a frame. The program needs no mbufs: it writes each
 * frame whole into its own buffer. It keeps no order, has no credit, and checks no checksums.
 */

#include "pair.h"
#include "shape.h"

static void
send_bursts(uint64_t unused __rte_unused)
{
	const uint32_t lkey = pair.device.mr->lkey, qpn = pair.receiver.qp->qp_num;
	struct ibv_qp_ex *qp = pair.sender.qpx;

	for (unsigned int n = 0; n < shape.bursts_per_round && pair_has_buffers(shape.burst); n++) {
		const uint64_t *next = &pair.free_buffers[pair.nb_free -= shape.burst];
		uint64_t stamp = shape.next_stamp;

		shape.next_stamp += shape.burst;
		for (size_t i = 0; unlikely(shape.is_thorough) && i < shape.burst; i++)
			shape_write(pair_buffer(next[i]), stamp + i);
		ibv_wr_start(qp);
		for (const uint64_t *end = next + shape.burst; next != end; next++, stamp++) {
			shape_write_head(pair_buffer(*next), stamp);
			pair_send(qp, *next, shape_frame(stamp)->size, lkey, qpn);
		}
		BENCH_REQUIRE(ibv_wr_complete(qp) == 0);
	}
}

static struct bench_tally
receive_frames(void)
{
	struct ibv_cq_ex *cq = pair.receiver.recv_cq;
	struct bench_tally tally = {0};

	if (!pair_poll_first(cq))
		return tally;
	do {
		const uint32_t length = ibv_wc_read_byte_len(cq);

		BENCH_REQUIRE(cq->status == IBV_WC_SUCCESS);
		bench_check(&tally, pair_buffer(cq->wr_id), length);
		if (unlikely(shape.is_thorough))
			shape_verify(pair_buffer(cq->wr_id), length, 0);
		pair_give_back(cq->wr_id);
	} while (++tally.messages != BENCH_BATCH && ibv_next_poll(cq) == 0);
	ibv_end_poll(cq);
	return tally;
}

static struct bench_path
verbs_open(struct bench_case *test)
{
	shape_init(test);
	pair_open(test->size, false);
	return (struct bench_path){
		.send = send_bursts,
		.receive = receive_frames,
		.close = pair_close,
		.flush = pair_reap,
		.has_arrived = shape_has_arrived,
		.set_thorough = shape_set_thorough,
	};
}

int
main(int argc, char **argv)
{
	return bench_main(argc, argv, verbs_open);
}
