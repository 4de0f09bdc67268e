/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * The calls that work a queue, as ethdev has them: each passes the queue's gate.
 *
 * A secondary process maps a queue's rings at its first burst after each start, at the addresses
 * that the primary then uses too, so the queue's pointers hold in both.
 */

#include <unistd.h>

#include <rte_errno.h>

#include "ctrl/efa_rxq.h"
#include "ctrl/efa_txq.h"
#include "efa_burst.h"
#include "efa_mp.h"
#include "hw/efa_shm.h"

/* How long a look at a queue waits for another thread's burst. */
#define LOOK_WAIT_MS 10
#define MAX_BACKLOGS 8

/* What this process knows of a port, by port id. */
static struct view {
	struct efa_port *port;
	struct efa_gate *gates; /* they outlast the port */
	bool is_secondary;
	bool failure_logged;
	uint32_t mapped_starts[EFA_MAX_ETH_QUEUES]; /* 0 for a queue that is not mapped */
} efa_views[RTE_MAX_ETHPORTS];

/* Held while a window changes. */
static pthread_mutex_t efa_views_lock = PTHREAD_MUTEX_INITIALIZER;

/* The Tx queues on which this thread has left a backlog. The model spares each poll a call. */
static __thread __attribute__((tls_model("initial-exec"))) struct {
	uint32_t count;
	struct backlog {
		uint16_t port_id;
		uint16_t index;
	} queues[MAX_BACKLOGS];
} efa_backlogs;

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
	if (EFA_LOAD(&view->mapped_starts[index]) == 0 ||
	    pthread_mutex_trylock(&efa_views_lock) != 0)
		return;
	if (EFA_LOAD_ACQUIRE(&view->gates[index].holder) == EFA_GATE_SHUT)
		efa_view_unmap(view, index);
	pthread_mutex_unlock(&efa_views_lock);
}

static __rte_noinline void
efa_view_map(struct view *view, unsigned int index)
{
	const struct efa_port *port = view->port;
	uint32_t start;
	int ret = 0;

	if (!port->shared->direct)
		return;
	pthread_mutex_lock(&efa_views_lock);
	if (view->mapped_starts[index] != EFA_LOAD(&view->gates[index].start)) {
		efa_view_unmap(view, index);
		ret = efa_mp_map_queue(port, index, &start);
		if (ret == 0)
			EFA_STORE_RELEASE(&view->mapped_starts[index], start);
	}
	pthread_mutex_unlock(&efa_views_lock);
	if (ret == 0 || ret == -EAGAIN || EFA_EXCHANGE(&view->failure_logged, true))
		return;
	EFA_LOG(ERR, port->name, "this process cannot burst: %s",
		ret == -ETIMEDOUT  ? "the primary process does not answer" :
		ret == -EADDRINUSE ? "it already uses the addresses of the port's memory" :
				     rte_strerror(-ret));
}

/* In a secondary process: enter a queue's gate, with its rings mapped; or return NULL. */
static struct efa_gate *
efa_view_enter(struct view *view, unsigned int index, const void *queue, bool may_map)
{
	const uint32_t *mapped_start = &view->mapped_starts[index];
	struct efa_gate *gate;

	if (unlikely(view->port == NULL))
		return NULL;
	gate = &view->gates[index];
	if (unlikely(EFA_LOAD_ACQUIRE(&gate->queue) != queue)) {
		efa_view_unmap_if_shut(view, index);
		return NULL;
	}
	if (unlikely(EFA_LOAD(&gate->start) != EFA_LOAD(mapped_start)) && may_map)
		efa_view_map(view, index);
	if (unlikely(EFA_LOAD_ACQUIRE(mapped_start) == 0) ||
	    unlikely(!efa_gate_enter(gate, efa_mp_token)))
		return NULL;
	if (likely(gate->start == EFA_LOAD(mapped_start) && gate->queue == queue))
		return gate;
	efa_gate_leave(gate);
	return NULL;
}

/* Until its gate has been entered the queue may have been freed, so its numbers are only a guess.
 */
static struct efa_gate *
efa_secondary_enter(const struct efa_queue *base, const void *queue, bool may_map)
{
	return efa_view_enter(&efa_views[base->port_id % RTE_MAX_ETHPORTS],
			      efa_queue_index(base->type, base->id) % EFA_MAX_ETH_QUEUES, queue,
			      may_map);
}

