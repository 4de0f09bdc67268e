/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_SHARE_H
#define EFA_SHARE_H

/* The one rule for sharing anything scarce: credit, descriptors and buffers. */

#include <stdbool.h>
#include <stdint.h>

/*
 * How much a user may hold of what the others have left: half, and always one. So idle users cost
 * nothing, and one that hangs leaves as much as it keeps. A sole user may hold seven eighths.
 */
static inline uint32_t
efa_share(uint32_t left_by_others, bool is_sole)
{
	const uint32_t share = is_sole ? left_by_others - left_by_others / 8 : left_by_others / 2;

	return share != 0 ? share : 1;
}

#endif /* EFA_SHARE_H */
