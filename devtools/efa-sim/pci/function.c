/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#include "function.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/pci_regs.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#define VENDOR_AMAZON 0x1d0f
#define CLASS_ETHERNET 0x0200

/* BAR 0 has the registers in its first page. QEMU emulates the MSI-X tables after it. */
#define REGISTER_BAR_SIZE 0x4000
#define MSIX_TABLE_OFFSET 0x2000
#define MSIX_PBA_OFFSET 0x3000

#define CAP_MSIX 0x40
/*
 * A vendor capability that the real adapter lacks. After its four-byte header come the number of
 * live objects of each kind and then the number of violations, 32 bits each, for tests in the
 * guest.
 */
#define CAP_CENSUS 0x50
#define CENSUS_SIZE (4 * (SIM_OBJ_KINDS + 2))

static void
config_set(struct function *fn, unsigned int offset, uint32_t value, size_t size)
{
	memcpy(&fn->config[offset], &value, size);
}

static void
config_init(struct function *fn)
{
	config_set(fn, PCI_VENDOR_ID, VENDOR_AMAZON, 2);
	config_set(fn, PCI_DEVICE_ID, fn->attr->pci_device_id, 2);
	config_set(fn, PCI_STATUS, PCI_STATUS_CAP_LIST, 2);
	config_set(fn, PCI_CLASS_DEVICE, CLASS_ETHERNET, 2);
	config_set(fn, PCI_BASE_ADDRESS_2,
		   PCI_BASE_ADDRESS_MEM_TYPE_64 | PCI_BASE_ADDRESS_MEM_PREFETCH, 4);
	config_set(fn, PCI_SUBSYSTEM_VENDOR_ID, VENDOR_AMAZON, 2);
	config_set(fn, PCI_SUBSYSTEM_ID, fn->attr->pci_device_id, 2);
	config_set(fn, PCI_CAPABILITY_LIST, CAP_MSIX, 1);

	config_set(fn, CAP_MSIX + PCI_CAP_LIST_ID, PCI_CAP_ID_MSIX, 1);
	config_set(fn, CAP_MSIX + PCI_CAP_LIST_NEXT, CAP_CENSUS, 1);
	config_set(fn, CAP_MSIX + PCI_MSIX_FLAGS, MSIX_VECTORS - 1, 2);
	config_set(fn, CAP_MSIX + PCI_MSIX_TABLE, MSIX_TABLE_OFFSET | REGION_REGISTERS, 4);
	config_set(fn, CAP_MSIX + PCI_MSIX_PBA, MSIX_PBA_OFFSET | REGION_REGISTERS, 4);

	config_set(fn, CAP_CENSUS + PCI_CAP_LIST_ID, PCI_CAP_ID_VNDR, 1);
	config_set(fn, CAP_CENSUS + PCI_CAP_FLAGS, CENSUS_SIZE, 1);
}

static void
config_take_census(struct function *fn)
{
	unsigned int offset = CAP_CENSUS + 4;

	for (int kind = 0; kind < SIM_OBJ_KINDS; kind++, offset += 4)
		config_set(fn, offset, sim_device_objects(fn->dev, kind), 4);
	config_set(fn, offset, sim_fabric_violations(fn->fabric), 4);
}

/* QEMU keeps the BARs and the MSI-X control word itself, which leaves the command register. */
static void
config_write(struct function *fn, uint64_t offset, const uint8_t *data, size_t size)
{
	for (size_t i = 0; i < size; i++)
		if (offset + i == PCI_COMMAND || offset + i == PCI_COMMAND + 1)
			fn->config[offset + i] = data[i];
}

static uint64_t
bar_size(uint64_t needed)
{
	uint64_t size = GUEST_PAGE_SIZE;

	while (size < needed)
		size *= 2;
	return size;
}

/* Each doorbell is alone in its page, and not at its start, so that a stray store is noticed. */
uint32_t
function_doorbell_offset(enum doorbell kind, uint32_t index)
{
	uint32_t page = index * DOORBELL_KINDS + kind;

	return page * GUEST_PAGE_SIZE + 4 * (1 + page % 1023);
}

static void
doorbell_write(struct function *fn, uint64_t offset, const void *data, size_t size)
{
	uint32_t page = offset / GUEST_PAGE_SIZE;
	uint32_t index = page / DOORBELL_KINDS;
	enum doorbell kind = page % DOORBELL_KINDS;
	uint32_t value;

	if (size != sizeof(value) || offset != function_doorbell_offset(kind, index)) {
		sim_violation(fn->dev, "a write of %zu bytes at %#" PRIx64 " is not a doorbell",
			      size, offset);
		return;
	}
	memcpy(&value, data, sizeof(value));
	if (kind == DOORBELL_SQ)
		sim_ring_sq(fn->dev, index, value);
	else if (kind == DOORBELL_RQ)
		sim_ring_rq(fn->dev, index, value);
	else
		sim_ring_cq(fn->dev, index, value);
}

