/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Sorting a burst's frames by stream, and copying those that share one into packs. */

#include <rte_errno.h>

#include "common/efa_log.h"
#include "efa_tx.h"
#include "hw/efa_ring.h"

/* A pack's frames begin on a cache line, and its index grows backwards from there. */
#define INDEX_ROOM                                                                                 \
	RTE_CACHE_LINE_ROUNDUP(sizeof(struct efa_header) + EFA_PACK_MAX_FRAMES * sizeof(uint16_t))
#define BUFFER_SIZE (INDEX_ROOM + EFA_PACK_MAX_SIZE)
#define MIN_BUFFERS 8
#define MANY_FRACTION 32
/* How many frames are sorted at a time. */
#define SORT_BATCH EFA_PACK_MAX_FRAMES

/* So many frames that share no stream suggest that the next burst's will not either. */
#define MIN_SCATTERED 8

/* A pack that is being built. */
struct pack {
	uint16_t *lengths; /* the latest frame's */
	uint8_t *end;
	uint32_t buffer;
};

/* A message that has its number, and may yet get more frames. */
struct efa_tx_draft {
	struct efa_tx_stream *stream;
	uint64_t imm_ah;
	struct efa_sge frame; /* the first */
	struct pack pack;     /* lengths is NULL while there is only that */
	uint32_t id;
	uint32_t max_length; /* of a frame that may share it */
};

static __rte_noinline void
efa_tx_packs_open(struct efa_txq *txq)
{
	struct efa_tx_packs *packs = &txq->packs;
	uint32_t count = RTE_MIN(rte_align32pow2(txq->depth), (uint32_t)EFA_TX_PACK_BUFFERS);
	int ret;

	packs->has_tried = true;
	if (!efa_room_is_affordable(txq->qp.hw, count * BUFFER_SIZE))
		count = MIN_BUFFERS;
	while ((ret = efa_room_open(&packs->room, txq->qp.hw, count * BUFFER_SIZE, 0)) != 0 &&
	       count > MIN_BUFFERS)
		count /= 2;
	if (ret != 0) {
		EFA_LOG(NOTICE, txq->qp.hw->port_name,
			"Tx queue %u cannot pack frames: %s; raise the memlock limit (ulimit -l)",
			txq->id, rte_strerror(-ret));
		txq->max_packed_frame = 0;
		return;
	}
	packs->many = (uint8_t)(count / MANY_FRACTION);
	for (packs->nb_free = 0; packs->nb_free < count; packs->nb_free++)
		packs->free[packs->nb_free] = packs->nb_free;
}

void
efa_tx_packs_prepare(struct efa_txq *txq)
{
	if (!txq->packs.has_tried && EFA_LOAD(&txq->pack_mode) != EFA_PACK_NEVER)
		efa_tx_packs_open(txq);
	txq->packs.has_tried = true;
}

void
efa_tx_packs_close(struct efa_txq *txq, const struct efa_adapter *hw)
{
	efa_room_close(&txq->packs.room, hw);
	txq->packs = (struct efa_tx_packs){0};
}

static __rte_always_inline uint8_t *
efa_pack_frames(const struct efa_txq *txq, uint32_t buffer)
{
	return txq->packs.room.base + buffer * BUFFER_SIZE + INDEX_ROOM;
}

/* Take a buffer for streams that have up to nb_packs in flight. False if none can be spared. */
static __rte_always_inline bool
efa_pack_begin(struct efa_txq *txq, uint32_t nb_packs, struct pack *pack)
{
	if (unlikely(!efa_tx_may_pack(txq, nb_packs))) {
		if (!txq->packs.has_tried)
			efa_tx_packs_open(txq);
		if (!efa_tx_may_pack(txq, nb_packs))
			return false;
	}
	pack->buffer = txq->packs.free[--txq->packs.nb_free];
	pack->end = efa_pack_frames(txq, pack->buffer);
	pack->lengths = (void *)pack->end;
	return true;
}

