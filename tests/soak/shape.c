/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * The shapes of a frame: with or without headers for RSS, and in a pool or an external buffer.
 * The fixture's frames are summed byte by byte, which would take longer than the driver does. These
 * are filled from a table, and compared with it.
 */

#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>

#include <rte_ip.h>
#include <rte_jhash.h>
#include <rte_malloc.h>
#include <rte_memcpy.h>
#include <rte_thash.h>
#include <rte_udp.h>

#include "soak.h"

#define UDP_OFFSET (RTE_ETHER_HDR_LEN + sizeof(struct rte_ipv4_hdr))
#define ENVELOPE_SIZE (UDP_OFFSET + sizeof(struct rte_udp_hdr))
#define SOURCE_IP RTE_IPV4(192u, 0, 2, 1)
#define DESTINATION_IP RTE_IPV4(192u, 0, 2, 2)
#define DESTINATION_PORT 9
#define RSS_KEY_SIZE 40
#define ETHER_TYPE 0x88b5 /* for experiments */
#define FILLER_STARTS 4096

static uint8_t filler[FILLER_STARTS + MAX_LENGTH];

/* The same in the stand-in. */
RTE_INIT(make_filler)
{
	uint32_t state = 1;

	for (size_t i = 0; i < sizeof(filler); i++) {
		state = state * 1664525 + 1013904223;
		filler[i] = state >> 24;
	}
}

/* Of the addresses, the numbers and the length. It also says where the filler starts. */
static uint32_t
digest_of(const struct frame *frame)
{
	uint32_t words[3];

	memcpy(words, &frame->dst, sizeof(frame->dst));
	memcpy((uint8_t *)words + sizeof(frame->dst), &frame->src, sizeof(frame->src));
	return rte_jhash_3words(words[0], words[1], words[2],
				rte_jhash_3words(frame->flow, frame->seq, frame->length, 0));
}

static void
write_frame(uint8_t *bytes, const struct frame *frame)
{
	const struct rte_ether_hdr ether = {frame->dst, frame->src, RTE_BE16(ETHER_TYPE)};
	const uint32_t numbers[] = {frame->flow, frame->seq, digest_of(frame)};

	memcpy(bytes, &ether, sizeof(ether));
	memcpy(bytes + sizeof(ether), numbers, sizeof(numbers));
	rte_memcpy(bytes + FRAME_MIN_LENGTH, filler + numbers[2] % FILLER_STARTS,
		   frame->length - FRAME_MIN_LENGTH);
}

static struct frame
read_frame(const uint8_t *bytes, uint32_t length)
{
	struct rte_ether_hdr ether;
	uint32_t numbers[3];
	struct frame frame;

	TEST_ASSERT(length >= FRAME_MIN_LENGTH && length <= MAX_LENGTH, "%u bytes", length);
	memcpy(&ether, bytes, sizeof(ether));
	memcpy(numbers, bytes + sizeof(ether), sizeof(numbers));
	frame = (struct frame){ether.dst_addr, ether.src_addr, numbers[0], numbers[1], length};
	TEST_ASSERT(ether.ether_type == RTE_BE16(ETHER_TYPE) && numbers[2] == digest_of(&frame) &&
			    memcmp(bytes + FRAME_MIN_LENGTH, filler + numbers[2] % FILLER_STARTS,
				   length - FRAME_MIN_LENGTH) == 0,
		    "frame %u of %u bytes is damaged", frame.seq, length);
	return frame;
}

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

static void
attach_external(struct rte_mbuf *mbuf, uint16_t length)
{
	/* The driver registers DPDK's heap, and must copy from the C library's. */
	const bool in_dpdk_heap = pick(2) == 0;
	const size_t size = sizeof(struct external) + length;
	struct external *external = in_dpdk_heap ? rte_malloc(NULL, size, 0) : malloc(size);

	TEST_ASSERT(external != NULL);
	*external = (struct external){
		.info = {.free_cb = free_external, .fcb_opaque = external, .refcnt = 1},
		.in_dpdk_heap = in_dpdk_heap,
		.length = length,
	};
	rte_pktmbuf_attach_extbuf(mbuf, external->bytes, RTE_BAD_IOVA, length, &external->info);
}

void
shape_fill(struct rte_mbuf *mbuf, struct frame frame, unsigned int tuple, bool external)
{
	const uint32_t envelope_size = tuple != NOT_IP ? ENVELOPE_SIZE : 0;
	uint8_t *bytes;

	frame.length = RTE_MIN(frame.length, MAX_LENGTH - envelope_size);
	mbuf->pkt_len = envelope_size + frame.length;
	if (external)
		attach_external(mbuf, mbuf->pkt_len);
	mbuf->data_len = mbuf->pkt_len;
	bytes = rte_pktmbuf_mtod(mbuf, uint8_t *);
	if (tuple != NOT_IP)
		write_envelope(bytes, &frame, tuple);
	write_frame(bytes + envelope_size, &frame);
}

struct frame
shape_check(const struct rte_mbuf *mbuf)
{
	const struct rte_ether_hdr *ether = rte_pktmbuf_mtod(mbuf, const struct rte_ether_hdr *);
	const uint8_t *bytes = (const uint8_t *)ether;
	uint8_t expected[ENVELOPE_SIZE];
	const char *reason = "";
	struct frame frame;

	TEST_ASSERT(rte_mbuf_check(mbuf, 1, &reason) == 0 && mbuf->nb_segs == 1, "%s", reason);
	if (ether->ether_type != RTE_BE16(RTE_ETHER_TYPE_IPV4))
		return read_frame(bytes, mbuf->pkt_len);
	frame = read_frame(bytes + ENVELOPE_SIZE, mbuf->pkt_len - ENVELOPE_SIZE);
	write_envelope(expected, &frame, bytes[UDP_OFFSET + 1]);
	TEST_ASSERT(memcmp(bytes, expected, sizeof(expected)) == 0,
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
