/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * The order of transfers, and how much of them is in flight. Time is counted in operations. A
 * thread that is kept waiting takes the way for longer than it is, so the cases try more than once.
 */

#include "host.h"

#define NB_PAGES 400

static struct rte_pmd_efa_range pages[NB_PAGES];
static struct host a, b;
static struct path path;

static void
hosts_open(const char *fault)
{
	const struct rte_pmd_efa_rails_conf conf = {.nb_queues = 1};

	a = host_open_set(0, 2, "", conf);
	b = host_open_set(2, 2, "", conf);
	path = path_open_set(&a, &b);
	scatter_pages(pages, NB_PAGES, 0);
	sim_fault("%s", fault);
}

static void
post_large(enum verb verb, unsigned int count)
{
	struct rte_pmd_efa_transfer transfer = path_transfer(&path, pages, NB_PAGES);

	for (transfer.cookie = 1; transfer.cookie <= count; transfer.cookie++)
		transfer_post(&path, verb, &transfer);
}

static bool
six_end_in_turn(enum verb verb)
{
	const uint64_t before = host_moved(&a, "ops");
	bool in_turn = true;

	post_large(verb, 6);
	for (uint64_t n = 1; n <= 6; n++) {
		const struct rte_pmd_efa_transfer_completion end = host_wait(&a);

		TEST_ASSERT_SUCCESS(end.status);
		in_turn &= end.cookie == n &&
			   host_moved(&a, "ops") - before < n * NB_PAGES + NB_PAGES / 4;
	}
	return in_turn;
}

static bool
a_page_passes(enum verb verb)
{
	const struct rte_pmd_efa_transfer page = path_transfer(&path, pages, 1);
	uint64_t before, passed = UINT64_MAX;

	/* Once the first has ended, the windows have had time to grow. */
	post_large(verb, 5);
	TEST_ASSERT_SUCCESS(host_wait(&a).status);
	before = host_moved(&a, "ops");
	transfer_post(&path, verb, &page);
	if (host_wait(&a).cookie == 0)
		passed = host_moved(&a, "ops") - before;
	for (uint64_t cookie = 0; cookie <= 5; cookie++)
		rte_pmd_efa_transfer_cancel(a.rails, cookie);
	for (int i = 0; i < 4; i++)
		host_wait(&a);
	printf("the page took as long as %" PRIu64 " of %d\n", passed, NB_PAGES);
	return passed < NB_PAGES / 10;
}

TEST_CASE(equal_transfers_end_in_turn_and_a_page_passes_them)
{
	hosts_open("message-rate=2000");
	for (enum verb verb = VERB_READ; verb <= VERB_WRITE; verb++) {
		WAIT_FOR(six_end_in_turn(verb));
		WAIT_FOR(a_page_passes(verb));
	}
	host_free(&a);
	host_free(&b);
}

/* Whether each rail has had nb_desc operations in flight at the same time. */
static bool
rails_fill(enum verb verb)
{
	struct rte_pmd_efa_transfer_completion end;
	bool were_full = false;

	post_large(verb, 8);
	for (int nb_ended = 0; nb_ended < 8;) {
		uint64_t posted = 0;

		TEST_ASSERT(test_pause(test_deadline()));
		nb_ended += rte_pmd_efa_transfer_poll(a.rails, &end, 1);
		for (int i = 0; i < 2; i++) {
			struct rte_pmd_efa_peer_stats stats;

			TEST_ASSERT_SUCCESS(rte_pmd_efa_peer_stats_get(
				a.ports[i], path.remotes[i].peer_id, &stats));
			posted += stats.rdma_ops;
		}
		were_full |= posted - host_moved(&a, "ops") == 2 * 256;
	}
	return were_full;
}

TEST_CASE(the_rails_fill_when_the_way_is_long)
{
	hosts_open("latency=0");
	for (enum verb verb = VERB_READ; verb <= VERB_WRITE; verb++) {
		/* What it has learnt of a short way must not hold it back. */
		sim_fault("latency=15");
		TEST_ASSERT_SUCCESS(
			transfer_run(&path, verb, path_transfer(&path, pages, NB_PAGES)));
		sim_fault("latency=5000");
		WAIT_FOR(rails_fill(verb));
	}
	host_free(&a);
	host_free(&b);
}