static __rte_always_inline bool
efa_pack_has_room(const struct pack *pack, size_t length, size_t max_pack)
{
	return (size_t)(pack->end - (uint8_t *)pack->lengths) + length + efa_pack_index_size(1) <=
	       max_pack;
}

static __rte_always_inline void
efa_pack_add(struct pack *pack, const void *data, size_t length)
{
	*--pack->lengths = (uint16_t)length;
	efa_pack_copy(pack->end, data, length);
	pack->end += length;
}

/* Add frames for as long as they are two pieces; there is room for count. Returns how many. */
static __rte_always_inline size_t
efa_pack_add_small(struct pack *pack, struct rte_mbuf *const *tx_pkts, size_t count)
{
	uint16_t *lengths = pack->lengths;
	uint8_t *end = pack->end;
	size_t i;

#pragma GCC unroll 8
	for (i = 0; i < count; i++) {
		const struct rte_mbuf *pkt = tx_pkts[i];
		const size_t length = pkt->data_len;

		if (unlikely(pkt->nb_segs != 1) || unlikely(!efa_pack_is_two_pieces(length)))
			break;
		efa_pack_copy_ends(end, rte_pktmbuf_mtod(pkt, void *), length);
		*--lengths = (uint16_t)length;
		end += length;
	}
	pack->lengths = lengths;
	pack->end = end;
	return i;
}

static __rte_noinline size_t
efa_pack_add_small_scalar(struct pack *pack, struct rte_mbuf *const *tx_pkts, size_t count)
{
	return efa_pack_add_small(pack, tx_pkts, count);
}

static __rte_noinline EFA_AVX2 size_t
efa_pack_add_small_avx2(struct pack *pack, struct rte_mbuf *const *tx_pkts, size_t count)
{
	return efa_pack_add_small(pack, tx_pkts, count);
}

/* Put the header on. The caller owes the bytes a barrier S1. */
static __rte_always_inline struct efa_sge
efa_pack_end(const struct efa_txq *txq, const struct pack *pack, struct efa_tx_content *content)
{
	const uint16_t nb_frames =
		(uint16_t)((uint16_t *)(void *)efa_pack_frames(txq, pack->buffer) - pack->lengths);
	struct efa_header *header = (struct efa_header *)pack->lengths - 1;

	*header = (struct efa_header){EFA_MESSAGE_PACK, nb_frames};
	*content = (struct efa_tx_content){
		EFA_MESSAGE_PACK, (uint8_t)nb_frames, {(uint16_t)pack->buffer}};
	return efa_sge_make((uintptr_t)header, (uint32_t)(pack->end - (uint8_t *)header),
			    txq->packs.room.mr.lkey);
}

static __rte_always_inline bool
efa_pack_takes(const struct rte_mbuf *pkt, size_t max_length)
{
	return pkt->nb_segs == 1 &&
	       pkt->data_len - (size_t)RTE_ETHER_HDR_LEN <= max_length - RTE_ETHER_HDR_LEN;
}

static __rte_always_inline void
efa_tx_count_sent(struct efa_txq *txq, uint32_t nb_frames, uint64_t bytes, uint32_t nb_messages)
{
	struct efa_tx_stats *stats = txq->stats;

	efa_stat_add(&stats->packets, nb_frames);
	efa_stat_add(&stats->bytes, bytes);
	efa_stat_add(&stats->messages, nb_messages);
}

