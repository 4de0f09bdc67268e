/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * Events reach the application from EAL's interrupt thread, as they do for other drivers. A
 * callback may then take its time, or close the port, without holding up the heartbeats.
 */

#include <stdlib.h>

#include <rte_alarm.h>
#include <rte_per_lcore.h>

#include "efa_control.h"

/* Only a callback that never returns lets so many pile up. */
#define MAX_QUEUED (8 * EFA_MAX_PEERS)
/*
 * EAL arms its timer under a spinlock. An alarm that rang at once would have the interrupt thread
 * preempt its setter, and spin on that lock for a whole time slice.
 */
#define ALARM_DELAY_US 100

struct efa_event {
	STAILQ_ENTRY(efa_event) link;
	enum rte_eth_event_type type; /* RTE_ETH_EVENT_UNKNOWN for a peer's */
	struct rte_pmd_efa_peer_info peer;
};

/* Cleared if a callback closes the port, whose id and memory another may then get at once. */
static RTE_DEFINE_PER_LCORE(const struct efa_port *, delivering);

static bool
efa_event_take(struct efa_events *events, struct efa_event *taken)
{
	struct efa_event *event = STAILQ_FIRST(&events->queue);

	if (event == NULL)
		return false;
	STAILQ_REMOVE_HEAD(&events->queue, link);
	events->length--;
	*taken = *event;
	free(event);
	return true;
}

static void
efa_events_deliver(void *arg)
{
	struct efa_port *port = arg;
	struct rte_eth_dev *dev = efa_dev_of(port);

	for (RTE_PER_LCORE(delivering) = port; RTE_PER_LCORE(delivering) != NULL;) {
		struct efa_events events;
		struct efa_event event;

		efa_port_lock(port);
		port->events.scheduled = efa_event_take(&port->events, &event);
		events = port->events;
		efa_port_unlock(port);
		if (!events.scheduled)
			return;
		if (event.type != RTE_ETH_EVENT_UNKNOWN)
			rte_eth_dev_callback_process(dev, event.type, NULL);
		else if (events.peer_callback != NULL)
			events.peer_callback(port->id, &event.peer, events.peer_callback_arg);
	}
}

void
efa_events_schedule(struct efa_port *port)
{
	struct efa_events *events = &port->events;

	if (events->length != 0 && !events->scheduled)
		events->scheduled =
			rte_eal_alarm_set(ALARM_DELAY_US, efa_events_deliver, port) == 0;
}

static void
efa_event_enqueue(struct efa_port *port, const struct efa_event *wanted)
{
	struct efa_events *events = &port->events;
	struct efa_event *event;

	if (port->control.stop)
		return;
	event = events->length < MAX_QUEUED ? malloc(sizeof(*event)) : NULL;
	if (event == NULL) {
		EFA_LOG(ERR, port->name,
			"an event is lost: no memory, or a callback does not return");
		return;
	}
	*event = *wanted;
	STAILQ_INSERT_TAIL(&events->queue, event, link);
	events->length++;
	efa_events_schedule(port);
}

void
efa_event_raise(struct efa_port *port, enum rte_eth_event_type type)
{
	efa_event_enqueue(port, &(struct efa_event){.type = type});
}

void
efa_event_raise_peer(struct efa_port *port, const struct efa_peer *peer)
{
	struct efa_event event = {.type = RTE_ETH_EVENT_UNKNOWN};

	if (port->events.peer_callback == NULL)
		return;
	efa_peer_describe(port, peer, &event.peer);
	efa_event_enqueue(port, &event);
}

void
efa_events_cancel(struct efa_port *port)
{
	struct efa_event event;

	efa_port_lock(port);
	while (efa_event_take(&port->events, &event))
		;
	efa_port_unlock(port);
	rte_eal_alarm_cancel(efa_events_deliver, port);
	if (RTE_PER_LCORE(delivering) == port)
		RTE_PER_LCORE(delivering) = NULL;
}
