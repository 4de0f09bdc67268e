/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef TEST_EFA_PROBE_END_H
#define TEST_EFA_PROBE_END_H

/*
 * One end of a probe: two queue pairs on a port's device, driven through libibverbs. The driver
 * hides most of the device's answers, so selftest goes past it.
 */

#include <infiniband/verbs.h>

#include "port.h"

#define PROBE_QPS 2
#define PROBE_DEPTH 32
#define PROBE_SLOT_SIZE 10240
/* A receive of two buffers has this much in the first, and up to PROBE_EXTRA_SIZE in the second. */
#define PROBE_SPLIT_AT 1000
#define PROBE_EXTRA_SIZE 2048
/* The most that a send carries in its request. */
#define PROBE_INLINE_SIZE 12
#define PROBE_REGION_SIZE (128 * 1024)
/* Not the region's virtual address, as the driver's regions do not have theirs. */
#define PROBE_REGION_ADDRESS (UINT64_C(1) << 40)

struct probe_memory {
	uint8_t region[PROBE_REGION_SIZE];
	uint8_t slots[PROBE_QPS][PROBE_DEPTH][PROBE_SLOT_SIZE];
	uint8_t extras[PROBE_QPS][PROBE_DEPTH][PROBE_EXTRA_SIZE];
};

struct probe_qp {
	struct ibv_cq *cq;
	struct ibv_qp *verbs;
	uint32_t busy_slots; /* a request's id is its slot */
};

struct probe_end {
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_ah *ah;	   /* of the other end */
	struct ibv_ah *earlier_ah; /* of the one before, for the sends that still wait there */
	struct probe_memory *memory;
	/* Each part of the memory has a key of its own. */
	struct ibv_mr *region, *slots, *extras;
	struct probe_qp qps[PROBE_QPS];
	uint32_t caps; /* the port's */
	uint32_t qkey;
	uint32_t max_length;
	uint32_t max_inline;
	uint32_t max_send_buffers;
	uint32_t max_receive_buffers;
};

/* NULL on failure. */
struct probe_end *probe_end_open(const struct port *port);
void probe_end_close(struct probe_end *end);

/* What the other end needs to know: gid, qpns, qkey, rkey, caps and max_receive_buffers. */
json_t *probe_end_describe(const struct probe_end *end);

/* An end may connect twice. */
int probe_end_connect(struct probe_end *end, const json_t *other);

/* Make a queue pair anew, so that a send to a full receiver fails at once. */
int probe_qp_stop_retrying(struct probe_end *end, struct probe_qp *qp);

int probe_qp_destroy(struct probe_qp *qp);

/* Returns the slot, which is busy until probe_qp_poll() gives its completion; or -1. */
int probe_qp_take_slot(struct probe_qp *qp);

/* Returns whether there was a completion. */
bool probe_qp_poll(struct probe_qp *qp, struct ibv_wc *completion);

#endif /* TEST_EFA_PROBE_END_H */
