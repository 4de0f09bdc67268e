/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Prints what a port with no devargs gets, in the words of the NIC guide. */

#include <stdio.h>
#include <stdlib.h>

#include "efa_env.h"

int
main(void)
{
	static const char *const datapaths[] = {
		[EFA_DATAPATH_AUTO] = "auto",
		[EFA_DATAPATH_DIRECT] = "direct",
		[EFA_DATAPATH_VERBS] = "verbs",
	};
	struct efa_devargs args;

	if (efa_env_parse_devargs("defaults", NULL, "", &args) != 0)
		return EXIT_FAILURE;
	printf("listen=%s\n", args.listen.host[0] == '\0' ? "none" : args.listen.host);
	printf("peer=%s\n", args.peers.count == 0 ? "none" : "some");
	printf("raw_peer=%s\n", args.raw_peers.count == 0 ? "none" : "some");
	printf("ibdev=%s\n", args.ibdev[0] == '\0' ? "automatic" : args.ibdev);
	printf("name=%s\n", args.name[0] == '\0' ? "automatic" : args.name);
	printf("segment=%s\n", args.segment[0] == '\0' ? "none" : args.segment);
	printf("allow=%s\n", args.allowed.count == 0 ? "none" : "some");
	printf("mac=%s\n", rte_is_zero_ether_addr(&args.mac) ? "random" : "fixed");
	printf("datapath=%s\n", datapaths[args.datapath]);
	printf("counters=%s\n", args.software_counters ? "software" : "auto");
	printf("order=%d\n", args.order);
	printf("slow_peer=%s\n", args.drop_for_slow_peer ? "drop" : "block");
	printf("rnr_retry=%u\n", args.rnr_retry);
	printf("peer_timeout_ms=%u\n", args.peer_timeout_ms);
	printf("stall_timeout_ms=%u\n", args.stall_timeout_ms);
	printf("pack=%s\n", args.pack == EFA_PACK_AUTO ? "auto" : "other");
	printf("sw_offloads=%d\n", !args.no_sw_offloads);
	printf("learn=%d\n", args.learn);
	printf("learn_timeout_ms=%u\n", args.learn_timeout_ms);
	printf("sl=%u\n", args.sl);
	efa_devargs_free(&args);
	return EXIT_SUCCESS;
}
