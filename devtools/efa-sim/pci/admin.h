/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * Admin commands and their results, without the headers that registers.c deals with.
 * The layouts are those of Linux's efa_admin_cmds_defs.h. Like the device, they are little-endian.
 */

#ifndef EFA_SIM_ADMIN_H
#define EFA_SIM_ADMIN_H

#include "function.h"

#define PACKED __attribute__((packed))

#define EVENT_SIZE 16
#define INLINE_PAGES 4
#define NOTICE_KEEP_ALIVE 4

enum admin_opcode {
	ADMIN_CREATE_QP = 1,
	ADMIN_MODIFY_QP,
	ADMIN_QUERY_QP,
	ADMIN_DESTROY_QP,
	ADMIN_CREATE_AH,
	ADMIN_DESTROY_AH,
	ADMIN_REG_MR,
	ADMIN_DEREG_MR,
	ADMIN_CREATE_CQ,
	ADMIN_DESTROY_CQ,
	ADMIN_GET_FEATURE,
	ADMIN_SET_FEATURE,
	ADMIN_GET_STATS,
	ADMIN_ALLOC_PD,
	ADMIN_DEALLOC_PD,
	ADMIN_ALLOC_UAR,
	ADMIN_DEALLOC_UAR,
	ADMIN_CREATE_EQ,
	ADMIN_DESTROY_EQ,
	ADMIN_CREATE_COUNTER = 25,
	ADMIN_DESTROY_COUNTER,
	ADMIN_ATTACH_COUNTER,
	ADMIN_MODIFY_COUNTER,
	ADMIN_DETACH_COUNTER,
};

enum admin_flag {
	ADMIN_HAS_BUFFER = 1 << 1,
	ADMIN_BUFFER_INDIRECT = 1 << 2,
};

struct admin_buffer {
	uint32_t length;
	uint64_t addr;
} PACKED;

enum create_qp_flag {
	QP_VIRTUAL_RINGS = 3 << 0,
	QP_UNSOLICITED_WRITE_RECV = 1 << 2,
	QP_REQ_ID_64 = 1 << 3,
};

struct create_qp_args {
	uint16_t pd;
	uint8_t type, flags;
	uint64_t sq_addr, rq_addr;
	uint32_t send_cq, recv_cq, sq_lkey, rq_lkey;
	uint32_t sq_ring_size, sq_depth, rq_ring_size, rq_depth;
	uint16_t uar;
	uint8_t sl;
} PACKED;

struct create_qp_result {
	uint32_t handle;
	uint16_t qpn, reserved, send_sub_cq, recv_sub_cq;
	uint32_t sq_doorbell, rq_doorbell, sq_ring;
};

struct modify_qp_args {
	uint32_t fields; /* as enum sim_qp_field */
	uint32_t handle, state, cur_state, qkey, sq_psn;
	uint8_t sq_drained_notify, rnr_retry;
} PACKED;

struct query_qp_result {
	uint32_t state, qkey, sq_psn;
	uint8_t sq_draining, rnr_retry;
};

enum create_cq_flag {
	CQ_INTERRUPTS = 1 << 5,
	CQ_VIRTUAL_RING = 1 << 6,
	CQ_ENTRY_WORDS_SHIFT = 8,
	CQ_SOURCE_GID = 1 << 13,
	CQ_REQ_ID_64 = 1 << 14,
};

struct create_cq_args {
	uint16_t flags, depth, eq, reserved;
	uint64_t addr;
	uint32_t lkey;
	uint16_t sub_cqs, uar;
} PACKED;

struct create_cq_result {
	uint16_t cq, depth;
	uint32_t doorbell, has_doorbell;
};

enum reg_mr_flag {
	MR_PAGE_SHIFT_MASK = 0x3f,
	MR_PHYSICAL = 1 << 7,
};

struct reg_mr_args {
	uint16_t pd, reserved;
	union {
		uint64_t inline_pages[INLINE_PAGES];
		struct admin_buffer list;
	} PACKED;
	uint64_t length;
	uint8_t flags;
	uint8_t access; /* as enum sim_access */
	uint16_t reserved2;
	uint32_t page_count; /* Linux leaves this zero */
	uint64_t iova;
} PACKED;

