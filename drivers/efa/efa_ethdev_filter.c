/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The ethdev ops that say which frames the port wants. */

#include "ctrl/efa_announce.h"
#include "efa_ethdev.h"
#include "efa_mp.h"
#include "l2/efa_frame.h"

/* A secondary process may change the modes too, as dpdk-dumpcap does. */
static int
efa_filter_set_mode(struct rte_eth_dev *dev, bool multicast, bool on)
{
	struct efa_port *port = efa_port_of(dev);
	bool *mode;
	int ret;

	if (port == NULL)
		return -ENODEV;
	mode = multicast ? &port->shared->filter.all_multicast : &port->shared->filter.promiscuous;
	/* Each start replays the modes. */
	if (EFA_LOAD(mode) == on)
		return 0;
	EFA_STORE(mode, on);
	ret = efa_mp_commit(port);
	if (ret != 0)
		EFA_STORE(mode, !on);
	return ret;
}

int
efa_promiscuous_enable(struct rte_eth_dev *dev)
{
	return efa_filter_set_mode(dev, false, true);
}

int
efa_promiscuous_disable(struct rte_eth_dev *dev)
{
	return efa_filter_set_mode(dev, false, false);
}

int
efa_allmulticast_enable(struct rte_eth_dev *dev)
{
	return efa_filter_set_mode(dev, true, true);
}

int
efa_allmulticast_disable(struct rte_eth_dev *dev)
{
	return efa_filter_set_mode(dev, true, false);
}

int
efa_set_mc_addr_list(struct rte_eth_dev *dev, struct rte_ether_addr *macs, uint32_t count)
{
	struct efa_port *port = efa_port_of(dev);
	struct efa_filter *filter = &port->shared->filter;

	if (count > EFA_MAX_MULTICAST) {
		EFA_LOG(ERR, port->name, "%u multicast addresses: at most %u, or use all-multicast",
			count, EFA_MAX_MULTICAST);
		return -ENOSPC;
	}
	for (uint32_t i = 0; i < count; i++)
		if (macs == NULL || !rte_is_multicast_ether_addr(&macs[i]))
			return -EINVAL;
	/* An entry that stays in the list stays in its place, so that no frame for it is missed. */
	for (uint32_t i = 0; i < EFA_MAX_MULTICAST; i++) {
		uint32_t wanted = 0;

		while (wanted < count && efa_mac_number(&macs[wanted]) != filter->multicast[i])
			wanted++;
		if (wanted == count)
			EFA_STORE(&filter->multicast[i], 0);
	}
	for (uint32_t i = 0, slot = 0; i < count; i++) {
		if (efa_mac_is_listed(filter->multicast, EFA_MAX_MULTICAST,
				      efa_mac_number(&macs[i])))
			continue;
		while (filter->multicast[slot] != 0)
			slot++;
		EFA_STORE(&filter->multicast[slot], efa_mac_number(&macs[i]));
		EFA_STORE(&filter->nb_multicast, RTE_MAX(filter->nb_multicast, slot + 1));
	}
	efa_commit(port);
	return 0;
}

static int
efa_filter_change_mac(struct rte_eth_dev *dev, uint32_t index, const struct rte_ether_addr *mac)
{
	struct efa_port *port = efa_port_of(dev);

	/* Each start replays the addresses. */
	if (mac != NULL && port->shared->filter.unicast[index] == efa_mac_number(mac))
		return 0;
	EFA_STORE(&port->shared->filter.unicast[index], mac != NULL ? efa_mac_number(mac) : 0);
	efa_commit(port);
	return 0;
}

int
efa_mac_addr_set(struct rte_eth_dev *dev, struct rte_ether_addr *mac)
{
	return efa_filter_change_mac(dev, 0, mac);
}

int
efa_mac_addr_add(struct rte_eth_dev *dev, struct rte_ether_addr *mac, uint32_t index,
		 uint32_t pool __rte_unused)
{
	return efa_filter_change_mac(dev, index, mac);
}

void
efa_mac_addr_remove(struct rte_eth_dev *dev, uint32_t index)
{
	efa_filter_change_mac(dev, index, NULL);
}
