/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* RDMA that fails or is refused. test_rdma.py explains the prefixes of the names. */

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "rig.h"

/* The operation fails, is counted as one error, and changes no memory. */
static void
expect_failure(struct rig *rig, enum verb verb, struct rte_pmd_efa_rdma_op op, int status)
{
	struct rte_pmd_efa_counter *counter = own_counter(rig->a.port, RDMA, 0);
	uint64_t errors = rte_pmd_efa_counter_read_errors(counter);

	end_fill(&rig->a);
	end_fill(&rig->b);
	TEST_ASSERT_EQUAL(run_op(rig->a.port, verb, op), status);
	WAIT_FOR(rte_pmd_efa_counter_read_errors(counter) == errors + 1);
	end_check_untouched(&rig->a, 0, 0);
	end_check_untouched(&rig->b, 0, 0);
}

/* The same, and the queue works afterwards. */
static void
expect_only_failure(struct rig *rig, enum verb verb, struct rte_pmd_efa_rdma_op op, int status)
{
	expect_failure(rig, verb, op, status);
	rig_transfer(rig, verb, 0, 100);
}

TEST_CASE(rdma_range_out_of_bounds)
{
	static const uint64_t offsets[] = {REGION_SIZE - BLOCK + 1, REGION_SIZE, UINT64_MAX - 7};
	struct rig rig = rig_running("", 0);
	struct rte_pmd_efa_remote longer = rig.remote;

	longer.length += GUARD_SIZE;
	FOREACH_VERB(verb, rig.a.port) {
		struct rte_pmd_efa_rdma_op op;

		for (size_t i = 0; i < RTE_DIM(offsets); i++) {
			op = rig_op(&rig, 0, BLOCK);
			op.local_offset = offsets[i];
			expect_failure(&rig, verb, op, -ERANGE);
			op = rig_op(&rig, 0, BLOCK);
			op.remote_offset = offsets[i];
			expect_failure(&rig, verb, op, -ERANGE);
		}
		/* A wrong idea of the length gets as far as the owner's device. */
		op.remote = &longer;
		op.remote_offset = offsets[0];
		expect_only_failure(&rig, verb, op, -EACCES);
	}
	rig_free(&rig);
}

TEST_CASE(rdma_no_bytes_at_the_end_of_a_region)
{
	struct rig rig = rig_running("", 0);

	FOREACH_VERB(verb, rig.a.port) {
		TEST_ASSERT_SUCCESS(run_op(rig.a.port, verb, rig_op(&rig, REGION_SIZE, 0)));
		expect_failure(&rig, verb, rig_op(&rig, REGION_SIZE + 1, 0), -ERANGE);
	}
	rig_free(&rig);
}

TEST_CASE(rdma_missing_right)
{
	struct rig rig = rig_running("", 0);

	FOREACH_VERB(verb, rig.a.port) {
		uint32_t right = verb == VERB_READ ? RTE_PMD_EFA_ACCESS_REMOTE_READ :
						     RTE_PMD_EFA_ACCESS_REMOTE_WRITE;
		struct rte_pmd_efa_region *region = region_register(
			rig.b.port, rig.b.memory, REGION_SIZE, all_access(rig.b.port) & ~right);
		struct rte_pmd_efa_remote remote = region_share(region, rig.a.port);
		struct rte_pmd_efa_rdma_op op = rig_op(&rig, 0, BLOCK);

		op.remote = &remote;
		TEST_ASSERT_EQUAL(remote.access & right, 0);
		expect_only_failure(&rig, verb, op, -EACCES);
		/* The owner's device decides, not the descriptor. */
		remote.access |= right;
		expect_only_failure(&rig, verb, op, -EACCES);
		TEST_ASSERT_SUCCESS(rte_pmd_efa_region_deregister(region));

		region = region_register(rig.a.port, rig.a.memory, REGION_SIZE, 0);
		op = rig_op(&rig, 0, BLOCK);
		op.local = region;
		if (verb == VERB_READ)
			expect_only_failure(&rig, verb, op, -EACCES);
		else if (verb == VERB_WRITE)
			TEST_ASSERT_SUCCESS(run_op(rig.a.port, verb, op));
		TEST_ASSERT_SUCCESS(rte_pmd_efa_region_deregister(region));
	}
	rig_free(&rig);
}

