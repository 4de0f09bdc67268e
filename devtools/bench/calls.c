/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* efa-bench-calls QUEUES: prints, as JSON, the microseconds that a port's slower calls take. */

#include <stdlib.h>

#include <rte_cycles.h>

#include "bench.h"
#include "port.h"

#define RING_SIZE 128
#define MAX_XSTATS 1024
#define READS 51
#define STARTS 3

static uint16_t port;
static uint64_t xstat_id;

static void
read_stats(void)
{
	struct rte_eth_stats stats;

	BENCH_REQUIRE(rte_eth_stats_get(port, &stats) == 0);
}

static void
read_one_xstat(void)
{
	uint64_t value;

	BENCH_REQUIRE(rte_eth_xstats_get_by_id(port, &xstat_id, &value, 1) == 1);
}

static void
read_all_xstats(void)
{
	static struct rte_eth_xstat xstats[MAX_XSTATS];
	const int count = rte_eth_xstats_get(port, xstats, MAX_XSTATS);

	BENCH_REQUIRE(count > 0 && count <= MAX_XSTATS);
}

static void
restart(void)
{
	BENCH_REQUIRE(rte_eth_dev_stop(port) == 0 && rte_eth_dev_start(port) == 0);
}

static double
median_us(void (*call)(void), unsigned int count)
{
	uint64_t ticks[READS];

	for (unsigned int i = 0; i < count; i++) {
		const uint64_t start = rte_rdtsc_precise();

		call();
		ticks[i] = rte_rdtsc_precise() - start;
	}
	return port_median_us(ticks, count);
}

static double
xstat_us(const char *name)
{
	BENCH_REQUIRE(rte_eth_xstats_get_id_by_name(port, name, &xstat_id) == 0);
	return median_us(read_one_xstat, READS);
}

int
main(int argc, char **argv)
{
	struct port_conf conf = {.frame_size = 64, .ring_size = RING_SIZE};

	if (argc != 2)
		bench_fail("usage: efa-bench-calls QUEUES");
	conf.rx_queues = strtoul(argv[1], NULL, 10);
	port_eal_init(false);
	conf.pool = port_pool_create((conf.rx_queues + 4) * RING_SIZE, conf.frame_size);
	port = port_probe(BENCH_DEVICE, "");
	port_configure(port, &conf);
	BENCH_REQUIRE(rte_eth_dev_start(port) == 0);

	printf("{\"stats_us\": %f, ", median_us(read_stats, READS));
	printf("\"software_xstat_us\": %f, ", xstat_us("tx_messages"));
	printf("\"all_xstats_us\": %f, ", median_us(read_all_xstats, READS));
	printf("\"restart_us\": %f}\n", median_us(restart, STARTS));
	port_close_all();
	return EXIT_SUCCESS;
}
