/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Processes for the tests of telemetry and of secondary processes. */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rte_eal.h>

#include "traffic.h"

#define FRAMES 100

static bool
next_line(void)
{
	char line[16];

	puts("ready");
	return fgets(line, sizeof(line), stdin) != NULL;
}

/* Ports 0 and 1 have passed frames, and port 2 shares a device with port 0. A line passes more. */
TEST_CASE(helper_pair)
{
	struct rte_pmd_efa_counter *counter;
	struct flow flow;
	uint16_t a, b;

	pair_start(&a, &b, "", NULL);
	port_open(0, "");
	TEST_ASSERT_SUCCESS(rte_pmd_efa_counter_create(a, RTE_PMD_EFA_COUNTER_SOFTWARE, &counter));
	rte_pmd_efa_counter_set(counter, UINT64_C(1) << 40);
	rte_pmd_efa_counter_set_errors(counter, 3);
	flow = flow_between(a, b);
	do {
		flow_run(&flow, FRAMES);
		WAIT_FOR(port_xstat(b, "rx_q0_counter_completions") == flow.received);
	} while (next_line());
	TEST_ASSERT_SUCCESS(rte_pmd_efa_counter_destroy(counter));
}

/* Port 0 has 100 peers that never answer, 96 queues and 300 more counters at their longest. */
TEST_CASE(helper_crowd)
{
	const struct port_conf conf = {.nb_rxq = 64, .nb_txq = 32, .nb_rxd = 32, .nb_txd = 32};
	struct rte_pmd_efa_counter *counters[300];
	uint16_t port = port_open(0, "");

	port_setup(port, &conf);
	for (int i = 0; i < 100; i++) {
		char address[RTE_PMD_EFA_ADDR_SIZE];

		snprintf(address, sizeof(address), "fe80::1/%d/1", 60000 + i);
		TEST_ASSERT_SUCCESS(rte_pmd_efa_peer_add(port, address));
	}
	for (size_t i = 0; i < RTE_DIM(counters); i++) {
		TEST_ASSERT_SUCCESS(rte_pmd_efa_counter_create(port, RTE_PMD_EFA_COUNTER_SOFTWARE,
							       &counters[i]));
		rte_pmd_efa_counter_set(counters[i], UINT64_MAX - i);
		rte_pmd_efa_counter_set_errors(counters[i], UINT64_MAX);
	}
	while (next_line())
		;
	for (size_t i = 0; i < RTE_DIM(counters); i++)
		TEST_ASSERT_SUCCESS(rte_pmd_efa_counter_destroy(counters[i]));
}

/* After a first line, port 0 comes and goes. */
TEST_CASE(helper_churn)
{
	next_line();
	for (int i = 0; i < 30; i++) {
		uint16_t port = port_open(0, "");

		port_setup(port, NULL);
		rte_delay_us_sleep(2000);
		port_close(port);
	}
	puts("done");
	next_line();
}

/* The fixture would unplug the ports, which are the primary's. */
static void
leave_to_primary(void)
{
	TEST_ASSERT_SUCCESS(rte_eal_cleanup());
	exit(EXIT_SUCCESS);
}

static void
check_changes_are_refused(uint16_t port)
{
	struct rte_pmd_efa_region_conf conf = {.addr = &conf, .length = sizeof(conf)};
	struct rte_pmd_efa_rdma_completion done;
	struct rte_pmd_efa_counter *counter;
	struct rte_pmd_efa_rdma_op op = {0};
	struct rte_pmd_efa_region *region;

	TEST_ASSERT_EQUAL(rte_pmd_efa_counter_create(port, RTE_PMD_EFA_COUNTER_ANY, &counter),
			  -EPERM);
	TEST_ASSERT_EQUAL(rte_pmd_efa_peer_add(port, "127.0.0.1:1"), -EPERM);
	TEST_ASSERT_EQUAL(rte_pmd_efa_peer_list(port, NULL, 0), -EPERM);
	TEST_ASSERT_EQUAL(rte_pmd_efa_region_register(port, &conf, &region), -EPERM);
	TEST_ASSERT_EQUAL(rte_pmd_efa_rdma_queue_setup(port, 0, 32, SOCKET_ID_ANY), -EPERM);
	TEST_ASSERT_EQUAL(rte_pmd_efa_rdma_read(port, 0, &op, 1), -EPERM);
	TEST_ASSERT_EQUAL(rte_pmd_efa_rdma_poll(port, 0, &done, 1), -EPERM);
	TEST_ASSERT(rte_eth_dev_stop(port) < 0);
	TEST_ASSERT(rte_eth_dev_rx_queue_stop(port, 0) < 0);
	TEST_ASSERT(rte_eth_dev_set_mtu(port, 1400) < 0);
}

