/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_NETLINK_H
#define EFA_NETLINK_H

/* The kernel's counters, for where sysfs hides them. */

#include <stdint.h>

typedef void (*efa_netlink_counter_cb)(void *arg, const char *name, uint64_t value);

/*
 * Report each counter of a device's one port, over RDMA netlink. This needs no privilege and works
 * in every network namespace that sees the device. Returns 0 or a negative errno.
 */
int efa_netlink_read_counters(const char *ibdev, efa_netlink_counter_cb report, void *arg);

#endif /* EFA_NETLINK_H */
