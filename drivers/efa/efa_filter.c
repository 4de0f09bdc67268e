/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#include "efa_filter.h"
#include "efa_control.h"
#include "efa_frame.h"
#include "efa_rx.h"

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

static int
promiscuous_enable(struct rte_eth_dev *dev)
{
	return set_mode(dev, false, true);
}

static int
promiscuous_disable(struct rte_eth_dev *dev)
{
	return set_mode(dev, false, false);
}

static int
allmulticast_enable(struct rte_eth_dev *dev)
{
	return set_mode(dev, true, true);
}

static int
allmulticast_disable(struct rte_eth_dev *dev)
{
	return set_mode(dev, true, false);
}

static int
set_mc_addr_list(struct rte_eth_dev *dev, struct rte_ether_addr *macs, uint32_t count)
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

static int
mac_addr_set(struct rte_eth_dev *dev, struct rte_ether_addr *mac)
{
	return change_mac(dev, 0, mac);
}

static int
mac_addr_add(struct rte_eth_dev *dev, struct rte_ether_addr *mac, uint32_t index,
	     uint32_t pool __rte_unused)
{
	return change_mac(dev, index, mac);
}

static void
mac_addr_remove(struct rte_eth_dev *dev, uint32_t index)
{
	change_mac(dev, index, NULL);
}

/* With one queue a sender has nothing to choose, and need not hash. */
static void
share_rss(struct efa_port *port)
{
	struct efa_port_state *local = &port->peers.local;

	local->rss = port->rss;
	if (local->nb_rx_queues < 2)
		local->rss.types = 0;
}

static int
set_hash(struct efa_port *port, const struct rte_eth_rss_conf *conf)
{
	/* At configure, a length of 0 stands for the device's. */
	if (conf->rss_key != NULL && conf->rss_key_len != EFA_RSS_KEY_SIZE &&
	    conf->rss_key_len != 0) {
		EFA_LOG(ERR, port->name, "the RSS key has %u bytes; it must have %u",
			conf->rss_key_len, EFA_RSS_KEY_SIZE);
		return -EINVAL;
	}
	if (conf->rss_key != NULL)
		memcpy(port->rss.key, conf->rss_key, EFA_RSS_KEY_SIZE);
	port->rss.types = conf->rss_hf & EFA_RSS_TYPES;
	return 0;
}

int
efa_rss_configure(struct efa_port *port, const struct rte_eth_conf *conf)
{
	uint16_t nb_queues = efa_dev_of(port)->data->nb_rx_queues;

	if ((conf->rxmode.mq_mode & RTE_ETH_MQ_RX_RSS_FLAG) == 0)
		port->rss.types = 0;
	else if (set_hash(port, &conf->rx_adv_conf.rss_conf) != 0)
		return -EINVAL;
	/* The application's table lasts for as long as the queues that it names. */
	if (nb_queues != port->peers.local.nb_rx_queues)
		for (unsigned int i = 0; i < EFA_RSS_RETA_SIZE; i++)
			port->rss.reta[i] = nb_queues != 0 ? (uint8_t)(i % nb_queues) : 0;
	port->peers.local.nb_rx_queues = (uint8_t)nb_queues;
	share_rss(port);
	return 0;
}

static int
rss_hash_update(struct rte_eth_dev *dev, struct rte_eth_rss_conf *conf)
{
	struct efa_port *port = efa_port_of(dev);
	int ret;

	efa_port_lock(port);
	ret = set_hash(port, conf);
	for (unsigned int id = 0; id < EFA_MAX_RX_QUEUES && ret == 0; id++)
		if (port->rx[id].counters.started)
			ret = efa_rxq_publish_rss(port->rx[id].queue);
	share_rss(port);
	efa_control_commit(port);
	return ret;
}

static int
rss_hash_conf_get(struct rte_eth_dev *dev, struct rte_eth_rss_conf *conf)
{
	const struct efa_port *port = efa_port_of(dev);

	if (port == NULL)
		return -ENODEV;
	if (conf->rss_key != NULL) {
		if (conf->rss_key_len < EFA_RSS_KEY_SIZE)
			return -EINVAL;
		memcpy(conf->rss_key, port->rss.key, EFA_RSS_KEY_SIZE);
	}
	conf->rss_key_len = EFA_RSS_KEY_SIZE;
	conf->rss_hf = port->rss.types;
	return 0;
}

static int
check_reta_size(const struct efa_port *port, uint16_t size)
{
	if (size == EFA_RSS_RETA_SIZE)
		return 0;
	EFA_LOG(ERR, port->name, "the RSS table has %u entries, not %u", EFA_RSS_RETA_SIZE, size);
	return -EINVAL;
}

/* Entry i of the application's table, or NULL if its mask leaves it out. */
static uint16_t *
reta_entry(struct rte_eth_rss_reta_entry64 *groups, unsigned int i)
{
	struct rte_eth_rss_reta_entry64 *group = &groups[i / RTE_ETH_RETA_GROUP_SIZE];

	i %= RTE_ETH_RETA_GROUP_SIZE;
	return (group->mask >> i & 1) != 0 ? &group->reta[i] : NULL;
}

static int
reta_update(struct rte_eth_dev *dev, struct rte_eth_rss_reta_entry64 *groups, uint16_t size)
{
	struct efa_port *port = efa_port_of(dev);

	if (check_reta_size(port, size) != 0)
		return -EINVAL;
	efa_port_lock(port);
	for (unsigned int i = 0; i < size; i++)
		if (reta_entry(groups, i) != NULL)
			port->rss.reta[i] = (uint8_t)*reta_entry(groups, i);
	share_rss(port);
	efa_control_commit(port);
	return 0;
}

static int
reta_query(struct rte_eth_dev *dev, struct rte_eth_rss_reta_entry64 *groups, uint16_t size)
{
	const struct efa_port *port = efa_port_of(dev);

	if (port == NULL)
		return -ENODEV;
	if (check_reta_size(port, size) != 0)
		return -EINVAL;
	for (unsigned int i = 0; i < size; i++)
		if (reta_entry(groups, i) != NULL)
			*reta_entry(groups, i) = port->rss.reta[i];
	return 0;
}

void
efa_filter_ops_fill_shared(struct eth_dev_ops *ops)
{
	ops->promiscuous_enable = promiscuous_enable;
	ops->promiscuous_disable = promiscuous_disable;
	ops->allmulticast_enable = allmulticast_enable;
	ops->allmulticast_disable = allmulticast_disable;
	ops->rss_hash_conf_get = rss_hash_conf_get;
	ops->reta_query = reta_query;
}

void
efa_filter_ops_fill_primary(struct eth_dev_ops *ops)
{
	ops->mac_addr_set = mac_addr_set;
	ops->mac_addr_add = mac_addr_add;
	ops->mac_addr_remove = mac_addr_remove;
	ops->set_mc_addr_list = set_mc_addr_list;
	ops->rss_hash_update = rss_hash_update;
	ops->reta_update = reta_update;
}
