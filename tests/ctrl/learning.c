/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* A hub learns which of its peers each source MAC lies behind. */

#include <unistd.h>

#include "faults.h"

#define NB_SPOKES 3
#define ALL ((1u << NB_SPOKES) - 1)
#define BURST 32
#define TABLE_SIZE 16384

static uint16_t hub, spokes[NB_SPOKES];
static bool has_left[NB_SPOKES];

static struct rte_ether_addr
station(uint32_t number)
{
	return (struct rte_ether_addr){{2, 0x5a, number >> 24, number >> 16, number >> 8, number}};
}

static void
segment_start(const char *hub_devargs, uint16_t mtu)
{
	const struct port_conf conf = {.nb_rxd = 1024, .eth.rxmode.mtu = mtu};

	hub = hub_start(hub_devargs, &conf);
	for (unsigned int i = 0; i < NB_SPOKES; i++)
		spokes[i] = spoke_start(hub, 1, "", &conf);
}

/* The hub receives a frame from each of count stations behind a spoke, sent in bursts. */
static void
speak(unsigned int spoke, uint32_t first, uint32_t count, uint32_t length)
{
	struct rte_mbuf *mbufs[BURST];

	for (uint32_t done = 0; done < count; done += BURST) {
		const uint16_t burst = RTE_MIN(count - done, (uint32_t)BURST);
		uint16_t got = 0;

		for (uint32_t i = 0; i < burst; i++)
			mbufs[i] = frame_make(pool_default(),
					      &(struct frame){.dst = port_mac(hub),
							      .src = station(first + done + i),
							      .length = length});
		send_all(spokes[spoke], 0, mbufs, burst);
		WAIT_FOR((got += rte_eth_rx_burst(hub, 0, mbufs + got, burst - got)) == burst);
		rte_pktmbuf_free_bulk(mbufs, burst);
	}
}

/* A bit for each spoke that gets the hub's burst for this MAC. */
static unsigned int
reached_by(struct rte_ether_addr mac, uint16_t burst)
{
	struct rte_mbuf *mbufs[BURST + 1];
	unsigned int reached = 0;

	for (unsigned int i = 0; i < burst; i++)
		mbufs[i] = frame_make(pool_default(), &(struct frame){.dst = mac});
	mbufs[burst] = marker_make();
	send_all(hub, 0, mbufs, burst + 1);
	for (unsigned int i = 0; i < NB_SPOKES; i++) {
		const unsigned int count = has_left[i] ? 0 : frames_before_marker(spokes[i]);

		TEST_ASSERT(count == 0 || count == burst);
		reached |= (count != 0) << i;
	}
	return reached;
}

static unsigned int
reached(uint32_t number)
{
	return reached_by(station(number), 1);
}

TEST_CASE(unicast_goes_to_the_peer_that_sent_from_it)
{
	/* Alone, packed, in place, as chains, and split. */
	static const uint32_t counts[] = {1, 32, 32, 4, 4}, lengths[] = {64, 64, 1000, 5000, 9200};

	segment_start("", 9216);
	for (uint32_t kind = 0; kind < RTE_DIM(counts); kind++) {
		TEST_ASSERT_EQUAL(reached(100 * kind), ALL);
		speak(kind % NB_SPOKES, 100 * kind, counts[kind], lengths[kind]);
		for (uint32_t i = 0; i < counts[kind]; i++)
			TEST_ASSERT_EQUAL(reached_by(station(100 * kind + i), 1 + i),
					  1u << kind % NB_SPOKES);
	}
}

TEST_CASE(frames_of_one_mbuf_teach_in_any_order)
{
	segment_start("", 0);
	for (uint32_t spoke = 0; spoke < NB_SPOKES; spoke++)
		speak(spoke, 100 * spoke, 100, 1000);
	for (uint32_t number = 0; number < 100 * NB_SPOKES; number++)
		TEST_ASSERT_EQUAL(reached(number), 1u << number / 100);
}

TEST_CASE(a_mac_moves_at_its_first_frame)
{
	segment_start("", 0);
	for (unsigned int round = 0; round < 3 * NB_SPOKES; round++) {
		speak(round % NB_SPOKES, 7, 1, 64);
		TEST_ASSERT_EQUAL(reached(7), 1u << round % NB_SPOKES);
	}
}

