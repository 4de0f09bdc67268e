/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The parts of the kernel's interface that are newer than the headers of the oldest host. */

#ifndef EFA_SIM_ABI_H
#define EFA_SIM_ABI_H

#include <stdint.h>

#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/ib_user_ioctl_verbs.h>
#include <rdma/ib_user_verbs.h>
#include <rdma/rdma_user_ioctl_cmds.h>

#define ABI_DRIVER_ID 17
#define ABI_DRIVER_VERSION 1
#define ABI_NODE_TYPE 7
#define ABI_PORT_ACTIVE 4
#define ABI_PORT_LINK_UP 5
#define ABI_VENDOR_ID 0x1d0f
#define ABI_DRIVER_NS 0x1000

#define ABI_METHOD_QUERY_PORT_SPEED 7
#define ABI_METHOD_QUERY_COUNTER_CAPS 8
#define ABI_METHOD_QP_ATTACH_COUNTER 2
#define ABI_OBJECT_COUNTER 19

enum {
	ABI_METHOD_COUNTER_CREATE,
	ABI_METHOD_COUNTER_DESTROY,
	ABI_METHOD_COUNTER_MODIFY,
};

#define ABI_COUNTER_OPS 0x3f
#define ABI_BUFFER_VA 1

struct abi_buffer {
	uint32_t type;
	int32_t fd;
	uint32_t flags, optional_flags;
	uint64_t addr, length;
};

/* The efa driver's part of each command. */

struct abi_context_reply {
	uint32_t comp_mask, commands_with_udata;
	uint16_t sub_cqs_per_cq, inline_size;
	uint32_t max_llq_size;
	uint16_t max_tx_batch, min_sq_depth, inline_size_ex, reserved;
};

enum {
	ABI_CAP_RDMA_READ = 1 << 0,
	ABI_CAP_RNR_RETRY = 1 << 1,
	ABI_CAP_CQ_NOTIFICATIONS = 1 << 2,
	ABI_CAP_CQ_SOURCE_GID = 1 << 3,
	ABI_CAP_DATA_POLLING_128 = 1 << 4,
	ABI_CAP_RDMA_WRITE = 1 << 5,
	ABI_CAP_UNSOLICITED_WRITE_RECV = 1 << 6,
	ABI_CAP_CQ_EXTERNAL_MEMORY = 1 << 7,
	ABI_CAP_COUNTERS = 1 << 8,
	ABI_CAP_64_BIT_REQ_ID = 1 << 9,
};

struct abi_device_reply {
	uint32_t comp_mask, max_sq_depth, max_rq_depth;
	uint16_t max_send_sge, max_recv_sge;
	uint32_t max_rdma_size, caps;
};

/* For a protection domain or an address handle. */
struct abi_number_reply {
	uint32_t comp_mask;
	uint16_t number, reserved;
};

enum {
	ABI_CQ_CHANNEL = 1 << 0,
	ABI_CQ_SOURCE_GID = 1 << 1,
	ABI_CQ_64_BIT_REQ_ID = 1 << 2,
};

struct abi_cq_command {
	uint32_t comp_mask, entry_size;
	uint16_t sub_cqs;
	uint8_t flags, reserved[5];
};

struct abi_cq_reply {
	uint32_t has_doorbell, reserved1;
	uint64_t ring_key, ring_size;
	uint16_t index, reserved2;
	uint32_t doorbell_offset;
	uint64_t doorbell_key;
};

enum {
	ABI_QP_UNSOLICITED_WRITE_RECV = 1 << 0,
	ABI_QP_64_BIT_REQ_ID = 1 << 1,
};

struct abi_qp_command {
	uint32_t comp_mask, rq_ring_size, sq_ring_size, driver_type;
	uint16_t flags;
	uint8_t sl, reserved[5];
};

struct abi_qp_reply {
	uint32_t comp_mask, rq_doorbell_offset, sq_doorbell_offset, sq_ring_offset;
	uint64_t rq_ring_key, rq_ring_size, rq_doorbell_key, sq_doorbell_key, sq_ring_key;
	uint16_t send_sub_cq, recv_sub_cq;
	uint32_t reserved;
};

/* The bits of a queue pair's attribute mask. */
enum {
	ABI_QP_STATE = 1 << 0,
	ABI_QP_CUR_STATE = 1 << 1,
	ABI_QP_SQD_NOTIFY = 1 << 2,
	ABI_QP_PKEY_INDEX = 1 << 4,
	ABI_QP_PORT = 1 << 5,
	ABI_QP_QKEY = 1 << 6,
	ABI_QP_AV = 1 << 7,
	ABI_QP_RNR_RETRY = 1 << 11,
	ABI_QP_ALT_PATH = 1 << 14,
	ABI_QP_SQ_PSN = 1 << 16,
	ABI_QP_CAP = 1 << 19,
};

#endif /* EFA_SIM_ABI_H */
