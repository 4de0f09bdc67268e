/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_RDMAQ_H
#define EFA_RDMAQ_H

/* An RDMA queue, as the control path sees it. */

#include "ctrl/efa_queue.h"
#include "efa_rdma.h"

struct efa_rdmaq_ctrl {
	struct efa_queue base;
	struct rte_pmd_efa_rails *rails; /* that own it, or NULL */
	uint32_t flags;			 /* RTE_PMD_EFA_RDMA_QUEUE_F_* */
	/* Under the port's lock. */
	uint32_t last_serial; /* of its tables */
	bool watches_peers;   /* immediates waited at the last tick */
	struct efa_rdmaq rdmaq __rte_cache_aligned;
};

/* NULL unless the queue is set up. */
static inline struct efa_rdmaq_ctrl *
efa_rdmaq_at(const struct efa_port *port, unsigned int id)
{
	return (struct efa_rdmaq_ctrl *)port->rdma[id];
}

/* The latest table, or NULL. It needs the port's lock. */
static inline const struct efa_rdma_targets *
efa_rdmaq_targets(const struct efa_rdmaq_ctrl *ctrl)
{
	RTE_BUILD_BUG_ON(offsetof(struct efa_rdma_targets, version) != 0);
	return (const struct efa_rdma_targets *)ctrl->rdmaq.target_table.latest;
}

/* efa_rdmaq.c: these take the locks, and tell the peers. */

/* This process's RDMA queues but the rails, for the bursts to find without a check of the port. */
extern struct efa_rdmaq *efa_rdma_queues[RTE_MAX_ETHPORTS][EFA_MAX_RDMA_QUEUES];

uint32_t efa_rdmaq_max_slots(const struct efa_port *port, uint32_t flags);
/* Whether the port can have such a queue; it logs why not. */
int efa_rdmaq_check_conf(const struct efa_port *port, uint16_t id, uint16_t nb_desc,
			 uint32_t flags);
/* rails is the set that is to own it, or NULL. */
int efa_rdmaq_setup(struct efa_port *port, uint16_t id, uint16_t nb_desc, int socket,
		    uint32_t flags, struct rte_pmd_efa_rails *rails);
int efa_rdmaq_start(struct efa_rdmaq_ctrl *ctrl);
void efa_rdmaq_stop(struct efa_rdmaq_ctrl *ctrl);
/* Does nothing if the queue is not set up. */
void efa_rdmaq_release(struct efa_port *port, uint16_t id);
/* Stop and start the queue if its queue pair has failed. */
int efa_rdmaq_recover(struct efa_rdmaq_ctrl *ctrl);
/* Give new queue pairs to the rails whose lcores have handed them over. */
void efa_rdmaqs_renew(struct efa_port *port);

/* efa_rdma_stall.c: these need the port's lock. */

/* The periodic work for a started queue. Returns whether it has an unhealthy peer. */
bool efa_rdma_stalls_check(struct efa_rdmaq_ctrl *ctrl);
void efa_rdma_stall_forget(struct efa_rdmaq_ctrl *ctrl, uint16_t peer_id);

/* efa_rdma_targets.c: these need the port's lock. */

int efa_rdma_targets_publish(struct efa_rdmaq_ctrl *ctrl);
/* Free the tables that the lcore has finished with. */
void efa_rdma_targets_collect(struct efa_rdmaq_ctrl *ctrl);
/* Free them all, once the queue has stopped. */
void efa_rdma_targets_clear(struct efa_rdmaq_ctrl *ctrl);

#endif /* EFA_RDMAQ_H */
