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

#define EFA_COPY_PIECE ((size_t)32)

/* Whether two pieces, which may overlap, cover a frame. That takes in the smallest of Ethernet. */
static __rte_always_inline bool
efa_pack_is_two_pieces(size_t length)
{
	return length - EFA_COPY_PIECE <= EFA_COPY_PIECE;
}

static __rte_always_inline void
efa_pack_copy_ends(uint8_t *to, const uint8_t *from, size_t length, size_t piece)
{
	memcpy(to, from, piece);
	memcpy(to + length - piece, from + length - piece, piece);
}

/* Copy a frame of at least a header. */
static __rte_always_inline void
efa_pack_copy(uint8_t *to, const uint8_t *from, size_t length)
{
	if (likely(efa_pack_is_two_pieces(length)))
		efa_pack_copy_ends(to, from, length, EFA_COPY_PIECE);
	else
		memcpy(to, from, length);
}

#endif /* EFA_PACK_H */
