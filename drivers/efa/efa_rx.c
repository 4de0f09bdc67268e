/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * The way of an ordinary frame, from its completion to the application, and of a fresh buffer to
 * the ring. Ordinary means one segment, and the next of its stream. Frames out of turn are sorted,
 * and any other completion goes through efa_rx_general(); both may come back on the ready list.
 */

#include "efa_rx.h"
#include "hw/efa_ring.h"

#define REFILL_BATCH 64
#define SORT_BATCH 64
#define CQE_USUAL EFA_CQE_HAS_IMM

/* For a pool under one key, and one buffer to a request. */
static __rte_always_inline void
refill_in_bulk(struct efa_rxq *rxq)
{
	const uint64_t control =
		efa_rx_desc_control(0, rxq->buffer_size, rxq->pool_memory.lkey, EFA_RX_DESC_ONLY);
	struct rte_mbuf **buffers = rxq->buffers;
	struct efa_rq *rq = &rxq->qp.rq;

	do {
		uint32_t index = rq->produced & rq->mask;
		uint32_t count = RTE_MIN(rxq->nb_empty, rq->mask + 1 - index);
		struct efa_rx_desc *descs = &rq->ring[index];
		struct rte_mbuf *fresh[REFILL_BATCH];
		const uint16_t *ids;

		count = RTE_MIN(count, (uint32_t)REFILL_BATCH);
		if (unlikely(rte_mempool_get_bulk(rxq->pool, (void **)fresh, count) != 0))
			return;
		rxq->nb_empty -= count;
		rq->produced += count;
		ids = rxq->empty_ids + rxq->nb_empty;
#pragma GCC unroll 4
		for (size_t i = 0; i < count; i++) {
			size_t id = ids[i];

			buffers[id] = fresh[i];
			descs[i].addr = (uintptr_t)fresh[i]->buf_addr + RTE_PKTMBUF_HEADROOM;
			descs[i].control = control | id;
		}
	} while (rxq->nb_empty != 0);
}

__rte_noinline void
efa_rx_refill(struct efa_rxq *rxq)
{
	uint32_t produced = rxq->qp.rq.produced;

	/* A queue pair that has failed would flush each buffer straight back. */
	if (unlikely(rxq->failed))
		return;
	if (likely(rxq->nb_segs == 1 && rxq->pool_memory.end != 0))
		refill_in_bulk(rxq);
	if (unlikely(rxq->nb_empty != 0))
		efa_rx_refill_general(rxq);
	if (likely(produced != rxq->qp.rq.produced))
		efa_rq_ring_doorbell(&rxq->qp);
	rxq->starved = rxq->nb_empty != 0;
	rxq->restless |= rxq->starved;
}

/* The device has just written it, so it is in no cache of ours, and the application is next. */
static __rte_always_inline void
prefetch_header(const struct rte_mbuf *frame)
{
	__builtin_prefetch(RTE_PTR_ADD(frame->buf_addr, RTE_PKTMBUF_HEADROOM));
}

/* Pass frames on for as long as they are ordinary. Returns how many. */
static __rte_always_inline uint32_t
take_ordinary(struct efa_rxq *rxq, const struct efa_cqe *cqes, struct rte_mbuf **frames,
	      uint32_t count)
{
	struct efa_rx_order *order = &rxq->order;
	uint16_t *empty_ids = rxq->empty_ids + rxq->nb_empty;
	const struct efa_mbuf_start start = rxq->mbuf_start;
	struct rte_mbuf *const *buffers = rxq->buffers;
	uint64_t bytes = 0;
	size_t i;

	for (i = 0; i < count; i++) {
		uint32_t imm = cqes[i].imm;
		size_t stream = imm & EFA_STREAM_ID_MASK;
		size_t id = (uint16_t)cqes[i].head;
		uint16_t length = cqes[i].length;
		struct rte_mbuf *frame;

		if (unlikely(imm != order->cursors[stream].expected))
			break;
		order->cursors[stream].expected = imm + EFA_SEQ_ONE;
		efa_stat_add(&order->peer_frames[order->cursors[stream].peer_id], 1);
		/* The device may use buffers in any order, so the request id says which. */
		frame = buffers[id];
		empty_ids[i] = (uint16_t)id;
		efa_rx_mbuf_init(frame, start, length);
		prefetch_header(frame);
		frames[i] = frame;
		bytes += length;
	}
	rxq->nb_empty += (uint32_t)i;
	rxq->bytes += bytes;
	return (uint32_t)i;
}

