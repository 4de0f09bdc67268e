/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * Tx offloads: checking what a frame asks for, and filling in its checksums where the mbuf is the
 * burst's alone. Any other frame is copied, as is one with TSO or a VLAN tag to insert.
 */

#include <rte_errno.h>

#include "common/efa_log.h"
#include "efa_tx.h"

/* The mbuf flags that ask for work. The others only say what the frame is. */
#define EFA_TX_REQUESTS                                                                            \
	(RTE_MBUF_F_TX_OFFLOAD_MASK &                                                              \
	 ~(RTE_MBUF_F_TX_IPV4 | RTE_MBUF_F_TX_IPV6 | RTE_MBUF_F_TX_OUTER_IPV4 |                    \
	   RTE_MBUF_F_TX_OUTER_IPV6 | RTE_MBUF_F_TX_TUNNEL_MASK))
/* The most that one frame's segments may come to, with their headers. */
#define EFA_TSO_MAX_BYTES (256u * 1024)

#define EDIT_BATCH 64
#define IP_REQUESTS (RTE_MBUF_F_TX_IP_CKSUM | RTE_MBUF_F_TX_L4_MASK | RTE_MBUF_F_TX_TCP_SEG)
/* With these, l2_len counts from the end of an outer IP header, and no tunnel offload is offered.
 */
#define OUTER_HEADERS (RTE_MBUF_F_TX_OUTER_IPV4 | RTE_MBUF_F_TX_OUTER_IPV6)

/* What was changed in a frame, so that a short burst can give it back as it was. */
struct efa_tx_edit {
	uint16_t ip_cksum_offset;
	uint16_t l4_cksum_offset;
	struct efa_tx_cksums old;
};

/* TSO brings the checksums with it, as on other adapters. */
static __rte_always_inline bool
efa_tx_is_configured(const struct efa_txq *txq, uint64_t ol_flags)
{
	uint64_t allowed = txq->offloads;

	if ((ol_flags & allowed & RTE_MBUF_F_TX_TCP_SEG) != 0)
		return (ol_flags & (EFA_TX_REQUESTS | RTE_MBUF_F_TX_TUNNEL_MASK) &
			~((allowed & RTE_MBUF_F_TX_VLAN) | RTE_MBUF_F_TX_TCP_SEG |
			  RTE_MBUF_F_TX_IP_CKSUM | RTE_MBUF_F_TX_TCP_CKSUM)) == 0;
	/* The L4 flags are a number, not bits. */
	switch (ol_flags & RTE_MBUF_F_TX_L4_MASK) {
	case RTE_MBUF_F_TX_TCP_CKSUM:
		allowed |= (allowed & EFA_TX_TCP_CKSUM) != 0 ? RTE_MBUF_F_TX_L4_MASK : 0;
		break;
	case RTE_MBUF_F_TX_UDP_CKSUM:
		allowed |= (allowed & EFA_TX_UDP_CKSUM) != 0 ? RTE_MBUF_F_TX_L4_MASK : 0;
		break;
	default:
		break;
	}
	return (ol_flags & EFA_TX_REQUESTS & ~allowed) == 0;
}

/* The IP header's own length does not count: it is the mbuf that says how much there is. */
static __rte_noinline bool
efa_tx_check_tso(const struct rte_mbuf *pkt, struct efa_tx_request *request)
{
	const struct efa_headers *headers = &request->headers;
	const uint32_t header_size = headers->l4_offset + pkt->l4_len;
	struct rte_tcp_hdr tcp;
	uint64_t nb_segments;

	if ((headers->ptype & RTE_PTYPE_L4_MASK) != RTE_PTYPE_L4_TCP || headers->dst_offset == 0 ||
	    pkt->tso_segsz == 0 || pkt->l4_len < sizeof(tcp) || header_size > pkt->pkt_len ||
	    !efa_frame_read(pkt, headers->l4_offset, &tcp, sizeof(tcp)) ||
	    (tcp.data_off >> 4) * sizeof(uint32_t) != pkt->l4_len)
		return false;
	request->header_size = header_size;
	request->l4_cksum_offset = headers->l4_offset + offsetof(struct rte_tcp_hdr, cksum);
	if (RTE_ETH_IS_IPV4_HDR(headers->ptype))
		request->ip_cksum_offset =
			headers->l3_offset + offsetof(struct rte_ipv4_hdr, hdr_checksum);
	nb_segments = ((uint64_t)pkt->pkt_len - header_size + pkt->tso_segsz - 1) / pkt->tso_segsz;
	return pkt->pkt_len + nb_segments * header_size - header_size <= EFA_TSO_MAX_BYTES;
}

