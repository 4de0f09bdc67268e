/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The link: who makes it up, how long it is waited for, turning it off, and the hints. */

#include <pthread.h>
#include <unistd.h>

#include "faults.h"

static void
start_with(uint16_t port, uint16_t nb_rxq, uint16_t nb_txq)
{
	TEST_ASSERT_SUCCESS(rte_eth_dev_configure(port, nb_rxq, nb_txq, &(struct rte_eth_conf){0}));
	if (nb_rxq != 0)
		TEST_ASSERT_SUCCESS(
			rte_eth_rx_queue_setup(port, 0, 256, SOCKET_ID_ANY, NULL, pool_default()));
	if (nb_txq != 0)
		TEST_ASSERT_SUCCESS(rte_eth_tx_queue_setup(port, 0, 256, SOCKET_ID_ANY, NULL));
	TEST_ASSERT_SUCCESS(rte_eth_dev_start(port));
}

TEST_CASE(a_peer_that_only_sends_makes_the_link_up)
{
	const uint16_t port = port_open(0, ""), sender = port_open(1, "");
	struct flow flow = flow_between(sender, port);

	port_introduce(port, sender);
	start_with(port, 1, 1);
	TEST_ASSERT(!port_link_up(port));
	start_with(sender, 0, 1);
	WAIT_FOR(port_link_up(port) && port_link_up(sender));
	flow_run(&flow, 100);
	TEST_ASSERT_SUCCESS(rte_eth_dev_stop(sender));
	WAIT_FOR(!port_link_up(port));
}

static void *
start_late(void *port)
{
	usleep(1500 * 1000);
	TEST_ASSERT_SUCCESS(rte_eth_dev_start(*(uint16_t *)port));
	return NULL;
}

TEST_CASE(link_get_waits_for_a_peer_that_starts_late)
{
	uint16_t port = port_open(0, ""), late = port_open(1, "");
	struct rte_eth_link link;
	pthread_t thread;

	port_introduce(port, late);
	port_start(port, NULL);
	port_setup(late, NULL);
	TEST_ASSERT_SUCCESS(pthread_create(&thread, NULL, start_late, &late));
	TEST_ASSERT_SUCCESS(rte_eth_link_get(port, &link));
	TEST_ASSERT_SUCCESS(pthread_join(thread, NULL));
	TEST_ASSERT_EQUAL(link.link_status, RTE_ETH_LINK_UP);
}

TEST_CASE(a_port_with_no_way_to_a_peer_gets_one_hint)
{
	const uint16_t alone = port_open(0, ""), dialling = port_open(0, "peer=127.0.0.1:1");

	port_start(dialling, NULL);
	TEST_ASSERT_EQUAL(log_count("the link stays down"), 0);
	port_start(alone, NULL);
	TEST_ASSERT_SUCCESS(rte_eth_dev_stop(alone));
	TEST_ASSERT_SUCCESS(rte_eth_dev_start(alone));
	TEST_ASSERT_EQUAL(log_count("the link stays down"), 1);
	TEST_ASSERT_EQUAL(log_count(port_address(alone)), 1);
}

static void
check_link_is_off(uint16_t port, uint16_t peer)
{
	const uint64_t no_peer = port_xstat(port, "tx_drop_no_peer_packets");
	const uint64_t stopped = port_xstat(peer, "tx_drop_queue_stopped_packets");
	struct rte_eth_link link;
	struct rte_mbuf *mbuf;

	TEST_ASSERT_SUCCESS(rte_eth_link_get(port, &link));
	TEST_ASSERT_EQUAL(link.link_status, RTE_ETH_LINK_DOWN);
	WAIT_FOR(!port_link_up(peer));
	send_one(port, 0, frame_make(pool_default(), &(struct frame){.dst = port_mac(peer)}));
	send_one(peer, 0, frame_make(pool_default(), &(struct frame){.dst = port_mac(port)}));
	TEST_ASSERT_EQUAL(port_xstat(port, "tx_drop_no_peer_packets"), no_peer + 1);
	TEST_ASSERT_EQUAL(port_xstat(peer, "tx_drop_queue_stopped_packets"), stopped + 1);
	TEST_ASSERT_EQUAL(rte_eth_rx_burst(port, 0, &mbuf, 1), 0);
	TEST_ASSERT_EQUAL(rte_eth_rx_burst(peer, 0, &mbuf, 1), 0);
	TEST_ASSERT(is_up(port, peer) && is_up(peer, port));
}

TEST_CASE(the_link_turns_off_and_on_at_both_ends)
{
	struct flow there, back;
	uint16_t a, b;

	pair_start(&a, &b, "", NULL);
	there = flow_between(a, b);
	back = flow_between(b, a);
	for (int round = 0; round < 4; round++) {
		flow_run(&there, 600);
		flow_run(&back, 600);
		TEST_ASSERT_SUCCESS(rte_eth_dev_set_link_down(a));
		check_link_is_off(a, b);
		if (round % 2 != 0) {
			TEST_ASSERT_SUCCESS(rte_eth_dev_stop(a));
			TEST_ASSERT_SUCCESS(rte_eth_dev_start(a));
			check_link_is_off(a, b);
		}
		TEST_ASSERT_SUCCESS(rte_eth_dev_set_link_up(a));
		TEST_ASSERT_SUCCESS(rte_eth_dev_set_link_up(a));
		WAIT_FOR(port_link_up(a) && port_link_up(b));
	}
	flow_run(&there, 600);
	flow_run(&back, 600);
}

TEST_CASE(a_port_that_only_receives_sees_the_link_turn_off)
{
	const uint16_t port = port_open(0, ""), receiver = port_open(1, "");

	port_introduce(port, receiver);
	start_with(port, 1, 1);
	start_with(receiver, 1, 0);
	WAIT_FOR(port_link_up(receiver));
	TEST_ASSERT_SUCCESS(rte_eth_dev_set_link_down(port));
	WAIT_FOR(!port_link_up(receiver));
}
