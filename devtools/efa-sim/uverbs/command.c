/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The verbs ioctl: its attributes, and which command it is. */

#include <assert.h>
#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "command.h"

/* The old write() commands arrive inside an ioctl; here they pose as an object's methods. */
#define LEGACY 0xffff
#define LEGACY_EX(command) (IB_USER_VERBS_CMD_FLAG_EXTENDED | (command))
#define STAT(name) offsetof(struct uv_driver_stats, name)

static int
dealloc_pd(struct uv_call *call)
{
	return uv_destroy(call, SIM_OBJ_PD);
}

static int
dereg_mr(struct uv_call *call)
{
	return uv_destroy(call, SIM_OBJ_MR);
}

static int
destroy_ah(struct uv_call *call)
{
	return uv_destroy(call, SIM_OBJ_AH);
}

static int
destroy_counter(struct uv_call *call)
{
	return uv_destroy(call, SIM_OBJ_COUNTER);
}

static const struct command {
	uint16_t object;
	uint32_t method;
	const char *name;
	int (*run)(struct uv_call *call);
	bool destroys;
} commands[] = {
	{UVERBS_OBJECT_DEVICE, UVERBS_METHOD_GET_CONTEXT, "get_context", uv_get_context, false},
	{UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_CONTEXT, "query_context", uv_query_context,
	 false},
	{LEGACY, IB_USER_VERBS_CMD_QUERY_DEVICE, "query_device", uv_query_device, false},
	{LEGACY, LEGACY_EX(IB_USER_VERBS_EX_CMD_QUERY_DEVICE), "query_device", uv_query_device,
	 false},
	{UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_PORT, "query_port", uv_query_port, false},
	{UVERBS_OBJECT_DEVICE, ABI_METHOD_QUERY_PORT_SPEED, "query_port_speed", uv_query_port_speed,
	 false},
	{UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_GID_ENTRY, "query_gid", uv_query_gid, false},
	{UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_GID_TABLE, "query_gid", uv_query_gid_table,
	 false},
	{UVERBS_OBJECT_DEVICE, ABI_METHOD_QUERY_COUNTER_CAPS, "query_counter_caps",
	 uv_query_counter_caps, false},
	{UVERBS_OBJECT_ASYNC_EVENT, UVERBS_METHOD_ASYNC_EVENT_ALLOC, "alloc_async_fd",
	 uv_alloc_async_fd, false},
	{LEGACY, IB_USER_VERBS_CMD_ALLOC_PD, "alloc_pd", uv_alloc_pd, false},
	{UVERBS_OBJECT_PD, UVERBS_METHOD_PD_DESTROY, "dealloc_pd", dealloc_pd, true},
	{LEGACY, IB_USER_VERBS_CMD_REG_MR, "reg_mr", uv_reg_mr, false},
	{UVERBS_OBJECT_MR, UVERBS_METHOD_REG_DMABUF_MR, "reg_dmabuf_mr", uv_reg_dmabuf_mr, false},
	{UVERBS_OBJECT_MR, UVERBS_METHOD_QUERY_MR, "query_mr", uv_query_mr, false},
	{UVERBS_OBJECT_MR, ABI_DRIVER_NS, "query_mr", uv_query_mr_interconnects, false},
	{UVERBS_OBJECT_MR, UVERBS_METHOD_MR_DESTROY, "dereg_mr", dereg_mr, true},
	{LEGACY, IB_USER_VERBS_CMD_CREATE_AH, "create_ah", uv_create_ah, false},
	{UVERBS_OBJECT_AH, UVERBS_METHOD_AH_DESTROY, "destroy_ah", destroy_ah, true},
	{LEGACY, IB_USER_VERBS_CMD_CREATE_COMP_CHANNEL, "create_channel", uv_create_channel, false},
	{UVERBS_OBJECT_CQ, UVERBS_METHOD_CQ_CREATE, "create_cq", uv_create_cq, false},
	{UVERBS_OBJECT_CQ, UVERBS_METHOD_CQ_DESTROY, "destroy_cq", uv_destroy_cq, true},
	{UVERBS_OBJECT_QP, UVERBS_METHOD_QP_CREATE, "create_qp", uv_create_qp, false},
	{LEGACY, IB_USER_VERBS_CMD_MODIFY_QP, "modify_qp", uv_modify_qp, false},
	{LEGACY, IB_USER_VERBS_CMD_QUERY_QP, "query_qp", uv_query_qp, false},
	{UVERBS_OBJECT_QP, ABI_METHOD_QP_ATTACH_COUNTER, "attach_counter", uv_attach_counter,
	 false},
	{UVERBS_OBJECT_QP, UVERBS_METHOD_QP_DESTROY, "destroy_qp", uv_destroy_qp, true},
	{ABI_OBJECT_COUNTER, ABI_METHOD_COUNTER_CREATE, "create_counter", uv_create_counter, false},
	{ABI_OBJECT_COUNTER, ABI_METHOD_COUNTER_MODIFY, "modify_counter", uv_modify_counter, false},
	{ABI_OBJECT_COUNTER, ABI_METHOD_COUNTER_DESTROY, "destroy_counter", destroy_counter, true},
};