uint32_t
efa_tx_post_pack(struct efa_txq *txq, struct efa_tx_stream *stream, struct rte_mbuf **tx_pkts,
		 uint32_t nb_pkts)
{
	const size_t max_length =
		RTE_MIN(txq->max_packed_frame, (uint32_t)stream->max_packed_frame);
	struct rte_mbuf **const end = tx_pkts + RTE_MIN(nb_pkts, (uint32_t)EFA_PACK_MAX_FRAMES);
	struct rte_mbuf **next = tx_pkts;
	struct efa_tx_content content;
	struct efa_sge sge;
	struct pack pack;
	uint64_t imm_ah;
	size_t id;

	if (max_length < RTE_ETHER_HDR_LEN || !efa_pack_takes(tx_pkts[0], max_length) ||
	    !efa_pack_takes(tx_pkts[1], max_length) ||
	    !efa_pack_begin(txq, stream->nb_packs, &pack))
		return 0;
	if (likely(max_length >= 2 * EFA_COPY_PIECE))
		next += (txq->avx2 ? efa_pack_add_small_avx2 : efa_pack_add_small_scalar)(
			&pack, tx_pkts,
			RTE_MIN((size_t)(end - tx_pkts),
				(stream->max_pack - efa_pack_index_size(0)) /
					(2 * EFA_COPY_PIECE + sizeof(uint16_t))));
	for (; next != end && efa_pack_takes(*next, max_length) &&
	       efa_pack_has_room(&pack, (*next)->data_len, stream->max_pack);
	     next++)
		efa_pack_add(&pack, rte_pktmbuf_mtod(*next, void *), (*next)->data_len);
	sge = efa_pack_end(txq, &pack, &content);
	id = efa_tx_number(txq, stream, NULL, &imm_ah);
	efa_tx_note_content(txq, stream, id, content);
	efa_tx_count_sent(txq, content.nb_frames,
			  (uint32_t)sge.length_key - efa_pack_index_size(content.nb_frames), 1);
	efa_sq_begin();
	efa_sq_push(&txq->qp, stream->ctrl | id | EFA_TX_ID_NO_FAST_FREE, imm_ah | EFA_IMM_HEADER,
		    stream->qkey, sge, (struct efa_sge){0});
	efa_tx_free_frames(txq, tx_pkts, content.nb_frames);
	return content.nb_frames;
}

/* NULL unless the frame has one segment, is one message, and goes to one peer's granted stream. */
static __rte_always_inline struct efa_tx_stream *
efa_tx_find_stream(const struct efa_txq *txq, const struct rte_mbuf *pkt,
		   const struct efa_route **found)
{
	const struct efa_route *route = txq->sole;
	const size_t length = pkt->data_len;
	struct efa_tx_stream *stream;

	if (unlikely(pkt->nb_segs != 1 || length < RTE_ETHER_HDR_LEN))
		return NULL;
	/* A raw peer has no MAC, so any that is found numbers its frames. */
	if (route == NULL)
		route = *efa_routes_look_up(txq->routes,
					    efa_destination(rte_pktmbuf_mtod(pkt, void *)));
	if (unlikely(route == NULL) || unlikely(length - RTE_ETHER_HDR_LEN > route->max_payload))
		return NULL;
	*found = route;
	stream = route->only[txq->id];
	if (stream != NULL || unlikely(route->peers[txq->id] == NULL))
		return stream;
	return efa_tx_peer_stream(route->peers[txq->id],
				  efa_route_pick_rx_queue(route, txq->id, pkt));
}

/* Add a frame to its stream's latest message, if both can be in one pack. */
static __rte_always_inline bool
efa_tx_join_draft(struct efa_txq *txq, struct efa_tx_draft *draft,
		  const struct efa_tx_stream *stream, const struct rte_mbuf *pkt,
		  struct rte_mbuf ***spent)
{
	const size_t max_length = draft->max_length;

	if (pkt->data_len > max_length)
		return false;
	if (unlikely(draft->pack.lengths == NULL)) {
		const uint32_t length = (uint32_t)draft->frame.length_key;

		if (length > max_length || !efa_pack_begin(txq, stream->nb_packs, &draft->pack))
			return false;
		efa_pack_add(&draft->pack, (const void *)(uintptr_t)draft->frame.addr, length);
		*(*spent)++ = txq->mbufs[draft->id];
		txq->mbufs[draft->id] = NULL;
	} else if (!efa_pack_has_room(&draft->pack, pkt->data_len, stream->max_pack)) {
		return false;
	}
	efa_pack_add(&draft->pack, rte_pktmbuf_mtod(pkt, void *), pkt->data_len);
	return true;
}

