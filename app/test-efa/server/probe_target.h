/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef TEST_EFA_PROBE_TARGET_H
#define TEST_EFA_PROBE_TARGET_H

/* The end of a probe that receives. It does only what it is asked, so it can be on another host. */

#include "common/port.h"
#include "common/tracker.h"

struct probe_end;

/* All zero is a closed target. */
struct probe_target {
	struct probe_end *end;
	uint32_t length; /* that messages should have */
	bool split;
	struct tracker tracker;
	struct tally tally;
	uint32_t errors;
	uint32_t strangers; /* completions without the sender's address handle and queue pair */
	uint32_t sender_qpns[2];
};

/*
 * A request has "step", and what that takes. Each reply but that to open is the state: the tally,
 * errors, strangers, and "touched" if a buffer without a completion holds data.
 *
 *   open     sender: see probe_end_describe(); replies in kind. Fills the region with key 1.
 *   receive  qp, count, length, split: post buffers
 *   poll     take the completions
 *   check    key: also replies "intact", which is whether the region holds that payload
 *   destroy  qp
 *   close
 *
 * Returns NULL on failure.
 */
json_t *probe_target_serve(struct probe_target *target, const struct port *port,
			   const json_t *request);
void probe_target_close(struct probe_target *target);

#endif /* TEST_EFA_PROBE_TARGET_H */
