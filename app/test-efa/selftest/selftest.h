/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef TEST_EFA_SELFTEST_H
#define TEST_EFA_SELFTEST_H

/* What the driver assumes about the device, and how each assumption is tried. */

#include "client/client.h"
#include "probe.h"

enum verdict {
	HELD,
	BROKEN,
	NOT_OBSERVABLE,
	NB_VERDICTS,
};

struct selftest {
	struct options options; /* the user's, with the length of the current test */
	struct client client;
	json_t *no_contact; /* why no frame has passed between the ports; NULL if one has */
	unsigned int nb_without_memory; /* checks that a set-up error kept from running */
};

/* A check leaves what it saw in failure(), whatever its verdict. */
#define conclude(verdict, ...) (failure_set(__VA_ARGS__), (verdict))

#define NO_WRITE "a device or its rdma-core has no RDMA write"

struct assumption {
	const char *id; /* as in doc/verification.rst */
	const char *claim;
	const char *if_broken;
	/* One of these three. */
	enum verdict (*through_verbs)(struct probe *probe);
	enum verdict (*through_driver)(struct selftest *selftest);
	const char *why_not_observable;
};

/* Ends with an entry that has no id. */
extern const struct assumption assumptions[];

/* verbs_checks.c */
enum verdict check_head_of_line(struct probe *probe);
enum verdict check_write_complete(struct probe *probe);
enum verdict check_ring_slots(struct probe *probe);
enum verdict check_cq_size(struct probe *probe);
enum verdict check_delivered_once(struct probe *probe);
enum verdict check_delivered_soon(struct probe *probe);
enum verdict check_two_buffer_receive(struct probe *probe);
enum verdict check_two_buffer_send(struct probe *probe);
enum verdict check_longest_message(struct probe *probe);
enum verdict check_retry_forever(struct probe *probe);
enum verdict check_all_served(struct probe *probe);
enum verdict check_posted_buffers(struct probe *probe);
enum verdict check_failed_send(struct probe *probe);
enum verdict check_inline_send(struct probe *probe);
enum verdict check_empty_write(struct probe *probe);
enum verdict check_immediate_sender(struct probe *probe);
enum verdict check_refusal(struct probe *probe);
enum verdict check_destroy(struct probe *probe);
enum verdict check_qkey(struct probe *probe);
enum verdict check_region_range(struct probe *probe);
enum verdict check_loopback(struct selftest *selftest);

/* driver_checks.c */
enum verdict check_counter_after_data(struct selftest *selftest);
enum verdict check_ring_formats(struct selftest *selftest);
enum verdict check_completion_last(struct selftest *selftest);
enum verdict check_small_writes(struct selftest *selftest);
enum verdict check_counters_count(struct selftest *selftest);
enum verdict check_immediate_counts(struct selftest *selftest);
enum verdict check_remote_counter(struct selftest *selftest);
enum verdict check_limits(struct selftest *selftest);

/* The shape of the ports during the checks. */
extern const struct port_shape selftest_shape;

/* Run a test, for so many messages or so long. Its unset fields get defaults. NULL on failure. */
struct result *selftest_run(struct selftest *selftest, struct test test, uint64_t iters,
			    uint64_t duration_ms);

/* The port sends one frame a message until it is started in another shape. */
void selftest_stop_packing(const struct port *port);

/* Open a probe, run a check on it, and close it. */
enum verdict selftest_probe(struct selftest *selftest, enum verdict (*check)(struct probe *probe),
			    bool to_own_device);

/* Measure how the device retries toward a server, and print that unless --json is given. */
json_t *selftest_retries(struct selftest *selftest);

/* Measure the message rates, and print them unless --json is given. Returns them as an object. */
json_t *selftest_sweep(struct selftest *selftest);

#endif /* TEST_EFA_SELFTEST_H */
