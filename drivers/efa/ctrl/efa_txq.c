/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* A Tx queue's life: set-up, start, stop and release. */

#include <rte_malloc.h>

#include "efa_counter_ctrl.h"
#include "efa_gate_ctrl.h"
#include "efa_peer_tx.h"
#include "efa_txq.h"

/* Without packs or TSO, buffers are only for the frames that cannot go in place. */
#define COPY_BUFFERS 128u
/* What a queue pins however low the memlock limit is, if it can. */
#define FEW_BUFFERS 8u
#define FEW_TSO_BUFFERS 64u
#define MAX_CREDIT_SLOTS 512u

int
efa_txq_setup(struct efa_port *port, uint16_t id, uint16_t nb_desc, int socket,
	      const struct rte_eth_txconf *conf)
{
	struct rte_eth_dev_data *data = efa_dev_of(port)->data;
	struct efa_txq_ctrl *ctrl = rte_zmalloc_socket(
		"efa_txq",
		sizeof(*ctrl) + nb_desc * sizeof(struct efa_tx_message) +
			(EFA_TX_MAX_BUFFERS + nb_desc + 1) * sizeof(struct efa_tx_hold),
		RTE_CACHE_LINE_SIZE, socket);
	struct efa_txq *txq;

	if (ctrl == NULL) {
		EFA_LOG(ERR, port->name, "no memory for Tx queue %u; give DPDK more on socket %d",
			id, socket);
		return -ENOMEM;
	}
	txq = &ctrl->txq;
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
	txq->gate = &port->gates[efa_queue_index(RTE_PMD_EFA_QUEUE_TX, id)];
	txq->holds = (void *)(txq->messages + nb_desc);
	txq->depth = nb_desc;
	txq->id = id;
	txq->mrs = &port->adapter->mrs;
	txq->stats = &port->shared->tx_stats[id];
	txq->tx_free_thresh = ctrl->conf.tx_free_thresh;
	txq->cycles_per_ms = rte_get_tsc_hz() / MS_PER_S;
	txq->stall_timeout_ms = port->args.stall_timeout_ms;
	txq->peer_timeout_ms = port->args.peer_timeout_ms;
	txq->port_id = port->id;

	efa_device_lock(port);
	efa_queue_init(&ctrl->base);
	efa_port_lock(port);
	port->tx[id] = ctrl;
	efa_port_unlock(port);
	efa_device_unlock(port);
	data->tx_queues[id] = txq;
	return 0;
}

void
efa_txq_release(struct rte_eth_dev *dev, uint16_t id)
{
	struct efa_port *port = efa_port_of(dev);
	struct efa_txq_ctrl *ctrl = port->tx[id];

	if (ctrl == NULL)
		return;
	efa_txq_stop(ctrl);
	efa_device_lock(port);
	efa_port_lock(port);
	port->tx[id] = NULL;
	efa_port_unlock(port);
	efa_counter_close(ctrl->base.own);
	efa_device_unlock(port);
	dev->data->tx_queues[id] = NULL;
	rte_free(ctrl);
}

void
efa_txq_announce(struct efa_txq_ctrl *ctrl)
{
	struct efa_port *port = ctrl->base.port;

	if (++port->last_tx_epoch == 0)
		port->last_tx_epoch++;
	port->peers.local.tx[ctrl->base.id] =
		efa_queue_is_started(ctrl) && !port->link_is_off ?
			(struct efa_tx_offer){port->last_tx_epoch,
					      {ctrl->txq.qp.qkey, ctrl->txq.qp.qpn}} :
			(struct efa_tx_offer){0};
}

static void
efa_txq_set_state(struct efa_txq_ctrl *ctrl, enum efa_queue_state state)
{
	efa_queue_set_state(&ctrl->base, state);
	efa_txq_announce(ctrl);
}

void
efa_txq_publish_settings(struct efa_txq_ctrl *ctrl)
{
	const struct efa_queue *queue = &ctrl->base;

	EFA_STORE(&ctrl->txq.settings,
		  (efa_queue_packs(queue) ? queue->port->args.pack : EFA_PACK_NEVER) |
			  (efa_queue_is_counted(queue) ? EFA_TX_IS_COUNTED : 0));
	EFA_STORE_RELEASE(&ctrl->txq.attention, 1);
}

