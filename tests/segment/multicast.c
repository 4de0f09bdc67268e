/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Floods go only to the ports that would take them. */

#include "faults.h"

static struct rte_ether_addr
group(uint8_t number)
{
	return (struct rte_ether_addr){{1, 0, 0x5e, 0, 0, number}};
}

static void
join(uint16_t port, uint8_t first, uint8_t count)
{
	struct rte_ether_addr groups[UINT8_MAX];

	for (uint8_t i = 0; i < count; i++)
		groups[i] = group(first + i);
	TEST_ASSERT_SUCCESS(rte_eth_dev_set_mc_addr_list(port, groups, count));
}

static uint16_t
subscriber_start(uint16_t hub, const struct port_conf *conf)
{
	const uint16_t port = spoke_start(hub, 1, "", conf);

	TEST_ASSERT_SUCCESS(rte_eth_promiscuous_disable(port));
	return port;
}

TEST_CASE(a_change_of_groups_or_modes_holds_when_its_call_returns)
{
	const uint16_t hub = hub_start("", NULL);
	struct rte_ether_addr added = group(200);
	uint16_t spokes[3];

	for (int i = 0; i < 3; i++)
		spokes[i] = subscriber_start(hub, NULL);
	TEST_ASSERT_EQUAL(mac_reaches(hub, group(1), spokes, 3), 0);
	TEST_ASSERT_EQUAL(mac_reaches(hub, unknown_mac, spokes, 3), 0);
	TEST_ASSERT_EQUAL(port_xstat(hub, "tx_filtered_packets"), 2);

	join(spokes[0], 1, 128);
	TEST_ASSERT_EQUAL(mac_reaches(hub, group(128), spokes, 3), 1);
	TEST_ASSERT_EQUAL(mac_reaches(hub, group(129), spokes, 3), 0);
	TEST_ASSERT_SUCCESS(rte_eth_dev_mac_addr_add(spokes[0], &added, 0));
	TEST_ASSERT_EQUAL(mac_reaches(hub, added, spokes, 3), 1);
	TEST_ASSERT_SUCCESS(rte_eth_allmulticast_enable(spokes[1]));
	TEST_ASSERT_EQUAL(mac_reaches(hub, group(1), spokes, 3), 3);
	TEST_ASSERT_SUCCESS(rte_eth_promiscuous_enable(spokes[2]));
	TEST_ASSERT_EQUAL(mac_reaches(hub, group(1), spokes, 3), 7);
	TEST_ASSERT_EQUAL(mac_reaches(hub, unknown_mac, spokes, 3), 4);

	join(spokes[0], 0, 0);
	TEST_ASSERT_EQUAL(mac_reaches(hub, group(1), spokes, 3), 6);
	TEST_ASSERT_SUCCESS(rte_eth_allmulticast_disable(spokes[1]));
	TEST_ASSERT_EQUAL(mac_reaches(hub, group(1), spokes, 3), 4);
	for (int i = 0; i < 3; i++)
		TEST_ASSERT_EQUAL(port_xstat(spokes[i], "rx_drop_filtered_packets"), 0);
	TEST_ASSERT_EQUAL(port_stats(hub).oerrors, 0);
}

TEST_CASE(a_port_outside_a_group_cannot_hold_it_up)
{
	const uint16_t hub = hub_start(NO_TIMEOUT, NULL), member = subscriber_start(hub, NULL),
		       hung = subscriber_start(hub, NULL);
	struct flow flow = flow_between(hub, member);

	join(member, 1, 1);
	join(hung, 2, 1);
	flow.next.dst = group(1);
	flow.next.length = 1500;
	flow_run(&flow, 5000);
	TEST_ASSERT_EQUAL(port_peer(hub, port_address(hung)).tx_frames, 0);
}

TEST_CASE(groups_with_different_members_share_no_pack)
{
	const uint16_t hub = hub_start("pack=1", NULL);
	struct rte_mbuf *mbufs[31];
	uint16_t spokes[2];

	for (uint8_t i = 0; i < 2; i++) {
		spokes[i] = subscriber_start(hub, NULL);
		join(spokes[i], i, 2);
	}
	for (unsigned int i = 0; i < 30; i++)
		mbufs[i] = frame_make(pool_default(), &(struct frame){.dst = group(i / 2 % 3)});
	mbufs[30] = marker_make();
	send_all(hub, 0, mbufs, 31);
	for (int i = 0; i < 2; i++) {
		TEST_ASSERT_EQUAL(frames_before_marker(spokes[i]), 20);
		TEST_ASSERT_EQUAL(port_xstat(spokes[i], "rx_drop_filtered_packets"), 0);
	}
}

/* As many peers as the process has port ids for. */
TEST_CASE(a_group_of_two_costs_two_messages_however_many_peers_there_are)
{
	const struct port_conf small = {.nb_rxd = 32, .nb_txd = 32};
	const uint16_t hub = hub_start("pack=0", NULL);
	struct flow flows[2];

	sim_fault("message-rate");
	for (int i = 0; i < RTE_MIN(RTE_MAX_ETHPORTS - 1, 32); i++) {
		const uint16_t port = subscriber_start(hub, &small);

		join(port, i < 2 ? 1 : 2, 1);
		if (i < 2)
			flows[i] = flow_between(hub, port);
	}
	flows[0].next.dst = group(1);
	for (int i = 0; i < 100; i++) {
		flow_run(&flows[0], 1);
		TEST_ASSERT_EQUAL(frame_consume(receive_one(flows[1].rx_port, 0)).seq, i);
	}
	TEST_ASSERT_EQUAL(port_xstat(hub, "tx_messages") - port_xstat(hub, "tx_note_messages"),
			  200);
}
