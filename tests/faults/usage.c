/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#include <dlfcn.h>
#include <glob.h>
#include <malloc.h>
#include <stdio.h>
#include <string.h>

#include <rte_malloc.h>

#include "fixture.h"
#include "usage.h"

/* Defined if a sanitizer has taken over malloc(). */
size_t __sanitizer_get_current_allocated_bytes(void) __attribute__((weak));

static unsigned int
count_files(const char *pattern)
{
	unsigned int count;
	glob_t found;

	TEST_ASSERT_SUCCESS(glob(pattern, GLOB_NOSORT, NULL, &found));
	count = found.gl_pathc;
	globfree(&found);
	return count;
}

/* Rings and doorbells. Private mappings come and go with the C library's caches. */
static unsigned int
count_shared_mappings(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	unsigned int count = 0;
	char rights[5];

	TEST_ASSERT(maps != NULL);
	while (fscanf(maps, "%*s %4s%*[^\n]", rights) == 1)
		count += rights[3] == 's';
	fclose(maps);
	return count;
}

static size_t
heap_in_use(void)
{
	struct mallinfo2 info;

	if (__sanitizer_get_current_allocated_bytes != NULL)
		return __sanitizer_get_current_allocated_bytes();
	info = mallinfo2();
	return info.uordblks + info.hblkhd;
}

struct usage
usage_now(void)
{
	struct usage usage = {
		.descriptors = count_files("/proc/self/fd/*"),
		.threads = count_files("/proc/self/task/*"),
		.mappings = count_shared_mappings(),
	};
	struct rte_malloc_socket_stats stats;

	usage.heap = heap_in_use();
	for (unsigned int i = 0; i < rte_socket_count(); i++) {
		TEST_ASSERT_SUCCESS(rte_malloc_get_socket_stats(rte_socket_id_by_idx(i), &stats));
		usage.dpdk_heap += stats.heap_allocsz_bytes;
	}
	return usage;
}

void
usage_assert_flat(const struct usage *before, size_t heap_slack)
{
	struct usage now;

	/* A thread stays listed for a moment after it has been joined. */
	WAIT_FOR(count_files("/proc/self/task/*") <= before->threads);
	now = usage_now();
	TEST_ASSERT_EQUAL(now.descriptors, before->descriptors);
	/* Before rdma-core 56, libefa itself never unmaps a CQ's doorbell. This call came in 59. */
	if (dlsym(RTLD_DEFAULT, "efadv_query_cq") != NULL)
		TEST_ASSERT_EQUAL(now.mappings, before->mappings);
	TEST_ASSERT_EQUAL(now.dpdk_heap, before->dpdk_heap);
	TEST_ASSERT(now.heap <= before->heap + heap_slack, "the heap grew by %zu bytes",
		    now.heap - before->heap);
}
