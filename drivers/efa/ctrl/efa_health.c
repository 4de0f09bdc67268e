/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Noticing that the device has gone, or that a queue pair has failed. */

#include "efa_announce.h"
#include "efa_control.h"
#include "efa_grant.h"
#include "efa_link.h"
#include "efa_queue.h"

/* Each check is an admin command. */
#define CHECKS_AT_A_TIME 8
/* The control queue pair is numbered after the queues. */
#define CHANNEL_INDEX EFA_MAX_QUEUES

/* The queue pair with this index, if it is running and not known to have failed. */
static const struct efa_qp *
efa_health_qp_at(const struct efa_port *port, unsigned int index)
{
	const struct efa_queue *queue;

	if (index == CHANNEL_INDEX)
		return port->admin.channel_failed ? NULL : &port->peers.channel.qp;
	queue = efa_queue_at(port, index);
	return queue != NULL && queue->state == EFA_QUEUE_STARTED ? queue->qp : NULL;
}

/* Queue pairs often fail together, and one event stands for them all. */
static void
efa_health_report_failures(struct efa_port *port)
{
	for (unsigned int index = 0; index <= CHANNEL_INDEX; index++) {
		const struct efa_qp *qp = efa_health_qp_at(port, index);

		if (qp == NULL || !efa_qp_has_failed(qp))
			continue;
		if (index == CHANNEL_INDEX) {
			port->admin.channel_failed = true;
			continue;
		}
		EFA_STORE(&efa_queue_at(port, index)->qp->has_failed, true);
		EFA_STORE(&efa_queue_at(port, index)->state, EFA_QUEUE_FAILED);
	}
	efa_port_lock(port);
	/* Their senders would otherwise try again for ever. */
	for (unsigned int id = 0; id < EFA_MAX_RX_QUEUES; id++)
		if (port->rx[id] != NULL && port->rx[id]->base.state == EFA_QUEUE_FAILED)
			efa_grants_withdraw(port->rx[id]);
	efa_announce(port);
	efa_event_raise(port, RTE_ETH_EVENT_INTR_RESET);
	efa_port_unlock(port);
}

void
efa_health_forget_reports(struct efa_port *port)
{
	efa_device_lock(port);
	port->admin.channel_failed = false;
	for (unsigned int index = 0; index < EFA_MAX_QUEUES; index++)
		if (efa_queue_is_started(efa_queue_at(port, index)))
			EFA_STORE(&efa_queue_at(port, index)->state, EFA_QUEUE_STARTED);
	efa_device_unlock(port);
}

/*
 * A queue pair may fail without a single completion, and the kernel raises no event. Returns
 * false after the last queue pair.
 */
static bool
efa_health_check_next_qp(struct efa_port *port)
{
	struct efa_admin *admin = &port->admin;
	const struct efa_qp *qp = NULL;

	for (; qp == NULL && admin->next_checked <= CHANNEL_INDEX; admin->next_checked++)
		qp = efa_health_qp_at(port, admin->next_checked);
	if (qp != NULL && efa_qp_has_failed(qp)) {
		EFA_LOG(ERR, port->name,
			"queue pair %u has failed; recover with rte_eth_dev_reset()", qp->qpn);
		efa_health_report_failures(port);
	}
	admin->next_checked %= CHANNEL_INDEX + 1;
	return admin->next_checked != 0;
}

void
efa_health_check(struct efa_port *port)
{
	bool more = true;

	if (port->shared->removed)
		return;
	if (efa_adapter_is_removed(port->adapter)) {
		EFA_LOG(ERR, port->name, "%s has been removed; close the port to let it go",
			port->shared->attr.ibdev);
		efa_port_lock(port);
		EFA_STORE(&port->shared->removed, true);
		efa_publish_link(port);
		if (efa_dev_of(port)->data->dev_conf.intr_conf.rmv != 0)
			efa_event_raise(port, RTE_ETH_EVENT_INTR_RMV);
		efa_port_unlock(port);
		return;
	}
	/* The application may hold the lock for seconds, and peers wait for this thread. */
	for (unsigned int i = 0;
	     i < CHECKS_AT_A_TIME && more && pthread_mutex_trylock(&port->device_lock) == 0; i++) {
		more = efa_health_check_next_qp(port);
		efa_device_unlock(port);
	}
}
