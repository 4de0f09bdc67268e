/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* A Tx queue's life: set-up, start, stop and release. */

#include <rte_cycles.h>
#include <rte_errno.h>
#include <rte_malloc.h>

#include "efa_tx.h"

/* For frames that cannot be sent from where they lie. Pinned only once one is needed. */
#define COPY_BUFFERS 31

static void
txq_free(struct efa_txq *txq)
{
	rte_mempool_free(txq->copy_pool);
	rte_free(txq);
}

int
efa_tx_queue_setup(struct rte_eth_dev *dev, uint16_t id, uint16_t nb_desc, unsigned int socket,
		   const struct rte_eth_txconf *conf)
{
	struct efa_port *port = efa_port_of(dev);
	uint16_t thresh = conf->tx_free_thresh;
	char pool_name[RTE_MEMPOOL_NAMESIZE];
	struct efa_txq *txq;
	int ret;

	if (thresh > nb_desc) {
		EFA_LOG(ERR, port->name,
			"tx_free_thresh is %u; it may be at most the ring's size, %u", thresh,
			nb_desc);
		return -EINVAL;
	}
	txq = rte_zmalloc_socket("efa_txq", sizeof(*txq), RTE_CACHE_LINE_SIZE, (int)socket);
	if (txq == NULL)
		goto no_memory;
	snprintf(pool_name, sizeof(pool_name), "efa_copy_%u_%u", port->id, id);
	txq->copy_pool = rte_pktmbuf_pool_create(pool_name, COPY_BUFFERS, 0, 0,
						 (uint16_t)port->hw.attr.max_msg_size, (int)socket);
	if (txq->copy_pool == NULL)
		goto free_txq;

	efa_qp_init(&txq->qp);
	txq->depth = nb_desc;
	txq->port = port;
	txq->id = id;
	txq->mrs = &port->mrs;
	txq->stats = &port->tx[id].stats;
	txq->conf = *conf;
	txq->conf.offloads |= dev->data->dev_conf.txmode.offloads;
	txq->conf.tx_free_thresh = thresh != 0 ? thresh : EFA_DEFAULT_FREE_THRESH;
	txq->reap_level = txq->conf.tx_free_thresh;
	txq->drop_for_slow_peer = port->args.drop_for_slow_peer;
	txq->timeout_cycles = rte_get_timer_hz() / 1000 * port->args.peer_timeout_ms;

	efa_port_lock(port);
	ret = efa_queue_counters_init(port, &port->tx[id].counters, RTE_PMD_EFA_COUNT_SEND);
	if (ret == 0)
		port->tx[id].queue = txq;
	efa_port_unlock(port);
	if (ret != 0)
		goto free_txq;
	dev->data->tx_queues[id] = txq;
	return 0;

free_txq:
	txq_free(txq);
no_memory:
	EFA_LOG(ERR, port->name, "no memory for Tx queue %u; give DPDK more on socket %d", id,
		(int)socket);
	return -ENOMEM;
}

void
efa_tx_queue_release(struct rte_eth_dev *dev, uint16_t id)
{
	struct efa_port *port = efa_port_of(dev);
	struct efa_txq *txq = port->tx[id].queue;

	if (txq == NULL)
		return;
	if (port->tx[id].counters.started)
		efa_txq_halt(txq, 0);
	efa_port_lock(port);
	efa_txq_stop(txq);
	efa_queue_counters_fini(&port->tx[id].counters);
	port->tx[id].queue = NULL;
	efa_port_unlock(port);
	txq_free(txq);
	dev->data->tx_queues[id] = NULL;
}

void
efa_tx_queue_info(struct rte_eth_dev *dev, uint16_t id, struct rte_eth_txq_info *info)
{
	const struct efa_txq *txq = dev->data->tx_queues[id];

	info->nb_desc = txq->depth;
	info->conf = txq->conf;
}

int
efa_txq_start(struct efa_txq *txq)
{
	struct efa_port *port = txq->port;
	struct rte_eth_dev_data *data = efa_dev_of(port)->data;
	struct efa_queue_counters *counters = &port->tx[txq->id].counters;
	struct efa_qp_conf conf = efa_port_qp_conf(port, counters);
	/* The port's offloads may have been configured anew since the set-up. */
	uint64_t offloads = txq->conf.offloads | data->dev_conf.txmode.offloads;
	int ret;

	conf.send_depth = rte_align32pow2(txq->depth);
	txq->counter_at_start = efa_counter_device_total(counters->own);
	ret = efa_qp_create(&txq->qp, &port->hw, &conf);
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
		efa_counter_if_software(efa_queue_counter(counters, RTE_PMD_EFA_COUNT_SEND));

	if (++port->last_tx_epoch == 0)
		port->last_tx_epoch++;
	port->peers.local.tx_epoch[txq->id] = port->last_tx_epoch;
	if (efa_routes_publish(txq) != 0) {
		EFA_LOG(ERR, port->name, "no memory for the routes of Tx queue %u", txq->id);
		port->peers.local.tx_epoch[txq->id] = 0;
		efa_routes_clear(txq);
		efa_qp_destroy(&txq->qp);
		return -ENOMEM;
	}
	counters->started = true;
	data->tx_queue_state[txq->id] = RTE_ETH_QUEUE_STATE_STARTED;
	return 0;
}

/* A counter may lag the ring, and what it has yet to show might go with the queue pair. */
static bool
counter_has_caught_up(const struct efa_txq *txq)
{
	const struct efa_queue_counters *counters = &txq->port->tx[txq->id].counters;
	const struct efa_counter *counter = efa_queue_counter(counters, RTE_PMD_EFA_COUNT_SEND);

	return counter != counters->own || counter->hw == NULL ||
	       (int32_t)(efa_counter_device_total(counter) - txq->counter_at_start -
			 txq->qp.cq.consumed) >= 0;
}

static void
free_unfinished(struct efa_txq *txq)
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
efa_txq_halt(struct efa_txq *txq, uint64_t deadline_ms)
{
	for (;; rte_delay_us_sleep(100)) {
		efa_tx_reap(txq, UINT32_MAX);
		if ((txq->nb_used == 0 && counter_has_caught_up(txq)) ||
		    efa_now_ms() >= deadline_ms)
			break;
	}
	efa_port_lock(txq->port);
	efa_qp_halt(&txq->qp);
	efa_port_unlock(txq->port);
	efa_tx_reap(txq, UINT32_MAX);
	free_unfinished(txq);
}

void
efa_txq_stop(struct efa_txq *txq)
{
	struct efa_port *port = txq->port;

	if (!port->tx[txq->id].counters.started)
		return;
	efa_qp_destroy(&txq->qp);
	efa_routes_clear(txq);
	txq->software_counter = NULL;
	port->peers.local.tx_epoch[txq->id] = 0;
	port->tx[txq->id].counters.started = false;
	efa_dev_of(port)->data->tx_queue_state[txq->id] = RTE_ETH_QUEUE_STATE_STOPPED;
}
