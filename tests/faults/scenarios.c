/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Awkward traffic. */

#include <stdio.h>

#include "faults.h"

#define BURST 32

/* Arguments: senders, frames from each. The senders are in other processes. */
TEST_CASE(incast_receiver)
{
	const struct port_conf conf = {.nb_rxd = 128, .pool = pool_create(255, 2048)};
	unsigned long senders = strtoul(test_args[0], NULL, 10);
	unsigned long frames = strtoul(test_args[1], NULL, 10);
	uint32_t next[64] = {0};
	uint16_t port = port_open(0, "mac=02:00:00:00:00:01");

	port_start(port, &conf);
	printf("address %s\n", port_address(port));
	for (unsigned long received = 0; received < senders * frames; received++) {
		struct frame frame = frame_consume(receive_one(port, 0));

		TEST_ASSERT(frame.flow < senders && senders <= RTE_DIM(next));
		TEST_ASSERT_EQUAL(frame.seq, next[frame.flow]++);
	}
	TEST_ASSERT(port_xstat(port, "rx_reordered_packets") > 0);
	TEST_ASSERT_EQUAL(port_xstat(port, "rx_gap_events"), 0);
	TEST_ASSERT_EQUAL(port_stats(port).ierrors, 0);
}

/* Sends back what it receives, and reads no more until that is taken. */
struct forwarder {
	uint16_t port;
	struct rte_mbuf *held[BURST];
	uint16_t first, count;
	uint64_t forwarded;
};

static unsigned int
forward(struct forwarder *f)
{
	uint16_t taken;

	if (f->first == f->count) {
		f->first = 0;
		f->count = rte_eth_rx_burst(f->port, 0, f->held, BURST);
	}
	taken = rte_eth_tx_burst(f->port, 0, f->held + f->first, f->count - f->first);
	f->first += taken;
	f->forwarded += taken;
	return taken;
}

/* Takes one frame out of the loop, if there is one. */
static unsigned int
absorb(struct forwarder *f, bool *seen)
{
	struct rte_mbuf *mbuf;
	struct frame frame;

	rte_eth_tx_burst(f->port, 0, NULL, 0);
	if (f->first != f->count)
		mbuf = f->held[f->first++];
	else if (rte_eth_rx_burst(f->port, 0, &mbuf, 1) == 0)
		return 0;
	frame = frame_consume(mbuf);
	TEST_ASSERT(!seen[frame.seq], "frame %u exists twice", frame.seq);
	seen[frame.seq] = true;
	return 1;
}

TEST_CASE(forwarders_push_back_on_each_other)
{
	const struct port_conf conf = {.nb_rxd = 64, .nb_txd = 64};
	struct forwarder left = {0}, right = {0};
	unsigned int absorbed = 0;
	bool seen[1024] = {0};
	struct flow flow;
	uint64_t moved_ms;

	sim_fault("reorder");
	pair_start(&left.port, &right.port, SHORT_TIMEOUT ",stall_timeout_ms=600000,pack=0", &conf);
	flow = flow_between(left.port, right.port);
	flow.next.dst = broadcast_mac;

	/* Add frames until the loop has been jammed for longer than a peer may be silent. */
	for (moved_ms = test_now_ms(); test_now_ms() < moved_ms + 2 * SHORT_TIMEOUT_MS;) {
		if (flow_send(&flow, 8) + forward(&left) + forward(&right) != 0)
			moved_ms = test_now_ms();
		TEST_ASSERT(flow.next.seq < RTE_DIM(seen), "nothing pushes back");
		test_pause(0);
	}
	TEST_ASSERT(flow.next.seq >= conf.nb_txd);

	/* With room again it turns, and every frame is still there. */
	WAIT_FOR((absorbed += absorb(&left, seen) + absorb(&right, seen)) >= flow.next.seq - 64);
	while (left.forwarded < 20000)
		WAIT_FOR(forward(&left) + forward(&right) != 0);
	WAIT_FOR((absorbed += absorb(&left, seen) + absorb(&right, seen)) == flow.next.seq);
	TEST_ASSERT_EQUAL(port_stats(left.port).oerrors + port_stats(right.port).oerrors, 0);
	TEST_ASSERT_EQUAL(port_xstat(left.port, "peer_down_events"), 0);
}

