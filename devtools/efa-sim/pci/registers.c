/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/*
 * BAR 0, and the framing of the rings that it sets up: admin commands and their responses,
 * asynchronous notices, and event queues. Linux's efa_com.c is the other end.
 */

#include <errno.h>
#include <string.h>

#include "admin.h"

/* Word indexes. */
enum reg {
	REG_VERSION = 0x00 / 4,
	REG_CONTROLLER_VERSION = 0x04 / 4,
	REG_CAPS = 0x08 / 4,
	REG_COMMAND_BASE = 0x10 / 4, /* a base is two registers, the low half first */
	REG_COMMAND_CAPS = 0x18 / 4,
	REG_RESPONSE_BASE = 0x20 / 4,
	REG_RESPONSE_CAPS = 0x28 / 4,
	REG_COMMAND_DOORBELL = 0x2c / 4,
	REG_NOTICE_CAPS = 0x34 / 4,
	REG_NOTICE_BASE = 0x38 / 4,
	REG_NOTICE_CONSUMED = 0x40 / 4,
	REG_INTERRUPT_MASK = 0x4c / 4,
	REG_CONTROL = 0x54 / 4,
	REG_STATUS = 0x58 / 4,
	REG_READ_REQUEST = 0x5c / 4,
	REG_READ_BASE = 0x60 / 4,
	REG_EVENT_DOORBELL = 0x68 / 4,
};

#define VERSION_PLAIN 1	  /* 0.1: commands of 64 bytes */
#define VERSION_CHECKED 3 /* 0.3: commands of 128 bytes, and checksums both ways */
#define CONTROLLER_VERSION 1
#define CAPS_RESET_POLLS (31 << 1)
#define CAPS_DMA_WIDTH (48 << 8)
#define CONTROL_RESET 0x1
#define STATUS_READY 0x1
#define STATUS_RESETTING 0x8
#define EVENT_DOORBELL_ARM 0x80000000

#define PHASE 0x1
#define PLAIN_COMMAND_SIZE 64
#define CHECKED_COMMAND_SIZE 128
#define NOTICE_SIZE 64

enum status {
	STATUS_SUCCESS = 0,
	STATUS_NO_RESOURCES = 1,
	STATUS_UNSUPPORTED = 3,
	STATUS_MALFORMED = 4,
	STATUS_BAD_PARAMETER = 5,
};

struct command_header {
	uint16_t id;
	uint8_t opcode;
	uint8_t flags;
	/* The plain header ends here. */
	uint16_t checksum;
	uint8_t reserved[6];
};

union command {
	struct command_header header;
	uint8_t bytes[CHECKED_COMMAND_SIZE];
};

struct response {
	uint16_t id;
	uint8_t status;
	uint8_t flags;
	uint16_t checksum;
	uint16_t reserved;
	union admin_result result;
};

_Static_assert(sizeof(struct response) == 64, "the size of an admin response");

struct notice {
	uint16_t group;
	uint16_t syndrome;
	uint8_t flags;
	uint8_t rest[NOTICE_SIZE - 5];
};

/* Which generation has which admin format is not public. This choice gets both exercised. */
static bool
has_checksums(const struct function *fn)
{
	return fn->attr->caps & SIM_CAP_COUNTERS;
}

/* CRC-16/USB: polynomial 0x8005 reflected, inverted before and after. */
static uint16_t
checksum(const void *data, size_t size)
{
	const uint8_t *bytes = data;
	uint16_t crc = 0xffff;

	for (size_t i = 0; i < size; i++) {
		crc ^= bytes[i];
		for (int bit = 0; bit < 8; bit++)
			crc = (crc >> 1) ^ (crc & 1 ? 0xa001 : 0);
	}
	return crc ^ 0xffff;
}

static uint64_t
base_register(const struct function *fn, enum reg low)
{
	return fn->registers[low] | (uint64_t)fn->registers[low + 1] << 32;
}

static uint8_t
ring_phase(const struct ring *ring)
{
	return ring->count & ring->depth ? 0 : PHASE;
}

