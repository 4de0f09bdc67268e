/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* What queues of all types have in common: their state and their counters. */

#include <rte_bitops.h>

#include "efa_counter_ctrl.h"

void
efa_queue_init(struct efa_queue *queue)
{
	queue->port_id = queue->port->id;
	queue->own = &queue->port->shared->own_counters[efa_queue_index(queue->type, queue->id)];
	queue->own->is_own = true;
	efa_counter_open(queue->port, RTE_PMD_EFA_COUNTER_ANY, queue->own);
}

void
efa_queue_set_state(struct efa_queue *queue, enum efa_queue_state state)
{
	struct rte_eth_dev_data *data = efa_dev_of(queue->port)->data;
	uint8_t shown = state == EFA_QUEUE_STOPPED ? RTE_ETH_QUEUE_STATE_STOPPED :
						     RTE_ETH_QUEUE_STATE_STARTED;

	EFA_STORE(&queue->state, state);
	if (queue->is_restarting)
		return;
	if (queue->type == RTE_PMD_EFA_QUEUE_RX)
		data->rx_queue_state[queue->id] = shown;
	else if (queue->type == RTE_PMD_EFA_QUEUE_TX)
		data->tx_queue_state[queue->id] = shown;
}

static struct efa_counter_ctrl *
efa_queue_counter_ctrl(const struct efa_queue *queue, unsigned int bit)
{
	if (queue->attached[bit] != NULL)
		return queue->attached[bit];
	return (queue->own_ops & RTE_BIT32(bit)) != 0 ? queue->own : NULL;
}

struct efa_counter *
efa_queue_counter(const struct efa_queue *queue, uint32_t op)
{
	struct efa_counter_ctrl *counter = efa_queue_counter_ctrl(queue, rte_bsf32(op));

	return counter != NULL ? &counter->base : NULL;
}

static bool
efa_queue_counter_is_in_use(const struct efa_queue *queue)
{
	return queue->own_is_watched || queue->attached[rte_bsf32(queue->own_ops)] != NULL;
}

bool
efa_queue_packs(const struct efa_queue *queue)
{
	enum efa_pack_mode mode = queue->port->args.pack;

	return mode != EFA_PACK_AUTO ? mode == EFA_PACK_ALWAYS :
				       !efa_queue_counter_is_in_use(queue);
}

bool
efa_queue_is_counted(const struct efa_queue *queue)
{
	return efa_queue_counter_is_in_use(queue) &&
	       efa_counter_is_hardware(efa_queue_counter(queue, queue->own_ops));
}

struct efa_qp_conf
efa_queue_qp_conf(const struct efa_queue *queue)
{
	const struct efa_port *port = queue->port;
	struct efa_qp_conf conf = {.rnr_retry = port->args.rnr_retry,
				   .sl = port->args.sl,
				   .direct = port->shared->direct,
				   .optional_cntr = queue->own->hw};

	for (unsigned int bit = 0; bit < EFA_OP_COUNT; bit++) {
		const struct efa_counter_ctrl *counter = efa_queue_counter_ctrl(queue, bit);

		conf.cntrs[bit] = counter != NULL ? counter->hw : NULL;
	}
	return conf;
}

int
efa_queue_create_qp(struct efa_queue *queue, const struct efa_qp_conf *conf)
{
	int ret = efa_qp_create(queue->qp, queue->port->adapter, conf);

	if (ret == 0 && queue->qp->cntr_refused)
		efa_counter_move_to_software(queue->own);
	return ret;
}

static void
efa_list_queue(struct efa_shared *shared, enum rte_pmd_efa_queue_type type, unsigned int id)
{
	for (unsigned int i = 0; i < shared->nb_listed; i++)
		if (shared->listed[i].type == type && shared->listed[i].id == id)
			return;
	shared->listed[shared->nb_listed] = (struct efa_listed_queue){type, id};
	EFA_STORE_RELEASE(&shared->nb_listed, shared->nb_listed + 1);
}

void
efa_queues_list(struct efa_port *port)
{
	const struct rte_eth_dev_data *data = efa_dev_of(port)->data;

	RTE_BUILD_BUG_ON(EFA_MAX_QUEUES > UINT8_MAX);
	efa_port_lock(port);
	for (unsigned int id = 0; id < EFA_MAX_QUEUES; id++) {
		if (id < EFA_MAX_RX_QUEUES && id < data->nb_rx_queues)
			efa_list_queue(port->shared, RTE_PMD_EFA_QUEUE_RX, id);
		if (id < EFA_MAX_TX_QUEUES && id < data->nb_tx_queues)
			efa_list_queue(port->shared, RTE_PMD_EFA_QUEUE_TX, id);
		if (id < EFA_MAX_RDMA_QUEUES && port->rdma[id] != NULL)
			efa_list_queue(port->shared, RTE_PMD_EFA_QUEUE_RDMA, id);
	}
	efa_port_unlock(port);
}
