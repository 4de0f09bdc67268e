/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The adapter's state, shared by the files of this folder only. */

#ifndef EFA_SIM_MODEL_H
#define EFA_SIM_MODEL_H

#include <sys/queue.h>

#include "adapter.h"
#include "common.h"
#include "ring.h"
#include "spec.h"
#include "table.h"

#define SIM_BATCH 128 /* requests of one queue pair that share their DMA calls */
#define SIM_RECV_SGES 3
#define SIM_RECV_LOOKAHEAD 8
#define SIM_SUB_CQS 2
#define SIM_INJECTIONS 16
#define SIM_MR_INDEX_BITS 19
#define SIM_MR_HOLES 4 /* later ones go unnoticed */
#define SIM_RNR_FOREVER 7
#define SIM_BACKOFF_STEPS 8

struct sim_uar {
	uint32_t users;
};

struct sim_pd {
	uint32_t users;
	uint16_t ah_of_device[SIM_MAX_DEVICES];
};

struct sim_ah {
	uint8_t gid[SIM_GID_SIZE];
	struct sim_device *peer; /* NULL if nobody has that GID */
	uint64_t serial;	 /* tells it from an earlier handle with the same number */
	uint32_t references;
	uint16_t pd;
};

struct sim_mr {
	struct sim_mr_params params;
	uint32_t lkey;
	uint32_t rkey;
	unsigned int hole_count;
	struct sim_hole {
		uint64_t start, end;
	} holes[SIM_MR_HOLES];
	uint64_t pages[];
};

struct sim_cq {
	struct sim_cq_params params;
	struct sim_device *dev;
	uint64_t sub_produced[SIM_SUB_CQS];
	uint64_t produced;
	uint64_t consumed;
	uint64_t unread_since;
	uint32_t queue_entries; /* the shares of the queues that complete here */
	uint32_t users;
	uint32_t last_doorbell;
	uint16_t index;
	uint8_t event_sequence;
	bool has_doorbell;
	bool armed;
	bool maybe_armed;
	bool unbounded; /* has had completions that no posted request stands for */
	bool overflowed;
};

struct sim_counter {
	struct sim_counter_params params;
	struct sim_device *dev;
	LIST_ENTRY(sim_counter) link;
	uint64_t value;
	uint64_t next_shown;
	uint64_t due;
	uint32_t users;
	bool dirty;
};

/* A request from the send ring, from its fetch to its completion. */
struct sim_op {
	TAILQ_ENTRY(sim_op) link;
	uint64_t ah_serial;
	uint64_t waiting_since;
	uint64_t complete_at;
	uint64_t deliver_at; /* no sooner */
	uint64_t left_at;    /* when it, or its answer, went on the wire */
	uint64_t refused_at;
	uint32_t refusals;
	uint32_t position; /* in the send ring, counted freely */
	uint32_t length;
	uint8_t opcode;
	uint8_t status;
	bool is_copy; /* of a request that has completed already */
	bool forced;  /* it is delivered, and then gets this status whatever happened */
	bool truncated;
	bool unreported;
	bool is_complete;
	uint8_t hold; /* rounds for which others may overtake it */
	struct ring_wqe wqe;
};

TAILQ_HEAD(sim_ops, sim_op);

/* Requests that wait for one destination. */
struct sim_flow {
	LIST_ENTRY(sim_flow) link;
	struct sim_ops ops;
	uint64_t last_retry;
	uint16_t ah;
	uint16_t qpn;
};

struct sim_recv {
	struct ring_sge sge[SIM_RECV_SGES];
	uint16_t req_id;
	uint8_t sges;
};

/* Counts run freely; the doorbell carries their low 16 bits. */
struct sim_queue {
	struct sim_cq *cq;
	uint32_t entries;
	uint32_t posted;
	uint32_t fetched;
	uint32_t completed;
	uint32_t cq_share; /* the completions it may have unread; 0 until it is used */
	uint16_t sub_cq;
};

struct sim_qp {
	struct sim_qp_params params;
	struct sim_qp_attr attr;
	struct sim_queue sq;
	struct sim_queue rq;
	struct sim_device *dev;
	struct sim_pd *pd;
	/*
	 * A request goes from ready to done. On the way it may be on the wire (outbound, inbound),
	 * in a flow, or on a timer (backoff, late). The lists of the wire and the timers are in
	 * order of time, so only their heads are looked at.
	 */
	struct sim_ops ready, outbound, inbound, done, spare;
	struct sim_ops backoff[SIM_BACKOFF_STEPS]; /* one for each length of wait */
	struct sim_ops late;			   /* copies that inject has made */
	LIST_HEAD(, sim_flow) flows;
	uint32_t copies; /* that are still under way */
	struct sim_op *ops;
	uint64_t credit; /* under message-rate: billionths of a message that it may send */
	uint64_t credited_at;
	uint32_t ops_touched;
	uint32_t wqe_size;
	uint16_t qpn;
	bool broken; /* its rings make no sense any more */
	bool lent;   /* the host serves its rings */
	struct sim_counter *counters[SIM_EVENTS];
	struct sim_qp_activity activity;
	uint32_t recv_count;
	struct sim_recv recvs[SIM_RECV_LOOKAHEAD + SIM_BATCH]; /* fetched, not yet used */
};

enum sim_link {
	SIM_LINK_LOSES_REQUESTS = 1 << 0,
	SIM_LINK_LOSES_REPLIES = 1 << 1,
	SIM_LINK_HAS_ANSWERED = 1 << 2,
};