static uint8_t *
ring_advance(struct ring *ring)
{
	return ring->entries + (size_t)(ring->count++ & (ring->depth - 1)) * ring->entry_size;
}

/* The guest may be polling, so the byte with the phase bit goes last. */
static void
ring_push(struct ring *ring, const void *entry, size_t phase_offset)
{
	const uint8_t *bytes = entry;
	uint8_t *slot = ring_advance(ring);
	size_t after = phase_offset + 1;

	memcpy(slot, bytes, phase_offset);
	memcpy(slot + after, bytes + after, ring->entry_size - after);
	__atomic_store_n(&slot[phase_offset], bytes[phase_offset], __ATOMIC_RELEASE);
}

int
ring_init(struct function *fn, struct ring *ring, const struct ring *shape, uint64_t addr)
{
	size_t size = (size_t)shape->depth * shape->entry_size;

	if (size == 0 || (shape->depth & (shape->depth - 1)) != 0 || shape->vector >= MSIX_VECTORS)
		return -EINVAL;
	*ring = *shape;
	ring->entries = guest_memory_at(&fn->memory, addr, size);
	return ring->entries == NULL ? -EINVAL : 0;
}

static void
set_up_ring(struct function *fn, struct ring *ring, enum reg base, uint32_t caps, size_t entry_size)
{
	struct ring shape = {
		.depth = caps & 0xffff, .entry_size = (caps >> 16) & 0xff, .vector = caps >> 24};

	if (shape.entry_size != entry_size ||
	    ring_init(fn, ring, &shape, base_register(fn, base)) != 0)
		sim_violation(fn->dev, "bad admin ring: capabilities %#x", caps);
}

static void
interrupt_unless_masked(struct function *fn, const struct ring *ring)
{
	if (fn->registers[REG_INTERRUPT_MASK] == 0)
		function_interrupt(fn, ring->vector);
}

static enum status
execute(struct function *fn, union command *command, union admin_result *result)
{
	struct admin_request request = {.opcode = command->header.opcode,
					.flags = command->header.flags};
	size_t header_size = offsetof(struct command_header, checksum);

	if (has_checksums(fn)) {
		uint16_t expected = command->header.checksum;

		command->header.checksum = 0;
		if (checksum(command, sizeof(*command)) != expected)
			return STATUS_MALFORMED;
		header_size = sizeof(struct command_header);
	}
	memcpy(&request.args, command->bytes + header_size, sizeof(request.args));

	switch (admin_execute(fn, &request, result)) {
	case 0:
		return STATUS_SUCCESS;
	case -ENOMEM:
		return STATUS_NO_RESOURCES;
	case -EOPNOTSUPP:
		return STATUS_UNSUPPORTED;
	default:
		return STATUS_BAD_PARAMETER;
	}
}

static void
run_commands(struct function *fn, uint16_t produced)
{
	if (fn->commands.entries == NULL || fn->responses.entries == NULL ||
	    (uint16_t)(produced - fn->commands.count) > fn->commands.depth) {
		sim_violation(fn->dev, "the admin doorbell is outside its ring");
		return;
	}
	while ((uint16_t)fn->commands.count != produced) {
		uint8_t phase = ring_phase(&fn->commands);
		struct response response = {.flags = ring_phase(&fn->responses)};
		union command command = {0};

		memcpy(&command, ring_advance(&fn->commands), fn->commands.entry_size);
		response.id = command.header.id;
		if ((command.header.flags & PHASE) == phase)
			response.status = execute(fn, &command, &response.result);
		else
			response.status = STATUS_MALFORMED;
		if (has_checksums(fn))
			response.checksum = checksum(&response, sizeof(response));
		ring_push(&fn->responses, &response, offsetof(struct response, flags));
	}
	interrupt_unless_masked(fn, &fn->responses);
}

void
registers_keep_alive(struct function *fn)
{
	struct ring *ring = &fn->notices;
	struct notice notice = {.group = NOTICE_KEEP_ALIVE, .flags = ring_phase(ring)};

	if (!(fn->notice_groups & (1 << NOTICE_KEEP_ALIVE)) ||
	    (uint16_t)(ring->count - fn->registers[REG_NOTICE_CONSUMED]) >= ring->depth)
		return;
	ring_push(ring, &notice, offsetof(struct notice, flags));
	interrupt_unless_masked(fn, ring);
}

