/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Transfers when a rail fails, and when a peer is killed, cut off or hung. */

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "host.h"

static const struct rte_pmd_efa_range everything = {0, 0, HOST_MEMORY};

static enum verb
last_verb(const struct host *host)
{
	return verb_count(host->ports[0]) - 1;
}

/* The second port's rails fail in this way, which leaves writes in doubt. */
static void
fail_a_rail(const char *fault, int status)
{
	struct host a =
		host_open(0, 2, "peer_timeout_ms=600000", (struct rte_pmd_efa_rails_conf){0});
	struct host b =
		host_open(2, 2, "peer_timeout_ms=600000", (struct rte_pmd_efa_rails_conf){0});
	const struct path path = path_open(&a, &b);
	struct rte_pmd_efa_transfer transfer = path_transfer(&path, &everything, 1);
	struct rte_pmd_efa_region *first_only[] = {a.regions[0], NULL};
	struct rte_pmd_efa_transfer_completion notice;

	sim_fault("%s", fault);
	TEST_ASSERT_EQUAL(transfer_run(&path, last_verb(&a), transfer),
			  last_verb(&a) == VERB_READ ? 0 : status);
	/* The buffers are free, and the target has no notice. */
	memset(a.memory, 1, HOST_MEMORY);
	memset(b.memory, 2, HOST_MEMORY);
	sim_fault("partition=none");
	TEST_ASSERT_EQUAL(rte_pmd_efa_transfer_wait(b.rails, &notice, 1, 50000), 0);
	TEST_ASSERT(memchr(a.memory, 2, HOST_MEMORY) == NULL &&
		    memchr(b.memory, 1, HOST_MEMORY) == NULL);

	transfer.local = first_only;
	TEST_ASSERT_SUCCESS(transfer_run(&path, last_verb(&a), transfer));
	TEST_ASSERT(ranges_are_equal(&path, &everything, 1));
	host_free(&a);
	host_free(&b);
}

TEST_CASE(fault_a_rail_is_cut)
{
	fail_a_rail("partition=1", -ETIMEDOUT);
}

TEST_CASE(fault_a_rails_queue_pair_fails)
{
	fail_a_rail("qp-error=1", -ECANCELED);
}

TEST_CASE(fault_a_rail_fails_and_flushes_nothing)
{
	const struct rte_pmd_efa_rails_conf conf = {.queue_flags = RTE_PMD_EFA_RDMA_QUEUE_F_SLEEP};
	struct host a = host_open(0, 1, "peer_timeout_ms=600000", conf);
	struct host b = host_open(1, 1, "peer_timeout_ms=600000", conf);
	const struct path path = path_open(&a, &b);
	const struct rte_pmd_efa_transfer transfer =
		path_transfer(&path, &(struct rte_pmd_efa_range){0, 0, BLOCK}, 1);
	struct rte_pmd_efa_transfer_completion end;

	host_fill(&b);
	sim_fault("no-flush");
	sim_fault("pause=1");
	transfer_post(&path, VERB_READ, &transfer);
	sim_fault("qp-error=0");
	sim_fault("resume=1");
	/* Nobody resets the port: the rail gets a new queue pair, and the read goes again. */
	TEST_ASSERT_EQUAL(rte_pmd_efa_transfer_wait(a.rails, &end, 1, long_us()), 1);
	TEST_ASSERT(end.status == 0 && ranges_are_equal(&path, transfer.ranges, 1), "%d",
		    end.status);
	host_free(&a);
	host_free(&b);
}

/* Joins the port in its argument, and waits to be killed. */
TEST_CASE(helper_victim)
{
	const struct host host = host_open(1, 1, "", (struct rte_pmd_efa_rails_conf){0});

	TEST_ASSERT_SUCCESS(prctl(PR_SET_PDEATHSIG, SIGKILL));
	TEST_ASSERT_SUCCESS(rte_pmd_efa_peer_add(host.ports[0], test_args[0]));
	for (;;)
		pause();
}

TEST_CASE(rdma_a_peer_is_killed_in_the_middle_of_a_transfer)
{
	struct host a = host_open(0, 1, "", (struct rte_pmd_efa_rails_conf){0});
	const pid_t victim = test_spawn("helper_victim", port_address(a.ports[0]), NULL, 0);
	struct rte_pmd_efa_transfer_completion end;
	struct path doomed = {.from = &a}, healthy;
	struct rte_pmd_efa_transfer transfer;
	struct rte_pmd_efa_range ranges[64];
	struct host b;

	TEST_ASSERT_SUCCESS(
		rte_pmd_efa_region_lookup(a.ports[0], NULL, "memory", long_us(), doomed.remotes));
	b = host_open(1, 1, "", (struct rte_pmd_efa_rails_conf){0});
	healthy = path_open(&a, &b);
	for (size_t i = 0; i < RTE_DIM(ranges); i++)
		ranges[i] = everything;
	transfer = path_transfer(&doomed, ranges, RTE_DIM(ranges));
	transfer_post(&doomed, last_verb(&a), &transfer);
	TEST_ASSERT_SUCCESS(kill(victim, SIGKILL));
	TEST_ASSERT_EQUAL(waitpid(victim, NULL, 0), victim);
	end = host_wait(&a);
	TEST_ASSERT(end.status == -ENOTCONN || end.status == -ETIMEDOUT || end.status == -ESTALE ||
			    end.status == -EACCES || end.status == -EIO,
		    "%d", end.status);
	host_fill(&b);
	TEST_ASSERT_SUCCESS(transfer_run(&healthy, VERB_READ, path_transfer(&healthy, ranges, 1)));
	TEST_ASSERT(ranges_are_equal(&healthy, ranges, 1));
	host_free(&a);
	host_free(&b);
}

