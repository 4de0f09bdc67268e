/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_FILTER_H
#define EFA_FILTER_H

/* The ethdev ops that say which frames the port wants, and on which queue. */

#include "efa.h"

/* Set one of the port's MACs, or clear it with NULL. It needs the lock, and an announcement. */
void efa_filter_set_unicast(struct efa_port *port, uint32_t index,
			    const struct rte_ether_addr *mac);

/* Take the RSS settings of a new configuration. It needs the lock, and an announcement. */
int efa_rss_configure(struct efa_port *port, const struct rte_eth_conf *conf);

/* These work in a secondary process too. */
void efa_filter_ops_fill_shared(struct eth_dev_ops *ops);
void efa_filter_ops_fill_primary(struct eth_dev_ops *ops);

#endif /* EFA_FILTER_H */
