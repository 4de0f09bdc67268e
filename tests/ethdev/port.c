/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The life cycle of a port, and its link. */

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rte_dev.h>

#include "traffic.h"

TEST_CASE(port_describes_itself)
{
	uint16_t port = port_open(0, "");
	struct rte_eth_dev_info info = dev_info(port);
	struct rte_pmd_efa_info efa = port_info(port);

	TEST_ASSERT(strcmp(info.driver_name, "net_efa") == 0, "%s", info.driver_name);
	TEST_ASSERT(strcmp(efa.ibdev, device_name(0)) == 0, "%s", efa.ibdev);
	/* A frame in two halves takes two buffers a request. */
	TEST_ASSERT_EQUAL(info.max_mtu, info.rx_desc_lim.nb_seg_max > 1 ?
						9216 :
						efa.max_frame_size - RTE_ETHER_HDR_LEN);
	TEST_ASSERT_EQUAL(info.max_rx_pktlen, info.max_mtu + RTE_ETHER_HDR_LEN);
	TEST_ASSERT(efa.max_frame_size < 9000, "%u is no message's size", efa.max_frame_size);
	TEST_ASSERT(info.min_mtu + RTE_ETHER_HDR_LEN >= RTE_ETHER_MIN_LEN);
	TEST_ASSERT(info.default_rxportconf.ring_size != 0);
	TEST_ASSERT(info.default_txportconf.ring_size != 0);
	TEST_ASSERT(!port_link_up(port));
}

TEST_CASE(ports_of_one_device_differ_and_talk)
{
	uint16_t a = port_open(0, ""), b;
	struct flow flow;

	port_start(a, NULL);
	b = port_join(a, 0, "", NULL);
	flow = flow_between(a, b);
	TEST_ASSERT(rte_is_valid_assigned_ether_addr(&flow.next.src));
	TEST_ASSERT(!rte_is_same_ether_addr(&flow.next.src, &flow.next.dst));
	TEST_ASSERT(strcmp(port_address(a), port_address(b)) != 0);
	flow_run(&flow, 100);
}

TEST_CASE(link_is_up_while_a_peer_can_receive)
{
	const struct port_conf conf = {.eth.intr_conf.lsc = 1};
	uint16_t a = port_open(0, ""), b = port_open(1, "");
	static unsigned int events;

	TEST_ASSERT_SUCCESS(
		rte_eth_dev_callback_register(a, RTE_ETH_EVENT_INTR_LSC, count_event, &events));
	port_start(a, &conf);
	port_introduce(a, b);
	TEST_ASSERT(!port_link_up(a));
	TEST_ASSERT_EQUAL(events_seen(&events), 0);

	port_start(b, NULL);
	WAIT_FOR(events_seen(&events) == 1);
	TEST_ASSERT(port_link_up(a));
	TEST_ASSERT_SUCCESS(rte_eth_dev_stop(b));
	WAIT_FOR(events_seen(&events) == 2);
	TEST_ASSERT(!port_link_up(a));
	TEST_ASSERT(!port_link_up(b));
	TEST_ASSERT_SUCCESS(rte_eth_dev_start(b));
	WAIT_FOR(events_seen(&events) == 3);
	port_close(b);
	WAIT_FOR(events_seen(&events) == 4);
	TEST_ASSERT(!port_link_up(a));
}

TEST_CASE(link_speed_comes_from_the_device)
{
	static const unsigned int gbps[] = {100, 200};
	struct rte_eth_link link;
	uint16_t ports[2];

	for (unsigned int i = 0; i < 2; i++)
		sim_fault("link-speed=%u,device=%u", gbps[i], i);
	pair_start(&ports[0], &ports[1], "", NULL);
	for (unsigned int i = 0; i < 2; i++) {
		TEST_ASSERT_SUCCESS(rte_eth_link_get(ports[i], &link));
		TEST_ASSERT_EQUAL(link.link_speed, gbps[i] * 1000);
		TEST_ASSERT_EQUAL(link.link_duplex, RTE_ETH_LINK_FULL_DUPLEX);
		TEST_ASSERT(dev_info(ports[i]).speed_capa &
			    rte_eth_speed_bitflag(link.link_speed, RTE_ETH_LINK_FULL_DUPLEX));
	}
}

