/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_FILTER_H
#define EFA_FILTER_H

/* The filter on received frames' destination MACs. */

#include "efa_frame.h"

/* Which frames a port takes. Lcores read it while it changes. */
struct efa_filter {
	bool promiscuous;
	bool all_multicast;
	uint32_t max_frame; /* for raw peers, which do not know it */
	uint32_t nb_multicast;
	uint64_t unicast[EFA_MAX_MACS]; /* 0 if unused */
	uint64_t multicast[EFA_MAX_MULTICAST];
};

/* Whether a port that is not promiscuous takes the frame. */
static inline bool
efa_filter_passes(const struct efa_filter *filter, const struct rte_mbuf *pkt)
{
	uint64_t mac;

	if (pkt->pkt_len < RTE_ETHER_HDR_LEN)
		return false;
	mac = efa_frame_destination(pkt);
	/* rte_eth_dev_mac_addr_add() may put a group address among the port's own. */
	if (mac != 0 && efa_mac_is_listed(filter->unicast, EFA_MAX_MACS, mac))
		return true;
	if ((mac & EFA_MAC_GROUP_BIT) == 0)
		return false;
	return mac == EFA_MAC_BROADCAST || EFA_LOAD(&filter->all_multicast) ||
	       efa_mac_is_listed(filter->multicast, EFA_LOAD(&filter->nb_multicast), mac);
}

#endif /* EFA_FILTER_H */
