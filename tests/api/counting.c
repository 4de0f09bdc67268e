/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* What counts RDMA: counters and statistics. test_rdma.py explains the prefixes of the names. */

#include <string.h>

#include "rig.h"

static struct rte_pmd_efa_counter *
attached(uint16_t port, enum rte_pmd_efa_counter_kind kind, uint16_t queue, uint32_t ops)
{
	struct rte_pmd_efa_counter *counter = counter_create(port, kind);

	TEST_ASSERT_SUCCESS(rte_pmd_efa_counter_attach(counter, RDMA, queue, ops));
	return counter;
}

/* Ends the case: counters can go only once their queues have. */
static void
finish(struct rig *rig, struct rte_pmd_efa_counter **counters, size_t count)
{
	port_close(rig->a.port);
	port_close(rig->b.port);
	for (size_t i = 0; i < count; i++)
		TEST_ASSERT_SUCCESS(rte_pmd_efa_counter_destroy(counters[i]));
	rig_free(rig);
}

/* Waiting drains the queue, so many laps need no poll. */
static void
wait_through_queue(enum rte_pmd_efa_counter_kind kind)
{
	struct rig rig = rig_open("", 0);
	uint16_t port = rig.a.port;
	uint32_t writes = has(port, CAP_WRITE) ? RTE_PMD_EFA_COUNT_WRITE : 0;
	struct rte_pmd_efa_counter *counter =
		attached(port, kind, 0, RTE_PMD_EFA_COUNT_READ | writes);
	struct rte_pmd_efa_rdma_completion done;
	struct rte_pmd_efa_rdma_op bad;
	uint64_t total = 0;

	rig_start(&rig);
	for (int lap = 0; lap < 8; lap++) {
		end_fill(&rig.a);
		rig_post_blocks(&rig, writes != 0 && lap % 2 != 0 ? VERB_WRITE : VERB_READ, DEPTH);
		total += DEPTH;
		TEST_ASSERT_SUCCESS(rte_pmd_efa_rdma_wait(port, 0, counter, total, 0, long_us()));
		TEST_ASSERT(memcmp(rig.a.memory, rig.b.memory, DEPTH * BLOCK) == 0);
		/* A hardware count may lead the completions. */
		WAIT_FOR(rte_pmd_efa_rdma_wait(port, 0, counter, total, 0, 0) == 0 &&
			 port_xstat(port, "rdma_q0_ops") == total);
	}
	TEST_ASSERT_EQUAL(rte_pmd_efa_rdma_wait(port, 0, counter, total + 1, 0, 1000), -ETIMEDOUT);
	TEST_ASSERT_EQUAL(rte_pmd_efa_rdma_poll(port, 0, &done, 1), 0);

	/* A failure ends the wait, and stays for the poll. */
	rig.remote.length += BLOCK;
	bad = rig_op(&rig, 0, BLOCK);
	bad.remote_offset = REGION_SIZE;
	bad.cookie = 77;
	TEST_ASSERT_EQUAL(rte_pmd_efa_rdma_read(port, 0, &bad, 1), 1);
	TEST_ASSERT_EQUAL(rte_pmd_efa_rdma_wait(port, 0, counter, total + 1, 0, long_us()), -EIO);
	done = poll_one(port, 0);
	TEST_ASSERT(done.cookie == 77 && done.status == -EACCES, "%d", done.status);
	TEST_ASSERT_EQUAL(rte_pmd_efa_counter_read(own_counter(port, RDMA, 0)), 0);
	finish(&rig, &counter, 1);
}

TEST_CASE(rdma_wait_with_either_kind_of_counter)
{
	wait_through_queue(RTE_PMD_EFA_COUNTER_ANY);
	wait_through_queue(RTE_PMD_EFA_COUNTER_SOFTWARE);
}

