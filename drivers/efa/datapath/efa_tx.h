/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_TX_H
#define EFA_TX_H

/* A Tx queue, as its lcore sees it. */

#include "efa_counter.h"
#include "efa_queue_stats.h"
#include "efa_route.h"
#include "hw/efa_qp.h"

/* In a request id: this mbuf is shared, chained or a copy, so fast free does not apply. */
#define EFA_TX_ID_NO_FAST_FREE 0x8000u
/* In a request id: this send is a copy of a flooded frame, and not its first. */
#define EFA_TX_ID_FLOOD_COPY 0x4000u
#define EFA_TX_ID_MASK (EFA_MAX_SEND_DESC - 1u)

/* The lcore owns it while the queue is started, and the control path while it is stopped. */
struct efa_txq {
	struct efa_qp qp;
	const struct efa_routes *routes; /* NULL while stopped */
	struct efa_table route_table;	 /* the control path publishes here at any time */
	struct efa_mr_range last_mr;	 /* where the last frame lay */
	uint32_t mr_generation;
	uint32_t nb_used;	  /* request ids */
	uint32_t completed_up_to; /* the latest posted_at that is known to have completed */

	/* Fixed while started. */
	uint32_t tx_free_thresh; /* look for completions once nb_used is up to this */
	uint16_t depth;
	bool fast_free;
	bool drop_for_slow_peer;
	struct efa_mr_cache *mrs;
	struct efa_tx_stats *stats;
	struct efa_counter *software_counter;
	struct rte_mempool *copy_pool;
	uint64_t timeout_cycles;

	/* For the slow path. */
	uint64_t starved_since; /* of ring entries or copy buffers */
	uint32_t starved_at;	/* how many had completed by then */
	uint32_t flood_copies_freed;

	/* Request ids; those from nb_used on are free, and the rest of the array means nothing. */
	uint16_t ids[EFA_MAX_SEND_DESC];
	/* By request id. They are in the queue, so that a burst needs no register to find them. */
	struct rte_mbuf *mbufs[EFA_MAX_SEND_DESC];
	uint8_t *done[EFA_MAX_SEND_DESC];      /* the frame's mark in its stream */
	uint32_t posted_at[EFA_MAX_SEND_DESC]; /* about where in the ring; for slow_peer=drop */

	/* The streams that the frame in hand goes to. */
	struct efa_tx_stream *targets[EFA_MAX_PEERS];
	uint8_t verdicts[EFA_MAX_PEERS];
};

/* efa_tx.c */

uint16_t efa_tx_burst(void *queue, struct rte_mbuf **tx_pkts, uint16_t nb_pkts);
/* Free what has completed, up to max sends. Returns how many. */
uint32_t efa_tx_free_bufs(struct efa_txq *txq, uint32_t max);
int efa_tx_done_cleanup(void *queue, uint32_t max);
int efa_tx_descriptor_status(void *queue, uint16_t offset);

/* efa_tx_slow.c */

/*
 * Send or drop a frame of any kind, to any number of peers, between efa_sq_begin() and
 * efa_sq_end(). False if it must wait, and is untouched.
 */
bool efa_tx_slow(struct efa_txq *txq, struct rte_mbuf *pkt);

static inline uint32_t
efa_tx_nb_free(const struct efa_txq *txq)
{
	return txq->depth - txq->nb_used;
}

/* Move oldest past what has completed. Returns whether another frame may go. */
static __rte_always_inline bool
efa_tx_stream_advance(struct efa_tx_stream *stream)
{
	typedef uint64_t __rte_may_alias eight_t;
	const uint64_t all_done = UINT64_C(0x0101010101010101);
	uint64_t oldest = stream->oldest;

	/* Frames not yet sent are not marked, so this stops at sent at the latest. */
	for (;;) {
		uint8_t *done = &stream->done[oldest % EFA_WINDOW];

		if (oldest % sizeof(eight_t) == 0 && *(eight_t *)done == all_done) {
			EFA_STORE((eight_t *)done, 0);
			oldest += sizeof(eight_t);
		} else if (*done != 0) {
			EFA_STORE(done, 0);
			oldest++;
		} else {
			break;
		}
	}
	EFA_STORE(&stream->oldest, oldest);
	stream->limit = RTE_MAX(oldest + EFA_LOAD(&stream->tx_window), stream->sent);
	return stream->limit != stream->sent;
}

/* The immediate and the address handle for a stream's frame with this number. */
static __rte_always_inline uint64_t
efa_tx_imm_ah(const struct efa_tx_stream *stream, uint64_t number)
{
	return stream->imm_ah | (((uint32_t)number << EFA_SEQ_SHIFT) & stream->seq_mask);
}

#endif /* EFA_TX_H */
