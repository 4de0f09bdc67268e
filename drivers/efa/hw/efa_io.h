/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#ifndef EFA_IO_H
#define EFA_IO_H

/* The device's ring formats (rdma-core, efa_io_defs.h), as the little-endian words that we use. */

#include <stdbool.h>
#include <stdint.h>

#include <rte_byteorder.h>

#include "common/efa_status.h"

#if RTE_BYTE_ORDER != RTE_LITTLE_ENDIAN
#error "EFA exists only on little-endian machines"
#endif

/* The device has one port. */
#define EFA_PORT_NUM 1
#define EFA_GID_SIZE 16

/* A buffer in a send entry. */
struct efa_sge {
	uint64_t length_key; /* 31:0 length, 63:32 key */
	uint64_t addr;
};

/* A send entry. */
struct efa_wqe {
	uint64_t ctrl;	 /* 15:0 request id, 31:16 flags, 47:32 target QPN, 63:48 buffers */
	uint64_t imm_ah; /* 31:0 immediate, 47:32 address handle, 49:48 hints */
	uint64_t qkey;
	uint64_t req_id_high;
	struct efa_sge sge[2]; /* for RDMA, the remote buffer and then the local one */
};

#define EFA_WQE_MAX_SGE 2
#define EFA_WQE_OP_MASK (UINT64_C(0xf) << 16)
#define EFA_WQE_SEND (UINT64_C(0) << 16)
#define EFA_WQE_READ (UINT64_C(1) << 16)
#define EFA_WQE_WRITE (UINT64_C(2) << 16)
#define EFA_WQE_HAS_IMM (UINT64_C(1) << 20)
/* A send's bytes then lie in place of its buffers, and their number in place of the buffers'. */
#define EFA_WQE_INLINE (UINT64_C(1) << 21)
#define EFA_WQE_PHASE (UINT64_C(1) << 24)
/* Meta descriptor, first, last, completion wanted: libefa sets them on every entry. */
#define EFA_WQE_ALWAYS (UINT64_C(0x1c80) << 16)
#define EFA_WQE_QPN_SHIFT 32
#define EFA_WQE_NB_SGE_SHIFT 48
#define EFA_WQE_AH_SHIFT 32
/* In imm_ah. */
#define EFA_WQE_RATE_HINT (UINT64_C(1) << 48)

#define EFA_SL_LOW_LATENCY 8

#define EFA_LKEY_MASK 0xffffffu

static inline uint64_t
efa_wqe_ctrl(uint64_t flags, uint16_t qpn, uint16_t nb_sge)
{
	return EFA_WQE_ALWAYS | flags | (uint64_t)qpn << EFA_WQE_QPN_SHIFT |
	       (uint64_t)nb_sge << EFA_WQE_NB_SGE_SHIFT;
}

static inline struct efa_sge
efa_sge_make(uint64_t addr, uint32_t length, uint32_t key)
{
	return (struct efa_sge){.length_key = (uint64_t)key << 32 | length, .addr = addr};
}

/* A receive descriptor. One request is a run of them, from first to last. */
struct efa_rx_desc {
	uint64_t addr;
	uint64_t control; /* 15:0 request id, 31:16 length, 55:32 key, 62 first, 63 last */
};

#define EFA_RX_MAX_SGE 3
#define EFA_RX_DESC_FIRST (UINT64_C(1) << 62)
#define EFA_RX_DESC_LAST (UINT64_C(1) << 63)
#define EFA_RX_DESC_ONLY (EFA_RX_DESC_FIRST | EFA_RX_DESC_LAST)

static inline uint64_t
efa_rx_desc_control(uint16_t req_id, uint16_t length, uint32_t lkey, uint64_t position)
{
	return req_id | (uint64_t)length << 16 | (uint64_t)lkey << 32 | position;
}

/* A completion. The fields after qpn are for receives only. */
struct efa_cqe {
	uint32_t ctrl; /* 15:0 request id, 23:16 status, 31:24 flags */
	uint16_t qpn;
	uint16_t length;
	uint16_t ah;
	uint16_t src_qpn;
	uint32_t imm;
	union {
		uint16_t length_high;	       /* of an RDMA write */
		uint8_t src_gid[EFA_GID_SIZE]; /* if ah is unknown, and the queue asked for it */
	};
};

#define EFA_CQE_STATUS_SHIFT 16
#define EFA_CQE_STATUS_MASK (UINT32_C(0xff) << EFA_CQE_STATUS_SHIFT)
#define EFA_CQE_PHASE (UINT32_C(1) << 24)
#define EFA_CQE_SEND_QUEUE (UINT32_C(1) << 25)
#define EFA_CQE_RECV_QUEUE (UINT32_C(1) << 26)
#define EFA_CQE_HAS_IMM (UINT32_C(1) << 27)
#define EFA_CQE_OP_MASK (UINT32_C(7) << 28)
#define EFA_CQE_OP_WRITE (UINT32_C(2) << 28)

/* As libefa's efa_wc_read_opcode() has it, a receive with any other operation holds a message. */
static inline bool
efa_cqe_is_write(uint32_t ctrl)
{
	return (ctrl & EFA_CQE_OP_MASK) == EFA_CQE_OP_WRITE;
}

#define EFA_AH_UNKNOWN 0xffff
#define EFA_RNR_RETRY_FEW 3
#define EFA_RNR_RETRY_FOREVER 7

#define EFA_CQ_DB_EVENT_SHIFT 29
#define EFA_CQ_DB_EVENT_MASK 3u
#define EFA_CQ_DB_ARM (UINT32_C(1) << 31)

static inline enum efa_status
efa_cqe_status(uint32_t ctrl)
{
	uint8_t status = (uint8_t)(ctrl >> EFA_CQE_STATUS_SHIFT);

	if (status > EFA_STATUS_UNREACHABLE && status != EFA_STATUS_FEATURE_MISMATCH)
		return EFA_STATUS_OTHER;
	return (enum efa_status)status;
}

#endif /* EFA_IO_H */
