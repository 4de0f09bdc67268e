/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_TX_H
#define EFA_TX_H

/* A Tx queue, as a burst sees it. */

#include "common/efa_counter.h"
#include "common/efa_gate.h"
#include "common/efa_pack.h"
#include "common/efa_share.h"
#include "efa_tx_copy.h"
#include "efa_tx_stream.h"
#include "hw/efa_pinned.h"
#include "hw/efa_ring.h"

/* Messages in flight. A device that keeps up has fewer: 2 million a second, for 30 us each. */
#define EFA_TX_BEHIND 64u
/* Up to this size, copying a frame costs less than its descriptors do. */
#define EFA_TX_SMALL_FRAME 256u

#define EFA_TX_BUFFER_SIZE RTE_CACHE_LINE_ROUNDUP(EFA_MAX_FRAME + 2 * EFA_PACK_NUMBER_SIZE)
/* Enough for a sole stream's share of them to fill a shared window. */
#define EFA_TX_MAX_BUFFERS 288u
#define EFA_TX_KEY_CACHE 4
/* How many copied frames' mbufs are freed together. */
#define EFA_TX_FREE_BATCH 64u

/* Among a queue's offloads, which are otherwise the RTE_MBUF_F_TX_* requests that it honours. */
#define EFA_TX_TCP_CKSUM UINT64_C(1)
#define EFA_TX_UDP_CKSUM UINT64_C(2)

#define EFA_TX_IS_RETRIED (1u << 0)
#define EFA_TX_IS_ORPHAN (1u << 1) /* its grant has ended since it was posted */

/* A message, from its append to its completion. Its number in the queue is its request id. */
struct efa_tx_message {
	struct efa_sge sges[EFA_WQE_MAX_SGE]; /* or a struct efa_note */
	struct efa_tx_stream *stream;
	struct rte_mbuf *mbuf; /* if the message alone has it; else NULL */
	uint32_t seq;
	uint16_t next;
	struct efa_tx_content {
		uint16_t hold; /* or EFA_TX_NONE */
		uint16_t kind; /* enum efa_message_kind, as it lies in an immediate */
		uint8_t nb_frames;
		uint8_t nb_sges; /* 0 for a note */
		uint16_t flags;	 /* EFA_TX_IS_* */
	} content;
} __rte_cache_aligned;

/*
 * Bytes that any number of messages may name: one of the queue's buffers, whose number is the
 * hold's, or an mbuf that is flooded or sent in fragments.
 */
struct efa_tx_hold {
	struct rte_mbuf *mbuf;
	uint16_t refs;
	uint8_t nb_frames; /* in a buffer */
};

/* A frame or a pack, as it lies in memory that the device can read. */
struct efa_tx_payload {
	struct efa_sge sges[EFA_WQE_MAX_SGE];
	uint32_t length;
	struct efa_tx_content content;
};

/*
 * A frame that a burst has taken, and that needs several messages, or a buffer to itself. Each of
 * its payloads in turn goes to each target. If descriptors or buffers run out the job waits, and
 * bursts are short until it has finished. So no frame is too large for a ring.
 */
struct efa_tx_job {
	bool is_active;
	bool needs_secondary; /* the frame may lie in memory that only a secondary process has */
	struct efa_tx_source source;   /* of the payloads that are yet to be copied */
	struct efa_tx_payload payload; /* its hold is EFA_TX_NONE until it has been copied */
	uint32_t max_pack;	       /* 0 if its segments are not to be packed */
	uint32_t nb_targets;
	uint32_t next_target;
	uint32_t nb_tail_bytes; /* of the payload, that the next target has had */
	struct efa_tx_stream *targets[EFA_MAX_PEERS];
};

/* Whoever holds the gate owns it. */
struct efa_txq {
	struct efa_qp qp;
	struct efa_gate *gate;
	uint32_t nb_bursts;
	uint32_t attention; /* the control path sets it for new routes, or for a sweep */
	uint32_t mr_generation;
	struct efa_mr_range last_mr; /* where the last frame lay */

	/* From the routes. */
	const struct efa_routes *routes; /* NULL until the first have come */
	struct efa_tx_stream *only;	 /* if every frame takes this one */
	const struct efa_route *sole;	 /* if every frame takes this one */
	bool has_several_peers;
	bool has_unflagged_departures; /* no flood has passed the departed peers by yet */

