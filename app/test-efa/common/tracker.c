/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#include "tracker.h"

#include <string.h>

#include "util.h"

static uint64_t *
word_of(struct tracker *tracker, uint64_t seq)
{
	return &tracker->seen[seq % TRACKER_SPAN / 64];
}

static void
advance(struct tracker *tracker, uint64_t seq)
{
	if (seq - tracker->end >= TRACKER_SPAN)
		memset(tracker->seen, 0, sizeof(tracker->seen));
	else
		for (uint64_t skipped = tracker->end; skipped < seq; skipped++)
			*word_of(tracker, skipped) &= ~(UINT64_C(1) << skipped % 64);
	tracker->end = seq + 1;
}

bool
tracker_add(struct tracker *tracker, uint64_t seq, struct tally *tally)
{
	if (seq >= tracker->end) {
		advance(tracker, seq);
	} else if (tracker_has(tracker, seq)) {
		tally->duplicates++;
		return false;
	} else {
		tally->reordered++;
		if (tracker->end - seq > TRACKER_SPAN)
			return false;
	}
	*word_of(tracker, seq) |= UINT64_C(1) << seq % 64;
	tally->received++;
	return true;
}

json_t *
tally_to_json(const struct tally *tally)
{
	return json_pack("{sI sI sI sI sI}", "received", (json_int_t)tally->received, "duplicates",
			 (json_int_t)tally->duplicates, "reordered", (json_int_t)tally->reordered,
			 "verified", (json_int_t)tally->verified, "corrupted",
			 (json_int_t)tally->corrupted);
}

int
tally_from_json(struct tally *tally, json_t *json)
{
	json_int_t received, duplicates, reordered, verified, corrupted;

	if (json_unpack(json, "{sI sI sI sI sI}", "received", &received, "duplicates", &duplicates,
			"reordered", &reordered, "verified", &verified, "corrupted",
			&corrupted) < 0)
		return fail("the server's counts are malformed");
	*tally = (struct tally){received, duplicates, reordered, verified, corrupted};
	return 0;
}
