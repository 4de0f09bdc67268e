/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Questions about devices, protection domains, regions, address handles and completion queues. */

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "answers.h"

static void
ask_limits(struct ibv_context *context)
{
	struct ibv_device_attr_ex ex;
	const struct ibv_device_attr *attr = &ex.orig_attr;

	NEED(ibv_query_device_ex(context, NULL, &ex) == 0);
	say("fw_ver: %s", attr->fw_ver);
	SHOW(attr->node_guid), SHOW(attr->sys_image_guid), SHOW(attr->device_cap_flags);
	SHOW(attr->vendor_id), SHOW(attr->vendor_part_id), SHOW(attr->hw_ver);
	SHOW(attr->max_mr_size), SHOW(attr->page_size_cap), SHOW(attr->max_mr);
	SHOW(attr->max_qp), SHOW(attr->max_qp_wr), SHOW(attr->max_sge), SHOW(attr->max_sge_rd);
	SHOW(attr->max_cq), SHOW(attr->max_cqe), SHOW(attr->max_pd), SHOW(attr->max_ah);
	SHOW(attr->max_srq), SHOW(attr->max_pkeys), SHOW(attr->phys_port_cnt);
	SHOW(ex.device_cap_flags_ex), SHOW(ex.odp_caps.general_caps), SHOW(ex.phys_port_cnt_ex);
}

static void
ask_port(struct ibv_context *context)
{
	struct ibv_gid_entry entries[2];
	struct ibv_port_attr port;
	union ibv_gid gid;
	__be16 pkey = 0;

	NEED(ibv_query_port(context, 1, &port) == 0);
	SHOW(port.state), SHOW(port.phys_state), SHOW(port.link_layer), SHOW(port.flags);
	SHOW(port.max_mtu), SHOW(port.active_mtu), SHOW(port.max_msg_sz), SHOW(port.max_vl_num);
	SHOW(port.gid_tbl_len), SHOW(port.pkey_tbl_len), SHOW(port.lid), SHOW(port.lmc);
	SHOW(port.active_width), SHOW(port.active_speed), SHOW(port.port_cap_flags);
	ASK(ibv_query_port(context, 0, &port));
	ASK(ibv_query_port(context, 2, &port));

	ASK(ibv_query_gid(context, 1, 1, &gid));
	ASK(ibv_query_gid(context, 2, 0, &gid));
	ASK(ibv_query_gid_ex(context, 1, 1, entries, 0));
	ASK(ibv_query_gid_ex(context, 1, 0, entries, 1));
	if (ASK(ibv_query_gid_ex(context, 1, 0, entries, 0)))
		SHOW(entries->gid.global.interface_id), SHOW(entries->gid_type),
			SHOW(entries->ndev_ifindex);
	SHOW(ibv_query_gid_table(context, entries, DIM(entries), 0));
	ASK(ibv_query_pkey(context, 1, 0, &pkey));
	SHOW(pkey);
	ASK(ibv_query_pkey(context, 1, 1, &pkey));
}

void
ask_device(struct end *a, struct end *b)
{
	struct ibv_device *device = a->context->device;
	struct ibv_srq_init_attr srq = {.attr = {.max_wr = 1, .max_sge = 1}};

	say("%s is %s", device->name, device->dev_name);
	SHOW(device->node_type), SHOW(device->transport_type), SHOW(ibv_get_device_guid(device));
	SHOW(ibv_get_device_index(device) >= 0);
	SHOW(ibv_get_device_index(device) != ibv_get_device_index(b->context->device));
	SHOW(ibv_is_fork_initialized());
	SHOW(a->context->num_comp_vectors > 0), SHOW(a->context->async_fd >= 0);
	SHOW(a->efa.max_sq_wr), SHOW(a->efa.max_rq_wr), SHOW(a->efa.max_sq_sge);
	SHOW(a->efa.max_rq_sge), SHOW(a->efa.inline_buf_size), SHOW(a->efa.device_caps);
	SHOW(a->efa.max_rdma_size);
	ask_limits(a->context);
	ask_port(a->context);
	MAKE(ibv_create_srq(a->pd, &srq));
	MAKE(ibv_alloc_mw(a->pd, IBV_MW_TYPE_1));
}

static void
list_folder(const char *base, const char *name)
{
	char path[PATH_MAX];
	struct dirent **entries;
	int count;

	snprintf(path, sizeof(path), "%s/%s", base, name);
	count = scandir(path, &entries, NULL, alphasort);
	if (!say_status(count < 0 ? -1 : 0, "list %s", name))
		return;
	for (int i = 0; i < count; i++) {
		say("%s/%s", name, entries[i]->d_name);
		free(entries[i]);
	}
	free(entries);
}

