/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The port's own statistics. */

#include <stdio.h>
#include <string.h>

#include "snapshot.h"

#define TELEMETRY_LIMIT 256

static struct snapshot before, after;
static uint16_t a, b;

/* Failures show when the sends are reaped. */
static uint64_t
tx_xstat(uint16_t port, const char *name)
{
	TEST_ASSERT(rte_eth_tx_done_cleanup(port, 0, 0) >= 0);
	return port_xstat(port, name);
}

TEST_CASE(port_counts_every_queue)
{
	const struct port_conf conf = {.nb_rxq = 20, .nb_txq = 20, .nb_rxd = 64, .nb_txd = 64};
	uint64_t packets = 0, bytes = 0;
	char name[RTE_ETH_XSTATS_NAME_SIZE];

	pair_start(&a, &b, "", &conf);
	for (uint16_t queue = 0; queue < conf.nb_txq; queue++) {
		struct flow flow = flow_between(a, b);

		flow.tx_queue = flow.rx_queue = queue;
		flow.next.length = 100 + queue;
		flow_run(&flow, 1 + queue);
		packets += 1 + queue;
		bytes += (1 + queue) * (100 + queue);
	}
	TEST_ASSERT_EQUAL(port_stats(a).opackets, packets);
	TEST_ASSERT_EQUAL(port_stats(a).obytes, bytes);
	TEST_ASSERT_EQUAL(port_stats(b).ipackets, packets);
	TEST_ASSERT_EQUAL(port_stats(b).ibytes, bytes);
	TEST_ASSERT_EQUAL(port_stats(a).ipackets + port_stats(a).oerrors, 0);
	TEST_ASSERT_EQUAL(port_stats(b).ierrors + port_stats(b).imissed, 0);
#ifdef RTE_ETHDEV_QUEUE_STAT_CNTRS
	TEST_ASSERT_EQUAL(port_stats(a).q_opackets[15], 16);
	TEST_ASSERT_EQUAL(port_stats(a).q_obytes[1], 2 * 101);
	TEST_ASSERT_EQUAL(port_stats(b).q_ipackets[2], 3);
	TEST_ASSERT_EQUAL(port_stats(b).q_ibytes[0], 100);
#endif
	for (int receiver = 0; receiver < 2; receiver++) {
		snapshot_take(&after, receiver ? b : a);
		for (unsigned int queue = 0; queue < conf.nb_txq; queue++) {
			snprintf(name, sizeof(name), "%cx_q%u_packets", receiver ? 'r' : 't',
				 queue);
			TEST_ASSERT_EQUAL(snapshot_get(&after, name), 1 + queue);
			snprintf(name, sizeof(name), "%cx_q%u_bytes", receiver ? 'r' : 't', queue);
			TEST_ASSERT_EQUAL(snapshot_get(&after, name), (1 + queue) * (100 + queue));
		}
	}

	/* The counts outlive their queues. */
	TEST_ASSERT_SUCCESS(rte_eth_dev_stop(b));
	port_start(b, NULL);
	TEST_ASSERT_EQUAL(port_stats(b).ipackets, packets);
	TEST_ASSERT_EQUAL(snapshot_sum(snapshot_take(&after, b), "rx_q*_packets"), packets);
}

