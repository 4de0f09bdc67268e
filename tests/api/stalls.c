/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* An RDMA peer that hangs, is removed or closes blocks nobody else. */

#include <pthread.h>

#include "faults.h"
#include "rig.h"

#define HUNG_COOKIE 1000

/* a posts to b, which does not poll its immediates, and to a healthy peer. */
struct trio {
	struct rig rig;
	struct end healthy;
	struct rte_pmd_efa_remote remote;
	unsigned int outstanding; /* to b */
};

static struct trio
trio_start(const char *devargs)
{
	struct trio trio = {.rig = rig_running(devargs, CAP_WRITE)};

	trio.healthy = end_open(2, devargs, CAP_WRITE);
	port_introduce(trio.rig.a.port, trio.healthy.port);
	queue_start_for(trio.healthy.port, 0, trio.rig.a.port);
	trio.remote = region_share(trio.healthy.region, trio.rig.a.port);
	return trio;
}

static void
trio_free(struct trio *trio)
{
	TEST_ASSERT_SUCCESS(rte_pmd_efa_rdma_queue_stop(trio->rig.a.port, 0));
	end_free(&trio->healthy);
	rig_free(&trio->rig);
}

static struct rte_pmd_efa_rdma_op
hung_op(const struct trio *trio)
{
	struct rte_pmd_efa_rdma_op op = rig_op(&trio->rig, 0, BLOCK);

	op.cookie = HUNG_COOKIE;
	return op;
}

/* Posts to b until the queue is full of writes that have not ended for a while. */
static void
trio_fill(struct trio *trio)
{
	const struct rte_pmd_efa_rdma_op op = hung_op(trio);
	const uint16_t port = trio->rig.a.port;
	struct rte_pmd_efa_rdma_completion done;

	for (int quiet = 0; quiet < 50; quiet++, usleep(1000)) {
		while (trio->outstanding < DEPTH && post(port, 0, VERB_WRITE_IMM, &op, 1) == 1)
			trio->outstanding++;
		while (rte_pmd_efa_rdma_poll(port, 0, &done, 1) == 1) {
			/* On a slow machine it may have stalled already. */
			TEST_ASSERT(done.status == 0 || done.status == -ENOBUFS, "%d", done.status);
			trio->outstanding--;
			quiet = done.status == 0 ? 0 : quiet;
		}
	}
	TEST_ASSERT(trio->outstanding > 0);
}

/* The next completion that is not of a write that was posted to b earlier. */
static struct rte_pmd_efa_rdma_completion
trio_poll(struct trio *trio)
{
	struct rte_pmd_efa_rdma_completion done;

	while ((done = poll_one(trio->rig.a.port, 0)).cookie == HUNG_COOKIE)
		trio->outstanding--;
	return done;
}

static void
check_others_have_the_queue(struct trio *trio, int status)
{
	struct rte_pmd_efa_rdma_op op = rig_op(&trio->rig, 0, BLOCK);
	const uint16_t port = trio->rig.a.port;

	FOREACH_VERB(verb, port) {
		TEST_ASSERT_EQUAL(post(port, 0, verb, &op, 1), 1);
		TEST_ASSERT_EQUAL(trio_poll(trio).status, status);
	}
	op.remote = &trio->remote;
	for (int i = 0; i < DEPTH; i++)
		TEST_ASSERT(post(port, 0, VERB_WRITE, &op, 1) == 1, "after %d", i);
	for (int i = 0; i < DEPTH; i++)
		TEST_ASSERT_SUCCESS(trio_poll(trio).status);
}

static bool
reap_hung(struct trio *trio)
{
	struct rte_pmd_efa_rdma_completion done;

	if (rte_pmd_efa_rdma_poll(trio->rig.a.port, 0, &done, 1) == 1) {
		TEST_ASSERT_SUCCESS(done.status);
		TEST_ASSERT(trio->outstanding-- > 0);
	}
	return trio->outstanding == 0;
}

TEST_CASE(a_stalled_peer_gives_the_queue_back_and_may_recover)
{
	struct trio trio = trio_start(STALL_AFTER(1000));
	const uint16_t a = trio.rig.a.port, b = trio.rig.b.port;
	struct rte_pmd_efa_rdma_completion immediates[DEPTH];

	trio_fill(&trio);
	WAIT_FOR((usleep(1000), reap_hung(&trio), is_stalled(a, b)));
	check_others_have_the_queue(&trio, -ENOBUFS);

	/* No completion was invented: each write is still there, and succeeds. */
	TEST_ASSERT(trio.outstanding > 0);
	WAIT_FOR((rte_pmd_efa_rdma_poll(b, 0, immediates, DEPTH), reap_hung(&trio)));
	WAIT_FOR((reap_hung(&trio), is_up(a, b)));
	TEST_ASSERT_SUCCESS(run_op(a, VERB_WRITE, hung_op(&trio)));
	trio_free(&trio);
}

