/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Processes whose threads do not run, that restart again and again, or that fork. */

#include <glob.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "faults.h"
#include "usage.h"

#define BURST 32

static unsigned int frozen;
static bool thawed;

static void
freeze(int signal __rte_unused)
{
	int saved_errno = errno;

	__atomic_fetch_add(&frozen, 1, __ATOMIC_RELAXED);
	while (!__atomic_load_n(&thawed, __ATOMIC_RELAXED))
		poll(NULL, 0, 1);
	__atomic_fetch_sub(&frozen, 1, __ATOMIC_RELAXED);
	errno = saved_errno;
}

/* Keeps the first count of the driver's threads from running. */
static void
starve_control_threads(unsigned int count)
{
	unsigned int signalled = 0;
	glob_t found;

	__atomic_store_n(&thawed, false, __ATOMIC_RELAXED);
	TEST_ASSERT_SUCCESS(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = freeze}, NULL));
	TEST_ASSERT_SUCCESS(glob("/proc/self/task/*/comm", 0, NULL, &found));
	for (size_t i = 0; i < found.gl_pathc && signalled < count; i++) {
		long thread = strtol(found.gl_pathv[i] + strlen("/proc/self/task/"), NULL, 10);
		FILE *file = fopen(found.gl_pathv[i], "r");
		char name[32] = "";

		TEST_ASSERT(file != NULL && fgets(name, sizeof(name), file) != NULL);
		fclose(file);
		if (strstr(name, "efa-ctl") != NULL)
			signalled += syscall(SYS_tgkill, getpid(), thread, SIGUSR1) == 0;
	}
	globfree(&found);
	WAIT_FOR(__atomic_load_n(&frozen, __ATOMIC_RELAXED) == count);
}

TEST_CASE(starved_control_threads_evict_nobody)
{
	struct flow flow;
	uint16_t a, b;

	pair_start(&a, &b, SHORT_TIMEOUT, NULL);
	flow = flow_between(a, b);
	flow_run(&flow, 1);
	/* First one port's, with no traffic to vouch for it; then both, under traffic. */
	for (unsigned int count = 1; count <= 2; count++) {
		starve_control_threads(count);
		for (uint64_t end = test_now_ms() + 2 * SHORT_TIMEOUT_MS; test_pause(end);)
			flow_run(&flow, count == 1 ? 0 : BURST);
		__atomic_store_n(&thawed, true, __ATOMIC_RELAXED);
		WAIT_FOR(__atomic_load_n(&frozen, __ATOMIC_RELAXED) == 0);

		/* Returns once both threads have run. */
		TEST_ASSERT_SUCCESS(rte_eth_dev_set_mtu(a, RTE_ETHER_MTU - count));
		flow_run(&flow, 100);
		TEST_ASSERT_EQUAL(port_xstat(a, "peer_down_events"), 0);
		TEST_ASSERT_EQUAL(port_xstat(b, "peer_down_events"), 0);
	}
}

/* Argument: how many restarts. */
TEST_CASE(peer_restarts_leave_nothing_behind)
{
	const struct port_conf conf = {.nb_rxd = 32, .nb_txd = 32, .pool = pool_create(255, 2048)};
	unsigned long restarts = strtoul(test_args[0], NULL, 10);
	uint16_t a = port_open(0, "");
	struct usage before = {0};
	long long objects = 0;

	rte_log_set_global_level(RTE_LOG_ERR);
	port_start(a, &conf);
	for (unsigned long i = 1; i <= restarts; i++) {
		uint16_t b = port_open(1, "mac=02:00:00:00:00:02");
		struct flow flow = flow_between(b, a);

		port_start(b, &conf);
		port_introduce(b, a);
		WAIT_FOR(port_link_up(b));
		flow.pool = conf.pool;
		flow_run(&flow, 2);
		port_close(b);
		WAIT_FOR(port_count_peers(a, RTE_PMD_EFA_PEER_UP) == 0);
		if (i == restarts / 10) {
			before = usage_now();
			objects = fabric_objects("total");
		}
	}
	TEST_ASSERT(fabric_objects("total") <= objects);
	TEST_ASSERT_EQUAL(fabric_objects("ah"), 1);
	usage_assert_flat(&before, USAGE_HEAP_SLACK);
}

/* With no mac=, a restarted port is a stranger, and replaces no record. */
TEST_CASE(departed_peers_do_not_pile_up)
{
	const int remembered = 256;
	uint16_t a = port_open(0, "");

	rte_log_set_global_level(RTE_LOG_ERR);
	for (int i = 0; i < remembered + 20; i++) {
		uint16_t b = port_open(1, "");

		port_introduce(b, a);
		port_close(b);
	}
	WAIT_FOR(rte_pmd_efa_peer_list(a, NULL, 0) == remembered &&
		 port_count_peers(a, RTE_PMD_EFA_PEER_DOWN) == (unsigned int)remembered);
	/* Only the inbox: a departed peer pins nothing. */
	WAIT_FOR(sim_objects(0, "mr") == 1);
}

TEST_CASE(fork_under_traffic)
{
	struct flow there, back;
	int keep_alive[2];
	pid_t lingerer;
	uint16_t a, b;
	int status;

	pair_start(&a, &b, "", NULL);
	there = flow_between(a, b);
	back = flow_between(b, a);
	TEST_ASSERT_SUCCESS(pipe(keep_alive));
	lingerer = fork();
	if (lingerer == 0) {
		close(keep_alive[1]);
		_exit(read(keep_alive[0], &status, 1) != 0);
	}
	close(keep_alive[0]);

	for (int i = 0; i < 20; i++) {
		pid_t child;

		flow_send(&there, BURST);
		flow_send(&back, BURST);
		child = fork();
		if (child == 0) {
			if (i % 2 == 0)
				_exit(0);
			execlp("true", "true", NULL);
			_exit(1);
		}
		flow_run(&there, 500);
		flow_run(&back, 500);
		TEST_ASSERT(waitpid(child, &status, 0) == child && status == 0);
	}

	/* The ports close, and their objects go, while a child still has the descriptors. */
	port_close(a);
	port_close(b);
	TEST_ASSERT_EQUAL(fabric_objects("qp") + fabric_objects("mr") + fabric_objects("pd"), 0);
	close(keep_alive[1]);
	TEST_ASSERT(waitpid(lingerer, &status, 0) == lingerer && status == 0);
}