TEST_CASE(rdma_wait_makes_room_for_the_next_burst)
{
	struct rig rig = rig_running("", 0);

	for (uint64_t lap = 1; lap <= 20; lap++) {
		rig_post_blocks(&rig, VERB_READ, DEPTH);
		TEST_ASSERT_SUCCESS(
			rte_pmd_efa_rdma_wait(rig.a.port, 0, NULL, lap * DEPTH, 0, long_us()));
	}
	rig_free(&rig);
}

TEST_CASE(write_each_operation_has_its_own_count)
{
	struct rig rig = rig_open("", CAP_WRITE);
	struct rte_pmd_efa_counter *counters[] = {
		attached(rig.a.port, RTE_PMD_EFA_COUNTER_ANY, 0, RTE_PMD_EFA_COUNT_WRITE),
		attached(rig.b.port, RTE_PMD_EFA_COUNTER_SOFTWARE, 0, RTE_PMD_EFA_COUNT_RECV),
	};

	rig_start(&rig);
	FOREACH_VERB(verb, rig.a.port) {
		rig_post_blocks(&rig, verb, 3 + verb);
		poll_blocks(rig.a.port, kind_of(verb), 3 + verb);
	}
	WAIT_FOR(rte_pmd_efa_counter_read(own_counter(rig.a.port, RDMA, 0)) == 3);
	WAIT_FOR(rte_pmd_efa_counter_read(counters[0]) == 4 + 5);
	TEST_ASSERT_SUCCESS(rte_pmd_efa_rdma_wait(rig.b.port, 0, counters[1], 5, 0, long_us()));
	poll_blocks(rig.b.port, RTE_PMD_EFA_RDMA_IMM, 5);
	TEST_ASSERT_EQUAL(rte_pmd_efa_counter_read(counters[1]), 5);
	finish(&rig, counters, RTE_DIM(counters));
}

TEST_CASE(hw_immediates_count_as_receives)
{
	struct rig rig = rig_open("", CAP_WRITE | CAP_COUNTERS);
	struct rte_pmd_efa_counter *counter =
		attached(rig.b.port, RTE_PMD_EFA_COUNTER_HARDWARE, 0, RTE_PMD_EFA_COUNT_RECV);

	rig_start(&rig);
	rig_post_blocks(&rig, VERB_WRITE_IMM, 9);
	TEST_ASSERT_SUCCESS(rte_pmd_efa_rdma_wait(rig.b.port, 0, counter, 9, 0, long_us()));
	poll_blocks(rig.b.port, RTE_PMD_EFA_RDMA_IMM, 9);
	poll_blocks(rig.a.port, RTE_PMD_EFA_RDMA_WRITE, 9);
	TEST_ASSERT_EQUAL(rte_pmd_efa_counter_read(counter), 9);
	finish(&rig, &counter, 1);
}

TEST_CASE(rdma_one_counter_for_frames_and_rdma)
{
	struct rig rig = rig_open("", 0);
	uint16_t a = rig.a.port, b = rig.b.port;
	const uint32_t ops =
		RTE_PMD_EFA_COUNT_SEND | RTE_PMD_EFA_COUNT_RECV | RTE_PMD_EFA_COUNT_READ;
	struct rte_pmd_efa_counter *counter = attached(a, RTE_PMD_EFA_COUNTER_ANY, 0, ops);
	struct flow out = flow_between(a, b), in = flow_between(b, a);

	port_setup(a, NULL);
	TEST_ASSERT_SUCCESS(rte_pmd_efa_counter_attach(counter, RTE_PMD_EFA_QUEUE_RX, 0, ops));
	TEST_ASSERT_SUCCESS(rte_pmd_efa_counter_attach(counter, RTE_PMD_EFA_QUEUE_TX, 0, ops));
	TEST_ASSERT_SUCCESS(rte_eth_dev_start(a));
	port_start(b, NULL);
	rig_start(&rig);
	WAIT_FOR(port_link_up(a) && port_link_up(b));

	flow_run(&out, 100);
	flow_run(&in, 20);
	rig_post_blocks(&rig, VERB_READ, 3);
	poll_blocks(a, RTE_PMD_EFA_RDMA_READ, 3);
	WAIT_FOR(rte_eth_tx_done_cleanup(a, 0, 0) >= 0 && rte_pmd_efa_counter_read(counter) == 123);
	finish(&rig, &counter, 1);
}

