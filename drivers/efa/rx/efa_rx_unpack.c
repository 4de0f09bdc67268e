/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * Making frames of what is not yet one in the application's mbufs: a pack, two halves, or a frame
 * that reaches into the room. Headers come from another host, and are checked as they arrive.
 */

#include <rte_mbuf_dyn.h>

#include "common/efa_log.h"
#include "efa_rx.h"

/* In one turn of the loop, whose own instructions would otherwise outnumber them. */
#define PREFETCH_LINES 8

static __rte_always_inline uint8_t *
efa_rx_landing(const struct rte_mbuf *buffer)
{
	return RTE_PTR_ADD(buffer->buf_addr, RTE_PKTMBUF_HEADROOM);
}

static __rte_always_inline const uint16_t *
efa_pack_lengths(const uint8_t *head)
{
	return (const void *)(head + sizeof(struct efa_header));
}

static __rte_always_inline void
efa_rx_return_request(struct efa_rxq *rxq, uint16_t request)
{
	rxq->empty_ids[rxq->nb_empty++] = request;
	rxq->nb_lent--;
}

void
efa_rx_drop_message(struct efa_reorder *order, struct rte_mbuf *message)
{
	for (const struct rte_mbuf *part = message; part != NULL && efa_rx_is_message(part);
	     part = part->next)
		if (part->pkt_len > part->data_len)
			efa_rx_return_request(container_of(order, struct efa_rxq, order),
					      efa_rx_message_request(part));
	efa_rx_free_held(message);
}

static __rte_always_inline struct efa_unpack
efa_rx_open_message(const struct efa_rxq *rxq, struct rte_mbuf *message, uint32_t offset)
{
	const uint16_t request = efa_rx_message_request(message);

	return (struct efa_unpack){
		.mbuf = message,
		.head = efa_rx_landing(message),
		.rest = message->pkt_len > message->data_len ? efa_rx_room_of(rxq, request) : NULL,
		.head_size = message->data_len,
		.offset = offset,
		.nb_left = (uint16_t)efa_rx_nb_frames(message),
		.request = request,
		.stream = efa_rx_message_imm(message) & EFA_STREAM_ID_MASK,
		.after_gap = (message->ol_flags & rxq->order.gap_flag) != 0,
	};
}

static __rte_always_inline struct rte_mbuf *
efa_rx_claim(struct efa_rxq *rxq, const struct efa_cqe *cqe, enum efa_message_kind kind,
	     uint16_t nb_frames)
{
	const uint16_t request = (uint16_t)cqe->ctrl;
	struct rte_mbuf **slot = &rxq->buffers[(size_t)request * rxq->nb_segs];
	struct rte_mbuf *message = *slot;

	efa_rx_mbuf_init(message, rxq->mbuf_initializer, RTE_MIN(cqe->length, rxq->buffer_size));
	efa_rx_set_message(message, kind, nb_frames, request,
			   (cqe->ctrl & EFA_CQE_HAS_IMM) != 0 ? cqe->imm & ~EFA_IMM_MARKS : 0);
	message->pkt_len = cqe->length;
	if (cqe->length > rxq->buffer_size) {
		*slot = NULL;
		rxq->nb_lent++;
	} else {
		rxq->empty_ids[rxq->nb_empty++] = request;
	}
	return message;
}

struct rte_mbuf *
efa_rx_take_long(struct efa_rxq *rxq, const struct efa_cqe *cqe)
{
	return efa_rx_claim(rxq, cqe, EFA_MESSAGE_FRAME, 1);
}

