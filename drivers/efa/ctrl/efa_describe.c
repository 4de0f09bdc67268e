/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Describing a port and its peers, for the public calls, events and telemetry. */

#include <rte_string_fns.h>

#include "efa_control.h"
#include "efa_peer_tx.h"
#include "efa_rxq.h"

static uint32_t
efa_describe_capabilities(const struct efa_port *port)
{
	const struct efa_adapter_attr *attr = &port->shared->attr;

	return (port->shared->direct ? RTE_PMD_EFA_CAP_DIRECT : 0) |
	       (attr->cntr_max != 0 ? RTE_PMD_EFA_CAP_HW_COUNTERS : 0) |
	       (attr->bad_cntrs ? RTE_PMD_EFA_CAP_BAD_COUNTERS : 0) |
	       (attr->rdma_read ? RTE_PMD_EFA_CAP_RDMA_READ : 0) |
	       (attr->rdma_write ? RTE_PMD_EFA_CAP_RDMA_WRITE : 0) |
	       (efa_has_rx_interrupts(port) ? RTE_PMD_EFA_CAP_RX_INTR : 0) |
	       (attr->rnr_retry ? RTE_PMD_EFA_CAP_RNR_RETRY : 0) |
	       (attr->max_inline_write != 0 ? RTE_PMD_EFA_CAP_INLINE_WRITE : 0) |
	       (attr->order_128 ? RTE_PMD_EFA_CAP_ORDER_128 : 0);
}

static int
efa_describe_address(const struct efa_port *port, const uint64_t *packed,
		     char text[EFA_ADDR_STRLEN])
{
	uint64_t word = EFA_LOAD(packed);
	struct efa_addr addr = {.qpn = (uint16_t)(word >> 32), .qkey = (uint32_t)word};

	if (addr.qkey == 0)
		return -ENOTCONN;
	memcpy(addr.gid, port->shared->attr.gid, sizeof(addr.gid));
	efa_addr_format(&addr, text);
	return 0;
}

void
efa_port_describe(struct efa_port *port, struct rte_pmd_efa_info *info)
{
	const struct efa_adapter_attr *attr = &port->shared->attr;

	*info = (struct rte_pmd_efa_info){
		.caps = efa_describe_capabilities(port),
		.pci_id = attr->pci_id,
		.max_frame_size = attr->max_msg_size,
		.max_peers = EFA_MAX_PEERS,
		.max_hw_counters = attr->max_cntrs,
		.nb_allowed = EFA_LOAD(&port->shared->nb_allowed),
	};
	if (efa_has_rdma(port)) {
		info->max_rdma_queues = EFA_MAX_RDMA_QUEUES;
		info->max_rdma_desc = efa_max_send_desc(port);
		info->max_rdma_size = attr->max_rdma_size;
		info->max_region_size = attr->max_mr_size;
	}
	rte_strlcpy(info->ibdev, attr->ibdev, sizeof(info->ibdev));
	rte_strlcpy(info->port_name, port->shared->port_name, sizeof(info->port_name));
	efa_describe_address(port, &port->shared->self, info->address);
}

int
efa_rxq_describe_address(struct efa_port *port, uint16_t id, char address[EFA_ADDR_STRLEN])
{
	return efa_describe_address(port, &port->shared->rx_addrs[id], address);
}

uint64_t
efa_peer_rx_frames(const struct efa_port *port, const struct efa_peer *peer)
{
	uint64_t frames = peer->totals.rx_frames;

	for (unsigned int id = 0; id < EFA_MAX_RX_QUEUES; id++)
		if (port->rx[id] != NULL)
			frames += EFA_LOAD(&port->rx[id]->rxq.peer_frames[peer->id]);
	return frames;
}

struct efa_peer_totals
efa_peer_totals(const struct efa_port *port, const struct efa_peer *peer)
{
	struct efa_peer_totals totals = peer->totals;

	totals.rx_frames = efa_peer_rx_frames(port, peer);
	port->rdma_ops->add_peer_totals(port, peer->id, &totals);
	return totals;
}

static enum rte_pmd_efa_peer_state
efa_public_state(const struct efa_peer *peer)
{
	if (peer->phase == EFA_PEER_UP)
		return peer->health == EFA_PEER_STALLED ? RTE_PMD_EFA_PEER_STALLED :
							  RTE_PMD_EFA_PEER_UP;
	if (peer->phase == EFA_PEER_ADMITTED ||
	    (peer->phase == EFA_PEER_CALLING && peer->admission == 0))
		return RTE_PMD_EFA_PEER_JOINING;
	return RTE_PMD_EFA_PEER_DOWN;
}

