/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* RDMA that succeeds, and what counts it. test_rdma.py explains the prefixes of the names. */

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include <rte_malloc.h>
#include <rte_memzone.h>

#include "rig.h"

#define RDMA RTE_PMD_EFA_QUEUE_RDMA
#define CAP_WRITE RTE_PMD_EFA_CAP_RDMA_WRITE
#define CAP_COUNTERS RTE_PMD_EFA_CAP_HW_COUNTERS

static enum rte_pmd_efa_rdma_kind
kind_of(enum verb verb)
{
	return verb == VERB_READ ? RTE_PMD_EFA_RDMA_READ : RTE_PMD_EFA_RDMA_WRITE;
}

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

/* The argument, if any, lists the capabilities to expect. */
TEST_CASE(any_missing_capability_is_enotsup)
{
	static uint8_t memory[4096];
	struct rte_pmd_efa_region_conf conf = {.addr = memory, .length = sizeof(memory)};
	uint16_t port = port_open(0, "");
	struct rte_pmd_efa_region *region;
	struct rte_pmd_efa_counter *counter;
	struct rte_pmd_efa_rdma_op op = {0};

	if (test_args[0] != NULL) {
		TEST_ASSERT_EQUAL(has(port, RTE_PMD_EFA_CAP_RDMA_READ),
				  strstr(test_args[0], "rdma") != NULL);
		TEST_ASSERT_EQUAL(has(port, CAP_WRITE), strstr(test_args[0], "write") != NULL);
		TEST_ASSERT_EQUAL(has(port, CAP_COUNTERS), strstr(test_args[0], "hw") != NULL);
	}
	if (!has(port, RTE_PMD_EFA_CAP_RDMA_READ)) {
		TEST_ASSERT_EQUAL(rte_pmd_efa_rdma_queue_setup(port, 0, DEPTH, 0), -ENOTSUP);
		TEST_ASSERT_EQUAL(rte_pmd_efa_region_register(port, &conf, &region), -ENOTSUP);
		TEST_ASSERT_EQUAL(rte_pmd_efa_rdma_read(port, 0, &op, 1), -ENOTSUP);
		TEST_ASSERT_EQUAL(rte_pmd_efa_rdma_write(port, 0, &op, 1), -ENOTSUP);
		return;
	}

	TEST_ASSERT_SUCCESS(rte_pmd_efa_rdma_queue_setup(port, 0, DEPTH, SOCKET_ID_ANY));
	counter = counter_create(port, RTE_PMD_EFA_COUNTER_SOFTWARE);
	TEST_ASSERT_EQUAL(
		rte_pmd_efa_counter_attach(counter, RDMA, 0, RTE_PMD_EFA_COUNT_REMOTE_READ),
		-ENOTSUP);
	TEST_ASSERT_EQUAL(
		rte_pmd_efa_counter_attach(counter, RDMA, 0, RTE_PMD_EFA_COUNT_REMOTE_WRITE),
		-ENOTSUP);
	TEST_ASSERT_EQUAL(rte_pmd_efa_counter_attach(counter, RDMA, 0, RTE_PMD_EFA_COUNT_WRITE),
			  has(port, CAP_WRITE) ? 0 : -ENOTSUP);
	TEST_ASSERT_SUCCESS(rte_pmd_efa_counter_destroy(counter));
	if (!has(port, CAP_WRITE)) {
		conf.access = RTE_PMD_EFA_ACCESS_REMOTE_WRITE;
		TEST_ASSERT_EQUAL(rte_pmd_efa_region_register(port, &conf, &region), -ENOTSUP);
		TEST_ASSERT_SUCCESS(rte_pmd_efa_rdma_queue_start(port, 0));
		TEST_ASSERT_EQUAL(rte_pmd_efa_rdma_write(port, 0, &op, 1), -ENOTSUP);
		TEST_ASSERT_EQUAL(rte_pmd_efa_rdma_write_imm(port, 0, &op, 1), -ENOTSUP);
	}
}

