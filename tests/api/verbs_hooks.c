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
		sim_fault("rnr=none");
		late_status = poll_one(rig->a.port, 0).status;
	}
	return next(qp);
}

/* libefa forgets the completions of a queue pair that is gone. */
TEST_CASE(an_immediate_that_comes_during_a_stop_is_delivered_or_fails)
{
	struct rig rig = rig_running("datapath=verbs," NO_TIMEOUT, CAP_WRITE);
	struct rte_pmd_efa_rdma_completion completion;

	sim_fault("rnr=1");
	rig_post_blocks(&rig, VERB_WRITE_IMM, 1);
	waiting_rig = &rig;
	TEST_ASSERT_SUCCESS(rte_pmd_efa_rdma_queue_stop(rig.b.port, 0));
	TEST_ASSERT(waiting_rig == NULL);
	TEST_ASSERT_EQUAL(rte_pmd_efa_rdma_poll(rig.b.port, 0, &completion, 1), late_status == 0);
	rig_free(&rig);
}
