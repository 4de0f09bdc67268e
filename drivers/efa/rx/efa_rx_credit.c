/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Giving senders credit, on the Rx queue's own queue pair. */

#include "efa_rx.h"

/* By how much the window of a sender that has run out grows. */
#define GROWTH 4u

/* Credit is never taken back, so the new window covers at least what is left of the old. */
static void
efa_rx_review(struct efa_rxq *rxq, struct efa_rx_stream *stream)
{
	const uint32_t idle_window = EFA_LOAD(&rxq->ledger.idle_window);
	const uint32_t wanted = stream->window * (stream->wants_more ? GROWTH : 1);
	const int32_t promised = (int32_t)(stream->limit - stream->taken);
	const uint32_t old_limit = stream->limit;

	efa_rx_stream_set_window(stream,
				 efa_ledger_book(&rxq->ledger, stream, rxq->depth - rxq->nb_empty,
						 RTE_MAX(wanted, idle_window),
						 (uint32_t)RTE_MAX(promised, 1)));
	/* A sender that has run out may have missed the last credit. */
	stream->credit_unsent |= stream->limit != old_limit || stream->wants_more;
	stream->wants_more = false;
}

void
efa_rx_send_credit(struct efa_rxq *rxq)
{
	struct efa_rx_stream **link = &rxq->due;

	efa_sq_begin();
	while (*link != NULL) {
		struct efa_rx_stream *stream = *link;

		efa_rx_review(rxq, stream);
		if (stream->credit_unsent && !stream->credit_in_flight && !rxq->has_failed &&
		    EFA_LOAD(&stream->state) == EFA_GRANT_LIVE) {
			/* It stays due until a completion makes room. Meanwhile its sender may ask.
			 */
			if (rxq->nb_credits_in_flight == rxq->max_credits_in_flight) {
				link = &stream->next_due;
				continue;
			}
			efa_sq_push(&rxq->qp, stream->credit_ctrl, stream->credit_imm_ah,
				    stream->credit_qkey, (struct efa_sge){stream->credit},
				    (struct efa_sge){0});
			efa_stat_add(&rxq->stats->credits, 1);
			rxq->nb_credits_in_flight++;
			stream->credit_in_flight = true;
			stream->credit_unsent = false;
		}
		stream->is_due = false;
		*link = stream->next_due;
	}
	efa_sq_end(&rxq->qp);
}

/* A credit that has failed is not sent again: a sender that lacks it asks. */
void
efa_rx_credit_completed(struct efa_rxq *rxq, uint32_t ctrl)
{
	struct efa_rx_stream *stream = efa_rx_stream_of(rxq, ctrl);

	efa_stat_add(&rxq->stats->credit_errors, (ctrl & EFA_CQE_STATUS_MASK) != 0);
	rxq->nb_credits_in_flight--;
	stream->credit_in_flight = false;
	if (stream->credit_unsent)
		efa_rx_make_due(rxq, stream);
}

void
efa_rx_release_credit(struct efa_rxq *rxq, struct efa_rx_stream *stream, uint32_t kept)
{
	if ((int64_t)kept + 1 >= (int32_t)(stream->limit - stream->taken))
		return;
	stream->limit = stream->taken + 1 + kept;
	stream->window = (uint16_t)kept;
	efa_rx_make_due(rxq, stream);
}
