/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#include "efa_rss.h"
#include "efa_control.h"
#include "efa_frame.h"
#include "efa_rx.h"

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

int
efa_rss_hash_update(struct rte_eth_dev *dev, struct rte_eth_rss_conf *conf)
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

int
efa_rss_hash_conf_get(struct rte_eth_dev *dev, struct rte_eth_rss_conf *conf)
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

int
efa_reta_update(struct rte_eth_dev *dev, struct rte_eth_rss_reta_entry64 *groups, uint16_t size)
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

int
efa_reta_query(struct rte_eth_dev *dev, struct rte_eth_rss_reta_entry64 *groups, uint16_t size)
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