static __rte_always_inline bool
efa_pack_is_sound(const struct efa_rxq *rxq, const uint8_t *head, uint32_t nb_frames, uint32_t size)
{
	const uint16_t *lengths = efa_pack_lengths(head);
	const uint16_t span = rxq->max_frame - RTE_ETHER_HDR_LEN;
	uint32_t total = efa_pack_index_size(nb_frames);

	/* A queue that takes packs has mbufs that hold the largest index. */
	if (nb_frames - 1 >= EFA_PACK_MAX_FRAMES || size > rxq->max_pack || total > size)
		return false;
	/* Frames of one length, as a loaded link often has, need only one look. */
	if (memcmp(lengths, lengths + 1, (nb_frames - 1) * sizeof(*lengths)) == 0)
		return total + nb_frames * lengths[0] == size &&
		       (uint16_t)(lengths[0] - RTE_ETHER_HDR_LEN) <= span;
	for (size_t i = 0; i < nb_frames; i++) {
		/* A length below a header's wraps round. */
		if ((uint16_t)(lengths[i] - RTE_ETHER_HDR_LEN) > span)
			return false;
		total += lengths[i];
	}
	return total == size;
}

static __rte_always_inline bool
efa_header_is_sound(const struct efa_rxq *rxq, const uint8_t *head, uint32_t size)
{
	const struct efa_header *header = (const void *)head;

	if (likely(header->kind == EFA_MESSAGE_PACK))
		return efa_pack_is_sound(rxq, head, header->nb_frames, size);
	return (header->kind == EFA_MESSAGE_FIRST_HALF ||
		header->kind == EFA_MESSAGE_SECOND_HALF) &&
	       header->nb_frames == 0 && size > sizeof(*header) && rxq->nb_segs == 1;
}

/* The stream goes on as if the message's send had failed. */
static __rte_noinline void
efa_rx_reject(struct efa_rxq *rxq, const struct efa_cqe *cqe, uint64_t *counter)
{
	const union efa_grant grant =
		efa_reorder_load_grant(&rxq->order, cqe->imm & EFA_STREAM_ID_MASK);
	const struct efa_loss loss = {.imm = grant.knows_marks ? cqe->imm & ~EFA_IMM_MARKS :
								 cqe->imm,
				      .nb_frames = 1,
				      .nb_messages = 1,
				      .peer_id = grant.peer_id};

	EFA_RX_LOG("queue pair %u: dropped a message of %u bytes", rxq->qp.qpn, cqe->length);
	efa_stat_add(counter, 1);
	rte_pktmbuf_free(efa_rx_take_buffers(rxq, (uint16_t)cqe->ctrl, 0));
	efa_reorder_add_loss(&rxq->order, &loss);
	rxq->work_pending = true;
}

/* The device has just written it, so it is in no cache of ours, and it is copied out whole. */
static __rte_always_inline void
efa_rx_prefetch_pack(const uint8_t *head, uint32_t size)
{
	const uint8_t *const end = head + size;

	do {
		for (int line = 0; line < PREFETCH_LINES; line++, head += RTE_CACHE_LINE_SIZE)
			__builtin_prefetch(head);
	} while (head < end);
}

void
efa_rx_take_message(struct efa_rxq *rxq, const struct efa_cqe *cqe)
{
	const uint8_t *head =
		efa_rx_landing(rxq->buffers[(size_t)(uint16_t)cqe->ctrl * rxq->nb_segs]);
	struct efa_header header = {.kind = EFA_MESSAGE_FRAME, .nb_frames = 1};
	uint32_t imm = cqe->imm;
	struct rte_mbuf *message;

	if (likely(efa_rx_has_header(rxq, imm))) {
		if (unlikely(!efa_header_is_sound(rxq, head, cqe->length))) {
			efa_rx_reject(rxq, cqe, &rxq->stats->drop_malformed);
			return;
		}
		memcpy(&header, head, sizeof(header));
		imm &= ~EFA_IMM_HEADER;
		/* The message itself is counted as any other is. */
		if (likely(header.kind == EFA_MESSAGE_PACK))
			efa_counter_add(rxq->counter, header.nb_frames - 1u, 0);
		else
			header.nb_frames = header.kind == EFA_MESSAGE_FIRST_HALF;
	} else if (cqe->length > rxq->max_frame) {
		efa_rx_reject(rxq, cqe, &rxq->stats->drop_bad_length);
		return;
	}
	message = efa_rx_claim(rxq, cqe, header.kind, header.nb_frames);
	if (likely(header.kind == EFA_MESSAGE_PACK) &&
	    efa_reorder_pass_pack(&rxq->order, imm, header.nb_frames)) {
		efa_rx_prefetch_pack(head, message->data_len);
		rxq->unpack =
			efa_rx_open_message(rxq, message, efa_pack_index_size(header.nb_frames));
		return;
	}
	efa_reorder_push(&rxq->order, message, imm);
	if (unlikely((rxq->order.nb_held | rxq->order.nb_halves) != 0))
		rxq->work_pending = true;
}

