/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_RX_H
#define EFA_RX_H

/* An Rx queue, as a burst sees it. */

#include "common/efa_counter.h"
#include "common/efa_gate.h"
#include "common/efa_pack.h"
#include "common/efa_queue_stats.h"
#include "common/efa_table.h"
#include "efa_rx_stream.h"
#include "hw/efa_pinned.h"
#include "hw/efa_ring.h"
#include "l2/efa_filter.h"
#include "l2/efa_learn.h"

/* The bits of a completion that say what it is. A stream's message has EFA_CQE_HAS_IMM alone. */
#define EFA_RX_CQE_KIND                                                                            \
	(EFA_CQE_STATUS_MASK | EFA_CQE_SEND_QUEUE | EFA_CQE_HAS_IMM | EFA_CQE_OP_MASK)

#define EFA_RX_HELD_BUCKETS 2048
#define EFA_RX_NO_REQUEST UINT16_MAX

/* The two words of an mbuf that are the same for every received frame. */
struct efa_mbuf_initializer {
	uint64_t rearm_data;
	uint64_t ol_flags;
};

typedef uint64_t efa_word_pair_t __attribute__((vector_size(16), may_alias));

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

/* A message that has landed in a request. It stays there until it has been delivered. */
struct efa_rx_message {
	uint32_t imm;
	uint16_t length;
	uint16_t next;	  /* the next held request of its bucket */
	uint64_t seen_at; /* 0 unless the queue has timestamps */
};

/* The message that is being delivered. A pack may take several bursts. */
struct efa_rx_current {
	struct efa_rx_stream
		*stream;     /* NULL if there is none; the queue's `nobody` for a raw one */
	const uint8_t *head; /* the bytes that landed in the mbuf */
	uint64_t seen_at;    /* its timestamp, if it had to wait; or 0 */
	uint32_t length;
	uint32_t offset;    /* in a pack, of the next frame's length */
	uint16_t nb_frames; /* yet to be delivered */
	uint16_t request;
	uint16_t peer_id;
	uint8_t kind; /* enum efa_message_kind */
	bool is_in_turn;
	bool is_malformed;
	bool lacks_mbufs; /* so its frames are made one at a time */
};

/* What a queue adds to its frames. EFA_RX_PTYPE comes with stripping and checksums. */
#define EFA_RX_HASH (1u << 0)
#define EFA_RX_PTYPE (1u << 1)
#define EFA_RX_VLAN_STRIP (1u << 2)
#define EFA_RX_IPV4_CKSUM (1u << 3)
#define EFA_RX_TCP_CKSUM (1u << 4)
#define EFA_RX_UDP_CKSUM (1u << 5)
#define EFA_RX_TIMESTAMP (1u << 6)
#define EFA_RX_CKSUM (EFA_RX_IPV4_CKSUM | EFA_RX_TCP_CKSUM | EFA_RX_UDP_CKSUM)

/*
 * Whoever holds the gate owns it.
 *
 * A request is an mbuf, and an overflow buffer for what the mbuf lacks of a whole message. It is
 * posted, or has a message, or is empty because its mbuf has gone to the program. mbufs[] is
 * cleared before an mbuf goes anywhere, so it stays true even if a process dies in a burst.
 */
struct efa_rxq {
	struct efa_qp qp;
	struct efa_gate *gate;
	bool has_work;	  /* that no completion will announce */
	bool has_revoked; /* the control path sets it once it has revoked grants */
	uint8_t offloads; /* EFA_RX_*, which the control path sets at any time */
	bool is_ending_streams;
	bool has_failed; /* the queue pair */
	bool is_shared;	 /* a secondary process has burst on it, since its set-up */
	uint32_t nb_empty;
	uint32_t nb_used; /* requests that the device has not had back: the empty ones, and more */
	uint32_t nb_credits_in_flight;
	uint16_t *empty_ids;	   /* a stack */
	struct rte_mbuf **mbufs;   /* by request id */
	struct efa_rx_stream *due; /* the streams whose credit needs a review */
	struct efa_rx_current current;
	/* These run ahead of the statistics and the counter until the burst ends. */
	uint64_t bytes;
	uint64_t counter_successes;

	/* Fixed while started. */
	struct efa_mbuf_initializer mbuf_initializer;
	struct rte_mempool *pool;
	struct efa_pinned overflow;
	uint32_t overflow_stride; /* 0 if there are no overflow buffers */
	uint32_t rx_free_thresh;
	uint32_t device_counts; /* 1 if the device counts each message in the counter, else 0 */
	int peer_id_offset;	/* in the mbuf; negative unless asked for */
	uint16_t buffer_size;
	uint16_t max_message;
	uint16_t nb_desc;
	uint16_t depth; /* requests */
	uint16_t max_credits_in_flight;
	bool is_ordered;
	bool direct;
	bool avx2;
	uint64_t gap_flag;
	struct efa_rx_stats *stats;
	struct efa_counter *counter;
	const struct efa_filter *filter;
	const struct efa_raw_source *raw_sources;
	unsigned int nb_raw_sources;
	struct efa_rx_message *messages; /* by request id */

