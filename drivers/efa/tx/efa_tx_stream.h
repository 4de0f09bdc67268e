/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_TX_STREAM_H
#define EFA_TX_STREAM_H

/*
 * The sending end of a stream, and what one Tx queue has for one peer. The control path allocates
 * both, and whoever holds the queue's gate owns them.
 */

#include "common/efa_queue_stats.h"
#include "efa_route.h"

#define EFA_TX_STREAM_GROUP 8
/* Where frames may be dropped for a slow peer, it may make the sender wait this long. */
#define EFA_TX_LAG_MS 10u
/*
 * A failed send may land this much later, and must not then pass for a later message. So until then
 * a fence keeps the stream within half the sequence numbers of it. The fence begins beyond any
 * window and moves on at a steady pace, so that the stream slows down but does not stop.
 */
#define EFA_TX_FENCE_MS 250u
#define EFA_TX_FENCE_START 4096u
#define EFA_TX_FENCE_PER_MS ((EFA_SEQ_SPACE / 2 - EFA_TX_FENCE_START) / EFA_TX_FENCE_MS)
#define EFA_TX_NONE UINT16_MAX /* in place of a message's or a hold's number */

/* What a Tx queue shares among its peers, and each peer's part among its streams. */
enum efa_tx_resource {
	EFA_TX_DESCRIPTORS, /* one for each message, from its append to its completion */
	EFA_TX_BUFFERS,
	EFA_TX_NB_RESOURCES
};

/* What becomes of a frame, for one peer. */
enum efa_tx_verdict {
	EFA_TX_SEND,
	EFA_TX_WAIT,
	EFA_TX_DROP_DEPARTED,
	EFA_TX_DROP_QUEUE_STOPPED,
	EFA_TX_DROP_TOO_LONG,
	EFA_TX_DROP_SLOW,
	EFA_TX_DROP_STALLED,
	EFA_TX_DROP_FAILED,
	EFA_TX_DROP_STOPPED,
};

/*
 * The stream to one Rx queue. It lasts while grants come and go.
 *
 * Its messages first wait in the backlog, a list from `head` to `tail`. The last may be an open
 * pack, which further frames join. A message gets its number, `sent`, when it is posted, and is in
 * flight from then until a send of it succeeds.
 */
struct efa_tx_stream {
	/* The parts of a send entry. */
	uint64_t ctrl;
	uint64_t imm_ah;
	uint32_t imm_mask; /* 0 for a raw peer */
	uint32_t qkey;

	uint32_t sent;
	uint32_t limit; /* sent may rise to this: the credit, unless a fence comes first */
	struct efa_tx_peer *peer;
	struct efa_tx_stream *next_ready;
	uint32_t last_burst; /* in which it posted, by the queue's nb_bursts */
	uint16_t held[EFA_TX_NB_RESOURCES];
	uint16_t nb_queued;
	uint16_t head;
	uint16_t tail;
	uint16_t max_plain;  /* the longest frame that needs no look at the route, or 0 */
	uint16_t max_packed; /* any two of these fit a pack; 0 if there are to be none */
	uint16_t max_message;

	uint8_t *pack_end; /* of the open pack; NULL if there is none */
	uint8_t *pack_limit;
	uint8_t pack_slots; /* how many more frames it takes */
	bool is_ready;	    /* it is in the queue's list for posting */
	bool is_busy;	    /* it is in the queue's list for sweeps */

	/* The grant. */
	uint8_t rx_queue;
	uint8_t rx_flags; /* EFA_RX_* */
	uint8_t verdict;  /* EFA_TX_SEND while there is a grant, or else why there is none */
	bool is_raw;
	bool has_sent; /* under any grant */
	uint16_t tag;
	uint16_t max_frame;
	uint16_t idle_window;
	uint32_t credit;
	uint32_t taken; /* by the receiver, as far as we know. Older credit is ignored. */

	/* Frames that the receiver has yet to hear that it has lost. */
	bool after_gap;
	uint32_t nb_lost;

	/* Failed sends. */
	bool has_failed; /* since the last answer, and not for a full ring */
	bool has_fence;
	uint16_t failed;     /* a list of the messages that wait to be sent again */
	uint16_t nb_retried; /* messages in flight that have failed at least once */
	uint16_t pause_ms;
	uint32_t retry_at_ms;
	uint32_t fence;
	uint32_t fence_ends_ms;

