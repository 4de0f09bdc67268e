/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* TSO: what the segments hold, and that a frame is taken whole or not at all. */

#include "offloads.h"

#define MSS 1448

static const struct port_conf conf = {.eth.txmode.offloads = TX_OFFLOADS};
static uint16_t a, b;

/* 46 segments of MSS. */
static struct spec
full_spec(struct rte_ether_addr dst, uint32_t number)
{
	return (struct spec){.dst = dst,
			     .protocol = IPPROTO_TCP,
			     .tcp_option_words = 3,
			     .seq = number * MAX_PAYLOAD,
			     .payload = MAX_PAYLOAD};
}

static void
send_tso(const struct spec *spec, uint16_t mss)
{
	send_one(a, 0, tso_make(pool_default(), spec, mss, false));
}

/* No burst follows a frame until all its segments have come. */
static void
send_random_frames(const struct port_conf *port_conf, uint32_t max_mss, bool flood)
{
	uint64_t nb_segments = 0, nb_bytes = 0;
	const int rounds = 120;
	uint16_t c = 0;

	offload_pair(&a, &b, "", port_conf);
	if (flood) {
		c = port_join(a, 2, "pack=0", port_conf);
		expect_nothing(a, c);
		TEST_ASSERT_SUCCESS(rte_eth_xstats_reset(a));
	}
	for (int round = 0; round < rounds; round++) {
		const uint16_t mss = max_mss - random_below(round % 2 != 0 ? max_mss : 200);
		struct spec spec = random_spec(b, RTE_MIN(100u * mss, (uint32_t)MAX_PAYLOAD));
		struct rte_mbuf *mbuf;
		uint64_t digest;

		spec.protocol = IPPROTO_TCP;
		spec.padding = 0;
		if (round % 8 == 0)
			spec.payload -= spec.payload % mss;
		if (flood)
			spec.dst = broadcast_mac;
		mbuf = tso_make(pool_default(), &spec, mss, random_below(2));
		if (random_below(3) == 0)
			request_tag(mbuf, &spec, 1 + random_below(UINT16_MAX));
		rte_pktmbuf_refcnt_update(mbuf, 1);
		digest = mbuf_digest(mbuf);
		TEST_ASSERT_EQUAL(rte_eth_tx_prepare(a, 0, &mbuf, 1), 1);
		send_one(a, 0, mbuf);
		expect_segments(b, &spec, mss);
		if (flood)
			expect_segments(c, &spec, mss);
		TEST_ASSERT(mbuf_digest(mbuf) == digest);
		rte_pktmbuf_free(mbuf);
		nb_segments += tso_count(&spec, mss);
		nb_bytes += spec.payload + (uint64_t)tso_count(&spec, mss) *
						   (packet_build(&spec)->length - spec.payload);
	}
	TEST_ASSERT_EQUAL(port_xstat(a, "tx_tso_packets"), rounds);
	TEST_ASSERT_EQUAL(port_stats(a).opackets, nb_segments);
	TEST_ASSERT_EQUAL(port_stats(a).obytes, nb_bytes);
	TEST_ASSERT_EQUAL(port_stats(a).oerrors, 0);
}

TEST_CASE(random_tso_frames_arrive_as_their_segments)
{
	send_random_frames(&conf, 1350, false);
}

TEST_CASE(random_tso_frames_with_jumbo_segments)
{
	send_random_frames(
		&(struct port_conf){.eth.rxmode.mtu = 9216, .eth.txmode.offloads = TX_OFFLOADS},
		9060, false);
}

TEST_CASE(random_tso_frames_are_flooded_whole)
{
	send_random_frames(&conf, 1350, true);
}

TEST_CASE(tso_alone_brings_its_checksums_and_packs_its_segments)
{
	struct rte_pmd_efa_counter *counter;
	struct spec spec;

	offload_pair(&a, &b, "pack=1",
		     &(struct port_conf){.eth.txmode.offloads = RTE_ETH_TX_OFFLOAD_TCP_TSO |
								RTE_ETH_TX_OFFLOAD_MBUF_FAST_FREE});
	spec = full_spec(port_mac(b), 0);
	send_tso(&spec, MSS);
	expect_segments(b, &spec, MSS);
	TEST_ASSERT_EQUAL(port_xstat(a, "tx_messages"), 10);
	TEST_ASSERT_SUCCESS(rte_pmd_efa_queue_counter(a, RTE_PMD_EFA_QUEUE_TX, 0, &counter));
	WAIT_FOR((tx_idle(a, 1), rte_pmd_efa_counter_read(counter) == 1 + 46));
}

