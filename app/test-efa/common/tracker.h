/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef TEST_EFA_TRACKER_H
#define TEST_EFA_TRACKER_H

/* Tells new messages from duplicates, and notices those that come out of order. */

#include <stdbool.h>
#include <stdint.h>

#include <jansson.h>

/* How far behind the newest a message may come. One that comes later stays lost. */
#define TRACKER_SPAN 16384

struct tally {
	uint64_t received; /* distinct messages, intact or not */
	uint64_t duplicates;
	uint64_t reordered; /* came after a later one of their queue */
	uint64_t verified;  /* had their contents checked */
	uint64_t corrupted;
};

/* All zero is an empty tracker. */
struct tracker {
	uint64_t end; /* one past the highest sequence number */
	uint64_t seen[TRACKER_SPAN / 64];
};

/* Count an arrival. Returns whether the message is new. */
bool tracker_add(struct tracker *tracker, uint64_t seq, struct tally *tally);

static inline bool
tracker_has(const struct tracker *tracker, uint64_t seq)
{
	return seq < tracker->end && tracker->end - seq <= TRACKER_SPAN &&
	       (tracker->seen[seq % TRACKER_SPAN / 64] >> seq % 64 & 1);
}

/* The sequence number with these low bits that is nearest to the newest. */
static inline uint64_t
tracker_widen(const struct tracker *tracker, uint32_t low)
{
	int64_t seq = (int64_t)tracker->end + (int32_t)(low - (uint32_t)tracker->end);

	return seq < 0 ? low : (uint64_t)seq;
}

static inline void
tally_verdict(struct tally *tally, bool intact)
{
	tally->verified++;
	tally->corrupted += !intact;
}

json_t *tally_to_json(const struct tally *tally);
int tally_from_json(struct tally *tally, json_t *json);

#endif /* TEST_EFA_TRACKER_H */
