/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Rx offloads: checksums, packet types and VLANs. */

#include <rte_net.h>

#include "offloads.h"

#define LAYERS (RTE_PTYPE_L2_MASK | RTE_PTYPE_L3_MASK | RTE_PTYPE_L4_MASK)
#define IP_GOOD RTE_MBUF_F_RX_IP_CKSUM_GOOD
#define L4_GOOD RTE_MBUF_F_RX_L4_CKSUM_GOOD
#define STRIPPED (RTE_MBUF_F_RX_VLAN | RTE_MBUF_F_RX_VLAN_STRIPPED)

static uint16_t a, b;

static void
start(uint64_t offloads)
{
	offload_pair(&a, &b, "", &(struct port_conf){.eth.rxmode.offloads = offloads});
}

/* The received mbuf's fields; the frame must be unchanged. */
static struct rte_mbuf
pass(const struct packet *packet)
{
	struct rte_mbuf *mbuf, fields;

	send_one(a, 0, packet_mbuf(packet));
	mbuf = receive_one(b, 0);
	assert_is_packet(mbuf, packet);
	fields = *mbuf;
	rte_pktmbuf_free(mbuf);
	return fields;
}

static struct packet *
simple(bool v6, uint8_t protocol)
{
	return packet_build(&(struct spec){.v6 = v6, .protocol = protocol, .payload = 31});
}

/* Mbufs of an odd size cut headers and payloads everywhere. */
static void
check_random_frames(const struct port_conf *conf, uint32_t max_payload)
{
	uint64_t nb_bad = 0;

	offload_pair(&a, &b, "", conf);
	for (int round = 0; round < 150; round++) {
		struct rte_mbuf *burst[16];
		uint64_t flags[RTE_DIM(burst)];
		uint32_t types[RTE_DIM(burst)];

		for (size_t i = 0; i < RTE_DIM(burst); i++) {
			const struct spec spec = random_spec(b, max_payload);
			struct packet *packet = packet_build(&spec);
			const bool bad_ip = !spec.v6 && random_below(4) == 0;
			const bool bad_l4 = spec.payload != 0 && random_below(4) == 0;

			if (bad_ip)
				packet->l3[8] ^= 1 << random_below(8);
			if (bad_l4)
				packet->l4[packet->l4_len + random_below(spec.payload)] ^=
					1 << random_below(8);
			nb_bad += bad_ip || bad_l4;
			flags[i] = (bad_l4 ? RTE_MBUF_F_RX_L4_CKSUM_BAD : L4_GOOD) |
				   (spec.v6 ? 0 :
				    bad_ip  ? RTE_MBUF_F_RX_IP_CKSUM_BAD :
					      IP_GOOD);
			burst[i] = packet_mbuf(packet);
			types[i] = rte_net_get_ptype(burst[i], NULL, LAYERS);
		}
		for (uint16_t sent = 0, got = 0; got < RTE_DIM(burst);) {
			struct rte_mbuf *mbuf;

			sent += rte_eth_tx_burst(a, 0, burst + sent, RTE_DIM(burst) - sent);
			for (; got < sent; got++) {
				mbuf = receive_one(b, 0);
				TEST_ASSERT_EQUAL(mbuf->ol_flags, flags[got]);
				TEST_ASSERT_EQUAL(mbuf->packet_type, types[got]);
				rte_pktmbuf_free(mbuf);
			}
		}
	}
	TEST_ASSERT_EQUAL(port_xstat(b, "rx_bad_checksum_packets"), nb_bad);
	TEST_ASSERT_EQUAL(port_stats(b).ierrors, 0);
}

TEST_CASE(random_frames_get_the_right_flags_and_types)
{
	check_random_frames(&(struct port_conf){.eth.rxmode.offloads = RTE_ETH_RX_OFFLOAD_CHECKSUM},
			    1300);
}

TEST_CASE(random_chains_get_the_right_flags_and_types)
{
	check_random_frames(&(struct port_conf){.pool = pool_create(2047, 67),
						.nb_rxd = 512,
						.eth.rxmode.offloads = RTE_ETH_RX_OFFLOAD_CHECKSUM},
			    1300);
}

