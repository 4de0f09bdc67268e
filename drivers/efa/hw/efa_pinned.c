/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Mapping and pinning a queue's own buffers, within the memlock limit. */

#include <errno.h>
#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "efa_pinned.h"
#include "efa_shm.h"

/* What these buffers must leave of a memlock limit, for the pools, ports and regions to come. */
#define MEMLOCK_MARGIN ((size_t)256 << 20)
/* Linux's PROC_USER_INIT_INO. */
#define FIRST_USER_NAMESPACE 0xeffffffdu

int
efa_pinned_alloc(struct efa_pinned *pinned, const struct efa_adapter *hw, size_t size,
		 uint32_t access)
{
	void *base = efa_shm_alloc_pages(size);
	int ret;

	if (base == NULL)
		return -ENOMEM;
	ret = efa_mr_try_register(&pinned->mr, hw, base, size, (uintptr_t)base, access);
	if (ret != 0) {
		efa_shm_free_pages(base, size);
		return ret;
	}
	pinned->base = base;
	pinned->size = size;
	return 0;
}

void
efa_pinned_free(struct efa_pinned *pinned, const struct efa_adapter *hw)
{
	if (pinned->base == NULL)
		return;
	efa_mr_deregister(&pinned->mr, hw);
	efa_shm_free_pages(pinned->base, pinned->size);
	pinned->base = NULL;
}

/* As ib_umem_get() asks: the capability counts only in the first user namespace. */
static bool
efa_is_exempt_from_memlock(void)
{
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {{0}};
	struct stat namespace;

	return syscall(SYS_capget, &header, sets) == 0 &&
	       (sets[CAP_TO_INDEX(CAP_IPC_LOCK)].effective & CAP_TO_MASK(CAP_IPC_LOCK)) != 0 &&
	       (stat("/proc/self/ns/user", &namespace) != 0 ||
		namespace.st_ino == FIRST_USER_NAMESPACE);
}

bool
efa_pinned_is_affordable(size_t size)
{
	struct rlimit limit;

	getrlimit(RLIMIT_MEMLOCK, &limit);
	return efa_mr_total_size() + size + MEMLOCK_MARGIN <= limit.rlim_cur ||
	       efa_is_exempt_from_memlock();
}
