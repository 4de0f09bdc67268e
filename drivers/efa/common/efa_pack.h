/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_PACK_H
#define EFA_PACK_H

/*
 * Messages that are not one frame: a pack of several, or a half of one. Each begins with a header.
 * A pack goes on with its frames' lengths, last first, and then the frames; so a sender can build
 * it from the middle outwards, without knowing how many will fit.
 */

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include <rte_branch_prediction.h>
#include <rte_common.h>
#include <rte_cpuflags.h>
#include <rte_vect.h>

enum efa_pack_mode {
	EFA_PACK_AUTO, /* small frames always, and large ones while the device is behind */
	EFA_PACK_NEVER,
	EFA_PACK_ALWAYS,
};

enum efa_message_kind {
	EFA_MESSAGE_FRAME, /* it has no header */
	EFA_MESSAGE_PACK,
	EFA_MESSAGE_FIRST_HALF,
	EFA_MESSAGE_SECOND_HALF, /* it has the next sequence number */
};

struct efa_header {
	uint16_t kind;
	uint16_t nb_frames; /* of a pack; 0 in a half */
};

#define EFA_PACK_MAX_FRAMES 64
/* An Rx queue announces its largest pack in these units. */
#define EFA_PACK_UNIT 64
#define EFA_PACK_MAX_SIZE (139 * EFA_PACK_UNIT)

/* The bytes before a pack's first frame. */
static inline uint32_t
efa_pack_index_size(uint32_t nb_frames)
{
	return (uint32_t)(sizeof(struct efa_header) + nb_frames * sizeof(uint16_t));
}

/* The loops that copy small frames are compiled a second time, for AVX2. */
#ifdef RTE_ARCH_X86
#define EFA_AVX2 __attribute__((target("avx2")))
#define efa_has_avx2() (rte_cpu_get_flag_enabled(RTE_CPUFLAG_AVX2) > 0)
#else
#define EFA_AVX2
#define efa_has_avx2() false
#endif

static inline bool
efa_may_use_avx2(void)
{
	return efa_has_avx2() && rte_vect_get_max_simd_bitwidth() >= RTE_VECT_SIMD_256;
}

#define EFA_COPY_PIECE ((size_t)32)

/* Whether two pieces, which may overlap, cover a frame. That takes in the smallest of Ethernet. */
static __rte_always_inline bool
efa_pack_is_two_pieces(size_t length)
{
	return length - EFA_COPY_PIECE <= EFA_COPY_PIECE;
}

/* One register with AVX2, and two with SSE or NEON. */
typedef uint8_t efa_piece_t __attribute__((vector_size(EFA_COPY_PIECE), aligned(1), may_alias));

static __rte_always_inline void
efa_pack_copy_ends(uint8_t *to, const uint8_t *from, size_t length)
{
	*(efa_piece_t *)to = *(const efa_piece_t *)from;
	*(efa_piece_t *)(to + length - EFA_COPY_PIECE) =
		*(const efa_piece_t *)(from + length - EFA_COPY_PIECE);
}

/* Copy a frame of at least a header. */
static __rte_always_inline void
efa_pack_copy(uint8_t *to, const uint8_t *from, size_t length)
{
	if (likely(efa_pack_is_two_pieces(length)))
		efa_pack_copy_ends(to, from, length);
	else
		memcpy(to, from, length);
}

#endif /* EFA_PACK_H */