TEST_CASE(random_jumbo_frames_get_the_right_flags_and_types)
{
	const struct port_conf conf = {
		.eth.rxmode = {.mtu = 9216, .offloads = RTE_ETH_RX_OFFLOAD_CHECKSUM}};

	check_random_frames(&conf, 9040);
}

TEST_CASE(only_the_checksums_that_were_asked_for_are_checked)
{
	start(RTE_ETH_RX_OFFLOAD_UDP_CKSUM);
	TEST_ASSERT_EQUAL(pass(simple(false, IPPROTO_UDP)).ol_flags, L4_GOOD);
	TEST_ASSERT_EQUAL(pass(simple(false, IPPROTO_TCP)).ol_flags, 0);
}

TEST_CASE(a_zero_udp_checksum_is_unknown_in_ipv4_and_bad_in_ipv6)
{
	struct packet *packet;

	start(RTE_ETH_RX_OFFLOAD_CHECKSUM);
	packet = simple(false, IPPROTO_UDP);
	put16(packet->l4_cksum, 0);
	TEST_ASSERT_EQUAL(pass(packet).ol_flags, IP_GOOD);
	packet = simple(true, IPPROTO_UDP);
	put16(packet->l4_cksum, 0);
	TEST_ASSERT_EQUAL(pass(packet).ol_flags, RTE_MBUF_F_RX_L4_CKSUM_BAD);
}

TEST_CASE(fragments_and_other_protocols_get_no_l4_flag)
{
	struct rte_mbuf got;
	struct packet *packet;

	start(RTE_ETH_RX_OFFLOAD_CHECKSUM);
	for (int i = 0; i < 4; i++) {
		const struct spec spec = {.v6 = i % 2,
					  .options = i / 2,
					  .fragment = true,
					  .protocol = IPPROTO_UDP,
					  .payload = 40};

		got = pass(packet_build(&spec));
		TEST_ASSERT_EQUAL(got.ol_flags, spec.v6 ? 0 : IP_GOOD);
		TEST_ASSERT_EQUAL(got.packet_type & RTE_PTYPE_L4_MASK, RTE_PTYPE_L4_FRAG);
	}
	got = pass(simple(false, IPPROTO_SCTP));
	TEST_ASSERT_EQUAL(got.ol_flags, IP_GOOD);
	TEST_ASSERT_EQUAL(got.packet_type & RTE_PTYPE_L4_MASK, RTE_PTYPE_L4_SCTP);
	got = pass(simple(false, IPPROTO_FRAGMENT));
	TEST_ASSERT_EQUAL(got.packet_type, RTE_PTYPE_L2_ETHER | RTE_PTYPE_L3_IPV4);

	/* A routing header of an unknown type hides the destination that was summed. */
	packet = packet_build(
		&(struct spec){.v6 = true, .options = SOURCE_ROUTE, .protocol = IPPROTO_TCP});
	packet->l3[40 + 8 + 2] = 3;
	TEST_ASSERT_EQUAL(pass(packet).ol_flags, 0);

	packet = simple(false, IPPROTO_UDP);
	put16(packet->l3 - 2, RTE_ETHER_TYPE_ARP);
	got = pass(packet);
	TEST_ASSERT(got.ol_flags == 0 && got.packet_type == RTE_PTYPE_L2_ETHER);
}

