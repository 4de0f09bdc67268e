/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Clean mbufs: whichever way a frame takes through Rx, it brings nothing but itself. */

#include <string.h>

#include "offloads.h"

#define BURST 32

static uint16_t a, b;

/* What an application may leave in the fields that Rx sets. */
static void
soil(struct rte_mbuf *mbuf)
{
	mbuf->packet_type = UINT32_MAX;
	mbuf->vlan_tci = UINT16_MAX;
	mbuf->vlan_tci_outer = UINT16_MAX;
	memset(&mbuf->hash, 0xff, sizeof(mbuf->hash));
}

static void
soil_in_pool(struct rte_mempool *pool __rte_unused, void *arg __rte_unused, void *mbuf,
	     unsigned int index __rte_unused)
{
	soil(mbuf);
}

/* Rx leaves these fields alone, so what the driver keeps there must not reach the pool. */
static void
assert_no_driver_data(struct rte_mempool *pool __rte_unused, void *arg __rte_unused, void *object,
		      unsigned int index __rte_unused)
{
	const struct rte_mbuf *mbuf = object;

	TEST_ASSERT_EQUAL(mbuf->tx_offload, 0);
	TEST_ASSERT_EQUAL(mbuf->timesync, 0);
}

static void
consume(struct rte_mbuf *mbuf)
{
	for (struct rte_mbuf *seg = mbuf; seg != NULL; seg = seg->next) {
		TEST_ASSERT_EQUAL(seg->packet_type, 0);
		TEST_ASSERT_EQUAL(seg->vlan_tci, 0);
		TEST_ASSERT_EQUAL(seg->vlan_tci_outer, 0);
		TEST_ASSERT_EQUAL(seg->hash.fdir.lo, 0);
		TEST_ASSERT_EQUAL(seg->hash.fdir.hi, 0);
		TEST_ASSERT_EQUAL(seg->port, b);
		assert_no_driver_data(NULL, NULL, seg, 0);
		soil(seg);
	}
	frame_consume(mbuf);
}

/* Bursts of mixed lengths, with failed sends, and a stop while frames are held and unread. */
static void
run(const char *devargs, uint16_t mtu, uint16_t data_room)
{
	struct port_conf conf = {.pool = pool_create(1023, data_room), .eth.rxmode.mtu = mtu};
	struct flow flow;

	sim_fault("reorder");
	rte_mempool_obj_iter(conf.pool, soil_in_pool, NULL);
	a = port_open(0, devargs);
	port_start(a, NULL);
	b = port_join(a, 1, devargs, &conf);
	flow = flow_between(a, b);
	for (int round = 0; round < 300; round++) {
		struct rte_mbuf *burst[BURST];
		uint16_t count = 0;

		if (round % 50 == 25)
			sim_fault("inject=13,device=0,imm=1");
		flow.next.length = round % 3 == 0 ? 64 :
				   round % 3 == 1 ? RTE_ETHER_HDR_LEN + mtu :
						    64 + random_below(mtu - 64);
		flow_send(&flow, 1 + random_below(BURST));
		if (round % 50 != 25)
			WAIT_FOR(rte_eth_tx_burst(a, 0, NULL, 0) == 0 &&
				 ((count = rte_eth_rx_burst(b, 0, burst, BURST)) != 0 ||
				  flow_send(&flow, 1) == UINT32_MAX));
		for (uint16_t i = 0; i < count; i++)
			consume(burst[i]);
	}
	TEST_ASSERT(port_xstat(b, "rx_messages") > 300);
	flow_send(&flow, BURST);
	tx_idle(a, 20);
	TEST_ASSERT_SUCCESS(rte_eth_dev_stop(b));
	TEST_ASSERT(port_xstat(b, "rx_drop_stopped_packets") != 0);
	rte_mempool_obj_iter(conf.pool, assert_no_driver_data, NULL);
}

TEST_CASE(single_frames_come_in_clean_mbufs)
{
	run("pack=0", 1500, 2048);
}

TEST_CASE(unpacked_frames_come_in_clean_mbufs)
{
	run("pack=1", 1500, 2048);
}

TEST_CASE(scattered_frames_come_in_clean_mbufs)
{
	run("", 5000, 2048);
}

TEST_CASE(joined_frames_come_in_clean_mbufs)
{
	run("", 9216, 2048);
}

TEST_CASE(joined_frames_without_order_come_in_clean_mbufs)
{
	run("order=0", 9216, 9300);
}
