/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_RDMA_H
#define EFA_RDMA_H

#include "efa.h"
#include "efa_mailbox.h"

#define EFA_RDMA_KINDS 3

/* The way to one admitted peer's RDMA queues. */
struct efa_rdma_target {
	uint64_t peer_key; /* 0 if no peer has this id */
	uint64_t ah_word;
	struct efa_ah *ah;
	const struct efa_queue_name *queues;
	uint16_t nb_queues;
};

struct efa_rdma_targets {
	struct efa_letter letter;
	uint32_t count;
	struct efa_rdma_target by_peer_id[];
};

struct efa_rdmaq {
	struct efa_qp qp;
	const struct efa_rdma_targets *targets; /* NULL while stopped */
	struct efa_mailbox mailbox;
	struct efa_port *port;
	uint32_t max_length;
	uint32_t nb_free;
	struct rte_pmd_efa_rdma_completion *slots; /* by request id: how it will end, if well */
	uint16_t *free_ids;			   /* a stack */

	/* Completions that have left the ring, or never were in it, and wait to be polled. */
	struct rte_pmd_efa_rdma_completion *kept;
	uint32_t first_kept;
	uint32_t nb_kept;
	uint32_t nb_kept_ops; /* the rest are immediates */
	uint32_t nb_recvs;    /* posted, for immediates */
	uint32_t recv_depth;

	/* By kind. */
	bool can_post[EFA_RDMA_KINDS];
	struct efa_counter *counters[EFA_RDMA_KINDS];
	struct efa_counter *software_counters[EFA_RDMA_KINDS];

	struct efa_counter *own_counter;
	uint64_t counter_at_start;
	bool own_counter_sees_all; /* the device counts every read and write there */
	struct efa_rdma_stats *stats;
	struct efa_buffer recv_buffer; /* an immediate takes a receive, but writes nothing */
	uint16_t id;
	uint16_t depth;
	bool size_reported;
	bool owed_start; /* a reset has stopped it, and could not start it again */
};

/* This process's RDMA queues, for the data path to find without a check. */
extern struct efa_rdmaq *efa_rdma_queues[RTE_MAX_ETHPORTS][EFA_MAX_RDMA_QUEUES];

static __rte_always_inline struct efa_rdmaq *
efa_rdmaq_find(uint16_t port_id, uint16_t queue_id)
{
	if (unlikely(port_id >= RTE_MAX_ETHPORTS || queue_id >= EFA_MAX_RDMA_QUEUES))
		return NULL;
	return efa_rdma_queues[port_id][queue_id];
}

/* A request's id is the offset of its slot, which saves a shift at each end. */
static __rte_always_inline struct rte_pmd_efa_rdma_completion *
efa_rdma_slot(struct rte_pmd_efa_rdma_completion *slots, size_t id)
{
	RTE_BUILD_BUG_ON(EFA_MAX_SEND_DESC * sizeof(*slots) > UINT16_MAX + 1);
	return RTE_PTR_ADD(slots, id);
}

/* efa_rdma_poll.c */

/* Empty the ring, and keep its completions for the application. */
void efa_rdma_keep_all(struct efa_rdmaq *queue);
/* End an operation that the device has not counted, and never will. */
void efa_rdma_fail(struct efa_rdmaq *queue, struct rte_pmd_efa_rdma_completion completion,
		   int status);
void efa_rdma_post_recvs(struct efa_rdmaq *queue);

/* efa_rdmaq.c */

/* Why efa_rdma_queues[] has no such queue, as a negative errno. */
int efa_rdmaq_missing(uint16_t port_id);
/* It needs the port's lock. */
int efa_rdmaq_publish_targets(struct efa_rdmaq *queue);
/* So does this, which frees the tables that the lcore has finished with. */
void efa_rdmaq_collect_targets(struct efa_rdmaq *queue);
/* Stop and start the queues whose queue pairs have failed. */
int efa_rdma_queues_recover(struct efa_port *port);
void efa_rdma_queues_release(struct efa_port *port);

#endif /* EFA_RDMA_H */
