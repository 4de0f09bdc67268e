/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_RDMA_PORT_H
#define EFA_RDMA_PORT_H

/* Where RDMA meets the port. */

#include "ctrl/efa_port.h"
#include "efa_guard.h"

extern const struct efa_rdma_ops efa_rdma_port_ops;

/* As efa_port_get(), but -ENOTSUP if the device has no RDMA. */
int efa_port_get_for_rdma(uint16_t port_id, struct efa_port **port);

/* By port id. The first closes before the port releases its RDMA queues, the second its regions. */
extern struct efa_guard efa_port_guards[RTE_MAX_ETHPORTS];
extern struct efa_guard efa_region_guards[RTE_MAX_ETHPORTS];

/* As efa_port_get(), for a call that blocks. After a success a close waits for efa_port_leave(). */
int efa_port_enter_any(uint16_t port_id, struct efa_port **port);
/* The same, but -ENOTSUP if the device has no RDMA. */
int efa_port_enter(uint16_t port_id, struct efa_port **port);

static inline void
efa_port_leave(uint16_t port_id)
{
	efa_guard_leave(&efa_port_guards[port_id]);
}

#endif /* EFA_RDMA_PORT_H */
