/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * efa-bench-scale TX-QUEUES ADDRESS...: what one port costs with these peers and no frames, as a
 * JSON object. The process holds nothing else, so its CPU time and its heaps are the port's.
 */

#include <malloc.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include <rte_malloc.h>

#include "bench.h"
#include "port.h"

#define RING_SIZE 2048
#define JOIN_PATIENCE_S 120
#define SETTLE_S 1
/* Several heartbeats, and several of the port's health checks. */
#define IDLE_S 3

struct times {
	double wall_ms, cpu_ms;
};

static unsigned int nb_peers;
static sem_t all_are_up;

static double
clock_ms(clockid_t clock)
{
	struct timespec now;

	BENCH_REQUIRE(clock_gettime(clock, &now) == 0);
	return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static struct times
times_since(struct times start)
{
	return (struct times){clock_ms(CLOCK_MONOTONIC) - start.wall_ms,
			      clock_ms(CLOCK_PROCESS_CPUTIME_ID) - start.cpu_ms};
}

static struct times
times_now(void)
{
	return times_since((struct times){0});
}

static double
heaps_mb(void)
{
	struct mallinfo2 heap = mallinfo2();
	size_t bytes = heap.uordblks + heap.hblkhd;

	for (unsigned int i = 0; i < rte_socket_count(); i++) {
		struct rte_malloc_socket_stats stats;

		BENCH_REQUIRE(rte_malloc_get_socket_stats(rte_socket_id_by_idx(i), &stats) == 0);
		bytes += stats.heap_allocsz_bytes;
	}
	return (double)bytes / 1e6;
}

static void
note_peer(uint16_t port __rte_unused, const struct rte_pmd_efa_peer_info *peer,
	  void *arg __rte_unused)
{
	static unsigned int up;

	if (peer->state == RTE_PMD_EFA_PEER_DOWN)
		bench_fail("the port lost its peer %s", peer->address);
	if (peer->state == RTE_PMD_EFA_PEER_UP && ++up == nb_peers)
		sem_post(&all_are_up);
}

/* It waits for events, since to poll the list would add to the port's work. */
static struct times
join(uint16_t port, char **addresses)
{
	const struct timespec deadline = {.tv_sec = time(NULL) + JOIN_PATIENCE_S};
	struct times start;

	BENCH_REQUIRE(sem_init(&all_are_up, 0, 0) == 0);
	BENCH_REQUIRE(rte_pmd_efa_peer_callback_set(port, note_peer, NULL) == 0);
	start = times_now();
	for (unsigned int i = 0; i < nb_peers; i++)
		BENCH_REQUIRE(rte_pmd_efa_peer_add(port, addresses[i]) == 0);
	if (sem_timedwait(&all_are_up, &deadline) != 0)
		bench_fail("timed out waiting for the peers");
	return times_since(start);
}

static double
idle_percent(void)
{
	struct times start = times_now(), idle;

	sleep(IDLE_S);
	idle = times_since(start);
	return 100 * idle.cpu_ms / idle.wall_ms;
}

/* Also checks that the figures are of a port that could send to every peer. */
static double
list_ms(uint16_t port, unsigned int *nb_peer_queues)
{
	struct rte_pmd_efa_peer_info *peers = bench_alloc(nb_peers * sizeof(*peers));
	struct times start = times_now();
	int count = rte_pmd_efa_peer_list(port, peers, nb_peers);
	double elapsed = times_since(start).wall_ms;
	struct rte_eth_link link;

	BENCH_REQUIRE(count == (int)nb_peers);
	for (int i = 0; i < count; i++) {
		BENCH_REQUIRE(peers[i].state == RTE_PMD_EFA_PEER_UP);
		*nb_peer_queues += peers[i].nb_rx_queues;
	}
	BENCH_REQUIRE(rte_eth_link_get_nowait(port, &link) == 0);
	BENCH_REQUIRE(link.link_status == RTE_ETH_LINK_UP);
	return elapsed;
}

int
main(int argc, char **argv)
{
	struct port_conf conf = {.frame_size = 64, .rx_queues = 1, .ring_size = RING_SIZE};
	double empty, alone, joined, idle, list;
	unsigned int nb_peer_queues = 0;
	struct times joining;
	uint16_t port;

	if (argc < 3)
		bench_fail("usage: efa-bench-scale TX-QUEUES ADDRESS...");
	conf.tx_queues = strtoul(argv[1], NULL, 10);
	nb_peers = argc - 2;
	port_eal_init(false);
	conf.pool = port_pool_create(2 * RING_SIZE - 1, conf.frame_size);

	empty = heaps_mb();
	port = port_probe(BENCH_DEVICE, "");
	port_configure(port, &conf);
	BENCH_REQUIRE(rte_eth_dev_start(port) == 0);
	alone = heaps_mb();
	joining = join(port, argv + 2);
	sleep(SETTLE_S);
	idle = idle_percent();
	joined = heaps_mb();
	list = list_ms(port, &nb_peer_queues);
	BENCH_REQUIRE(rte_pmd_efa_peer_callback_set(port, NULL, NULL) == 0);

	printf("{\"peer_queues\": %u, \"join_ms\": %f, \"join_cpu_ms\": %f, \"idle_percent\": %f, "
	       "\"memory_mb\": %f, \"peers_memory_mb\": %f, \"list_ms\": %f}\n",
	       nb_peer_queues, joining.wall_ms, joining.cpu_ms, idle, joined - empty,
	       joined - alone, list);
	port_close_all();
	return 0;
}
