/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#include <stdlib.h>
#include <string.h>

#include "rig.h"

#define MEMORY_SIZE (REGION_SIZE + 2 * GUARD_SIZE)

bool
has(uint16_t port, uint32_t caps)
{
	return (port_info(port).caps & caps) == caps;
}

void
require(uint16_t port, uint32_t caps)
{
	if (!has(port, caps & RTE_PMD_EFA_CAP_RDMA_READ))
		test_skip("no RDMA");
	if (!has(port, caps & RTE_PMD_EFA_CAP_RDMA_WRITE))
		test_skip("no RDMA write");
	if (!has(port, caps & RTE_PMD_EFA_CAP_HW_COUNTERS))
		test_skip("no hardware counters");
	if (!has(port, caps))
		test_skip("the device lacks a capability");
}

unsigned int
verb_count(uint16_t port)
{
	return has(port, RTE_PMD_EFA_CAP_RDMA_WRITE) ? 3 : has(port, RTE_PMD_EFA_CAP_RDMA_READ);
}

enum rte_pmd_efa_rdma_kind
kind_of(enum verb verb)
{
	return verb == VERB_READ ? RTE_PMD_EFA_RDMA_READ : RTE_PMD_EFA_RDMA_WRITE;
}

uint32_t
all_access(uint16_t port)
{
	return RTE_PMD_EFA_ACCESS_LOCAL_WRITE | RTE_PMD_EFA_ACCESS_REMOTE_READ |
	       (has(port, RTE_PMD_EFA_CAP_RDMA_WRITE) ? RTE_PMD_EFA_ACCESS_REMOTE_WRITE : 0);
}

uint64_t
long_us(void)
{
	return (test_deadline() - test_now_ms()) * 1000;
}

struct rte_pmd_efa_counter *
counter_create(uint16_t port, enum rte_pmd_efa_counter_kind kind)
{
	struct rte_pmd_efa_counter *counter;

	TEST_ASSERT_SUCCESS(rte_pmd_efa_counter_create(port, kind, &counter));
	return counter;
}

struct rte_pmd_efa_region *
region_register(uint16_t port, void *addr, size_t length, uint32_t access)
{
	struct rte_pmd_efa_region_conf conf = {.addr = addr, .length = length, .access = access};
	struct rte_pmd_efa_region *region;

	TEST_ASSERT_SUCCESS(rte_pmd_efa_region_register(port, &conf, &region));
	return region;
}

struct rte_pmd_efa_remote
region_share(const struct rte_pmd_efa_region *region, uint16_t with)
{
	struct rte_pmd_efa_region_desc desc;
	struct rte_pmd_efa_remote remote;

	TEST_ASSERT_SUCCESS(rte_pmd_efa_region_export(region, &desc));
	TEST_ASSERT_SUCCESS(rte_pmd_efa_region_import(with, &desc, &remote));
	return remote;
}

/* Patterns of nearby seeds differ in every byte. */
static uint8_t
pattern(uint32_t seed, size_t index)
{
	return (uint8_t)(seed + index * 7 + (index >> 8) * 13 + (index >> 16));
}

void
end_fill(struct end *end)
{
	uint8_t *all = end->memory - GUARD_SIZE;
	static uint32_t seed;

	end->seed = ++seed;
	for (size_t i = 0; i < MEMORY_SIZE; i++)
		all[i] = pattern(end->seed, i);
}

void
end_check_untouched(const struct end *end, size_t offset, size_t length)
{
	const uint8_t *all = end->memory - GUARD_SIZE;

	for (size_t i = 0; i < MEMORY_SIZE; i++)
		TEST_ASSERT(i - GUARD_SIZE - offset < length || all[i] == pattern(end->seed, i),
			    "byte %zd of port %u has changed", (ssize_t)i - GUARD_SIZE, end->port);
}

struct end
end_open(unsigned int device, const char *devargs, uint32_t caps)
{
	struct end end = {.port = port_open(device, devargs)};
	uint8_t *all;

	require(end.port, caps | RTE_PMD_EFA_CAP_RDMA_READ);
	all = malloc(MEMORY_SIZE);
	TEST_ASSERT(all != NULL);
	end.memory = all + GUARD_SIZE;
	end_fill(&end);
	end.region = region_register(end.port, end.memory, REGION_SIZE, all_access(end.port));
	TEST_ASSERT_SUCCESS(rte_pmd_efa_rdma_queue_setup(end.port, 0, DEPTH, SOCKET_ID_ANY));
	return end;
}

void
end_free(struct end *end)
{
	if (end->region != NULL)
		TEST_ASSERT_SUCCESS(rte_pmd_efa_region_deregister(end->region));
	free(end->memory - GUARD_SIZE);
}

void
queue_start_for(uint16_t port, uint16_t queue, uint16_t peer)
{
	TEST_ASSERT_SUCCESS(rte_pmd_efa_rdma_queue_start(port, queue));
	WAIT_FOR((port_peer(peer, port_address(port)).rdma_queues >> queue & 1) != 0);
}

