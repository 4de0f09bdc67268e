/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* A frame that a burst has taken arrives, whatever its sender does next. */

#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>

#include <rte_eal.h>

#include "crowd.h"

#define NB_CLIENTS 12
#define FRAMES_A_CLIENT 80

/* A client joins, sees all its sends complete, and closes. */
static void
visit(struct crowd *crowd, struct flow *flow, unsigned int count)
{
	const uint16_t port = port_join(crowd->receiver, 1, "pack=0", NULL);

	flow->tx_port = port;
	flow_send_all(flow, count);
	wait_tx_done(port, flow->pool);
	TEST_ASSERT_EQUAL(port_stats(port).oerrors, 0);
	port_close(port);
}

static struct crowd *
expect_clients(void)
{
	struct crowd *crowd = crowd_around(hub_start(SHORT_TIMEOUT, NULL));
	struct rte_mempool *pool = pool_create(1023, RTE_MBUF_DEFAULT_DATAROOM);

	for (unsigned int i = 0; i < NB_CLIENTS; i++) {
		struct flow *flow = crowd_add_flow(crowd, crowd->receiver, 0);

		flow->pool = pool;
		flow->next.src = unknown_mac;
	}
	return crowd;
}

static void *
read_behind(void *argument)
{
	struct crowd *crowd = argument;

	while (crowd->received < NB_CLIENTS * FRAMES_A_CLIENT) {
		WAIT_FOR(crowd_receive(crowd, 1) == 1);
		usleep(2000);
	}
	return NULL;
}

/* Clients come and go, while the receiver takes half a second to read its ring. */
TEST_CASE(frames_of_closed_senders_reach_a_reader_that_is_behind)
{
	struct crowd *crowd = expect_clients();
	pthread_t reader;

	TEST_ASSERT_SUCCESS(pthread_create(&reader, NULL, read_behind, crowd));
	for (unsigned int i = 0; i < NB_CLIENTS; i++)
		visit(crowd, &crowd->flows[i], FRAMES_A_CLIENT);
	TEST_ASSERT_SUCCESS(pthread_join(reader, NULL));
	crowd_check_accounts(crowd);
}

TEST_CASE(frames_of_closed_senders_wait_in_the_ring_for_any_time)
{
	struct crowd *crowd = expect_clients();
	unsigned int total = 0;

	/* While nobody reads, only the first client is sure of credit for more than one frame. */
	for (unsigned int i = 0; i < NB_CLIENTS; i++) {
		visit(crowd, &crowd->flows[i], i == 0 ? FRAMES_A_CLIENT : 1);
		total += crowd->flows[i].next.seq;
	}
	usleep(2 * SHORT_TIMEOUT_MS * 1000);
	WAIT_FOR((crowd_receive(crowd, 1), crowd->received == total));
	crowd_check_accounts(crowd);
}

static void *
fill(void *flow)
{
	flow_fill(flow, 32);
	return NULL;
}

/* The sender is a thread that ends, since an Rx burst may move its own thread's Tx queues on. */
static void
check_no_further_burst(const char *fault)
{
	struct crowd *crowd =
		crowd_around(hub_start(NO_TIMEOUT, &(struct port_conf){.nb_rxd = 64}));
	struct flow *flow = &crowd->flows[0];

	crowd_add_streams(crowd, 1, NO_TIMEOUT, 256);
	flow->next.length = 1000;
	if (fault != NULL)
		sim_fault("%s", fault);
	run_in_thread(fill, flow);
	WAIT_FOR((crowd_receive(crowd, 32), flow->received == flow->next.seq));
	crowd_check_accounts(crowd);
}

TEST_CASE(taken_frames_arrive_with_no_further_burst)
{
	check_no_further_burst(NULL);
}

TEST_CASE(failed_sends_go_again_with_no_further_burst)
{
	check_no_further_burst("inject=13,device=1,imm=1,every=5");
	TEST_ASSERT(efa_sim_query("status", "injected") > 0);
}

#define TAIL_RING 64
#define TAIL_FRAMES 104

/* A pipe names the receiver, and the argument says how this process ends. */
TEST_CASE(helper_send_and_end)
{
	const uint16_t port = port_open(1, "pack=0");
	struct rte_pmd_efa_info receiver;
	struct flow flow;

	TEST_ASSERT_EQUAL(read(TEST_FIRST_FD, &receiver, sizeof(receiver)), sizeof(receiver));
	TEST_ASSERT_SUCCESS(rte_pmd_efa_peer_add(port, receiver.address));
	port_start(port, NULL);
	WAIT_FOR(port_link_up(port));
	flow = flow_between(port, port);
	flow.next.dst = broadcast_mac;
	flow.next.flow = 0;
	flow_send_all(&flow, TAIL_FRAMES);
	if (strcmp(test_args[0], "close") == 0) {
		TEST_ASSERT_SUCCESS(rte_eth_dev_stop(port));
		TEST_ASSERT_EQUAL(port_stats(port).oerrors, 0);
		port_close(port);
		_exit(EXIT_SUCCESS);
	}
	if (strcmp(test_args[0], "cleanup") == 0)
		TEST_ASSERT_SUCCESS(rte_eal_cleanup());
	exit(EXIT_SUCCESS);
}

/* A program ends while its one peer is behind, but reading. The tail takes about a second. */
static void
check_tail(const char *ending)
{
	struct crowd *crowd = crowd_around(hub_start("", &(struct port_conf){.nb_rxd = TAIL_RING}));
	const struct rte_pmd_efa_info info = port_info(crowd->receiver);
	int ends[2], status;
	pid_t pid;

	TEST_ASSERT_SUCCESS(pipe(ends));
	TEST_ASSERT_EQUAL(write(ends[1], &info, sizeof(info)), sizeof(info));
	/* It leaves its port open on purpose. */
	if (strcmp(ending, "cleanup") != 0)
		setenv("LSAN_OPTIONS", "detect_leaks=0", 1);
	pid = test_spawn("helper_send_and_end", ending, ends, 1);
	WAIT_FOR((crowd_receive(crowd, 1), usleep(25000), waitpid(pid, &status, WNOHANG) == pid));
	TEST_ASSERT_EQUAL(status, 0);
	WAIT_FOR((crowd_receive(crowd, 32), crowd->received == TAIL_FRAMES));
	crowd_check_accounts(crowd);
}

TEST_CASE(the_tail_arrives_after_a_plain_exit)
{
	check_tail("exit");
}

TEST_CASE(the_tail_arrives_after_eal_cleanup)
{
	check_tail("cleanup");
}

TEST_CASE(the_tail_arrives_after_a_stop_and_a_close)
{
	check_tail("close");
}