/* Whether the route grants the stream, and it has credit now. */
static __rte_noinline bool
efa_tx_get_credit(struct efa_txq *txq, const struct efa_route *route, struct efa_tx_stream *stream)
{
	return !route->departed && efa_route_tag(route, txq->id, stream->rx_queue) != 0 &&
	       efa_tx_stream_advance(txq, route, stream, 1);
}

static __rte_always_inline void
efa_tx_post_drafts(struct efa_txq *txq, struct efa_tx_draft *drafts, const struct efa_tx_draft *end)
{
	while (drafts != end) {
		const uint32_t count = efa_sq_room(&txq->qp.sq, (uint32_t)(end - drafts));
		const uint64_t phase = efa_sq_phase(&txq->qp.sq);
		struct efa_wqe *wqe = efa_sq_next(&txq->qp.sq);

		for (const struct efa_tx_draft *last = drafts + count; drafts != last; drafts++) {
			struct efa_tx_stream *stream = drafts->stream;

			stream->draft = NULL;
			efa_wqe_write(wqe++, stream->ctrl | phase | drafts->id, drafts->imm_ah,
				      stream->qkey, drafts->frame, (struct efa_sge){0});
		}
		efa_sq_advance(&txq->qp, count);
	}
}

static __rte_noinline void
efa_tx_end_packs(struct efa_txq *txq, struct efa_tx_draft *draft, const struct efa_tx_draft *end)
{
	for (; draft != end; draft++) {
		struct efa_tx_content content;

		if (draft->pack.lengths == NULL)
			continue;
		draft->frame = efa_pack_end(txq, &draft->pack, &content);
		efa_tx_note_content(txq, draft->stream, draft->id, content);
		draft->imm_ah |= EFA_IMM_HEADER;
		draft->id |= EFA_TX_ID_NO_FAST_FREE;
	}
	efa_sq_begin();
}

uint32_t
efa_tx_post_by_stream(struct efa_txq *txq, struct rte_mbuf **tx_pkts, uint32_t nb_pkts,
		      bool *is_full)
{
	struct rte_mbuf **const end = tx_pkts + RTE_MIN(nb_pkts, (uint32_t)SORT_BATCH);
	struct rte_mbuf *packed[SORT_BATCH], **spent = packed, **next = tx_pkts;
	struct efa_tx_draft drafts[SORT_BATCH], *draft = drafts;
	uint32_t nb_drafts;
	uint64_t bytes = 0;

	*is_full = false;
	for (; next != end; bytes += (*next++)->data_len) {
		struct rte_mbuf *pkt = *next;
		const struct efa_route *route;
		struct efa_tx_stream *stream = efa_tx_find_stream(txq, pkt, &route);
		uintptr_t data;

		if (unlikely(stream == NULL))
			break;
		if (stream->draft != NULL &&
		    efa_tx_join_draft(txq, stream->draft, stream, pkt, &spent)) {
			*spent++ = pkt;
			continue;
		}
		if (unlikely(txq->nb_used == txq->depth) ||
		    (efa_tx_awaits_pack(txq, stream, next == tx_pkts) && nb_pkts > 1) ||
		    (unlikely(stream->sent == stream->limit) &&
		     !efa_tx_get_credit(txq, route, stream))) {
			*is_full = true;
			break;
		}
		data = rte_pktmbuf_mtod(pkt, uintptr_t);
		if (unlikely(!efa_mr_range_holds(&txq->last_mr, data, pkt->data_len)) &&
		    (!efa_tx_find_key(txq, pkt, data, pkt->data_len) ||
		     !efa_mr_range_holds(&txq->last_mr, data, pkt->data_len)))
			break;
		draft->stream = stream;
		draft->frame = efa_sge_make(data, pkt->data_len, txq->last_mr.lkey);
		draft->pack.lengths = NULL;
		draft->id = (uint32_t)efa_tx_number(txq, stream, pkt, &draft->imm_ah);
		draft->max_length =
			RTE_MIN(txq->max_packed_frame, (uint32_t)stream->max_packed_frame);
		stream->draft = draft++;
	}
	nb_drafts = (uint32_t)(draft - drafts);
	txq->streams_differ = nb_drafts >= MIN_SCATTERED && next == tx_pkts + nb_drafts;
	if (spent != packed)
		efa_tx_end_packs(txq, drafts, draft);
	efa_tx_post_drafts(txq, drafts, draft);
	efa_tx_count_sent(txq, (uint32_t)(next - tx_pkts), bytes, nb_drafts);
	if (spent != packed)
		efa_tx_free_frames(txq, packed, (uint32_t)(spent - packed));
	return (uint32_t)(next - tx_pkts);
}

