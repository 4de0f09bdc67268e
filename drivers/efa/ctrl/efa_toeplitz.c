/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Building and sharing the hash tables of RSS keys. */

#include <pthread.h>
#include <sys/queue.h>

#include <rte_thash.h>

#include "efa_toeplitz.h"
#include "hw/efa_shm.h"

/* The key of Microsoft's RSS specification, which most adapters start with. */
const uint8_t efa_default_rss_key[EFA_RSS_KEY_SIZE] = {
	0x6d, 0x5a, 0x56, 0xda, 0x25, 0x5b, 0x0e, 0xc2, 0x41, 0x67, 0x25, 0x3d, 0x43, 0xa3,
	0x8f, 0xb0, 0xd0, 0xca, 0x2b, 0xcb, 0xae, 0x7b, 0x30, 0xb4, 0x77, 0xcb, 0x2d, 0xa3,
	0x80, 0x30, 0xf2, 0x0c, 0x6a, 0x42, 0xb7, 0x3b, 0xbe, 0xac, 0x01, 0xfa,
};

struct shared_table {
	LIST_ENTRY(shared_table) link;
	uint32_t refs;
	uint32_t key[EFA_RSS_KEY_SIZE / sizeof(uint32_t)];
	struct efa_toeplitz toeplitz;
};

static LIST_HEAD(, shared_table) tables;
static pthread_mutex_t tables_lock = PTHREAD_MUTEX_INITIALIZER;

static void
efa_toeplitz_fill(struct shared_table *table)
{
	for (unsigned int i = 0; i < EFA_MAX_TUPLE_SIZE; i++) {
		uint32_t *parts = table->toeplitz.parts[i];

		for (uint32_t bit = 1; bit <= UINT8_MAX; bit <<= 1) {
			uint32_t tuple[EFA_MAX_TUPLE_SIZE / sizeof(uint32_t)] = {0};
			uint32_t part;

			/* rte_softrss() takes words in host order. */
			tuple[i / 4] = bit << (3 - i % 4) * CHAR_BIT;
			part = rte_softrss(tuple, RTE_DIM(tuple), (const uint8_t *)table->key);
			for (uint32_t lower = 0; lower < bit; lower++)
				parts[bit | lower] = parts[lower] ^ part;
		}
	}
}

struct efa_toeplitz *
efa_toeplitz_get(const uint8_t key[EFA_RSS_KEY_SIZE])
{
	struct shared_table *table;

	pthread_mutex_lock(&tables_lock);
	LIST_FOREACH(table, &tables, link)
		if (memcmp(table->key, key, sizeof(table->key)) == 0)
			break;
	if (table == NULL) {
		table = efa_shm_alloc(sizeof(*table));
		if (table == NULL)
			goto unlock;
		memcpy(table->key, key, sizeof(table->key));
		efa_toeplitz_fill(table);
		LIST_INSERT_HEAD(&tables, table, link);
	}
	table->refs++;
unlock:
	pthread_mutex_unlock(&tables_lock);
	return table != NULL ? &table->toeplitz : NULL;
}

void
efa_toeplitz_put(struct efa_toeplitz *toeplitz)
{
	struct shared_table *table;

	if (toeplitz == NULL)
		return;
	table = container_of(toeplitz, struct shared_table, toeplitz);
	pthread_mutex_lock(&tables_lock);
	if (--table->refs == 0) {
		LIST_REMOVE(table, link);
		efa_shm_free(table, sizeof(*table));
	}
	pthread_mutex_unlock(&tables_lock);
}
