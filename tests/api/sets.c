/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* A set of rails as one thing: one handle, one look-up, one owner, and notices for any of them. */

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "host.h"

static const struct rte_pmd_efa_range everything = {0, 0, HOST_MEMORY}, block = {0, 0, BLOCK};
static const struct rte_pmd_efa_rails_conf one_queue = {.nb_queues = 1};

TEST_CASE(one_known_port_is_enough_to_use_them_all)
{
	struct host a = host_open_set(0, 4, "", one_queue), b = host_open_set(4, 4, "", one_queue);
	struct path path = path_open_set(&a, &b);
	struct rte_pmd_efa_remote remote;

	for (enum verb verb = VERB_READ; verb <= VERB_WRITE; verb++) {
		host_fill(&a);
		TEST_ASSERT_SUCCESS(
			transfer_run(&path, verb, path_transfer(&path, &everything, 1)));
		TEST_ASSERT(ranges_are_equal(&path, &everything, 1));
	}
	for (int i = 0; i < 4; i++) {
		TEST_ASSERT_EQUAL(port_moved(a.ports[i], "bytes"), HOST_MEMORY / 2);
		TEST_ASSERT_EQUAL(path.remotes[i].peer_id,
				  port_peer(a.ports[i], port_address(b.ports[i])).id);
	}

	TEST_ASSERT_SUCCESS(rte_pmd_efa_region_withdraw(b.ports[2], "memory"));
	for (int i = 0; i < 4; i++)
		WAIT_FOR(rte_pmd_efa_region_lookup(a.ports[i], NULL, "memory", 0, &remote) ==
			 -ENOENT);
	TEST_ASSERT_SUCCESS(rte_pmd_efa_region_deregister(b.regions[0]));
	b.regions[0] = NULL;
	TEST_ASSERT_EQUAL(transfer_run(&path, VERB_READ, path_transfer(&path, &everything, 1)),
			  -EACCES);
	host_free(&a);
	host_free(&b);
}

TEST_CASE(a_registration_that_fails_leaves_nothing)
{
	struct host a = host_open_set(0, 2, "", one_queue);
	const struct rte_pmd_efa_region_conf conf = {
		.addr = a.memory, .length = BLOCK, .access = RTE_PMD_EFA_ACCESS_REMOTE_READ};
	struct rte_pmd_efa_region *region,
		*other = region_register(a.ports[1], a.memory, BLOCK, conf.access);
	const unsigned int before = sim_objects(0, "mr") + sim_objects(1, "mr");

	TEST_ASSERT_SUCCESS(rte_pmd_efa_region_publish(other, "taken"));
	TEST_ASSERT_EQUAL(rte_pmd_efa_rails_register(a.rails, &conf, "taken", &region), -EEXIST);
	TEST_ASSERT_EQUAL(rte_pmd_efa_region_withdraw(a.ports[0], "taken"), -ENOENT);
	sim_fault("fail-command=2,name=reg_mr");
	TEST_ASSERT_EQUAL(rte_pmd_efa_rails_register(a.rails, &conf, "new", &region), -ENOMEM);
	TEST_ASSERT_EQUAL(sim_objects(0, "mr") + sim_objects(1, "mr"), before);
	TEST_ASSERT_SUCCESS(rte_pmd_efa_region_deregister(other));
	host_free(&a);
}

/* The named port is the one that is cut off, and it misses that the name has moved. */
TEST_CASE(a_look_up_leaves_out_a_port_with_an_old_copy_of_the_name)
{
	struct host a = host_open_set(0, 2, "peer_timeout_ms=600000", one_queue);
	struct host b = host_open_set(2, 2, "peer_timeout_ms=600000", one_queue);
	const struct rte_pmd_efa_region_conf conf = {
		.addr = b.memory, .length = PAGE, .access = RTE_PMD_EFA_ACCESS_REMOTE_READ};
	struct path path = path_open_set(&a, &b);
	struct rte_pmd_efa_region *region;

	sim_fault("partition=2");
	TEST_ASSERT_SUCCESS(rte_pmd_efa_region_withdraw(b.ports[0], "memory"));
	TEST_ASSERT_SUCCESS(rte_pmd_efa_rails_register(b.rails, &conf, "memory", &region));
	WAIT_FOR(rte_pmd_efa_rails_lookup(a.rails, port_address(b.ports[0]), "memory", long_us(),
					  path.remotes) == 1);
	TEST_ASSERT(path.remotes[0].length == 0 && path.remotes[1].length == PAGE);
	TEST_ASSERT_SUCCESS(transfer_run(&path, VERB_READ, path_transfer(&path, &block, 1)));
	sim_fault("partition=none");
	TEST_ASSERT_SUCCESS(rte_pmd_efa_region_deregister(region));
	host_free(&a);
	host_free(&b);
}

