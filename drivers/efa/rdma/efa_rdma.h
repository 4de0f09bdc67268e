/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_RDMA_H
#define EFA_RDMA_H

/* An RDMA queue, as its lcore sees it. */

#include <sys/queue.h>

#include "common/efa_counter.h"
#include "common/efa_queue_stats.h"
#include "common/efa_share.h"
#include "common/efa_stream.h"
#include "common/efa_table.h"
#include "hw/efa_mr.h"
#include "hw/efa_qp.h"

#define EFA_RDMA_KINDS 3
#define EFA_BATCH_OPS 64u
/*
 * The longest sleep. No event reports a closing port or a silently failed rail, so sleepers poll.
 */
#define EFA_MAX_SLEEP_US 100000u

struct rte_pmd_efa_region {
	const struct efa_adapter *adapter; /* NULL once the port has closed */
	uint64_t iova;			   /* what the device knows its first byte as */
	uint64_t length;
	uint64_t max_op_length; /* length, or the device's limit if less */
	const void *addr;	/* NULL if the processor must not touch it */
	uint32_t access;
	struct efa_mr mr;
	/* From rte_pmd_efa_rails_register(): the same memory on each port, the handle first. */
	struct rte_pmd_efa_region **parts;
	uint16_t nb_parts;
	/* The control path's. */
	uint16_t port_id;
	LIST_ENTRY(rte_pmd_efa_region) link;
};

/* The words of rte_pmd_efa_remote.opaque. */
enum {
	EFA_REMOTE_IOVA,
	EFA_REMOTE_KEYS, /* the rkey, and above it the owner's efa_rdma_peer_key() */
	EFA_REMOTE_NODE
};

/* Tells a peer from the others that have had its id. Never 0. */
static inline uint32_t
efa_rdma_peer_key(uint64_t record_key)
{
	return (uint32_t)record_key << 1 | 1;
}

static inline uint32_t
efa_remote_peer_key(const struct rte_pmd_efa_remote *remote)
{
	return (uint32_t)(remote->opaque[EFA_REMOTE_KEYS] >> 32);
}

/* The way to one admitted peer's RDMA queues. */
struct efa_rdma_target {
	uint32_t peer_key; /* 0 if no peer has this id */
	uint16_t nb_queues;
	bool knows_us; /* it has our queues' addresses, and so can name us as a sender */
	uint64_t ah_word;
	struct efa_ah *ah;
	const struct efa_queue_addr *queues;
	uint64_t rails; /* a bit for each queue that is a rail */
	uint64_t notice_iova;
	uint32_t notice_rkey;
};

/*
 * Maps the address handle and QPN in an immediate's completion to a peer. Another port may later
 * get the same two numbers. So an entry is valid only for completions that arrived after the table
 * changed_serial, in which its peer last changed.
 */
struct efa_rdma_sender {
	uint32_t source; /* efa_rdma_source(), or 0 if the entry is free */
	uint32_t peer_key;
	uint32_t changed_serial;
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
	uint32_t serial; /* rises with each version */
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

/* An operation in flight. */
struct efa_rdma_slot {
	struct rte_pmd_efa_rdma_completion completion; /* if it succeeds */
	uint16_t peer_id; /* EFA_MAX_PEERS once another peer has that id */
	bool has_imm;	  /* so it waits for as long as its target does not poll */
};

/* What one RDMA queue knows of the peer with one id. */
struct efa_rdma_peer {
	/* The lcore's. The control path reads the first four. */
	uint64_t ops;
	uint64_t errors;
	uint16_t imms_waiting;
	uint16_t imms_ended; /* wraps */
	uint16_t in_flight;
	uint32_t peer_key; /* of the peer that those are for */

