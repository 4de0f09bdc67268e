/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* One sender and one receiver: order, back-pressure, and frames that cannot be sent. */

#include <stdlib.h>

#include "faults.h"

#define LARGEST_BURST 4096

TEST_CASE(frames_of_every_length_arrive_in_order)
{
	uint16_t a = port_open(0, ""), b;
	const uint32_t longest = port_info(a).max_frame_size;
	const struct port_conf conf = {.pool = pool_create(2047, longest),
				       .eth.rxmode.mtu = longest - RTE_ETHER_HDR_LEN};
	struct flow flow;

	port_start(a, &conf);
	b = port_join(a, 1, "", &conf);
	flow = flow_between(a, b);
	flow.pool = conf.pool;
	for (uint32_t length = longest; length >= FRAME_MIN_LENGTH; length--) {
		flow.next.length = length;
		WAIT_FOR(flow_send(&flow, 1) == 1 || (flow_receive(&flow), false));
	}
	flow_run(&flow, 0);
	TEST_ASSERT_EQUAL(port_stats(b).ibytes, port_stats(a).obytes);
	TEST_ASSERT_EQUAL(port_xstat(a, "tx_copied_packets"), 0);
}

TEST_CASE(shuffled_frames_come_out_in_order)
{
	uint16_t a, b;

	sim_fault("reorder");
	pair_start(&a, &b, "", NULL);
	run_between(a, b, 20000);
	TEST_ASSERT(port_xstat(b, "rx_reordered_packets") > 0);
	TEST_ASSERT_EQUAL(port_xstat(b, "rx_gap_events"), 0);
}

TEST_CASE(order_0_delivers_on_arrival)
{
	static bool seen[3200];
	unsigned int early = 0;
	struct flow flow;
	uint16_t a, b;

	sim_fault("reorder");
	pair_start(&a, &b, "order=0,pack=0", NULL);
	flow = flow_between(a, b);
	for (uint32_t count = 0; count < RTE_DIM(seen); count++) {
		uint32_t seq;

		WAIT_FOR(flow.next.seq > count ||
			 flow_send(&flow, RTE_DIM(seen) - flow.next.seq) != 0);
		seq = frame_consume(receive_one(b, 0)).seq;
		TEST_ASSERT(seq < RTE_DIM(seen) && !seen[seq], "frame %u", seq);
		seen[seq] = true;
		early += seq > count;
	}
	TEST_ASSERT(early > 0);
	TEST_ASSERT_EQUAL(port_xstat(b, "rx_reordered_packets"), 0);
}

TEST_CASE(a_frame_that_can_never_be_sent_leaves_a_counted_and_flagged_gap)
{
	uint16_t a, b;

	pair_start(&a, &b, "peer_timeout_ms=1000", NULL);
	sim_fault("inject=11,device=0,min-length=1234,max-length=1234");
	for (uint32_t seq = 0; seq < 10; seq++)
		send_frame(a, 0, (struct frame){.seq = seq, .length = seq == 4 ? 1234 : 64});
	for (uint32_t seq = 0; seq < 10; seq += seq == 3 ? 2 : 1) {
		struct rte_mbuf *mbuf = receive_one(b, 0);

		TEST_ASSERT_EQUAL(has_gap_flag(mbuf), seq == 5);
		TEST_ASSERT_EQUAL(frame_consume(mbuf).seq, seq);
	}
	TEST_ASSERT_EQUAL(port_xstat(b, "rx_gap_events"), 1);
	WAIT_FOR(rte_eth_tx_done_cleanup(a, 0, 0) >= 0 && port_stats(a).oerrors == 1);
}