uint32_t
efa_rx_peek_frames(const struct efa_rxq *rxq, const struct efa_cqe *cqe)
{
	const struct rte_mbuf *buffer =
		EFA_LOAD(&rxq->buffers[(size_t)(uint16_t)cqe->ctrl * rxq->nb_segs]);
	const struct efa_header *header;

	if (buffer == NULL || !efa_rx_has_header(rxq, cqe->imm))
		return 1;
	header = (const void *)efa_rx_landing(buffer);
	if (header->kind == EFA_MESSAGE_PACK)
		return RTE_MIN(header->nb_frames, (uint16_t)EFA_PACK_MAX_FRAMES);
	return header->kind == EFA_MESSAGE_SECOND_HALF;
}

/* Give a frame of one segment as many empty ones as this length needs. False if the pool cannot. */
static bool
efa_rx_extend(struct efa_rxq *rxq, struct rte_mbuf *pkt, uint32_t length)
{
	struct rte_mbuf *last = pkt;

	for (uint32_t size = rxq->buffer_size; size < length; size += rxq->buffer_size) {
		last->next = rte_mbuf_raw_alloc(rxq->pool);
		last = last->next;
		if (last == NULL) {
			efa_stat_add(&rxq->stats->nombuf, 1);
			rte_pktmbuf_free(pkt->next);
			pkt->next = NULL;
			pkt->nb_segs = 1;
			return false;
		}
		efa_rx_mbuf_init(last, rxq->mbuf_initializer, 0);
		pkt->nb_segs++;
	}
	return true;
}

/* Copy bytes to the end of a frame that has been extended for them. */
static void
efa_rx_append(struct rte_mbuf *pkt, const uint8_t *from, uint32_t length)
{
	pkt->pkt_len += length;
	for (struct rte_mbuf *seg = pkt; length != 0; seg = seg->next) {
		uint16_t part = (uint16_t)RTE_MIN(length, (uint32_t)rte_pktmbuf_tailroom(seg));

		memcpy(rte_pktmbuf_mtod_offset(seg, void *, seg->data_len), from, part);
		seg->data_len += part;
		from += part;
		length -= part;
	}
}

/* Append a message's bytes from its offset on. */
static void
efa_rx_append_from(struct rte_mbuf *pkt, const struct efa_unpack *source, uint32_t length)
{
	uint32_t in_head =
		RTE_MIN(length, source->head_size - RTE_MIN(source->offset, source->head_size));

	if (in_head != 0)
		efa_rx_append(pkt, source->head + source->offset, in_head);
	if (in_head != length)
		efa_rx_append(pkt, source->rest + (source->offset + in_head - source->head_size),
			      length - in_head);
}

/* Give the gap flag to the first of these frames that the filter will pass. False if none. */
static __rte_noinline bool
efa_rx_place_gap(struct efa_rxq *rxq, struct rte_mbuf **rx_pkts, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++) {
		if (efa_filter_passes(rxq->filter, rx_pkts[i])) {
			rx_pkts[i]->ol_flags |= rxq->order.gap_flag;
			efa_stat_add(&rxq->stats->gaps, 1);
			return true;
		}
	}
	return false;
}

