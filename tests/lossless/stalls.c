/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Peers that are slow or hang: who is waited for, for how long, and what the others keep. */

#include "crowd.h"
#include "offloads.h"

#define STALL_MS 400
#define PATIENCE STALL_AFTER(STALL_MS)

/* A reader takes 100 frames a second, so that one pack lasts it about as long as the timeout. */
static void
read_slowly(bool is_cut_off)
{
	const uint16_t sender = hub_start(PATIENCE, NULL);
	struct crowd *crowd = crowd_around(spoke_start(sender, 1, PATIENCE, NULL));
	struct flow *flow = crowd_add_flow(crowd, sender, 0);
	uint64_t read_at, longest_pause = 0;

	/* A sole peer would be waited for in any case. */
	spoke_start(sender, 1, PATIENCE, NULL);
	read_at = test_now_ms();
	for (const uint64_t end = read_at + UINT64_C(4) * STALL_MS; read_at < end; usleep(10000)) {
		const uint64_t before = read_at;

		for (int i = 0; i < 64 && flow_send(flow, 32) != 0; i++)
			;
		crowd_receive(crowd, 1);
		read_at = test_now_ms();
		longest_pause = RTE_MAX(longest_pause, read_at - before);
		/* By now the sender has no credit, and no send that could fail. */
		if (is_cut_off && end - read_at < UINT64_C(3) * STALL_MS) {
			sim_fault("partition=1");
			is_cut_off = false;
		}
	}
	sim_fault("partition=none");
	if (longest_pause > STALL_MS / 2)
		test_skip("the machine is so busy that the reader did pause");
	TEST_ASSERT(port_xstat(sender, "tx_short_bursts") != 0);
	TEST_ASSERT_EQUAL(port_xstat(sender, "peer_stall_events"), 0);
	WAIT_FOR((crowd_receive(crowd, 32), flow->received == flow->next.seq));
	TEST_ASSERT_EQUAL(port_stats(sender).oerrors, 0);
}

TEST_CASE(a_slow_reader_is_never_stalled)
{
	read_slowly(false);
}

TEST_CASE(a_reader_that_is_cut_off_for_a_while_is_not_stalled)
{
	read_slowly(true);
}

/* They poll and leave no frame unread, but have no buffers to give credit for. */
TEST_CASE(readers_that_keep_all_their_mbufs_cost_one_timeout)
{
	enum {
		READERS = 3,
		MBUFS = 63
	};
	const uint16_t hub = hub_start(PATIENCE ",pack=0", NULL);
	struct rte_mbuf *kept[READERS][MBUFS];
	struct flow flows[READERS];

	for (int i = 0; i < READERS; i++) {
		const struct port_conf conf = {.nb_rxd = 32, .pool = pool_create(MBUFS, 2048)};

		flows[i] = flow_between(hub, spoke_start(hub, 1, NO_TIMEOUT, &conf));
	}
	for (int n = 0; n < MBUFS * READERS; n++) {
		flow_send_singly(&flows[n % READERS], 1);
		kept[n % READERS][n / READERS] = receive_one(flows[n % READERS].rx_port, 0);
	}
	for (int i = 0; i < READERS; i++) {
		unsigned int naps = 0;

		WAIT_FOR((flow_send(&flows[i], 32), flow_receive(&flows[i]), usleep(1000), naps++,
			  is_stalled(hub, flows[i].rx_port)));
		TEST_ASSERT(i == 0 || naps < STALL_MS / 2, "reader %d cost %u ms more", i, naps);
	}
	for (int i = 0; i < READERS; i++) {
		rte_pktmbuf_free_bulk(kept[i], MBUFS);
		flows[i].received = flows[i].delivered = MBUFS;
		flows[i].losses = FLAGGED_LOSSES;
		flow_catch_up(&flows[i]);
		flow_check_accounts(&flows[i]);
	}
}

TEST_CASE(a_sole_peer_that_hangs_is_waited_for)
{
	struct flow flow;
	uint16_t a, b;

	pair_start(&a, &b, STALL_AFTER(100), NULL);
	flow = flow_between(a, b);
	flow.next.length = 1000;
	flow_fill(&flow, 32);
	for (int i = 0; i < 400; i++, usleep(1000))
		flow_send(&flow, 32);
	TEST_ASSERT_EQUAL(port_stats(a).oerrors, 0);
	flow_run(&flow, 100);
}

