/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_RDMA_PORT_H
#define EFA_RDMA_PORT_H

/* Where RDMA meets the port. */

#include "ctrl/efa_port.h"

extern const struct efa_rdma_ops efa_rdma_port_ops;

/* As efa_port_get(), but -ENOTSUP if the device has no RDMA. */
int efa_port_get_for_rdma(uint16_t port_id, struct efa_port **port);

#endif /* EFA_RDMA_PORT_H */
