/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Parsing a frame's headers, for its size limit and its RSS hash. */

#include <netinet/in.h>

#include <rte_ip.h>
#include <rte_thash.h>

#include "efa_frame.h"

#define PORTS_SIZE 4
#define IPV6_ADDRS_SIZE 32
#define MAX_TUPLE_SIZE (IPV6_ADDRS_SIZE + PORTS_SIZE)

/* The key of Microsoft's RSS specification, which most adapters start with. */
const uint8_t efa_default_rss_key[EFA_RSS_KEY_SIZE] = {
	0x6d, 0x5a, 0x56, 0xda, 0x25, 0x5b, 0x0e, 0xc2, 0x41, 0x67, 0x25, 0x3d, 0x43, 0xa3,
	0x8f, 0xb0, 0xd0, 0xca, 0x2b, 0xcb, 0xae, 0x7b, 0x30, 0xb4, 0x77, 0xcb, 0x2d, 0xa3,
	0x80, 0x30, 0xf2, 0x0c, 0x6a, 0x42, 0xb7, 0x3b, 0xbe, 0xac, 0x01, 0xfa,
};

/* What is hashed, in network order. */
struct tuple {
	uint8_t bytes[MAX_TUPLE_SIZE];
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
	const rte_be16_t fragment_bits = RTE_BE16(RTE_IPV4_HDR_MF_FLAG | RTE_IPV4_HDR_OFFSET_MASK);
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
					      (ip->fragment_offset & fragment_bits) != 0 ?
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

static uint32_t
efa_frame_hash_tuple(const struct tuple *tuple, const uint8_t key[EFA_RSS_KEY_SIZE])
{
	uint32_t words[MAX_TUPLE_SIZE / sizeof(uint32_t)];
	uint32_t aligned_key[EFA_RSS_KEY_SIZE / sizeof(uint32_t)];
	uint32_t nb_words = tuple->size / sizeof(uint32_t);

	memcpy(aligned_key, key, sizeof(aligned_key));
	memcpy(words, tuple->bytes, sizeof(words));
	for (uint32_t i = 0; i < nb_words; i++)
		words[i] = rte_be_to_cpu_32(words[i]);
	return rte_softrss(words, nb_words, (const uint8_t *)aligned_key);
}

/* The hash is linear, so each byte's part of it can be looked up, which is ten times as fast. */
static uint32_t default_key_parts[MAX_TUPLE_SIZE][UINT8_MAX + 1];

RTE_INIT(efa_fill_default_key_parts)
{
	for (unsigned int i = 0; i < MAX_TUPLE_SIZE; i++) {
		for (unsigned int value = 1; value <= UINT8_MAX; value++) {
			struct tuple tuple = {.size = MAX_TUPLE_SIZE};

			tuple.bytes[i] = (uint8_t)value;
			default_key_parts[i][value] =
				efa_frame_hash_tuple(&tuple, efa_default_rss_key);
		}
	}
}

bool
efa_frame_hash(const struct rte_mbuf *pkt, const struct efa_rss *rss, uint32_t *hash)
{
	struct tuple tuple = {0};
	uint32_t sum = 0;

	if (!efa_frame_read_tuple(pkt, rss->types, &tuple))
		return false;
	if (memcmp(rss->key, efa_default_rss_key, EFA_RSS_KEY_SIZE) != 0) {
		*hash = efa_frame_hash_tuple(&tuple, rss->key);
		return true;
	}
	for (uint32_t i = 0; i < tuple.size; i += 4)
		sum ^= default_key_parts[i][tuple.bytes[i]] ^
		       default_key_parts[i + 1][tuple.bytes[i + 1]] ^
		       default_key_parts[i + 2][tuple.bytes[i + 2]] ^
		       default_key_parts[i + 3][tuple.bytes[i + 3]];
	*hash = sum;
	return true;
}
