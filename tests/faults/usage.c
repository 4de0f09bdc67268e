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

static bool
is_within(const struct usage *now, const struct usage *limit)
{
	/* Before rdma-core 56, libefa itself never unmaps a CQ's doorbell. This call came in 59. */
	bool library_unmaps = dlsym(RTLD_DEFAULT, "efadv_query_cq") != NULL;

	return now->descriptors <= limit->descriptors && now->threads <= limit->threads &&
	       (now->mappings <= limit->mappings || !library_unmaps) &&
	       now->dpdk_heap <= limit->dpdk_heap && now->heap <= limit->heap;
}

void
usage_assert_flat(const struct usage *before, size_t heap_slack)
{
	uint64_t deadline = test_deadline();
	struct usage limit = *before;

	limit.heap += heap_slack;
	/* Some things are released in the background, a moment later. */
	for (struct usage now = usage_now(); !is_within(&now, &limit); now = usage_now())
		TEST_ASSERT(
			test_pause(deadline),
			"grown by %d descriptors, %d threads, %d mappings, %zd bytes of heap and %zd of DPDK's",
			(int)(now.descriptors - before->descriptors),
			(int)(now.threads - before->threads),
			(int)(now.mappings - before->mappings), (ssize_t)(now.heap - before->heap),
			(ssize_t)(now.dpdk_heap - before->dpdk_heap));
}
