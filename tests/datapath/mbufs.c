/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Mbufs of every kind, and the memory behind them. */

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <rte_dev.h>
#include <rte_errno.h>
#include <rte_malloc.h>
#include <rte_memzone.h>

#include "faults.h"

#define AREA_SIZE (2u << 20)

static uint64_t
copied(uint16_t port)
{
	return port_xstat(port, "tx_copied_packets");
}

static void
assert_delivered(uint16_t from, uint16_t to, struct rte_mbuf *mbuf, uint32_t seq)
{
	uint32_t length = rte_pktmbuf_pkt_len(mbuf);
	struct frame frame;

	send_one(from, 0, mbuf);
	frame = frame_consume(receive_one(to, 0));
	TEST_ASSERT_EQUAL(frame.seq, seq);
	TEST_ASSERT_EQUAL(frame.length, length);
}

/* A frame in segments of these lengths, which come from the two pools in turn. */
static struct rte_mbuf *
chain_of(struct rte_mempool *const pools[2], const uint16_t *lengths, size_t count, uint32_t seq)
{
	struct frame frame = {.seq = seq};
	uint32_t words[512], offset = 0;
	struct rte_mbuf *head = NULL;

	for (size_t i = 0; i < count; i++)
		frame.length += lengths[i];
	frame_write(words, &frame);
	for (size_t i = 0; i < count; offset += lengths[i++]) {
		struct rte_mbuf *part =
			mbuf_from_bytes(pools[i % 2], (uint8_t *)words + offset, lengths[i]);

		if (head == NULL)
			head = part;
		else
			TEST_ASSERT_SUCCESS(rte_pktmbuf_chain(head, part));
	}
	return head;
}

TEST_CASE(chains_are_copied_only_beyond_the_segment_limit)
{
	static const struct {
		uint16_t count, lengths[6], copies;
	} chains[] = {
		{2, {14, 50}, 0}, {2, {1000, 500}, 0},	{2, {64, 0}, 0},
		{2, {0, 64}, 0},  {3, {20, 20, 24}, 1}, {6, {1, 0, 2, 700, 0, 1}, 1},
	};
	struct rte_mempool *const pools[2] = {pool_create(127, 2048), pool_create(127, 2048)};
	const struct port_conf conf = {.eth.txmode.offloads = RTE_ETH_TX_OFFLOAD_MULTI_SEGS};
	uint16_t a, b, many[200];

	pair_start(&a, &b, "", &conf);
	for (uint32_t i = 0; i < RTE_DIM(chains); i++) {
		uint64_t before = copied(a);

		assert_delivered(a, b, chain_of(pools, chains[i].lengths, chains[i].count, i), i);
		TEST_ASSERT(copied(a) - before == chains[i].copies, "chain %u", i);
	}
	for (size_t i = 0; i < RTE_DIM(many); i++)
		many[i] = 7;
	assert_delivered(a, b, chain_of(pools, many, RTE_DIM(many), 99), 99);
	wait_tx_done(a, pools[0]);
	wait_tx_done(a, pools[1]);
}

/* Headers and payloads go in place in one loop, which must stop at each that is not whole. */
TEST_CASE(a_broken_chain_among_good_ones_is_dropped_alone)
{
	struct rte_mempool *const pools[2] = {pool_create(127, 2048), pool_create(127, 2048)};
	const struct port_conf conf = {.eth.txmode.offloads = RTE_ETH_TX_OFFLOAD_MULTI_SEGS};
	struct rte_mbuf *burst[12];
	uint16_t a, b;

	pair_start(&a, &b, "", &conf);
	for (uint32_t i = 0; i < RTE_DIM(burst); i++)
		burst[i] = chain_of(pools, (const uint16_t[]){54, 1000, 9}, i == 7 ? 3 : 2, i);
	burst[3]->pkt_len++;
	burst[7]->nb_segs = 2;
	burst[7]->pkt_len -= 9;
	TEST_ASSERT_EQUAL(rte_eth_tx_burst(a, 0, burst, RTE_DIM(burst)), RTE_DIM(burst));
	for (uint32_t i = 0; i < RTE_DIM(burst); i++)
		if (i != 3 && i != 7)
			TEST_ASSERT_EQUAL(frame_consume(receive_one(b, 0)).seq, i);
	TEST_ASSERT_EQUAL(port_xstat(a, "tx_drop_malformed_packets"), 2);
	TEST_ASSERT_EQUAL(copied(a), 0);
	wait_tx_done(a, pools[0]);
	wait_tx_done(a, pools[1]);
}

