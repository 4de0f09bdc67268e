/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_CKSUM_H
#define EFA_CKSUM_H

/*
 * The Internet checksum of a parsed frame. A sum is a plain total of words as they lie in memory,
 * far below 64 bits, so sums can be added and folded last. rte_raw_cksum() adds 16 bits at a time,
 * which takes over twice the instructions.
 */

#include "efa_frame.h"

#define EFA_CKSUM_RIGHT UINT16_MAX /* the folded sum of bytes that include their checksum */
#define EFA_CKSUM_BLOCK 64

/* efa_cksum.c */

/* Choose this process's instructions. */
void efa_cksum_init(void);
/* The sum of whole blocks, of at most 256 KiB. */
uint64_t efa_cksum_blocks(const uint8_t *bytes, size_t nb_blocks);
/* The sum of bytes that lie within the frame, in any of its segments. */
uint64_t efa_cksum_chain(const struct rte_mbuf *pkt, uint32_t offset, uint32_t size);

static __rte_always_inline uint16_t
efa_cksum_fold(uint64_t sum)
{
	/* A word added to itself with its halves swapped has their sum and its carry on top. */
	const uint32_t word = (uint32_t)((sum + (sum << 32 | sum >> 32)) >> 32);

	return (uint16_t)((word + (word << 16 | word >> 16)) >> 16);
}

/* The checksum for bytes that have this sum, in which the checksum's field counted as old. */
static __rte_always_inline uint16_t
efa_cksum_finish(uint64_t sum, uint16_t old)
{
	return (uint16_t)~efa_cksum_fold(sum + (uint16_t)~old);
}

/* For a constant size: a multiple of four, or less than that. */
static __rte_always_inline uint64_t
efa_cksum_words(const uint8_t *bytes, size_t size)
{
	uint64_t sum = 0;

#pragma GCC unroll 8
	for (size_t i = 0; i < size; i += sizeof(uint32_t)) {
		uint32_t word = 0;

		memcpy(&word, bytes + i, RTE_MIN(size, sizeof(word)));
		sum += word;
	}
	return sum;
}

static __rte_always_inline uint64_t
efa_cksum_bytes(const uint8_t *bytes, size_t size)
{
	uint64_t sum = 0;

	if (size >= EFA_CKSUM_BLOCK) {
		sum = efa_cksum_blocks(bytes, size / EFA_CKSUM_BLOCK);
		bytes += RTE_ALIGN_FLOOR(size, EFA_CKSUM_BLOCK);
	}
#pragma GCC unroll 8
	for (size_t part = EFA_CKSUM_BLOCK / 2; part != 0; part /= 2) {
		if ((size & part) != 0) {
			sum += efa_cksum_words(bytes, part);
			bytes += part;
		}
	}
	return sum;
}

/* The sum of bytes that lie within the frame. */
static __rte_always_inline uint64_t
efa_cksum_range(const struct rte_mbuf *pkt, uint32_t offset, uint32_t size)
{
	if (unlikely(offset + size > pkt->data_len))
		return efa_cksum_chain(pkt, offset, size);
	return efa_cksum_bytes(rte_pktmbuf_mtod_offset(pkt, const uint8_t *, offset), size);
}

static __rte_always_inline uint64_t
efa_cksum_ipv4_header(const struct rte_mbuf *pkt, const struct efa_headers *headers)
{
	const uint32_t size = headers->l4_offset - headers->l3_offset;

	/* The usual size is summed with no branch. */
	return likely(size == sizeof(struct rte_ipv4_hdr)) ?
		       efa_cksum_range(pkt, headers->l3_offset, sizeof(struct rte_ipv4_hdr)) :
		       efa_cksum_chain(pkt, headers->l3_offset, size);
}

/* The sum of the pseudo-header of a TCP or UDP packet of this size. */
static __rte_always_inline uint64_t
efa_cksum_pseudo_header(const struct rte_mbuf *pkt, const struct efa_headers *headers,
			uint32_t size)
{
	/* On a little-endian CPU, a number in network order sums as it does one byte higher. */
	const uint64_t sum = (uint64_t)(headers->protocol + size) << CHAR_BIT;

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
static __rte_always_inline uint64_t
efa_cksum_l4(const struct rte_mbuf *pkt, const struct efa_headers *headers, uint32_t size)
{
	return efa_cksum_pseudo_header(pkt, headers, size) +
	       efa_cksum_range(pkt, headers->l4_offset, size);
}

#endif /* EFA_CKSUM_H */