void
efa_peer_describe(const struct efa_port *port, const struct efa_peer *peer,
		  struct rte_pmd_efa_peer_info *info)
{
	*info = (struct rte_pmd_efa_peer_info){
		.mac = peer->state.macs[0],
		.id = peer->id,
		.state = efa_public_state(peer),
		.flags = (peer->raw ? RTE_PMD_EFA_PEER_F_RAW : 0) |
			 (efa_peer_drops(port, peer) ? RTE_PMD_EFA_PEER_F_DROP : 0),
		.max_frame_size = peer->state.max_frame,
		.nb_rx_queues = peer->state.nb_rx_queues,
		.nb_tx_queues = peer->state.nb_tx_queues,
		.rx_frames = efa_peer_rx_frames(port, peer),
		.start_time = peer->state.start_time,
		.version = peer->state.version,
	};
	for (unsigned int id = 0; id < EFA_MAX_TX_QUEUES && peer->tx != NULL; id++) {
		const struct efa_tx_peer *tx_peer = peer->tx->queues[id];

		if (tx_peer == NULL)
			continue;
		info->tx_frames += EFA_LOAD(&tx_peer->frames);
		info->tx_dropped += EFA_LOAD(&tx_peer->dropped);
		info->tx_errors += EFA_LOAD(&tx_peer->errors);
	}
	efa_addr_format(&peer->addr, info->address);
	rte_strlcpy(info->port_name, peer->state.name, sizeof(info->port_name));
	for (unsigned int id = 0; id < peer->state.nb_rdma_queues; id++)
		if (peer->phase >= EFA_PEER_ADMITTED && peer->state.rdma[id].qkey != 0)
			info->rdma_queues |= UINT64_C(1) << id;
}

unsigned int
efa_peers_describe(struct efa_port *port, struct rte_pmd_efa_peer_info *peers, unsigned int size)
{
	unsigned int count = 0;

	efa_port_lock(port);
	EFA_FOREACH_PEER(peer, &port->peers) {
		if (count < size)
			efa_peer_describe(port, peer, &peers[count]);
		count++;
	}
	efa_port_unlock(port);
	return count;
}

static void
efa_peer_describe_load(const struct efa_port *port, const struct efa_peer *peer,
		       struct rte_pmd_efa_peer_stats *stats)
{
	for (unsigned int id = 0; id < EFA_MAX_TX_QUEUES; id++) {
		const struct efa_tx_peer *tx_peer = peer->tx != NULL ? peer->tx->queues[id] : NULL;
		const uint32_t held =
			tx_peer != NULL ? EFA_LOAD(&tx_peer->held[EFA_TX_DESCRIPTORS]) : 0;

		stats->tx_in_flight += held;
		if (efa_queue_is_started(port->tx[id]) && efa_peer_is_reachable(peer) &&
		    port->routes != NULL)
			stats->tx_share += efa_share(
				EFA_LOAD(&port->tx[id]->txq.nb_free[EFA_TX_DESCRIPTORS]) + held,
				port->routes->nb_up <= 1);
	}
}

int
efa_peer_describe_stats(struct efa_port *port, uint16_t id, struct rte_pmd_efa_peer_stats *stats)
{
	const struct efa_peer *peer;

	efa_port_lock(port);
	peer = id < EFA_MAX_PEERS ? port->peers.table[id] : NULL;
	if (peer != NULL) {
		struct efa_peer_totals totals = efa_peer_totals(port, peer);

		*stats = (struct rte_pmd_efa_peer_stats){
			.last_heard_ms = peer->last_heard_ms != 0 ?
						 efa_now_ms() - peer->last_heard_ms :
						 UINT64_MAX,
			.tx_blocked_us = efa_peer_blocked_us(peer),
			.rdma_ops = totals.rdma_ops,
			.rdma_errors = totals.rdma_errors,
		};
		rte_strlcpy(stats->name, peer->name, sizeof(stats->name));
		efa_peer_describe_load(port, peer, stats);
	}
	efa_port_unlock(port);
	return peer != NULL ? 0 : -ENOENT;
}