uint64_t
function_region_size(const struct function *fn, uint32_t region)
{
	const struct sim_attr *attr = fn->attr;
	uint32_t queues = attr->max_qp > attr->max_cq ? attr->max_qp : attr->max_cq;

	switch (region) {
	case REGION_REGISTERS:
		return REGISTER_BAR_SIZE;
	case REGION_SEND_RINGS:
		return fn->send_rings.size;
	case REGION_DOORBELLS:
		return bar_size((uint64_t)queues * DOORBELL_KINDS * GUEST_PAGE_SIZE);
	case REGION_CONFIG:
		return CONFIG_SIZE;
	default:
		return 0;
	}
}

void
function_read(struct function *fn, uint32_t region, uint64_t offset, void *data, size_t size)
{
	memset(data, 0, size);
	if (region == REGION_CONFIG) {
		config_take_census(fn);
		memcpy(data, &fn->config[offset], size);
	} else if (region == REGION_SEND_RINGS) {
		memcpy(data, fn->send_rings.base + offset, size);
	} else if (region == REGION_DOORBELLS) {
		sim_violation(fn->dev, "the doorbell at %#" PRIx64 " was read", offset);
	}
}

void
function_write(struct function *fn, uint32_t region, uint64_t offset, const void *data, size_t size)
{
	uint32_t value;

	if (region == REGION_CONFIG) {
		config_write(fn, offset, data, size);
	} else if (region == REGION_SEND_RINGS) {
		memcpy(fn->send_rings.base + offset, data, size);
	} else if (region == REGION_DOORBELLS) {
		doorbell_write(fn, offset, data, size);
	} else if (size == sizeof(value) && offset % size == 0 && offset < sizeof(fn->registers)) {
		memcpy(&value, data, sizeof(value));
		registers_write(fn, offset, value);
	}
}

void
function_interrupt(struct function *fn, unsigned int vector)
{
	struct vector *v = &fn->vectors[vector];

	v->pending = v->eventfd < 0 || eventfd_write(v->eventfd, 1) != 0;
}

void
function_route_vector(struct function *fn, unsigned int vector, int eventfd)
{
	struct vector *v = &fn->vectors[vector];

	if (v->eventfd >= 0)
		close(v->eventfd);
	v->eventfd = eventfd;
	if (v->pending)
		function_interrupt(fn, vector);
}

void
function_reset(struct function *fn)
{
	sim_device_reset(fn->dev);
	for (uint32_t slot = 0; slot < fn->attr->max_qp; slot++)
		fn->send_rings.owners[slot] = FREE_SLOT;
	for (unsigned int vector = 0; vector < MSIX_VECTORS; vector++)
		fn->vectors[vector].pending = false;
	memset(fn->event_queues, 0, sizeof(fn->event_queues));
	memset(fn->registers, 0, sizeof(fn->registers));
	fn->commands = fn->responses = fn->notices = (struct ring){0};
	fn->notice_groups = 0;
}

static int
send_rings_init(struct send_rings *rings, const struct sim_attr *attr)
{
	int ret;

	rings->slot_size = bar_size(attr->max_llq_size);
	rings->size = bar_size((uint64_t)rings->slot_size * attr->max_qp);
	rings->owners = calloc(attr->max_qp, sizeof(*rings->owners));
	if (rings->owners == NULL)
		return -ENOMEM;
	rings->fd = memfd_create("efa-send-rings", MFD_CLOEXEC);
	if (rings->fd >= 0 && ftruncate(rings->fd, (off_t)rings->size) == 0) {
		rings->base =
			mmap(NULL, rings->size, PROT_READ | PROT_WRITE, MAP_SHARED, rings->fd, 0);
		if (rings->base != MAP_FAILED)
			return 0;
	}
	ret = -errno;
	if (rings->fd >= 0)
		close(rings->fd);
	free(rings->owners);
	return ret;
}

int
function_init(struct function *fn, struct sim_fabric *fabric, unsigned int index)
{
	int ret;

	*fn = (struct function){.fabric = fabric, .dev = sim_fabric_device(fabric, index)};
	fn->attr = sim_device_attr(fn->dev);
	ret = send_rings_init(&fn->send_rings, fn->attr);
	if (ret != 0)
		return ret;
	for (unsigned int vector = 0; vector < MSIX_VECTORS; vector++)
		fn->vectors[vector].eventfd = -1;
	guest_memory_init(&fn->memory);
	config_init(fn);
	function_reset(fn);
	return 0;
}

void
function_fini(struct function *fn)
{
	function_reset(fn);
	for (unsigned int vector = 0; vector < MSIX_VECTORS; vector++)
		function_route_vector(fn, vector, -1);
	guest_memory_fini(&fn->memory);
	munmap(fn->send_rings.base, fn->send_rings.size);
	close(fn->send_rings.fd);
	free(fn->send_rings.owners);
}
