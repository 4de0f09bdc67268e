/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Many streams into one ring: none loses a frame, and a busy one is not held back by idle ones. */

#include <stdlib.h>

#include "crowd.h"

/* What a pool has beyond its ring: three jumbo frames. */
#define FEW_MBUFS 16

static long long
activity(unsigned int device, const char *key)
{
	char query[32];
	long long count;

	snprintf(query, sizeof(query), "activity,device=%u", device);
	count = efa_sim_query(query, key);
	TEST_ASSERT(count >= 0, "the simulator does not count %s", key);
	return count;
}

static unsigned int
argument(unsigned int index)
{
	for (unsigned int i = 0; i <= index; i++)
		TEST_ASSERT(test_args[i] != NULL, "too few arguments");
	return strtoul(test_args[index], NULL, 10);
}

/* Short, middling and longest frames by turns; some of the jumbo ones are chains. */
static void
vary_lengths(struct crowd *crowd, unsigned int mtu, unsigned int turn)
{
	const uint32_t lengths[] = {mtu + RTE_ETHER_HDR_LEN, 64, mtu + RTE_ETHER_HDR_LEN, mtu / 3};

	for (unsigned int i = 0; i < crowd->nb_flows; i++)
		crowd->flows[i].next.length = lengths[(i + turn) % RTE_DIM(lengths)];
}

static uint64_t
failed_sends(const struct crowd *crowd)
{
	return port_xstat(crowd->senders[0], "tx_unresponsive_errors");
}

/* Until a send has failed, unless the streams have no credit to send one. */
static void
cut_briefly(struct crowd *crowd, unsigned int each, const char *how)
{
	const uint64_t failed = failed_sends(crowd);

	sim_fault("partition=%s", how);
	for (int nap = 0; nap < 4 || (nap < 100 && failed_sends(crowd) == failed); nap++) {
		crowd_send(crowd, each, 8);
		crowd_receive(crowd, 32);
		usleep(10000);
	}
	sim_fault("partition=none");
}

/* STREAMS RING MTU FRAMES-A-STREAM [FAULT...], where "cuts" stands for short partitions. */
TEST_CASE(no_frame_is_lost)
{
	static const char *const cuts[] = {"0", "0,one-way", "1,one-way"};
	const unsigned int ring = argument(1), mtu = argument(2), each = argument(3);
	const unsigned int nb_turns = RTE_DIM(cuts) + 1;
	const struct port_conf conf = {
		.nb_rxd = ring,
		.pool = pool_create(ring + FEW_MBUFS, RTE_MBUF_DEFAULT_DATAROOM),
		.eth.rxmode.mtu = mtu,
	};
	struct rte_mempool *whole = pool_create(2047, mtu + RTE_ETHER_HDR_LEN);
	struct crowd *crowd = crowd_around(hub_start(NO_TIMEOUT, &conf));
	bool with_cuts = false;

	crowd_add_streams(crowd, argument(0), NO_TIMEOUT, argument(0) > 32 ? 64 : 512);
	for (unsigned int i = 0; i < crowd->nb_flows; i += 3)
		crowd->flows[i].pool = whole;
	sim_fault("timeout-ms=10");
	for (char **fault = &test_args[4]; *fault != NULL; fault++) {
		if (strcmp(*fault, "cuts") == 0)
			with_cuts = true;
		else
			sim_fault("%s", *fault);
	}
	for (unsigned int turn = 0; turn < nb_turns; turn++) {
		const unsigned int goal = each * (turn + 1) / nb_turns;

		vary_lengths(crowd, mtu, turn);
		if (with_cuts && turn != 0)
			cut_briefly(crowd, goal, cuts[turn - 1]);
		crowd_finish(crowd, goal);
	}
	crowd_check_accounts(crowd);
	printf("%" PRIu64 " sends failed\n", failed_sends(crowd));
}

/* Reads one frame at a time, with naps between, while every stream offers all that it may. */
static void
read_slowly(struct crowd *crowd, unsigned int each, unsigned int naps)
{
	while (naps-- > 0) {
		crowd_send(crowd, each, 4);
		crowd_receive(crowd, 1);
		usleep(2000);
	}
}

