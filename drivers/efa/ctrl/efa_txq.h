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
	int socket;
	struct rte_mempool *tso_pool; /* from the first start with TSO */
	uint64_t counter_at_start;

	/* Under the port's lock. */
	uint32_t lost_told;
	bool too_small_reported;

	struct efa_txq txq __rte_cache_aligned;
};

/* These take the locks. */

int efa_txq_setup(struct efa_port *port, uint16_t id, uint16_t nb_desc, int socket,
		  const struct rte_eth_txconf *conf);
/* Does nothing if the queue is not set up. */
void efa_txq_release(struct rte_eth_dev *dev, uint16_t id);
/* A start or a stop needs efa_commit() after it. */
int efa_txq_start(struct efa_txq_ctrl *ctrl);
/* It first waits for the queue's sends, until the deadline. ctrl may be NULL. */
void efa_txq_stop(struct efa_txq_ctrl *ctrl, uint64_t deadline_ms);

/* These need the port's lock. The first ends the queue's streams, and asks for new ones if it can
 * send. */
void efa_txq_announce(struct efa_txq_ctrl *ctrl);
void efa_txq_publish_pack_mode(struct efa_txq_ctrl *ctrl);
/* Destroy the retired memory keys that no send uses. No queue may be released meanwhile. */
void efa_txqs_destroy_keys(struct efa_port *port);

#endif /* EFA_TXQ_H */
