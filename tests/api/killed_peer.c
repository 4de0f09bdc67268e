/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* RDMA to a process that is killed. */

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "rig.h"

/* Joins the port in its argument, writes its region's descriptor, and waits to be killed. */
TEST_CASE(helper_owner)
{
	struct end end = end_open(1, "", 0);
	struct rte_pmd_efa_region_desc desc;

	TEST_ASSERT_SUCCESS(prctl(PR_SET_PDEATHSIG, SIGKILL));
	TEST_ASSERT_SUCCESS(rte_pmd_efa_rdma_queue_start(end.port, 0));
	TEST_ASSERT_SUCCESS(rte_pmd_efa_peer_add(end.port, test_args[0]));
	TEST_ASSERT_SUCCESS(rte_pmd_efa_region_export(end.region, &desc));
	TEST_ASSERT_EQUAL(write(TEST_FIRST_FD, &desc, sizeof(desc)), sizeof(desc));
	for (;;)
		pause();
}

static pid_t
start_owner(uint16_t port, struct rte_pmd_efa_region_desc *desc)
{
	int fds[2];
	pid_t pid;

	TEST_ASSERT_SUCCESS(pipe(fds));
	pid = test_spawn("helper_owner", port_address(port), &fds[1], 1);
	close(fds[1]);
	TEST_ASSERT_EQUAL(read(fds[0], desc, sizeof(*desc)), sizeof(*desc));
	close(fds[0]);
	return pid;
}

TEST_CASE(rdma_killed_peer)
{
	struct rig rig = rig_running("peer_timeout_ms=1000", 0);
	struct rte_pmd_efa_counter *counter = own_counter(rig.a.port, RTE_PMD_EFA_QUEUE_RDMA, 0);
	struct rte_pmd_efa_rdma_op op = rig_op(&rig, 0, BLOCK);
	struct rte_pmd_efa_region_desc desc;
	struct rte_pmd_efa_remote remote;
	pid_t owner = start_owner(rig.a.port, &desc);
	uint64_t errors = 0;
	int status = 0;

	op.remote = &remote;
	WAIT_FOR(rte_pmd_efa_region_import(rig.a.port, &desc, &remote) == 0);
	TEST_ASSERT_SUCCESS(run_op(rig.a.port, VERB_READ, op));
	TEST_ASSERT_SUCCESS(kill(owner, SIGKILL));
	TEST_ASSERT_EQUAL(waitpid(owner, NULL, 0), owner);

	/* Until the port notices, its device reports the failure. */
	end_fill(&rig.a);
	for (uint64_t deadline = test_deadline(); test_pause(deadline);) {
		status = run_op(rig.a.port, errors++ % verb_count(rig.a.port), op);
		if (status != -ENOTCONN && status != -ETIMEDOUT)
			break;
		usleep(10000);
	}
	TEST_ASSERT_EQUAL(status, -ESTALE);
	WAIT_FOR(rte_pmd_efa_counter_read_errors(counter) == errors);
	end_check_untouched(&rig.a, 0, 0);
	FOREACH_VERB(verb, rig.a.port)
		rig_transfer(&rig, verb, 0, BLOCK);
	rig_free(&rig);
}
