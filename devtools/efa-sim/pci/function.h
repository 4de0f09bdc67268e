/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* One simulated adapter as a PCI function: what the Linux efa driver binds to. */

#ifndef EFA_SIM_FUNCTION_H
#define EFA_SIM_FUNCTION_H

#include "device/adapter.h"
#include "device/common.h"
#include "guest_memory.h"

#define GUEST_PAGE_SIZE 4096
#define CONFIG_SIZE 256
#define REGISTER_COUNT 32
#define MSIX_VECTORS 8
#define MAX_EVENT_QUEUES (MSIX_VECTORS - 1) /* one vector is the admin queue's */

/* Regions 0 to 5 are BARs, and a 64-bit BAR takes two numbers. */
enum region {
	REGION_REGISTERS = 0,
	REGION_SEND_RINGS = 2,
	REGION_DOORBELLS = 4,
	REGION_CONFIG = 7,
};

enum doorbell {
	DOORBELL_SQ,
	DOORBELL_RQ,
	DOORBELL_CQ,
	DOORBELL_KINDS,
};

/* A ring in guest memory whose entries carry a phase bit, which is 1 on the first lap. */
struct ring {
	uint8_t *entries; /* NULL until the guest sets the ring up */
	uint32_t count;	  /* entries that the adapter has passed */
	uint16_t depth;
	uint16_t entry_size;
	uint8_t vector;
};

struct event_queue {
	struct function *fn;
	struct ring ring;
	bool armed;
	bool pending; /* an event came while the queue was not armed */
};

struct vector {
	int eventfd; /* or -1 */
	bool pending;
};

#define FREE_SLOT (-1)

/* Device memory, cut into one slot for each send ring. */
struct send_rings {
	uint8_t *base;
	uint64_t size;
	uint32_t slot_size;
	int32_t *owners; /* the queue pair of each slot, or FREE_SLOT */
	int fd;
};

struct function {
	struct sim_fabric *fabric;
	struct sim_device *dev;
	const struct sim_attr *attr;
	struct guest_memory memory;
	struct send_rings send_rings;
	struct vector vectors[MSIX_VECTORS];
	struct event_queue event_queues[MAX_EVENT_QUEUES];
	struct ring commands;
	struct ring responses;
	struct ring notices; /* asynchronous events */
	uint32_t notice_groups;
	uint32_t registers[REGISTER_COUNT];
	uint8_t config[CONFIG_SIZE];
};

/* function.c: configuration space, BARs and interrupts. */

int function_init(struct function *fn, struct sim_fabric *fabric, unsigned int index);
void function_fini(struct function *fn);
void function_reset(struct function *fn);

uint64_t function_region_size(const struct function *fn, uint32_t region);
void function_read(struct function *fn, uint32_t region, uint64_t offset, void *data, size_t size);
void function_write(struct function *fn, uint32_t region, uint64_t offset, const void *data,
		    size_t size);
uint32_t function_doorbell_offset(enum doorbell kind, uint32_t index);

/* Takes over eventfd, which may be -1. */
void function_route_vector(struct function *fn, unsigned int vector, int eventfd);
void function_interrupt(struct function *fn, unsigned int vector);

/* registers.c: BAR 0 and the rings that it sets up. */

void registers_write(struct function *fn, uint32_t offset, uint32_t value);
void registers_keep_alive(struct function *fn);
/* Adds a completion event for cq to the event queue arg. */
void event_queue_notify(void *arg, uint16_t cq);

#endif /* EFA_SIM_FUNCTION_H */