TEST_CASE(a_stream_of_long_chains_loses_nothing)
{
	const struct port_conf conf = {.eth.txmode.offloads = RTE_ETH_TX_OFFLOAD_MULTI_SEGS};
	struct flow flow;
	uint16_t a, b;

	pair_start(&a, &b, "", &conf);
	flow = flow_between(a, b);
	flow.pool = pool_create(4095, 128);
	flow.next.length = 600;
	flow_fill(&flow, 128);
	flow_run(&flow, 3000);
	TEST_ASSERT(copied(a) != 0);
}

TEST_CASE(a_header_split_over_segments_still_finds_its_peer)
{
	const struct port_conf conf = {.eth.txmode.offloads = RTE_ETH_TX_OFFLOAD_MULTI_SEGS};
	struct rte_mbuf *head;
	uint32_t words[16];
	uint16_t a, b;

	pair_start(&a, &b, "", &conf);
	port_join(a, 1, "", NULL);
	frame_write(words, &(struct frame){.dst = port_mac(b), .seq = 5});
	head = mbuf_from_bytes(pool_default(), words, 3);
	TEST_ASSERT_SUCCESS(
		rte_pktmbuf_chain(head, mbuf_from_bytes(pool_default(), (uint8_t *)words + 3, 61)));
	assert_delivered(a, b, head, 5);
	TEST_ASSERT_EQUAL(port_xstat(a, "tx_flooded_packets"), 0);
}

TEST_CASE(scattered_rx_uses_as_many_segments_as_needed)
{
	const uint32_t room = 2048, longest = 3 * room - RTE_VLAN_HLEN;
	const struct port_conf conf = {.eth.rxmode = {.mtu = longest - RTE_ETHER_HDR_LEN,
						      .offloads = RTE_ETH_RX_OFFLOAD_SCATTER}};
	const uint32_t lengths[] = {64,	      room - 1, room,	      room + 1, room + 4,
				    room + 5, 2 * room, 2 * room + 1, longest};
	struct flow flow;
	uint16_t a, b;

	pair_start(&a, &b, "", &conf);
	flow = flow_between(a, b);
	flow.pool = pool_create(1023, longest);
	for (size_t i = 0; i < RTE_DIM(lengths); i++) {
		struct rte_mbuf *mbuf;

		send_one(a, 0, frame_make(flow.pool, &(struct frame){.length = lengths[i]}));
		mbuf = receive_one(b, 0);
		TEST_ASSERT(mbuf->nb_segs <= (lengths[i] + room - 1) / room, "%u", mbuf->nb_segs);
		TEST_ASSERT_EQUAL(frame_consume(mbuf).length, lengths[i]);
		flow.next.length = lengths[i];
		flow_run(&flow, 300);
	}
}

TEST_CASE(an_mtu_that_the_pool_cannot_serve_is_refused_with_what_it_needs)
{
	const struct port_conf conf = {.nb_rxd = 32, .pool = pool_create(32 + 4, 1600)};
	const uint16_t a = hub_start("", NULL), b = port_join(a, 1, "", &conf);

	TEST_ASSERT_EQUAL(rte_eth_dev_set_mtu(b, 8000), -EINVAL);
	TEST_ASSERT_EQUAL(log_count("needs 5 more than the ring"), 1);
	TEST_ASSERT_SUCCESS(rte_eth_dev_set_mtu(b, 7900));
	WAIT_FOR(port_peer(a, port_address(b)).max_frame_size == 7914);
	TEST_ASSERT(frame_passes(a, b, (struct frame){.dst = port_mac(b), .length = 7914}));
}

TEST_CASE(shared_and_indirect_mbufs_are_left_untouched)
{
	struct rte_mempool *pool = pool_create(15, 2048), *headers = pool_create(15, 0);
	struct rte_mbuf *mbuf = frame_make(pool, &(struct frame){.seq = 7, .length = 300});
	static uint8_t before[RTE_PKTMBUF_HEADROOM + 2048];
	uint16_t a, b;

	pair_start(&a, &b, "", NULL);
	memcpy(before, mbuf->buf_addr, sizeof(before));
	rte_mbuf_refcnt_update(mbuf, 10);
	for (int i = 0; i < 10; i++) {
		assert_delivered(a, b, mbuf, 7);
		assert_delivered(a, b, rte_pktmbuf_clone(mbuf, headers), 7);
	}
	WAIT_FOR(rte_eth_tx_done_cleanup(a, 0, 0) >= 0 && rte_mbuf_refcnt_read(mbuf) == 1);
	TEST_ASSERT(rte_mempool_full(headers));
	TEST_ASSERT(memcmp(before, mbuf->buf_addr, sizeof(before)) == 0);
	TEST_ASSERT_EQUAL(frame_consume(mbuf).length, 300);
	TEST_ASSERT_EQUAL(copied(a), 0);
}

