/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_RX_H
#define EFA_RX_H

/* An Rx queue, as its lcore sees it. */

#include "common/efa_counter.h"
#include "common/efa_loss_ring.h"
#include "common/efa_table.h"
#include "efa_reorder.h"
#include "hw/efa_ring.h"
#include "hw/efa_room.h"

/* The fast path takes a completion that has EFA_CQE_HAS_IMM alone of these bits. */
#define EFA_RX_KIND_BITS (EFA_CQE_STATUS_MASK | EFA_CQE_HAS_IMM | EFA_CQE_OP_MASK)

/* Whether a completion is that of a stream's message, even with an operation that is new to us. */
static inline bool
efa_rx_is_of_stream(uint32_t ctrl)
{
	return likely((ctrl & EFA_RX_KIND_BITS) == EFA_CQE_HAS_IMM) ||
	       ((ctrl & (EFA_CQE_STATUS_MASK | EFA_CQE_HAS_IMM)) == EFA_CQE_HAS_IMM &&
		!efa_cqe_is_write(ctrl));
}

/* The two words of an mbuf that are the same for every received frame. */
struct efa_mbuf_initializer {
	uint64_t rearm_data;
	uint64_t ol_flags;
};

/* The port's RSS settings, for a queue that reports hashes. */
struct efa_rx_rss {
	struct efa_table_version version;
	struct efa_toeplitz *toeplitz;
	uint16_t types;
};

/* A sender of frames that have no immediate. */
struct efa_raw_source {
	uint8_t gid[EFA_GID_SIZE];
	uint16_t qpn;
	uint16_t ah_number;
	uint16_t peer_id;
};

/* The pack that is being delivered. */
struct efa_unpack {
	struct rte_mbuf *mbuf; /* NULL once the head has been moved out of it */
	const uint8_t *head;   /* the bytes that landed in the mbuf */
	const uint8_t *rest;   /* and those in the room, or NULL */
	uint32_t head_size;
	uint32_t offset; /* of the next frame */
	uint16_t nb_left;
	uint16_t request;
	uint16_t stream;
	bool after_gap;
};

/* What a queue adds to its frames. EFA_RX_PTYPE comes with each of the others but the hash. */
#define EFA_RX_HASH (1u << 0)
#define EFA_RX_PTYPE (1u << 1)
#define EFA_RX_VLAN_STRIP (1u << 2)
#define EFA_RX_IPV4_CKSUM (1u << 3)
#define EFA_RX_TCP_CKSUM (1u << 4)
#define EFA_RX_UDP_CKSUM (1u << 5)
#define EFA_RX_CKSUM (EFA_RX_IPV4_CKSUM | EFA_RX_TCP_CKSUM | EFA_RX_UDP_CKSUM)

/* The lcore owns it while the queue is started, and the control path while it is stopped. */
struct efa_rxq {
	struct efa_qp qp;
	uint8_t work_pending;	/* there may be work though the ring shows none */
	uint8_t update_pending; /* the control path sets it once it has revoked grants or reported
				   losses */
	uint8_t offloads;	/* EFA_RX_*, which the control path sets at any time */
	uint32_t nb_empty;	/* requests that have no buffer */
	uint16_t *empty_ids;	/* a stack */
	struct rte_mbuf **buffers; /* nb_segs for each request id */
	uint64_t bytes;		   /* runs ahead of stats->bytes until a burst has been filtered */

	/* Fixed while started. */
	struct efa_mbuf_initializer mbuf_initializer;
	struct rte_mempool *pool;
	struct efa_mr_range pool_mr; /* empty if the pool lies in several */
	struct efa_room room;	     /* behind each request's mbuf, for the rest of a message */
	uint16_t room_per_request;
	uint16_t max_frame;
	uint16_t max_pack;
	uint32_t rx_free_thresh;
	uint16_t buffer_size;
	uint16_t nb_segs; /* mbufs in a request */
	uint16_t nb_desc; /* buffers */
	uint16_t depth;	  /* requests */
	bool force_slow_path;
	bool direct;
	bool avx2;
	struct efa_rx_stats *stats;
	struct efa_counter *counter;
	struct efa_counter *software_counter; /* the same, or NULL */
	const struct efa_filter *filter;
	const struct efa_raw_source *raw_sources;
	unsigned int nb_raw_sources;
	uint32_t timeout_ms;
	uint32_t pool_floor; /* how many of the pool's mbufs held frames must leave */
	struct efa_counter *own_hardware_counter; /* if it counts this queue */
	uint64_t counter_at_start;

