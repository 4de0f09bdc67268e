/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Rx timestamps: a frame has the time of the burst that first saw its message. */

#include <rte_cycles.h>
#include <rte_mbuf_dyn.h>

#include "traffic.h"

#define PACK 20

static const struct port_conf with_timestamps = {
	.eth.rxmode = {.mtu = 9216, .offloads = RTE_ETH_RX_OFFLOAD_TIMESTAMP}};
static uint16_t a, b;

static uint64_t
now(void)
{
	uint64_t clock;

	TEST_ASSERT_SUCCESS(rte_eth_read_clock(b, &clock));
	return clock;
}

static uint64_t
timestamp_flag(void)
{
	const int bit = rte_mbuf_dynflag_lookup(RTE_MBUF_DYNFLAG_RX_TIMESTAMP_NAME, NULL);

	TEST_ASSERT(bit >= 0);
	return RTE_BIT64(bit);
}

/* It takes one frame in each burst. */
static uint64_t
next_timestamp(void)
{
	const int offset = rte_mbuf_dynfield_lookup(RTE_MBUF_DYNFIELD_TIMESTAMP_NAME, NULL);
	struct rte_mbuf *mbuf = receive_one(b, 0);
	uint64_t time;

	TEST_ASSERT(offset >= 0 && (mbuf->ol_flags & timestamp_flag()) != 0);
	TEST_ASSERT_EQUAL(mbuf->packet_type, RTE_PTYPE_UNKNOWN);
	time = *RTE_MBUF_DYNFIELD(mbuf, offset, rte_mbuf_timestamp_t *);
	frame_consume(mbuf);
	return time;
}

TEST_CASE(timestamps_are_the_time_of_the_burst)
{
	/* In one mbuf, in a chain, and in fragments. */
	static const uint32_t lengths[] = {64, 5000, 9200, 64};
	const uint64_t start = rte_rdtsc();
	uint64_t clock;

	pair_start(&a, &b, "", &with_timestamps);
	clock = now();
	TEST_ASSERT(start < clock && clock <= rte_rdtsc());
	for (size_t i = 0; i < RTE_DIM(lengths); i++) {
		uint64_t before, time;

		send_frame(a, 0, (struct frame){.dst = port_mac(b), .length = lengths[i]});
		WAIT_FOR(rte_eth_rx_queue_count(b, 0) == 1);
		before = now();
		time = next_timestamp();
		TEST_ASSERT(before <= time && time <= now());
	}
}

TEST_CASE(a_pack_has_one_timestamp_over_several_bursts)
{
	uint64_t last = 0;
	struct flow flow;

	pair_start(&a, &b, "pack=1", &with_timestamps);
	flow = flow_between(a, b);
	for (int pack = 0; pack < 2; pack++) {
		uint64_t first;

		TEST_ASSERT_EQUAL(flow_send(&flow, PACK), PACK);
		first = next_timestamp();
		TEST_ASSERT(last < first && first <= now());
		for (int i = 1; i < PACK; i++)
			TEST_ASSERT_EQUAL(next_timestamp(), first);
		last = now();
	}
}

TEST_CASE(a_held_frame_keeps_the_time_at_which_it_came)
{
	struct rte_mbuf *pair[2], *none;
	uint64_t sent, held, time;

	pair_start(&a, &b, "pack=0,stall_timeout_ms=60000", &with_timestamps);
	run_between(a, b, 100);
	pair[0] = frame_make(pool_default(), &(struct frame){.dst = port_mac(b), .length = 1400});
	pair[1] = frame_make(pool_default(), &(struct frame){.dst = port_mac(b)});
	sim_fault("inject=10,count=1000000,min-length=1400,max-length=1400");
	sent = now();
	TEST_ASSERT_EQUAL(rte_eth_tx_burst(a, 0, pair, 2), 2);
	WAIT_FOR(rte_eth_rx_burst(b, 0, &none, 1) == 0 &&
		 port_xstat(b, "rx_reordered_packets") == 1);
	held = now();
	sim_fault("inject=none");
	TEST_ASSERT(next_timestamp() > held);
	time = next_timestamp();
	TEST_ASSERT(sent < time && time <= held);
}

TEST_CASE(only_a_queue_that_asks_gets_timestamps)
{
	const struct rte_eth_rxconf conf = {.offloads = RTE_ETH_RX_OFFLOAD_TIMESTAMP};
	struct rte_mbuf *mbuf;

	pair_start(&a, &b, "", NULL);
	TEST_ASSERT(rte_mbuf_dynfield_lookup(RTE_MBUF_DYNFIELD_TIMESTAMP_NAME, NULL) < 0);
	TEST_ASSERT_SUCCESS(rte_eth_dev_rx_queue_stop(b, 0));
	TEST_ASSERT_SUCCESS(
		rte_eth_rx_queue_setup(b, 0, 256, SOCKET_ID_ANY, &conf, pool_default()));
	TEST_ASSERT_SUCCESS(rte_eth_dev_rx_queue_start(b, 0));
	WAIT_FOR(port_link_up(a) && port_link_up(b));
	send_frame(a, 0, (struct frame){.dst = port_mac(b)});
	TEST_ASSERT(next_timestamp() != 0);
	send_frame(b, 0, (struct frame){.dst = port_mac(a)});
	mbuf = receive_one(a, 0);
	TEST_ASSERT_EQUAL(mbuf->ol_flags & timestamp_flag(), 0);
	frame_consume(mbuf);
}

TEST_CASE(timestamps_need_space_in_the_mbuf)
{
	struct rte_mbuf_dynfield field = {.size = sizeof(uint64_t), .align = sizeof(uint64_t)};
	unsigned int count = 0;

	b = port_open(0, "");
	do
		snprintf(field.name, sizeof(field.name), "filler%u", count++);
	while (rte_mbuf_dynfield_register(&field) >= 0);
	port_setup(b, &with_timestamps);
	TEST_ASSERT_EQUAL(rte_eth_dev_start(b), -ENOSPC);
	TEST_ASSERT_EQUAL(log_count("register fewer dynamic fields"), 1);
}