static __rte_always_inline bool
efa_tx_check_headers(const struct rte_mbuf *pkt, struct efa_tx_request *request, bool fast_path)
{
	const struct efa_headers *headers = &request->headers;
	const uint64_t ol_flags = pkt->ol_flags;
	const uint64_t l4_request = ol_flags & RTE_MBUF_F_TX_L4_MASK;
	const uint64_t of_other_version = RTE_ETH_IS_IPV4_HDR(headers->ptype) ?
						  RTE_MBUF_F_TX_IPV6 :
						  RTE_MBUF_F_TX_IPV4 | RTE_MBUF_F_TX_IP_CKSUM;

	if (unlikely(headers->ptype == RTE_PTYPE_UNKNOWN ||
		     (ol_flags & (of_other_version | OUTER_HEADERS)) != 0 ||
		     pkt->l2_len < RTE_ETHER_HDR_LEN ||
		     headers->l4_offset != (uint32_t)pkt->l2_len + pkt->l3_len ||
		     headers->l4_offset > pkt->pkt_len))
		return false;
	if (!fast_path && (ol_flags & RTE_MBUF_F_TX_TCP_SEG) != 0)
		return efa_tx_check_tso(pkt, request);
	if ((ol_flags & RTE_MBUF_F_TX_IP_CKSUM) != 0)
		request->ip_cksum_offset =
			headers->l3_offset + offsetof(struct rte_ipv4_hdr, hdr_checksum);
	if (l4_request == 0)
		return true;
	request->l4_size = efa_cksum_l4_size(pkt, headers);
	if (l4_request == RTE_MBUF_F_TX_TCP_CKSUM) {
		request->l4_cksum_offset = headers->l4_offset + offsetof(struct rte_tcp_hdr, cksum);
		return request->l4_size != 0 && headers->protocol == IPPROTO_TCP;
	}
	request->l4_cksum_offset = headers->l4_offset + offsetof(struct rte_udp_hdr, dgram_cksum);
	return request->l4_size != 0 && headers->protocol == IPPROTO_UDP;
}

/* Returns 0, ENOTSUP for what the queue does not do, or EINVAL if the frame belies the request. */
static __rte_noinline int
efa_tx_check_request(const struct efa_txq *txq, const struct rte_mbuf *pkt,
		     struct efa_tx_request *request)
{
	if (!efa_tx_is_configured(txq, pkt->ol_flags))
		return ENOTSUP;
	if (!efa_tx_is_well_formed(pkt))
		return EINVAL;
	*request = (struct efa_tx_request){
		.tag_size = (pkt->ol_flags & RTE_MBUF_F_TX_VLAN) != 0 ? RTE_VLAN_HLEN : 0};
	if ((pkt->ol_flags & IP_REQUESTS) == 0)
		return 0;
	efa_frame_parse_ip(pkt, pkt->l2_len, &request->headers);
	return efa_tx_check_headers(pkt, request, false) ? 0 : EINVAL;
}

/*
 * The fast path of efa_tx_check_request(): one segment, with no TSO, and checksums only of plain
 * IPv4. False if the frame is any other, or is refused.
 */
static __rte_always_inline bool
efa_tx_check_plain(const struct efa_txq *txq, const struct rte_mbuf *pkt,
		   struct efa_tx_request *request)
{
	*request = (struct efa_tx_request){
		.tag_size = (pkt->ol_flags & RTE_MBUF_F_TX_VLAN) != 0 ? RTE_VLAN_HLEN : 0};
	if ((pkt->ol_flags & RTE_MBUF_F_TX_TCP_SEG) != 0 || pkt->nb_segs != 1 ||
	    pkt->data_len != pkt->pkt_len || !efa_tx_is_configured(txq, pkt->ol_flags))
		return false;
	if ((pkt->ol_flags & IP_REQUESTS) == 0)
		return pkt->data_len >= RTE_ETHER_HDR_LEN;
	return efa_frame_parse_plain_ip(pkt, pkt->l2_len, &request->headers) &&
	       efa_tx_check_headers(pkt, request, true);
}

/* Another holder may be reading a shared or attached buffer, and an external one be read-only. */
static __rte_always_inline bool
efa_tx_can_edit(const struct rte_mbuf *pkt, const struct efa_tx_request *request)
{
	const uint32_t last = RTE_MAX(request->ip_cksum_offset, request->l4_cksum_offset);

	return RTE_MBUF_DIRECT(pkt) && rte_mbuf_refcnt_read(pkt) == 1 &&
	       last + sizeof(uint16_t) <= pkt->data_len && request->tag_size == 0;
}

