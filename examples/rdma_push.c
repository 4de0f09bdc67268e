/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * Push batches of blocks into a peer's memory. The sink learns that a batch has landed from a
 * counter that the device writes; on a device without counters, from immediates.
 *
 *   efa-rdma-push -a 0000:00:06.0,listen=0.0.0.0:7600,allow=10.0.0.0/24 -- sink
 *   efa-rdma-push -a 0000:00:06.0,peer=SINK:7600 -- source
 */

#include <stdio.h>

#include <rte_pmd_efa.h>

#include "common.h"

#define QUEUE 0
#define BATCHES 16
#define BLOCKS 32
#define BLOCK_SIZE 16384

struct offer {
	struct rte_pmd_efa_region_desc desc;
	uint8_t wants_immediates;
};

static uint8_t blocks[BLOCKS][BLOCK_SIZE];

static uint8_t
pattern(uint64_t batch, unsigned int block)
{
	return (uint8_t)(batch * 37 + block + 1);
}

/* Returns NULL if the device cannot count the writes that arrive. */
static struct rte_pmd_efa_counter *
count_arriving_writes(void)
{
	struct rte_pmd_efa_counter *counter;
	int ret = rte_pmd_efa_counter_create(PORT, RTE_PMD_EFA_COUNTER_HARDWARE, &counter);

	if (ret == -ENOTSUP || ret == -ENOSPC)
		return NULL;
	check(ret, "create a counter");
	check(rte_pmd_efa_counter_attach(counter, RTE_PMD_EFA_QUEUE_RDMA, QUEUE,
					 RTE_PMD_EFA_COUNT_REMOTE_WRITE),
	      "attach the counter");
	return counter;
}

static void
wait_for_immediates(void)
{
	struct rte_pmd_efa_rdma_completion done[BLOCKS];

	for (int left = BLOCKS; left > 0;) {
		int count = check(rte_pmd_efa_rdma_poll(PORT, QUEUE, done, left), "poll");

		for (int i = 0; i < count; i++)
			check(done[i].status, "immediate");
		check(link_is_up() ? 0 : -ENOLINK, "wait for a batch");
		left -= count;
	}
}

static void
run_sink(const struct rte_pmd_efa_region *region, struct rte_pmd_efa_counter *landed)
{
	struct offer offer = {.wants_immediates = landed == NULL};

	check(rte_pmd_efa_region_export(region, &offer.desc), "export");
	send_message(&offer, sizeof(offer));

	for (uint64_t batch = 0; batch < BATCHES; batch++) {
		/* The count proves the batch is here only as the next is not yet posted. */
		if (landed != NULL)
			check(rte_pmd_efa_counter_wait(landed, (batch + 1) * BLOCKS, 0, TIMEOUT_US),
			      "wait for a batch");
		else
			wait_for_immediates();
		for (unsigned int i = 0; i < BLOCKS * BLOCK_SIZE; i++)
			if (blocks[i / BLOCK_SIZE][i % BLOCK_SIZE] !=
			    pattern(batch, i / BLOCK_SIZE))
				check(-EILSEQ, "verify a batch");
		send_message(&batch, sizeof(batch));
	}
	printf("received %d blocks, by %s\n", BATCHES * BLOCKS, landed ? "counter" : "immediates");
	wait_for_link(false);
}

static void
run_source(const struct rte_pmd_efa_region *region)
{
	struct rte_pmd_efa_rdma_op ops[BLOCKS];
	struct rte_pmd_efa_remote remote;
	struct offer offer;
	uint64_t consumed;
	int posted;

	receive_message(&offer, sizeof(offer));
	check(rte_pmd_efa_region_import(PORT, &offer.desc, &remote), "import");

	for (uint64_t batch = 0; batch < BATCHES; batch++) {
		for (unsigned int i = 0; i < BLOCKS; i++) {
			memset(blocks[i], pattern(batch, i), BLOCK_SIZE);
			ops[i] = (struct rte_pmd_efa_rdma_op){
				.local = region,
				.local_offset = (uint64_t)i * BLOCK_SIZE,
				.remote = &remote,
				.remote_offset = (uint64_t)i * BLOCK_SIZE,
				.length = BLOCK_SIZE,
				.imm = i,
				.target_queue = QUEUE,
			};
		}
		/* The queue is as deep as a batch, and the last wait has drained it. */
		if (offer.wants_immediates)
			posted = rte_pmd_efa_rdma_write_imm(PORT, QUEUE, ops, BLOCKS);
		else
			posted = rte_pmd_efa_rdma_write(PORT, QUEUE, ops, BLOCKS);
		check(check(posted, "write") == BLOCKS ? 0 : -ENOBUFS, "write");
		/* After this the blocks may be filled again. */
		check(rte_pmd_efa_rdma_wait(PORT, QUEUE, NULL, (batch + 1) * BLOCKS, 0, TIMEOUT_US),
		      "wait for the writes");
		receive_message(&consumed, sizeof(consumed));
	}
	printf("pushed %d blocks\n", BATCHES * BLOCKS);
}

int
main(int argc, char **argv)
{
	struct rte_pmd_efa_region_conf conf = {.addr = blocks, .length = sizeof(blocks)};
	struct rte_pmd_efa_counter *landed = NULL;
	struct rte_pmd_efa_region *region;
	int used = rte_eal_init(argc, argv);
	const char *role = used >= 0 && argc - used == 2 ? argv[used + 1] : "";
	bool sink = strcmp(role, "sink") == 0;

	if (!sink && strcmp(role, "source") != 0)
		rte_exit(EXIT_FAILURE, "usage: efa-rdma-push EAL-OPTIONS -- sink|source\n");
	require(PORT, RTE_PMD_EFA_CAP_RDMA_WRITE);

	conf.access = sink ? RTE_PMD_EFA_ACCESS_REMOTE_WRITE : 0;
	check(rte_pmd_efa_region_register(PORT, &conf, &region), "register the blocks");
	check(rte_pmd_efa_rdma_queue_setup(PORT, QUEUE, BLOCKS, SOCKET_ID_ANY), "RDMA queue");
	if (sink)
		landed = count_arriving_writes();
	check(rte_pmd_efa_rdma_queue_start(PORT, QUEUE), "start the RDMA queue");
	start_port();

	if (sink)
		run_sink(region, landed);
	else
		run_source(region);

	close_port();
	if (landed != NULL)
		check(rte_pmd_efa_counter_destroy(landed), "destroy the counter");
	check(rte_pmd_efa_region_deregister(region), "deregister");
	return rte_eal_cleanup();
}
