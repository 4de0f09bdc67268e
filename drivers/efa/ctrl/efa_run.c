/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Starting and stopping a port and its Rx and Tx queues, whichever process bursts on them. */

#include "efa_run.h"
#include "efa_announce.h"
#include "efa_control.h"
#include "efa_gate_ctrl.h"
#include "efa_grant.h"
#include "efa_link.h"
#include "efa_txq.h"
#include "hw/efa_shm.h"

/* A process that is still in its burst after so long is not just waiting for a processor. */
#define BURST_WAIT_MS 2000
#define SHARE_WAIT_MS 10

static bool
efa_run_is_rx(unsigned int index)
{
	return index < EFA_MAX_RX_QUEUES;
}

static int
efa_run_start_queue(struct efa_port *port, unsigned int index)
{
	const struct rte_eth_dev_data *data = efa_dev_of(port)->data;
	const uint16_t id = efa_queue_at(port, index)->id;
	int ret = efa_run_is_rx(index) ? efa_rxq_start(port->rx[id]) : efa_txq_start(port->tx[id]);

	if (ret != 0)
		return ret;
	if (efa_run_is_rx(index))
		efa_rx_intr_resume(port->rx[id]);
	efa_gate_open(&port->gates[index],
		      efa_run_is_rx(index) ? data->rx_queues[id] : data->tx_queues[id]);
	return 0;
}

/* False if the queue is not started, or cannot be stopped. */
static bool
efa_run_shut_gate(struct efa_port *port, unsigned int index, uint64_t deadline_ms, int *ret)
{
	struct efa_queue *queue = efa_queue_at(port, index);
	const char *type = efa_run_is_rx(index) ? "Rx" : "Tx";
	enum efa_gate_state state;

	if (!efa_queue_is_started(queue))
		return false;
	state = efa_gate_shut(&port->gates[index], deadline_ms);
	queue->is_torn = state == EFA_GATE_TORN;
	if (state == EFA_GATE_TORN)
		EFA_LOG(WARNING, port->name,
			"a secondary process has died in a burst on %s queue %u; %s mbufs are lost with it",
			type, queue->id, efa_run_is_rx(index) ? "that burst's" : "the queue's");
	if (state != EFA_GATE_OCCUPIED)
		return true;
	EFA_LOG(ERR, port->name,
		"cannot stop %s queue %u: a secondary process stays in a burst on it; let that "
		"process run, or kill it",
		type, queue->id);
	*ret = -EBUSY;
	return false;
}

/*
 * Stop the queues in [first, end). Sends drain while their streams still stand, and Rx queues stay
 * until the peers have ceased to send to them.
 */
static int
efa_run_stop_queues(struct efa_port *port, unsigned int first, unsigned int end)
{
	const uint64_t deadline_ms = efa_now_ms() + BURST_WAIT_MS;
	struct efa_txq *txqs[EFA_MAX_TX_QUEUES];
	unsigned int nb_txqs = 0;
	bool stops[EFA_MAX_ETH_QUEUES] = {false};
	int ret = 0;

	for (unsigned int index = first; index < end; index++)
		stops[index] = efa_run_shut_gate(port, index, deadline_ms, &ret);
	for (unsigned int id = 0; id < EFA_MAX_TX_QUEUES; id++)
		if (stops[efa_queue_index(RTE_PMD_EFA_QUEUE_TX, id)] && !port->tx[id]->base.is_torn)
			txqs[nb_txqs++] = &port->tx[id]->txq;
	efa_backlogs_drain(txqs, nb_txqs);
	for (unsigned int id = 0; id < EFA_MAX_TX_QUEUES; id++)
		if (stops[efa_queue_index(RTE_PMD_EFA_QUEUE_TX, id)])
			efa_txq_stop(port->tx[id]);

	efa_port_lock(port);
	for (unsigned int id = 0; id < EFA_MAX_RX_QUEUES; id++)
		if (stops[id])
			efa_grants_withdraw(port->rx[id]);
	efa_port_unlock(port);
	efa_commit(port);
	for (unsigned int id = 0; id < EFA_MAX_RX_QUEUES; id++)
		if (stops[id])
			efa_rxq_stop(port->rx[id]);
	return ret;
}

static void
efa_run_set_started(struct efa_port *port, bool started)
{
	efa_port_lock(port);
	port->started = started;
	efa_publish_link(port);
	efa_port_unlock(port);
}

