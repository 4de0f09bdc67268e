/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_TX_PEER_H
#define EFA_TX_PEER_H

/*
 * What one Tx queue has in flight to one peer. The control path allocates it, and the queue's lcore
 * owns it.
 *
 * A peer has a share of the ring, and each of its streams a window. Neither is checked for each
 * frame: a stream takes credit for many at once, and comes back when that is used up.
 */

#include "common/efa_queue_stats.h"
#include "efa_route.h"

#define EFA_TX_BATCHES 5
#define EFA_TX_STREAM_SIZE 128
#define EFA_TX_STREAM_GROUP 8

/* Messages in a row of one stream. A completion only counts its batch down. */
struct efa_tx_batch {
	uint16_t pending;
	uint16_t first;	    /* sequence number */
	uint32_t closed_at; /* how many entries the send ring had had when the next batch began */
};

/* The sending end of the stream to one Rx queue. It lasts while grants come and go. */
struct efa_tx_stream {
	/* The parts of a send entry. */
	uint64_t ctrl;
	uint64_t imm_ah;
	uint32_t qkey;
	uint32_t sent;		    /* messages under the present grant */
	uint32_t limit;		    /* sent may rise to this without more credit */
	uint32_t route_version;	    /* that the parts were last checked against */
	struct efa_tx_batch *batch; /* the one that new messages join */
	struct efa_tx_peer *peer;
	struct efa_tx_draft *draft; /* its latest message, while a burst is being sorted */
	struct efa_tx_batch batches[EFA_TX_BATCHES];
	uint16_t max_pack;	   /* bytes; 0 if the Rx queue takes none */
	uint16_t max_packed_frame; /* any two of these fit */
	uint8_t nb_packs;	   /* in flight */
	uint8_t last_run; /* the low bits of the number of the last run that it had a frame in */
	uint16_t held;	  /* of the peer's share: what is in flight, and the credit */
	uint16_t oldest;  /* every message before this number has completed */

	/* The clocks, by efa_lcore_ms(): since when each of two numbers has not moved. */
	uint16_t completed_seen;
	uint16_t oldest_seen;
	uint32_t completed_ms;
	uint32_t oldest_ms;
	uint32_t full_at; /* sent, when the stream was last full */

	uint16_t failed_up_to; /* the number after the furthest message that has failed */
	uint8_t rx_queue;
	bool clocks_run : 1;
	bool lagging : 1;
	bool drop_en : 1;
	bool knows_marks : 1;
	bool has_failed : 1;
	bool has_sent : 1;  /* under an earlier grant */
	bool after_gap : 1; /* the next message must carry EFA_IMM_AFTER_GAP */
	bool marked : 1;    /* imm_ah has that mark, for a credit of one */
} __rte_aligned(EFA_TX_STREAM_SIZE);

struct efa_tx_peer {
	/* Statistics, which the control path reads. */
	uint64_t sent;	      /* messages */
	uint64_t more_frames; /* than messages; halves count it down */
	uint64_t completed;
	uint64_t dropped; /* because the peer was slow or stalled */
	uint64_t errors;
	uint64_t blocked_cycles;
	uint32_t lost;	    /* frames dropped, which the control thread tells the peer of */
	uint32_t lost_told; /* the control thread's */
	uint8_t health;	    /* enum efa_peer_health */
	bool listed;	    /* among the queue's active peers; the control path must not free it */

	bool behind; /* the oldest message of some stream is overdue */
	bool silent; /* some stream has completed nothing for stall_timeout_ms */
	uint16_t peer_id;
	uint16_t held;	     /* the sum over its streams */
	uint16_t nb_copies;  /* of the port's copy buffers */
	uint64_t active;     /* a bit for each stream that holds anything */
	uint64_t blocked_at; /* timer cycles at the last short burst, or 0 */
	struct efa_tx_peer *next;
	/* By Rx queue. The control path adds a group before it publishes a grant for it. */
	struct efa_tx_stream *groups[EFA_MAX_RX_QUEUES / EFA_TX_STREAM_GROUP];
} __rte_cache_aligned;

/* NULL if the peer has never granted a stream near this Rx queue. */
static inline struct efa_tx_stream *
efa_tx_peer_stream(const struct efa_tx_peer *peer, unsigned int rx)
{
	struct efa_tx_stream *group = EFA_LOAD_ACQUIRE(&peer->groups[rx / EFA_TX_STREAM_GROUP]);

	return group != NULL ? &group[rx % EFA_TX_STREAM_GROUP] : NULL;
}

static inline struct efa_tx_stream *
efa_tx_batch_stream(struct efa_tx_batch *batch)
{
	RTE_BUILD_BUG_ON(sizeof(struct efa_tx_stream) != EFA_TX_STREAM_SIZE);
	return RTE_PTR_ALIGN_FLOOR((void *)batch, EFA_TX_STREAM_SIZE);
}

/* How much of a Tx ring each peer may fill. */
static inline uint32_t
efa_tx_share(uint32_t depth, uint32_t nb_peers)
{
	/* They leave a little, so that a peer that joins is not shut out by their hanging. */
	return nb_peers > 1 ? RTE_MAX((depth - depth / 16) / nb_peers, 1u) : depth - depth / 8;
}

struct efa_txq;

/* Get credit for up to wanted messages, or for more. False if the stream is full. */
bool efa_tx_stream_advance(struct efa_txq *txq, const struct efa_route *route,
			   struct efa_tx_stream *stream, uint32_t wanted);
/* Get credit for one message, whatever the share says: for a frame that has been accepted. */
void efa_tx_stream_overdraw(struct efa_txq *txq, const struct efa_route *route,
			    struct efa_tx_stream *stream);
/*
 * Whether a stream that has credit may post count messages, by overdrawing. An idle one always may,
 * or a frame of more segments than its share or window would never go.
 */
bool efa_tx_stream_takes(const struct efa_txq *txq, const struct efa_route *route,
			 struct efa_tx_stream *stream, uint32_t count);
/* Whether many messages to others have completed that were posted after this stream's oldest. */
bool efa_tx_stream_is_overtaken(const struct efa_txq *txq, const struct efa_tx_stream *stream);
/* Frames for the stream were dropped, so that its next one follows a gap. stream may be NULL. */
void efa_tx_stream_lose(struct efa_txq *txq, struct efa_tx_stream *stream, uint32_t nb_frames);
/* The message with this request id has failed. Nobody is told until efa_tx_report_loss(). */
void efa_tx_stream_fail(struct efa_txq *txq, uint16_t id, uint32_t nb_frames);
void efa_tx_report_loss(struct efa_txq *txq);

/* The peer has made a burst short; or, with false, does so no longer. */
void efa_tx_peer_note_blocking(struct efa_tx_peer *peer, bool blocking);
/* Run every peer's clocks, once completions have been taken. With revoke, take all credit back. */
void efa_tx_sweep(struct efa_txq *txq, bool revoke);

#endif /* EFA_TX_PEER_H */
