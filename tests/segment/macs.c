/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Who gets the frames for a MAC that several ports have. */

#include "faults.h"

#define LIVE "name=live,mac=02:00:00:00:aa:01"
#define OTHER "name=other,mac=02:00:00:00:aa:01"

static struct rte_ether_addr shared_mac = {{2, 0, 0, 0, 0xaa, 1}};

static void
speak(uint16_t from, uint16_t hub, struct rte_mbuf *mbuf)
{
	send_one(from, 0, mbuf);
	rte_pktmbuf_free(receive_one(hub, 0));
}

static struct rte_mbuf *
frame_from_shared_mac(uint16_t hub)
{
	return frame_make(pool_default(), &(struct frame){.dst = port_mac(hub), .src = shared_mac});
}

TEST_CASE(a_stray_port_does_not_take_a_live_mac_and_all_three_log_it)
{
	const uint16_t hub = hub_start(NO_TIMEOUT, NULL);
	uint16_t spokes[2];

	spokes[0] = spoke_start(hub, 1, LIVE, NULL);
	TEST_ASSERT_EQUAL(log_count("MAC, 02:00:00:00:AA:01"), 0);
	spokes[1] = spoke_start(hub, 2, OTHER, NULL);
	speak(spokes[1], hub, frame_from_shared_mac(hub));
	/* On a busy machine the owner may miss a probe, but the stray port never keeps the MAC. */
	for (int i = 0; i < 100; i++)
		WAIT_FOR(mac_reaches(hub, shared_mac, spokes, 2) == 1);
	WAIT_FOR(log_count("port other also has this port's MAC, 02:00:00:00:AA:01") == 1 &&
		 log_count("port live also has this port's MAC") == 1);
	TEST_ASSERT_EQUAL(log_count("has the same MAC, 02:00:00:00:AA:01"), 1);
	TEST_ASSERT_EQUAL(port_xstat(spokes[0], "peer_mac_conflict_events"), 1);
}

TEST_CASE(a_mac_goes_by_who_started_first_and_not_by_who_joined_first)
{
	const uint16_t hub = hub_start(NO_TIMEOUT, NULL);
	uint16_t spokes[2] = {port_open(1, LIVE)};

	spokes[1] = spoke_start(hub, 2, OTHER, NULL);
	port_introduce(hub, spokes[0]);
	TEST_ASSERT_EQUAL(mac_reaches(hub, shared_mac, &spokes[1], 1), 1);
	port_start(spokes[0], NULL);
	WAIT_FOR(mac_reaches(hub, shared_mac, spokes, 2) == 1);
}

TEST_CASE(a_port_logs_a_peer_that_has_its_mac)
{
	port_introduce(port_open(0, LIVE), port_open(1, OTHER));
	TEST_ASSERT_EQUAL(log_count("port other also has this port's MAC"), 1);
	TEST_ASSERT_EQUAL(log_count("port live also has this port's MAC"), 1);
}

TEST_CASE(a_standby_has_the_mac_while_the_owner_cannot_receive)
{
	const uint16_t hub = hub_start(NO_TIMEOUT, NULL), live = spoke_start(hub, 1, LIVE, NULL);
	const uint16_t spokes[] = {live, spoke_start(hub, 2, OTHER, NULL)};

	TEST_ASSERT_SUCCESS(rte_eth_dev_stop(live));
	WAIT_FOR(mac_reaches(hub, shared_mac, &spokes[1], 1) == 1);
	TEST_ASSERT_SUCCESS(rte_eth_dev_start(live));
	WAIT_FOR(mac_reaches(hub, shared_mac, spokes, 2) == 1);
	port_close(live);
	WAIT_FOR(mac_reaches(hub, shared_mac, &spokes[1], 1) == 1);
}

TEST_CASE(a_standby_takes_over_from_a_silent_owner_long_before_the_timeout)
{
	const uint16_t hub = hub_start(NO_TIMEOUT, NULL),
		       live = spoke_start(hub, 1, LIVE "," NO_TIMEOUT, NULL),
		       standby = spoke_start(hub, 2, OTHER, NULL);

	sim_fault("inject=0,device=1,count=1000000");
	WAIT_FOR((rte_delay_us_sleep(10000), mac_reaches(hub, shared_mac, &standby, 1) == 1));
	TEST_ASSERT_EQUAL(port_peer(hub, port_address(live)).state, RTE_PMD_EFA_PEER_UP);
	sim_fault("inject=none");
	port_close(live);
}

