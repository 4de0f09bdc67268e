/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_TX_H
#define EFA_TX_H

/* A Tx queue, as its lcore sees it. */

#include "common/efa_counter.h"
#include "common/efa_loss_ring.h"
#include "common/efa_pack.h"
#include "efa_tx_peer.h"
#include "hw/efa_qp.h"
#include "hw/efa_room.h"

/* In a request id: the message has a header, or its mbuf is shared, chained or a copy. */
#define EFA_TX_ID_NO_FAST_FREE 0x8000u
/* In a request id: this send is a copy of a flooded frame, and not its first. */
#define EFA_TX_ID_FLOOD_COPY 0x4000u
#define EFA_TX_ID_MASK (EFA_MAX_SEND_DESC - 1u)

/* Where frames may be dropped for a slow peer, it may make the others wait this long. */
#define EFA_TX_LAG_MS 10

/*
 * For frames that cannot be sent from where they lie. A port's Tx queues share them, but a queue
 * with TSO has a bulk pool of its own.
 */
struct efa_copy_pools {
	struct rte_mempool *bulk;    /* pinned only once it is needed, which may fail */
	struct rte_mempool *reserve; /* small, and pinned from the start */
};

#define EFA_TX_PACK_BUFFERS 128
#define EFA_TX_KEY_CACHE 4
/* A lone peer may have so many times the buffers that are free; one of several, as many. */
#define EFA_TX_LONE_FACTOR 7
#define EFA_TX_NO_ID UINT16_MAX
/* In place of a pack buffer's number: the pack lies in a copy buffer. */
#define EFA_TX_IN_MBUF UINT16_MAX

/* Among a queue's offloads, which are otherwise the RTE_MBUF_F_TX_* requests that it honours. */
#define EFA_TX_TCP_CKSUM UINT64_C(1)
#define EFA_TX_UDP_CKSUM UINT64_C(2)

/* Where a queue builds packs. It is pinned at the first, so after all that the port needs. */
struct efa_tx_packs {
	struct efa_room room;
	bool has_tried;
	uint8_t nb_free;
	uint8_t many; /* a stream with more in flight waits for one, rather than go unpacked */
	uint8_t free[EFA_TX_PACK_BUFFERS];
	uint16_t nb_sends[EFA_TX_PACK_BUFFERS];
};

/* What a message with a header holds. */
struct efa_tx_content {
	uint8_t kind;	   /* enum efa_message_kind */
	uint8_t nb_frames; /* of two halves, the later to complete has the frame, or the first to
			      fail */
	union {
		uint16_t buffer;     /* of a pack */
		uint16_t other_half; /* its request id, or EFA_TX_NO_ID once it has completed */
	};
};

/* The lcore owns it while the queue is started, and the control path while it is stopped. */
struct efa_txq {
	struct efa_qp qp;
	/* The control path sets it to have the lcore take new routes and run the clocks. */
	uint32_t attention;
	uint32_t mr_generation;
	struct efa_mr_range last_mr; /* where the last frame lay */
	uint32_t nb_used;	     /* request ids */
	uint32_t checked; /* completions before this one, as cq.consumed counts, were no failures */

	uint32_t max_packed_frame; /* 0 if the queue does not pack */
	bool was_behind;	   /* the device, since the last attention */
	bool streams_differ;	   /* each frame of the last burst had a stream to itself */
	uint8_t run;
	struct efa_tx_packs packs;

	/* From the routes. */
	const struct efa_routes *routes; /* NULL while stopped */
	struct efa_tx_stream *only;	 /* if every frame takes this one */
	const struct efa_route *sole;	 /* if every frame takes this one, and is numbered */
	uint32_t share;
	bool waits_for_ever;	/* there is one peer, and no frame may be dropped for it */
	bool departed_unmarked; /* no flood has passed the departed peers by yet */

	/* Fixed while started. */
	uint64_t offloads;
	bool fast_free;
	bool avx2;
	bool drop_for_slow_peer;
	uint32_t tx_free_thresh; /* free sent mbufs once nb_used is up to this */
	uint16_t depth;
	uint16_t id;
	struct efa_mr_cache *mrs;
	struct efa_tx_stats *stats;
	struct efa_counter *counter;
	struct efa_counter *software_counter; /* the same, or NULL */
	const struct efa_sge *half_headers;
	struct efa_copy_pools copy_pools;
	uint32_t stall_timeout_ms;
	uint16_t port_id;

