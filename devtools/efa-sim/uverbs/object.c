/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The objects of an open device, and the memory of their rings. */

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "kernel.h"

struct uv_object *
uv_object_create(struct uv_context *context, enum sim_object kind, struct uv_process *owner)
{
	uint32_t handle;
	struct uv_object *object =
		sim_table_add(&context->objects, UINT32_MAX, sizeof(*object), &handle);

	if (object == NULL)
		return NULL;
	object->kind = kind;
	object->handle = handle;
	object->owner = owner;
	owner->references++;
	return object;
}

void
uv_object_use(struct uv_object *object, struct uv_object *used)
{
	unsigned int i = 0;

	while (object->uses[i] != NULL)
		i++;
	object->uses[i] = used;
	used->users++;
}

void
uv_object_free(struct uv_context *context, struct uv_object *object)
{
	const struct uv_area *area = &object->area;

	for (unsigned int i = 0; i < UV_OBJECT_USES && object->uses[i] != NULL; i++)
		object->uses[i]->users--;
	if (area->base != NULL) {
		munmap(area->base, area->size);
		fallocate(context->memory, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
			  (off_t)area->key, (off_t)area->size);
	}
	for (unsigned int i = 0; i < COUNT(object->windows); i++) {
		if (object->windows[i].base != NULL)
			munmap(object->windows[i].base, object->windows[i].size);
	}
	if (object->kind == SIM_OBJ_CQ && object->cq.channel != NULL)
		close(object->cq.reader);
	object->owner->pinned_pages -= object->pinned_pages;
	uv_process_put(object->owner);
	sim_table_remove(&context->objects, object->handle);
}

static int
destroy_in_adapter(struct uv_device *dev, const struct uv_object *object)
{
	switch (object->kind) {
	case SIM_OBJ_PD:
		return sim_dealloc_pd(dev->sim, object->id);
	case SIM_OBJ_MR:
		return sim_dereg_mr(dev->sim, object->id);
	case SIM_OBJ_AH:
		return sim_destroy_ah(dev->sim, object->uses[0]->id, object->id);
	case SIM_OBJ_CQ:
		return sim_destroy_cq(dev->sim, object->id);
	case SIM_OBJ_QP:
		return sim_destroy_qp(dev->sim, object->id);
	default:
		uv_admin(dev, sim_destroy_counter(dev->sim, object->counter.ids[0]));
		return sim_destroy_counter(dev->sim, object->counter.ids[1]);
	}
}

int
uv_object_destroy(struct uv_context *context, struct uv_object *object)
{
	int ret;

	if (object->users > 0)
		return -EBUSY;
	ret = uv_admin(context->dev, destroy_in_adapter(context->dev, object));
	if (ret == 0)
		uv_object_free(context, object);
	return ret;
}

int
uv_area_create(struct uv_context *context, struct uv_area *area)
{
	void *base;

	for (unsigned int part = 0; part < UV_AREA_PARTS; part++) {
		area->part_sizes[part] = uv_page_align(area->part_sizes[part]);
		area->size += area->part_sizes[part];
	}
	/* Offsets are never used again, so a stale mapping cannot touch a new object. */
	area->key = context->memory_size;
	area->trapped = kernel.faults.trap;
	if (ftruncate(context->memory, (off_t)(area->key + area->size)) != 0)
		return -ENOMEM;
	context->memory_size += area->size;
	base = mmap(NULL, area->size, PROT_READ | PROT_WRITE, MAP_SHARED, context->memory,
		    (off_t)area->key);
	if (base == MAP_FAILED)
		return -ENOMEM;
	area->base = base;
	return 0;
}

uint64_t
uv_area_key(const struct uv_area *area, enum uv_part part)
{
	uint64_t key = area->key;

	for (unsigned int i = 0; i < part; i++)
		key += area->part_sizes[i];
	return key;
}

void *
uv_area_memory(const struct uv_area *area, enum uv_part part, size_t offset)
{
	return area->base + (uv_area_key(area, part) - area->key) + offset;
}

uint32_t *
uv_area_doorbell(const struct uv_area *area, enum uv_part part)
{
	if (area->trapped || area->part_sizes[part] == 0)
		return NULL;
	return uv_area_memory(area, part, UV_DOORBELL_OFFSET);
}
