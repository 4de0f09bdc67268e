/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Parsing a frame's headers, for its size limit and its RSS hash. */

#include "efa_frame.h"

#define PORTS_SIZE 4
#define IPV6_ADDRS_SIZE 32

/* What is hashed, in network order. */
struct tuple {
	uint8_t bytes[EFA_MAX_TUPLE_SIZE];
	uint32_t size;
};

/* The RSS types of one IP version. */
struct ip_types {
	uint16_t any, fragment, tcp, udp, other;
};

static const struct ip_types ipv4_types = {
	RTE_ETH_RSS_IPV4,
	RTE_ETH_RSS_FRAG_IPV4,
	RTE_ETH_RSS_NONFRAG_IPV4_TCP,
	RTE_ETH_RSS_NONFRAG_IPV4_UDP,
	RTE_ETH_RSS_NONFRAG_IPV4_OTHER,
};

static const struct ip_types ipv6_types = {
	RTE_ETH_RSS_IPV6,
	RTE_ETH_RSS_FRAG_IPV6,
	RTE_ETH_RSS_NONFRAG_IPV6_TCP,
	RTE_ETH_RSS_NONFRAG_IPV6_UDP,
	RTE_ETH_RSS_NONFRAG_IPV6_OTHER,
};

static __rte_always_inline bool
efa_frame_read_bytes(const struct rte_mbuf *pkt, uint32_t offset, void *to, uint32_t size)
{
	const void *from = rte_pktmbuf_read(pkt, offset, size, to);

	if (from != NULL && from != to)
		memcpy(to, from, size);
	return from != NULL;
}

/* The EtherType behind any VLAN tags, or 0; *offset is where its payload begins. */
static __rte_always_inline rte_be16_t
efa_frame_payload_type(const struct rte_mbuf *pkt, uint32_t *offset)
{
	rte_be16_t type = 0;

	for (*offset = RTE_ETHER_HDR_LEN;; *offset += sizeof(struct rte_vlan_hdr)) {
		if (!efa_frame_read_bytes(pkt, *offset - sizeof(type), &type, sizeof(type)))
			return 0;
		if ((type != RTE_BE16(RTE_ETHER_TYPE_VLAN) &&
		     type != RTE_BE16(RTE_ETHER_TYPE_QINQ)) ||
		    *offset == RTE_ETHER_HDR_LEN + EFA_MAX_VLAN_BYTES)
			return type;
	}
}

bool
efa_tagged_frame_fits(const struct rte_mbuf *pkt, uint32_t max_frame, uint32_t max_vlan_frame)
{
	uint32_t header_size;

	efa_frame_payload_type(pkt, &header_size);
	return pkt->pkt_len <= max_vlan_frame &&
	       pkt->pkt_len <= max_frame + (header_size - RTE_ETHER_HDR_LEN);
}

/* The tuple has the addresses. Add the ports if they are wanted; say whether to hash at all. */
static __rte_always_inline bool
efa_frame_finish_tuple(const struct rte_mbuf *pkt, uint32_t ports_offset, uint8_t protocol,
		       const struct ip_types *types, uint16_t wanted, struct tuple *tuple)
{
	uint16_t type = types->other;

	if (protocol == IPPROTO_TCP || protocol == IPPROTO_UDP) {
		type = protocol == IPPROTO_TCP ? types->tcp : types->udp;
		if ((wanted & type) != 0 &&
		    efa_frame_read_bytes(pkt, ports_offset, tuple->bytes + tuple->size, PORTS_SIZE))
			tuple->size += PORTS_SIZE;
	} else if (protocol == IPPROTO_FRAGMENT) {
		type = types->fragment;
	}
	return (wanted & (type | types->any)) != 0;
}

static __rte_always_inline bool
efa_frame_read_tuple(const struct rte_mbuf *pkt, uint16_t wanted, struct tuple *tuple)
{
	uint32_t offset;
	rte_be16_t type = efa_frame_payload_type(pkt, &offset);

	if (type == RTE_BE16(RTE_ETHER_TYPE_IPV4)) {
		struct rte_ipv4_hdr copy;
		const struct rte_ipv4_hdr *ip = rte_pktmbuf_read(pkt, offset, sizeof(copy), &copy);

		if (ip == NULL)
			return false;
		tuple->size = sizeof(ip->src_addr) + sizeof(ip->dst_addr);
		memcpy(tuple->bytes, (const uint8_t *)(ip + 1) - tuple->size, tuple->size);
		return efa_frame_finish_tuple(pkt, offset + rte_ipv4_hdr_len(ip),
					      (ip->fragment_offset & EFA_IPV4_FRAGMENT_BITS) != 0 ?
						      IPPROTO_FRAGMENT :
						      ip->next_proto_id,
					      &ipv4_types, wanted, tuple);
	}
	if (type == RTE_BE16(RTE_ETHER_TYPE_IPV6)) {
		struct rte_ipv6_hdr copy;
		const struct rte_ipv6_hdr *ip = rte_pktmbuf_read(pkt, offset, sizeof(copy), &copy);

		if (ip == NULL)
			return false;
		tuple->size = IPV6_ADDRS_SIZE;
		memcpy(tuple->bytes, (const uint8_t *)(ip + 1) - tuple->size, tuple->size);
		return efa_frame_finish_tuple(pkt, offset + sizeof(*ip), ip->proto, &ipv6_types,
					      wanted, tuple);
	}
	return false;
}

bool
efa_frame_hash_any(const struct rte_mbuf *pkt, uint16_t types, const struct efa_toeplitz *toeplitz,
		   uint32_t *hash)
{
	struct tuple tuple = {0};

	if (!efa_frame_read_tuple(pkt, types, &tuple))
		return false;
	*hash = 0;
	for (uint32_t i = 0; i < tuple.size; i += sizeof(uint32_t))
		*hash ^= efa_toeplitz_word(toeplitz, i, &tuple.bytes[i]);
	return true;
}
