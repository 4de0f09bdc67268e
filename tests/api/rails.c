/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Transfers between two hosts of two ports each. */

#include <stdlib.h>

#include <rte_random.h>

#include "host.h"

#define NB_PAGES 2000

static const struct rte_pmd_efa_range everything = {0, 0, HOST_MEMORY};
static struct host a, b;
static struct path path;

static void
hosts_open(uint32_t caps, struct rte_pmd_efa_rails_conf conf)
{
	a = host_open(0, 2, "", conf);
	require(a.ports[0], caps);
	b = host_open(2, 2, "", conf);
	path = path_open(&a, &b);
	host_fill(&a);
	host_fill(&b);
}

static void
hosts_free(void)
{
	host_free(&a);
	host_free(&b);
}

TEST_CASE(rdma_random_ranges_move_exactly)
{
	static const uint32_t limits[] = {0, 100, 9000, 300 * KIB, 3 * MIB};
	uint8_t *expected = malloc(HOST_MEMORY);
	struct rte_pmd_efa_range ranges[200];

	hosts_open(0, (struct rte_pmd_efa_rails_conf){.nb_queues = 2, .nb_desc = 16});
	rte_srand(1);
	for (unsigned int round = 0; round < 9; round++) {
		const enum verb verb = round % RTE_MIN(verb_count(a.ports[0]), 2u);
		const struct host *source = verb == VERB_READ ? &b : &a;
		const struct host *sink = verb == VERB_READ ? &a : &b;
		uint64_t at = rte_rand_max(5000);
		uint32_t count = 0;

		host_fill(source);
		memcpy(expected, sink->memory, HOST_MEMORY);
		for (; count < RTE_DIM(ranges); count++) {
			const uint32_t limit = limits[rte_rand_max(3 + round % 3)];
			const uint64_t length = RTE_MIN(rte_rand_max(limit + 1), HOST_MEMORY - at);
			const uint64_t from = rte_rand_max(HOST_MEMORY - length + 1);

			ranges[count] =
				(struct rte_pmd_efa_range){verb == VERB_READ ? at : from,
							   verb == VERB_READ ? from : at, length};
			memcpy(expected + at, source->memory + from, length);
			at = RTE_MIN(at + length + count % 7, (uint64_t)HOST_MEMORY);
		}
		TEST_ASSERT_SUCCESS(transfer_run(&path, verb, path_transfer(&path, ranges, count)));
		TEST_ASSERT(memcmp(expected, sink->memory, HOST_MEMORY) == 0, "round %u", round);
	}
	free(expected);
	hosts_free();
}

TEST_CASE(rdma_one_range_is_cut_evenly_over_the_rails)
{
	/* A length, and the pieces that four rails make of it. */
	static const uint32_t cases[][2] = {{256 * KIB - 1, 1}, {256 * KIB, 2},	  {512 * KIB, 4},
					    {4 * MIB, 4},	{4 * MIB + 1, 5}, {8 * MIB, 8}};

	hosts_open(0, (struct rte_pmd_efa_rails_conf){.nb_queues = 2});
	for (size_t i = 0; i < RTE_DIM(cases); i++) {
		const struct rte_pmd_efa_range range = {0, 0, cases[i][0]};

		TEST_ASSERT_SUCCESS(rte_eth_xstats_reset(a.ports[0]));
		TEST_ASSERT_SUCCESS(rte_eth_xstats_reset(a.ports[1]));
		TEST_ASSERT_SUCCESS(
			transfer_run(&path, VERB_READ, path_transfer(&path, &range, 1)));
		TEST_ASSERT_EQUAL(host_moved(&a, "ops"), cases[i][1]);
		if (cases[i][1] % 2 == 0)
			TEST_ASSERT_EQUAL(port_moved(a.ports[0], "bytes"), range.length / 2);
	}
	hosts_free();
}

