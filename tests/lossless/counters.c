/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Hardware completion counters keep their promise, though senders wait for credit. */

#include "crowd.h"

#define RING 256

static struct rte_pmd_efa_counter *
hardware_counter(uint16_t port, enum rte_pmd_efa_queue_type type)
{
	struct rte_pmd_efa_counter *counter = own_counter(port, type, 0);

	if (rte_pmd_efa_counter_kind_get(counter) != RTE_PMD_EFA_COUNTER_HARDWARE)
		test_skip("no hardware counters");
	return counter;
}

/* Among 16 streams, one has credit for a small part of the ring, and nobody reads to give more. */
TEST_CASE(counters_reach_a_full_ring_with_nobody_polling)
{
	struct crowd *crowd = crowd_around(hub_start("", &(struct port_conf){.nb_rxd = RING}));
	struct rte_pmd_efa_counter *sent, *arrived;
	struct flow *flow = &crowd->flows[0];

	crowd_add_streams(crowd, 16, "", 2 * RING);
	arrived = hardware_counter(crowd->receiver, RTE_PMD_EFA_QUEUE_RX);
	sent = hardware_counter(flow->tx_port, RTE_PMD_EFA_QUEUE_TX);
	flow_send_all(flow, RING);
	WAIT_FOR(rte_pmd_efa_counter_read(arrived) >= RING);
	WAIT_FOR(rte_pmd_efa_counter_read(sent) >= RING);
	WAIT_FOR((crowd_receive(crowd, 32), crowd->received == RING));
	/* Neither credit nor its release is a frame. */
	tx_idle(flow->tx_port, 20);
	crowd_check_accounts(crowd);
	TEST_ASSERT_EQUAL(rte_pmd_efa_counter_read(arrived), RING);
	TEST_ASSERT_EQUAL(rte_pmd_efa_counter_read(sent), RING);
}

/* Some sends fail after they have arrived, so the device counts an error and a duplicate. */
TEST_CASE(counters_count_a_frame_once_though_it_was_sent_again)
{
	struct crowd *crowd = crowd_around(hub_start("", &(struct port_conf){.nb_rxd = RING}));
	struct rte_pmd_efa_counter *sent, *arrived;
	const unsigned int count = 4 * RING;

	crowd_add_streams(crowd, 1, "", RING);
	arrived = hardware_counter(crowd->receiver, RTE_PMD_EFA_QUEUE_RX);
	sent = hardware_counter(crowd->senders[0], RTE_PMD_EFA_QUEUE_TX);
	sim_fault("inject=13,device=1,imm=1,delivered,every=20");
	crowd_finish(crowd, count);
	WAIT_FOR((tx_idle(crowd->senders[0], 1), crowd_receive(crowd, 32),
		  rte_pmd_efa_counter_read(sent) == count &&
			  rte_pmd_efa_counter_read_errors(sent) == 0 &&
			  rte_pmd_efa_counter_read(arrived) == count));
	TEST_ASSERT(port_xstat(crowd->senders[0], "tx_unresponsive_errors") != 0);
	crowd_check_accounts(crowd);
}
