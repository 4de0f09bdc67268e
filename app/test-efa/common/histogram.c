/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#include "histogram.h"

const struct percentile percentiles[NB_PERCENTILES] = {
	[P50] = {"p50", "p50_ns", 2},
	[P90] = {"p90", "p90_ns", 10},
	[P99] = {"p99", "p99_ns", 100},
	[P99_9] = {"p99.9", "p99_9_ns", 1000},
	[P99_99] = {"p99.99", "p99_99_ns", 10000},
	[P99_999] = {"p99.999", "p99_999_ns", 100000},
};

static unsigned int
bucket_of(uint64_t value)
{
	unsigned int shift;

	if (value < HISTOGRAM_STEPS)
		return value;
	shift = 63 - __builtin_clzll(value) - HISTOGRAM_STEP_BITS;
	return shift * HISTOGRAM_STEPS + (value >> shift);
}

void
histogram_add(struct histogram *histogram, uint64_t value)
{
	if (histogram->samples++ == 0 || value < histogram->min)
		histogram->min = value;
	if (value > histogram->max)
		histogram->max = value;
	histogram->sum += value;
	histogram->buckets[bucket_of(value)]++;
}

uint64_t
histogram_bucket_top(const struct histogram *histogram, unsigned int bucket)
{
	unsigned int shift = bucket < HISTOGRAM_STEPS ? 0 : bucket / HISTOGRAM_STEPS - 1;
	uint64_t top = ((uint64_t)(bucket - shift * HISTOGRAM_STEPS + 1) << shift) - 1;

	return top < histogram->max ? top : histogram->max;
}

uint64_t
histogram_percentile(const struct histogram *histogram, const struct percentile *which)
{
	uint64_t rank = histogram->samples - histogram->samples / which->one_in;
	uint64_t count = histogram->buckets[0];
	unsigned int bucket = 0;

	while (count < rank)
		count += histogram->buckets[++bucket];
	return histogram_bucket_top(histogram, bucket);
}
