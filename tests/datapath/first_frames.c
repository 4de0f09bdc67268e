/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* A frame for a peer that is up waits for its stream, for a bounded time. */

#include "faults.h"

/* The bound, less a little for two clocks that round. */
#define PATIENCE_MS 480

static bool
lists_a_queue(uint16_t hub, uint16_t port)
{
	struct rte_pmd_efa_peer_info peer = port_peer(hub, port_address(port));

	return peer.state == RTE_PMD_EFA_PEER_UP && peer.nb_rx_queues != 0;
}

/* Returns false if the machine was so slow that the driver was free to drop the frame. */
static bool
greet(uint16_t hub, bool started)
{
	uint16_t port = port_open(1, NO_TIMEOUT);
	struct flow flow = flow_between(hub, port);
	uint64_t errors = port_stats(hub).oerrors, start;
	bool in_time, taken;

	port_setup(port, NULL);
	if (started)
		TEST_ASSERT_SUCCESS(rte_eth_dev_start(port));
	start = test_now_ms();
	TEST_ASSERT_SUCCESS(rte_pmd_efa_peer_add(port, port_address(hub)));
	WAIT_FOR(lists_a_queue(hub, port));
	taken = flow_send(&flow, 1);
	if (!started)
		TEST_ASSERT_SUCCESS(rte_eth_dev_start(port));
	flow_send_singly(&flow, !taken);
	in_time = test_now_ms() - start < PATIENCE_MS;
	if (in_time) {
		TEST_ASSERT_EQUAL(port_stats(hub).oerrors, errors);
		flow_drain(&flow);
	}
	port_close(port);
	return in_time;
}

TEST_CASE(the_first_frame_reaches_a_peer_that_joins_started)
{
	uint16_t hub = hub_start(NO_TIMEOUT, NULL);

	/* The grant comes late if one of the first control messages is lost. */
	for (int i = 0; i < 8; i++) {
		sim_fault("inject=13,device=%d,imm=0,skip=%d", i % 2, i / 2);
		WAIT_FOR(greet(hub, true));
		sim_fault("inject=none");
	}
}

TEST_CASE(the_first_frame_reaches_a_peer_that_is_about_to_start)
{
	uint16_t hub = hub_start(NO_TIMEOUT, NULL);

	WAIT_FOR(greet(hub, false));
}

TEST_CASE(a_peer_that_never_starts_is_not_waited_for_long)
{
	uint16_t hub = hub_start(NO_TIMEOUT, NULL), port = port_open(1, NO_TIMEOUT);
	struct flow flow = flow_between(hub, port);
	uint64_t start = test_now_ms();

	port_setup(port, NULL);
	port_introduce(port, hub);
	WAIT_FOR(lists_a_queue(hub, port));
	flow_send_singly(&flow, 1);
	TEST_ASSERT(test_now_ms() - start >= PATIENCE_MS);
	for (int i = 0; i < 9; i++)
		TEST_ASSERT(flow_send(&flow, 1));
	TEST_ASSERT_EQUAL(port_stats(hub).oerrors, 10);
}
