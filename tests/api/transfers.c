/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* RDMA that succeeds. test_rdma.py explains the prefixes of the names. */

#include <string.h>
#include <sys/mman.h>

#include <rte_malloc.h>
#include <rte_memzone.h>

#include "rig.h"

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
