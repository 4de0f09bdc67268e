/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Odd memory: how long keys live, and what is copied when there can be none. */

#include <sys/mman.h>

#include <rte_dev.h>
#include <rte_malloc.h>
#include <rte_memory.h>

#include "faults.h"

#define FRAME_SIZE 64
#define LARGE_BUFFER 60000

/* The flow's next frame, at the start of an external buffer. Returns whether it was taken. */
static bool
offer_external(struct flow *flow, void *buffer, uint16_t size)
{
	struct rte_mbuf *mbuf =
		mbuf_external(flow->pool, buffer, size, frame_write(buffer, &flow->next));

	if (rte_eth_tx_burst(flow->tx_port, flow->tx_queue, &mbuf, 1) == 0) {
		rte_pktmbuf_free(mbuf);
		return false;
	}
	flow->next.seq++;
	return true;
}

/* From the stack, which is never registered, so the frame is copied before the burst returns. */
static bool
offer_copy(struct flow *flow)
{
	uint32_t buffer[FRAME_SIZE / sizeof(uint32_t)];

	return offer_external(flow, buffer, sizeof(buffer));
}

static struct flow
pair_flow(const struct port_conf *conf)
{
	uint16_t a, b;

	pair_start(&a, &b, NO_TIMEOUT ",pack=0", conf);
	return flow_between(a, b);
}

static uint64_t
copied(const struct flow *flow)
{
	return port_xstat(flow->tx_port, "tx_copied_packets");
}

static void
check_new_pool_is_sent_in_place(struct flow *flow)
{
	uint64_t before = copied(flow);

	flow->pool = pool_create(63, 256);
	flow_send_singly(flow, 8);
	TEST_ASSERT_EQUAL(port_stats(flow->tx_port).oerrors, 0);
	flow_drain(flow);
	TEST_ASSERT_EQUAL(copied(flow), before);
}

TEST_CASE(thousands_of_heap_buffers_share_a_few_keys)
{
	enum {
		PIECE = 256 << 10,
		PIECES = 6,
		BUFFERS = 900
	};
	uint8_t *area = rte_malloc(NULL, (PIECES + 2) * (size_t)PIECE, 0), *edge;
	struct flow flow = pair_flow(NULL);
	unsigned int keys = sim_objects(0, "mr");

	TEST_ASSERT(area != NULL);
	edge = rte_mem_virt2memseg_list(area)->base_va;
	edge += RTE_ALIGN_CEIL(area + LARGE_BUFFER - edge, PIECE);
	/* Each buffer lies across two pieces of the heap, and begins before the one before it. */
	for (int piece = 0; piece < PIECES; piece++, edge += PIECE)
		for (size_t i = 1; i <= BUFFERS; i++)
			WAIT_FOR((flow_poll(&flow),
				  offer_external(&flow, edge - i * FRAME_SIZE, LARGE_BUFFER)));
	check_new_pool_is_sent_in_place(&flow);
	TEST_ASSERT(sim_objects(0, "mr") <= keys + 2 * PIECES, "%u keys", sim_objects(0, "mr"));
	rte_free(area);
}

TEST_CASE(frames_are_copied_when_nothing_more_can_be_pinned)
{
	struct flow flow = pair_flow(NULL);

	sim_fault("memlock=4K");
	flow.pool = pool_create(511, 256);
	for (int i = 0; i < 300; i++)
		WAIT_FOR((flow_poll(&flow), flow_send(&flow, 1)));
	TEST_ASSERT_EQUAL(port_stats(flow.tx_port).oerrors, 0);
	flow.pool = pool_default();
	flow_trickle(&flow, 8);
	TEST_ASSERT_EQUAL(copied(&flow), 300);
}

TEST_CASE(memory_that_fails_to_register_has_no_effect_on_other_memory)
{
	struct flow flow = pair_flow(NULL);

	flow.pool = pool_create(511, 2048);
	sim_fault("fail-command=1,name=reg_mr");
	flow_send_singly(&flow, 1);
	TEST_ASSERT_EQUAL(efa_sim_query("status", "commands_failed"), 1);
	check_new_pool_is_sent_in_place(&flow);
}

