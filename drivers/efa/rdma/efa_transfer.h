/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_TRANSFER_H
#define EFA_TRANSFER_H

/*
 * Transfers: lists of ranges that are cut into reads or writes, and spread over RDMA queues.
 *
 * A transfer is posted in batches. A batch is some operations on one rail, and is their cookie. It
 * remembers its work, so that all of that can go again on another rail if one of them fails.
 * A lane is one rail's way to one peer, and decides how much may be in flight there.
 */

#include "efa_guard.h"
#include "efa_rdma.h"

/* A batch in flight holds a slot. As many batches again may wait to be repeated. */
#define EFA_BATCHES_PER_SLOT 2u
/* Load is counted in packets, as a queue pair's time goes by those. */
#define EFA_PACKET_BYTES 8192u

/* Something to post: first the rest of a long run, then ranges. Or a notice. */
struct efa_work {
	const struct rte_pmd_efa_range *next;
	const struct rte_pmd_efa_range *end;
	struct rte_pmd_efa_range rest;
	uint64_t nb_pieces; /* that the rest is to be cut into */
	bool is_notice;
};

struct efa_batch {
	/* On its rail's list while in flight; then on its transfer's, if it is to be repeated. */
	TAILQ_ENTRY(efa_batch) link;
	struct efa_transfer *transfer; /* NULL for a probe */
	struct efa_lane *lane;
	struct efa_work work;
	uint64_t posted_at;    /* 0 once its first operation has ended */
	uint64_t abandoned_at; /* when its transfer ceased to wait for it, or 0 */
	uint32_t life;	       /* its queue's, when it was posted */
	uint32_t target_qkey;
	uint32_t op_load;
	uint16_t nb_ops; /* in flight */
	uint16_t nb_failures;
	bool is_bulk;	/* it counts against its lane's window */
	bool was_alone; /* on its lane, when it was posted */
	bool must_repeat;
};

TAILQ_HEAD(efa_batch_list, efa_batch);
TAILQ_HEAD(efa_transfer_list, efa_transfer);

/* A failure, and the rail that it was on, or NULL. */
struct efa_failure {
	struct efa_rail *rail;
	int status;
};

struct efa_transfer {
	TAILQ_ENTRY(efa_transfer) running_link;
	TAILQ_ENTRY(efa_transfer) link;
	struct efa_transfer_list *queue; /* urgent or bulk while it has work to post, or NULL */
	struct rte_pmd_efa_transfer request;
	struct efa_work work;
	struct efa_batch_list repeats;
	struct efa_failure failure;	 /* that ends it */
	struct efa_failure last_failure; /* the latest that led to a repeat */
	uint64_t rails;			 /* a bit for each that it may use */
	uint64_t failed_rails;		 /* it uses those again only once they have come back */
	uint64_t deadline;		 /* or 0 */
	uint32_t nb_batches;		 /* in flight */
	uint8_t kind;			 /* enum rte_pmd_efa_rdma_kind */
	bool has_runs;			 /* of adjacent ranges */
	bool is_urgent;			 /* it is small, or has only its notice left */
	bool owes_notice;
	bool is_counted; /* against max_transfers. A notice may wait long, and so is not */
};

struct efa_lane {
	uint64_t moved_at; /* when an operation last ended, or it ceased to be idle */
	uint64_t failed_at;
	uint64_t base_delay; /* of an operation that waits behind no other */
	uint32_t peer_key;
	uint32_t window; /* the most bulk load */
	uint32_t bulk_load;
	uint16_t nb_bulk_ops;
	uint16_t nb_ops;
	bool is_down; /* from a failure until the next answer */
	bool is_probing;
};

enum efa_rail_state {
	EFA_RAIL_WORKING,
	EFA_RAIL_DRAINING, /* it takes no more, so that a renewal hits as little as may be */
	EFA_RAIL_AWAY,	   /* the admin thread has its queue */
};

struct efa_rail {
	struct efa_rdmaq *queue; /* NULL once it has been released */
	const struct rte_pmd_efa_region *notice_region;
	struct efa_batch_list batches;
	uint64_t renew_at; /* the next try, after one has failed */
	uint32_t load;	   /* over all its lanes */
	enum efa_rail_state state;
	uint32_t flushed_life; /* one more than that of a queue pair that has flushed, or 0 */
	uint16_t index;
	uint16_t port_index;
	uint16_t port_id;
	uint16_t queue_id;
};

