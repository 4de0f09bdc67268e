/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_QUEUE_H
#define EFA_QUEUE_H

/* What the control path keeps for a queue of any type. It changes under both of the port's locks.
 */

#include "efa_port.h"

enum efa_queue_state {
	EFA_QUEUE_STOPPED,
	EFA_QUEUE_STARTED,
	EFA_QUEUE_FAILED, /* started, but its queue pair has failed, and the application been told
			   */
};

/* The first member of each type's control block. */
struct efa_queue {
	struct efa_port *port;
	struct efa_qp *qp;
	enum rte_pmd_efa_queue_type type;
	uint16_t id;
	uint16_t port_id; /* for a secondary process, which cannot follow the pointer */
	enum efa_queue_state
		state; /* the thread that starts and stops the queue reads it unlocked */
	/* Under the run lock. */
	bool is_torn;	    /* it is stopping after a process has died in its burst */
	bool is_restarting; /* so ethdev is not shown that it has stopped */
	uint32_t own_ops;   /* RTE_PMD_EFA_COUNT_* */
	struct efa_counter_ctrl *own;
	bool own_is_watched;				 /* the application has asked for it */
	struct efa_counter_ctrl *attached[EFA_OP_COUNT]; /* by the operation's bit number */
};

/* The queues of all types are numbered in one row. */
static inline unsigned int
efa_queue_index(enum rte_pmd_efa_queue_type type, unsigned int id)
{
	return id + (type >= RTE_PMD_EFA_QUEUE_TX ? EFA_MAX_RX_QUEUES : 0) +
	       (type == RTE_PMD_EFA_QUEUE_RDMA ? EFA_MAX_TX_QUEUES : 0);
}

static inline bool
efa_queue_id_is_valid(enum rte_pmd_efa_queue_type type, unsigned int id)
{
	return (type == RTE_PMD_EFA_QUEUE_RX && id < EFA_MAX_RX_QUEUES) ||
	       (type == RTE_PMD_EFA_QUEUE_TX && id < EFA_MAX_TX_QUEUES) ||
	       (type == RTE_PMD_EFA_QUEUE_RDMA && id < EFA_MAX_RDMA_QUEUES);
}

/* NULL unless the queue with this index is set up. */
static inline struct efa_queue *
efa_queue_at(const struct efa_port *port, unsigned int index)
{
	if (index < EFA_MAX_RX_QUEUES)
		return (struct efa_queue *)port->rx[index];
	index -= EFA_MAX_RX_QUEUES;
	if (index < EFA_MAX_TX_QUEUES)
		return (struct efa_queue *)port->tx[index];
	return port->rdma[index - EFA_MAX_TX_QUEUES];
}

/* queue is a control block of any type, or NULL. */
static inline bool
efa_queue_is_started(const void *queue)
{
	return queue != NULL &&
	       EFA_LOAD(&((const struct efa_queue *)queue)->state) != EFA_QUEUE_STOPPED;
}

/* Visit the started queues of port->rx, port->tx or port->rdma. */
#define EFA_FOREACH_STARTED(queue, queues)                                                         \
	for (unsigned int id_ = 0; id_ < RTE_DIM(queues); id_++)                                   \
		if (!efa_queue_is_started((queue) = (queues)[id_]))                                \
			continue;                                                                  \
		else

/* Give a queue that is being set up its own counter. It needs the device lock. */
void efa_queue_init(struct efa_queue *queue);
/* It needs both locks, and also keeps ethdev's copy. */
void efa_queue_set_state(struct efa_queue *queue, enum efa_queue_state state);
/* Whichever counter counts this one operation, or NULL. */
struct efa_counter *efa_queue_counter(const struct efa_queue *queue, uint32_t op);
/* Whether an Rx or Tx queue should pack. A device counts a pack as one, with nobody polling. */
bool efa_queue_packs(const struct efa_queue *queue);
/* Whether the application watches a hardware counter of an Rx or Tx queue. */
bool efa_queue_is_counted(const struct efa_queue *queue);
/* What all the port's data queue pairs have in common, with this queue's counters. */
struct efa_qp_conf efa_queue_qp_conf(const struct efa_queue *queue);
/* It needs the device lock. The queue's own counter may become a software one here. */
int efa_queue_create_qp(struct efa_queue *queue, const struct efa_qp_conf *conf);
/* Give xstats to the queues that have been configured or set up. It takes the lock. */
void efa_queues_list(struct efa_port *port);

#endif /* EFA_QUEUE_H */