TEST_CASE(a_hung_peer_leaves_copy_buffers_for_the_others)
{
	uint16_t hub = hub_start(NO_TIMEOUT, &(struct port_conf){.nb_txd = 1024});
	struct flow hung = flow_between(hub, spoke_start(hub, 1, NO_TIMEOUT, NULL));
	struct flow healthy = flow_between(hub, spoke_start(hub, 2, NO_TIMEOUT, NULL));

	/* No frame fits an mbuf of its own pool. */
	hung.pool = healthy.pool = rte_pktmbuf_pool_create("bare", 63, 0, 0, 0, SOCKET_ID_ANY);
	TEST_ASSERT(hung.pool != NULL);
	queue_hang(1, hung.rx_port, 0);
	/* With pauses, in which the driver may pin more. */
	for (int i = 0; i < 1000; i++)
		if (!offer_copy(&hung))
			usleep(100);
	TEST_ASSERT(hung.next.seq > 0);
	for (int i = 0; i < 300; i++)
		WAIT_FOR((flow_poll(&healthy), offer_copy(&healthy)));
	flow_drain(&healthy);
	sim_fault("rnr=none");
	flow_drain(&hung);
}

TEST_CASE(copying_pins_nothing_in_a_burst)
{
	enum {
		QUEUES = 16
	};
	struct flow flow = pair_flow(&(struct port_conf){.nb_txq = QUEUES});
	long long pinned = efa_sim_query("objects,device=0", "pinned_bytes");

	for (flow.tx_queue = 0; flow.tx_queue < QUEUES; flow.tx_queue++) {
		WAIT_FOR(offer_copy(&flow));
		flow_drain(&flow);
	}
	TEST_ASSERT_EQUAL(copied(&flow), QUEUES);
	pinned = efa_sim_query("objects,device=0", "pinned_bytes") - pinned;
	TEST_ASSERT(pinned == 0, "%lld bytes more", pinned);
}

static void
check_held_frame_arrives(struct flow *flow)
{
	sim_fault("rnr=none");
	WAIT_FOR((flow_poll(flow),
		  flow->received == flow->next.seq || port_stats(flow->tx_port).oerrors != 0));
	TEST_ASSERT_EQUAL(port_xstat(flow->tx_port, "tx_bad_lkey_errors"), 0);
	TEST_ASSERT_EQUAL(flow->received, flow->next.seq);
	TEST_ASSERT_EQUAL(copied(flow), 0);
}

TEST_CASE(a_key_outlives_dma_unmap_until_its_sends_end)
{
	const size_t size = 1 << 20;
	void *area = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct flow flow = pair_flow(NULL);
	struct rte_device *device = dev_info(flow.tx_port).device;
	unsigned int keys = sim_objects(0, "mr");

	TEST_ASSERT(area != MAP_FAILED);
	TEST_ASSERT_SUCCESS(rte_extmem_register(area, size, NULL, 0, getpagesize()));
	TEST_ASSERT_SUCCESS(rte_dev_dma_map(device, area, 0, size));
	queue_hang(1, flow.rx_port, 0);
	WAIT_FOR(offer_external(&flow, area, FRAME_SIZE));
	TEST_ASSERT_SUCCESS(rte_dev_dma_unmap(device, area, 0, size));
	tx_idle(flow.tx_port, 200);
	check_held_frame_arrives(&flow);
	WAIT_FOR((tx_idle(flow.tx_port, 1), sim_objects(0, "mr") == keys));
	TEST_ASSERT_SUCCESS(rte_extmem_unregister(area, size));
	munmap(area, size);
}

TEST_CASE(hugepages_a_key_outlives_the_freeing_of_the_next_page)
{
	enum {
		BLOCK = 64 << 10,
		MAX_BLOCKS = 1024
	};
	struct flow flow = pair_flow(NULL);
	const size_t page = rte_mem_virt2memseg_list(pool_default())->page_sz;
	uint8_t *blocks[MAX_BLOCKS], *large, *edge, *buffer;
	unsigned int count = 0;

	if (page != RTE_PGSIZE_2M)
		test_skip("needs 2 MB pages");
	/* The heap fills downwards, so this is a whole page and the end of the one before. */
	large = rte_malloc(NULL, page + 8192, 0);
	TEST_ASSERT(large != NULL);
	edge = RTE_PTR_ALIGN_CEIL(large, page);
	do {
		TEST_ASSERT(count < MAX_BLOCKS, "no block lies just before the large one");
		blocks[count] = rte_malloc(NULL, BLOCK, 0);
		TEST_ASSERT(blocks[count] != NULL);
		buffer = blocks[count++] + BLOCK - 1024;
	} while ((uintptr_t)edge - (uintptr_t)buffer >= LARGE_BUFFER);

	/* A buffer across both pages comes first, and then one in the first page alone. */
	WAIT_FOR(offer_external(&flow, buffer, LARGE_BUFFER));
	flow_drain(&flow);
	queue_hang(1, flow.rx_port, 0);
	WAIT_FOR(offer_external(&flow, buffer, 1024));
	rte_free(large);
	TEST_ASSERT(rte_mem_virt2memseg(edge, NULL)->addr == NULL, "the page is still there");
	check_held_frame_arrives(&flow);
	while (count > 0)
		rte_free(blocks[--count]);
}