/* One thread at a time owns it, and its queues. Times are in timer cycles. */
struct rte_pmd_efa_rails {
	/* All that have not ended are running. Each is on at most one of the other lists. */
	struct efa_transfer_list running, urgent, bulk, done, unused;
	struct efa_batch_list unused_batches;
	uint64_t now; /* as of the start of this call */
	uint64_t watch_at;
	uint32_t nb_counted;
	uint32_t nb_batches;	 /* in use */
	uint32_t transfers_made; /* how much of each pool has ever been used */
	uint32_t batches_made;
	uint16_t next_noticed; /* the rails take turns at giving notices */
	bool notices_first;    /* and those with the set's own completions */
	bool may_post;	       /* something has changed since the last try */

	/* Fixed. */
	struct efa_lane *lanes; /* by peer id, then rail */
	struct efa_transfer *transfers;
	struct efa_batch *batches;
	uint64_t cycles_per_ms;
	uint32_t max_transfers;
	uint32_t nb_slots; /* of all its queues */
	uint32_t max_piece;
	uint16_t nb_rails;
	uint16_t nb_ports;
	bool can_post[EFA_RDMA_KINDS];
	bool can_sleep;

	struct efa_guard guard; /* it closes with the first of the ports */
	struct efa_rail rails[RTE_PMD_EFA_MAX_RAILS];
};

/* Whether the lcore may touch the rail's queue. */
static __rte_always_inline bool
efa_rail_is_here(struct efa_rail *rail)
{
	if (likely(rail->state != EFA_RAIL_AWAY))
		return true;
	/* Pairs with the store in efa_rdmaqs_renew(). */
	if (EFA_LOAD_ACQUIRE(&rail->queue->wants_renewal))
		return false;
	rail->state = EFA_RAIL_WORKING;
	return true;
}

static __rte_always_inline const struct rte_pmd_efa_remote *
efa_transfer_remote(const struct efa_transfer *transfer, const struct efa_rail *rail)
{
	return &transfer->request.remote[rail->port_index];
}

static __rte_always_inline bool
efa_work_is_done(const struct efa_work *work)
{
	return work->next == work->end && work->nb_pieces == 0 && !work->is_notice;
}

/* efa_lane.c */

/* Where a transfer's next batch goes. */
struct efa_placement {
	struct efa_rail *rail;
	struct efa_lane *lane;
	uint16_t target_queue;
	uint32_t target_qkey;
	uint32_t max_ops;
	uint64_t lanes_to_probe; /* a bit for each rail */
};

/*
 * Returns 0, or -EAGAIN if the transfer must wait. Or else why no rail will do, and then
 * place->rail is one that has that reason, if any.
 */
int efa_lane_choose(struct rte_pmd_efa_rails *rails, const struct efa_transfer *transfer,
		    bool is_notice, struct efa_placement *place);
/* Fill in the place on one rail. Returns 0, -EAGAIN, or why it has none. */
int efa_lane_find(struct rte_pmd_efa_rails *rails, const struct efa_transfer *transfer,
		  struct efa_rail *rail, struct efa_placement *place);
/* The first of a bulk batch's operations has succeeded. */
void efa_lane_adjust_window(const struct rte_pmd_efa_rails *rails, const struct efa_batch *batch);
/*
 * A batch has failed on a rail: leave out that port's lanes to its peer, unless it is in renewal.
 */
void efa_lane_fail(struct rte_pmd_efa_rails *rails, struct efa_rail *rail,
		   const struct efa_batch *batch, int status);

/* efa_transfer_batch.c */

/* Post one batch of a transfer's work. Returns as efa_lane_choose() does, with the rail. */
struct efa_failure efa_batch_post(struct rte_pmd_efa_rails *rails, struct efa_transfer *transfer,
				  struct efa_work *work, uint16_t nb_failures);
void efa_batch_free(struct rte_pmd_efa_rails *rails, struct efa_batch *batch);

/* efa_transfer_watch.c */

/* Have the rails renewed that have failed, or that keep a transfer from ending. */
void efa_rails_watch(struct rte_pmd_efa_rails *rails);

/* efa_transfer.c: as the public calls of these names. */

int efa_transfer_post(struct rte_pmd_efa_rails *rails, enum rte_pmd_efa_rdma_kind kind,
		      const struct rte_pmd_efa_transfer *transfers, uint16_t nb_transfers);
int efa_transfer_cancel(struct rte_pmd_efa_rails *rails, uint64_t cookie);
int efa_transfer_poll(struct rte_pmd_efa_rails *rails,
		      struct rte_pmd_efa_transfer_completion *completions, uint16_t size);
int efa_transfer_wait(struct rte_pmd_efa_rails *rails,
		      struct rte_pmd_efa_transfer_completion *completions, uint16_t size,
		      uint64_t timeout_us);

#endif /* EFA_TRANSFER_H */
