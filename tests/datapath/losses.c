/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* A lost frame holds up no later one, and is flagged and counted whatever happens in between. */

#include "faults.h"

static struct flow
running_flow(const char *devargs)
{
	struct flow flow;
	uint16_t a, b;

	pair_start(&a, &b, devargs, NULL);
	flow = flow_with_losses(flow_between(a, b), FLAGGED_LOSSES);
	flow_trickle(&flow, 4);
	return flow;
}

static void
wait_failed(struct flow *flow, uint64_t count)
{
	WAIT_FOR((tx_idle(flow->tx_port, 1), port_stats(flow->tx_port).oerrors >= count));
}

static void
check_lost(struct flow *flow, uint32_t count)
{
	TEST_ASSERT_EQUAL(flow->lost, count);
	flow_check_accounts(flow);
}

TEST_CASE(a_failed_send_goes_again_and_loses_nothing)
{
	struct flow flow = running_flow(NO_TIMEOUT);

	sim_fault(FAIL_ONCE ",every=3");
	flow_trickle(&flow, 100);
	TEST_ASSERT(port_xstat(flow.tx_port, "tx_resent_messages") >= 30);
	TEST_ASSERT_EQUAL(port_stats(flow.tx_port).oerrors, 0);
	check_lost(&flow, 0);
}

TEST_CASE(a_send_that_fails_for_good_holds_up_no_later_frame)
{
	struct flow flow = running_flow(NO_TIMEOUT);

	for (uint32_t round = 1; round <= 3; round++) {
		sim_fault(FAIL_FOR_GOOD);
		flow_send_singly(&flow, 1);
		WAIT_FOR(efa_sim_query("status", "injected") == round);
		flow_trickle(&flow, 1);
		check_lost(&flow, round);
	}
}

TEST_CASE(failed_sends_at_the_end_flag_the_frame_that_comes_much_later)
{
	struct flow flow = running_flow(NO_TIMEOUT);

	sim_fault(FAIL_FOR_GOOD ",count=20");
	flow_send_singly(&flow, 20);
	wait_failed(&flow, 20);
	for (int i = 0; i < 10; i++, usleep(10000))
		flow_poll(&flow);
	flow_trickle(&flow, 8);
	check_lost(&flow, 20);
	TEST_ASSERT_EQUAL(flow.flagged, 1);
}

TEST_CASE(news_of_failures_skips_no_frame_that_is_still_unread)
{
	struct flow flow = running_flow(NO_TIMEOUT ",pack=0");

	sim_fault(FAIL_FOR_GOOD ",every=5");
	flow_send_singly(&flow, 100);
	wait_failed(&flow, 20);
	sim_fault("inject=none");
	tx_idle(flow.tx_port, 100);
	flow_trickle(&flow, 1);
	check_lost(&flow, 20);
}

TEST_CASE(a_failed_send_is_flagged_across_a_tx_restart)
{
	struct flow flow = running_flow(NO_TIMEOUT);

	sim_fault(FAIL_FOR_GOOD);
	flow_send_singly(&flow, 1);
	TEST_ASSERT_SUCCESS(rte_eth_dev_tx_queue_stop(flow.tx_port, 0));
	TEST_ASSERT_SUCCESS(rte_eth_dev_tx_queue_start(flow.tx_port, 0));
	WAIT_FOR(port_link_up(flow.tx_port));
	flow_trickle(&flow, 8);
	check_lost(&flow, 1);
}

static void
restart_rx(const struct flow *flow)
{
	TEST_ASSERT_SUCCESS(rte_eth_dev_rx_queue_start(flow->rx_port, 0));
	WAIT_FOR(port_link_up(flow->tx_port));
}

static void
stop_rx(const struct flow *flow)
{
	TEST_ASSERT_SUCCESS(rte_eth_dev_rx_queue_stop(flow->rx_port, 0));
	WAIT_FOR(!port_link_up(flow->tx_port));
}

TEST_CASE(restarts_that_lose_nothing_flag_nothing)
{
	struct flow flow = running_flow(NO_TIMEOUT);

	TEST_ASSERT_SUCCESS(rte_eth_dev_tx_queue_stop(flow.tx_port, 0));
	TEST_ASSERT_SUCCESS(rte_eth_dev_tx_queue_start(flow.tx_port, 0));
	WAIT_FOR(port_link_up(flow.tx_port));
	flow.pool = pool_create(63, 256);
	flow_trickle(&flow, 8);
	wait_tx_done(flow.tx_port, flow.pool);
	stop_rx(&flow);
	restart_rx(&flow);
	flow_trickle(&flow, 8);
	check_lost(&flow, 0);
}