	/* For the slow path. */
	struct efa_tx_peer *active_peers;
	uint32_t swept_ms;
	uint32_t starved_ms; /* since when it has had no ring entry or copy buffer, if starved */
	uint32_t starved_at; /* how many had completed by then */
	bool starved;
	int32_t more_frames_freed; /* than messages; the copies of a flood count it down */
	uint32_t nb_cleaned_ahead; /* frames of a pack that went beyond a clean-up's limit */
	struct efa_mr_range earlier_mrs[EFA_TX_KEY_CACHE];
	struct efa_loss loss; /* the latest failures, which more may extend */
	struct efa_tx_peer *loss_peer;

	/* Shared with the control path. */
	struct efa_table route_table;
	enum efa_pack_mode pack_mode;
	bool has_unhealthy_peer;
	uint32_t lost;		/* the sum over its peers */
	uint32_t keys_released; /* no send uses a key that was retired by this generation */
	struct efa_loss_ring losses;

	/* Request ids; those from nb_used on are free, and the rest of the array means nothing. */
	uint16_t ids[EFA_MAX_SEND_DESC];
	/* By request id. They are in the queue, so that a burst needs no register to find them. */
	struct rte_mbuf *mbufs[EFA_MAX_SEND_DESC];
	struct efa_tx_batch *batches[EFA_MAX_SEND_DESC];
	uint32_t imms[EFA_MAX_SEND_DESC];
	struct efa_tx_content contents[EFA_MAX_SEND_DESC]; /* zero for a frame */

	/* The streams that the frame in hand goes to. */
	struct efa_tx_stream *targets[EFA_MAX_PEERS];
	uint8_t verdicts[EFA_MAX_PEERS];
};

/* What becomes of a frame, for one peer. */
enum efa_tx_verdict {
	SEND_NOW,
	SEND_LATER,
	DROP_DEPARTED,
	DROP_QUEUE_STOPPED,
	DROP_TOO_LONG,
	DROP_SLOW,
	DROP_STALLED,
};

/* A message's buffers, as a send entry names them. */
struct efa_tx_payload {
	struct rte_mbuf *mbuf; /* NULL for a pack in a pack buffer */
	struct efa_tx_content content;
	struct efa_sge sges[EFA_WQE_MAX_SGE];
	uint16_t nb_sges;
	bool is_copy;
};

/* The peers that a frame goes to. txq->targets and txq->verdicts have an entry for each. */
struct efa_tx_targets {
	struct efa_route *const *routes;
	uint32_t nb_routes;
	uint32_t nb_sends; /* how many have the verdict SEND_NOW */
	bool flooded;
};

/* By port id: the eventfd that wakes the control thread, as this process knows it; or -1. */
extern int efa_tx_wake_fds[RTE_MAX_ETHPORTS];

/* efa_tx.c */

uint16_t efa_tx_burst(void *queue, struct rte_mbuf **tx_pkts, uint16_t nb_pkts);
/* The burst of a started queue, for frames that need no more work. */
uint16_t efa_tx_xmit(struct efa_txq *txq, struct rte_mbuf **tx_pkts, uint16_t nb_pkts);
int efa_tx_done_cleanup(void *queue, uint32_t max);

/* efa_tx_offload.c */

/* As efa_tx_xmit(), with the queue's offloads. */
uint16_t efa_tx_xmit_offloads(struct efa_txq *txq, struct rte_mbuf **tx_pkts, uint16_t nb_pkts);
uint16_t efa_tx_prepare(void *queue, struct rte_mbuf **tx_pkts, uint16_t nb_pkts);

/* efa_tx_free.c */

/* Free what has completed, up to max sends. Returns how many. */
uint32_t efa_tx_free_bufs(struct efa_txq *txq, uint32_t max);
/* Once the queue pair is gone: fail and free every send that has not completed. */
void efa_tx_free_unfinished(struct efa_txq *txq);
int efa_tx_descriptor_status(void *queue, uint16_t offset);
/* As rte_pktmbuf_free_bulk() for single segments, but quick when two pools alternate. */
void efa_tx_free_mixed(struct rte_mbuf **mbufs, uint32_t count);

/* efa_tx_pack.c */

/* The posting calls come between efa_sq_begin() and efa_sq_end(), and return the frames taken. */

/* Post one pack of the first frames, to a stream that has credit. 0 if fewer than two suit. */
uint32_t efa_tx_post_pack(struct efa_txq *txq, struct efa_tx_stream *stream,
			  struct rte_mbuf **tx_pkts, uint32_t nb_pkts);