TEST_CASE(rdma_adjacent_ranges_go_as_one_operation)
{
	static struct rte_pmd_efa_range pages[NB_PAGES];

	hosts_open(0, (struct rte_pmd_efa_rails_conf){.nb_queues = 2});
	for (enum verb verb = VERB_READ; verb < RTE_MIN(verb_count(a.ports[0]), 2u); verb++) {
		/* Pages in a run, and the operations for them all. One long run is cut anew. */
		static const uint32_t cases[][2] = {
			{1, NB_PAGES}, {16, NB_PAGES / 16}, {NB_PAGES, 8}};

		for (size_t i = 0; i < RTE_DIM(cases); i++) {
			const uint64_t run = cases[i][0], before = host_moved(&a, "ops");

			host_fill(&a);
			for (uint64_t n = 0; n < NB_PAGES; n++)
				pages[n] = (struct rte_pmd_efa_range){
					n * PAGE, (NB_PAGES - run - n / run * run + n % run) * PAGE,
					PAGE};
			TEST_ASSERT_SUCCESS(
				transfer_run(&path, verb, path_transfer(&path, pages, NB_PAGES)));
			TEST_ASSERT(ranges_are_equal(&path, pages, NB_PAGES));
			TEST_ASSERT_EQUAL(host_moved(&a, "ops") - before, cases[i][1]);
		}
	}
	hosts_free();
}

TEST_CASE(fault_pieces_keep_to_the_devices_limit)
{
	const struct rte_pmd_efa_range ranges[] = {
		{0, 5, 10000}, {20000, 20000, 10001}, {MIB, MIB + 1, MIB}};

	hosts_open(0, (struct rte_pmd_efa_rails_conf){0});
	TEST_ASSERT_EQUAL(port_info(a.ports[0]).max_rdma_size, 10000);
	TEST_ASSERT_SUCCESS(transfer_run(&path, VERB_READ, path_transfer(&path, ranges, 3)));
	TEST_ASSERT(ranges_are_equal(&path, ranges, 3));
	hosts_free();
}

TEST_CASE(large_a_transfer_may_exceed_4_gib)
{
	const uint32_t count = (uint32_t)((UINT64_C(4) << 30) / HOST_MEMORY) + 1;
	struct rte_pmd_efa_range *ranges = calloc(count, sizeof(*ranges));

	hosts_open(0, (struct rte_pmd_efa_rails_conf){0});
	for (uint32_t i = 0; i < count; i++)
		ranges[i] = everything;
	TEST_ASSERT_SUCCESS(transfer_run(&path, VERB_READ, path_transfer(&path, ranges, count)));
	TEST_ASSERT(ranges_are_equal(&path, &everything, 1));
	TEST_ASSERT_EQUAL(host_moved(&a, "bytes"), (uint64_t)count * HOST_MEMORY);
	free(ranges);
	hosts_free();
}

TEST_CASE(write_a_notice_comes_once_after_all_the_data_and_names_its_sender)
{
	static struct rte_pmd_efa_range pages[NB_PAGES];
	struct rte_pmd_efa_transfer_completion notice, end;

	hosts_open(CAP_WRITE, (struct rte_pmd_efa_rails_conf){0});
	for (uint32_t i = 0; i < NB_PAGES; i++)
		pages[i] = (struct rte_pmd_efa_range){i * 4096, i * 7 % NB_PAGES * 4096, 4096};
	for (uint32_t round = 0; round < 4; round++) {
		struct rte_pmd_efa_transfer transfer = path_transfer(&path, pages, round * 600);
		int nb_ends = 0;

		host_fill(&a);
		transfer.notice = UINT32_MAX - round;
		transfer.cookie = round;
		transfer_post(&path, VERB_WRITE_IMM, &transfer);
		WAIT_FOR((nb_ends += rte_pmd_efa_transfer_poll(a.rails, &end, 1),
			  rte_pmd_efa_transfer_poll(b.rails, &notice, 1) == 1));
		TEST_ASSERT(ranges_are_equal(&path, pages, transfer.nb_ranges));
		TEST_ASSERT(notice.kind == RTE_PMD_EFA_RDMA_IMM &&
			    notice.cookie == transfer.notice);
		TEST_ASSERT_EQUAL(notice.peer_id,
				  port_peer(notice.port_id,
					    port_address(a.ports[notice.port_id == b.ports[1]]))
					  .id);
		if (nb_ends == 0)
			end = host_wait(&a);
		TEST_ASSERT(end.status == 0 && end.cookie == round &&
			    end.kind == RTE_PMD_EFA_RDMA_WRITE);
	}
	TEST_ASSERT_EQUAL(rte_pmd_efa_transfer_wait(b.rails, &notice, 1, 20000), 0);
	TEST_ASSERT_EQUAL(rte_pmd_efa_transfer_poll(a.rails, &end, 1), 0);
	hosts_free();
}

