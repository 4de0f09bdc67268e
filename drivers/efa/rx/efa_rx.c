/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * The Rx fast path: a frame's way from its completion to the application, and a fresh buffer's way
 * to the ring. It takes a frame of one segment that is the next of its stream. Frames out of turn
 * are sorted, packs go through efa_rx_take_message(), and other completions through efa_rx_slow();
 * all may come back on the ready list.
 */

#include "efa_rx.h"
#include "hw/efa_ring.h"
#include "l2/efa_frame.h"

#define REFILL_BATCH 64
#define SORT_BATCH 64
#define CQE_FAST_PATH EFA_CQE_HAS_IMM

/* For a pool under one key, and one mbuf to a request. */
static __rte_always_inline void
efa_rx_refill_in_bulk(struct efa_rxq *rxq, uint32_t nb_left, bool with_room)
{
	const uint64_t control =
		efa_rx_desc_control(0, rxq->buffer_size, rxq->pool_mr.lkey,
				    with_room ? EFA_RX_DESC_FIRST : EFA_RX_DESC_ONLY);
	const uint32_t stride = 1 + with_room;
	const struct efa_rx_desc room = efa_rx_room_desc(rxq, 0);
	const size_t room_stride = RTE_CACHE_LINE_ROUNDUP((size_t)rxq->room_per_request);
	struct rte_mbuf **buffers = rxq->buffers;
	struct efa_rq *rq = &rxq->qp.rq;

	do {
		uint32_t index = rq->produced & rq->mask;
		uint32_t count = RTE_MIN(rxq->nb_empty - nb_left, (rq->mask + 1 - index) / stride);
		struct efa_rx_desc *descs = &rq->ring[index];
		struct rte_mbuf *fresh[REFILL_BATCH];
		const uint16_t *ids;

		count = RTE_MIN(count, (uint32_t)REFILL_BATCH);
		if (unlikely(rte_mempool_get_bulk(rxq->pool, (void **)fresh, count) != 0))
			return;
		rxq->nb_empty -= count;
		rq->produced += count * stride;
		ids = rxq->empty_ids + rxq->nb_empty;
#pragma GCC unroll 4
		for (size_t i = 0; i < count; i++, descs += stride) {
			size_t id = ids[i];

			buffers[id] = fresh[i];
			descs[0].addr = (uintptr_t)fresh[i]->buf_addr + RTE_PKTMBUF_HEADROOM;
			descs[0].control = control | id;
			if (with_room)
				descs[1] = (struct efa_rx_desc){room.addr + id * room_stride,
								room.control};
		}
	} while (rxq->nb_empty != nb_left);
}

__rte_noinline void
efa_rx_refill(struct efa_rxq *rxq)
{
	uint32_t produced = rxq->qp.rq.produced;
	uint32_t nb_left = 0;

	/* A queue pair that has failed would flush each buffer straight back. */
	if (unlikely(rxq->failed))
		return;
	if (unlikely((rxq->order.nb_held | rxq->order.nb_ready) != 0))
		nb_left = efa_rx_nb_withheld(rxq);
	if (likely(rxq->nb_segs == 1 && rxq->pool_mr.end != 0 && rxq->nb_empty != nb_left)) {
		if (rxq->room.base != NULL)
			efa_rx_refill_in_bulk(rxq, nb_left, true);
		else
			efa_rx_refill_in_bulk(rxq, nb_left, false);
	}
	if (unlikely(rxq->nb_empty != nb_left))
		efa_rx_refill_slow(rxq, nb_left);
	if (likely(produced != rxq->qp.rq.produced))
		efa_rq_ring_doorbell(&rxq->qp);
	rxq->starved = rxq->nb_empty != 0;
	rxq->work_pending |= rxq->starved;
}

/* The device has just written it, so it is in no cache of ours, and the application is next. */
static __rte_always_inline void
efa_rx_prefetch_header(const struct rte_mbuf *pkt)
{
	__builtin_prefetch(RTE_PTR_ADD(pkt->buf_addr, RTE_PKTMBUF_HEADROOM));
}

static __rte_always_inline uint32_t
efa_rx_peer_of(const struct efa_reorder *order, const struct efa_cqe *cqe)
{
	return order->cursors[cqe->imm & EFA_STREAM_ID_MASK].peer_id;
}

