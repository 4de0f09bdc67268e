/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_FRAME_H
#define EFA_FRAME_H

/* What the data path reads from a frame. */

#include <rte_ethdev.h>
#include <rte_mbuf.h>

#include "common/efa_atomic.h"
#include "common/efa_stream.h"

#define EFA_RSS_TYPES                                                                              \
	(RTE_ETH_RSS_IPV4 | RTE_ETH_RSS_FRAG_IPV4 | RTE_ETH_RSS_NONFRAG_IPV4_TCP |                 \
	 RTE_ETH_RSS_NONFRAG_IPV4_UDP | RTE_ETH_RSS_NONFRAG_IPV4_OTHER | RTE_ETH_RSS_IPV6 |        \
	 RTE_ETH_RSS_FRAG_IPV6 | RTE_ETH_RSS_NONFRAG_IPV6_TCP | RTE_ETH_RSS_NONFRAG_IPV6_UDP |     \
	 RTE_ETH_RSS_NONFRAG_IPV6_OTHER)

/* A frame may exceed the MTU by its VLAN tags, of which it may have two. */
#define EFA_MAX_VLAN_BYTES (2 * sizeof(struct rte_vlan_hdr))

/* In a MAC as a number, its first byte is the lowest. */
#define EFA_MAC_BROADCAST UINT64_C(0xffffffffffff)
#define EFA_MAC_GROUP_BIT UINT64_C(1)

static inline uint64_t
efa_mac_number(const struct rte_ether_addr *mac)
{
	uint64_t number = 0;

	memcpy(&number, mac, sizeof(*mac));
	return number;
}

/* The list may change meanwhile. */
static inline bool
efa_mac_is_listed(const uint64_t *list, uint32_t count, uint64_t mac)
{
	for (uint32_t i = 0; i < count; i++)
		if (EFA_LOAD(&list[i]) == mac)
			return true;
	return false;
}

/* header has a whole Ethernet header, so one wide load will do. */
static __rte_always_inline uint64_t
efa_destination(const void *header)
{
	uint64_t first_bytes;

	memcpy(&first_bytes, header, sizeof(first_bytes));
	return first_bytes & EFA_MAC_BROADCAST;
}

/* The frame is at least a header long, though its first segment may not be. */
static inline uint64_t
efa_frame_destination(const struct rte_mbuf *pkt)
{
	struct rte_ether_hdr copy;

	return efa_destination(rte_pktmbuf_read(pkt, 0, sizeof(copy), &copy));
}

bool efa_tagged_frame_fits(const struct rte_mbuf *pkt, uint32_t max_frame, uint32_t max_vlan_frame);

static inline bool
efa_frame_fits(const struct rte_mbuf *pkt, uint32_t max_frame, uint32_t max_vlan_frame)
{
	return pkt->pkt_len <= max_frame || efa_tagged_frame_fits(pkt, max_frame, max_vlan_frame);
}

/* The Toeplitz hash of the frame's addresses and ports. False if rss does not hash its kind. */
bool efa_frame_hash(const struct rte_mbuf *pkt, const struct efa_rss *rss, uint32_t *hash);

/* The key that a port has unless it is given another. */
extern const uint8_t efa_default_rss_key[EFA_RSS_KEY_SIZE];

#endif /* EFA_FRAME_H */
