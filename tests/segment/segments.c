/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Ports of different segments. test_access.py has the hosts that may not call. */

#include "faults.h"

TEST_CASE(ports_of_different_segments_refuse_each_other_and_say_why)
{
	const uint16_t live = port_open(0, "segment=live"),
		       staging = port_open(1, "segment=staging"), plain = port_open(1, "");

	TEST_ASSERT_SUCCESS(rte_pmd_efa_peer_add(staging, port_address(live)));
	TEST_ASSERT_SUCCESS(rte_pmd_efa_peer_add(live, port_address(plain)));
	WAIT_FOR(port_xstat(staging, "control_rx_refused_messages") >= 3 &&
		 port_xstat(plain, "control_rx_refused_messages") >= 3 &&
		 port_xstat(live, "peer_refused_events") >= 2);
	port_introduce(port_open(1, "segment=live"), live);

	TEST_ASSERT_EQUAL(log_count("it has segment=staging, and this port has segment=live"), 1);
	TEST_ASSERT_EQUAL(log_count("it has segment=live, and this port has segment=staging"), 1);
	TEST_ASSERT_EQUAL(log_count("has no segment=; to join them, give both segment=live"), 1);
	TEST_ASSERT_EQUAL(port_xstat(live, "peer_refused_events"), 2);
	TEST_ASSERT_EQUAL(port_xstat(live, "peer_up_events"), 1);
	TEST_ASSERT_EQUAL(port_xstat(staging, "peer_up_events"), 0);
	TEST_ASSERT_EQUAL(port_xstat(plain, "peer_up_events"), 0);
}