/* Each program retries until 64 frames are taken, and only then reads, 32 at most. */
TEST_CASE(programs_that_wait_for_each_other_go_on_with_counted_drops)
{
	const struct port_conf conf = {.nb_rxd = 64, .nb_txd = 64};
	const unsigned int frames_a_turn = 64;
	unsigned int turns[2] = {0}, logged;
	uint64_t deadline, dropped = 0;
	struct flow flows[2];
	uint16_t ports[2];

	pair_start(&ports[0], &ports[1], STALL_AFTER(50) ",pack=0", &conf);
	for (int i = 0; i < 2; i++) {
		flows[i] = flow_with_losses(flow_between(ports[i], ports[1 - i]), FLAGGED_LOSSES);
		flow_trickle(&flows[i], frames_a_turn);
	}
	logged = log_count("EFA");
	deadline = test_deadline();
	while (turns[0] < 16 || turns[1] < 16) {
		for (int i = 0; i < 2; i++) {
			while (flow_send(&flows[i], 1) && flows[i].next.seq % frames_a_turn != 0)
				;
			if (flows[i].next.seq / frames_a_turn == turns[i] + 2) {
				flow_poll(&flows[1 - i]);
				turns[i]++;
			}
		}
		TEST_ASSERT(test_pause(deadline), "stuck after %u and %u turns", turns[0],
			    turns[1]);
	}
	for (int i = 0; i < 2; i++) {
		flow_catch_up(&flows[i]);
		flow_check_accounts(&flows[i]);
		TEST_ASSERT_EQUAL(port_stats(ports[i]).oerrors, flows[i].lost);
		TEST_ASSERT_EQUAL(port_xstat(ports[i], "tx_drop_stalled_peer_packets"),
				  flows[i].lost);
		dropped += flows[i].lost;
	}
	TEST_ASSERT(dropped != 0);
	TEST_ASSERT(log_count("EFA") > logged, "the drops were not logged");
}

/* All that a peer is sent fills a fifth of its ring, so none is slow, however seldom it reads. */
TEST_CASE(the_drop_policy_drops_nothing_while_the_device_is_behind)
{
	const uint16_t hub = hub_start("slow_peer=drop,pack=0", NULL);
	const unsigned int each = DEFAULT_RING / 5;
	const struct port_conf conf = {.nb_rxd = DEFAULT_RING,
				       .pool = pool_create(16383, RTE_MBUF_DEFAULT_DATAROOM)};
	struct flow flows[8];

	for (size_t i = 0; i < RTE_DIM(flows); i++) {
		flows[i] = flow_between(hub, spoke_start(hub, 1, "", &conf));
		flow_run(&flows[i], 1);
	}
	TEST_ASSERT_SUCCESS(rte_eth_xstats_reset(hub));
	sim_fault("message-rate=2000");
	for (unsigned int turn = 0; turn < each; turn++) {
		for (size_t i = 0; i < RTE_DIM(flows); i++)
			WAIT_FOR(flow_send(&flows[i], 1) == 1);
		TEST_ASSERT_EQUAL(port_stats(hub).oerrors, 0);
	}
	TEST_ASSERT(port_xstat(hub, "tx_short_bursts") != 0);
	for (size_t i = 0; i < RTE_DIM(flows); i++)
		flow_run(&flows[i], 0);
}

#define NB_PEERS 6
#define HEALTHY 0

/* A hub that retries each frame until it is taken, so that one peer can hold up all. */
struct star {
	uint16_t hub;
	struct flow flows[NB_PEERS];
	bool hangs[NB_PEERS];
	unsigned int waited_ms;
};

static void
star_start(struct star *star)
{
	*star = (struct star){.hub = hub_start(PATIENCE ",pack=0", NULL)};
	for (unsigned int i = 0; i < NB_PEERS; i++) {
		star->flows[i] = flow_between(star->hub, spoke_start(star->hub, 1, PATIENCE, NULL));
		star->flows[i].losses = i == HEALTHY ? NO_LOSSES : FLAGGED_LOSSES;
		flow_trickle(&star->flows[i], 1);
	}
}