TEST_CASE(rdma_a_small_transfer_does_not_wait_for_a_large_one)
{
	const struct rte_pmd_efa_range small = {0, 0, 4096};
	struct rte_pmd_efa_transfer transfers[3];
	struct rte_pmd_efa_range large[16];

	hosts_open(0, (struct rte_pmd_efa_rails_conf){.nb_queues = 1, .max_transfers = 2});
	for (size_t i = 0; i < RTE_DIM(large); i++)
		large[i] = everything;
	transfers[0] = path_transfer(&path, large, RTE_DIM(large));
	transfers[1] = transfers[2] = path_transfer(&path, &small, 1);
	transfers[1].cookie = transfers[2].cookie = 1;
	TEST_ASSERT_EQUAL(rte_pmd_efa_transfer_read(a.rails, transfers, 3), 2);
	for (int i = 0; i < 3; i++) {
		TEST_ASSERT_EQUAL(host_wait(&a).cookie, 1);
		TEST_ASSERT_EQUAL(rte_pmd_efa_transfer_read(a.rails, &transfers[2], 1), 1);
	}
	TEST_ASSERT_EQUAL(host_wait(&a).cookie + host_wait(&a).cookie, 1);
	hosts_free();
}

TEST_CASE(rdma_a_faulty_transfer_moves_nothing)
{
	struct rte_pmd_efa_range ranges[] = {{0, 0, BLOCK}, {1, 0, HOST_MEMORY}};
	struct rte_pmd_efa_region *swapped[2], *none[2] = {NULL};
	struct rte_pmd_efa_transfer good, bad;

	hosts_open(0, (struct rte_pmd_efa_rails_conf){0});
	good = path_transfer(&path, ranges, 1);
	TEST_ASSERT_EQUAL(transfer_run(&path, VERB_READ, path_transfer(&path, ranges, 2)), -ERANGE);
	ranges[1] = (struct rte_pmd_efa_range){0, UINT64_MAX, 2};
	TEST_ASSERT_EQUAL(transfer_run(&path, VERB_READ, path_transfer(&path, ranges, 2)), -ERANGE);
	swapped[0] = a.regions[1];
	swapped[1] = a.regions[0];
	for (int fault = 0; fault < 6; fault++) {
		bad = good;
		bad.reserved[1] = fault == 0;
		bad.flags = fault == 1 ? 1u << 31 : 0;
		bad.local = fault == 2 ? swapped : fault == 3 ? none : good.local;
		bad.remote = fault == 4 ? NULL : good.remote;
		bad.ranges = fault == 5 ? NULL : good.ranges;
		TEST_ASSERT_EQUAL(transfer_run(&path, VERB_READ, bad), -EINVAL);
	}
	TEST_ASSERT_EQUAL(host_moved(&a, "ops"), 0);
	TEST_ASSERT_SUCCESS(transfer_run(&path, VERB_READ, good));
	hosts_free();
}

