/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * Making a frame anew in copy buffers: as the segments of TSO, or as one segment if an
 * offload may not write to its mbuf. Ring entries, credit and buffers are found for all segments
 * before the first is posted. rte_gso has no IPv6, leaves the checksums undone, and would make
 * each segment a chain that must be copied again.
 */

#include "efa_tx_offload.h"
#include "hw/efa_ring.h"

#define MAX_BUFFERS 64
/* What a stream that is idle may post at once, and not outrun the receiver's reordering. */
#define MAX_MESSAGES (EFA_WINDOW - 64u)

/* How a frame is cut, and how its segments share messages and buffers. */
struct efa_tx_layout {
	uint32_t nb_segments;
	uint32_t payload;  /* bytes behind the header, in each segment but the last */
	uint32_t length;   /* of such a segment, with its tag */
	uint32_t per_pack; /* 1 if segments are not packed */
	uint32_t nb_messages;
	uint32_t per_buffer; /* packs, or segments that are not packed */
	uint32_t stride;
	uint32_t nb_buffers;
};

/* Where in a chain the next segment's payload lies. */
struct efa_tx_cursor {
	const struct rte_mbuf *seg;
	uint32_t offset;
};

static void
efa_tx_copy_next(uint8_t *to, struct efa_tx_cursor *from, uint32_t size)
{
	while (size != 0) {
		uint32_t part;

		while (from->offset >= from->seg->data_len) {
			from->offset -= from->seg->data_len;
			from->seg = from->seg->next;
		}
		part = RTE_MIN(size, from->seg->data_len - from->offset);
		memcpy(to, rte_pktmbuf_mtod_offset(from->seg, const void *, from->offset), part);
		from->offset += part;
		to += part;
		size -= part;
	}
}

/* Turn a copy of the frame's headers into those of the segment with this number. */
static void
efa_tx_finish_tso(uint8_t *frame, const struct rte_mbuf *pkt, const struct efa_tx_request *request,
		  const struct efa_tx_layout *layout, uint32_t number, uint32_t size)
{
	const struct efa_headers *headers = &request->headers;
	const uint32_t l4_size = size - headers->l4_offset;
	struct efa_tx_cksums cksums = {0};
	struct rte_tcp_hdr tcp;

	memcpy(&tcp, frame + headers->l4_offset, sizeof(tcp));
	tcp.sent_seq = rte_cpu_to_be_32(rte_be_to_cpu_32(tcp.sent_seq) + number * layout->payload);
	if (number != 0)
		tcp.tcp_flags &= (uint8_t)~RTE_TCP_CWR_FLAG;
	if (number + 1 != layout->nb_segments)
		tcp.tcp_flags &= (uint8_t) ~(RTE_TCP_FIN_FLAG | RTE_TCP_PSH_FLAG);
	memcpy(frame + headers->l4_offset, &tcp, sizeof(tcp));
	cksums.l4 = efa_cksum_finish(efa_cksum_pseudo_header(pkt, headers, l4_size) +
					     efa_cksum_bytes(frame + headers->l4_offset, l4_size),
				     tcp.cksum);
	if (RTE_ETH_IS_IPV4_HDR(headers->ptype)) {
		struct rte_ipv4_hdr ip;

		memcpy(&ip, frame + headers->l3_offset, sizeof(ip));
		ip.total_length = rte_cpu_to_be_16((uint16_t)(size - headers->l3_offset));
		ip.packet_id =
			rte_cpu_to_be_16((uint16_t)(rte_be_to_cpu_16(ip.packet_id) + number));
		memcpy(frame + headers->l3_offset, &ip, sizeof(ip));
		cksums.ip = efa_cksum_finish(
			efa_cksum_bytes(frame + headers->l3_offset, pkt->l3_len), ip.hdr_checksum);
	} else {
		const rte_be16_t payload_len = rte_cpu_to_be_16(
			(uint16_t)(size - headers->l3_offset - sizeof(struct rte_ipv6_hdr)));

		memcpy(frame + headers->l3_offset + offsetof(struct rte_ipv6_hdr, payload_len),
		       &payload_len, sizeof(payload_len));
	}
	efa_tx_store_cksums(frame, request->ip_cksum_offset, request->l4_cksum_offset, cksums);
}

/* Returns the segment's length. */
static uint32_t
efa_tx_make_segment(uint8_t *to, const struct rte_mbuf *pkt, const struct efa_tx_request *request,
		    const struct efa_tx_layout *layout, uint32_t number,
		    struct efa_tx_cursor *cursor)
{
	const uint32_t tag_size = request->has_vlan ? RTE_VLAN_HLEN : 0;
	const uint32_t size = RTE_MIN(request->header_size + layout->payload,
				      pkt->pkt_len - number * layout->payload);
	uint8_t *frame = to + tag_size;
	struct efa_tx_cksums old;