TEST_CASE(stop_and_start_under_traffic)
{
	uint16_t ports[2];

	pair_start(&ports[0], &ports[1], "", NULL);
	for (unsigned int round = 0; round < 10; round++) {
		struct flow there = flow_between(ports[0], ports[1]);
		struct flow back = flow_between(ports[1], ports[0]);

		flow_run(&there, 100);
		flow_run(&back, 100);
		for (unsigned int i = 0; i < round; i++) {
			flow_send(&there, 32);
			flow_send(&back, 32);
		}
		TEST_ASSERT_SUCCESS(rte_eth_dev_stop(ports[round % 2]));
		TEST_ASSERT_SUCCESS(rte_eth_dev_stop(ports[1 - round % 2]));
		TEST_ASSERT(rte_mempool_full(pool_default()));
		TEST_ASSERT_SUCCESS(rte_eth_dev_start(ports[0]));
		TEST_ASSERT_SUCCESS(rte_eth_dev_start(ports[1]));
		WAIT_FOR(port_link_up(ports[0]) && port_link_up(ports[1]));
	}
}

TEST_CASE(close_under_traffic_leaves_nothing)
{
	struct flow there, back;
	uint16_t a, b;

	pair_start(&a, &b, "", NULL);
	there = flow_between(a, b);
	back = flow_between(b, a);
	flow_run(&there, 1000);
	flow_fill(&there, 256);
	flow_fill(&back, 256);
	TEST_ASSERT(sim_objects(0, "qp") > 0 && sim_objects(1, "mr") > 0);
	port_close(a);
	flow_send(&back, 32);
	port_close(b);
	TEST_ASSERT(rte_mempool_full(pool_default()));
	TEST_ASSERT_EQUAL(sim_objects(0, "total"), 0);
	TEST_ASSERT_EQUAL(sim_objects(1, "total"), 0);
}

TEST_CASE(stop_counts_what_was_left)
{
	struct flow flow;
	uint16_t a, b;

	pair_start(&a, &b, "", NULL);
	flow = flow_between(a, b);
	flow_fill(&flow, 256);
	TEST_ASSERT_SUCCESS(rte_eth_dev_stop(a));
	TEST_ASSERT_SUCCESS(rte_eth_dev_stop(b));
	TEST_ASSERT(port_xstat(a, "tx_drop_stopped_packets") > 0);
	TEST_ASSERT(port_xstat(b, "rx_drop_stopped_packets") > 0);
	TEST_ASSERT_EQUAL(port_stats(a).oerrors + port_xstat(b, "rx_drop_stopped_packets"),
			  flow.next.seq);
}

TEST_CASE(unplug_a_running_port_and_plug_another)
{
	uint16_t hub = port_open(0, "");

	port_start(hub, NULL);
	for (int round = 0; round < 3; round++) {
		uint16_t port = port_join(hub, 1, "", NULL);
		struct flow there = flow_between(hub, port), back = flow_between(port, hub);

		flow_run(&there, 100);
		flow_run(&back, 100);
		flow_send(&there, 32);
		TEST_ASSERT_SUCCESS(rte_dev_remove(dev_info(port).device));
		TEST_ASSERT(!rte_eth_dev_is_valid_port(port));
		WAIT_FOR(!port_link_up(hub));
	}
}

