/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_TX_OFFLOAD_H
#define EFA_TX_OFFLOAD_H

/* What a frame asks of a Tx queue's offloads. */

#include "efa_tx.h"
#include "l2/efa_cksum.h"

/* The mbuf flags that ask for work. The others only say what the frame is. */
#define EFA_TX_REQUESTS                                                                            \
	(RTE_MBUF_F_TX_OFFLOAD_MASK &                                                              \
	 ~(RTE_MBUF_F_TX_IPV4 | RTE_MBUF_F_TX_IPV6 | RTE_MBUF_F_TX_OUTER_IPV4 |                    \
	   RTE_MBUF_F_TX_OUTER_IPV6 | RTE_MBUF_F_TX_TUNNEL_MASK))

/* The most that one frame's segments may come to, with their headers. */
#define EFA_TSO_MAX_BYTES (256u * 1024)

/* A request that has been checked against its frame. */
struct efa_tx_request {
	struct efa_headers headers; /* set only with a checksum or TSO */
	uint32_t l4_size;	    /* that the L4 checksum covers, without TSO */
	uint32_t ip_cksum_offset;   /* 0 if that checksum is not wanted */
	uint32_t l4_cksum_offset;   /* likewise */
	uint32_t header_size;	    /* that TSO repeats in each segment; 0 without TSO */
	bool has_vlan;
};

struct efa_tx_cksums {
	uint16_t ip, l4;
};

/* The checksums that are wanted of a frame without TSO, whatever their fields hold: *old. */
static __rte_always_inline struct efa_tx_cksums
efa_tx_cksums(const struct rte_mbuf *pkt, const struct efa_tx_request *request,
	      struct efa_tx_cksums *old)
{
	const struct efa_headers *headers = &request->headers;
	struct efa_tx_cksums cksums = {0};

	*old = cksums;
	if (request->ip_cksum_offset != 0) {
		efa_frame_read(pkt, request->ip_cksum_offset, &old->ip, sizeof(old->ip));
		cksums.ip = efa_cksum_finish(efa_cksum_ipv4_header(pkt, headers), old->ip);
	}
	if (request->l4_cksum_offset != 0) {
		efa_frame_read(pkt, request->l4_cksum_offset, &old->l4, sizeof(old->l4));
		cksums.l4 = efa_cksum_finish(efa_cksum_l4(pkt, headers, request->l4_size), old->l4);
		/* In UDP, zero would say that there is none. */
		if (cksums.l4 == 0 && headers->protocol == IPPROTO_UDP)
			cksums.l4 = UINT16_MAX;
	}
	return cksums;
}

/* Store checksums at these offsets of a frame's bytes; none where the offset is 0. */
static __rte_always_inline void
efa_tx_store_cksums(uint8_t *frame, uint32_t ip_offset, uint32_t l4_offset,
		    struct efa_tx_cksums cksums)
{
	if (ip_offset != 0)
		memcpy(frame + ip_offset, &cksums.ip, sizeof(cksums.ip));
	if (l4_offset != 0)
		memcpy(frame + l4_offset, &cksums.l4, sizeof(cksums.l4));
}

/* Put a tag into a frame, which then begins RTE_VLAN_HLEN bytes earlier. */
static __rte_always_inline void
efa_tx_insert_vlan(uint8_t *frame, uint16_t tci)
{
	const rte_be16_t tag[] = {RTE_BE16(RTE_ETHER_TYPE_VLAN), rte_cpu_to_be_16(tci)};

	efa_move_macs(frame - sizeof(tag), frame);
	memcpy(frame - sizeof(tag) + EFA_MACS_SIZE, tag, sizeof(tag));
}

/*
 * efa_tx_segment.c: send or drop all of a frame's segments, made in copy buffers.
 * Without TSO there is one. False if the frame must wait; it is then as it was.
 */
bool efa_tx_send_segments(struct efa_txq *txq, struct rte_mbuf *pkt,
			  const struct efa_tx_request *request);

#endif /* EFA_TX_OFFLOAD_H */
