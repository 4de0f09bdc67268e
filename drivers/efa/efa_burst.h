/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_BURST_H
#define EFA_BURST_H

/* The calls that work a queue, as ethdev has them. */

#include "ctrl/efa_port.h"

/* The port is coming to this process, or leaving it. */
void efa_burst_attach(struct rte_eth_dev *dev);
void efa_burst_detach(struct rte_eth_dev *dev);

/* Give the ethdev its bursts, once the device is open. */
void efa_burst_set_functions(struct rte_eth_dev *dev);

int efa_burst_tx_done_cleanup(void *queue, uint32_t max);

#endif /* EFA_BURST_H */
