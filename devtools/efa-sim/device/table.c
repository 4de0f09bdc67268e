/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#include <stdbool.h>
#include <stdlib.h>

#include "table.h"

static bool
make_room(struct sim_table *table)
{
	uint32_t capacity = table->capacity == 0 ? 16 : 2 * table->capacity;
	void **slots;

	if (table->lowest_free < table->capacity)
		return true;
	slots = realloc(table->slots, capacity * sizeof(*slots));
	if (slots == NULL)
		return false;
	table->slots = slots;
	table->capacity = capacity;
	return true;
}

void *
sim_table_add(struct sim_table *table, uint32_t limit, size_t size, uint32_t *index)
{
	void *object;

	while (sim_table_get(table, table->lowest_free) != NULL)
		table->lowest_free++;
	if (table->count >= limit || !make_room(table))
		return NULL;
	object = calloc(1, size);
	if (object == NULL)
		return NULL;
	*index = table->lowest_free;
	table->slots[*index] = object;
	table->count++;
	if (*index == table->end)
		table->end++;
	return object;
}

void
sim_table_remove(struct sim_table *table, uint32_t index)
{
	free(table->slots[index]);
	table->slots[index] = NULL;
	table->count--;
	if (index < table->lowest_free)
		table->lowest_free = index;
	while (table->end > 0 && table->slots[table->end - 1] == NULL)
		table->end--;
	if (table->count == 0) {
		free(table->slots);
		*table = (struct sim_table){0};
	}
}
