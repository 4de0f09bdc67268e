/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef HOST_H
#define HOST_H

/* A host with some ports, a set of rails over them, and memory that it has published. */

#include "rig.h"

#define HOST_PORTS 4
#define KIB 1024u
#define MIB (1024 * KIB)
#define PAGE (4 * KIB)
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
/* The same through the calls on a whole set, so regions[0] is the only handle. */
struct host host_open_set(unsigned int first_device, uint16_t nb_ports, const char *devargs,
			  struct rte_pmd_efa_rails_conf conf);
void host_free(struct host *host);
/* Writes a new pattern, in which no two pages are alike. */
void host_fill(const struct host *host);
struct path path_open(struct host *from, struct host *to);
/* Introduces only the first ports, and looks the memory up for the whole set. */
struct path path_open_set(struct host *from, struct host *to);
/* Fills in pages of which no two are adjacent, within so many pages from an offset. */
void scatter_pages(struct rte_pmd_efa_range *pages, uint32_t count, uint64_t offset);
/* The sum over the host's ports of rdma_read_WHAT and rdma_write_WHAT. */
uint64_t host_moved(const struct host *host, const char *what);
uint64_t port_moved(uint16_t port, const char *what);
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