TEST_CASE(a_removed_peer_gives_the_queue_back)
{
	struct trio trio = trio_start(NO_TIMEOUT);

	trio_fill(&trio);
	TEST_ASSERT_SUCCESS(
		rte_pmd_efa_peer_remove(trio.rig.a.port, port_address(trio.rig.b.port)));
	check_others_have_the_queue(&trio, -ESTALE);
	trio_free(&trio);
}

TEST_CASE(reads_and_plain_writes_stall_nobody)
{
	struct trio trio = trio_start(STALL_AFTER(100));
	struct rte_pmd_efa_rdma_completion done;

	sim_fault("pause=1");
	for (enum verb verb = VERB_READ; verb <= VERB_WRITE; verb++) {
		const struct rte_pmd_efa_rdma_op op = hung_op(&trio);

		TEST_ASSERT_EQUAL(post(trio.rig.a.port, 0, verb, &op, 1), 1);
		trio.outstanding++;
	}
	for (int i = 0; i < 40; i++, usleep(10000))
		TEST_ASSERT_EQUAL(rte_pmd_efa_rdma_poll(trio.rig.a.port, 0, &done, 1), 0);
	TEST_ASSERT(is_up(trio.rig.a.port, trio.rig.b.port));
	sim_fault("resume=1");
	WAIT_FOR(reap_hung(&trio));
	trio_free(&trio);
}

TEST_CASE(deregistering_shuts_out_a_removed_peers_late_write)
{
	struct rig rig = rig_running(NO_TIMEOUT, CAP_WRITE);

	sim_fault("timeout-ms=600000");
	sim_fault("partition=0,to=1,one-way,requests-only");
	rig_post_blocks(&rig, VERB_WRITE, 1);
	TEST_ASSERT_SUCCESS(rte_pmd_efa_peer_remove(rig.b.port, port_address(rig.a.port)));
	TEST_ASSERT_SUCCESS(rte_pmd_efa_region_deregister(rig.b.region));
	rig.b.region = NULL;
	sim_fault("partition=none");
	TEST_ASSERT(poll_one(rig.a.port, 0).status != 0);
	end_check_untouched(&rig.b, 0, 0);
	rig_free(&rig);
}

struct waiter {
	uint16_t port;
	struct rte_pmd_efa_counter *counter;
	int result;
};

static void *
wait_in_thread(void *arg)
{
	struct waiter *waiter = arg;

	waiter->result = rte_pmd_efa_rdma_wait(waiter->port, 0, waiter->counter, 1, 0, long_us());
	return NULL;
}

static void
close_under_a_wait(bool queues_port)
{
	struct rig rig = rig_open(NO_TIMEOUT, 0);
	struct rte_pmd_efa_counter *polled =
		counter_create(rig.a.port, RTE_PMD_EFA_COUNTER_SOFTWARE);
	struct waiter waiter = {rig.a.port,
				counter_create(rig.b.port, RTE_PMD_EFA_COUNTER_SOFTWARE), 0};
	pthread_t thread;

	TEST_ASSERT_SUCCESS(rte_pmd_efa_counter_attach(polled, RDMA, 0, RTE_PMD_EFA_COUNT_READ));
	rig_start(&rig);
	rig_post_blocks(&rig, VERB_READ, 1);
	TEST_ASSERT_SUCCESS(pthread_create(&thread, NULL, wait_in_thread, &waiter));
	/* Only the waiter polls the queue, so it is then within the call. */
	WAIT_FOR(rte_pmd_efa_counter_read(polled) == 1);
	port_close(queues_port ? rig.a.port : rig.b.port);
	TEST_ASSERT_SUCCESS(pthread_join(thread, NULL));
	TEST_ASSERT_EQUAL(waiter.result, -ENODEV);
	if (!queues_port)
		TEST_ASSERT_SUCCESS(rte_pmd_efa_rdma_queue_stop(rig.a.port, 0));
	TEST_ASSERT_SUCCESS(rte_pmd_efa_counter_destroy(polled));
	TEST_ASSERT_SUCCESS(rte_pmd_efa_counter_destroy(waiter.counter));
	rig_free(&rig);
}

TEST_CASE(a_wait_on_another_ports_counter_ends_when_the_queues_port_closes)
{
	close_under_a_wait(true);
}

TEST_CASE(a_wait_on_another_ports_counter_ends_when_that_port_closes)
{
	close_under_a_wait(false);
}