	efa_tx_copy_next(frame, &(struct efa_tx_cursor){pkt}, request->header_size);
	efa_tx_copy_next(frame + request->header_size, cursor, size - request->header_size);
	if (request->header_size != 0)
		efa_tx_finish_tso(frame, pkt, request, layout, number, size);
	else
		efa_tx_store_cksums(frame, request->ip_cksum_offset, request->l4_cksum_offset,
				    efa_tx_cksums(pkt, request, &old));
	if (request->has_vlan)
		efa_tx_insert_vlan(frame, pkt->vlan_tci);
	return size + tag_size;
}

/* Make count segments into one message, which is a pack if they are several. Returns its size. */
static uint32_t
efa_tx_make_message(uint8_t *to, const struct rte_mbuf *pkt, const struct efa_tx_request *request,
		    const struct efa_tx_layout *layout, uint32_t first, uint32_t count,
		    struct efa_tx_cursor *cursor)
{
	struct efa_header *header = (void *)to;
	uint16_t *lengths = (uint16_t *)(void *)(header + 1) + count;
	uint32_t size = efa_pack_index_size(count);

	if (count == 1)
		return efa_tx_make_segment(to, pkt, request, layout, first, cursor);
	*header = (struct efa_header){EFA_MESSAGE_PACK, (uint16_t)count};
	for (uint32_t number = first; number != first + count; number++) {
		*--lengths = (uint16_t)efa_tx_make_segment(to + size, pkt, request, layout, number,
							   cursor);
		size += *lengths;
	}
	return size;
}

static void
efa_tx_post_segments(struct efa_txq *txq, const struct rte_mbuf *pkt,
		     const struct efa_tx_request *request, const struct efa_tx_layout *layout,
		     const struct efa_tx_targets *targets, const struct efa_tx_payload *buffers)
{
	struct efa_tx_cursor cursor = {pkt, request->header_size};

	for (uint32_t i = 0, first = 0; first < layout->nb_segments; i++) {
		const uint32_t count = RTE_MIN(layout->per_pack, layout->nb_segments - first);
		struct efa_tx_payload message = buffers[i / layout->per_buffer];
		const uint64_t addr =
			message.sges[0].addr + i % layout->per_buffer * layout->stride;

		message.sges[0] =
			efa_sge_make(addr,
				     efa_tx_make_message((uint8_t *)(uintptr_t)addr, pkt, request,
							 layout, first, count, &cursor),
				     (uint32_t)(message.sges[0].length_key >> 32));
		if (count > 1)
			message.content = (struct efa_tx_content){
				EFA_MESSAGE_PACK, (uint8_t)count, {EFA_TX_IN_MBUF}};
		/* Each message takes a reference with it. */
		rte_mbuf_refcnt_update(message.mbuf, 1);
		efa_sq_begin();
		efa_tx_post_copies(txq, &message, targets->routes, targets->nb_routes,
				   targets->nb_sends);
		first += count;
	}
	efa_sq_end(&txq->qp);
}

/* Segments are copied anyway, so they are packed whenever all their receivers take packs. */
static void
efa_tx_lay_out(const struct efa_txq *txq, const struct efa_tx_targets *targets,
	       struct efa_tx_layout *layout)
{
	const uint32_t room = rte_pktmbuf_data_room_size(txq->copy_pools.bulk);
	uint32_t max_pack = txq->max_packed_frame != 0 ? room : 0, count;

	for (uint32_t i = 0; i < targets->nb_routes; i++)
		if (txq->verdicts[i] == SEND_NOW)
			max_pack = layout->length <= txq->targets[i]->max_packed_frame ?
					   RTE_MIN(max_pack, (uint32_t)txq->targets[i]->max_pack) :
					   0;
	layout->per_pack = 1;
	layout->stride = layout->length;
	if (max_pack != 0 && layout->nb_segments > 1) {
		count = (max_pack - efa_pack_index_size(0)) / (layout->length + sizeof(uint16_t));
		layout->per_pack = RTE_MIN(count, (uint32_t)EFA_PACK_MAX_FRAMES);
		layout->stride = RTE_ALIGN(efa_pack_index_size(layout->per_pack) +
						   layout->per_pack * layout->length,
					   (uint32_t)sizeof(uint16_t));
	}
	count = (layout->nb_segments + layout->per_pack - 1) / layout->per_pack;
	layout->nb_messages = count * efa_tx_nb_messages(txq, layout->length);
	layout->per_buffer = RTE_MAX(room / layout->stride, 1u);
	layout->nb_buffers = (count + layout->per_buffer - 1) / layout->per_buffer;
}

/* Give each target its verdict on the first segment. False if one says to wait. */
static bool
efa_tx_check_targets(struct efa_txq *txq, const struct rte_mbuf *pkt,
		     const struct efa_tx_request *request, const struct efa_tx_layout *layout,
		     struct efa_tx_targets *targets)
{
	const uint32_t room = rte_pktmbuf_data_room_size(txq->copy_pools.bulk);
	/* The first segment begins as the frame does, and all have its addresses and ports. */
	struct rte_mbuf first = {.buf_addr = pkt->buf_addr, .data_off = pkt->data_off};