/*
 * Pass frames on for as long as each is the next of its stream; with one_stream, of the first's.
 * Returns how many.
 */
static __rte_always_inline uint32_t
efa_rx_take_in_order(struct efa_rxq *rxq, const struct efa_cqe *cqes, struct rte_mbuf **rx_pkts,
		     uint32_t count, bool one_stream)
{
	struct efa_reorder *order = &rxq->order;
	struct efa_rx_cursor *cursor = &order->cursors[cqes[0].imm & EFA_STREAM_ID_MASK];
	uint16_t *empty_ids = rxq->empty_ids + rxq->nb_empty;
	const struct efa_mbuf_initializer start = rxq->mbuf_initializer;
	struct rte_mbuf *const *buffers = rxq->buffers;
	const uint32_t buffer_size = rxq->buffer_size;
	uint32_t expected = cursor->expected;
	uint64_t bytes = 0;
	size_t i;

#pragma GCC unroll 4
	for (i = 0; i < count; i++) {
		size_t id = (uint16_t)cqes[i].ctrl;
		uint32_t length = cqes[i].length;
		struct rte_mbuf *pkt;

		if (!one_stream) {
			cursor = &order->cursors[cqes[i].imm & EFA_STREAM_ID_MASK];
			expected = cursor->expected;
		}
		if (unlikely(cqes[i].imm != expected) || unlikely(length > buffer_size))
			break;
		expected += EFA_SEQ_ONE;
		if (!one_stream) {
			cursor->expected = expected;
			efa_stat_add(&order->peer_frames[cursor->peer_id], 1);
		}
		/* The device may use buffers in any order, so the request id says which. */
		pkt = buffers[id];
		empty_ids[i] = (uint16_t)id;
		efa_rx_mbuf_init(pkt, start, (uint16_t)length);
		efa_rx_prefetch_header(pkt);
		rx_pkts[i] = pkt;
		bytes += length;
	}
	if (one_stream) {
		cursor->expected = expected;
		efa_stat_add(&order->peer_frames[cursor->peer_id], i);
	}
	rxq->nb_empty += (uint32_t)i;
	RTE_ASSERT(rxq->nb_empty <= rxq->depth);
	rxq->bytes += bytes;
	return (uint32_t)i;
}

/* The loops are functions of their own, so that each has all the registers. */
static __rte_noinline uint32_t
efa_rx_take_of_one_stream(struct efa_rxq *rxq, const struct efa_cqe *cqes,
			  struct rte_mbuf **rx_pkts, uint32_t count)
{
	count = efa_rx_take_in_order(rxq, cqes, rx_pkts, count, true);
	efa_reorder_learn(&rxq->order, efa_rx_peer_of(&rxq->order, cqes), rx_pkts, count);
	return count;
}

static __rte_noinline uint32_t
efa_rx_take_of_any_stream(struct efa_rxq *rxq, const struct efa_cqe *cqes,
			  struct rte_mbuf **rx_pkts, uint32_t count)
{
	count = efa_rx_take_in_order(rxq, cqes, rx_pkts, count, false);
	if (EFA_LOAD(&rxq->order.learnt) != NULL)
		for (size_t i = 0; i < count; i++)
			efa_reorder_learn(&rxq->order, efa_rx_peer_of(&rxq->order, &cqes[i]),
					  &rx_pkts[i], 1);
	return count;
}

/* Take frames of one segment in any order. Up to max come out, sorted. */
static __rte_noinline uint32_t
efa_rx_take_unsorted(struct efa_rxq *rxq, const struct efa_cqe *cqes, size_t count,
		     struct rte_mbuf **rx_pkts, uint32_t max)
{
	uint16_t *empty_ids = rxq->empty_ids + rxq->nb_empty;
	const struct efa_mbuf_initializer start = rxq->mbuf_initializer;
	struct rte_mbuf *const *buffers = rxq->buffers;
	struct rte_mbuf *arrived[SORT_BATCH];
	uint64_t bytes = 0;
	uint32_t taken;

