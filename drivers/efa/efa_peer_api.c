/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The public calls about a port and its peers. */

#include <rte_errno.h>
#include <rte_mbuf_dyn.h>
#include <rte_string_fns.h>

#include "efa_control.h"
#include "efa_rx.h"
#include "efa_tx.h"

static uint32_t
capabilities(const struct efa_port *port)
{
	const struct efa_hw_attr *attr = &port->hw.attr;

	return (port->direct ? RTE_PMD_EFA_CAP_DIRECT : 0) |
	       (attr->cntr_max != 0 ? RTE_PMD_EFA_CAP_HW_COUNTERS : 0) |
	       (attr->rdma_read ? RTE_PMD_EFA_CAP_RDMA_READ : 0) |
	       (attr->rdma_write ? RTE_PMD_EFA_CAP_RDMA_WRITE : 0) |
	       (efa_has_rx_interrupts(port) ? RTE_PMD_EFA_CAP_RX_INTR : 0) |
	       (attr->rnr_retry ? RTE_PMD_EFA_CAP_RNR_RETRY : 0);
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_info_get)
int
rte_pmd_efa_info_get(uint16_t port_id, struct rte_pmd_efa_info *info)
{
	const struct efa_hw_attr *attr;
	struct efa_port *port;
	int ret = efa_port_get_readonly(port_id, &port);

	if (ret != 0)
		return ret;
	if (info == NULL)
		return -EINVAL;
	attr = &port->hw.attr;
	*info = (struct rte_pmd_efa_info){
		.caps = capabilities(port),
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
	efa_addr_format(&port->peers.self, info->address);
	efa_port_unlock(port);
	return 0;
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_rx_queue_address)
int
rte_pmd_efa_rx_queue_address(uint16_t port_id, uint16_t queue_id,
			     char address[RTE_PMD_EFA_ADDR_SIZE])
{
	struct efa_port *port;
	struct efa_addr addr;
	int ret = efa_port_get_readonly(port_id, &port);

	if (ret != 0)
		return ret;
	if (address == NULL || queue_id >= efa_dev_of(port)->data->nb_rx_queues)
		return -EINVAL;
	efa_port_lock(port);
	addr = port->peers.self;
	addr.qpn = port->peers.local.rx[queue_id].qpn;
	addr.qkey = port->peers.local.rx[queue_id].qkey;
	efa_port_unlock(port);
	if (addr.qkey == 0)
		return -ENOTCONN;
	efa_addr_format(&addr, address);
	return 0;
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_listen)
int
rte_pmd_efa_listen(uint16_t port_id, const char *text)
{
	struct efa_endpoint endpoint;
	struct efa_port *port;
	const char *fault;
	int ret = efa_port_get(port_id, &port);

	if (ret != 0)
		return ret;
	if (text == NULL)
		return -EINVAL;
	fault = efa_endpoint_parse(text, &endpoint);
	if (fault != NULL) {
		EFA_LOG(ERR, port->name, "cannot listen on \"%s\": %s", text, fault);
		return -EINVAL;
	}
	return efa_rendezvous_listen(port->peers.rendezvous, &endpoint);
}

/* Apply a change to each peer that the text names. -ENOENT only if it knows none of them. */
static int
change_named(uint16_t port_id, const char *text,
	     int (*change)(struct efa_peers *, const struct efa_peer_name *))
{
	struct efa_peer_names list = {0};
	size_t nb_unknown = 0;
	struct efa_port *port;
	int ret = efa_port_get(port_id, &port);

	if (ret == 0)
		ret = text != NULL ? efa_peer_names_parse(port->name, text, &list) : -EINVAL;
	if (ret != 0)
		return ret;
	efa_port_lock(port);
	for (size_t i = 0; i < list.count && ret == 0; i++) {
		ret = change(&port->peers, &list.names[i]);
		if (ret == -ENOENT && ++nb_unknown < list.count)
			ret = 0;
	}
	efa_control_synchronise(port);
	efa_port_unlock(port);
	efa_control_wake(port);
	efa_peer_names_free(&list);
	return ret;
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_peer_add)
int
rte_pmd_efa_peer_add(uint16_t port_id, const char *peer)
{
	return change_named(port_id, peer, efa_peers_add);
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_peer_remove)
int
rte_pmd_efa_peer_remove(uint16_t port_id, const char *peer)
{
	return change_named(port_id, peer, efa_peers_remove);
}

uint64_t
efa_peer_rx_frames(const struct efa_port *port, const struct efa_peer *peer)
{
	uint64_t frames = peer->totals.rx_frames;

	for (unsigned int id = 0; id < EFA_MAX_RX_QUEUES; id++)
		if (port->rx[id].queue != NULL)
			frames += EFA_LOAD(&port->rx[id].queue->order.peer_frames[peer->id]);
	return frames;
}

static struct efa_peer_totals
tx_totals(const struct efa_port *port, const struct efa_peer *peer)
{
	struct efa_peer_totals totals = peer->totals;
	const struct efa_tx_stream *stream;

	for (unsigned int id = 0; id < EFA_MAX_TX_QUEUES; id++) {
		if (port->tx[id].queue == NULL)
			continue;
		LIST_FOREACH(stream, &port->tx[id].queue->streams, link)
			if (stream->peer_key == peer->key)
				efa_tx_stream_add_totals(stream, &totals);
	}
	return totals;
}

static enum rte_pmd_efa_peer_state
public_state(const struct efa_peer *peer)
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
	struct efa_peer_totals totals = tx_totals(port, peer);

	*info = (struct rte_pmd_efa_peer_info){
		.mac = peer->state.macs[0],
		.id = peer->id,
		.state = public_state(peer),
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

RTE_EXPORT_SYMBOL(rte_pmd_efa_peer_list)
int
rte_pmd_efa_peer_list(uint16_t port_id, struct rte_pmd_efa_peer_info *peers, unsigned int size)
{
	unsigned int count = 0;
	struct efa_port *port;
	int ret = efa_port_get(port_id, &port);

	if (ret != 0)
		return ret;
	if (peers == NULL && size != 0)
		return -EINVAL;
	efa_port_lock(port);
	EFA_FOREACH_PEER(peer, &port->peers) {
		if (count < size)
			efa_peer_describe(port, peer, &peers[count]);
		count++;
	}
	efa_port_unlock(port);
	return (int)count;
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_peer_callback_set)
int
rte_pmd_efa_peer_callback_set(uint16_t port_id, rte_pmd_efa_peer_cb_t callback, void *arg)
{
	struct efa_port *port;
	int ret = efa_port_get(port_id, &port);

	if (ret != 0)
		return ret;
	efa_port_lock(port);
	port->events.peer_callback = callback;
	port->events.peer_callback_arg = arg;
	efa_port_unlock(port);
	return 0;
}

RTE_EXPORT_SYMBOL(rte_pmd_efa_rx_peer_id_enable)
int
rte_pmd_efa_rx_peer_id_enable(uint16_t port_id)
{
	static const struct rte_mbuf_dynfield field = {
		.name = "rte_pmd_efa_dynfield_peer_id",
		.size = sizeof(uint16_t),
		.align = sizeof(uint16_t),
	};
	struct efa_port *port;
	int ret = efa_port_get(port_id, &port);

	if (ret != 0)
		return ret;
	if (port->peer_id_offset >= 0)
		return port->peer_id_offset;
	if (port->started)
		return -EBUSY;
	ret = rte_mbuf_dynfield_register(&field);
	if (ret < 0) {
		EFA_LOG(ERR, port->name, "the mbuf has no room for a peer id: %s",
			rte_strerror(rte_errno));
		return -rte_errno;
	}
	port->peer_id_offset = ret;
	return ret;
}
