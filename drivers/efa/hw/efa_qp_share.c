/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * Mapping a queue pair's rings a second time, at addresses that every process has free. The kernel
 * lets anyone who has the open device map a ring again, given its offset and its exact length.
 * libefa shows neither, so they are read from the process's list of mappings.
 */

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "efa_qp.h"
#include "efa_shm.h"

/* Describe the mapping that holds each address that is not NULL, and say where it begins. */
static int
efa_qp_find_mappings(const void *const *addrs, struct efa_qp_maps *maps, uintptr_t *starts)
{
	FILE *file = fopen("/proc/self/maps", "re");
	char *line = NULL;
	size_t size = 0;

	if (file == NULL)
		return -errno;
	while (getline(&line, &size, file) > 0) {
		char *at;
		const uintptr_t start = strtoull(line, &at, 16);
		const uintptr_t end = strtoull(at + 1, &at, 16);

		/* What follows is " rw-s OFFSET". */
		for (unsigned int i = 0; i < EFA_QP_MAX_MAPS; i++) {
			if ((uintptr_t)addrs[i] - start >= end - start || at[4] != 's')
				continue;
			starts[i] = start;
			maps->parts[i] =
				(struct efa_qp_map){.offset = strtoull(at + 5, NULL, 16),
						    .length = (uint32_t)(end - start),
						    .protection = (at[1] == 'r' ? PROT_READ : 0) |
								  (at[2] == 'w' ? PROT_WRITE : 0)};
		}
	}
	free(line);
	fclose(file);
	for (unsigned int i = 0; i < EFA_QP_MAX_MAPS; i++)
		if (addrs[i] != NULL && maps->parts[i].length == 0)
			return -ENOENT;
	return 0;
}

int
efa_qp_maps_apply(const struct efa_qp_maps *maps, int device_fd, uint8_t *window)
{
	size_t used = 0;

	efa_shm_clear_window(window);
	for (const struct efa_qp_map *map = maps->parts; map != maps->parts + EFA_QP_MAX_MAPS;
	     used += map++->length) {
		int ret;

		if (map->length == 0)
			continue;
		if (used + map->length > EFA_SHM_WINDOW_SIZE)
			ret = -E2BIG;
		else if (mmap(window + used, map->length, map->protection, MAP_SHARED | MAP_FIXED,
			      device_fd, (off_t)map->offset) == MAP_FAILED)
			ret = -errno;
		else
			continue;
		efa_shm_clear_window(window);
		return ret;
	}
	return 0;
}

int
efa_qp_share(struct efa_qp *qp, uint8_t *window, struct efa_qp_maps *maps)
{
	const void *const addrs[EFA_QP_MAX_MAPS] = {qp->cq.ring, qp->cq.doorbell,
						    qp->rq.ring, qp->rq.doorbell,
						    qp->sq.ring, qp->sq.doorbell};
	const ptrdiff_t next = qp->cq.next - qp->cq.ring, end = qp->cq.end - qp->cq.ring;
	uintptr_t starts[EFA_QP_MAX_MAPS] = {0};
	void *moved[EFA_QP_MAX_MAPS];
	size_t used = 0;
	int ret;

	*maps = (struct efa_qp_maps){0};
	ret = efa_qp_find_mappings(addrs, maps, starts);
	if (ret != 0 || qp->window != NULL)
		return ret;
	ret = efa_qp_maps_apply(maps, efa_adapter_fd(qp->hw), window);
	if (ret != 0)
		return ret;
	for (unsigned int i = 0; i < EFA_QP_MAX_MAPS; used += maps->parts[i++].length)
		moved[i] =
			addrs[i] != NULL ? window + used + ((uintptr_t)addrs[i] - starts[i]) : NULL;
	qp->cq.ring = moved[0];
	qp->cq.next = qp->cq.ring + next;
	qp->cq.end = qp->cq.ring + end;
	qp->cq.doorbell = moved[1];
	qp->rq.ring = moved[2];
	qp->rq.doorbell = moved[3];
	qp->sq.ring = moved[4];
	qp->sq.doorbell = moved[5];
	qp->window = window;
	return 0;
}
