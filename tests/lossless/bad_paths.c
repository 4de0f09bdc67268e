/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* A path that is slow or broken does not make a peer that reads count as stalled, or as down. */

#include "faults.h"

#define STALL_MS 100
#define IMPATIENT STALL_AFTER(STALL_MS)
#define RING 32
#define LOSE_ALL_CREDIT "inject=13,device=1,imm=1,every=1"
#define FAIL_ALL_FRAMES FAIL_ONCE ",every=1"

/* A stream that soon fills both its rings, to one of two peers: a sole one is always waited for. */
static struct flow
start_stream(const char *devargs)
{
	const struct port_conf conf = {.nb_rxd = RING, .nb_txd = RING};
	const uint16_t hub = hub_start(devargs, &conf);
	struct flow flow = flow_between(hub, spoke_start(hub, 1, devargs, &conf));

	spoke_start(hub, 1, devargs, NULL);
	flow_run(&flow, RING);
	return flow;
}

static uint64_t read_at, longest_pause;

static void
read_once(struct flow *flow)
{
	const uint64_t before = read_at;

	flow_receive(flow);
	read_at = test_now_ms();
	longest_pause = RTE_MAX(longest_pause, before != 0 ? read_at - before : 0);
}

/* Bursts come far more often than sweeps, as a polling program's do. */
static void
offer_and_read(struct flow *flow, unsigned int ms)
{
	flow->losses = FLAGGED_LOSSES;
	for (const uint64_t end = test_now_ms() + ms; test_now_ms() < end; usleep(20)) {
		flow_send(flow, 32);
		read_once(flow);
	}
}

static void
expect_no_loss(struct flow *flow)
{
	WAIT_FOR((read_once(flow),
		  flow->received == flow->next.seq || port_stats(flow->tx_port).oerrors != 0));
	if (port_stats(flow->tx_port).oerrors != 0 && longest_pause >= STALL_MS - 10)
		test_skip("the machine is so busy that the reader did pause");
	TEST_ASSERT(port_xstat(flow->tx_port, "tx_short_bursts") != 0);
	TEST_ASSERT_EQUAL(port_stats(flow->tx_port).oerrors, 0);
	TEST_ASSERT_EQUAL(flow->delivered, flow->next.seq);
}

/* A heartbeat is due every 250 ms, so another is due whenever the last has completed. */
TEST_CASE(lost_credit_is_mended_though_round_trips_outlast_heartbeats)
{
	struct flow flow = start_stream("pack=0,peer_timeout_ms=1500,stall_timeout_ms=600000");

	sim_fault("latency=130000");
	sim_fault(LOSE_ALL_CREDIT);
	offer_and_read(&flow, 1000);
	expect_no_loss(&flow);
	TEST_ASSERT(port_xstat(flow.rx_port, "credit_tx_errors") != 0);
}

TEST_CASE(round_trips_may_outlast_the_stall_timeout)
{
	struct flow flow = start_stream(IMPATIENT ",pack=0");

	sim_fault("latency=100000");
	sim_fault("inject=13,imm=1,every=7");
	offer_and_read(&flow, 1000);
	expect_no_loss(&flow);
}

/* No send of the sender's own fails, and credit takes several round trips to come. */
TEST_CASE(answers_that_are_slow_and_often_lost_are_no_stall)
{
	struct flow flow = start_stream(STALL_AFTER(200) ",pack=0");

	sim_fault("latency=45000");
	sim_fault(LOSE_ALL_CREDIT);
	sim_fault("inject=13,device=1,imm=0,every=2");
	offer_and_read(&flow, 1500);
	expect_no_loss(&flow);
}

static void
outlast(const char *fault, const char *cure)
{
	struct flow flow = start_stream(IMPATIENT ",pack=0");

	for (int round = 0; round < 2; round++) {
		sim_fault("%s", fault);
		offer_and_read(&flow, 4 * STALL_MS);
		sim_fault("%s", cure);
		offer_and_read(&flow, STALL_MS);
	}
	expect_no_loss(&flow);
}

/* The device has not yet given up, so nothing tells the sender of the partition. */
TEST_CASE(a_partition_in_which_no_send_fails_is_no_stall)
{
	sim_fault("timeout-ms=1000");
	outlast("partition=1", "partition=none");
}

