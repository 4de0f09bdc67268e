/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_RUN_H
#define EFA_RUN_H

/*
 * Starting and stopping a port and its Rx and Tx queues. These take the locks, and tell the peers.
 * A stop returns -EBUSY for a queue that a secondary process stays in a burst on.
 */

#include "efa_queue.h"

int efa_port_start(struct efa_port *port);
int efa_port_stop(struct rte_eth_dev *dev);
/* These take an efa_queue_index(). */
int efa_port_start_queue(struct efa_port *port, unsigned int index);
int efa_port_stop_queue(struct efa_port *port, unsigned int index);
/* Restart the queues that a secondary process has died in. For the admin thread. */
void efa_port_restart_torn_queues(struct efa_port *port);
/* Move a started queue's rings to where a secondary process can map them, and say how. */
int efa_port_share_queue(struct efa_port *port, unsigned int index, struct efa_qp_maps *maps,
			 uint32_t *start);

#endif /* EFA_RUN_H */
