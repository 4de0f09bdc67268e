/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The Rx slow path: errors, chains, raw peers, filters, timeouts and an empty pool. */

#include "common/efa_log.h"
#include "common/efa_time.h"
#include "efa_rx.h"
#include "hw/efa_ring.h"
#include "l2/efa_frame.h"

/* One pause of the application counts for at most this part of the timeout. */
#define MAX_AGE_FRACTION 8
/* A send may complete this many frames before its frame shows in our ring. */
#define LATE_FRAMES 64
/* How long held frames may keep the whole ring before a frame that may yet come is given up. */
#define MAX_CRAMPED_MS 10

struct rte_mbuf *
efa_rx_take_buffers(struct efa_rxq *rxq, uint16_t id, uint16_t length)
{
	struct rte_mbuf **buffers = &rxq->buffers[(size_t)id * rxq->nb_segs];
	struct rte_mbuf *pkt = buffers[0];
	struct rte_mbuf *last = pkt;

	rxq->empty_ids[rxq->nb_empty++] = id;
	efa_rx_mbuf_init(pkt, rxq->mbuf_initializer, RTE_MIN(length, rxq->buffer_size));
	while (unlikely(pkt->pkt_len < length) && pkt->nb_segs < rxq->nb_segs) {
		uint16_t rest = (uint16_t)(length - pkt->pkt_len);

		last->next = buffers[pkt->nb_segs];
		buffers[pkt->nb_segs++] = NULL;
		last = last->next;
		efa_rx_mbuf_init(last, rxq->mbuf_initializer, RTE_MIN(rest, rxq->buffer_size));
		pkt->pkt_len += last->data_len;
	}
	return pkt;
}

static bool
efa_rx_is_from(const struct efa_rxq *rxq, const struct efa_cqe *cqe,
	       const struct efa_raw_source *source)
{
	if (cqe->src_qpn != source->qpn)
		return false;
	if (cqe->ah != EFA_AH_UNKNOWN)
		return cqe->ah == source->ah_number;
	/* The device may not know a sender at first, though we hold its handle. */
	return !rxq->qp.hw->attr.cq_src_gid || memcmp(cqe->src_gid, source->gid, EFA_GID_SIZE) == 0;
}

/* Returns the counter of the reason to drop the frame; NULL if it was taken. */
static uint64_t *
efa_rx_take_raw(struct efa_rxq *rxq, const struct efa_cqe *cqe, struct rte_mbuf *pkt)
{
	for (unsigned int i = 0; i < rxq->nb_raw_sources; i++) {
		if (!efa_rx_is_from(rxq, cqe, &rxq->raw_sources[i]))
			continue;
		/* Ports check these before they send. */
		if (pkt->pkt_len < RTE_ETHER_HDR_LEN ||
		    !efa_frame_fits(pkt, EFA_LOAD(&rxq->filter->max_frame), UINT16_MAX))
			return &rxq->stats->drop_bad_length;
		efa_reorder_push_raw(&rxq->order, pkt, rxq->raw_sources[i].peer_id);
		return NULL;
	}
	return &rxq->stats->drop_unknown_sender;
}

/* Take a completion that is no stream's frame. Returns whether the device failed the request. */
static __rte_noinline bool
efa_rx_take_other(struct efa_rxq *rxq, const struct efa_cqe *cqe)
{
	enum efa_status status = efa_cqe_status(cqe->ctrl);
	bool has_frame = status == EFA_STATUS_OK && !efa_cqe_is_write(cqe->ctrl);
	struct rte_mbuf *buffer =
		has_frame && cqe->length > rxq->buffer_size && rxq->nb_segs == 1 ?
			efa_rx_take_long(rxq, cqe) :
			efa_rx_take_buffers(rxq, (uint16_t)cqe->ctrl, has_frame ? cqe->length : 0);
	uint64_t *counter = &rxq->stats->drop_unknown_sender;

	if (has_frame)
		counter = efa_rx_take_raw(rxq, cqe, buffer);
	else if (status != EFA_STATUS_OK)
		counter = &rxq->stats->failed[status];
	if (counter == NULL)
		return false;
	EFA_RX_LOG("queue pair %u: dropped completion %#x", rxq->qp.qpn, cqe->ctrl);
	efa_rx_drop_message(&rxq->order, buffer);
	/* A flush returns a buffer that no frame had reached. */
	if (status == EFA_STATUS_FLUSHED)
		rxq->failed = true;
	efa_stat_add(counter, 1);
	return status != EFA_STATUS_OK;
}

