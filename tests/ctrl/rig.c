/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#include <stdlib.h>

#include <ethdev_driver.h>
#include <rte_malloc.h>

#include "ctrl/efa_counter_ctrl.h"
#include "ctrl/efa_gate_ctrl.h"
#include "efa_burst.h"
#include "rig.h"

#define MAX_QPS 256
#define NO_TIMEOUT_MS 3600000

/* By queue pair number. */
static struct rig_qp {
	struct efa_qp *qp; /* NULL if the number is free */
	struct efa_cqe *cq_ring;
	uint32_t cq_size;
	uint32_t cq_produced;
	uint32_t sq_doorbell;
	uint32_t rq_doorbell;
	uint16_t sq_taken;
	uint16_t rq_taken;
	uint16_t recv_sge;
} qps[MAX_QPS];

static uint64_t now_us = US_PER_S;
static int pool_ops_index;

static void *
allocate(size_t size)
{
	void *memory;

	RTE_VERIFY(posix_memalign(&memory, RTE_CACHE_LINE_SIZE, size) == 0);
	return memset(memory, 0, size);
}

/* The clock. */

uint64_t
rig_now_us(void)
{
	return EFA_LOAD(&now_us);
}

void
rig_pass_time(uint64_t us)
{
	EFA_STORE(&now_us, rig_now_us() + us);
}

uint64_t
rig_cycles(void)
{
	return rig_now_us();
}

int
rig_clock_gettime(struct timespec *now)
{
	const uint64_t us = rig_now_us();

	now->tv_sec = (time_t)(us / US_PER_S);
	now->tv_nsec = (long)(us % US_PER_S * (NS_PER_S / US_PER_S));
	return 0;
}

/* Pools. Their counts are relaxed, so that they order no threads for TSan. */

static uint32_t
pool_count_out(const struct rte_mempool *mempool, uint32_t count)
{
	struct rig_pool *pool = mempool->pool_data;

	return rte_atomic_fetch_add_explicit(EFA_ATOMIC(&pool->nb_out), count,
					     rte_memory_order_relaxed);
}

static unsigned int
pool_available(const struct rte_mempool *mempool)
{
	const uint32_t nb_out = pool_count_out(mempool, 0);

	return RTE_MAX(mempool->size, nb_out) - nb_out;
}

static int
pool_get(struct rte_mempool *mempool, void **objects, unsigned int count)
{
	if (count > pool_available(mempool))
		return -ENOBUFS;
	pool_count_out(mempool, count);
	for (unsigned int i = 0; i < count; i++) {
		struct rte_mbuf *mbuf = allocate(sizeof(*mbuf));

		mbuf->buf_len = rte_pktmbuf_data_room_size(mempool);
		mbuf->buf_addr = malloc(mbuf->buf_len);
		RTE_VERIFY(mbuf->buf_addr != NULL);
		rte_mbuf_iova_set(mbuf, (uintptr_t)mbuf->buf_addr);
		mbuf->pool = mempool;
		mbuf->nb_segs = 1;
		rte_mbuf_refcnt_set(mbuf, 1);
		objects[i] = mbuf;
	}
	return 0;
}

static int
pool_put(struct rte_mempool *mempool, void *const *objects, unsigned int count)
{
	RTE_VERIFY(pool_count_out(mempool, -count) >= count);
	for (unsigned int i = 0; i < count; i++) {
		struct rte_mbuf *mbuf = objects[i];

		RTE_VERIFY(mbuf->next == NULL && mbuf->nb_segs == 1);
		free(mbuf->buf_addr);
		free(mbuf);
	}
	return 0;
}

static int
pool_alloc(struct rte_mempool *mempool __rte_unused)
{
	return 0;
}

RTE_INIT(register_pool_ops)
{
	static const struct rte_mempool_ops ops = {.name = "rig",
						   .alloc = pool_alloc,
						   .enqueue = pool_put,
						   .dequeue = pool_get,
						   .get_count = pool_available};

	pool_ops_index = rte_mempool_register_ops(&ops);
}

