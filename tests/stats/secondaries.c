/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* A secondary process that is stopped or killed while it reads statistics harms no primary. */

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <rte_malloc.h>
#include <rte_memzone.h>

#include "faults.h"

#define BOARD "board"
#define MAX_XSTATS 512
#define MAX_BLOCKS 1024

enum job {
	READ_BASIC,
	READ_EXTENDED,
	RESET,
	NB_JOBS,
};

/* What the reader is to do, and how often it has done so. */
struct board {
	uint32_t job;
	uint32_t port;
	uint32_t rounds;
};

static struct board *board;

TEST_CASE(helper_reader)
{
	static struct rte_eth_xstat xstats[MAX_XSTATS];

	TEST_ASSERT_SUCCESS(prctl(PR_SET_PDEATHSIG, SIGKILL));
	board = rte_memzone_lookup(BOARD)->addr;
	for (;; __atomic_add_fetch(&board->rounds, 1, __ATOMIC_SEQ_CST)) {
		uint32_t job = __atomic_load_n(&board->job, __ATOMIC_SEQ_CST);
		uint16_t port = __atomic_load_n(&board->port, __ATOMIC_SEQ_CST);
		struct rte_eth_stats stats;

		if (job == READ_BASIC)
			rte_eth_stats_get(port, &stats);
		else if (job == READ_EXTENDED)
			rte_eth_xstats_get(port, xstats, MAX_XSTATS);
		else
			rte_eth_stats_reset(port);
	}
}

static pid_t
reader_start(void)
{
	char options[256];

	board = rte_memzone_reserve(BOARD, sizeof(*board), SOCKET_ID_ANY, 0)->addr;
	*board = (struct board){0};
	snprintf(options, sizeof(options), "%s --proc-type=secondary", test_args[0]);
	TEST_ASSERT_SUCCESS(setenv("EFA_TEST_EAL", options, 1));
	return test_spawn("helper_reader", NULL, NULL, 0);
}

/* Lets the reader do a job at least once from start to end. Returns false if it dies instead. */
static bool
reader_run(pid_t reader, enum job job, uint16_t port)
{
	bool alive = true;
	uint32_t rounds;

	__atomic_store_n(&board->job, job, __ATOMIC_SEQ_CST);
	__atomic_store_n(&board->port, port, __ATOMIC_SEQ_CST);
	rounds = __atomic_load_n(&board->rounds, __ATOMIC_SEQ_CST);
	TEST_ASSERT_SUCCESS(kill(reader, SIGCONT));
	WAIT_FOR((alive = waitpid(reader, NULL, WNOHANG) == 0,
		  !alive || __atomic_load_n(&board->rounds, __ATOMIC_SEQ_CST) - rounds >= 2));
	return alive;
}

static void
reader_signal(pid_t reader, int number)
{
	int status;

	TEST_ASSERT_SUCCESS(kill(reader, number));
	TEST_ASSERT_EQUAL(waitpid(reader, &status, WUNTRACED), reader);
	TEST_ASSERT_EQUAL(WIFSTOPPED(status) ? WSTOPSIG(status) : WTERMSIG(status), number);
}

static void
check_port_works(struct flow *flow)
{
	const uint16_t port = flow->tx_port;

	fail_at_deadline();
	TEST_ASSERT(is_up(port, flow->rx_port));
	/* It returns once the peer has acknowledged, which takes the control thread. */
	TEST_ASSERT_SUCCESS(rte_eth_dev_tx_queue_stop(port, 0));
	TEST_ASSERT_SUCCESS(rte_eth_dev_tx_queue_start(port, 0));
	WAIT_FOR(port_link_up(port));
	TEST_ASSERT_SUCCESS(rte_eth_xstats_reset(port));
	flow_trickle(flow, 4);
	TEST_ASSERT(port_stats(port).opackets <= 4);
	alarm(0);
}

TEST_CASE(a_stopped_or_killed_reader_blocks_nothing)
{
	struct flow flow;
	uint16_t a, b;
	pid_t reader;

	pair_start(&a, &b, NO_TIMEOUT, NULL);
	flow = flow_between(a, b);
	reader = reader_start();
	for (int round = 0; round < 10 * NB_JOBS; round++) {
		TEST_ASSERT(reader_run(reader, round % NB_JOBS, a));
		reader_signal(reader, SIGSTOP);
		check_port_works(&flow);
	}
	TEST_ASSERT(reader_run(reader, READ_BASIC, a));
	reader_signal(reader, SIGKILL);
	check_port_works(&flow);
}

struct block {
	uint8_t *start;
	size_t size;
};

/* Takes and clears the free memory, without making the heap grow. */
static unsigned int
claim_heap(struct block *blocks)
{
	const int socket = rte_memzone_lookup(BOARD)->socket_id;
	struct rte_malloc_socket_stats heap;
	unsigned int count;

	for (count = 0; count < MAX_BLOCKS; count++) {
		TEST_ASSERT_SUCCESS(rte_malloc_get_socket_stats(socket, &heap));
		if (heap.greatest_free_size <= 1024)
			break;
		blocks[count].size = heap.greatest_free_size - 512;
		blocks[count].start = rte_malloc_socket(NULL, blocks[count].size, 0, socket);
		TEST_ASSERT(blocks[count].start != NULL);
		memset(blocks[count].start, 0, blocks[count].size);
	}
	return count;
}

TEST_CASE(a_reader_writes_nothing_into_a_port_that_has_closed)
{
	uint16_t ports[6], last = port_open(0, NO_TIMEOUT);
	struct block blocks[MAX_BLOCKS];
	pid_t reader;

	for (size_t i = 0; i < RTE_DIM(ports); i++)
		ports[i] = port_open(0, NO_TIMEOUT);
	/* So that the device's counters are not zero. */
	port_introduce(last, ports[0]);
	reader = reader_start();
	for (size_t i = 0; i < RTE_DIM(ports); i++) {
		unsigned int count;
		bool survived;

		TEST_ASSERT(reader_run(reader, READ_EXTENDED, ports[i]));
		reader_signal(reader, SIGSTOP);
		fail_at_deadline();
		TEST_ASSERT_SUCCESS(rte_eth_dev_close(ports[i]));
		alarm(0);
		count = claim_heap(blocks);
		survived = reader_run(reader, READ_BASIC, last);
		while (count-- > 0) {
			const struct block *block = &blocks[count];

			TEST_ASSERT(block->start[0] == 0 && memcmp(block->start, block->start + 1,
								   block->size - 1) == 0,
				    "freed memory was written");
			rte_free(block->start);
		}
		TEST_ASSERT(survived);
	}
	reader_signal(reader, SIGKILL);
}
