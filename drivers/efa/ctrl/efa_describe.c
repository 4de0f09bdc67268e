/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Describing a port and its peers, for the public calls, events and telemetry. */

#include <rte_string_fns.h>

#include "efa_control.h"
#include "efa_rxq.h"
#include "efa_txq.h"

static uint32_t
efa_describe_capabilities(const struct efa_port *port)
{
	const struct efa_adapter_attr *attr = &port->shared->attr;

	return (port->shared->direct ? RTE_PMD_EFA_CAP_DIRECT : 0) |
	       (attr->cntr_max != 0 ? RTE_PMD_EFA_CAP_HW_COUNTERS : 0) |
	       (attr->rdma_read ? RTE_PMD_EFA_CAP_RDMA_READ : 0) |
	       (attr->rdma_write ? RTE_PMD_EFA_CAP_RDMA_WRITE : 0) |
	       (efa_has_rx_interrupts(port) ? RTE_PMD_EFA_CAP_RX_INTR : 0) |
	       (attr->rnr_retry ? RTE_PMD_EFA_CAP_RNR_RETRY : 0);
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
	};
	if (efa_has_rdma(port)) {
		info->max_rdma_queues = EFA_MAX_RDMA_QUEUES;
		info->max_rdma_desc = efa_max_send_desc(port);
		info->max_rdma_size = attr->max_rdma_size;
		info->max_region_size = attr->max_mr_size;
	}
	rte_strlcpy(info->ibdev, attr->ibdev, sizeof(info->ibdev));
	efa_port_lock(port);
	efa_addr_format(&port->shared->self, info->address);
	efa_port_unlock(port);
}

int
efa_rxq_describe_address(struct efa_port *port, uint16_t id, char address[EFA_ADDR_STRLEN])
{
	struct efa_addr addr;

	efa_port_lock(port);
	addr = port->shared->self;
	addr.qpn = port->shared->rx_addrs[id].qpn;
	addr.qkey = port->shared->rx_addrs[id].qkey;
	efa_port_unlock(port);
	if (addr.qkey == 0)
		return -ENOTCONN;
	efa_addr_format(&addr, address);
	return 0;
}

uint64_t
efa_peer_rx_frames(const struct efa_port *port, const struct efa_peer *peer)
{
	uint64_t frames = peer->totals.rx_frames;

	for (unsigned int id = 0; id < EFA_MAX_RX_QUEUES; id++)
		if (port->rx[id] != NULL)
			frames += EFA_LOAD(&port->rx[id]->rxq.order.peer_frames[peer->id]);
	return frames;
}

static struct efa_peer_totals
efa_tx_totals(const struct efa_port *port, const struct efa_peer *peer)
{
	struct efa_peer_totals totals = peer->totals;
	const struct efa_tx_stream *stream;

	for (unsigned int id = 0; id < EFA_MAX_TX_QUEUES; id++) {
		if (port->tx[id] == NULL)
			continue;
		LIST_FOREACH(stream, &port->tx[id]->streams, link)
			if (stream->peer_key == peer->key)
				efa_tx_stream_add_totals(stream, &totals);
	}
	return totals;
}

static enum rte_pmd_efa_peer_state
efa_public_state(const struct efa_peer *peer)
{
	if (peer->phase == EFA_PEER_UP)
		return peer->stalled ? RTE_PMD_EFA_PEER_STALLED : RTE_PMD_EFA_PEER_UP;
	if (peer->phase == EFA_PEER_ADMITTED ||
	    (peer->phase == EFA_PEER_CALLING && peer->admission == 0))
		return RTE_PMD_EFA_PEER_JOINING;
	return RTE_PMD_EFA_PEER_DOWN;
}

void
efa_peer_describe(const struct efa_port *port, const struct efa_peer *peer,
		  struct rte_pmd_efa_peer_info *info)
{
	struct efa_peer_totals totals = efa_tx_totals(port, peer);

	*info = (struct rte_pmd_efa_peer_info){
		.mac = peer->state.macs[0],
		.id = peer->id,
		.state = efa_public_state(peer),
		.flags = peer->raw ? RTE_PMD_EFA_PEER_F_RAW : 0,
		.max_frame_size = peer->state.max_frame,
		.nb_rx_queues = peer->state.nb_rx_queues,
		.nb_tx_queues = peer->state.nb_tx_queues,
		.rx_frames = efa_peer_rx_frames(port, peer),
		.tx_frames = totals.tx_frames,
		.tx_dropped = totals.tx_dropped,
		.tx_errors = totals.tx_errors,
	};
	efa_addr_format(&peer->addr, info->address);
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
