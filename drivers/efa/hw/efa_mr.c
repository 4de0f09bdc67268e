/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Registering memory, and saying why that fails. */

#include <inttypes.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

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
	const size_t page_size = (size_t)sysconf(_SC_PAGESIZE);
	char memlock[32] = "unlimited";
	struct rlimit limit;

	if (error == -EFAULT) {
		EFA_LOG(ERR, hw->port_name,
			"cannot register %zu bytes at %p: they are not all mapped, or not writable",
			length, addr);
		return;
	}
	if (error == -EINVAL) {
		EFA_LOG(ERR, hw->port_name,
			"cannot register memory: %s; %zu KiB are up to %zu pages, and the device "
			"limits the number of pages, to about a million in a region that peers may "
			"write: use hugepages, or register less",
			rte_strerror(-error), (length + 1023) / 1024,
			(length + page_size - 1) / page_size);
		return;
	}
	if (getrlimit(RLIMIT_MEMLOCK, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
		snprintf(memlock, sizeof(memlock), "%" PRIu64 " KiB",
			 (uint64_t)limit.rlim_cur / 1024);
	/* The kernel's limit and the device's give the same errno. */
	EFA_LOG(ERR, hw->port_name,
		"cannot register memory: %s; this needs %zu KiB more pinned, and the memlock "
		"limit is %s: raise it (ulimit -l), or use a smaller pool; if the limit is not the "
		"cause, the device is out of page entries, as it has too many pages: use hugepages",
		rte_strerror(-error), (length + 1023) / 1024, memlock);
}

static int
efa_mr_flags(uint32_t access)
{
	int flags = 0;

	if ((access & (EFA_MR_LOCAL_WRITE | EFA_MR_REMOTE_WRITE)) != 0)
		flags |= IBV_ACCESS_LOCAL_WRITE;
	if ((access & EFA_MR_REMOTE_READ) != 0)
		flags |= IBV_ACCESS_REMOTE_READ;
	if ((access & EFA_MR_REMOTE_WRITE) != 0)
		flags |= IBV_ACCESS_REMOTE_WRITE;
	return flags;
}

static int
efa_mr_adopt(struct efa_mr *mr, struct ibv_mr *verbs, size_t pinned)
{
	mr->verbs = verbs;
	if (verbs == NULL)
		return efa_verbs_errno();
	EFA_ATOMIC_ADD(&total_size, pinned);
	mr->pinned = pinned;
	mr->lkey = verbs->lkey & EFA_LKEY_MASK;
	mr->rkey = verbs->rkey;
	return 0;
}

int
efa_mr_try_register(struct efa_mr *mr, const struct efa_adapter *hw, void *addr, size_t length,
		    uint64_t iova, uint32_t access)
{
	return efa_mr_adopt(mr, ibv_reg_mr_iova2(hw->pd, addr, length, iova, efa_mr_flags(access)),
			    length);
}

int
efa_mr_register_dmabuf(struct efa_mr *mr, const struct efa_adapter *hw, int fd, uint64_t offset,
		       size_t length, uint64_t iova, uint32_t access)
{
	int ret = efa_mr_adopt(
		mr, ibv_reg_dmabuf_mr(hw->pd, offset, length, iova, fd, efa_mr_flags(access)), 0);

	if (ret == 0)
		return 0;
	EFA_LOG(ERR, hw->port_name,
		"cannot register %zu bytes at offset %" PRIu64
		" of descriptor %d: %s; it must be a "
		"dma-buf that has that range and lets it be pinned, and Linux 5.16 or later",
		length, offset, fd, rte_strerror(-ret));
	return ret == -EPROTONOSUPPORT ? -ENOTSUP : ret;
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
	EFA_ATOMIC_ADD(&total_size, -mr->pinned);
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
