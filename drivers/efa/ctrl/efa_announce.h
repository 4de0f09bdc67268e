/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_ANNOUNCE_H
#define EFA_ANNOUNCE_H

/* Passing changes on: the port's to its peers, and the peers' to the lcores. */

#include "efa_port.h"

/* These need the port's lock. */

/* The port's queues or settings have changed: tell the peers. */
void efa_announce(struct efa_port *port);
/* Hand the lcores what has changed about the peers. */
void efa_publish_tables(struct efa_port *port);
/* Turn the link off or on. It needs an announcement. */
void efa_announce_link(struct efa_port *port, bool off);
/* Give an RDMA queue's queue pair, or NULL when the queue stops. It needs an announcement. */
void efa_announce_rdma_queue(struct efa_port *port, uint16_t id, const struct efa_qp *qp);
/* Say whether it is a rail. One that has no queue pair is about to get a new one. As above. */
void efa_announce_rail(struct efa_port *port, uint16_t id, bool is_rail);
/* Give the region that the notices of reads are written to. As above. */
void efa_announce_notice_region(struct efa_port *port, uint64_t iova, uint32_t rkey);
/* The names of the port's regions have changed. Returns their new version. As above. */
uint32_t efa_announce_names(struct efa_port *port);
/* Take the numbers of queues and the MTU of a new configuration. It announces them. */
void efa_announce_configuration(struct efa_port *port);

/* Announce, and wait a bounded time until the peers have acted on it. It takes the lock. */
void efa_commit(struct efa_port *port);

#endif /* EFA_ANNOUNCE_H */