static uint64_t
efa_txq_requests(uint64_t offloads)
{
	return ((offloads & RTE_ETH_TX_OFFLOAD_IPV4_CKSUM) != 0 ? RTE_MBUF_F_TX_IP_CKSUM : 0) |
	       ((offloads & RTE_ETH_TX_OFFLOAD_TCP_CKSUM) != 0 ? EFA_TX_TCP_CKSUM : 0) |
	       ((offloads & RTE_ETH_TX_OFFLOAD_UDP_CKSUM) != 0 ? EFA_TX_UDP_CKSUM : 0) |
	       ((offloads & RTE_ETH_TX_OFFLOAD_TCP_TSO) != 0 ? RTE_MBUF_F_TX_TCP_SEG : 0) |
	       ((offloads & RTE_ETH_TX_OFFLOAD_VLAN_INSERT) != 0 ? RTE_MBUF_F_TX_VLAN : 0);
}

/* The port's offloads may have been configured anew since the set-up. */
static uint64_t
efa_txq_offloads(const struct efa_txq_ctrl *ctrl)
{
	return ctrl->conf.offloads | efa_dev_of(ctrl->base.port)->data->dev_conf.txmode.offloads;
}

/* They are pinned now, so that no burst has to, and so that a secondary process has them. */
static int
efa_txq_pin_buffers(struct efa_txq_ctrl *ctrl, uint32_t nb_credit_slots)
{
	const struct efa_port *port = ctrl->base.port;
	const bool has_tso = (efa_txq_offloads(ctrl) & RTE_ETH_TX_OFFLOAD_TCP_TSO) != 0;
	const size_t slots_size = nb_credit_slots * sizeof(uint64_t);
	struct efa_txq *txq = &ctrl->txq;
	uint32_t count =
		has_tso || efa_queue_packs(&ctrl->base) ? EFA_TX_MAX_BUFFERS : COPY_BUFFERS;
	int ret;

	count = RTE_MIN(count, (uint32_t)txq->depth);
	if (!efa_pinned_is_affordable(count * EFA_TX_BUFFER_SIZE))
		count = RTE_MIN(count, has_tso ? FEW_TSO_BUFFERS : FEW_BUFFERS);
	while ((ret = efa_pinned_alloc(&txq->pinned, port->adapter,
				       count * EFA_TX_BUFFER_SIZE + slots_size,
				       EFA_MR_LOCAL_WRITE)) != 0 &&
	       count > 1)
		count /= 2;
	if (ret != 0)
		efa_mr_log_failure(port->adapter, NULL, EFA_TX_BUFFER_SIZE + slots_size, ret);
	txq->nb_buffers = (uint16_t)count;
	/* There are no more buffers than descriptors, so they run out first. */
	txq->reap_first_at = RTE_MIN(EFA_TX_BEHIND, (count + 3) / 4);
	return ret;
}

/* Begin with everything free, whatever state the queue was left in. */
static void
efa_txq_clear(struct efa_txq *txq)
{
	for (uint16_t id = 0; id < txq->depth; id++)
		txq->free_ids[id] = txq->depth - 1 - id;
	for (uint16_t i = 0; i < txq->nb_buffers; i++)
		txq->free_buffers[i] = i;
	for (uint16_t i = 0; i <= txq->depth; i++)
		txq->free_mbuf_holds[i] = txq->nb_buffers + i;
	memset(txq->holds, 0, txq->nb_buffers * sizeof(*txq->holds));
	EFA_STORE(&txq->nb_free[EFA_TX_DESCRIPTORS], txq->depth);
	txq->nb_free[EFA_TX_BUFFERS] = txq->nb_buffers;
	txq->nb_free_mbuf_holds = txq->depth + 1u;
	txq->nb_open_packs = 0;
	txq->nb_in_flight = 0;
	txq->nb_spent = 0;
	txq->nb_frames_done = 0;
	txq->counter_successes = 0;
	txq->counter_errors = 0;
	txq->ready = NULL;
	EFA_STORE(&txq->nb_queued, 0);
	EFA_STORE(&txq->busy, NULL);
	txq->job.is_active = false;
}

static void
efa_txq_prepare(struct efa_txq_ctrl *ctrl, uint32_t nb_credit_slots)
{
	const struct efa_queue *queue = &ctrl->base;
	const uint64_t offloads = efa_txq_offloads(ctrl);
	struct efa_txq *txq = &ctrl->txq;

	efa_txq_clear(txq);
	txq->behind_at = EFA_TX_BEHIND;
	txq->nb_streams_used = 1;
	txq->swept_at = rte_rdtsc();
	txq->avx2 = efa_may_use_avx2();
	txq->offloads = efa_txq_requests(offloads);
	txq->fast_free = (offloads & RTE_ETH_TX_OFFLOAD_MBUF_FAST_FREE) != 0;
	txq->counter = efa_queue_counter(queue, RTE_PMD_EFA_COUNT_SEND);
	txq->device_counts = efa_counter_is_hardware(txq->counter);
	ctrl->counter_at_start = efa_counter_device_total(&queue->own->base);
	for (uint32_t slot = 0; slot < nb_credit_slots; slot++)
		efa_tx_post_credit_slot(txq, (uint16_t)slot);
	efa_rq_ring_doorbell(&txq->qp);
}

