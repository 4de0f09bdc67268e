/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * Replicate a log. The leader writes new records into each replica's memory, with a notice of how
 * many there now are. A replica that dies and comes back is sent the whole log again.
 *
 *   efa-rdma-log -a 0000:00:06.0,listen=0.0.0.0:7600,allow=10.0.0.0/24 -- replica
 *   efa-rdma-log -a 0000:00:06.0 -- leader HOST1:7600 HOST2:7600 HOST3:7600
 */

#include <stdio.h>

#include "common.h"

#define RECORDS 2000
#define MAX_REPLICAS 8
#define APPEND_US 1000

struct replica {
	struct rte_pmd_efa_remote log; /* its length is 0 until it has been found */
	struct rte_pmd_efa_range range;
	uint32_t has, sent; /* numbers of records; they differ while a transfer runs */
};

static uint64_t records[RECORDS];
static struct rte_pmd_efa_region *region;
static struct rte_pmd_efa_rails *rails;

static void
bring_up_to_date(struct replica *replica, const char *host, uint32_t length)
{
	const uint64_t offset = replica->has * sizeof(records[0]);
	const struct rte_pmd_efa_transfer transfer = {.local = &region,
						      .remote = &replica->log,
						      .ranges = &replica->range,
						      .nb_ranges = 1,
						      .cookie = (uintptr_t)replica,
						      .flags = RTE_PMD_EFA_TRANSFER_F_NOTICE,
						      .notice = length};

	if (replica->sent != replica->has || replica->has == length ||
	    (replica->log.length == 0 &&
	     rte_pmd_efa_region_lookup(PORT, host, "log", 0, &replica->log) < 0))
		return;
	replica->range =
		(struct rte_pmd_efa_range){offset, offset, length * sizeof(records[0]) - offset};
	if (check(rte_pmd_efa_transfer_write(rails, &transfer, 1), "write") == 1)
		replica->sent = length;
}

static void
run_leader(char **hosts, int nb_replicas)
{
	struct replica replicas[MAX_REPLICAS] = {0};
	struct rte_pmd_efa_transfer_completion done;
	uint32_t length = 0;

	for (int i = 0; i < nb_replicas; i++)
		check(rte_pmd_efa_peer_add(PORT, hosts[i]), hosts[i]);
	for (int complete = 0; complete < nb_replicas;) {
		if (length < RECORDS) {
			records[length] = (uint64_t)length * length;
			length++;
		}
		for (int i = 0; i < nb_replicas; i++)
			bring_up_to_date(&replicas[i], hosts[i], length);
		rte_delay_us_sleep(APPEND_US);
		while (check(rte_pmd_efa_transfer_poll(rails, &done, 1), "poll") == 1) {
			struct replica *replica = (struct replica *)(uintptr_t)done.cookie;

			if (done.status != 0)
				*replica = (struct replica){0};
			replica->has = replica->sent;
			complete += replica->has == RECORDS;
		}
	}
	printf("%d replicas have %d records\n", nb_replicas, RECORDS);
}

static void
run_replica(void)
{
	struct rte_pmd_efa_transfer_completion notice;

	check(rte_pmd_efa_region_publish(region, "log"), "publish");
	for (uint64_t applied = 0; applied < RECORDS;) {
		if (check(rte_pmd_efa_transfer_wait(rails, &notice, 1, TIMEOUT_US), "wait") == 0)
			check(-ETIMEDOUT, "wait for the leader");
		if (applied == 0)
			fputs("following the leader\n", stderr);
		for (; applied < notice.cookie && applied < RECORDS; applied++)
			check(records[applied] == applied * applied ? 0 : -EILSEQ,
			      "apply a record");
	}
	printf("applied %d records\n", RECORDS);
	wait_for_peer_to_leave(PORT);
}

int
main(int argc, char **argv)
{
	const int used = rte_eal_init(argc, argv), nb_hosts = argc - used - 2;
	const char *role = used >= 0 && nb_hosts >= 0 ? argv[used + 1] : "";
	const bool leads = strcmp(role, "leader") == 0 && nb_hosts > 0 && nb_hosts <= MAX_REPLICAS;
	const struct rte_pmd_efa_region_conf memory = {
		.addr = records,
		.length = sizeof(records),
		.access = leads ? 0 : RTE_PMD_EFA_ACCESS_REMOTE_WRITE};
	const struct rte_pmd_efa_rails_conf conf = {.port_ids = (uint16_t[]){PORT},
						    .nb_ports = 1,
						    .nb_queues = 1,
						    .queue_flags = RTE_PMD_EFA_RDMA_QUEUE_F_SLEEP};

	if (!leads && (strcmp(role, "replica") != 0 || nb_hosts != 0))
		rte_exit(EXIT_FAILURE,
			 "usage: efa-rdma-log EAL-OPTIONS -- replica|leader HOST:PORT...\n");
	require(PORT, RTE_PMD_EFA_CAP_RDMA_WRITE | RTE_PMD_EFA_CAP_RX_INTR);
	check(rte_pmd_efa_region_register(PORT, &memory, &region), "register the log");
	check(rte_pmd_efa_rails_create(&conf, &rails), "create the rails");
	if (leads)
		run_leader(argv + used + 2, nb_hosts);
	else
		run_replica();
	check(rte_pmd_efa_rails_destroy(rails), "destroy the rails");
	check(rte_pmd_efa_region_deregister(region), "deregister");
	check(rte_eth_dev_close(PORT), "close the port");
	return rte_eal_cleanup();
}
