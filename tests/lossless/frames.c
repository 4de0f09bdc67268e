/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Frames of awkward kinds arrive as they were meant, and their buffers are left alone. */

#include <sys/mman.h>

#include <rte_interrupts.h>
#include <rte_ip.h>
#include <rte_malloc.h>

#include "crowd.h"
#include "offloads.h"

/* A generator fills its mbufs once, and from then on sets only their lengths and flags. */
TEST_CASE(vlan_insertion_leaves_the_buffer_as_it_was)
{
	const struct port_conf conf = {.eth.txmode.offloads = RTE_ETH_TX_OFFLOAD_VLAN_INSERT,
				       .eth.rxmode.offloads = RTE_ETH_RX_OFFLOAD_VLAN_STRIP};
	static const uint16_t lengths[] = {64, 1500};
	struct rte_mbuf *mbufs[8];
	const uint16_t count = RTE_DIM(mbufs);
	struct rte_mempool *pool = pool_create(count, RTE_MBUF_DEFAULT_DATAROOM);
	uint16_t a, b;

	pair_start(&a, &b, "", &conf);
	for (unsigned int use = 0; use < 6; use++) {
		const struct frame frame = {
			.dst = port_mac(b), .src = port_mac(a), .length = lengths[use / 3]};
		uint32_t expected[RTE_ETHER_MAX_LEN / sizeof(uint32_t)];

		frame_write(expected, &frame);
		TEST_ASSERT_SUCCESS(rte_pktmbuf_alloc_bulk(pool, mbufs, count));
		for (uint16_t i = 0; i < count; i++) {
			void *bytes = rte_pktmbuf_append(mbufs[i], frame.length);

			if (use % 3 == 0)
				memcpy(bytes, expected, frame.length);
			TEST_ASSERT(memcmp(bytes, expected, frame.length) == 0,
				    "the last send has changed the buffer");
			mbufs[i]->ol_flags = RTE_MBUF_F_TX_VLAN;
			mbufs[i]->vlan_tci = 100 + use;
		}
		/* One alone, and the others in a burst that may be packed. */
		send_one(a, 0, mbufs[0]);
		send_all(a, 0, mbufs + 1, count - 1);
		for (uint16_t i = 0; i < count; i++) {
			struct rte_mbuf *mbuf = receive_one(b, 0);

			TEST_ASSERT_EQUAL(mbuf->vlan_tci, 100 + use);
			TEST_ASSERT_EQUAL(frame_consume(mbuf).length, frame.length);
		}
		wait_tx_done(a, pool);
	}
}

TEST_CASE(the_mtu_can_be_raised_under_traffic_with_default_mbufs)
{
	struct flow flow;
	uint16_t a, b;

	pair_start(&a, &b, "", NULL);
	flow = flow_between(a, b);
	flow_run(&flow, 100);
	WAIT_FOR(flow_send(&flow, 32) != 0);
	TEST_ASSERT_SUCCESS(rte_eth_dev_set_mtu(b, JUMBO_MTU));
	TEST_ASSERT_SUCCESS(rte_eth_dev_set_mtu(a, JUMBO_MTU));
	WAIT_FOR(port_peer(a, port_address(b)).max_frame_size == JUMBO_LENGTH);
	flow.next.length = JUMBO_LENGTH;
	flow_run(&flow, 600);
	TEST_ASSERT_EQUAL(port_stats(a).oerrors, 0);
}

/* 1024 segments, each a message, through rings of 64. */
TEST_CASE(a_tso_frame_larger_than_any_window_arrives)
{
	const struct port_conf conf = {
		.nb_rxd = 64, .nb_txd = 64, .eth.txmode.offloads = TX_OFFLOADS};
	struct spec spec = {.protocol = IPPROTO_TCP, .payload = MAX_PAYLOAD};
	const uint16_t mss = 64;
	uint16_t a, b;

	offload_pair(&a, &b, "pack=0", &conf);
	spec.dst = port_mac(b);
	for (int i = 0; i < 2; i++, spec.seq += spec.payload) {
		struct rte_mbuf *mbuf = tso_make(pool_default(), &spec, mss, false);

		TEST_ASSERT_EQUAL(rte_eth_tx_prepare(a, 0, &mbuf, 1), 1);
		send_one(a, 0, mbuf);
		TEST_ASSERT_EQUAL(port_stats(a).oerrors, 0);
		expect_segments(b, &spec, mss);
	}
}

