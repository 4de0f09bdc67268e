/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The checks that go through the driver: its rings, and the device's counters. */

#include <rte_errno.h>

#include "selftest.h"

#define CHECK_MS 1000
#define CHECK_MESSAGES 200
#define LARGE_FRAME 4000
/* Doorbells carry 16 bits. */
#define DOORBELL_LAP 65536
#define LAP_MS 5000
#define NO_COUNTERS "the port has no hardware counters"

const struct port_shape selftest_shape = {.queues = 1, .depth = 64, .frame_size = LARGE_FRAME};

struct result *
selftest_run(struct selftest *selftest, struct test test, uint64_t iters, uint64_t duration_ms)
{
	test.depth = RTE_MAX(test.depth, 1u);
	test.queues = RTE_MAX(test.queues, 1u);
	test.size = test.size != 0 ? test.size : 64;
	test.echo |= test_always_echoed(&test);
	selftest->options.iters = iters;
	selftest->options.duration_ms = duration_ms;
	return client_run(&selftest->client, &test);
}

void
selftest_stop_packing(const struct port *port)
{
	struct rte_pmd_efa_counter *counter;

	for (unsigned int queue = 0; queue < port->shape.queues; queue++)
		rte_pmd_efa_queue_counter(port->id, RTE_PMD_EFA_QUEUE_TX, queue, &counter);
}

/* What a failed test says about an assumption. Damaged messages always break it. */
enum blame {
	ANY_FAILURE,
	DAMAGE_ONLY,
};

static enum verdict
judge_result(const struct result *result, enum blame blame)
{
	const char *error = json_string_value(result->error);

	if (result->tally.corrupted > 0)
		return conclude(BROKEN,
				"%" PRIu64 " of %" PRIu64 " messages did not have their data",
				result->tally.corrupted, result->tally.verified);
	if (error != NULL)
		return conclude(result->server != NULL && blame == ANY_FAILURE ? BROKEN :
										 NOT_OBSERVABLE,
				"%s", error);
	if (result->test.completion == COMPLETION_COUNTER &&
	    (result->counter == NULL || strcmp(result->counter, "hardware") != 0))
		return conclude(NOT_OBSERVABLE, "the queue got no hardware counter");
	if (result_lost(result) + result->tally.duplicates > 0)
		return conclude(blame == ANY_FAILURE ? BROKEN : NOT_OBSERVABLE,
				"of %" PRIu64 " messages, %" PRIu64 " were lost and %" PRIu64
				" came twice",
				result->sent, result_lost(result), result->tally.duplicates);
	return conclude(HELD, "%" PRIu64 " messages of %u bytes", result->sent, result->test.size);
}

static enum verdict
try_test(struct selftest *selftest, struct test test, enum blame blame)
{
	struct result *result;
	enum verdict verdict;

	if (selftest->no_contact != NULL)
		return conclude(NOT_OBSERVABLE, "there is no other end");
	test.verify = true;
	result = selftest_run(selftest, test, CHECK_MESSAGES, CHECK_MS);
	if (result == NULL)
		return NOT_OBSERVABLE;
	verdict = judge_result(result, blame);
	result_destroy(result);
	return verdict;
}

static bool
has(const struct selftest *selftest, uint32_t caps)
{
	return (selftest->client.ports[0].efa.caps & caps) == caps;
}

enum verdict
check_counter_after_data(struct selftest *selftest)
{
	struct test test = {
		.op = OP_WRITE, .completion = COMPLETION_COUNTER, .latency = true, .echo = true};
	enum verdict verdict;

	if (!has(selftest, RTE_PMD_EFA_CAP_HW_COUNTERS))
		return conclude(NOT_OBSERVABLE, NO_COUNTERS);
	verdict = try_test(selftest, test, DAMAGE_ONLY);
	/* This many bytes take several packets, which may come in any order. */
	test.size = 64 * 1024;
	return verdict == HELD ? try_test(selftest, test, DAMAGE_ONLY) : verdict;
}

enum verdict
check_ring_formats(struct selftest *selftest)
{
	const struct port *port = &selftest->client.ports[0];
	const struct test test = {.size = 100, .depth = selftest_shape.depth, .verify = true};
	struct result *result;
	enum verdict verdict;

	if (!has(selftest, RTE_PMD_EFA_CAP_DIRECT))
		return conclude(NOT_OBSERVABLE, "on the verbs back end, libefa writes the rings");
	/* A link comes up by messages that go through libefa. */
	if (selftest->no_contact != NULL && selftest->client.nb_ports == 2 && port_link_is_up(port))
		return conclude(BROKEN, "the link is up, and no frame passes");
	if (selftest->no_contact != NULL)
		return conclude(NOT_OBSERVABLE, "there is no other end");
	selftest_stop_packing(port);
	result = selftest_run(selftest, test, DOORBELL_LAP + CHECK_MESSAGES, LAP_MS);
	if (result == NULL)
		return NOT_OBSERVABLE;
	verdict = judge_result(result, ANY_FAILURE);
	if (verdict == HELD && result->tx_messages <= DOORBELL_LAP)
		verdict = conclude(NOT_OBSERVABLE,
				   "%" PRIu64 " messages passed, too few for a doorbell to wrap",
				   result->tx_messages);
	result_destroy(result);
	return verdict;
}