TEST_CASE(frames_come_from_any_pool)
{
	struct rte_mempool *pools[40];
	uint16_t a, b;

	pair_start(&a, &b, "", NULL);
	for (size_t i = 0; i < RTE_DIM(pools); i++)
		pools[i] = pool_create(63, 128 + 64 * i);
	for (uint32_t seq = 0; seq < 400; seq++)
		assert_delivered(
			a, b, frame_make(pools[seq % RTE_DIM(pools)], &(struct frame){.seq = seq}),
			seq);
	TEST_ASSERT_EQUAL(copied(a), 0);
}

TEST_CASE(fast_free_returns_every_mbuf)
{
	const struct port_conf conf = {.eth.txmode.offloads = RTE_ETH_TX_OFFLOAD_MBUF_FAST_FREE};
	struct flow flow;
	uint16_t a, b;

	pair_start(&a, &b, "", &conf);
	flow = flow_between(a, b);
	flow.pool = pool_create(511, 2048);
	flow_run(&flow, 5000);
	wait_tx_done(a, flow.pool);
}

static void
note_freed(void *addr __rte_unused, void *freed)
{
	*(bool *)freed = true;
}

/* Sends a frame from an external buffer, and waits until the driver has let go of it. */
static void
send_external(uint16_t from, uint16_t to, void *buffer, uint32_t seq)
{
	struct rte_mbuf *mbuf = rte_pktmbuf_alloc(pool_default());
	bool freed = false;
	struct rte_mbuf_ext_shared_info shared = {.free_cb = note_freed, .fcb_opaque = &freed};

	TEST_ASSERT(mbuf != NULL && buffer != NULL);
	rte_mbuf_ext_refcnt_set(&shared, 1);
	rte_pktmbuf_attach_extbuf(mbuf, buffer, RTE_BAD_IOVA, 1024, &shared);
	mbuf->pkt_len = frame_write(buffer, &(struct frame){.seq = seq, .length = 1024});
	mbuf->data_len = mbuf->pkt_len;
	assert_delivered(from, to, mbuf, seq);
	WAIT_FOR(rte_eth_tx_done_cleanup(from, 0, 0) >= 0 && freed);
}

static void
read_statistics(void *addr __rte_unused, void *port)
{
	port_stats(*(uint16_t *)port);
	*(uint16_t *)port = RTE_MAX_ETHPORTS;
}

TEST_CASE(free_callback_may_call_the_driver_during_a_stop)
{
	struct rte_mbuf *mbuf = rte_pktmbuf_alloc(pool_default());
	void *buffer = rte_malloc(NULL, 1024, 0);
	uint16_t a, b, waiting;
	struct rte_mbuf_ext_shared_info shared = {.free_cb = read_statistics,
						  .fcb_opaque = &waiting};

	pair_start(&a, &b, "", NULL);
	waiting = a;
	rte_mbuf_ext_refcnt_set(&shared, 1);
	rte_pktmbuf_attach_extbuf(mbuf, buffer, RTE_BAD_IOVA, 1024, &shared);
	mbuf->pkt_len = mbuf->data_len = frame_write(buffer, &(struct frame){0});
	/* So that it is unfinished at the stop. */
	sim_fault("rnr=1");
	send_one(a, 0, mbuf);
	TEST_ASSERT_SUCCESS(rte_eth_dev_stop(a));
	TEST_ASSERT_EQUAL(waiting, RTE_MAX_ETHPORTS);
	sim_fault("rnr=none");
	rte_free(buffer);
}

static uint8_t *
map_area(void *where, size_t size)
{
	void *area = mmap(where, size, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | (where != NULL ? MAP_FIXED : 0), -1, 0);

	TEST_ASSERT(area != MAP_FAILED);
	return area;
}