void
rig_pool_init(struct rig_pool *pool, uint32_t size, uint16_t buffer_size)
{
	*pool = (struct rig_pool){
		.mempool = {.pool_data = pool, .size = size, .ops_index = pool_ops_index},
		.private.mbuf_data_room_size = RTE_PKTMBUF_HEADROOM + buffer_size,
	};
}

/* What the linker puts in place of the calls that need a device or EAL. */

#define STAND_IN(function) __typeof__(function) rig_##function __asm__("__wrap_" #function)

STAND_IN(efa_counter_close);
STAND_IN(efa_counter_open);
STAND_IN(efa_mr_cache_add_pool);
STAND_IN(efa_mr_cache_is_retired);
STAND_IN(efa_mr_cache_resolve);
STAND_IN(efa_pinned_alloc);
STAND_IN(efa_pinned_free);
STAND_IN(efa_pinned_is_affordable);
STAND_IN(efa_qp_create);
STAND_IN(efa_qp_destroy);
STAND_IN(efa_qp_halt);
STAND_IN(rte_free);
STAND_IN(rte_zmalloc_socket);

int
rig_efa_counter_open(struct efa_port *port __rte_unused,
		     enum rte_pmd_efa_counter_kind kind __rte_unused,
		     struct efa_counter_ctrl *counter __rte_unused)
{
	return 0;
}

void
rig_efa_counter_close(struct efa_counter_ctrl *counter __rte_unused)
{
}

int
rig_efa_mr_cache_add_pool(struct efa_mr_cache *cache __rte_unused,
			  struct rte_mempool *pool __rte_unused, struct efa_mr_range *only)
{
	*only = (struct efa_mr_range){.end = UINTPTR_MAX};
	return 0;
}

bool
rig_efa_mr_cache_is_retired(const struct efa_mr_cache *cache __rte_unused,
			    uintptr_t addr __rte_unused)
{
	return false;
}

int
rig_efa_mr_cache_resolve(struct efa_mr_cache *cache, struct rte_mbuf *mbuf,
			 uintptr_t addr __rte_unused, size_t length __rte_unused,
			 struct efa_mr_range *range)
{
	return rig_efa_mr_cache_add_pool(cache, mbuf->pool, range);
}

int
rig_efa_pinned_alloc(struct efa_pinned *pinned, const struct efa_adapter *hw __rte_unused,
		     size_t size, uint32_t access __rte_unused)
{
	*pinned = (struct efa_pinned){.base = malloc(size), .size = size};
	return pinned->base != NULL ? 0 : -ENOMEM;
}

void
rig_efa_pinned_free(struct efa_pinned *pinned, const struct efa_adapter *hw __rte_unused)
{
	free(pinned->base);
	*pinned = (struct efa_pinned){0};
}

bool
rig_efa_pinned_is_affordable(size_t size __rte_unused)
{
	return true;
}

int
rig_efa_qp_create(struct efa_qp *qp, struct efa_adapter *hw, const struct efa_qp_conf *conf)
{
	static uint32_t last_qkey;
	const uint32_t nb_descs = conf->recv_depth * conf->recv_sge;
	const uint32_t cq_size = conf->recv_depth + conf->send_depth;
	struct rig_qp *device = qps;

	while (device->qp != NULL)
		RTE_VERIFY(++device != qps + MAX_QPS);
	*device = (struct rig_qp){.qp = qp,
				  .cq_ring = allocate(cq_size * sizeof(struct efa_cqe)),
				  .cq_size = cq_size,
				  .recv_sge = conf->recv_sge};
	*qp = (struct efa_qp){
		.cq = {.next = device->cq_ring,
		       .phase = EFA_CQE_PHASE,
		       .ring = device->cq_ring,
		       .end = device->cq_ring + cq_size},
		.rq = {.ring = allocate(nb_descs * sizeof(struct efa_rx_desc)),
		       .doorbell = &device->rq_doorbell,
		       .mask = nb_descs - 1},
		.sq = {.ring = allocate(conf->send_depth * sizeof(struct efa_wqe)),
		       .doorbell = &device->sq_doorbell,
		       .mask = conf->send_depth - 1,
		       .max_batch = 16},
		.hw = hw,
		.verbs = (void *)device,
		.qkey = ++last_qkey,
		.qpn = (uint16_t)(device - qps),
	};
	return 0;
}

