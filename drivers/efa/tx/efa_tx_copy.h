/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_TX_COPY_H
#define EFA_TX_COPY_H

/* Copying a frame into a message, with whatever offloads it has asked for. */

#include "l2/efa_cksum.h"

/* A frame's request for offloads, once it has been checked against the frame. */
struct efa_tx_request {
	struct efa_headers headers; /* set only with a checksum or TSO */
	uint32_t l4_size;	    /* that the L4 checksum covers, without TSO */
	uint32_t ip_cksum_offset;   /* 0 if that checksum is not wanted */
	uint32_t l4_cksum_offset;   /* likewise */
	uint32_t header_size;	    /* that TSO repeats in each segment; 0 without TSO */
	uint32_t tag_size;	    /* of the VLAN tag to insert, or 0 */
};

/* A frame that is being copied. With TSO it gives several segments, and otherwise one. */
struct efa_tx_source {
	struct rte_mbuf *pkt;
	const struct rte_mbuf *seg; /* where the next segment's payload lies */
	uint32_t offset;
	uint32_t segment_size; /* of the payload of each but the last */
	uint32_t nb_segments;
	uint32_t nb_copied;
	struct efa_tx_request request;
};

struct efa_tx_cksums {
	uint16_t ip, l4;
};

/* Whether the frame has a header, and its mbufs add up. */
static inline bool
efa_tx_is_well_formed(const struct rte_mbuf *pkt)
{
	const struct rte_mbuf *seg = pkt;
	uint32_t length = 0, nb_segs = 0;

	do {
		if (++nb_segs > pkt->nb_segs)
			return false;
		length += seg->data_len;
		seg = seg->next;
	} while (seg != NULL);
	return length == pkt->pkt_len && length >= RTE_ETHER_HDR_LEN;
}

/* request may be NULL. */
static inline void
efa_tx_source_init(struct efa_tx_source *source, struct rte_mbuf *pkt,
		   const struct efa_tx_request *request)
{
	*source = (struct efa_tx_source){
		.pkt = pkt, .seg = pkt, .segment_size = pkt->pkt_len, .nb_segments = 1};
	if (request == NULL)
		return;
	source->request = *request;
	source->offset = request->header_size;
	source->segment_size -= request->header_size;
	if (request->header_size != 0 && source->segment_size > pkt->tso_segsz) {
		source->nb_segments = (source->segment_size + pkt->tso_segsz - 1) / pkt->tso_segsz;
		source->segment_size = pkt->tso_segsz;
	}
}

/* The length of each segment but the last, which may be shorter. */
static inline uint32_t
efa_tx_source_length(const struct efa_tx_source *source)
{
	return source->request.tag_size + source->request.header_size + source->segment_size;
}

/* Copy the next segment to a pack's end, behind its length. Returns the new end. */
uint8_t *efa_tx_copy_to_pack(uint8_t *end, struct efa_tx_source *source);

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

#endif /* EFA_TX_COPY_H */
