/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * Secondary processes that meet a burst or die in one. Each process has its own table of mempool
 * operations, so a case can stop in a burst by replacing one. Its argument is the EAL options.
 */

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "crowd.h"

#define BURST 64
#define POOL "shared"
/* The first port that the primary opens. */
#define PORT 0

static struct rte_mempool *pool;
static uint16_t peer;

static void
primary_start(void)
{
	char options[256];

	snprintf(options, sizeof(options), "%s --proc-type=secondary", test_args[0]);
	TEST_ASSERT_SUCCESS(setenv("EFA_TEST_EAL", options, 1));
	/* Not one of the fixture's, which must be full at the end. */
	pool = rte_pktmbuf_pool_create(POOL, 2047, 0, 0, RTE_MBUF_DEFAULT_BUF_SIZE, SOCKET_ID_ANY);
	TEST_ASSERT(pool != NULL);
	TEST_ASSERT_EQUAL(hub_start("", &(struct port_conf){.nb_rxd = 512, .pool = pool}), PORT);
	peer = spoke_start(PORT, 1, "pack=0", NULL);
}

static void
secondary_start(void)
{
	TEST_ASSERT_SUCCESS(prctl(PR_SET_PDEATHSIG, SIGKILL));
	pool = rte_mempool_lookup(POOL);
	TEST_ASSERT(pool != NULL);
}

static int
die(struct rte_mempool *from __rte_unused, void **objects __rte_unused,
    unsigned int count __rte_unused)
{
	return raise(SIGKILL);
}

TEST_CASE(helper_die_in_an_rx_burst)
{
	struct rte_mbuf *mbufs[BURST];

	secondary_start();
	rte_mempool_get_ops(pool->ops_index)->dequeue = die;
	for (;; usleep(200))
		rte_pktmbuf_free_bulk(mbufs, rte_eth_rx_burst(PORT, 0, mbufs, BURST));
}

