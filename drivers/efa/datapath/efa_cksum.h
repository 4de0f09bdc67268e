/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_CKSUM_H
#define EFA_CKSUM_H

/*
 * The Internet checksum of a parsed frame. A sum is a plain total of 16-bit words as they lie in
 * memory, so sums can be added, and is folded last.
 */

#include "efa_frame.h"

#define EFA_CKSUM_RIGHT UINT16_MAX /* the folded sum of bytes that include their checksum */

static __rte_always_inline uint16_t
efa_cksum_fold(uint32_t sum)
{
	return __rte_raw_cksum_reduce(sum);
}

/* The checksum for bytes that have this sum, in which the checksum's field counted as old. */
static __rte_always_inline uint16_t
efa_cksum_finish(uint32_t sum, uint16_t old)
{
	return (uint16_t)~efa_cksum_fold(sum + (uint16_t)~old);
}

/* efa_cksum.c */
uint16_t efa_cksum_chain(const struct rte_mbuf *pkt, uint32_t offset, uint32_t size);

/* The folded sum of bytes that lie within the frame. */
static __rte_always_inline uint16_t
efa_cksum_range(const struct rte_mbuf *pkt, uint32_t offset, uint32_t size)
{
	if (unlikely(offset + size > pkt->data_len))
		return efa_cksum_chain(pkt, offset, size);
	return rte_raw_cksum(rte_pktmbuf_mtod_offset(pkt, const void *, offset), size);
}

static __rte_always_inline uint16_t
efa_cksum_ipv4_header(const struct rte_mbuf *pkt, const struct efa_headers *headers)
{
	const uint32_t size = headers->l4_offset - headers->l3_offset;

	/* The usual size is summed with no loop. */
	return likely(size == sizeof(struct rte_ipv4_hdr)) ?
		       efa_cksum_range(pkt, headers->l3_offset, sizeof(struct rte_ipv4_hdr)) :
		       efa_cksum_chain(pkt, headers->l3_offset, size);
}

/* The sum of the pseudo-header, but for its length. */
static __rte_always_inline uint32_t
efa_cksum_pseudo_header(const struct rte_mbuf *pkt, const struct efa_headers *headers)
{
	const uint32_t sum = rte_cpu_to_be_16(headers->protocol);

	if (RTE_ETH_IS_IPV4_HDR(headers->ptype))
		return sum + efa_cksum_range(pkt, headers->src_offset, sizeof(rte_be32_t)) +
		       efa_cksum_range(pkt, headers->dst_offset, sizeof(rte_be32_t));
	return sum + efa_cksum_range(pkt, headers->src_offset, EFA_IPV6_ADDR_SIZE) +
	       efa_cksum_range(pkt, headers->dst_offset, EFA_IPV6_ADDR_SIZE);
}

/*
 * How many bytes a TCP or UDP checksum covers: not the frame's padding. 0 for any other frame, and
 * if the lengths disagree or the destination is unknown.
 */
static __rte_always_inline uint32_t
efa_cksum_l4_size(const struct rte_mbuf *pkt, const struct efa_headers *headers)
{
	const uint32_t l4_type = headers->ptype & RTE_PTYPE_L4_MASK;
	const uint32_t size = headers->end - headers->l4_offset;
	rte_be16_t udp_size = 0;

	if (unlikely(headers->end > pkt->pkt_len || headers->end < headers->l4_offset ||
		     headers->dst_offset == 0))
		return 0;
	if (l4_type == RTE_PTYPE_L4_TCP)
		return size >= sizeof(struct rte_tcp_hdr) ? size : 0;
	if (l4_type != RTE_PTYPE_L4_UDP)
		return 0;
	efa_frame_read(pkt, headers->l4_offset + offsetof(struct rte_udp_hdr, dgram_len), &udp_size,
		       sizeof(udp_size));
	return rte_be_to_cpu_16(udp_size) >= sizeof(struct rte_udp_hdr) &&
			       rte_be_to_cpu_16(udp_size) <= size ?
		       rte_be_to_cpu_16(udp_size) :
		       0;
}

/* The sum of the pseudo-header and of efa_cksum_l4_size() bytes. */
static __rte_always_inline uint32_t
efa_cksum_l4(const struct rte_mbuf *pkt, const struct efa_headers *headers, uint32_t size)
{
	return efa_cksum_pseudo_header(pkt, headers) + rte_cpu_to_be_16((uint16_t)size) +
	       efa_cksum_range(pkt, headers->l4_offset, size);
}

#endif /* EFA_CKSUM_H */
