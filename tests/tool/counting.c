/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The arithmetic behind dpdk-test-efa's figures, against plain and slow versions of it. */

#include <stdio.h>
#include <stdlib.h>

#include "common/histogram.h"
#include "common/payload.h"
#include "common/tracker.h"
#include "common/util.h"

#define CHECK(condition)                                                                           \
	do {                                                                                       \
		if (!(condition)) {                                                                \
			fprintf(stderr, "line %d: %s\n", __LINE__, #condition);                    \
			exit(1);                                                                   \
		}                                                                                  \
	} while (0)

static uint64_t
draw(void)
{
	static uint64_t state = 1;

	state ^= state << 13;
	state ^= state >> 7;
	state ^= state << 17;
	return state;
}

static int
compare(const void *a, const void *b)
{
	uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;

	return (x > y) - (x < y);
}

static void
percentiles_match_sorting(void)
{
	static const size_t counts[] = {1, 2, 3, 19, 20, 999, 1000, 12345, 250000};
	static struct histogram histogram;
	static uint64_t values[250000];

	for (size_t round = 0; round < RTE_DIM(counts); round++) {
		size_t count = counts[round];

		memset(&histogram, 0, sizeof(histogram));
		for (size_t i = 0; i < count; i++) {
			values[i] = draw();
			values[i] >>= draw() % 64;
			histogram_add(&histogram, values[i]);
		}
		qsort(values, count, sizeof(values[0]), compare);
		CHECK(histogram.min == values[0] && histogram.max == values[count - 1]);
		for (const struct percentile *p = percentiles; p < percentiles + NB_PERCENTILES;
		     p++) {
			size_t rank = (count * (p->one_in - 1) + p->one_in - 1) / p->one_in;
			uint64_t exact = values[rank - 1],
				 found = histogram_percentile(&histogram, p);

			CHECK(found >= exact && found - exact <= exact / 250);
			CHECK(histogram_supports(&histogram, p) == (count - rank >= 10));
		}
	}
}

static void
tracker_matches_a_full_record(void)
{
	static bool seen[1 << 22];
	static struct tracker tracker;
	struct tally tally = {0}, expected = {0};
	uint64_t end = 0;

	while (end < RTE_DIM(seen) - 3 * TRACKER_SPAN) {
		uint64_t reach = draw() % 500 == 0 ? 2 * TRACKER_SPAN : 20;
		uint64_t distance = draw() % reach;
		uint64_t seq = draw() % 2 ? end + distance : end - RTE_MIN(distance, end);
		bool in_span = seq + TRACKER_SPAN >= end, is_new = in_span && !seen[seq];

		expected.received += is_new;
		expected.duplicates += in_span && seen[seq];
		expected.reordered += seq < end && !(in_span && seen[seq]);
		seen[seq] = true;
		end = RTE_MAX(end, seq + 1);
		CHECK(tracker_add(&tracker, seq, &tally) == is_new);
	}
	CHECK(memcmp(&tally, &expected, sizeof(tally)) == 0);
	CHECK(tally.duplicates > 0 && tally.reordered > 0);
}

static void
immediates_widen_across_the_wrap(void)
{
	static struct tracker tracker;

	for (uint64_t lap = 0; lap < 3; lap++)
		for (int64_t offset = lap > 0 ? -3000 : 0; offset < 3000; offset += 7) {
			uint64_t seq = (lap << 32) + offset;

			tracker.end = (lap << 32) + 5;
			CHECK(tracker_widen(&tracker, seq) == seq);
		}
}

static void
payload_shows_any_damage(void)
{
	uint8_t data[100];

	for (size_t length = 1; length < sizeof(data); length++) {
		uint64_t key = payload_key(draw(), 3, length);

		memset(data, 0, sizeof(data));
		CHECK(!payload_intact(data, length, key));
		payload_fill(data, length, key);
		CHECK(payload_intact(data, length, key) && data[length] == 0);
		for (size_t bit = 0; bit < 8 * length; bit++) {
			data[bit / 8] ^= 1 << bit % 8;
			CHECK(!payload_intact(data, length, key));
			data[bit / 8] ^= 1 << bit % 8;
		}
	}
}

static const struct {
	const char *name;
	void (*run)(void);
} cases[] = {
	{"percentiles_match_sorting", percentiles_match_sorting},
	{"tracker_matches_a_full_record", tracker_matches_a_full_record},
	{"immediates_widen_across_the_wrap", immediates_widen_across_the_wrap},
	{"payload_shows_any_damage", payload_shows_any_damage},
};

int
main(int argc, char **argv)
{
	CHECK(argc == 2);
	for (size_t i = 0; i < RTE_DIM(cases); i++) {
		if (strcmp(argv[1], "--list") == 0) {
			puts(cases[i].name);
		} else if (strcmp(argv[1], cases[i].name) == 0) {
			cases[i].run();
			return 0;
		}
	}
	return strcmp(argv[1], "--list") != 0;
}