/* The receiver's window and the sender's share are smaller than one frame's segments. */
TEST_CASE(a_tso_frame_is_taken_whole_or_given_back)
{
	const uint32_t nb_frames = 30;
	struct rte_mbuf *mbuf = NULL;
	uint32_t sent = 0, nb_short = 0;
	struct spec spec;

	a = port_open(0, "");
	port_start(a, &(struct port_conf){.nb_txd = 48, .eth = conf.eth});
	b = port_join(a, 1, "", &(struct port_conf){.nb_rxd = 64});
	expect_nothing(a, b);
	for (uint32_t got = 0; got < nb_frames;) {
		uint64_t digest;

		if (sent < nb_frames) {
			spec = full_spec(port_mac(b), sent);
			if (mbuf == NULL)
				mbuf = tso_make(pool_default(), &spec, MSS, false);
			digest = mbuf_digest(mbuf);
			if (rte_eth_tx_burst(a, 0, &mbuf, 1) == 1) {
				mbuf = NULL;
				sent++;
				continue;
			}
			nb_short++;
			TEST_ASSERT(mbuf_digest(mbuf) == digest);
			TEST_ASSERT_EQUAL(port_stats(a).opackets, 1 + sent * 46);
		}
		spec = full_spec(port_mac(b), got);
		if (got < sent) {
			expect_segments(b, &spec, MSS);
			got++;
		}
	}
	TEST_ASSERT(nb_short != 0);
	expect_nothing(a, b);
	TEST_ASSERT_EQUAL(port_stats(a).oerrors, 0);
}

TEST_CASE(a_tso_frame_for_an_idle_peer_passes_one_that_hangs)
{
	struct spec specs[2];
	uint16_t slow;

	a = hub_start(NO_TIMEOUT ",pack=0", &(struct port_conf){.nb_txd = 64, .eth = conf.eth});
	b = spoke_start(a, 1, NO_TIMEOUT, NULL);
	slow = spoke_start(a, 2, NO_TIMEOUT, NULL);
	specs[0] = full_spec(port_mac(slow), 0);
	specs[1] = full_spec(port_mac(b), 1);
	queue_hang(2, slow, 0);
	send_tso(&specs[0], MSS);
	send_tso(&specs[1], MSS);
	expect_segments(b, &specs[1], MSS);
	sim_fault("rnr=none");
	expect_segments(slow, &specs[0], MSS);
}

TEST_CASE(tso_frames_keep_their_place_in_a_burst)
{
	struct rte_mbuf *burst[9];
	struct spec specs[RTE_DIM(burst)];

	offload_pair(&a, &b, "", &conf);
	for (size_t i = 0; i < RTE_DIM(burst); i++) {
		specs[i] = (struct spec){
			.protocol = IPPROTO_TCP, .seq = i, .payload = i % 3 == 1 ? 3 * MSS : 10};
		burst[i] = i % 3 == 1 ? tso_make(pool_default(), &specs[i], MSS, false) :
					request_make(pool_default(), &specs[i], false);
	}
	TEST_ASSERT_EQUAL(rte_eth_tx_burst(a, 0, burst, RTE_DIM(burst)), RTE_DIM(burst));
	for (size_t i = 0; i < RTE_DIM(burst); i++)
		expect_segments(b, &specs[i], MSS);
}

