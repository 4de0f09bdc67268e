/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Summing across segments. DPDK 22.11's rte_raw_cksum_mbuf() loses carries after an odd one. */

#include "efa_cksum.h"

uint16_t
efa_cksum_chain(const struct rte_mbuf *pkt, uint32_t offset, uint32_t size)
{
	uint32_t sum = 0, done = 0;

	for (const struct rte_mbuf *seg = pkt; done != size; seg = seg->next) {
		const uint32_t skipped = RTE_MIN(offset, (uint32_t)seg->data_len);
		const uint32_t length = RTE_MIN(seg->data_len - skipped, size - done);
		const uint16_t part =
			rte_raw_cksum(rte_pktmbuf_mtod_offset(seg, const void *, skipped), length);

		sum += done % 2 != 0 ? rte_bswap16(part) : part;
		offset -= skipped;
		done += length;
	}
	return efa_cksum_fold(sum);
}