/* Beside helper_pair, which passes more frames once this is ready. */
TEST_CASE(helper_secondary)
{
	struct rte_mbuf *mbuf = rte_pktmbuf_alloc(rte_mempool_lookup("pool0"));
	struct rte_pmd_efa_counter *counter;

	TEST_ASSERT_EQUAL(rte_eal_process_type(), RTE_PROC_SECONDARY);
	TEST_ASSERT_EQUAL(port_stats(0).opackets, FRAMES);
	TEST_ASSERT(port_link_up(0) && strchr(port_address(0), '/') != NULL);
	TEST_ASSERT_SUCCESS(rte_pmd_efa_queue_counter(1, RTE_PMD_EFA_QUEUE_RX, 0, &counter));
	TEST_ASSERT_EQUAL(rte_pmd_efa_counter_read(counter), FRAMES);
	/* If it were killed in a wait, the primary could never close the port. */
	TEST_ASSERT_EQUAL(rte_pmd_efa_counter_wait(counter, 0, 0, 0), -EPERM);

	TEST_ASSERT(mbuf != NULL && rte_pktmbuf_append(mbuf, 64) != NULL);
	TEST_ASSERT_EQUAL(rte_eth_tx_prepare(0, 0, &mbuf, 1), 1);
	rte_pktmbuf_free(mbuf);
	/* Only a process that has burst on a queue has its rings. */
	TEST_ASSERT_EQUAL(rte_eth_rx_queue_count(1, 0), -ENOTSUP);
	TEST_ASSERT_EQUAL(rte_eth_rx_descriptor_status(1, 0, 0), -ENOTSUP);
	TEST_ASSERT_EQUAL(rte_eth_tx_descriptor_status(0, 0, 0), -ENOTSUP);
	check_changes_are_refused(0);

	TEST_ASSERT_SUCCESS(rte_eth_stats_reset(0));
	puts("ready");
	WAIT_FOR(rte_pmd_efa_counter_read(counter) == 2 * FRAMES);
	WAIT_FOR(port_xstat(1, "dev_rx_bytes") >= UINT64_C(2) * FRAMES * 64 &&
		 port_stats(0).opackets == FRAMES);
	TEST_ASSERT_SUCCESS(rte_eth_dev_close(0));
	leave_to_primary();
}

/* The ports start at a first line, and stop at a second. */
TEST_CASE(helper_late_start)
{
	uint16_t a = port_open(0, ""), b = port_open(1, "");
	struct flow flow = flow_between(a, b);

	port_introduce(a, b);
	next_line();
	port_start(a, NULL);
	port_start(b, NULL);
	WAIT_FOR(port_link_up(a));
	flow_run(&flow, FRAMES);
	next_line();
	TEST_ASSERT_SUCCESS(rte_eth_dev_stop(a));
	next_line();
}

/* Beside helper_late_start, with a line after each of its steps. */
TEST_CASE(helper_secondary_of_late_start)
{
	TEST_ASSERT(!port_link_up(0) && port_stats(0).opackets == 0);
	next_line();
	TEST_ASSERT(port_link_up(0) && port_xstat(1, "rx_q0_packets") == FRAMES);
	next_line();
	TEST_ASSERT(!port_link_up(0) && port_stats(0).opackets == FRAMES);
	leave_to_primary();
}

/* After a first line, port 0 is closed, though not unplugged. Port 1 stays. */
TEST_CASE(helper_closing)
{
	uint16_t a, b;

	pair_start(&a, &b, "", NULL);
	next_line();
	TEST_ASSERT_SUCCESS(rte_eth_dev_stop(a));
	TEST_ASSERT_SUCCESS(rte_eth_dev_close(a));
	next_line();
}

/* Beside helper_closing. A line says that port 0 has been closed. */
TEST_CASE(helper_secondary_of_closing)
{
	struct rte_eth_rss_conf rss = {0};
	struct rte_eth_dev_info info;

	TEST_ASSERT_SUCCESS(rte_eth_dev_info_get(0, &info));
	next_line();
	TEST_ASSERT(rte_eth_dev_info_get(0, &info) < 0);
	TEST_ASSERT(rte_eth_promiscuous_enable(0) < 0);
	TEST_ASSERT(rte_eth_allmulticast_enable(0) < 0);
	TEST_ASSERT(rte_eth_dev_rss_hash_conf_get(0, &rss) < 0);
	TEST_ASSERT_SUCCESS(rte_eth_dev_info_get(1, &info));
	leave_to_primary();
}