/*
 * Counts naps of a millisecond, each with an answer from the simulator, so that a busy machine
 * lowers the figure. Brief waits are the device's, and not a peer's.
 */
static void
star_send(struct star *star, struct flow *flow)
{
	const uint64_t deadline = test_deadline();
	unsigned int naps = 0;

	for (; !flow_send(flow, 1); naps++) {
		TEST_ASSERT(test_pause(deadline), "the frame is never taken");
		for (unsigned int i = 0; i < NB_PEERS; i++)
			if (!star->hangs[i])
				flow_poll(&star->flows[i]);
		sim_objects(0, "qp");
		usleep(1000);
	}
	star->waited_ms += naps > STALL_MS / 10 ? naps : 0;
}

static bool
star_drops_for_all_hung(const struct star *star)
{
	for (unsigned int i = 0; i < NB_PEERS; i++)
		if (star->hangs[i] &&
		    port_peer(star->hub, port_address(star->flows[i].rx_port)).tx_dropped == 0)
			return false;
	return true;
}

/* Peer i gets a frame in every ith turn, so the rings of hung peers fill one after another. */
static void
star_outlast(struct star *star)
{
	const uint64_t deadline = test_deadline();

	star->waited_ms = 0;
	for (unsigned int turn = 0; turn % 64 != 0 || !star_drops_for_all_hung(star); turn++) {
		for (unsigned int i = 0; i < NB_PEERS; i++)
			if (i == HEALTHY || turn % i == 0)
				star_send(star, &star->flows[i]);
		for (unsigned int i = 0; i < NB_PEERS && turn % 16 == 0; i++)
			if (!star->hangs[i])
				flow_drain(&star->flows[i]);
		TEST_ASSERT(test_now_ms() < deadline, "a hung peer's frames are never dropped");
	}
	TEST_ASSERT(star->waited_ms <= STALL_MS * 3 / 2, "the hub waited %u ms", star->waited_ms);
	flow_trickle(&star->flows[HEALTHY], 100);
}

/* The hung peers read again, and learn of exactly what they have missed. */
static void
star_recover(struct star *star)
{
	uint64_t lost = 0;

	for (unsigned int i = 0; i < NB_PEERS; i++) {
		flow_catch_up(&star->flows[i]);
		flow_check_accounts(&star->flows[i]);
		TEST_ASSERT_EQUAL(star->flows[i].lost != 0, star->hangs[i]);
		lost += star->flows[i].lost;
	}
	TEST_ASSERT_EQUAL(port_xstat(star->hub, "tx_drop_stalled_peer_packets"), lost);
	TEST_ASSERT_EQUAL(port_stats(star->hub).oerrors, lost);
}

TEST_CASE(peers_that_hang_together_cost_one_timeout)
{
	struct star star;

	star_start(&star);
	for (unsigned int i = 0; i < NB_PEERS; i++)
		star.hangs[i] = i != HEALTHY;
	star_outlast(&star);
	star_recover(&star);
}

TEST_CASE(peers_that_hang_in_turn_cost_one_timeout_each)
{
	struct star star;

	star_start(&star);
	for (unsigned int i = 1; i <= 3; i++) {
		star.hangs[i] = true;
		star_outlast(&star);
	}
	star_recover(&star);
}

/* Offers frames until the hub has refused them for a while, or has begun to drop them. */
static void
saturate(uint16_t hub, struct rte_mbuf *(*make)(uint16_t hub, uint16_t peer), uint16_t peer)
{
	const uint64_t dropped = port_stats(hub).oerrors, deadline = test_deadline();

	for (int refused = 0; refused < 30 && port_stats(hub).oerrors == dropped;) {
		struct rte_mbuf *mbuf = make(hub, peer);

		if (rte_eth_tx_burst(hub, 0, &mbuf, 1) == 0) {
			rte_pktmbuf_free(mbuf);
			refused++;
			usleep(1000);
		}
		TEST_ASSERT(test_now_ms() < deadline, "the hub takes frames without end");
	}
}

#define NB_RSS_QUEUES 4

