/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * Transfers move all the ranges that the simulator's message-rate fault lets them. Prints what
 * efa-bench-rate does, with a range for a frame.
 */

#include "efa_sim_ctl.h"
#include "transfers.h"

#define NB_RANGES 512
#define IN_FLIGHT 4
#define WARM_UP 4
#define MEASURED 32

static struct transfer_end near, far;
static struct rte_pmd_efa_range ranges[NB_RANGES];

static void
move(bool read, unsigned int nb_transfers)
{
	const struct rte_pmd_efa_transfer transfer = {.local = &near.region,
						      .remote = near.remotes,
						      .ranges = ranges,
						      .nb_ranges = NB_RANGES};

	for (unsigned int posted = 0, ended = 0; ended < nb_transfers;) {
		struct rte_pmd_efa_transfer_completion done;

		for (; posted < nb_transfers && posted < ended + IN_FLIGHT; posted++)
			BENCH_REQUIRE(
				(read ? rte_pmd_efa_transfer_read :
					rte_pmd_efa_transfer_write)(near.rails, &transfer, 1) == 1);
		if (rte_pmd_efa_transfer_poll(near.rails, &done, 1) == 1) {
			BENCH_REQUIRE(done.status == 0);
			ended++;
		} else {
			/* The simulator may need this CPU. */
			usleep(50);
		}
	}
}

/* Not every completed request, since a heartbeat may fall among them. */
static long long
rdma_requests(bool read)
{
	long long sum = 0;

	for (unsigned int i = 0; i < near.nb_ports; i++) {
		const long long count = efa_sim_query(i == 0 ? "stats=0" : "stats=1",
						      read ? "rdma_read_wrs" : "rdma_write_wrs");

		BENCH_REQUIRE(count >= 0);
		sum += count;
	}
	return sum;
}

int
main(int argc, char **argv)
{
	unsigned long size, nb_devices, nb_queues;
	long long messages;
	uint64_t start;
	double seconds;
	bool read;

	if (argc != 5)
		bench_fail("usage: efa-bench-rails SIZE DEVICES QUEUES read|write");
	size = strtoul(argv[1], NULL, 10);
	nb_devices = strtoul(argv[2], NULL, 10);
	nb_queues = strtoul(argv[3], NULL, 10);
	read = strcmp(argv[4], "read") == 0;
	BENCH_REQUIRE(size > 0 && nb_devices > 0 && nb_devices <= TRANSFER_MAX_PORTS);
	port_eal_init(false);
	for (unsigned int i = 0; i < nb_devices; i++) {
		const char *ibdev = i == 0 ? "efa_0" : "efa_1";

		near.ports[near.nb_ports++] = port_probe(ibdev, "");
		far.ports[far.nb_ports++] = port_probe(ibdev, "");
		BENCH_REQUIRE(
			rte_pmd_efa_peer_add(near.ports[i], port_info(far.ports[i]).address) == 0);
	}
	transfer_end_open(&near, NB_RANGES * size, nb_queues);
	transfer_end_open(&far, NB_RANGES * size, nb_queues);
	transfer_end_look_up(&near);
	for (size_t i = 0; i < NB_RANGES; i++)
		ranges[i] = (struct rte_pmd_efa_range){i * size, (NB_RANGES - 1 - i) * size, size};

	move(read, WARM_UP);
	messages = rdma_requests(read);
	start = rte_get_timer_cycles();
	move(read, MEASURED);
	seconds = (double)(rte_get_timer_cycles() - start) / rte_get_timer_hz();
	printf("{\"frames\": %d, \"messages\": %lld, \"seconds\": %f}\n", MEASURED * NB_RANGES,
	       rdma_requests(read) - messages, seconds);
	transfer_end_close(&near);
	transfer_end_close(&far);
	port_close_all();
	return EXIT_SUCCESS;
}