/* The commands whose failures the driver counts. */
static const struct {
	int (*run)(struct uv_call *call);
	size_t offset;
} error_counters[] = {
	{uv_get_context, STAT(alloc_ucontext_err)},
	{uv_alloc_pd, STAT(alloc_pd_err)},
	{uv_reg_mr, STAT(reg_mr_err)},
	{uv_create_ah, STAT(create_ah_err)},
	{uv_create_cq, STAT(create_cq_err)},
	{uv_create_qp, STAT(create_qp_err)},
};

bool
uv_command_exists(const char *name)
{
	for (size_t i = 0; i < COUNT(commands); i++) {
		if (strcmp(commands[i].name, name) == 0)
			return true;
	}
	return false;
}

static void
fail(struct uv_call *call, int error)
{
	if (call->error == 0)
		call->error = error;
}

static bool
copy_in(const struct uv_call *call, void *data, uint64_t addr, size_t length)
{
	struct sim_dma dma = {addr, data, length};

	if (length == 0 || call->process->host.read(&call->process->host, &dma, 1) == 1)
		return true;
	if (errno == EPERM || errno == ENOSYS)
		fprintf(stderr, "efa-sim: process_vm_readv of process %d is refused: %s\n",
			call->process->pid, strerror(errno));
	return false;
}

const struct ib_uverbs_attr *
uv_attr(const struct uv_call *call, uint16_t id)
{
	for (unsigned int i = 0; i < call->attr_count; i++) {
		if (call->attrs[i].attr_id == id)
			return &call->attrs[i];
	}
	return NULL;
}

uint64_t
uv_number(const struct uv_call *call, uint16_t id)
{
	const struct ib_uverbs_attr *attr = uv_attr(call, id);

	if (attr == NULL)
		return 0;
	return attr->len == sizeof(uint32_t) ? (uint32_t)attr->data : attr->data;
}

void
uv_read(struct uv_call *call, uint16_t id, void *data, size_t size, size_t minimum)
{
	const struct ib_uverbs_attr *attr = uv_attr(call, id);
	size_t length = attr == NULL ? 0 : attr->len;

	memset(data, 0, size);
	if (length < minimum)
		fail(call, -EINVAL);
	else if (length > sizeof(attr->data) && !copy_in(call, data, attr->data, MIN(size, length)))
		fail(call, -EFAULT);
	else if (length > 0 && length <= sizeof(attr->data))
		memcpy(data, &attr->data, MIN(size, length));
}

struct uv_object *
uv_lookup(struct uv_call *call, uint64_t handle, enum sim_object kind)
{
	struct uv_object *object =
		handle > UINT32_MAX ? NULL : sim_table_get(&call->context->objects, handle);

	if (object != NULL && object->kind == kind)
		return object;
	fail(call, object == NULL ? -ENOENT : -EINVAL);
	return NULL;
}

struct uv_object *
uv_lookup_attr(struct uv_call *call, uint16_t id, enum sim_object kind)
{
	if (uv_attr(call, id) != NULL)
		return uv_lookup(call, uv_number(call, id), kind);
	fail(call, -EINVAL);
	return NULL;
}

/* Returns where the bytes go, zeroed. */
static void *
add_patch(struct uv_call *call, uint64_t addr, size_t length)
{
	struct uv_reply *reply = &call->reply;
	uint8_t *data = reply->data + call->reply_size;

	assert(reply->patch_count < UV_PATCHES && call->reply_size + length <= sizeof(reply->data));
	reply->patches[reply->patch_count++] = (struct uv_patch){addr, length, false};
	call->reply_size += length;
	return data;
}