TEST_CASE(hw_target_learns_from_its_counter_alone)
{
	struct rig rig = rig_open("", CAP_WRITE | CAP_COUNTERS);
	struct rte_pmd_efa_counter *counters[] = {
		attached(rig.b.port, RTE_PMD_EFA_COUNTER_HARDWARE, 0,
			 RTE_PMD_EFA_COUNT_REMOTE_WRITE),
		attached(rig.b.port, RTE_PMD_EFA_COUNTER_HARDWARE, 0,
			 RTE_PMD_EFA_COUNT_REMOTE_READ),
	};
	struct rte_pmd_efa_rdma_completion done;

	rig_start(&rig);
	for (uint64_t batch = 1; batch <= 10; batch++) {
		uint64_t deadline = test_deadline();

		end_fill(&rig.a);
		rig_post_blocks(&rig, VERB_WRITE, DEPTH);
		/* No pause: the data must be there the moment that the count is. */
		while (rte_pmd_efa_counter_read(counters[0]) < batch * DEPTH)
			TEST_ASSERT(test_now_ms() < deadline);
		TEST_ASSERT(memcmp(rig.a.memory, rig.b.memory, DEPTH * BLOCK) == 0);
		poll_blocks(rig.a.port, RTE_PMD_EFA_RDMA_WRITE, DEPTH);
	}
	rig_post_blocks(&rig, VERB_READ, 7);
	TEST_ASSERT_SUCCESS(rte_pmd_efa_counter_wait(counters[1], 7, 0, long_us()));
	poll_blocks(rig.a.port, RTE_PMD_EFA_RDMA_READ, 7);
	TEST_ASSERT_EQUAL(rte_pmd_efa_counter_read(counters[0]), 10 * DEPTH);
	TEST_ASSERT_EQUAL(rte_pmd_efa_rdma_poll(rig.b.port, 0, &done, 1), 0);
	finish(&rig, counters, RTE_DIM(counters));
}

TEST_CASE(hw_each_writer_has_a_counter)
{
	struct rig rig = rig_open("", CAP_WRITE | CAP_COUNTERS), other = rig;
	struct rte_pmd_efa_counter *counters[2];
	struct rte_pmd_efa_rdma_op op;

	/* The second writer shares the first one's device. */
	other.a = end_open(0, "", 0);
	port_introduce(other.a.port, rig.b.port);
	other.remote = region_share(rig.b.region, other.a.port);
	TEST_ASSERT_SUCCESS(rte_pmd_efa_rdma_queue_setup(rig.b.port, 1, DEPTH, SOCKET_ID_ANY));
	for (uint16_t queue = 0; queue < 2; queue++)
		counters[queue] = attached(rig.b.port, RTE_PMD_EFA_COUNTER_HARDWARE, queue,
					   RTE_PMD_EFA_COUNT_REMOTE_WRITE);
	rig_start(&rig);
	queue_start_for(rig.b.port, 1, other.a.port);
	TEST_ASSERT_SUCCESS(rte_pmd_efa_rdma_queue_start(other.a.port, 0));

	op = rig_op(&other, 20 * BLOCK, BLOCK);
	op.target_queue = 1;
	TEST_ASSERT_SUCCESS(run_op(other.a.port, VERB_WRITE, op));
	rig_post_blocks(&rig, VERB_WRITE, 11);
	poll_blocks(rig.a.port, RTE_PMD_EFA_RDMA_WRITE, 11);
	WAIT_FOR(rte_pmd_efa_counter_read(counters[0]) == 11);
	WAIT_FOR(rte_pmd_efa_counter_read(counters[1]) == 1);
	TEST_ASSERT(memcmp(rig.a.memory, rig.b.memory, 11 * BLOCK) == 0);
	TEST_ASSERT(memcmp(other.a.memory + 20 * BLOCK, rig.b.memory + 20 * BLOCK, BLOCK) == 0);
	end_free(&other.a);
	finish(&rig, counters, RTE_DIM(counters));
}

