/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#include "efa_filter.h"
#include "efa_control.h"
#include "efa_frame.h"

/* A secondary process may, as dpdk-dumpcap does. */
static int
set_mode(struct rte_eth_dev *dev, bool multicast, bool on)
{
	struct efa_port *port = efa_port_of(dev);

	if (port == NULL)
		return -ENODEV;
	EFA_STORE(multicast ? &port->filter.all_multicast : &port->filter.promiscuous, on);
	return 0;
}

int
efa_promiscuous_enable(struct rte_eth_dev *dev)
{
	return set_mode(dev, false, true);
}

int
efa_promiscuous_disable(struct rte_eth_dev *dev)
{
	return set_mode(dev, false, false);
}

int
efa_allmulticast_enable(struct rte_eth_dev *dev)
{
	return set_mode(dev, true, true);
}

int
efa_allmulticast_disable(struct rte_eth_dev *dev)
{
	return set_mode(dev, true, false);
}

int
efa_set_mc_addr_list(struct rte_eth_dev *dev, struct rte_ether_addr *macs, uint32_t count)
{
	struct efa_port *port = efa_port_of(dev);

	if (count > EFA_MAX_MULTICAST) {
		EFA_LOG(ERR, port->name, "%u multicast addresses: at most %u, or use all-multicast",
			count, EFA_MAX_MULTICAST);
		return -ENOSPC;
	}
	for (uint32_t i = 0; i < count; i++)
		if (!rte_is_multicast_ether_addr(&macs[i]))
			return -EINVAL;
	/* An entry that stays in the list stays in its place, so that no frame for it is missed. */
	for (uint32_t i = 0; i < EFA_MAX_MULTICAST; i++) {
		uint32_t wanted = 0;

		while (wanted < count && efa_mac_number(&macs[wanted]) != port->filter.multicast[i])
			wanted++;
		if (wanted == count)
			EFA_STORE(&port->filter.multicast[i], 0);
	}
	for (uint32_t i = 0, place = 0; i < count; i++) {
		if (efa_mac_is_listed(port->filter.multicast, EFA_MAX_MULTICAST,
				      efa_mac_number(&macs[i])))
			continue;
		while (port->filter.multicast[place] != 0)
			place++;
		EFA_STORE(&port->filter.multicast[place], efa_mac_number(&macs[i]));
		EFA_STORE(&port->filter.nb_multicast,
			  RTE_MAX(port->filter.nb_multicast, place + 1));
	}
	return 0;
}

void
efa_filter_set_unicast(struct efa_port *port, uint32_t index, const struct rte_ether_addr *mac)
{
	struct efa_port_state *local = &port->peers.local;

	EFA_STORE(&port->filter.unicast[index], mac != NULL ? efa_mac_number(mac) : 0);
	/* Peers forward by unicast addresses, and flood the rest. */
	local->nb_macs = 0;
	for (unsigned int i = 0; i < EFA_MAX_MACS; i++) {
		uint64_t number = port->filter.unicast[i];

		if (number != 0 && (number & EFA_MAC_GROUP_BIT) == 0)
			memcpy(&local->macs[local->nb_macs++], &number, sizeof(local->macs[0]));
	}
}

static int
change_mac(struct rte_eth_dev *dev, uint32_t index, const struct rte_ether_addr *mac)
{
	struct efa_port *port = efa_port_of(dev);

	/* Each start replays the addresses. */
	if (mac != NULL && port->filter.unicast[index] == efa_mac_number(mac))
		return 0;
	efa_port_lock(port);
	efa_filter_set_unicast(port, index, mac);
	efa_control_commit(port);
	return 0;
}

int
efa_mac_addr_set(struct rte_eth_dev *dev, struct rte_ether_addr *mac)
{
	return change_mac(dev, 0, mac);
}

int
efa_mac_addr_add(struct rte_eth_dev *dev, struct rte_ether_addr *mac, uint32_t index,
		 uint32_t pool __rte_unused)
{
	return change_mac(dev, index, mac);
}

void
efa_mac_addr_remove(struct rte_eth_dev *dev, uint32_t index)
{
	change_mac(dev, index, NULL);
}
