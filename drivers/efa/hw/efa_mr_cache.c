/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Which memory each key covers, so that the key lasts for as long as any buffer in it. */

#include <errno.h>
#include <stdlib.h>

#include <rte_errno.h>
#include <rte_memory.h>

#include "common/efa_log.h"
#include "efa_mr_table.h"
#include "efa_shm.h"

/* Memory that is not freed page by page is registered in pieces of at least this size. */
#define MIN_HEAP_PIECE ((size_t)256 * 1024)
/*
 * Heap memory that gets no key is copied. Keep the rest for pools and mappings, which may need one.
 */
#define MAX_HEAP_RANGES (EFA_MR_MAX_RANGES / 2)
/* After a failure, bursts do not try that memory again, or log, for this long. */
#define RETRY_DELAY_MS 5000
/* Each try costs a burst a system call. */
#define MAX_FAILURES_AT_ONCE 64
#define MAX_FAILURES_PER_SECOND 10
#define CALLBACK_NAME "net_efa"

/* Set in a secondary process, which cannot register memory. */
static efa_mr_registrar_t efa_mr_registrar;

void
efa_mr_cache_set_registrar(efa_mr_registrar_t registrar)
{
	efa_mr_registrar = registrar;
}

static void
efa_mr_log_add_failure(const struct efa_mr_table *table, const struct efa_mr_extent *extent,
		       int error)
{
	if (error == -E2BIG)
		EFA_LOG(ERR, table->hw->port_name,
			"mbuf data lies in too many pieces of memory; use larger pools or pages");
	else
		efa_mr_log_failure(table->hw, (void *)extent->start, extent->end - extent->start,
				   error);
}

static int
efa_mr_cache_add(struct efa_mr_cache *cache, const struct efa_mr_extent *extent)
{
	int ret = efa_mr_table_add(cache, extent);

	if (ret != 0)
		efa_mr_log_add_failure(cache->table, extent, ret);
	return ret;
}

/* For a burst, which copies what it cannot register, and would otherwise try for each frame. */
int
efa_mr_cache_try_add(struct efa_mr_cache *cache, const struct efa_mr_extent *extent)
{
	struct efa_mr_table *table = cache->table;
	size_t slot = (extent->start * UINT64_C(0x9e3779b97f4a7c15) >> 32) % EFA_MR_FAILURES;
	uint32_t generation = EFA_LOAD(&cache->generation);
	uint64_t now_ms = efa_now_ms();
	int ret = -E2BIG;
	bool log;

	/* Retry early if the generation has changed, as a key that has gone leaves room. */
	if (now_ms < EFA_LOAD(&table->paused_until_ms) ||
	    (EFA_LOAD(&table->failures[slot].start) == extent->start &&
	     EFA_LOAD(&table->failures[slot].generation) == generation &&
	     now_ms < EFA_LOAD(&table->failures[slot].retry_at_ms)))
		return -ENOMEM;
	/* The primary process may have something else at the address of external memory. */
	if (efa_mr_registrar != NULL)
		return rte_mem_virt2memseg_list((void *)extent->start)->external ?
			       -ENOENT :
			       efa_mr_registrar(table->hw, extent);
	if (extent->owner != EFA_MR_HEAP || EFA_LOAD(&table->nb_heap_ranges) < MAX_HEAP_RANGES)
		ret = efa_mr_table_add(cache, extent);
	if (ret == 0 || (ret == -E2BIG && now_ms < EFA_LOAD(&table->log_at_ms)))
		return ret;

	pthread_mutex_lock(&table->lock);
	EFA_STORE(&table->failures[slot].start, extent->start);
	EFA_STORE(&table->failures[slot].generation, generation);
	EFA_STORE(&table->failures[slot].retry_at_ms, now_ms + RETRY_DELAY_MS);
	if (!efa_rate_allows(&table->failure_rate, MAX_FAILURES_AT_ONCE, MAX_FAILURES_PER_SECOND,
			     efa_now_ms()))
		EFA_STORE(&table->paused_until_ms, now_ms + MS_PER_S / MAX_FAILURES_PER_SECOND);
	log = now_ms >= table->log_at_ms;
	if (log)
		EFA_STORE(&table->log_at_ms, now_ms + RETRY_DELAY_MS);
	pthread_mutex_unlock(&table->lock);
	if (log)
		efa_mr_log_add_failure(table, extent, ret);
	return ret;
}