/*
 * Make a frame of the first that is ready, which is halves or reaches into the room. Its first mbuf
 * stays. Returns how many frames it gave, or -ENOMEM, having changed nothing.
 */
static __rte_noinline int
efa_rx_join(struct efa_rxq *rxq, struct rte_mbuf **rx_pkts)
{
	struct efa_reorder *order = &rxq->order;
	struct rte_mbuf *pkt = order->ready, *second = pkt->next;
	const uint16_t skip = second != NULL ? sizeof(struct efa_header) : 0;
	const struct efa_unpack first = efa_rx_open_message(rxq, pkt, pkt->data_len);
	const uint32_t size = pkt->pkt_len;
	const uint32_t length = size + (second != NULL ? second->pkt_len - 2 * skip : 0);

	if (length - RTE_ETHER_HDR_LEN > rxq->max_frame - (uint32_t)RTE_ETHER_HDR_LEN) {
		efa_stat_add(&rxq->stats->drop_bad_length, 1);
		efa_rx_drop_message(order, efa_reorder_pop(order));
		order->nb_ready--;
		efa_reorder_pass_gap(order, first.stream);
		return 0;
	}
	pkt->next = NULL;
	pkt->nb_segs = 1;
	if (!efa_rx_extend(rxq, pkt, length)) {
		pkt->next = second;
		pkt->nb_segs += second != NULL;
		return -ENOMEM;
	}
	rx_pkts[0] = efa_reorder_pop(order);
	order->nb_ready--;
	efa_rx_mbuf_set_data_len(pkt, pkt->data_len - skip);
	pkt->timesync = 0;
	/* The header's bytes are spared only if the frame needs them. */
	if (length + skip <= (uint32_t)pkt->nb_segs * rxq->buffer_size)
		pkt->data_off += skip;
	else
		memmove(efa_rx_landing(pkt), efa_rx_landing(pkt) + skip, pkt->data_len);
	pkt->pkt_len = pkt->data_len;
	pkt->packet_type = RTE_PTYPE_UNKNOWN;
	pkt->ol_flags &= ~order->gap_flag;
	if (first.rest != NULL) {
		efa_rx_append(pkt, first.rest, size - first.head_size);
		efa_rx_return_request(rxq, first.request);
	}
	if (second != NULL) {
		const struct efa_unpack other = efa_rx_open_message(rxq, second, skip);

		efa_rx_append_from(pkt, &other, second->pkt_len - skip);
		efa_rx_drop_message(order, second);
		/* Two messages have been counted. */
		efa_counter_add(rxq->counter, UINT64_MAX, 0);
	}
	rxq->bytes += length;
	efa_reorder_learn(order, order->cursors[first.stream].peer_id, rx_pkts, 1);
	if (first.after_gap && !efa_rx_place_gap(rxq, rx_pkts, 1))
		efa_reorder_pass_gap(order, first.stream);
	return 1;
}

/* Unpack frames for as long as they are two pieces; count of them lie in a row. Returns how many.
 */
static __rte_always_inline size_t
efa_rx_unpack_small(struct efa_rxq *rxq, struct rte_mbuf *const *rx_pkts, size_t count,
		    const uint16_t *lengths, const uint8_t *const first)
{
	const struct efa_mbuf_initializer start = rxq->mbuf_initializer;
	const uint8_t *from = first;
	size_t i;

#pragma GCC unroll 8
	for (i = 0; i < count; i++) {
		const size_t length = *--lengths;
		struct rte_mbuf *pkt = rx_pkts[i];

		if (unlikely(!efa_pack_is_two_pieces(length)))
			break;
		efa_pack_copy_ends(efa_rx_landing(pkt), from, length);
		efa_rx_mbuf_init(pkt, start, (uint16_t)length);
		from += length;
	}
	rxq->unpack.offset += (uint32_t)(from - first);
	return i;
}

