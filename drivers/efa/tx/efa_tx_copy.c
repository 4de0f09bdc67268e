/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * Copying a frame, or the segments of TSO. rte_gso has no IPv6, leaves the checksums undone, and
 * would make each segment a chain that must be copied again.
 */

#include "efa_tx_copy.h"
#include "common/efa_pack.h"

/* Copy bytes from this place in a chain, and move the place on. */
static __rte_always_inline void
efa_tx_copy_bytes(uint8_t *to, const struct rte_mbuf **seg, uint32_t *offset, uint32_t size)
{
	while (size != 0) {
		uint32_t part;

		while (*offset >= (*seg)->data_len) {
			*offset -= (*seg)->data_len;
			*seg = (*seg)->next;
		}
		part = RTE_MIN(size, (*seg)->data_len - *offset);
		memcpy(to, rte_pktmbuf_mtod_offset(*seg, const void *, *offset), part);
		*offset += part;
		to += part;
		size -= part;
	}
}

/* Put the frame's headers before the payload of the next segment, which has this size with them. */
static __rte_noinline void
efa_tx_add_tso_headers(uint8_t *frame, const struct efa_tx_source *source, uint32_t size)
{
	const struct efa_tx_request *request = &source->request;
	const struct efa_headers *headers = &request->headers;
	const uint32_t l4_size = size - headers->l4_offset, number = source->nb_copied;
	const struct rte_mbuf *pkt = source->pkt, *seg = pkt;
	struct efa_tx_cksums cksums = {0};
	struct rte_tcp_hdr tcp;

	efa_tx_copy_bytes(frame, &seg, &(uint32_t){0}, request->header_size);
	memcpy(&tcp, frame + headers->l4_offset, sizeof(tcp));
	tcp.sent_seq =
		rte_cpu_to_be_32(rte_be_to_cpu_32(tcp.sent_seq) + number * source->segment_size);
	if (number != 0)
		tcp.tcp_flags &= (uint8_t)~RTE_TCP_CWR_FLAG;
	if (number + 1 != source->nb_segments)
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

uint8_t *
efa_tx_copy_to_pack(uint8_t *end, struct efa_tx_source *source)
{
	const struct efa_tx_request *request = &source->request;
	const struct rte_mbuf *pkt = source->pkt;
	const uint32_t size = RTE_MIN(request->header_size + source->segment_size,
				      pkt->pkt_len - source->nb_copied * source->segment_size);
	uint8_t *frame = end + EFA_PACK_NUMBER_SIZE + request->tag_size;
	struct efa_tx_cksums old;

	efa_tx_copy_bytes(frame + request->header_size, &source->seg, &source->offset,
			  size - request->header_size);
	if (request->header_size != 0)
		efa_tx_add_tso_headers(frame, source, size);
	else if ((request->ip_cksum_offset | request->l4_cksum_offset) != 0)
		efa_tx_store_cksums(frame, request->ip_cksum_offset, request->l4_cksum_offset,
				    efa_tx_cksums(pkt, request, &old));
	if (request->tag_size != 0) {
		const rte_be16_t tag[] = {RTE_BE16(RTE_ETHER_TYPE_VLAN),
					  rte_cpu_to_be_16(pkt->vlan_tci)};

		efa_move_macs(frame - sizeof(tag), frame);
		memcpy(frame - sizeof(tag) + EFA_MACS_SIZE, tag, sizeof(tag));
	}
	efa_pack_put_number(end, request->tag_size + size);
	source->nb_copied++;
	return frame + size;
}