void
efa_rx_slow(struct efa_rxq *rxq, const struct efa_cqe *cqes, uint32_t count)
{
	uint32_t failures = 0;

	for (const struct efa_cqe *cqe = cqes; cqe != cqes + count; cqe++) {
		if (unlikely(!efa_rx_is_of_stream(cqe->ctrl)))
			failures += efa_rx_take_other(rxq, cqe);
		else if (efa_rx_needs_unpacking(rxq, cqe))
			efa_rx_take_message(rxq, cqe);
		else
			efa_reorder_push(&rxq->order,
					 efa_rx_take_buffers(rxq, (uint16_t)cqe->ctrl, cqe->length),
					 cqe->imm);
	}
	efa_stat_add(&rxq->stats->messages, count - failures);
	if (rxq->software_counter != NULL)
		efa_counter_add(rxq->software_counter, count - failures, failures);
	rxq->work_pending = true;
}

/* A request's first buffer is always missing, and the others if a frame has used them. */
static bool
efa_rx_fill_request(struct efa_rxq *rxq, struct rte_mbuf **buffers)
{
	for (unsigned int i = rxq->nb_segs; i-- > 0;) {
		if (i == 0 || buffers[i] == NULL)
			buffers[i] = rte_mbuf_raw_alloc(rxq->pool);
		if (buffers[i] == NULL)
			return false;
	}
	return true;
}

static void
efa_rx_post_request(struct efa_rxq *rxq, uint16_t id, struct rte_mbuf *const *buffers)
{
	for (unsigned int i = 0; i < rxq->nb_segs; i++) {
		uintptr_t addr = (uintptr_t)buffers[i]->buf_addr + RTE_PKTMBUF_HEADROOM;
		uint64_t position =
			(i == 0 ? EFA_RX_DESC_FIRST : 0) |
			(i + 1 == rxq->nb_segs && rxq->room.base == NULL ? EFA_RX_DESC_LAST : 0);

		/* The whole pool was registered at set-up. */
		if (!efa_mr_range_holds(&rxq->last_mr, addr, rxq->buffer_size))
			efa_mr_cache_find(&rxq->qp.hw->mrs, addr, rxq->buffer_size, &rxq->last_mr);
		/* As in libefa, only the first descriptor has the request's id. */
		efa_rq_push(&rxq->qp.rq, addr,
			    efa_rx_desc_control(i == 0 ? id : 0, rxq->buffer_size,
						rxq->last_mr.lkey, position));
	}
	if (rxq->room.base != NULL)
		efa_rq_push(&rxq->qp.rq, efa_rx_room_desc(rxq, id).addr,
			    efa_rx_room_desc(rxq, id).control);
}

void
efa_rx_refill_slow(struct efa_rxq *rxq, uint32_t nb_left)
{
	for (; rxq->nb_empty != nb_left; rxq->nb_empty--) {
		uint16_t id = rxq->empty_ids[rxq->nb_empty - 1];
		struct rte_mbuf **buffers = &rxq->buffers[(size_t)id * rxq->nb_segs];

		if (!efa_rx_fill_request(rxq, buffers)) {
			efa_stat_add(&rxq->stats->nombuf, 1);
			return;
		}
		efa_rx_post_request(rxq, id, buffers);
	}
}

/* What this lcore could get. rte_mempool_avail_count() would walk every lcore's cache. */
static uint32_t
efa_rx_pool_count(const struct efa_rxq *rxq)
{
	const struct rte_mempool_cache *cache =
		rte_mempool_default_cache(rxq->pool, rte_lcore_id());

	return rte_mempool_get_ops(rxq->pool->ops_index)->get_count(rxq->pool) +
	       (cache != NULL ? cache->len : 0);
}

uint32_t
efa_rx_nb_withheld(const struct efa_rxq *rxq)
{
	uint32_t count = efa_rx_pool_count(rxq);
	uint32_t spare = count > rxq->pool_floor ? (count - rxq->pool_floor) / rxq->nb_segs : 0;

	return spare >= rxq->nb_empty ?
		       0 :
		       RTE_MIN(rxq->nb_empty - spare, rxq->order.nb_held + rxq->order.nb_ready);
}

static bool
efa_rx_has_no_buffer(const struct efa_rxq *rxq)
{
	return rxq->nb_empty + rxq->nb_lent == rxq->depth && (rxq->starved || rxq->nb_empty == 0);
}

static bool
efa_rx_is_all_held(const struct efa_rxq *rxq)
{
	return rxq->order.nb_held + rxq->order.nb_halves >= rxq->depth;
}

/* Only time in which the ring is read counts against a missing frame: behind a slow reader it is no
 * loss. */
