/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_REGION_H
#define EFA_REGION_H

/* Memory that RDMA may use, and the descriptors by which peers find it. */

#include "ctrl/efa_port.h"
#include "efa_rdma.h"

#define EFA_REGION_DESC_VERSION 1
#define EFA_REMOTE_ACCESS (RTE_PMD_EFA_ACCESS_REMOTE_READ | RTE_PMD_EFA_ACCESS_REMOTE_WRITE)

/* Only while the port is open. */
static inline struct efa_port *
efa_region_port(const struct rte_pmd_efa_region *region)
{
	return efa_port_of(&rte_eth_devices[region->port_id]);
}

/* These take the port's lock. */

int efa_region_create(struct efa_port *port, const struct rte_pmd_efa_region_conf *conf,
		      struct rte_pmd_efa_region **made);
/* Shut peers out of the region, and cut it from its port. It lasts until free(). */
void efa_region_close(struct rte_pmd_efa_region *region);
void efa_region_export(const struct rte_pmd_efa_region *region,
		       struct rte_pmd_efa_region_desc *desc);
/* It returns -EHOSTUNREACH, not -ESTALE, if the owner has never been a peer. */
int efa_region_import(struct efa_port *port, const struct rte_pmd_efa_region_desc *desc,
		      struct rte_pmd_efa_remote *remote);

/* Log why an owner is no peer, unless that was the last thing logged: callers often try again. */
void efa_region_explain(struct efa_port *port, const char *owner, int reason);

/* efa_region_names.c: these take the lock, and the first two wait until the peers have heard. */

int efa_region_publish(struct efa_port *port, const struct rte_pmd_efa_region *region,
		       const char *name);
/* Withdraw this name or, if it is NULL, all those of the region. */
int efa_region_withdraw(struct efa_port *port, const struct rte_pmd_efa_region *region,
			const char *name);
/* owner may be NULL, for any peer. */
int efa_region_look_up(struct efa_port *port, const struct efa_peer_name *owner, const char *name,
		       uint64_t timeout_us, struct rte_pmd_efa_remote *remote);

/* Read a descriptor, all but the peer. Returns 0, -EBADMSG or -EPROTONOSUPPORT. */
int efa_region_desc_decode(const struct rte_pmd_efa_region_desc *desc, struct efa_addr *owner,
			   struct rte_pmd_efa_remote *remote);

#endif /* EFA_REGION_H */
