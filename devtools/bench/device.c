/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * The simulator serves all queue pairs in turn on one thread. So once a marker of our own has made
 * N trips through it, it has made N - 1 whole passes since the wait began.
 */

#include "device.h"
#include "bench.h"
#include "srd.h"

/* A CPU that has slept comes back cold, so sleep only if the simulator does not get to run. */
#define SPIN_POLLS 20000

static struct srd_device device;
static struct srd_queue marker;

void
device_open(void)
{
	srd_device_open(&device, 64);
	srd_queue_create(&marker, &device, false);
}

static void
await_completion(struct ibv_cq_ex *cq)
{
	unsigned int steps = 0;
	struct ibv_wc wc;
	int count;

	for (int polls = 0; (count = ibv_poll_cq(ibv_cq_ex_to_cq(cq), 1, &wc)) == 0; polls++)
		if (polls >= SPIN_POLLS)
			bench_pause(&steps, "the device");
	BENCH_REQUIRE(count == 1 && wc.status == IBV_WC_SUCCESS);
}

void
device_wait(unsigned int trips)
{
	struct ibv_sge sge = {(uintptr_t)device.memory, 1, device.mr->lkey};
	struct ibv_recv_wr wr = {.sg_list = &sge, .num_sge = 1}, *bad;

	for (unsigned int i = 0; i < trips; i++) {
		BENCH_REQUIRE(ibv_post_recv(marker.qp, &wr, &bad) == 0);
		ibv_wr_start(marker.qpx);
		marker.qpx->wr_flags = IBV_SEND_SIGNALED;
		ibv_wr_send(marker.qpx);
		ibv_wr_set_sge(marker.qpx, sge.lkey, sge.addr, sge.length);
		ibv_wr_set_ud_addr(marker.qpx, device.ah, marker.qp->qp_num, SRD_QKEY);
		BENCH_REQUIRE(ibv_wr_complete(marker.qpx) == 0);
		await_completion(marker.recv_cq);
		await_completion(marker.send_cq);
	}
}

void
device_close(void)
{
	srd_queue_destroy(&marker);
	srd_device_close(&device);
}