	uint32_t nb_free[EFA_TX_NB_RESOURCES];
	uint32_t nb_queued; /* messages in all backlogs, and one for an active job */
	uint32_t nb_open_packs;
	uint32_t nb_in_flight;
	uint32_t behind_at; /* EFA_TX_BEHIND, and the messages in flight to peers that hang */
	uint32_t nb_spent;
	uint32_t nb_frames_done;     /* for rte_eth_tx_done_cleanup(), since the last burst */
	uint32_t nb_streams_used;    /* by the last burst */
	uint32_t max_packed;	     /* for a stream that need not wait, in the present burst */
	bool wants_credit;	     /* a stream is about to run out */
	bool has_chains;	     /* among the mbufs that it holds */
	bool is_watched;	     /* the control thread will look at the backlog soon */
	struct efa_tx_stream *ready; /* the streams that may have something to post */
	struct efa_tx_stream *busy;  /* the streams that hold anything, or have lately */
	/* These run ahead of the counter until completions have been taken. */
	uint64_t counter_successes;
	uint64_t counter_errors;

	/* Fixed while started. */
	uint64_t offloads;
	bool fast_free;
	bool avx2;
	uint32_t tx_free_thresh;
	uint32_t
		reap_first_at; /* with so many in flight, a burst takes completions before frames */
	uint32_t device_counts; /* 1 if the device counts each send in the counter, else 0 */
	uint16_t depth;
	uint16_t nb_buffers;
	uint16_t id;
	uint16_t port_id;
	uint32_t stall_timeout_ms;
	uint32_t peer_timeout_ms;
	uint64_t cycles_per_ms;
	struct efa_pinned pinned; /* the buffers, and then the slots that credit lands in */
	struct efa_mr_cache *mrs;
	struct efa_tx_stats *stats;
	struct efa_counter *counter;
	struct efa_tx_hold *holds;

	/* For sweeps. */
	uint64_t swept_at;   /* TSC */
	uint64_t refused_at; /* TSC, at the last short burst */
	uint32_t clock_ms;
	uint32_t routes_serial;
	uint32_t settings_seen;
	bool only_stalled_hold[EFA_TX_NB_RESOURCES];
	uint32_t nb_free_mbuf_holds;
	struct efa_mr_range earlier_mrs[EFA_TX_KEY_CACHE];

	/* Shared with the control path. */
	struct efa_table route_table;
	uint32_t settings; /* enum efa_pack_mode, and EFA_TX_IS_COUNTED */
	bool has_asks;
	bool has_unhealthy_peer;
	uint32_t keys_released; /* no message uses a key that was retired by this generation */

	/* Stacks of what is free. */
	uint16_t free_buffers[EFA_TX_MAX_BUFFERS];
	uint16_t free_ids[EFA_MAX_SEND_DESC];
	uint16_t free_mbuf_holds[EFA_MAX_SEND_DESC + 1];
	/* Mbufs that are finished with. Only a burst frees them, as only it may touch a mempool. */
	struct rte_mbuf *spent[EFA_MAX_SEND_DESC + 2 * EFA_TX_FREE_BATCH + 2];
	struct efa_tx_job job;
	struct efa_tx_message messages[];
};

/* In settings: the program watches a hardware counter of the queue, so it sends no releases. */
#define EFA_TX_IS_COUNTED (1u << 8)

/* By port id: the eventfd that wakes the control thread, as this process knows it; or -1. */
extern int efa_tx_wake_fds[RTE_MAX_ETHPORTS];

/* The calls that follow need the gate. Only bursts and efa_tx_free.c touch a mempool. */

/* efa_tx.c */

uint16_t efa_tx_burst(struct efa_txq *txq, struct rte_mbuf **tx_pkts, uint16_t nb_pkts);
/* The part of a burst that takes frames whose offloads have been done. Returns how many. */
uint32_t efa_tx_append(struct efa_txq *txq, struct rte_mbuf **tx_pkts, uint32_t nb_pkts);
/* The same for a frame that is to be copied, with these offloads. Returns 0 or 1. */
uint32_t efa_tx_append_copy(struct efa_txq *txq, struct rte_mbuf *pkt,
			    const struct efa_tx_request *request);
/* All that a burst does but for taking frames and freeing mbufs. Returns whether anything moved. */
bool efa_tx_advance(struct efa_txq *txq);
void efa_tx_resend(struct efa_txq *txq, struct efa_tx_stream *stream);
void efa_tx_close_pack(struct efa_txq *txq, struct efa_tx_stream *stream);

/* efa_tx_reap.c */

/* Take the completions and the credit that have come. */
void efa_tx_reap(struct efa_txq *txq);
/* The message is done with, or has been dropped: give back all that it holds. */
void efa_tx_release_message(struct efa_txq *txq, uint16_t id);
void efa_tx_post_credit_slot(struct efa_txq *txq, uint16_t slot);

