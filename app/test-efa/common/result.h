/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef TEST_EFA_RESULT_H
#define TEST_EFA_RESULT_H

/* What one test has found, and its JSON form. */

#include <time.h>

#include "histogram.h"
#include "test.h"
#include "tracker.h"

struct result {
	struct test test;
	time_t time; /* of its start */
	enum idle idle;
	bool shared_thread;  /* one thread ran both ends */
	const char *counter; /* the kind that the test's queues had; NULL if none was asked for */
	bool interrupted;
	bool refused; /* one of the ends cannot do this test */

	/* These cover the first message and the warm-up too. */
	uint64_t sent;
	struct tally tally;
	uint64_t allowed_drops; /* of both ends; see port_allowed_drops() */

	/* These cover the measurement alone. */
	uint64_t messages; /* that arrived */
	double seconds;
	uint64_t unsent; /* fell due at a fixed rate, but found no room before the end */
	/* From the server to the client, in a test of both ways. */
	uint64_t reverse_messages;
	double reverse_seconds;
	/* What an EFA client sent in a test with frames, and the device's messages for it. */
	uint64_t tx_frames;
	uint64_t tx_messages;

	struct histogram first;
	struct histogram warmup;
	struct histogram measured;

	/* The result holds a reference to each; any may be NULL. */
	json_t *peer; /* the server as it was named */
	json_t *client;
	json_t *server;
	json_t *retransmits;
	json_t *server_retransmits;
	json_t *error; /* why the test ended early */
};

/* NULL on failure. */
struct result *result_create(const struct test *test);
void result_destroy(struct result *result);

uint64_t result_lost(const struct result *result);
double result_messages_per_s(const struct result *result);
double result_gbit_per_s(const struct result *result);
double result_reverse_per_s(const struct result *result);
bool result_is_simulated(const struct result *result);

/* The number of samples, the percentiles and their like. */
json_t *result_distribution(const struct histogram *histogram);
json_t *result_to_json(const struct result *result);

#endif /* TEST_EFA_RESULT_H */
