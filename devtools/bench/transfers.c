/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#include "transfers.h"

#define LOOKUP_US 10000000

static struct transfer_end source, target;
static struct rte_pmd_efa_range ranges[TRANSFER_RANGES];
static uint32_t range_size;

void
transfer_end_open(struct transfer_end *end, size_t size, uint16_t nb_queues)
{
	const struct rte_pmd_efa_rails_conf rails = {
		.port_ids = end->ports, .nb_ports = end->nb_ports, .nb_queues = nb_queues};
	const struct rte_pmd_efa_region_conf conf = {
		.addr = bench_alloc(size),
		.length = size,
		.access = RTE_PMD_EFA_ACCESS_REMOTE_READ | RTE_PMD_EFA_ACCESS_REMOTE_WRITE,
	};

	if (!(port_info(end->ports[0]).caps & RTE_PMD_EFA_CAP_RDMA_WRITE))
		bench_missing("this rdma-core has no RDMA write");
	end->memory = conf.addr;
	BENCH_REQUIRE(rte_pmd_efa_rails_create(&rails, &end->rails) == 0);
	BENCH_REQUIRE(rte_pmd_efa_rails_register(end->rails, &conf, "bench", &end->region) == 0);
}

void
transfer_end_look_up(struct transfer_end *end)
{
	BENCH_REQUIRE(rte_pmd_efa_rails_lookup(end->rails, NULL, "bench", LOOKUP_US,
					       end->remotes) == end->nb_ports);
}

void
transfer_end_close(struct transfer_end *end)
{
	BENCH_REQUIRE(rte_pmd_efa_rails_destroy(end->rails) == 0);
	BENCH_REQUIRE(rte_pmd_efa_region_deregister(end->region) == 0);
}

/*
 * The program does as much for each range as it does for each plain write. The ranges go from the
 * last to the first, since adjacent ones would be merged.
 */
static void
transfers_post(uint64_t stamp)
{
	const struct rte_pmd_efa_transfer transfer = {.local = &source.region,
						      .remote = source.remotes,
						      .ranges = ranges,
						      .nb_ranges = TRANSFER_RANGES};
	const size_t length = range_size, stride = bench_stride(range_size);
	char *buffers = source.memory;

	for (size_t i = 0, offset = (TRANSFER_RANGES - 1) * stride; i < TRANSFER_RANGES;
	     i++, offset -= stride) {
		bench_stamp(buffers + offset, stamp++);
		ranges[i] = (struct rte_pmd_efa_range){offset, offset, length};
	}
	BENCH_REQUIRE(rte_pmd_efa_transfer_write(source.rails, &transfer, 1) == 1);
}

static struct bench_tally
transfers_reap(void)
{
	struct rte_pmd_efa_transfer_completion done;
	struct bench_tally tally = {0};

	if (rte_pmd_efa_transfer_poll(source.rails, &done, 1) == 0)
		return tally;
	BENCH_REQUIRE(done.status == 0);
	for (; tally.messages < TRANSFER_RANGES; tally.messages++)
		bench_check(&tally, target.memory + ranges[tally.messages].remote_offset,
			    range_size);
	return tally;
}

static void
transfers_close(void)
{
	transfer_end_close(&source);
	transfer_end_close(&target);
	port_close_all();
}

struct bench_path
transfers_open(struct bench_case *test, uint16_t sender, uint16_t receiver)
{
	source = (struct transfer_end){.ports = {sender}, .nb_ports = 1};
	target = (struct transfer_end){.ports = {receiver}, .nb_ports = 1};
	range_size = test->size;
	test->burst = TRANSFER_RANGES;
	transfer_end_open(&source, TRANSFER_RANGES * bench_stride(range_size), 0);
	transfer_end_open(&target, TRANSFER_RANGES * bench_stride(range_size), 0);
	transfer_end_look_up(&source);
	return (struct bench_path){transfers_post, .receive = transfers_reap,
				   .close = transfers_close};
}
