/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_TX_H
#define EFA_TX_H

#include "efa_route.h"

/* In a request id: this mbuf is shared, chained or a copy, so fast free does not apply. */
#define EFA_TX_ID_CAREFUL 0x8000u
/* And this send is a further copy of a flooded frame. */
#define EFA_TX_ID_EXTRA 0x4000u
#define EFA_TX_ID_MASK (EFA_MAX_SEND_DESC - 1u)

struct efa_txq {
	struct efa_qp qp;
	const struct efa_routes *routes; /* NULL while stopped */
	struct efa_mailbox mailbox;
	struct efa_mr_range memory; /* where the last frame lay */
	uint32_t memory_generation;
	uint32_t nb_used;    /* request ids */
	uint32_t reap_level; /* look for completions once nb_used is up to this */
	bool fast_free;
	uint32_t completed_up_to; /* the latest posted_at that is known to have completed */
	const struct efa_mr_cache *mrs;
	struct efa_tx_stats *stats;
	struct efa_counter *software_counter;

	bool drop_for_slow_peer;
	uint64_t timeout_cycles;
	uint64_t starved_since; /* of ring entries or copy buffers */
	uint32_t extras_reaped;
	uint32_t starved_at; /* how many had completed by then */
	struct rte_mempool *copy_pool;

	struct efa_port *port;
	uint16_t id;
	uint16_t depth;
	bool too_small_reported;
	struct rte_eth_txconf conf;
	uint64_t counter_at_start;
	LIST_HEAD(, efa_tx_stream) streams;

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

uint16_t efa_tx_burst(void *queue, struct rte_mbuf **frames, uint16_t count);
/* Free what has completed, up to max sends. Returns how many. */
uint32_t efa_tx_reap(struct efa_txq *txq, uint32_t max);
int efa_tx_done_cleanup(void *queue, uint32_t max);
int efa_tx_descriptor_status(void *queue, uint16_t offset);

/* efa_tx_general.c */

/*
 * Send or drop a frame of any kind, to any number of peers, between efa_sq_begin() and
 * efa_sq_end(). False if it must wait, and is untouched.
 */
bool efa_tx_general(struct efa_txq *txq, struct rte_mbuf *frame);

/* efa_txq.c */

int efa_tx_queue_setup(struct rte_eth_dev *dev, uint16_t id, uint16_t nb_desc, unsigned int socket,
		       const struct rte_eth_txconf *conf);
void efa_tx_queue_release(struct rte_eth_dev *dev, uint16_t id);
void efa_tx_queue_info(struct rte_eth_dev *dev, uint16_t id, struct rte_eth_txq_info *info);
/*
 * Before the stop of a queue that may have sent: wait for its sends until the deadline, end the
 * queue pair, and free the rest. Not under the port's lock, since an external buffer's callback is
 * the application's.
 */
void efa_txq_halt(struct efa_txq *txq, uint64_t deadline_ms);
/* These need the port's lock, and efa_control_announce() after them. */
int efa_txq_start(struct efa_txq *txq);
void efa_txq_stop(struct efa_txq *txq);

static inline uint32_t
efa_tx_nb_free(const struct efa_txq *txq)
{
	return txq->depth - txq->nb_used;
}

/* Move oldest past what has completed. Returns whether another frame may go. */
static __rte_always_inline bool
efa_tx_stream_renew(struct efa_tx_stream *stream)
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
	stream->limit = RTE_MAX(oldest + EFA_LOAD(&stream->span), stream->sent);
	return stream->limit != stream->sent;
}

/* The immediate and the address handle for a stream's frame with this number. */
static __rte_always_inline uint64_t
efa_tx_imm_ah(const struct efa_tx_stream *stream, uint64_t number)
{
	return stream->imm_ah | (((uint32_t)number << EFA_SEQ_SHIFT) & stream->seq_mask);
}

#endif /* EFA_TX_H */
