/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_STREAM_H
#define EFA_STREAM_H

/*
 * What the data path and the control protocol agree on about a stream: the frames from one Tx queue
 * to one Rx queue of a peer.
 */

#include <stdint.h>

#include "efa_limits.h"

/*
 * A frame's immediate is its sequence number above its stream's tag. The tag is a generation above
 * an id, which is unique within the Rx queue and never 0.
 */
#define EFA_SEQ_SHIFT 16
#define EFA_STREAM_ID_BITS 12
#define EFA_MAX_STREAMS (1u << EFA_STREAM_ID_BITS)
#define EFA_STREAM_ID_MASK (EFA_MAX_STREAMS - 1)
/* No frame is sent this far beyond one that has not completed. */
#define EFA_WINDOW 512

/* Where to send to, for one queue of a peer. */
struct efa_queue_addr {
	uint32_t qkey; /* 0 while the queue is stopped */
	uint16_t qpn;
	uint16_t tx_window; /* Rx queues: how much of EFA_WINDOW a sender may use */
};

/* How a sender chooses among a peer's Rx queues. */
struct efa_rss {
	uint16_t types; /* the low RTE_ETH_RSS_* bits; 0 turns RSS off */
	uint8_t key[EFA_RSS_KEY_SIZE];
	uint8_t reta[EFA_RSS_RETA_SIZE];
};

#endif /* EFA_STREAM_H */
