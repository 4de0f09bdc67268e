/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Shares and stall clocks: what a peer that reads slowly, or not at all, costs the others. */

#include "feed.h"

#define SMALL_RING 32
/* More messages than a small ring and a Tx ring hold. */
#define OVERFLOW 600
#define BLOCKED_LINE "has taken no frame"

static const struct port_conf small_ring = {.nb_rxd = SMALL_RING};

TEST_CASE(peers_and_queues_that_hang_together_cost_one_timeout)
{
	enum {
		PEERS = 3,
		QUEUES = 4
	};
	const struct port_conf conf = steered_conf(QUEUES, SMALL_RING);
	uint16_t hub = hub_start(STALL_AFTER(1000) ",pack=0", NULL), hung[PEERS];
	struct feed healthy = feed_between(hub, spoke_start(hub, 1, NO_TIMEOUT, NULL));
	struct feed feeds[PEERS * QUEUES];
	uint64_t waited = 0;

	for (int i = 0; i < PEERS; i++)
		hung[i] = spoke_start(hub, 2, NO_TIMEOUT, &conf);
	for (int i = 0; i < PEERS * QUEUES; i++)
		feeds[i] = feed_to_queue(hub, hung[i / QUEUES], i % QUEUES);
	for (int round = 0; round < 100; round++) {
		for (int i = 0; i < PEERS * QUEUES; i++) {
			uint64_t start = test_now_ms();

			feed_send(&feeds[i], 1);
			waited += test_now_ms() - start;
			TEST_ASSERT(waited < 4000, "held up for %" PRIu64 " ms", waited);
		}
		feed_run(&healthy, 1);
	}
	for (int i = 0; i < PEERS; i++)
		WAIT_FOR(is_stalled(hub, hung[i]));
	TEST_ASSERT_EQUAL(healthy.lost, 0);
}

TEST_CASE(a_peer_that_has_long_been_behind_costs_no_wait)
{
	uint16_t hub = hub_start(STALL_AFTER(200) ",pack=0", NULL);
	uint16_t hung = spoke_start(hub, 1, NO_TIMEOUT, NULL);
	struct feed feed = feed_between(hub, hung);

	spoke_start(hub, 2, NO_TIMEOUT, NULL);
	queue_hang(1, hung, 0);
	feed_send(&feed, 1);
	tx_idle(hub, 800);
	for (int i = 0; i < OVERFLOW; i++)
		TEST_ASSERT(feed_offer(&feed), "frame %d was refused", i);
	TEST_ASSERT(port_xstat(hub, "tx_drop_stalled_peer_packets") > 0);
	sim_fault("rnr=none");
}

TEST_CASE(a_stall_takes_its_timeout_and_its_drops_are_flagged)
{
	uint16_t hub = hub_start(STALL_AFTER(300), NULL);
	uint16_t hung = spoke_start(hub, 1, NO_TIMEOUT, &small_ring);
	struct feed feed = feed_between(hub, hung);
	uint64_t start;

	spoke_start(hub, 2, NO_TIMEOUT, NULL);
	start = test_now_ms();
	feed_overflow(&feed, 100);
	/* Less a little for two clocks that round. */
	TEST_ASSERT(test_now_ms() - start >= 280);
	WAIT_FOR(is_stalled(hub, hung));

	feed_resume(&feed);
	WAIT_FOR((feed_poll(&feed), is_up(hub, hung)));
	TEST_ASSERT(feed.lost > 0);
	TEST_ASSERT_EQUAL(port_xstat(hub, "tx_drop_stalled_peer_packets"), feed.lost);
	feed_check_accounts(&feed);
}

TEST_CASE(stall_timeout_has_a_range)
{
	TEST_ASSERT(port_try_open(0, "stall_timeout_ms=10") >= 0);
	TEST_ASSERT(port_try_open(0, "stall_timeout_ms=3600000") >= 0);
	TEST_ASSERT(port_try_open(0, "stall_timeout_ms=9") < 0);
	TEST_ASSERT(port_try_open(0, "stall_timeout_ms=3600001") < 0);
	TEST_ASSERT(port_try_open(0, "stall_timeout_ms=soon") < 0);
}

TEST_CASE(a_hung_peer_of_many_queues_keeps_to_its_share)
{
	enum {
		QUEUES = 64,
		TX_RING = 64
	};
	const struct port_conf conf = steered_conf(QUEUES, SMALL_RING);
	uint16_t hub = hub_start(STALL_AFTER(200) ",slow_peer=drop",
				 &(struct port_conf){.nb_txd = TX_RING});
	struct feed healthy = feed_between(hub, spoke_start(hub, 1, NO_TIMEOUT, NULL));
	uint16_t hung = spoke_start(hub, 2, NO_TIMEOUT, &conf);
	struct rte_mempool *pool = pool_create(255, 256);

	sim_fault("rnr=2");
	for (int i = 0; i < 2 * QUEUES; i++) {
		struct feed feed = feed_to_queue(hub, hung, i % QUEUES);

		feed.flow.pool = pool;
		feed_send(&feed, 1);
		TEST_ASSERT(rte_mempool_in_use_count(pool) <= TX_RING / 2, "it holds %u",
			    rte_mempool_in_use_count(pool));
	}
	feed_run(&healthy, 200);
	TEST_ASSERT_EQUAL(healthy.lost, 0);
	sim_fault("rnr=none");
}