static struct rte_mbuf *
make_for_each_queue(uint16_t hub, uint16_t peer)
{
	static unsigned int turn;
	struct flow flow = flow_to_queue(hub, peer, turn++ % NB_RSS_QUEUES);

	flow.next.length = 1000;
	return flow_make(&flow);
}

/* Fail-over: the only peer hangs with a full Tx ring, and so does each standby but the last. */
TEST_CASE(peers_that_hang_in_turn_leave_a_newcomer_its_descriptors)
{
	const struct port_conf conf = steered_conf(NB_RSS_QUEUES, 64);
	const uint16_t hub = hub_start(PATIENCE ",pack=0", NULL);
	uint16_t hung[3];
	struct flow flow;

	for (size_t i = 0; i < RTE_DIM(hung); i++) {
		hung[i] = spoke_start(hub, 1, PATIENCE, &conf);
		saturate(hub, make_for_each_queue, hung[i]);
	}
	flow = flow_between(hub, spoke_start(hub, 1, PATIENCE, NULL));
	flow_trickle(&flow, 200);
	/* A stop would wait for them. */
	for (size_t i = 0; i < RTE_DIM(hung); i++)
		port_close(hung[i]);
}

#define MSS 1448

static struct spec
tso_spec(uint16_t peer)
{
	return (struct spec){
		.dst = port_mac(peer), .protocol = IPPROTO_TCP, .payload = MAX_PAYLOAD};
}

static struct rte_mbuf *
make_tso(uint16_t hub __rte_unused, uint16_t peer)
{
	const struct spec spec = tso_spec(peer);

	return tso_make(pool_default(), &spec, MSS, false);
}

TEST_CASE(peers_that_hang_with_tso_frames_leave_a_newcomer_its_buffers)
{
	const struct port_conf conf = {.nb_txd = DEFAULT_RING, .eth.txmode.offloads = TX_OFFLOADS};
	const uint16_t hub = hub_start(PATIENCE, &conf);
	uint16_t hung[26], healthy;
	struct spec spec;

	for (size_t i = 0; i < RTE_DIM(hung); i++) {
		hung[i] = spoke_start(hub, 1, PATIENCE, &(struct port_conf){.nb_rxd = 32});
		saturate(hub, make_tso, hung[i]);
	}
	healthy = spoke_start(hub, 1, PATIENCE, NULL);
	spec = tso_spec(healthy);
	for (int i = 0; i < 10; i++) {
		send_one(hub, 0, make_tso(hub, healthy));
		expect_segments(healthy, &spec, MSS);
	}
	for (size_t i = 0; i < RTE_DIM(hung); i++)
		port_close(hung[i]);
}

/* Jumbo chains are copied. Seven Tx queues send some to many peers, and never burst again. */
TEST_CASE(quiet_tx_queues_leave_another_its_buffers)
{
	const struct port_conf conf = {.nb_rxd = 128, .eth.rxmode.mtu = JUMBO_MTU};
	const uint16_t nb_txq = 8;
	const uint16_t hub = hub_start(NO_TIMEOUT, &(struct port_conf){.nb_txq = nb_txq});
	unsigned int waiting[16] = {0};
	struct flow flows[16];

	for (size_t i = 0; i < RTE_DIM(flows); i++) {
		flows[i] = flow_between(hub, spoke_start(hub, 1, NO_TIMEOUT, &conf));
		flow_run(&flows[i], 1);
		flows[i].next.length = 8000;
	}
	/* As on a network whose round trip is longer than the bursts take. */
	sim_fault("pause=0");
	for (uint16_t queue = 1; queue < nb_txq; queue++) {
		for (size_t i = 0; i < RTE_DIM(flows); i++) {
			struct flow quiet = flows[i];

			quiet.tx_queue = queue;
			waiting[i] += flow_send(&quiet, 2);
		}
	}
	sim_fault("resume=0");
	for (size_t i = 0; i < RTE_DIM(flows); i++)
		while (waiting[i]-- > 0)
			frame_consume(receive_one(flows[i].rx_port, 0));
	flow_run(&flows[0], 200);
	TEST_ASSERT_EQUAL(port_stats(hub).oerrors, 0);
}