TEST_CASE(frames_that_lie_about_their_lengths_get_no_l4_flag)
{
	static const uint16_t lies[] = {0, 7, 19, 27, 60, 1500, UINT16_MAX};
	struct packet *packet;

	start(RTE_ETH_RX_OFFLOAD_CHECKSUM);
	for (size_t i = 0; i < RTE_DIM(lies); i++) {
		packet = simple(false, IPPROTO_UDP);
		put16(packet->l3 + 2, lies[i]);
		packet_sum_ip(packet);
		TEST_ASSERT_EQUAL(pass(packet).ol_flags, IP_GOOD);
		packet = simple(true, IPPROTO_UDP);
		put16(packet->l3 + 4, lies[i]);
		TEST_ASSERT_EQUAL(pass(packet).ol_flags, 0);
	}
	packet = simple(false, IPPROTO_UDP);
	put16(packet->l4 + 4, 7);
	TEST_ASSERT_EQUAL(pass(packet).ol_flags, IP_GOOD);
	put16(packet->l4 + 4, 8 + 32);
	TEST_ASSERT_EQUAL(pass(packet).ol_flags, IP_GOOD);
	/* A header that is too short, of the wrong version, or longer than the frame. */
	packet->l3[0] = 0x44;
	TEST_ASSERT_EQUAL(pass(packet).packet_type, RTE_PTYPE_L2_ETHER);
	packet->l3[0] = 0x65;
	TEST_ASSERT_EQUAL(pass(packet).packet_type, RTE_PTYPE_L2_ETHER);
	packet->l3[0] = 0x4f;
	TEST_ASSERT_EQUAL(pass(packet).ol_flags, 0);
}

TEST_CASE(a_frame_that_is_cut_anywhere_gets_no_l4_flag)
{
	offload_pair(&a, &b, "",
		     &(struct port_conf){.pool = pool_create(2047, 67),
					 .nb_rxd = 512,
					 .eth.rxmode.offloads = RTE_ETH_RX_OFFLOAD_CHECKSUM});
	for (int i = 0; i < 2 * NB_OPTIONS; i++) {
		const struct spec spec = {
			.tags = {5, 6}, .v6 = i % 2, .options = i / 2, .protocol = IPPROTO_TCP};
		struct packet *packet = packet_build(&spec);

		TEST_ASSERT_EQUAL(pass(packet).packet_type & RTE_PTYPE_L2_MASK,
				  RTE_PTYPE_L2_ETHER_QINQ);
		while (--packet->length >= RTE_ETHER_HDR_LEN) {
			const struct rte_mbuf got = pass(packet);
			const bool has_ip = packet->length >= packet->l2_len + packet->l3_len;

			TEST_ASSERT_EQUAL(got.ol_flags, !spec.v6 && has_ip ? IP_GOOD : 0);
			TEST_ASSERT_EQUAL(got.packet_type & RTE_PTYPE_L4_MASK, 0);
		}
	}
}

/* The list of supported types says whether frames get theirs. */
static void
assert_types(bool are_filled)
{
	const int count = rte_eth_dev_get_supported_ptypes(b, RTE_PTYPE_ALL_MASK, NULL, 0);

	TEST_ASSERT_EQUAL(count, are_filled ? 11 : 0);
	TEST_ASSERT_EQUAL(pass(simple(true, IPPROTO_TCP)).packet_type,
			  are_filled ? RTE_PTYPE_L2_ETHER | RTE_PTYPE_L3_IPV6 | RTE_PTYPE_L4_TCP :
				       0);
}

TEST_CASE(packet_types_come_with_an_offload_or_when_asked_for)
{
	offload_pair(&a, &b, "",
		     &(struct port_conf){.eth.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS,
					 .eth.rx_adv_conf.rss_conf.rss_hf = RTE_ETH_RSS_IP});
	assert_types(false);
	TEST_ASSERT_SUCCESS(rte_eth_dev_set_ptypes(b, RTE_PTYPE_L3_MASK, NULL, 0));
	assert_types(true);
	TEST_ASSERT_SUCCESS(rte_eth_dev_set_ptypes(b, RTE_PTYPE_UNKNOWN, NULL, 0));
	assert_types(false);
	TEST_ASSERT_SUCCESS(rte_eth_dev_set_vlan_offload(b, RTE_ETH_VLAN_FILTER_OFFLOAD));
	assert_types(true);
}

