/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The table of keys, and which memory each one should cover. */

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include <rte_errno.h>
#include <rte_memory.h>
#include <rte_seqcount.h>

#include "common/efa_log.h"
#include "common/efa_time.h"
#include "efa_mr.h"
#include "efa_mr_cache.h"

#define MAX_RANGES 4096
/* Without hugepages the heap is registered in pieces of this size, not page by page. */
#define MIN_HEAP_PIECE ((size_t)256 * 1024)
/* After a failure, bursts neither ask the kernel nor log for this long. */
#define RETRY_DELAY_MS 5000
#define CALLBACK_NAME "net_efa"

/* Memory to register, and whose end also ends the registration. */
struct extent {
	uintptr_t start;
	uintptr_t end;
	const struct rte_mempool *pool;
	bool mapped_by_user;
};

struct registration {
	struct extent extent;
	struct efa_mr mr;
};

struct efa_mr_table {
	rte_seqcount_t seqcount; /* of count and ranges[] */
	uint32_t count;
	uint64_t retry_at_ms;
	bool hears_heap_events;
	const struct efa_adapter *hw;
	/* Never held across a call into DPDK's allocator, whose callback takes it. */
	pthread_mutex_t lock;
	struct efa_mr_range ranges[MAX_RANGES];
	struct registration registrations[MAX_RANGES];
};

static bool
efa_mr_overlaps(const struct extent *extent, uintptr_t start, uintptr_t end)
{
	return extent->start < end && start < extent->end;
}

static void
efa_mr_range_copy(struct efa_mr_range *to, const struct efa_mr_range *from)
{
	EFA_STORE(&to->start, EFA_LOAD(&from->start));
	EFA_STORE(&to->end, EFA_LOAD(&from->end));
	EFA_STORE(&to->lkey, EFA_LOAD(&from->lkey));
}

bool
efa_mr_cache_find(const struct efa_mr_cache *cache, uintptr_t addr, size_t length,
		  struct efa_mr_range *range)
{
	const struct efa_mr_table *table = cache->table;
	struct efa_mr_range candidate = {0};
	uint32_t sequence;
	bool found;

	do {
		sequence = rte_seqcount_read_begin(&table->seqcount);
		found = false;
		for (uint32_t i = 0; i < EFA_LOAD(&table->count) && !found; i++) {
			efa_mr_range_copy(&candidate, &table->ranges[i]);
			found = efa_mr_range_holds(&candidate, addr, length);
		}
	} while (rte_seqcount_read_retry(&table->seqcount, sequence));
	if (found)
		*range = candidate;
	return found;
}

static int
efa_mr_add_locked(struct efa_mr_table *table, const struct extent *extent)
{
	struct registration *registration = &table->registrations[table->count];
	int ret;

	if (table->count == MAX_RANGES) {
		EFA_LOG(ERR, table->hw->port_name,
			"mbuf data lies in more than %u pieces of memory; use larger pools or pages",
			MAX_RANGES);
		return -ENOSPC;
	}
	ret = efa_mr_register(&registration->mr, table->hw, (void *)extent->start,
			      extent->end - extent->start, extent->start, EFA_MR_LOCAL_WRITE);
	if (ret != 0)
		return ret;
	registration->extent = *extent;
	rte_seqcount_write_begin(&table->seqcount);
	efa_mr_range_copy(
		&table->ranges[table->count],
		&(struct efa_mr_range){extent->start, extent->end, registration->mr.lkey});
	EFA_STORE(&table->count, table->count + 1);
	rte_seqcount_write_end(&table->seqcount);
	return 0;
}

/* Register an extent, unless another thread has just done so. */
static int
efa_mr_cache_add(struct efa_mr_cache *cache, const struct extent *extent)
{
	struct efa_mr_range range;
	int ret = 0;

	pthread_mutex_lock(&cache->table->lock);
	if (!efa_mr_cache_find(cache, extent->start, extent->end - extent->start, &range))
		ret = efa_mr_add_locked(cache->table, extent);
	pthread_mutex_unlock(&cache->table->lock);
	return ret;
}

