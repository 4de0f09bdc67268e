/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Regions that are published under a name, and looked up. */

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "rig.h"

static int
look_up(const struct rig *rig, const char *name, uint64_t timeout_us,
	struct rte_pmd_efa_remote *remote)
{
	return rte_pmd_efa_region_lookup(rig->a.port, port_address(rig->b.port), name, timeout_us,
					 remote);
}

TEST_CASE(rdma_a_name_gives_its_region_until_it_is_withdrawn)
{
	struct rig rig = rig_running("", 0);
	struct rte_pmd_efa_region *second =
		region_register(rig.b.port, rig.b.memory, BLOCK, RTE_PMD_EFA_ACCESS_REMOTE_READ);
	struct rte_pmd_efa_remote remote;

	TEST_ASSERT_EQUAL(look_up(&rig, "log", 0, &remote), -ENOENT);
	TEST_ASSERT_SUCCESS(rte_pmd_efa_region_publish(rig.b.region, "log"));
	TEST_ASSERT_EQUAL(rte_pmd_efa_region_publish(second, "log"), -EEXIST);
	memset(&rig.remote, 0, sizeof(rig.remote));
	TEST_ASSERT_SUCCESS(look_up(&rig, "log", long_us(), &rig.remote));
	TEST_ASSERT_EQUAL(rig.remote.length, REGION_SIZE);
	FOREACH_VERB(verb, rig.a.port)
		rig_transfer(&rig, verb, 100, BLOCK);
	TEST_ASSERT_SUCCESS(rte_pmd_efa_region_lookup(rig.a.port, NULL, "log", 0, &remote));
	TEST_ASSERT_SUCCESS(rte_pmd_efa_region_lookup(rig.a.port, port_info(rig.b.port).port_name,
						      "log", 0, &remote));
	TEST_ASSERT(rte_pmd_efa_region_lookup(rig.a.port, "another-port", "log", 0, &remote) < 0);

	TEST_ASSERT_SUCCESS(rte_pmd_efa_region_withdraw(rig.b.port, "log"));
	TEST_ASSERT_EQUAL(rte_pmd_efa_region_withdraw(rig.b.port, "log"), -ENOENT);
	WAIT_FOR(look_up(&rig, "log", 0, &remote) == -ENOENT);
	rig_transfer(&rig, VERB_READ, 0, BLOCK);

	TEST_ASSERT_SUCCESS(rte_pmd_efa_region_publish(second, "log"));
	TEST_ASSERT_SUCCESS(rte_pmd_efa_region_publish(second, "alias"));
	TEST_ASSERT_SUCCESS(look_up(&rig, "alias", long_us(), &remote));
	TEST_ASSERT_SUCCESS(look_up(&rig, "log", 0, &remote));
	TEST_ASSERT(remote.length == BLOCK && remote.access == RTE_PMD_EFA_ACCESS_REMOTE_READ);
	TEST_ASSERT_SUCCESS(rte_pmd_efa_region_deregister(second));
	WAIT_FOR(look_up(&rig, "alias", 0, &remote) == -ENOENT);
	TEST_ASSERT_EQUAL(look_up(&rig, "log", 1000, &remote), -ENOENT);
	rig_free(&rig);
}

TEST_CASE(rdma_names_have_limits)
{
	struct rig rig = rig_running("", 0);
	struct rte_pmd_efa_region *closed = region_register(rig.b.port, rig.b.memory, BLOCK, 0);
	char name[RTE_PMD_EFA_REGION_NAME_SIZE + 1];
	struct rte_pmd_efa_remote remote;
	uint16_t late;

	RTE_BUILD_BUG_ON(RTE_PMD_EFA_MAX_REGION_NAMES < 1024 || RTE_PMD_EFA_REGION_NAME_SIZE < 128);
	TEST_ASSERT_EQUAL(rte_pmd_efa_region_publish(closed, "closed"), -EACCES);
	TEST_ASSERT_EQUAL(rte_pmd_efa_region_publish(rig.b.region, ""), -EINVAL);
	TEST_ASSERT_EQUAL(rte_pmd_efa_region_publish(rig.b.region, NULL), -EINVAL);
	snprintf(name, sizeof(name), "%0*d", RTE_PMD_EFA_REGION_NAME_SIZE, 0);
	TEST_ASSERT_EQUAL(rte_pmd_efa_region_publish(rig.b.region, name), -ENAMETOOLONG);
	TEST_ASSERT_EQUAL(look_up(&rig, name, long_us(), &remote), -ENAMETOOLONG);
	TEST_ASSERT_EQUAL(rte_pmd_efa_region_lookup(rig.a.port, "no peer", "x", 0, &remote),
			  -EINVAL);
	for (int i = 0; i < RTE_PMD_EFA_MAX_REGION_NAMES; i++) {
		snprintf(name, sizeof(name), "%0*d", RTE_PMD_EFA_REGION_NAME_SIZE - 1, i);
		TEST_ASSERT_SUCCESS(rte_pmd_efa_region_publish(rig.b.region, name));
	}
	TEST_ASSERT_EQUAL(rte_pmd_efa_region_publish(rig.b.region, "more"), -ENOSPC);
	TEST_ASSERT_SUCCESS(look_up(&rig, name, long_us(), &remote));

	/* A late peer gets them all, and not the one whose slot has gone to another. */
	TEST_ASSERT_SUCCESS(rte_pmd_efa_region_withdraw(rig.b.port, name));
	TEST_ASSERT_SUCCESS(rte_pmd_efa_region_publish(rig.b.region, "more"));
	late = port_open(0, "");
	port_introduce(late, rig.b.port);
	TEST_ASSERT_SUCCESS(rte_pmd_efa_region_lookup(late, NULL, "more", long_us(), &remote));
	for (int i = 0; i < RTE_PMD_EFA_MAX_REGION_NAMES; i++) {
		snprintf(name, sizeof(name), "%0*d", RTE_PMD_EFA_REGION_NAME_SIZE - 1, i);
		TEST_ASSERT_EQUAL(rte_pmd_efa_region_lookup(late, NULL, name, 0, &remote),
				  i < RTE_PMD_EFA_MAX_REGION_NAMES - 1 ? 0 : -ENOENT);
	}
	TEST_ASSERT_SUCCESS(rte_pmd_efa_region_deregister(closed));
	rig_free(&rig);
}

