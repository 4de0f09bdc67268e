/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_TXQ_H
#define EFA_TXQ_H

/* A Tx queue, as the control path sees it. */

#include "efa_queue.h"

/* In DPDK's memory, where a secondary process reads its settings. */
struct efa_txq_ctrl {
	struct efa_queue base;
	struct rte_eth_txconf conf;
	uint64_t counter_at_start;

	/* For efa_backlog.c, under the port's lock. */
	uint64_t look_at_us;
	uint32_t look_interval_us;
	uint32_t nb_bursts; /* at the last look */
	bool is_watching;

	struct efa_txq txq __rte_cache_aligned;
};

/* These take the locks. */

int efa_txq_setup(struct efa_port *port, uint16_t id, uint16_t nb_desc, int socket,
		  const struct rte_eth_txconf *conf);
/* Does nothing if the queue is not set up. */
void efa_txq_release(struct rte_eth_dev *dev, uint16_t id);
/* A start or a stop needs efa_commit() after it. */
int efa_txq_start(struct efa_txq_ctrl *ctrl);
/* It drops what efa_backlogs_drain() has left. ctrl may be NULL. */
void efa_txq_stop(struct efa_txq_ctrl *ctrl);

/* These need the port's lock. The first ends the queue's streams, and asks for new ones if it can
 * send. */
void efa_txq_announce(struct efa_txq_ctrl *ctrl);
void efa_txq_publish_settings(struct efa_txq_ctrl *ctrl);
/* Destroy the retired memory keys that no send uses. No queue may be released meanwhile. */
void efa_txqs_destroy_keys(struct efa_port *port);

#endif /* EFA_TXQ_H */
