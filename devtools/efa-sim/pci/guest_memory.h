/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The guest's physical memory, as the virtual machine monitor has shared it. */

#ifndef EFA_SIM_GUEST_MEMORY_H
#define EFA_SIM_GUEST_MEMORY_H

#include "device/adapter.h"

struct guest_window;

struct guest_memory {
	struct sim_host host;
	struct guest_window *windows;
};

void guest_memory_init(struct guest_memory *memory);
void guest_memory_fini(struct guest_memory *memory);

int guest_memory_add(struct guest_memory *memory, uint64_t addr, uint64_t size, int fd,
		     uint64_t offset);
void guest_memory_remove(struct guest_memory *memory, uint64_t addr, uint64_t size);

/* Returns NULL unless one window holds the range. The pointer is good until the memory's fini. */
void *guest_memory_at(const struct guest_memory *memory, uint64_t addr, uint64_t size);

#endif /* EFA_SIM_GUEST_MEMORY_H */
