/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * The bursts of a port that secondary processes use. A secondary maps a queue's rings at its first
 * burst after each start, at the addresses that the primary then uses too, so the queue's pointers
 * hold in both.
 */

#include <unistd.h>

#include <rte_errno.h>

#include "ctrl/efa_rxq.h"
#include "ctrl/efa_txq.h"
#include "efa_mp.h"
#include "hw/efa_ring.h"
#include "hw/efa_shm.h"

/* What this process knows of a port, by port id. */
static struct view {
	struct efa_port *port; /* NULL unless its bursts pass the gates */
	struct efa_gate *gates;
	bool is_secondary;
	bool failure_logged;
	uint32_t mapped_starts[EFA_MAX_ETH_QUEUES]; /* 0 for a queue that is not mapped */
} efa_views[RTE_MAX_ETHPORTS];

/* Held while a window changes. */
static pthread_mutex_t efa_views_lock = PTHREAD_MUTEX_INITIALIZER;

static void
efa_view_unmap(struct view *view, unsigned int index)
{
	if (EFA_EXCHANGE(&view->mapped_starts[index], 0) != 0)
		efa_shm_clear_window(efa_shm_window(view->port->id, index));
}

/* A mapping would keep the device open after the primary has closed it. */
static __rte_noinline void
efa_view_unmap_if_shut(struct view *view, unsigned int index)
{
	const struct efa_gate *gate = &view->gates[index];

	if (EFA_LOAD(&view->mapped_starts[index]) == 0 ||
	    pthread_mutex_trylock(&efa_views_lock) != 0)
		return;
	if (EFA_LOAD_ACQUIRE(&gate->queue) == NULL && EFA_LOAD_ACQUIRE(&gate->holder) == 0)
		efa_view_unmap(view, index);
	pthread_mutex_unlock(&efa_views_lock);
}

static __rte_noinline void
efa_view_map(struct view *view, unsigned int index)
{
	const struct efa_port *port = view->port;
	int ret = port->shared->direct ? 0 : -ENOTSUP;
	uint32_t start;

	pthread_mutex_lock(&efa_views_lock);
	if (ret == 0 && view->mapped_starts[index] != EFA_LOAD(&view->gates[index].start)) {
		efa_view_unmap(view, index);
		ret = efa_mp_map_queue(port, index, &start);
		if (ret == 0)
			EFA_STORE_RELEASE(&view->mapped_starts[index], start);
	}
	pthread_mutex_unlock(&efa_views_lock);
	if (ret == 0 || ret == -EAGAIN || EFA_EXCHANGE(&view->failure_logged, true))
		return;
	if (!port->shared->direct)
		EFA_LOG(ERR, port->name,
			"a secondary process cannot burst on the verbs back end, whose rings are "
			"private to the primary; the direct one needs rdma-core 59 or later");
	else
		EFA_LOG(ERR, port->name, "this process cannot burst: %s",
			ret == -ETIMEDOUT  ? "the primary process does not answer" :
			ret == -EADDRINUSE ? "it already uses the addresses of the port's memory" :
					     rte_strerror(-ret));
}

/*
 * Enter a queue's gate, with its rings mapped; or return NULL. Until then the queue may have been
 * freed, so the numbers that are read from it are only a guess.
 */
static __rte_always_inline struct efa_gate *
efa_view_enter(const struct efa_queue *base, const void *queue, bool may_map)
{
	struct view *view = &efa_views[base->port_id % RTE_MAX_ETHPORTS];
	const unsigned int index = efa_queue_index(base->type, base->id) % EFA_MAX_ETH_QUEUES;
	const uint32_t *mapped_start = &view->mapped_starts[index];
	struct efa_gate *gate;

	if (unlikely(view->port == NULL))
		return NULL;
	gate = &view->gates[index];
	if (view->is_secondary) {
		if (unlikely(EFA_LOAD_ACQUIRE(&gate->queue) != queue)) {
			efa_view_unmap_if_shut(view, index);
			return NULL;
		}
		if (unlikely(EFA_LOAD(&gate->start) != EFA_LOAD(mapped_start)) && may_map)
			efa_view_map(view, index);
		if (unlikely(EFA_LOAD_ACQUIRE(mapped_start) == 0))
			return NULL;
	}
	if (unlikely(!efa_gate_enter(gate, queue, efa_mp_token)))
		return NULL;
	if (!view->is_secondary || likely(gate->start == EFA_LOAD(mapped_start)))
		return gate;
	efa_gate_leave(gate);
	return NULL;
}

static __rte_always_inline const struct efa_queue *
efa_rx_base(struct efa_rxq *rxq)
{
	return &container_of(rxq, struct efa_rxq_ctrl, rxq)->base;
}

static __rte_always_inline const struct efa_queue *
efa_tx_base(struct efa_txq *txq)
{
	return &container_of(txq, struct efa_txq_ctrl, txq)->base;
}

static __rte_always_inline struct efa_gate *
efa_mp_enter_rx(struct efa_rxq *rxq)
{
	return rxq != NULL ? efa_view_enter(efa_rx_base(rxq), rxq, true) : NULL;
}

static __rte_always_inline struct efa_gate *
efa_mp_enter_tx(struct efa_txq *txq)
{
	return txq != NULL ? efa_view_enter(efa_tx_base(txq), txq, true) : NULL;
}

