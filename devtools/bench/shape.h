/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* A shape of traffic: the frames that every path sends, and the check of what arrives. */

#ifndef BENCH_SHAPE_H
#define BENCH_SHAPE_H

#include <rte_ether.h>

#include "bench.h"

#define SHAPE_MAX_PEERS 64
#define SHAPE_MAX_QUEUES 16
/* After so many frames their peers, flows and sizes repeat. */
#define SHAPE_PERIOD 1024
/* The headers, the stamp's complement, which keeps the UDP checksum right, and the stamp. */
#define SHAPE_HEAD_SIZE 64

struct shape_frame {
	uint8_t headers[48];
	uint16_t size;
	uint16_t peer;
	uint16_t stream; /* for the rivals: the peer, or else the Rx queue that a hash would give */
} __rte_cache_aligned;

extern struct shape {
	struct shape_frame frames[SHAPE_PERIOD]; /* by stamp */
	uint64_t next_stamp;
	unsigned int burst;
	unsigned int bursts_per_round; /* the most; a round ends at the first that is short */
	bool has_checksums;
	/* Outside the measured runs, every byte is written and compared, and the order checked. */
	bool is_thorough;
} shape;

static inline struct rte_ether_addr
shape_peer_mac(unsigned int peer)
{
	return (struct rte_ether_addr){{RTE_ETHER_LOCAL_ADMIN_ADDR, 0, 0, 0, 1, peer}};
}

static inline const struct shape_frame *
shape_frame(uint64_t stamp)
{
	return &shape.frames[stamp % SHAPE_PERIOD];
}

static inline void
shape_write_head(void *data, uint64_t stamp)
{
	memcpy(data, shape_frame(stamp)->headers, sizeof(shape.frames[0].headers));
	bench_stamp(data, stamp);
}

static inline void
shape_write_complement(void *data, uint64_t stamp)
{
	bench_stamp((char *)data - sizeof(stamp), ~stamp);
}

void shape_init(const struct bench_case *test);
/* Writes all the bytes of a frame. */
void shape_write(void *data, uint64_t stamp);
/* Fails unless every byte is right, and the frame is the latest of its peer on this queue. */
void shape_verify(const void *data, uint32_t length, unsigned int queue);
/* For bench_path.has_arrived. */
bool shape_has_arrived(struct bench_tally got);
/* For bench_path.set_thorough. */
void shape_set_thorough(bool is_thorough);

#endif /* BENCH_SHAPE_H */
