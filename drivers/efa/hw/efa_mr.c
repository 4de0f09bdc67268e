/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Registering memory, and saying why that fails. */

#include <inttypes.h>
#include <stdio.h>
#include <sys/resource.h>

#include <rte_errno.h>
#include <rte_malloc.h>

#include "common/efa_log.h"
#include "efa_mr.h"
#include "efa_verbs.h"

static size_t total_size;

size_t
efa_mr_total_size(void)
{
	return EFA_LOAD(&total_size);
}

void
efa_mr_log_failure(const struct efa_adapter *hw, const void *addr, size_t length, int error)
{
	char memlock[32] = "unlimited";
	struct rlimit limit;

	if (error == -EFAULT) {
		EFA_LOG(ERR, hw->port_name,
			"cannot register %zu bytes at %p: they are not all mapped, or not writable",
			length, addr);
		return;
	}
	if (getrlimit(RLIMIT_MEMLOCK, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
		snprintf(memlock, sizeof(memlock), "%" PRIu64 " KiB",
			 (uint64_t)limit.rlim_cur / 1024);
	/* The kernel's limit and the device's give the same errno. */
	EFA_LOG(ERR, hw->port_name,
		"cannot register memory: %s; this needs %zu KiB more pinned, and the memlock "
		"limit is %s: raise it (ulimit -l), or use a smaller pool; if the limit is not the "
		"cause, the device is out of page entries: use hugepages",
		rte_strerror(-error), (length + 1023) / 1024, memlock);
}

int
efa_mr_try_register(struct efa_mr *mr, const struct efa_adapter *hw, void *addr, size_t length,
		    uint64_t iova, uint32_t access)
{
	unsigned int flags = 0;

	if ((access & (EFA_MR_LOCAL_WRITE | EFA_MR_REMOTE_WRITE)) != 0)
		flags |= IBV_ACCESS_LOCAL_WRITE;
	if ((access & EFA_MR_REMOTE_READ) != 0)
		flags |= IBV_ACCESS_REMOTE_READ;
	if ((access & EFA_MR_REMOTE_WRITE) != 0)
		flags |= IBV_ACCESS_REMOTE_WRITE;
	mr->verbs = ibv_reg_mr_iova2(hw->pd, addr, length, iova, flags);
	if (mr->verbs == NULL)
		return efa_verbs_errno();
	EFA_ATOMIC_ADD(&total_size, mr->verbs->length);
	mr->lkey = mr->verbs->lkey & EFA_LKEY_MASK;
	mr->rkey = mr->verbs->rkey;
	return 0;
}

int
efa_mr_register(struct efa_mr *mr, const struct efa_adapter *hw, void *addr, size_t length,
		uint64_t iova, uint32_t access)
{
	int ret = efa_mr_try_register(mr, hw, addr, length, iova, access);

	if (ret != 0)
		efa_mr_log_failure(hw, addr, length, ret);
	return ret;
}

void
efa_mr_deregister(struct efa_mr *mr, const struct efa_adapter *hw)
{
	EFA_ATOMIC_ADD(&total_size, -mr->verbs->length);
	EFA_DESTROY(hw, ibv_dereg_mr, mr->verbs, "a memory registration");
	mr->verbs = NULL;
}

int
efa_buffer_alloc(struct efa_buffer *buffer, const struct efa_adapter *hw, size_t size)
{
	int ret;

	/* DPDK's memory is mapped shared, so a fork does not move it from under the device. */
	buffer->data = rte_zmalloc("efa_buffer", size, RTE_CACHE_LINE_SIZE);
	if (buffer->data == NULL) {
		EFA_LOG(ERR, hw->port_name, "no memory for %zu bytes of buffers; give DPDK more",
			size);
		return -ENOMEM;
	}
	ret = efa_mr_register(&buffer->mr, hw, buffer->data, size, (uintptr_t)buffer->data,
			      EFA_MR_LOCAL_WRITE);
	if (ret != 0) {
		rte_free(buffer->data);
		buffer->data = NULL;
	}
	return ret;
}

void
efa_buffer_free(struct efa_buffer *buffer, const struct efa_adapter *hw)
{
	if (buffer->data == NULL)
		return;
	efa_mr_deregister(&buffer->mr, hw);
	rte_free(buffer->data);
	buffer->data = NULL;
}
