/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* A Tx queue's life: set-up, start, stop and release. */

#include <rte_malloc.h>

#include "efa_counter_ctrl.h"
#include "efa_txq.h"

/* For frames that cannot be sent from where they lie. Pinned only once one is needed. */
#define COPY_BUFFERS 31

static void
efa_txq_free(struct efa_txq_ctrl *ctrl)
{
	rte_mempool_free(ctrl->txq.copy_pool);
	rte_free(ctrl);
}

int
efa_txq_setup(struct efa_port *port, uint16_t id, uint16_t nb_desc, int socket,
	      const struct rte_eth_txconf *conf)
{
	struct efa_txq_ctrl *ctrl =
		rte_zmalloc_socket("efa_txq", sizeof(*ctrl), RTE_CACHE_LINE_SIZE, socket);
	struct rte_eth_dev_data *data = efa_dev_of(port)->data;
	char pool_name[RTE_MEMPOOL_NAMESIZE];
	struct efa_txq *txq;
	int ret;

	if (ctrl == NULL)
		goto no_memory;
	txq = &ctrl->txq;
	snprintf(pool_name, sizeof(pool_name), "efa_copy_%u_%u", port->id, id);
	txq->copy_pool = rte_pktmbuf_pool_create(pool_name, COPY_BUFFERS, 0, 0,
						 (uint16_t)port->shared->attr.max_msg_size, socket);
	if (txq->copy_pool == NULL)
		goto free_txq;

	ctrl->base = (struct efa_queue){.port = port,
					.qp = &txq->qp,
					.type = RTE_PMD_EFA_QUEUE_TX,
					.id = id,
					.own_ops = RTE_PMD_EFA_COUNT_SEND};
	ctrl->conf = *conf;
	ctrl->conf.offloads |= data->dev_conf.txmode.offloads;
	if (conf->tx_free_thresh == 0)
		ctrl->conf.tx_free_thresh = EFA_DEFAULT_FREE_THRESH;
	efa_qp_init(&txq->qp);
	txq->depth = nb_desc;
	txq->mrs = &port->adapter->mrs;
	txq->stats = &port->shared->tx_stats[id];
	txq->tx_free_thresh = ctrl->conf.tx_free_thresh;
	txq->drop_for_slow_peer = port->args.drop_for_slow_peer;
	txq->timeout_cycles = rte_get_timer_hz() / 1000 * port->args.peer_timeout_ms;

	efa_port_lock(port);
	ret = efa_queue_init(&ctrl->base);
	if (ret == 0)
		port->tx[id] = ctrl;
	efa_port_unlock(port);
	if (ret != 0)
		goto free_txq;
	data->tx_queues[id] = txq;
	return 0;

free_txq:
	efa_txq_free(ctrl);
no_memory:
	EFA_LOG(ERR, port->name, "no memory for Tx queue %u; give DPDK more on socket %d", id,
		socket);
	return -ENOMEM;
}

void
efa_txq_release(struct rte_eth_dev *dev, uint16_t id)
{
	struct efa_port *port = efa_port_of(dev);
	struct efa_txq_ctrl *ctrl = port->tx[id];

	if (ctrl == NULL)
		return;
	if (efa_queue_is_started(ctrl))
		efa_txq_halt(ctrl, 0);
	efa_port_lock(port);
	efa_txq_stop(ctrl);
	efa_queue_fini(&ctrl->base);
	port->tx[id] = NULL;
	efa_port_unlock(port);
	efa_txq_free(ctrl);
	dev->data->tx_queues[id] = NULL;
}

int
efa_txq_start(struct efa_txq_ctrl *ctrl)
{
	struct efa_queue *queue = &ctrl->base;
	struct efa_qp_conf conf = efa_queue_qp_conf(queue);
	struct efa_txq *txq = &ctrl->txq;
	struct efa_port *port = queue->port;
	/* The port's offloads may have been configured anew since the set-up. */
	uint64_t offloads = ctrl->conf.offloads | efa_dev_of(port)->data->dev_conf.txmode.offloads;
	int ret;

	conf.send_depth = rte_align32pow2(txq->depth);
	ctrl->counter_at_start = efa_counter_device_total(&queue->own->base);
	ret = efa_qp_create(&txq->qp, port->adapter, &conf);
	if (ret != 0)
		return ret;
	for (uint16_t id = 0; id < txq->depth; id++) {
		txq->ids[id] = id;
		txq->done[id] = NULL;
	}
	txq->completed_up_to = 0;
	txq->starved_since = 0;
	txq->fast_free = (offloads & RTE_ETH_TX_OFFLOAD_MBUF_FAST_FREE) != 0;
	txq->software_counter =
		efa_counter_if_software(efa_queue_counter(queue, RTE_PMD_EFA_COUNT_SEND));

	if (++port->last_tx_epoch == 0)
		port->last_tx_epoch++;
	port->peers.local.tx_epoch[queue->id] = port->last_tx_epoch;
	if (efa_routes_publish(ctrl) != 0) {
		EFA_LOG(ERR, port->name, "no memory for the routes of Tx queue %u", queue->id);
		port->peers.local.tx_epoch[queue->id] = 0;
		efa_routes_clear(ctrl);
		efa_qp_destroy(&txq->qp);
		return -ENOMEM;
	}
	efa_queue_set_state(queue, EFA_QUEUE_STARTED);
	return 0;
}

/* A counter may lag the ring, and what it has yet to show might go with the queue pair. */
static bool
efa_txq_counter_has_caught_up(const struct efa_txq_ctrl *ctrl)
{
	const struct efa_counter *counter = efa_queue_counter(&ctrl->base, RTE_PMD_EFA_COUNT_SEND);
	uint64_t counted = efa_counter_device_total(counter) - ctrl->counter_at_start;

	return counter != &ctrl->base.own->base || !efa_counter_is_hardware(counter) ||
	       (int32_t)(counted - ctrl->txq.qp.cq.consumed) >= 0;
}

static void
efa_txq_free_unfinished(struct efa_txq *txq)
{
	uint32_t unfinished = txq->nb_used;

	for (uint32_t i = txq->nb_used; i < txq->depth; i++)
		txq->mbufs[txq->ids[i]] = NULL;
	rte_pktmbuf_free_bulk(txq->mbufs, txq->depth);
	txq->nb_used = 0;
	efa_stat_add(&txq->stats->drop_stopped, unfinished);
	if (txq->software_counter != NULL)
		efa_counter_add(txq->software_counter, 0, unfinished);
}

void
efa_txq_halt(struct efa_txq_ctrl *ctrl, uint64_t deadline_ms)
{
	struct efa_txq *txq = &ctrl->txq;

	for (;; rte_delay_us_sleep(100)) {
		efa_tx_free_bufs(txq, UINT32_MAX);
		if ((txq->nb_used == 0 && efa_txq_counter_has_caught_up(ctrl)) ||
		    efa_now_ms() >= deadline_ms)
			break;
	}
	efa_port_lock(ctrl->base.port);
	efa_qp_halt(&txq->qp);
	efa_port_unlock(ctrl->base.port);
	efa_tx_free_bufs(txq, UINT32_MAX);
	efa_txq_free_unfinished(txq);
}

void
efa_txq_stop(struct efa_txq_ctrl *ctrl)
{
	if (!efa_queue_is_started(ctrl))
		return;
	efa_qp_destroy(&ctrl->txq.qp);
	efa_routes_clear(ctrl);
	ctrl->txq.software_counter = NULL;
	ctrl->base.port->peers.local.tx_epoch[ctrl->base.id] = 0;
	efa_queue_set_state(&ctrl->base, EFA_QUEUE_STOPPED);
}