TEST_CASE(rdma_local_region_of_another_port)
{
	struct rig rig = rig_running("", 0);
	struct rte_pmd_efa_rdma_op op = rig_op(&rig, 0, BLOCK);

	op.local = rig.b.region;
	FOREACH_VERB(verb, rig.a.port)
		expect_only_failure(&rig, verb, op, -EINVAL);
	rig_free(&rig);
}

TEST_CASE(rdma_deregistered_region_is_out_of_reach)
{
	struct rig rig = rig_running("", 0);
	struct rte_pmd_efa_region *region =
		region_register(rig.b.port, rig.b.memory, REGION_SIZE, all_access(rig.b.port));
	struct rte_pmd_efa_remote remote = region_share(region, rig.a.port);
	struct rte_pmd_efa_rdma_op op = rig_op(&rig, 0, BLOCK);

	op.remote = &remote;
	TEST_ASSERT_SUCCESS(run_op(rig.a.port, VERB_READ, op));
	TEST_ASSERT_SUCCESS(rte_pmd_efa_region_deregister(region));
	FOREACH_VERB(verb, rig.a.port)
		expect_only_failure(&rig, verb, op, -EACCES);

	/* Nor does the old descriptor open a new region, which may well get the old key. */
	region = region_register(rig.b.port, rig.b.memory, REGION_SIZE, all_access(rig.b.port));
	FOREACH_VERB(verb, rig.a.port)
		expect_only_failure(&rig, verb, op, -EACCES);
	TEST_ASSERT_SUCCESS(rte_pmd_efa_region_deregister(region));
	rig_free(&rig);
}

TEST_CASE(rdma_faulty_operations_spare_the_burst)
{
	struct rig rig = rig_running("", 0);
	struct rte_pmd_efa_counter *counter = own_counter(rig.a.port, RDMA, 0);
	struct rte_pmd_efa_remote longer = rig.remote;
	static const int statuses[] = {0, -ERANGE, -EACCES, 0};
	struct rte_pmd_efa_rdma_op ops[DEPTH];
	bool seen[DEPTH] = {false};

	longer.length += GUARD_SIZE;
	for (size_t i = 0; i < DEPTH; i++) {
		ops[i] = rig_op(&rig, i * BLOCK, BLOCK);
		ops[i].cookie = i;
		if (statuses[i % 4] != 0)
			ops[i].remote_offset = REGION_SIZE;
		if (statuses[i % 4] == -EACCES)
			ops[i].remote = &longer;
	}
	TEST_ASSERT_EQUAL(rte_pmd_efa_rdma_read(rig.a.port, 0, ops, DEPTH), DEPTH);
	/* Refused operations hold their places too. */
	TEST_ASSERT_EQUAL(rte_pmd_efa_rdma_read(rig.a.port, 0, &ops[1], 1), 0);
	for (size_t i = 0; i < DEPTH; i++) {
		struct rte_pmd_efa_rdma_completion done = poll_one(rig.a.port, 0);
		size_t at = done.cookie * BLOCK;

		TEST_ASSERT(done.cookie < DEPTH && !seen[done.cookie]);
		seen[done.cookie] = true;
		TEST_ASSERT_EQUAL(done.status, statuses[done.cookie % 4]);
		TEST_ASSERT_EQUAL(memcmp(rig.a.memory + at, rig.b.memory + at, BLOCK) == 0,
				  done.status == 0);
	}
	WAIT_FOR(rte_pmd_efa_counter_read(counter) == DEPTH / 2);
	WAIT_FOR(rte_pmd_efa_counter_read_errors(counter) == DEPTH / 2);
	rig_free(&rig);
}

