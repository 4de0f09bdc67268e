/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef RIG_H
#define RIG_H

/* Two ports with an RDMA queue and a region each, on top of the common fixture. */

#include "traffic.h"

#define RDMA RTE_PMD_EFA_QUEUE_RDMA
#define CAP_WRITE RTE_PMD_EFA_CAP_RDMA_WRITE
#define CAP_COUNTERS RTE_PMD_EFA_CAP_HW_COUNTERS

#define DEPTH 64
#define REGION_SIZE (256 * 1024)
/* Memory on both sides of a region, which nothing may change. */
#define GUARD_SIZE 4096
#define BLOCK 512

enum verb {
	VERB_READ,
	VERB_WRITE,
	VERB_WRITE_IMM,
};

/* Every verb that the port has. */
#define FOREACH_VERB(name, port)                                                                   \
	for (enum verb name = VERB_READ; (name) < verb_count(port); (name)++)

struct end {
	uint16_t port;
	uint8_t *memory; /* REGION_SIZE bytes between guards */
	uint32_t seed;	 /* what end_fill() last wrote */
	struct rte_pmd_efa_region *region;
};

/* a posts; b is the target. */
struct rig {
	struct end a, b;
	struct rte_pmd_efa_remote remote; /* b's region, as a sees it */
};

/* Skips the case unless the device has these RTE_PMD_EFA_CAP_*. */
void require(uint16_t port, uint32_t caps);
bool has(uint16_t port, uint32_t caps);
unsigned int verb_count(uint16_t port);
enum rte_pmd_efa_rdma_kind kind_of(enum verb verb);
/* Every remote right that the port can give, and local write. */
uint32_t all_access(uint16_t port);
/* A timeout that only a hang reaches. */
uint64_t long_us(void);

struct rte_pmd_efa_counter *counter_create(uint16_t port, enum rte_pmd_efa_counter_kind kind);
struct rte_pmd_efa_region *region_register(uint16_t port, void *addr, size_t length,
					   uint32_t access);
struct rte_pmd_efa_remote region_share(const struct rte_pmd_efa_region *region, uint16_t with);

/* Opens a port with these capabilities, registers its memory and sets up RDMA queue 0. */
struct end end_open(unsigned int device, const char *devargs, uint32_t caps);
/* Frees the memory; the port may be open or closed. */
void end_free(struct end *end);
/* Writes a new pattern over the region and its guards. */
void end_fill(struct end *end);
/* Asserts that all but a range still holds the pattern, guards included. */
void end_check_untouched(const struct end *end, size_t offset, size_t length);
/* Starts an RDMA queue, and waits until a peer knows of it. */
void queue_start_for(uint16_t port, uint16_t queue, uint16_t peer);

/* Leaves the queues stopped, so that counters can be attached. */
struct rig rig_open(const char *devargs, uint32_t caps);
void rig_start(struct rig *rig);
struct rig rig_running(const char *devargs, uint32_t caps);
void rig_free(struct rig *rig);

/* An operation on the same offset of both regions. */
struct rte_pmd_efa_rdma_op rig_op(const struct rig *rig, uint64_t offset, uint32_t length);
int post(uint16_t port, uint16_t queue, enum verb verb, const struct rte_pmd_efa_rdma_op *ops,
	 uint16_t count);
/* Posts count blocks on a's queue 0, each with its index as cookie and immediate. */
void rig_post_blocks(struct rig *rig, enum verb verb, uint16_t count);
struct rte_pmd_efa_rdma_completion poll_one(uint16_t port, uint16_t queue);
/* Polls for one success of each index below count. */
void poll_blocks(uint16_t port, enum rte_pmd_efa_rdma_kind kind, uint16_t count);
/* Runs one operation on queue 0 and returns its status. */
int run_op(uint16_t port, enum verb verb, struct rte_pmd_efa_rdma_op op);
/* Moves a range between fresh patterns, and asserts that exactly that range has moved. */
void rig_transfer(struct rig *rig, enum verb verb, uint64_t offset, uint32_t length);

#endif /* RIG_H */
