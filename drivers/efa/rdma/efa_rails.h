/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_RAILS_H
#define EFA_RAILS_H

/* The life of a set of rails, and of the RDMA queues that it owns. */

#include "ctrl/efa_port.h"
#include "efa_transfer.h"

/* Only while the set's guard is open. Its first rails are one of each port. */
static inline struct efa_port *
efa_rails_port(const struct rte_pmd_efa_rails *rails, uint16_t index)
{
	return efa_port_of(&rte_eth_devices[rails->rails[index].port_id]);
}

/* The caller has entered the ports, checked conf, and filled in its defaults. */
int efa_rails_create(struct efa_port *const *ports, const struct rte_pmd_efa_rails_conf *conf,
		     struct rte_pmd_efa_rails **made);
/* Once its queues have been released. */
void efa_rails_free(struct rte_pmd_efa_rails *rails);
/* Tell the peers of each port the addresses of them all. */
void efa_rails_announce_siblings(const struct rte_pmd_efa_rails *rails);
/* Once the port's regions have been closed. */
void efa_rails_free_notice_region(struct efa_port *port);

#endif /* EFA_RAILS_H */