static __rte_always_inline void
efa_tx_edit(struct rte_mbuf *pkt, const struct efa_tx_request *request, struct efa_tx_edit *edit)
{
	uint8_t *frame = rte_pktmbuf_mtod(pkt, uint8_t *);

	edit->ip_cksum_offset = (uint16_t)request->ip_cksum_offset;
	edit->l4_cksum_offset = (uint16_t)request->l4_cksum_offset;
	efa_tx_store_cksums(frame, request->ip_cksum_offset, request->l4_cksum_offset,
			    efa_tx_cksums(pkt, request, &edit->old));
}

static __rte_noinline bool
efa_tx_edit_any(const struct efa_txq *txq, struct rte_mbuf *pkt, struct efa_tx_edit *edit)
{
	struct efa_tx_request request;

	if ((pkt->ol_flags & RTE_MBUF_F_TX_TCP_SEG) != 0 ||
	    efa_tx_check_request(txq, pkt, &request) != 0 || !efa_tx_can_edit(pkt, &request))
		return false;
	efa_tx_edit(pkt, &request, edit);
	return true;
}

/* Edit frames up to the first that cannot be sent in place. Returns how many. */
static __rte_noinline uint32_t
efa_tx_edit_run(const struct efa_txq *txq, struct rte_mbuf **tx_pkts, uint32_t nb_pkts,
		struct efa_tx_edit *edits)
{
	uint32_t i;

	for (i = 0; i < nb_pkts; i++) {
		struct rte_mbuf *pkt = tx_pkts[i];
		struct efa_tx_request request;

		if ((pkt->ol_flags & EFA_TX_REQUESTS) == 0)
			edits[i] = (struct efa_tx_edit){0};
		else if (likely(efa_tx_check_plain(txq, pkt, &request) &&
				efa_tx_can_edit(pkt, &request)))
			efa_tx_edit(pkt, &request, &edits[i]);
		else if (!efa_tx_edit_any(txq, pkt, &edits[i]))
			break;
	}
	return i;
}

/* Take a frame that is refused, or must be copied. False if it must wait. */
static __rte_noinline bool
efa_tx_offload_slow(struct efa_txq *txq, struct rte_mbuf *pkt)
{
	struct efa_tx_request request;
	const int error = efa_tx_check_request(txq, pkt, &request);

	if (error == 0)
		return efa_tx_append_copy(txq, pkt, &request) != 0;
	if (txq->stats->drop_offload == 0)
		EFA_LOG(WARNING, txq->qp.hw->port_name,
			"Tx queue %u drops frames with ol_flags %#" PRIx64 ": %s", txq->id,
			pkt->ol_flags,
			error == ENOTSUP ?
				"they ask for an offload that it was not configured with" :
				"their headers, l2_len, l3_len, l4_len or tso_segsz do not fit that");
	efa_stat_add(&txq->stats->drop_offload, 1);
	rte_pktmbuf_free(pkt);
	return true;
}

uint32_t
efa_tx_append_offloads(struct efa_txq *txq, struct rte_mbuf **tx_pkts, uint32_t nb_pkts)
{
	uint32_t nb_tx = 0;

	while (nb_tx < nb_pkts) {
		struct rte_mbuf **run = tx_pkts + nb_tx;
		struct efa_tx_edit edits[EDIT_BATCH];
		uint32_t count = 0, taken;

		if ((run[0]->ol_flags & (RTE_MBUF_F_TX_VLAN | RTE_MBUF_F_TX_TCP_SEG)) == 0)
			count = efa_tx_edit_run(
				txq, run, RTE_MIN(nb_pkts - nb_tx, (uint32_t)EDIT_BATCH), edits);
		if (count == 0) {
			if (!efa_tx_offload_slow(txq, run[0]))
				break;
			nb_tx++;
			continue;
		}
		taken = efa_tx_append(txq, run, count);
		nb_tx += taken;
		for (uint32_t i = taken; i < count; i++)
			efa_tx_store_cksums(rte_pktmbuf_mtod(run[i], uint8_t *),
					    edits[i].ip_cksum_offset, edits[i].l4_cksum_offset,
					    edits[i].old);
		if (taken != count)
			break;
	}
	return nb_tx;
}

/* The burst needs no pseudo-header's sum, so this only checks. */
uint16_t
efa_tx_prepare(void *queue, struct rte_mbuf **tx_pkts, uint16_t nb_pkts)
{
	for (uint16_t i = 0; i < nb_pkts; i++) {
		struct efa_tx_request request;
		int error;

		if ((tx_pkts[i]->ol_flags & EFA_TX_REQUESTS) == 0)
			continue;
		error = efa_tx_check_plain(queue, tx_pkts[i], &request) ?
				0 :
				efa_tx_check_request(queue, tx_pkts[i], &request);
		if (error == 0)
			error = -rte_validate_tx_offload(tx_pkts[i]);
		if (error != 0) {
			rte_errno = error;
			return i;
		}
	}
	return nb_pkts;
}