/* The same for frames that are ordinary but for their order. Up to max come out. */
static __rte_noinline uint32_t
take_unsorted(struct efa_rxq *rxq, const struct efa_cqe *cqes, size_t count,
	      struct rte_mbuf **frames, uint32_t max)
{
	uint16_t *empty_ids = rxq->empty_ids + rxq->nb_empty;
	const struct efa_mbuf_start start = rxq->mbuf_start;
	struct rte_mbuf *const *buffers = rxq->buffers;
	struct rte_mbuf *arrived[SORT_BATCH];
	uint64_t bytes = 0;
	uint32_t taken;

	for (size_t i = 0; i < count; i++) {
		size_t id = (uint16_t)cqes[i].head;
		struct rte_mbuf *frame = buffers[id];

		empty_ids[i] = (uint16_t)id;
		efa_rx_mbuf_init(frame, start, cqes[i].length);
		prefetch_header(frame);
		efa_rx_set_imm(frame, cqes[i].imm);
		arrived[i] = frame;
	}
	rxq->nb_empty += (uint32_t)count;
	taken = efa_rx_order_sort(&rxq->order, arrived, (uint32_t)count, frames, max);
	for (size_t i = 0; i < taken; i++)
		bytes += frames[i]->pkt_len;
	rxq->bytes += bytes;
	rxq->restless |= efa_rxq_has_backlog(rxq);
	return taken;
}

static __rte_noinline uint32_t
take_ready(struct efa_rxq *rxq, struct rte_mbuf **frames, uint32_t max)
{
	uint32_t count = RTE_MIN(max, rxq->order.nb_ready);
	uint64_t bytes = 0;

	for (uint32_t i = 0; i < count; i++) {
		frames[i] = efa_rx_order_pop(&rxq->order);
		bytes += frames[i]->pkt_len;
	}
	rxq->bytes += bytes;
	return count;
}

/* Work through one run of completions. Returns how many frames it gave. */
static __rte_always_inline uint32_t
take_run(struct efa_rxq *rxq, struct rte_mbuf **frames, uint32_t max)
{
	const struct efa_cqe *cqes = rxq->qp.cq.next;
	uint32_t any, taken = 0;
	uint32_t count =
		efa_cq_scan(&rxq->qp.cq, RTE_MIN(max, (uint32_t)SORT_BATCH), CQE_USUAL, &any);

	if (likely((any & EFA_RX_KIND_BITS) == 0 && !rxq->careful)) {
		taken = take_ordinary(rxq, cqes, frames, count);
		if (unlikely(taken != count))
			taken += take_unsorted(rxq, cqes + taken, count - taken, frames + taken,
					       max - taken);
		if (rxq->software_counter != NULL)
			efa_counter_add(rxq->software_counter, count, 0);
	} else {
		efa_rx_general(rxq, cqes, count);
	}
	if (unlikely(rxq->order.nb_ready != 0))
		taken += take_ready(rxq, frames + taken, max - taken);
	efa_cq_consume(&rxq->qp.cq, count);
	return taken;
}

static __rte_noinline uint16_t
receive(struct efa_rxq *rxq, struct rte_mbuf **frames, uint32_t max)
{
	struct efa_rx_stats *stats;
	uint32_t taken = 0;

	if (unlikely(rxq->restless)) {
		efa_cq_refresh(&rxq->qp);
		if (rxq->order.nb_ready != 0)
			taken = take_ready(rxq, frames, max);
	}
	/* No buffer is posted in this loop, so it ends however fast frames come and are held. */
	while (taken < max && efa_cq_has_entry(&rxq->qp.cq))
		taken += take_run(rxq, frames + taken, max - taken);
	if (rxq->nb_empty >= rxq->refill_level)
		efa_rx_refill(rxq);
	if (unlikely((rxq->restless | EFA_LOAD(&rxq->poked)) != 0)) {
		efa_rx_tend(rxq);
		if (rxq->order.nb_ready != 0)
			taken += take_ready(rxq, frames + taken, max - taken);
	}
	if (unlikely(!EFA_LOAD(&rxq->filter->promiscuous) || rxq->wants_hash))
		taken = efa_rx_inspect(rxq, frames, taken);
	stats = rxq->stats;
	efa_stat_add(&stats->packets, taken);
	EFA_STORE(&stats->bytes, rxq->bytes);
	return (uint16_t)taken;
}

uint16_t
efa_rx_burst(void *queue, struct rte_mbuf **frames, uint16_t count)
{
	struct efa_rxq *rxq = queue;

	if (!efa_cq_has_entry(&rxq->qp.cq) && likely((rxq->restless | EFA_LOAD(&rxq->poked)) == 0))
		return 0;
	return receive(rxq, frames, count);
}
