/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * Parsing a frame's headers, for its size limit, its type, its RSS hash and its checksums.
 * rte_net_get_ptype() gives the same types, but believes any length, takes one 802.1ad tag for two,
 * and does not say which addresses a checksum covers.
 */

#include <netinet/ip.h>

#include <rte_sctp.h>

#include "efa_frame.h"

#define PORTS_SIZE 4
#define MAX_EXTENSIONS 8
#define IPV6_OPTION_PAD1 0
#define IPV6_OPTION_HOME_ADDRESS 201
#define IPV6_ROUTING_SOURCE 0
#define IPV6_ROUTING_MOBILE 2
#define IPV6_ROUTING_SEGMENT 4

/* The RSS types of one kind of IP header. */
struct ip_types {
	uint16_t any, fragment, tcp, udp, sctp, other;
};

static const struct ip_types ipv4_types = {
	RTE_ETH_RSS_IPV4,
	RTE_ETH_RSS_FRAG_IPV4,
	RTE_ETH_RSS_NONFRAG_IPV4_TCP,
	RTE_ETH_RSS_NONFRAG_IPV4_UDP,
	RTE_ETH_RSS_NONFRAG_IPV4_SCTP,
	RTE_ETH_RSS_NONFRAG_IPV4_OTHER,
};

static const struct ip_types ipv6_types = {
	RTE_ETH_RSS_IPV6,
	RTE_ETH_RSS_FRAG_IPV6,
	RTE_ETH_RSS_NONFRAG_IPV6_TCP,
	RTE_ETH_RSS_NONFRAG_IPV6_UDP,
	RTE_ETH_RSS_NONFRAG_IPV6_SCTP,
	RTE_ETH_RSS_NONFRAG_IPV6_OTHER,
};

static const struct ip_types ipv6_ext_types = {
	RTE_ETH_RSS_IPV6,    RTE_ETH_RSS_FRAG_IPV6,	    EFA_RSS_IPV6_TCP_EX,
	EFA_RSS_IPV6_UDP_EX, RTE_ETH_RSS_NONFRAG_IPV6_SCTP, RTE_ETH_RSS_NONFRAG_IPV6_OTHER,
};

