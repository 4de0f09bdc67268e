/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_MR_CACHE_H
#define EFA_MR_CACHE_H

/*
 * The keys for mbuf data, by address. Memory is registered when it is first seen, but only if we
 * will hear of its end: a pool's, the DPDK heap's, or what the application has mapped for DMA.
 * None of it is open to peers. Any thread may call these functions.
 */

#include <rte_mbuf.h>

#include "common/efa_atomic.h"

struct efa_adapter;

struct efa_mr_range {
	uintptr_t start;
	uintptr_t end;
	uint32_t lkey;
};

enum efa_mr_owner {
	EFA_MR_POOL,
	EFA_MR_HEAP,
	EFA_MR_USER, /* rte_dev_dma_map() */
};

/* Memory to register, and whose end also ends the registration. */
struct efa_mr_extent {
	uintptr_t start;
	uintptr_t end;
	enum efa_mr_owner owner;
	const struct rte_mempool *pool;
};

struct efa_mr_cache {
	/* Changes when a range goes; a queue then forgets the one that it remembers. */
	uint32_t generation;
	struct efa_mr_table *table;
};

static inline bool
efa_mr_range_holds(const struct efa_mr_range *range, uintptr_t addr, size_t length)
{
	return addr >= range->start && addr + length <= range->end;
}

static inline bool
efa_pool_has_pinned_buffers(struct rte_mempool *pool)
{
	return (rte_pktmbuf_priv_flags(pool) & RTE_PKTMBUF_POOL_F_PINNED_EXT_BUF) != 0;
}

int efa_mr_cache_init(struct efa_mr_cache *cache, const struct efa_adapter *hw);
void efa_mr_cache_fini(struct efa_mr_cache *cache);

/* Find one range that holds all these bytes. It takes no lock. */
bool efa_mr_cache_find(const struct efa_mr_cache *cache, uintptr_t addr, size_t length,
		       struct efa_mr_range *range);

/*
 * As efa_mr_cache_find() for bytes of this mbuf's buffer, but register them if need be. The range
 * holds only the first of them if they lie across two pieces of the heap.
 * Returns -ENOENT, having taken no lock, for memory whose end we would not hear of.
 */
int efa_mr_cache_resolve(struct efa_mr_cache *cache, struct rte_mbuf *mbuf, uintptr_t addr,
			 size_t length, struct efa_mr_range *range);

/* A secondary process has the registrar pass extents to efa_mr_cache_try_add() in the primary. */
typedef int (*efa_mr_registrar_t)(const struct efa_adapter *hw, const struct efa_mr_extent *extent);
void efa_mr_cache_set_registrar(efa_mr_registrar_t registrar);
int efa_mr_cache_try_add(struct efa_mr_cache *cache, const struct efa_mr_extent *extent);

/* Register every buffer of a pool. *only is the range that holds them all, or is empty. */
int efa_mr_cache_add_pool(struct efa_mr_cache *cache, struct rte_mempool *pool,
			  struct efa_mr_range *only);

int efa_mr_cache_map(struct efa_mr_cache *cache, void *addr, size_t length);
/* It only retires the keys, as requests may be using them. */
int efa_mr_cache_unmap(struct efa_mr_cache *cache, void *addr, size_t length);
/* Whether a key that has been retired covers the address. It takes no lock. */
bool efa_mr_cache_is_retired(const struct efa_mr_cache *cache, uintptr_t addr);
/* Destroy the keys that were retired by this generation, once no request uses them. */
void efa_mr_cache_destroy_retired(struct efa_mr_cache *cache, uint32_t generation);

/* Whether an unmap would end a key that buffers of the pool may have. */
bool efa_mr_cache_maps_pool(struct efa_mr_cache *cache, void *addr, size_t length,
			    struct rte_mempool *pool);

#endif /* EFA_MR_CACHE_H */
