/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * efa-bench-delay SIZE BURST BURSTS silent|polling: an idle port sends so many bursts to another.
 * Then it makes no further call, or else empty bursts. Prints, as JSON, the microseconds from the
 * first call to the arrival of the first and of the last frame, and the messages that it took.
 */

#include <pthread.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <rte_cycles.h>

#include "bench.h"
#include "port.h"

#define TRIALS 21
/* Long enough for every completion and credit to come back. */
#define REST_US 20000
/* The simulator may need this CPU. */
#define NAP_US 10

static struct rte_mempool *pool;
static uint16_t sender, receiver;
static unsigned int size, burst, nb_bursts;
static uint64_t first_at, last_at;

static uint16_t
start_port(void)
{
	const struct port_conf conf = {
		.pool = pool, .frame_size = size, .rx_queues = 1, .ring_size = BENCH_RING};
	const uint16_t port = port_probe(BENCH_DEVICE, "");

	port_configure(port, &conf);
	BENCH_REQUIRE(rte_eth_dev_start(port) == 0);
	return port;
}

/* In a thread of its own, since an Rx burst would move its thread's Tx backlog on. */
static void *
receive_all(void *unused)
{
	for (uint64_t next = 0; next < (uint64_t)burst * nb_bursts;) {
		struct rte_mbuf *frames[BENCH_BATCH];
		const uint16_t count = rte_eth_rx_burst(receiver, 0, frames, BENCH_BATCH);

		last_at = rte_rdtsc();
		if (next == 0)
			first_at = last_at;
		for (uint16_t i = 0; i < count; i++, next++) {
			struct bench_tally got = {0};

			bench_check(&got, rte_pktmbuf_mtod(frames[i], void *), frames[i]->pkt_len);
			BENCH_REQUIRE(got.stamps == next && got.bytes == size);
		}
		rte_pktmbuf_free_bulk(frames, count);
		if (count == 0)
			usleep(NAP_US);
	}
	return unused;
}

static void
send_all(void)
{
	struct rte_mbuf *frames[BENCH_BATCH];

	for (uint64_t stamp = 0; stamp < (uint64_t)burst * nb_bursts;) {
		BENCH_REQUIRE(rte_pktmbuf_alloc_bulk(pool, frames, burst) == 0);
		for (unsigned int i = 0; i < burst; i++)
			bench_fill(rte_pktmbuf_append(frames[i], size), bench_header, stamp++);
		BENCH_REQUIRE(rte_eth_tx_burst(sender, 0, frames, burst) == burst);
	}
}

static uint64_t
xstat(const char *name)
{
	uint64_t id, value;

	BENCH_REQUIRE(rte_eth_xstats_get_id_by_name(sender, name, &id) == 0);
	BENCH_REQUIRE(rte_eth_xstats_get_by_id(sender, &id, &value, 1) == 1);
	return value;
}

/* Returns when the first burst began. */
static uint64_t
run_trial(bool is_silent)
{
	pthread_t thread;
	uint64_t start;

	BENCH_REQUIRE(pthread_create(&thread, NULL, receive_all, NULL) == 0);
	usleep(REST_US);
	start = rte_rdtsc();
	send_all();
	if (is_silent)
		BENCH_REQUIRE(pthread_join(thread, NULL) == 0);
	while (!is_silent && pthread_tryjoin_np(thread, NULL) != 0) {
		rte_eth_tx_burst(sender, 0, NULL, 0);
		usleep(NAP_US);
	}
	return start;
}

int
main(int argc, char **argv)
{
	uint64_t first[TRIALS], last[TRIALS];

	if (argc != 5)
		bench_fail("usage: efa-bench-delay SIZE BURST BURSTS silent|polling");
	size = strtoul(argv[1], NULL, 10);
	burst = strtoul(argv[2], NULL, 10);
	nb_bursts = strtoul(argv[3], NULL, 10);
	BENCH_REQUIRE(size >= RTE_ETHER_MIN_LEN && burst <= BENCH_BATCH);
	port_eal_init(false);
	pool = port_pool_create(4 * BENCH_RING, size);
	sender = start_port();
	receiver = start_port();
	BENCH_REQUIRE(rte_pmd_efa_peer_add(sender, port_info(receiver).address) == 0);
	port_await_peers(sender, 1);
	port_await_peers(receiver, 1);
	/* Only now, so that the driver's threads keep the usual slack. */
	BENCH_REQUIRE(prctl(PR_SET_TIMERSLACK, 1) == 0);

	for (int i = 0; i < TRIALS; i++) {
		const uint64_t start = run_trial(strcmp(argv[4], "silent") == 0);

		first[i] = first_at - start;
		last[i] = last_at - start;
	}
	printf("{\"first_us\": %f, \"last_us\": %f, \"messages\": %f}\n",
	       port_median_us(first, TRIALS), port_median_us(last, TRIALS),
	       (double)(xstat("tx_messages") - xstat("tx_note_messages")) / TRIALS);
	port_close_all();
	return EXIT_SUCCESS;
}
