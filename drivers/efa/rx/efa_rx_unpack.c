/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * Making frames of the current message: a pack, a fragment, or a frame that is longer than an mbuf.
 * Its bytes come from another host, so each length is checked as it is read.
 */

#include "common/efa_log.h"
#include "efa_rx.h"

/* Frames of the current stream are lost here. */
static void
efa_rx_lose(struct efa_rxq *rxq, uint64_t *counter, uint32_t count)
{
	struct efa_rx_stream *stream = rxq->current.stream;

	EFA_RX_LOG("queue pair %u: a loss at a message of %u bytes", rxq->qp.qpn,
		   rxq->current.length);
	efa_stat_add(counter, count);
	stream->after_gap = rxq->is_ordered && stream != rxq->nobody;
	rxq->current.nb_frames = 0;
}

/* Copy bytes of the current message, which may lie in its mbuf and in its overflow buffer. */
static void
efa_rx_read(const struct efa_rxq *rxq, uint8_t *to, uint32_t offset, uint32_t size)
{
	const uint32_t in_head =
		offset < rxq->buffer_size ? RTE_MIN(size, rxq->buffer_size - offset) : 0;

	if (in_head != 0)
		memcpy(to, rxq->current.head + offset, in_head);
	if (in_head != size)
		memcpy(to + in_head,
		       efa_rx_overflow_of(rxq, rxq->current.request) +
			       (offset + in_head - rxq->buffer_size),
		       size - in_head);
}

/* Make a fresh mbuf into a frame of this length, with the segments that it needs. */
static bool
efa_rx_make_frame(struct efa_rxq *rxq, struct rte_mbuf *pkt, uint32_t length)
{
	struct rte_mbuf *rest = NULL, **link = &rest;
	uint16_t nb_segs = 1;

	for (uint32_t done = rxq->buffer_size; done < length; done += rxq->buffer_size, nb_segs++) {
		*link = rte_mbuf_raw_alloc(rxq->pool);
		if (*link == NULL) {
			efa_stat_add(&rxq->stats->nombuf, 1);
			rte_pktmbuf_free(rest);
			return false;
		}
		efa_rx_mbuf_init(*link, rxq->mbuf_initializer,
				 RTE_MIN(length - done, (uint32_t)rxq->buffer_size));
		link = &(*link)->next;
	}
	efa_rx_mbuf_init(pkt, rxq->mbuf_initializer, RTE_MIN(length, (uint32_t)rxq->buffer_size));
	pkt->pkt_len = length;
	pkt->nb_segs = nb_segs;
	if (rest != NULL)
		pkt->next = rest;
	return true;
}

/*
 * The current message is a frame, or the head of one. Its mbuf becomes the frame's first segment.
 * Returns how many frames that gave; the message keeps its frame if the pool is empty.
 */
static __rte_noinline uint32_t
efa_rx_join(struct efa_rxq *rxq, struct rte_mbuf **rx_pkts)
{
	struct efa_rx_current *current = &rxq->current;
	struct efa_rx_stream *stream = current->stream;
	const bool is_head = current->kind == EFA_MESSAGE_HEAD;
	const uint32_t length = current->length + (is_head ? stream->nb_tail_bytes : 0);
	const uint8_t *tail = stream->tail + stream->max_tail_bytes - stream->nb_tail_bytes;
	struct rte_mbuf *pkt = rxq->mbufs[current->request];
	uint32_t offset = 0;

	if (is_head && (stream->frame_is_broken || stream->nb_tail_bytes == 0)) {
		efa_rx_lose(rxq, &rxq->stats->drop_orphan, 1);
		return 0;
	}
	if (length < RTE_ETHER_HDR_LEN || length > EFA_LOAD(&rxq->max_frame)) {
		efa_rx_lose(rxq, &rxq->stats->drop_bad_length, 1);
		return 0;
	}
	if (!efa_rx_make_frame(rxq, pkt, length))
		return 0;
	rxq->mbufs[current->request] = NULL;
	for (struct rte_mbuf *seg = pkt; offset != length;
	     offset += seg->data_len, seg = seg->next) {
		const uint32_t of_message =
			offset < current->length ?
				RTE_MIN((uint32_t)seg->data_len, current->length - offset) :
				0;

		if (seg != pkt)
			efa_rx_read(rxq, efa_rx_landing(seg), offset, of_message);
		if (of_message != seg->data_len)
			memcpy(efa_rx_landing(seg) + of_message,
			       tail + (offset + of_message - current->length),
			       seg->data_len - of_message);
	}
	current->nb_frames = 0;
	/* A port checks its frames' tags before it sends them, but a raw peer does not know the
	 * MTU. */
	if (stream == rxq->nobody &&
	    !efa_frame_fits(pkt, EFA_LOAD(&rxq->filter->max_frame), UINT16_MAX)) {
		rte_pktmbuf_free(pkt);
		efa_rx_lose(rxq, &rxq->stats->drop_bad_length, 1);
		return 0;
	}
	rxq->bytes += length;
	rx_pkts[0] = pkt;
	return 1;
}