void
rig_efa_qp_halt(struct efa_qp *qp)
{
	qp->verbs = NULL;
}

void
rig_efa_qp_destroy(struct efa_qp *qp)
{
	if (qps[qp->qpn].qp != qp)
		return;
	free(qps[qp->qpn].cq_ring);
	free(qp->rq.ring);
	free(qp->sq.ring);
	qps[qp->qpn].qp = NULL;
	efa_qp_init(qp);
}

void *
rig_rte_zmalloc_socket(const char *type __rte_unused, size_t size, unsigned int align __rte_unused,
		       int socket __rte_unused)
{
	return allocate(size);
}

void
rig_rte_free(void *memory)
{
	free(memory);
}

/* Ports. */

static struct efa_port_state
make_state(uint16_t id, const struct efa_port *like)
{
	return (struct efa_port_state){
		.timeout_ms = NO_TIMEOUT_MS,
		.max_frame = like->mtu + RTE_ETHER_HDR_LEN,
		.max_message = efa_max_message(like),
		.nb_macs = 1,
		.nb_rx_queues = 1,
		.nb_tx_queues = EFA_MAX_TX_QUEUES,
		.macs = {{{2, 0, 0, 0, 0, (uint8_t)id}}},
	};
}

struct rig_port *
rig_open(uint16_t id, const struct rig_conf *conf)
{
	struct rig_port *rig = allocate(sizeof(*rig));
	struct rte_eth_dev *dev = &rte_eth_devices[id];
	struct efa_port *port = &rig->port;

	rig->shared.attr = (struct efa_adapter_attr){.max_msg_size = conf->max_message,
						     .max_sq_depth = EFA_MAX_SEND_DESC,
						     .max_rq_descs = EFA_MAX_RX_DESC,
						     .max_cq_depth = EFA_MAX_RX_DESC,
						     .max_send_sge = EFA_WQE_MAX_SGE,
						     .max_recv_sge = conf->lacks_overflow ? 1 : 2};
	rig->shared.direct = conf->is_direct;
	rig->shared.filter.promiscuous = true;
	rig->adapter.attr = rig->shared.attr;
	rig->data.dev_private = &rig->shared;
	rig->data.rx_queues = (void **)&rig->rxq;
	rig->data.tx_queues = (void **)rig->txqs;
	rig_pool_init(&rig->pool, conf->nb_rxd + conf->nb_spare, conf->buffer_size);

	port->shared = &rig->shared;
	port->adapter = &rig->adapter;
	port->id = id;
	port->mtu = conf->mtu;
	port->gap_flag = RIG_GAP_FLAG;
	port->peer_id_offset = -1;
	port->args.order = !conf->is_unordered;
	port->args.pack = conf->pack;
	port->args.stall_timeout_ms =
		conf->stall_timeout_ms != 0 ? conf->stall_timeout_ms : NO_TIMEOUT_MS;
	port->peers.stats = &rig->shared.control_stats;
	port->peers.local = make_state(id, port);
	pthread_mutex_init(&port->lock, NULL);
	pthread_mutex_init(&port->device_lock, NULL);
	dev->data = &rig->data;
	dev->process_private = port;
	efa_burst_attach(dev);
	efa_burst_set_functions(dev);

	RTE_VERIFY(efa_rxq_setup(port, 0, conf->nb_rxd, 0, &(struct rte_eth_rxconf){0},
				 &rig->pool.mempool) == 0);
	for (uint16_t tx = 0; tx < conf->nb_txq; tx++)
		RTE_VERIFY(efa_txq_setup(port, tx, conf->nb_txd, 0, &(struct rte_eth_txconf){0}) ==
			   0);
	return rig;
}

