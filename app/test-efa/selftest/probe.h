/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef TEST_EFA_PROBE_H
#define TEST_EFA_PROBE_H

/*
 * The end of a probe that sends, and that directs the target. After a step has failed the others do
 * nothing, so a probe is written without checks and has_failed is looked at once.
 */

#include "client/session.h"
#include "common/probe_end.h"

struct probe {
	const struct options *options;
	struct probe_end *end;
	/* The target is the server of this session, or else on a local port. */
	struct session *session;
	const struct port *target_port;
	struct probe_target local_target;
	json_t *target; /* see probe_end_describe() */
	json_t *state;	/* the target's, after its last step */

	bool has_failed;
	json_t *why_failed;
	uint32_t length; /* of the messages */
	bool split_sends;
	bool split_receives;
	uint32_t qkey;
	uint32_t posted;
	uint32_t completed[PROBE_QPS];
	uint32_t errors;
	uint32_t last_error; /* the device's status */
};

/* Give a session or a target port. It must be closed even if it fails. */
void probe_open(struct probe *probe, const struct options *options, const struct port *port,
		struct session *session, const struct port *target_port);
void probe_close(struct probe *probe);

/* Whether both ends have these RTE_PMD_EFA_CAP_*. */
bool probe_has(const struct probe *probe, uint32_t caps);

void probe_post_receives(struct probe *probe, unsigned int qp, unsigned int count);
void probe_destroy_target(struct probe *probe, unsigned int qp);
void probe_destroy_sender(struct probe *probe, unsigned int qp);
bool probe_target_holds(struct probe *probe, uint64_t key);

void probe_send(struct probe *probe, unsigned int from, unsigned int to, unsigned int count);

/* From the start of this end's region, on the first queue pair of each end. */
void probe_rdma(struct probe *probe, enum op op, uint64_t remote_offset);

/* Wait until so many requests have completed in all, for at most --loss-timeout. */
bool probe_await_completions(struct probe *probe, uint32_t count);

/* The same for messages at the target. It looks once more when the time is up. */
bool probe_await_arrivals(struct probe *probe, uint32_t count, uint64_t timeout_ms);

/* Sleep, and then take the completions. */
void probe_pause(struct probe *probe, uint64_t ms);

static inline uint32_t
probe_completed(const struct probe *probe)
{
	return probe->completed[0] + probe->completed[1];
}

/* A number of the target's state. */
static inline uint32_t
probe_count(const struct probe *probe, const char *key)
{
	return object_integer(probe->state, key);
}

#endif /* TEST_EFA_PROBE_H */