/* The current message has no frame: it is a tail, or a note. */
static __rte_noinline void
efa_rx_take_frameless(struct efa_rxq *rxq)
{
	const struct efa_rx_current *current = &rxq->current;
	struct efa_rx_stream *stream = current->stream;
	struct efa_note note;

	if (current->kind == EFA_MESSAGE_TAIL) {
		if (current->length > (uint32_t)stream->max_tail_bytes - stream->nb_tail_bytes) {
			stream->frame_is_broken = true;
			return;
		}
		stream->nb_tail_bytes += (uint16_t)current->length;
		efa_rx_read(rxq, stream->tail + stream->max_tail_bytes - stream->nb_tail_bytes, 0,
			    current->length);
		return;
	}
	memcpy(&note, current->head, sizeof(note));
	if (current->length != sizeof(note) || note.type > EFA_NOTE_GAP_IN_FRAME) {
		efa_rx_lose(rxq, &rxq->stats->drop_malformed, 1);
		return;
	}
	efa_stat_add(&rxq->stats->notes, 1);
	if (note.type == EFA_NOTE_RELEASE) {
		efa_rx_release_credit(rxq, stream, note.value);
		return;
	}
	efa_rx_lose(rxq, &rxq->stats->gap_frames, note.value);
	stream->nb_tail_bytes = 0;
	stream->frame_is_broken = note.type == EFA_NOTE_GAP_IN_FRAME;
}

/*
 * Copy frames of the pack for as long as each fits its fresh mbuf, and lies within [from, end).
 * Returns how many.
 */
static __rte_always_inline uint32_t
efa_rx_unpack_run(struct efa_rxq *rxq, struct rte_mbuf *const *rx_pkts, size_t count,
		  const uint8_t *const first, const uint8_t *end, bool avx2)
{
	const size_t span =
		RTE_MIN(EFA_LOAD(&rxq->max_frame), (uint32_t)rxq->buffer_size) - RTE_ETHER_HDR_LEN;
	const struct efa_mbuf_initializer start = rxq->mbuf_initializer;
	const uint8_t *from = first + EFA_PACK_NUMBER_SIZE;
	const uintptr_t last_whole = (uintptr_t)end - 2 * EFA_COPY_PIECE;
	struct rte_mbuf *const *next = rx_pkts;

#pragma GCC unroll 4
	for (; next != rx_pkts + count; next++) {
		struct rte_mbuf *pkt = *next;
		size_t length;

		/* Near the end, a frame of two pieces needs its own look too. */
		if (likely((uintptr_t)from <= last_whole) &&
		    likely(efa_is_two_pieces(
			    length = efa_pack_get_number(from - EFA_PACK_NUMBER_SIZE)))) {
			efa_copy_two_pieces(efa_rx_landing(pkt), from, length, avx2);
		} else {
			if (from >= end)
				break;
			length = efa_pack_get_number(from - EFA_PACK_NUMBER_SIZE);
			if (length - RTE_ETHER_HDR_LEN > span || from + length > end)
				break;
			memcpy(efa_rx_landing(pkt), from, length);
		}
		efa_rx_mbuf_init(pkt, start, length);
		from += length + EFA_PACK_NUMBER_SIZE;
	}
	rxq->current.offset += (uint32_t)(from - EFA_PACK_NUMBER_SIZE - first);
	return (uint32_t)(next - rx_pkts);
}