/* A supervisor starts the secondary again each time. The pool has four rings of mbufs. */
TEST_CASE(a_secondary_that_dies_in_an_rx_burst_loses_one_burst_of_mbufs)
{
	const unsigned int deaths = 4;
	struct flow flow;

	primary_start();
	flow = flow_with_losses(flow_between(peer, PORT), ANY_LOSSES);
	for (unsigned int i = 0; i < deaths; i++) {
		const pid_t pid = test_spawn("helper_die_in_an_rx_burst", NULL, NULL, 0);
		int status;

		WAIT_FOR((flow_send(&flow, 1), waitpid(pid, &status, WNOHANG) == pid));
		TEST_ASSERT(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
		flow_resume(&flow);
	}
	/* The address would be gone after the next death. */
	TEST_ASSERT_EQUAL(rte_eth_get_monitor_addr(PORT, 0, &(struct rte_power_monitor_cond){0}),
			  -ENOTSUP);
	port_close(PORT);
	TEST_ASSERT(rte_mempool_in_use_count(pool) <= deaths * BURST, "%u mbufs are lost",
		    rte_mempool_in_use_count(pool));
}

/* Its exit status is 100, plus 1 if the burst moved a frame. */
TEST_CASE(helper_first_burst)
{
	struct rte_mbuf *mbuf;

	secondary_start();
	mbuf = frame_make(pool, &(struct frame){.dst = broadcast_mac});
	TEST_ASSERT_EQUAL(write(TEST_FIRST_FD, "", 1), 1);
	_exit(100 + (strcmp(test_args[0], "rx") == 0 ? rte_eth_rx_burst(PORT, 0, &mbuf, 1) :
						       rte_eth_tx_burst(PORT, 0, &mbuf, 1)));
}

static struct rte_mempool_ops real_ops;
static __thread bool in_burst;
static bool held, released;

static void
hold_if_in_burst(void)
{
	if (!in_burst)
		return;
	__atomic_store_n(&held, true, __ATOMIC_RELEASE);
	WAIT_FOR(__atomic_load_n(&released, __ATOMIC_ACQUIRE));
}

static int
held_dequeue(struct rte_mempool *from, void **objects, unsigned int count)
{
	hold_if_in_burst();
	return real_ops.dequeue(from, objects, count);
}

static int
held_enqueue(struct rte_mempool *to, void *const *objects, unsigned int count)
{
	hold_if_in_burst();
	return real_ops.enqueue(to, objects, count);
}

static void *
receive_until_held(void *unused)
{
	while (!__atomic_load_n(&held, __ATOMIC_ACQUIRE)) {
		struct rte_mbuf *mbufs[8];
		uint16_t count;

		in_burst = true;
		count = rte_eth_rx_burst(PORT, 0, mbufs, RTE_DIM(mbufs));
		in_burst = false;
		rte_pktmbuf_free_bulk(mbufs, count);
	}
	return unused;
}

static void *
send_until_held(void *unused)
{
	while (!__atomic_load_n(&held, __ATOMIC_ACQUIRE)) {
		struct rte_mbuf *mbuf = frame_make(pool, &(struct frame){.dst = broadcast_mac});
		uint16_t count;

		in_burst = true;
		count = rte_eth_tx_burst(PORT, 0, &mbuf, 1);
		in_burst = false;
		if (count == 0)
			rte_pktmbuf_free(mbuf);
		usleep(200);
	}
	return unused;
}

/* The secondary's burst may come back empty or wait, but must not work the queue meanwhile. */
static void
meet_in_burst(void *(*burst_until_held)(void *), const char *direction)
{
	struct rte_mempool_ops *ops = rte_mempool_get_ops(pool->ops_index);
	int ends[2], status;
	bool ended = false;
	pthread_t lcore;
	char byte;
	pid_t pid;

	real_ops = *ops;
	ops->dequeue = held_dequeue;
	ops->enqueue = held_enqueue;
	TEST_ASSERT_SUCCESS(pthread_create(&lcore, NULL, burst_until_held, NULL));
	WAIT_FOR(__atomic_load_n(&held, __ATOMIC_ACQUIRE));

	TEST_ASSERT_SUCCESS(pipe(ends));
	pid = test_spawn("helper_first_burst", direction, &ends[1], 1);
	close(ends[1]);
	TEST_ASSERT_EQUAL(read(ends[0], &byte, 1), 1);
	for (int i = 0; i < 500 && !ended; i++, usleep(1000))
		ended = waitpid(pid, &status, WNOHANG) == pid;
	TEST_ASSERT(!ended || WEXITSTATUS(status) != 101, "two processes were in one queue");

	__atomic_store_n(&released, true, __ATOMIC_RELEASE);
	TEST_ASSERT_SUCCESS(pthread_join(lcore, NULL));
	WAIT_FOR(ended || waitpid(pid, &status, WNOHANG) == pid);
	TEST_ASSERT(WIFEXITED(status) && WEXITSTATUS(status) >= 100, "status %#x", status);
}

/* Receives until a frame that is sent now has come. */
static void
check_queue_works(uint16_t from, uint16_t to)
{
	struct rte_mbuf *marker = frame_make(
		pool_default(), &(struct frame){.dst = broadcast_mac, .flow = UINT32_MAX});

	send_one(from, 0, marker);
	while (frame_consume(receive_one(to, 0)).flow != UINT32_MAX)
		;
}

TEST_CASE(a_first_burst_of_a_secondary_keeps_out_of_an_lcores_rx_burst)
{
	const int count = 128;
	struct flow flow;

	primary_start();
	flow = flow_between(peer, PORT);
	for (int i = 0; i < count; i++)
		WAIT_FOR(flow_send(&flow, 1) == 1);
	WAIT_FOR(rte_eth_rx_queue_count(PORT, 0) == count);
	meet_in_burst(receive_until_held, "rx");
	check_queue_works(peer, PORT);
}

TEST_CASE(a_first_burst_of_a_secondary_keeps_out_of_an_lcores_tx_burst)
{
	primary_start();
	meet_in_burst(send_until_held, "tx");
	check_queue_works(PORT, peer);
}
