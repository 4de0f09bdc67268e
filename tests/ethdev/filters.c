/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* What a running port lets in: MAC filters and the MTU. */

#include <string.h>

#include "traffic.h"

static struct rte_ether_addr
numbered_mac(uint8_t first, uint8_t number)
{
	return (struct rte_ether_addr){{first, 0, 0x5e, 0, 1, number}};
}

static bool
mac_passes(uint16_t from, uint16_t to, struct rte_ether_addr dst)
{
	return frame_passes(from, to, (struct frame){.dst = dst});
}

static bool
length_passes(uint16_t from, uint16_t to, uint32_t length)
{
	return frame_passes(from, to, (struct frame){.length = length});
}

TEST_CASE(promiscuous_mode)
{
	uint16_t a, b;

	pair_start(&a, &b, "", NULL);
	TEST_ASSERT_EQUAL(rte_eth_promiscuous_get(b), 1);
	TEST_ASSERT(mac_passes(a, b, unknown_mac));
	TEST_ASSERT(mac_passes(a, b, numbered_mac(1, 1)));

	TEST_ASSERT_SUCCESS(rte_eth_promiscuous_disable(b));
	TEST_ASSERT(!mac_passes(a, b, unknown_mac));
	TEST_ASSERT(mac_passes(a, b, port_mac(b)));
	TEST_ASSERT(mac_passes(a, b, broadcast_mac));
	TEST_ASSERT_EQUAL(port_xstat(b, "rx_drop_filtered_packets"), 1);
	TEST_ASSERT_EQUAL(port_stats(b).ierrors, 0);

	TEST_ASSERT_SUCCESS(rte_eth_promiscuous_enable(b));
	TEST_ASSERT(mac_passes(a, b, unknown_mac));
}

TEST_CASE(allmulticast_mode)
{
	uint16_t a, b;

	pair_start(&a, &b, "", NULL);
	TEST_ASSERT_SUCCESS(rte_eth_promiscuous_disable(b));
	TEST_ASSERT_SUCCESS(rte_eth_allmulticast_enable(b));
	TEST_ASSERT(mac_passes(a, b, numbered_mac(1, 1)));
	TEST_ASSERT(!mac_passes(a, b, unknown_mac));
	TEST_ASSERT_SUCCESS(rte_eth_allmulticast_disable(b));
	TEST_ASSERT(!mac_passes(a, b, numbered_mac(1, 1)));
}

TEST_CASE(multicast_filter)
{
	struct rte_ether_addr groups[] = {numbered_mac(1, 1), numbered_mac(1, 2)};
	uint16_t a, b;

	pair_start(&a, &b, "", NULL);
	TEST_ASSERT_SUCCESS(rte_eth_promiscuous_disable(b));
	TEST_ASSERT_SUCCESS(rte_eth_allmulticast_disable(b));
	TEST_ASSERT_SUCCESS(rte_eth_dev_set_mc_addr_list(b, groups, 2));
	TEST_ASSERT(mac_passes(a, b, groups[0]) && mac_passes(a, b, groups[1]));
	TEST_ASSERT(!mac_passes(a, b, numbered_mac(1, 3)));
	TEST_ASSERT_SUCCESS(rte_eth_dev_set_mc_addr_list(b, &groups[1], 1));
	TEST_ASSERT(!mac_passes(a, b, groups[0]) && mac_passes(a, b, groups[1]));
	TEST_ASSERT_EQUAL(rte_eth_dev_set_mc_addr_list(b, NULL, 1), -EINVAL);
	TEST_ASSERT_SUCCESS(rte_eth_dev_set_mc_addr_list(b, NULL, 0));
	TEST_ASSERT(!mac_passes(a, b, groups[1]));
}

TEST_CASE(added_macs_pass_the_filter_and_attract_their_frames)
{
	struct rte_ether_addr mac;
	uint32_t limit;
	uint16_t a, b;

	pair_start(&a, &b, "", NULL);
	port_join(a, 1, "", NULL);
	TEST_ASSERT_SUCCESS(rte_eth_promiscuous_disable(b));
	limit = dev_info(b).max_mac_addrs;
	for (uint32_t i = 1; i <= limit; i++) {
		mac = numbered_mac(2, i);
		TEST_ASSERT_EQUAL(rte_eth_dev_mac_addr_add(b, &mac, 0), i < limit ? 0 : -ENOSPC);
	}
	for (uint32_t i = 1; i < limit; i++) {
		send_frame(a, 0, (struct frame){.dst = numbered_mac(2, i), .seq = i});
		TEST_ASSERT_EQUAL(frame_consume(receive_one(b, 0)).seq, i);
	}
	TEST_ASSERT_EQUAL(port_xstat(a, "tx_flooded_packets"), 0);

	mac = numbered_mac(2, 3);
	TEST_ASSERT_SUCCESS(rte_eth_dev_mac_addr_remove(b, &mac));
	TEST_ASSERT(!mac_passes(a, b, mac));
	TEST_ASSERT(mac_passes(a, b, numbered_mac(2, 4)));
}

