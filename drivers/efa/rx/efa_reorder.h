/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_REORDER_H
#define EFA_REORDER_H

/*
 * Putting an Rx queue's streams in order. Frames go in as they arrive, and come out on the ready
 * list; so do packs, whole, and halves, in pairs. It knows nothing of the device, and only the
 * queue's lcore calls it. rte_reorder would need a ring for each of thousands of streams, and
 * cannot time a gap out.
 */

#include <rte_mbuf.h>

#include "common/efa_atomic.h"
#include "common/efa_pack.h"
#include "common/efa_queue_stats.h"
#include "common/efa_stream.h"
#include "l2/efa_filter.h"
#include "l2/efa_learn.h"

#define EFA_SEQ_ONE (UINT32_C(1) << EFA_SEQ_SHIFT)
#define EFA_HELD_BUCKETS 2048
#define EFA_MAX_WAITING_LOSSES 256

enum efa_grant_state {
	EFA_GRANT_NONE,
	EFA_GRANT_LIVE,
	EFA_GRANT_RETIRED, /* the sender has finished, but its last frames may be on their way */
	EFA_GRANT_REVOKED, /* only what is in the completion ring is still good */
};

/* Whose a stream id is. The control path stores it whole, and the lcore loads it whole. */
union efa_grant {
	uint32_t word;
	struct {
		uint32_t peer_id : 12;
		uint32_t tx_queue : 8;
		uint32_t generation : 16 - EFA_STREAM_ID_BITS;
		uint32_t state : 2;
		uint32_t ordered : 1;
		uint32_t knows_marks : 1; /* the sender has EFA_FEATURE_MARKS */
		uint32_t due : 1;	  /* retired, and the next revocation takes it */
	};
};

/* The receiving end of a stream: the part that the fast path reads. */
struct efa_rx_cursor {
	/*
	 * The immediate of the next frame. The id in it is cleared whenever that frame needs more
	 * than passing on, so one comparison admits a frame to the fast path.
	 */
	uint32_t expected;
	uint32_t peer_id;
};

/* The receiving end of a stream: the part for frames that are out of turn. */
struct efa_rx_stream {
	uint16_t held;
	uint16_t newest;      /* the furthest frame held */
	uint16_t timed;	      /* what newest was when the timer began */
	uint16_t unexplained; /* skipped messages that no loss has yet told the frames of */
	uint32_t timer_ms;    /* on the order's own clock */
	uint16_t next_holder; /* stream id, or 0 */
	uint8_t tx_queue;
	uint8_t flags;
};

struct efa_reorder {
	struct rte_mbuf *ready;
	struct rte_mbuf *ready_last;
	uint32_t nb_ready; /* frames, with those left of a pack that has been popped */
	uint32_t nb_held;  /* messages */
	uint32_t clock_ms;
	uint16_t first_holder; /* lists every stream that holds frames, and some that did */
	int peer_id_offset;
	uint64_t gap_flag;
	struct efa_rx_stats *stats;
	const struct efa_filter *filter;
	struct efa_learnt *learnt; /* the control path sets it while there are several peers */
	struct rte_mbuf *halves;   /* that wait for their other half, the newest first */
	uint32_t nb_halves;
	uint32_t max_halves;
	uint32_t nb_frameless; /* while a loss is skipped: its messages that are no frame of their
				  own */
	uint32_t nb_losses;
	struct efa_rx_cursor cursors[EFA_MAX_STREAMS];
	struct efa_rx_stream streams[EFA_MAX_STREAMS];
	union efa_grant grants[EFA_MAX_STREAMS];
	struct rte_mbuf *held[EFA_HELD_BUCKETS];
	struct efa_loss losses[EFA_MAX_WAITING_LOSSES]; /* that their streams have yet to reach */
	/* By peer id. A reset keeps them. */
	uint64_t peer_frames[EFA_MAX_PEERS];
	uint32_t *gaps_owed; /* a bit for each Tx queue whose next frame follows a loss */
};

/* While a frame is ours, fields that Rx does not use chain it and keep its immediate. */
static __rte_always_inline struct rte_mbuf *
efa_rx_link(const struct rte_mbuf *pkt)
{
	return (struct rte_mbuf *)(uintptr_t)pkt->tx_offload;
}

static __rte_always_inline void
efa_rx_set_link(struct rte_mbuf *pkt, const struct rte_mbuf *next)
{
	pkt->tx_offload = (uintptr_t)next;
}

static __rte_always_inline uint32_t
efa_rx_held_imm(const struct rte_mbuf *pkt)
{
	return pkt->hash.fdir.hi;
}

static __rte_always_inline void
efa_rx_set_imm(struct rte_mbuf *pkt, uint32_t imm)
{
	pkt->hash.fdir.hi = imm;
}

/*
 * A message that is not just a frame in mbufs says more in such fields. Its pkt_len is the whole
 * message's, and above data_len if the rest lies in the room of the request that it keeps.
 */
#define EFA_RX_MESSAGE 0x100u /* in packet_type, with enum efa_message_kind */

static __rte_always_inline void
efa_rx_set_message(struct rte_mbuf *message, enum efa_message_kind kind, uint16_t nb_frames,
		   uint16_t request, uint32_t imm)
{
	message->packet_type = EFA_RX_MESSAGE | kind;
	message->vlan_tci = nb_frames;
	message->vlan_tci_outer = request;
	message->hash.fdir.lo = imm;
}

static __rte_always_inline bool
efa_rx_is_message(const struct rte_mbuf *pkt)
{
	return pkt->packet_type != RTE_PTYPE_UNKNOWN;
}

static __rte_always_inline enum efa_message_kind
efa_rx_message_kind(const struct rte_mbuf *message)
{
	return (enum efa_message_kind)(uint8_t)message->packet_type;
}

