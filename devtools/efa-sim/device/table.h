/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Objects by number. Like the device, it hands out the lowest free one. */

#ifndef EFA_SIM_TABLE_H
#define EFA_SIM_TABLE_H

#include <stddef.h>
#include <stdint.h>

struct sim_table {
	void **slots;
	uint32_t capacity;
	uint32_t end; /* no slot from here on is in use */
	uint32_t count;
	uint32_t lowest_free;
};

/* Adds a zeroed object of the given size. Returns NULL at the limit or out of memory. */
void *sim_table_add(struct sim_table *table, uint32_t limit, size_t size, uint32_t *index);
/* Frees the object. */
void sim_table_remove(struct sim_table *table, uint32_t index);

static inline void *
sim_table_get(const struct sim_table *table, uint32_t index)
{
	return index < table->end ? table->slots[index] : NULL;
}

#endif /* EFA_SIM_TABLE_H */
