/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Random histories, checked against a model. The argument is the seed. */

#include <sys/mman.h>

#include <rte_dev.h>
#include <rte_random.h>

#include "faults.h"

static void
seed(void)
{
	rte_srand(strtoull(test_args[0], NULL, 0));
}

static unsigned int
pick(unsigned int limit)
{
	return rte_rand_max(limit);
}

static void
random_traffic(struct flow *flow, unsigned int count)
{
	uint32_t end = flow->next.seq + count;

	while (flow->next.seq != end) {
		unsigned int burst = 1 + pick(32), moved = 0;

		burst = RTE_MIN(burst, end - flow->next.seq);
		if (pick(4) != 0)
			moved = flow_send(flow, burst);
		if (moved == 0 || pick(3) == 0)
			WAIT_FOR(flow_receive_up_to(flow, 1 + pick(256)) + flow_send(flow, 0) !=
					 0 ||
				 flow->next.seq == end || flow_send(flow, 1) != 0);
	}
}

/*
 * For any rings, bursts, shuffle and final failures: exactly the failed frames are missing, the
 * rest come in order, and exactly the frames after a gap are flagged.
 */
TEST_CASE(reorder_window)
{
	seed();
	sim_fault("reorder");
	for (int history = 0; history < 8; history++) {
		const struct port_conf conf = {.nb_rxd = 32 << pick(7), .nb_txd = 32 << pick(7)};
		long long failed = -efa_sim_query("status", "injected");
		struct flow flow;
		uint16_t a, b;

		/* The simulator counts the messages that it fails. */
		pair_start(&a, &b, "pack=0", &conf);
		flow = flow_with_losses(flow_between(a, b), ANY_LOSSES);
		for (int phase = 0; phase < 10; phase++) {
			sim_fault("inject=11,imm=1,min-length=14,skip=%u,every=%u,count=%u",
				  pick(100), 1 + pick(1 << pick(10)), 1 + pick(1 << pick(10)));
			random_traffic(&flow, 1 + pick(2000));
			sim_fault("inject=none");
		}
		random_traffic(&flow, 1100);
		WAIT_FOR((flow_receive(&flow), flow.received == flow.next.seq));

		failed += efa_sim_query("status", "injected");
		TEST_ASSERT_EQUAL(flow.delivered, flow.next.seq - failed);
		TEST_ASSERT_EQUAL(flow.flagged, flow.jumps);
		TEST_ASSERT_EQUAL(port_xstat(b, "rx_gap_packets"), failed);
		TEST_ASSERT_EQUAL(port_xstat(b, "rx_gap_events"), flow.jumps);
		WAIT_FOR((flow_send(&flow, 0), port_stats(a).oerrors == (uint64_t)failed));
		port_close(a);
		port_close(b);
	}
}

static uint64_t
awkward_number(void)
{
	return (UINT64_C(1) << pick(64)) - pick(3);
}

/* However the device's narrow value wraps, a count is what was set, plus all since. */
TEST_CASE(counter_wrap)
{
	uint64_t successes = 0, errors = 0, failed = 0;
	struct rte_pmd_efa_counter *counter;
	struct flow flow;
	uint16_t a, b;

	seed();
	sim_fault("counter-max=1023");
	pair_start(&a, &b, "", NULL);
	TEST_ASSERT_SUCCESS(rte_pmd_efa_queue_counter(a, RTE_PMD_EFA_QUEUE_TX, 0, &counter));
	if (rte_pmd_efa_counter_kind_get(counter) != RTE_PMD_EFA_COUNTER_HARDWARE)
		test_skip("no hardware counters");
	flow = flow_with_losses(flow_between(a, b), ANY_LOSSES);

	for (int step = 0; step < 150; step++) {
		unsigned int count = pick(200), failures = pick(2) * pick(count + 1);
		uint64_t number = awkward_number();

		if (step % 3 == 0) {
			rte_pmd_efa_counter_add(counter, number);
			successes += number;
		} else if (pick(4) == 0) {
			rte_pmd_efa_counter_set(counter, successes = number);
		} else if (pick(4) == 0) {
			rte_pmd_efa_counter_set_errors(counter, errors = number);
		}
		sim_fault("counter-lag=%u", pick(2) * 500);
		if (failures != 0)
			sim_fault("inject=11,imm=1,min-length=14,count=%u", failures);
		flow_pump(&flow, count);
		successes += count - failures;
		errors += failures;
		failed += failures;
		WAIT_FOR((flow_receive(&flow), flow_send(&flow, 0),
			  port_xstat(b, "rx_gap_packets") == failed &&
				  rte_pmd_efa_counter_read(counter) == successes &&
				  rte_pmd_efa_counter_read_errors(counter) == errors));
		/* A real counter takes minutes to wrap, and so cannot outrun the control thread. */
		WAIT_FOR(__atomic_load_n(&counter->successes.base, __ATOMIC_ACQUIRE) + 512 >
				 flow.next.seq &&
			 __atomic_load_n(&counter->errors.base, __ATOMIC_ACQUIRE) + 512 > failed);
	}
	TEST_ASSERT(flow.next.seq - failed > 4 * 1024 && failed > 2 * 1024);
}

