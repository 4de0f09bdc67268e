/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_LOSS_RING_H
#define EFA_LOSS_RING_H

/* Carries losses between one lcore and the control thread, in one direction. */

#include "efa_atomic.h"
#include "efa_stream.h"

#define EFA_LOSS_RING_SIZE 1024

/* Unlike an rte_ring it lies within its queue, and ThreadSanitizer can follow it. */
struct efa_loss_ring {
	uint32_t produced;
	uint32_t consumed;
	struct efa_loss losses[EFA_LOSS_RING_SIZE];
};

/* False if there is no room. The loss is then left to the receiver's timeout. */
static inline bool
efa_loss_ring_put(struct efa_loss_ring *ring, const struct efa_loss *loss)
{
	if (ring->produced - EFA_LOAD_ACQUIRE(&ring->consumed) == EFA_LOSS_RING_SIZE)
		return false;
	ring->losses[ring->produced % EFA_LOSS_RING_SIZE] = *loss;
	EFA_STORE_RELEASE(&ring->produced, ring->produced + 1);
	return true;
}

static inline bool
efa_loss_ring_get(struct efa_loss_ring *ring, struct efa_loss *loss)
{
	if (ring->consumed == EFA_LOAD_ACQUIRE(&ring->produced))
		return false;
	*loss = ring->losses[ring->consumed % EFA_LOSS_RING_SIZE];
	EFA_STORE_RELEASE(&ring->consumed, ring->consumed + 1);
	return true;
}

#endif /* EFA_LOSS_RING_H */
