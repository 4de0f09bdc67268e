/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * Move scattered pages to a peer over two devices. The sink sleeps until one notice says that they
 * are all there. The source knows one of its ports, and learns of the other.
 *
 *   efa-rdma-pages -a 0000:00:06.0,listen=0.0.0.0:7600,allow=10.0.0.0/24 -a 0000:00:07.0 -- sink
 *   efa-rdma-pages -a 0000:00:06.0,peer=SINK:7600 -a 0000:00:07.0 -- source
 */

#include <stdio.h>

#include "common.h"

#define NB_PORTS 2
#define PAGES 512
#define PAGE_BYTES 4096
#define MOVED 200
#define NEEDS (RTE_PMD_EFA_CAP_RDMA_WRITE | RTE_PMD_EFA_CAP_RX_INTR)

static const uint16_t ports[NB_PORTS] = {0, 1};
static uint8_t pages[PAGES][PAGE_BYTES];
static struct rte_pmd_efa_region *region;
static struct rte_pmd_efa_rails *rails;

/* Where the sink wants its nth page. */
static uint64_t
place_of(unsigned int n)
{
	return n * 37 % PAGES;
}

static struct rte_pmd_efa_transfer_completion
wait_for_completion(void)
{
	struct rte_pmd_efa_transfer_completion done;

	if (check(rte_pmd_efa_transfer_wait(rails, &done, 1, TIMEOUT_US), "wait") == 0)
		check(-ETIMEDOUT, "wait");
	check(done.status, "transfer");
	return done;
}

static void
run_source(void)
{
	struct rte_pmd_efa_remote remotes[NB_PORTS];
	struct rte_pmd_efa_range ranges[MOVED];
	const struct rte_pmd_efa_transfer transfer = {.local = &region,
						      .remote = remotes,
						      .ranges = ranges,
						      .nb_ranges = MOVED,
						      .flags = RTE_PMD_EFA_TRANSFER_F_NOTICE,
						      .notice = MOVED,
						      .timeout_ms = 10000};

	check(rte_pmd_efa_rails_lookup(rails, NULL, "pages", TIMEOUT_US, remotes), "look up");
	for (uint64_t n = 0; n < MOVED; n++) {
		memset(pages[2 * n], (int)n + 1, PAGE_BYTES);
		ranges[n] = (struct rte_pmd_efa_range){2 * n * PAGE_BYTES, place_of(n) * PAGE_BYTES,
						       PAGE_BYTES};
	}
	check(rte_pmd_efa_transfer_write(rails, &transfer, 1), "write");
	wait_for_completion();
	printf("moved %d pages\n", MOVED);
}

static void
run_sink(void)
{
	const struct rte_pmd_efa_transfer_completion notice = wait_for_completion();

	for (unsigned int n = 0; n < notice.cookie && n < MOVED; n++)
		for (unsigned int i = 0; i < PAGE_BYTES; i++)
			check(pages[place_of(n)][i] == n + 1 ? 0 : -EILSEQ, "verify a page");
	printf("received %u pages from peer %u\n", (unsigned int)notice.cookie, notice.peer_id);
	wait_for_peer_to_leave(notice.port_id);
}

int
main(int argc, char **argv)
{
	const int used = rte_eal_init(argc, argv);
	const char *role = used >= 0 && argc - used == 2 ? argv[used + 1] : "";
	const bool sink = strcmp(role, "sink") == 0;
	const struct rte_pmd_efa_region_conf memory = {
		.addr = pages,
		.length = sizeof(pages),
		.access = sink ? RTE_PMD_EFA_ACCESS_REMOTE_WRITE : 0};
	const struct rte_pmd_efa_rails_conf conf = {.port_ids = ports,
						    .nb_ports = NB_PORTS,
						    .queue_flags = RTE_PMD_EFA_RDMA_QUEUE_F_SLEEP};

	if (!sink && strcmp(role, "source") != 0)
		rte_exit(EXIT_FAILURE, "usage: efa-rdma-pages EAL-OPTIONS -- sink|source\n");
	require(ports[0], NEEDS);
	require(ports[1], NEEDS);
	check(rte_pmd_efa_rails_create(&conf, &rails), "create the rails");
	check(rte_pmd_efa_rails_register(rails, &memory, sink ? "pages" : NULL, &region),
	      "register the pages");
	if (sink)
		run_sink();
	else
		run_source();
	check(rte_pmd_efa_rails_destroy(rails), "destroy the rails");
	check(rte_pmd_efa_region_deregister(region), "deregister");
	check(rte_eth_dev_close(ports[0]), "close a port");
	check(rte_eth_dev_close(ports[1]), "close a port");
	return rte_eal_cleanup();
}
