/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * A device keeps the pages that were registered, whatever the process maps there later.
 * The simulator cannot pin them, so it is told when registered memory is unmapped.
 */

#include <inttypes.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "../device/common.h"
#include "../efa_sim_ctl.h"
#include "preload.h"

#define RANGES 256

/* The latest registrations. A stale or garbled entry only costs a message, or a check. */
static struct {
	_Atomic uint64_t start, end;
} ranges[RANGES];
static _Atomic unsigned int registrations;

void
preload_note_registration(uint64_t addr, uint64_t length)
{
	unsigned int slot = registrations++ % RANGES;

	ranges[slot].start = addr;
	ranges[slot].end = addr + length;
}

static bool
was_registered(uint64_t start, uint64_t end)
{
	unsigned int count = registrations;
	bool found = false;

	for (unsigned int i = 0; i < count && i < RANGES; i++) {
		if (ranges[i].start >= end || ranges[i].end <= start)
			continue;
		found = true;
		if (ranges[i].start >= start && ranges[i].end <= end)
			ranges[i].end = 0;
	}
	return found;
}

void
preload_note_unmapping(const void *addr, size_t length, uint64_t began)
{
	char command[96], path[PATH_SIZE], reply[8];
	int saved = errno;

	length = roundup(length, (size_t)getpagesize());
	if (!was_registered((uintptr_t)addr, (uintptr_t)addr + length) ||
	    !preload_path(path, sizeof(path), UV_CONTROL_PATH))
		return;
	snprintf(command, sizeof(command), "unmapped=%" PRIuPTR ",length=%zu,began=%" PRIu64,
		 (uintptr_t)addr, length, began);
	efa_sim_exchange(path, command, reply, sizeof(reply));
	errno = saved;
}

static int
any_munmap(void *addr, size_t length)
{
	uint64_t began = sim_clock();
	int ret;

	preload_untrap(addr);
	ret = NEXT(any_munmap, munmap)(addr, length);
	if (ret == 0)
		preload_note_unmapping(addr, length, began);
	return ret;
}
HOOK(any_munmap, munmap);
