/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef TEST_EFA_FRAME_H
#define TEST_EFA_FRAME_H

/*
 * What the two ends send each other. Frames are UDP datagrams, since networks such as a VPC carry
 * nothing but IP. Requests and replies hold JSON.
 */

#include <jansson.h>

#include <rte_ether.h>
#include <rte_ip.h>
#include <rte_mbuf.h>
#include <rte_udp.h>

#include "test.h"

/* Ethernet's shortest frame, without the checksum. */
#define FRAME_MIN_SIZE 60
/* Every port takes this much, so requests and replies keep within it. */
#define FRAME_STANDARD_SIZE (RTE_ETHER_HDR_LEN + RTE_ETHER_MTU)

#define FRAME_MAGIC 0xefa7
#define FRAME_UDP_PORT 7600
#define PROTOCOL_VERSION 1

enum frame_type {
	FRAME_REQUEST, /* seq: a number of the client's choice above, a rising one below bit 32 */
	FRAME_REPLY,   /* seq: the request's */
	FRAME_DATA,
	FRAME_DATA_WANTS_ACK,
	FRAME_ECHO,
	FRAME_ACK, /* seq: that of the frame which asked for it */
};

struct frame_header {
	struct rte_ether_hdr ether;
	struct rte_ipv4_hdr ip;
	struct rte_udp_hdr udp;
	rte_be16_t magic;
	uint8_t type;
	uint8_t queue;
	rte_be32_t test_id;
	rte_be64_t seq;
} __attribute__((packed, aligned(2)));

/* Where a client's frames come from and go to. */
struct route {
	struct rte_ether_addr mac;
	struct rte_ether_addr peer_mac;
	rte_be32_t ip;
	rte_be32_t peer_ip;
};

void frame_header_init(struct frame_header *header, const struct route *route, enum frame_type type,
		       unsigned int queue, uint32_t size);

/* Turn a received header into that of an answer from mac, of the same size. */
void frame_header_turn(struct frame_header *header, const struct rte_ether_addr *mac,
		       enum frame_type type);

/* Cut a received frame down to a header and padding. */
void frame_shorten(struct rte_mbuf *mbuf);

/* NULL if the pool is empty or the message too long. */
struct rte_mbuf *frame_from_json(struct rte_mempool *pool, const struct frame_header *header,
				 const json_t *message);

/* NULL if the frame holds no JSON object. */
json_t *frame_to_json(const struct rte_mbuf *mbuf);

/* Make an mbuf into the data frame with this number. */
void frame_build(struct rte_mbuf *mbuf, const struct frame_header *header, const struct test *test,
		 uint64_t seq);

/* Whether a data frame or an echo has the size and contents that its header implies. */
bool frame_intact(const struct rte_mbuf *mbuf, const struct test *test);

/* NULL if the frame is not this program's. */
static inline struct frame_header *
frame_header_of(const struct rte_mbuf *mbuf)
{
	struct frame_header *header = rte_pktmbuf_mtod(mbuf, struct frame_header *);

	if (mbuf->data_len < sizeof(*header) ||
	    header->ether.ether_type != RTE_BE16(RTE_ETHER_TYPE_IPV4) ||
	    header->ip.next_proto_id != IPPROTO_UDP || header->magic != RTE_BE16(FRAME_MAGIC))
		return NULL;
	return header;
}

static inline bool
frame_belongs_to(const struct frame_header *header, const struct test *test)
{
	return header->test_id == rte_cpu_to_be_32(test->id) && header->queue < test->queues;
}

#endif /* TEST_EFA_FRAME_H */