/* The EtherType behind any VLAN tags, or 0; *offset is where its payload begins. */
static __rte_always_inline rte_be16_t
efa_frame_payload_type(const struct rte_mbuf *pkt, uint32_t *offset)
{
	rte_be16_t type = 0;

	for (*offset = RTE_ETHER_HDR_LEN;; *offset += sizeof(struct rte_vlan_hdr)) {
		if (!efa_frame_read(pkt, *offset - sizeof(type), &type, sizeof(type)))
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

/* While a source route has hops left, its last address is the destination that is summed. */
static __rte_noinline void
efa_frame_parse_ipv4_options(const struct rte_mbuf *pkt, struct efa_headers *headers)
{
	const uint32_t start = headers->l3_offset + sizeof(struct rte_ipv4_hdr);
	const uint32_t size = headers->l4_offset - start;
	uint8_t options[MAX_IPOPTLEN];

	if (!efa_frame_read(pkt, start, options, size))
		return;
	for (uint32_t i = 0, length; i < size && options[i] != IPOPT_EOL; i += length) {
		length = 1;
		if (options[i] == IPOPT_NOP)
			continue;
		if (i + 1 == size || options[i + 1] < 2 || i + options[i + 1] > size)
			return;
		length = options[i + 1];
		if ((options[i] == IPOPT_LSRR || options[i] == IPOPT_SSRR) &&
		    length > sizeof(rte_be32_t) + IPOPT_OFFSET &&
		    options[i + IPOPT_OFFSET] <= length)
			headers->dst_offset = start + i + length - sizeof(rte_be32_t);
	}
}

static __rte_always_inline void
efa_frame_parse_ipv4(const struct rte_mbuf *pkt, uint32_t offset, struct efa_headers *headers)
{
	struct rte_ipv4_hdr copy;
	const struct rte_ipv4_hdr *ip = rte_pktmbuf_read(pkt, offset, sizeof(copy), &copy);

	if (ip == NULL || ip->version_ihl >> 4 != IPVERSION || rte_ipv4_hdr_len(ip) < sizeof(*ip))
		return;
	efa_headers_of_ipv4(headers, ip, offset);
	if ((ip->fragment_offset & EFA_IPV4_FRAGMENT_BITS) != 0)
		headers->protocol = IPPROTO_FRAGMENT;
	/* In IPv4 this number means nothing, and must not pass for a fragment. */
	else if (ip->next_proto_id == IPPROTO_FRAGMENT)
		headers->protocol = IPPROTO_NONE;
	if (ip->version_ihl == RTE_IPV4_VHL_DEF)
		return;
	headers->ptype = RTE_PTYPE_L3_IPV4_EXT;
	headers->l4_offset = offset + rte_ipv4_hdr_len(ip);
	efa_frame_parse_ipv4_options(pkt, headers);
}

/* The final destination in a routing header that has hops left; 0 if its type is unknown. */
static uint32_t
efa_frame_final_destination(uint8_t type, uint32_t start, uint32_t end)
{
	const uint32_t first = start + sizeof(uint64_t);

	if (first + EFA_IPV6_ADDR_SIZE > end)
		return 0;
	if (type == IPV6_ROUTING_SEGMENT)
		return first;
	return type == IPV6_ROUTING_SOURCE || type == IPV6_ROUTING_MOBILE ?
		       end - EFA_IPV6_ADDR_SIZE :
		       0;
}

/* A mobile node's home address is the source that is summed. */
static void
efa_frame_find_home_address(const struct rte_mbuf *pkt, uint32_t offset, uint32_t end,
			    struct efa_headers *headers)
{
	uint8_t option[2];

	while (offset + sizeof(option) + EFA_IPV6_ADDR_SIZE <= end &&
	       efa_frame_read(pkt, offset, option, sizeof(option))) {
		if (option[0] == IPV6_OPTION_HOME_ADDRESS)
			headers->src_offset = offset + sizeof(option);
		offset += option[0] == IPV6_OPTION_PAD1 ? 1 : sizeof(option) + option[1];
	}
}

static __rte_always_inline bool
efa_frame_is_extension(uint8_t protocol)
{
	return protocol == IPPROTO_HOPOPTS || protocol == IPPROTO_ROUTING ||
	       protocol == IPPROTO_DSTOPTS;
}

/* It stops at a fragment's header, and at IPsec's. */
static __rte_noinline void
efa_frame_parse_extensions(const struct rte_mbuf *pkt, struct efa_headers *headers)
{
	for (unsigned int i = 0; i < MAX_EXTENSIONS && efa_frame_is_extension(headers->protocol);
	     i++) {
		const uint32_t start = headers->l4_offset;
		const uint8_t kind = headers->protocol;
		struct {
			uint8_t next, length, type, segments_left;
		} head;
		size_t size = 0;

		if (!efa_frame_read(pkt, start, &head, sizeof(head)))
			return;
		headers->protocol =
			(uint8_t)rte_ipv6_get_next_ext((const uint8_t *)&head, kind, &size);
		headers->l4_offset += (uint32_t)size;
		if (kind == IPPROTO_ROUTING && head.segments_left != 0)
			headers->dst_offset =
				efa_frame_final_destination(head.type, start, headers->l4_offset);
		else if (kind == IPPROTO_DSTOPTS)
			efa_frame_find_home_address(pkt, start + 2, headers->l4_offset, headers);
	}
}

static __rte_always_inline void
efa_frame_parse_ipv6(const struct rte_mbuf *pkt, uint32_t offset, struct efa_headers *headers)
{
	struct rte_ipv6_hdr copy;
	const struct rte_ipv6_hdr *ip = rte_pktmbuf_read(pkt, offset, sizeof(copy), &copy);

	if (ip == NULL || *(const uint8_t *)ip >> 4 != 6)
		return;
	*headers = (struct efa_headers){
		.ptype = RTE_PTYPE_L3_IPV6,
		.l3_offset = offset,
		.l4_offset = offset + sizeof(*ip),
		.end = offset + sizeof(*ip) + rte_be_to_cpu_16(ip->payload_len),
		.src_offset = offset + offsetof(struct rte_ipv6_hdr, src_addr),
		.dst_offset = offset + offsetof(struct rte_ipv6_hdr, dst_addr),
		.protocol = ip->proto,
	};
	if (likely(ip->proto == IPPROTO_TCP || ip->proto == IPPROTO_UDP))
		return;
	if (efa_frame_is_extension(ip->proto) || ip->proto == IPPROTO_FRAGMENT ||
	    ip->proto == IPPROTO_AH || ip->proto == IPPROTO_ESP) {
		headers->ptype = RTE_PTYPE_L3_IPV6_EXT;
		efa_frame_parse_extensions(pkt, headers);
	}
}

/* An L4 type promises that the header is there to be read. */
static __rte_always_inline uint32_t
efa_frame_l4_type(const struct rte_mbuf *pkt, const struct efa_headers *headers)
{
	const uint32_t left = pkt->pkt_len - RTE_MIN(pkt->pkt_len, headers->l4_offset);

	switch (headers->protocol) {
	case IPPROTO_TCP:
		return left >= sizeof(struct rte_tcp_hdr) ? RTE_PTYPE_L4_TCP : 0;
	case IPPROTO_UDP:
		return left >= sizeof(struct rte_udp_hdr) ? RTE_PTYPE_L4_UDP : 0;
	case IPPROTO_SCTP:
		return left >= sizeof(struct rte_sctp_hdr) ? RTE_PTYPE_L4_SCTP : 0;
	case IPPROTO_FRAGMENT:
		return RTE_PTYPE_L4_FRAG;
	default:
		return 0;
	}
}

void
efa_frame_parse_ip(const struct rte_mbuf *pkt, uint32_t offset, struct efa_headers *headers)
{
	*headers = (struct efa_headers){0};
	efa_frame_parse_ipv4(pkt, offset, headers);
	if (headers->ptype == RTE_PTYPE_UNKNOWN)
		efa_frame_parse_ipv6(pkt, offset, headers);
	headers->ptype |= efa_frame_l4_type(pkt, headers);
}

void
efa_frame_parse(const struct rte_mbuf *pkt, struct efa_headers *headers)
{
	static const uint32_t by_tags[] = {RTE_PTYPE_L2_ETHER, RTE_PTYPE_L2_ETHER_VLAN,
					   RTE_PTYPE_L2_ETHER_QINQ};
	uint32_t offset;
	const rte_be16_t type = efa_frame_payload_type(pkt, &offset);

	*headers = (struct efa_headers){0};
	if (type == RTE_BE16(RTE_ETHER_TYPE_IPV4))
		efa_frame_parse_ipv4(pkt, offset, headers);
	else if (type == RTE_BE16(RTE_ETHER_TYPE_IPV6))
		efa_frame_parse_ipv6(pkt, offset, headers);
	headers->ptype |= by_tags[(offset - RTE_ETHER_HDR_LEN) / sizeof(struct rte_vlan_hdr)] |
			  efa_frame_l4_type(pkt, headers);
}

/* The part of the hash for these bytes of the frame, which are at this place in the tuple. */
static __rte_always_inline uint32_t
efa_frame_hash_bytes(const struct rte_mbuf *pkt, uint32_t offset, uint32_t size, size_t place,
		     const struct efa_toeplitz *toeplitz)
{
	uint8_t copy[2 * EFA_IPV6_ADDR_SIZE];
	const uint8_t *bytes = rte_pktmbuf_read(pkt, offset, size, copy);
	uint32_t hash = 0;

	for (uint32_t i = 0; bytes != NULL && i < size; i += sizeof(uint32_t))
		hash ^= efa_toeplitz_word(toeplitz, place + i, bytes + i);
	return hash;
}

bool
efa_headers_hash(const struct rte_mbuf *pkt, const struct efa_headers *headers, uint16_t wanted,
		 const struct efa_toeplitz *toeplitz, uint32_t *hash)
{
	const uint32_t l3_type = headers->ptype & RTE_PTYPE_L3_MASK;
	const struct ip_types *types = RTE_ETH_IS_IPV4_HDR(l3_type) ? &ipv4_types :
				       l3_type == RTE_PTYPE_L3_IPV6 ? &ipv6_types :
								      &ipv6_ext_types;
	uint16_t with_ports = 0, without = types->other;
	uint32_t size;

	if (headers->protocol == IPPROTO_TCP || headers->protocol == IPPROTO_UDP) {
		with_ports = headers->protocol == IPPROTO_TCP ? types->tcp : types->udp;
		without = types == &ipv6_ext_types ? types->other : 0;
	} else if (headers->protocol == IPPROTO_SCTP) {
		with_ports = types->sctp;
	} else if (headers->protocol == IPPROTO_FRAGMENT) {
		without = types->fragment;
	}
	if (l3_type == 0 || (wanted & (with_ports | without | types->any)) == 0)
		return false;
	if (types == &ipv4_types) {
		size = 2 * sizeof(rte_be32_t);
		*hash = efa_frame_hash_bytes(
			pkt, headers->l3_offset + offsetof(struct rte_ipv4_hdr, src_addr), size, 0,
			toeplitz);
	} else {
		size = 2 * EFA_IPV6_ADDR_SIZE;
		*hash = efa_frame_hash_bytes(
			pkt, headers->l3_offset + offsetof(struct rte_ipv6_hdr, src_addr), size, 0,
			toeplitz);
	}
	if ((wanted & with_ports) != 0)
		*hash ^= efa_frame_hash_bytes(pkt, headers->l4_offset, PORTS_SIZE, size, toeplitz);
	return true;
}

bool
efa_frame_hash_any(const struct rte_mbuf *pkt, uint16_t types, const struct efa_toeplitz *toeplitz,
		   uint32_t *hash)
{
	struct efa_headers headers;

	efa_frame_parse(pkt, &headers);
	return efa_headers_hash(pkt, &headers, types, toeplitz, hash);
}