static __rte_always_inline uint16_t
efa_rx_message_request(const struct rte_mbuf *message)
{
	return message->vlan_tci_outer;
}

static __rte_always_inline uint32_t
efa_rx_message_imm(const struct rte_mbuf *message)
{
	return message->hash.fdir.lo;
}

/* The first of two halves counts the frame. */
static __rte_always_inline uint32_t
efa_rx_nb_frames(const struct rte_mbuf *pkt)
{
	return unlikely(efa_rx_is_message(pkt)) ? pkt->vlan_tci : 1;
}

/* Rx leaves an mbuf's second cache line alone, so nothing of ours may go back to the pool in it. */
static inline void
efa_rx_free_held(struct rte_mbuf *pkt)
{
	for (struct rte_mbuf *seg = pkt; seg != NULL; seg = seg->next) {
		seg->tx_offload = 0;
		seg->timesync = 0;
	}
	rte_pktmbuf_free(pkt);
}

/* These frames of a peer have passed reordering. */
static __rte_always_inline void
efa_reorder_learn(struct efa_reorder *order, uint32_t peer_id, struct rte_mbuf *const *pkts,
		  uint32_t count)
{
	struct efa_learnt *learnt = EFA_LOAD(&order->learnt);

	if (learnt != NULL)
		efa_learn_frames(learnt, peer_id, pkts, count, &order->stats->unlearnt);
}

/* Take the first off the ready list, which is not empty. The caller counts nb_ready down. */
static __rte_always_inline struct rte_mbuf *
efa_reorder_pop(struct efa_reorder *order)
{
	struct rte_mbuf *pkt = order->ready;

	order->ready = efa_rx_link(pkt);
	pkt->tx_offload = 0;
	efa_rx_set_imm(pkt, 0);
	return pkt;
}

static __rte_always_inline union efa_grant
efa_reorder_load_grant(const struct efa_reorder *order, uint16_t id)
{
	return (union efa_grant){.word = EFA_LOAD_ACQUIRE(&order->grants[id].word)};
}

/* If a pack's turn has come and nothing is before it, count its frames as ready, and as popped. */
static __rte_always_inline bool
efa_reorder_pass_pack(struct efa_reorder *order, uint32_t imm, uint32_t nb_frames)
{
	struct efa_rx_cursor *cursor = &order->cursors[imm & EFA_STREAM_ID_MASK];

	if (imm != cursor->expected || order->nb_ready != 0)
		return false;
	cursor->expected = imm + EFA_SEQ_ONE;
	efa_stat_add(&order->peer_frames[cursor->peer_id], nb_frames);
	order->nb_ready = nb_frames;
	return true;
}

/* efa_reorder.c */

/* Forget every stream and grant, and free every frame. Returns how many there were. */
uint32_t efa_reorder_reset(struct efa_reorder *order);

/* Take a frame with an immediate: make it ready, hold it, or drop and count it. */
void efa_reorder_push(struct efa_reorder *order, struct rte_mbuf *pkt, uint32_t imm);

/*
 * As efa_reorder_push() for several frames, whose immediates efa_rx_set_imm() has set, but cheaper.
 * Up to max of those that become ready go straight to frames[]. Returns how many.
 */
uint32_t efa_reorder_sort(struct efa_reorder *order, struct rte_mbuf *const *arrived,
			  uint32_t count, struct rte_mbuf **rx_pkts, uint32_t max);

/* The stream's frame that had the gap flag will not reach the application: flag the next. */
void efa_reorder_pass_gap(struct efa_reorder *order, uint16_t id);
/* The next frame from this stream's Tx queue follows a loss, even if it comes on a later stream. */
void efa_reorder_owe_gap(struct efa_reorder *order, size_t id);

/* Take a raw peer's frame, which belongs to no stream. */
void efa_reorder_push_raw(struct efa_reorder *order, struct rte_mbuf *pkt, uint16_t peer_id);

/* Note that a sender has lost these frames. efa_reorder_skip_losses() acts on it. */
void efa_reorder_add_loss(struct efa_reorder *order, const struct efa_loss *loss);
/* Skip the losses that their streams have reached. No frame that has come may be left in the ring.
 */
void efa_reorder_skip_losses(struct efa_reorder *order);

/*
 * Time has passed: skip the frames that have been missing for the timeout. With no_buffer they
 * could not have come, so the time does not count for senders that would have reported their loss.
 */
void efa_reorder_age(struct efa_reorder *order, uint32_t elapsed_ms, uint32_t timeout_ms,
		     bool no_buffer);

/* Of the streams that hold a frame this far ahead, take the one that holds most, and skip a gap. */
bool efa_reorder_force(struct efa_reorder *order, uint32_t distance);

/* Release what revoked streams hold, and accept no more from them. */
void efa_reorder_close_revoked(struct efa_reorder *order);

/* efa_rx_unpack.c, for efa_reorder.c and efa_halves.c too */

/* Free a message or a frame, and the requests that it keeps. */
void efa_rx_drop_message(struct efa_reorder *order, struct rte_mbuf *message);

/* efa_halves.c, for efa_reorder.c */

/* Returns the first half, chained to the second, once both have come; else NULL. */
struct rte_mbuf *efa_halves_pair(struct efa_reorder *order, struct rte_mbuf *half, bool is_ordered);
/* The message after this one has been given up: if this is a waiting first half, drop it. */
void efa_halves_drop_first(struct efa_reorder *order, uint32_t imm);
/* Drop those that have waited for the timeout, not counting this much of the latest time. */
void efa_halves_age(struct efa_reorder *order, uint32_t excused_ms, uint32_t timeout_ms);

#endif /* EFA_REORDER_H */