	for (size_t i = 0; i < count; i++) {
		size_t id = (uint16_t)cqes[i].ctrl;
		struct rte_mbuf *pkt = buffers[id];

		empty_ids[i] = (uint16_t)id;
		efa_rx_mbuf_init(pkt, start, cqes[i].length);
		efa_rx_prefetch_header(pkt);
		efa_rx_set_imm(pkt, cqes[i].imm);
		arrived[i] = pkt;
	}
	rxq->nb_empty += (uint32_t)count;
	taken = efa_reorder_sort(&rxq->order, arrived, (uint32_t)count, rx_pkts, max);
	for (size_t i = 0; i < taken; i++) {
		bytes += rx_pkts[i]->pkt_len;
		efa_rx_set_imm(rx_pkts[i], 0);
	}
	rxq->bytes += bytes;
	rxq->work_pending |= efa_rxq_has_backlog(rxq);
	return taken;
}

/* How many completions in a row are a frame in one mbuf. */
static __rte_always_inline uint32_t
efa_rx_count_frames(const struct efa_rxq *rxq, const struct efa_cqe *cqes, uint32_t count)
{
	uint32_t i = 0;

	while (i < count && !efa_rx_needs_unpacking(rxq, &cqes[i]))
		i++;
	return i;
}

/* Work through one run of completions. Returns how many frames it gave. */
static __rte_always_inline uint32_t
efa_rx_take_run(struct efa_rxq *rxq, struct rte_mbuf **rx_pkts, uint32_t max)
{
	const struct efa_cqe *cqes = rxq->qp.cq.next;
	uint32_t any, taken = 0;
	uint32_t count =
		efa_cq_scan(&rxq->qp.cq, RTE_MIN(max, (uint32_t)SORT_BATCH), CQE_FAST_PATH, &any);

	if (likely((any & EFA_RX_KIND_BITS) == 0 && !rxq->force_slow_path)) {
		if (!efa_rx_has_header(rxq, cqes[0].imm))
			taken = cqes[count - 1].imm - cqes[0].imm == (count - 1) * EFA_SEQ_ONE ?
					efa_rx_take_of_one_stream(rxq, cqes, rx_pkts, count) :
					efa_rx_take_of_any_stream(rxq, cqes, rx_pkts, count);
		if (taken != count && efa_rx_needs_unpacking(rxq, cqes + taken)) {
			/* It may fill the burst, so the completions after it stay in the ring. */
			efa_rx_take_message(rxq, cqes + taken);
			count = taken + 1;
		} else if (unlikely(taken != count)) {
			count = taken + efa_rx_count_frames(rxq, cqes + taken, count - taken);
			taken += efa_rx_take_unsorted(rxq, cqes + taken, count - taken,
						      rx_pkts + taken, max - taken);
		}
		efa_stat_add(&rxq->stats->messages, count);
		if (rxq->software_counter != NULL)
			efa_counter_add(rxq->software_counter, count, 0);
	} else {
		efa_rx_slow(rxq, cqes, count);
	}
	efa_cq_consume(&rxq->qp.cq, count);
	if (rxq->order.nb_ready != 0)
		taken += efa_rx_take_ready(rxq, rx_pkts + taken, max - taken);
	return taken;
}

static __rte_always_inline uint16_t
efa_rx_count_burst(struct efa_rxq *rxq, uint32_t nb_rx)
{
	struct efa_rx_stats *stats = rxq->stats;

	efa_stat_add(&stats->packets, nb_rx);
	EFA_STORE(&stats->bytes, rxq->bytes);
	return (uint16_t)nb_rx;
}

static __rte_noinline uint16_t
efa_rx_receive_many(struct efa_rxq *rxq, struct rte_mbuf **rx_pkts, uint16_t nb_pkts)
{
	uint32_t nb_rx = 0;

	if (unlikely(rxq->order.nb_ready != 0))
		nb_rx = efa_rx_take_ready(rxq, rx_pkts, nb_pkts);
	/* No buffer is posted in this loop, so it ends however fast frames come and are held. */
	while (nb_rx < nb_pkts && efa_cq_has_entry(&rxq->qp.cq) && likely(rxq->order.nb_ready == 0))
		nb_rx += efa_rx_take_run(rxq, rx_pkts + nb_rx, nb_pkts - nb_rx);
	if (rxq->nb_empty >= rxq->rx_free_thresh)
		efa_rx_refill(rxq);
	if (unlikely((rxq->work_pending | EFA_LOAD(&rxq->update_pending)) != 0)) {
		efa_rx_service(rxq);
		if (rxq->order.nb_ready != 0)
			nb_rx += efa_rx_take_ready(rxq, rx_pkts + nb_rx, nb_pkts - nb_rx);
	}
	if (unlikely(!efa_filter_is_open(rxq->filter)))
		nb_rx = efa_rx_filter(rxq, rx_pkts, nb_rx);
	return efa_rx_count_burst(rxq, nb_rx);
}

