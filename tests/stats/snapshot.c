/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#include <fnmatch.h>
#include <string.h>

#include "snapshot.h"

struct snapshot *
snapshot_take(struct snapshot *snapshot, uint16_t port)
{
	snapshot->count = rte_eth_xstats_get_names(port, snapshot->names, MAX_XSTATS);
	TEST_ASSERT(snapshot->count > 0 && snapshot->count <= MAX_XSTATS, "%d", snapshot->count);
	TEST_ASSERT_EQUAL(rte_eth_xstats_get(port, snapshot->values, MAX_XSTATS), snapshot->count);
	for (int id = 0; id < snapshot->count; id++)
		TEST_ASSERT_EQUAL(snapshot->values[id].id, id);
	return snapshot;
}

int
snapshot_find(const struct snapshot *snapshot, const char *name)
{
	for (int id = 0; id < snapshot->count; id++)
		if (strcmp(snapshot->names[id].name, name) == 0)
			return id;
	return -1;
}

uint64_t
snapshot_get(const struct snapshot *snapshot, const char *name)
{
	int id = snapshot_find(snapshot, name);

	TEST_ASSERT(id >= 0, "no xstat %s", name);
	return snapshot->values[id].value;
}

uint64_t
snapshot_sum(const struct snapshot *snapshot, const char *pattern)
{
	uint64_t sum = 0;

	TEST_ASSERT(snapshot_count(snapshot, pattern) > 0, "no xstat %s", pattern);
	for (int id = 0; id < snapshot->count; id++)
		if (fnmatch(pattern, snapshot->names[id].name, 0) == 0)
			sum += snapshot->values[id].value;
	return sum;
}

int
snapshot_count(const struct snapshot *snapshot, const char *pattern)
{
	int count = 0;

	for (int id = 0; id < snapshot->count; id++)
		count += fnmatch(pattern, snapshot->names[id].name, 0) == 0;
	return count;
}
