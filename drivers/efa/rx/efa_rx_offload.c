/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Rx offloads: what the CPU adds to frames once a burst has them in order, filtered and counted. */

#include <rte_cycles.h>
#include <rte_mbuf_dyn.h>

#include "efa_rx.h"
#include "l2/efa_cksum.h"

static __rte_always_inline uint64_t
efa_rx_check_l4(const struct rte_mbuf *pkt, const struct efa_headers *headers, uint32_t offloads)
{
	const bool is_udp = headers->protocol == IPPROTO_UDP;
	uint16_t udp_cksum = 0;
	uint32_t size;

	if ((offloads & (is_udp ? EFA_RX_UDP_CKSUM : EFA_RX_TCP_CKSUM)) == 0)
		return RTE_MBUF_F_RX_L4_CKSUM_UNKNOWN;
	size = efa_cksum_l4_size(pkt, headers);
	if (unlikely(size == 0))
		return RTE_MBUF_F_RX_L4_CKSUM_UNKNOWN;
	if (is_udp) {
		efa_frame_read(pkt, headers->l4_offset + offsetof(struct rte_udp_hdr, dgram_cksum),
			       &udp_cksum, sizeof(udp_cksum));
		/* Zero says that there is none, which only IPv4 allows. */
		if (udp_cksum == 0)
			return RTE_ETH_IS_IPV4_HDR(headers->ptype) ?
				       RTE_MBUF_F_RX_L4_CKSUM_UNKNOWN :
				       RTE_MBUF_F_RX_L4_CKSUM_BAD;
	}
	return efa_cksum_fold(efa_cksum_l4(pkt, headers, size)) == EFA_CKSUM_RIGHT ?
		       RTE_MBUF_F_RX_L4_CKSUM_GOOD :
		       RTE_MBUF_F_RX_L4_CKSUM_BAD;
}

static __rte_always_inline void
efa_rx_classify(struct efa_rxq *rxq, struct rte_mbuf *pkt, const struct efa_headers *headers,
		uint32_t offloads)
{
	uint64_t flags;

	pkt->packet_type = headers->ptype;
	if ((offloads & EFA_RX_CKSUM) == 0)
		return;
	flags = efa_rx_check_l4(pkt, headers, offloads);
	if ((offloads & EFA_RX_IPV4_CKSUM) != 0 && RTE_ETH_IS_IPV4_HDR(headers->ptype) &&
	    headers->l4_offset <= pkt->pkt_len)
		flags |= efa_cksum_fold(efa_cksum_ipv4_header(pkt, headers)) == EFA_CKSUM_RIGHT ?
				 RTE_MBUF_F_RX_IP_CKSUM_GOOD :
				 RTE_MBUF_F_RX_IP_CKSUM_BAD;
	if (unlikely((flags & (RTE_MBUF_F_RX_IP_CKSUM_BAD | RTE_MBUF_F_RX_L4_CKSUM_BAD)) != 0))
		efa_stat_add(&rxq->stats->bad_cksum, 1);
	pkt->ol_flags |= flags;
}

static __rte_noinline void
efa_rx_offload_any(struct efa_rxq *rxq, struct rte_mbuf *pkt, uint32_t offloads)
{
	struct efa_headers headers;

	efa_frame_parse(pkt, &headers);
	efa_rx_classify(rxq, pkt, &headers, offloads);
}

static __rte_noinline void
efa_rx_offload_all(struct efa_rxq *rxq, struct rte_mbuf **rx_pkts, size_t nb_pkts,
		   uint32_t offloads)
{
	const size_t nb_summed =
		(offloads & (EFA_RX_TCP_CKSUM | EFA_RX_UDP_CKSUM)) != 0 ? nb_pkts : 0;

	for (size_t i = 0; i < nb_pkts; i++) {
		struct rte_mbuf *pkt = rx_pkts[i];
		struct efa_headers headers;

		/* The next frame's bytes come from memory while this one's are summed. */
		if (pkt->data_len > 2 * RTE_CACHE_LINE_SIZE && i + 1 < nb_summed)
			efa_rx_prefetch(efa_rx_landing(rx_pkts[i + 1]), rx_pkts[i + 1]->data_len);
		if ((offloads & EFA_RX_VLAN_STRIP) != 0 &&
		    pkt->data_len >= RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN)
			rte_vlan_strip(pkt);
		if (unlikely(!efa_frame_parse_plain(pkt, &headers))) {
			efa_rx_offload_any(rxq, pkt, offloads);
			continue;
		}
		efa_rx_classify(rxq, pkt, &headers, offloads);
	}
}

static __rte_noinline void
efa_rx_offload_hash(const struct efa_rx_rss *rss, struct rte_mbuf **rx_pkts, size_t nb_pkts)
{
	const struct efa_toeplitz *toeplitz = rss->toeplitz;
	const uint16_t types = rss->types;

	for (size_t i = 0; i < nb_pkts; i++) {
		struct rte_mbuf *pkt = rx_pkts[i];

		if (efa_frame_hash(pkt, types, toeplitz, &pkt->hash.rss))
			pkt->ol_flags |= RTE_MBUF_F_RX_RSS_HASH;
	}
}

void
efa_rx_stamp(const struct efa_rxq *rxq, struct rte_mbuf **rx_pkts, uint32_t nb_pkts, uint64_t time)
{
	for (uint32_t i = 0; i < nb_pkts; i++) {
		struct rte_mbuf *pkt = rx_pkts[i];

		if ((pkt->ol_flags & rxq->timestamp_flag) != 0)
			continue;
		*RTE_MBUF_DYNFIELD(pkt, rxq->timestamp_offset, rte_mbuf_timestamp_t *) = time;
		pkt->ol_flags |= rxq->timestamp_flag;
	}
}

/* One reading of the clock serves all that a burst found, with a message that it did not finish. */
static __rte_noinline void
efa_rx_stamp_burst(struct efa_rxq *rxq, struct rte_mbuf **rx_pkts, uint32_t nb_pkts)
{
	const uint64_t now = rte_rdtsc();

	efa_rx_stamp(rxq, rx_pkts, nb_pkts, now);
	if (rxq->current.seen_at == 0)
		rxq->current.seen_at = now;
}

void
efa_rx_offload(struct efa_rxq *rxq, struct rte_mbuf **rx_pkts, uint32_t nb_pkts)
{
	const uint32_t offloads = EFA_LOAD(&rxq->offloads);

	if ((offloads & EFA_RX_TIMESTAMP) != 0)
		efa_rx_stamp_burst(rxq, rx_pkts, nb_pkts);
	if (unlikely(efa_table_update_pending(&rxq->rss_table)))
		rxq->rss = efa_table_take(&rxq->rss_table);
	/* The sender chose the queue by the frame with all its tags, so hash before stripping. */
	if ((offloads & EFA_RX_HASH) != 0)
		efa_rx_offload_hash(rxq->rss, rx_pkts, nb_pkts);
	if ((offloads & EFA_RX_PTYPE) != 0)
		efa_rx_offload_all(rxq, rx_pkts, nb_pkts, offloads);
}
