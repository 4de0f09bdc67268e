/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef TEST_EFA_TEST_H
#define TEST_EFA_TEST_H

/* One test: what both ends must agree on. */

#include <jansson.h>

#include "util.h"

enum op {
	OP_SEND,
	OP_WRITE,
	OP_WRITE_IMM,
	OP_READ,
	OP_TRANSFER,
};

enum small_writes {
	SMALL_WRITES_PLAIN,
	SMALL_WRITES_RATE,
	SMALL_WRITES_LATENCY,
};

enum completion {
	COMPLETION_QUEUE,
	COMPLETION_COUNTER,
};

extern const char *const op_names[];
extern const char *const completion_names[];
extern const char *const small_writes_names[];

struct test {
	uint32_t id; /* in every frame, so that an earlier test's frames are ignored */
	enum op op;
	enum completion completion;
	uint32_t size;
	uint32_t depth; /* messages in flight on each queue */
	uint32_t queues;
	uint32_t rails; /* that transfers are spread over; 0 for other operations */
	enum small_writes small_writes;
	uint32_t rss_queues; /* the server's, which frames are spread over at random; or 0 */
	uint32_t burst;	     /* the most frames in one Tx burst; 0 for BURST */
	uint32_t rate;	     /* messages a second; 0 to send whenever there is room */
	bool latency;
	bool both_ways;
	bool echo; /* the server returns each message */
	bool verify;
};

/* Whether the server echoes even without --echo. */
static inline bool
test_always_echoed(const struct test *test)
{
	if (!test->latency)
		return test->both_ways && test->op == OP_SEND;
	return test->op == OP_SEND || test->op == OP_WRITE_IMM;
}

/* Whether the server posts reads or writes at its own pace. */
static inline bool
test_has_reverse_stream(const struct test *test)
{
	return test->both_ways && test->op != OP_SEND;
}

/* Whether the server needs the client's region. */
static inline bool
test_reaches_client(const struct test *test)
{
	return test->op != OP_SEND && (test->echo || test->both_ways);
}

/* Whether only the server can tell what has arrived. */
static inline bool
test_counted_by_server(const struct test *test)
{
	return !test->latency && !test->echo && (test->op == OP_SEND || test->op == OP_WRITE_IMM);
}

static inline bool
test_writes(const struct test *test)
{
	return test->op != OP_SEND && test->op != OP_READ;
}

/* Fails if the values are out of range or do not go together. */
int test_check(const struct test *test);

/* Add the keys that only some tests have. */
void test_add_optional_keys(const struct test *test, json_t *json);
json_t *test_to_json(const struct test *test);
int test_from_json(struct test *test, json_t *json);

#endif /* TEST_EFA_TEST_H */