static void
efa_mr_on_heap_event(enum rte_mem_event event, const void *addr, size_t length, void *arg)
{
	const struct efa_mr_extent gone = {(uintptr_t)addr, (uintptr_t)addr + length, EFA_MR_HEAP};

	if (event == RTE_MEM_EVENT_FREE)
		efa_mr_table_remove(arg, &gone);
}

static void
efa_mr_on_pool_event(enum rte_mempool_event event, struct rte_mempool *pool, void *arg)
{
	if (event == RTE_MEMPOOL_EVENT_DESTROY)
		efa_mr_table_remove(arg,
				    &(struct efa_mr_extent){.owner = EFA_MR_POOL, .pool = pool});
}

/* The run of a pool's chunks that begins with this one and has no hole. Returns the next chunk. */
static const struct rte_mempool_memhdr *
efa_mr_pool_extent(const struct rte_mempool *pool, const struct rte_mempool_memhdr *chunk,
		   struct efa_mr_extent *extent)
{
	*extent = (struct efa_mr_extent){.start = (uintptr_t)chunk->addr,
					 .end = (uintptr_t)chunk->addr,
					 .owner = EFA_MR_POOL,
					 .pool = pool};
	for (; chunk != NULL && (uintptr_t)chunk->addr == extent->end;
	     chunk = STAILQ_NEXT(chunk, next))
		extent->end += chunk->len;
	return chunk;
}

static bool
efa_mr_find_pool_extent(const struct rte_mempool *pool, uintptr_t addr, size_t length,
			struct efa_mr_extent *extent)
{
	const struct rte_mempool_memhdr *chunk = STAILQ_FIRST(&pool->mem_list);

	while (chunk != NULL) {
		chunk = efa_mr_pool_extent(pool, chunk, extent);
		if (addr >= extent->start && addr + length <= extent->end)
			return true;
	}
	return false;
}

/* The piece of DPDK's heap that holds the address. No two overlap, and each is freed whole. */
static bool
efa_mr_find_heap_extent(const struct efa_mr_table *table, uintptr_t addr,
			struct efa_mr_extent *extent)
{
	const struct rte_memseg_list *list = rte_mem_virt2memseg_list((void *)addr);
	uintptr_t base, offset;
	size_t piece;

	/*
	 * Without memory events EAL's own heap never shrinks, but an external heap may go
	 * unnoticed.
	 */
	if (list == NULL || (list->external && (!list->heap || !table->hears_heap_events)))
		return false;
	base = (uintptr_t)list->base_va;
	piece = list->page_sz;
	if (list->external || !table->hears_heap_events)
		piece = RTE_MAX(piece, MIN_HEAP_PIECE);
	offset = RTE_ALIGN_FLOOR(addr - base, piece);
	*extent = (struct efa_mr_extent){base + offset, base + RTE_MIN(offset + piece, list->len),
					 EFA_MR_HEAP};
	return true;
}

int
efa_mr_cache_resolve(struct efa_mr_cache *cache, struct rte_mbuf *mbuf, uintptr_t addr,
		     size_t length, struct efa_mr_range *range)
{
	const struct rte_mbuf *owner = RTE_MBUF_CLONED(mbuf) ? rte_mbuf_from_indirect(mbuf) : mbuf;
	struct efa_mr_extent extent;
	int ret;

	/* Outside DPDK's memory, a key of the primary process is for other bytes. */
	if (efa_mr_registrar != NULL && rte_mem_virt2memseg_list((void *)addr) == NULL)
		return -ENOENT;
	if (efa_mr_cache_find(cache, addr, length, range))
		return 0;
	if ((RTE_MBUF_HAS_EXTBUF(mbuf) ||
	     !efa_mr_find_pool_extent(owner->pool, addr, length, &extent)) &&
	    !efa_mr_find_heap_extent(cache->table, addr, &extent))
		return -ENOENT;
	length = RTE_MIN(length, (size_t)(extent.end - addr));
	if (efa_mr_cache_find(cache, addr, length, range))
		return 0;
	ret = efa_mr_cache_try_add(cache, &extent);
	if (ret != 0)
		return ret;
	return efa_mr_cache_find(cache, addr, length, range) ? 0 : -ENOENT;
}

