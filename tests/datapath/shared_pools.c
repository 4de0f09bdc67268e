/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Frames that wait behind a gap leave buffers for all else that draws on their pool. */

#include "faults.h"

/* One frame fails again and again, so that those behind it are held until the sender is full. */
static void
hold_frames(struct flow *flow, struct flow *bystander, const struct rte_mempool *pool)
{
	const unsigned int nb_spare = (flow_trickle(flow, 4), rte_mempool_avail_count(pool));

	sim_fault("inject=13,device=0,imm=1,min-length=777,max-length=777,count=1000000");
	flow->next.length = 777;
	flow_send_singly(flow, 1);
	flow->next.length = 64;
	for (int i = 0; i < 1000; i++) {
		flow_send(flow, 1);
		flow_poll(flow);
		if (bystander != NULL && i % 8 == 0)
			flow_trickle(bystander, 1);
		TEST_ASSERT(rte_mempool_avail_count(pool) + 4 >= nb_spare, "after %d frames", i);
	}
	WAIT_FOR((flow_poll(flow), port_xstat(flow->rx_port, "rx_reordered_packets") >= 50));
	sim_fault("inject=none");
	flow_drain(flow);
	TEST_ASSERT_EQUAL(port_stats(flow->rx_port).rx_nombuf, 0);
}

TEST_CASE(held_frames_spare_a_pool_that_queues_share)
{
	const struct port_conf conf = {.nb_rxq = 4, .pool = pool_create(4 * 256 + 126, 2048)};
	uint16_t sender = hub_start(NO_TIMEOUT, NULL);
	struct flow flow = flow_between(sender, spoke_start(sender, 1, NO_TIMEOUT, &conf));

	hold_frames(&flow, NULL, conf.pool);
}

TEST_CASE(held_frames_spare_a_pool_that_a_later_port_shares)
{
	struct port_conf conf = {.pool = pool_create(2047, 2048)};
	uint16_t sender = hub_start(NO_TIMEOUT, NULL);
	struct flow flow = flow_between(sender, spoke_start(sender, 1, NO_TIMEOUT, &conf));
	uint16_t other = port_open(2, NO_TIMEOUT);
	struct flow bystander;

	/* This leaves 255 buffers of the 1791 that the first port saw free. */
	conf.nb_rxq = 6;
	port_start(other, NULL);
	bystander = flow_between(other, spoke_start(other, 3, NO_TIMEOUT, &conf));
	hold_frames(&flow, &bystander, conf.pool);
	TEST_ASSERT_EQUAL(port_stats(bystander.rx_port).rx_nombuf, 0);
}