/* Its first port listens where its argument says. Each page of its memory begins with its pid. */
TEST_CASE(helper_owner)
{
	const struct host host = host_open_set(2, 2, "", one_queue);
	const pid_t pid = getpid();

	TEST_ASSERT_SUCCESS(prctl(PR_SET_PDEATHSIG, SIGKILL));
	for (size_t offset = 0; offset < HOST_MEMORY; offset += PAGE)
		memcpy(host.memory + offset, &pid, sizeof(pid));
	TEST_ASSERT_SUCCESS(rte_pmd_efa_listen(host.ports[0], test_args[0]));
	for (;;)
		pause();
}

static void
end_owner(pid_t owner)
{
	TEST_ASSERT_SUCCESS(kill(owner, SIGKILL));
	TEST_ASSERT_EQUAL(waitpid(owner, NULL, 0), owner);
}

static void
check_reads_only(const struct path *path, pid_t owner)
{
	TEST_ASSERT_SUCCESS(transfer_run(path, VERB_READ, path_transfer(path, &everything, 1)));
	for (size_t offset = 0; offset < HOST_MEMORY; offset += PAGE)
		TEST_ASSERT(memcmp(path->from->memory + offset, &owner, sizeof(owner)) == 0);
}

TEST_CASE(a_transfer_has_one_owner)
{
	struct host a = host_open_set(0, 2, "", one_queue);
	struct path path = {.from = &a}, mixed = {.from = &a};
	pid_t owners[2];

	/* The first port meets the older owner first, and the second port meets it last. */
	for (int i = 0; i < 2; i++) {
		owners[i] = test_spawn("helper_owner", test_args[i], NULL, 0);
		TEST_ASSERT_SUCCESS(rte_pmd_efa_peer_add(a.ports[i], test_args[i]));
		TEST_ASSERT_SUCCESS(rte_pmd_efa_region_lookup(a.ports[i], test_args[i], "memory",
							      long_us(), &mixed.remotes[i]));
	}
	for (int i = 0; i < 2; i++) {
		TEST_ASSERT_SUCCESS(rte_pmd_efa_peer_add(a.ports[i], test_args[!i]));
		TEST_ASSERT_SUCCESS(rte_pmd_efa_region_lookup(a.ports[i], test_args[!i], "memory",
							      long_us(), &path.remotes[i]));
	}
	FOREACH_VERB(verb, a.ports[0])
		TEST_ASSERT_EQUAL(transfer_run(&mixed, verb, path_transfer(&mixed, &everything, 1)),
				  -EXDEV);
	TEST_ASSERT_EQUAL(host_moved(&a, "ops"), 0);

	for (int i = 0; i < 2; i++)
		TEST_ASSERT_SUCCESS(
			rte_pmd_efa_region_lookup(a.ports[i], NULL, "memory", 0, &path.remotes[i]));
	check_reads_only(&path, owners[1]);
	TEST_ASSERT(rte_pmd_efa_rails_lookup(a.rails, NULL, "memory", long_us(), path.remotes) > 0);
	check_reads_only(&path, owners[1]);
	TEST_ASSERT(rte_pmd_efa_rails_lookup(a.rails, test_args[0], "memory", long_us(),
					     path.remotes) > 0);
	check_reads_only(&path, owners[0]);
	end_owner(owners[0]);
	end_owner(owners[1]);
	host_free(&a);
}

TEST_CASE(the_same_look_up_finds_an_owner_that_has_restarted)
{
	struct host a = host_open_set(0, 2, "", one_queue);
	struct path path = {.from = &a};

	TEST_ASSERT_SUCCESS(rte_pmd_efa_peer_add(a.ports[1], test_args[0]));
	for (enum verb verb = VERB_READ; verb <= VERB_WRITE; verb++) {
		const pid_t owner = test_spawn("helper_owner", test_args[0], NULL, 0);

		WAIT_FOR(rte_pmd_efa_rails_lookup(a.rails, test_args[0], "memory", long_us(),
						  path.remotes) == 2);
		check_reads_only(&path, owner);
		end_owner(owner);
		WAIT_FOR(transfer_run(&path, verb, path_transfer(&path, &everything, 1)) != 0);
	}
	host_free(&a);
}

