/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * Between the preloaded library and the simulator.
 *
 * An open device is a socket connected to its node. Each request brings a socket of its own for
 * the reply, so threads and forked children share the device with no lock and no state.
 */

#ifndef EFA_SIM_PROTOCOL_H
#define EFA_SIM_PROTOCOL_H

#include <stdint.h>

/* In the simulator's folder. */
#define UV_CONTROL_PATH "/control"
#define UV_NETLINK_PATH "/netlink"
#define UV_NODE_PATH "/uverbs"

#define UV_NODE_MAJOR 231
#define UV_NODE_FIRST_MINOR 192
#define UV_NETLINK_PORT 0x5efa

/* A counter file is empty. It has this mode, and its number for a modification time. */
#define UV_COUNTER_MODE 01444

enum uv_request_type {
	UV_IOCTL,	  /* addr: the header; may bring a completion channel or a dma-buf */
	UV_MMAP,	  /* addr: the key; value: the length. The reply brings the memory */
	UV_CLOSE,	  /* the reply socket is shut down once close() has returned */
	UV_DOORBELL,	  /* addr: the key and the offset; value: what was written */
	UV_DEVICE_READ,	  /* addr: the key and the offset */
	UV_BACKWARD_WRITE /* addr: the key and the offset */
};

struct uv_request {
	uint64_t type;
	uint64_t addr;
	uint64_t value;
};

enum uv_trap {
	UV_TRAP_NONE,
	UV_TRAP_DOORBELL,
	UV_TRAP_SEND_RING,
};

#define UV_PATCHES 8

/* The library stores the outputs itself, where tools that track memory can see it. */
struct uv_reply {
	uint64_t registered_addr;
	uint64_t registered_length;
	int32_t error;
	uint32_t trap;
	uint32_t ring_offset;
	uint32_t patch_count;
	struct uv_patch {
		uint64_t addr;
		uint32_t length; /* of the next bytes of data */
		uint32_t is_fd;	 /* the descriptor that comes with the reply is stored instead */
	} patches[UV_PATCHES];
	uint8_t data[1024];
};

#endif /* EFA_SIM_PROTOCOL_H */
