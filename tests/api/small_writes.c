/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The rate hint, the low-latency level and inline writes. */

#include "efa_sim_ctl.h"
#include "rig.h"

#define RATE_HINT RTE_PMD_EFA_RDMA_QUEUE_F_RATE_HINT
#define LOW_LATENCY RTE_PMD_EFA_RDMA_QUEUE_F_LOW_LATENCY
#define MAX_INLINE 80

static int
set_up(uint16_t port, uint16_t nb_desc, uint32_t flags)
{
	return rte_pmd_efa_rdma_queue_setup_flags(port, 0, nb_desc, SOCKET_ID_ANY, flags);
}

static bool
can_hint(uint16_t port)
{
	struct rte_pmd_efa_library_info library;

	TEST_ASSERT_SUCCESS(rte_pmd_efa_library_info_get(&library));
	return has(port, RTE_PMD_EFA_CAP_DIRECT) ||
	       (library.built & library.loaded & RTE_PMD_EFA_LIB_RATE_HINT) != 0;
}

static struct rig
rig_with(uint32_t flags)
{
	struct rig rig = rig_open("", CAP_WRITE);

	if (flags == RATE_HINT && !can_hint(rig.a.port)) {
		TEST_ASSERT_EQUAL(set_up(rig.a.port, DEPTH, flags), -ENOTSUP);
		test_skip("this rdma-core has no rate hint");
	}
	TEST_ASSERT_SUCCESS(set_up(rig.a.port, DEPTH, flags));
	rig_start(&rig);
	return rig;
}

/* Six writes, of which four are short enough to be inline, and three reads. */
static void
move_around_the_limit(struct rig *rig)
{
	FOREACH_VERB(verb, rig->a.port) {
		rig_transfer(rig, verb, 3, 1);
		rig_transfer(rig, verb, REGION_SIZE - MAX_INLINE, MAX_INLINE);
		rig_transfer(rig, verb, 64, MAX_INLINE + 1);
	}
}

/* Long and short ones in one burst, for several laps of the ring. */
static void
write_mixed_bursts(struct rig *rig)
{
	struct rte_pmd_efa_rdma_op ops[DEPTH];

	for (unsigned int round = 0; round < 10; round++) {
		end_fill(&rig->a);
		for (uint64_t i = 0; i < DEPTH; i++) {
			ops[i] = rig_op(rig, i * BLOCK, (i * 29 + round) % (2 * MAX_INLINE));
			ops[i].cookie = i;
		}
		TEST_ASSERT_EQUAL(post(rig->a.port, 0, VERB_WRITE, ops, DEPTH), DEPTH);
		for (unsigned int i = 0; i < DEPTH; i++)
			TEST_ASSERT_SUCCESS(poll_one(rig->a.port, 0).status);
		for (size_t i = 0; i < DEPTH; i++)
			TEST_ASSERT(memcmp(rig->a.memory + i * BLOCK, rig->b.memory + i * BLOCK,
					   ops[i].length) == 0);
	}
}

static void
check_data(uint32_t flags)
{
	struct rig rig = rig_with(flags);

	move_around_the_limit(&rig);
	write_mixed_bursts(&rig);
	rig_free(&rig);
}

TEST_CASE(write_small_ones_land_with_the_rate_hint)
{
	check_data(RATE_HINT);
}

TEST_CASE(write_small_ones_land_with_low_latency)
{
	check_data(LOW_LATENCY);
}

static void
check_what_the_device_saw(uint32_t flags, int hinted, int at_low_latency, int in_line)
{
	struct rig rig = rig_with(flags);

	move_around_the_limit(&rig);
	TEST_ASSERT_EQUAL(efa_sim_query("activity", "sends_hinted"), hinted);
	TEST_ASSERT_EQUAL(efa_sim_query("activity", "sends_low_latency"), at_low_latency);
	TEST_ASSERT_EQUAL(efa_sim_query("activity", "sends_inline"),
			  has(rig.a.port, RTE_PMD_EFA_CAP_INLINE_WRITE) ? in_line : 0);
	rig_free(&rig);
}

TEST_CASE(fault_small_writes_are_plain_by_default)
{
	check_what_the_device_saw(0, 0, 0, 0);
}

TEST_CASE(fault_small_writes_carry_the_hint_and_reads_do_not)
{
	check_what_the_device_saw(RATE_HINT, 6, 0, 0);
}

TEST_CASE(fault_small_writes_are_inline_at_low_latency)
{
	check_what_the_device_saw(LOW_LATENCY, 0, 9, 4);
	TEST_ASSERT_EQUAL(log_count("no low-latency level"), 0);
}

/* Nothing says that a device takes inline data of no bytes. */
TEST_CASE(fault_small_writes_of_no_bytes_are_never_inline)
{
	struct rig rig = rig_with(LOW_LATENCY);
	struct rte_pmd_efa_rdma_op ops[] = {rig_op(&rig, 0, 8), rig_op(&rig, 0, 0),
					    rig_op(&rig, 0, 0)};

	TEST_ASSERT_EQUAL(post(rig.a.port, 0, VERB_WRITE, ops, RTE_DIM(ops)), RTE_DIM(ops));
	for (unsigned int i = 0; i < RTE_DIM(ops); i++)
		TEST_ASSERT_SUCCESS(poll_one(rig.a.port, 0).status);
	TEST_ASSERT_EQUAL(efa_sim_query("activity", "sends_inline"),
			  has(rig.a.port, RTE_PMD_EFA_CAP_INLINE_WRITE));
	rig_free(&rig);
}

TEST_CASE(fault_small_writes_do_without_a_level_that_is_refused)
{
	sim_fault("no-low-latency");
	check_what_the_device_saw(LOW_LATENCY, 0, 0, 4);
	TEST_ASSERT_EQUAL(log_count("no low-latency level"), 1);
}

TEST_CASE(rdma_flags_for_writes_have_limits)
{
	const uint16_t port = port_open(0, "");
	struct rte_pmd_efa_info info;
	uint16_t deepest;

	require(port, RTE_PMD_EFA_CAP_RDMA_READ);
	TEST_ASSERT_SUCCESS(rte_pmd_efa_info_get(port, &info));
	deepest = info.max_rdma_desc / (has(port, RTE_PMD_EFA_CAP_INLINE_WRITE) ? 2 : 1);
	TEST_ASSERT_EQUAL(set_up(port, DEPTH, RATE_HINT | LOW_LATENCY), -EINVAL);
	TEST_ASSERT_EQUAL(set_up(port, DEPTH, 1u << 31), -EINVAL);
	TEST_ASSERT_EQUAL(set_up(port, deepest + 1, LOW_LATENCY), -EINVAL);
	TEST_ASSERT_EQUAL(set_up(port, deepest, LOW_LATENCY), has(port, CAP_WRITE) ? 0 : -ENOTSUP);
	if (has(port, CAP_WRITE))
		TEST_ASSERT_SUCCESS(rte_pmd_efa_rdma_queue_start(port, 0));
	else
		TEST_ASSERT_EQUAL(set_up(port, DEPTH, RATE_HINT), -ENOTSUP);
}