TEST_CASE(external_buffers_in_and_outside_dpdk_memory)
{
	void *inside = rte_malloc(NULL, 1024, 0), *outside = malloc(1024);
	uint16_t a, b;

	pair_start(&a, &b, "", NULL);
	send_external(a, b, inside, 1);
	TEST_ASSERT_EQUAL(copied(a), 0);
	/* Nobody would tell the driver when this memory goes, so it must not stay registered. */
	send_external(a, b, outside, 2);
	TEST_ASSERT_EQUAL(copied(a), 1);
	rte_free(inside);
	free(outside);
}

TEST_CASE(dma_map_follows_memory_that_is_mapped_again)
{
	uint8_t *area = NULL;
	struct rte_device *device;
	unsigned int regions;
	uint16_t a, b;

	pair_start(&a, &b, "", NULL);
	device = dev_info(a).device;
	TEST_ASSERT(frame_passes(a, b, (struct frame){0}));
	regions = sim_objects(0, "mr");
	for (uint32_t round = 0; round < 3; round++) {
		area = map_area(area, AREA_SIZE);
		TEST_ASSERT_SUCCESS(rte_extmem_register(area, AREA_SIZE, NULL, 0, getpagesize()));
		TEST_ASSERT_SUCCESS(rte_dev_dma_map(device, area, (uintptr_t)area, AREA_SIZE));
		TEST_ASSERT_EQUAL(sim_objects(0, "mr"), regions + 1);
		send_external(a, b, area, round);
		send_external(a, b, area + AREA_SIZE - 1024, round);
		TEST_ASSERT_SUCCESS(rte_dev_dma_unmap(device, area, (uintptr_t)area, AREA_SIZE));
		TEST_ASSERT_EQUAL(sim_objects(0, "mr"), regions);
		TEST_ASSERT_SUCCESS(rte_extmem_unregister(area, AREA_SIZE));
	}
	TEST_ASSERT_EQUAL(copied(a), 0);
	munmap(area, AREA_SIZE);
}

TEST_CASE(a_buffer_may_straddle_two_mappings)
{
	uint8_t *area = map_area(NULL, 2 * AREA_SIZE);
	uint16_t a, b;

	pair_start(&a, &b, "", NULL);
	for (uint8_t *half = area; half < area + 2 * AREA_SIZE; half += AREA_SIZE) {
		TEST_ASSERT_SUCCESS(rte_extmem_register(half, AREA_SIZE, NULL, 0, getpagesize()));
		TEST_ASSERT_SUCCESS(
			rte_dev_dma_map(dev_info(a).device, half, (uintptr_t)half, AREA_SIZE));
	}
	send_external(a, b, area, 1);
	send_external(a, b, area + AREA_SIZE - 512, 2);
	send_external(a, b, area + AREA_SIZE, 3);
	TEST_ASSERT_EQUAL(port_stats(a).oerrors, 0);
}

TEST_CASE(rx_into_a_pool_of_pinned_external_buffers)
{
	const struct rte_memzone *zone = rte_memzone_reserve("buffers", 1024 * 2176, 0, 0);
	struct rte_pktmbuf_extmem memory = {.elt_size = 2176};
	struct port_conf conf = {0};
	struct flow flow;
	uint16_t a, b;

	TEST_ASSERT(zone != NULL);
	memory.buf_ptr = zone->addr;
	memory.buf_iova = zone->iova;
	memory.buf_len = zone->len;
	conf.pool = rte_pktmbuf_pool_create_extbuf("pinned", 1023, 0, 0, 2176, 0, &memory, 1);
	TEST_ASSERT(conf.pool != NULL);
	pair_start(&a, &b, "", &conf);
	flow = flow_between(a, b);
	flow.pool = conf.pool;
	flow_run(&flow, 3000);
	TEST_ASSERT_EQUAL(copied(a), 0);
	port_close(a);
	port_close(b);
	TEST_ASSERT(rte_mempool_full(conf.pool));
}