	/* The control path writes these at any time. */
	uint32_t max_frame;	   /* with VLAN tags; it does not fall while the queue is started */
	uint32_t nb_retired;	   /* streams */
	struct efa_learnt *learnt; /* NULL unless there are several peers to learn from */
	struct efa_ledger ledger;
	struct efa_table rss_table;

	struct efa_mr_range last_mr; /* where the last mbuf lay */
	const struct efa_rx_rss *rss;
	uint64_t timestamp_flag;
	int timestamp_offset; /* in the mbuf */
	uint32_t *
		gaps_owed; /* by peer id: a bit for each Tx queue whose next frame follows a loss */
	uint64_t peer_frames[EFA_MAX_PEERS];
	struct efa_rx_stream *streams[EFA_MAX_STREAMS]; /* by id; `nobody` where there is none */
	uint16_t held[EFA_RX_HELD_BUCKETS];		/* requests, by their immediates */
	uint8_t spare_head[EFA_MAX_MESSAGE]; /* for a pack whose mbuf is the last in the pool */
	struct efa_rx_stream *nobody;
};

/* The calls that follow need the gate. */

/* efa_rx.c */

uint16_t efa_rx_burst(struct efa_rxq *rxq, struct rte_mbuf **rx_pkts, uint16_t nb_pkts);

/* Give mbufs to as many empty requests as the pool allows, and pass all used ones to the device. */
void efa_rx_refill(struct efa_rxq *rxq);

/* efa_rx_order.c */

/*
 * Take a completion of any kind. A message is dropped, held, or becomes the current one. False if
 * another has become the current one instead, and this one must be offered again after it.
 */
bool efa_rx_accept(struct efa_rxq *rxq, const struct efa_cqe *cqe);

/* The current message has been delivered. The next of its stream follows, if that has come. */
void efa_rx_next_message(struct efa_rxq *rxq);

/* End the revoked streams whose messages have all left the ring. It touches no mempool. */
void efa_rx_end_streams(struct efa_rxq *rxq);

/* The next frame from this stream's Tx queue follows a loss, though it comes on a later stream. */
void efa_rx_owe_gap(struct efa_rxq *rxq, const struct efa_rx_stream *stream);

/* efa_rx_unpack.c */

/* Make up to max frames of the current message and of those that follow it. Returns how many. */
uint32_t efa_rx_deliver(struct efa_rxq *rxq, struct rte_mbuf **rx_pkts, uint32_t max);

/* efa_rx_credit.c */

/* Review the streams that are due, and send their credit. The ring must have been refilled. */
void efa_rx_send_credit(struct efa_rxq *rxq);
void efa_rx_credit_completed(struct efa_rxq *rxq, uint32_t ctrl);
/* The sender keeps credit for only so many messages after the current one. */
void efa_rx_release_credit(struct efa_rxq *rxq, struct efa_rx_stream *stream, uint32_t kept);

/* efa_rx_offload.c */

void efa_rx_offload(struct efa_rxq *rxq, struct rte_mbuf **rx_pkts, uint32_t nb_pkts);
/* Give this timestamp to those frames that have none yet. */
void efa_rx_stamp(const struct efa_rxq *rxq, struct rte_mbuf **rx_pkts, uint32_t nb_pkts,
		  uint64_t time);

/* efa_rx_status.c */

/* How many frames wait to be read, but for those that are held. */
uint32_t efa_rx_queue_count(struct efa_rxq *rxq);
int efa_rx_descriptor_status(struct efa_rxq *rxq, uint16_t offset);
/* The queue is stopping: note that all that is unread is lost. Returns how many frames that is. */
uint32_t efa_rx_abandon(struct efa_rxq *rxq);
/* This one is an ethdev op, and needs no gate. */
int efa_rx_monitor_addr(void *queue, struct rte_power_monitor_cond *cond);

/* Whether a burst has work that the ring does not show. It needs no gate. */
static __rte_always_inline bool
efa_rx_has_other_work(const struct efa_rxq *rxq)
{
	return ((int)EFA_LOAD(&rxq->has_work) | EFA_LOAD(&rxq->has_revoked)) != 0;
}

/* Whether a completion is that of a message, even with an operation that is new to us. */
static inline bool
efa_rx_is_message(uint32_t ctrl)
{
	return (ctrl & (EFA_CQE_STATUS_MASK | EFA_CQE_SEND_QUEUE)) == 0 && !efa_cqe_is_write(ctrl);
}

