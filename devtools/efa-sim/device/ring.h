/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The ring formats, written apart from the driver's so that the two share no mistake. */

#ifndef EFA_SIM_RING_H
#define EFA_SIM_RING_H

#include <assert.h>
#include <stdint.h>

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the rings are little-endian");

enum ring_opcode {
	RING_OP_SEND,
	RING_OP_READ,
	RING_OP_WRITE,
};

enum ring_status {
	RING_OK = 0,
	RING_FLUSHED = 1,
	RING_INTERNAL_ERROR = 2,
	RING_UNSUPPORTED_OP = 3,
	RING_BAD_AH = 4,
	RING_BAD_LKEY = 5,
	RING_TOO_LONG = 6,
	RING_REMOTE_BAD_ADDRESS = 7,
	RING_REMOTE_ABORT = 8,
	RING_REMOTE_BAD_QPN = 9,
	RING_REMOTE_NOT_READY = 10,
	RING_REMOTE_TOO_SHORT = 11,
	RING_UNRESPONSIVE = 13,
	RING_REMOTE_UNKNOWN_PEER = 14,
	RING_UNREACHABLE = 15,
	RING_FEATURE_MISMATCH = 18,
};

#define RING_KEY_MASK 0xffffffu
#define RING_UNKNOWN_AH 0xffff
#define RING_UD_HEADER 40
#define RING_SEND_SGES 2
#define RING_INLINE_64 32
#define RING_INLINE_128 80

struct ring_sge {
	uint32_t length;
	uint32_t key;
	uint64_t addr;
};

#define WQE1_OPCODE 0x0f
#define WQE1_IMM 0x10
#define WQE1_INLINE 0x20
#define WQE1_ZERO 0x40
#define WQE1_META 0x80
#define WQE2_PHASE 0x01
#define WQE2_REQUIRED 0x1c /* first, last, completion wanted */
#define WQE2_ZERO 0xe2
#define WQE3_ZERO 0xfc

struct ring_wqe {
	uint16_t req_id;
	uint8_t ctrl1;
	uint8_t ctrl2;
	uint16_t dest_qpn;
	uint16_t length; /* inline bytes, or buffers */
	uint32_t imm;
	uint16_t ah;
	uint8_t ctrl3;
	uint8_t zero1;
	uint32_t qkey;
	uint16_t zero2[3];
	uint16_t req_id_high[3];
	union {
		struct ring_sge sge[RING_SEND_SGES];
		uint8_t bytes[RING_INLINE_128];
		struct {
			struct ring_sge remote;
			union {
				struct ring_sge local;
				uint8_t bytes[RING_INLINE_128];
			};
		} rdma;
	};
};
static_assert(sizeof(struct ring_wqe) == 128, "the long form of a send entry");

#define RX_DESC_ZERO 0x3f000000u
#define RX_DESC_FIRST 0x40000000u
#define RX_DESC_LAST 0x80000000u

struct ring_rx_desc {
	uint64_t addr;
	uint16_t req_id;
	uint16_t length;
	uint32_t key_and_flags;
};
static_assert(sizeof(struct ring_rx_desc) == 16, "a receive descriptor");

#define CQE_PHASE 0x01
#define CQE_SEND_QUEUE 0x02
#define CQE_RECV_QUEUE 0x04
#define CQE_IMM 0x08
#define CQE_OPCODE_SHIFT 4
#define CQE_UNSOLICITED 0x80

struct ring_cqe {
	uint16_t req_id;
	uint8_t status;
	uint8_t flags;
	uint16_t qpn;
	union {
		uint16_t req_id_high[3];
		struct {
			uint16_t length;
			uint16_t ah;
			uint16_t src_qpn;
		};
	};
	uint32_t imm;
	union {
		uint16_t length_high;
		uint8_t src_gid[16];
	};
};
static_assert(sizeof(struct ring_cqe) == 32, "the long form of a completion");

#define CQ_DB_SEQUENCE_SHIFT 29
#define CQ_DB_SEQUENCE_MASK 3u
#define CQ_DB_ARM 0x80000000u
#define CQ_DB_ZERO 0x1fff0000u

#endif /* EFA_SIM_RING_H */