TEST_CASE(a_stream_that_hangs_leaves_its_peers_other_streams_going)
{
	const struct port_conf conf = steered_conf(8, 256);
	uint16_t hub = hub_start(NO_TIMEOUT, NULL), peer = spoke_start(hub, 1, NO_TIMEOUT, &conf);
	struct feed stuck = feed_to_queue(hub, peer, 3), other = feed_to_queue(hub, peer, 5);

	spoke_start(hub, 2, NO_TIMEOUT, NULL);
	queue_hang(1, peer, 3);
	feed_send(&stuck, 1);
	feed_fill(&stuck);
	feed_run(&other, 200);
	sim_fault("rnr=none");
	feed_drain(&stuck);
	TEST_ASSERT_EQUAL(stuck.lost + other.lost, 0);
}

TEST_CASE(slow_peer_drop_waits_for_no_part_of_the_timeout)
{
	uint16_t hub = hub_start(NO_TIMEOUT ",slow_peer=drop", NULL);
	struct feed feed = feed_between(hub, spoke_start(hub, 1, NO_TIMEOUT, &small_ring));

	spoke_start(hub, 2, NO_TIMEOUT, NULL);
	feed_overflow(&feed, 100);
	feed_resume(&feed);
	TEST_ASSERT(feed.lost > 0);
	TEST_ASSERT_EQUAL(port_xstat(hub, "tx_drop_slow_peer_packets"), feed.lost);
	feed_check_accounts(&feed);
}

TEST_CASE(rx_drop_en_drops_for_its_own_queue_only)
{
	const struct port_conf conf = steered_conf(2, SMALL_RING);
	const struct rte_eth_rxconf drop = {.rx_drop_en = 1};
	uint16_t hub = hub_start(NO_TIMEOUT ",pack=0", NULL), peer = port_open(1, NO_TIMEOUT);
	struct feed unread = feed_to_queue(hub, peer, 0), other = feed_to_queue(hub, peer, 1);

	port_introduce(hub, peer);
	port_setup(peer, &conf);
	TEST_ASSERT_SUCCESS(
		rte_eth_rx_queue_setup(peer, 0, SMALL_RING, SOCKET_ID_ANY, &drop, pool_default()));
	TEST_ASSERT_SUCCESS(rte_eth_dev_start(peer));
	WAIT_FOR(port_link_up(hub));
	for (int i = 0; i < OVERFLOW / 4; i++) {
		feed_send(&unread, 4);
		feed_run(&other, 1);
	}
	feed_resume(&unread);
	TEST_ASSERT(unread.lost > 0);

	queue_hang(1, peer, 1);
	feed_fill(&other);
	tx_idle(hub, 50);
	feed_fill(&other);
	sim_fault("rnr=none");
	feed_drain(&other);
	TEST_ASSERT_EQUAL(other.lost, 0);
	TEST_ASSERT_EQUAL(port_xstat(hub, "tx_drop_slow_peer_packets"), unread.lost);
	feed_check_accounts(&unread);
}

TEST_CASE(a_lone_peer_is_waited_for_and_logged_once_an_episode)
{
	uint16_t hub = hub_start(STALL_AFTER(100), NULL);
	uint16_t peer = spoke_start(hub, 1, NO_TIMEOUT, NULL);
	struct feed feed = feed_between(hub, peer);

	for (int episode = 0; episode < 2; episode++) {
		/* The first part of a hang may pass for slowness, which has a line of its own. */
		unsigned int lines = log_count(BLOCKED_LINE);
		unsigned int names = log_count(port_address(peer)) - log_count("has slowed");

		queue_hang(1, peer, 0);
		WAIT_FOR((feed_fill(&feed), usleep(1000), log_count(BLOCKED_LINE) > lines));
		for (int i = 0; i < 40; i++, usleep(10000))
			TEST_ASSERT(!feed_offer(&feed));
		TEST_ASSERT_EQUAL(log_count(BLOCKED_LINE), lines + 1);
		TEST_ASSERT_EQUAL(log_count(port_address(peer)) - log_count("has slowed"),
				  names + 1);
		TEST_ASSERT(is_up(hub, peer));
		sim_fault("rnr=none");
		feed_drain(&feed);
		tx_idle(hub, 300);
	}
	TEST_ASSERT_EQUAL(feed.lost + feed.flagged + port_stats(hub).oerrors, 0);
}

TEST_CASE(peers_that_hang_leave_room_for_one_that_joins)
{
	uint16_t hub = hub_start(NO_TIMEOUT, NULL);
	struct feed first = feed_between(hub, spoke_start(hub, 1, NO_TIMEOUT, NULL));
	struct feed second = feed_between(hub, spoke_start(hub, 1, NO_TIMEOUT, NULL));
	struct feed healthy;

	queue_hang(1, first.flow.rx_port, 0);
	feed_fill(&first);
	queue_hang(1, second.flow.rx_port, 0);
	feed_fill(&second);
	healthy = feed_between(hub, spoke_start(hub, 2, NO_TIMEOUT, NULL));
	feed_run(&healthy, 200);
	TEST_ASSERT_EQUAL(healthy.lost, 0);
	sim_fault("rnr=none");
}
