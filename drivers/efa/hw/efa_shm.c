/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * The file that processes share, and a plain allocator for it: a list of free blocks for each size.
 */

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <rte_bitops.h>
#include <rte_common.h>

#include "common/efa_limits.h"
#include "efa_shm.h"

/* Far from where Linux, DPDK and ASan put things, so that a secondary process has it free too. */
#define ADDRESS_HINT UINT64_C(0x4efa00000000)
#define MAX_FILE_BITS 34
#define MAX_FILE_SIZE ((size_t)1 << MAX_FILE_BITS)
#define SPAN (MAX_FILE_SIZE + (size_t)RTE_MAX_ETHPORTS * EFA_MAX_ETH_QUEUES * EFA_SHM_WINDOW_SIZE)
#define RESERVE_FLAGS (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)

#define MAX_ALIGN ((size_t)128)
/* Sizes are rounded up to so many bits after their first, which wastes an eighth at most. */
#define SIZE_BITS 3
/* The largest page that Linux has for such a file. Larger blocks give their pages back. */
#define LARGE ((size_t)64 << 10)

static struct {
	pthread_mutex_t lock;
	uint8_t *base; /* NULL if there is no file */
	int fd;
	bool is_ours;
	size_t size;
	void *free_blocks[(MAX_FILE_BITS + 1) << SIZE_BITS];
} shm = {.lock = PTHREAD_MUTEX_INITIALIZER, .fd = -1};

/* mlockall() would fill an anonymous mapping, but stops at the end of a file. */
static int
efa_shm_map(int fd, void *hint, bool must_be_there)
{
	void *base = mmap(hint, SPAN, PROT_NONE, RESERVE_FLAGS, -1, 0);
	int ret = -EADDRINUSE;

	if (base == MAP_FAILED)
		return -errno;
	if (base == hint || !must_be_there) {
		if (mmap(base, MAX_FILE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd,
			 0) == base) {
			madvise(base, SPAN, MADV_DONTDUMP);
			shm.base = base;
			shm.fd = fd;
			return 0;
		}
		ret = -errno;
	}
	munmap(base, SPAN);
	return ret;
}

void
efa_shm_init(bool has_secondaries)
{
	static bool has_run;
	int fd = has_secondaries && !has_run ? memfd_create("net_efa", MFD_CLOEXEC) : -1;

	has_run = true;
	if (fd < 0)
		return;
	shm.is_ours = efa_shm_map(fd, (void *)(uintptr_t)ADDRESS_HINT, false) == 0;
	if (!shm.is_ours)
		close(fd);
}

int
efa_shm_file(void **base)
{
	*base = shm.base;
	return shm.fd;
}

int
efa_shm_attach(int fd, void *base, uint32_t token)
{
	struct flock lock = {.l_type = F_WRLCK, .l_start = token, .l_len = 1};

	return fcntl(fd, F_SETLK, &lock) == 0 ? efa_shm_map(fd, base, true) : -errno;
}

bool
efa_shm_token_is_claimed(uint32_t token)
{
	struct flock lock = {.l_type = F_WRLCK, .l_start = token, .l_len = 1};

	return fcntl(shm.fd, F_GETLK, &lock) != 0 || lock.l_type != F_UNLCK;
}

/* Round the size up, and find the list of such blocks. */
static void **
efa_shm_list_for(size_t *size)
{
	size_t step = RTE_MAX(rte_align64prevpow2(*size) >> SIZE_BITS, MAX_ALIGN);
	unsigned int first_bit;

	*size = RTE_ALIGN_CEIL(*size, *size >= LARGE ? RTE_MAX(step, LARGE) : step);
	/* A size of 0 would have no list. */
	*size = RTE_MAX(*size, MAX_ALIGN);
	first_bit = (unsigned int)rte_fls_u64(*size) - 1;
	return &shm.free_blocks[((first_bit - 1) << SIZE_BITS) +
				(*size >> (first_bit - SIZE_BITS))];
}

static void *
efa_shm_grow(size_t size)
{
	size_t start = RTE_ALIGN_CEIL(shm.size, size >= LARGE ? LARGE : MAX_ALIGN);

	if (start + size > MAX_FILE_SIZE || ftruncate(shm.fd, (off_t)(start + size)) != 0)
		return NULL;
	shm.size = start + size;
	madvise(shm.base, shm.size, MADV_DODUMP);
	return shm.base + start;
}

static void *
efa_shm_take(size_t size)
{
	void **list = efa_shm_list_for(&size);
	void **block;

	pthread_mutex_lock(&shm.lock);
	block = *list;
	if (block != NULL) {
		*list = *block;
		*block = NULL;
	} else {
		block = efa_shm_grow(size);
	}
	pthread_mutex_unlock(&shm.lock);
	return block;
}

static void
efa_shm_give_back(void **block, size_t size)
{
	void **list = efa_shm_list_for(&size);

	if (size < LARGE || fallocate(shm.fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
				      (uint8_t *)block - shm.base, (off_t)size) != 0)
		memset(block, 0, size);
	pthread_mutex_lock(&shm.lock);
	*block = *list;
	*list = block;
	pthread_mutex_unlock(&shm.lock);
}

void *
efa_shm_alloc(size_t size)
{
	const size_t align = RTE_MIN(size & -size, MAX_ALIGN);
	void *memory;

	if (shm.is_ours)
		return efa_shm_take(size);
	if (align <= _Alignof(max_align_t) || size >= LARGE)
		return calloc(1, size);
	memory = aligned_alloc(align, size);
	return memory != NULL ? memset(memory, 0, size) : NULL;
}

void
efa_shm_free(void *memory, size_t size)
{
	if (shm.is_ours && memory != NULL)
		efa_shm_give_back(memory, size);
	else
		free(memory);
}

void *
efa_shm_alloc_pages(size_t size)
{
	void *pages;

	if (shm.is_ours)
		return efa_shm_take(RTE_MAX(size, LARGE));
	pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (pages == MAP_FAILED)
		return NULL;
	/* A fork must not move the pages from under the device, and large ones spare its tables. */
	madvise(pages, size, MADV_DONTFORK);
	madvise(pages, size, MADV_HUGEPAGE);
	return pages;
}

void
efa_shm_free_pages(void *pages, size_t size)
{
	if (shm.is_ours)
		efa_shm_give_back(pages, RTE_MAX(size, LARGE));
	else
		munmap(pages, size);
}

uint8_t *
efa_shm_window(uint16_t port_id, unsigned int queue_index)
{
	return shm.base + MAX_FILE_SIZE +
	       ((size_t)port_id * EFA_MAX_ETH_QUEUES + queue_index) * EFA_SHM_WINDOW_SIZE;
}

void
efa_shm_clear_window(uint8_t *window)
{
	/* If this fails, the next queue's MAP_FIXED still replaces what is left. */
	(void)mmap(window, EFA_SHM_WINDOW_SIZE, PROT_NONE, RESERVE_FLAGS | MAP_FIXED, -1, 0);
}
