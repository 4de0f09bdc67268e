/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_SHM_H
#define EFA_SHM_H

/*
 * The memory for all that a burst reads. Where EAL admits secondary processes it is a file, which
 * they map at the same address; elsewhere it is the C library's. Only the primary process
 * allocates.
 *
 * DPDK's heap would not do: the application has sized it for itself, and a secondary process that
 * is stopped can hold its lock, or keep it from growing.
 */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Address space for the rings and doorbells of one queue pair. */
#define EFA_SHM_WINDOW_SIZE ((size_t)4 << 20)

/* Call it before anything is allocated. It does nothing a second time, and cannot fail. */
void efa_shm_init(bool has_secondaries);
/* The file and its address, for a secondary process; -1 if there is none. */
int efa_shm_file(void **base);
/*
 * In a secondary process: map the file, and keep its descriptor with a lock on the token's byte.
 * The lock shows that the process lives. Unlike a pid, it means the same in every namespace.
 */
int efa_shm_attach(int fd, void *base, uint32_t token);
bool efa_shm_token_is_claimed(uint32_t token);

/* Zeroed memory, or NULL. Below 64 KiB, it is as aligned as the size is, up to 128. */
void *efa_shm_alloc(size_t size);
/* memory may be NULL. */
void efa_shm_free(void *memory, size_t size);
/* The same for whole pages, which may be pinned. */
void *efa_shm_alloc_pages(size_t size);
void efa_shm_free_pages(void *pages, size_t size);

/* Where every process maps the rings of a port's Rx or Tx queue. It needs the file. */
uint8_t *efa_shm_window(uint16_t port_id, unsigned int queue_index);
/* Unmap whatever is there, and keep the addresses. */
void efa_shm_clear_window(uint8_t *window);

#endif /* EFA_SHM_H */
