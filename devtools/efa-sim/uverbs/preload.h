/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The library that efa-sim preloads. It sends the system calls of RDMA to the simulator. */

#ifndef EFA_SIM_PRELOAD_H
#define EFA_SIM_PRELOAD_H

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/un.h>

#include "protocol.h"

/* Holds the path of any of the simulator's sockets. */
#define PATH_SIZE sizeof(struct sockaddr_un)

/* Exports a function under a name of the C library's, whatever its headers make of that name. */
#define HOOK(function, name)                                                                       \
	extern __typeof__(function) hook_##name __asm__(#name)                                     \
		__attribute__((alias(#function), visibility("default")))

/* The function that a hook hides. */
#define NEXT(function, name)                                                                       \
	__extension__({                                                                            \
		static void *next;                                                                 \
		(__typeof__(&(function)))preload_next(&next, #name);                               \
	})

void *preload_next(void **cache, const char *name);
static inline int
preload_fail(int error)
{
	errno = error;
	return -1;
}

/* Returns false outside the simulator. */
bool preload_path(char *path, size_t size, const char *name);
/* What follows the name in the path of the simulator's socket that fd leads to, or NULL. */
const char *preload_peer(int fd, const char *name, char *path, size_t size);

/* Returns the reply's error. A descriptor that comes with the reply replaces *fd. */
int preload_call(int device, struct uv_request request, int *fd, struct uv_reply *reply);

int preload_open_device(unsigned int index, int flags);
/* Returns the device's number, or -1 if this is no open device. */
int preload_device_of(int fd);

bool preload_trap(void *addr, size_t length, int device, uint64_t key,
		  const struct uv_reply *reply);

void preload_untrap(const void *addr);

void preload_note_registration(uint64_t addr, uint64_t length);
/* After a call that began at that time of sim_clock() has succeeded. */
void preload_note_unmapping(const void *addr, size_t length, uint64_t began);

#endif /* EFA_SIM_PRELOAD_H */