void
uv_write(struct uv_call *call, uint16_t id, const void *data, size_t size)
{
	const struct ib_uverbs_attr *attr = uv_attr(call, id);

	if (attr != NULL) {
		size = MIN(size, attr->len);
		memcpy(add_patch(call, attr->data, size), data, size);
	}
}

uint64_t
uv_value_addr(const struct uv_call *call, const struct ib_uverbs_attr *attr)
{
	return call->attrs_addr + ((const char *)&attr->data - (const char *)call->attrs);
}

void
uv_write_handle(struct uv_call *call, uint16_t id, const struct uv_object *object)
{
	const struct ib_uverbs_attr *attr = uv_attr(call, id);
	uint64_t handle = object->handle;

	if (attr != NULL)
		memcpy(add_patch(call, uv_value_addr(call, attr), sizeof(handle)), &handle,
		       sizeof(handle));
}

void
uv_write_fd(struct uv_call *call, uint64_t addr, size_t size, int fd)
{
	add_patch(call, addr, size);
	call->reply.patches[call->reply.patch_count - 1].is_fd = true;
	call->fd_out = fd;
}

int
uv_destroy(struct uv_call *call, enum sim_object kind)
{
	struct uv_object *object = uv_lookup_attr(call, 0, kind);

	return object == NULL ? call->error : uv_object_destroy(call->context, object);
}

static int
injected_error(const struct uv_call *call, const struct command *command)
{
	__typeof__(kernel.faults.command) *fault = &kernel.faults.command;

	if (call->dev->gone && !command->destroys)
		return -EIO;
	if (fault->name[0] == '\0' ? command->destroys : strcmp(fault->name, command->name) != 0)
		return 0;
	if (++fault->seen < fault->first || fault->failed >= fault->count)
		return 0;
	fault->failed++;
	return -fault->error;
}

static int
run(struct uv_call *call, const struct command *command)
{
	uint64_t *stats = (uint64_t *)&call->dev->stats;
	int ret;

	/* libibverbs probes for the ioctl with a query that has no room for an answer. */
	if (command->object == LEGACY && command->run != uv_modify_qp &&
	    uv_attr(call, UVERBS_ATTR_CORE_OUT) == NULL)
		return -ENOSPC;
	if (call->context->has_uar == (command->run == uv_get_context))
		return -EINVAL;
	kernel.request.name = command->name;
	ret = injected_error(call, command);
	if (ret == 0)
		ret = command->run(call);
	for (size_t i = 0; ret != 0 && i < COUNT(error_counters); i++) {
		if (error_counters[i].run == command->run)
			stats[error_counters[i].offset / sizeof(*stats)]++;
	}
	return ret;
}

static int
dispatch(struct uv_call *call, uint64_t addr)
{
	struct ib_uverbs_ioctl_hdr header;
	uint32_t method;

	if (!copy_in(call, &header, addr, sizeof(header)))
		return -EFAULT;
	if (header.num_attrs > UV_MAX_ATTRS || header.driver_id != ABI_DRIVER_ID ||
	    header.length != sizeof(header) + header.num_attrs * sizeof(call->attrs[0]))
		return -EINVAL;
	call->attrs_addr = addr + sizeof(header);
	call->attr_count = header.num_attrs;
	if (!copy_in(call, call->attrs, call->attrs_addr, header.length - sizeof(header)))
		return -EFAULT;
	method = header.method_id;
	if (header.object_id == UVERBS_OBJECT_DEVICE && method == UVERBS_METHOD_INVOKE_WRITE) {
		header.object_id = LEGACY;
		method = uv_number(call, UVERBS_ATTR_WRITE_CMD);
	}
	for (size_t i = 0; i < COUNT(commands); i++) {
		if (commands[i].object == header.object_id && commands[i].method == method)
			return run(call, &commands[i]);
	}
	return header.object_id == LEGACY ? -EOPNOTSUPP : -EPROTONOSUPPORT;
}

int
uv_ioctl(struct uv_call *call, pid_t pid, uint64_t addr)
{
	int ret;

	call->process = uv_process_get(pid);
	if (call->process == NULL)
		return -ENOMEM;
	ret = dispatch(call, addr);
	uv_process_put(call->process);
	return ret;
}
