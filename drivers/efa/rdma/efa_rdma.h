/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_RDMA_H
#define EFA_RDMA_H

/* An RDMA queue, as its lcore sees it. */

#include <sys/queue.h>

#include "common/efa_counter.h"
#include "common/efa_queue_stats.h"
#include "common/efa_stream.h"
#include "common/efa_table.h"
#include "hw/efa_mr.h"
#include "hw/efa_qp.h"

#define EFA_RDMA_KINDS 3

struct rte_pmd_efa_region {
	const struct efa_adapter *adapter; /* NULL once the port has closed */
	uint64_t iova;			   /* what the device knows its first byte as */
	uint64_t length;
	uint64_t max_op_length; /* the lesser of that and the device's limit */
	const void *addr;	/* NULL if the processor must not touch it */
	uint32_t access;
	struct efa_mr mr;
	/* The control path's. */
	uint16_t port_id;
	LIST_ENTRY(rte_pmd_efa_region) link;
};

/* The words of rte_pmd_efa_remote.opaque. */
enum {
	EFA_REMOTE_IOVA,
	EFA_REMOTE_RKEY,
	EFA_REMOTE_PEER_KEY
};

/* The way to one admitted peer's RDMA queues. */
struct efa_rdma_target {
	uint64_t peer_key; /* 0 if no peer has this id */
	uint64_t ah_word;
	struct efa_ah *ah;
	const struct efa_queue_addr *queues;
	uint16_t nb_queues;
};

/* A peer's RDMA queue, by what a completion says of it. */
struct efa_rdma_sender {
	uint32_t source; /* efa_rdma_source(), or 0 if the entry is free */
	uint16_t peer_id;
};

/* Never 0, since no address handle has the number EFA_AH_UNKNOWN. */
static inline uint32_t
efa_rdma_source(uint16_t ah_number, uint16_t qpn)
{
	return ~((uint32_t)ah_number << 16 | qpn);
}

struct efa_rdma_targets {
	struct efa_table_version version;
	uint32_t count;
	uint32_t nb_peers; /* that have RDMA queues */
	uint32_t sender_mask;
	struct efa_rdma_sender *senders; /* open addressing, at most half full */
	struct efa_rdma_target by_peer_id[];
};

/* The source's entry, or the free one where it would be. */
static inline struct efa_rdma_sender *
efa_rdma_find_sender(const struct efa_rdma_targets *targets, uint32_t source)
{
	for (uint32_t i = (uint32_t)((source * UINT64_C(0x9e3779b97f4a7c15)) >> 32);; i++) {
		struct efa_rdma_sender *sender = &targets->senders[i & targets->sender_mask];

		if (sender->source == source || sender->source == 0)
			return sender;
	}
}

enum efa_rdma_clock {
	EFA_RDMA_UNTIMED, /* a read or a plain write, which the device always ends */
	EFA_RDMA_TIMED, /* a write with an immediate, which waits for as long as its target does not
			   poll */
	EFA_RDMA_EXCUSED, /* such a write to a peer that has stalled or left: it takes none of
			     nb_desc */
};

/* An operation in flight. */
struct efa_rdma_slot {
	struct rte_pmd_efa_rdma_completion completion; /* if it succeeds */
	uint16_t peer_id;			       /* EFA_MAX_PEERS once that peer has left */
	uint8_t clock; /* enum efa_rdma_clock; untimed while the slot is free */
};

/* What one RDMA queue knows of the peer with one id. The control path reads the first three. */
struct efa_rdma_peer {
	uint64_t ops;
	uint64_t errors;
	uint8_t health; /* enum efa_peer_health */
	bool clock_runs;
	uint16_t nb_timed;
	uint16_t nb_excused;
	uint32_t clock_ms; /* since when no timed operation has completed */
	uint64_t peer_key; /* of the peer that those are for */
};

/* The lcore owns it while the queue is started, and the control path while it is stopped. */
struct efa_rdmaq {
	struct efa_qp qp;
	const struct efa_rdma_targets *targets; /* NULL while stopped */
	struct efa_table target_table;		/* the control path publishes here at any time */
	uint32_t attention; /* and sets this, to have the lcore run the clocks */
	uint32_t nb_free;
	int32_t nb_spare;    /* of the slots, those that only excused operations make available */
	uint32_t nb_clocked; /* operations that are timed or excused */
	bool has_unhealthy_peer;
	struct efa_rdma_slot *slots; /* by request id */
	uint16_t *free_ids;	     /* a stack */

	/* Completions that have left the ring, or never were in it, and wait to be polled. */
	struct rte_pmd_efa_rdma_completion *kept;
	uint16_t *kept_senders; /* of the immediates among them */
	uint32_t first_kept;
	uint32_t nb_kept;
	uint32_t nb_kept_ops; /* the rest are immediates */
	uint32_t nb_recvs;    /* posted, for immediates */
	bool size_reported;

