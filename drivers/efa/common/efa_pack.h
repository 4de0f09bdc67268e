/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_PACK_H
#define EFA_PACK_H

/*
 * Packs and notes. A pack is a count of frames, and then each frame behind its length; all these
 * numbers have 16 bits. A note is a pack of no frames, in which a sender speaks of its stream.
 */

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include <rte_branch_prediction.h>
#include <rte_common.h>
#include <rte_cpuflags.h>
#include <rte_vect.h>

enum efa_pack_mode {
	EFA_PACK_AUTO, /* small frames of a large burst, and any frames that have to wait */
	EFA_PACK_NEVER,
	EFA_PACK_ALWAYS,
};

#define EFA_PACK_MAX_FRAMES 64u
#define EFA_PACK_NUMBER_SIZE 2u

enum efa_note_type {
	EFA_NOTE_RELEASE,      /* the sender keeps credit for only so many messages after this */
	EFA_NOTE_GAP,	       /* so many frames are lost, and any that has been begun */
	EFA_NOTE_GAP_IN_FRAME, /* this stands for a tail, so the rest of its frame is of no use */
};

struct efa_note {
	uint16_t nb_frames; /* 0 */
	uint16_t type;
	uint32_t value;
};

static __rte_always_inline uint32_t
efa_pack_get_number(const uint8_t *from)
{
	uint16_t number;

	memcpy(&number, from, sizeof(number));
	return number;
}

static __rte_always_inline void
efa_pack_put_number(uint8_t *to, size_t value)
{
	const uint16_t number = (uint16_t)value;

	memcpy(to, &number, sizeof(number));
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

/* One register with AVX2. Without it, gcc would move such a vector through the stack. */
#define EFA_COPY_PIECE ((size_t)32)
typedef uint8_t efa_piece_t __attribute__((vector_size(EFA_COPY_PIECE), aligned(1), may_alias));

/* Whether two pieces, which may overlap, cover a frame. That takes in the smallest of Ethernet. */
static __rte_always_inline bool
efa_is_two_pieces(size_t length)
{
	return length - EFA_COPY_PIECE <= EFA_COPY_PIECE;
}

static __rte_always_inline void
efa_copy_two_pieces(uint8_t *to, const uint8_t *from, size_t length, bool avx2)
{
	const size_t second = length - EFA_COPY_PIECE;

	if (avx2) {
		*(efa_piece_t *)to = *(const efa_piece_t *)from;
		*(efa_piece_t *)(to + second) = *(const efa_piece_t *)(from + second);
	} else {
		memcpy(to, from, EFA_COPY_PIECE);
		memcpy(to + second, from + second, EFA_COPY_PIECE);
	}
}

#endif /* EFA_PACK_H */
