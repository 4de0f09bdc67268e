/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The objects that have no ring: UARs, protection domains, address handles and regions. */

#include <errno.h>
#include <string.h>

#include "model.h"

#define MR_INDEX_MASK ((1u << SIM_MR_INDEX_BITS) - 1)
#define MR_GENERATIONS (RING_KEY_MASK >> SIM_MR_INDEX_BITS)
/* Makes the two keys of a region differ, so that one used for the other is caught. */
#define RKEY_MARK 0x1000000u

unsigned int
sim_device_objects(const struct sim_device *dev, enum sim_object kind)
{
	return dev->objects[kind].count;
}

void
sim_device_reset(struct sim_device *dev)
{
	static const enum sim_object plain[] = {SIM_OBJ_CQ, SIM_OBJ_AH, SIM_OBJ_MR, SIM_OBJ_PD,
						SIM_OBJ_UAR};

	while (dev->objects[SIM_OBJ_QP].count > 0)
		sim_destroy_qp(dev, dev->objects[SIM_OBJ_QP].end - 1);
	while (dev->objects[SIM_OBJ_COUNTER].count > 0)
		sim_destroy_counter(dev, dev->objects[SIM_OBJ_COUNTER].end - 1);
	for (size_t i = 0; i < COUNT(plain); i++) {
		struct sim_table *table = &dev->objects[plain[i]];

		while (table->count > 0)
			sim_table_remove(table, table->end - 1);
	}
	dev->mr_pages = 0;
}

int
sim_alloc_uar(struct sim_device *dev, uint16_t *uar)
{
	uint32_t index;

	if (sim_table_add(&dev->objects[SIM_OBJ_UAR], dev->attr.max_uar, sizeof(struct sim_uar),
			  &index) == NULL)
		return -ENOMEM;
	*uar = index;
	return 0;
}

int
sim_dealloc_uar(struct sim_device *dev, uint16_t uar)
{
	const struct sim_uar *object = sim_object(dev, SIM_OBJ_UAR, uar);

	if (object == NULL || object->users > 0)
		return -EINVAL;
	sim_table_remove(&dev->objects[SIM_OBJ_UAR], uar);
	return 0;
}

int
sim_alloc_pd(struct sim_device *dev, uint16_t *pd)
{
	struct sim_pd *object;
	uint32_t index;

	object =
		sim_table_add(&dev->objects[SIM_OBJ_PD], dev->attr.max_pd, sizeof(*object), &index);
	if (object == NULL)
		return -ENOMEM;
	for (unsigned int i = 0; i < SIM_MAX_DEVICES; i++)
		object->ah_of_device[i] = RING_UNKNOWN_AH;
	*pd = index;
	return 0;
}

int
sim_dealloc_pd(struct sim_device *dev, uint16_t pd)
{
	const struct sim_pd *object = sim_object(dev, SIM_OBJ_PD, pd);

	if (object == NULL || object->users > 0)
		return -EINVAL;
	sim_table_remove(&dev->objects[SIM_OBJ_PD], pd);
	return 0;
}

static struct sim_device *
device_with_gid(struct sim_fabric *fabric, const uint8_t *gid)
{
	for (unsigned int i = 0; i < fabric->device_count; i++) {
		if (memcmp(fabric->devices[i].attr.gid, gid, SIM_GID_SIZE) == 0)
			return &fabric->devices[i];
	}
	return NULL;
}

static struct sim_ah *
find_ah(const struct sim_device *dev, uint16_t pd, const uint8_t *gid, uint32_t *index)
{
	for (*index = 0; *index < dev->objects[SIM_OBJ_AH].end; (*index)++) {
		struct sim_ah *ah = sim_object(dev, SIM_OBJ_AH, *index);

		if (ah != NULL && ah->pd == pd && memcmp(ah->gid, gid, SIM_GID_SIZE) == 0)
			return ah;
	}
	return NULL;
}

int
sim_create_ah(struct sim_device *dev, uint16_t pd, const uint8_t *gid, uint16_t *ah)
{
	struct sim_pd *domain = sim_object(dev, SIM_OBJ_PD, pd);
	struct sim_device *peer = device_with_gid(dev->fabric, gid);
	bool link_local = gid[0] == 0xfe && gid[1] == 0x80;
	struct sim_ah *object;
	uint32_t index;

	if (domain == NULL || !link_local || (peer != NULL && peer->refuses_ah))
		return -EINVAL;
	object = find_ah(dev, pd, gid, &index);
	if (object == NULL) {
		object = sim_table_add(&dev->objects[SIM_OBJ_AH], dev->attr.max_ah, sizeof(*object),
				       &index);
		if (object == NULL)
			return -ENOMEM;
		*object = (struct sim_ah){.peer = peer, .serial = ++dev->serial, .pd = pd};
		memcpy(object->gid, gid, SIM_GID_SIZE);
		domain->users++;
		if (peer != NULL)
			domain->ah_of_device[peer->index] = index;
	}
	object->references++;
	*ah = index;
	return 0;
}