	struct efa_unpack unpack;
	uint32_t nb_lent; /* requests whose room holds a message */

	/* For the slow path. */
	bool starved; /* the pool could not fill the ring */
	bool failed;
	bool has_update;     /* it waits until the ring has been read */
	uint32_t settled_at; /* completions consumed when the ring was last known to be drained */
	uint32_t aged_ms;
	struct efa_mr_range last_mr; /* where the last buffer lay */
	uint32_t cramped_ms; /* since when held frames have had the whole ring, if cramped */
	bool cramped;
	const struct efa_rx_rss *rss;

	/* The control path writes these at any time. */
	struct efa_table rss_table;
	uint32_t max_tx_window; /* the largest that senders have had since the start */
	bool revoked;		/* some grants have been */
	struct efa_loss_ring losses;

	struct efa_reorder order;
	uint8_t spilt_head[EFA_PACK_MAX_SIZE]; /* of a pack whose mbuf was the last in the pool */
};

/* efa_rx.c */

/* The port's burst function, for the direct rings and for the verbs back end. */
uint16_t efa_rx_burst(void *queue, struct rte_mbuf **rx_pkts, uint16_t nb_pkts);
uint16_t efa_rx_burst_verbs(void *queue, struct rte_mbuf **rx_pkts, uint16_t nb_pkts);
/* What a burst calls once it has found work, if the queue has no offload. */
uint16_t efa_rx_receive(struct efa_rxq *rxq, struct rte_mbuf **rx_pkts, uint16_t nb_pkts);
/* Give buffers to as many empty requests as the pool allows. */
void efa_rx_refill(struct efa_rxq *rxq);

/* efa_rx_offload.c */

/* As efa_rx_receive(), with the queue's offloads. */
uint16_t efa_rx_receive_offloads(struct efa_rxq *rxq, struct rte_mbuf **rx_pkts, uint16_t nb_pkts);

/* efa_rx_slow.c */

/* Take a request's buffers, as many as the length fills. The rest stay for its next use. */
struct rte_mbuf *efa_rx_take_buffers(struct efa_rxq *rxq, uint16_t id, uint16_t length);
/* Take completions of any kind, and pass their frames to reordering. */
void efa_rx_slow(struct efa_rxq *rxq, const struct efa_cqe *cqes, uint32_t count);
/* Fill the requests one buffer at a time, until only so many are empty. */
void efa_rx_refill_slow(struct efa_rxq *rxq, uint32_t nb_left);
/* How many requests must stay empty, because held frames have their buffers and the pool is low. */
uint32_t efa_rx_nb_withheld(const struct efa_rxq *rxq);
/* Skip announced losses. A send that failed may have arrived, so the ring must have been read. */
void efa_rx_take_losses(struct efa_rxq *rxq);
/* See to losses, timeouts, revoked streams and an empty pool. */
void efa_rx_service(struct efa_rxq *rxq);
/* Drop the frames that are for other MACs or VLANs. Returns how many are left. */
uint32_t efa_rx_filter(struct efa_rxq *rxq, struct rte_mbuf **rx_pkts, uint32_t nb_pkts);

/* efa_rx_unpack.c */

/* Take a stream's completion for which efa_rx_needs_unpacking() holds. */
void efa_rx_take_message(struct efa_rxq *rxq, const struct efa_cqe *cqe);
/* Take a frame that reaches into the room, as a message that keeps its request. */
struct rte_mbuf *efa_rx_take_long(struct efa_rxq *rxq, const struct efa_cqe *cqe);
/* Deliver up to max of the frames that are ready. It gives fewer only if the pool is empty. */
uint32_t efa_rx_take_ready(struct efa_rxq *rxq, struct rte_mbuf **rx_pkts, uint32_t max);
/* How many frames a stream's completion brings. Any thread may ask. */
uint32_t efa_rx_peek_frames(const struct efa_rxq *rxq, const struct efa_cqe *cqe);
/* The queue is stopping: free the pack in hand. Its frames are still counted as ready. */
void efa_rx_unpack_abandon(struct efa_rxq *rxq);