TEST_CASE(a_restarted_port_gets_every_frame_once_it_is_up)
{
	const uint16_t hub = hub_start(NO_TIMEOUT, NULL),
		       dead = spoke_start(hub, 1, LIVE "," NO_TIMEOUT, NULL);
	uint16_t restarted;

	sim_fault("inject=0,device=1,count=1000000");
	restarted = spoke_start(hub, 2, LIVE, NULL);
	TEST_ASSERT_EQUAL(mac_reaches(hub, shared_mac, &restarted, 1), 1);
	TEST_ASSERT_EQUAL(log_count("has the same MAC"), 0);
	sim_fault("inject=none");
	port_close(dead);
}

TEST_CASE(a_virtual_mac_follows_its_master)
{
	const uint16_t hub = hub_start("", NULL);
	uint16_t spokes[2];

	for (int i = 0; i < 2; i++) {
		spokes[i] = spoke_start(hub, 1, "", NULL);
		TEST_ASSERT_SUCCESS(rte_eth_promiscuous_disable(spokes[i]));
		TEST_ASSERT_SUCCESS(rte_eth_dev_mac_addr_add(spokes[i], &shared_mac, 0));
	}
	TEST_ASSERT_EQUAL(mac_reaches(hub, shared_mac, spokes, 2), 3);
	for (int i = 0; i < 4; i++) {
		speak(spokes[i % 2], hub, frame_from_shared_mac(hub));
		TEST_ASSERT_EQUAL(mac_reaches(hub, shared_mac, spokes, 2), 1u << i % 2);
	}
	TEST_ASSERT_SUCCESS(rte_eth_dev_stop(spokes[1]));
	TEST_ASSERT_EQUAL(mac_reaches(hub, shared_mac, spokes, 1), 1);
	TEST_ASSERT_EQUAL(port_xstat(hub, "peer_mac_conflict_events"), 0);
}

TEST_CASE(adding_the_mac_of_a_live_port_does_not_take_it)
{
	const uint16_t hub = hub_start("", NULL), first = spoke_start(hub, 1, "", NULL);
	const uint16_t spokes[] = {first, spoke_start(hub, 1, LIVE, NULL),
				   spoke_start(hub, 1, "", NULL)};

	for (int i = 0; i < 3; i += 2) {
		TEST_ASSERT_SUCCESS(rte_eth_dev_mac_addr_add(spokes[i], &shared_mac, 0));
		speak(spokes[i], hub, frame_from_shared_mac(hub));
	}
	TEST_ASSERT_EQUAL(mac_reaches(hub, shared_mac, spokes, 3), 2);
}

/* With a tag in its bytes, or one for the port to insert. */
static struct rte_mbuf *
tagged(struct rte_mbuf *mbuf, uint16_t tci, bool by_port)
{
	mbuf->vlan_tci = tci;
	if (by_port)
		mbuf->ol_flags |= RTE_MBUF_F_TX_VLAN;
	else
		TEST_ASSERT_SUCCESS(rte_vlan_insert(&mbuf));
	return mbuf;
}

TEST_CASE(one_mac_is_learnt_for_each_vlan)
{
	/* The first two differ only in their top bit. */
	static const uint16_t vlans[] = {5, 2053, 6};
	const struct port_conf conf = {.eth.txmode.offloads = RTE_ETH_TX_OFFLOAD_VLAN_INSERT,
				       .eth.rxmode.offloads = RTE_ETH_RX_OFFLOAD_VLAN_STRIP};
	const struct frame frame = {.dst = shared_mac};
	const uint16_t hub = hub_start("", &conf), priority = 0xa000;
	uint16_t spokes[RTE_DIM(vlans)];

	for (size_t i = 0; i < RTE_DIM(vlans); i++)
		spokes[i] = spoke_start(hub, 1, "", NULL);
	for (size_t i = 0; i < RTE_DIM(vlans); i++)
		speak(spokes[i], hub, tagged(frame_from_shared_mac(hub), vlans[i], false));
	for (size_t i = 0; i < 2 * RTE_DIM(vlans); i++)
		TEST_ASSERT_EQUAL(mbuf_reaches(hub,
					       tagged(frame_make(pool_default(), &frame),
						      vlans[i / 2] | priority, i % 2),
					       spokes, 3),
				  1u << i / 2);
	TEST_ASSERT_EQUAL(mac_reaches(hub, shared_mac, spokes, 3), 7);
	speak(spokes[1], hub, tagged(frame_from_shared_mac(hub), priority, false));
	TEST_ASSERT_EQUAL(mac_reaches(hub, shared_mac, spokes, 3), 2);
}
