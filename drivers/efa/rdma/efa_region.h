/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_REGION_H
#define EFA_REGION_H

/* Memory that RDMA may use, and the descriptors by which peers find it. */

#include "ctrl/efa_port.h"
#include "efa_guard.h"
#include "efa_rdma.h"

#define EFA_REGION_DESC_VERSION 1
#define EFA_REMOTE_ACCESS (RTE_PMD_EFA_ACCESS_REMOTE_READ | RTE_PMD_EFA_ACCESS_REMOTE_WRITE)

/* Only while the port is open. */
static inline struct efa_port *
efa_region_port(const struct rte_pmd_efa_region *region)
{
	return efa_port_of(&rte_eth_devices[region->port_id]);
}

/* The remote has its rkey already. */
static inline void
efa_remote_set_owner(struct rte_pmd_efa_remote *remote, const struct efa_peer *peer)
{
	remote->peer_id = peer->id;
	remote->opaque[EFA_REMOTE_KEYS] |= (uint64_t)efa_rdma_peer_key(peer->key) << 32;
	remote->opaque[EFA_REMOTE_NODE] = peer->state.node_id;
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

/* publication is as in struct efa_region_name. */
int efa_region_publish(struct efa_port *port, const struct rte_pmd_efa_region *region,
		       const char *name, uint32_t publication);
/* Withdraw this name of the region or, if it is NULL, all its names. */
void efa_region_withdraw(struct efa_port *port, const struct rte_pmd_efa_region *region,
			 const char *name);
/* The region that the port has published by this name, or NULL. */
const struct rte_pmd_efa_region *efa_region_named(struct efa_port *port, const char *name);

/* efa_region_lookup.c */

struct efa_lookup {
	struct efa_port *ports[RTE_PMD_EFA_MAX_RAILS];
	uint16_t nb_ports;
	bool pairs_ports; /* they are a set, to be joined to the owner's */
	const struct efa_guard *guard;
	const struct efa_peer_name *owner; /* NULL for any peer */
	const char *owner_name; /* unless NULL, only peers of this name= may be the owner */
	const char *name;
};

/* As rte_pmd_efa_rails_lookup(). It writes the remotes only if it succeeds. */
int efa_region_look_up(const struct efa_lookup *lookup, uint64_t timeout_us,
		       struct rte_pmd_efa_remote *remotes);

/* Read a descriptor, all but the peer. Returns 0, -EBADMSG or -EPROTONOSUPPORT. */
int efa_region_desc_decode(const struct rte_pmd_efa_region_desc *desc, struct efa_addr *owner,
			   struct rte_pmd_efa_remote *remote);

#endif /* EFA_REGION_H */