static void
expect_xstat(uint16_t port, const char *name, uint64_t value)
{
	uint64_t deadline = test_deadline();

	/* The kernel caches the device's counters for a moment. */
	while (port_xstat(port, name) != value)
		TEST_ASSERT(test_pause(deadline), "%s is %" PRIu64 ", not %" PRIu64, name,
			    port_xstat(port, name), value);
}

TEST_CASE(rdma_statistics_equal_the_work)
{
	struct rig rig = rig_running("", 0);
	uint16_t a = rig.a.port, b = rig.b.port;
	uint64_t writes = has(a, CAP_WRITE) ? 11 + 12 : 0;
	struct rte_pmd_efa_rdma_op outside = rig_op(&rig, 0, BLOCK);

	TEST_ASSERT_SUCCESS(rte_eth_xstats_reset(a));
	TEST_ASSERT_SUCCESS(rte_eth_xstats_reset(b));
	outside.remote_offset = REGION_SIZE;
	FOREACH_VERB(verb, a) {
		rig_post_blocks(&rig, verb, 10 + verb);
		poll_blocks(a, kind_of(verb), 10 + verb);
		/* The driver refuses one, and the owner's device another. */
		rig.remote.length = REGION_SIZE;
		TEST_ASSERT_EQUAL(run_op(a, verb, outside), -ERANGE);
		rig.remote.length = REGION_SIZE + BLOCK;
		TEST_ASSERT_EQUAL(run_op(a, verb, outside), -EACCES);
	}
	poll_blocks(b, RTE_PMD_EFA_RDMA_IMM, writes != 0 ? 12 : 0);

	expect_xstat(a, "rdma_read_ops", 10);
	expect_xstat(a, "rdma_read_bytes", 10 * BLOCK);
	expect_xstat(a, "rdma_read_errors", 2);
	expect_xstat(a, "dev_rdma_read_wrs", 10);
	expect_xstat(a, "dev_rdma_read_bytes", 10 * BLOCK);
	expect_xstat(a, "dev_rdma_read_wr_err", 1);
	expect_xstat(b, "dev_rdma_read_resp_bytes", 10 * BLOCK);
	expect_xstat(b, "rdma_read_ops", 0);

	expect_xstat(a, "rdma_write_ops", writes);
	expect_xstat(a, "rdma_write_bytes", writes * BLOCK);
	expect_xstat(a, "rdma_write_errors", writes != 0 ? 4 : 0);
	expect_xstat(a, "dev_rdma_write_wrs", writes);
	expect_xstat(a, "dev_rdma_write_bytes", writes * BLOCK);
	expect_xstat(a, "dev_rdma_write_wr_err", writes != 0 ? 2 : 0);
	expect_xstat(b, "dev_rdma_write_recv_bytes", writes * BLOCK);
	expect_xstat(b, "rdma_imm_ops", writes != 0 ? 12 : 0);
	expect_xstat(b, "rdma_imm_bytes", writes != 0 ? 12 * BLOCK : 0);

	expect_xstat(a, "rdma_refused_errors", verb_count(a));
	expect_xstat(a, "rdma_remote_bad_address_errors", verb_count(a));
	TEST_ASSERT_EQUAL(port_stats(a).opackets + port_stats(a).oerrors, 0);

	/* They outlive the queue. */
	TEST_ASSERT_SUCCESS(rte_pmd_efa_rdma_queue_release(a, 0));
	expect_xstat(a, "rdma_read_ops", 10);
	rig_free(&rig);
}