void
ask_sysfs(struct end *a, __attribute__((unused)) struct end *b)
{
	static const char *const files[] = {
		"node_type",	   "node_guid",		 "device/vendor",  "device/device",
		"device/modalias", "device/class",	 "ports/1/state",  "ports/1/phys_state",
		"ports/1/rate",	   "ports/1/link_layer", "ports/1/gids/0",
	};
	const char *base = a->context->device->ibdev_path;

	for (size_t i = 0; i < DIM(files); i++) {
		char text[256];

		if (!read_sysfs(a, files[i], text, sizeof(text)))
			say_status(-1, "%s", files[i]);
		else
			say("%s: %s", files[i], text);
	}
	list_folder(base, "hw_counters");
	list_folder(base, "ports/1/hw_counters");
	list_folder(base, "device/infiniband");
	list_folder(base, "device/infiniband_verbs");
}

void
ask_pd(struct end *a, struct end *b)
{
	struct ibv_pd *pd = MAKE(ibv_alloc_pd(a->context));
	struct ibv_qp_init_attr_ex attr = qp_attributes(a, IBV_QPT_DRIVER);
	struct ibv_mr *mr;
	struct ibv_ah *ah;
	struct ibv_qp *qp;
	uint32_t handle;

	NEED(pd != NULL);
	NEED((mr = ibv_reg_mr(pd, a->buffer, PAGE, 0)) != NULL);
	say_status(ibv_dealloc_pd(pd), "free a domain that has a region");
	ASK(ibv_dereg_mr(mr));
	NEED((ah = make_ah(pd, &b->gid)) != NULL);
	say_status(ibv_dealloc_pd(pd), "free a domain that has an address handle");
	ASK(ibv_destroy_ah(ah));
	attr.pd = pd;
	NEED((qp = make_qp(a, &attr)) != NULL);
	say_status(ibv_dealloc_pd(pd), "free a domain that has a queue pair");
	ASK(ibv_destroy_qp(qp));

	handle = pd->handle;
	pd->handle = 9999;
	say_status(ibv_dealloc_pd(pd), "free a domain by an unknown handle");
	say_object(ibv_reg_mr(pd, a->buffer, PAGE, 0), "register in an unknown domain");
	pd->handle = a->cq->handle;
	say_status(ibv_dealloc_pd(pd), "free a domain by a completion queue's handle");
	say_object(make_ah(pd, &b->gid), "an address handle in a completion queue");
	pd->handle = handle;
	ASK(ibv_dealloc_pd(pd));
}

static void
try_mr(const char *what, struct ibv_pd *pd, void *addr, size_t size, uint64_t iova,
       unsigned int access)
{
	struct ibv_mr *mr = ibv_reg_mr_iova2(pd, addr, size, iova, access);

	if (say_object(mr, "register %s, access %#x", what, access) != NULL)
		ASK(ibv_dereg_mr(mr));
}

static void
try_range(const char *what, struct ibv_pd *pd, void *addr, size_t size)
{
	try_mr(what, pd, addr, size, (uintptr_t)addr, 0);
	try_mr(what, pd, addr, size, (uintptr_t)addr, IBV_ACCESS_LOCAL_WRITE);
}

void
ask_mr(struct end *a, __attribute__((unused)) struct end *b)
{
	uint8_t *holed = map_pages(3 * PAGE, PROT_READ | PROT_WRITE);
	uint8_t *read_only = map_pages(PAGE, PROT_READ);
	uint8_t *closed = map_pages(PAGE, PROT_NONE);
	uintptr_t iova = (uintptr_t)a->buffer;

	for (unsigned int access = 0; access < 16; access++)
		try_mr("a page", a->pd, a->buffer, PAGE, iova, access);
	for (unsigned int bit = 4; bit < 32; bit++)
		try_mr("a page", a->pd, a->buffer, PAGE, iova, 1U << bit | IBV_ACCESS_LOCAL_WRITE);
	try_mr("at address 0 for the device", a->pd, a->buffer, PAGE, 0, 0);
	try_mr("at another offset in the page", a->pd, a->buffer, PAGE, iova + 1, 0);
	try_mr("at the end of the device's addresses", a->pd, a->buffer, 2 * PAGE, -PAGE, 0);

	munmap(holed + PAGE, PAGE);
	try_range("one odd byte", a->pd, a->buffer + 1, 1);
	try_range("across pages", a->pd, a->buffer + PAGE - 1, 5 * PAGE);
	try_range("nothing", a->pd, a->buffer, 0);
	try_range("nothing inside a page", a->pd, a->buffer + 1, 0);
	try_range("a null pointer", a->pd, NULL, PAGE);
	try_range("a range with a hole", a->pd, holed, 3 * PAGE);
	try_range("read-only memory", a->pd, read_only, PAGE);
	try_range("inaccessible memory", a->pd, closed, PAGE);
	try_range("a range that wraps", a->pd, a->buffer, SIZE_MAX);
	MAKE(ibv_reg_dmabuf_mr(a->pd, 0, PAGE, 0, -1, IBV_ACCESS_LOCAL_WRITE));
	ASK(ibv_rereg_mr(a->mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, 0));
}