/*
 * Post frames of one segment to whichever streams they take, packing those that share one.
 * *is_full tells whether it stopped for want of completions.
 */
uint32_t efa_tx_post_by_stream(struct efa_txq *txq, struct rte_mbuf **tx_pkts, uint32_t nb_pkts,
			       bool *is_full);
/* Pack the first frames for all of txq->targets that are to send now. 0 if fewer than two suit. */
uint32_t efa_tx_build_flood(struct efa_txq *txq, struct efa_route *const *routes,
			    uint32_t nb_routes, struct rte_mbuf **tx_pkts, uint32_t nb_pkts,
			    struct efa_tx_payload *payload);
/* Pin the pack buffers now if the queue packs, so that no burst will try to. */
void efa_tx_packs_prepare(struct efa_txq *txq);
void efa_tx_packs_close(struct efa_txq *txq, const struct efa_adapter *hw);

/* efa_tx_slow.c */

/*
 * Send or drop a frame of any kind, to any number of peers, between efa_sq_begin() and
 * efa_sq_end(); or flood several as a pack. Returns how many it took: 0 if the first must wait.
 */
uint32_t efa_tx_slow(struct efa_txq *txq, struct rte_mbuf **tx_pkts, uint32_t nb_pkts);

/* Its steps, which efa_tx_segment.c takes too. */

/* Whether the frame has a header, and its segments add up. */
bool efa_tx_is_well_formed(const struct rte_mbuf *pkt);
/* The peer that has the frame's destination MAC, or else all that are up. */
struct efa_tx_targets efa_tx_find_targets(struct efa_txq *txq, const struct rte_mbuf *pkt);
/* Find the frame's stream to one peer, and say whether it can go. */
enum efa_tx_verdict efa_tx_check_route(struct efa_txq *txq, const struct efa_route *route,
				       const struct rte_mbuf *pkt, bool flooded, bool has_more,
				       struct efa_tx_stream **found);
/* This target can take no more: drop its copy. False if it must be waited for instead. */
bool efa_tx_leave_out(struct efa_txq *txq, struct efa_route *const *routes, uint32_t index,
		      uint32_t *nb_sends);
/* Of the targets that are to send now, the one with the most copies in flight, and how many. */
uint32_t efa_tx_greediest(const struct efa_txq *txq, uint32_t nb_targets, uint32_t *most);
/*
 * The ring or the copy buffers are used up. If nothing comes back for a whole timeout, hung peers
 * hold them, and the others must not wait for ever.
 */
bool efa_tx_has_starved(struct efa_txq *txq);
/* Drop what stands for nb_frames, for all its targets, though some would have taken it. */
bool efa_tx_drop_for_all(struct efa_txq *txq, struct rte_mbuf *pkt, uint32_t nb_frames,
			 uint32_t nb_targets, uint64_t *counter);
/* Count the frames as dropped for each target that is not to send now. */
void efa_tx_count_dropped_copies(struct efa_txq *txq, uint32_t nb_targets, uint32_t nb_frames);
/* Post to each target that is to send now. The sends take over one reference to the mbuf. */
void efa_tx_post_copies(struct efa_txq *txq, const struct efa_tx_payload *payload,
			struct efa_route *const *routes, uint32_t nb_routes, uint32_t nb_sends);

/* efa_tx_map.c */

/* Make last_mr a range that holds the first of these bytes, and all if one does. */
bool efa_tx_find_key(struct efa_txq *txq, struct rte_mbuf *seg, uintptr_t data, uint32_t length);
/* Name the frame's own buffers. False if there are too many, or one cannot be registered. */
bool efa_tx_map_in_place(struct efa_txq *txq, struct rte_mbuf *pkt, struct efa_tx_payload *payload);
/* Name a copy, for a peer that has nb_copies in flight. False if no buffer can be spared for it. */
bool efa_tx_map_copy(struct efa_txq *txq, const struct rte_mbuf *pkt, uint32_t nb_copies,
		     struct efa_tx_payload *payload);
/*
 * Name whole copy buffers, all or none, for a peer that has nb_copies in flight. Returns 0,
 * -ENOBUFS if they cannot be spared now, or -ENOMEM if so many cannot be pinned.
 */
int efa_tx_get_copy_buffers(struct efa_txq *txq, uint32_t nb_copies, struct efa_tx_payload *buffers,
			    uint32_t count);
/* Tell the control path if no send uses a retired key any longer. */
void efa_tx_release_keys(struct efa_txq *txq);

static inline uint32_t
efa_tx_nb_free(const struct efa_txq *txq)
{
	return txq->depth - txq->nb_used;
}

