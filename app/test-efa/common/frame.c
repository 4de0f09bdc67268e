/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#include "frame.h"

#include "payload.h"

/* Each queue has a source port of its own, for RSS to spread. */
#define FIRST_SOURCE_PORT 49152
#define NB_SOURCE_PORTS (UINT16_MAX + 1 - FIRST_SOURCE_PORT)

static void
set_size(struct frame_header *header, uint32_t size)
{
	struct rte_ipv4_hdr ip = header->ip;

	ip.total_length = rte_cpu_to_be_16(size - sizeof(header->ether));
	ip.hdr_checksum = 0;
	ip.hdr_checksum = rte_ipv4_cksum(&ip);
	header->ip = ip;
	header->udp.dgram_len = rte_cpu_to_be_16(size - offsetof(struct frame_header, udp));
}

void
frame_header_init(struct frame_header *header, const struct route *route, enum frame_type type,
		  unsigned int queue, uint32_t size)
{
	RTE_BUILD_BUG_ON(sizeof(*header) > FRAME_MIN_SIZE);

	memset(header, 0, sizeof(*header));
	header->ether.dst_addr = route->peer_mac;
	header->ether.src_addr = route->mac;
	header->ether.ether_type = RTE_BE16(RTE_ETHER_TYPE_IPV4);
	header->ip.version_ihl = RTE_IPV4_VHL_DEF;
	header->ip.time_to_live = IPDEFTTL;
	header->ip.next_proto_id = IPPROTO_UDP;
	header->ip.src_addr = route->ip;
	header->ip.dst_addr = route->peer_ip;
	header->udp.src_port = rte_cpu_to_be_16(FIRST_SOURCE_PORT + queue);
	header->udp.dst_port = RTE_BE16(FRAME_UDP_PORT);
	header->magic = RTE_BE16(FRAME_MAGIC);
	header->type = type;
	header->queue = queue;
	set_size(header, size);
}

void
frame_header_turn(struct frame_header *header, const struct rte_ether_addr *mac,
		  enum frame_type type)
{
	rte_be32_t ip = header->ip.src_addr;
	rte_be16_t port = header->udp.src_port;

	header->ether.dst_addr = header->ether.src_addr;
	header->ether.src_addr = *mac;
	header->ip.src_addr = header->ip.dst_addr;
	header->ip.dst_addr = ip;
	header->udp.src_port = header->udp.dst_port;
	header->udp.dst_port = port;
	header->type = type;
}

void
frame_shorten(struct rte_mbuf *mbuf)
{
	mbuf->pkt_len = mbuf->data_len = FRAME_MIN_SIZE;
	set_size(rte_pktmbuf_mtod(mbuf, struct frame_header *), FRAME_MIN_SIZE);
}

struct rte_mbuf *
frame_from_json(struct rte_mempool *pool, const struct frame_header *header, const json_t *message)
{
	const size_t room = FRAME_STANDARD_SIZE - sizeof(*header);
	struct rte_mbuf *mbuf = rte_pktmbuf_alloc(pool);
	struct frame_header *copy;
	size_t length;

	if (mbuf == NULL)
		return NULL;
	copy = rte_pktmbuf_mtod(mbuf, struct frame_header *);
	length = json_dumpb(message, (char *)(copy + 1), room, JSON_COMPACT);
	if (length == 0 || length > room) {
		rte_pktmbuf_free(mbuf);
		return NULL;
	}
	mbuf->pkt_len = mbuf->data_len = sizeof(*header) + length;
	*copy = *header;
	set_size(copy, mbuf->pkt_len);
	return mbuf;
}

json_t *
frame_to_json(const struct rte_mbuf *mbuf)
{
	const size_t offset = sizeof(struct frame_header);
	json_t *message = json_loadb(rte_pktmbuf_mtod_offset(mbuf, const char *, offset),
				     mbuf->data_len - offset, JSON_DISABLE_EOF_CHECK, NULL);

	if (json_is_object(message))
		return message;
	json_decref(message);
	return NULL;
}

void
frame_build(struct rte_mbuf *mbuf, const struct frame_header *header, const struct test *test,
	    uint64_t seq)
{
	struct frame_header *copy = rte_pktmbuf_mtod(mbuf, struct frame_header *);
	/* About four acknowledgements a window keep it from running empty. */
	uint32_t ack_mask = rte_align32prevpow2(RTE_MAX(test->depth / 4, 1u)) - 1;

	mbuf->pkt_len = mbuf->data_len = test->size;
	*copy = *header;
	copy->seq = rte_cpu_to_be_64(seq);
	if (test->rss_queues != 0)
		copy->udp.src_port = rte_cpu_to_be_16(FIRST_SOURCE_PORT +
						      (seq * PAYLOAD_STEP >> 32) % NB_SOURCE_PORTS);
	if (!test->echo && (seq & ack_mask) == ack_mask)
		copy->type = FRAME_DATA_WANTS_ACK;
	if (test->verify)
		payload_fill((uint8_t *)(copy + 1), test->size - sizeof(*copy),
			     payload_key(test->id, header->queue, seq));
}

bool
frame_intact(const struct rte_mbuf *mbuf, const struct test *test)
{
	const struct frame_header *header = rte_pktmbuf_mtod(mbuf, const struct frame_header *);

	return mbuf->data_len == test->size &&
	       payload_intact((const uint8_t *)(header + 1), test->size - sizeof(*header),
			      payload_key(test->id, header->queue, rte_be_to_cpu_64(header->seq)));
}