int
sim_destroy_ah(struct sim_device *dev, uint16_t pd, uint16_t ah)
{
	struct sim_ah *object = sim_object(dev, SIM_OBJ_AH, ah);
	struct sim_pd *domain = sim_object(dev, SIM_OBJ_PD, pd);

	if (object == NULL || domain == NULL || object->pd != pd)
		return -EINVAL;
	if (--object->references > 0)
		return 0;
	if (object->peer != NULL)
		domain->ah_of_device[object->peer->index] = RING_UNKNOWN_AH;
	domain->users--;
	sim_table_remove(&dev->objects[SIM_OBJ_AH], ah);
	return 0;
}

static bool
mr_is_valid(const struct sim_device *dev, const struct sim_mr_params *params)
{
	unsigned int allowed = SIM_ACCESS_LOCAL_WRITE;
	uint64_t page_size;

	if ((dev->attr.caps & SIM_CAP_RDMA_READ) != 0)
		allowed |= SIM_ACCESS_REMOTE_READ;
	if ((dev->attr.caps & SIM_CAP_RDMA_WRITE) != 0)
		allowed |= SIM_ACCESS_REMOTE_WRITE;
	if ((params->access & ~allowed) != 0 || params->page_shift >= 32 || params->length == 0 ||
	    params->iova + params->length < params->iova)
		return false;
	if ((params->access & SIM_ACCESS_REMOTE_WRITE) != 0 &&
	    params->page_count > dev->attr.max_writable_pages)
		return false;
	page_size = UINT64_C(1) << params->page_shift;
	return (dev->attr.page_size_cap & page_size) != 0 &&
	       params->iova % page_size + params->length <= params->page_count * page_size;
}

int
sim_reg_mr(struct sim_device *dev, const struct sim_mr_params *params, uint32_t *lkey,
	   uint32_t *rkey)
{
	size_t list_size = params->pages == NULL ? 0 : params->page_count * sizeof(uint64_t);
	struct sim_pd *domain = sim_object(dev, SIM_OBJ_PD, params->pd);
	uint32_t generation = 1;
	struct sim_mr *mr;
	uint32_t index;

	if (domain == NULL || !mr_is_valid(dev, params))
		return -EINVAL;
	if (dev->mr_pages + params->page_count > dev->attr.max_mr_pages)
		return -ENOMEM;
	mr = sim_table_add(&dev->objects[SIM_OBJ_MR], dev->attr.max_mr, sizeof(*mr) + list_size,
			   &index);
	if (mr == NULL)
		return -ENOMEM;
	mr->params = *params;
	if (params->pages != NULL)
		mr->params.pages = memcpy(mr->pages, params->pages, list_size);
	if (dev->fabric->faults.key_reuse == 0)
		generation += ++dev->serial % MR_GENERATIONS;
	*lkey = mr->lkey = generation << SIM_MR_INDEX_BITS | index;
	*rkey = mr->rkey = mr->lkey | RKEY_MARK;
	dev->mr_pages += params->page_count;
	domain->users++;
	return 0;
}

int
sim_dereg_mr(struct sim_device *dev, uint32_t lkey)
{
	const struct sim_mr *mr = sim_object(dev, SIM_OBJ_MR, lkey & MR_INDEX_MASK);
	struct sim_pd *domain;

	if (mr == NULL || mr->lkey != lkey)
		return -EINVAL;
	domain = sim_object(dev, SIM_OBJ_PD, mr->params.pd);
	domain->users--;
	dev->mr_pages -= mr->params.page_count;
	sim_table_remove(&dev->objects[SIM_OBJ_MR], lkey & MR_INDEX_MASK);
	return 0;
}

void
sim_mr_unmapped(struct sim_device *dev, uint32_t lkey, uint64_t start, uint64_t end)
{
	struct sim_mr *mr = sim_object(dev, SIM_OBJ_MR, lkey & MR_INDEX_MASK);

	if (mr != NULL && mr->hole_count < SIM_MR_HOLES)
		mr->holes[mr->hole_count++] = (struct sim_hole){start, end};
}

const struct sim_mr *
sim_find_mr(const struct sim_qp *qp, const struct ring_sge *sge, bool remote, unsigned int access)
{
	const struct sim_mr *mr = sim_object(qp->dev, SIM_OBJ_MR, sge->key & MR_INDEX_MASK);

	if (mr == NULL || sge->key != (remote ? mr->rkey : mr->lkey) ||
	    mr->params.pd != qp->params.pd || (access & ~mr->params.access) != 0)
		return NULL;
	if (sge->addr < mr->params.iova || sge->length > mr->params.length ||
	    sge->addr - mr->params.iova > mr->params.length - sge->length)
		return NULL;
	return mr;
}
