/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef TEST_EFA_UTIL_H
#define TEST_EFA_UTIL_H

/* Messages, signals, time, waiting and JSON. */

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#include <jansson.h>
#include <rte_common.h>
#include <rte_cycles.h>

#define PROGRAM "dpdk-test-efa"

#define MAX_QUEUES 32
#define MAX_DEPTH 2048
#define BURST 32

enum status {
	STATUS_OK,
	STATUS_FAILED,
	STATUS_USAGE,
	STATUS_UNMET, /* a --require does not hold */
	STATUS_INTERRUPTED = 130,
};

/* What a loop does when it finds no work. */
enum idle {
	IDLE_SPIN,
	IDLE_YIELD,
	IDLE_SLEEP,
};

extern const char *const idle_names[];

/* Print one line on stderr. */
void say(const char *format, ...) __rte_format_printf(1, 2);

/* Keep the reason for a failure, for this thread's caller to print or to send. */
void failure_set(const char *format, ...) __rte_format_printf(1, 2);
const char *failure(void);
#define fail(...) (failure_set(__VA_ARGS__), -1)

/* To follow the text of a negative errno from a call that pins memory. */
#define MEMLOCK_HINT "; is the memlock limit (ulimit -l) too low?"
const char *memlock_hint(int error);

/* The first SIGINT or SIGTERM asks the program to stop; the second ends it. */
void stop_on_signals(void);
bool stop_requested(void);

void idle(enum idle how);

/* The index of name in a list that ends with NULL, or -1. */
int name_index(const char *const *names, const char *name);

void object_set_integer(json_t *object, const char *key, uint64_t value);
/* 0 and NULL if the key is missing. */
uint64_t object_integer(const json_t *object, const char *key);
const char *object_text(const json_t *object, const char *key);
/* In ISO 8601, UTC. */
json_t *time_to_json(time_t time);
void print_json_line(const json_t *json);
/* Takes over the reference to more. */
void object_merge(json_t *object, json_t *more);

static inline uint64_t
ticks_from_ms(uint64_t ms)
{
	return ms * (rte_get_tsc_hz() / MS_PER_S);
}

static inline double
seconds_from_ticks(uint64_t ticks)
{
	return (double)ticks / rte_get_tsc_hz();
}

#endif /* TEST_EFA_UTIL_H */