TEST_CASE(an_offload_on_one_rx_queue_leaves_the_others_alone)
{
	const struct rte_eth_rxconf conf = {.offloads = RTE_ETH_RX_OFFLOAD_CHECKSUM};

	offload_pair(&a, &b, "", &(struct port_conf){.nb_rxq = 2, .nb_txq = 2});
	TEST_ASSERT_SUCCESS(rte_eth_dev_rx_queue_stop(b, 1));
	TEST_ASSERT_SUCCESS(
		rte_eth_rx_queue_setup(b, 1, 256, SOCKET_ID_ANY, &conf, pool_default()));
	TEST_ASSERT_SUCCESS(rte_eth_dev_rx_queue_start(b, 1));
	for (uint16_t queue = 0; queue < 2; queue++) {
		struct rte_mbuf *mbuf;

		send_one(a, queue, packet_mbuf(simple(false, IPPROTO_TCP)));
		mbuf = receive_one(b, queue);
		TEST_ASSERT_EQUAL(mbuf->ol_flags, queue == 1 ? IP_GOOD | L4_GOOD : 0);
		rte_pktmbuf_free(mbuf);
	}
	assert_types(false);
}

TEST_CASE(sw_offloads_0_hides_them)
{
	const struct port_conf conf = {.eth.rxmode.offloads = RTE_ETH_RX_OFFLOAD_SCATTER};

	offload_pair(&a, &b, "sw_offloads=0", &conf);
	TEST_ASSERT_EQUAL(dev_info(b).rx_offload_capa,
			  RTE_ETH_RX_OFFLOAD_SCATTER | RTE_ETH_RX_OFFLOAD_RSS_HASH);
	TEST_ASSERT_EQUAL(dev_info(b).tx_offload_capa,
			  RTE_ETH_TX_OFFLOAD_MULTI_SEGS | RTE_ETH_TX_OFFLOAD_MBUF_FAST_FREE);
	TEST_ASSERT_SUCCESS(rte_eth_dev_set_ptypes(b, RTE_PTYPE_L3_MASK, NULL, 0));
	assert_types(false);
	TEST_ASSERT_EQUAL(port_try_open(2, "sw_offloads=2"), -EINVAL);
}

static void
assert_stripping(bool strips)
{
	struct spec spec = {.tags = {0xa123, 7}, .protocol = IPPROTO_UDP, .payload = 100};
	struct rte_eth_rxq_info info;
	struct rte_mbuf *mbuf;

	send_one(a, 0, packet_mbuf(packet_build(&spec)));
	mbuf = receive_one(b, 0);
	if (strips) {
		spec.tags[0] = spec.tags[1];
		spec.tags[1] = 0;
	}
	assert_is_packet(mbuf, packet_build(&spec));
	TEST_ASSERT_EQUAL(mbuf->ol_flags, IP_GOOD | L4_GOOD | (strips ? STRIPPED : 0));
	TEST_ASSERT_EQUAL(mbuf->vlan_tci, strips ? 0xa123 : 0);
	TEST_ASSERT_EQUAL(mbuf->packet_type & RTE_PTYPE_L2_MASK,
			  strips ? RTE_PTYPE_L2_ETHER_VLAN : RTE_PTYPE_L2_ETHER_QINQ);
	rte_pktmbuf_free(mbuf);
	TEST_ASSERT_SUCCESS(rte_eth_rx_queue_info_get(b, 0, &info));
	TEST_ASSERT_EQUAL((info.conf.offloads & RTE_ETH_RX_OFFLOAD_VLAN_STRIP) != 0, strips);
}

TEST_CASE(vlan_stripping_follows_the_port_and_the_queue)
{
	struct packet *packet;

	start(RTE_ETH_RX_OFFLOAD_CHECKSUM | RTE_ETH_RX_OFFLOAD_VLAN_STRIP);
	assert_stripping(true);
	TEST_ASSERT_EQUAL(pass(simple(true, IPPROTO_TCP)).ol_flags, L4_GOOD);
	packet = packet_build(&(struct spec){.tags = {1}});
	packet->length = RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN - 1;
	TEST_ASSERT_EQUAL(pass(packet).ol_flags, 0);

	TEST_ASSERT_SUCCESS(rte_eth_dev_set_vlan_strip_on_queue(b, 0, 0));
	assert_stripping(false);
	TEST_ASSERT_SUCCESS(rte_eth_dev_set_vlan_strip_on_queue(b, 0, 1));
	assert_stripping(true);
	TEST_ASSERT_SUCCESS(rte_eth_dev_set_vlan_offload(b, 0));
	assert_stripping(false);
	TEST_ASSERT_SUCCESS(rte_eth_dev_set_vlan_offload(b, RTE_ETH_VLAN_STRIP_OFFLOAD));
	assert_stripping(true);
}

