/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#include <inttypes.h>

#include <rte_ip.h>
#include <rte_udp.h>

#include "port.h"
#include "shape.h"

/* While the device is behind: more than it can start in a round, even in the fullest packs. */
#define FRAMES_PER_ROUND 160

struct shape shape;

/* The same sequence for every path. */
static unsigned int
pick(unsigned int bound)
{
	static uint64_t state = 1;

	state = state * UINT64_C(6364136223846793005) + 1;
	return ((state >> 32) * bound) >> 32;
}

/* 64, 594 and 1514 bytes as 7:4:1, in random order. */
static void
mix_sizes(void)
{
	for (unsigned int i = 0; i < SHAPE_PERIOD; i++) {
		struct shape_frame *other = &shape.frames[pick(i + 1)];

		shape.frames[i].size = other->size;
		other->size = i % 12 < 7 ? 64 : i % 12 < 11 ? 594 : RTE_ETHER_MAX_LEN - 4;
	}
}

static void
set_checksums(uint64_t stamp)
{
	uint8_t data[BENCH_MAX_SIZE];
	struct rte_ipv4_hdr *ip = (void *)(data + RTE_ETHER_HDR_LEN);
	struct rte_udp_hdr *udp = (void *)(ip + 1);

	shape_write(data, stamp);
	udp->dgram_cksum = rte_ipv4_udptcp_cksum(ip, udp);
	ip->hdr_checksum = rte_ipv4_cksum(ip);
	memcpy(shape.frames[stamp].headers, data, sizeof(shape.frames[stamp].headers));
}

void
shape_init(const struct bench_case *test)
{
	BENCH_REQUIRE(test->peers <= SHAPE_MAX_PEERS && test->queues <= SHAPE_MAX_QUEUES);
	shape.next_stamp = 1;
	shape.burst = test->burst;
	shape.bursts_per_round = test->behind ? FRAMES_PER_ROUND / test->burst : 1;
	shape.has_checksums = test->forward;
	for (unsigned int i = 0; i < SHAPE_PERIOD; i++)
		shape.frames[i].size = test->size;
	if (test->imix)
		mix_sizes();
	for (unsigned int i = 0; i < SHAPE_PERIOD; i++) {
		struct shape_frame *frame = &shape.frames[i];
		const unsigned int peer = test->one_busy ? 0 : pick(test->peers);
		/* A mirror's frame is the one that was sent to it, and must teach no other MAC. */
		const struct rte_ether_addr macs[] = {shape_peer_mac(peer), shape_peer_mac(peer)};
		const struct udp_headers headers = port_udp_headers(macs, frame->size, pick(60000));

		memcpy(frame->headers, &headers, sizeof(headers));
		frame->peer = peer;
		frame->stream = test->queues > 1 ? pick(test->queues) : peer;
		if (shape.has_checksums)
			set_checksums(i);
	}
}

void
shape_write(void *data, uint64_t stamp)
{
	/* A forwarder passes the same payload on under new stamps. */
	const uint64_t seed = shape.has_checksums ? 0 : stamp;

	shape_write_head(data, stamp);
	shape_write_complement(data, stamp);
	for (size_t i = SHAPE_HEAD_SIZE; i < shape_frame(stamp)->size; i++)
		((uint8_t *)data)[i] = (seed + i) % 251;
}

void
shape_verify(const void *data, uint32_t length, unsigned int queue)
{
	static uint64_t latest[SHAPE_MAX_PEERS][SHAPE_MAX_QUEUES];
	uint8_t expected[BENCH_MAX_SIZE];
	struct bench_tally frame = {0};
	uint64_t stamp, *previous;

	bench_check(&frame, data, length);
	stamp = frame.stamps;
	shape_write(expected, stamp);
	if (length != shape_frame(stamp)->size || memcmp(data, expected, length) != 0)
		bench_fail("frame %" PRIu64 " did not arrive as it was sent", stamp);
	previous = &latest[shape_frame(stamp)->peer][queue];
	if (stamp <= *previous)
		bench_fail("frame %" PRIu64 " arrived after frame %" PRIu64, stamp, *previous);
	*previous = stamp;
}

bool
shape_has_arrived(struct bench_tally got)
{
	struct bench_tally sent = {.messages = shape.next_stamp - 1};

	if (got.messages < sent.messages)
		return false;
	for (uint64_t stamp = 1; stamp < shape.next_stamp; stamp++) {
		sent.bytes += shape_frame(stamp)->size;
		sent.stamps += stamp;
	}
	if (memcmp(&got, &sent, sizeof(got)) != 0)
		bench_fail("the frames did not arrive as they were sent");
	return true;
}

void
shape_set_thorough(bool is_thorough)
{
	shape.is_thorough = is_thorough;
}
