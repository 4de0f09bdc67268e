/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * Each frame to or from Linux has a virtio-net header, so one system call can carry up to 64 KiB of
 * a TCP stream. The EFA port cuts such a frame into segments, and the far end joins them again.
 */

#include <stdalign.h>

#include <rte_ip.h>
#include <rte_net.h>
#include <rte_tcp.h>

#include "tap.h"

/* Two VLAN tags, IPv6 with no extension, and TCP with all the options that fit. */
#define MAX_HEADERS (MAX_FRAME_OVERHEAD + sizeof(struct rte_ipv6_hdr) + 60)

/* A received TCP segment that may be joined with its neighbours. */
struct segment {
	bool is_ipv4;
	bool is_pushed;
	uint16_t l3_offset;
	uint16_t l4_offset;
	uint16_t header_size;
	uint16_t data_size;
	uint16_t ip_id;
	uint32_t seq;
	/* Zero in the fields that differ among the segments of one TSO frame. */
	alignas(uint16_t) uint8_t headers[MAX_HEADERS];
};

/* Linux has put the pseudo-header's sum in the field, which may be that of a frame in a tunnel. */
static void
finish_checksum(struct rte_mbuf *pkt, const struct virtio_net_hdr *header)
{
	const uint32_t offset = header->csum_start + header->csum_offset;
	uint16_t sum;

	if (offset + sizeof(sum) > pkt->data_len)
		return;
	sum = ~rte_raw_cksum(rte_pktmbuf_mtod_offset(pkt, void *, header->csum_start),
			     pkt->data_len - header->csum_start);
	/* To UDP, zero means that there is none. */
	if (sum == 0)
		sum = UINT16_MAX;
	memcpy(rte_pktmbuf_mtod_offset(pkt, void *, offset), &sum, sizeof(sum));
}

/* rte_net_get_ptype() takes an 802.1ad tag for two tags, and two 802.1Q tags for one. */
static uint16_t
l2_length(const struct rte_mbuf *pkt)
{
	uint16_t length = RTE_ETHER_HDR_LEN;

	for (; length + RTE_VLAN_HLEN <= pkt->data_len; length += RTE_VLAN_HLEN) {
		const rte_be16_t type = *rte_pktmbuf_mtod_offset(pkt, const rte_be16_t *,
								 length - RTE_ETHER_TYPE_LEN);

		if (type != RTE_BE16(RTE_ETHER_TYPE_VLAN) && type != RTE_BE16(RTE_ETHER_TYPE_QINQ))
			break;
	}
	return length;
}

void
offload_from_linux(struct rte_mbuf *pkt)
{
	struct virtio_net_hdr header;
	const struct rte_tcp_hdr *tcp;

	memcpy(&header, rte_pktmbuf_mtod(pkt, void *), sizeof(header));
	rte_pktmbuf_adj(pkt, sizeof(header));
	pkt->packet_type = rte_net_get_ptype(
		pkt, NULL, RTE_PTYPE_L2_MASK | RTE_PTYPE_L3_MASK | RTE_PTYPE_L4_MASK);
	if ((header.flags & VIRTIO_NET_HDR_F_NEEDS_CSUM) == 0)
		return;
	if (header.gso_type == VIRTIO_NET_HDR_GSO_NONE) {
		finish_checksum(pkt, &header);
		return;
	}
	/* The port checks all this against the frame, and counts one that it must drop. */
	pkt->ol_flags =
		RTE_MBUF_F_TX_TCP_SEG | (header.gso_type == VIRTIO_NET_HDR_GSO_TCPV4 ?
						 RTE_MBUF_F_TX_IPV4 | RTE_MBUF_F_TX_IP_CKSUM :
						 RTE_MBUF_F_TX_IPV6);
	tcp = rte_pktmbuf_mtod_offset(pkt, const struct rte_tcp_hdr *, header.csum_start);
	pkt->l2_len = l2_length(pkt);
	pkt->l3_len = header.csum_start - pkt->l2_len;
	pkt->l4_len = header.csum_start + sizeof(*tcp) <= pkt->data_len ?
			      (tcp->data_off >> 4) * sizeof(uint32_t) :
			      0;
	pkt->tso_segsz = header.gso_size;
}

static bool
has_good_checksums(const struct rte_mbuf *pkt)
{
	return (pkt->ol_flags & RTE_MBUF_F_RX_L4_CKSUM_MASK) == RTE_MBUF_F_RX_L4_CKSUM_GOOD &&
	       (pkt->ol_flags & RTE_MBUF_F_RX_IP_CKSUM_MASK) != RTE_MBUF_F_RX_IP_CKSUM_BAD;
}

/* False unless it is undamaged TCP data, with no IP option, no padding and no flag but ACK or PSH.
 */
