/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_RSS_H
#define EFA_RSS_H

/* The port's RSS settings. It is the peers that hash with them, when they send. */

#include "efa.h"

/* Take the settings of a new configuration. It needs the lock, and an announcement. */
int efa_rss_configure(struct efa_port *port, const struct rte_eth_conf *conf);

int efa_rss_hash_update(struct rte_eth_dev *dev, struct rte_eth_rss_conf *conf);
int efa_rss_hash_conf_get(struct rte_eth_dev *dev, struct rte_eth_rss_conf *conf);
int efa_reta_update(struct rte_eth_dev *dev, struct rte_eth_rss_reta_entry64 *groups,
		    uint16_t size);
int efa_reta_query(struct rte_eth_dev *dev, struct rte_eth_rss_reta_entry64 *groups, uint16_t size);

#endif /* EFA_RSS_H */