static void
assert_vlan_passes(uint16_t tci, bool passes)
{
	const struct spec spec = {.dst = port_mac(b), .tags = {tci}, .protocol = IPPROTO_UDP};
	const uint64_t filtered = port_xstat(b, "rx_drop_filtered_packets");
	const uint64_t received = port_stats(b).ipackets;

	send_one(a, 0, packet_mbuf(packet_build(&spec)));
	if (passes)
		expect_spec(b, &spec);
	expect_nothing(a, b);
	TEST_ASSERT_EQUAL(port_xstat(b, "rx_drop_filtered_packets"), filtered + !passes);
	TEST_ASSERT_EQUAL(port_stats(b).ipackets, received + passes + 1);
}

TEST_CASE(the_vlan_filter_passes_listed_ids_whether_promiscuous_or_not)
{
	start(RTE_ETH_RX_OFFLOAD_VLAN_FILTER);
	TEST_ASSERT_SUCCESS(rte_eth_dev_vlan_filter(b, 100, 1));
	TEST_ASSERT_SUCCESS(rte_eth_dev_vlan_filter(b, 4095, 1));
	for (int round = 0; round < 2; round++) {
		assert_vlan_passes(0xe000 | 100, true);
		assert_vlan_passes(4095, true);
		assert_vlan_passes(0xe000, true);
		assert_vlan_passes(100 - 64, false);
		assert_vlan_passes(101, false);
		TEST_ASSERT_SUCCESS(rte_eth_promiscuous_disable(b));
		TEST_ASSERT_SUCCESS(rte_eth_dev_stop(b));
		TEST_ASSERT_SUCCESS(rte_eth_dev_start(b));
	}
	TEST_ASSERT_SUCCESS(rte_eth_dev_vlan_filter(b, 100, 0));
	assert_vlan_passes(100, false);
	TEST_ASSERT_SUCCESS(rte_eth_dev_set_vlan_offload(b, 0));
	assert_vlan_passes(100, true);
}

TEST_CASE(the_gap_flag_passes_over_frames_of_a_filtered_vlan)
{
	const struct spec tagged = {.tags = {9}, .protocol = IPPROTO_UDP};
	struct flow flow;

	start(RTE_ETH_RX_OFFLOAD_VLAN_FILTER);
	flow = flow_with_losses(flow_between(a, b), FLAGGED_LOSSES);
	sim_fault(FAIL_FOR_GOOD);
	flow_send_singly(&flow, 1);
	WAIT_FOR(efa_sim_query("status", "injected") == 1);
	send_one(a, 0, packet_mbuf(packet_build(&tagged)));
	flow_trickle(&flow, 8);
	TEST_ASSERT_EQUAL(port_xstat(b, "rx_drop_filtered_packets"), 1);
	TEST_ASSERT(flow.lost == 1 && flow.flagged == 1);
}

TEST_CASE(a_jumbo_mtu_on_default_mbufs_turns_scatter_on)
{
	struct rte_eth_rxq_info info;
	struct flow flow;

	pair_start(&a, &b, "", &(struct port_conf){.eth.rxmode.mtu = 9001});
	TEST_ASSERT_SUCCESS(rte_eth_rx_queue_info_get(b, 0, &info));
	TEST_ASSERT(info.scattered_rx);
	flow = flow_between(a, b);
	flow.next.length = 9001 + RTE_ETHER_HDR_LEN;
	flow_run(&flow, 100);
}
