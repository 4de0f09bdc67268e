/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The shapes of a frame: with or without headers for RSS, and in a pool or an external buffer. */

#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>

#include <rte_ip.h>
#include <rte_malloc.h>
#include <rte_thash.h>
#include <rte_udp.h>

#include "soak.h"

#define UDP_OFFSET (RTE_ETHER_HDR_LEN + sizeof(struct rte_ipv4_hdr))
#define ENVELOPE_SIZE (UDP_OFFSET + sizeof(struct rte_udp_hdr))
#define SOURCE_IP RTE_IPV4(192u, 0, 2, 1)
#define DESTINATION_IP RTE_IPV4(192u, 0, 2, 2)
#define DESTINATION_PORT 9
#define RSS_KEY_SIZE 40

/* Its length is kept so that it can be wiped. */
struct external {
	struct rte_mbuf_ext_shared_info info;
	bool in_dpdk_heap;
	uint16_t length;
	uint8_t bytes[];
};

/* Headers that RSS hashes, to go in front of a whole numbered frame. */
static void
write_envelope(uint8_t *bytes, const struct frame *frame, unsigned int tuple)
{
	const struct rte_ether_hdr ether = {frame->dst, frame->src, RTE_BE16(RTE_ETHER_TYPE_IPV4)};
	const struct rte_ipv4_hdr ip = {.version_ihl = RTE_IPV4_VHL_DEF,
					.next_proto_id = IPPROTO_UDP,
					.src_addr = RTE_BE32(SOURCE_IP),
					.dst_addr = RTE_BE32(DESTINATION_IP)};
	const struct rte_udp_hdr udp = {.src_port = rte_cpu_to_be_16(tuple),
					.dst_port = RTE_BE16(DESTINATION_PORT)};

	memcpy(bytes, &ether, sizeof(ether));
	memcpy(bytes + sizeof(ether), &ip, sizeof(ip));
	memcpy(bytes + UDP_OFFSET, &udp, sizeof(udp));
}

/* If the device reads the buffer after this, its frame arrives damaged. */
static void
free_external(void *address __rte_unused, void *opaque)
{
	struct external *external = opaque;

	explicit_bzero(external->bytes, external->length);
	if (external->in_dpdk_heap)
		rte_free(external);
	else
		free(external);
}

static struct rte_mbuf *
external_from_bytes(struct rte_mempool *pool, const uint8_t *bytes, uint16_t length)
{
	/* The driver registers DPDK's heap, and must copy from the C library's. */
	const bool in_dpdk_heap = pick(2) == 0;
	const size_t size = sizeof(struct external) + length;
	struct external *external = in_dpdk_heap ? rte_malloc(NULL, size, 0) : malloc(size);
	struct rte_mbuf *mbuf = rte_pktmbuf_alloc(pool);

	TEST_ASSERT(external != NULL && mbuf != NULL);
	*external = (struct external){
		.info = {.free_cb = free_external, .fcb_opaque = external, .refcnt = 1},
		.in_dpdk_heap = in_dpdk_heap,
		.length = length,
	};
	memcpy(external->bytes, bytes, length);
	rte_pktmbuf_attach_extbuf(mbuf, external->bytes, RTE_BAD_IOVA, length, &external->info);
	mbuf->pkt_len = mbuf->data_len = length;
	return mbuf;
}

struct rte_mbuf *
shape_make(struct rte_mempool *pool, struct frame frame, unsigned int tuple, bool external)
{
	uint32_t words[(RTE_ALIGN(ENVELOPE_SIZE, 4) + MAX_LENGTH) / 4 + 1];
	uint8_t *start = (uint8_t *)words + RTE_ALIGN(ENVELOPE_SIZE, 4);
	uint32_t length;

	if (tuple != NOT_IP)
		frame.length = RTE_MIN(frame.length, MAX_LENGTH - ENVELOPE_SIZE);
	length = frame_write(start, &frame);
	if (tuple != NOT_IP) {
		start -= ENVELOPE_SIZE;
		length += ENVELOPE_SIZE;
		write_envelope(start, &frame, tuple);
	}
	return external ? external_from_bytes(pool, start, length) :
			  mbuf_from_bytes(pool, start, length);
}

struct frame
shape_consume(struct rte_mbuf *mbuf)
{
	const struct rte_ether_hdr *ether = rte_pktmbuf_mtod(mbuf, const struct rte_ether_hdr *);
	uint8_t envelope[ENVELOPE_SIZE], expected[ENVELOPE_SIZE];
	struct frame frame;

	if (ether->ether_type != RTE_BE16(RTE_ETHER_TYPE_IPV4))
		return frame_consume(mbuf);
	memcpy(envelope, ether, sizeof(envelope));
	TEST_ASSERT(rte_pktmbuf_adj(mbuf, ENVELOPE_SIZE) != NULL);
	frame = frame_consume(mbuf);
	write_envelope(expected, &frame, envelope[UDP_OFFSET + 1]);
	TEST_ASSERT(memcmp(envelope, expected, sizeof(envelope)) == 0,
		    "the headers of frame %u are damaged", frame.seq);
	return frame;
}

void
shape_rss_queues(uint16_t port, uint8_t queues[NB_TUPLES])
{
	struct rte_eth_rss_reta_entry64 reta[RTE_ETH_RSS_RETA_SIZE_512 / RTE_ETH_RETA_GROUP_SIZE];
	uint32_t key[RSS_KEY_SIZE / sizeof(uint32_t)];
	struct rte_eth_rss_conf conf = {.rss_key = (uint8_t *)key, .rss_key_len = sizeof(key)};
	struct rte_eth_dev_info info;

	memset(reta, 0xff, sizeof(reta));
	TEST_ASSERT_SUCCESS(rte_eth_dev_info_get(port, &info));
	TEST_ASSERT_SUCCESS(rte_eth_dev_rss_hash_conf_get(port, &conf));
	TEST_ASSERT_SUCCESS(rte_eth_dev_rss_reta_query(port, reta, info.reta_size));
	for (unsigned int tuple = 0; tuple < NB_TUPLES; tuple++) {
		uint32_t input[] = {SOURCE_IP, DESTINATION_IP, tuple << 16 | DESTINATION_PORT};
		uint32_t entry = rte_softrss(input, RTE_DIM(input), conf.rss_key) % info.reta_size;

		queues[tuple] =
			reta[entry / RTE_ETH_RETA_GROUP_SIZE].reta[entry % RTE_ETH_RETA_GROUP_SIZE];
	}
	queues[NOT_IP] = 0;
}