/* efa_tx_job.c */

/*
 * Take the first frame whatever it is, to any number of peers, or drop it; or flood several as a
 * pack. request may be NULL. Returns how many frames it took: 0 if the first must wait.
 */
uint32_t efa_tx_append_any(struct efa_txq *txq, struct rte_mbuf **tx_pkts, uint32_t nb_pkts,
			   const struct efa_tx_request *request);
/* Go on with the active job. False if it must wait again. */
bool efa_tx_job_run(struct efa_txq *txq);
/* Drop what is left of it, because the queue is stopping. */
void efa_tx_job_abandon(struct efa_txq *txq);

/* efa_tx_stream.c */

/* Take new routes or settings, if there are any. */
void efa_tx_update_streams(struct efa_txq *txq);
/* Credit has come for the stream, or for an earlier grant of it. */
void efa_tx_take_credit(struct efa_txq *txq, struct efa_tx_stream *stream, uint64_t credit);
void efa_tx_send_failed(struct efa_txq *txq, uint16_t id, enum efa_status status);
/* Count frames as dropped, and have the stream's receiver told. stream may be NULL. */
void efa_tx_drop_frames(struct efa_txq *txq, struct efa_tx_stream *stream, uint32_t nb_frames,
			enum efa_tx_verdict verdict);
void efa_tx_drop_backlog(struct efa_txq *txq, struct efa_tx_stream *stream,
			 enum efa_tx_verdict verdict);
/* These need a free descriptor. The second tells the receiver of the frames that were dropped. */
void efa_tx_queue_note(struct efa_txq *txq, struct efa_tx_stream *stream, enum efa_note_type type,
		       uint32_t value);
void efa_tx_queue_gap_note(struct efa_txq *txq, struct efa_tx_stream *stream);
/* Once the queue pair has been halted: drop every message that has not completed. */
void efa_tx_abandon(struct efa_txq *txq);

/* efa_tx_sweep.c */

/* Do all that time makes due: sending again, asking, finding stalls, and releasing credit. */
void efa_tx_sweep(struct efa_txq *txq);
/* The stream's next frame finds too little of this resource: is it to wait, or be dropped? */
enum efa_tx_verdict efa_tx_judge_full(struct efa_txq *txq, struct efa_tx_stream *stream,
				      enum efa_tx_resource resource);
void efa_tx_set_health(struct efa_tx_stream *stream, enum efa_peer_health health);
/* Whether a message may yet leave. No receiver that is not seen to read gets more than max_ms. */
bool efa_tx_is_draining(const struct efa_txq *txq, uint32_t max_ms);

/* efa_tx_map.c */

/* Name the frame's own buffers. False if there are too many, or one cannot be registered. */
bool efa_tx_map(struct efa_txq *txq, struct rte_mbuf *pkt, struct efa_tx_payload *payload);
/* Forget the keys that have been retired, and tell the control path once no message uses one. */
void efa_tx_update_keys(struct efa_txq *txq);

/* efa_tx_free.c */

/* Free the application's frames: at least one. */
void efa_tx_free_frames(const struct efa_txq *txq, struct rte_mbuf **mbufs, uint32_t count);
void efa_tx_free_spent(struct efa_txq *txq);
int efa_tx_done_cleanup(struct efa_txq *txq, uint32_t max);
int efa_tx_descriptor_status(struct efa_txq *txq, uint16_t offset);

/* efa_tx_offload.c */

/* As efa_tx_append(), with the queue's offloads. */
uint32_t efa_tx_append_offloads(struct efa_txq *txq, struct rte_mbuf **tx_pkts, uint32_t nb_pkts);
/* This one is an ethdev op, and needs no gate. */
uint16_t efa_tx_prepare(void *queue, struct rte_mbuf **tx_pkts, uint16_t nb_pkts);

static __rte_always_inline enum efa_pack_mode
efa_tx_pack_mode(const struct efa_txq *txq)
{
	return (enum efa_pack_mode)(uint8_t)txq->settings_seen;
}

static __rte_always_inline bool
efa_tx_is_behind(const struct efa_txq *txq)
{
	return txq->nb_in_flight >= txq->behind_at;
}

/* Whether frames wait to be posted. It needs no gate. */
static __rte_always_inline bool
efa_tx_has_backlog(const struct efa_txq *txq)
{
	return EFA_LOAD(&txq->nb_queued) != 0;
}

