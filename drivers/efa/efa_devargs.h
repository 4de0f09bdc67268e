/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_DEVARGS_H
#define EFA_DEVARGS_H

/* The parser of the device arguments. */

#include "ctrl/efa_args.h"

#define EFA_DEVARGS_HELP                                                                           \
	"listen=<ADDR:PORT> peer=<HOST:PORT|GID/QPN/QKEY|@FILE> raw_peer=<GID/QPN/QKEY> "          \
	"ibdev=<name> mac=<MAC> datapath=<auto|direct|verbs> order=<0|1> "                         \
	"slow_peer=<block|drop> rnr_retry=<0-7> peer_timeout_ms=<100-3600000> "                    \
	"stall_timeout_ms=<10-3600000> pack=<auto|0|1> sw_offloads=<0|1> sl=<0-15>"

/* text may be NULL. On failure it logs the cause and the remedy, and there is nothing to free. */
int efa_devargs_parse(const char *port_name, const char *text, struct efa_devargs *args);

#endif /* EFA_DEVARGS_H */
