/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * Read a table out of a peer's memory, with several reads in flight. The owner sends one frame
 * that describes the table, and does nothing more.
 *
 *   efa-rdma-read -a 0000:00:06.0,listen=0.0.0.0:7600,allow=10.0.0.0/24 -- owner
 *   efa-rdma-read -a 0000:00:06.0,peer=OWNER:7600 -- reader
 */

#include <inttypes.h>
#include <stdio.h>

#include <rte_malloc.h>
#include <rte_pmd_efa.h>

#include "common.h"

#define QUEUE 0
#define DEPTH 16
#define TABLE_SIZE (1024 * 1024 + 4096)
#define CHUNK_SIZE 32768

struct table {
	uint64_t *words;
	uint64_t size; /* bytes */
	struct rte_pmd_efa_region *region;
};

static uint64_t
word_at(uint64_t index)
{
	return index * index + 1;
}

static struct table
table_create(uint64_t size, uint32_t access)
{
	struct table table = {.words = rte_zmalloc("table", size, 0), .size = size};
	struct rte_pmd_efa_region_conf conf = {
		.addr = table.words,
		.length = size,
		.access = access,
	};

	if (table.words == NULL)
		rte_exit(EXIT_FAILURE, "no memory for a table of %" PRIu64 " bytes\n", size);
	check(rte_pmd_efa_region_register(PORT, &conf, &table.region), "register the table");
	return table;
}

static void
table_destroy(struct table *table)
{
	check(rte_pmd_efa_region_deregister(table->region), "deregister");
	rte_free(table->words);
}

static void
run_owner(void)
{
	struct table table = table_create(TABLE_SIZE, RTE_PMD_EFA_ACCESS_REMOTE_READ);
	struct rte_pmd_efa_region_desc desc;

	for (uint64_t i = 0; i < table.size / sizeof(uint64_t); i++)
		table.words[i] = word_at(i);
	check(rte_pmd_efa_region_export(table.region, &desc), "export");
	send_message(&desc, sizeof(desc));

	/* The device serves the reads. The link goes down when the reader has left. */
	wait_for_link(false);
	printf("offered %" PRIu64 " bytes\n", table.size);
	table_destroy(&table);
}

/* Post reads from an offset on, as many as the queue takes. Returns the next offset. */
static uint64_t
post_reads(const struct table *copy, const struct rte_pmd_efa_remote *remote, uint64_t offset)
{
	struct rte_pmd_efa_rdma_op ops[DEPTH];
	uint16_t count = 0;
	int taken;

	for (uint64_t at = offset; at < copy->size && count < DEPTH; at += CHUNK_SIZE)
		ops[count++] = (struct rte_pmd_efa_rdma_op){
			.local = copy->region,
			.local_offset = at,
			.remote = remote,
			.remote_offset = at,
			.length = RTE_MIN(copy->size - at, (uint64_t)CHUNK_SIZE),
			.cookie = at,
			.target_queue = QUEUE,
		};
	taken = check(rte_pmd_efa_rdma_read(PORT, QUEUE, ops, count), "read");
	return offset + (uint64_t)taken * CHUNK_SIZE;
}

/* Reads end in any order; the cookie says which chunk has come. */
static void
use_chunk(const struct table *copy, const struct rte_pmd_efa_rdma_completion *done)
{
	uint64_t first = done->cookie / sizeof(uint64_t);

	check(done->status, "read a chunk");
	for (uint64_t i = first; i < first + done->length / sizeof(uint64_t); i++)
		if (copy->words[i] != word_at(i))
			check(-EILSEQ, "verify a chunk");
}

static void
run_reader(void)
{
	struct rte_pmd_efa_rdma_completion done[DEPTH];
	struct rte_pmd_efa_region_desc desc;
	struct rte_pmd_efa_remote remote;
	uint64_t next = 0, received = 0;
	struct table copy;

	receive_message(&desc, sizeof(desc));
	check(rte_pmd_efa_region_import(PORT, &desc, &remote), "import");
	copy = table_create(remote.length, RTE_PMD_EFA_ACCESS_LOCAL_WRITE);

	while (received < copy.size) {
		int count;

		next = post_reads(&copy, &remote, next);
		count = check(rte_pmd_efa_rdma_poll(PORT, QUEUE, done, DEPTH), "poll");
		for (int i = 0; i < count; i++) {
			use_chunk(&copy, &done[i]);
			received += done[i].length;
		}
	}
	printf("read %" PRIu64 " bytes\n", received);
	table_destroy(&copy);
}

int
main(int argc, char **argv)
{
	int used = rte_eal_init(argc, argv);
	const char *role = used >= 0 && argc - used == 2 ? argv[used + 1] : "";
	bool owner = strcmp(role, "owner") == 0;

	if (!owner && strcmp(role, "reader") != 0)
		rte_exit(EXIT_FAILURE, "usage: efa-rdma-read EAL-OPTIONS -- owner|reader\n");
	require(PORT, RTE_PMD_EFA_CAP_RDMA_READ);

	/* The owner needs a started queue too: every read names one as its target. */
	check(rte_pmd_efa_rdma_queue_setup(PORT, QUEUE, DEPTH, SOCKET_ID_ANY), "RDMA queue");
	check(rte_pmd_efa_rdma_queue_start(PORT, QUEUE), "start the RDMA queue");
	start_port();

	if (owner)
		run_owner();
	else
		run_reader();

	close_port();
	return rte_eal_cleanup();
}