/* The pool lies in the area, and in no other. */
static void
unmap_under_rx_queue(struct rte_mempool *pool, void *area, size_t size)
{
	const struct port_conf conf = {.pool = pool};
	uint16_t a = port_open(0, ""), b = port_open(1, "");
	struct rte_device *device = dev_info(b).device;
	uint8_t *other = map_area(NULL, AREA_SIZE);
	struct flow flow = flow_between(a, b);

	TEST_ASSERT(pool != NULL);
	TEST_ASSERT_SUCCESS(rte_dev_dma_map(device, area, 0, size));
	TEST_ASSERT_SUCCESS(rte_extmem_register(other, AREA_SIZE, NULL, 0, getpagesize()));
	TEST_ASSERT_SUCCESS(rte_dev_dma_map(device, other, 0, AREA_SIZE));
	port_introduce(a, b);
	port_start(a, NULL);
	port_start(b, &conf);
	WAIT_FOR(port_link_up(a));

	TEST_ASSERT_SUCCESS(rte_dev_dma_unmap(device, other, 0, AREA_SIZE));
	TEST_ASSERT(rte_dev_dma_unmap(device, area, 0, size) == -1 && rte_errno == EBUSY);
	TEST_ASSERT_EQUAL(log_count("stop the queue first"), 1);
	flow_run(&flow, 1000);

	/* The next start registers the pool for itself. */
	TEST_ASSERT_SUCCESS(rte_eth_dev_rx_queue_stop(b, 0));
	TEST_ASSERT_SUCCESS(rte_dev_dma_unmap(device, area, 0, size));
	TEST_ASSERT_SUCCESS(rte_eth_dev_rx_queue_start(b, 0));
	WAIT_FOR(port_link_up(a));
	flow_run(&flow, 1000);
}

TEST_CASE(dma_unmap_is_refused_under_a_running_rx_pool)
{
	struct rte_mempool *pool = pool_create(511, 2048);
	const struct rte_mempool_memhdr *chunk = STAILQ_FIRST(&pool->mem_list);

	unmap_under_rx_queue(pool, chunk->addr, chunk->len);
}

TEST_CASE(dma_unmap_is_refused_under_running_pinned_buffers)
{
	const size_t size = (size_t)512 * 2176;
	void *area = rte_malloc(NULL, size, 0);
	const struct rte_pktmbuf_extmem memory = {
		.buf_ptr = area, .buf_iova = (uintptr_t)area, .buf_len = size, .elt_size = 2176};

	TEST_ASSERT(area != NULL);
	unmap_under_rx_queue(
		rte_pktmbuf_pool_create_extbuf("pinned", 511, 0, 0, 2176, 0, &memory, 1), area,
		size);
}

TEST_CASE(a_pool_on_an_external_heap_that_is_replaced)
{
	const size_t size = 4 * AREA_SIZE;
	uint16_t a = port_open(0, ""), b = port_open(1, "");
	uint8_t *area = NULL;

	port_introduce(a, b);
	TEST_ASSERT_SUCCESS(rte_malloc_heap_create("heap"));
	for (int round = 0; round < 2; round++) {
		struct port_conf conf = {0};
		struct flow flow = flow_between(a, b);

		area = map_area(area, size);
		TEST_ASSERT_SUCCESS(
			rte_malloc_heap_memory_add("heap", area, size, NULL, 0, getpagesize()));
		conf.pool = rte_pktmbuf_pool_create("external", 1023, 0, 0, 2176,
						    rte_malloc_heap_get_socket("heap"));
		TEST_ASSERT(conf.pool != NULL);
		port_start(a, &conf);
		port_start(b, &conf);
		WAIT_FOR(port_link_up(a));
		flow.pool = conf.pool;
		flow_run(&flow, 2000);

		TEST_ASSERT_SUCCESS(rte_eth_dev_reset(a));
		TEST_ASSERT_SUCCESS(rte_eth_dev_reset(b));
		TEST_ASSERT(rte_mempool_full(conf.pool));
		rte_mempool_free(conf.pool);
		TEST_ASSERT_SUCCESS(rte_malloc_heap_memory_remove("heap", area, size));
	}
}

/* Needs hugepages, without which EAL never gives memory back. */
TEST_CASE(hugepages_that_are_freed_and_mapped_again)
{
	const size_t size = 16 * AREA_SIZE;
	void *first = NULL;
	uint16_t a, b;

	pair_start(&a, &b, "", NULL);
	TEST_ASSERT(frame_passes(a, b, (struct frame){0}));
	for (uint32_t round = 0; round < 3; round++) {
		uint8_t *area = rte_malloc(NULL, size, 0);
		unsigned int regions;

		TEST_ASSERT(area != NULL && (first == NULL || area == first));
		first = area;
		send_external(a, b, area + size / 2, round);
		regions = sim_objects(0, "mr");
		rte_free(area);
		WAIT_FOR(sim_objects(0, "mr") < regions);
		TEST_ASSERT(frame_passes(a, b, (struct frame){0}));
	}
	TEST_ASSERT_EQUAL(copied(a), 0);
}
