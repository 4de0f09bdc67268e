/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Keeping the half of a split frame until its other half has had its turn. */

#include "efa_reorder.h"

/* Waiting halves are stamped with the queue's count of messages, in these units. */
#define STAMP_UNIT 256
/* In messages: well short of a round of sequence numbers. */
#define MAX_WAIT (UINT16_MAX - UINT16_MAX / 8)

static void
efa_halves_drop(struct efa_reorder *order, struct rte_mbuf *half)
{
	efa_stat_add(&order->stats->drop_orphan, 1);
	efa_rx_drop_message(order, half);
}

/* Drop the waiting halves from the first that is this old, or beyond this many. */
static void
efa_halves_expire(struct efa_reorder *order, uint32_t age_ms, uint32_t max)
{
	struct rte_mbuf *half = order->halves, *last = NULL;

	for (order->nb_halves = 0; half != NULL && order->nb_halves < max &&
				   order->clock_ms - efa_rx_held_imm(half) < age_ms;
	     order->nb_halves++) {
		last = half;
		half = efa_rx_link(half);
	}
	if (last != NULL)
		efa_rx_set_link(last, NULL);
	else
		order->halves = NULL;
	while (half != NULL) {
		struct rte_mbuf *next = efa_rx_link(half);

		efa_halves_drop(order, half);
		half = next;
	}
}

/* Take the waiting half of this kind and immediate, if there is one. */
static struct rte_mbuf *
efa_halves_take(struct efa_reorder *order, enum efa_message_kind kind, uint32_t imm)
{
	struct rte_mbuf *before = NULL;

	for (struct rte_mbuf *half = order->halves; half != NULL;
	     before = half, half = efa_rx_link(half)) {
		if (efa_rx_message_imm(half) != imm || efa_rx_message_kind(half) != kind)
			continue;
		if (before != NULL)
			efa_rx_set_link(before, efa_rx_link(half));
		else
			order->halves = efa_rx_link(half);
		order->nb_halves--;
		return half;
	}
	return NULL;
}

void
efa_halves_drop_first(struct efa_reorder *order, uint32_t imm)
{
	struct rte_mbuf *half = efa_halves_take(order, EFA_MESSAGE_FIRST_HALF, imm);

	if (half != NULL)
		efa_halves_drop(order, half);
}

struct rte_mbuf *
efa_halves_pair(struct efa_reorder *order, struct rte_mbuf *half, bool is_ordered)
{
	const bool is_first = efa_rx_message_kind(half) == EFA_MESSAGE_FIRST_HALF;
	const uint16_t stamp = (uint16_t)(order->stats->messages / STAMP_UNIT);
	struct rte_mbuf *first,
		*other = efa_halves_take(
			order, is_first ? EFA_MESSAGE_SECOND_HALF : EFA_MESSAGE_FIRST_HALF,
			efa_rx_message_imm(half) + (is_first ? EFA_SEQ_ONE : -EFA_SEQ_ONE));

	/* An unordered stream skips nothing, so its numbers may have come round since an orphan's.
	 */
	if (other != NULL && !is_ordered &&
	    (uint16_t)(stamp - other->timesync) > MAX_WAIT / STAMP_UNIT) {
		efa_halves_drop(order, other);
		other = NULL;
	}
	if (other != NULL) {
		first = is_first ? half : other;
		first->next = is_first ? other : half;
		first->nb_segs = 2;
		return first;
	}
	if (is_ordered && !is_first) {
		efa_halves_drop(order, half);
		return NULL;
	}
	/* While it waits, the field that kept its immediate has the time. */
	efa_rx_set_imm(half, order->clock_ms);
	half->timesync = stamp;
	efa_rx_set_link(half, order->halves);
	order->halves = half;
	if (++order->nb_halves > order->max_halves)
		efa_halves_expire(order, UINT32_MAX, order->max_halves);
	return NULL;
}

void
efa_halves_age(struct efa_reorder *order, uint32_t excused_ms, uint32_t timeout_ms)
{
	for (struct rte_mbuf *half = order->halves; half != NULL; half = efa_rx_link(half))
		efa_rx_set_imm(half, efa_rx_held_imm(half) + excused_ms);
	efa_halves_expire(order, timeout_ms, order->max_halves);
}