	/* Fixed while started. The arrays are by kind. */
	const struct efa_adapter *adapter;
	uint64_t write_hint; /* EFA_WQE_RATE_HINT, or 0 */
	uint32_t max_inline; /* 0 unless writes may be inline */
	bool tunes_writes;   /* by either of those */
	uint32_t max_length;
	uint32_t recv_depth;
	uint32_t stall_timeout_ms;
	uint16_t depth;	   /* nb_desc */
	uint16_t nb_slots; /* more, so that peers that hang leave the others theirs */
	bool can_post[EFA_RDMA_KINDS];
	struct efa_counter *counters[EFA_RDMA_KINDS];
	struct efa_counter *software_counters[EFA_RDMA_KINDS];
	struct efa_counter *own_counter;
	uint64_t counter_at_start;
	bool own_counter_sees_all; /* the device counts every read and write there */
	struct efa_rdma_stats *stats;
	struct efa_cq_events events;   /* it has a channel only if the queue may sleep */
	struct efa_buffer recv_buffer; /* an immediate takes a receive, but writes nothing */

	struct efa_rdma_peer peers[EFA_MAX_PEERS + 1]; /* the last stands for all that have left */
};

/* A request's id is half the offset of its slot, which saves a multiplication at each end. */
#define EFA_RDMA_ID_STEP (sizeof(struct efa_rdma_slot) / 2)

static __rte_always_inline struct efa_rdma_slot *
efa_rdma_slot(struct efa_rdma_slot *slots, size_t id)
{
	RTE_BUILD_BUG_ON(EFA_MAX_SEND_DESC * EFA_RDMA_ID_STEP > UINT16_MAX + 1);
	return RTE_PTR_ADD(slots, 2 * id);
}

/* How many more operations the application may post. */
static __rte_always_inline uint32_t
efa_rdma_room(const struct efa_rdmaq *rdmaq)
{
	int32_t room = (int32_t)(rdmaq->nb_free - rdmaq->nb_kept_ops) - RTE_MAX(rdmaq->nb_spare, 0);

	return (uint32_t)RTE_MAX(room, 0);
}

/* Every operation and every immediate that can be outstanding may have to be kept. */
static inline uint32_t
efa_rdma_kept_size(const struct efa_rdmaq *rdmaq)
{
	return (uint32_t)rdmaq->nb_slots + rdmaq->depth;
}

/* efa_rdma_post.c: as the public calls of these names. */

int efa_rdma_read(struct efa_rdmaq *rdmaq, const struct rte_pmd_efa_rdma_op *ops, uint16_t nb_ops);
int efa_rdma_write(struct efa_rdmaq *rdmaq, const struct rte_pmd_efa_rdma_op *ops, uint16_t nb_ops);
int efa_rdma_write_imm(struct efa_rdmaq *rdmaq, const struct rte_pmd_efa_rdma_op *ops,
		       uint16_t nb_ops);

/* Ranges that are known to lie within both regions. The queue has room for them all. */
struct efa_rdma_ranges {
	const struct rte_pmd_efa_range *ranges;
	uint32_t count;
	uint32_t max_length;
	uint32_t enough_bytes;
};

/*
 * Post an operation like the pattern for each of the first ranges, until one is empty or too long,
 * or they have enough bytes. Returns how many; none if the pattern would fail.
 */
uint32_t efa_rdma_post_ranges(struct efa_rdmaq *rdmaq, uint16_t kind,
			      const struct rte_pmd_efa_rdma_op *pattern,
			      const struct efa_rdma_ranges *batch, uint64_t *bytes);

/* efa_rdma_stall.c */

/* These slots have just been posted as writes with an immediate. */
void efa_rdma_start_clock(struct efa_rdmaq *rdmaq, uint16_t peer_id, const uint16_t *ids,
			  uint32_t count);
/* The operation in this slot has ended. */
void efa_rdma_stop_clock(struct efa_rdmaq *rdmaq, struct efa_rdma_slot *slot);
/* Take new targets, and see which peers have stalled or left. */
void efa_rdma_attend(struct efa_rdmaq *rdmaq);

/* efa_rdma_poll.c */

int efa_rdma_poll(struct efa_rdmaq *rdmaq, struct rte_pmd_efa_rdma_completion *completions,
		  uint16_t size);
int efa_rdma_poll_senders(struct efa_rdmaq *rdmaq, struct rte_pmd_efa_rdma_completion *completions,
			  uint16_t *peer_ids, uint16_t size);
int efa_rdma_wait(struct efa_rdmaq *rdmaq, struct efa_counter *counter, uint64_t threshold,
		  uint64_t errors, uint64_t timeout_us);
/* Empty the ring, and keep its completions for the application. */
void efa_rdma_drain_ring(struct efa_rdmaq *rdmaq);
/* End an operation that the device has not counted, and never will. */
void efa_rdma_fail(struct efa_rdmaq *rdmaq, struct rte_pmd_efa_rdma_completion completion,
		   int status);
void efa_rdma_post_recvs(struct efa_rdmaq *rdmaq);

/* efa_rdma_sleep.c: as the public calls. The second takes up to RTE_PMD_EFA_MAX_RAILS queues. */

int efa_rdma_arm(struct efa_rdmaq *rdmaq);
int efa_rdma_sleep(struct efa_rdmaq *const *queues, unsigned int count, uint64_t timeout_us);

#endif /* EFA_RDMA_H */
