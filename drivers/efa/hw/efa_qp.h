/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_QP_H
#define EFA_QP_H

/*
 * An SRD queue pair with a completion queue of its own, so that no completion outlives its owner.
 *
 * Both back ends show the same three rings. With `direct` they are the device's. With `verbs` they
 * are shadows in host memory, which efa_shadow.c turns into libefa calls at each doorbell and poll.
 */

#include "efa_adapter.h"

/* How many operations a counter can count, each with its bit in the kernel's and our API. */
#define EFA_OP_COUNT 6

struct efa_cntr;

struct efa_cq {
	const struct efa_cqe *next;
	uint32_t phase; /* EFA_CQE_PHASE or 0: what a new entry has */
	uint32_t consumed;
	const struct efa_cqe *ring;
	const struct efa_cqe *end;
	uint32_t *doorbell; /* NULL if the device wants none */
	uint32_t event_bits;
};

struct efa_sq {
	struct efa_wqe *ring;
	uint32_t *doorbell;
	uint32_t mask;
	uint32_t produced;
	uint32_t db_pending; /* entries written since the last doorbell */
	uint32_t max_batch;
};

struct efa_rq {
	struct efa_rx_desc *ring;
	uint32_t *doorbell;
	uint32_t mask;
	uint32_t produced;
};

#define EFA_QP_MAX_MAPS 6

/* How to map a queue pair's three rings and their doorbells, one after another. */
struct efa_qp_maps {
	struct efa_qp_map {
		uint64_t offset;
		uint32_t length; /* 0 if there is no such part */
		int protection;
	} parts[EFA_QP_MAX_MAPS];
};

struct efa_qp {
	struct efa_cq cq;
	struct efa_shadow *shadow; /* NULL on the direct back end */
	struct efa_rq rq;
	struct efa_sq sq;
	struct efa_adapter *hw;
	struct ibv_qp *verbs; /* NULL while there is no queue pair */
	struct ibv_cq_ex *verbs_cq;
	uint32_t qkey; /* never 0 */
	uint16_t qpn;
	bool has_failed;   /* the control thread has found it in the error state */
	bool cntr_refused; /* it was created without its optional counter */
	uint8_t *window;   /* where the rings are, once they are shared; or NULL */
};

/* A descriptor that becomes readable when an armed completion queue gets an entry. */
struct efa_cq_events {
	struct ibv_comp_channel *channel;
	int fd;
};

struct efa_qp_conf {
	uint32_t send_depth; /* powers of two, or 0 */
	uint32_t recv_depth;
	uint16_t recv_sge;
	uint16_t max_inline_send; /* bytes */
	uint8_t rnr_retry;
	uint8_t sl;
	bool direct;
	bool rdma;
	bool want_src_gid;
	bool low_latency; /* try that service level before sl */
	/* These two are for the verbs back end. */
	bool inline_write; /* entries may have EFA_WQE_INLINE, with their data's address */
	bool rate_hint;	   /* or EFA_WQE_RATE_HINT */
	const struct efa_cq_events *events;   /* or NULL */
	struct efa_cntr *cntrs[EFA_OP_COUNT]; /* by the operation's bit number, or NULL */
	const struct efa_cntr *optional_cntr; /* the one of them that it can do without */
};

/* Make it a queue pair that does not exist, whose completion queue polls as empty. */
void efa_qp_init(struct efa_qp *qp);

/* Create it, ready to send and receive, with a fresh random qkey. */
int efa_qp_create(struct efa_qp *qp, struct efa_adapter *hw, const struct efa_qp_conf *conf);

/*
 * Destroy the queue pair: the device uses none of its buffers afterwards. The completions that came
 * before can still be polled, until efa_qp_destroy().
 */
void efa_qp_halt(struct efa_qp *qp);
/*
 * Before a halt, if nothing that the device has acknowledged may go unseen. A direct ring can be
 * read afterwards, but libefa discards the completions of a queue pair that is gone.
 */
void efa_qp_refuse_messages(struct efa_qp *qp);
void efa_qp_destroy(struct efa_qp *qp);

/* Whether the queue pair has been created, and not halted. */
static inline bool
efa_qp_is_live(const struct efa_qp *qp)
{
	return qp->verbs != NULL;
}

/* Whether this host sees each aligned 128 bytes of a peer's write land in order. */
bool efa_qp_has_order_128(const struct efa_qp *qp);

/* Ask the device whether the queue pair has left the working state. */
bool efa_qp_has_failed(const struct efa_qp *qp);

int efa_cq_events_open(struct efa_cq_events *events, struct efa_adapter *hw);
void efa_cq_events_close(struct efa_cq_events *events);

/* Take the events that have come. */
void efa_cq_events_take(const struct efa_cq_events *events, struct efa_qp *qp);

/* Ask for one event. Poll afterwards: an entry that came before may raise none. */
void efa_cq_arm(struct efa_qp *qp);

/* Random bits that no other process shares, whatever seeds the application has set. */
uint64_t efa_random(void);

/* efa_qp_share.c: these log nothing. */

/* Move the direct rings to a window, unless they are there. Nobody may use them meanwhile. */
int efa_qp_share(struct efa_qp *qp, uint8_t *window, struct efa_qp_maps *maps);
/* In another process, map them at the same addresses, through a copy of efa_adapter_fd(). */
int efa_qp_maps_apply(const struct efa_qp_maps *maps, int device_fd, uint8_t *window);

#endif /* EFA_QP_H */