static __rte_noinline uint32_t
efa_rx_unpack_run_scalar(struct efa_rxq *rxq, struct rte_mbuf *const *rx_pkts, size_t count,
			 const uint8_t *from, const uint8_t *end)
{
	return efa_rx_unpack_run(rxq, rx_pkts, count, from, end, false);
}

static __rte_noinline EFA_AVX2 uint32_t
efa_rx_unpack_run_avx2(struct efa_rxq *rxq, struct rte_mbuf *const *rx_pkts, size_t count,
		       const uint8_t *from, const uint8_t *end)
{
	return efa_rx_unpack_run(rxq, rx_pkts, count, from, end, true);
}

/* Copy any one frame of the pack. Returns 0, -ENOMEM or -EBADMSG. */
static __rte_noinline int
efa_rx_unpack_one(struct efa_rxq *rxq, struct rte_mbuf *pkt)
{
	struct efa_rx_current *current = &rxq->current;
	uint32_t offset = current->offset + EFA_PACK_NUMBER_SIZE, length;
	uint8_t number[EFA_PACK_NUMBER_SIZE];

	if (offset > current->length)
		return -EBADMSG;
	efa_rx_read(rxq, number, current->offset, sizeof(number));
	length = efa_pack_get_number(number);
	if (length < RTE_ETHER_HDR_LEN || length > EFA_LOAD(&rxq->max_frame) ||
	    offset + length > current->length)
		return -EBADMSG;
	if (!efa_rx_make_frame(rxq, pkt, length))
		return -ENOMEM;
	current->offset = offset + length;
	for (struct rte_mbuf *seg = pkt; offset != current->offset; seg = seg->next) {
		efa_rx_read(rxq, efa_rx_landing(seg), offset, seg->data_len);
		offset += seg->data_len;
	}
	return 0;
}

/* The pool cannot give a burst's mbufs. With every other in the ring, the pack's own must do. */
static __rte_noinline uint32_t
efa_rx_get_one_mbuf(struct efa_rxq *rxq, struct rte_mbuf **mbuf)
{
	struct efa_rx_current *current = &rxq->current;

	if (rxq->mbufs[current->request] != NULL) {
		current->head = memcpy(rxq->spare_head, current->head,
				       RTE_MIN(current->length, (uint32_t)rxq->buffer_size));
		*mbuf = rxq->mbufs[current->request];
		rxq->mbufs[current->request] = NULL;
		return 1;
	}
	if (rte_mempool_get(rxq->pool, (void **)mbuf) == 0)
		return 1;
	efa_stat_add(&rxq->stats->nombuf, 1);
	return 0;
}