static __rte_noinline size_t
efa_rx_unpack_small_scalar(struct efa_rxq *rxq, struct rte_mbuf *const *rx_pkts, size_t count,
			   const uint16_t *lengths, const uint8_t *first)
{
	return efa_rx_unpack_small(rxq, rx_pkts, count, lengths, first);
}

static __rte_noinline EFA_AVX2 size_t
efa_rx_unpack_small_avx2(struct efa_rxq *rxq, struct rte_mbuf *const *rx_pkts, size_t count,
			 const uint16_t *lengths, const uint8_t *first)
{
	return efa_rx_unpack_small(rxq, rx_pkts, count, lengths, first);
}

/* The next frame needs several mbufs. False if the pool is empty. */
static __rte_noinline bool
efa_rx_unpack_chain(struct efa_rxq *rxq, struct rte_mbuf *pkt, uint32_t length)
{
	efa_rx_mbuf_init(pkt, rxq->mbuf_initializer, 0);
	if (!efa_rx_extend(rxq, pkt, length))
		return false;
	efa_rx_append_from(pkt, &rxq->unpack, length);
	return true;
}

/* Copy the pack's next frames into these fresh mbufs. Returns how many; it frees the others. */
static __rte_always_inline uint32_t
efa_rx_unpack_into(struct efa_rxq *rxq, struct rte_mbuf **rx_pkts, size_t count)
{
	struct efa_unpack *unpack = &rxq->unpack;
	const uint16_t *lengths = efa_pack_lengths(unpack->head) + unpack->nb_left;
	size_t i = 0;

	while (i < count) {
		const bool in_head = unpack->offset < unpack->head_size;
		const uint8_t *from = in_head ? unpack->head + unpack->offset :
						unpack->rest + (unpack->offset - unpack->head_size);
		const size_t in_a_row = in_head && unpack->rest != NULL ?
						unpack->head_size - unpack->offset :
						SIZE_MAX;
		const size_t length = lengths[-1 - (ssize_t)i];

		if (efa_pack_is_two_pieces(length) && in_a_row >= 2 * EFA_COPY_PIECE) {
			i += (rxq->avx2 ? efa_rx_unpack_small_avx2 : efa_rx_unpack_small_scalar)(
				rxq, rx_pkts + i,
				RTE_MIN(count - i, in_a_row / (2 * EFA_COPY_PIECE)), lengths - i,
				from);
			continue;
		}
		efa_rx_mbuf_init(rx_pkts[i], rxq->mbuf_initializer, (uint16_t)length);
		if (unlikely(length > rxq->buffer_size)) {
			if (!efa_rx_unpack_chain(rxq, rx_pkts[i], (uint32_t)length))
				break;
		} else {
			memcpy(efa_rx_landing(rx_pkts[i]), from, RTE_MIN(length, in_a_row));
			if (length > in_a_row)
				memcpy(efa_rx_landing(rx_pkts[i]) + in_a_row, unpack->rest,
				       length - in_a_row);
		}
		unpack->offset += (uint32_t)length;
		i++;
	}
	if (unlikely(i != count))
		rte_mempool_put_bulk(rxq->pool, (void **)rx_pkts + i, (unsigned int)(count - i));
	return (uint32_t)i;
}

/* The pool cannot give them all. With every other buffer in the ring, the pack's own must do. */
static __rte_noinline uint32_t
efa_rx_get_some(struct efa_rxq *rxq, struct rte_mbuf **fresh, uint32_t max)
{
	struct efa_unpack *unpack = &rxq->unpack;
	uint32_t count = 0;

	while (count < max && rte_mempool_get(rxq->pool, (void **)&fresh[count]) == 0)
		count++;
	if (count < max && unpack->mbuf != NULL) {
		unpack->head = memcpy(rxq->spilt_head, unpack->head, unpack->head_size);
		fresh[count++] = unpack->mbuf;
		unpack->mbuf = NULL;
	}
	efa_stat_add(&rxq->stats->nombuf, count == 0);
	return count;
}