	/* The stall clock, which sweeps run. */
	uint32_t progress;	   /* a number that changes with each credit and completion */
	uint32_t quiet_ms;	   /* for how long it has waited, with neither */
	uint32_t stuck_ms;	   /* for how long the receiver is known to have taken nothing */
	uint32_t ask_at_ms;	   /* of quiet_ms */
	uint32_t answered_at_ms;   /* likewise */
	uint32_t nb_failed_rounds; /* answers in that time that came after a failed send */
	uint64_t credited_at;	   /* TSC, when its credit last rose */
	uint32_t credit_seen;
	uint32_t creditless_ms; /* for how long it has had none, and none has come */
	bool was_waiting;
	uint8_t health;	  /* enum efa_peer_health */
	bool is_stalled;  /* all its frames are dropped */
	bool is_shedding; /* those that do not fit are dropped, until the backlog has drained */
	struct efa_tx_stream *next_busy;

	/* From the control thread. The answer is its own while has_answer is clear. */
	bool has_answer;
	struct efa_answer answer;
	uint32_t paused_ms; /* for how long the peer's process has not run; 0 once taken */
} __rte_cache_aligned;

struct efa_tx_peer {
	uint16_t held[EFA_TX_NB_RESOURCES]; /* the sums over its streams */
	bool has_several_streams;
	bool drops; /* as its route says */
	uint8_t nb_streams_by_health[EFA_PEER_STALLED + 1];
	uint32_t route_version; /* that its streams have been bound to */
	uint32_t routes_serial; /* of the last table that had it */

	/* The control path reads the rest, and held[]. */
	uint64_t frames;  /* posted */
	uint64_t dropped; /* because the peer was slow or stalled */
	uint64_t errors;
	uint64_t blocked_cycles;
	uint64_t refused_at;	/* the TSC when it last made a burst short */
	uint64_t refused_since; /* and when the unbroken row of such bursts began */
	uint64_t frames_at_refusal;
	uint64_t asks;	  /* a bit for each Rx queue to ask about. The control thread takes them. */
	uint32_t nb_busy; /* streams; while there are any, it must not be freed */
	uint8_t health;	  /* the worst of its streams' */

	/* By Rx queue. The control path adds a group before it publishes a grant for it. */
	struct efa_tx_stream *groups[EFA_MAX_RX_QUEUES / EFA_TX_STREAM_GROUP];
} __rte_cache_aligned;

/* A longer time between two short bursts was the application's own. */
#define EFA_TX_MAX_RETRY_MS 100

/* NULL if the peer has never granted a stream near this Rx queue. */
static inline struct efa_tx_stream *
efa_tx_peer_stream(const struct efa_tx_peer *peer, unsigned int rx)
{
	struct efa_tx_stream *group = EFA_LOAD_ACQUIRE(&peer->groups[rx / EFA_TX_STREAM_GROUP]);

	return group != NULL ? &group[rx % EFA_TX_STREAM_GROUP] : NULL;
}

/* A stream that has no grant, and holds nothing. */
static inline void
efa_tx_stream_init(struct efa_tx_stream *stream, struct efa_tx_peer *peer, unsigned int rx)
{
	*stream = (struct efa_tx_stream){.peer = peer,
					 .rx_queue = (uint8_t)rx,
					 .verdict = EFA_TX_DROP_QUEUE_STOPPED,
					 .failed = EFA_TX_NONE};
}

static __rte_always_inline uint32_t
efa_tx_stream_in_flight(const struct efa_tx_stream *stream)
{
	return stream->held[EFA_TX_DESCRIPTORS] - stream->nb_queued;
}

/* How many more messages could be posted at once, after the backlog. It may be negative. */
static __rte_always_inline int32_t
efa_tx_stream_spare_credit(const struct efa_tx_stream *stream)
{
	return (int32_t)(stream->limit - stream->sent) - stream->nb_queued;
}

/* Whether it has credit to give back when it is idle. A counter would show the note as a frame. */
static inline bool
efa_tx_stream_has_excess(const struct efa_tx_stream *stream)
{
	return (int32_t)(stream->credit - stream->sent) > stream->idle_window + 1 &&
	       !stream->is_raw && (stream->rx_flags & EFA_RX_IS_COUNTED) == 0;
}

static inline void
efa_tx_stream_reset_clock(struct efa_tx_stream *stream)
{
	stream->quiet_ms = 0;
	stream->stuck_ms = 0;
	stream->answered_at_ms = 0;
	stream->nb_failed_rounds = 0;
}

/* Call it after a change to what decides whether frames can go without a look at the route. */
static inline void
efa_tx_stream_update(struct efa_tx_stream *stream)
{
	stream->max_plain =
		stream->verdict == EFA_TX_SEND && !stream->after_gap && !stream->is_stalled ?
			RTE_MIN(stream->max_frame, stream->max_message) :
			0;
	stream->limit = stream->has_fence && (int32_t)(stream->fence - stream->credit) < 0 ?
				stream->fence :
				stream->credit;
}

#endif /* EFA_TX_STREAM_H */
