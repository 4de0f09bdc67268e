/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Summing long runs of bytes, and chains. */

#include "efa_cksum.h"
#include "common/efa_pack.h"

static bool efa_cksum_uses_avx2;

void
efa_cksum_init(void)
{
	EFA_STORE(&efa_cksum_uses_avx2, efa_may_use_avx2());
}

/*
 * The compiler makes this loop into SSE, AVX2 or NEON. The words' low halves need no sum of their
 * own: they are the total less the high halves.
 */
static __rte_always_inline uint64_t
efa_cksum_halves(const uint8_t *bytes, size_t nb_blocks)
{
	uint32_t total = 0, high = 0;

#pragma GCC unroll 8
	for (size_t i = 0; i < nb_blocks * (EFA_CKSUM_BLOCK / sizeof(uint32_t)); i++) {
		uint32_t word;

		memcpy(&word, bytes + i * sizeof(word), sizeof(word));
		total += word;
		high += word >> 16;
	}
	return (uint64_t)(total - (high << 16)) + high;
}

static __rte_noinline EFA_AVX2 uint64_t
efa_cksum_halves_avx2(const uint8_t *bytes, size_t nb_blocks)
{
	return efa_cksum_halves(bytes, nb_blocks);
}

uint64_t
efa_cksum_blocks(const uint8_t *bytes, size_t nb_blocks)
{
	return EFA_LOAD(&efa_cksum_uses_avx2) ? efa_cksum_halves_avx2(bytes, nb_blocks) :
						efa_cksum_halves(bytes, nb_blocks);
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