TEST_CASE(reset_keeps_the_peers)
{
	struct flow there, back;
	uint16_t a, b;

	pair_start(&a, &b, "", NULL);
	there = flow_between(a, b);
	flow_run(&there, 100);
	TEST_ASSERT_SUCCESS(rte_eth_dev_reset(a));
	WAIT_FOR(!port_link_up(b));

	port_start(a, &(struct port_conf){.nb_rxq = 2});
	WAIT_FOR(port_link_up(a) && port_link_up(b));
	back = flow_between(b, a);
	TEST_ASSERT(rte_is_same_ether_addr(&back.next.dst, &there.next.src));
	flow_run(&there, 100);
	flow_run(&back, 100);
}

static void
check_removal(const char *fault)
{
	const struct port_conf conf = {.eth.intr_conf.rmv = 1};
	static unsigned int events;
	struct flow flow;
	uint16_t a, b;

	pair_start(&a, &b, "peer_timeout_ms=1000", &conf);
	TEST_ASSERT_SUCCESS(
		rte_eth_dev_callback_register(a, RTE_ETH_EVENT_INTR_RMV, count_event, &events));
	flow = flow_between(a, b);
	flow_run(&flow, 100);
	TEST_ASSERT(!rte_eth_dev_is_removed(a));

	sim_fault("%s", fault);
	WAIT_FOR(events_seen(&events) != 0);
	TEST_ASSERT(rte_eth_dev_is_removed(a));
	TEST_ASSERT(!rte_eth_dev_is_removed(b));
	flow_send(&flow, 32);
	port_close(a);
	TEST_ASSERT_EQUAL(events_seen(&events), 1);
	WAIT_FOR(!port_link_up(b));
}

TEST_CASE(unbinding_the_kernel_driver_raises_a_removal_event)
{
	check_removal("unplug=0");
}

TEST_CASE(surprise_removal_raises_a_removal_event)
{
	check_removal("unplug=0,surprise");
}

/* As "rdma dev set NAME name NEW" does. The event of a failed queue pair proves a check. */
TEST_CASE(renaming_the_device_is_no_removal)
{
	char before[PATH_MAX], after[PATH_MAX];
	static unsigned int resets;
	uint16_t port = port_open(0, "");

	sim_objects(0, "qp");
	snprintf(before, sizeof(before), "%s/class/infiniband/efa_0", getenv("SYSFS_PATH"));
	snprintf(after, sizeof(after), "%s/class/infiniband/renamed", getenv("SYSFS_PATH"));
	TEST_ASSERT_SUCCESS(rename(before, after));
	TEST_ASSERT_SUCCESS(rte_eth_dev_callback_register(port, RTE_ETH_EVENT_INTR_RESET,
							  count_event, &resets));
	sim_fault("qp-error=0");
	WAIT_FOR(events_seen(&resets) != 0 || rte_eth_dev_is_removed(port));
	TEST_ASSERT(!rte_eth_dev_is_removed(port));
	TEST_ASSERT_SUCCESS(rename(after, before));
}

TEST_CASE(basic_statistics_equal_the_traffic)
{
	struct flow flow;
	uint16_t a, b;

	pair_start(&a, &b, "", NULL);
	flow = flow_between(a, b);
	flow.next.length = 100;
	for (int round = 0; round < 2; round++) {
		struct rte_eth_stats tx, rx;

		flow_run(&flow, 1000);
		tx = port_stats(a);
		rx = port_stats(b);
		TEST_ASSERT_EQUAL(tx.opackets, 1000);
		TEST_ASSERT_EQUAL(tx.obytes, 100000);
		TEST_ASSERT_EQUAL(rx.ipackets, 1000);
		TEST_ASSERT_EQUAL(rx.ibytes, 100000);
		TEST_ASSERT_EQUAL(tx.ipackets + tx.oerrors + rx.opackets, 0);
		TEST_ASSERT_EQUAL(rx.ierrors + rx.imissed + rx.rx_nombuf, 0);
		TEST_ASSERT_SUCCESS(rte_eth_stats_reset(a));
		TEST_ASSERT_SUCCESS(rte_eth_stats_reset(b));
	}
}