TEST_CASE(the_mac_changes_while_running)
{
	struct rte_ether_addr old, new = numbered_mac(2, 1), seen;
	uint16_t a, b;

	pair_start(&a, &b, "", NULL);
	port_join(a, 1, "", NULL);
	TEST_ASSERT_SUCCESS(rte_eth_promiscuous_disable(b));
	old = port_mac(b);
	TEST_ASSERT_SUCCESS(rte_eth_dev_default_mac_addr_set(b, &new));
	seen = port_peer(a, port_address(b)).mac;
	TEST_ASSERT(rte_is_same_ether_addr(&seen, &new));
	run_between(a, b, 100);
	TEST_ASSERT_EQUAL(port_xstat(a, "tx_flooded_packets"), 0);
	TEST_ASSERT(!mac_passes(a, b, old));
}

TEST_CASE(the_mtu_changes_while_running)
{
	const struct port_conf conf = {.pool = pool_create(2047, 9216 + RTE_ETHER_HDR_LEN)};
	uint16_t a, b, stored;
	uint64_t dropped = 0;

	pair_start(&a, &b, "", &conf);
	const uint16_t mtus[] = {2400, 4800, dev_info(b).max_mtu, 1500, dev_info(b).min_mtu};

	for (size_t i = 0; i < RTE_DIM(mtus); i++) {
		uint32_t longest = mtus[i] + RTE_ETHER_HDR_LEN;

		TEST_ASSERT_SUCCESS(rte_eth_dev_set_mtu(b, mtus[i]));
		TEST_ASSERT_SUCCESS(rte_eth_dev_get_mtu(b, &stored));
		TEST_ASSERT_EQUAL(stored, mtus[i]);
		TEST_ASSERT(length_passes(a, b, longest - 9) && length_passes(a, b, longest));
		TEST_ASSERT(!length_passes(a, b, longest + 9), "MTU %u", mtus[i]);
		TEST_ASSERT_EQUAL(port_xstat(a, "tx_drop_too_long_packets"), ++dropped);
	}
	TEST_ASSERT_EQUAL(rte_eth_dev_set_mtu(b, dev_info(b).max_mtu + 1), -EINVAL);
}

TEST_CASE(an_mtu_change_that_does_not_fit_changes_nothing)
{
	uint16_t a, b, mtu;

	pair_start(&a, &b, "", NULL);
	TEST_ASSERT_SUCCESS(rte_eth_dev_stop(b));
	port_start(b, &(struct port_conf){.nb_rxd = 32, .pool = pool_create(39, 400)});
	WAIT_FOR(port_link_up(a) && port_link_up(b));
	TEST_ASSERT_EQUAL(rte_eth_dev_set_mtu(b, 4000), -EINVAL);
	TEST_ASSERT(log_count("use a larger pool, or larger mbufs") > 0);
	TEST_ASSERT_SUCCESS(rte_eth_dev_get_mtu(b, &mtu));
	TEST_ASSERT_EQUAL(mtu, RTE_ETHER_MTU);
	TEST_ASSERT(length_passes(a, b, 1514) && !length_passes(a, b, 1600));
}

TEST_CASE(the_mtu_grows_into_more_segments_while_the_queue_runs)
{
	const struct port_conf conf = {.eth.rxmode.offloads = RTE_ETH_RX_OFFLOAD_SCATTER};
	struct flow flow;
	uint16_t a, b;

	pair_start(&a, &b, "", &conf);
	TEST_ASSERT_SUCCESS(rte_eth_dev_set_mtu(b, 4000));
	flow = flow_between(a, b);
	flow.next.length = 4014;
	flow_run(&flow, 1000);
}

TEST_CASE(a_vlan_tag_may_exceed_the_mtu)
{
	uint8_t bytes[RTE_ETHER_MTU + RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN] = {[12] = 0x81};
	struct rte_mbuf *mbuf;
	uint16_t a, b;

	pair_start(&a, &b, "", NULL);
	send_one(a, 0, mbuf_from_bytes(pool_default(), bytes, sizeof(bytes)));
	mbuf = receive_one(b, 0);
	TEST_ASSERT_EQUAL(mbuf->pkt_len, sizeof(bytes));
	TEST_ASSERT(memcmp(rte_pktmbuf_mtod(mbuf, void *), bytes, sizeof(bytes)) == 0);
	rte_pktmbuf_free(mbuf);
}

TEST_CASE(settings_survive_a_restart)
{
	struct rte_ether_addr added = numbered_mac(2, 1), group = numbered_mac(1, 1);
	uint16_t a, b;

	pair_start(&a, &b, "", NULL);
	TEST_ASSERT_SUCCESS(rte_eth_promiscuous_disable(b));
	TEST_ASSERT_SUCCESS(rte_eth_allmulticast_disable(b));
	TEST_ASSERT_SUCCESS(rte_eth_dev_mac_addr_add(b, &added, 0));
	TEST_ASSERT_SUCCESS(rte_eth_dev_set_mc_addr_list(b, &group, 1));
	TEST_ASSERT_SUCCESS(rte_eth_dev_set_mtu(b, 1000));
	TEST_ASSERT_SUCCESS(rte_eth_dev_stop(b));
	TEST_ASSERT_SUCCESS(rte_eth_dev_start(b));
	WAIT_FOR(port_link_up(a));

	TEST_ASSERT(mac_passes(a, b, added) && mac_passes(a, b, group));
	TEST_ASSERT(!mac_passes(a, b, unknown_mac) && !mac_passes(a, b, numbered_mac(1, 2)));
	TEST_ASSERT(frame_passes(a, b, (struct frame){.dst = added, .length = 1014}));
	TEST_ASSERT(!frame_passes(a, b, (struct frame){.dst = added, .length = 1023}));
}
