/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef TEST_EFA_HISTOGRAM_H
#define TEST_EFA_HISTOGRAM_H

/* Samples in nanoseconds: any number of them in constant memory, to within 0.4%. */

#include <stdbool.h>
#include <stdint.h>

/* Each power of two is cut into this many buckets. */
#define HISTOGRAM_STEP_BITS 8
#define HISTOGRAM_STEPS (1u << HISTOGRAM_STEP_BITS)
#define HISTOGRAM_BUCKETS ((64 - HISTOGRAM_STEP_BITS + 1) * HISTOGRAM_STEPS)

/* A percentile is trusted when at least this many samples lie beyond it. */
#define PERCENTILE_MIN_BEYOND 10

/* All zero is an empty histogram. */
struct histogram {
	uint64_t samples;
	uint64_t min;
	uint64_t max;
	uint64_t sum;
	uint64_t buckets[HISTOGRAM_BUCKETS];
};

struct percentile {
	const char *label;
	const char *key; /* in JSON */
	uint32_t one_in; /* one sample in this many lies beyond it */
};

enum {
	P50,
	P90,
	P99,
	P99_9,
	P99_99,
	P99_999,
	NB_PERCENTILES
};

extern const struct percentile percentiles[NB_PERCENTILES];

void histogram_add(struct histogram *histogram, uint64_t value);

/* The largest value that a bucket can hold, or the largest sample if that is less. */
uint64_t histogram_bucket_top(const struct histogram *histogram, unsigned int bucket);

/* By nearest rank, and never below the true value. 0 without samples. */
uint64_t histogram_percentile(const struct histogram *histogram, const struct percentile *which);

static inline bool
histogram_supports(const struct histogram *histogram, const struct percentile *which)
{
	return histogram->samples / which->one_in >= PERCENTILE_MIN_BEYOND;
}

#endif /* TEST_EFA_HISTOGRAM_H */