TEST_CASE(sender_goes_idle_after_a_lost_frame)
{
	struct flow flow;
	uint16_t a, b;

	pair_start(&a, &b, SHORT_TIMEOUT ",pack=0", NULL);
	flow = flow_with_losses(flow_between(a, b), ANY_LOSSES);
	sim_fault("inject=11,imm=1,min-length=14,skip=2");
	TEST_ASSERT_EQUAL(flow_send(&flow, 5), 5);
	WAIT_FOR((flow_receive(&flow), flow.delivered == 4));
	TEST_ASSERT_EQUAL(flow.flagged, 1);

	/* The very last frame is lost: only the next one can tell. */
	sim_fault("inject=11,imm=1,min-length=14");
	TEST_ASSERT_EQUAL(flow_send(&flow, 1), 1);
	WAIT_FOR(efa_sim_query("status", "injected") == 2);
	TEST_ASSERT_EQUAL(flow_send(&flow, 1), 1);
	WAIT_FOR((flow_receive(&flow), flow.delivered == 5));
	TEST_ASSERT_EQUAL(flow.flagged, 2);
	TEST_ASSERT_EQUAL(port_xstat(b, "rx_gap_packets"), 2);
}

TEST_CASE(sender_goes_idle_after_a_full_ring)
{
	uint16_t a, b, third = port_open(1, SHORT_TIMEOUT);
	struct flow flow;

	sim_fault("reorder");
	pair_start(&a, &b, SHORT_TIMEOUT, &(struct port_conf){.nb_rxd = 64});
	/* With several peers, one that completes nothing would be stalled. */
	port_start(third, NULL);
	port_introduce(a, third);
	flow = flow_between(a, b);
	while (flow_send(&flow, BURST) != 0)
		;
	WAIT_FOR((flow_receive(&flow), flow.received == flow.next.seq));

	for (uint64_t end = test_now_ms() + 2 * SHORT_TIMEOUT_MS; test_pause(end);)
		TEST_ASSERT(is_up(a, b));
	flow_run(&flow, 1000);
	TEST_ASSERT_EQUAL(port_stats(a).oerrors, 0);
}

/* The program keeps each frame until its pool is empty, while the device shuffles and fails sends.
 */
TEST_CASE(application_holds_the_pool_while_frames_wait_behind_a_gap)
{
	struct rte_mempool *pool = pool_create(63, 2048);
	uint16_t a = port_open(0, SHORT_TIMEOUT ",pack=0"), b;
	struct rte_mbuf *hoard[63];
	struct flow flow;

	sim_fault("reorder");
	port_start(a, NULL);
	b = port_join(a, 1, SHORT_TIMEOUT ",pack=0",
		      &(struct port_conf){.nb_rxd = BURST, .pool = pool});
	flow = flow_between(a, b);
	sim_fault("inject=13,device=0,imm=1,one-in=10");
	for (int round = 0; round < 10; round++) {
		const uint64_t starved = port_stats(b).rx_nombuf;
		unsigned int count = 0;

		WAIT_FOR((flow_send(&flow, 8), count += rte_eth_rx_burst(b, 0, hoard + count, 4),
			  port_stats(b).rx_nombuf > starved + 20));
		for (unsigned int i = 0; i < count; i++)
			TEST_ASSERT_EQUAL(frame_consume(hoard[i]).seq, flow.received++);
		flow_run(&flow, 0);
	}
	TEST_ASSERT_EQUAL(port_stats(a).oerrors + port_stats(b).ierrors, 0);
}

/* More segments than the device takes, though one mbuf would hold it all. */
static void
send_in_three_segments(struct flow *flow)
{
	uint8_t bytes[3][32];
	struct rte_mbuf *head;

	flow->next.length = sizeof(bytes);
	frame_write(bytes, &flow->next);
	head = mbuf_from_bytes(flow->pool, bytes[0], sizeof(bytes[0]));
	for (size_t i = 1; i < RTE_DIM(bytes); i++)
		TEST_ASSERT_SUCCESS(rte_pktmbuf_chain(
			head, mbuf_from_bytes(flow->pool, bytes[i], sizeof(bytes[i]))));
	send_one(flow->tx_port, flow->tx_queue, head);
	flow->next.seq++;
}