struct rig
rig_open(const char *devargs, uint32_t caps)
{
	struct rig rig;

	rig.a = end_open(0, devargs, caps);
	rig.b = end_open(1, devargs, caps);
	port_introduce(rig.a.port, rig.b.port);
	rig.remote = region_share(rig.b.region, rig.a.port);
	return rig;
}

void
rig_start(struct rig *rig)
{
	queue_start_for(rig->a.port, 0, rig->b.port);
	queue_start_for(rig->b.port, 0, rig->a.port);
}

struct rig
rig_running(const char *devargs, uint32_t caps)
{
	struct rig rig = rig_open(devargs, caps);

	rig_start(&rig);
	return rig;
}

void
rig_free(struct rig *rig)
{
	end_free(&rig->a);
	end_free(&rig->b);
}

struct rte_pmd_efa_rdma_op
rig_op(const struct rig *rig, uint64_t offset, uint32_t length)
{
	return (struct rte_pmd_efa_rdma_op){
		.local = rig->a.region,
		.local_offset = offset,
		.remote = &rig->remote,
		.remote_offset = offset,
		.length = length,
	};
}

int
post(uint16_t port, uint16_t queue, enum verb verb, const struct rte_pmd_efa_rdma_op *ops,
     uint16_t count)
{
	if (verb == VERB_READ)
		return rte_pmd_efa_rdma_read(port, queue, ops, count);
	if (verb == VERB_WRITE)
		return rte_pmd_efa_rdma_write(port, queue, ops, count);
	return rte_pmd_efa_rdma_write_imm(port, queue, ops, count);
}

void
rig_post_blocks(struct rig *rig, enum verb verb, uint16_t count)
{
	struct rte_pmd_efa_rdma_op ops[DEPTH];

	TEST_ASSERT(count <= DEPTH);
	for (uint16_t i = 0; i < count; i++) {
		ops[i] = rig_op(rig, i * BLOCK, BLOCK);
		ops[i].cookie = ops[i].imm = i;
	}
	TEST_ASSERT_EQUAL(post(rig->a.port, 0, verb, ops, count), count);
}

struct rte_pmd_efa_rdma_completion
poll_one(uint16_t port, uint16_t queue)
{
	struct rte_pmd_efa_rdma_completion done;
	int count;

	WAIT_FOR((count = rte_pmd_efa_rdma_poll(port, queue, &done, 1)) != 0);
	TEST_ASSERT_EQUAL(count, 1);
	return done;
}

void
poll_blocks(uint16_t port, enum rte_pmd_efa_rdma_kind kind, uint16_t count)
{
	bool seen[DEPTH] = {false};

	for (uint16_t i = 0; i < count; i++) {
		struct rte_pmd_efa_rdma_completion done = poll_one(port, 0);

		TEST_ASSERT_SUCCESS(done.status);
		TEST_ASSERT_EQUAL(done.kind, kind);
		TEST_ASSERT_EQUAL(done.length, BLOCK);
		TEST_ASSERT(done.cookie < count && !seen[done.cookie], "%" PRIu64, done.cookie);
		seen[done.cookie] = true;
	}
}

int
run_op(uint16_t port, enum verb verb, struct rte_pmd_efa_rdma_op op)
{
	static uint64_t cookie = UINT64_C(0xc00c1e0000000000);
	struct rte_pmd_efa_rdma_completion done;

	op.cookie = ++cookie;
	TEST_ASSERT_EQUAL(post(port, 0, verb, &op, 1), 1);
	done = poll_one(port, 0);
	TEST_ASSERT_EQUAL(done.cookie, op.cookie);
	TEST_ASSERT_EQUAL(done.kind, kind_of(verb));
	TEST_ASSERT(done.status != 0 || done.length == op.length, "%u bytes", done.length);
	return done.status;
}

void
rig_transfer(struct rig *rig, enum verb verb, uint64_t offset, uint32_t length)
{
	struct rte_pmd_efa_rdma_op op = rig_op(rig, offset, length);

	end_fill(&rig->a);
	end_fill(&rig->b);
	op.imm = 0xf1e2d3c4 + length;
	TEST_ASSERT_SUCCESS(run_op(rig->a.port, verb, op));
	if (verb == VERB_WRITE_IMM) {
		struct rte_pmd_efa_rdma_completion done = poll_one(rig->b.port, 0);

		TEST_ASSERT_SUCCESS(done.status);
		TEST_ASSERT_EQUAL(done.kind, RTE_PMD_EFA_RDMA_IMM);
		TEST_ASSERT_EQUAL(done.cookie, op.imm);
		TEST_ASSERT_EQUAL(done.length, length);
	}
	TEST_ASSERT(memcmp(rig->a.memory + offset, rig->b.memory + offset, length) == 0);
	end_check_untouched(&rig->a, offset, verb == VERB_READ ? length : 0);
	end_check_untouched(&rig->b, offset, verb == VERB_READ ? 0 : length);
}
