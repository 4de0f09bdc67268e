/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Cases that stand between the driver and libibverbs, to act at one exact moment. */

#include <dlfcn.h>

#include <infiniband/verbs.h>

#include "faults.h"
#include "rig.h"

static __thread struct rig *waiting_rig;
static int late_status;

int
ibv_destroy_qp(struct ibv_qp *qp)
{
	int (*next)(struct ibv_qp *) = dlsym(RTLD_NEXT, "ibv_destroy_qp");
	const struct rig *rig = waiting_rig;

	waiting_rig = NULL;
	if (rig != NULL) {
		struct rte_pmd_efa_rdma_completion done;

		sim_fault("rnr=none");
		do
			done = poll_one(rig->a.port, 0);
		while (done.kind != kind_of(VERB_WRITE_IMM));
		late_status = done.status;
	}
	return next(qp);
}

/* libefa forgets the completions of a queue pair that is gone. */
static void
stop_under_an_immediate(const char *devargs, bool is_busy)
{
	struct rig rig = rig_running(devargs, CAP_WRITE);
	struct rig back = {rig.b, rig.a, region_share(rig.a.region, rig.b.port)};
	struct rte_pmd_efa_rdma_completion completions[2];

	sim_fault("rnr=0");
	sim_fault("rnr=1");
	rig_post_blocks(&rig, VERB_WRITE_IMM, 1);
	if (is_busy)
		rig_post_blocks(&back, VERB_WRITE_IMM, 1);
	waiting_rig = &rig;
	TEST_ASSERT_SUCCESS(rte_pmd_efa_rdma_queue_stop(rig.b.port, 0));
	TEST_ASSERT(waiting_rig == NULL);
	TEST_ASSERT_EQUAL(rte_pmd_efa_rdma_poll(rig.b.port, 0, completions, 2),
			  is_busy + (late_status == 0));
	rig_free(&rig);
}

TEST_CASE(an_immediate_that_comes_during_a_stop_is_delivered_or_fails)
{
	stop_under_an_immediate("datapath=verbs," NO_TIMEOUT, false);
}

TEST_CASE(an_immediate_that_comes_as_a_busy_queue_stops_is_delivered_or_fails)
{
	stop_under_an_immediate("datapath=verbs,counters=software," NO_TIMEOUT, true);
}