	/* The control thread's. The lcore reads the first. */
	uint8_t health;	      /* enum efa_peer_health */
	uint16_t imms_seen;   /* imms_ended at the last tick */
	uint32_t seen_ms;     /* when imms_seen last changed */
	uint32_t watched_key; /* of the peer that those are for; 0 while no immediate waits */
};

struct efa_rdma_immediate {
	uint32_t value;
	uint32_t length;
	uint16_t sender;
};

/*
 * The lcore owns it while the queue is started, and the control path while it is stopped, or while
 * wants_renewal is set.
 */
struct efa_rdmaq {
	struct efa_qp qp;
	const struct efa_rdma_targets *targets; /* NULL while stopped */
	struct efa_table target_table;		/* the control path publishes here at any time */
	uint32_t pending_flag;			/* set after a publish, and at each tick */
	uint32_t nb_free;
	uint32_t nb_imms_waiting;    /* over all peers; the control thread reads it */
	struct efa_rdma_slot *slots; /* by request id */
	uint16_t *free_ids;	     /* a stack */

	/* Completions that have left the ring, or never were in it, and wait to be polled. */
	struct rte_pmd_efa_rdma_completion *kept_ops; /* a ring of nb_slots */
	struct efa_rdma_immediate *kept_imms;	      /* a ring of depth */
	uint32_t first_kept_op;
	uint32_t first_kept_imm;
	uint32_t nb_kept; /* of both kinds */
	uint32_t nb_kept_ops;
	uint32_t nb_recvs; /* posted, for immediates */
	bool size_reported;

	/*
	 * These tell which completions arrived before a table of targets, and so may have another
	 * sender than it says. The control path reads the first two.
	 */
	uint32_t read_position;	 /* a copy of qp.cq.consumed */
	uint32_t drained_serial; /* no completion in the ring predates this table */
	uint32_t table_position; /* where the ring ended when the present one was taken */

	/* For a rail. */
	bool wants_renewal; /* set by the lcore, and cleared by whoever has taken the queue over */
	bool is_removed;    /* its device has gone; set by the control thread */
	bool lacks_qp;	    /* a renewal has failed to make a new queue pair */
	uint32_t life;	    /* how many queue pairs it has destroyed */

