/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The ethdev ops on one queue. */

#include "ctrl/efa_run.h"
#include "ctrl/efa_rxq.h"
#include "ctrl/efa_txq.h"
#include "efa_ethdev.h"

int
efa_rx_queue_setup(struct rte_eth_dev *dev, uint16_t id, uint16_t nb_desc, unsigned int socket,
		   const struct rte_eth_rxconf *conf, struct rte_mempool *pool)
{
	if (conf->rx_free_thresh >= nb_desc) {
		EFA_LOG(ERR, dev->data->name,
			"rx_free_thresh is %u; it must be below the ring's size, %u",
			conf->rx_free_thresh, nb_desc);
		return -EINVAL;
	}
	return efa_rxq_setup(efa_port_of(dev), id, nb_desc, (int)socket, conf, pool);
}

int
efa_tx_queue_setup(struct rte_eth_dev *dev, uint16_t id, uint16_t nb_desc, unsigned int socket,
		   const struct rte_eth_txconf *conf)
{
	if (conf->tx_free_thresh > nb_desc) {
		EFA_LOG(ERR, dev->data->name,
			"tx_free_thresh is %u; it may be at most the ring's size, %u",
			conf->tx_free_thresh, nb_desc);
		return -EINVAL;
	}
	return efa_txq_setup(efa_port_of(dev), id, nb_desc, (int)socket, conf);
}

int
efa_rx_queue_start(struct rte_eth_dev *dev, uint16_t id)
{
	return efa_port_start_queue(efa_port_of(dev), efa_queue_index(RTE_PMD_EFA_QUEUE_RX, id));
}

int
efa_tx_queue_start(struct rte_eth_dev *dev, uint16_t id)
{
	return efa_port_start_queue(efa_port_of(dev), efa_queue_index(RTE_PMD_EFA_QUEUE_TX, id));
}

int
efa_rx_queue_stop(struct rte_eth_dev *dev, uint16_t id)
{
	return efa_port_stop_queue(efa_port_of(dev), efa_queue_index(RTE_PMD_EFA_QUEUE_RX, id));
}

int
efa_tx_queue_stop(struct rte_eth_dev *dev, uint16_t id)
{
	return efa_port_stop_queue(efa_port_of(dev), efa_queue_index(RTE_PMD_EFA_QUEUE_TX, id));
}

void
efa_rx_queue_info(struct rte_eth_dev *dev, uint16_t id, struct rte_eth_rxq_info *info)
{
	struct efa_rxq *rxq = dev->data->rx_queues[id];

	info->mp = rxq->pool;
	info->nb_desc = rxq->nb_desc;
	info->rx_buf_size = rxq->buffer_size;
	info->scattered_rx = efa_rxq_segments_for(rxq, dev->data->mtu) > 1;
	info->conf = container_of(rxq, struct efa_rxq_ctrl, rxq)->conf;
	info->conf.offloads =
		efa_rxq_offloads(container_of(rxq, struct efa_rxq_ctrl, rxq), dev->data);
}

void
efa_tx_queue_info(struct rte_eth_dev *dev, uint16_t id, struct rte_eth_txq_info *info)
{
	struct efa_txq *txq = dev->data->tx_queues[id];

	info->nb_desc = txq->depth;
	info->conf = container_of(txq, struct efa_txq_ctrl, txq)->conf;
}