TEST_CASE(rdma_descriptor_from_before_a_restart)
{
	const char *devargs = "mac=02:00:00:00:00:0b";
	struct rte_pmd_efa_region_desc desc;
	struct rte_pmd_efa_remote old, unused;
	struct rte_pmd_efa_rdma_op op;
	struct rig rig = {.a = end_open(0, "", 0), .b = end_open(1, devargs, 0)};

	port_introduce(rig.a.port, rig.b.port);
	rig_start(&rig);
	TEST_ASSERT_SUCCESS(rte_pmd_efa_region_export(rig.b.region, &desc));
	old = rig.remote = region_share(rig.b.region, rig.a.port);
	rig_transfer(&rig, VERB_READ, 0, BLOCK);
	op = rig_op(&rig, 0, BLOCK);
	op.remote = &old;

	port_close(rig.b.port);
	WAIT_FOR(port_count_peers(rig.a.port, RTE_PMD_EFA_PEER_UP) == 0);
	FOREACH_VERB(verb, rig.a.port)
		expect_failure(&rig, verb, op, -ESTALE);

	/* The same MAC and memory, and perhaps the same key and queue pair numbers. */
	TEST_ASSERT_SUCCESS(rte_pmd_efa_region_deregister(rig.b.region));
	rig.b.port = port_open(1, devargs);
	rig.b.region =
		region_register(rig.b.port, rig.b.memory, REGION_SIZE, all_access(rig.b.port));
	TEST_ASSERT_SUCCESS(rte_pmd_efa_rdma_queue_setup(rig.b.port, 0, DEPTH, SOCKET_ID_ANY));
	port_introduce(rig.a.port, rig.b.port);
	queue_start_for(rig.b.port, 0, rig.a.port);
	rig.remote = region_share(rig.b.region, rig.a.port);

	TEST_ASSERT_EQUAL(rte_pmd_efa_region_import(rig.a.port, &desc, &unused), -ESTALE);
	FOREACH_VERB(verb, rig.a.port)
		expect_only_failure(&rig, verb, op, -ESTALE);
	rig_free(&rig);
}

TEST_CASE(rdma_target_queue_must_be_started)
{
	struct rig rig = rig_running("", 0);
	struct rte_pmd_efa_rdma_op op = rig_op(&rig, 0, BLOCK);

	op.target_queue = 1;
	expect_only_failure(&rig, VERB_READ, op, -ENOTCONN);
	op.target_queue = UINT16_MAX;
	expect_only_failure(&rig, VERB_READ, op, -ENOTCONN);

	TEST_ASSERT_SUCCESS(rte_pmd_efa_rdma_queue_stop(rig.b.port, 0));
	FOREACH_VERB(verb, rig.a.port)
		expect_failure(&rig, verb, rig_op(&rig, 0, BLOCK), -ENOTCONN);
	WAIT_FOR(port_peer(rig.a.port, port_address(rig.b.port)).rdma_queues == 0);
	queue_start_for(rig.b.port, 0, rig.a.port);
	FOREACH_VERB(verb, rig.a.port)
		rig_transfer(&rig, verb, 0, BLOCK);
	rig_free(&rig);
}

TEST_CASE(rdma_queue_life_cycle)
{
	struct rig rig = rig_open("", 0);
	uint16_t port = rig.a.port;
	const struct rte_pmd_efa_info info = port_info(port);
	struct rte_pmd_efa_rdma_op op = rig_op(&rig, 0, BLOCK);
	struct rte_pmd_efa_rdma_completion done;

	TEST_ASSERT_EQUAL(rte_pmd_efa_rdma_queue_setup(port, info.max_rdma_queues, 8, 0), -EINVAL);
	TEST_ASSERT_EQUAL(rte_pmd_efa_rdma_queue_setup(port, 1, 0, 0), -EINVAL);
	TEST_ASSERT_EQUAL(rte_pmd_efa_rdma_queue_setup(port, 1, info.max_rdma_desc + 1, 0),
			  -EINVAL);
	TEST_ASSERT_EQUAL(rte_pmd_efa_rdma_queue_start(port, 1), -EINVAL);
	TEST_ASSERT_EQUAL(rte_pmd_efa_rdma_read(port, 1, &op, 1), -EINVAL);
	TEST_ASSERT_EQUAL(rte_pmd_efa_rdma_poll(port, UINT16_MAX, &done, 1), -EINVAL);
	TEST_ASSERT_EQUAL(rte_pmd_efa_rdma_read(RTE_MAX_ETHPORTS - 1, 0, &op, 1), -ENODEV);
	TEST_ASSERT_EQUAL(rte_pmd_efa_rdma_poll(UINT16_MAX, 0, &done, 1), -ENODEV);
	TEST_ASSERT_EQUAL(rte_pmd_efa_rdma_read(port, 0, &op, 1), -ENOTCONN);

	rig_start(&rig);
	TEST_ASSERT_EQUAL(rte_pmd_efa_rdma_queue_setup(port, 0, DEPTH, 0), -EBUSY);
	/* Stopping lets operations finish, and keeps their completions. */
	rig_post_blocks(&rig, VERB_READ, DEPTH);
	WAIT_FOR(memcmp(rig.a.memory, rig.b.memory, DEPTH * BLOCK) == 0);
	TEST_ASSERT_SUCCESS(rte_pmd_efa_rdma_queue_stop(port, 0));
	TEST_ASSERT_EQUAL(rte_pmd_efa_rdma_read(port, 0, &op, 1), -ENOTCONN);
	poll_blocks(port, RTE_PMD_EFA_RDMA_READ, DEPTH);

	TEST_ASSERT_SUCCESS(rte_pmd_efa_rdma_queue_start(port, 0));
	rig_transfer(&rig, VERB_READ, 0, BLOCK);
	TEST_ASSERT_SUCCESS(rte_pmd_efa_rdma_queue_release(port, 0));
	TEST_ASSERT_EQUAL(rte_pmd_efa_rdma_read(port, 0, &op, 1), -EINVAL);

	/* The deepest queue works, and closing copes with operations in flight. */
	TEST_ASSERT_SUCCESS(rte_pmd_efa_rdma_queue_setup(port, 0, info.max_rdma_desc, 0));
	TEST_ASSERT_SUCCESS(rte_pmd_efa_rdma_queue_start(port, 0));
	rig_transfer(&rig, VERB_READ, 0, BLOCK);
	rig_post_blocks(&rig, VERB_READ, DEPTH);
	port_close(port);
	TEST_ASSERT_EQUAL(rte_pmd_efa_rdma_read(port, 0, &op, 1), -ENODEV);
	rig_free(&rig);
}