/* The job lies in a cache line of its own, which this spares. */
static __rte_always_inline bool
efa_tx_has_job(const struct efa_txq *txq)
{
	return txq->nb_queued != 0 && txq->job.is_active;
}

/* The longest frame to pack for a stream now. One that must wait anyway may be long. */
static __rte_always_inline uint32_t
efa_tx_pack_limit(const struct efa_txq *txq, const struct efa_tx_stream *stream)
{
	return stream->pack_slots == 0 && efa_tx_stream_spare_credit(stream) > 0 ?
		       RTE_MIN(txq->max_packed, (uint32_t)stream->max_packed) :
		       stream->max_packed;
}

/* How many more descriptors or buffers the stream may take. */
static __rte_always_inline uint32_t
efa_tx_allowance(const struct efa_txq *txq, const struct efa_tx_stream *stream,
		 enum efa_tx_resource resource, uint32_t wanted)
{
	const uint32_t nb_free = txq->nb_free[resource];
	const uint32_t of_peer = stream->peer->held[resource], held = stream->held[resource];
	uint32_t share;

	/* A quarter is within any share of a share. */
	if (likely(4 * (of_peer + wanted) <= nb_free + of_peer))
		return wanted;
	share = efa_share(nb_free + of_peer, !txq->has_several_peers);
	if (share <= of_peer)
		return 0;
	if (txq->only == NULL && stream->peer->has_several_streams)
		share = efa_share(share - (of_peer - held), false);
	share = RTE_MIN(RTE_MAX(share, held) - held, nb_free);
	return RTE_MIN(share, wanted);
}

/* Count descriptors or buffers as the stream's; or, with a negative count, no longer. */
static __rte_always_inline void
efa_tx_charge(struct efa_tx_stream *stream, enum efa_tx_resource resource, int count)
{
	struct efa_tx_peer *peer = stream->peer;

	stream->held[resource] += (uint16_t)count;
	EFA_STORE(&peer->held[resource], (uint16_t)(peer->held[resource] + count));
}

static __rte_always_inline void
efa_tx_make_busy(struct efa_txq *txq, struct efa_tx_stream *stream)
{
	if (likely(stream->is_busy))
		return;
	stream->is_busy = true;
	stream->next_busy = txq->busy;
	EFA_STORE(&txq->busy, stream);
	EFA_STORE(&stream->peer->nb_busy, stream->peer->nb_busy + 1);
}

/* Take the stream that this points to out of the list of busy ones. */
static inline void
efa_tx_unlink_busy(struct efa_tx_stream **link)
{
	struct efa_tx_stream *stream = *link;

	stream->is_busy = false;
	stream->was_waiting = false;
	EFA_STORE(link, stream->next_busy);
	/* Pairs with efa_peer_tx_is_idle(): the peer may be freed after this. */
	EFA_STORE_RELEASE(&stream->peer->nb_busy, stream->peer->nb_busy - 1);
}

static __rte_always_inline void
efa_tx_make_ready(struct efa_txq *txq, struct efa_tx_stream *stream)
{
	if (stream->is_ready)
		return;
	stream->is_ready = true;
	stream->next_ready = txq->ready;
	txq->ready = stream;
}

/* So many descriptors, from the top of the free ones down, are now the stream's. */
static __rte_always_inline void
efa_tx_take_descriptors(struct efa_txq *txq, struct efa_tx_stream *stream, uint32_t count)
{
	EFA_STORE(&txq->nb_free[EFA_TX_DESCRIPTORS], txq->nb_free[EFA_TX_DESCRIPTORS] - count);
	efa_tx_charge(stream, EFA_TX_DESCRIPTORS, (int)count);
	efa_tx_make_busy(txq, stream);
}

/*
 * Add a message to the stream's backlog, for the caller to give its buffers. One must be free.
 * No frame joins the stream's open pack after this.
 */
static __rte_always_inline struct efa_tx_message *
efa_tx_queue_message(struct efa_txq *txq, struct efa_tx_stream *stream,
		     struct efa_tx_content content)
{
	const uint16_t id = txq->free_ids[txq->nb_free[EFA_TX_DESCRIPTORS] - 1];
	struct efa_tx_message *message = &txq->messages[id];

	if (unlikely(stream->pack_end != NULL))
		efa_tx_close_pack(txq, stream);
	*(stream->nb_queued != 0 ? &txq->messages[stream->tail].next : &stream->head) = id;
	stream->tail = id;
	stream->nb_queued++;
	EFA_STORE(&txq->nb_queued, txq->nb_queued + 1);
	efa_tx_take_descriptors(txq, stream, 1);
	efa_tx_make_ready(txq, stream);
	message->stream = stream;
	message->mbuf = NULL;
	message->content = content;
	if (content.hold != EFA_TX_NONE)
		txq->holds[content.hold].refs++;
	if (content.hold < txq->nb_buffers)
		efa_tx_charge(stream, EFA_TX_BUFFERS, 1);
	return message;
}