/* Copy up to max frames of the current pack into fresh mbufs. Returns how many. */
static uint32_t
efa_rx_unpack(struct efa_rxq *rxq, struct rte_mbuf **rx_pkts, uint32_t max)
{
	struct efa_rx_current *current = &rxq->current;
	const uint32_t head_size = RTE_MIN(current->length, (uint32_t)rxq->buffer_size);
	const uint8_t *overflow = efa_rx_overflow_of(rxq, current->request);
	const uint32_t first_offset = current->offset;
	uint32_t count = RTE_MIN(max, (uint32_t)current->nb_frames), done = 0;
	int ret = 0;

	if (first_offset == EFA_PACK_NUMBER_SIZE) {
		efa_rx_prefetch(current->head, head_size);
		if (current->length > head_size)
			efa_rx_prefetch(overflow, current->length - head_size);
	}
	if (unlikely(current->lacks_mbufs) ||
	    unlikely(rte_mempool_get_bulk(rxq->pool, (void **)rx_pkts, count) != 0))
		count = efa_rx_get_one_mbuf(rxq, rx_pkts);

	while (done < count) {
		const bool in_head = current->offset < head_size || current->length == head_size;
		const uint8_t *from = in_head ? current->head + current->offset :
						RTE_PTR_ADD(overflow, current->offset - head_size);
		const uint8_t *end = RTE_PTR_ADD(from, (in_head ? head_size : current->length) -
							       current->offset);

		done += (rxq->avx2 ? efa_rx_unpack_run_avx2 : efa_rx_unpack_run_scalar)(
			rxq, rx_pkts + done, count - done, from, end);
		if (done == count ||
		    (in_head && current->offset == head_size && current->length != head_size))
			continue;
		ret = efa_rx_unpack_one(rxq, rx_pkts[done]);
		if (unlikely(ret != 0)) {
			rte_mempool_put_bulk(rxq->pool, (void **)rx_pkts + done, count - done);
			break;
		}
		done++;
	}
	rxq->bytes += current->offset - first_offset - done * EFA_PACK_NUMBER_SIZE;
	current->nb_frames -= (uint16_t)done;
	/* A chain may lack only the mbufs that were taken for the frames after it. */
	current->lacks_mbufs |= ret == -ENOMEM;
	current->is_malformed =
		ret == -EBADMSG || (current->nb_frames == 0 && current->offset != current->length);
	return done;
}

/* Give the gap flag to the first of these frames that the filter will pass, if there is one. */
static __rte_noinline void
efa_rx_flag_gap(struct efa_rxq *rxq, struct rte_mbuf **rx_pkts, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++) {
		if (!efa_filter_passes(rxq->filter, rx_pkts[i]))
			continue;
		if (rxq->is_ordered) {
			rx_pkts[i]->ol_flags |= rxq->gap_flag;
			efa_stat_add(&rxq->stats->gaps, 1);
		}
		rxq->current.stream->after_gap = false;
		return;
	}
}

uint32_t
efa_rx_deliver(struct efa_rxq *rxq, struct rte_mbuf **rx_pkts, uint32_t max)
{
	struct efa_rx_current *current = &rxq->current;
	uint32_t nb_rx = 0;

	while (current->stream != NULL) {
		struct efa_rx_stream *stream = current->stream;
		uint32_t count;

		if (unlikely(current->nb_frames == 0)) {
			efa_rx_take_frameless(rxq);
			efa_rx_next_message(rxq);
			continue;
		}
		if (nb_rx == max)
			break;
		count = current->kind == EFA_MESSAGE_PACK ?
				efa_rx_unpack(rxq, rx_pkts + nb_rx, max - nb_rx) :
				efa_rx_join(rxq, rx_pkts + nb_rx);
		efa_stat_add(&rxq->peer_frames[current->peer_id], count);
		if (efa_rx_notes_senders(rxq))
			efa_rx_note_sender(rxq, current->peer_id, rx_pkts + nb_rx, count);
		if (unlikely(current->seen_at != 0))
			efa_rx_stamp(rxq, rx_pkts + nb_rx, count, current->seen_at);
		if (unlikely(stream->after_gap))
			efa_rx_flag_gap(rxq, rx_pkts + nb_rx, count);
		nb_rx += count;
		if (unlikely(current->is_malformed))
			efa_rx_lose(rxq, &rxq->stats->drop_malformed, 1);
		if (current->nb_frames != 0 && count == 0)
			break;
		if (current->nb_frames != 0)
			continue;
		if (current->is_in_turn) {
			stream->nb_tail_bytes = 0;
			stream->frame_is_broken = false;
		}
		efa_rx_next_message(rxq);
	}
	return nb_rx;
}
