/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* A Tx queue's life: set-up, start, stop and release. */

#include <rte_malloc.h>

#include "efa_counter_ctrl.h"
#include "efa_peer_tx.h"
#include "efa_txq.h"

#define BULK_COPY_BUFFERS 159
/* Few, so that a port pins no more than one of the first release did. */
#define RESERVE_COPY_BUFFERS 11

static struct rte_mempool *
efa_txq_create_copy_pool(const struct efa_port *port, const char *kind, unsigned int count,
			 int socket)
{
	char name[RTE_MEMPOOL_NAMESIZE];

	snprintf(name, sizeof(name), "efa_%s_%u", kind, port->id);
	return rte_pktmbuf_pool_create(name, count, 0, 0, (uint16_t)efa_max_vlan_frame(port),
				       socket);
}

/* Every split frame has the same two headers, which keep one of the reserve's buffers for good. */
static void
efa_txq_init_half_headers(struct efa_port *port)
{
	struct efa_header *headers = rte_mbuf_raw_alloc(port->copy_pools.reserve)->buf_addr;
	struct efa_mr_range range;

	efa_mr_cache_find(&port->adapter->mrs, (uintptr_t)headers, 2 * sizeof(*headers), &range);
	for (unsigned int i = 0; i < RTE_DIM(port->half_headers); i++) {
		headers[i] = (struct efa_header){.kind = (uint16_t)(EFA_MESSAGE_FIRST_HALF + i)};
		port->half_headers[i] =
			efa_sge_make((uintptr_t)&headers[i], sizeof(*headers), range.lkey);
	}
}

/* The reserve is pinned now, so that it is there when nothing more can be. */
static int
efa_txq_init_copy_pools(struct efa_port *port, int socket)
{
	struct efa_copy_pools *pools = &port->copy_pools;
	struct efa_mr_range range;

	if (pools->bulk == NULL)
		pools->bulk = efa_txq_create_copy_pool(port, "copy", BULK_COPY_BUFFERS, socket);
	if (pools->reserve == NULL)
		pools->reserve =
			efa_txq_create_copy_pool(port, "reserve", RESERVE_COPY_BUFFERS, socket);
	if (pools->bulk != NULL && pools->reserve != NULL)
		return efa_mr_cache_add_pool(&port->adapter->mrs, pools->reserve, &range);
	EFA_LOG(ERR, port->name, "no memory for the copy buffers; give DPDK more on socket %d",
		socket);
	return -ENOMEM;
}

int
efa_txq_setup(struct efa_port *port, uint16_t id, uint16_t nb_desc, int socket,
	      const struct rte_eth_txconf *conf)
{
	struct rte_eth_dev_data *data = efa_dev_of(port)->data;
	int ret = efa_txq_init_copy_pools(port, socket);
	struct efa_txq_ctrl *ctrl;
	struct efa_txq *txq;

	if (ret != 0)
		return ret;
	if (port->half_headers[0].addr == 0)
		efa_txq_init_half_headers(port);
	ctrl = rte_zmalloc_socket("efa_txq", sizeof(*ctrl), RTE_CACHE_LINE_SIZE, socket);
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
	ctrl->socket = socket;
	ctrl->conf = *conf;
	ctrl->conf.offloads |= data->dev_conf.txmode.offloads;
	if (conf->tx_free_thresh == 0)
		ctrl->conf.tx_free_thresh = EFA_DEFAULT_FREE_THRESH;
	efa_qp_init(&txq->qp);
	txq->attention = 1;
	txq->depth = nb_desc;
	txq->id = id;
	txq->mrs = &port->adapter->mrs;
	txq->stats = &port->shared->tx_stats[id];
	txq->copy_pools = port->copy_pools;
	txq->half_headers = port->half_headers;
	txq->tx_free_thresh = ctrl->conf.tx_free_thresh;
	txq->drop_for_slow_peer = port->args.drop_for_slow_peer;
	txq->stall_timeout_ms = port->args.stall_timeout_ms;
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
	efa_txq_stop(ctrl, 0);
	efa_device_lock(port);
	efa_port_lock(port);
	port->tx[id] = NULL;
	efa_port_unlock(port);
	efa_counter_close(ctrl->base.own);
	efa_device_unlock(port);
	rte_mempool_free(ctrl->tso_pool);
	dev->data->tx_queues[id] = NULL;
	rte_free(ctrl);
}

