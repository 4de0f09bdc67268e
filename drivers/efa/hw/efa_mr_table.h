/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_MR_TABLE_H
#define EFA_MR_TABLE_H

/* Private to hw/: the table of keys, sorted by address. efa_mr_cache.c chooses what goes in it. */

#include <pthread.h>

#include <rte_seqcount.h>

#include "common/efa_time.h"
#include "efa_mr.h"

#define EFA_MR_MAX_RANGES 8192
#define EFA_MR_FAILURES 64

/* What a look-up reads. Ranges may overlap. */
struct efa_mr_entry {
	struct efa_mr_range range;
	uintptr_t reach; /* the highest end of this entry and those before it */
	bool retired;	 /* no new request may use the key */
};

struct efa_mr_registration {
	struct efa_mr_extent extent;
	struct efa_mr mr;
	uint32_t retired_by; /* the cache's generation */
};

struct efa_mr_table {
	rte_seqcount_t seqcount; /* of count and entries[] */
	uint32_t count;
	uint32_t nb_heap_ranges;
	bool hears_heap_events;
	const struct efa_adapter *hw;
	/*
	 * Never held across a call to the kernel, or into DPDK's allocator, whose callback takes
	 * it.
	 */
	pthread_mutex_t lock;

	/* Memory that a burst could not register lately, by a hash of its address. */
	struct {
		uintptr_t start;
		uint64_t retry_at_ms;
		uint32_t generation;
	} failures[EFA_MR_FAILURES];
	struct efa_rate_limit failure_rate;
	uint64_t paused_until_ms;
	uint64_t log_at_ms;

	struct efa_mr_entry entries[EFA_MR_MAX_RANGES];
	struct efa_mr_registration registrations[EFA_MR_MAX_RANGES];
};

static inline bool
efa_mr_overlaps(const struct efa_mr_extent *extent, uintptr_t start, uintptr_t end)
{
	return extent->start < end && start < extent->end;
}

/* Register an extent, unless it is no user's and a key covers it already. It logs nothing. */
int efa_mr_table_add(struct efa_mr_cache *cache, const struct efa_mr_extent *extent);

/*
 * A pool, heap pages or a user's mapping has gone. Destroy the keys that no request can be using,
 * and retire the others. Returns how many keys that makes.
 */
unsigned int efa_mr_table_remove(struct efa_mr_cache *cache, const struct efa_mr_extent *gone);

#endif /* EFA_MR_TABLE_H */
