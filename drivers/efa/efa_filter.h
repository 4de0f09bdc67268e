/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_FILTER_H
#define EFA_FILTER_H

/* The ethdev ops that say which frames the port wants. */

#include "efa.h"

/* Set one of the port's MACs, or clear it with NULL. It needs the lock, and an announcement. */
void efa_filter_set_unicast(struct efa_port *port, uint32_t index,
			    const struct rte_ether_addr *mac);

int efa_promiscuous_enable(struct rte_eth_dev *dev);
int efa_promiscuous_disable(struct rte_eth_dev *dev);
int efa_allmulticast_enable(struct rte_eth_dev *dev);
int efa_allmulticast_disable(struct rte_eth_dev *dev);
int efa_set_mc_addr_list(struct rte_eth_dev *dev, struct rte_ether_addr *macs, uint32_t count);
int efa_mac_addr_set(struct rte_eth_dev *dev, struct rte_ether_addr *mac);
int efa_mac_addr_add(struct rte_eth_dev *dev, struct rte_ether_addr *mac, uint32_t index,
		     uint32_t pool);
void efa_mac_addr_remove(struct rte_eth_dev *dev, uint32_t index);

#endif /* EFA_FILTER_H */