enum verdict
check_completion_last(struct selftest *selftest)
{
	return try_test(selftest, (struct test){.size = LARGE_FRAME, .latency = true}, DAMAGE_ONLY);
}

enum verdict
check_small_writes(struct selftest *selftest)
{
	struct test test = {
		.op = OP_WRITE, .size = 8, .depth = BURST, .small_writes = SMALL_WRITES_LATENCY};
	enum verdict level = try_test(selftest, test, ANY_FAILURE), hint;

	if (level != HELD)
		return level;
	test.small_writes = SMALL_WRITES_RATE;
	hint = try_test(selftest, test, ANY_FAILURE);
	if (hint == NOT_OBSERVABLE)
		return conclude(HELD, "writes land with the level; the hint was not tried: %s",
				failure());
	return hint == HELD ? conclude(HELD, "writes land with either") : BROKEN;
}

enum verdict
check_counters_count(struct selftest *selftest)
{
	struct test test = {.completion = COMPLETION_COUNTER, .latency = true};
	enum verdict verdict;

	/* The driver's own test sends to its own device. */
	if (has(selftest, RTE_PMD_EFA_CAP_BAD_COUNTERS))
		return check_loopback(selftest) == HELD ?
			       conclude(BROKEN,
					"a message was not counted when the port was probed") :
			       conclude(NOT_OBSERVABLE,
					"the device cannot send to itself, so they are not used");
	if (!has(selftest, RTE_PMD_EFA_CAP_HW_COUNTERS))
		return conclude(NOT_OBSERVABLE, NO_COUNTERS);
	verdict = try_test(selftest, test, ANY_FAILURE);
	if (verdict != HELD || !has(selftest, RTE_PMD_EFA_CAP_RDMA_READ))
		return verdict;
	test.op = OP_READ;
	verdict = try_test(selftest, test, ANY_FAILURE);
	return verdict == HELD ? conclude(HELD, "receives and reads were counted") : verdict;
}

enum verdict
check_immediate_counts(struct selftest *selftest)
{
	const struct test test = {
		.op = OP_WRITE_IMM, .completion = COMPLETION_COUNTER, .size = 72, .latency = true};

	if (!has(selftest, RTE_PMD_EFA_CAP_HW_COUNTERS))
		return conclude(NOT_OBSERVABLE, NO_COUNTERS);
	return try_test(selftest, test, ANY_FAILURE);
}

/* Returns what the start gave, or 1 if the queue could not be prepared. */
static int
start_rdma_queue(uint16_t port_id, uint16_t depth, struct rte_pmd_efa_counter *remote_writes)
{
	int ret = rte_pmd_efa_rdma_queue_setup(port_id, 0, depth, SOCKET_ID_ANY);

	if (ret == 0 && remote_writes != NULL)
		ret = rte_pmd_efa_counter_attach(remote_writes, RTE_PMD_EFA_QUEUE_RDMA, 0,
						 RTE_PMD_EFA_COUNT_REMOTE_WRITE);
	if (ret < 0)
		failure_set("cannot set up a queue: %s%s", rte_strerror(-ret), memlock_hint(ret));
	ret = ret < 0 ? 1 : rte_pmd_efa_rdma_queue_start(port_id, 0);
	rte_pmd_efa_rdma_queue_release(port_id, 0);
	return ret;
}

enum verdict
check_remote_counter(struct selftest *selftest)
{
	uint16_t port_id = selftest->client.ports[0].id;
	struct rte_pmd_efa_counter *counter;
	int ret;

	if (rte_pmd_efa_counter_create(port_id, RTE_PMD_EFA_COUNTER_HARDWARE, &counter) < 0)
		return conclude(NOT_OBSERVABLE, NO_COUNTERS);
	ret = start_rdma_queue(port_id, BURST, counter);
	rte_pmd_efa_counter_destroy(counter);
	if (ret < 0)
		return conclude(BROKEN, "the queue did not start: %s", rte_strerror(-ret));
	return ret == 0 ? conclude(HELD, "the queue started") : NOT_OBSERVABLE;
}

enum verdict
check_limits(struct selftest *selftest)
{
	const struct port *port = &selftest->client.ports[0];
	int ret;

	if (!has(selftest, RTE_PMD_EFA_CAP_RDMA_READ))
		return conclude(NOT_OBSERVABLE,
				"it is tried on an RDMA queue, and there is no RDMA");
	ret = start_rdma_queue(port->id, port->efa.max_rdma_desc, NULL);
	if (ret == -ENOMEM)
		return conclude(NOT_OBSERVABLE, "the deepest queue found no memory%s",
				memlock_hint(ret));
	if (ret < 0)
		return conclude(BROKEN, "a queue of depth %u did not start: %s",
				port->efa.max_rdma_desc, rte_strerror(-ret));
	return ret == 0 ? conclude(HELD, "the deepest queue, of %u, started",
				   port->efa.max_rdma_desc) :
			  NOT_OBSERVABLE;
}
