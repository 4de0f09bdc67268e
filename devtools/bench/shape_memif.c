/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* A shape through DPDK's net_memif, which copies frames through shared memory and has no device. */

#include <unistd.h>

#include <rte_dev.h>

#include "port.h"
#include "shape_mbufs.h"

static uint16_t sender, receiver;

static uint16_t
memif_send(struct rte_mbuf **frames, uint16_t count)
{
	return rte_eth_tx_burst(sender, 0, frames, count);
}

static uint16_t
memif_receive(uint16_t queue, struct rte_mbuf **frames, uint16_t count)
{
	return rte_eth_rx_burst(receiver, queue, frames, count);
}

static uint16_t
start_port(const char *role, struct rte_mempool *pool)
{
	/* It takes longer frames than its MTU allows. */
	const struct port_conf conf = {
		.pool = pool, .frame_size = RTE_ETHER_MTU, .rx_queues = 1, .ring_size = BENCH_RING};
	char name[RTE_ETH_NAME_MAX_LEN], args[128];
	uint16_t port;

	snprintf(name, sizeof(name), "net_memif_%s", role);
	snprintf(args, sizeof(args), "role=%s,socket=/efa-bench-%d,socket-abstract=yes", role,
		 getpid());
	if (rte_eal_hotplug_add("vdev", name, args) != 0)
		bench_missing("this DPDK has no net_memif");
	BENCH_REQUIRE(rte_eth_dev_get_port_by_name(name, &port) == 0);
	port_configure(port, &conf);
	BENCH_REQUIRE(rte_eth_dev_start(port) == 0);
	return port;
}

static bool
is_up(uint16_t port)
{
	struct rte_eth_link link;

	BENCH_REQUIRE(rte_eth_link_get_nowait(port, &link) == 0);
	return link.link_status == RTE_ETH_LINK_UP;
}

/* One port's close would race with the interrupt thread, which then disconnects the other. */
static void
leave_open(void)
{
}

static struct bench_path
memif_open(struct bench_case *test)
{
	struct rte_mempool *pool = shape_mbufs_init(test);
	unsigned int steps = 0;

	/* Without secondary processes, its probe logs an error that does not matter. */
	rte_log_set_level_pattern("pmd.net.memif", RTE_LOG_CRIT);
	receiver = start_port("server", pool);
	sender = start_port("client", pool);
	while (!is_up(sender) || !is_up(receiver))
		bench_pause(&steps, "memif's link");
	return shape_mbufs_open(test,
				(struct shape_carrier){memif_send, memif_receive, leave_open, 1});
}

int
main(int argc, char **argv)
{
	return bench_main(argc, argv, memif_open);
}
