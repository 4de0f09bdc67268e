/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Transfers of many ranges, between ports of this process. */

#ifndef BENCH_TRANSFERS_H
#define BENCH_TRANSFERS_H

#include "bench.h"
#include "port.h"

#define TRANSFER_MAX_PORTS 2
#define TRANSFER_RANGES 4096

/* Memory, and a set of rails over ports that have each published it. */
struct transfer_end {
	uint16_t ports[TRANSFER_MAX_PORTS];
	uint16_t nb_ports;
	char *memory;
	struct rte_pmd_efa_region *region;
	struct rte_pmd_efa_remote remotes[TRANSFER_MAX_PORTS];
	struct rte_pmd_efa_rails *rails;
};

/* The ports are in place already. No queues means the default number. */
void transfer_end_open(struct transfer_end *end, size_t size, uint16_t nb_queues);
/* Each port has the other end's as its only peer. */
void transfer_end_look_up(struct transfer_end *end);
void transfer_end_close(struct transfer_end *end);

struct bench_path transfers_open(struct bench_case *test, uint16_t sender, uint16_t receiver);

#endif /* BENCH_TRANSFERS_H */