/* A lone frame's calls are all at the tail, so that its usual way saves no registers for them. */
static __rte_noinline uint16_t
efa_rx_refill_after(struct efa_rxq *rxq, uint16_t nb_rx)
{
	efa_rx_refill(rxq);
	return nb_rx;
}

static __rte_always_inline uint16_t
efa_rx_end_lone(struct efa_rxq *rxq, uint32_t nb_rx)
{
	efa_cq_consume(&rxq->qp.cq, 1);
	efa_stat_add(&rxq->stats->messages, 1);
	if (rxq->software_counter != NULL)
		efa_counter_add(rxq->software_counter, 1, 0);
	efa_rx_count_burst(rxq, nb_rx);
	if (unlikely(rxq->nb_empty >= rxq->rx_free_thresh))
		return efa_rx_refill_after(rxq, (uint16_t)nb_rx);
	return (uint16_t)nb_rx;
}

static __rte_noinline uint16_t
efa_rx_end_lone_learning(struct efa_rxq *rxq, struct rte_mbuf **rx_pkts)
{
	efa_reorder_learn(&rxq->order, efa_rx_peer_of(&rxq->order, rxq->qp.cq.next), rx_pkts, 1);
	return efa_rx_end_lone(rxq, 1);
}

static __rte_noinline uint16_t
efa_rx_receive_lone_other(struct efa_rxq *rxq, struct rte_mbuf **rx_pkts, uint16_t nb_pkts)
{
	if (!efa_rx_has_header(rxq, rxq->qp.cq.next->imm))
		return efa_rx_receive_many(rxq, rx_pkts, nb_pkts);
	efa_rx_take_message(rxq, rxq->qp.cq.next);
	return efa_rx_end_lone(rxq, efa_rx_take_ready(rxq, rx_pkts, nb_pkts));
}

/* A message that comes alone is usually waited for, so no run is planned for it. */
uint16_t
efa_rx_receive(struct efa_rxq *rxq, struct rte_mbuf **rx_pkts, uint16_t nb_pkts)
{
	const struct efa_cq *cq = &rxq->qp.cq;
	const struct efa_cqe *cqe = cq->next;

	if (cqe + 1 >= cq->end || (efa_cqe_peek(cqe + 1, cq->phase) & EFA_CQE_PHASE) == 0 ||
	    (efa_cqe_peek(cqe, cq->phase ^ CQE_FAST_PATH) & (EFA_CQE_PHASE | EFA_RX_KIND_BITS)) !=
		    0 ||
	    (rxq->work_pending | EFA_LOAD(&rxq->update_pending) | rxq->force_slow_path) != 0 ||
	    !efa_filter_is_open(rxq->filter) || nb_pkts == 0)
		return efa_rx_receive_many(rxq, rx_pkts, nb_pkts);
	/* Barrier C, as in efa_cq_scan(). */
	rte_rmb();
	if (efa_rx_take_in_order(rxq, cqe, rx_pkts, 1, false) == 0)
		return efa_rx_receive_lone_other(rxq, rx_pkts, nb_pkts);
	if (EFA_LOAD(&rxq->order.learnt) != NULL)
		return efa_rx_end_lone_learning(rxq, rx_pkts);
	return efa_rx_end_lone(rxq, 1);
}

uint16_t
efa_rx_burst(void *queue, struct rte_mbuf **rx_pkts, uint16_t nb_pkts)
{
	struct efa_rxq *rxq = queue;

	if (!efa_rx_has_work(rxq))
		return 0;
	if (EFA_LOAD(&rxq->offloads) != 0)
		return efa_rx_receive_offloads(rxq, rx_pkts, nb_pkts);
	return efa_rx_receive(rxq, rx_pkts, nb_pkts);
}

uint16_t
efa_rx_burst_verbs(void *queue, struct rte_mbuf **rx_pkts, uint16_t nb_pkts)
{
	struct efa_rxq *rxq = queue;

	efa_cq_refresh(&rxq->qp);
	return efa_rx_burst(rxq, rx_pkts, nb_pkts);
}