static const struct efa_queue *
efa_rx_base(struct efa_rxq *rxq)
{
	return &container_of(rxq, struct efa_rxq_ctrl, rxq)->base;
}

static const struct efa_queue *
efa_tx_base(struct efa_txq *txq)
{
	return &container_of(txq, struct efa_txq_ctrl, txq)->base;
}

static __rte_noinline void
efa_backlogs_add(const struct efa_txq *txq)
{
	const struct backlog queue = {txq->port_id,
				      (uint16_t)efa_queue_index(RTE_PMD_EFA_QUEUE_TX, txq->id)};

	for (uint32_t i = 0; i < efa_backlogs.count; i++)
		if (efa_backlogs.queues[i].port_id == queue.port_id &&
		    efa_backlogs.queues[i].index == queue.index)
			return;
	/* Any further ones are left to the control thread. */
	if (efa_backlogs.count < MAX_BACKLOGS)
		efa_backlogs.queues[efa_backlogs.count++] = queue;
}

/* A program that waits for an answer polls only Rx, and its question may be in a backlog. */
static __rte_noinline void
efa_backlogs_advance(void)
{
	for (uint32_t i = efa_backlogs.count; i-- > 0;) {
		const struct backlog queue = efa_backlogs.queues[i];
		struct view *view = &efa_views[queue.port_id];
		struct efa_gate *gate = &view->gates[queue.index];
		bool has_backlog = EFA_LOAD(&gate->holder) == EFA_GATE_VISITOR;

		if (view->is_secondary ? efa_view_enter(view, queue.index, EFA_LOAD(&gate->queue),
							false) != NULL :
					 efa_gate_try_enter(gate, EFA_GATE_VISITOR)) {
			struct efa_txq *txq = gate->queue;

			if (view->is_secondary)
				efa_gate_begin_changes(gate, efa_mp_token);
			EFA_STORE(&txq->nb_bursts, txq->nb_bursts + 1);
			efa_tx_advance(txq);
			has_backlog = efa_tx_has_backlog(txq);
			efa_gate_leave(gate);
		}
		if (!has_backlog)
			efa_backlogs.queues[i] = efa_backlogs.queues[--efa_backlogs.count];
	}
}

static __rte_noinline uint16_t
efa_rx_burst_gated(void *queue, struct rte_mbuf **rx_pkts, uint16_t nb_pkts)
{
	struct efa_rxq *rxq = queue;
	uint16_t nb_rx = 0;

	if (unlikely(efa_backlogs.count != 0))
		efa_backlogs_advance();
	if (unlikely(!efa_gate_enter(rxq->gate, EFA_GATE_PRIMARY)))
		return 0;
	efa_cq_refresh(&rxq->qp);
	if (efa_cq_has_entry(&rxq->qp.cq) || efa_rx_has_other_work(rxq))
		nb_rx = efa_rx_burst(rxq, rx_pkts, nb_pkts);
	efa_gate_leave(rxq->gate);
	return nb_rx;
}

static __rte_noinline uint16_t
efa_rx_burst_at_work(struct efa_rxq *rxq, struct rte_mbuf **rx_pkts, uint16_t nb_pkts)
{
	struct efa_gate *gate = rxq->gate;
	uint16_t nb_rx;

	if (unlikely(!efa_gate_enter(gate, EFA_GATE_PRIMARY)))
		return 0;
	nb_rx = efa_rx_burst(rxq, rx_pkts, nb_pkts);
	efa_gate_leave(gate);
	return nb_rx;
}

/*
 * No visitor writes to a direct ring, so an empty poll needs no gate. But the control thread
 * replaces the rings of a shared queue when a secondary process dies in a burst.
 */
static uint16_t
efa_rx_burst_direct(void *queue, struct rte_mbuf **rx_pkts, uint16_t nb_pkts)
{
	struct efa_rxq *rxq = queue;

	if (unlikely((efa_backlogs.count | EFA_LOAD(&rxq->is_shared)) != 0))
		return efa_rx_burst_gated(queue, rx_pkts, nb_pkts);
	if (!efa_cq_has_entry(&rxq->qp.cq) && likely(!efa_rx_has_other_work(rxq)))
		return 0;
	return efa_rx_burst_at_work(rxq, rx_pkts, nb_pkts);
}

