/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef SNAPSHOT_H
#define SNAPSHOT_H

/* All of a port's xstats from one call. */

#include "traffic.h"

#define MAX_XSTATS 1024

struct snapshot {
	int count;
	struct rte_eth_xstat_name names[MAX_XSTATS];
	struct rte_eth_xstat values[MAX_XSTATS];
};

/* Also asserts that the ids count up from zero. Returns its first argument. */
struct snapshot *snapshot_take(struct snapshot *snapshot, uint16_t port);
/* The id of a statistic, or -1. */
int snapshot_find(const struct snapshot *snapshot, const char *name);
/* The statistic must exist. */
uint64_t snapshot_get(const struct snapshot *snapshot, const char *name);
/* These two take a shell pattern. */
uint64_t snapshot_sum(const struct snapshot *snapshot, const char *pattern);
int snapshot_count(const struct snapshot *snapshot, const char *pattern);

#endif /* SNAPSHOT_H */