static inline uint32_t
efa_tx_nb_messages(const struct efa_txq *txq, uint32_t length)
{
	return length > txq->qp.hw->attr.max_msg_size ? 2 : 1;
}

static inline bool
efa_tx_is_copy_buffer(const struct efa_txq *txq, const struct rte_mbuf *mbuf)
{
	return mbuf->pool == txq->copy_pools.bulk || mbuf->pool == txq->copy_pools.reserve;
}

/* A stream that hangs keeps its packs, so the more it has, the more it must leave. */
static __rte_always_inline bool
efa_tx_may_pack(const struct efa_txq *txq, uint32_t nb_packs)
{
	return nb_packs < txq->packs.nb_free * (uint32_t)EFA_TX_LONE_FACTOR;
}

/*
 * Single frames would only use up the messages that the device is short of. Several streams wait
 * sooner at the start of a burst than within it, so that bursts are taken whole, and pack well.
 */
static __rte_always_inline bool
efa_tx_awaits_pack(const struct efa_txq *txq, const struct efa_tx_stream *stream, bool is_first)
{
	return unlikely(stream->nb_packs > txq->packs.many) &&
	       (is_first && txq->only == NULL ? stream->nb_packs >= txq->packs.nb_free :
						!efa_tx_may_pack(txq, stream->nb_packs));
}

/* Give a message of a stream that has credit a request id. Returns it, and the entry's second word.
 */
static __rte_always_inline size_t
efa_tx_number(struct efa_txq *txq, struct efa_tx_stream *stream, struct rte_mbuf *mbuf,
	      uint64_t *imm_ah)
{
	size_t id = txq->ids[txq->nb_used];

	RTE_ASSERT(txq->nb_used < txq->depth && stream->sent != stream->limit);
	txq->mbufs[id] = mbuf;
	/* In this order, so that a process that dies here leaves no stale mbuf in use. */
	EFA_STORE_RELEASE(&txq->nb_used, txq->nb_used + 1);
	*imm_ah = stream->imm_ah | stream->sent++ << EFA_SEQ_SHIFT;
	txq->batches[id] = stream->batch;
	txq->imms[id] = (uint32_t)*imm_ah;
	stream->batch->pending++;
	efa_stat_add(&stream->peer->sent, 1);
	return id;
}

/* The message with this id has a header. */
static __rte_always_inline void
efa_tx_note_content(struct efa_txq *txq, struct efa_tx_stream *stream, size_t id,
		    struct efa_tx_content content)
{
	const bool is_pack = content.kind == EFA_MESSAGE_PACK;

	txq->contents[id] = content;
	efa_stat_add(&stream->peer->more_frames,
		     is_pack ? content.nb_frames - UINT64_C(1) :
			       -(uint64_t)(content.kind == EFA_MESSAGE_SECOND_HALF));
	efa_stat_add(&txq->stats->header_bytes,
		     efa_pack_index_size(is_pack ? content.nb_frames : 0));
	if (is_pack && content.buffer != EFA_TX_IN_MBUF) {
		txq->packs.nb_sends[content.buffer]++;
		stream->nb_packs++;
	}
}

/* Whether these single segments keep the promise of fast free, though it was not made. */
static __rte_always_inline bool
efa_tx_can_fast_free(struct rte_mbuf *const *mbufs, size_t count)
{
	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a batch is never empty */
	const struct rte_mempool *pool = mbufs[0]->pool;

	for (size_t i = 0; i < count; i++)
		if (rte_mbuf_refcnt_read(mbufs[i]) != 1 || !RTE_MBUF_DIRECT(mbufs[i]) ||
		    mbufs[i]->pool != pool)
			return false;
	return true;
}

/* Free the application's frames of one segment: at least one. */
static __rte_always_inline void
efa_tx_free_frames(const struct efa_txq *txq, struct rte_mbuf **mbufs, uint32_t count)
{
	if (txq->fast_free || efa_tx_can_fast_free(mbufs, count))
		/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a batch is never empty */
		rte_mempool_put_bulk(mbufs[0]->pool, (void **)mbufs, count);
	else
		efa_tx_free_mixed(mbufs, count);
}

/* Leave in mbufs[] only those that are in flight. */
static inline void
efa_tx_forget_freed(struct efa_txq *txq)
{
	for (uint32_t i = txq->nb_used; i < txq->depth; i++)
		txq->mbufs[txq->ids[i]] = NULL;
}

#endif /* EFA_TX_H */
