/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_FRAME_H
#define EFA_FRAME_H

/* What the data path reads from a frame. */

#include <netinet/in.h>

#include <rte_ethdev.h>
#include <rte_ip.h>
#include <rte_mbuf.h>
#include <rte_tcp.h>
#include <rte_udp.h>

#include "common/efa_atomic.h"
#include "common/efa_stream.h"

#define EFA_RSS_TYPES (RTE_ETH_RSS_IP | RTE_ETH_RSS_TCP | RTE_ETH_RSS_UDP | RTE_ETH_RSS_SCTP)
/* In the 16 bits of types that peers are told, these two take the bits that ethdev leaves free. */
#define EFA_RSS_IPV6_TCP_EX 1u
#define EFA_RSS_IPV6_UDP_EX 2u

#define EFA_MACS_SIZE (2 * (size_t)RTE_ETHER_ADDR_LEN)
#define EFA_IPV6_ADDR_SIZE 16
#define EFA_IPV4_FRAGMENT_BITS RTE_BE16(RTE_IPV4_HDR_MF_FLAG | RTE_IPV4_HDR_OFFSET_MASK)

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

/* Copy bytes of the frame. False if it ends before they do. */
static __rte_always_inline bool
efa_frame_read(const struct rte_mbuf *pkt, uint32_t offset, void *to, uint32_t size)
{
	if (unlikely(offset + size > pkt->data_len)) {
		const void *from = rte_pktmbuf_read(pkt, offset, size, to);

		if (from != NULL && from != to)
			memcpy(to, from, size);
		return from != NULL;
	}
	memcpy(to, rte_pktmbuf_mtod_offset(pkt, const void *, offset), size);
	return true;
}

/* Move a frame's two MACs over or off a VLAN tag. memmove() would be a call. */
static __rte_always_inline void
efa_move_macs(uint8_t *to, const uint8_t *from)
{
	uint8_t macs[EFA_MACS_SIZE];

	memcpy(macs, from, sizeof(macs));
	memcpy(to, macs, sizeof(macs));
}

/* Where a frame's headers lie. The offsets are what the headers say, and may be beyond its end. */
struct efa_headers {
	uint32_t ptype; /* without an L3 type, all the other fields are zero */
	uint32_t l3_offset;
	uint32_t l4_offset;
	uint32_t end; /* of the IP packet; what follows is padding */
	/* Of the addresses that TCP and UDP sum, which options may change; 0 if unknown. */
	uint32_t src_offset;
	uint32_t dst_offset;
	uint8_t protocol; /* IPPROTO_FRAGMENT for a fragment of either version */
};

void efa_frame_parse(const struct rte_mbuf *pkt, struct efa_headers *headers);
/* The same from an IP header of either version on, with no L2 type. */
void efa_frame_parse_ip(const struct rte_mbuf *pkt, uint32_t offset, struct efa_headers *headers);

/* As if the header had no options, and the packet were no fragment. */
static __rte_always_inline void
efa_headers_of_ipv4(struct efa_headers *headers, const struct rte_ipv4_hdr *ip, uint32_t offset)
{
	*headers = (struct efa_headers){
		.ptype = RTE_PTYPE_L3_IPV4,
		.l3_offset = offset,
		.l4_offset = offset + sizeof(*ip),
		.end = offset + rte_be_to_cpu_16(ip->total_length),
		.src_offset = offset + offsetof(struct rte_ipv4_hdr, src_addr),
		.dst_offset = offset + offsetof(struct rte_ipv4_hdr, dst_addr),
		.protocol = ip->next_proto_id,
	};
}

