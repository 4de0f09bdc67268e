/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Event counters, and when the host gets to see them. */

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "model.h"

int
sim_create_counter(struct sim_device *dev, const struct sim_counter_params *params,
		   uint32_t *handle)
{
	struct sim_uar *uar = sim_object(dev, SIM_OBJ_UAR, params->uar);
	struct sim_counter *counter;

	if ((dev->attr.caps & SIM_CAP_COUNTERS) == 0)
		return -EOPNOTSUPP;
	if (uar == NULL || params->addr % sizeof(uint64_t) != 0)
		return -EINVAL;
	counter = sim_table_add(&dev->objects[SIM_OBJ_COUNTER], dev->attr.max_counters,
				sizeof(*counter), handle);
	if (counter == NULL)
		return -ENOMEM;
	counter->params = *params;
	counter->dev = dev;
	uar->users++;
	return 0;
}

int
sim_destroy_counter(struct sim_device *dev, uint32_t handle)
{
	struct sim_counter *counter = sim_object(dev, SIM_OBJ_COUNTER, handle);
	struct sim_uar *uar;

	if (counter == NULL || counter->users > 0)
		return -EINVAL;
	if (counter->dirty)
		LIST_REMOVE(counter, link);
	uar = sim_object(dev, SIM_OBJ_UAR, counter->params.uar);
	uar->users--;
	sim_table_remove(&dev->objects[SIM_OBJ_COUNTER], handle);
	return 0;
}

/* Gives the events from one counter to another; NULL stands for none. */
static int
move_events(struct sim_qp *qp, uint32_t events, struct sim_counter *from, struct sim_counter *to)
{
	if (qp == NULL || from == to || events >> SIM_EVENTS != 0)
		return -EINVAL;
	for (unsigned int event = 0; event < SIM_EVENTS; event++) {
		if ((events >> event & 1) != 0 && qp->counters[event] != from)
			return -EINVAL;
	}
	for (unsigned int event = 0; event < SIM_EVENTS; event++) {
		if ((events >> event & 1) != 0)
			qp->counters[event] = to;
	}
	if (from != NULL)
		from->users -= __builtin_popcount(events);
	if (to != NULL)
		to->users += __builtin_popcount(events);
	return 0;
}

int
sim_attach_counter(struct sim_device *dev, uint32_t handle, uint32_t qp, uint32_t events)
{
	const uint32_t remote = 1u << SIM_EVENT_REMOTE_READ | 1u << SIM_EVENT_REMOTE_WRITE;
	struct sim_qp *object = sim_object(dev, SIM_OBJ_QP, qp);

	if (object != NULL && object->attr.state > SIM_QP_INIT)
		return -EINVAL;
	if (dev->fabric->faults.no_remote_counter != 0 && (events & remote) != 0 &&
	    (events & ~remote) == 0)
		return -EINVAL;
	return move_events(object, events, NULL, sim_object(dev, SIM_OBJ_COUNTER, handle));
}

int
sim_detach_counter(struct sim_device *dev, uint32_t handle, uint32_t qp, uint32_t events)
{
	return move_events(sim_object(dev, SIM_OBJ_QP, qp), events,
			   sim_object(dev, SIM_OBJ_COUNTER, handle), NULL);
}

static void
schedule(struct sim_counter *counter)
{
	const struct sim_fabric *fabric = counter->dev->fabric;

	counter->next_shown = counter->value;
	counter->due = fabric->now + fabric->faults.counter_lag_us * NS_PER_US;
}

static void
change(struct sim_counter *counter, uint64_t value)
{
	struct sim_fabric *fabric = counter->dev->fabric;
	uint64_t max = counter->dev->attr.counter_max;

	counter->value = value > max ? value % (max + 1) : value;
	if (!counter->dirty || fabric->faults.counter_lag_us == 0)
		schedule(counter);
	if (!counter->dirty)
		LIST_INSERT_HEAD(&fabric->dirty_counters, counter, link);
	counter->dirty = true;
}

static void
show(struct sim_counter *counter)
{
	struct sim_host *host = counter->params.host;
	struct sim_dma dma = {counter->params.addr, &counter->next_shown, sizeof(uint64_t)};

	if (counter->params.mapped != NULL)
		__atomic_store_n(counter->params.mapped, counter->next_shown, __ATOMIC_RELEASE);
	else if (host->write(host, &dma, 1) != 1 && errno != ESRCH)
		sim_violation(counter->dev, "DMA to a counter that is gone, at %#" PRIx64,
			      dma.addr);
}

void
sim_show_counters(struct sim_fabric *fabric)
{
	struct sim_counter *next = LIST_FIRST(&fabric->dirty_counters);

	while (next != NULL) {
		struct sim_counter *counter = next;

		next = LIST_NEXT(counter, link);
		if (counter->due > fabric->now)
			continue;
		show(counter);
		if (counter->next_shown != counter->value) {
			schedule(counter);
		} else {
			counter->dirty = false;
			LIST_REMOVE(counter, link);
		}
	}
}

void
sim_show_counters_early(struct sim_fabric *fabric, uint32_t us)
{
	if (us == 0 || LIST_EMPTY(&fabric->dirty_counters))
		return;
	sim_show_counters(fabric);
	usleep(us);
}

void
sim_count(struct sim_qp *qp, enum sim_event event)
{
	struct sim_counter *counter = qp->counters[event];

	if (counter != NULL && qp->dev->fabric->faults.counter_stuck == 0)
		change(counter, counter->value + 1);
}

void
sim_count_status(struct sim_qp *qp, enum sim_event event, uint8_t status)
{
	static const enum sim_event errors[SIM_EVENTS] = {
		[SIM_EVENT_SEND] = SIM_EVENT_SEND_ERROR,
		[SIM_EVENT_RECV] = SIM_EVENT_RECV_ERROR,
		[SIM_EVENT_READ] = SIM_EVENT_READ_ERROR,
		[SIM_EVENT_WRITE] = SIM_EVENT_WRITE_ERROR,
	};

	if (status != RING_FLUSHED || qp->dev->fabric->faults.flush_uncounted == 0)
		sim_count(qp, status == RING_OK ? event : errors[event]);
}

static int
modify(struct sim_device *dev, uint32_t handle, uint64_t value, bool add)
{
	struct sim_counter *counter = sim_object(dev, SIM_OBJ_COUNTER, handle);

	if (counter == NULL || value > dev->attr.counter_max)
		return -EINVAL;
	dev->fabric->now = sim_clock();
	change(counter, add ? counter->value + value : value);
	sim_show_counters(dev->fabric);
	return 0;
}

int
sim_set_counter(struct sim_device *dev, uint32_t handle, uint64_t value)
{
	return modify(dev, handle, value, false);
}

int
sim_add_counter(struct sim_device *dev, uint32_t handle, uint64_t value)
{
	return modify(dev, handle, value, true);
}
