/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_REGION_H
#define EFA_REGION_H

#include "efa.h"

#define EFA_REGION_DESC_VERSION 1

struct rte_pmd_efa_region {
	struct efa_port *port; /* NULL once the port has closed */
	uint64_t iova;	       /* what the device knows its first byte as */
	uint64_t length;
	uint32_t access;
	struct efa_mr mr;
	LIST_ENTRY(rte_pmd_efa_region) link;
};

/* The words of rte_pmd_efa_remote.opaque. */
enum {
	EFA_REMOTE_IOVA,
	EFA_REMOTE_RKEY,
	EFA_REMOTE_PEER_KEY
};

/* Read a descriptor, all but the peer. Returns 0, -EBADMSG or -EPROTONOSUPPORT. */
int efa_region_desc_decode(const struct rte_pmd_efa_region_desc *desc, struct efa_addr *owner,
			   struct rte_pmd_efa_remote *remote);

/* Shut peers out of the application's regions, and cut them from the port. */
void efa_regions_close(struct efa_port *port);

#endif /* EFA_REGION_H */
