/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Frames that wait behind a gap leave buffers for all else that draws on their pool. */

#include "feed.h"

/* The sender never learns of this loss, so the frames behind it are held for as long as may be. */
static void
hold_frames(struct feed *feed, struct feed *bystander, const struct rte_mempool *pool)
{
	feed_run(feed, 4);
	sim_fault("inject=0,device=0,imm=1");
	feed_send(feed, 1);
	WAIT_FOR(efa_sim_query("status", "injected") == 1);
	for (int i = 0; i < 1000; i++) {
		WAIT_FOR((feed_poll(feed), feed_offer(feed)));
		if (bystander != NULL && i % 8 == 0)
			feed_run(bystander, 1);
		TEST_ASSERT(!rte_mempool_empty(pool), "after %d frames", i);
	}
	feed_drain(feed);
	TEST_ASSERT_EQUAL(feed->lost, 1);
	feed_check_accounts(feed);
	TEST_ASSERT_EQUAL(port_stats(feed->flow.rx_port).rx_nombuf, 0);
}

TEST_CASE(held_frames_spare_a_pool_that_queues_share)
{
	const struct port_conf conf = {.nb_rxq = 4, .pool = pool_create(4 * 256 + 126, 2048)};
	uint16_t sender = hub_start(NO_TIMEOUT, NULL);
	struct feed feed = feed_between(sender, spoke_start(sender, 1, NO_TIMEOUT, &conf));

	hold_frames(&feed, NULL, conf.pool);
}

TEST_CASE(held_frames_spare_a_pool_that_a_later_port_shares)
{
	struct port_conf conf = {.pool = pool_create(2047, 2048)};
	uint16_t sender = hub_start(NO_TIMEOUT, NULL);
	struct feed feed = feed_between(sender, spoke_start(sender, 1, NO_TIMEOUT, &conf));
	uint16_t other = port_open(2, NO_TIMEOUT);
	struct feed bystander;

	/* This leaves 255 buffers of the 1791 that the first port saw free. */
	conf.nb_rxq = 6;
	port_start(other, NULL);
	bystander = feed_between(other, spoke_start(other, 3, NO_TIMEOUT, &conf));
	hold_frames(&feed, &bystander, conf.pool);
	TEST_ASSERT_EQUAL(bystander.lost + port_stats(bystander.flow.rx_port).rx_nombuf, 0);
}