TEST_CASE(rdma_moves_exactly_the_range)
{
	static const uint32_t lengths[] = {0, 1, 33, 4096, 8929, 65536, 70001};
	struct rig rig = rig_running("", 0);

	TEST_ASSERT_EQUAL(rig.remote.length, REGION_SIZE);
	TEST_ASSERT_EQUAL(rig.remote.peer_id, port_peer(rig.a.port, port_address(rig.b.port)).id);
	FOREACH_VERB(verb, rig.a.port) {
		struct rte_pmd_efa_rdma_op op = rig_op(&rig, 5, 100);

		for (size_t i = 0; i < RTE_DIM(lengths); i++)
			rig_transfer(&rig, verb, 1 + i * 1001, lengths[i]);
		rig_transfer(&rig, verb, REGION_SIZE - 1, 1);
		rig_transfer(&rig, verb, 0, REGION_SIZE);
		if (verb == VERB_WRITE_IMM)
			continue;
		op.remote_offset = 7777;
		end_fill(&rig.a);
		TEST_ASSERT_SUCCESS(run_op(rig.a.port, verb, op));
		TEST_ASSERT(memcmp(rig.a.memory + 5, rig.b.memory + 7777, 100) == 0);
	}
	rig_free(&rig);
}

static void
use_memory(struct rig *rig, uint8_t *memory)
{
	struct rte_pmd_efa_region *region;

	TEST_ASSERT(memory != NULL);
	region = region_register(rig->b.port, memory, BLOCK, all_access(rig->b.port));
	rig->remote = region_share(region, rig->a.port);
	for (enum verb verb = VERB_READ; verb < RTE_MIN(verb_count(rig->a.port), 2u); verb++) {
		memset(memory, 0x5a, BLOCK);
		end_fill(&rig->a);
		TEST_ASSERT_SUCCESS(run_op(rig->a.port, verb, rig_op(rig, 0, BLOCK)));
		TEST_ASSERT(memcmp(memory, rig->a.memory, BLOCK) == 0);
	}
	TEST_ASSERT_SUCCESS(rte_pmd_efa_region_deregister(region));
}

TEST_CASE(rdma_memory_of_every_kind)
{
	const struct rte_memzone *zone = rte_memzone_reserve("rdma", BLOCK, SOCKET_ID_ANY, 0);
	const size_t page = 65536;
	uint8_t *heap = rte_malloc(NULL, BLOCK, 0), *external, stack[BLOCK + 1];
	struct rig rig = rig_running("", 0);

	TEST_ASSERT(zone != NULL);
	use_memory(&rig, zone->addr);
	use_memory(&rig, heap);
	use_memory(&rig, stack + 1);

	external = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	TEST_ASSERT(external != MAP_FAILED);
	TEST_ASSERT_SUCCESS(
		rte_extmem_register(RTE_PTR_ALIGN(external, page), page, NULL, 0, page));
	use_memory(&rig, RTE_PTR_ALIGN(external, page));
	TEST_ASSERT_SUCCESS(rte_extmem_unregister(RTE_PTR_ALIGN(external, page), page));
	TEST_ASSERT_SUCCESS(munmap(external, 2 * page));
	rte_free(heap);
	TEST_ASSERT_SUCCESS(rte_memzone_free(zone));
	rig_free(&rig);
}

TEST_CASE(rdma_descriptor_travels_in_a_frame)
{
	struct {
		struct rte_ether_hdr header;
		struct rte_pmd_efa_region_desc desc;
	} message = {0};
	struct rig rig = rig_running("", 0);
	struct rte_mbuf *mbuf;

	port_start(rig.a.port, NULL);
	port_start(rig.b.port, NULL);
	WAIT_FOR(port_link_up(rig.b.port));
	TEST_ASSERT_SUCCESS(rte_pmd_efa_region_export(rig.b.region, &message.desc));
	send_one(rig.b.port, 0, mbuf_from_bytes(pool_default(), &message, sizeof(message)));
	mbuf = receive_one(rig.a.port, 0);
	memset(&rig.remote, 0, sizeof(rig.remote));
	TEST_ASSERT_SUCCESS(rte_pmd_efa_region_import(
		rig.a.port, rte_pktmbuf_mtod_offset(mbuf, void *, RTE_ETHER_HDR_LEN), &rig.remote));
	rte_pktmbuf_free(mbuf);
	rig_transfer(&rig, VERB_READ, 0, BLOCK);

	/* RDMA queues do not stop with the port. */
	TEST_ASSERT_SUCCESS(rte_eth_dev_stop(rig.a.port));
	TEST_ASSERT_SUCCESS(rte_eth_dev_stop(rig.b.port));
	rig_transfer(&rig, VERB_READ, 0, BLOCK);
	rig_free(&rig);
}

