/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_TRANSFER_H
#define EFA_TRANSFER_H

/* Transfers: lists of ranges that are cut into reads or writes, and spread over RDMA queues. */

#include "efa_rdma.h"

#define EFA_TRANSFER_BATCH 64

struct efa_transfer {
	STAILQ_ENTRY(efa_transfer) link;
	struct rte_pmd_efa_transfer request;
	const struct rte_pmd_efa_range *next; /* the first that is not wholly posted */
	const struct rte_pmd_efa_range *end;
	uint64_t offset;    /* how much of that has been */
	uint64_t nb_pieces; /* that the rest of it is to be cut into; 0 before its first */
	uint64_t bytes;	    /* in flight */
	uint32_t *peer_ops; /* those of its peer on the first of its ports */
	uint32_t nb_ops;    /* in flight */
	uint16_t nb_rails;  /* that it may use */
	int16_t status;
	uint16_t kind;	 /* enum rte_pmd_efa_rdma_kind */
	bool is_posting; /* it is on that list */
};

STAILQ_HEAD(efa_transfer_list, efa_transfer);

struct efa_rail {
	struct efa_rdmaq *queue; /* NULL once it has been released */
	uint64_t bytes;		 /* in flight */
	uint16_t port_index;
	uint16_t port_id;
	uint16_t queue_id;
};

/* One thread at a time owns it, and its queues. */
struct rte_pmd_efa_rails {
	/* A transfer is on one of these, or waits for its last operations. */
	struct efa_transfer_list unused, posting, noticing, done;
	uint32_t max_piece;
	uint16_t nb_rails;
	uint16_t first_polled; /* the rails take turns */
	bool can_post[EFA_RDMA_KINDS];
	bool can_sleep;
	bool has_closed_port;

	/* The ends of notices, ours and the peers', which have no transfer to wait in. */
	uint32_t nb_notices;
	struct rte_pmd_efa_transfer_completion notices[EFA_TRANSFER_BATCH];

	struct efa_rail rails[RTE_PMD_EFA_MAX_RAILS];
	uint32_t (*peer_ops)[EFA_MAX_PEERS]; /* in flight, by port index and peer id */
	struct efa_transfer transfers[];
};

/* As the public calls of these names. */

int efa_transfer_post(struct rte_pmd_efa_rails *rails, enum rte_pmd_efa_rdma_kind kind,
		      const struct rte_pmd_efa_transfer *transfers, uint16_t nb_transfers);
int efa_transfer_poll(struct rte_pmd_efa_rails *rails,
		      struct rte_pmd_efa_transfer_completion *completions, uint16_t size);
int efa_transfer_wait(struct rte_pmd_efa_rails *rails,
		      struct rte_pmd_efa_transfer_completion *completions, uint16_t size,
		      uint64_t timeout_us);

#endif /* EFA_TRANSFER_H */
