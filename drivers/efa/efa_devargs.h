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
	"stall_timeout_ms=<10-3600000> pack=<auto|0|1> sw_offloads=<0|1> sl=<0-15> "               \
	"learn=<0|1> learn_timeout_ms=<1000-3600000> counters=<auto|software> "                    \
	"name=<name> segment=<name> allow=<CIDR|any>"

/* One port's arguments, while they are being put together from several texts. */
struct efa_devargs_parser {
	const char *port_name;
	struct efa_devargs *args;
	uint32_t seen;	/* a bit for each key that has been given */
	uint32_t fixed; /* of those, the ones from earlier texts, which win */
	const char
		*problem; /* with the key in hand, if there is more to say than what is allowed */
	bool logged;
};

/* Begin with the defaults. */
struct efa_devargs_parser efa_devargs_begin(const char *port_name, struct efa_devargs *args);
/* On failure it logs the cause and the remedy. */
int efa_devargs_add(struct efa_devargs_parser *parser, const char *text);
/* ret is the result so far. If the end is a failure, there is nothing to free. */
int efa_devargs_end(struct efa_devargs_parser *parser, int ret);

#endif /* EFA_DEVARGS_H */