static void
check_ids_kept(uint16_t port)
{
	snapshot_take(&after, port);
	TEST_ASSERT(after.count >= before.count);
	for (int id = 0; id < after.count; id++) {
		const char *name = after.names[id].name;

		TEST_ASSERT(snapshot_find(&after, name) == id, "%s is there twice", name);
		TEST_ASSERT(name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_")] == '\0');
		TEST_ASSERT(id >= before.count || strcmp(name, before.names[id].name) == 0,
			    "%s has taken the id of %s", name, before.names[id].name);
	}
	before = after;
}

TEST_CASE(port_ids_never_change)
{
	struct port_conf conf = {.nb_rxq = 2, .nb_txq = 3, .nb_rxd = 32, .nb_txd = 32};
	struct rte_eth_dev_info info;
	uint16_t port = port_open(0, "");

	check_ids_kept(port);
	port_start(port, &conf);
	check_ids_kept(port);
	if ((port_info(port).caps & RTE_PMD_EFA_CAP_RDMA_READ) != 0) {
		TEST_ASSERT_SUCCESS(rte_pmd_efa_rdma_queue_setup(port, 5, 32, SOCKET_ID_ANY));
		check_ids_kept(port);
		TEST_ASSERT_EQUAL(snapshot_count(&after, "rdma_q5_*"), 6);
		TEST_ASSERT_SUCCESS(rte_pmd_efa_rdma_queue_release(port, 5));
	}

	TEST_ASSERT_SUCCESS(rte_eth_dev_stop(port));
	TEST_ASSERT_SUCCESS(rte_eth_dev_info_get(port, &info));
	conf.nb_rxq = info.max_rx_queues;
	conf.nb_txq = info.max_tx_queues;
	port_setup(port, &conf);
	check_ids_kept(port);
	TEST_ASSERT_EQUAL(snapshot_count(&after, "rx_q*_packets"), info.max_rx_queues);
	TEST_ASSERT_EQUAL(snapshot_count(&after, "tx_q[0-9]*_packets"), info.max_tx_queues);
	/* Only later queues lie beyond what telemetry shows. */
	TEST_ASSERT(after.count > TELEMETRY_LIMIT);
	TEST_ASSERT(snapshot_find(&after, "tx_q3_counter_errors") < TELEMETRY_LIMIT);
	for (int id = TELEMETRY_LIMIT; id < after.count; id++)
		TEST_ASSERT(strncmp(after.names[id].name + 1, "x_q", 3) == 0);

	port_setup(port, NULL);
	check_ids_kept(port);
}

TEST_CASE(port_short_array_gives_the_count)
{
	uint16_t port = port_open(0, "");
	int count = snapshot_take(&before, port)->count;

	TEST_ASSERT_EQUAL(rte_eth_xstats_get(port, NULL, 0), count);
	TEST_ASSERT_EQUAL(rte_eth_xstats_get_names(port, NULL, 0), count);
	for (int size = 1; size < count; size += 20) {
		after.values[size].value = 12345;
		TEST_ASSERT_EQUAL(rte_eth_xstats_get(port, after.values, size), count);
		TEST_ASSERT_EQUAL(after.values[size].value, 12345);
		TEST_ASSERT_EQUAL(rte_eth_xstats_get_names(port, after.names, size), count);
		TEST_ASSERT_EQUAL(after.names[size].name[0], '\0');
	}
}

TEST_CASE(port_reset)
{
	struct rte_pmd_efa_counter *counter;
	struct flow flow;

	pair_start(&a, &b, "pack=0", NULL);
	TEST_ASSERT_SUCCESS(rte_pmd_efa_queue_counter(b, RTE_PMD_EFA_QUEUE_RX, 0, &counter));
	flow = flow_between(a, b);
	flow_run(&flow, 1000);
	send_frame(a, 0, (struct frame){.dst = port_mac(b), .length = 2000});
	TEST_ASSERT_EQUAL(port_stats(a).oerrors, 1);

	TEST_ASSERT_SUCCESS(rte_eth_stats_reset(a));
	TEST_ASSERT_EQUAL(snapshot_sum(snapshot_take(&after, a), "tx_*_packets"), 0);
	TEST_ASSERT_EQUAL(port_stats(a).obytes + port_stats(a).oerrors, 0);
	TEST_ASSERT_EQUAL(snapshot_get(&after, "peer_up_events"), 1);
	TEST_ASSERT_EQUAL(port_stats(b).ipackets, 1000);

	/* A sender that had not yet heard of the counter has sent a note, which a burst takes off.
	 */
	WAIT_FOR(flow_receive(&flow) == 0 && rte_pmd_efa_counter_read(counter) == 1000 &&
		 port_xstat(b, "dev_rx_pkts") >= 1000);
	TEST_ASSERT_SUCCESS(rte_eth_xstats_reset(b));
	snapshot_take(&after, b);
	TEST_ASSERT_EQUAL(snapshot_sum(&after, "[rt]x_*") + snapshot_sum(&after, "peer_*"), 0);
	TEST_ASSERT(snapshot_get(&after, "dev_rx_pkts") < 1000);
	TEST_ASSERT_EQUAL(rte_pmd_efa_counter_read(counter), 1000);

	flow_run(&flow, 7);
	TEST_ASSERT_EQUAL(port_stats(a).opackets, 7);
	TEST_ASSERT_EQUAL(port_stats(b).ibytes, 7 * 64);
	WAIT_FOR(port_xstat(b, "rx_q0_counter_completions") == 7);

	/* Neither setting the counter back nor replacing it takes the xstat below zero. */
	rte_pmd_efa_counter_set(counter, 3);
	TEST_ASSERT_EQUAL(port_xstat(b, "rx_q0_counter_completions"), 3);
	TEST_ASSERT_SUCCESS(rte_eth_xstats_reset(b));
	TEST_ASSERT_SUCCESS(rte_eth_dev_stop(b));
	port_start(b, NULL);
	WAIT_FOR(port_link_up(a));
	flow_run(&flow, 5);
	WAIT_FOR(port_xstat(b, "rx_q0_counter_completions") == 5);
}

TEST_CASE(port_every_tx_drop_has_a_reason)
{
	const struct rte_ether_addr gone = {{2, 0, 0, 0, 0, 0xb}};

	a = port_open(0, "");
	port_start(a, NULL);
	send_frame(a, 0, (struct frame){.dst = gone});
	TEST_ASSERT_EQUAL(port_xstat(a, "tx_drop_no_peer_packets"), 1);

	b = port_open(1, "mac=02:00:00:00:00:0b");
	port_introduce(a, b);
	port_start(b, NULL);
	WAIT_FOR(port_link_up(a));
	send_frame(a, 0, (struct frame){.dst = gone, .length = 2000});
	TEST_ASSERT_EQUAL(port_xstat(a, "tx_drop_too_long_packets"), 1);
	send_one(a, 0, mbuf_from_bytes(pool_default(), &gone, sizeof(gone)));
	TEST_ASSERT_EQUAL(port_xstat(a, "tx_drop_malformed_packets"), 1);

	TEST_ASSERT_SUCCESS(rte_eth_dev_rx_queue_stop(b, 0));
	WAIT_FOR(!port_link_up(a));
	send_frame(a, 0, (struct frame){.dst = gone});
	TEST_ASSERT_EQUAL(port_xstat(a, "tx_drop_queue_stopped_packets"), 1);

	port_close(b);
	WAIT_FOR(port_count_peers(a, RTE_PMD_EFA_PEER_UP) == 0);
	send_frame(a, 0, (struct frame){.dst = gone});
	TEST_ASSERT_EQUAL(port_xstat(a, "tx_drop_peer_departed_packets"), 1);

	TEST_ASSERT_EQUAL(snapshot_sum(snapshot_take(&after, a), "tx_drop_*"), 5);
	TEST_ASSERT_EQUAL(snapshot_get(&after, "tx_q0_errors"), 5);
	TEST_ASSERT_EQUAL(snapshot_get(&after, "peer_down_events"), 1);
	TEST_ASSERT_EQUAL(port_stats(a).oerrors, 5);
	TEST_ASSERT_EQUAL(port_stats(a).opackets, 0);
}

TEST_CASE(port_rx_drops)
{
	const struct rte_ether_addr other = {{2, 0, 0, 0, 0, 0xc}};
	struct rte_mbuf *mbuf;

	pair_start(&a, &b, "", NULL);
	TEST_ASSERT_SUCCESS(rte_eth_promiscuous_disable(b));
	send_frame(a, 0, (struct frame){.dst = other});
	WAIT_FOR(rte_eth_rx_burst(b, 0, &mbuf, 1) == 0 &&
		 port_xstat(b, "rx_drop_filtered_packets") == 1);
	for (int i = 0; i < 3; i++)
		send_frame(a, 0, (struct frame){.dst = port_mac(b)});
	WAIT_FOR(tx_xstat(a, "tx_q0_counter_completions") == 4);
	TEST_ASSERT_SUCCESS(rte_eth_dev_stop(b));
	TEST_ASSERT_EQUAL(port_xstat(b, "rx_drop_stopped_packets"), 3);
	TEST_ASSERT_EQUAL(port_stats(b).imissed, 3);
	TEST_ASSERT_EQUAL(port_stats(b).ierrors + port_stats(b).ipackets, 0);
}

TEST_CASE(port_empty_pool_is_counted)
{
	struct rte_mempool *pool = pool_create(80, RTE_MBUF_DEFAULT_DATAROOM);
	struct rte_mbuf *held[80];

	a = port_open(0, "");
	b = port_open(1, "");
	port_introduce(a, b);
	port_start(a, NULL);
	port_start(b, &(struct port_conf){.nb_rxd = 64, .pool = pool});
	WAIT_FOR(port_link_up(a));
	for (size_t count = 0; count < RTE_DIM(held); count++) {
		send_frame(a, 0, (struct frame){.dst = port_mac(b)});
		held[count] = receive_one(b, 0);
		if (port_stats(b).rx_nombuf == 0)
			continue;
		rte_pktmbuf_free_bulk(held, count + 1);
		TEST_ASSERT_SUCCESS(rte_eth_xstats_reset(b));
		TEST_ASSERT_EQUAL(port_stats(b).rx_nombuf, 0);
		return;
	}
	TEST_ASSERT(false, "the pool is empty, and rx_nombuf is zero");
}

/* The device fails a frame of 1234 bytes for each argument, which names its xstat. */
TEST_CASE(fault_send_statuses)
{
	uint64_t count = 0;

	pair_start(&a, &b, "", NULL);
	for (char **name = test_args; *name != NULL; name++) {
		send_frame(a, 0, (struct frame){.dst = port_mac(b), .length = 1234});
		count++;
		WAIT_FOR(tx_xstat(a, *name) == 1);
		WAIT_FOR(tx_xstat(a, "tx_errors") + port_xstat(b, "rx_good_packets") +
				 (uint64_t)rte_eth_rx_queue_count(b, 0) ==
			 count);
	}
	TEST_ASSERT(count > 0);
	TEST_ASSERT_EQUAL(port_stats(a).opackets, count);
}
