/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_LIMITS_H
#define EFA_LIMITS_H

/* The sizes of a port. Those that peers are told of are part of the control protocol. */

#define EFA_MAX_PEERS 1024
#define EFA_MAX_MACS 16
#define EFA_MAX_MULTICAST 128
/* rte_eth_dev_mac_addr_add() takes group addresses too. */
#define EFA_MAX_GROUPS (EFA_MAX_MULTICAST + EFA_MAX_MACS)
#define EFA_MAX_REGION_NAMES 1024
#define EFA_REGION_NAME_SIZE 128
/* The ports of a set of rails. */
#define EFA_MAX_SIBLINGS 64

#define EFA_MAX_RX_QUEUES 64
#define EFA_MAX_TX_QUEUES 32
#define EFA_MAX_RDMA_QUEUES 64
#define EFA_MAX_ETH_QUEUES (EFA_MAX_RX_QUEUES + EFA_MAX_TX_QUEUES)
#define EFA_MAX_QUEUES (EFA_MAX_ETH_QUEUES + EFA_MAX_RDMA_QUEUES)

#define EFA_MIN_DESC 32
#define EFA_MAX_RX_DESC 32768
#define EFA_MAX_SEND_DESC 4096
#define EFA_DEFAULT_DESC 1024
#define EFA_DEFAULT_FREE_THRESH 32

#define EFA_MAX_MTU 9216
/* With its header, and two VLAN tags. */
#define EFA_MAX_FRAME (EFA_MAX_MTU + 14u + 8u)
/* The most that the driver puts in one message of a stream, whatever the device takes. */
#define EFA_MAX_MESSAGE EFA_MAX_FRAME
#define EFA_MIN_MESSAGE 64u

#define EFA_RSS_KEY_SIZE 40
#define EFA_RSS_RETA_SIZE 128

#endif /* EFA_LIMITS_H */