/* Registers a pool's buffers, in runs that have no hole. */
struct pool_walk {
	struct efa_mr_cache *cache;
	struct efa_mr_extent run;
	uintptr_t lowest, highest;
	int error;
};

static void
efa_mr_end_run(struct pool_walk *walk)
{
	if (walk->error != 0 || walk->run.start == walk->run.end)
		return;
	walk->error = efa_mr_cache_add(walk->cache, &walk->run);
}

static void
efa_mr_walk_to(struct pool_walk *walk, uintptr_t start, uintptr_t end)
{
	if (start != walk->run.end) {
		efa_mr_end_run(walk);
		walk->run.start = start;
	}
	walk->run.end = end;
}

static void
efa_mr_walk_pinned_buffer(struct rte_mempool *pool, void *arg, void *object,
			  unsigned int index __rte_unused)
{
	const struct rte_mbuf *mbuf = object;
	uintptr_t addr = (uintptr_t)mbuf->buf_addr;
	struct pool_walk *walk = arg;
	struct efa_mr_extent piece;
	struct efa_mr_range range;

	walk->lowest = RTE_MIN(walk->lowest, addr);
	walk->highest = RTE_MAX(walk->highest, addr + mbuf->buf_len);
	if (walk->error != 0 || efa_mr_cache_find(walk->cache, addr, mbuf->buf_len, &range))
		return;
	if (efa_mr_find_heap_extent(walk->cache->table, addr, &piece)) {
		efa_mr_walk_to(walk, addr, addr + mbuf->buf_len);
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
	struct pool_walk walk = {
		.cache = cache, .run = {.owner = EFA_MR_POOL, .pool = pool}, .lowest = UINTPTR_MAX};
	const struct rte_mempool_memhdr *chunk;

	if (efa_pool_has_pinned_buffers(pool)) {
		rte_mempool_obj_iter(pool, efa_mr_walk_pinned_buffer, &walk);
	} else {
		STAILQ_FOREACH(chunk, &pool->mem_list, next) {
			walk.lowest = RTE_MIN(walk.lowest, (uintptr_t)chunk->addr);
			walk.highest = RTE_MAX(walk.highest, (uintptr_t)chunk->addr + chunk->len);
			efa_mr_walk_to(&walk, (uintptr_t)chunk->addr,
				       (uintptr_t)chunk->addr + chunk->len);
		}
	}
	efa_mr_end_run(&walk);
	*only = (struct efa_mr_range){0};
	if (walk.error == 0 && walk.lowest < walk.highest)
		efa_mr_cache_find(cache, walk.lowest, walk.highest - walk.lowest, only);
	return walk.error;
}

int
efa_mr_cache_map(struct efa_mr_cache *cache, void *addr, size_t length)
{
	return efa_mr_cache_add(
		cache,
		&(struct efa_mr_extent){(uintptr_t)addr, (uintptr_t)addr + length, EFA_MR_USER});
}

int
efa_mr_cache_unmap(struct efa_mr_cache *cache, void *addr, size_t length)
{
	const struct efa_mr_extent gone = {(uintptr_t)addr, (uintptr_t)addr + length, EFA_MR_USER};

	return efa_mr_table_remove(cache, &gone) != 0 ? 0 : -ENOENT;
}

struct pinned_search {
	const struct efa_mr_extent *extent;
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
efa_mr_pool_overlaps(struct rte_mempool *pool, const struct efa_mr_extent *extent)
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
		const struct efa_mr_extent *extent = &table->registrations[i].extent;

		found = extent->owner == EFA_MR_USER && !table->entries[i].retired &&
			efa_mr_overlaps(extent, (uintptr_t)addr, (uintptr_t)addr + length) &&
			efa_mr_pool_overlaps(pool, extent);
	}
	pthread_mutex_unlock(&table->lock);
	return found;
}

int
efa_mr_cache_init(struct efa_mr_cache *cache, const struct efa_adapter *hw)
{
	struct efa_mr_table *table = efa_shm_alloc(sizeof(*table));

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
	efa_shm_free(table, sizeof(*table));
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
	efa_mr_table_remove(cache, &(struct efa_mr_extent){0, UINTPTR_MAX, EFA_MR_HEAP});
	pthread_mutex_destroy(&cache->table->lock);
	efa_shm_free(cache->table, sizeof(*cache->table));
	cache->table = NULL;
}
