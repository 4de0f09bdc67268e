/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Looking keys up without a lock, and adding and removing them. */

#include <errno.h>

#include "efa_mr_table.h"

static void
efa_mr_entry_copy(struct efa_mr_entry *to, const struct efa_mr_entry *from)
{
	EFA_STORE(&to->range.start, EFA_LOAD(&from->range.start));
	EFA_STORE(&to->range.end, EFA_LOAD(&from->range.end));
	EFA_STORE(&to->range.lkey, EFA_LOAD(&from->range.lkey));
	EFA_STORE(&to->reach, EFA_LOAD(&from->reach));
	EFA_STORE(&to->retired, EFA_LOAD(&from->retired));
}

/* How many entries start at or below the address. */
static uint32_t
efa_mr_table_rank(const struct efa_mr_table *table, uintptr_t addr)
{
	uint32_t low = 0, high = EFA_LOAD(&table->count);

	while (low < high) {
		uint32_t middle = (low + high) / 2;

		if (EFA_LOAD(&table->entries[middle].range.start) <= addr)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static bool
efa_mr_table_find(const struct efa_mr_table *table, uintptr_t addr, size_t length, bool retired,
		  struct efa_mr_range *range)
{
	struct efa_mr_entry entry = {0};
	uint32_t sequence;
	bool found;

	do {
		sequence = rte_seqcount_read_begin(&table->seqcount);
		found = false;
		for (uint32_t i = efa_mr_table_rank(table, addr); i-- > 0 && !found;) {
			efa_mr_entry_copy(&entry, &table->entries[i]);
			if (entry.reach < addr + length)
				break;
			found = entry.retired == retired &&
				efa_mr_range_holds(&entry.range, addr, length);
		}
	} while (rte_seqcount_read_retry(&table->seqcount, sequence));
	if (found)
		*range = entry.range;
	return found;
}

bool
efa_mr_cache_find(const struct efa_mr_cache *cache, uintptr_t addr, size_t length,
		  struct efa_mr_range *range)
{
	return efa_mr_table_find(cache->table, addr, length, false, range);
}

bool
efa_mr_cache_is_retired(const struct efa_mr_cache *cache, uintptr_t addr)
{
	struct efa_mr_range range;

	return efa_mr_table_find(cache->table, addr, 1, true, &range);
}

static void
efa_mr_table_update_reach(struct efa_mr_table *table, uint32_t from)
{
	for (uint32_t i = from; i < table->count; i++)
		EFA_STORE(&table->entries[i].reach,
			  RTE_MAX(table->entries[i].range.end,
				  i != 0 ? table->entries[i - 1].reach : 0));
}

static void
efa_mr_table_insert(struct efa_mr_table *table, const struct efa_mr_registration *registration)
{
	const struct efa_mr_extent *extent = &registration->extent;
	const struct efa_mr_entry entry = {
		.range = {extent->start, extent->end, registration->mr.lkey}};
	uint32_t index = efa_mr_table_rank(table, extent->start);

	memmove(&table->registrations[index + 1], &table->registrations[index],
		(table->count - index) * sizeof(*registration));
	table->registrations[index] = *registration;
	EFA_STORE(&table->nb_heap_ranges, table->nb_heap_ranges + (extent->owner == EFA_MR_HEAP));

	rte_seqcount_write_begin(&table->seqcount);
	for (uint32_t i = table->count; i > index; i--)
		efa_mr_entry_copy(&table->entries[i], &table->entries[i - 1]);
	efa_mr_entry_copy(&table->entries[index], &entry);
	EFA_STORE(&table->count, table->count + 1);
	efa_mr_table_update_reach(table, index);
	rte_seqcount_write_end(&table->seqcount);
}

static bool
efa_mr_table_has(const struct efa_mr_cache *cache, const struct efa_mr_extent *extent)
{
	struct efa_mr_range range;

	/*
	 * Memory from rte_dev_dma_map() gets a key of its own, since another key may go before the
	 * unmap.
	 */
	return extent->owner != EFA_MR_USER &&
	       efa_mr_cache_find(cache, extent->start, extent->end - extent->start, &range);
}

int
efa_mr_table_add(struct efa_mr_cache *cache, const struct efa_mr_extent *extent)
{
	struct efa_mr_registration registration = {.extent = *extent};
	struct efa_mr_table *table = cache->table;
	bool wanted;
	int ret;

	if (efa_mr_table_has(cache, extent))
		return 0;
	/*
	 * Pinning may take seconds, which other threads must not wait for. So two may both do it.
	 */
	ret = efa_mr_try_register(&registration.mr, table->hw, (void *)extent->start,
				  extent->end - extent->start, extent->start, EFA_MR_LOCAL_WRITE);
	if (ret != 0)
		return ret;
	pthread_mutex_lock(&table->lock);
	wanted = !efa_mr_table_has(cache, extent);
	if (wanted && table->count == EFA_MR_MAX_RANGES)
		ret = -E2BIG;
	else if (wanted)
		efa_mr_table_insert(table, &registration);
	pthread_mutex_unlock(&table->lock);
	if (!wanted || ret != 0)
		efa_mr_deregister(&registration.mr, table->hw);
	return ret;
}

/* Take an entry out, and return its key for the caller to destroy. */
static struct efa_mr
efa_mr_table_delete(struct efa_mr_cache *cache, uint32_t index)
{
	struct efa_mr_table *table = cache->table;
	const struct efa_mr_registration registration = table->registrations[index];

	rte_seqcount_write_begin(&table->seqcount);
	EFA_STORE(&table->count, table->count - 1);
	for (uint32_t i = index; i < table->count; i++)
		efa_mr_entry_copy(&table->entries[i], &table->entries[i + 1]);
	efa_mr_table_update_reach(table, index);
	rte_seqcount_write_end(&table->seqcount);

	memmove(&table->registrations[index], &table->registrations[index + 1],
		(table->count - index) * sizeof(registration));
	EFA_STORE(&table->nb_heap_ranges,
		  table->nb_heap_ranges - (registration.extent.owner == EFA_MR_HEAP));
	EFA_ATOMIC_ADD(&cache->generation, 1);
	return registration.mr;
}

/* Destroy one key: of the memory that has gone, or retired by this generation or before. */
static bool
efa_mr_table_destroy_one(struct efa_mr_cache *cache, const struct efa_mr_extent *gone,
			 uint32_t generation)
{
	struct efa_mr_table *table = cache->table;
	struct efa_mr mr = {0};

	pthread_mutex_lock(&table->lock);
	for (uint32_t i = table->count; i-- > 0 && mr.verbs == NULL;) {
		const struct efa_mr_registration *registration = &table->registrations[i];
		const struct efa_mr_extent *extent = &registration->extent;
		bool unused;

		if (gone == NULL)
			unused = table->entries[i].retired &&
				 (int32_t)(generation - registration->retired_by) >= 0;
		else if (gone->owner == EFA_MR_POOL)
			unused = extent->pool == gone->pool;
		else
			unused = extent->start >= gone->start && extent->end <= gone->end;
		if (unused)
			mr = efa_mr_table_delete(cache, i);
	}
	pthread_mutex_unlock(&table->lock);
	if (mr.verbs == NULL)
		return false;
	efa_mr_deregister(&mr, table->hw);
	return true;
}

unsigned int
efa_mr_table_remove(struct efa_mr_cache *cache, const struct efa_mr_extent *gone)
{
	struct efa_mr_table *table = cache->table;
	unsigned int count = 0;

	/* Freed memory is not in use, so its keys go at once. Unmapped memory may still be. */
	while (gone->owner != EFA_MR_USER && efa_mr_table_destroy_one(cache, gone, 0))
		count++;
	pthread_mutex_lock(&table->lock);
	for (uint32_t i = 0; i < table->count; i++) {
		struct efa_mr_registration *registration = &table->registrations[i];

		if (table->entries[i].retired ||
		    !efa_mr_overlaps(&registration->extent, gone->start, gone->end) ||
		    (gone->owner == EFA_MR_USER && registration->extent.owner != EFA_MR_USER))
			continue;
		EFA_STORE(&table->entries[i].retired, true);
		registration->retired_by = EFA_ATOMIC_ADD(&cache->generation, 1) + 1;
		count++;
	}
	pthread_mutex_unlock(&table->lock);
	return count;
}

void
efa_mr_cache_destroy_retired(struct efa_mr_cache *cache, uint32_t generation)
{
	while (efa_mr_table_destroy_one(cache, NULL, generation))
		;
}