static __rte_noinline void
efa_rx_mark_unpacked(struct efa_rxq *rxq, struct rte_mbuf **rx_pkts, uint32_t count)
{
	struct efa_unpack *unpack = &rxq->unpack;
	struct efa_reorder *order = &rxq->order;

	for (uint32_t i = 0; i < count && order->peer_id_offset >= 0; i++)
		*RTE_MBUF_DYNFIELD(rx_pkts[i], order->peer_id_offset, uint16_t *) =
			(uint16_t)order->cursors[unpack->stream].peer_id;
	if (unpack->after_gap && efa_rx_place_gap(rxq, rx_pkts, count))
		unpack->after_gap = false;
	if (unpack->after_gap && unpack->nb_left == 0)
		efa_reorder_pass_gap(order, unpack->stream);
}

/* Deliver up to max frames of the pack in hand. */
static __rte_always_inline uint32_t
efa_rx_unpack(struct efa_rxq *rxq, struct rte_mbuf **rx_pkts, uint32_t max)
{
	struct efa_unpack *unpack = &rxq->unpack;
	const uint32_t offset = unpack->offset;
	uint32_t count = RTE_MIN(max, (uint32_t)unpack->nb_left);

	if (unlikely(rte_mempool_get_bulk(rxq->pool, (void **)rx_pkts, count) != 0)) {
		count = efa_rx_get_some(rxq, rx_pkts, count);
		if (count == 0)
			return 0;
	}
	count = efa_rx_unpack_into(rxq, rx_pkts, count);
	rxq->bytes += unpack->offset - offset;
	rxq->order.nb_ready -= count;
	unpack->nb_left -= (uint16_t)count;
	efa_reorder_learn(&rxq->order, rxq->order.cursors[unpack->stream].peer_id, rx_pkts, count);
	if (unlikely(unpack->after_gap || rxq->order.peer_id_offset >= 0))
		efa_rx_mark_unpacked(rxq, rx_pkts, count);
	if (unpack->nb_left != 0)
		return count;
	if (unpack->rest != NULL)
		efa_rx_return_request(rxq, unpack->request);
	if (likely(unpack->mbuf != NULL))
		rte_mbuf_raw_free(unpack->mbuf);
	return count;
}

uint32_t
efa_rx_take_ready(struct efa_rxq *rxq, struct rte_mbuf **rx_pkts, uint32_t max)
{
	struct efa_reorder *order = &rxq->order;
	uint32_t count = 0;

	while (count < max && order->nb_ready != 0) {
		struct rte_mbuf *pkt = order->ready;

		if (rxq->unpack.nb_left == 0 && !efa_rx_is_message(pkt)) {
			rx_pkts[count++] = efa_reorder_pop(order);
			order->nb_ready--;
			rxq->bytes += pkt->pkt_len;
		} else if (rxq->unpack.nb_left == 0 &&
			   efa_rx_message_kind(pkt) != EFA_MESSAGE_PACK) {
			int joined = efa_rx_join(rxq, rx_pkts + count);

			if (joined < 0)
				break;
			count += (uint32_t)joined;
		} else {
			if (rxq->unpack.nb_left == 0)
				rxq->unpack = efa_rx_open_message(
					rxq, efa_reorder_pop(order),
					efa_pack_index_size(efa_rx_nb_frames(pkt)));
			count += efa_rx_unpack(rxq, rx_pkts + count, max - count);
			if (rxq->unpack.nb_left != 0)
				break;
		}
	}
	rxq->work_pending |= order->nb_ready != 0;
	return count;
}

void
efa_rx_unpack_abandon(struct efa_rxq *rxq)
{
	if (rxq->unpack.nb_left == 0)
		return;
	efa_reorder_owe_gap(&rxq->order, rxq->unpack.stream);
	rte_pktmbuf_free(rxq->unpack.mbuf);
	rxq->unpack.nb_left = 0;
}
