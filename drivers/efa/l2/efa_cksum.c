/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Summing long runs of bytes, and chains. */

#include "efa_cksum.h"

/* One register with SSE or NEON. */
typedef uint32_t efa_lanes_t __attribute__((vector_size(16), aligned(1), may_alias));

/* A lane's low halves need no sum of their own: they are its total less its high halves. */
uint64_t
efa_cksum_blocks(const uint8_t *bytes, size_t nb_blocks)
{
	const efa_lanes_t *next = (const efa_lanes_t *)bytes;
	efa_lanes_t total = {0}, high = {0}, both;

	for (size_t block = 0; block < nb_blocks; block++) {
#pragma GCC unroll 4
		for (size_t i = 0; i < EFA_CKSUM_BLOCK / sizeof(*next); i++, next++) {
			total += *next;
			high += *next >> 16;
		}
	}
	both = total - (high << 16) + high;
	return (uint64_t)both[0] + both[1] + both[2] + both[3];
}

/* DPDK 22.11's rte_raw_cksum_mbuf() loses carries after a segment of an odd length. */
uint64_t
efa_cksum_chain(const struct rte_mbuf *pkt, uint32_t offset, uint32_t size)
{
	uint64_t sum = 0;
	uint32_t done = 0;

	for (const struct rte_mbuf *seg = pkt; done != size; seg = seg->next) {
		const uint32_t skipped = RTE_MIN(offset, (uint32_t)seg->data_len);
		const uint32_t length = RTE_MIN(seg->data_len - skipped, size - done);

		/* After an odd number of bytes, each is in the other half of its word. */
		sum += efa_cksum_bytes(rte_pktmbuf_mtod_offset(seg, const uint8_t *, skipped),
				       length)
		       << done % 2 * CHAR_BIT;
		offset -= skipped;
		done += length;
	}
	return sum;
}