enum counter_op {
	COUNTER_SET,
	COUNTER_ADD,
};

union admin_args {
	uint16_t id; /* the commands that only name an object */
	uint32_t handle;
	struct create_qp_args create_qp;
	struct modify_qp_args modify_qp;
	struct create_cq_args create_cq;
	struct reg_mr_args reg_mr;
	struct {
		uint8_t gid[SIM_GID_SIZE];
		uint16_t pd;
	} create_ah;
	struct {
		uint16_t ah, pd;
	} destroy_ah;
	struct {
		uint16_t depth;
		uint8_t vector, entry_words;
		uint64_t addr;
	} PACKED create_eq;
	struct {
		uint16_t uar, reserved;
		uint64_t addr;
	} PACKED create_counter;
	struct {
		uint32_t handle;
		uint8_t type, reserved[3];
		uint32_t qp, events;
	} attach_counter;
	struct {
		uint32_t handle;
		uint8_t op, reserved[7];
		uint64_t value;
	} PACKED modify_counter;
	struct {
		struct admin_buffer buffer;
		uint8_t reserved, id, reserved2[2];
		uint32_t supported_groups, enabled_groups;
	} PACKED feature;
	struct {
		struct admin_buffer buffer;
		uint8_t group, scope;
	} PACKED stats;
} PACKED;

_Static_assert(sizeof(union admin_args) == 60, "the payload of a plain admin command");

struct device_feature {
	uint64_t features, page_size_cap;
	uint32_t fw_version, admin_version, device_version;
	uint16_t doorbell_bar;
	uint8_t physical_bits, virtual_bits;
	uint32_t caps, max_rdma_size;
	uint64_t guid;
	uint16_t link_speed_gbps;
};

struct queue_feature {
	uint32_t max_qp, max_sq_depth, inline_size, max_rq_depth, max_cq, max_cq_depth;
	uint16_t sub_cqs_per_cq, min_sq_depth, max_send_sge, max_recv_sge;
	uint32_t max_mr, max_mr_pages, max_pd, max_ah, max_llq_size;
	uint16_t max_rdma_sge, max_tx_batch;
};

struct queue_feature_2 {
	uint16_t inline_size_ex;
	uint8_t reserved[6];
	uint32_t counter_events, max_counters;
	uint64_t counter_max;
};

union admin_result {
	uint64_t words[7];
	uint16_t id;
	uint32_t handle;
	struct create_qp_result create_qp;
	struct query_qp_result query_qp;
	struct create_cq_result create_cq;
	struct device_feature device;
	struct queue_feature queues;
	struct queue_feature_2 queues_2;
	struct {
		uint32_t lkey, rkey;
	} reg_mr;
	struct {
		uint32_t supported_groups, enabled_groups;
	} notices;
	struct {
		uint8_t gid[SIM_GID_SIZE];
		uint32_t mtu;
	} network;
	struct {
		uint32_t max_eq, max_depth, events;
	} event_queues;
};

struct admin_request {
	union admin_args args;
	uint8_t opcode; /* enum admin_opcode */
	uint8_t flags;	/* enum admin_flag */
};

/* All return 0, -ENOMEM, -EOPNOTSUPP or -EINVAL. A result is zeroed by the caller. */

int admin_execute(struct function *fn, const struct admin_request *request,
		  union admin_result *result);
int admin_get_feature(struct function *fn, const union admin_args *args,
		      union admin_result *result);
int admin_set_feature(struct function *fn, const union admin_args *args);
int admin_get_stats(struct function *fn, const union admin_args *args, union admin_result *result);
int admin_reg_mr(struct function *fn, const struct admin_request *request,
		 union admin_result *result);

/* Makes ring a copy of shape, with its entries at the guest's address addr. */
int ring_init(struct function *fn, struct ring *ring, const struct ring *shape, uint64_t addr);

#endif /* EFA_SIM_ADMIN_H */
