/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Shares and stall clocks: what a peer that reads slowly, or not at all, costs the others. */

#include "faults.h"

#define SMALL_RING 32
/* More messages than a small ring and a Tx ring hold. */
#define OVERFLOW 600
#define BLOCKED_LINE "has taken no frame"

static const struct port_conf small_ring = {.nb_rxd = SMALL_RING};

/* Sends until so many frames have been dropped. */
static void
overflow(struct flow *flow, unsigned int count)
{
	const uint64_t goal = port_stats(flow->tx_port).oerrors + count;

	flow->losses = FLAGGED_LOSSES;
	for (unsigned int sent = 0; port_stats(flow->tx_port).oerrors < goal; sent += 4) {
		TEST_ASSERT(sent < 1000000, "no frame is dropped");
		flow_send_singly(flow, 4);
	}
}

TEST_CASE(peers_and_queues_that_hang_together_cost_one_timeout)
{
	enum {
		PEERS = 3,
		QUEUES = 4
	};
	const struct port_conf conf = steered_conf(QUEUES, SMALL_RING);
	uint16_t hub = hub_start(STALL_AFTER(1000) ",pack=0", NULL), hung[PEERS];
	struct flow healthy = flow_between(hub, spoke_start(hub, 1, NO_TIMEOUT, NULL));
	struct flow flows[PEERS * QUEUES];
	uint64_t waited = 0;

	for (int i = 0; i < PEERS; i++)
		hung[i] = spoke_start(hub, 2, NO_TIMEOUT, &conf);
	for (int i = 0; i < PEERS * QUEUES; i++)
		flows[i] = flow_to_queue(hub, hung[i / QUEUES], i % QUEUES);
	for (int round = 0; round < 100; round++) {
		for (int i = 0; i < PEERS * QUEUES; i++) {
			uint64_t start = test_now_ms();

			flow_send_singly(&flows[i], 1);
			waited += test_now_ms() - start;
			TEST_ASSERT(waited < 4000, "held up for %" PRIu64 " ms", waited);
		}
		flow_trickle(&healthy, 1);
	}
	for (int i = 0; i < PEERS; i++)
		WAIT_FOR(is_stalled(hub, hung[i]));
}

TEST_CASE(a_peer_that_has_long_been_behind_costs_no_wait)
{
	uint16_t hub = hub_start(STALL_AFTER(200) ",pack=0", NULL);
	uint16_t hung = spoke_start(hub, 1, NO_TIMEOUT, NULL);
	struct flow flow = flow_between(hub, hung);

	spoke_start(hub, 2, NO_TIMEOUT, NULL);
	queue_hang(1, hung, 0);
	flow_send_singly(&flow, 1);
	tx_idle(hub, 800);
	for (int i = 0; i < OVERFLOW; i++)
		TEST_ASSERT(flow_send(&flow, 1), "frame %d was refused", i);
	TEST_ASSERT(port_xstat(hub, "tx_drop_stalled_peer_packets") > 0);
	sim_fault("rnr=none");
}

TEST_CASE(a_stall_takes_its_timeout_and_its_drops_are_flagged)
{
	uint16_t hub = hub_start(STALL_AFTER(300), NULL);
	uint16_t hung = spoke_start(hub, 1, NO_TIMEOUT, &small_ring);
	struct flow flow = flow_between(hub, hung);
	uint64_t start;

	spoke_start(hub, 2, NO_TIMEOUT, NULL);
	start = test_now_ms();
	overflow(&flow, 100);
	/* Less a little for two clocks that round. */
	TEST_ASSERT(test_now_ms() - start >= 280);
	WAIT_FOR(is_stalled(hub, hung));

	flow_catch_up(&flow);
	WAIT_FOR((flow_poll(&flow), is_up(hub, hung)));
	TEST_ASSERT(flow.lost > 0);
	TEST_ASSERT_EQUAL(port_xstat(hub, "tx_drop_stalled_peer_packets"), flow.lost);
	flow_check_accounts(&flow);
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
	struct flow healthy = flow_between(hub, spoke_start(hub, 1, NO_TIMEOUT, NULL));
	uint16_t hung = spoke_start(hub, 2, NO_TIMEOUT, &conf);
	struct rte_mempool *pool = pool_create(255, 256);

	sim_fault("rnr=2");
	for (int i = 0; i < 2 * QUEUES; i++) {
		struct flow flow = flow_to_queue(hub, hung, i % QUEUES);

		flow.pool = pool;
		flow_send_singly(&flow, 1);
		TEST_ASSERT(rte_mempool_in_use_count(pool) <= TX_RING / 2, "it holds %u",
			    rte_mempool_in_use_count(pool));
	}
	flow_trickle(&healthy, 200);
	sim_fault("rnr=none");
}

