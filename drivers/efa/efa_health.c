/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Noticing that the device has gone, or that a queue pair has failed. */

#include "efa_control.h"
#include "efa_rdma.h"
#include "efa_rx.h"
#include "efa_tx.h"

/* Each check is an admin command. */
#define CHECK_INTERVAL_MS 500
#define CHECKS_AT_A_TIME 8
#define NB_QP_PLACES (1 + EFA_MAX_RX_QUEUES + EFA_MAX_TX_QUEUES + EFA_MAX_RDMA_QUEUES)

/* The queue pair in one of the port's places for them, or NULL. */
static struct efa_qp *
qp_at(struct efa_port *port, unsigned int place)
{
	if (place < EFA_MAX_RX_QUEUES)
		return port->rx[place].counters.started ? &port->rx[place].queue->qp : NULL;
	place -= EFA_MAX_RX_QUEUES;
	if (place < EFA_MAX_TX_QUEUES)
		return port->tx[place].counters.started ? &port->tx[place].queue->qp : NULL;
	place -= EFA_MAX_TX_QUEUES;
	if (place < EFA_MAX_RDMA_QUEUES)
		return port->rdma[place].counters.started ? &port->rdma[place].queue->qp : NULL;
	return &port->peers.channel.qp;
}

/* Queue pairs often fail together, and one event stands for them all. */
static void
report_failures(struct efa_port *port)
{
	for (unsigned int place = 0; place < NB_QP_PLACES; place++) {
		struct efa_qp *qp = qp_at(port, place);

		if (qp != NULL && !qp->failure_reported)
			qp->failure_reported = efa_qp_has_failed(qp);
	}
	efa_event_raise(port, RTE_ETH_EVENT_INTR_RESET);
}

void
efa_health_forget_reports(struct efa_port *port)
{
	for (unsigned int place = 0; place < NB_QP_PLACES; place++)
		if (qp_at(port, place) != NULL)
			qp_at(port, place)->failure_reported = false;
}

/* A queue pair may fail without a single completion, and the kernel raises no event. */
static void
check_queue_pairs(struct efa_port *port)
{
	struct efa_control *control = &port->control;
	unsigned int checks = 0;

	for (unsigned int i = 0; i < NB_QP_PLACES && checks < CHECKS_AT_A_TIME; i++) {
		const struct efa_qp *qp = qp_at(port, control->next_checked);

		control->next_checked = (control->next_checked + 1) % NB_QP_PLACES;
		if (qp == NULL || qp->failure_reported)
			continue;
		checks++;
		if (efa_qp_has_failed(qp)) {
			EFA_LOG(ERR, port->name,
				"queue pair %u has failed; recover with rte_eth_dev_reset()",
				qp->qpn);
			report_failures(port);
			return;
		}
	}
}

void
efa_health_check(struct efa_port *port, uint64_t now_ms)
{
	struct efa_control *control = &port->control;

	if (control->removed || now_ms < control->check_at_ms)
		return;
	control->check_at_ms = now_ms + CHECK_INTERVAL_MS;
	if (efa_hw_is_removed(&port->hw)) {
		EFA_LOG(ERR, port->name, "%s has been removed; close the port to let it go",
			port->hw.attr.ibdev);
		EFA_STORE(&control->removed, true);
		efa_control_publish_link(port);
		if (efa_dev_of(port)->data->dev_conf.intr_conf.rmv != 0)
			efa_event_raise(port, RTE_ETH_EVENT_INTR_RMV);
	} else {
		check_queue_pairs(port);
	}
}
