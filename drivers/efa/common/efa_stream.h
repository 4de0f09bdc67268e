/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_STREAM_H
#define EFA_STREAM_H

/*
 * What the two ends of a stream agree on. A stream is the messages from one Tx queue to one Rx
 * queue of a peer. doc/protocol.rst has the rules.
 */

#include <stdbool.h>
#include <stdint.h>

#include <rte_common.h>

#include "efa_limits.h"

/*
 * A message's immediate, from its lowest bit: the stream's tag, the kind, EFA_IMM_WANTS_MORE, and
 * the low bits of the sequence number. The tag is a generation above an id, which is unique within
 * the Rx queue and never 0.
 */
#define EFA_STREAM_ID_BITS 12
#define EFA_MAX_STREAMS (1u << EFA_STREAM_ID_BITS)
#define EFA_STREAM_ID_MASK (EFA_MAX_STREAMS - 1)
#define EFA_KIND_SHIFT 14
#define EFA_TAG_MASK ((1u << EFA_KIND_SHIFT) - 1)
#define EFA_IMM_WANTS_MORE (1u << 16) /* this message uses the last of the sender's credit */
#define EFA_SEQ_SHIFT 17
#define EFA_SEQ_SPACE (1u << (32 - EFA_SEQ_SHIFT))

/*
 * A frame that exceeds a message goes as fragments, from its end to its beginning. The receiver
 * then keeps only the short tail aside, and the head lands in the mbuf that the program gets.
 */
enum efa_message_kind {
	EFA_MESSAGE_FRAME,
	EFA_MESSAGE_PACK, /* or a note: see efa_pack.h */
	EFA_MESSAGE_TAIL, /* a fragment that comes before those already sent */
	EFA_MESSAGE_HEAD, /* the fragment that begins the frame, and so completes it */
};

static inline enum efa_message_kind
efa_imm_kind(uint32_t imm)
{
	return (enum efa_message_kind)(imm >> EFA_KIND_SHIFT & EFA_MESSAGE_HEAD);
}

/* The most credit that a stream has, in messages; and the most that one of several has. */
#define EFA_MAX_WINDOW 3584u
#define EFA_MAX_SHARED_WINDOW 256u

/*
 * Credit is one word: the stream's tag, how many messages the receiver has taken, and the number
 * that the sender must stay below. It carries the low bits of both numbers.
 */
#define EFA_CREDIT_BITS 24
#define EFA_CREDIT_MASK ((1u << EFA_CREDIT_BITS) - 1)

static inline uint64_t
efa_credit_make(uint16_t tag, uint32_t taken, uint32_t limit)
{
	return tag | (uint64_t)(taken & EFA_CREDIT_MASK) << 16 |
	       (uint64_t)(limit & EFA_CREDIT_MASK) << (16 + EFA_CREDIT_BITS);
}

static inline uint16_t
efa_credit_tag(uint64_t credit)
{
	return (uint16_t)credit;
}

/* The receiver cannot have taken more than was sent, which gives the high bits. */
static inline uint32_t
efa_credit_taken(uint64_t credit, uint32_t sent)
{
	return sent - ((sent - (uint32_t)(credit >> 16)) & EFA_CREDIT_MASK);
}

static inline uint32_t
efa_credit_window(uint64_t credit)
{
	return (uint32_t)((credit >> (16 + EFA_CREDIT_BITS)) - (credit >> 16)) & EFA_CREDIT_MASK;
}

static inline uint32_t
efa_credit_limit(uint64_t credit, uint32_t sent)
{
	return efa_credit_taken(credit, sent) + efa_credit_window(credit);
}

/* A credit's immediate is the receiver's peer id, as the sender knows it, above its Rx queue. */
#define EFA_CREDIT_PEER_SHIFT 8

/* What a receiver's control thread tells a sender that has asked about a stream. */
struct efa_answer {
	uint64_t credit;
	uint32_t idle_ms;    /* for how long the queue's reading has stood still */
	uint32_t refused_ms; /* for how long the asker has made the answerer's bursts short */
	bool has_unread;     /* or has had no buffers, for all of idle_ms */
	uint8_t tx_queue;
	uint8_t rx_queue;
};

/* Where to send to, for one queue of a peer. */
struct efa_queue_addr {
	uint32_t qkey; /* 0 while the queue is stopped */
	uint16_t qpn;
};

#define EFA_RX_TAKES_PACKS (1u << 0)
#define EFA_RX_IS_COUNTED (1u << 1) /* the program watches a hardware counter of the queue */
#define EFA_RX_DROP_EN (1u << 2)

/* What a port tells its peers of an Rx queue. */
struct efa_rx_offer {
	struct efa_queue_addr addr;
	uint16_t max_message;
	uint16_t idle_window; /* the credit that an idle stream may keep */
	uint8_t flags;	      /* EFA_RX_* */
};

/* What a port tells its peers of a Tx queue. */
struct efa_tx_offer {
	uint32_t epoch;		    /* new at each start, and 0 while stopped */
	struct efa_queue_addr addr; /* where its credit goes */
};

/* How a sender chooses among a peer's Rx queues. */
struct efa_rss {
	uint16_t types; /* the low RTE_ETH_RSS_* bits; 0 turns RSS off */
	uint8_t key[EFA_RSS_KEY_SIZE];
	uint8_t reta[EFA_RSS_RETA_SIZE];
};

#endif /* EFA_STREAM_H */
