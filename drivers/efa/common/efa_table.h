/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_TABLE_H
#define EFA_TABLE_H

/*
 * A read-only table that the control path replaces while one lcore reads it. Neither side waits for
 * the other, and an lcore that is idle for ever keeps only one old version alive. With rte_rcu_qsbr
 * such an lcore would keep them all, and each application's thread would have to register.
 */

#include <stdbool.h>
#include <stddef.h>

#include "efa_atomic.h"

/* The first member of each version of a table. */
struct efa_table_version {
	struct efa_table_version *older;
};

typedef void (*efa_table_free_t)(struct efa_table_version *version);

struct efa_table {
	struct efa_table_version *pending; /* published, and not yet taken */
	struct efa_table_version *in_use;  /* the lcore's */
	struct efa_table_version *latest;  /* the control path's */
};

static inline bool
efa_table_update_pending(const struct efa_table *table)
{
	return EFA_LOAD(&table->pending) != NULL;
}

/* For the lcore, once an update is pending. It must not look at the previous version again. */
static inline void *
efa_table_take(struct efa_table *table)
{
	/* Pairs with the exchange in efa_table_publish(). */
	struct efa_table_version *version = EFA_EXCHANGE(&table->pending, NULL);

	/* Pairs with the load in efa_table_collect(). */
	EFA_STORE_RELEASE(&table->in_use, version);
	return version;
}

static inline void
efa_table_free_list(struct efa_table_version **list, efa_table_free_t free_version)
{
	while (*list != NULL) {
		struct efa_table_version *version = *list;

		*list = version->older;
		free_version(version);
	}
}

/* Free the versions that the lcore has finished with. */
static inline void
efa_table_collect(struct efa_table *table, efa_table_free_t free_version)
{
	struct efa_table_version *in_use = EFA_LOAD_ACQUIRE(&table->in_use);

	if (in_use != NULL)
		efa_table_free_list(&in_use->older, free_version);
}

static inline void
efa_table_publish(struct efa_table *table, struct efa_table_version *version,
		  efa_table_free_t free_version)
{
	struct efa_table_version *never_taken = EFA_EXCHANGE(&table->pending, version);

	version->older = never_taken != NULL ? never_taken->older : table->latest;
	table->latest = version;
	if (never_taken != NULL)
		free_version(never_taken);
	efa_table_collect(table, free_version);
}

/* Free every version, once the lcore has stopped. */
static inline void
efa_table_clear(struct efa_table *table, efa_table_free_t free_version)
{
	efa_table_free_list(&table->latest, free_version);
	*table = (struct efa_table){0};
}

#endif /* EFA_TABLE_H */