	first.data_len = pkt->data_len;
	first.next = pkt->next;
	first.pkt_len = request->header_size + layout->payload;
	for (uint32_t i = 0; i < targets->nb_routes; i++) {
		const struct efa_route *route = targets->routes[i];
		enum efa_tx_verdict verdict = efa_tx_check_route(
			txq, route, &first, targets->flooded, false, &txq->targets[i]);

		if (layout->length > RTE_MIN(room, (uint32_t)route->max_vlan_frame) &&
		    !route->departed && verdict != DROP_QUEUE_STOPPED)
			verdict = DROP_TOO_LONG;
		if (verdict == SEND_LATER)
			return false;
		txq->verdicts[i] = (uint8_t)verdict;
		targets->nb_sends += verdict == SEND_NOW;
	}
	return true;
}

/* Leave out the targets that cannot take all the messages, if that is allowed. False if not. */
static bool
efa_tx_check_credit(struct efa_txq *txq, uint32_t nb_messages, struct efa_tx_targets *targets)
{
	for (uint32_t i = 0; i < targets->nb_routes; i++)
		if (txq->verdicts[i] == SEND_NOW &&
		    !efa_tx_stream_takes(txq, targets->routes[i], txq->targets[i], nb_messages) &&
		    !efa_tx_leave_out(txq, targets->routes, i, &targets->nb_sends))
			return false;
	return true;
}

/* Returns 0, -EAGAIN if a peer must be waited for, or the error of efa_tx_get_copy_buffers(). */
static int
efa_tx_get_buffers(struct efa_txq *txq, uint32_t nb_buffers, struct efa_tx_targets *targets,
		   struct efa_tx_payload *buffers)
{
	if (nb_buffers > MAX_BUFFERS)
		return -ENOMEM;
	while (targets->nb_sends != 0) {
		uint32_t most;
		const uint32_t greediest = efa_tx_greediest(txq, targets->nb_routes, &most);
		const int ret = efa_tx_get_copy_buffers(txq, most, buffers, nb_buffers);

		if (ret != -ENOBUFS || most == 0)
			return ret;
		if (!efa_tx_leave_out(txq, targets->routes, greediest, &targets->nb_sends))
			return -EAGAIN;
	}
	return 0;
}

bool
efa_tx_send_segments(struct efa_txq *txq, struct rte_mbuf *pkt,
		     const struct efa_tx_request *request)
{
	const uint32_t total = pkt->pkt_len - request->header_size;
	struct efa_tx_layout layout = {.nb_segments = 1, .payload = total};
	struct efa_tx_payload buffers[MAX_BUFFERS];
	struct efa_tx_stats *stats = txq->stats;
	struct efa_tx_targets targets;
	uint64_t *drop_counter = NULL;
	int ret;

	if (request->header_size != 0 && total > pkt->tso_segsz) {
		layout.payload = pkt->tso_segsz;
		layout.nb_segments = (total + layout.payload - 1) / layout.payload;
	}
	layout.length =
		request->header_size + layout.payload + (request->has_vlan ? RTE_VLAN_HLEN : 0);
	efa_tx_free_bufs(txq, UINT32_MAX);
	targets = efa_tx_find_targets(txq, pkt);
	if (!efa_tx_check_targets(txq, pkt, request, &layout, &targets))
		return false;
	if (targets.nb_routes == 0) {
		drop_counter = &stats->drop_no_peer;
	} else if (targets.nb_sends != 0) {
		efa_tx_lay_out(txq, &targets, &layout);
		if (layout.nb_messages > MAX_MESSAGES ||
		    layout.nb_messages * targets.nb_sends > txq->depth) {
			drop_counter = &stats->drop_ring_too_small;
		} else if (!efa_tx_check_credit(txq, layout.nb_messages, &targets)) {
			return false;
		} else if (layout.nb_messages * targets.nb_sends > efa_tx_nb_free(txq)) {
			if (!efa_tx_has_starved(txq))
				return false;
			drop_counter = &stats->drop_stalled_peer;
		} else if ((ret = efa_tx_get_buffers(txq, layout.nb_buffers, &targets, buffers)) !=
			   0) {
			if (ret == -EAGAIN || (ret == -ENOBUFS && !efa_tx_has_starved(txq)))
				return false;
			drop_counter = &stats->drop_no_memory;
		}
	}
	if (drop_counter != NULL)
		return efa_tx_drop_for_all(txq, pkt, layout.nb_segments, targets.nb_routes,
					   drop_counter);
	efa_tx_count_dropped_copies(txq, targets.nb_routes, layout.nb_segments);
	if (targets.nb_sends != 0) {
		efa_tx_post_segments(txq, pkt, request, &layout, &targets, buffers);
		for (uint32_t i = 0; i < layout.nb_buffers; i++)
			rte_pktmbuf_free(buffers[i].mbuf);
		efa_stat_add(request->header_size != 0 ? &stats->tso : &stats->copied, 1);
	}
	rte_pktmbuf_free(pkt);
	return true;
}