static void
efa_mr_remove_at(struct efa_mr_cache *cache, uint32_t index)
{
	struct efa_mr_table *table = cache->table;
	struct efa_mr mr = table->registrations[index].mr;
	uint32_t last = table->count - 1;

	rte_seqcount_write_begin(&table->seqcount);
	efa_mr_range_copy(&table->ranges[index], &table->ranges[last]);
	EFA_STORE(&table->count, last);
	rte_seqcount_write_end(&table->seqcount);
	table->registrations[index] = table->registrations[last];
	EFA_ATOMIC_ADD(&cache->generation, 1);
	efa_mr_deregister(&mr, table->hw);
	/* What it pinned is free for others. */
	EFA_STORE(&table->retry_at_ms, 0);
}

/* Remove what belongs to gone->pool or overlaps gone's addresses; say how many. */
static unsigned int
efa_mr_remove_matching(struct efa_mr_cache *cache, const struct extent *gone)
{
	struct efa_mr_table *table = cache->table;
	unsigned int removed = 0;

	pthread_mutex_lock(&table->lock);
	for (uint32_t i = table->count; i-- > 0;) {
		const struct extent *extent = &table->registrations[i].extent;

		if ((gone->pool != NULL && extent->pool == gone->pool) ||
		    (efa_mr_overlaps(extent, gone->start, gone->end) &&
		     (!gone->mapped_by_user || extent->mapped_by_user))) {
			efa_mr_remove_at(cache, i);
			removed++;
		}
	}
	pthread_mutex_unlock(&table->lock);
	return removed;
}

static void
efa_mr_on_heap_event(enum rte_mem_event event, const void *addr, size_t length, void *arg)
{
	if (event == RTE_MEM_EVENT_FREE)
		efa_mr_remove_matching(arg, &(struct extent){.start = (uintptr_t)addr,
							     .end = (uintptr_t)addr + length});
}

static void
efa_mr_on_pool_event(enum rte_mempool_event event, struct rte_mempool *pool, void *arg)
{
	if (event == RTE_MEMPOOL_EVENT_DESTROY)
		efa_mr_remove_matching(arg, &(struct extent){.pool = pool});
}

/* The run of a pool's chunks that begins with this one and has no hole. Returns the next chunk. */
static const struct rte_mempool_memhdr *
efa_mr_pool_extent(const struct rte_mempool *pool, const struct rte_mempool_memhdr *chunk,
		   struct extent *extent)
{
	*extent = (struct extent){
		.start = (uintptr_t)chunk->addr, .end = (uintptr_t)chunk->addr, .pool = pool};
	for (; chunk != NULL && (uintptr_t)chunk->addr == extent->end;
	     chunk = STAILQ_NEXT(chunk, next))
		extent->end += chunk->len;
	return chunk;
}

static bool
efa_mr_find_pool_extent(const struct rte_mempool *pool, uintptr_t addr, size_t length,
			struct extent *extent)
{
	const struct rte_mempool_memhdr *chunk = STAILQ_FIRST(&pool->mem_list);

	while (chunk != NULL) {
		chunk = efa_mr_pool_extent(pool, chunk, extent);
		if (addr >= extent->start && addr + length <= extent->end)
			return true;
	}
	return false;
}

static bool
efa_mr_find_heap_extent(const struct efa_mr_table *table, const struct rte_mbuf *mbuf,
			struct extent *extent)
{
	const struct rte_memseg_list *list = rte_mem_virt2memseg_list(mbuf->buf_addr);
	uintptr_t start = (uintptr_t)mbuf->buf_addr;
	uintptr_t end = start + mbuf->buf_len;
	uintptr_t base, offset;
	size_t piece;

	/* Where EAL sends no events its own heap never shrinks, but an external one may go. */
	if (list == NULL || (list->external && (!list->heap || !table->hears_heap_events)))
		return false;
	base = (uintptr_t)list->base_va;
	piece = RTE_MAX((size_t)list->page_sz, MIN_HEAP_PIECE);
	offset = RTE_ALIGN_FLOOR(start - base, piece);
	*extent = (struct extent){.start = base + offset,
				  .end = base + RTE_MIN(offset + piece, list->len)};
	/* One page may be freed without the other, so a buffer across two gets a key of its own. */
	if (end > extent->end)
		*extent = (struct extent){.start = start, .end = end};
	return true;
}

