/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_RX_STREAM_H
#define EFA_RX_STREAM_H

/* The receiving end of a stream, and the ledger that its credit comes from. */

#include <sys/queue.h>

#include "common/efa_atomic.h"
#include "common/efa_share.h"
#include "common/efa_stream.h"

/* A message may be so far ahead of its turn: by its credit, and a little for a counted queue. */
#define EFA_RX_MAX_AHEAD 4096u

/* In fast_tag, where no immediate has a bit. */
#define EFA_RX_NOT_FAST (UINT64_C(1) << 32)

enum efa_grant_state {
	EFA_GRANT_LIVE,
	EFA_GRANT_RETIRED, /* the sender has finished, but its last messages may be on their way */
	EFA_GRANT_REVOKED, /* only what is in the completion ring is still good */
};

/*
 * The control path makes it for a grant, and puts it in the queue's table. From then on it belongs
 * to whoever holds the queue's gate, who takes it out again and sets has_ended.
 *
 * Messages are numbered from 0. Those below `taken` have been delivered, and the sender may send
 * those below `limit`. All but the first of these may have to be held, and the stream has booked
 * requests for them in the ledger.
 */
struct efa_rx_stream {
	uint64_t fast_tag; /* the tag, or EFA_RX_NOT_FAST if the next frame needs more work */
	uint32_t taken;
	uint32_t review_at; /* when taken gets here, the credit is reviewed */
	uint16_t peer_id;
	uint16_t tag;
	uint32_t limit;
	uint16_t window;
	uint16_t booked;
	uint16_t nb_early; /* messages that have come before their turn */
	uint16_t nb_tail_bytes;
	uint8_t tx_queue;
	bool has_begun;
	bool is_ending; /* it is revoked, and the ring has none of its messages */
	bool is_closed; /* it takes no more messages, and skips those that are missing */
	bool after_gap;
	bool frame_is_broken; /* a tail of the frame that has been begun is lost */
	bool wants_more;
	bool is_due; /* it is in the queue's list for a review */
	bool credit_in_flight;
	bool credit_unsent;
	struct efa_rx_stream *next_due;

	/* The parts of a credit's send entry. */
	uint64_t credit_ctrl;
	uint64_t credit_imm_ah;
	uint32_t credit_qkey;

	/* Shared with the control path. */
	uint64_t credit; /* the latest */
	uint64_t serial; /* rises from one grant to the next */
	uint8_t state;	 /* enum efa_grant_state */
	bool has_ended;

	/* The control path's. */
	LIST_ENTRY(efa_rx_stream) link;
	struct efa_ah *ah;
	uint64_t retired_ms;

	uint64_t early[EFA_RX_MAX_AHEAD / 64]; /* a bit for each of nb_early, by its number */
	uint16_t max_tail_bytes;
	uint16_t max_message;
	uint8_t tail[]; /* fragments fill it from its end */
};

/*
 * All of an Rx queue's credit. The bookings stay below the ring's size, so held messages never
 * have every request, and a missing one always finds a buffer in the end. The control path books
 * for new streams while a burst books for the others.
 */
struct efa_ledger {
	uint32_t booked;
	uint32_t nb_streams;
	uint32_t idle_window;
};

/* The part of a ring that a stream has while it is idle. It is rounded, so few joins change it. */
static inline uint32_t
efa_ledger_idle_window(uint32_t depth, uint32_t nb_streams)
{
	if (nb_streams <= 1)
		return RTE_MIN(depth / 2, EFA_MAX_WINDOW);
	return RTE_MIN(rte_align32prevpow2(RTE_MAX(depth / 2 / nb_streams, 1u)),
		       EFA_MAX_SHARED_WINDOW);
}

/*
 * Change a stream's booking, for a window of up to `wanted` messages, and no fewer than it has been
 * promised. nb_requests are what backs the credit now. Returns the window.
 */
static inline uint32_t
efa_ledger_book(struct efa_ledger *ledger, struct efa_rx_stream *stream, uint32_t nb_requests,
		uint32_t wanted, uint32_t promised)
{
	const uint32_t nb_streams = EFA_LOAD(&ledger->nb_streams);
	/* For each stream's first message, and for those of streams that are yet to join. */
	const uint32_t kept = RTE_MIN(RTE_MAX(nb_streams, nb_requests / 16), nb_requests / 2);
	const uint32_t most = nb_streams <= 1 ? EFA_MAX_WINDOW : EFA_MAX_SHARED_WINDOW;
	uint32_t booked = EFA_LOAD(&ledger->booked), others, window;

	wanted = RTE_MIN(wanted, most);
	do {
		others = booked - stream->booked;
		window = efa_share(RTE_MAX(nb_requests - kept, others) - others, nb_streams <= 1);
		window = RTE_MIN(window, wanted);
		window = RTE_MAX(window, promised);
	} while (!rte_atomic_compare_exchange_weak_explicit(
		EFA_ATOMIC(&ledger->booked), &booked, others + window - 1, rte_memory_order_relaxed,
		rte_memory_order_relaxed));
	stream->booked = (uint16_t)(window - 1);
	return window;
}

/* Let the sender have so many messages from the next on, which have been booked. */
static inline void
efa_rx_stream_set_window(struct efa_rx_stream *stream, uint32_t window)
{
	stream->window = (uint16_t)window;
	stream->limit = stream->taken + window;
	stream->review_at = stream->taken + (window + 3) / 4;
	EFA_STORE(&stream->credit, efa_credit_make(stream->tag, stream->taken, stream->limit));
}

#endif /* EFA_RX_STREAM_H */
