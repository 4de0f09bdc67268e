/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef TEST_EFA_RDMA_H
#define TEST_EFA_RDMA_H

/*
 * One end of an RDMA test: its queues, its counters and its region.
 *
 * The region is an array of slots, one message each, and a message uses the same slot at both ends.
 * An end that is both a source and a destination has a second such array as its source.
 */

#include "port.h"
#include "tracker.h"

struct rdma_queue {
	/* The queue's own: its reads and writes. */
	struct rte_pmd_efa_counter *posted;
	/* The other end's writes; only for an echo by counter, and only in hardware. */
	struct rte_pmd_efa_counter *arrivals;
};

struct rdma_end {
	struct port *port;
	const struct test *test;
	uint8_t *memory;
	uint64_t stride;	/* from slot to slot */
	uint32_t slots;		/* for each queue */
	uint64_t source_offset; /* of the array that data comes from */
	struct rte_pmd_efa_region *region;
	struct rte_pmd_efa_remote remote;
	unsigned int nb_queues;
	struct rdma_queue queues[MAX_QUEUES];
	/* For transfers, in place of the queues. */
	struct rte_pmd_efa_rails *rails;
	struct rte_pmd_efa_range *ranges; /* by slot */
};

/* On failure there is nothing to close. */
int rdma_open(struct rdma_end *end, struct port *port, const struct test *test, bool is_client);
void rdma_close(struct rdma_end *end);

/* The region's descriptor, as a string for the other end's rdma_connect(). */
json_t *rdma_export(const struct rdma_end *end);
int rdma_connect(struct rdma_end *end, const json_t *descriptor);

/* Whether the port has heard that the other end's queues are started. */
bool rdma_peer_is_ready(const struct rdma_end *end, const struct rte_ether_addr *mac);

/* Post the test's operation for up to BURST messages. Returns how many were taken, or -1. */
int rdma_post(struct rdma_end *end, unsigned int queue, const uint64_t *seqs, unsigned int count);

/* Returns the number of completions, or -1 if one has failed. */
int rdma_poll(struct rdma_end *end, unsigned int queue,
	      struct rte_pmd_efa_rdma_completion completions[BURST]);

/* Check the slots that a queue's first messages went to, once all have landed. */
void rdma_verify_slots(const struct rdma_end *end, unsigned int queue, uint64_t messages,
		       struct tally *tally);

/* Where a message lands. */
static inline uint8_t *
rdma_slot(const struct rdma_end *end, unsigned int queue, uint64_t seq)
{
	return end->memory + (queue * end->slots + (seq & (end->slots - 1))) * end->stride;
}

/* The key of a message's contents. Only an echoed message has contents of its own. */
uint64_t rdma_key(const struct rdma_end *end, unsigned int queue, uint64_t seq);

#endif /* TEST_EFA_RDMA_H */