/* The device serves a full ring in any order, so one message may wait beyond the peer timeout. */
TEST_CASE(a_message_that_waits_for_a_buffer_is_never_given_up)
{
	const struct port_conf conf = {.nb_rxd = 128, .eth.rxmode.mtu = JUMBO_MTU};
	struct crowd *crowd = crowd_around(hub_start(SHORT_TIMEOUT, &conf));
	const unsigned int each = 24;

	crowd_add_streams(crowd, 64, "pack=0", 64);
	for (unsigned int i = 0; i < crowd->nb_flows; i++)
		crowd->flows[i].next.length = i % 2 != 0 ? JUMBO_LENGTH : 1000;
	sim_fault("reorder");
	sim_fault("rnr-backoff");
	read_slowly(crowd, each, SHORT_TIMEOUT_MS);
	crowd_finish(crowd, each);
	crowd_check_accounts(crowd);
}

TEST_CASE(the_device_never_refuses_32_streams_into_a_slow_reader)
{
	const struct port_conf conf = {.nb_rxd = DEFAULT_RING};
	struct crowd *crowd = crowd_around(hub_start("", &conf));
	const unsigned int each = 400;
	long long before;

	crowd_add_streams(crowd, 32, "pack=0", 128);
	sim_fault("reorder");
	sim_fault("rnr-backoff");
	before = activity(0, "refusals");
	read_slowly(crowd, each, 200);
	TEST_ASSERT(port_xstat(crowd->senders[0], "tx_short_bursts") != 0);
	crowd_finish(crowd, each);
	TEST_ASSERT_EQUAL(activity(0, "refusals") - before, 0);
	crowd_check_accounts(crowd);
}

#define LATENCY_MS 10
#define WIDE_WINDOW 128

/* Keeps one stream busy for a round trip. Returns the most sends that the device had under way. */
static long long
busy_round_trip(struct crowd *crowd, struct flow *busy)
{
	long long most = 0;

	for (uint64_t end = test_now_ms() + UINT64_C(2) * LATENCY_MS; test_now_ms() < end;) {
		long long posted, under_way;

		while (flow_send(busy, 8) != 0)
			;
		/* In this order, time that passes between the two can only lower the figure. */
		posted = activity(1, "sends_posted");
		under_way = posted - activity(1, "sends_completed");
		most = RTE_MAX(most, under_way);
		while (crowd_receive(crowd, 32) != 0)
			;
		usleep(500);
	}
	return most;
}

/* The latency is so high that the window, and not the processor, limits what is under way. */
static void
check_busy_stream(unsigned int mtu)
{
	const struct port_conf conf = {.nb_rxd = DEFAULT_RING, .eth.rxmode.mtu = mtu};
	struct crowd *crowd = crowd_around(hub_start(NO_TIMEOUT, &conf));
	struct flow *busy = &crowd->flows[0];
	unsigned int wide_in_a_row = 0;

	crowd_add_streams(crowd, 64, NO_TIMEOUT ",pack=0", DEFAULT_RING);
	crowd_finish(crowd, 1);
	busy->pool = pool_create(2047, mtu + RTE_ETHER_HDR_LEN);
	busy->next.length = mtu + RTE_ETHER_HDR_LEN;
	sim_fault("latency=%u", LATENCY_MS * 1000);
	for (unsigned int trip = 0; wide_in_a_row < 8; trip++) {
		const long long most = busy_round_trip(crowd, busy);

		TEST_ASSERT(trip < 200, "%lld messages were under way in the last round trip",
			    most);
		wide_in_a_row = most >= WIDE_WINDOW ? wide_in_a_row + 1 : 0;
	}
	sim_fault("latency=0");
	WAIT_FOR((crowd_receive(crowd, 32), busy->received == busy->next.seq));
	crowd_check_accounts(crowd);
}

TEST_CASE(a_busy_stream_among_idle_ones_gets_a_wide_window)
{
	check_busy_stream(RTE_ETHER_MTU);
}

TEST_CASE(a_busy_stream_of_jumbo_frames_among_idle_ones_gets_a_wide_window)
{
	check_busy_stream(JUMBO_MTU);
}