TEST_CASE(fault_a_peer_that_does_not_answer_leaves_room_for_the_others)
{
	static struct rte_pmd_efa_range pages[500];
	const struct rte_pmd_efa_rails_conf conf = {.nb_queues = 1, .nb_desc = 32};
	struct host a = host_open(0, 1, "peer_timeout_ms=600000", conf);
	struct host b = host_open(1, 1, "", conf), hung = host_open(2, 1, "", conf);
	const struct path healthy = path_open(&a, &b), stuck = path_open(&a, &hung);
	const struct rte_pmd_efa_transfer transfer = path_transfer(&stuck, pages, RTE_DIM(pages));

	for (uint32_t i = 0; i < RTE_DIM(pages); i++)
		pages[i] = (struct rte_pmd_efa_range){i * BLOCK, 2 * i * BLOCK, BLOCK};
	sim_fault("pause=2");
	for (int i = 0; i < 8; i++)
		transfer_post(&stuck, VERB_READ, &transfer);
	TEST_ASSERT_SUCCESS(
		transfer_run(&healthy, VERB_READ, path_transfer(&healthy, pages, RTE_DIM(pages))));
	sim_fault("resume=2");
	for (int i = 0; i < 8; i++)
		TEST_ASSERT_SUCCESS(host_wait(&a).status);
	host_free(&a);
	host_free(&b);
	host_free(&hung);
}

/* Each is the first peer of its port, so their ids are the same. */
TEST_CASE(fault_peers_on_different_ports_have_a_share_each)
{
	static struct rte_pmd_efa_range pages[100];
	const struct rte_pmd_efa_rails_conf conf = {.nb_queues = 1, .nb_desc = 32};
	struct host a = host_open(0, 2, "peer_timeout_ms=600000", conf);
	struct host b = host_open(2, 2, "peer_timeout_ms=600000", conf);
	const struct path path = path_open(&a, &b);
	struct rte_pmd_efa_region *only[][HOST_PORTS] = {{a.regions[0]}, {NULL, a.regions[1]}};
	struct rte_pmd_efa_transfer transfer = path_transfer(&path, pages, RTE_DIM(pages));
	struct rte_pmd_efa_peer_stats stats[HOST_PORTS];

	for (uint32_t i = 0; i < RTE_DIM(pages); i++)
		pages[i] = (struct rte_pmd_efa_range){i * BLOCK, 2 * i * BLOCK, BLOCK};
	for (int i = 0; i < a.nb_ports; i++) {
		transfer.local = only[i];
		transfer_post(&path, VERB_READ, &transfer);
		TEST_ASSERT_SUCCESS(
			rte_pmd_efa_peer_stats_get(a.ports[i], path.remotes[i].peer_id, &stats[i]));
	}
	TEST_ASSERT(stats[0].rdma_ops > 0);
	TEST_ASSERT_EQUAL(stats[1].rdma_ops, stats[0].rdma_ops);
	for (int i = 0; i < a.nb_ports; i++)
		TEST_ASSERT_SUCCESS(host_wait(&a).status);
	host_free(&a);
	host_free(&b);
}

TEST_CASE(write_a_peer_that_takes_no_notices_holds_nobody_up_for_long)
{
	const struct rte_pmd_efa_rails_conf conf = {
		.nb_queues = 1, .nb_desc = 8, .max_transfers = 2};
	struct host a = host_open(0, 1, "stall_timeout_ms=100", conf), b, hung;
	const struct rte_pmd_efa_range block = {0, 0, BLOCK};
	struct rte_pmd_efa_transfer_completion end = {0};
	struct rte_pmd_efa_transfer transfer;
	int nb_posted = 0, nb_ended = 0, nb_refused = 1;
	struct path healthy, stuck;

	require(a.ports[0], CAP_WRITE);
	b = host_open(1, 1, "", conf);
	hung = host_open(2, 1, "", conf);
	healthy = path_open(&a, &b);
	stuck = path_open(&a, &hung);
	transfer = path_transfer(&stuck, &block, 1);
	transfer.flags = RTE_PMD_EFA_TRANSFER_F_NOTICE;
	WAIT_FOR((nb_posted += rte_pmd_efa_transfer_write(a.rails, &transfer, 1),
		  nb_ended += rte_pmd_efa_transfer_poll(a.rails, &end, 1), end.status != 0));
	TEST_ASSERT_EQUAL(end.status, -ENOBUFS);
	for (; rte_pmd_efa_transfer_wait(a.rails, &end, 1, 10000) == 1; nb_ended++)
		nb_refused += end.status != 0;
	TEST_ASSERT(nb_ended < nb_posted);
	TEST_ASSERT_SUCCESS(
		transfer_run(&healthy, VERB_WRITE_IMM, path_transfer(&healthy, &block, 1)));

	/* Each transfer that was not refused has its one notice in the end. */
	for (int i = 0; i < nb_posted - nb_refused; i++)
		TEST_ASSERT_EQUAL(host_wait(&hung).kind, RTE_PMD_EFA_RDMA_IMM);
	for (; nb_ended < nb_posted; nb_ended++)
		TEST_ASSERT_SUCCESS(host_wait(&a).status);
	TEST_ASSERT_EQUAL(rte_pmd_efa_transfer_poll(hung.rails, &end, 1), 0);
	host_free(&a);
	host_free(&b);
	host_free(&hung);
}
