/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Completion queues: their rings, their doorbell and their notifications. */

#include <errno.h>
#include <string.h>

#include "model.h"

/* How long completions lie unread before a host that may have armed the queue is woken. */
#define MAYBE_ARMED_NS (100 * NS_PER_US)

int
sim_create_cq(struct sim_device *dev, const struct sim_cq_params *params,
	      struct sim_cq_result *result)
{
	struct sim_uar *uar = sim_object(dev, SIM_OBJ_UAR, params->uar);
	bool is_long = params->entry_size == sizeof(struct ring_cqe);
	struct sim_cq *cq;
	uint32_t index;

	if (uar == NULL || !sim_is_power_of_2(params->depth) ||
	    params->depth > dev->attr.max_cq_depth || params->sub_cqs != dev->attr.sub_cqs_per_cq ||
	    (!is_long && (params->entry_size != 16 || params->source_gid)) ||
	    (params->notify != NULL && dev->attr.max_eq == 0) ||
	    (params->req_id_64 && (dev->attr.caps & SIM_CAP_64_BIT_REQ_ID) == 0))
		return -EINVAL;
	cq = sim_table_add(&dev->objects[SIM_OBJ_CQ], dev->attr.max_cq, sizeof(*cq), &index);
	if (cq == NULL)
		return -ENOMEM;
	cq->params = *params;
	cq->dev = dev;
	cq->index = index;
	cq->has_doorbell = params->notify != NULL || dev->fabric->faults.cq_doorbell != 0;
	uar->users++;
	*result = (struct sim_cq_result){.cq = index, .has_doorbell = cq->has_doorbell};
	return 0;
}

static void
take_doorbell(struct sim_cq *cq, uint32_t value, bool polled)
{
	uint16_t unread = cq->produced - value;

	if ((value & CQ_DB_ZERO) != 0)
		sim_violation(cq->dev, "CQ %u: doorbell %#x has must-be-zero bits set", cq->index,
			      value);
	if (unread > cq->produced - cq->consumed) {
		sim_violation(cq->dev, "CQ %u: doorbell %u is ahead of the %u completions written",
			      cq->index, (uint16_t)value, (uint16_t)cq->produced);
		return;
	}
	if (cq->consumed != cq->produced - unread)
		cq->unread_since = cq->dev->fabric->now;
	cq->consumed = cq->produced - unread;
	if ((value >> CQ_DB_SEQUENCE_SHIFT & CQ_DB_SEQUENCE_MASK) != cq->event_sequence)
		return;
	/* Between two looks at a polled doorbell, a later write may have hidden one that armed. */
	if ((value & CQ_DB_ARM) != 0)
		cq->armed = true;
	else if (polled)
		cq->maybe_armed = true;
}

static void
read_doorbell(struct sim_cq *cq)
{
	uint32_t value;

	if (!cq->has_doorbell || cq->params.doorbell == NULL)
		return;
	value = __atomic_load_n(cq->params.doorbell, __ATOMIC_ACQUIRE);
	if (value != cq->last_doorbell)
		take_doorbell(cq, value, true);
	cq->last_doorbell = value;
}

int
sim_destroy_cq(struct sim_device *dev, uint16_t cq)
{
	struct sim_cq *object = sim_object(dev, SIM_OBJ_CQ, cq);
	struct sim_uar *uar;

	if (object == NULL || object->users > 0)
		return -EINVAL;
	read_doorbell(object);
	uar = sim_object(dev, SIM_OBJ_UAR, object->params.uar);
	uar->users--;
	sim_table_remove(&dev->objects[SIM_OBJ_CQ], cq);
	return 0;
}

void
sim_cq_poll(struct sim_cq *cq)
{
	struct sim_fabric *fabric = cq->dev->fabric;

	read_doorbell(cq);
	if (cq->produced == cq->consumed || cq->params.notify == NULL)
		return;
	if (cq->armed || (cq->maybe_armed && fabric->now - cq->unread_since > MAYBE_ARMED_NS)) {
		cq->armed = false;
		cq->maybe_armed = false;
		cq->event_sequence = (cq->event_sequence + 1) & CQ_DB_SEQUENCE_MASK;
		cq->params.notify(cq->params.notify_arg, cq->index);
	}
}

void
sim_ring_cq(struct sim_device *dev, uint16_t cq, uint32_t value)
{
	struct sim_cq *object = sim_object(dev, SIM_OBJ_CQ, cq);

	if (object == NULL || !object->has_doorbell) {
		sim_violation(dev, "CQ %u has no doorbell to write", cq);
		return;
	}
	take_doorbell(object, value, false);
	sim_cq_poll(object);
}

/*
 * Only the doorbell tells what the host has read, and libefa skips it when ibv_next_poll() has
 * emptied the queue. So it is believed only for a ring that its queues are able to overflow.
 */
static void
check_room(struct sim_cq *cq)
{
	uint64_t room = (uint64_t)cq->params.depth * cq->params.sub_cqs;

	if (!cq->has_doorbell || cq->overflowed || (cq->queue_entries <= room && !cq->unbounded))
		return;
	if (cq->produced - cq->consumed >= room)
		read_doorbell(cq);
	if (cq->produced - cq->consumed < room)
		return;
	cq->overflowed = true;
	sim_violation(cq->dev, "CQ %u overflows its %u entries, or its doorbell is not written",
		      cq->index, cq->params.depth);
}

void
sim_cq_post(struct sim_queue *queue, struct ring_cqe *cqe)
{
	struct sim_cq *cq = queue->cq;
	uint32_t depth = cq->params.depth;
	uint64_t position = cq->sub_produced[queue->sub_cq]++;
	size_t entry = (size_t)queue->sub_cq * depth + (position & (depth - 1));
	uint32_t *slot = (uint32_t *)cq->params.ring + entry * cq->params.entry_size / 4;
	uint32_t head;

	check_room(cq);
	if (cq->params.notify != NULL)
		read_doorbell(cq);
	if (cq->produced++ == cq->consumed)
		cq->unread_since = cq->dev->fabric->now;
	if ((position & depth) == 0)
		cqe->flags |= CQE_PHASE;
	/* The word with the phase goes last. */
	memcpy(&head, cqe, sizeof(head));
	memcpy(slot + 1, (uint8_t *)cqe + sizeof(head), cq->params.entry_size - sizeof(head));
	__atomic_store_n(slot, head, __ATOMIC_RELEASE);
}
