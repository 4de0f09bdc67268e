/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_ARGS_H
#define EFA_ARGS_H

/* A port's device arguments, once parsed. */

#include <rte_ether.h>

#include "common/efa_pack.h"
#include "peer/efa_addr.h"

enum efa_datapath {
	EFA_DATAPATH_AUTO,
	EFA_DATAPATH_DIRECT,
	EFA_DATAPATH_VERBS,
};

struct efa_devargs {
	struct efa_peer_names peers;
	struct efa_peer_names raw_peers; /* addresses only */
	struct efa_endpoint listen;	 /* host is empty if not given */
	char ibdev[64];			 /* empty if not given */
	struct efa_subnets allowed;	 /* rte_pmd_efa_allow() adds to it, under the port's lock */
	char segment[EFA_NAME_SIZE];	 /* empty if not given */
	char name[EFA_NAME_SIZE];	 /* empty if not given */
	struct rte_ether_addr mac;	 /* zero if not given */
	enum efa_datapath datapath;
	enum efa_pack_mode pack;
	uint32_t peer_timeout_ms;
	uint32_t stall_timeout_ms;
	uint32_t learn_timeout_ms;
	uint8_t rnr_retry;
	uint8_t sl;
	bool order;
	bool learn;
	bool drop_for_slow_peer;
	bool no_sw_offloads;
	bool software_counters;
};

static inline void
efa_devargs_free(struct efa_devargs *args)
{
	efa_peer_names_free(&args->peers);
	efa_peer_names_free(&args->raw_peers);
}

#endif /* EFA_ARGS_H */