/* The sender's messages arrive and get no reply, as if the peer were paused. */
TEST_CASE(a_partition_of_the_way_back_is_no_stall)
{
	outlast("partition=1,one-way,requests-only", "partition=none");
}

TEST_CASE(sends_that_fail_for_a_while_are_no_stall)
{
	outlast(FAIL_ALL_FRAMES, "inject=none");
}

TEST_CASE(a_send_that_fails_and_then_hangs_is_a_stall)
{
	struct flow flow = start_stream(IMPATIENT ",pack=0");

	queue_hang(1, flow.rx_port, 0);
	sim_fault(FAIL_ONCE);
	WAIT_FOR((offer_and_read(&flow, 1), is_stalled(flow.tx_port, flow.rx_port)));
	TEST_ASSERT_EQUAL(efa_sim_query("status", "injected"), 1);
	sim_fault("rnr=none");
}

/* The peer answers, so it never goes down. */
TEST_CASE(sends_that_never_cease_to_fail_hold_up_the_queue_for_one_peer_timeout)
{
	struct flow flow = start_stream("pack=0,peer_timeout_ms=1000,stall_timeout_ms=100");
	const uint64_t start = test_now_ms();

	sim_fault(FAIL_ALL_FRAMES);
	WAIT_FOR((offer_and_read(&flow, 1), is_stalled(flow.tx_port, flow.rx_port)));
	TEST_ASSERT(test_now_ms() - start >= 950);
	sim_fault("inject=none");
	flow_catch_up(&flow);
	flow_check_accounts(&flow);
}

/* All that a timeout has room for fail, in a session that has long been quiet. */
TEST_CASE(heartbeats_that_fail_are_sent_again_before_the_peer_is_down)
{
	uint16_t a, b;

	pair_start(&a, &b, "peer_timeout_ms=1800", NULL);
	usleep(1500000);
	sim_fault("inject=13,device=1,imm=0,count=5");
	WAIT_FOR((usleep(1000), efa_sim_query("status", "injected") == 5));
	usleep(400000);
	TEST_ASSERT_EQUAL(port_xstat(a, "peer_down_events"), 0);
}

/* Returns how many of its frames were dropped. */
static uint64_t
stop_with_frames_under_way(struct flow *flow)
{
	TEST_ASSERT_EQUAL(flow_send(flow, 8), 8);
	fail_at_deadline();
	TEST_ASSERT_SUCCESS(rte_eth_dev_tx_queue_stop(flow->tx_port, 0));
	return port_xstat(flow->tx_port, "tx_drop_stopped_packets");
}

TEST_CASE(a_stop_waits_for_a_slow_path)
{
	struct flow flow = start_stream(IMPATIENT ",pack=0");

	sim_fault("latency=150000");
	TEST_ASSERT_EQUAL(stop_with_frames_under_way(&flow), 0);
	WAIT_FOR((flow_receive(&flow), flow.received == flow.next.seq));
}

/* With 10 ms between resends, the failures last for half a second. */
TEST_CASE(a_stop_waits_for_sends_that_fail_for_a_while)
{
	struct flow flow = start_stream(IMPATIENT ",pack=0");

	sim_fault(FAIL_ONCE ",count=400");
	TEST_ASSERT_EQUAL(stop_with_frames_under_way(&flow), 0);
	WAIT_FOR((flow_receive(&flow), flow.received == flow.next.seq));
}

TEST_CASE(a_stop_gives_up_on_a_path_that_stays_cut)
{
	struct flow flow = start_stream(IMPATIENT ",pack=0");

	sim_fault("partition=1");
	TEST_ASSERT_EQUAL(stop_with_frames_under_way(&flow), 8);
	sim_fault("partition=none");
}

TEST_CASE(a_stop_gives_up_on_sends_that_never_cease_to_fail)
{
	struct flow flow = start_stream(STALL_AFTER(10) ",pack=0");

	sim_fault("latency=20000");
	sim_fault(FAIL_ALL_FRAMES);
	TEST_ASSERT_EQUAL(stop_with_frames_under_way(&flow), 8);
	sim_fault("inject=none");
}
