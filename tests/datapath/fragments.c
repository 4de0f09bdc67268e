/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Frames that are larger than the device's message, and go as fragments. */

#include "faults.h"

#define LONGEST (9216 + RTE_ETHER_HDR_LEN)

static uint16_t a, b;

static struct port_conf
jumbo_conf(uint16_t mtu, bool scatter)
{
	return (struct port_conf){
		.pool = scatter ? pool_create(2047, 2048) :
				  pool_create(511, mtu + RTE_ETHER_HDR_LEN),
		.eth.rxmode = {.mtu = mtu, .offloads = scatter ? RTE_ETH_RX_OFFLOAD_SCATTER : 0},
		.eth.txmode.offloads = RTE_ETH_TX_OFFLOAD_MULTI_SEGS,
	};
}

static struct flow
start_flow(const char *devargs, const struct port_conf *conf)
{
	struct flow flow;

	a = hub_start(devargs, NULL);
	b = port_join(a, 1, devargs, conf);
	flow = flow_between(a, b);
	flow.pool = pool_create(511, LONGEST + 16);
	flow.next.length = conf->eth.rxmode.mtu + RTE_ETHER_HDR_LEN;
	return flow;
}

static uint64_t
orphans(void)
{
	return port_xstat(b, "rx_drop_orphan_packets");
}

/* Sends one frame, of which the device fails the messages that these options choose. */
static void
lose_frame(struct flow *flow, const char *options)
{
	sim_fault(FAIL_FOR_GOOD ",%s", options);
	WAIT_FOR(flow_send(flow, 1) == 1);
	wait_tx_done(a, flow->pool);
}

static void
run_jumbo_frames(const char *devargs, uint16_t mtu, bool scatter)
{
	const struct port_conf conf = jumbo_conf(mtu, scatter);
	struct flow flow = start_flow(devargs, &conf);
	const uint32_t longest = flow.next.length, message = port_info(a).max_frame_size;

	flow_run(&flow, 300);
	WAIT_FOR(port_xstat(a, "tx_messages") - port_xstat(a, "tx_note_messages") == 600);
	TEST_ASSERT_EQUAL(port_xstat(b, "rx_messages") - port_xstat(b, "rx_note_messages"), 600);
	TEST_ASSERT_EQUAL(port_xstat(a, "tx_copied_packets"), 0);
	for (flow.next.length = message - 8; flow.next.length <= longest; flow.next.length++)
		WAIT_FOR(flow_send(&flow, 1) == 1 || (flow_receive(&flow), false));
	/* Packs, and then chains, on the same stream. */
	flow.next.length = 64;
	flow_run(&flow, 100);
	flow.next.length = longest;
	flow.pool = pool_default();
	flow_run(&flow, 100);
	TEST_ASSERT_EQUAL(port_stats(a).opackets, flow.received);
	TEST_ASSERT_EQUAL(port_stats(b).ipackets, flow.received);
	TEST_ASSERT_EQUAL(port_stats(b).ibytes, port_stats(a).obytes);
	TEST_ASSERT(!frame_passes(a, b, (struct frame){.length = longest + 9}));
	TEST_ASSERT_EQUAL(port_xstat(a, "tx_drop_too_long_packets"), 1);
	port_close(a);
	port_close(b);
}

TEST_CASE(jumbo_frames_arrive_in_one_mbuf)
{
	run_jumbo_frames("", 9000, false);
	run_jumbo_frames("pack=0", 9001, false);
	run_jumbo_frames("pack=1", 9216, false);
}

TEST_CASE(jumbo_frames_arrive_scattered_over_default_mbufs)
{
	run_jumbo_frames("pack=0", 9000, true);
	run_jumbo_frames("pack=1", 9001, true);
	run_jumbo_frames("", 9216, true);
}

TEST_CASE(mbufs_hold_a_message_but_not_a_frame)
{
	struct port_conf conf = jumbo_conf(9216, true);
	struct flow flow;

	conf.pool = pool_create(511, 9088);
	flow = start_flow("", &conf);
	flow_run(&flow, 300);
}

TEST_CASE(a_pool_with_no_mbufs_for_a_chain_is_refused)
{
	struct port_conf conf = jumbo_conf(9000, true);
	const uint16_t port = port_open(0, "");

	conf.pool = pool_create(32, 2048);
	port_setup(port, &conf);
	TEST_ASSERT_EQUAL(rte_eth_dev_start(port), -ENOMEM);
	TEST_ASSERT_EQUAL(log_count("use a larger pool"), 1);
}