TEST_CASE(fault_names_outlast_lost_messages)
{
	struct rig rig = rig_running("", 0);
	struct rte_pmd_efa_remote remote;
	char name[8];

	/* Status 0 loses them in silence. */
	sim_fault("inject=0,op=send,every=2");
	for (int i = 0; i < 8; i++) {
		snprintf(name, sizeof(name), "%d", i);
		TEST_ASSERT_SUCCESS(rte_pmd_efa_region_publish(rig.b.region, name));
		TEST_ASSERT_SUCCESS(look_up(&rig, name, long_us(), &remote));
	}
	sim_fault("inject=none");
	rig_free(&rig);
}

TEST_CASE(rdma_a_stranger_and_a_port_that_has_left_are_told_apart)
{
	struct end a = end_open(0, "", 0), b = end_open(1, "", 0);
	struct rte_pmd_efa_region_desc desc;
	char address[RTE_PMD_EFA_ADDR_SIZE];
	struct rte_pmd_efa_remote remote;

	snprintf(address, sizeof(address), "%s", port_address(b.port));
	TEST_ASSERT_SUCCESS(rte_pmd_efa_region_export(b.region, &desc));
	TEST_ASSERT_SUCCESS(rte_pmd_efa_region_publish(b.region, "log"));
	TEST_ASSERT_EQUAL(rte_pmd_efa_region_import(a.port, &desc, &remote), -ESTALE);
	TEST_ASSERT_EQUAL(rte_pmd_efa_region_owner(a.port, &desc), -EHOSTUNREACH);
	TEST_ASSERT_EQUAL(rte_pmd_efa_region_lookup(a.port, address, "log", 0, &remote),
			  -EHOSTUNREACH);
	TEST_ASSERT_EQUAL(log_count("it was never introduced"), 1);

	TEST_ASSERT_SUCCESS(rte_pmd_efa_peer_add(a.port, address));
	TEST_ASSERT_SUCCESS(rte_pmd_efa_region_lookup(a.port, address, "log", long_us(), &remote));
	TEST_ASSERT_EQUAL(rte_pmd_efa_region_owner(a.port, &desc), remote.peer_id);
	port_close(b.port);
	WAIT_FOR(rte_pmd_efa_region_owner(a.port, &desc) == -ESTALE);
	TEST_ASSERT_EQUAL(rte_pmd_efa_region_lookup(a.port, address, "log", 0, &remote), -ESTALE);
	TEST_ASSERT_EQUAL(log_count("it has left or restarted"), 1);
	end_free(&a);
	end_free(&b);
}

/* Listens where its argument says, and publishes a region that begins with its pid. */
TEST_CASE(helper_publisher)
{
	struct end end = end_open(1, "", 0);
	const pid_t pid = getpid();

	TEST_ASSERT_SUCCESS(prctl(PR_SET_PDEATHSIG, SIGKILL));
	memcpy(end.memory, &pid, sizeof(pid));
	TEST_ASSERT_SUCCESS(rte_pmd_efa_rdma_queue_start(end.port, 0));
	TEST_ASSERT_SUCCESS(rte_pmd_efa_region_publish(end.region, "log"));
	TEST_ASSERT_SUCCESS(rte_pmd_efa_listen(end.port, test_args[0]));
	for (;;)
		pause();
}

static bool
reads_pid(const struct end *end, pid_t pid)
{
	struct rte_pmd_efa_remote remote;
	const struct rte_pmd_efa_rdma_op op = {
		.local = end->region, .remote = &remote, .length = sizeof(pid)};

	TEST_ASSERT_SUCCESS(
		rte_pmd_efa_region_lookup(end->port, test_args[0], "log", long_us(), &remote));
	return run_op(end->port, VERB_READ, op) == 0 && memcmp(end->memory, &pid, sizeof(pid)) == 0;
}

