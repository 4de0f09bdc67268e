/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_TX_H
#define EFA_TX_H

/* A Tx queue, as its lcore sees it. */

#include "efa_counter.h"
#include "efa_loss_ring.h"
#include "efa_tx_peer.h"
#include "hw/efa_qp.h"

/* In a request id: this mbuf is shared, chained or a copy, so fast free does not apply. */
#define EFA_TX_ID_NO_FAST_FREE 0x8000u
/* In a request id: this send is a copy of a flooded frame, and not its first. */
#define EFA_TX_ID_FLOOD_COPY 0x4000u
#define EFA_TX_ID_MASK (EFA_MAX_SEND_DESC - 1u)

/* Where frames may be dropped for a slow peer, it may make the others wait this long. */
#define EFA_TX_LAG_MS 10

/* For frames that cannot be sent from where they lie. A port's Tx queues share them. */
struct efa_copy_pools {
	struct rte_mempool *bulk;    /* pinned only once it is needed, which may fail */
	struct rte_mempool *reserve; /* small, and pinned from the start */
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

	/* From the routes. */
	const struct efa_routes *routes; /* NULL while stopped */
	struct efa_tx_stream *only;	 /* if every frame takes this one */
	uint32_t share;
	bool waits_for_ever;	/* there is one peer, and no frame may be dropped for it */
	bool departed_unmarked; /* no flood has passed the departed peers by yet */

	/* Fixed while started. */
	bool fast_free;
	bool drop_for_slow_peer;
	uint32_t tx_free_thresh; /* free sent mbufs once nb_used is up to this */
	uint16_t depth;
	uint16_t id;
	struct efa_mr_cache *mrs;
	struct efa_tx_stats *stats;
	struct efa_counter *software_counter;
	struct efa_copy_pools copy_pools;
	uint32_t stall_timeout_ms;
	int control_fd; /* an eventfd that wakes the control thread */

	/* For the slow path. */
	struct efa_tx_peer *active_peers;
	uint32_t swept_ms;
	uint32_t starved_ms; /* since when it has had no ring entry or copy buffer, if starved */
	uint32_t starved_at; /* how many had completed by then */
	bool starved;
	uint32_t flood_copies_freed;
	struct efa_loss loss; /* the latest failures, which more may extend */

	/* Shared with the control path. */
	struct efa_table route_table;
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

	/* The streams that the frame in hand goes to. */
	struct efa_tx_stream *targets[EFA_MAX_PEERS];
	uint8_t verdicts[EFA_MAX_PEERS];
};

/* A frame's buffers, as a send entry names them. */
struct efa_tx_payload {
	struct rte_mbuf *mbuf;
	struct efa_sge sges[EFA_WQE_MAX_SGE];
	uint16_t nb_sges;
	bool is_copy;
};

/* efa_tx.c */

uint16_t efa_tx_burst(void *queue, struct rte_mbuf **tx_pkts, uint16_t nb_pkts);
/* Free what has completed, up to max sends. Returns how many. */
uint32_t efa_tx_free_bufs(struct efa_txq *txq, uint32_t max);
/* Once the queue pair is gone: fail and free every send that has not completed. */
void efa_tx_free_unfinished(struct efa_txq *txq);
int efa_tx_done_cleanup(void *queue, uint32_t max);
int efa_tx_descriptor_status(void *queue, uint16_t offset);

/* efa_tx_slow.c */

/*
 * Send or drop a frame of any kind, to any number of peers, between efa_sq_begin() and
 * efa_sq_end(). False if it must wait, and is untouched.
 */
bool efa_tx_slow(struct efa_txq *txq, struct rte_mbuf *pkt);

/* efa_tx_map.c */

/* Name the frame's own buffers. False if there are too many, or one cannot be registered. */
bool efa_tx_map_in_place(struct efa_txq *txq, struct rte_mbuf *pkt, struct efa_tx_payload *payload);
/* Name a copy, for a peer that has nb_copies in flight. False if no buffer can be spared for it. */
bool efa_tx_map_copy(struct efa_txq *txq, const struct rte_mbuf *pkt, uint32_t nb_copies,
		     struct efa_tx_payload *payload);
/* Tell the control path if no send uses a retired key any longer. */
void efa_tx_release_keys(struct efa_txq *txq);

static inline uint32_t
efa_tx_nb_free(const struct efa_txq *txq)
{
	return txq->depth - txq->nb_used;
}

static inline bool
efa_tx_is_copy_buffer(const struct efa_txq *txq, const struct rte_mbuf *mbuf)
{
	return mbuf->pool == txq->copy_pools.bulk || mbuf->pool == txq->copy_pools.reserve;
}

/* Leave in mbufs[] only those that are in flight. */
static inline void
efa_tx_forget_freed(struct efa_txq *txq)
{
	for (uint32_t i = txq->nb_used; i < txq->depth; i++)
		txq->mbufs[txq->ids[i]] = NULL;
}

#endif /* EFA_TX_H */