struct sim_device {
	struct sim_fabric *fabric;
	struct sim_attr attr;
	struct sim_stats stats;
	struct sim_table objects[SIM_OBJ_KINDS];
	uint64_t mr_pages;
	uint64_t serial;
	unsigned int index;
	uint32_t rnr_qpn;
	bool rnr; /* acts as if rnr_qpn, or every queue pair, had no receive buffer */
	bool paused;
	bool dead;
	bool refuses_ah;
	uint8_t links[SIM_MAX_DEVICES]; /* enum sim_link, for packets to each device */
};

/* Which requests get which status. A filter of SIM_ANY lets all through. */
struct sim_injection {
	uint64_t skip, count, every, one_in, seen, late_us;
	uint32_t device, qpn, to, to_qpn, opcode, imm, imm_without, min_length, max_length;
	uint8_t status;
	bool delivered, truncated, unreported;
};

struct sim_faults {
	uint32_t reorder;
	uint32_t message_rate;
	uint32_t latency_us;
	uint32_t rnr_backoff;
	uint32_t timeout_ms;
	uint32_t counter_lag_us;
	uint32_t counter_lead_us;
	uint32_t counter_before_data_us;
	uint32_t counter_stuck;
	uint32_t imm_uncounted;
	uint32_t no_remote_counter;
	uint32_t flush_uncounted;
	uint32_t no_flush;
	uint32_t fatal_errors;
	uint32_t fatal_refusals;
	uint32_t head_of_line;
	uint32_t take_turns;
	uint32_t ordered_slots;
	uint32_t outlive_destroy;
	uint32_t usable_sq_depth;
	uint32_t no_low_latency;
	uint32_t qpn_reuse;
	uint32_t key_reuse;
	uint32_t stale_cqes;
	uint32_t unknown_ah;
	uint32_t unknown_imm_ah;
	uint32_t ignore_qkey;
	uint32_t qkey_status;
	uint32_t cq_doorbell;
	uint64_t links_changed;
	uint64_t injected;
	unsigned int injection_count;
	struct sim_injection injections[SIM_INJECTIONS];
};

struct sim_fabric {
	struct sim_faults faults;
	struct sim_dma_engine *dma;
	LIST_HEAD(, sim_counter) dirty_counters;
	uint64_t now;
	uint64_t due; /* the first timer that this round has left running */
	uint64_t random;
	unsigned int reported;
	unsigned int device_count;
	bool lenient;
	bool busy;
	struct sim_device devices[];
};

static inline void *
sim_object(const struct sim_device *dev, enum sim_object kind, uint32_t index)
{
	return sim_table_get(&dev->objects[kind], index);
}

static inline bool
sim_is_power_of_2(uint32_t n)
{
	return n != 0 && (n & (n - 1)) == 0;
}

/* fabric.c */
/* Whether that time has come. If not, the way in learns to poll again by then. */
bool sim_is_due(struct sim_fabric *fabric, uint64_t time);
uint32_t sim_random(struct sim_fabric *fabric, uint32_t bound);
uint8_t sim_random_hold(struct sim_fabric *fabric);

/* fault.c */
const struct sim_injection *sim_find_injection(const struct sim_qp *qp, const struct sim_op *op,
					       const struct sim_device *peer);

/* objects.c: the region that holds the range with those rights, or NULL. */
const struct sim_mr *sim_find_mr(const struct sim_qp *qp, const struct ring_sge *sge, bool remote,
				 unsigned int access);

/* cq.c */
void sim_cq_post(struct sim_queue *queue, struct ring_cqe *cqe);
void sim_cq_poll(struct sim_cq *cq);

/* counter.c */
void sim_count(struct sim_qp *qp, enum sim_event event);
void sim_count_status(struct sim_qp *qp, enum sim_event event, uint8_t status);
void sim_show_counters(struct sim_fabric *fabric);
/* Shows the counters, and lets the host look at them for a while before anything else happens. */
void sim_show_counters_early(struct sim_fabric *fabric, uint32_t us);

/* qp.c */
struct sim_qp *sim_find_qp(const struct sim_device *dev, uint16_t qpn);
void sim_qp_fail(struct sim_qp *qp);

/* fetch.c */
bool sim_fetch_sends(struct sim_qp *qp);
void sim_poll_rq(struct sim_qp *qp);
bool sim_take_recv(struct sim_qp *qp, struct sim_recv *recv);
void sim_return_recv(struct sim_qp *qp, const struct sim_recv *recv);

/* complete.c */
void sim_finish_op(struct sim_qp *qp, struct sim_op *op, uint8_t status);
/* Takes the requests whose time has come off a list, shuffled under the reorder fault. */
unsigned int sim_take_ops(struct sim_fabric *fabric, struct sim_ops *list, struct sim_op **ops,
			  unsigned int room, bool at_once);
bool sim_complete_sends(struct sim_qp *qp, bool at_once);
void sim_complete_recv(struct sim_qp *qp, const struct sim_recv *recv, struct ring_cqe *cqe);
void sim_flush_sends(struct sim_qp *qp);
bool sim_flush_recvs(struct sim_qp *qp);

/* transport.c */
void sim_pace(struct sim_qp *qp);
bool sim_transmit(struct sim_qp *qp);
/* Has another queue pair of the protection domain go on with the requests that wait. */
void sim_hand_over_waiting(const struct sim_qp *qp);

#endif /* EFA_SIM_MODEL_H */
