/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_FILTER_H
#define EFA_FILTER_H

/* The filter on received frames' destination MACs and VLANs. */

#include "efa_frame.h"

/* Which frames a port takes. Lcores read it while it changes. */
struct efa_filter {
	union {
		struct {
			bool promiscuous;
			bool by_vlan; /* it holds in promiscuous mode too */
		};
		uint16_t modes; /* both, for one load */
	};
	bool all_multicast;
	uint32_t max_frame; /* for raw peers, which do not know it */
	uint32_t nb_multicast;
	uint64_t unicast[EFA_MAX_MACS]; /* 0 if unused */
	uint64_t multicast[EFA_MAX_MULTICAST];
	uint64_t vlans[(RTE_ETHER_MAX_VLAN_ID + 1) / 64]; /* a bit for each id */
};

/* Whether the port takes every frame. */
static __rte_always_inline bool
efa_filter_is_open(const struct efa_filter *filter)
{
	return EFA_LOAD(&filter->modes) == rte_cpu_to_le_16(1);
}

/* A frame with no 802.1Q tag passes, and so does one whose tag gives only a priority. */
static inline bool
efa_filter_passes_vlan(const struct efa_filter *filter, const struct rte_mbuf *pkt)
{
	rte_be16_t tag[2];
	uint16_t id;

	if (!efa_frame_read(pkt, EFA_MACS_SIZE, tag, sizeof(tag)) ||
	    tag[0] != RTE_BE16(RTE_ETHER_TYPE_VLAN))
		return true;
	id = rte_be_to_cpu_16(tag[1]) & RTE_ETHER_MAX_VLAN_ID;
	return id == 0 || (EFA_LOAD(&filter->vlans[id / 64]) >> id % 64 & 1) != 0;
}

/* Whether the port takes the frame. */
static inline bool
efa_filter_passes(const struct efa_filter *filter, const struct rte_mbuf *pkt)
{
	uint64_t mac;

	if (EFA_LOAD(&filter->by_vlan) && !efa_filter_passes_vlan(filter, pkt))
		return false;
	if (EFA_LOAD(&filter->promiscuous))
		return true;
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