#define NB_SLOTS 12
#define SLOT_SIZE ((size_t)64 << 10)

/* Addresses that hold new memory again and again. */
struct slot {
	uint8_t *memory;
	bool mapped;
	struct rte_mempool *pool;
};

static void
renew_memory(struct slot *slot, struct rte_device *device)
{
	if (slot->mapped) {
		TEST_ASSERT_SUCCESS(rte_dev_dma_unmap(device, slot->memory, 0, SLOT_SIZE));
		TEST_ASSERT_SUCCESS(rte_extmem_unregister(slot->memory, SLOT_SIZE));
	}
	TEST_ASSERT(mmap(slot->memory, SLOT_SIZE, PROT_READ | PROT_WRITE,
			 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == slot->memory);
	slot->mapped = pick(3) != 0;
	if (slot->mapped) {
		TEST_ASSERT_SUCCESS(
			rte_extmem_register(slot->memory, SLOT_SIZE, NULL, 0, getpagesize()));
		TEST_ASSERT_SUCCESS(rte_dev_dma_map(device, slot->memory, 0, SLOT_SIZE));
	}
}

static void
renew_pool(struct slot *slot, size_t index)
{
	char name[RTE_MEMPOOL_NAMESIZE];

	snprintf(name, sizeof(name), "slot%zu", index);
	rte_mempool_free(slot->pool);
	slot->pool = rte_pktmbuf_pool_create(name, 1 + pick(200), 0, 0, 512, SOCKET_ID_ANY);
	TEST_ASSERT(slot->pool != NULL);
}

static void
note_free(void *data __rte_unused, void *freed)
{
	*(bool *)freed = true;
}

static void
send_external(struct flow *flow, uint8_t *data)
{
	bool freed = false;
	struct rte_mbuf_ext_shared_info shared = {note_free, &freed, 1};
	struct rte_mbuf *mbuf = rte_pktmbuf_alloc(flow->pool);
	uint32_t aligned[RTE_ETHER_MAX_LEN / sizeof(uint32_t)];

	TEST_ASSERT(mbuf != NULL && flow->next.length <= sizeof(aligned));
	rte_pktmbuf_attach_extbuf(mbuf, data, 0, flow->next.length, &shared);
	mbuf->pkt_len = mbuf->data_len = frame_write(aligned, &flow->next);
	memcpy(data, aligned, mbuf->data_len);
	flow->next.seq++;
	send_one(flow->tx_port, 0, mbuf);
	flow_run(flow, 0);
	WAIT_FOR((flow_send(flow, 0), freed));
}

static void
send_from_pool(struct flow *flow, struct rte_mempool *pool)
{
	send_one(flow->tx_port, 0, frame_make(pool, &flow->next));
	flow->next.seq++;
	flow_run(flow, 0);
	WAIT_FOR((flow_send(flow, 0), rte_mempool_full(pool)));
}

/*
 * As memory comes and goes at the same addresses, each frame arrives as it was written, and is
 * copied exactly when no one mapping holds it. The simulator reports a key for memory that has
 * gone.
 */
TEST_CASE(registration_cache)
{
	uint8_t *area =
		mmap(NULL, NB_SLOTS * SLOT_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	const char *address = "0000:00:06.0";
	struct slot slots[NB_SLOTS] = {0};
	struct rte_eth_dev_info info;
	long long registrations;
	uint64_t copies = 0;
	struct flow flow;
	uint16_t a, b;

	seed();
	sim_fault("key-reuse");
	TEST_ASSERT_SUCCESS(rte_eal_hotplug_add("pci", address, test_args[1]));
	TEST_ASSERT_SUCCESS(rte_eth_dev_get_port_by_name(address, &a));
	TEST_ASSERT_SUCCESS(rte_eth_dev_info_get(a, &info));
	b = port_open(1, "");
	port_start(a, NULL);
	port_start(b, NULL);
	port_introduce(a, b);
	WAIT_FOR(port_link_up(a));
	flow = flow_between(a, b);
	TEST_ASSERT(area != MAP_FAILED);
	for (size_t i = 0; i < NB_SLOTS; i++) {
		slots[i].memory = area + i * SLOT_SIZE;
		renew_memory(&slots[i], info.device);
		renew_pool(&slots[i], i);
	}
	registrations = fabric_objects("mr");

	for (int step = 0; step < 2000; step++) {
		size_t index = pick(NB_SLOTS - 1);
		struct slot *slot = &slots[index];
		bool straddles = pick(8) == 0;

		switch (pick(6)) {
		case 0:
			renew_memory(slot, info.device);
			break;
		case 1:
			renew_pool(slot, index);
			break;
		case 2:
			send_from_pool(&flow, slot->pool);
			break;
		default:
			send_external(&flow, slot->memory + (straddles ? SLOT_SIZE - 1 - pick(63) :
									 pick(SLOT_SIZE - 63)));
			copies += straddles || !slot->mapped;
		}
	}
	TEST_ASSERT_EQUAL(port_xstat(a, "tx_copied_packets"), copies);
	/* A pool and a mapping for each slot, and the buffers for copies. */
	TEST_ASSERT(fabric_objects("mr") <= registrations + 2 * NB_SLOTS + 1);
}