TEST_CASE(rdma_a_name_follows_its_owner_across_a_restart)
{
	struct end end = end_open(0, "", 0);
	struct rte_pmd_efa_remote remote;

	TEST_ASSERT_SUCCESS(rte_pmd_efa_rdma_queue_start(end.port, 0));
	TEST_ASSERT_EQUAL(rte_pmd_efa_region_lookup(end.port, test_args[0], "log", 0, &remote),
			  -EHOSTUNREACH);
	TEST_ASSERT_SUCCESS(rte_pmd_efa_peer_add(end.port, test_args[0]));
	TEST_ASSERT_EQUAL(rte_pmd_efa_region_lookup(end.port, test_args[0], "log", 0, &remote),
			  -EAGAIN);
	for (int life = 0; life < 2; life++) {
		const pid_t owner = test_spawn("helper_publisher", test_args[0], NULL, 0);

		WAIT_FOR(reads_pid(&end, owner));
		TEST_ASSERT_SUCCESS(kill(owner, SIGKILL));
		TEST_ASSERT_EQUAL(waitpid(owner, NULL, 0), owner);
	}
	end_free(&end);
}

TEST_CASE(rdma_a_dead_owners_region_is_not_found_again)
{
	/* So that no heartbeat finds it out. */
	struct end end = end_open(0, "peer_timeout_ms=600000", 0);
	const pid_t owner = test_spawn("helper_publisher", test_args[0], NULL, 0);
	struct rte_pmd_efa_remote remote;
	const struct rte_pmd_efa_rdma_op op = {.local = end.region, .remote = &remote, .length = 1};

	TEST_ASSERT_SUCCESS(rte_pmd_efa_rdma_queue_start(end.port, 0));
	TEST_ASSERT_SUCCESS(rte_pmd_efa_peer_add(end.port, test_args[0]));
	WAIT_FOR(reads_pid(&end, owner));
	TEST_ASSERT_SUCCESS(
		rte_pmd_efa_region_lookup(end.port, test_args[0], "log", long_us(), &remote));
	TEST_ASSERT_SUCCESS(kill(owner, SIGKILL));
	TEST_ASSERT_EQUAL(waitpid(owner, NULL, 0), owner);
	WAIT_FOR(run_op(end.port, VERB_READ, op) != 0);
	TEST_ASSERT(rte_pmd_efa_region_lookup(end.port, test_args[0], "log", 0, &remote) < 0);
	WAIT_FOR(rte_pmd_efa_region_lookup(end.port, test_args[0], "log", 0, &remote) == -ESTALE);
	end_free(&end);
}

TEST_CASE(rdma_a_peer_is_found_by_each_name_that_it_was_added_by)
{
	struct end a = end_open(0, "", 0), b = end_open(1, "", 0);
	struct rte_pmd_efa_remote first, second;
	char alias[RTE_PMD_EFA_NAME_SIZE];

	snprintf(alias, sizeof(alias), "localhost%s", strchr(test_args[0], ':'));
	TEST_ASSERT_SUCCESS(rte_pmd_efa_region_publish(b.region, "log"));
	TEST_ASSERT_SUCCESS(rte_pmd_efa_listen(b.port, test_args[0]));
	TEST_ASSERT_SUCCESS(rte_pmd_efa_peer_add(a.port, test_args[0]));
	TEST_ASSERT_SUCCESS(
		rte_pmd_efa_region_lookup(a.port, test_args[0], "log", long_us(), &first));
	TEST_ASSERT_SUCCESS(rte_pmd_efa_peer_add(a.port, alias));
	WAIT_FOR(port_xstat(a.port, "rendezvous_fetched_addresses") >= 2);
	TEST_ASSERT_SUCCESS(rte_pmd_efa_region_lookup(a.port, alias, "log", long_us(), &second));
	/* By then the control thread has had the second answer. */
	TEST_ASSERT_SUCCESS(rte_pmd_efa_region_publish(a.region, "other"));
	TEST_ASSERT_SUCCESS(rte_pmd_efa_region_lookup(a.port, test_args[0], "log", 0, &first));
	TEST_ASSERT_EQUAL(first.peer_id, second.peer_id);
	end_free(&a);
	end_free(&b);
}

TEST_CASE(fault_a_region_of_too_many_pages_names_hugepages)
{
	struct end end = end_open(0, "", CAP_WRITE);
	const struct rte_pmd_efa_region_conf conf = {.addr = end.memory,
						     .length = REGION_SIZE,
						     .access = RTE_PMD_EFA_ACCESS_REMOTE_WRITE};
	struct rte_pmd_efa_region *region;

	sim_fault("max-writable-pages=2");
	TEST_ASSERT(rte_pmd_efa_region_register(end.port, &conf, &region) < 0);
	TEST_ASSERT_EQUAL(log_count("limits the number of pages"), 1);
	TEST_ASSERT_EQUAL(log_count("use hugepages"), 1);
	TEST_ASSERT_EQUAL(log_count("memlock"), 0);
	end_free(&end);
}