static bool
efa_mr_find_extent(const struct efa_mr_table *table, struct rte_mbuf *mbuf, uintptr_t addr,
		   size_t length, struct extent *extent)
{
	const struct rte_mbuf *owner = RTE_MBUF_CLONED(mbuf) ? rte_mbuf_from_indirect(mbuf) : mbuf;

	if (!RTE_MBUF_HAS_EXTBUF(mbuf) &&
	    efa_mr_find_pool_extent(owner->pool, addr, length, extent))
		return true;
	return efa_mr_find_heap_extent(table, mbuf, extent) && addr >= extent->start &&
	       addr + length <= extent->end;
}

int
efa_mr_cache_resolve(struct efa_mr_cache *cache, struct rte_mbuf *mbuf, uintptr_t addr,
		     size_t length, struct efa_mr_range *range)
{
	struct efa_mr_table *table = cache->table;
	struct extent extent;
	int ret;

	if (efa_mr_cache_find(cache, addr, length, range))
		return 0;
	if (!efa_mr_find_extent(table, mbuf, addr, length, &extent))
		return -ENOENT;
	if (efa_now_ms() < EFA_LOAD(&table->retry_at_ms))
		return -ENOMEM;
	ret = efa_mr_cache_add(cache, &extent);
	if (ret != 0) {
		EFA_STORE(&table->retry_at_ms, efa_now_ms() + RETRY_DELAY_MS);
		return ret;
	}
	return efa_mr_cache_find(cache, addr, length, range) ? 0 : -ENOENT;
}

struct pool_walk {
	struct efa_mr_cache *cache;
	struct efa_mr_range range;
	unsigned int nb_ranges;
	int error;
};

static void
efa_mr_register_pinned_buffer(struct rte_mempool *pool __rte_unused, void *arg, void *object,
			      unsigned int index __rte_unused)
{
	struct pool_walk *walk = arg;
	struct rte_mbuf *mbuf = object;
	uintptr_t addr = (uintptr_t)mbuf->buf_addr;
	struct extent extent;

	if (walk->error != 0 || efa_mr_range_holds(&walk->range, addr, mbuf->buf_len))
		return;
	walk->nb_ranges++;
	if (efa_mr_cache_find(walk->cache, addr, mbuf->buf_len, &walk->range))
		return;
	if (efa_mr_find_heap_extent(walk->cache->table, mbuf, &extent)) {
		walk->error = efa_mr_cache_add(walk->cache, &extent);
		efa_mr_cache_find(walk->cache, addr, mbuf->buf_len, &walk->range);
		return;
	}
	EFA_LOG(ERR, walk->cache->table->hw->port_name,
		"pool %s has buffers outside DPDK's memory; give them to rte_dev_dma_map() first",
		pool->name);
	walk->error = -EINVAL;
}

int
efa_mr_cache_add_pool(struct efa_mr_cache *cache, struct rte_mempool *pool,
		      struct efa_mr_range *only)
{
	const struct rte_mempool_memhdr *chunk = STAILQ_FIRST(&pool->mem_list);
	struct pool_walk walk = {.cache = cache};
	struct extent extent;

	if (efa_pool_has_pinned_buffers(pool)) {
		rte_mempool_obj_iter(pool, efa_mr_register_pinned_buffer, &walk);
		chunk = NULL;
	}
	for (; chunk != NULL && walk.error == 0; walk.nb_ranges++) {
		chunk = efa_mr_pool_extent(pool, chunk, &extent);
		walk.error = efa_mr_cache_add(cache, &extent);
		efa_mr_cache_find(cache, extent.start, extent.end - extent.start, &walk.range);
	}
	*only = walk.nb_ranges == 1 ? walk.range : (struct efa_mr_range){0};
	return walk.error;
}