static void
try_ah(const char *what, struct ibv_pd *pd, struct ibv_ah_attr attr)
{
	struct ibv_ah *ah = say_object(ibv_create_ah(pd, &attr), "address handle %s", what);

	if (ah != NULL)
		ASK(ibv_destroy_ah(ah));
}

static uint16_t
ah_number(struct ibv_ah *ah)
{
	struct efadv_ah_attr attr;

	NEED(ah != NULL && efadv_query_ah(ah, &attr, sizeof(attr)) == 0);
	return attr.ahn;
}

void
ask_ah(struct end *a, struct end *b)
{
	const struct ibv_ah_attr good = {.grh.dgid = b->gid, .is_global = 1, .port_num = 1};
	struct ibv_ah *again = make_ah(a->pd, &b->gid);
	struct ibv_ah *self = make_ah(a->pd, &a->gid);
	struct ibv_ah_attr attr;

	SHOW(ah_number(again) == ah_number(a->to_other));
	SHOW(ah_number(self) == ah_number(a->to_other));
	ASK(ibv_destroy_ah(again));
	ASK(ibv_destroy_ah(self));

	attr = good, attr.port_num = 0;
	try_ah("on port 0", a->pd, attr);
	attr = good, attr.port_num = 2;
	try_ah("on port 2", a->pd, attr);
	attr = good, attr.is_global = 0;
	try_ah("with no global route", a->pd, attr);
	attr = good, attr.grh.sgid_index = 1;
	try_ah("from a second GID", a->pd, attr);
	attr = good, attr.grh.dgid.raw[13] ^= 0x5a;
	try_ah("to nobody", a->pd, attr);
	attr = good, attr.grh.dgid = (union ibv_gid){0};
	try_ah("to the zero GID", a->pd, attr);
	attr = good, attr.sl = 15, attr.dlid = 7;
	try_ah("with InfiniBand's fields", a->pd, attr);
}

static void
try_cq(struct ibv_context *context, int entries, int vector)
{
	struct ibv_cq *cq = ibv_create_cq(context, entries, NULL, NULL, vector);

	if (say_object(cq, "completion queue of %d, vector %d", entries, vector) != NULL) {
		SHOW(cq->cqe);
		ASK(ibv_destroy_cq(cq));
	}
}

void
ask_cq(struct end *a, __attribute__((unused)) struct end *b)
{
	const int sizes[] = {0, 1, 2, 3, 100, a->limits.max_cqe, a->limits.max_cqe + 1, -1};
	struct ibv_cq_init_attr_ex attr = {
		.cqe = 8,
		.comp_mask = IBV_CQ_INIT_ATTR_MASK_FLAGS,
		.flags = IBV_CREATE_CQ_ATTR_IGNORE_OVERRUN,
	};
	struct ibv_modify_cq_attr moderation = {.attr_mask = IBV_CQ_ATTR_MODERATE};
	struct ibv_qp *qp = make_srd(a);

	for (size_t i = 0; i < DIM(sizes); i++)
		try_cq(a->context, sizes[i], 0);
	try_cq(a->context, 8, 1000);
	try_cq(a->context, 8, -1);
	MAKE(ibv_create_cq_ex(a->context, &attr));
	ASK(ibv_resize_cq(a->cq, 1024));
	ASK(ibv_modify_cq(a->cq, &moderation));
	say_status(ibv_destroy_cq(a->cq), "destroy a completion queue that has a queue pair");
	ASK(ibv_destroy_qp(qp));
}

/* Each makes objects until the device refuses, and frees them. */

static void *
one_pd(struct end *end)
{
	return ibv_alloc_pd(end->context);
}

static void *
one_cq(struct end *end)
{
	return ibv_create_cq(end->context, 8, NULL, NULL, 0);
}

static void *
one_qp(struct end *end)
{
	struct ibv_qp_init_attr_ex attr = qp_attributes(end, IBV_QPT_DRIVER);

	return make_qp(end, &attr);
}

static size_t
exhaust(const char *what, struct end *end, void *(*make)(struct end *end), void **objects,
	size_t room)
{
	size_t count = 0;

	while (count < room && (objects[count] = make(end)) != NULL)
		count++;
	say_status(count < room ? -1 : 0, "%s after %zu", what, count);
	return count;
}

void
ask_exhaustion(struct end *a, __attribute__((unused)) struct end *b)
{
	static void *objects[4096];
	size_t count;

	for (count = exhaust("domain", a, one_pd, objects, DIM(objects)); count > 0; count--)
		NEED(ibv_dealloc_pd(objects[count - 1]) == 0);
	for (count = exhaust("completion queue", a, one_cq, objects, DIM(objects)); count > 0;
	     count--)
		NEED(ibv_destroy_cq(objects[count - 1]) == 0);
	for (count = exhaust("queue pair", a, one_qp, objects, DIM(objects)); count > 0; count--)
		NEED(ibv_destroy_qp(objects[count - 1]) == 0);
}