/* Whether a frame is flooded too, and to the same Rx queues as the first. */
static bool
efa_tx_floods_alike(const struct efa_txq *txq, struct efa_route *const *routes, uint32_t nb_routes,
		    const struct rte_mbuf *pkt)
{
	if (*efa_routes_look_up(txq->routes, efa_frame_destination(pkt)) != NULL)
		return false;
	for (uint32_t i = 0; i < nb_routes; i++)
		if (routes[i]->rss.types != 0 &&
		    (txq->targets[i] == NULL ||
		     efa_route_pick_rx_queue(routes[i], txq->id, pkt) != txq->targets[i]->rx_queue))
			return false;
	return true;
}

uint32_t
efa_tx_build_flood(struct efa_txq *txq, struct efa_route *const *routes, uint32_t nb_routes,
		   struct rte_mbuf **tx_pkts, uint32_t nb_pkts, struct efa_tx_payload *payload)
{
	uint32_t max_length = txq->max_packed_frame, max_pack = UINT32_MAX, nb_packs = 0, count = 0;
	uint32_t nb_hashed = 0;
	struct pack pack;

	for (uint32_t i = 0; i < nb_routes; i++) {
		const struct efa_tx_stream *stream = txq->targets[i];

		nb_hashed = routes[i]->rss.types != 0 ? i + 1 : nb_hashed;
		max_length = RTE_MIN(max_length, (uint32_t)routes[i]->max_frame);
		if (txq->verdicts[i] != SEND_NOW)
			continue;
		max_length = RTE_MIN(max_length, (uint32_t)stream->max_packed_frame);
		max_pack = RTE_MIN(max_pack, (uint32_t)stream->max_pack);
		nb_packs = RTE_MAX(nb_packs, (uint32_t)stream->nb_packs);
	}
	if (nb_pkts < 2 || max_length < RTE_ETHER_HDR_LEN ||
	    !efa_pack_takes(tx_pkts[0], max_length) || !efa_pack_takes(tx_pkts[1], max_length) ||
	    !efa_tx_floods_alike(txq, routes, nb_hashed, tx_pkts[1]) ||
	    !efa_pack_begin(txq, nb_packs, &pack))
		return 0;
	do {
		efa_pack_add(&pack, rte_pktmbuf_mtod(tx_pkts[count], void *),
			     tx_pkts[count]->data_len);
	} while (++count < RTE_MIN(nb_pkts, (uint32_t)EFA_PACK_MAX_FRAMES) &&
		 efa_pack_takes(tx_pkts[count], max_length) &&
		 efa_pack_has_room(&pack, tx_pkts[count]->data_len, max_pack) &&
		 efa_tx_floods_alike(txq, routes, nb_hashed, tx_pkts[count]));
	*payload = (struct efa_tx_payload){.nb_sges = 1};
	payload->sges[0] = efa_pack_end(txq, &pack, &payload->content);
	efa_sq_begin();
	return count;
}