void
efa_txq_announce(struct efa_txq_ctrl *ctrl)
{
	struct efa_port *port = ctrl->base.port;

	if (++port->last_tx_epoch == 0)
		port->last_tx_epoch++;
	port->peers.local.tx_epoch[ctrl->base.id] =
		efa_queue_is_started(ctrl) && !port->link_is_off ? port->last_tx_epoch : 0;
}

static void
efa_txq_set_state(struct efa_txq_ctrl *ctrl, enum efa_queue_state state)
{
	efa_queue_set_state(&ctrl->base, state);
	efa_txq_announce(ctrl);
}

void
efa_txq_publish_pack_mode(struct efa_txq_ctrl *ctrl)
{
	EFA_STORE(&ctrl->txq.pack_mode,
		  efa_queue_packs(&ctrl->base) ? ctrl->base.port->args.pack : EFA_PACK_NEVER);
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

/*
 * TSO takes many copy buffers at once, and a queue that goes quiet keeps them. So that it cannot
 * starve the port's other queues, it has its own in place of the bulk pool.
 */
static int
efa_txq_init_tso_pool(struct efa_txq_ctrl *ctrl)
{
	const struct efa_port *port = ctrl->base.port;
	char kind[sizeof("tso65535")];

	if (ctrl->tso_pool != NULL || (efa_txq_offloads(ctrl) & RTE_ETH_TX_OFFLOAD_TCP_TSO) == 0)
		return 0;
	snprintf(kind, sizeof(kind), "tso%u", ctrl->base.id);
	ctrl->tso_pool = efa_txq_create_copy_pool(port, kind, BULK_COPY_BUFFERS, ctrl->socket);
	if (ctrl->tso_pool == NULL) {
		EFA_LOG(ERR, port->name,
			"no memory for the TSO buffers of Tx queue %u; give DPDK more on socket %d",
			ctrl->base.id, ctrl->socket);
		return -ENOMEM;
	}
	ctrl->txq.copy_pools.bulk = ctrl->tso_pool;
	return 0;
}

static void
efa_txq_prepare(struct efa_txq_ctrl *ctrl)
{
	const struct efa_queue *queue = &ctrl->base;
	const uint64_t offloads = efa_txq_offloads(ctrl);
	struct efa_txq *txq = &ctrl->txq;

	for (uint16_t id = 0; id < txq->depth; id++)
		txq->ids[id] = id;
	txq->checked = 0;
	txq->starved = false;
	txq->nb_cleaned_ahead = 0;
	txq->avx2 = efa_may_use_avx2();
	txq->offloads = efa_txq_requests(offloads);
	txq->fast_free = (offloads & RTE_ETH_TX_OFFLOAD_MBUF_FAST_FREE) != 0;
	txq->counter = efa_queue_counter(queue, RTE_PMD_EFA_COUNT_SEND);
	txq->software_counter = efa_counter_if_software(txq->counter);
	ctrl->counter_at_start = efa_counter_device_total(&queue->own->base);
}

int
efa_txq_start(struct efa_txq_ctrl *ctrl)
{
	struct efa_port *port = ctrl->base.port;
	struct efa_qp_conf conf;
	int ret = efa_txq_init_tso_pool(ctrl);

	if (ret != 0)
		return ret;
	efa_device_lock(port);
	conf = efa_queue_qp_conf(&ctrl->base);
	conf.send_depth = rte_align32pow2(ctrl->txq.depth);
	ret = efa_queue_create_qp(&ctrl->base, &conf);
	if (ret == 0) {
		efa_txq_prepare(ctrl);
		efa_port_lock(port);
		efa_txq_publish_pack_mode(ctrl);
		efa_txq_set_state(ctrl, EFA_QUEUE_STARTED);
		efa_port_unlock(port);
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
	       (int32_t)(counted - ctrl->txq.qp.cq.consumed) >= 0;
}

/* The mbuf itself is not read, as its pool may have gone with its process. */
static bool
efa_txq_owns_buffer(const struct efa_txq *txq, const struct rte_mbuf *mbuf)
{
	const struct rte_mempool *const pools[] = {txq->copy_pools.bulk, txq->copy_pools.reserve};
	const struct rte_mempool_memhdr *chunk;

	for (size_t i = 0; i < RTE_DIM(pools); i++)
		STAILQ_FOREACH(chunk, &pools[i]->mem_list, next)
			if ((uintptr_t)mbuf - (uintptr_t)chunk->addr < chunk->len)
				return true;
	return false;
}

/*
 * A process has died in a burst, so any of the application's mbufs here may have been freed
 * already. Forget them. A copy buffer is never freed while its request id is in use.
 */
static void
efa_txq_forget_sends(struct efa_txq_ctrl *ctrl)
{
	struct efa_port *port = ctrl->base.port;
	struct efa_txq *txq = &ctrl->txq;

	efa_device_lock(port);
	efa_qp_destroy(&txq->qp);
	efa_device_unlock(port);
	efa_tx_forget_freed(txq);
	for (uint16_t id = 0; id < txq->depth; id++)
		if (efa_txq_owns_buffer(txq, txq->mbufs[id]))
			rte_pktmbuf_free(txq->mbufs[id]);
	memset(txq->mbufs, 0, sizeof(txq->mbufs));
	memset(txq->contents, 0, sizeof(txq->contents));
	for (uint16_t id = 0; id < txq->depth; id++)
		txq->ids[id] = id;
	EFA_STORE(&txq->nb_used, 0);
	txq->active_peers = NULL;
	txq->loss.nb_messages = 0;
	efa_port_lock(port);
	efa_peer_txs_reset(port, ctrl->base.id);
	efa_port_unlock(port);
	ctrl->base.is_torn = false;
}

void
efa_txq_stop(struct efa_txq_ctrl *ctrl, uint64_t deadline_ms)
{
	struct efa_port *port;
	struct efa_txq *txq;

	if (!efa_queue_is_started(ctrl))
		return;
	port = ctrl->base.port;
	txq = &ctrl->txq;
	if (ctrl->base.is_torn) {
		efa_txq_forget_sends(ctrl);
		deadline_ms = 0;
	}
	/* Neither of the port's locks is held while mbufs are freed, since an external buffer's
	 * callback is the application's. */
	for (;; rte_delay_us_sleep(100)) {
		efa_tx_free_bufs(txq, UINT32_MAX);
		if ((txq->nb_used == 0 && efa_txq_counter_has_caught_up(ctrl)) ||
		    efa_now_ms() >= deadline_ms)
			break;
	}
	efa_device_lock(port);
	efa_qp_halt(&txq->qp);
	efa_device_unlock(port);
	efa_tx_free_bufs(txq, UINT32_MAX);
	efa_tx_free_unfinished(txq);

	efa_device_lock(port);
	efa_port_lock(port);
	efa_losses_collect_failures(ctrl);
	efa_losses_collect_drops(ctrl);
	efa_routes_withdraw(ctrl);
	efa_txq_set_state(ctrl, EFA_QUEUE_STOPPED);
	efa_port_unlock(port);
	efa_qp_destroy(&txq->qp);
	efa_tx_packs_close(txq, port->adapter);
	txq->software_counter = NULL;
	efa_device_unlock(port);
}

void
efa_txqs_destroy_keys(struct efa_port *port)
{
	uint32_t generation = EFA_LOAD_ACQUIRE(&port->adapter->mrs.generation);
	const struct efa_txq_ctrl *ctrl;

	EFA_FOREACH_STARTED(ctrl, port->tx) {
		uint32_t released = EFA_LOAD_ACQUIRE(&ctrl->txq.keys_released);

		if (EFA_LOAD(&ctrl->txq.nb_used) != 0 && (int32_t)(released - generation) < 0)
			generation = released;
	}
	efa_mr_cache_destroy_retired(&port->adapter->mrs, generation);
}
