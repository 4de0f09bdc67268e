/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The ethdev ops for packet types and VLANs, and the offloads that the CPU does for the device. */

#include <rte_bitops.h>

#include "ctrl/efa_rxq.h"
#include "efa_ethdev.h"

#define RX_QUEUE_OFFLOADS                                                                          \
	(RTE_ETH_RX_OFFLOAD_CHECKSUM | RTE_ETH_RX_OFFLOAD_VLAN_STRIP | RTE_ETH_RX_OFFLOAD_TIMESTAMP)
#define TX_QUEUE_OFFLOADS                                                                          \
	(RTE_ETH_TX_OFFLOAD_IPV4_CKSUM | RTE_ETH_TX_OFFLOAD_TCP_CKSUM |                            \
	 RTE_ETH_TX_OFFLOAD_UDP_CKSUM | RTE_ETH_TX_OFFLOAD_TCP_TSO |                               \
	 RTE_ETH_TX_OFFLOAD_VLAN_INSERT)

void
efa_offloads_advertise(const struct efa_port *port, struct rte_eth_dev_info *info)
{
	info->rx_queue_offload_capa = RTE_ETH_RX_OFFLOAD_SCATTER | RTE_ETH_RX_OFFLOAD_RSS_HASH;
	info->tx_queue_offload_capa =
		RTE_ETH_TX_OFFLOAD_MULTI_SEGS | RTE_ETH_TX_OFFLOAD_MBUF_FAST_FREE;
	if (efa_has_sw_offloads(port)) {
		info->rx_queue_offload_capa |= RX_QUEUE_OFFLOADS;
		info->rx_offload_capa = RTE_ETH_RX_OFFLOAD_VLAN_FILTER;
		info->tx_queue_offload_capa |= TX_QUEUE_OFFLOADS;
	}
	info->rx_offload_capa |= info->rx_queue_offload_capa;
	info->tx_offload_capa = info->tx_queue_offload_capa;
}

void
efa_offloads_publish(struct efa_port *port, bool resets_strip)
{
	const uint64_t offloads = efa_dev_of(port)->data->dev_conf.rxmode.offloads;

	EFA_STORE(&port->shared->filter.by_vlan, (offloads & RTE_ETH_RX_OFFLOAD_VLAN_FILTER) != 0);
	for (unsigned int id = 0; id < EFA_MAX_RX_QUEUES; id++) {
		if (port->rx[id] == NULL)
			continue;
		if (resets_strip)
			port->rx[id]->keeps_vlan = false;
		efa_rxq_publish_offloads(port->rx[id]);
	}
}

static bool
efa_fills_ptypes(const struct rte_eth_dev *dev)
{
	const struct efa_port *port = efa_port_of(dev);
	const struct rte_eth_dev_data *data = dev->data;
	bool by_default;

	if (port == NULL)
		return false;
	by_default = efa_wants_ptypes(port, data->dev_conf.rxmode.offloads);
	for (uint16_t id = 0; id < data->nb_rx_queues; id++) {
		const struct efa_rxq *rxq = data->rx_queues[id];

		if (rxq != NULL ? (EFA_LOAD(&rxq->offloads) & EFA_RX_PTYPE) == 0 : !by_default)
			return false;
	}
	return data->nb_rx_queues != 0 || by_default;
}

/* An empty list, rather than none, so that ethdev still lets a program ask for the types. */
const uint32_t *
efa_supported_ptypes_get(struct rte_eth_dev *dev EFA_PTYPES_COUNT_PARAMETER(count))
{
	static const uint32_t ptypes[] = {
		RTE_PTYPE_L2_ETHER,    RTE_PTYPE_L2_ETHER_VLAN, RTE_PTYPE_L2_ETHER_QINQ,
		RTE_PTYPE_L3_IPV4,     RTE_PTYPE_L3_IPV4_EXT,	RTE_PTYPE_L3_IPV6,
		RTE_PTYPE_L3_IPV6_EXT, RTE_PTYPE_L4_TCP,	RTE_PTYPE_L4_UDP,
		RTE_PTYPE_L4_SCTP,     RTE_PTYPE_L4_FRAG,	RTE_PTYPE_UNKNOWN,
	};
	const size_t nb_types = efa_fills_ptypes(dev) ? RTE_DIM(ptypes) - 1 : 0;

	EFA_PTYPES_SET_COUNT(count, nb_types);
	return &ptypes[RTE_DIM(ptypes) - 1 - nb_types];
}

int
efa_ptypes_set(struct rte_eth_dev *dev, uint32_t mask)
{
	struct efa_port *port = efa_port_of(dev);

	efa_port_lock(port);
	port->shared->ptypes_wanted =
		(mask & (RTE_PTYPE_L2_MASK | RTE_PTYPE_L3_MASK | RTE_PTYPE_L4_MASK)) != 0;
	efa_offloads_publish(port, false);
	efa_port_unlock(port);
	return 0;
}

int
efa_vlan_filter_set(struct rte_eth_dev *dev, uint16_t vlan_id, int on)
{
	uint64_t *word = &efa_port_of(dev)->shared->filter.vlans[vlan_id / 64];
	const uint64_t bit = RTE_BIT64(vlan_id % 64);

	EFA_STORE(word, on != 0 ? *word | bit : *word & ~bit);
	return 0;
}

/* The port's setting replaces what single queues had. */
int
efa_vlan_offload_set(struct rte_eth_dev *dev, int mask)
{
	const bool sets_strip = (mask & RTE_ETH_VLAN_STRIP_MASK) != 0;
	struct efa_port *port = efa_port_of(dev);

	efa_port_lock(port);
	for (unsigned int id = 0; id < EFA_MAX_RX_QUEUES && sets_strip; id++)
		if (port->rx[id] != NULL)
			port->rx[id]->conf.offloads &= ~RTE_ETH_RX_OFFLOAD_VLAN_STRIP;
	efa_offloads_publish(port, sets_strip);
	efa_port_unlock(port);
	return 0;
}

void
efa_vlan_strip_queue_set(struct rte_eth_dev *dev, uint16_t id, int on)
{
	struct efa_port *port = efa_port_of(dev);
	struct efa_rxq_ctrl *ctrl = port->rx[id];

	if (ctrl == NULL || (on != 0 && !efa_has_sw_offloads(port))) {
		EFA_LOG(ERR, port->name, "cannot change VLAN stripping on Rx queue %u: %s", id,
			ctrl == NULL ? "set it up first" : "the port has sw_offloads=0");
		return;
	}
	efa_port_lock(port);
	ctrl->keeps_vlan = on == 0;
	if (on != 0)
		ctrl->conf.offloads |= RTE_ETH_RX_OFFLOAD_VLAN_STRIP;
	efa_rxq_publish_offloads(ctrl);
	efa_port_unlock(port);
}
