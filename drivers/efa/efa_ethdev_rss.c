/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The ethdev ops for RSS. It is the peers that hash with these settings, when they send. */

#include "ctrl/efa_announce.h"
#include "ctrl/efa_rxq.h"
#include "efa_ethdev.h"
#include "l2/efa_frame.h"

/* A type for IPv6 with extension headers takes in the packets that have none. */
static uint16_t
efa_rss_types(uint64_t rss_hf)
{
	uint64_t types = rss_hf & EFA_RSS_TYPES & UINT16_MAX;

	if ((rss_hf & RTE_ETH_RSS_IPV6_EX) != 0)
		types |= RTE_ETH_RSS_IPV6;
	if ((rss_hf & RTE_ETH_RSS_IPV6_TCP_EX) != 0)
		types |= RTE_ETH_RSS_NONFRAG_IPV6_TCP | EFA_RSS_IPV6_TCP_EX;
	if ((rss_hf & RTE_ETH_RSS_IPV6_UDP_EX) != 0)
		types |= RTE_ETH_RSS_NONFRAG_IPV6_UDP | EFA_RSS_IPV6_UDP_EX;
	return (uint16_t)types;
}

static int
efa_rss_set_hash(struct efa_port *port, const struct rte_eth_rss_conf *conf)
{
	/* At configure, a length of 0 stands for the device's. */
	if (conf->rss_key != NULL && conf->rss_key_len != EFA_RSS_KEY_SIZE &&
	    conf->rss_key_len != 0) {
		EFA_LOG(ERR, port->name, "the RSS key has %u bytes; it must have %u",
			conf->rss_key_len, EFA_RSS_KEY_SIZE);
		return -EINVAL;
	}
	if (conf->rss_key != NULL)
		memcpy(port->shared->rss.key, conf->rss_key, EFA_RSS_KEY_SIZE);
	port->shared->rss_hf = conf->rss_hf & EFA_RSS_TYPES;
	port->shared->rss.types = efa_rss_types(conf->rss_hf);
	return 0;
}

int
efa_rss_configure(struct efa_port *port, struct rte_eth_conf *conf)
{
	if ((conf->rxmode.mq_mode & RTE_ETH_MQ_RX_RSS_FLAG) != 0) {
		/* Programs expect the hash whenever RSS is on, as ena, mana and gve give it. */
		conf->rxmode.offloads |= RTE_ETH_RX_OFFLOAD_RSS_HASH;
		return efa_rss_set_hash(port, &conf->rx_adv_conf.rss_conf);
	}
	port->shared->rss_hf = 0;
	port->shared->rss.types = 0;
	return 0;
}

int
efa_rss_hash_update(struct rte_eth_dev *dev, struct rte_eth_rss_conf *conf)
{
	struct efa_port *port = efa_port_of(dev);
	int ret;

	efa_port_lock(port);
	ret = efa_rss_set_hash(port, conf);
	for (unsigned int id = 0; id < EFA_MAX_RX_QUEUES && ret == 0; id++)
		if (efa_queue_is_started(port->rx[id]))
			ret = efa_rxq_publish_rss(port->rx[id]);
	efa_offloads_publish(port, false);
	efa_port_unlock(port);
	efa_commit(port);
	return ret;
}

int
efa_rss_hash_conf_get(struct rte_eth_dev *dev, struct rte_eth_rss_conf *conf)
{
	const struct efa_port *port = efa_port_of(dev);

	if (port == NULL)
		return -ENODEV;
	if (conf->rss_key != NULL) {
		if (conf->rss_key_len < EFA_RSS_KEY_SIZE)
			return -EINVAL;
		memcpy(conf->rss_key, port->shared->rss.key, EFA_RSS_KEY_SIZE);
	}
	conf->rss_key_len = EFA_RSS_KEY_SIZE;
	conf->rss_hf = port->shared->rss_hf;
	return 0;
}

static int
efa_rss_check_reta_size(const struct efa_port *port, uint16_t size)
{
	if (size == EFA_RSS_RETA_SIZE)
		return 0;
	EFA_LOG(ERR, port->name, "the RSS table has %u entries, not %u", EFA_RSS_RETA_SIZE, size);
	return -EINVAL;
}

/* Entry i of the application's table, or NULL if its mask leaves it out. */
static uint16_t *
efa_rss_reta_entry(struct rte_eth_rss_reta_entry64 *groups, unsigned int i)
{
	struct rte_eth_rss_reta_entry64 *group = &groups[i / RTE_ETH_RETA_GROUP_SIZE];

	i %= RTE_ETH_RETA_GROUP_SIZE;
	return (group->mask >> i & 1) != 0 ? &group->reta[i] : NULL;
}

int
efa_reta_update(struct rte_eth_dev *dev, struct rte_eth_rss_reta_entry64 *groups, uint16_t size)
{
	struct efa_port *port = efa_port_of(dev);

	if (efa_rss_check_reta_size(port, size) != 0)
		return -EINVAL;
	efa_port_lock(port);
	for (unsigned int i = 0; i < size; i++)
		if (efa_rss_reta_entry(groups, i) != NULL)
			port->shared->rss.reta[i] = (uint8_t)*efa_rss_reta_entry(groups, i);
	efa_port_unlock(port);
	efa_commit(port);
	return 0;
}

int
efa_reta_query(struct rte_eth_dev *dev, struct rte_eth_rss_reta_entry64 *groups, uint16_t size)
{
	const struct efa_port *port = efa_port_of(dev);

	if (port == NULL)
		return -ENODEV;
	if (efa_rss_check_reta_size(port, size) != 0)
		return -EINVAL;
	for (unsigned int i = 0; i < size; i++)
		if (efa_rss_reta_entry(groups, i) != NULL)
			*efa_rss_reta_entry(groups, i) = port->shared->rss.reta[i];
	return 0;
}