TEST_CASE(announced_and_group_macs_are_not_taken_over)
{
	const struct rte_ether_addr group = {{1, 0, 0x5e, 0, 0, 1}};

	segment_start("", 0);
	send_one(spokes[0], 0,
		 frame_make(pool_default(), &(struct frame){.src = port_mac(spokes[1])}));
	send_one(spokes[0], 0, frame_make(pool_default(), &(struct frame){.src = group}));
	frame_consume(receive_one(hub, 0));
	frame_consume(receive_one(hub, 0));
	TEST_ASSERT_EQUAL(reached_by(port_mac(spokes[1]), 1), 1u << 1);
	TEST_ASSERT_EQUAL(reached_by(group, 1), ALL);
}

TEST_CASE(a_silent_mac_ages_and_a_busy_one_stays)
{
	uint64_t heard_ms;

	segment_start("learn_timeout_ms=1000", 0);
	heard_ms = test_now_ms();
	speak(0, 1, 1, 64);
	WAIT_FOR((speak(1, 2, 1, 64), TEST_ASSERT_EQUAL(reached(2), 1u << 1), reached(1) == ALL));
	TEST_ASSERT(test_now_ms() - heard_ms >= 1000);
}

TEST_CASE(the_macs_of_a_peer_leave_with_it)
{
	segment_start("", 0);
	speak(2, 1, 1, 64);
	speak(0, 2, 1, 64);
	port_close(spokes[2]);
	has_left[2] = true;
	WAIT_FOR(port_count_peers(hub, RTE_PMD_EFA_PEER_UP) == NB_SPOKES - 1);
	WAIT_FOR(reached(1) == 3);
	spokes[2] = spoke_start(hub, 1, "", NULL);
	has_left[2] = false;
	TEST_ASSERT_EQUAL(reached(1), ALL);
	TEST_ASSERT_EQUAL(reached(2), 1);
}

TEST_CASE(a_bridge_takes_over_the_mac_of_a_peer_that_has_left)
{
	struct frame frame = {0};

	segment_start("", 0);
	frame.src = port_mac(spokes[2]);
	port_close(spokes[2]);
	has_left[2] = true;
	WAIT_FOR(reached_by(frame.src, 1) == 0 &&
		 port_xstat(hub, "tx_drop_peer_departed_packets") != 0);
	send_one(spokes[1], 0, frame_make(pool_default(), &frame));
	frame_consume(receive_one(hub, 0));
	TEST_ASSERT_EQUAL(reached_by(frame.src, BURST), 1u << 1);
}

TEST_CASE(the_macs_behind_a_link_that_turns_off_are_flooded)
{
	segment_start("", 0);
	speak(2, 1, 1, 64);
	TEST_ASSERT_SUCCESS(rte_eth_dev_set_link_down(spokes[2]));
	has_left[2] = true;
	WAIT_FOR(reached(1) == 3);
}

TEST_CASE(a_peer_that_fills_the_table_keeps_nobody_out)
{
	const uint32_t flood = 3 * TABLE_SIZE;
	uint64_t refused;

	segment_start("", 0);
	speak(1, 1, 1, 64);
	speak(0, 1000, flood, 64);
	refused = port_xstat(hub, "rx_unlearnt_packets");
	TEST_ASSERT_EQUAL(refused, flood + 1 - TABLE_SIZE);
	TEST_ASSERT_EQUAL(reached(1000), 1);
	TEST_ASSERT_EQUAL(reached(1000 + flood - 1), ALL);
	speak(2, 100, 200, 64);
	TEST_ASSERT_EQUAL(port_xstat(hub, "rx_unlearnt_packets"), refused);
	speak(0, 1000, flood, 64);
	TEST_ASSERT_EQUAL(reached(1), 1u << 1);
	for (uint32_t number = 100; number < 300; number++)
		TEST_ASSERT_EQUAL(reached(number), 1u << 2);
}

TEST_CASE(learn_0_floods)
{
	segment_start("learn=0", 0);
	speak(0, 1, 32, 64);
	TEST_ASSERT_EQUAL(reached(1), ALL);
}