static void
event_queue_signal(struct event_queue *eq)
{
	if (!eq->armed || !eq->pending)
		return;
	eq->armed = false;
	eq->pending = false;
	function_interrupt(eq->fn, eq->ring.vector);
}

void
event_queue_notify(void *arg, uint16_t cq)
{
	struct event_queue *eq = arg;
	uint32_t event[EVENT_SIZE / 4] = {ring_phase(&eq->ring), 0, cq};

	if (eq->ring.entries == NULL) /* shutdown destroys event queues before their users */
		return;
	ring_push(&eq->ring, event, 0);
	eq->pending = true;
	event_queue_signal(eq);
}

static void
arm_event_queue(struct function *fn, uint32_t value)
{
	uint16_t index = value & 0xffff;

	if (index >= MAX_EVENT_QUEUES || fn->event_queues[index].ring.entries == NULL) {
		sim_violation(fn->dev, "doorbell for event queue %u, which does not exist", index);
		return;
	}
	fn->event_queues[index].armed = value & EVENT_DOORBELL_ARM;
	event_queue_signal(&fn->event_queues[index]);
}

static uint32_t
register_value(const struct function *fn, unsigned int reg)
{
	switch (reg) {
	case REG_VERSION:
		return has_checksums(fn) ? VERSION_CHECKED : VERSION_PLAIN;
	case REG_CONTROLLER_VERSION:
		return CONTROLLER_VERSION;
	case REG_CAPS:
		return CAPS_RESET_POLLS | CAPS_DMA_WIDTH;
	case REG_STATUS:
		return STATUS_READY |
		       (fn->registers[REG_CONTROL] & CONTROL_RESET ? STATUS_RESETTING : 0);
	default:
		return reg < REGISTER_COUNT ? fn->registers[reg] : 0;
	}
}

/* The driver never loads from the BAR: it asks, and the answer comes by DMA after the request. */
static void
answer_read(struct function *fn, uint32_t request)
{
	uint64_t addr = base_register(fn, REG_READ_BASE);
	uint32_t *answer = guest_memory_at(&fn->memory, addr, 2 * sizeof(*answer));

	if (addr == 0 || answer == NULL) {
		sim_violation(fn->dev, "a register read has nowhere to go");
		return;
	}
	answer[1] = register_value(fn, (request >> 16) / 4);
	__atomic_store_n(&answer[0], request, __ATOMIC_RELEASE);
}

static void
reset(struct function *fn)
{
	unsigned int alive = 0;

	for (int kind = 0; kind < SIM_OBJ_KINDS; kind++)
		alive += sim_device_objects(fn->dev, kind);
	if (alive != 0)
		sim_violation(fn->dev, "%u objects are still alive at the driver's reset", alive);
	function_reset(fn);
}

void
registers_write(struct function *fn, uint32_t offset, uint32_t value)
{
	unsigned int reg = offset / 4;

	if (reg == REG_CONTROL && (value & CONTROL_RESET))
		reset(fn);
	fn->registers[reg] = value;

	switch (reg) {
	case REG_COMMAND_CAPS:
		set_up_ring(fn, &fn->commands, REG_COMMAND_BASE, value,
			    has_checksums(fn) ? CHECKED_COMMAND_SIZE : PLAIN_COMMAND_SIZE);
		break;
	case REG_RESPONSE_CAPS:
		set_up_ring(fn, &fn->responses, REG_RESPONSE_BASE, value, sizeof(struct response));
		break;
	case REG_NOTICE_CAPS:
		set_up_ring(fn, &fn->notices, REG_NOTICE_BASE, value, sizeof(struct notice));
		break;
	case REG_COMMAND_DOORBELL:
		run_commands(fn, value);
		break;
	case REG_READ_REQUEST:
		answer_read(fn, value);
		break;
	case REG_EVENT_DOORBELL:
		arm_event_queue(fn, value);
		break;
	default:
		break;
	}
}