int
efa_txq_start(struct efa_txq_ctrl *ctrl)
{
	struct efa_port *port = ctrl->base.port;
	const struct efa_adapter_attr *attr = &port->shared->attr;
	const uint32_t max_receives = RTE_MIN(attr->max_rq_descs, attr->max_cq_depth / 2);
	struct efa_qp_conf conf;
	int ret;

	efa_device_lock(port);
	conf = efa_queue_qp_conf(&ctrl->base);
	conf.send_depth = rte_align32pow2(ctrl->txq.depth);
	conf.max_inline_send = sizeof(struct efa_note);
	conf.recv_depth = rte_align32prevpow2(RTE_MIN(max_receives, MAX_CREDIT_SLOTS));
	conf.recv_sge = 1;
	ret = efa_txq_pin_buffers(ctrl, conf.recv_depth);
	if (ret == 0)
		ret = efa_queue_create_qp(&ctrl->base, &conf);
	if (ret == 0) {
		efa_txq_prepare(ctrl, conf.recv_depth);
		efa_port_lock(port);
		efa_txq_publish_settings(ctrl);
		efa_txq_set_state(ctrl, EFA_QUEUE_STARTED);
		efa_port_unlock(port);
	} else {
		efa_pinned_free(&ctrl->txq.pinned, port->adapter);
	}
	efa_device_unlock(port);
	return ret;
}

/* A counter may lag the ring, and what it has yet to show might go with the queue pair. */
static bool
efa_txq_counter_has_caught_up(const struct efa_txq_ctrl *ctrl)
{
	const struct efa_counter *counter = efa_queue_counter(&ctrl->base, RTE_PMD_EFA_COUNT_SEND);
	uint64_t counted = efa_counter_device_total(counter) - ctrl->counter_at_start;

	return counter != &ctrl->base.own->base || !efa_counter_is_hardware(counter) ||
	       (int32_t)(counted - (ctrl->txq.qp.sq.produced - ctrl->txq.nb_in_flight)) >= 0;
}

void
efa_txq_stop(struct efa_txq_ctrl *ctrl)
{
	const uint64_t deadline_ms = efa_now_ms() + EFA_DRAIN_MS;
	struct efa_port *port;
	struct efa_txq *txq;

	if (!efa_queue_is_started(ctrl))
		return;
	port = ctrl->base.port;
	txq = &ctrl->txq;
	efa_gate_shut(txq->gate, UINT64_MAX);
	while (!ctrl->base.is_torn && !efa_txq_counter_has_caught_up(ctrl) &&
	       efa_now_ms() < deadline_ms)
		rte_delay_us_sleep(100);
	efa_device_lock(port);
	efa_qp_halt(&txq->qp);
	efa_device_unlock(port);
	/*
	 * After a process has died in a burst, any mbuf here may have been freed already. Otherwise
	 * they are freed with no lock held, as an external buffer's callback is the application's.
	 */
	if (!ctrl->base.is_torn) {
		efa_tx_abandon(txq);
		efa_tx_free_spent(txq);
	}

	efa_device_lock(port);
	efa_port_lock(port);
	if (ctrl->base.is_torn)
		efa_peer_txs_reset(port, ctrl->base.id);
	ctrl->base.is_torn = false;
	efa_txq_clear(txq);
	efa_routes_withdraw(ctrl);
	efa_txq_set_state(ctrl, EFA_QUEUE_STOPPED);
	efa_port_unlock(port);
	efa_qp_destroy(&txq->qp);
	efa_pinned_free(&txq->pinned, port->adapter);
	efa_device_unlock(port);
}

void
efa_txqs_destroy_keys(struct efa_port *port)
{
	uint32_t generation = EFA_LOAD_ACQUIRE(&port->adapter->mrs.generation);
	const struct efa_txq_ctrl *ctrl;

	EFA_FOREACH_STARTED(ctrl, port->tx) {
		uint32_t released = EFA_LOAD_ACQUIRE(&ctrl->txq.keys_released);

		if (EFA_LOAD(&ctrl->txq.nb_free[EFA_TX_DESCRIPTORS]) != ctrl->txq.depth &&
		    (int32_t)(released - generation) < 0)
			generation = released;
	}
	efa_mr_cache_destroy_retired(&port->adapter->mrs, generation);
}