static bool
parse_segment(const struct rte_mbuf *pkt, struct segment *segment)
{
	const uint32_t l2 = pkt->packet_type & RTE_PTYPE_L2_MASK;
	const uint32_t l3 = pkt->packet_type & RTE_PTYPE_L3_MASK;
	const int nb_tags = l2 == RTE_PTYPE_L2_ETHER_QINQ ? 2 : l2 == RTE_PTYPE_L2_ETHER_VLAN;
	struct rte_tcp_hdr *tcp;
	uint32_t end;

	if ((pkt->packet_type & RTE_PTYPE_L4_MASK) != RTE_PTYPE_L4_TCP ||
	    (l3 != RTE_PTYPE_L3_IPV4 && l3 != RTE_PTYPE_L3_IPV6) || !has_good_checksums(pkt))
		return false;
	memcpy(segment->headers, rte_pktmbuf_mtod(pkt, void *), MAX_HEADERS);
	segment->is_ipv4 = l3 == RTE_PTYPE_L3_IPV4;
	segment->l3_offset = RTE_ETHER_HDR_LEN + nb_tags * RTE_VLAN_HLEN;
	if (segment->is_ipv4) {
		struct rte_ipv4_hdr *ip = (void *)&segment->headers[segment->l3_offset];

		segment->l4_offset = segment->l3_offset + sizeof(*ip);
		segment->ip_id = rte_be_to_cpu_16(ip->packet_id);
		end = segment->l3_offset + rte_be_to_cpu_16(ip->total_length);
		ip->total_length = ip->packet_id = ip->hdr_checksum = 0;
	} else {
		struct rte_ipv6_hdr *ip = (void *)&segment->headers[segment->l3_offset];

		segment->l4_offset = segment->l3_offset + sizeof(*ip);
		segment->ip_id = 0;
		end = segment->l4_offset + rte_be_to_cpu_16(ip->payload_len);
		ip->payload_len = 0;
	}
	tcp = (void *)&segment->headers[segment->l4_offset];
	segment->header_size = segment->l4_offset + (tcp->data_off >> 4) * sizeof(uint32_t);
	segment->data_size = end - segment->header_size;
	segment->seq = rte_be_to_cpu_32(tcp->sent_seq);
	segment->is_pushed = (tcp->tcp_flags & RTE_TCP_PSH_FLAG) != 0;
	tcp->tcp_flags &= ~RTE_TCP_PSH_FLAG;
	tcp->sent_seq = tcp->cksum = 0;
	return tcp->tcp_flags == RTE_TCP_ACK_FLAG && end == pkt->pkt_len &&
	       segment->header_size >= segment->l4_offset + sizeof(*tcp) &&
	       segment->header_size < end;
}

/* If Linux forwards the joined frame, cutting it must give back the same segments. */
static bool
continues(const struct segment *first, uint16_t index, const struct segment *next)
{
	const uint32_t offset = (uint32_t)index * first->data_size;

	return next->header_size == first->header_size &&
	       memcmp(next->headers, first->headers, first->header_size) == 0 &&
	       next->seq == first->seq + offset && next->data_size <= first->data_size &&
	       (!first->is_ipv4 || next->ip_id == (uint16_t)(first->ip_id + index)) &&
	       first->header_size + offset + next->data_size <= UINT16_MAX;
}

/* Make the first segment's headers those of the whole, whose TCP checksum is left open. */
static void
rewrite_headers(struct rte_mbuf *pkt, const struct segment *first, uint32_t size, bool is_pushed)
{
	struct rte_tcp_hdr *tcp =
		rte_pktmbuf_mtod_offset(pkt, struct rte_tcp_hdr *, first->l4_offset);
	void *l3 = rte_pktmbuf_mtod_offset(pkt, void *, first->l3_offset);

	if (first->is_ipv4) {
		struct rte_ipv4_hdr *ip = l3;

		ip->total_length = rte_cpu_to_be_16(size - first->l3_offset);
		ip->hdr_checksum = 0;
		ip->hdr_checksum = rte_ipv4_cksum(ip);
		tcp->cksum = rte_ipv4_phdr_cksum(ip, 0);
	} else {
		struct rte_ipv6_hdr *ip = l3;

		ip->payload_len = rte_cpu_to_be_16(size - first->l4_offset);
		tcp->cksum = rte_ipv6_phdr_cksum(ip, 0);
	}
	if (is_pushed)
		tcp->tcp_flags |= RTE_TCP_PSH_FLAG;
}

uint16_t
offload_to_linux(struct rte_mbuf **pkts, uint16_t nb_pkts, struct virtio_net_hdr *header,
		 struct iovec *parts)
{
	uint32_t size = pkts[0]->data_len;
	struct segment first, next;
	uint16_t count = 1;
	bool is_pushed;

	*header = (struct virtio_net_hdr){
		.flags = has_good_checksums(pkts[0]) ? VIRTIO_NET_HDR_F_DATA_VALID : 0};
	parts[0] = (struct iovec){rte_pktmbuf_mtod(pkts[0], void *), size};
	if (nb_pkts == 1 || !parse_segment(pkts[0], &first))
		return 1;
	is_pushed = first.is_pushed;
	while (count < nb_pkts && !is_pushed && parse_segment(pkts[count], &next) &&
	       continues(&first, count, &next)) {
		parts[count] = (struct iovec){
			rte_pktmbuf_mtod_offset(pkts[count], void *, next.header_size),
			next.data_size};
		count++;
		size += next.data_size;
		is_pushed = next.is_pushed;
		if (next.data_size != first.data_size)
			break;
	}
	if (count == 1)
		return 1;
	rewrite_headers(pkts[0], &first, size, is_pushed);
	*header = (struct virtio_net_hdr){
		.flags = VIRTIO_NET_HDR_F_NEEDS_CSUM,
		.gso_type = first.is_ipv4 ? VIRTIO_NET_HDR_GSO_TCPV4 : VIRTIO_NET_HDR_GSO_TCPV6,
		.hdr_len = first.header_size,
		.gso_size = first.data_size,
		.csum_start = first.l4_offset,
		.csum_offset = offsetof(struct rte_tcp_hdr, cksum),
	};
	return count;
}
