/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#include "guest_memory.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

struct guest_window {
	struct guest_window *next;
	uint8_t *base;
	uint64_t addr;
	uint64_t size;
	bool removed; /* still mapped, because a ring may point into it */
};

void *
guest_memory_at(const struct guest_memory *memory, uint64_t addr, uint64_t size)
{
	for (const struct guest_window *w = memory->windows; w != NULL; w = w->next) {
		uint64_t offset = addr - w->addr;

		if (!w->removed && offset < w->size && size <= w->size - offset)
			return w->base + offset;
	}
	return NULL;
}

static size_t
transfer(struct sim_host *host, const struct sim_dma *list, size_t count, bool to_guest)
{
	const struct guest_memory *memory = (const struct guest_memory *)host;
	size_t done;

	for (done = 0; done < count; done++) {
		const struct sim_dma *dma = &list[done];
		void *guest = guest_memory_at(memory, dma->addr, dma->length);

		if (guest == NULL) {
			errno = EFAULT;
			break;
		}
		if (to_guest)
			memcpy(guest, dma->data, dma->length);
		else
			memcpy(dma->data, guest, dma->length);
	}
	return done;
}

static size_t
read_guest(struct sim_host *host, const struct sim_dma *list, size_t count)
{
	return transfer(host, list, count, false);
}

static size_t
write_guest(struct sim_host *host, const struct sim_dma *list, size_t count)
{
	return transfer(host, list, count, true);
}

void
guest_memory_init(struct guest_memory *memory)
{
	*memory = (struct guest_memory){.host = {.read = read_guest, .write = write_guest}};
}

void
guest_memory_fini(struct guest_memory *memory)
{
	while (memory->windows != NULL) {
		struct guest_window *window = memory->windows;

		memory->windows = window->next;
		munmap(window->base, window->size);
		free(window);
	}
}

int
guest_memory_add(struct guest_memory *memory, uint64_t addr, uint64_t size, int fd, uint64_t offset)
{
	struct guest_window *window;
	void *base;

	base = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t)offset);
	if (base == MAP_FAILED)
		return -errno;
	window = malloc(sizeof(*window));
	if (window == NULL) {
		munmap(base, size);
		return -ENOMEM;
	}
	*window = (struct guest_window){
		.next = memory->windows, .base = base, .addr = addr, .size = size};
	memory->windows = window;
	return 0;
}

void
guest_memory_remove(struct guest_memory *memory, uint64_t addr, uint64_t size)
{
	for (struct guest_window *w = memory->windows; w != NULL; w = w->next)
		if (w->addr - addr < size)
			w->removed = true;
}