static int
efa_run_stop_port(struct efa_port *port)
{
	int ret;

	efa_run_set_started(port, false);
	ret = efa_run_stop_queues(port, 0, EFA_MAX_ETH_QUEUES);
	if (ret == 0)
		efa_rx_intr_fini(efa_dev_of(port));
	return ret;
}

int
efa_port_stop(struct rte_eth_dev *dev)
{
	struct efa_port *port = efa_port_of(dev);
	int ret;

	pthread_mutex_lock(&port->run_lock);
	ret = efa_run_stop_port(port);
	pthread_mutex_unlock(&port->run_lock);
	return ret;
}

static bool
efa_run_starts_with_port(const struct efa_port *port, unsigned int index)
{
	const struct efa_queue *queue = efa_queue_at(port, index);

	return queue != NULL &&
	       (efa_run_is_rx(index) ? port->rx[queue->id]->conf.rx_deferred_start :
				       port->tx[queue->id]->conf.tx_deferred_start) == 0;
}

int
efa_port_start(struct efa_port *port)
{
	int ret;

	if (port->control.stop) {
		EFA_LOG(ERR, port->name,
			"its removal has begun, so it can only be stopped and closed");
		return -ENODEV;
	}
	ret = efa_rx_intr_init(efa_dev_of(port));
	if (ret != 0)
		return ret;
	pthread_mutex_lock(&port->run_lock);
	for (unsigned int index = 0; index < EFA_MAX_ETH_QUEUES && ret == 0; index++)
		if (efa_run_starts_with_port(port, index))
			ret = efa_run_start_queue(port, index);
	if (ret != 0) {
		efa_run_stop_port(port);
	} else {
		/* The application may take a stop and a start for enough of a reset. */
		efa_health_forget_reports(port);
		efa_run_set_started(port, true);
		efa_commit(port);
		efa_hint_if_alone(port);
	}
	pthread_mutex_unlock(&port->run_lock);
	return ret;
}

int
efa_port_start_queue(struct efa_port *port, unsigned int index)
{
	int ret;

	pthread_mutex_lock(&port->run_lock);
	ret = efa_run_start_queue(port, index);
	efa_commit(port);
	pthread_mutex_unlock(&port->run_lock);
	return ret;
}

int
efa_port_stop_queue(struct efa_port *port, unsigned int index)
{
	int ret;

	pthread_mutex_lock(&port->run_lock);
	ret = efa_run_stop_queues(port, index, index + 1);
	pthread_mutex_unlock(&port->run_lock);
	return ret;
}

static void
efa_run_restart_queue(struct efa_port *port, unsigned int index)
{
	struct efa_queue *queue = efa_queue_at(port, index);
	int ret;

	queue->is_restarting = true;
	efa_run_stop_queues(port, index, index + 1);
	ret = efa_run_start_queue(port, index);
	queue->is_restarting = false;
	efa_commit(port);
	if (ret == 0)
		return;
	efa_device_lock(port);
	efa_port_lock(port);
	efa_queue_set_state(queue, EFA_QUEUE_STOPPED);
	efa_event_raise(port, RTE_ETH_EVENT_INTR_RESET);
	efa_port_unlock(port);
	efa_device_unlock(port);
}

void
efa_port_restart_torn_queues(struct efa_port *port)
{
	if (pthread_mutex_trylock(&port->run_lock) != 0)
		return;
	for (unsigned int index = 0; index < EFA_MAX_ETH_QUEUES; index++) {
		if (efa_gate_inspect(&port->gates[index]) == EFA_GATE_TORN)
			efa_run_restart_queue(port, index);
	}
	pthread_mutex_unlock(&port->run_lock);
}

int
efa_port_share_queue(struct efa_port *port, unsigned int index, struct efa_qp_maps *maps,
		     uint32_t *start)
{
	struct efa_gate *gate = &port->gates[index];
	int ret;

	/* The process that asks may be the heir of one that has just died there. */
	efa_gate_inspect(gate);
	if (!efa_gate_visit(gate, SHARE_WAIT_MS))
		return -EAGAIN;
	*start = gate->start;
	if (efa_run_is_rx(index))
		EFA_STORE(&port->rx[index]->rxq.is_shared, true);
	ret = efa_qp_share(efa_queue_at(port, index)->qp, efa_shm_window(port->id, index), maps);
	efa_gate_leave(gate);
	return ret;
}
