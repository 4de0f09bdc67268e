/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef USAGE_H
#define USAGE_H

/* What this process holds, for tests that look for leaks. */

#include <stddef.h>

/* For the C library's caches of freed blocks, and the fixture's copy of the log. */
#define USAGE_HEAP_SLACK (64 << 10)

struct usage {
	unsigned int descriptors;
	unsigned int threads;
	unsigned int mappings;
	size_t heap;	  /* bytes from malloc() */
	size_t dpdk_heap; /* bytes from rte_malloc() and in memzones */
};

struct usage usage_now(void);
/* The C library's heap may have grown by heap_slack bytes; all else must return to what it was. */
void usage_assert_flat(const struct usage *before, size_t heap_slack);

#endif /* USAGE_H */