static __rte_always_inline struct efa_rx_stream *
efa_rx_stream_of(const struct efa_rxq *rxq, uint32_t imm)
{
	/* Pairs with efa_grant_stream(). */
	return EFA_LOAD_ACQUIRE(&rxq->streams[imm & EFA_STREAM_ID_MASK]);
}

/* How far a message is ahead of its turn. A duplicate's distance is half the numbers or more. */
static inline uint32_t
efa_rx_distance(const struct efa_rx_stream *stream, uint32_t imm)
{
	return ((imm >> EFA_SEQ_SHIFT) - stream->taken) % EFA_SEQ_SPACE;
}

static __rte_always_inline void
efa_rx_make_due(struct efa_rxq *rxq, struct efa_rx_stream *stream)
{
	if (stream->is_due)
		return;
	stream->is_due = true;
	stream->next_due = rxq->due;
	rxq->due = stream;
}

/* Where in an mbuf of the pool the device writes. */
static __rte_always_inline uint8_t *
efa_rx_landing(const struct rte_mbuf *mbuf)
{
	return RTE_PTR_ADD(mbuf->buf_addr, RTE_PKTMBUF_HEADROOM);
}

static __rte_always_inline uint8_t *
efa_rx_overflow_of(const struct efa_rxq *rxq, size_t request)
{
	return RTE_PTR_ADD(rxq->overflow.base, request * rxq->overflow_stride);
}

/* For bytes that the device has just written, which are in no cache, and that will all be read. */
static __rte_always_inline void
efa_rx_prefetch(const uint8_t *bytes, uint32_t size)
{
	const uint8_t *const end = bytes + size;

	/* Several lines a turn, or the loop's own instructions would outnumber them. */
	do {
		for (int line = 0; line < 8; line++, bytes += RTE_CACHE_LINE_SIZE)
			__builtin_prefetch(bytes);
	} while (bytes < end);
}

/* How many frames the message in a request brings, by its own word. */
static inline uint32_t
efa_rx_frames_in(const struct efa_rxq *rxq, uint16_t request, uint32_t imm, uint32_t length)
{
	if (efa_imm_kind(imm) != EFA_MESSAGE_PACK)
		return efa_imm_kind(imm) != EFA_MESSAGE_TAIL;
	if (length < EFA_PACK_NUMBER_SIZE)
		return 0;
	return RTE_MIN(efa_pack_get_number(efa_rx_landing(rxq->mbufs[request])),
		       EFA_PACK_MAX_FRAMES);
}

/* A request has served. It is posted again if it has kept its mbuf, and is otherwise empty. */
void efa_rx_reuse_request(struct efa_rxq *rxq, uint16_t request);

/* These frames have come from a peer: learn their sources, and tell the program who that is. */
void efa_rx_note_sender(struct efa_rxq *rxq, uint16_t peer_id, struct rte_mbuf *const *rx_pkts,
			uint32_t count);

static __rte_always_inline bool
efa_rx_notes_senders(const struct efa_rxq *rxq)
{
	return EFA_LOAD(&rxq->learnt) != NULL || rxq->peer_id_offset >= 0;
}

/*
 * Make an mbuf fresh from the pool into a segment. The VLAN tags and the hash are cleared, since
 * programs read them without asking the flags: the eventdev Tx adapter takes its queue from there.
 */
static __rte_always_inline void
efa_rx_mbuf_init(struct rte_mbuf *mbuf, struct efa_mbuf_initializer start, uint64_t length)
{
	const size_t first = offsetof(struct rte_mbuf, data_len);
	const size_t end = offsetof(struct rte_mbuf, buf_len);

	RTE_BUILD_BUG_ON(offsetof(struct rte_mbuf, ol_flags) !=
			 offsetof(struct rte_mbuf, data_off) + sizeof(start.rearm_data));
	RTE_BUILD_BUG_ON(offsetof(struct rte_mbuf, buf_len) - offsetof(struct rte_mbuf, data_len) !=
			 2 * sizeof(length) - sizeof(mbuf->data_len));
	*(efa_word_pair_t *)RTE_PTR_ADD(mbuf, offsetof(struct rte_mbuf, data_off)) =
		(efa_word_pair_t){start.rearm_data, start.ol_flags};
	mbuf->packet_type = RTE_PTYPE_UNKNOWN;
	mbuf->pkt_len = (uint32_t)length;
	memset(RTE_PTR_ADD(mbuf, end - sizeof(length)), 0, sizeof(length));
	memcpy(RTE_PTR_ADD(mbuf, first), &length, sizeof(length));
}

#endif /* EFA_RX_H */