/* efa_rx_status.c */

efa_rx_queue_count_t efa_rx_queue_count(void *queue);
int efa_rx_descriptor_status(void *queue, uint16_t offset);
int efa_rx_monitor_addr(void *queue, struct rte_power_monitor_cond *cond);

static __rte_always_inline bool
efa_rx_has_work(const struct efa_rxq *rxq)
{
	return efa_cq_has_entry(&rxq->qp.cq) ||
	       unlikely((rxq->work_pending | EFA_LOAD(&rxq->update_pending)) != 0);
}

/* Whether a burst has work that no new completion will announce. */
static inline bool
efa_rxq_has_backlog(const struct efa_rxq *rxq)
{
	return rxq->order.nb_ready != 0 || rxq->order.nb_held != 0 || rxq->order.nb_halves != 0 ||
	       rxq->starved || rxq->has_update;
}

/* To a sender of the first release, the mark is part of the tag. */
static __rte_always_inline bool
efa_rx_has_header(const struct efa_rxq *rxq, uint32_t imm)
{
	return (imm & EFA_IMM_HEADER) != 0 &&
	       efa_reorder_load_grant(&rxq->order, imm & EFA_STREAM_ID_MASK).knows_marks;
}

/* Whether a stream's completion has a header, or reaches into the room. */
static __rte_always_inline bool
efa_rx_needs_unpacking(const struct efa_rxq *rxq, const struct efa_cqe *cqe)
{
	return efa_rx_has_header(rxq, cqe->imm) ||
	       (cqe->length > rxq->buffer_size && rxq->nb_segs == 1);
}

static __rte_always_inline uint8_t *
efa_rx_room_of(const struct efa_rxq *rxq, size_t request)
{
	return rxq->room.base + request * RTE_CACHE_LINE_ROUNDUP((size_t)rxq->room_per_request);
}

static __rte_always_inline struct efa_rx_desc
efa_rx_room_desc(const struct efa_rxq *rxq, size_t request)
{
	return (struct efa_rx_desc){
		(uintptr_t)efa_rx_room_of(rxq, request),
		efa_rx_desc_control(0, rxq->room_per_request, rxq->room.mr.lkey, EFA_RX_DESC_LAST)};
}

/*
 * Set data_len, and clear the VLAN tags and the hash that follow it. Programs read them without
 * asking the flags: the eventdev Tx adapter takes its queue from the hash.
 */
static __rte_always_inline void
efa_rx_mbuf_set_data_len(struct rte_mbuf *mbuf, uint64_t length)
{
	const size_t first = offsetof(struct rte_mbuf, data_len);
	const size_t end = offsetof(struct rte_mbuf, buf_len);
	const uint64_t word = length;

	RTE_BUILD_BUG_ON(RTE_BYTE_ORDER != RTE_LITTLE_ENDIAN ||
			 offsetof(struct rte_mbuf, buf_len) - offsetof(struct rte_mbuf, data_len) !=
				 2 * sizeof(word) - sizeof(mbuf->data_len));
	memset(RTE_PTR_ADD(mbuf, end - sizeof(word)), 0, sizeof(word));
	memcpy(RTE_PTR_ADD(mbuf, first), &word, sizeof(word));
}

/* Make a buffer fresh from the pool into a segment. */
static __rte_always_inline void
efa_rx_mbuf_init(struct rte_mbuf *mbuf, struct efa_mbuf_initializer start, uint16_t length)
{
	RTE_BUILD_BUG_ON(offsetof(struct rte_mbuf, ol_flags) !=
			 offsetof(struct rte_mbuf, data_off) + sizeof(start.rearm_data));
	memcpy(RTE_PTR_ADD(mbuf, offsetof(struct rte_mbuf, data_off)), &start, sizeof(start));
	mbuf->packet_type = RTE_PTYPE_UNKNOWN;
	mbuf->pkt_len = length;
	efa_rx_mbuf_set_data_len(mbuf, length);
}

#endif /* EFA_RX_H */