static bool
efa_rx_age_gaps(struct efa_rxq *rxq)
{
	uint32_t now_ms = efa_lcore_ms();
	uint32_t elapsed_ms = RTE_MIN(now_ms - rxq->aged_ms, rxq->timeout_ms / MAX_AGE_FRACTION);
	/* If held frames have the whole ring, it is not the application that keeps the buffers. */
	bool no_buffer = efa_rx_has_no_buffer(rxq) && !efa_rx_is_all_held(rxq);

	if (elapsed_ms == 0)
		return false;
	rxq->aged_ms = now_ms;
	efa_reorder_age(&rxq->order, elapsed_ms, rxq->timeout_ms, no_buffer);
	return true;
}

void
efa_rx_take_losses(struct efa_rxq *rxq)
{
	struct efa_loss loss;

	while (efa_loss_ring_get(&rxq->losses, &loss))
		efa_reorder_add_loss(&rxq->order, &loss);
	efa_reorder_skip_losses(&rxq->order);
}

static void
efa_rx_service_streams(struct efa_rxq *rxq)
{
	const struct efa_cq *cq = &rxq->qp.cq;
	bool acted = rxq->has_update;

	/* A ring that never runs dry has still turned over after this many. */
	efa_cq_refresh(&rxq->qp);
	if (efa_cq_has_entry(cq) && cq->consumed - rxq->settled_at < 2u * rxq->depth)
		return;
	if (rxq->has_update && EFA_EXCHANGE(&rxq->revoked, false))
		efa_reorder_close_revoked(&rxq->order);
	if (rxq->has_update || rxq->order.nb_losses != 0)
		efa_rx_take_losses(rxq);
	rxq->has_update = false;
	if (rxq->order.nb_held != 0 || rxq->order.nb_halves != 0)
		acted |= efa_rx_age_gaps(rxq);
	if (acted)
		rxq->settled_at = cq->consumed;
}

/* Held frames leave the ring short of buffers, for other streams and for what they wait for. */
static void
efa_rx_make_room(struct efa_rxq *rxq)
{
	uint32_t now_ms = efa_lcore_ms();

	/* A sender goes beyond its window only once the missing frame has failed. */
	if (efa_reorder_force(&rxq->order, EFA_LOAD(&rxq->max_tx_window) + LATE_FRAMES))
		return;
	/* The application has the buffers, and gives them back in its own time. */
	if (!efa_rx_has_no_buffer(rxq) || !efa_rx_is_all_held(rxq) || efa_rx_pool_count(rxq) == 0) {
		rxq->cramped = false;
		return;
	}
	if (!rxq->cramped)
		rxq->cramped_ms = now_ms;
	rxq->cramped = true;
	if (now_ms - rxq->cramped_ms >= MAX_CRAMPED_MS)
		efa_reorder_force(&rxq->order, 0);
}

void
efa_rx_service(struct efa_rxq *rxq)
{
	const struct efa_reorder *order = &rxq->order;

	if (EFA_LOAD(&rxq->update_pending) != 0 && EFA_EXCHANGE(&rxq->update_pending, 0) != 0) {
		if (!rxq->has_update)
			rxq->settled_at = rxq->qp.cq.consumed;
		rxq->has_update = true;
	}
	/* Messages that keep their requests may leave too few empty ones to reach the threshold. */
	if (rxq->starved || (rxq->nb_lent >= rxq->depth / 4u && rxq->nb_empty != 0))
		efa_rx_refill(rxq);
	if (rxq->has_update || order->nb_held != 0 || order->nb_halves != 0 ||
	    order->nb_losses != 0)
		efa_rx_service_streams(rxq);
	if ((rxq->starved || rxq->nb_lent >= rxq->depth / 2u) && order->nb_ready == 0 &&
	    order->nb_held != 0)
		efa_rx_make_room(rxq);
	else
		rxq->cramped = false;
	rxq->work_pending = efa_rxq_has_backlog(rxq) || order->nb_losses != 0;
}

uint32_t
efa_rx_filter(struct efa_rxq *rxq, struct rte_mbuf **rx_pkts, uint32_t nb_pkts)
{
	uint32_t kept = 0;

	for (uint32_t i = 0; i < nb_pkts; i++) {
		struct rte_mbuf *pkt = rx_pkts[i];

		if (efa_filter_passes(rxq->filter, pkt)) {
			rx_pkts[kept++] = pkt;
			continue;
		}
		efa_stat_add(&rxq->stats->drop_filtered, 1);
		rxq->bytes -= pkt->pkt_len;
		rte_pktmbuf_free(pkt);
	}
	return kept;
}
