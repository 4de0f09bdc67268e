/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* RDMA queues whose queue pairs fall into the error state. */

#include <efa_sim_ctl.h>

#include "rig.h"
#include "traffic.h"

static unsigned int resets;

static struct rig
watched_rig(void)
{
	struct rig rig = rig_running("", 0);

	TEST_ASSERT_SUCCESS(rte_eth_dev_callback_register(rig.a.port, RTE_ETH_EVENT_INTR_RESET,
							  count_event, &resets));
	return rig;
}

/* Numbers are given from the lowest that is free, and the control queue pair came first. */
static void
fail_rdma_queue(unsigned int events)
{
	TEST_ASSERT_EQUAL(sim_objects(0, "qp"), 2);
	sim_fault("qp-error=0,qpn=1");
	WAIT_FOR(events_seen(&resets) == events);
}

static void
wait_until_rejoined(const struct rig *rig)
{
	WAIT_FOR(port_peer(rig->b.port, port_address(rig->a.port)).rdma_queues == 1 &&
		 port_peer(rig->a.port, port_address(rig->b.port)).state == RTE_PMD_EFA_PEER_UP);
}

TEST_CASE(fault_failure_is_noticed_after_a_restart_by_hand)
{
	struct rig rig = watched_rig();

	for (unsigned int failures = 1; failures <= 2; failures++) {
		fail_rdma_queue(failures);
		TEST_ASSERT_SUCCESS(rte_pmd_efa_rdma_queue_stop(rig.a.port, 0));
		queue_start_for(rig.a.port, 0, rig.b.port);
		rig_transfer(&rig, VERB_READ, 0, BLOCK);
	}

	/* And after the failed queue has only been released. */
	fail_rdma_queue(3);
	TEST_ASSERT_SUCCESS(rte_pmd_efa_rdma_queue_release(rig.a.port, 0));
	sim_fault("qp-error=0");
	WAIT_FOR(events_seen(&resets) == 4);
	rig_free(&rig);
}

TEST_CASE(fault_reset_that_fails_works_at_the_next_try)
{
	struct rig rig = watched_rig();

	/* The first failure is the RDMA queue's alone; the second takes the address too. */
	for (unsigned int failures = 1; failures <= 2; failures++) {
		if (failures == 1) {
			fail_rdma_queue(failures);
		} else {
			sim_fault("qp-error=0");
			WAIT_FOR(events_seen(&resets) == failures);
		}
		sim_fault("fail-command=1,name=create_qp");
		TEST_ASSERT(rte_eth_dev_reset(rig.a.port) < 0);
		TEST_ASSERT_EQUAL(log_count("cannot create a queue pair"), failures);
		TEST_ASSERT_SUCCESS(rte_eth_dev_reset(rig.a.port));
		wait_until_rejoined(&rig);
		rig_transfer(&rig, VERB_READ, 0, BLOCK);
		TEST_ASSERT_EQUAL(events_seen(&resets), failures);
	}
	rig_free(&rig);
}

TEST_CASE(fault_failure_that_a_reset_misses_is_raised_again)
{
	struct rig rig = watched_rig();

	sim_fault("qp-error=0");
	WAIT_FOR(events_seen(&resets) == 1);
	sim_fault("fail-command=1,name=query_qp,count=1000");
	TEST_ASSERT_SUCCESS(rte_eth_dev_reset(rig.a.port));
	sim_fault("fail-command=none");
	WAIT_FOR(events_seen(&resets) == 2);
	TEST_ASSERT_SUCCESS(rte_eth_dev_reset(rig.a.port));
	wait_until_rejoined(&rig);
	rig_transfer(&rig, VERB_READ, 0, BLOCK);
	rig_free(&rig);
}