void
rig_close(struct rig_port *rig)
{
	struct efa_port *port = &rig->port;
	struct rte_eth_dev *dev = efa_dev_of(port);

	efa_rxq_release(dev, 0);
	for (uint16_t tx = 0; tx < EFA_MAX_TX_QUEUES; tx++)
		efa_txq_release(dev, tx);
	efa_routes_put(port->routes);
	for (uint32_t id = 0; id < port->peers.id_limit; id++) {
		struct efa_peer *peer = port->peers.table[id];

		if (peer == NULL)
			continue;
		efa_peer_tx_forget(peer);
		free(peer->session);
		free(peer);
	}
	efa_peer_txs_collect(port);
	efa_burst_detach(dev);
	RTE_VERIFY(rig->pool.nb_out == 0 && rig->ah.refs == 0);
	dev->data = NULL;
	dev->process_private = NULL;
	free(rig);
}

struct efa_peer *
rig_add_peer(struct rig_port *rig, uint16_t id)
{
	struct efa_peers *peers = &rig->port.peers;
	struct efa_peer *peer = allocate(sizeof(*peer));

	peer->id = id;
	peer->phase = EFA_PEER_UP;
	peer->state = make_state(id, &rig->port);
	peer->ah = &rig->ah;
	peer->session = allocate(sizeof(*peer->session));
	peer->session->ours.peer_id = id;
	peers->table[id] = peer;
	peers->id_limit = RTE_MAX(peers->id_limit, (uint16_t)(id + 1));
	return peer;
}

void
rig_start_rx(struct rig_port *rig)
{
	RTE_VERIFY(efa_rxq_start(rig->port.rx[0]) == 0);
	efa_gate_open(rig->rxq->gate, rig->rxq);
}

void
rig_start_tx(struct rig_port *rig, uint16_t tx)
{
	RTE_VERIFY(efa_txq_start(rig->port.tx[tx]) == 0);
	efa_port_lock(&rig->port);
	RTE_VERIFY(efa_routes_publish(&rig->port) == 0);
	efa_port_unlock(&rig->port);
	efa_gate_open(rig->txqs[tx]->gate, rig->txqs[tx]);
}

uint16_t
rig_rx_burst(struct rig_port *rig, struct rte_mbuf **pkts, uint16_t count)
{
	return efa_dev_of(&rig->port)->rx_pkt_burst(rig->rxq, pkts, count);
}

uint16_t
rig_tx_burst(struct rig_port *rig, uint16_t tx, struct rte_mbuf **pkts, uint16_t count)
{
	return efa_dev_of(&rig->port)->tx_pkt_burst(rig->txqs[tx], pkts, count);
}

/* The device. */

static void
write_completion(struct rig_qp *device, struct efa_cqe cqe)
{
	RTE_VERIFY(device->cq_produced - device->qp->cq.consumed < device->cq_size);
	if (device->cq_produced / device->cq_size % 2 == 0)
		cqe.ctrl |= EFA_CQE_PHASE;
	device->cq_ring[device->cq_produced++ % device->cq_size] = cqe;
}

bool
rig_fetch(const struct efa_qp *qp, struct rig_send *send)
{
	struct rig_qp *device = &qps[qp->qpn];

	if (!efa_qp_is_live(qp) || device->sq_taken == device->sq_doorbell)
		return false;
	RTE_VERIFY((uint16_t)(device->sq_doorbell - device->sq_taken) <= qp->sq.mask + 1);
	send->wqe = qp->sq.ring[device->sq_taken++ & qp->sq.mask];
	send->from = (struct efa_queue_addr){qp->qkey, qp->qpn};
	send->to = (struct efa_queue_addr){(uint32_t)send->wqe.qkey,
					   (uint16_t)(send->wqe.ctrl >> EFA_WQE_QPN_SHIFT)};
	send->imm = (uint32_t)send->wqe.imm_ah;
	return true;
}

bool
rig_is_live(struct efa_queue_addr addr)
{
	const struct efa_qp *qp = qps[addr.qpn].qp;

	return qp != NULL && qp->qkey == addr.qkey;
}