/* A thread sleeps on the interrupt while another restarts the queue. */
TEST_CASE(an_enabled_rx_interrupt_outlasts_a_restart_of_its_queue)
{
	const uint16_t a = hub_start("", NULL), b = port_open(1, "");
	struct rte_epoll_event event;
	struct flow flow;

	if ((port_info(b).caps & RTE_PMD_EFA_CAP_RX_INTR) == 0)
		test_skip("no Rx interrupts");
	port_introduce(a, b);
	port_start(b, &(struct port_conf){.eth.intr_conf.rxq = 1});
	WAIT_FOR(port_link_up(a) && port_link_up(b));
	flow = flow_between(a, b);
	TEST_ASSERT_SUCCESS(
		rte_eth_dev_rx_intr_ctl_q(b, 0, RTE_EPOLL_PER_THREAD, RTE_INTR_EVENT_ADD, NULL));
	TEST_ASSERT_SUCCESS(rte_eth_dev_rx_intr_enable(b, 0));
	TEST_ASSERT_SUCCESS(rte_eth_dev_rx_queue_stop(b, 0));
	TEST_ASSERT_SUCCESS(rte_eth_dev_rx_queue_start(b, 0));
	WAIT_FOR(port_link_up(a));
	WAIT_FOR(flow_send(&flow, 1) == 1);
	WAIT_FOR(rte_epoll_wait(RTE_EPOLL_PER_THREAD, &event, 1, 10) == 1);
	flow_run(&flow, 0);
}

#define SLOT_SIZE 16384
static const uint16_t slot_lengths[] = {64, 1500, JUMBO_LENGTH};

/* Offers the frame of the next slot. */
static bool
offer_slot(uint16_t port, uint8_t *slots, unsigned int *sent)
{
	const unsigned int slot = *sent % RTE_DIM(slot_lengths);
	struct rte_mbuf *mbuf = mbuf_external(pool_default(), slots + (size_t)slot * SLOT_SIZE,
					      SLOT_SIZE, slot_lengths[slot]);

	if (rte_eth_tx_burst(port, 0, &mbuf, 1) == 0) {
		rte_pktmbuf_free(mbuf);
		return false;
	}
	++*sent;
	return true;
}

/* The frames lie where only the device can read, as in a GPU. A read by the CPU is a SIGSEGV. */
TEST_CASE(without_packs_back_pressure_makes_the_cpu_read_no_frame)
{
	const struct port_conf conf = {.nb_rxd = 64, .nb_txd = 64, .eth.rxmode.mtu = JUMBO_MTU};
	/* Whole pages of any size, within one of the pieces in which the heap is pinned. */
	const size_t size = 1 << 16;
	uint8_t *slots = rte_malloc(NULL, size, size);
	unsigned int sent = 0, received = 0;
	uint16_t a, b;

	TEST_ASSERT(slots != NULL);
	pair_start(&a, &b, "pack=0", &conf);
	for (size_t i = 0; i < RTE_DIM(slot_lengths); i++) {
		frame_write(slots + i * SLOT_SIZE,
			    &(struct frame){.dst = port_mac(b), .length = slot_lengths[i]});
		/* Pinning needs pages that can be read. */
		WAIT_FOR(offer_slot(a, slots, &sent));
	}
	TEST_ASSERT_SUCCESS(mprotect(slots, size, PROT_NONE));
	for (int round = 0; round < 3; round++) {
		for (int refused = 0; refused < 20;)
			if (!offer_slot(a, slots, &sent))
				refused++, usleep(1000);
		for (; received < sent; received++)
			TEST_ASSERT_EQUAL(frame_consume(receive_one(b, 0)).length,
					  slot_lengths[received % RTE_DIM(slot_lengths)]);
	}
	TEST_ASSERT_EQUAL(port_xstat(a, "tx_copied_packets"), 0);
	port_close(a);
	TEST_ASSERT_SUCCESS(mprotect(slots, size, PROT_READ | PROT_WRITE));
	rte_free(slots);
}

#define NB_QUEUES 4

/* The sender hashes a frame with all its tags, and the receiver may have stripped one. */
TEST_CASE(the_hash_names_the_queue_that_a_stripped_frame_came_to)
{
	struct port_conf conf = steered_conf(NB_QUEUES, 64);
	const uint16_t a = hub_start("", NULL);
	uint16_t b, queue;

	conf.eth.rxmode.offloads = RTE_ETH_RX_OFFLOAD_VLAN_STRIP;
	b = spoke_start(a, 1, "", &conf);
	for (unsigned int i = 0; i < 5 * NB_QUEUES; i++) {
		const struct flow flow = flow_to_queue(a, b, i % NB_QUEUES);
		const unsigned int nb_tags = i / NB_QUEUES;
		struct rte_mbuf *mbuf = flow_make(&flow);

		for (unsigned int tag = 0; tag < nb_tags; tag++) {
			mbuf->vlan_tci = 1 + tag;
			TEST_ASSERT_SUCCESS(rte_vlan_insert(&mbuf));
		}
		send_one(a, 0, mbuf);
		mbuf = receive_any(b, &queue);
		if ((mbuf->ol_flags & RTE_MBUF_F_RX_RSS_HASH) != 0)
			TEST_ASSERT(mbuf->hash.rss % NB_QUEUES == queue,
				    "with %u tags, hash %u came to queue %u", nb_tags,
				    mbuf->hash.rss, queue);
		else
			TEST_ASSERT(nb_tags > 2, "no hash behind %u tags", nb_tags);
		rte_pktmbuf_free(mbuf);
	}
}
