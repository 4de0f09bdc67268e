/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_ETHDEV_H
#define EFA_ETHDEV_H

/* The ethdev ops. */

#include "ctrl/efa_port.h"

/* efa_ethdev.c */

/* Give a port of this process its ops. */
void efa_ethdev_attach(struct rte_eth_dev *dev);
/* Free this process's part of the port. */
void efa_ethdev_detach(struct rte_eth_dev *dev);

/* efa_ethdev_queue.c */

int efa_rx_queue_setup(struct rte_eth_dev *dev, uint16_t id, uint16_t nb_desc, unsigned int socket,
		       const struct rte_eth_rxconf *conf, struct rte_mempool *pool);
int efa_rx_queue_start(struct rte_eth_dev *dev, uint16_t id);
int efa_rx_queue_stop(struct rte_eth_dev *dev, uint16_t id);
void efa_rx_queue_info(struct rte_eth_dev *dev, uint16_t id, struct rte_eth_rxq_info *info);
int efa_tx_queue_setup(struct rte_eth_dev *dev, uint16_t id, uint16_t nb_desc, unsigned int socket,
		       const struct rte_eth_txconf *conf);
int efa_tx_queue_start(struct rte_eth_dev *dev, uint16_t id);
int efa_tx_queue_stop(struct rte_eth_dev *dev, uint16_t id);
void efa_tx_queue_info(struct rte_eth_dev *dev, uint16_t id, struct rte_eth_txq_info *info);

/* efa_ethdev_filter.c */

int efa_promiscuous_enable(struct rte_eth_dev *dev);
int efa_promiscuous_disable(struct rte_eth_dev *dev);
int efa_allmulticast_enable(struct rte_eth_dev *dev);
int efa_allmulticast_disable(struct rte_eth_dev *dev);
int efa_set_mc_addr_list(struct rte_eth_dev *dev, struct rte_ether_addr *macs, uint32_t count);
int efa_mac_addr_set(struct rte_eth_dev *dev, struct rte_ether_addr *mac);
int efa_mac_addr_add(struct rte_eth_dev *dev, struct rte_ether_addr *mac, uint32_t index,
		     uint32_t pool);
void efa_mac_addr_remove(struct rte_eth_dev *dev, uint32_t index);

/* efa_ethdev_offload.c */

void efa_offloads_advertise(const struct efa_port *port, struct rte_eth_dev_info *info);
/*
 * Tell the filter and the Rx queues of the port's offloads. With resets_strip, no queue stays an
 * exception to VLAN stripping. It needs the lock.
 */
void efa_offloads_publish(struct efa_port *port, bool resets_strip);
const uint32_t *efa_supported_ptypes_get(struct rte_eth_dev *dev EFA_PTYPES_COUNT_PARAMETER(count));
int efa_ptypes_set(struct rte_eth_dev *dev, uint32_t mask);
int efa_vlan_filter_set(struct rte_eth_dev *dev, uint16_t vlan_id, int on);
int efa_vlan_offload_set(struct rte_eth_dev *dev, int mask);
void efa_vlan_strip_queue_set(struct rte_eth_dev *dev, uint16_t id, int on);

/* efa_ethdev_rss.c */

/* Take the settings of a new configuration. It needs the lock, and an announcement. */
int efa_rss_configure(struct efa_port *port, struct rte_eth_conf *conf);
int efa_rss_hash_update(struct rte_eth_dev *dev, struct rte_eth_rss_conf *conf);
int efa_rss_hash_conf_get(struct rte_eth_dev *dev, struct rte_eth_rss_conf *conf);
int efa_reta_update(struct rte_eth_dev *dev, struct rte_eth_rss_reta_entry64 *groups,
		    uint16_t size);
int efa_reta_query(struct rte_eth_dev *dev, struct rte_eth_rss_reta_entry64 *groups, uint16_t size);

#endif /* EFA_ETHDEV_H */