uint32_t
rig_read(const struct rig_send *send, uint8_t bytes[EFA_MAX_MESSAGE])
{
	const uint32_t count = (uint32_t)(send->wqe.ctrl >> EFA_WQE_NB_SGE_SHIFT);
	uint32_t length = 0;

	if ((send->wqe.ctrl & EFA_WQE_INLINE) != 0) {
		memcpy(bytes, send->wqe.sge, count);
		return count;
	}
	for (const struct efa_sge *sge = send->wqe.sge; sge != send->wqe.sge + count; sge++) {
		const uint32_t size = (uint32_t)sge->length_key;

		RTE_VERIFY(length + size <= EFA_MAX_MESSAGE);
		memcpy(bytes + length, (const void *)(uintptr_t)sge->addr, size);
		length += size;
	}
	return length;
}

void
rig_complete(const struct rig_send *send, enum efa_status status)
{
	write_completion(&qps[send->from.qpn],
			 (struct efa_cqe){.ctrl = (uint16_t)send->wqe.ctrl | EFA_CQE_SEND_QUEUE |
						  (uint32_t)status << EFA_CQE_STATUS_SHIFT});
}

uint32_t
rig_posted(const struct efa_qp *qp)
{
	const struct rig_qp *device = &qps[qp->qpn];

	return (uint16_t)(device->rq_doorbell - device->rq_taken) / device->recv_sge;
}

enum efa_status
rig_land(struct efa_queue_addr to, uint32_t imm, const uint8_t *bytes, uint32_t length)
{
	struct rig_qp *device = &qps[to.qpn];
	struct efa_cqe cqe = {.ctrl = EFA_CQE_RECV_QUEUE | EFA_CQE_HAS_IMM,
			      .length = (uint16_t)length,
			      .imm = imm};

	if (!rig_is_live(to))
		return EFA_STATUS_REMOTE_BAD_QPN;
	if (rig_posted(device->qp) == 0)
		return EFA_STATUS_REMOTE_NOT_READY;
	for (unsigned int i = 0; i < device->recv_sge; i++) {
		const struct efa_rq *rq = &device->qp->rq;
		const struct efa_rx_desc *desc = &rq->ring[device->rq_taken++ & rq->mask];
		const uint32_t part = RTE_MIN(length, (uint32_t)(uint16_t)(desc->control >> 16));

		if (i == 0)
			cqe.ctrl |= (uint16_t)desc->control;
		memcpy((void *)(uintptr_t)desc->addr, bytes, part);
		bytes += part;
		length -= part;
	}
	RTE_VERIFY(length == 0);
	write_completion(device, cqe);
	return EFA_STATUS_OK;
}

/* The ledger. */

uint32_t
rig_held(const struct efa_rxq *rxq)
{
	uint32_t count = 0;

	for (uint32_t bucket = 0; bucket < EFA_RX_HELD_BUCKETS; bucket++)
		for (uint16_t id = rxq->held[bucket]; id != EFA_RX_NO_REQUEST;
		     id = rxq->messages[id].next)
			count++;
	return count;
}

const char *
rig_audit(const struct rig_port *rig)
{
	const struct efa_rxq_ctrl *ctrl = rig->port.rx[0];
	const struct efa_rx_stream *const lists[] = {LIST_FIRST(&ctrl->live_streams),
						     LIST_FIRST(&ctrl->retired_streams)};
	const struct efa_rxq *rxq = rig->rxq;
	uint32_t booked = 0;

	for (size_t i = 0; i < RTE_DIM(lists); i++) {
		for (const struct efa_rx_stream *stream = lists[i]; stream != NULL;
		     stream = LIST_NEXT(stream, link)) {
			if (stream->has_ended)
				continue;
			if ((int32_t)(stream->limit - stream->taken - 1) > stream->booked)
				return "a stream has credit that is not booked";
			booked += stream->booked;
		}
	}
	if (booked != rxq->ledger.booked)
		return "the ledger is not the sum of its streams";
	if (booked >= rxq->depth)
		return "the whole ring is booked";
	return NULL;
}