static struct extent
efa_mr_user_extent(void *addr, size_t length)
{
	return (struct extent){
		.start = (uintptr_t)addr, .end = (uintptr_t)addr + length, .mapped_by_user = true};
}

int
efa_mr_cache_map(struct efa_mr_cache *cache, void *addr, size_t length)
{
	struct extent extent = efa_mr_user_extent(addr, length);
	int ret;

	/* Even if it is known: this registration must last until the unmap, and no other need. */
	pthread_mutex_lock(&cache->table->lock);
	ret = efa_mr_add_locked(cache->table, &extent);
	pthread_mutex_unlock(&cache->table->lock);
	return ret;
}

struct pinned_search {
	const struct extent *extent;
	bool found;
};

static void
efa_mr_find_pinned_buffer(struct rte_mempool *pool __rte_unused, void *arg, void *object,
			  unsigned int index __rte_unused)
{
	const struct rte_mbuf *mbuf = object;
	uintptr_t start = (uintptr_t)mbuf->buf_addr;
	struct pinned_search *search = arg;

	search->found |= efa_mr_overlaps(search->extent, start, start + mbuf->buf_len);
}

static bool
efa_mr_pool_overlaps(struct rte_mempool *pool, const struct extent *extent)
{
	const struct rte_mempool_memhdr *chunk;
	struct pinned_search search = {.extent = extent};

	if (efa_pool_has_pinned_buffers(pool)) {
		rte_mempool_obj_iter(pool, efa_mr_find_pinned_buffer, &search);
		return search.found;
	}
	STAILQ_FOREACH(chunk, &pool->mem_list, next)
		if (efa_mr_overlaps(extent, (uintptr_t)chunk->addr,
				    (uintptr_t)chunk->addr + chunk->len))
			return true;
	return false;
}

bool
efa_mr_cache_maps_pool(struct efa_mr_cache *cache, void *addr, size_t length,
		       struct rte_mempool *pool)
{
	struct efa_mr_table *table = cache->table;
	bool found = false;

	pthread_mutex_lock(&table->lock);
	for (uint32_t i = 0; i < table->count && !found; i++) {
		const struct extent *extent = &table->registrations[i].extent;

		found = extent->mapped_by_user &&
			efa_mr_overlaps(extent, (uintptr_t)addr, (uintptr_t)addr + length) &&
			efa_mr_pool_overlaps(pool, extent);
	}
	pthread_mutex_unlock(&table->lock);
	return found;
}

int
efa_mr_cache_unmap(struct efa_mr_cache *cache, void *addr, size_t length)
{
	struct extent extent = efa_mr_user_extent(addr, length);

	return efa_mr_remove_matching(cache, &extent) != 0 ? 0 : -ENOENT;
}

int
efa_mr_cache_init(struct efa_mr_cache *cache, const struct efa_adapter *hw)
{
	struct efa_mr_table *table = calloc(1, sizeof(*table));

	if (table == NULL)
		goto fail;
	cache->table = table;
	table->hw = hw;
	pthread_mutex_init(&table->lock, NULL);
	if (rte_mempool_event_callback_register(efa_mr_on_pool_event, cache) != 0)
		goto free_table;
	table->hears_heap_events =
		rte_mem_event_callback_register(CALLBACK_NAME, efa_mr_on_heap_event, cache) == 0;
	if (table->hears_heap_events || rte_errno == ENOTSUP)
		return 0;

	rte_mempool_event_callback_unregister(efa_mr_on_pool_event, cache);
free_table:
	pthread_mutex_destroy(&table->lock);
	free(table);
fail:
	EFA_LOG(ERR, hw->port_name, "no memory for the table of registered memory");
	return -ENOMEM;
}

void
efa_mr_cache_fini(struct efa_mr_cache *cache)
{
	if (cache->table->hears_heap_events)
		rte_mem_event_callback_unregister(CALLBACK_NAME, cache);
	rte_mempool_event_callback_unregister(efa_mr_on_pool_event, cache);
	efa_mr_remove_matching(cache, &(struct extent){.end = UINTPTR_MAX});
	pthread_mutex_destroy(&cache->table->lock);
	free(cache->table);
	cache->table = NULL;
}