static uint16_t
efa_rx_burst_secondary(void *queue, struct rte_mbuf **rx_pkts, uint16_t nb_pkts)
{
	struct efa_rxq *rxq = queue;
	struct efa_gate *gate;
	uint16_t nb_rx = 0;

	if (unlikely(efa_backlogs.count != 0))
		efa_backlogs_advance();
	gate = rxq != NULL ? efa_secondary_enter(efa_rx_base(rxq), rxq, true) : NULL;
	if (unlikely(gate == NULL))
		return 0;
	/* A process that dies while it polls an idle queue costs that queue nothing. */
	if (efa_cq_has_entry(&rxq->qp.cq) || efa_rx_has_other_work(rxq)) {
		efa_gate_begin_changes(gate, efa_mp_token);
		nb_rx = efa_rx_burst(rxq, rx_pkts, nb_pkts);
	}
	efa_gate_leave(gate);
	return nb_rx;
}

static __rte_always_inline uint16_t
efa_tx_burst_and_leave(struct efa_txq *txq, struct efa_gate *gate, struct rte_mbuf **tx_pkts,
		       uint16_t nb_pkts)
{
	const uint16_t nb_tx = efa_tx_burst(txq, tx_pkts, nb_pkts);

	if (unlikely(efa_tx_has_backlog(txq)))
		efa_backlogs_add(txq);
	efa_gate_leave(gate);
	return nb_tx;
}

static uint16_t
efa_tx_burst_primary(void *queue, struct rte_mbuf **tx_pkts, uint16_t nb_pkts)
{
	struct efa_txq *txq = queue;

	if (unlikely(!efa_gate_enter(txq->gate, EFA_GATE_PRIMARY)))
		return 0;
	return efa_tx_burst_and_leave(txq, txq->gate, tx_pkts, nb_pkts);
}

static uint16_t
efa_tx_burst_secondary(void *queue, struct rte_mbuf **tx_pkts, uint16_t nb_pkts)
{
	struct efa_gate *gate =
		queue != NULL ? efa_secondary_enter(efa_tx_base(queue), queue, true) : NULL;

	if (unlikely(gate == NULL))
		return 0;
	efa_gate_begin_changes(gate, efa_mp_token);
	return efa_tx_burst_and_leave(queue, gate, tx_pkts, nb_pkts);
}

/*
 * Enter to look at a queue, which any thread of the primary may do between two bursts. A secondary
 * may only once it has burst there, since dpdk-proc-info looks. Returns 1 for a stopped queue.
 */
static int
efa_burst_enter_to_look(const struct efa_queue *base, const void *queue, struct efa_gate **gate)
{
	if (queue == NULL)
		return -EINVAL;
	if (rte_eal_process_type() != RTE_PROC_PRIMARY) {
		*gate = efa_secondary_enter(base, queue, false);
		return *gate != NULL ? 0 : -ENOTSUP;
	}
	*gate = &base->port->gates[efa_queue_index(base->type, base->id)];
	if (efa_gate_visit(*gate, LOOK_WAIT_MS))
		return 0;
	return EFA_LOAD(&(*gate)->holder) == EFA_GATE_SHUT ? 1 : -EAGAIN;
}

static efa_rx_queue_count_t
efa_burst_rx_queue_count(void *queue)
{
	struct efa_gate *gate;
	int ret = efa_burst_enter_to_look(efa_rx_base(queue), queue, &gate);

	if (ret != 0)
		return (efa_rx_queue_count_t)RTE_MIN(ret, 0);
	ret = (int)efa_rx_queue_count(queue);
	efa_gate_leave(gate);
	return (efa_rx_queue_count_t)ret;
}

static int
efa_burst_rx_descriptor_status(void *queue, uint16_t offset)
{
	const struct efa_rxq *rxq = queue;
	struct efa_gate *gate;
	int ret = efa_burst_enter_to_look(efa_rx_base(queue), queue, &gate);

	if (ret > 0)
		return offset < rxq->nb_desc ? RTE_ETH_RX_DESC_UNAVAIL : -EINVAL;
	if (ret < 0)
		return ret;
	ret = efa_rx_descriptor_status(queue, offset);
	efa_gate_leave(gate);
	return ret;
}

