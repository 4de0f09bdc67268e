/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* A shape through the driver: one port, whose peers are mirrors. See mirrors.c. */

#include <dlfcn.h>

#include <rte_cycles.h>

#include "port.h"
#include "shape_mbufs.h"

#define CLOCK_SLOWDOWN 1000

static FILE *mirrors;
static uint16_t port;

/*
 * Replaces EAL's, and so slows the bursts' clock. Callgrind and the played device take hundreds of
 * times as long as the traffic would, and the driver would take its busy streams for idle or hung.
 */
__attribute__((visibility("default"))) uint64_t
rte_get_tsc_hz(void)
{
	static uint64_t (*real)(void);

	if (real == NULL)
		real = dlsym(RTLD_NEXT, __func__);
	return real() * CLOCK_SLOWDOWN;
}

static uint16_t
pmd_send(struct rte_mbuf **frames, uint16_t count)
{
	return rte_eth_tx_burst(port, 0, frames, count);
}

static uint16_t
pmd_receive(uint16_t queue, struct rte_mbuf **frames, uint16_t count)
{
	return rte_eth_rx_burst(port, queue, frames, count);
}

static void
pmd_close(void)
{
	port_close_all();
	BENCH_REQUIRE(pclose(mirrors) == 0);
}

static void
meet_mirrors(unsigned int count)
{
	char line[RTE_PMD_EFA_ADDR_SIZE + 1];

	snprintf(line, sizeof(line), "efa-bench-mirrors %u", count);
	mirrors = popen(line, "re");
	for (unsigned int i = 0; i < count; i++) {
		BENCH_REQUIRE(mirrors != NULL && fgets(line, sizeof(line), mirrors) != NULL);
		line[strcspn(line, "\n")] = '\0';
		BENCH_REQUIRE(rte_pmd_efa_peer_add(port, line) == 0);
	}
	port_await_peers(port, count);
}

static struct bench_path
pmd_open(struct bench_case *test)
{
	const struct port_conf conf = {
		.pool = shape_mbufs_init(test),
		.rx_offloads = test->forward ?
				       RTE_ETH_RX_OFFLOAD_CHECKSUM | RTE_ETH_RX_OFFLOAD_RSS_HASH :
				       0,
		.frame_size = test->size,
		.rx_queues = test->queues,
		.ring_size = BENCH_RING,
		.rss = test->queues > 1,
	};

	port = port_probe(BENCH_DEVICE, test->devargs);
	if (test->direct && !(port_info(port).caps & RTE_PMD_EFA_CAP_DIRECT))
		bench_missing("this rdma-core has no direct rings");
	port_configure(port, &conf);
	BENCH_REQUIRE(rte_eth_dev_start(port) == 0);
	meet_mirrors(test->peers);
	return shape_mbufs_open(
		test, (struct shape_carrier){pmd_send, pmd_receive, pmd_close, test->queues});
}

int
main(int argc, char **argv)
{
	return bench_main(argc, argv, pmd_open);
}