TEST_CASE(rdma_undrained_queue_gives_a_short_burst)
{
	struct rte_pmd_efa_rdma_op ops[DEPTH + 9];
	struct rig rig = rig_running("", 0);

	for (size_t i = 0; i < RTE_DIM(ops); i++) {
		ops[i] = rig_op(&rig, i * BLOCK, BLOCK);
		ops[i].cookie = ops[i].imm = i;
	}
	FOREACH_VERB(verb, rig.a.port) {
		for (int lap = 0; lap < 3; lap++) {
			end_fill(&rig.a);
			TEST_ASSERT_EQUAL(post(rig.a.port, 0, verb, ops, 0), 0);
			TEST_ASSERT_EQUAL(post(rig.a.port, 0, verb, ops, 5), 5);
			TEST_ASSERT_EQUAL(post(rig.a.port, 0, verb, ops + 5, DEPTH + 4), DEPTH - 5);
			WAIT_FOR(memcmp(rig.a.memory, rig.b.memory, DEPTH * BLOCK) == 0);
			TEST_ASSERT_EQUAL(post(rig.a.port, 0, verb, ops, 1), 0);
			poll_blocks(rig.a.port, kind_of(verb), DEPTH);
			if (verb == VERB_WRITE_IMM)
				poll_blocks(rig.b.port, RTE_PMD_EFA_RDMA_IMM, DEPTH);
		}
	}
	rig_free(&rig);
}

TEST_CASE(write_immediates_wait_for_a_slow_target)
{
	struct rig rig = rig_open("", CAP_WRITE);

	TEST_ASSERT_SUCCESS(rte_pmd_efa_rdma_queue_setup(rig.b.port, 0, 8, SOCKET_ID_ANY));
	rig_start(&rig);
	rig_post_blocks(&rig, VERB_WRITE_IMM, DEPTH);
	TEST_ASSERT_EQUAL(rte_pmd_efa_rdma_wait(rig.a.port, 0, NULL, DEPTH, 0, 20000), -ETIMEDOUT);
	poll_blocks(rig.b.port, RTE_PMD_EFA_RDMA_IMM, DEPTH);
	TEST_ASSERT(memcmp(rig.a.memory, rig.b.memory, DEPTH * BLOCK) == 0);
	TEST_ASSERT_SUCCESS(rte_pmd_efa_rdma_wait(rig.a.port, 0, NULL, DEPTH, 0, long_us()));
	rig_free(&rig);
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

TEST_CASE(rdma_one_burst_reaches_several_peers)
{
	struct end reader = end_open(0, "", 0), owners[3];
	struct rte_pmd_efa_remote remotes[RTE_DIM(owners)];
	struct rte_pmd_efa_rdma_op ops[4 * RTE_DIM(owners)];

	TEST_ASSERT_SUCCESS(rte_pmd_efa_rdma_queue_start(reader.port, 0));
	for (size_t i = 0; i < RTE_DIM(owners); i++) {
		owners[i] = end_open(i % 2, "", 0);
		port_introduce(reader.port, owners[i].port);
		queue_start_for(owners[i].port, 0, reader.port);
		remotes[i] = region_share(owners[i].region, reader.port);
	}
	for (size_t i = 0; i < RTE_DIM(ops); i++)
		ops[i] = (struct rte_pmd_efa_rdma_op){
			.local = reader.region,
			.local_offset = i * BLOCK,
			.remote = &remotes[i % RTE_DIM(owners)],
			.remote_offset = i,
			.length = BLOCK,
			.cookie = i,
		};
	TEST_ASSERT_EQUAL(rte_pmd_efa_rdma_read(reader.port, 0, ops, RTE_DIM(ops)), RTE_DIM(ops));
	poll_blocks(reader.port, RTE_PMD_EFA_RDMA_READ, RTE_DIM(ops));
	for (size_t i = 0; i < RTE_DIM(ops); i++)
		TEST_ASSERT(memcmp(reader.memory + i * BLOCK,
				   owners[i % RTE_DIM(owners)].memory + i, BLOCK) == 0);
	for (size_t i = 0; i < RTE_DIM(owners); i++)
		end_free(&owners[i]);
	end_free(&reader);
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
