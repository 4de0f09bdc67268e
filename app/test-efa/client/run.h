/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef TEST_EFA_RUN_H
#define TEST_EFA_RUN_H

/* The client's side of one test. run.c paces and times the messages; a transport moves them. */

#include "common/result.h"
#include "progress.h"
#include "session.h"

struct flight {
	uint64_t start; /* when the message was due, or else posted */
	uint64_t posted;
};

/* One queue's messages, which are numbered from 0. */
struct lane {
	unsigned int queue;
	uint64_t next;
	uint64_t oldest;      /* those before it have arrived, or are no longer awaited */
	uint64_t phase_first; /* those before it belong to an earlier phase */
	uint32_t in_flight;
	struct tracker tracker;

	/* For sends. */
	struct frame_header header;
	struct rte_mbuf *staged[BURST]; /* frames from next on, which the queue has yet to take */
	unsigned int nb_staged;

	/* For RDMA. */
	uint64_t prepared;    /* the slots of those before it are ready */
	uint64_t completions; /* of reads and writes */
	uint64_t immediates;
	uint64_t reverse_writes; /* that the server has completed toward it */

	struct flight flights[TRACKER_SPAN];
};

struct run {
	struct session *session;
	const struct test *test;
	const struct transport *transport;
	struct result *result;
	struct histogram *histogram; /* the current phase's */
	double ns_per_tick;
	uint32_t in_flight;
	uint64_t last_arrival;
	uint64_t slowest_ns; /* since the last update of the progress */
	struct tally tally;
	struct tally server_tally;
	struct progress progress;
	struct rdma_end rdma;
	struct lane lanes[];
};

/* Functions that return int give -1 on failure. */
struct transport {
	/* Get ready, and add to the request that begins the test. */
	int (*open)(struct run *run, json_t *request);
	/* Take the server's reply. */
	int (*connect)(struct run *run, const json_t *reply);
	/* Post up to count messages from lane->next on. Returns how many, and when. */
	int (*post)(struct run *run, struct lane *lane, unsigned int count, uint64_t *now);
	/* Call run_arrived() for what has arrived. Returns how much work there was. */
	int (*poll)(struct run *run);
	/* Release everything. With complete, every message has arrived. */
	void (*close)(struct run *run, bool complete);
};

extern const struct transport send_transport;
extern const struct transport rdma_transport;

/* On failure result->server tells whether the test had begun, and so has results. */
int run_test(struct session *session, struct result *result);

/* A message's round trip has ended. */
void run_arrived(struct run *run, struct lane *lane, uint64_t seq, uint64_t now);

#endif /* TEST_EFA_RUN_H */
