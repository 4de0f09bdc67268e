/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_RAILS_H
#define EFA_RAILS_H

/* The life of a set of rails, and of the RDMA queues that it owns. */

#include "ctrl/efa_port.h"
#include "efa_transfer.h"

/* conf has been checked, and has its defaults filled in. */
int efa_rails_create(struct efa_port *const *ports, const struct rte_pmd_efa_rails_conf *conf,
		     struct rte_pmd_efa_rails **made);
void efa_rails_destroy(struct rte_pmd_efa_rails *rails);

#endif /* EFA_RAILS_H */