	/* Fixed while started. The arrays are by kind. */
	const struct efa_adapter *adapter;
	uint64_t write_hint; /* EFA_WQE_RATE_HINT, or 0 */
	uint32_t max_inline; /* 0 unless writes may be inline */
	bool tunes_writes;   /* it has the rate hint or low latency */
	uint32_t max_length;
	uint32_t recv_depth;
	uint16_t depth;	   /* nb_desc */
	uint16_t nb_slots; /* operations in flight, over all peers */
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

/* How many more operations may be posted for a peer. Failures count until they are polled. */
static __rte_always_inline uint32_t
efa_rdma_free_entries(const struct efa_rdmaq *rdmaq, uint16_t peer_id)
{
	const uint32_t in_flight = rdmaq->peers[peer_id].in_flight;
	const uint32_t left_by_others = rdmaq->nb_free + in_flight;
	const uint32_t held = in_flight + rdmaq->nb_kept_ops;
	uint32_t limit = rdmaq->depth;

	if (unlikely(left_by_others < 2 * limit))
		limit = RTE_MIN(RTE_MIN(limit, left_by_others),
				efa_share(left_by_others, rdmaq->targets->nb_peers <= 1));
	return limit > held ? limit - held : 0;
}

/* The way to a region's owner, or NULL if it has left. The queue is started. */
static __rte_always_inline const struct efa_rdma_target *
efa_rdma_target_of(const struct efa_rdmaq *rdmaq, const struct rte_pmd_efa_remote *remote)
{
	const struct efa_rdma_target *target;

	if (unlikely(remote->peer_id >= rdmaq->targets->count))
		return NULL;
	target = &rdmaq->targets->by_peer_id[remote->peer_id];
	return likely(target->peer_key == efa_remote_peer_key(remote)) ? target : NULL;
}

/* efa_rdma_post.c: as the public calls of these names. */

int efa_rdma_read(struct efa_rdmaq *rdmaq, const struct rte_pmd_efa_rdma_op *ops, uint16_t nb_ops);
int efa_rdma_write(struct efa_rdmaq *rdmaq, const struct rte_pmd_efa_rdma_op *ops, uint16_t nb_ops);
int efa_rdma_write_imm(struct efa_rdmaq *rdmaq, const struct rte_pmd_efa_rdma_op *ops,
		       uint16_t nb_ops);

/* Ranges that are known to lie within both regions, and how much of them to post. */
struct efa_rdma_ranges {
	const struct rte_pmd_efa_range *next;
	const struct rte_pmd_efa_range *end;
	uint32_t max_ops; /* up to EFA_BATCH_OPS; the queue has room for them */
	uint32_t max_length;
	uint32_t enough_bytes;
	bool has_runs; /* some may be adjacent */
};

/* Whether a range begins where these bytes end, in both regions. */
static __rte_always_inline bool
efa_range_follows(const struct rte_pmd_efa_range *range, const struct rte_pmd_efa_range *run)
{
	return range->local_offset == run->local_offset + run->length &&
	       range->remote_offset == run->remote_offset + run->length;
}

/*
 * Post an operation like the pattern for each run of adjacent ranges, until one is empty or too
 * long, or they have enough bytes. It moves ranges->next on. Returns how many operations; none if
 * the pattern would fail.
 */
uint32_t efa_rdma_post_ranges(struct efa_rdmaq *rdmaq, uint16_t kind,
			      const struct rte_pmd_efa_rdma_op *pattern,
			      struct efa_rdma_ranges *ranges, uint64_t *bytes);

/* efa_rdma_peers.c */

/* Serve the pending flag: take new targets, and show the control thread that the ring is read. */
void efa_rdma_serve_pending(struct efa_rdmaq *rdmaq);
/* The operation in this slot has ended. */
void efa_rdma_release_share(struct efa_rdmaq *rdmaq, const struct efa_rdma_slot *slot);
/* Who has sent the immediate of an entry that is still in the ring, or RTE_PMD_EFA_NO_PEER. */
uint16_t efa_rdma_sender_of(struct efa_rdmaq *rdmaq, const struct efa_cqe *cqe);

/* efa_rdma_poll.c */

/* Operations that have the same cookie and status. */
struct efa_rdma_group {
	uint64_t cookie;
	uint32_t count;
	int status;
};

int efa_rdma_poll(struct efa_rdmaq *rdmaq, struct rte_pmd_efa_rdma_completion *completions,
		  uint16_t size);
int efa_rdma_poll_senders(struct efa_rdmaq *rdmaq, struct rte_pmd_efa_rdma_completion *completions,
			  uint16_t *peer_ids, uint16_t size);
/* Take the completions of the queue's own operations, and keep the immediates. */
uint32_t efa_rdma_poll_groups(struct efa_rdmaq *rdmaq, struct efa_rdma_group *groups,
			      uint32_t size);
/* Take an immediate that has been kept. The caller then posts receives. */
struct efa_rdma_immediate efa_rdma_take_kept_imm(struct efa_rdmaq *rdmaq);
int efa_rdma_wait(struct efa_rdmaq *rdmaq, struct efa_counter *counter, uint64_t threshold,
		  uint64_t errors, uint64_t timeout_us);
/* Empty the ring, and keep its completions for the application. */
void efa_rdma_drain_ring(struct efa_rdmaq *rdmaq);
/* End an operation that the device has not counted, and never will. */
void efa_rdma_fail(struct efa_rdmaq *rdmaq, struct rte_pmd_efa_rdma_completion completion,
		   int status);
void efa_rdma_post_recvs(struct efa_rdmaq *rdmaq);

/* efa_rdma_sleep.c */

/* As the public call. */
int efa_rdma_arm(struct efa_rdmaq *rdmaq);
/*
 * Sleep on up to RTE_PMD_EFA_MAX_RAILS queues, for EFA_MAX_SLEEP_US at most, unless one has a
 * completion. Returns 0 or -EINTR.
 */
int efa_rdma_sleep(struct efa_rdmaq *const *queues, unsigned int count, uint64_t timeout_us);

#endif /* EFA_RDMA_H */
