/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* While one firmware call hangs, statistics, heartbeats and bursts go on. */

#include <pthread.h>

#include "faults.h"

#define HOUR_US "3600000000"
#define TIMEOUT_MS 1000
#define TIMEOUT "peer_timeout_ms=" RTE_STR(TIMEOUT_MS)

static struct flow flow;
static struct rte_mempool *new_pool;

/* Port 0's second Rx queue is stopped. */
static void
start(void)
{
	uint16_t a, b;

	pair_start(&a, &b, TIMEOUT, &(struct port_conf){.nb_rxq = 2});
	TEST_ASSERT_SUCCESS(rte_eth_dev_rx_queue_stop(a, 1));
	flow = flow_between(a, b);
	flow_trickle(&flow, 4);
	new_pool = pool_create(1023, 2048);
}

/* Holds the first such command of device 0, which the action causes or else the driver itself. */
static void
hold(const char *command, void *(*action)(void *))
{
	const uint16_t a = flow.tx_port, b = flow.rx_port;
	pthread_t thread;

	flow.pool = pool_create(63, 256);
	sim_fault("admin-delay=" HOUR_US ",device=0,name=%s", command);
	if (action != NULL)
		TEST_ASSERT_SUCCESS(pthread_create(&thread, NULL, action, NULL));
	WAIT_FOR((usleep(1000), efa_sim_query("status", "delayed") > 0));
	sim_fault("admin-delay=1");

	fail_at_deadline();
	puts("a burst from new memory");
	flow_trickle(&flow, 8);
	puts("statistics");
	TEST_ASSERT_EQUAL(port_stats(a).opackets, flow.next.seq);
	TEST_ASSERT_EQUAL(port_xstat(a, "tx_copied_packets"), 0);
	puts("heartbeats");
	usleep(TIMEOUT_MS * 1500);
	TEST_ASSERT_EQUAL(port_xstat(b, "peer_down_events"), 0);
	TEST_ASSERT_EQUAL(port_xstat(a, "peer_down_events"), 0);
	TEST_ASSERT(efa_sim_query("status", "delayed") > 0);
	alarm(0);

	sim_fault("admin-delay=0");
	if (action != NULL)
		TEST_ASSERT_SUCCESS(pthread_join(thread, NULL));
	flow_trickle(&flow, 8);
}

TEST_CASE(a_health_check_delays_nothing)
{
	start();
	hold("query_qp", NULL);
}

static uint16_t newcomer;
static char hub_address[RTE_PMD_EFA_ADDR_SIZE];

static void *
join_hub(void *unused)
{
	TEST_ASSERT_SUCCESS(rte_pmd_efa_peer_add(newcomer, hub_address));
	return unused;
}

TEST_CASE(a_new_peers_address_handle_delays_nothing)
{
	start();
	newcomer = port_open(2, TIMEOUT);
	snprintf(hub_address, sizeof(hub_address), "%s", port_address(flow.tx_port));
	hold("create_ah", join_hub);
	wait_met(newcomer, flow.tx_port);
}

static void *
set_up_queue(void *unused)
{
	TEST_ASSERT_SUCCESS(
		rte_eth_rx_queue_setup(flow.tx_port, 1, 256, SOCKET_ID_ANY, NULL, new_pool));
	return unused;
}

TEST_CASE(pinning_a_pool_delays_nothing)
{
	start();
	hold("reg_mr", set_up_queue);
}

static void *
pin_region(void *unused)
{
	static uint8_t memory[4096];
	const struct rte_pmd_efa_region_conf conf = {.addr = memory, .length = sizeof(memory)};
	struct rte_pmd_efa_region *region;

	TEST_ASSERT_SUCCESS(rte_pmd_efa_region_register(flow.tx_port, &conf, &region));
	TEST_ASSERT_SUCCESS(rte_pmd_efa_region_deregister(region));
	return unused;
}

TEST_CASE(pinning_a_region_delays_nothing)
{
	start();
	hold("reg_mr", pin_region);
}

static void *
start_queue(void *unused)
{
	TEST_ASSERT_SUCCESS(rte_eth_dev_rx_queue_start(flow.tx_port, 1));
	return unused;
}

TEST_CASE(starting_a_queue_delays_nothing)
{
	start();
	hold("create_qp", start_queue);
}
