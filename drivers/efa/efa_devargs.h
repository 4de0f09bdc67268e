/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_DEVARGS_H
#define EFA_DEVARGS_H

#include <rte_ether.h>

#include "peer/efa_addr.h"

#define EFA_DEVARGS_HELP                                                                           \
	"listen=<ADDR:PORT> peer=<HOST:PORT|GID/QPN/QKEY|@FILE> raw_peer=<GID/QPN/QKEY> "          \
	"ibdev=<name> mac=<MAC> datapath=<auto|direct|verbs> order=<0|1> "                         \
	"slow_peer=<block|drop> rnr_retry=<0-7> peer_timeout_ms=<100-3600000> sl=<0-15>"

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
	struct rte_ether_addr mac;	 /* zero if not given */
	enum efa_datapath datapath;
	uint32_t peer_timeout_ms;
	uint8_t rnr_retry;
	uint8_t sl;
	bool order;
	bool drop_for_slow_peer;
};

/* text may be NULL. On failure it logs the cause and the remedy, and there is nothing to free. */
int efa_devargs_parse(const char *port_name, const char *text, struct efa_devargs *args);
void efa_devargs_free(struct efa_devargs *args);

#endif /* EFA_DEVARGS_H */