TEST_CASE(a_stream_that_hangs_leaves_its_peers_other_streams_going)
{
	const struct port_conf conf = steered_conf(8, 256);
	uint16_t hub = hub_start(NO_TIMEOUT, NULL), peer = spoke_start(hub, 1, NO_TIMEOUT, &conf);
	struct flow stuck = flow_to_queue(hub, peer, 3), other = flow_to_queue(hub, peer, 5);

	spoke_start(hub, 2, NO_TIMEOUT, NULL);
	queue_hang(1, peer, 3);
	flow_send_singly(&stuck, 1);
	flow_send_until_short(&stuck);
	flow_trickle(&other, 200);
	sim_fault("rnr=none");
	flow_drain(&stuck);
}

TEST_CASE(slow_peer_drop_waits_for_no_part_of_the_timeout)
{
	uint16_t hub = hub_start(NO_TIMEOUT ",slow_peer=drop", NULL);
	struct flow flow = flow_between(hub, spoke_start(hub, 1, NO_TIMEOUT, &small_ring));

	spoke_start(hub, 2, NO_TIMEOUT, NULL);
	overflow(&flow, 100);
	flow_catch_up(&flow);
	TEST_ASSERT(flow.lost > 0);
	TEST_ASSERT_EQUAL(port_xstat(hub, "tx_drop_slow_peer_packets"), flow.lost);
	flow_check_accounts(&flow);
}

TEST_CASE(rx_drop_en_drops_for_its_own_queue_only)
{
	const struct port_conf conf = steered_conf(2, SMALL_RING);
	const struct rte_eth_rxconf drop = {.rx_drop_en = 1};
	uint16_t hub = hub_start(NO_TIMEOUT ",pack=0", NULL), peer = port_open(1, NO_TIMEOUT);
	struct flow unread = flow_to_queue(hub, peer, 0), other = flow_to_queue(hub, peer, 1);

	port_introduce(hub, peer);
	port_setup(peer, &conf);
	TEST_ASSERT_SUCCESS(
		rte_eth_rx_queue_setup(peer, 0, SMALL_RING, SOCKET_ID_ANY, &drop, pool_default()));
	TEST_ASSERT_SUCCESS(rte_eth_dev_start(peer));
	WAIT_FOR(port_link_up(hub));
	for (int i = 0; i < OVERFLOW / 4; i++) {
		flow_send_singly(&unread, 4);
		flow_trickle(&other, 1);
	}
	unread.losses = FLAGGED_LOSSES;
	flow_catch_up(&unread);
	TEST_ASSERT(unread.lost > 0);

	queue_hang(1, peer, 1);
	flow_send_until_short(&other);
	tx_idle(hub, 50);
	flow_send_until_short(&other);
	sim_fault("rnr=none");
	flow_drain(&other);
	TEST_ASSERT_EQUAL(port_xstat(hub, "tx_drop_slow_peer_packets"), unread.lost);
	flow_check_accounts(&unread);
}

TEST_CASE(a_lone_peer_is_waited_for_and_logged_once_an_episode)
{
	uint16_t hub = hub_start(STALL_AFTER(100), NULL);
	uint16_t peer = spoke_start(hub, 1, NO_TIMEOUT, NULL);
	struct flow flow = flow_between(hub, peer);

	for (int episode = 0; episode < 2; episode++) {
		/* The first part of a hang may pass for slowness, which has a line of its own. */
		unsigned int lines = log_count(BLOCKED_LINE);
		unsigned int names = log_count(port_address(peer)) - log_count("has slowed");

		queue_hang(1, peer, 0);
		WAIT_FOR((flow_send_until_short(&flow), usleep(1000),
			  log_count(BLOCKED_LINE) > lines));
		for (int i = 0; i < 40; i++, usleep(10000))
			TEST_ASSERT(!flow_send(&flow, 1));
		TEST_ASSERT_EQUAL(log_count(BLOCKED_LINE), lines + 1);
		TEST_ASSERT_EQUAL(log_count(port_address(peer)) - log_count("has slowed"),
				  names + 1);
		TEST_ASSERT(is_up(hub, peer));
		sim_fault("rnr=none");
		flow_drain(&flow);
		tx_idle(hub, 300);
	}
	TEST_ASSERT_EQUAL(flow.flagged + port_stats(hub).oerrors, 0);
}

TEST_CASE(peers_that_hang_leave_room_for_one_that_joins)
{
	uint16_t hub = hub_start(NO_TIMEOUT, NULL);
	struct flow first = flow_between(hub, spoke_start(hub, 1, NO_TIMEOUT, NULL));
	struct flow second = flow_between(hub, spoke_start(hub, 1, NO_TIMEOUT, NULL));
	struct flow healthy;

	queue_hang(1, first.rx_port, 0);
	flow_send_until_short(&first);
	queue_hang(1, second.rx_port, 0);
	flow_send_until_short(&second);
	healthy = flow_between(hub, spoke_start(hub, 2, NO_TIMEOUT, NULL));
	flow_trickle(&healthy, 200);
	sim_fault("rnr=none");
}
