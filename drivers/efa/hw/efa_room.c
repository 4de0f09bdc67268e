/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Mapping and pinning rooms, within the memlock limit. */

#include <errno.h>
#include <sys/resource.h>

#include "efa_room.h"
#include "efa_shm.h"

/* What a room must leave of a memlock limit, for the pools, ports and regions yet to come. */
#define MEMLOCK_MARGIN ((size_t)256 << 20)

int
efa_room_open(struct efa_room *room, const struct efa_adapter *hw, size_t size, uint32_t access)
{
	void *base = efa_shm_alloc_pages(size);
	int ret;

	if (base == NULL)
		return -ENOMEM;
	ret = efa_mr_try_register(&room->mr, hw, base, size, (uintptr_t)base, access);
	if (ret != 0) {
		efa_shm_free_pages(base, size);
		return ret;
	}
	room->base = base;
	room->size = size;
	return 0;
}

void
efa_room_close(struct efa_room *room, const struct efa_adapter *hw)
{
	if (room->base == NULL)
		return;
	efa_mr_deregister(&room->mr, hw);
	efa_shm_free_pages(room->base, room->size);
	room->base = NULL;
}

bool
efa_room_is_affordable(const struct efa_adapter *hw, size_t size)
{
	static int exemption; /* 0 until it has been tried, and then positive if there is one */
	size_t pinned = efa_mr_total_size();
	struct efa_room trial = {0};
	struct rlimit limit;

	getrlimit(RLIMIT_MEMLOCK, &limit);
	if (pinned + size + MEMLOCK_MARGIN <= limit.rlim_cur)
		return true;
	/* The limit does not bind a privileged process, and only going past it shows that. */
	if (EFA_LOAD(&exemption) == 0) {
		size_t beyond = RTE_MAX(limit.rlim_cur, pinned) - pinned + size;

		EFA_STORE(&exemption, efa_room_open(&trial, hw, beyond, 0) == 0 ? 1 : -1);
		efa_room_close(&trial, hw);
	}
	return EFA_LOAD(&exemption) > 0;
}