TEST_CASE(write_stop_cancels_what_cannot_finish)
{
	struct rig rig = rig_open("", RTE_PMD_EFA_CAP_RDMA_WRITE);
	struct rte_pmd_efa_counter *counter = own_counter(rig.a.port, RDMA, 0);
	unsigned int canceled = 0;

	/* The target never takes its immediates. */
	TEST_ASSERT_SUCCESS(rte_pmd_efa_rdma_queue_setup(rig.b.port, 0, 8, SOCKET_ID_ANY));
	rig_start(&rig);
	rig_post_blocks(&rig, VERB_WRITE_IMM, DEPTH);
	TEST_ASSERT_SUCCESS(rte_pmd_efa_rdma_queue_stop(rig.a.port, 0));
	for (int i = 0; i < DEPTH; i++) {
		int status = poll_one(rig.a.port, 0).status;

		TEST_ASSERT(status == 0 || status == -ECANCELED, "%d", status);
		canceled += status != 0;
	}
	TEST_ASSERT(canceled > 0);
	TEST_ASSERT_EQUAL(port_xstat(rig.a.port, "rdma_canceled_errors") +
				  port_xstat(rig.a.port, "rdma_flushed_errors"),
			  canceled);
	WAIT_FOR(rte_pmd_efa_counter_read_errors(counter) == canceled);
	WAIT_FOR(rte_pmd_efa_counter_read(counter) == DEPTH - canceled);
	rig_free(&rig);
}

TEST_CASE(write_immediate_gives_up_with_rnr_retry)
{
	struct rig rig = rig_open("rnr_retry=0", RTE_PMD_EFA_CAP_RDMA_WRITE);
	unsigned int landed = 0;

	TEST_ASSERT_SUCCESS(rte_pmd_efa_rdma_queue_setup(rig.b.port, 0, 8, SOCKET_ID_ANY));
	rig_start(&rig);
	rig_post_blocks(&rig, VERB_WRITE_IMM, DEPTH);
	for (int i = 0; i < DEPTH; i++) {
		int status = poll_one(rig.a.port, 0).status;

		TEST_ASSERT(status == 0 || status == -ENOBUFS, "%d", status);
		landed += status == 0;
	}
	TEST_ASSERT(landed >= 8 && landed < DEPTH, "%u", landed);
	while (landed-- > 0)
		TEST_ASSERT_SUCCESS(poll_one(rig.b.port, 0).status);
	rig_transfer(&rig, VERB_WRITE_IMM, 0, BLOCK);
	rig_free(&rig);
}

static int
try_register(uint16_t port, struct rte_pmd_efa_region_conf conf)
{
	struct rte_pmd_efa_region *region;

	return rte_pmd_efa_region_register(port, &conf, &region);
}

