/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_STREAM_H
#define EFA_STREAM_H

/*
 * What the data path and the control protocol agree on about a stream: the frames from one Tx queue
 * to one Rx queue of a peer.
 */

#include <stdbool.h>
#include <stdint.h>

#include <rte_common.h>

#include "efa_limits.h"

/*
 * A frame's immediate is its sequence number above its stream's tag. The tag is a generation above
 * an id, which is unique within the Rx queue and never 0.
 */
#define EFA_SEQ_SHIFT 16
#define EFA_STREAM_ID_BITS 12
#define EFA_MAX_STREAMS (1u << EFA_STREAM_ID_BITS)
#define EFA_STREAM_ID_MASK (EFA_MAX_STREAMS - 1)
/* Between ports with EFA_FEATURE_MARKS, the generation's top bits are marks instead. */
#define EFA_IMM_AFTER_GAP (1u << 14) /* the sender has lost frames since the last message */
#define EFA_IMM_HEADER (1u << 15)    /* the message begins with a struct efa_header */
#define EFA_IMM_MARKS (EFA_IMM_AFTER_GAP | EFA_IMM_HEADER)
/* No frame is sent this far beyond one that has not completed. */
#define EFA_WINDOW 512

/* Where to send to, for one queue of a peer. */
struct efa_queue_addr {
	uint32_t qkey; /* 0 while the queue is stopped */
	uint16_t qpn;
	uint16_t tx_window; /* Rx queues: how much of EFA_WINDOW a sender may use */
};

/* Frames for one Rx queue that their sender knows to be lost. */
struct efa_loss {
	uint32_t qkey; /* of that queue, when they were sent */
	uint32_t imm;  /* of the first of nb_messages in a row */
	uint32_t nb_frames;
	uint16_t nb_messages; /* 0 for frames that were dropped before they got a number */
	uint16_t peer_id;     /* the other port */
	uint8_t rx_queue;
};

/* What a timeout would not count of a loss, as it takes each message for one frame. */
static inline uint32_t
efa_loss_extra_frames(const struct efa_loss *loss)
{
	return loss->nb_frames - RTE_MIN(loss->nb_frames, (uint32_t)loss->nb_messages);
}

/* Extend a loss by another, if that one follows on. */
static inline bool
efa_loss_merge(struct efa_loss *loss, const struct efa_loss *next)
{
	if (loss->peer_id != next->peer_id || loss->rx_queue != next->rx_queue ||
	    loss->qkey != next->qkey ||
	    loss->imm + ((uint32_t)loss->nb_messages << EFA_SEQ_SHIFT) != next->imm ||
	    loss->nb_messages + next->nb_messages > EFA_WINDOW)
		return false;
	loss->nb_messages += next->nb_messages;
	loss->nb_frames += next->nb_frames;
	return true;
}

/* How a sender chooses among a peer's Rx queues. */
struct efa_rss {
	uint16_t types; /* the low RTE_ETH_RSS_* bits; 0 turns RSS off */
	uint8_t key[EFA_RSS_KEY_SIZE];
	uint8_t reta[EFA_RSS_RETA_SIZE];
};

#endif /* EFA_STREAM_H */
