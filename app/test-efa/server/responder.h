/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef TEST_EFA_RESPONDER_H
#define TEST_EFA_RESPONDER_H

/* The server's side of one test: it echoes, acknowledges and counts. Nothing here waits. */

#include "common/frame.h"
#include "common/rdma.h"

struct responder_queue {
	struct tracker tracker;
	/* Answers to what this Rx queue has brought, which its Tx queue has yet to take. */
	struct rte_mbuf *frames[BURST];
	unsigned int nb_frames;
	/* Writes that have landed and are yet to be echoed. */
	uint64_t writes[MAX_DEPTH];
	unsigned int nb_writes;
	uint64_t arrivals;
	/* The stream toward the client, in a test of both ways. */
	uint64_t posted;
	uint64_t completed;
};

struct responder {
	struct port *port;
	struct test test;
	struct tally tally;
	struct rdma_end rdma;
	struct {
		bool on;
		uint64_t start;
		uint64_t ticks;
		uint64_t messages; /* that completed while it was on */
	} reverse;
	struct responder_queue queues[MAX_QUEUES];
};

/* NULL on failure. */
struct responder *responder_create(struct port *port, const struct test *test);
void responder_destroy(struct responder *responder);

/* Take over a data frame. Its queue's earlier answers must have been flushed. */
void responder_take(struct responder *responder, unsigned int queue, struct rte_mbuf *mbuf);

/* Send what answers a queue will take, and return whether that was all. */
bool responder_flush(struct responder *responder, unsigned int queue);

/* Returns how much RDMA work there was, or -1. */
int responder_poll_rdma(struct responder *responder);

/* Start or stop the stream toward the client, and say how far it has come. */
json_t *responder_reverse(struct responder *responder, bool on);

/* Check what one-sided writes have left. completed holds their number on each queue. */
void responder_verify(struct responder *responder, const json_t *completed);

#endif /* TEST_EFA_RESPONDER_H */