TEST_CASE(rdma_bad_regions_are_refused)
{
	struct end end = end_open(0, "", 0);
	const struct rte_pmd_efa_region_conf good = {.addr = end.memory, .length = BLOCK};
	struct rte_pmd_efa_region_conf conf;

	conf = good, conf.length = port_info(end.port).max_region_size + 1;
	TEST_ASSERT_EQUAL(try_register(end.port, conf), -E2BIG);
	TEST_ASSERT_EQUAL(log_count("above the device's limit, "), 1);
	conf = good, conf.length = 0;
	TEST_ASSERT_EQUAL(try_register(end.port, conf), -EINVAL);
	conf = good, conf.access = 1u << 3;
	TEST_ASSERT_EQUAL(try_register(end.port, conf), -EINVAL);
	conf = good, conf.type = RTE_PMD_EFA_MEMORY_VA + 1;
	TEST_ASSERT_EQUAL(try_register(end.port, conf), -EINVAL);
	conf = good, conf.reserved[3] = 1;
	TEST_ASSERT_EQUAL(try_register(end.port, conf), -EINVAL);

	conf = good, conf.addr = mmap(NULL, BLOCK, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	TEST_ASSERT(conf.addr != MAP_FAILED);
	TEST_ASSERT_EQUAL(try_register(end.port, conf), -EFAULT);
	TEST_ASSERT_SUCCESS(munmap(conf.addr, BLOCK));
	TEST_ASSERT_EQUAL(rte_pmd_efa_region_deregister(NULL), -EINVAL);
	end_free(&end);
}

TEST_CASE(rdma_bad_descriptors_are_refused)
{
	struct rig rig = rig_open("", 0);
	uint16_t stranger = port_open(0, "");
	struct rte_pmd_efa_region_desc good, desc;
	struct rte_pmd_efa_remote remote;

	TEST_ASSERT_SUCCESS(rte_pmd_efa_region_export(rig.b.region, &good));
	TEST_ASSERT_EQUAL(rte_pmd_efa_region_import(stranger, &good, &remote), -ESTALE);
	for (int fill = 0; fill <= 0xff; fill += 0x55) {
		memset(&desc, fill, sizeof(desc));
		TEST_ASSERT_EQUAL(rte_pmd_efa_region_import(rig.a.port, &desc, &remote), -EBADMSG);
	}
	TEST_ASSERT_EQUAL(rte_pmd_efa_region_import(rig.a.port, NULL, &remote), -EINVAL);
	rig_free(&rig);
}

TEST_CASE(fault_transfer_above_the_limit)
{
	struct rig rig = rig_running("", 0);
	uint32_t limit = port_info(rig.a.port).max_rdma_size;

	TEST_ASSERT_EQUAL(limit, 10000);
	FOREACH_VERB(verb, rig.a.port) {
		expect_failure(&rig, verb, rig_op(&rig, 0, limit + 1), -EMSGSIZE);
		rig_transfer(&rig, verb, 0, limit);
	}
	TEST_ASSERT_EQUAL(log_count("above the device's limit, 10000"), 1);
	rig_free(&rig);
}

/* The device fails one read for each pair of arguments: an errno, and the xstat that counts it. */
TEST_CASE(fault_device_status)
{
	struct rig rig = rig_running("", 0);

	TEST_ASSERT(test_args[0] != NULL);
	for (char **arg = test_args; arg[0] != NULL; arg += 2) {
		TEST_ASSERT_EQUAL(port_xstat(rig.a.port, arg[1]), 0);
		expect_failure(&rig, VERB_READ, rig_op(&rig, 0, BLOCK), -strtol(arg[0], NULL, 10));
		TEST_ASSERT_EQUAL(port_xstat(rig.a.port, arg[1]), 1);
	}
	rig_transfer(&rig, VERB_READ, 0, BLOCK);
	rig_free(&rig);
}

/* The first write is delivered, and its answer is lost. */
TEST_CASE(fault_timed_out_write_may_have_landed)
{
	struct rig rig = rig_running("", RTE_PMD_EFA_CAP_RDMA_WRITE);

	TEST_ASSERT_EQUAL(run_op(rig.a.port, VERB_WRITE, rig_op(&rig, 0, BLOCK)), -ETIMEDOUT);
	TEST_ASSERT(memcmp(rig.a.memory, rig.b.memory, BLOCK) == 0);
	rig_transfer(&rig, VERB_WRITE, 0, BLOCK);
	rig_free(&rig);
}
