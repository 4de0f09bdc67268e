/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_PINNED_H
#define EFA_PINNED_H

/* Pinned memory for a queue's own buffers. It lies outside DPDK's heap. */

#include "efa_mr.h"

struct efa_pinned {
	uint8_t *base; /* NULL if there is none */
	size_t size;
	struct efa_mr mr;
};

/* Whether so many more bytes can be pinned, and still leave the application plenty. */
bool efa_pinned_is_affordable(size_t size);

/* It logs nothing, as most callers can do with less. */
int efa_pinned_alloc(struct efa_pinned *pinned, const struct efa_adapter *hw, size_t size,
		     uint32_t access);
/* Does nothing if there is none. */
void efa_pinned_free(struct efa_pinned *pinned, const struct efa_adapter *hw);

#endif /* EFA_PINNED_H */