TEST_CASE(bursts_of_any_size)
{
	static const uint16_t sizes[] = {1, 3, 33, 255, 256, 257, LARGEST_BURST};
	static struct rte_mbuf *out[LARGEST_BURST], *in[LARGEST_BURST];
	uint16_t a, b;

	pair_start(&a, &b, "", &(struct port_conf){.nb_rxd = 1024, .nb_txd = 1024});
	TEST_ASSERT_EQUAL(rte_eth_tx_burst(a, 0, out, 0), 0);
	TEST_ASSERT_EQUAL(rte_eth_rx_burst(b, 0, in, 0), 0);
	for (size_t i = 0; i < RTE_DIM(sizes); i++) {
		const uint64_t deadline = test_deadline();
		uint32_t sent = 0, received = 0;

		for (uint32_t seq = 0; seq < sizes[i]; seq++)
			out[seq] = frame_make(pool_default(), &(struct frame){.seq = seq});
		while (received < sizes[i]) {
			uint16_t count;

			sent += rte_eth_tx_burst(a, 0, out + sent, sizes[i] - sent);
			TEST_ASSERT(test_pause(deadline));
			count = rte_eth_rx_burst(b, 0, in, sizes[i]);
			for (uint16_t j = 0; j < count; j++)
				TEST_ASSERT_EQUAL(frame_consume(in[j]).seq, received++);
		}
	}
}

TEST_CASE(a_lone_peer_blocks_the_sender_for_as_long_as_it_takes)
{
	const uint64_t timeout_ms = 700;
	struct flow flow;
	uint64_t until;
	uint16_t a, b;

	pair_start(&a, &b, "peer_timeout_ms=700,pack=0", NULL);
	flow = flow_between(a, b);
	flow_fill(&flow, 256);
	until = test_now_ms() + 2 * timeout_ms;
	while (test_pause(until))
		flow_send(&flow, 1);
	TEST_ASSERT(flow.next.seq <= 256 + 256, "%u", flow.next.seq);
	TEST_ASSERT_EQUAL(port_peer(a, port_address(b)).state, RTE_PMD_EFA_PEER_UP);
	flow_run(&flow, 1000);
	TEST_ASSERT_EQUAL(port_stats(a).oerrors, 0);
}

TEST_CASE(a_device_that_gives_up_on_a_full_ring_loses_nothing)
{
	struct flow flow;
	uint16_t a, b;

	if (!(port_info(port_open(0, "")).caps & RTE_PMD_EFA_CAP_RNR_RETRY)) {
		TEST_ASSERT(port_try_open(0, "rnr_retry=0") < 0);
		TEST_ASSERT(log_count("rnr_retry") > 0);
		return;
	}
	pair_start(&a, &b, "rnr_retry=0,pack=0", NULL);
	flow = flow_between(a, b);
	queue_hang(1, b, 0);
	WAIT_FOR((flow_send(&flow, 32), port_xstat(a, "tx_remote_not_ready_errors") > 100));
	sim_fault("rnr=none");
	flow_run(&flow, 1000);
	TEST_ASSERT_EQUAL(port_stats(a).oerrors, 0);
}

TEST_CASE(frames_with_nowhere_to_go_are_freed_and_counted)
{
	uint16_t port = port_open(0, "");
	struct flow flow = flow_between(port, port);

	port_start(port, NULL);
	flow.pool = pool_create(63, 2048);
	flow.next.dst = unknown_mac;
	for (int i = 0; i < 20; i++)
		TEST_ASSERT_EQUAL(flow_send(&flow, 32), 32);
	TEST_ASSERT(rte_mempool_full(flow.pool));
	TEST_ASSERT_EQUAL(port_stats(port).oerrors, 640);
	TEST_ASSERT_EQUAL(port_stats(port).opackets, 0);
	TEST_ASSERT_EQUAL(port_xstat(port, "tx_drop_no_peer_packets"), 640);
}