TEST_CASE(hung_peer_holds_the_copy_buffers)
{
	const unsigned int frames = 40;
	struct flow to_hung, to_healthy;
	uint16_t a, hung;

	pair_start(&a, &hung, "pack=0", NULL);
	to_hung = flow_between(a, hung);
	to_healthy = flow_between(a, port_join(a, 1, "", NULL));
	flow_run(&to_healthy, 1);
	queue_hang(1, hung, 0);
	for (unsigned int i = 0; i < frames; i++)
		send_in_three_segments(&to_hung);
	for (unsigned int i = 0; i < frames; i++)
		send_in_three_segments(&to_healthy);
	TEST_ASSERT_EQUAL(port_stats(a).oerrors, 0);
	TEST_ASSERT_EQUAL(port_xstat(a, "tx_copied_packets"), 2 * frames);
	flow_run(&to_healthy, 0);
	TEST_ASSERT_EQUAL(flow_receive(&to_hung), 0);

	sim_fault("rnr=none");
	flow_run(&to_hung, 0);
}

/* A device may do that. The healthy peer then suffers too, but nothing hangs or goes uncounted. */
TEST_CASE(full_receiver_holds_up_the_whole_send_queue)
{
	struct flow to_hung, to_healthy;
	uint16_t a, hung;

	sim_fault("head-of-line");
	pair_start(&a, &hung, SHORT_TIMEOUT, &(struct port_conf){.nb_rxd = 64});
	to_hung = flow_with_losses(flow_between(a, hung), ANY_LOSSES);
	to_healthy =
		flow_with_losses(flow_between(a, port_join(a, 1, SHORT_TIMEOUT, NULL)), ANY_LOSSES);
	flow_resume(&to_healthy);
	queue_hang(1, hung, 0);
	flow_fill(&to_hung, 64);
	WAIT_FOR((flow_send(&to_healthy, BURST), flow_receive(&to_healthy),
		  port_xstat(a, "tx_drop_stalled_peer_packets") != 0));

	sim_fault("rnr=none");
	WAIT_FOR((flow_send(&to_hung, 0), flow_receive(&to_hung), flow_receive(&to_healthy),
		  to_hung.delivered + to_healthy.delivered + port_stats(a).oerrors ==
			  to_hung.next.seq + to_healthy.next.seq));
	flow_resume(&to_healthy);
	flow_run(&to_healthy, 1000);
	TEST_ASSERT_EQUAL(port_xstat(a, "peer_down_events"), 0);
}

TEST_CASE(device_cannot_reach_itself)
{
	uint16_t a, b;

	a = port_open(0, "");
	if ((port_info(a).caps & RTE_PMD_EFA_CAP_HW_COUNTERS) == 0)
		test_skip("no hardware counters, and so no self-test");
	port_close(a);
	sim_fault("partition=0,to=0");
	pair_start(&a, &b, "", NULL);
	TEST_ASSERT_EQUAL(log_count("failed their self-test"), 1);
	TEST_ASSERT_EQUAL(port_info(a).caps & RTE_PMD_EFA_CAP_HW_COUNTERS, 0);
	run_between(a, b, 1000);
}

/* Only counters depend on that order; completions do not. */
TEST_CASE(frames_are_whole_though_counts_show_before_their_data)
{
	struct flow flow;
	uint16_t a, b;

	sim_fault("counter-before-data=2000");
	pair_start(&a, &b, "", NULL);
	flow = flow_between(a, b);
	for (int round = 0; round < 20; round++) {
		TEST_ASSERT_EQUAL(flow_send(&flow, BURST), BURST);
		WAIT_FOR(rte_eth_rx_queue_count(b, 0) == BURST);
		TEST_ASSERT_EQUAL(flow_receive(&flow), BURST);
	}
}

TEST_CASE(tx_done_cleanup_counts_a_flooded_frame_once)
{
	const int frames = 8, limit = 3; /* too few for a burst to reap */
	struct flow flow;
	uint16_t a, b;
	int freed = 0;

	pair_start(&a, &b, "", NULL);
	port_join(a, 1, "", NULL);
	flow = flow_between(a, b);
	flow.pool = pool_create(63, 2048);
	flow.next.dst = broadcast_mac;
	TEST_ASSERT_EQUAL(flow_send(&flow, frames), frames);
	TEST_ASSERT_EQUAL(port_xstat(a, "tx_flood_copy_packets"), frames);
	WAIT_FOR((freed += rte_eth_tx_done_cleanup(a, 0, limit - freed)) >= limit);
	TEST_ASSERT_EQUAL(freed, limit);
	WAIT_FOR((freed += rte_eth_tx_done_cleanup(a, 0, 0), rte_mempool_full(flow.pool)));
	TEST_ASSERT_EQUAL(freed, frames);
}

