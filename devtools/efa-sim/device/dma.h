/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Copies between hosts, gathered so that many share one call to each host. */

#ifndef EFA_SIM_DMA_H
#define EFA_SIM_DMA_H

#include "model.h"

/* Bytes in a region, or in the adapter itself if there is none. */
struct sim_span {
	const struct sim_mr *mr;
	const uint8_t *bytes;
	uint64_t iova;
	uint32_t length;
};

struct sim_side {
	struct sim_device *dev;
	struct sim_span spans[SIM_RECV_SGES];
	bool lost; /* its memory could not be reached */
};

struct sim_copy {
	struct sim_side from, to;
};

static inline bool
sim_copy_is_lost(const struct sim_copy *copy)
{
	return copy->from.lost || copy->to.lost;
}

struct sim_dma_engine *sim_dma_create(void);
void sim_dma_destroy(struct sim_dma_engine *dma);
/* Both sides must hold the length. The copy is done, and may go away, after the next flush. */
void sim_dma_copy(struct sim_dma_engine *dma, struct sim_copy *copy, uint32_t length);
void sim_dma_flush(struct sim_dma_engine *dma);

#endif /* EFA_SIM_DMA_H */