/* The fast path of efa_frame_parse_ip(): TCP or UDP over IPv4 with no options. False for others. */
static __rte_always_inline bool
efa_frame_parse_plain_ip(const struct rte_mbuf *pkt, uint32_t offset, struct efa_headers *headers)
{
	const struct rte_ipv4_hdr *ip =
		rte_pktmbuf_mtod_offset(pkt, const struct rte_ipv4_hdr *, offset);

	if (pkt->data_len < offset + sizeof(*ip) + sizeof(struct rte_tcp_hdr) ||
	    ip->version_ihl != RTE_IPV4_VHL_DEF ||
	    (ip->fragment_offset & EFA_IPV4_FRAGMENT_BITS) != 0 ||
	    (ip->next_proto_id != IPPROTO_TCP && ip->next_proto_id != IPPROTO_UDP))
		return false;
	efa_headers_of_ipv4(headers, ip, offset);
	headers->ptype |= ip->next_proto_id == IPPROTO_TCP ? RTE_PTYPE_L4_TCP : RTE_PTYPE_L4_UDP;
	return true;
}

/* The fast path of efa_frame_parse(): the same, with no VLAN tag. */
static __rte_always_inline bool
efa_frame_parse_plain(const struct rte_mbuf *pkt, struct efa_headers *headers)
{
	if (!efa_frame_parse_plain_ip(pkt, RTE_ETHER_HDR_LEN, headers) ||
	    rte_pktmbuf_mtod(pkt, const struct rte_ether_hdr *)->ether_type !=
		    RTE_BE16(RTE_ETHER_TYPE_IPV4))
		return false;
	headers->ptype |= RTE_PTYPE_L2_ETHER;
	return true;
}

/* Two IPv6 addresses and two ports. */
#define EFA_MAX_TUPLE_SIZE 36

/* The Toeplitz hash is linear, so for one key each byte's part of it can be looked up. */
struct efa_toeplitz {
	uint32_t parts[EFA_MAX_TUPLE_SIZE][UINT8_MAX + 1];
};

/* The part of the four bytes at this offset of the tuple. */
static __rte_always_inline uint32_t
efa_toeplitz_word(const struct efa_toeplitz *toeplitz, size_t offset, const uint8_t *bytes)
{
	return toeplitz->parts[offset][bytes[0]] ^ toeplitz->parts[offset + 1][bytes[1]] ^
	       toeplitz->parts[offset + 2][bytes[2]] ^ toeplitz->parts[offset + 3][bytes[3]];
}

bool efa_headers_hash(const struct rte_mbuf *pkt, const struct efa_headers *headers,
		      uint16_t wanted, const struct efa_toeplitz *toeplitz, uint32_t *hash);
bool efa_frame_hash_any(const struct rte_mbuf *pkt, uint16_t types,
			const struct efa_toeplitz *toeplitz, uint32_t *hash);

/* The hash of the frame's addresses and ports. False if its kind is not among the types. */
static __rte_always_inline bool
efa_frame_hash(const struct rte_mbuf *pkt, uint16_t types, const struct efa_toeplitz *toeplitz,
	       uint32_t *hash)
{
	const struct rte_ether_hdr *ether = rte_pktmbuf_mtod(pkt, const struct rte_ether_hdr *);
	const struct rte_ipv4_hdr *ip = (const void *)(ether + 1);
	const uint8_t *tuple = (const uint8_t *)ip + offsetof(struct rte_ipv4_hdr, src_addr);

	/* TCP and UDP over plain IPv4 have their tuple in one piece. */
	if (likely(pkt->data_len >= sizeof(*ether) + sizeof(*ip) + sizeof(uint32_t) &&
		   ether->ether_type == RTE_BE16(RTE_ETHER_TYPE_IPV4) &&
		   ip->version_ihl == RTE_IPV4_VHL_DEF &&
		   (ip->fragment_offset & EFA_IPV4_FRAGMENT_BITS) == 0 &&
		   ((ip->next_proto_id == IPPROTO_UDP &&
		     (types & RTE_ETH_RSS_NONFRAG_IPV4_UDP) != 0) ||
		    (ip->next_proto_id == IPPROTO_TCP &&
		     (types & RTE_ETH_RSS_NONFRAG_IPV4_TCP) != 0)))) {
		*hash = efa_toeplitz_word(toeplitz, 0, tuple) ^
			efa_toeplitz_word(toeplitz, 4, tuple + 4) ^
			efa_toeplitz_word(toeplitz, 8, tuple + 8);
		return true;
	}
	return efa_frame_hash_any(pkt, types, toeplitz, hash);
}

#endif /* EFA_FRAME_H */