static __rte_always_inline uint8_t *
efa_tx_buffer(const struct efa_txq *txq, size_t hold)
{
	return txq->pinned.base + hold * EFA_TX_BUFFER_SIZE;
}

/* One must be free. It has no reference yet. */
static __rte_always_inline uint16_t
efa_tx_take_buffer(struct efa_txq *txq)
{
	return txq->free_buffers[--txq->nb_free[EFA_TX_BUFFERS]];
}

/* Each hold has a message or the job, so one is always free. */
static __rte_always_inline uint16_t
efa_tx_hold_mbuf(struct efa_txq *txq, struct rte_mbuf *pkt, uint16_t refs)
{
	const uint16_t index = txq->free_mbuf_holds[--txq->nb_free_mbuf_holds];

	txq->holds[index] = (struct efa_tx_hold){.mbuf = pkt, .refs = refs};
	return index;
}

/* Returns the hold's mbuf, if this was the last reference to one; or else NULL. */
static __rte_always_inline struct rte_mbuf *
efa_tx_put_hold(struct efa_txq *txq, uint16_t index)
{
	struct efa_tx_hold *hold = &txq->holds[index];

	if (--hold->refs != 0)
		return NULL;
	if (index >= txq->nb_buffers) {
		txq->free_mbuf_holds[txq->nb_free_mbuf_holds++] = index;
		return hold->mbuf;
	}
	txq->free_buffers[txq->nb_free[EFA_TX_BUFFERS]++] = index;
	txq->nb_frames_done += hold->nb_frames;
	return NULL;
}

/* Let go of a message's bytes. Returns their mbuf, if nothing else needs it; or else NULL. */
static __rte_always_inline struct rte_mbuf *
efa_tx_release_payload(struct efa_txq *txq, const struct efa_tx_message *message)
{
	if (likely(message->mbuf != NULL) || message->content.hold == EFA_TX_NONE)
		return message->mbuf;
	if (message->content.hold < txq->nb_buffers)
		efa_tx_charge(message->stream, EFA_TX_BUFFERS, -1);
	return efa_tx_put_hold(txq, message->content.hold);
}

/* Leave such an mbuf for a burst to free. It may be NULL. */
static inline void
efa_tx_retire(struct efa_txq *txq, struct rte_mbuf *mbuf)
{
	if (mbuf == NULL)
		return;
	txq->spent[txq->nb_spent++] = mbuf;
	txq->nb_frames_done++;
}

/* The burst has copied or dropped this frame. */
static __rte_always_inline void
efa_tx_spend(struct efa_txq *txq, struct rte_mbuf *pkt)
{
	txq->spent[txq->nb_spent++] = pkt;
	if (unlikely(txq->nb_spent >= EFA_TX_FREE_BATCH))
		efa_tx_free_spent(txq);
}

/* A buffer holds a pack of so many frames, up to `end`. A pack of one goes as a plain frame. */
static __rte_always_inline void
efa_tx_finish_pack(struct efa_txq *txq, const uint8_t *end, uint32_t nb_frames, struct efa_sge *sge,
		   struct efa_tx_content *content)
{
	uint8_t *start = efa_tx_buffer(txq, content->hold);

	efa_pack_put_number(start, nb_frames);
	if (nb_frames == 1)
		start += 2 * EFA_PACK_NUMBER_SIZE;
	else
		efa_stat_add(&txq->stats->header_bytes, (nb_frames + 1) * EFA_PACK_NUMBER_SIZE);
	*sge = efa_sge_make((uintptr_t)start, (uint32_t)(end - start), txq->pinned.mr.lkey);
	content->kind = (nb_frames == 1 ? EFA_MESSAGE_FRAME : EFA_MESSAGE_PACK) << EFA_KIND_SHIFT;
	content->nb_frames = (uint8_t)nb_frames;
	txq->holds[content->hold].nb_frames = (uint8_t)nb_frames;
}

/* Leave a stream only in the messages that are in use. */
static inline void
efa_tx_mark_free_messages(struct efa_txq *txq)
{
	for (uint32_t i = 0; i < txq->nb_free[EFA_TX_DESCRIPTORS]; i++)
		txq->messages[txq->free_ids[i]].stream = NULL;
}

#endif /* EFA_TX_H */