static uint16_t
efa_mp_rx_burst(void *queue, struct rte_mbuf **rx_pkts, uint16_t nb_pkts)
{
	struct efa_gate *gate = efa_mp_enter_rx(queue);
	uint16_t nb_rx = 0;

	if (unlikely(gate == NULL))
		return 0;
	/* A process that dies while it polls an idle queue costs that queue nothing. */
	if (efa_rx_has_work(queue)) {
		efa_gate_begin_changes(gate, efa_mp_token);
		nb_rx = efa_rx_burst(queue, rx_pkts, nb_pkts);
	}
	efa_gate_leave(gate);
	return nb_rx;
}

static uint16_t
efa_mp_tx_burst(void *queue, struct rte_mbuf **tx_pkts, uint16_t nb_pkts)
{
	struct efa_gate *gate = efa_mp_enter_tx(queue);
	uint16_t nb_tx;

	if (unlikely(gate == NULL))
		return 0;
	efa_gate_begin_changes(gate, efa_mp_token);
	nb_tx = efa_tx_burst(queue, tx_pkts, nb_pkts);
	efa_gate_leave(gate);
	return nb_tx;
}

/*
 * Look at a queue's rings. The primary may do so while another process bursts. A secondary may only
 * once it has burst there: dpdk-proc-info looks, and the rings must not move under the primary's
 * lcore.
 */
static int
efa_mp_look(const struct efa_queue *base, void *queue, uint16_t offset,
	    int (*look)(void *queue, uint16_t offset))
{
	struct efa_gate *gate;
	int ret = -EAGAIN;

	if (rte_eal_process_type() == RTE_PROC_PRIMARY) {
		if (rte_rwlock_read_trylock(&base->port->rings_lock) != 0)
			return ret;
		ret = look(queue, offset);
		rte_rwlock_read_unlock(&base->port->rings_lock);
		return ret;
	}
	gate = efa_view_enter(base, queue, false);
	if (gate == NULL)
		return -ENOTSUP;
	ret = look(queue, offset);
	efa_gate_leave(gate);
	return ret;
}

static int
efa_mp_count(void *queue, uint16_t offset __rte_unused)
{
	return (int)efa_rx_queue_count(queue);
}

static efa_rx_queue_count_t
efa_mp_rx_queue_count(void *queue)
{
	return (efa_rx_queue_count_t)(queue != NULL ? efa_mp_look(efa_rx_base(queue), queue, 0,
								  efa_mp_count) :
						      -EINVAL);
}

static int
efa_mp_rx_descriptor_status(void *queue, uint16_t offset)
{
	return queue != NULL ?
		       efa_mp_look(efa_rx_base(queue), queue, offset, efa_rx_descriptor_status) :
		       -EINVAL;
}

static int
efa_mp_tx_descriptor_status(void *queue, uint16_t offset)
{
	return queue != NULL ?
		       efa_mp_look(efa_tx_base(queue), queue, offset, efa_tx_descriptor_status) :
		       -EINVAL;
}

int
efa_mp_tx_done_cleanup(void *queue, uint32_t max)
{
	struct efa_gate *gate;
	int count;

	if (queue == NULL || EFA_LOAD(&efa_views[((struct efa_txq *)queue)->port_id].port) == NULL)
		return efa_tx_done_cleanup(queue, max);
	gate = efa_mp_enter_tx(queue);
	if (gate == NULL)
		return 0;
	efa_gate_begin_changes(gate, efa_mp_token);
	count = efa_tx_done_cleanup(queue, max);
	efa_gate_leave(gate);
	return count;
}

void
efa_mp_set_burst_functions(struct rte_eth_dev *dev)
{
	const struct view *view = &efa_views[dev->data->port_id];

	if (EFA_LOAD_ACQUIRE(&view->port) == NULL)
		return;
	dev->rx_pkt_burst = efa_mp_rx_burst;
	dev->tx_pkt_burst = efa_mp_tx_burst;
	dev->rx_queue_count = efa_mp_rx_queue_count;
	dev->rx_descriptor_status = efa_mp_rx_descriptor_status;
	dev->tx_descriptor_status = efa_mp_tx_descriptor_status;
}

void
efa_mp_use_gates(struct rte_eth_dev *dev)
{
	struct efa_port *port = dev->process_private;
	struct view *view = &efa_views[port->id];
	struct rte_eth_fp_ops *ops = &rte_eth_fp_ops[port->id];

	if (view->port != NULL)
		return;
	view->gates = port->shared->gates;
	view->is_secondary = rte_eal_process_type() != RTE_PROC_PRIMARY;
	EFA_STORE_RELEASE(&view->port, port);
	efa_mp_set_burst_functions(dev);
	/* ethdev copies them only at a start, and the primary's lcores may be running. */
	if (!view->is_secondary && dev->data->dev_started != 0) {
		EFA_STORE_RELEASE(&ops->rx_pkt_burst, dev->rx_pkt_burst);
		EFA_STORE_RELEASE(&ops->tx_pkt_burst, dev->tx_pkt_burst);
		EFA_STORE_RELEASE(&ops->rx_queue_count, dev->rx_queue_count);
		EFA_STORE_RELEASE(&ops->rx_descriptor_status, dev->rx_descriptor_status);
		EFA_STORE_RELEASE(&ops->tx_descriptor_status, dev->tx_descriptor_status);
	}
}

void
efa_mp_detach(struct rte_eth_dev *dev)
{
	const uint16_t port_id = (uint16_t)(dev - rte_eth_devices);
	struct view *view = &efa_views[port_id];

	for (unsigned int index = 0; index < EFA_MAX_ETH_QUEUES; index++)
		efa_view_unmap(view, index);
	if (view->is_secondary && efa_tx_wake_fds[port_id] >= 0)
		close(efa_tx_wake_fds[port_id]);
	efa_tx_wake_fds[port_id] = -1;
	*view = (struct view){0};
}