TEST_CASE(frames_unread_at_an_rx_stop_are_flagged)
{
	struct flow flow = running_flow(NO_TIMEOUT);

	flow.pool = pool_create(63, 256);
	flow_send_singly(&flow, 10);
	wait_tx_done(flow.tx_port, flow.pool);
	stop_rx(&flow);
	restart_rx(&flow);
	flow_trickle(&flow, 8);
	TEST_ASSERT_EQUAL(flow.lost, 10);
	TEST_ASSERT_EQUAL(flow.flagged, 1);
	TEST_ASSERT_EQUAL(port_xstat(flow.rx_port, "rx_drop_stopped_packets"), 10);
	TEST_ASSERT_EQUAL(port_xstat(flow.rx_port, "rx_gap_events"), 1);
}

/* Their sends fail only after frames have gone to the new queue. */
TEST_CASE(frames_in_flight_at_an_rx_stop_flag_the_next_frame)
{
	struct flow flow = running_flow(NO_TIMEOUT);
	char address[RTE_PMD_EFA_ADDR_SIZE];

	TEST_ASSERT_SUCCESS(rte_pmd_efa_rx_queue_address(flow.rx_port, 0, address));
	sim_fault("inject=13,imm=1,count=10,delivered,late=1000000,to=1,to-qpn=%u",
		  address_qpn(address));
	flow_send_singly(&flow, 10);
	tx_idle(flow.tx_port, 20);
	stop_rx(&flow);
	restart_rx(&flow);
	flow_trickle(&flow, 8);
	wait_failed(&flow, 10);
	flow_trickle(&flow, 8);
	TEST_ASSERT_EQUAL(flow.flagged, 1);
	check_lost(&flow, 10);
}

TEST_CASE(frames_for_a_stopped_rx_queue_are_flagged)
{
	struct flow flow = running_flow(NO_TIMEOUT);

	stop_rx(&flow);
	flow_send_singly(&flow, 10);
	restart_rx(&flow);
	flow_trickle(&flow, 8);
	check_lost(&flow, 10);
}

TEST_CASE(a_short_partition_loses_nothing)
{
	struct flow flow = running_flow(NO_TIMEOUT);

	sim_fault("timeout-ms=5");
	sim_fault("partition=0,to=1");
	flow_send_singly(&flow, 10);
	WAIT_FOR(port_xstat(flow.tx_port, "tx_resent_messages") >= 20);
	sim_fault("partition=none");
	flow_trickle(&flow, 1);
	check_lost(&flow, 0);
}

TEST_CASE(losses_in_a_partition_that_parts_the_peers_are_flagged)
{
	struct flow flow = running_flow("peer_timeout_ms=1000");
	uint16_t a = flow.tx_port, b = flow.rx_port;

	sim_fault("timeout-ms=5");
	sim_fault("partition=0,to=1");
	flow_send_singly(&flow, 10);
	WAIT_FOR((tx_idle(a, 1), !is_up(a, b) && !is_up(b, a)));
	wait_failed(&flow, 10);
	flow_send_singly(&flow, 5);
	sim_fault("timeout-ms=200");
	sim_fault("partition=none");
	wait_met(a, b);
	WAIT_FOR(port_link_up(a));
	flow_trickle(&flow, 8);
	check_lost(&flow, 15);
}

TEST_CASE(the_flag_passes_over_frames_that_the_filter_drops)
{
	struct flow flow = running_flow("");

	TEST_ASSERT_SUCCESS(rte_eth_promiscuous_disable(flow.rx_port));
	sim_fault(FAIL_FOR_GOOD);
	flow_send_singly(&flow, 1);
	WAIT_FOR(efa_sim_query("status", "injected") == 1);
	for (int i = 0; i < 3; i++)
		send_frame(flow.tx_port, 0, (struct frame){.dst = unknown_mac});
	flow_trickle(&flow, 8);
	TEST_ASSERT_EQUAL(port_xstat(flow.rx_port, "rx_drop_filtered_packets"), 3);
	check_lost(&flow, 1);
}

/* Only the end of their stream frees frames behind a loss that the sender never saw. */
TEST_CASE(an_ended_stream_lets_its_frames_go_while_others_keep_restarting)
{
	struct flow flow = running_flow(NO_TIMEOUT);
	uint16_t restless = port_join(flow.rx_port, 2, NO_TIMEOUT, NULL);
	const uint64_t deadline = test_deadline();

	sim_fault(LOSE_SILENTLY);
	flow_send_singly(&flow, 1);
	WAIT_FOR(efa_sim_query("status", "injected") == 1);
	flow_send_singly(&flow, 5);
	TEST_ASSERT_SUCCESS(rte_eth_dev_tx_queue_stop(flow.tx_port, 0));
	while (flow.received != flow.next.seq) {
		TEST_ASSERT(test_pause(deadline), "the frames are still held");
		TEST_ASSERT_SUCCESS(rte_eth_dev_tx_queue_stop(restless, 0));
		TEST_ASSERT_SUCCESS(rte_eth_dev_tx_queue_start(restless, 0));
		usleep(10000);
		flow_poll(&flow);
	}
	TEST_ASSERT_EQUAL(flow.lost, 1);
	TEST_ASSERT_EQUAL(port_xstat(flow.rx_port, "rx_gap_events"), 1);
}