TEST_CASE(all_segments_go_to_the_queue_of_their_hash)
{
	const struct port_conf rss = {.nb_rxq = 4,
				      .eth.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS,
				      .eth.rx_adv_conf.rss_conf.rss_hf = RTE_ETH_RSS_TCP};
	unsigned int used = 0;

	a = port_open(0, "");
	port_start(a, &conf);
	b = port_join(a, 1, "", &rss);
	for (uint16_t flow = 0; flow < 32; flow++) {
		struct spec spec = full_spec(port_mac(b), flow);

		spec.port = flow * 2021;
		send_tso(&spec, MSS);
		for (uint32_t i = 0; i < tso_count(&spec, MSS); i++) {
			const struct spec segment = tso_segment(&spec, MSS, i);
			uint16_t queue;
			struct rte_mbuf *mbuf = receive_any(b, &queue);

			assert_is_packet(mbuf, packet_build(&segment));
			TEST_ASSERT_EQUAL(mbuf->hash.rss % 4, queue);
			used |= 1u << queue;
			rte_pktmbuf_free(mbuf);
		}
	}
	TEST_ASSERT_EQUAL(used, 0xf);
}

TEST_CASE(a_tso_frame_that_cannot_go_is_dropped_whole_and_counted_by_segment)
{
	struct spec spec = full_spec(unknown_mac, 0);

	a = port_open(0, "pack=0");
	port_start(a, &(struct port_conf){.nb_txd = 64, .eth = conf.eth});
	send_tso(&spec, MSS);
	TEST_ASSERT_EQUAL(port_xstat(a, "tx_drop_no_peer_packets"), 46);
	b = port_join(a, 1, "", NULL);
	send_tso(&spec, MSS + 1);
	TEST_ASSERT_EQUAL(port_xstat(a, "tx_drop_too_long_packets"), 46);
	expect_nothing(a, b);
	/* More segments than the ring has descriptors. */
	send_tso(&spec, MAX_PAYLOAD / 100);
	expect_segments(b, &spec, MAX_PAYLOAD / 100);
	TEST_ASSERT_EQUAL(port_stats(a).oerrors, 46 + 46);
}

TEST_CASE(a_peer_that_hangs_under_tso_leaves_the_others_their_buffers)
{
	struct spec spec;
	uint16_t hung;

	a = hub_start(STALL_AFTER(100), &(struct port_conf){.nb_txd = 1024, .eth = conf.eth});
	b = spoke_start(a, 1, NO_TIMEOUT, NULL);
	hung = spoke_start(a, 2, NO_TIMEOUT, NULL);
	queue_hang(2, hung, 0);
	spec = full_spec(port_mac(hung), 0);
	for (int i = 0; i < 100; i++)
		send_tso(&spec, MSS);
	TEST_ASSERT(port_xstat(a, "tx_drop_stalled_peer_packets") != 0);
	for (uint32_t i = 0; i < 20; i++) {
		spec = full_spec(i % 2 != 0 ? port_mac(b) : broadcast_mac, i);
		send_tso(&spec, MSS);
		expect_segments(b, &spec, MSS);
	}
	/* A stop counts what is in flight, so every segment for the hung peer is in a counter. */
	TEST_ASSERT_SUCCESS(rte_eth_dev_tx_queue_stop(a, 0));
	TEST_ASSERT(port_xstat(a, "tx_drop_stopped_packets") != 0);
	TEST_ASSERT_EQUAL(port_xstat(a, "tx_drop_stalled_peer_packets") +
				  port_xstat(a, "tx_drop_stopped_packets"),
			  110 * 46);
}

TEST_CASE(tso_queues_that_go_quiet_leave_the_others_their_buffers)
{
	const uint16_t nb_queues = 24;

	offload_pair(&a, &b, "", &(struct port_conf){.nb_txq = nb_queues, .eth = conf.eth});
	for (uint16_t queue = 0; queue < nb_queues; queue++) {
		const struct spec spec = full_spec(port_mac(b), queue);

		send_one(a, queue, tso_make(pool_default(), &spec, MSS, false));
		expect_segments(b, &spec, MSS);
	}
}

TEST_CASE(tso_works_when_no_more_memory_can_be_pinned)
{
	struct spec spec;

	offload_pair(&a, &b, "", &conf);
	sim_fault("fail-command=1,name=reg_mr,count=1000000");
	for (uint32_t i = 0; i < 5; i++) {
		spec = full_spec(port_mac(b), i);
		send_tso(&spec, MSS);
		expect_segments(b, &spec, MSS);
	}
	spec.v6 = true;
	spec.options = SOURCE_ROUTE;
	send_tso(&spec, 280);
	expect_segments(b, &spec, 280);
	sim_fault("fail-command=none");
}