static void
run_unordered(uint16_t nb_rxd)
{
	struct port_conf conf = jumbo_conf(9001, true);
	static bool seen[1024];
	struct flow flow;

	sim_fault("reorder");
	conf.nb_rxd = nb_rxd;
	flow = start_flow(NO_TIMEOUT ",order=0", &conf);
	for (uint32_t count = 0; count < RTE_DIM(seen); count++) {
		struct rte_mbuf *mbuf;
		struct frame frame;

		WAIT_FOR(flow.next.seq > count ||
			 flow_send(&flow, RTE_DIM(seen) - flow.next.seq) != 0);
		WAIT_FOR(rte_eth_rx_burst(b, 0, &mbuf, 1) == 1 ||
			 (TEST_ASSERT_EQUAL(orphans(), 0), false));
		frame = frame_consume(mbuf);
		TEST_ASSERT_EQUAL(frame.length, flow.next.length);
		TEST_ASSERT(frame.seq < RTE_DIM(seen) && !seen[frame.seq], "frame %u", frame.seq);
		seen[frame.seq] = true;
	}
	TEST_ASSERT_EQUAL(orphans(), 0);
}

TEST_CASE(order_0_still_joins_the_fragments)
{
	run_unordered(1024);
}

TEST_CASE(order_0_joins_the_fragments_on_a_small_ring)
{
	run_unordered(256);
}

/* Each fragment is lost in turn, and the next frame must not be joined to what is left. */
static void
lose_fragments(const char *devargs, bool is_ordered)
{
	static const char *const losses[] = {"skip=0", "skip=1"};
	const struct port_conf conf = jumbo_conf(9216, true);
	struct flow flow = flow_with_losses(start_flow(devargs, &conf), ANY_LOSSES);

	for (uint32_t lost = 1; lost <= RTE_DIM(losses); lost++) {
		lose_frame(&flow, losses[lost - 1]);
		TEST_ASSERT_EQUAL(flow_send(&flow, 1), 1);
		WAIT_FOR((tx_idle(a, 1), flow_receive(&flow) != 0));
		TEST_ASSERT_EQUAL(flow.delivered, lost);
		TEST_ASSERT_EQUAL(flow.received, 2 * lost);
		TEST_ASSERT_EQUAL(flow.flagged, is_ordered ? lost : 0);
		/* The end that gives the frame up counts it. */
		TEST_ASSERT_EQUAL(port_stats(a).oerrors + orphans(), lost);
		TEST_ASSERT_EQUAL(port_xstat(b, "rx_gap_packets"), port_stats(a).oerrors);
	}
}

TEST_CASE(a_lost_fragment_is_one_lost_frame)
{
	lose_fragments("peer_timeout_ms=1000", true);
}

TEST_CASE(a_lost_fragment_is_one_lost_frame_under_order_0)
{
	lose_fragments("peer_timeout_ms=1000,order=0", false);
}

TEST_CASE(two_lost_fragments_are_one_lost_frame)
{
	const struct port_conf conf = jumbo_conf(9216, true);
	struct flow flow = flow_with_losses(start_flow(NO_TIMEOUT, &conf), ANY_LOSSES);

	lose_frame(&flow, "count=2");
	TEST_ASSERT_EQUAL(port_stats(a).oerrors, 1);
	TEST_ASSERT_EQUAL(flow_send(&flow, 1), 1);
	WAIT_FOR((tx_idle(a, 1), flow_receive(&flow) != 0));
	TEST_ASSERT_EQUAL(flow.flagged, 1);
	TEST_ASSERT_EQUAL(orphans(), 0);
	TEST_ASSERT_EQUAL(port_xstat(b, "rx_gap_packets"), 1);
}

TEST_CASE(frames_of_many_fragments_survive_failures_and_reordering)
{
	/* A queue that takes no packs has no overflow buffers, as long as its MTU needs none. */
	const struct port_conf conf = {
		.nb_rxd = 32, .pool = pool_create(127, 1600), .eth.rxmode.mtu = 1500};
	struct flow flow = start_flow("pack=0", &conf);

	TEST_ASSERT_SUCCESS(rte_eth_dev_set_mtu(b, 9216));
	WAIT_FOR(port_peer(a, port_address(b)).max_frame_size == LONGEST);
	sim_fault("reorder");
	sim_fault(FAIL_ONCE ",one-in=20");
	for (flow.next.length = 1595; flow.next.length <= LONGEST; flow.next.length += 229)
		flow_run(&flow, 5);
	TEST_ASSERT(port_xstat(b, "rx_messages") > 3 * flow.received);
	TEST_ASSERT_EQUAL(port_stats(a).oerrors + port_stats(b).ierrors, 0);
}
