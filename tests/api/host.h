/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef HOST_H
#define HOST_H

/* A host with one or two ports, a set of rails over them, and memory that each port has published.
 */

#include "rig.h"

#define HOST_PORTS 2
#define KIB 1024u
#define MIB (1024 * KIB)
#define HOST_MEMORY (8 * MIB)

struct host {
	uint16_t nb_ports;
	uint16_t ports[HOST_PORTS];
	uint8_t *memory;
	struct rte_pmd_efa_region *regions[HOST_PORTS];
	struct rte_pmd_efa_rails *rails;
};

/* One host's way to another. */
struct path {
	struct host *from, *to;
	struct rte_pmd_efa_remote remotes[HOST_PORTS];
};

/* Its ports are on devices from the first on. conf needs no ports. */
struct host host_open(unsigned int first_device, uint16_t nb_ports, const char *devargs,
		      struct rte_pmd_efa_rails_conf conf);
void host_free(struct host *host);
/* Writes a new pattern, in which no two pages are alike. */
void host_fill(const struct host *host);
struct path path_open(struct host *from, struct host *to);
struct rte_pmd_efa_transfer
path_transfer(const struct path *path, const struct rte_pmd_efa_range *ranges, uint32_t nb_ranges);
void transfer_post(const struct path *path, enum verb verb,
		   const struct rte_pmd_efa_transfer *transfer);
struct rte_pmd_efa_transfer_completion host_wait(const struct host *host);
/* Runs one transfer to its end, and returns its status. VERB_WRITE_IMM adds a notice. */
int transfer_run(const struct path *path, enum verb verb, struct rte_pmd_efa_transfer transfer);
bool ranges_are_equal(const struct path *path, const struct rte_pmd_efa_range *ranges,
		      uint32_t nb_ranges);

#endif /* HOST_H */