TEST_CASE(bad_frames_are_freed_and_counted_and_block_nothing)
{
	struct rte_mempool *pool = pool_create(63, 2048);
	static const uint8_t zeros[16000];
	struct rte_mbuf *burst[9];
	uint16_t a, b;

	pair_start(&a, &b, "", NULL);
	burst[0] = mbuf_from_bytes(pool, zeros, 0);
	burst[1] = frame_make(pool, &(struct frame){.seq = 0});
	burst[2] = mbuf_from_bytes(pool, zeros, RTE_ETHER_HDR_LEN - 1);
	burst[3] = mbuf_from_bytes(pool, zeros, RTE_ETHER_MTU + RTE_ETHER_HDR_LEN + 9);
	burst[4] = frame_make(pool, &(struct frame){.seq = 1});
	burst[5] = mbuf_from_bytes(pool, zeros, sizeof(zeros));
	burst[6] = mbuf_from_bytes(pool, zeros, 64);
	TEST_ASSERT_SUCCESS(rte_pktmbuf_chain(burst[6], mbuf_from_bytes(pool, zeros, 64)));
	burst[6]->pkt_len = 1000;
	burst[7] = frame_make(pool, &(struct frame){.seq = 2});
	burst[8] = mbuf_from_bytes(pool, zeros, 1);

	TEST_ASSERT_EQUAL(rte_eth_tx_burst(a, 0, burst, RTE_DIM(burst)), RTE_DIM(burst));
	for (uint32_t seq = 0; seq < 3; seq++)
		TEST_ASSERT_EQUAL(frame_consume(receive_one(b, 0)).seq, seq);
	wait_tx_done(a, pool);
	TEST_ASSERT_EQUAL(port_stats(a).opackets, 3);
	TEST_ASSERT_EQUAL(port_stats(a).oerrors, 6);
	TEST_ASSERT_EQUAL(port_xstat(a, "tx_drop_too_long_packets"), 2);
	TEST_ASSERT_EQUAL(port_xstat(a, "tx_drop_malformed_packets"), 4);
	/* A frame that is too long had a stream, and a malformed one had none. */
	TEST_ASSERT_EQUAL(port_xstat(b, "rx_gap_events"), 2);
}

TEST_CASE(tx_done_cleanup_counts_frames_and_keeps_its_limit)
{
	struct flow flow;
	uint16_t a, b;
	int freed = 0;

	pair_start(&a, &b, "pack=0", NULL);
	flow = flow_between(a, b);
	flow.pool = pool_create(63, 64);
	flow.next.length = 100;
	TEST_ASSERT_EQUAL(flow_send(&flow, 10), 10);
	WAIT_FOR(flow_receive(&flow) == 0 && flow.received == 10);

	while (freed < 10) {
		int count;

		TEST_ASSERT_EQUAL(rte_mempool_in_use_count(flow.pool), 2 * (10 - freed));
		WAIT_FOR((count = rte_eth_tx_done_cleanup(a, 0, 3)) != 0);
		TEST_ASSERT(count > 0 && count <= 3, "%d", count);
		freed += count;
	}
	TEST_ASSERT(rte_mempool_full(flow.pool));
	TEST_ASSERT_EQUAL(rte_eth_tx_done_cleanup(a, 0, 0), 0);
}

TEST_CASE(an_empty_pool_delays_frames_and_loses_none)
{
	const struct port_conf conf = {.nb_rxd = 64, .pool = pool_create(255, 2048)};
	uint16_t a = port_open(0, ""), b;
	struct rte_mbuf *held[255];
	unsigned int count = 0;
	struct flow flow;

	port_start(a, NULL);
	b = port_join(a, 1, "", &conf);
	flow = flow_between(a, b);
	while (rte_mempool_avail_count(conf.pool) > 64 || port_stats(b).rx_nombuf == 0) {
		WAIT_FOR(flow_send(&flow, 1) == 1);
		held[count++] = receive_one(b, 0);
		TEST_ASSERT(count < RTE_DIM(held));
	}
	flow_fill(&flow, 0);
	for (unsigned int i = 0; i < count; i++)
		TEST_ASSERT_EQUAL(frame_consume(held[i]).seq, flow.received++);
	flow_run(&flow, 1000);
}

TEST_CASE(slow_peer_drop_spares_a_healthy_peer_under_reorder)
{
	struct flow flow;
	uint16_t a, b;

	sim_fault("reorder");
	pair_start(&a, &b, "slow_peer=drop,peer_timeout_ms=600000", NULL);
	flow = flow_between(a, b);
	while (flow.received < 20000) {
		WAIT_FOR(flow_send(&flow, 32) + flow_receive(&flow) != 0);
		TEST_ASSERT_EQUAL(port_stats(a).oerrors, 0);
	}
}