TEST_CASE(sequence_numbers_wrap)
{
	const uint32_t before_wrap = 2 * 32768 - 16;
	struct flow flow;
	uint16_t a, b;

	sim_fault("reorder");
	pair_start(&a, &b, "pack=0", NULL);
	flow = flow_with_losses(flow_between(a, b), ANY_LOSSES);
	flow_run(&flow, before_wrap);

	/* A gap that spans the wrap. */
	sim_fault("inject=11,imm=1,min-length=14,count=32");
	flow_pump(&flow, 32);
	WAIT_FOR(efa_sim_query("status", "injected") == 32);
	flow_pump(&flow, 1000);
	WAIT_FOR((flow_receive(&flow), flow.delivered == before_wrap + 1000));
	TEST_ASSERT_EQUAL(flow.flagged, 1);
	TEST_ASSERT_EQUAL(port_xstat(b, "rx_gap_packets"), 32);
}

TEST_CASE(tx_queue_restarts_lose_nothing)
{
	struct flow flow;
	uint16_t a, b;

	sim_fault("reorder");
	pair_start(&a, &b, "", NULL);
	flow = flow_between(a, b);
	for (int i = 0; i < 100; i++) {
		flow_run(&flow, 1 + i);
		TEST_ASSERT_SUCCESS(rte_eth_dev_tx_queue_stop(a, 0));
		TEST_ASSERT_SUCCESS(rte_eth_dev_tx_queue_start(a, 0));
	}
	TEST_ASSERT_EQUAL(port_xstat(b, "rx_gap_events"), 0);
}

static void
partition_heals(const char *fault)
{
	struct flow there, back;
	uint16_t a, b;

	sim_fault("timeout-ms=50");
	pair_start(&a, &b, SHORT_TIMEOUT, NULL);
	there = flow_with_losses(flow_between(a, b), ANY_LOSSES);
	back = flow_with_losses(flow_between(b, a), ANY_LOSSES);
	sim_fault("%s", fault);
	WAIT_FOR((flow_send(&there, 4), flow_send(&back, 4), flow_receive(&there),
		  flow_receive(&back), !port_link_up(a) && !port_link_up(b)));
	TEST_ASSERT_EQUAL(there.delivered, 0);

	/* Hearing the other side is not enough to bring it up. */
	for (uint64_t end = test_now_ms() + 2 * SHORT_TIMEOUT_MS; test_pause(end);)
		TEST_ASSERT(!port_link_up(a) && !port_link_up(b));
	sim_fault("partition=none");
	wait_met(a, b);
	flow_resume(&there);
	flow_resume(&back);
}

TEST_CASE(one_way_partition)
{
	partition_heals("partition=0,to=1,one-way");
}

TEST_CASE(one_way_partition_of_requests_only)
{
	partition_heals("partition=0,to=1,requests-only");
}

TEST_CASE(backlog_does_not_keep_a_partitioned_peer_up)
{
	const unsigned int backlog = 1000;
	struct flow flow;
	uint16_t a, b;

	sim_fault("timeout-ms=50");
	pair_start(&a, &b, SHORT_TIMEOUT, &(struct port_conf){.nb_rxd = 1024});
	flow = flow_between(a, b);
	flow.pool = pool_create(511, 2048);
	flow_send_all(&flow, backlog);
	wait_tx_done(a, flow.pool);
	TEST_ASSERT(is_up(b, a));

	/* At this pace the backlog lasts for twenty timeouts. */
	sim_fault("partition=0,to=1");
	while (is_up(b, a)) {
		flow_receive_up_to(&flow, 1);
		TEST_ASSERT(flow.received < backlog, "the peer is still up");
		rte_delay_us_sleep(20 * SHORT_TIMEOUT_MS * 1000 / backlog);
	}
}
