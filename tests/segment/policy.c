/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Waiting for one peer, and dropping for another. */

#include "faults.h"

/* The peer does not read. Whether the hub drops for it, in many times the wait that comes first. */
static bool
drops_for(uint16_t hub, uint16_t peer)
{
	const uint64_t before = port_peer(hub, port_address(peer)).tx_dropped;
	const bool says_so =
		(port_peer(hub, port_address(peer)).flags & RTE_PMD_EFA_PEER_F_DROP) != 0;
	struct flow flow = flow_between(hub, peer);
	uint64_t until_ms;

	flow.next.length = 1500;
	if (says_so) {
		WAIT_FOR((flow_send(&flow, 32),
			  port_peer(hub, port_address(peer)).tx_dropped != before));
		return true;
	}
	WAIT_FOR(flow_send(&flow, 32) == 0);
	until_ms = test_now_ms() + 100;
	WAIT_FOR((flow_send(&flow, 32), test_now_ms() > until_ms));
	TEST_ASSERT_EQUAL(port_peer(hub, port_address(peer)).tx_dropped, before);
	return false;
}

static void
set_policy(uint16_t hub, const char *name, enum rte_pmd_efa_peer_policy policy)
{
	TEST_ASSERT_SUCCESS(rte_pmd_efa_peer_policy_set(hub, name, policy));
}

TEST_CASE(a_sender_waits_for_its_standby_and_drops_for_the_rest)
{
	const uint16_t hub = hub_start(NO_TIMEOUT ",slow_peer=drop,pack=0", NULL);
	uint16_t standby, other;

	set_policy(hub, "standby", RTE_PMD_EFA_POLICY_BLOCK);
	standby = spoke_start(hub, 1, "name=standby", NULL);
	other = spoke_start(hub, 1, "name=other", NULL);
	TEST_ASSERT(!drops_for(hub, standby) && drops_for(hub, other));
	set_policy(hub, "standby", RTE_PMD_EFA_POLICY_DEFAULT);
	TEST_ASSERT(drops_for(hub, standby));
	port_close(standby);
	port_close(other);
}

TEST_CASE(a_policy_lasts_across_restarts_of_its_peer)
{
	const uint16_t hub = hub_start(NO_TIMEOUT ",pack=0", NULL);
	uint16_t monitor = spoke_start(hub, 1, "name=monitor", NULL);

	TEST_ASSERT_EQUAL(rte_pmd_efa_peer_policy_set(hub, "a:1", RTE_PMD_EFA_POLICY_DROP),
			  -EINVAL);
	TEST_ASSERT_EQUAL(rte_pmd_efa_peer_policy_set(hub, NULL, RTE_PMD_EFA_POLICY_DROP), -EINVAL);
	TEST_ASSERT_EQUAL(rte_pmd_efa_peer_policy_set(hub, "a", RTE_PMD_EFA_POLICY_DROP + 1),
			  -EINVAL);
	TEST_ASSERT(!drops_for(hub, monitor));
	set_policy(hub, "monitor", RTE_PMD_EFA_POLICY_DROP);
	TEST_ASSERT(drops_for(hub, monitor));
	port_close(monitor);
	monitor = spoke_start(hub, 1, "name=monitor", NULL);
	TEST_ASSERT(drops_for(hub, monitor));
	port_close(monitor);
}

TEST_CASE(a_slow_peer_is_logged_once_by_name)
{
	const uint16_t hub = hub_start(STALL_AFTER(200) ",pack=0", NULL),
		       slow = spoke_start(hub, 1, "name=slow", NULL);
	struct flow flow = flow_between(hub, slow);
	const uint64_t deadline = test_deadline();
	uint64_t until_ms = UINT64_MAX, read_ms = 0;

	while (test_now_ms() < until_ms) {
		flow_send(&flow, 32);
		if (test_now_ms() >= read_ms + 10) {
			flow_receive(&flow);
			read_ms = test_now_ms();
		}
		if (until_ms == UINT64_MAX && log_count("has slowed this port") != 0)
			until_ms = test_now_ms() + 500;
		TEST_ASSERT(test_pause(deadline), "waiting for the log");
	}
	flow_run(&flow, 0);
	TEST_ASSERT_EQUAL(log_count("has slowed this port"), 1);
	TEST_ASSERT(log_count("peer slow (") > 0);
}
