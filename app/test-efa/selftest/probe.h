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

/* The target's queue pairs: some checks leave the first without buffers. */
enum {
	FULL,
	OPEN
};

/* Long enough for a message to have met a full receiver, or to have arrived. */
#define MOMENT_MS 50

struct probe {
	const struct options *options;
	const struct port *port;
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
	bool inline_sends;
	bool split_sends;
	bool split_receives;
	uint32_t qkey;
	uint32_t posted;			  /* which is also the next request's number */
	uint32_t numbers[PROBE_QPS][PROBE_DEPTH]; /* of the request in each slot */
	uint32_t last_completed;		  /* its number */
	uint32_t completed;
	uint32_t errors;
	uint32_t last_error; /* the device's status */
};

/* Give a session or a target port. It must be closed even if it fails. */
void probe_open(struct probe *probe, const struct options *options, const struct port *port,
		struct session *session, const struct port *target_port);
void probe_close(struct probe *probe);

/* Send to another probe's target from now on. The steps still go to this probe's own. */
void probe_aim_at(struct probe *probe, const struct probe *other);

/* Close a second probe of a check. If it has failed, so has the first. */
void probe_close_other(struct probe *probe, struct probe *other);

/* From now on, a send of the first queue pair fails if it finds no buffer. */
void probe_stop_retrying(struct probe *probe);

bool probe_spans_devices(const struct probe *probe);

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

/* A number of the target's state. */
static inline uint32_t
probe_count(const struct probe *probe, const char *key)
{
	return object_integer(probe->state, key);
}

#endif /* TEST_EFA_PROBE_H */