static int
efa_burst_tx_descriptor_status(void *queue, uint16_t offset)
{
	const struct efa_txq *txq = queue;
	struct efa_gate *gate;
	int ret = efa_burst_enter_to_look(efa_tx_base(queue), queue, &gate);

	if (ret > 0)
		return offset < txq->depth ? RTE_ETH_TX_DESC_DONE : -EINVAL;
	if (ret < 0)
		return ret;
	if (rte_eal_process_type() != RTE_PROC_PRIMARY)
		efa_gate_begin_changes(gate, efa_mp_token);
	ret = efa_tx_descriptor_status(queue, offset);
	efa_gate_leave(gate);
	return ret;
}

/* The descriptors that messages hold, in a backlog or in flight. */
static int
efa_burst_tx_queue_count(void *queue)
{
	struct efa_txq *txq = queue;
	struct efa_gate *gate;
	int ret = efa_burst_enter_to_look(efa_tx_base(queue), queue, &gate);

	if (ret != 0)
		return RTE_MIN(ret, 0);
	if (rte_eal_process_type() != RTE_PROC_PRIMARY)
		efa_gate_begin_changes(gate, efa_mp_token);
	efa_tx_advance(txq);
	ret = (int)(txq->depth - txq->nb_free[EFA_TX_DESCRIPTORS]);
	efa_gate_leave(gate);
	return ret;
}

int
efa_burst_tx_done_cleanup(void *queue, uint32_t max)
{
	struct efa_txq *txq = queue;
	struct efa_gate *gate;
	int count;

	if (txq == NULL)
		return -EINVAL;
	if (rte_eal_process_type() == RTE_PROC_PRIMARY) {
		gate = txq->gate;
		if (!efa_gate_enter(gate, EFA_GATE_PRIMARY))
			return 0;
	} else {
		gate = efa_secondary_enter(efa_tx_base(txq), txq, true);
		if (gate == NULL)
			return 0;
		efa_gate_begin_changes(gate, efa_mp_token);
	}
	count = efa_tx_done_cleanup(txq, max);
	efa_gate_leave(gate);
	return count;
}

void
efa_burst_set_functions(struct rte_eth_dev *dev)
{
	const struct efa_port *port = efa_port_of(dev);

	if (rte_eal_process_type() != RTE_PROC_PRIMARY) {
		dev->rx_pkt_burst = efa_rx_burst_secondary;
		dev->tx_pkt_burst = efa_tx_burst_secondary;
	} else {
		dev->rx_pkt_burst = port->shared->direct ? efa_rx_burst_direct : efa_rx_burst_gated;
		dev->tx_pkt_burst = efa_tx_burst_primary;
	}
	dev->tx_pkt_prepare = efa_tx_prepare;
}

void
efa_burst_attach(struct rte_eth_dev *dev)
{
	/* Where there are no secondary processes, the part of a port that they would share is
	 * freed.
	 */
	static struct efa_gate private_gates[RTE_MAX_ETHPORTS][EFA_MAX_ETH_QUEUES];
	struct efa_port *port = dev->process_private;
	struct view *view = &efa_views[port->id];

	view->is_secondary = rte_eal_process_type() != RTE_PROC_PRIMARY;
	port->gates = view->is_secondary || efa_mp_is_enabled() ? port->shared->gates :
								  private_gates[port->id];
	view->gates = port->gates;
	view->failure_logged = false;
	if (view->is_secondary && !port->shared->direct)
		EFA_LOG(WARNING, port->name,
			"a secondary process can read statistics but cannot burst on the verbs back "
			"end, so it has no queues; to burst, give the primary rdma-core 59 or later "
			"and no datapath=verbs");
	efa_cksum_init();
	EFA_STORE_RELEASE(&view->port, port);
	dev->rx_queue_count = efa_burst_rx_queue_count;
	EFA_SET_TX_QUEUE_COUNT(dev, efa_burst_tx_queue_count);
	dev->rx_descriptor_status = efa_burst_rx_descriptor_status;
	dev->tx_descriptor_status = efa_burst_tx_descriptor_status;
}

void
efa_burst_detach(struct rte_eth_dev *dev)
{
	const uint16_t port_id = (uint16_t)(dev - rte_eth_devices);
	struct view *view = &efa_views[port_id];

	for (unsigned int index = 0; index < EFA_MAX_ETH_QUEUES; index++)
		efa_view_unmap(view, index);
	if (view->is_secondary && efa_tx_wake_fds[port_id] >= 0)
		close(efa_tx_wake_fds[port_id]);
	efa_tx_wake_fds[port_id] = -1;
	view->port = NULL;
}
