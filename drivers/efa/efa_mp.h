/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_MP_H
#define EFA_MP_H

/* Secondary processes: what they ask of the primary process. */

#include "ctrl/efa_port.h"

/* In the primary process, before a port is made. */
void efa_mp_init(void);
/* Whether EAL admits secondary processes. */
bool efa_mp_is_enabled(void);

/* As efa_commit(), in any process. Returns 0, or an error if the primary does not answer. */
int efa_mp_commit(struct efa_port *port);

int efa_stats_reset(struct rte_eth_dev *dev);
int efa_xstats_reset(struct rte_eth_dev *dev);

/*
 * In a secondary process, map all that bursts on a queue need, as of the start that it returns.
 * -EAGAIN means that the queue is stopped or in use, or that it is too soon to ask again.
 */
int efa_mp_map_queue(const struct efa_port *port, unsigned int index, uint32_t *start);
/* What this process is known by in a gate; 0 until it has mapped a queue. */
extern uint32_t efa_mp_token;

#endif /* EFA_MP_H */
