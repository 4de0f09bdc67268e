/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * Bursts from secondary processes. This process sends from the near port. A secondary echoes what
 * comes to a queue of the far port, and can be made to stop or die in the middle of a burst.
 */

#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <rte_malloc.h>
#include <rte_memzone.h>
#include <rte_stack.h>

#include "faults.h"

#define BOARD "board"
#define BURST 32
#define NB_DESC 128

enum place {
	NOWHERE,
	BETWEEN_BURSTS,
	IN_RX_BURST,
	IN_TX_BURST,
};

static struct board {
	uint16_t far;
	uint32_t halt_at; /* enum place */
	uint32_t halt_signal;
} * board;

/* In a secondary process, where it is. */
static enum place place;

static uint16_t near, far;
static struct rte_mempool *far_pool;

static void
halt_if_asked(void)
{
	uint32_t here = place;

	if (here != NOWHERE && __atomic_compare_exchange_n(&board->halt_at, &here, NOWHERE, false,
							   __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
		raise((int)board->halt_signal);
}

/* A pool that no dead process can block, and whose calls are places to halt at within a burst. */

static int
stack_alloc(struct rte_mempool *pool)
{
	pool->pool_data = rte_stack_create(pool->name, pool->size, SOCKET_ID_ANY, RTE_STACK_F_LF);
	return pool->pool_data != NULL ? 0 : -ENOMEM;
}

static int
stack_enqueue(struct rte_mempool *pool, void *const *objects, unsigned int count)
{
	halt_if_asked();
	return rte_stack_push(pool->pool_data, objects, count) == count ? 0 : -ENOBUFS;
}

static int
stack_dequeue(struct rte_mempool *pool, void **objects, unsigned int count)
{
	halt_if_asked();
	return rte_stack_pop(pool->pool_data, objects, count) == count ? 0 : -ENOBUFS;
}

static unsigned int
stack_count(const struct rte_mempool *pool)
{
	return rte_stack_count(pool->pool_data);
}

static const struct rte_mempool_ops stack_ops = {
	.name = "halting_stack",
	.alloc = stack_alloc,
	.enqueue = stack_enqueue,
	.dequeue = stack_dequeue,
	.get_count = stack_count,
};

RTE_MEMPOOL_REGISTER_OPS(stack_ops);

/* Returns how many frames it has passed back. */
static uint16_t
echo(uint16_t queue)
{
	struct rte_mbuf *mbufs[BURST];
	const bool halts = place != NOWHERE;
	uint16_t count, sent = 0;

	place = halts ? IN_RX_BURST : NOWHERE;
	count = rte_eth_rx_burst(board->far, queue, mbufs, BURST);
	place = halts ? IN_TX_BURST : NOWHERE;
	while (sent < count &&
	       (sent += rte_eth_tx_burst(board->far, queue, mbufs + sent, count - sent)) < count)
		usleep(50);
	place = halts ? BETWEEN_BURSTS : NOWHERE;
	return count;
}

static void
attach(void)
{
	TEST_ASSERT_SUCCESS(prctl(PR_SET_PDEATHSIG, SIGKILL));
	board = rte_memzone_lookup(BOARD)->addr;
}

TEST_CASE(helper_echo)
{
	const uint16_t queue = (uint16_t)strtoul(test_args[0], NULL, 10);

	attach();
	/* Only the process of the first queue halts. */
	for (place = queue == 0 ? BETWEEN_BURSTS : NOWHERE;;) {
		if (echo(queue) == 0)
			usleep(50);
		halt_if_asked();
	}
}

static void
segment_start(const char *devargs, const struct rte_eth_conf *eth)
{
	struct port_conf conf = {.nb_rxq = 2, .nb_txq = 2, .nb_rxd = NB_DESC, .nb_txd = NB_DESC};
	char options[256];

	snprintf(options, sizeof(options), "%s --proc-type=secondary", test_args[0]);
	TEST_ASSERT_SUCCESS(setenv("EFA_TEST_EAL", options, 1));
	far_pool = rte_pktmbuf_pool_create_by_ops("far", 6000, 0, 0, RTE_MBUF_DEFAULT_BUF_SIZE,
						  SOCKET_ID_ANY, stack_ops.name);
	TEST_ASSERT(far_pool != NULL);
	if (eth != NULL)
		conf.eth.rxmode.mtu = eth->rxmode.mtu;
	near = hub_start(devargs, &conf);
	conf.pool = far_pool;
	if (eth != NULL)
		conf.eth = *eth;
	far = spoke_start(near, 1, devargs, &conf);
	board = rte_memzone_reserve(BOARD, sizeof(*board), SOCKET_ID_ANY, 0)->addr;
	*board = (struct board){.far = far};
}

static struct flow
round_trip(uint16_t queue)
{
	struct flow trip = flow_with_losses(flow_between(near, near), ANY_LOSSES);

	trip.tx_queue = trip.rx_queue = queue;
	trip.next.dst = port_mac(far);
	return trip;
}

static void
end_process(pid_t pid)
{
	TEST_ASSERT_SUCCESS(kill(pid, SIGKILL));
	TEST_ASSERT_EQUAL(waitpid(pid, NULL, 0), pid);
}

static void
expect_success(pid_t pid)
{
	int status;

	WAIT_FOR(waitpid(pid, &status, WNOHANG) == pid);
	TEST_ASSERT_EQUAL(status, 0);
}

TEST_CASE(secondaries_forward_frames_of_every_kind)
{
	static const uint32_t lengths[] = {64, 1000, 5000, 9200};
	struct flow flows[2];
	pid_t pids[2];

	segment_start("",
		      &(struct rte_eth_conf){
			      .rxmode = {.mtu = 9216, .offloads = RTE_ETH_RX_OFFLOAD_CHECKSUM}});
	for (uint16_t queue = 0; queue < 2; queue++) {
		pids[queue] = test_spawn("helper_echo", queue == 0 ? "0" : "1", NULL, 0);
		flows[queue] = round_trip(queue);
	}
	for (size_t i = 0; i < 2 * RTE_DIM(lengths); i++) {
		flows[i % 2].next.length = lengths[i / 2];
		flow_run(&flows[i % 2], 1);
		flow_run(&flows[i % 2], 599);
	}
	WAIT_FOR(port_stats(far).opackets == 1200 * RTE_DIM(lengths));
	TEST_ASSERT_EQUAL(port_stats(far).ipackets, 1200 * RTE_DIM(lengths));
	TEST_ASSERT(port_xstat(far, "tx_messages") < 6000, "the secondary did not pack");
	/* With the secondaries still polling. */
	TEST_ASSERT_SUCCESS(rte_eth_dev_stop(far));
	TEST_ASSERT(rte_mempool_full(far_pool));
	TEST_ASSERT_EQUAL(log_count("has died"), 0);
	end_process(pids[0]);
	end_process(pids[1]);
}

/* The tables of keys and of learnt MACs are the primary's, and the secondary follows pointers to
 * them. */
TEST_CASE(helper_hash_and_learn)
{
	struct rte_mbuf *mbuf;

	attach();
	mbuf = receive_one(board->far, 1);
	TEST_ASSERT((mbuf->ol_flags & RTE_MBUF_F_RX_RSS_HASH) != 0 && mbuf->hash.rss == 1);
	memcpy(rte_pktmbuf_mtod(mbuf, void *),
	       &rte_pktmbuf_mtod(mbuf, struct rte_ether_hdr *)->src_addr, RTE_ETHER_ADDR_LEN);
	send_one(board->far, 0, mbuf);
	_exit(EXIT_SUCCESS);
}

TEST_CASE(a_secondary_hashes_and_learns)
{
	const struct port_conf steered = steered_conf(2, NB_DESC);
	struct flow flow;

	segment_start("", &steered.eth);
	spoke_start(far, 0, "", NULL);
	flow = flow_to_queue(near, far, 1);
	flow.next.src = (struct rte_ether_addr){{2, 0, 0, 0, 0, 7}};
	flow_send_singly(&flow, 1);
	expect_success(test_spawn("helper_hash_and_learn", NULL, NULL, 0));
	rte_pktmbuf_free(receive_one(near, 0));
	TEST_ASSERT_EQUAL(port_xstat(far, "tx_flooded_packets"), 0);
}

TEST_CASE(helper_promiscuous)
{
	attach();
	TEST_ASSERT_SUCCESS(rte_eth_promiscuous_enable(board->far));
	_exit(EXIT_SUCCESS);
}

/* As dpdk-dumpcap does. */
TEST_CASE(the_peers_hear_when_a_secondary_makes_the_port_promiscuous)
{
	const struct frame frame = {.dst = unknown_mac};

	segment_start("", NULL);
	TEST_ASSERT_SUCCESS(rte_eth_promiscuous_disable(spoke_start(near, 0, "", NULL)));
	TEST_ASSERT_SUCCESS(rte_eth_promiscuous_disable(far));
	TEST_ASSERT(!frame_passes(near, far, frame));
	expect_success(test_spawn("helper_promiscuous", NULL, NULL, 0));
	TEST_ASSERT(frame_passes(near, far, frame));
	TEST_ASSERT_EQUAL(port_xstat(near, "tx_filtered_packets"), 1);
}

TEST_CASE(queues_restart_under_a_secondary)
{
	struct flow trip;
	pid_t pid;

	segment_start("", NULL);
	pid = test_spawn("helper_echo", "0", NULL, 0);
	trip = round_trip(0);
	for (int round = 0; round < 9; round++) {
		flow_resume(&trip);
		flow_run(&trip, 3 * NB_DESC);
		flow_pump(&trip, 20);
		if (round % 3 == 0) {
			TEST_ASSERT_SUCCESS(rte_eth_dev_rx_queue_stop(far, 0));
			if (round != 0)
				TEST_ASSERT_SUCCESS(
					rte_eth_rx_queue_setup(far, 0, NB_DESC << round / 3,
							       SOCKET_ID_ANY, NULL, far_pool));
			TEST_ASSERT_SUCCESS(rte_eth_dev_rx_queue_start(far, 0));
		} else if (round % 3 == 1) {
			TEST_ASSERT_SUCCESS(rte_eth_dev_tx_queue_stop(far, 0));
			TEST_ASSERT_SUCCESS(rte_eth_dev_tx_queue_start(far, 0));
		} else {
			TEST_ASSERT_SUCCESS(rte_eth_dev_stop(far));
			TEST_ASSERT_SUCCESS(rte_eth_dev_start(far));
		}
	}
	flow_resume(&trip);
	TEST_ASSERT_SUCCESS(rte_eth_dev_stop(far));
	TEST_ASSERT(rte_mempool_full(far_pool));
	end_process(pid);
}

/* Sends until the secondary has raised the signal at that place. */
static void
halt(pid_t pid, struct flow *trip, enum place where, int number)
{
	int status;

	board->halt_signal = (uint32_t)number;
	__atomic_store_n(&board->halt_at, where, __ATOMIC_SEQ_CST);
	WAIT_FOR((flow_send(trip, 4), flow_receive(trip),
		  waitpid(pid, &status, WNOHANG | WUNTRACED) == pid));
	TEST_ASSERT_EQUAL(WIFSTOPPED(status) ? WSTOPSIG(status) : WTERMSIG(status), number);
}

TEST_CASE(a_queue_outlives_a_secondary_that_is_killed_in_a_burst)
{
	struct flow trip;
	struct flow other;
	pid_t bystander;
	uint32_t first;

	segment_start("", NULL);
	bystander = test_spawn("helper_echo", "1", NULL, 0);
	other = round_trip(1);
	trip = round_trip(0);
	for (enum place where = BETWEEN_BURSTS; where <= IN_TX_BURST; where++) {
		pid_t pid = test_spawn("helper_echo", "0", NULL, 0);

		flow_resume(&trip);
		flow_run(&trip, 3 * NB_DESC);
		halt(pid, &trip, where, SIGKILL);
		flow_run(&other, 3 * NB_DESC);
	}
	/* The primary takes the queue over at once, whether or not it has been mended. */
	first = trip.next.seq;
	WAIT_FOR((flow_send(&trip, 1), echo(0), flow_receive(&trip),
		  trip.received > first + 3 * NB_DESC));
	TEST_ASSERT_EQUAL(log_count("died in a burst on Tx queue 0"), 1);
	TEST_ASSERT_EQUAL(log_count("died in a burst on Rx queue 0"), 1);
	TEST_ASSERT_EQUAL(log_count("died in a burst"), 2);
	end_process(bystander);
}

TEST_CASE(secondaries_are_killed_at_any_moment)
{
	struct flow trip;

	segment_start("", NULL);
	trip = round_trip(0);
	for (unsigned int round = 0; round < 8; round++) {
		pid_t pid = test_spawn("helper_echo", "0", NULL, 0);

		flow_resume(&trip);
		flow_pump(&trip, 500 + 37 * round);
		end_process(pid);
	}
	TEST_ASSERT_SUCCESS(rte_eth_dev_stop(far));
	/* No mbuf has been freed twice. */
	for (unsigned int count = rte_mempool_avail_count(far_pool); count > 0; count--) {
		struct rte_mbuf *mbuf = rte_mbuf_raw_alloc(far_pool);

		TEST_ASSERT(mbuf->dynfield1[0] != UINT32_MAX);
		mbuf->dynfield1[0] = UINT32_MAX;
	}
}

TEST_CASE(a_stopped_secondary_holds_up_only_the_queue_that_it_is_in)
{
	struct flow trip;
	pid_t pid;

	segment_start(SHORT_TIMEOUT, NULL);
	pid = test_spawn("helper_echo", "0", NULL, 0);
	trip = round_trip(0);
	flow_resume(&trip);
	halt(pid, &trip, BETWEEN_BURSTS, SIGSTOP);
	TEST_ASSERT_SUCCESS(rte_eth_dev_stop(far));
	TEST_ASSERT_SUCCESS(rte_eth_dev_start(far));
	TEST_ASSERT_SUCCESS(kill(pid, SIGCONT));
	flow_resume(&trip);

	halt(pid, &trip, IN_RX_BURST, SIGSTOP);
	TEST_ASSERT_SUCCESS(rte_eth_dev_rx_queue_stop(far, 1));
	TEST_ASSERT_SUCCESS(rte_eth_dev_rx_queue_start(far, 1));
	TEST_ASSERT_EQUAL(rte_eth_dev_rx_queue_stop(far, 0), -EBUSY);
	TEST_ASSERT_EQUAL(log_count("cannot stop Rx queue 0: a secondary process"), 1);
	TEST_ASSERT(is_up(near, far));
	TEST_ASSERT_SUCCESS(kill(pid, SIGCONT));
	WAIT_FOR((flow_receive(&trip), trip.received == trip.next.seq));
	flow_run(&trip, 3 * NB_DESC);

	halt(pid, &trip, IN_TX_BURST, SIGSTOP);
	TEST_ASSERT_EQUAL(rte_eth_dev_stop(far), -EBUSY);
	end_process(pid);
	TEST_ASSERT_SUCCESS(rte_eth_dev_stop(far));
}

/* Returns when the helper has attached and stopped itself. */
static pid_t
spawn_stopped(const char *helper)
{
	const pid_t pid = test_spawn(helper, NULL, NULL, 0);
	int status;

	WAIT_FOR(waitpid(pid, &status, WNOHANG | WUNTRACED) == pid);
	TEST_ASSERT(WIFSTOPPED(status));
	return pid;
}

TEST_CASE(helper_poll)
{
	struct rte_mbuf *mbuf;

	attach();
	rte_eth_rx_burst(board->far, 0, &mbuf, 1);
	raise(SIGSTOP);
	for (;;)
		rte_eth_rx_burst(board->far, 0, &mbuf, 1);
}

TEST_CASE(helper_take_over)
{
	struct rte_mbuf *mbuf;

	attach();
	raise(SIGSTOP);
	rte_eth_rx_burst(board->far, 0, &mbuf, 1);
	TEST_ASSERT_EQUAL(rte_eth_rx_queue_count(board->far, 0), 0);
	_exit(EXIT_SUCCESS);
}

TEST_CASE(the_first_burst_gets_the_queue_of_a_secondary_that_died_polling)
{
	segment_start("", NULL);
	for (int round = 0; round < 6; round++) {
		const pid_t poller = spawn_stopped("helper_poll");
		const pid_t heir = spawn_stopped("helper_take_over");

		TEST_ASSERT_SUCCESS(kill(poller, SIGCONT));
		usleep(20000);
		end_process(poller);
		TEST_ASSERT_SUCCESS(kill(heir, SIGCONT));
		expect_success(heir);
	}
}

TEST_CASE(helper_send_after_a_refusal)
{
	const struct frame frame = {.dst = broadcast_mac};
	struct rte_mbuf *mbuf, *none;

	attach();
	mbuf = frame_make(rte_mempool_lookup("far"), &frame);
	TEST_ASSERT_EQUAL(rte_eth_rx_burst(board->far, 0, &none, 1), 0);
	TEST_ASSERT_EQUAL(rte_eth_tx_burst(board->far, 1, &mbuf, 1), 1);
	_exit(EXIT_SUCCESS);
}

/* Many programs drop what a Tx burst does not take. */
TEST_CASE(a_queue_that_is_taken_does_not_fail_the_first_burst_on_another)
{
	struct flow trip;
	pid_t pid;

	segment_start("", NULL);
	pid = test_spawn("helper_echo", "0", NULL, 0);
	trip = round_trip(0);
	halt(pid, &trip, IN_RX_BURST, SIGSTOP);
	expect_success(test_spawn("helper_send_after_a_refusal", NULL, NULL, 0));
	end_process(pid);
}

static struct rte_mbuf *
wrap(void *buffer, struct rte_mempool *pool, uint32_t seq)
{
	return mbuf_external(pool, buffer, 64, frame_write(buffer, &(struct frame){.seq = seq}));
}

/* From a new pool, from new pages of the heap, and from memory that only this process has. */
TEST_CASE(helper_new_memory)
{
	static uint32_t private_buffer[16];
	struct rte_mempool *pool;

	attach();
	pool = rte_pktmbuf_pool_create("new", 1000, 0, 0, RTE_MBUF_DEFAULT_BUF_SIZE, SOCKET_ID_ANY);
	send_one(board->far, 0, frame_make(pool, &(struct frame){.seq = 0}));
	send_one(board->far, 0, wrap(rte_malloc(NULL, 40 << 20, 0), pool, 1));
	TEST_ASSERT_EQUAL(port_xstat(board->far, "tx_copied_packets"), 0);
	send_one(board->far, 0, wrap(private_buffer, pool, 2));
	TEST_ASSERT_EQUAL(port_xstat(board->far, "tx_copied_packets"), 1);
	WAIT_FOR(rte_eth_tx_done_cleanup(board->far, 0, 0) >= 0 && rte_mempool_full(pool));
	TEST_ASSERT_EQUAL(rte_eth_tx_descriptor_status(board->far, 0, 0), RTE_ETH_TX_DESC_DONE);
	TEST_ASSERT_EQUAL(rte_eth_rx_burst(board->far, 0, NULL, 0), 0);
	WAIT_FOR(rte_eth_rx_queue_count(board->far, 0) == 1);
	TEST_ASSERT_EQUAL(rte_eth_rx_descriptor_status(board->far, 0, 0), RTE_ETH_RX_DESC_DONE);
	_exit(EXIT_SUCCESS);
}

TEST_CASE(a_secondary_sends_from_new_memory)
{
	pid_t pid;

	segment_start("", NULL);
	pid = test_spawn("helper_new_memory", NULL, NULL, 0);
	for (uint32_t seq = 0; seq < 3; seq++)
		TEST_ASSERT_EQUAL(frame_consume(receive_one(near, 0)).seq, seq);
	send_one(near, 0, frame_make(pool_default(), &(struct frame){0}));
	expect_success(pid);
}

/* It dies with copies in flight, when a burst frees the frame that it has just copied. */
TEST_CASE(helper_dies_with_copies)
{
	static uint32_t private_buffer[16];

	attach();
	for (uint32_t seq = 0;; seq++) {
		struct rte_mbuf *mbuf = wrap(private_buffer, rte_mempool_lookup("far"), seq);

		place = seq >= 4 ? IN_TX_BURST : NOWHERE;
		send_one(board->far, 0, mbuf);
	}
}

TEST_CASE(a_queue_works_again_after_a_secondary_died_with_copies)
{
	int status;

	segment_start("", NULL);
	sim_fault("pause=0");
	board->halt_signal = SIGKILL;
	board->halt_at = IN_TX_BURST;
	waitpid(test_spawn("helper_dies_with_copies", NULL, NULL, 0), &status, 0);
	TEST_ASSERT_EQUAL(WTERMSIG(status), SIGKILL);
	WAIT_FOR(log_count("died in a burst on Tx queue 0") == 1);
	sim_fault("resume=0");
	send_one(far, 0, frame_make(pool_default(), &(struct frame){.seq = 1000}));
	while (frame_consume(receive_one(near, 0)).seq != 1000)
		;
}

TEST_CASE(helper_on_verbs)
{
	struct rte_eth_dev_info info;
	struct rte_mbuf *mbuf;

	attach();
	TEST_ASSERT_SUCCESS(rte_eth_dev_info_get(board->far, &info));
	TEST_ASSERT(info.max_rx_queues == 0 && info.max_tx_queues == 0 && info.nb_rx_queues != 0);
	TEST_ASSERT_EQUAL(rte_eth_rx_burst(board->far, 0, &mbuf, 1), 0);
	mbuf = frame_make(rte_mempool_lookup("far"), &(struct frame){0});
	TEST_ASSERT_EQUAL(rte_eth_tx_burst(board->far, 0, &mbuf, 1), 0);
	_exit(EXIT_SUCCESS);
}

TEST_CASE(on_verbs_a_secondary_has_no_queues)
{
	segment_start("datapath=verbs", NULL);
	expect_success(test_spawn("helper_on_verbs", NULL, NULL, 0));
	run_between(near, far, 100);
}