TEST_CASE(rdma_rails_own_their_queues)
{
	struct rte_pmd_efa_rails_conf conf = {.port_ids = a.ports, .nb_ports = 2, .first_queue = 3};
	struct rte_pmd_efa_transfer_completion completion;
	struct rte_pmd_efa_rdma_op op = {.remote = path.remotes, .length = BLOCK, .cookie = 1};
	struct rte_pmd_efa_rails *more;

	hosts_open(0, (struct rte_pmd_efa_rails_conf){0});
	op.local = a.regions[0];
	TEST_ASSERT_EQUAL(rte_pmd_efa_rails_create(&conf, &more), -EBUSY);
	TEST_ASSERT_EQUAL(rte_pmd_efa_rdma_queue_release(a.ports[0], 3), -EBUSY);
	TEST_ASSERT_EQUAL(rte_pmd_efa_rdma_poll(a.ports[0], 3, NULL, 0), -EBUSY);
	TEST_ASSERT_EQUAL(rte_pmd_efa_rdma_wait(a.ports[0], 3, NULL, 0, 0, 0), -EBUSY);
	FOREACH_VERB(verb, a.ports[0])
		TEST_ASSERT_EQUAL(post(a.ports[0], 3, verb, &op, 1), -EBUSY);
	conf.first_queue = 61;
	TEST_ASSERT_EQUAL(rte_pmd_efa_rails_create(&conf, &more), -EINVAL);
	conf.first_queue = 60;
	conf.reserved[1] = 1;
	TEST_ASSERT_EQUAL(rte_pmd_efa_rails_create(&conf, &more), -EINVAL);
	conf.reserved[1] = 0;
	conf.queue_flags = 1u << 31;
	TEST_ASSERT_EQUAL(rte_pmd_efa_rails_create(&conf, &more), -EINVAL);
	conf.queue_flags = 0;
	/* The peer has no queues with these ids. */
	TEST_ASSERT_SUCCESS(rte_pmd_efa_rails_destroy(a.rails));
	TEST_ASSERT_SUCCESS(rte_pmd_efa_rails_create(&conf, &a.rails));
	TEST_ASSERT_SUCCESS(transfer_run(&path, VERB_READ, path_transfer(&path, &everything, 1)));

	transfer_post(&path, VERB_READ,
		      &(struct rte_pmd_efa_transfer){a.regions, path.remotes, &everything,
						     .nb_ranges = 1});
	port_close(a.ports[1]);
	TEST_ASSERT_EQUAL(rte_pmd_efa_transfer_poll(a.rails, &completion, 1), -ENODEV);
	hosts_free();
}

TEST_CASE(any_what_a_device_lacks_is_enotsup)
{
	const uint16_t port = port_open(0, "");
	const struct rte_pmd_efa_rails_conf conf = {.port_ids = &port, .nb_ports = 1};
	const bool reads = has(port, RTE_PMD_EFA_CAP_RDMA_READ);
	struct rte_pmd_efa_region_desc desc = {0};
	struct rte_pmd_efa_remote remote;
	struct rte_pmd_efa_rails *rails;

	TEST_ASSERT_EQUAL(rte_pmd_efa_region_lookup(port, NULL, "x", 0, &remote),
			  reads ? -EHOSTUNREACH : -ENOTSUP);
	TEST_ASSERT_EQUAL(rte_pmd_efa_region_withdraw(port, "x"), reads ? -ENOENT : -ENOTSUP);
	TEST_ASSERT_EQUAL(rte_pmd_efa_region_owner(port, &desc), reads ? -EBADMSG : -ENOTSUP);
	TEST_ASSERT_EQUAL(rte_pmd_efa_rdma_sleep(port, 9, 0), reads ? -EINVAL : -ENOTSUP);
	TEST_ASSERT_EQUAL(rte_pmd_efa_rdma_queue_setup_flags(port, 9, DEPTH, SOCKET_ID_ANY,
							     RTE_PMD_EFA_RDMA_QUEUE_F_SLEEP),
			  reads && has(port, RTE_PMD_EFA_CAP_RX_INTR) ? 0 : -ENOTSUP);
	TEST_ASSERT_EQUAL(rte_pmd_efa_rails_create(&conf, &rails), reads ? 0 : -ENOTSUP);
	if (!reads)
		return;
	TEST_ASSERT_EQUAL(rte_pmd_efa_transfer_write(rails, NULL, 0),
			  has(port, CAP_WRITE) ? 0 : -ENOTSUP);
	TEST_ASSERT_EQUAL(rte_pmd_efa_rdma_arm(port, 0), -ENOTSUP);
	TEST_ASSERT_EQUAL(rte_pmd_efa_rdma_queue_fd(port, 0), -ENOTSUP);
	TEST_ASSERT_SUCCESS(rte_pmd_efa_rails_destroy(rails));
}