TEST_CASE(notices_find_rails_that_have_other_queue_ids)
{
	struct host a = host_open_set(0, 1, "", (struct rte_pmd_efa_rails_conf){0});
	struct host b = host_open_set(1, 1, "", (struct rte_pmd_efa_rails_conf){.first_queue = 1});
	struct rte_pmd_efa_rdma_completion stray;
	struct path path;

	TEST_ASSERT_SUCCESS(rte_pmd_efa_rdma_queue_setup(b.ports[0], 0, DEPTH, SOCKET_ID_ANY));
	TEST_ASSERT_SUCCESS(rte_pmd_efa_rdma_queue_start(b.ports[0], 0));
	path = path_open_set(&a, &b);
	TEST_ASSERT_SUCCESS(transfer_run(&path, VERB_WRITE_IMM, path_transfer(&path, &block, 1)));
	TEST_ASSERT_EQUAL(rte_pmd_efa_rdma_poll(b.ports[0], 0, &stray, 1), 0);
	TEST_ASSERT_EQUAL(host_wait(&b).kind, RTE_PMD_EFA_RDMA_IMM);
	host_free(&a);
	host_free(&b);
}

TEST_CASE(a_reads_notice_tells_the_owner_that_its_memory_is_free)
{
	struct host a = host_open_set(0, 2, "", one_queue), b = host_open_set(2, 2, "", one_queue);
	const struct rte_pmd_efa_region_conf conf = {
		.addr = b.memory, .length = HOST_MEMORY, .access = RTE_PMD_EFA_ACCESS_REMOTE_READ};
	struct rte_pmd_efa_transfer_completion notice, end;
	struct path path = path_open_set(&a, &b);
	struct rte_pmd_efa_transfer transfer = path_transfer(&path, &everything, 1);
	struct rte_pmd_efa_region *read_only;
	int nb_ends = 0;

	TEST_ASSERT_SUCCESS(rte_pmd_efa_rails_register(b.rails, &conf, "cache", &read_only));
	WAIT_FOR(rte_pmd_efa_rails_lookup(a.rails, NULL, "cache", long_us(), path.remotes) == 2);
	host_fill(&b);
	transfer.flags = RTE_PMD_EFA_TRANSFER_F_NOTICE;
	transfer.notice = 77;
	transfer_post(&path, VERB_READ, &transfer);
	WAIT_FOR((nb_ends += rte_pmd_efa_transfer_poll(a.rails, &end, 1),
		  rte_pmd_efa_transfer_poll(b.rails, &notice, 1) == 1));
	TEST_ASSERT(ranges_are_equal(&path, &everything, 1));
	TEST_ASSERT(notice.kind == RTE_PMD_EFA_RDMA_IMM && notice.cookie == 77);
	TEST_ASSERT_EQUAL(
		notice.peer_id,
		port_peer(notice.port_id, port_address(a.ports[notice.port_id == b.ports[1]])).id);
	if (nb_ends == 0)
		end = host_wait(&a);
	TEST_ASSERT(end.status == 0 && end.kind == RTE_PMD_EFA_RDMA_READ);

	/* A read that fails has none. */
	TEST_ASSERT_SUCCESS(rte_pmd_efa_region_deregister(read_only));
	TEST_ASSERT_EQUAL(transfer_run(&path, VERB_READ, transfer), -EACCES);
	TEST_ASSERT_EQUAL(rte_pmd_efa_transfer_poll(b.rails, &notice, 1), 0);
	host_free(&a);
	host_free(&b);
}

/* A sender takes a rail whose notices are not taken for a sign that the target has hung. */
TEST_CASE(a_poll_takes_notices_from_every_rail)
{
	struct host a = host_open_set(0, 4, "", one_queue), b = host_open_set(4, 4, "", one_queue);
	struct rte_pmd_efa_transfer_completion notices[64];
	const struct path path = path_open_set(&a, &b);
	unsigned int by_port[RTE_MAX_ETHPORTS] = {0};

	for (int port = 0; port < 4; port++) {
		struct path one = {&a, &b};

		one.remotes[port] = path.remotes[port];
		for (size_t i = 0; i < RTE_DIM(notices); i++)
			TEST_ASSERT_SUCCESS(
				transfer_run(&one, VERB_WRITE_IMM, path_transfer(&one, NULL, 0)));
	}
	TEST_ASSERT_EQUAL(rte_pmd_efa_transfer_poll(b.rails, notices, 60), 60);
	for (int i = 60; i < 64; i++)
		notices[i] = host_wait(&b);
	for (int i = 0; i < 64; i++)
		by_port[notices[i].port_id]++;
	for (int port = 0; port < 4; port++)
		TEST_ASSERT_EQUAL(by_port[b.ports[port]], 16);
	host_free(&a);
	host_free(&b);
}
