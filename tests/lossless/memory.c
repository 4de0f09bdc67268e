/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* What a pair of queues costs: both heaps, and what is pinned. */

#include "crowd.h"
#include "offloads.h"
#include "usage.h"

#define MORE_PAIRS 4

static size_t
memory_now(void)
{
	const struct usage usage = usage_now();

	return usage.heap + usage.dpdk_heap + fabric_objects("pinned_bytes");
}

/* Packs, frames in place, chains, and TSO if the queue has it; each until the queue is full. */
static void
send_every_kind(uint16_t from, uint16_t to, uint16_t queue, bool tso)
{
	static struct rte_mempool *pieces;
	struct flow flow = flow_between(from, to);

	if (pieces == NULL)
		pieces = pool_create(8191, 512);
	flow.tx_queue = flow.rx_queue = queue;
	for (int kind = 0; kind < 3; kind++) {
		flow.next.length = kind == 0 ? 64 : 1500;
		flow.pool = kind == 2 ? pieces : pool_default();
		flow_run(&flow, 1);
		for (int i = 0; i < 64 && flow_send(&flow, 32) != 0; i++)
			;
		flow_run(&flow, 0);
		WAIT_FOR(rte_eth_tx_done_cleanup(from, queue, 0) >= 0 &&
			 rte_mempool_full(flow.pool));
	}
	if (tso) {
		const struct spec spec = {
			.dst = port_mac(to), .protocol = IPPROTO_TCP, .payload = MAX_PAYLOAD};

		send_one(from, queue, tso_make(pool_default(), &spec, 1448, false));
		for (uint32_t i = 0; i < tso_count(&spec, 1448); i++)
			rte_pktmbuf_free(receive_one(to, queue));
		WAIT_FOR(rte_eth_tx_done_cleanup(from, queue, 0) >= 0 &&
			 rte_mempool_full(pool_default()));
	}
}

/* What two ports with so many pairs of default queues hold, once each queue has been used. */
static size_t
memory_with(uint16_t nb_pairs, bool tso, struct rte_mempool *pool)
{
	const struct port_conf conf = {
		.nb_rxq = nb_pairs,
		.nb_txq = nb_pairs,
		.nb_rxd = DEFAULT_RING,
		.nb_txd = DEFAULT_RING,
		.pool = pool,
		.eth.txmode.offloads = tso ? TX_OFFLOADS : 0,
	};
	size_t bytes;
	uint16_t a, b;

	pair_start(&a, &b, "", &conf);
	for (uint16_t queue = 0; queue < nb_pairs; queue++) {
		send_every_kind(a, b, queue, tso);
		send_every_kind(b, a, queue, tso);
	}
	bytes = memory_now();
	port_close(a);
	port_close(b);
	return bytes;
}

/* The difference between few pairs and more leaves out the pools, and what a port needs once. */
static void
check_pair(bool tso, size_t reference_kib)
{
	struct rte_mempool *pool = pool_create(16383, RTE_MBUF_DEFAULT_DATAROOM);
	const size_t few = memory_with(1, tso, pool);
	const size_t kib = (memory_with(1 + MORE_PAIRS, tso, pool) - few) / 2 / MORE_PAIRS / 1024;

	printf("a pair of queues takes %zu KiB\n", kib);
	TEST_ASSERT(kib <= reference_kib + reference_kib / 4, "%zu KiB", kib);
}

/* The references are what release 0.2.0 takes by this method, on x86-64 with DPDK 22.11. */

TEST_CASE(a_pair_of_queues_stays_within_its_memory)
{
	check_pair(false, 8463);
}

TEST_CASE(a_pair_of_queues_with_tso_stays_within_its_memory)
{
	check_pair(true, 12286);
}
