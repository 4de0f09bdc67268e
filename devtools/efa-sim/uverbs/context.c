/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* An open device: its requests, and its end. */

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "command.h"
#include "message.h"

const char *const uv_kind_names[SIM_OBJ_KINDS] = {
	[SIM_OBJ_UAR] = "context",     [SIM_OBJ_PD] = "pd", [SIM_OBJ_MR] = "mr",
	[SIM_OBJ_AH] = "ah",	       [SIM_OBJ_CQ] = "cq", [SIM_OBJ_QP] = "qp",
	[SIM_OBJ_COUNTER] = "counter",
};

int
uv_admin(struct uv_device *dev, int ret)
{
	dev->stats.submitted_cmds++;
	dev->stats.completed_cmds++;
	dev->stats.cmds_err += ret != 0;
	uv_delay_charge(dev);
	return ret;
}

void
uv_context_destroy(struct uv_context *context, bool deliberate)
{
	static const enum sim_object order[] = {SIM_OBJ_QP, SIM_OBJ_COUNTER, SIM_OBJ_CQ,
						SIM_OBJ_AH, SIM_OBJ_MR,	     SIM_OBJ_PD};

	for (size_t i = 0; i < COUNT(order); i++) {
		unsigned int left = 0;

		for (uint32_t handle = 0; handle < context->objects.end; handle++) {
			struct uv_object *object = sim_table_get(&context->objects, handle);

			if (object != NULL && object->kind == order[i]) {
				uv_object_destroy(context, object);
				left++;
			}
		}
		if (deliberate && left > 0)
			sim_violation(context->dev->sim,
				      "process %d closed the device with %u %s still alive",
				      context->opener, left, uv_kind_names[order[i]]);
	}
	if (context->has_uar)
		uv_admin(context->dev, sim_dealloc_uar(context->dev->sim, context->uar));
	if (context->closer.fd >= 0)
		uv_delay_answer(context->closer.fd, "", 0, -1);
	close(context->memory);
	uv_watch_stop(&context->requests);
	uv_watch_stop(&context->closer);
	LIST_REMOVE(context, link);
	free(context);
}

/* The client's close() has returned. It was the last one if the device's socket has hung up. */
static void
close_returned(struct uv_watch *watch)
{
	struct uv_context *context = CONTAINER(watch, struct uv_context, closer);
	struct pollfd socket = {.fd = context->requests.fd};

	if (poll(&socket, 1, 0) == 1)
		uv_context_destroy(context, true);
	else
		uv_watch_stop(watch);
}

/* Finds the object and the part that a place in the memory file belongs to. */
static struct uv_object *
object_at(const struct uv_context *context, uint64_t key, enum uv_part *part)
{
	for (uint32_t handle = context->objects.end; handle-- > 0;) {
		struct uv_object *object = sim_table_get(&context->objects, handle);

		if (object == NULL || key - object->area.key >= object->area.size)
			continue;
		*part = UV_PART_RQ_RING;
		while (key < uv_area_key(&object->area, *part))
			(*part)--;
		return object;
	}
	return NULL;
}

static int
map(struct uv_context *context, const struct uv_request *request, struct uv_reply *reply)
{
	enum uv_part part;
	const struct uv_object *object = object_at(context, request->addr, &part);

	if (object == NULL || request->addr != uv_area_key(&object->area, part) ||
	    uv_page_align(request->value) != object->area.part_sizes[part]) {
		context->dev->stats.mmap_err++;
		return -EINVAL;
	}
	if (!object->area.trapped)
		return 0;
	if (part == UV_PART_DOORBELL || part == UV_PART_RQ_DOORBELL)
		reply->trap = UV_TRAP_DOORBELL;
	else if (part == UV_PART_RING && object->kind == SIM_OBJ_QP)
		reply->trap = UV_TRAP_SEND_RING;
	reply->ring_offset = UV_SQ_RING_OFFSET;
	return 0;
}

static void
trapped_access(const struct uv_context *context, const struct uv_request *request)
{
	struct sim_device *dev = context->dev->sim;
	enum uv_part part;
	const struct uv_object *object = object_at(context, request->addr, &part);

	if (object == NULL) {
		sim_violation(dev, "access to the device memory of an object that is gone");
	} else if (request->type == UV_DEVICE_READ) {
		sim_violation(dev, "read of a write-only %s",
			      part == UV_PART_RING ? "send ring" : "doorbell");
	} else if (request->type == UV_BACKWARD_WRITE) {
		sim_violation(dev, "QP %u: the send ring is not written in ascending order",
			      object->qp.qpn);
	} else if (request->addr != uv_area_key(&object->area, part) + UV_DOORBELL_OFFSET) {
		sim_violation(dev, "write beside a doorbell");
	} else if (object->kind == SIM_OBJ_CQ) {
		sim_ring_cq(dev, object->id, request->value);
	} else if (part == UV_PART_RQ_DOORBELL) {
		sim_ring_rq(dev, object->id, request->value);
	} else {
		sim_ring_sq(dev, object->id, request->value);
		if (sim_sq_is_written_ahead(dev, object->id))
			sim_violation(dev, "QP %u: a doorbell leaves out entries that are written",
				      object->qp.qpn);
	}
}

static void
answer(struct uv_context *context, const struct uv_request *request, pid_t pid, const int *fds)
{
	struct uv_call call = {
		.context = context, .dev = context->dev, .fd_in = fds[1], .fd_out = -1};
	int ret = 0, fd = -1;

	if (request->type == UV_IOCTL) {
		/* The device sees a doorbell before any command that follows it. */
		sim_device_poll(context->dev->sim);
		ret = uv_ioctl(&call, pid, request->addr);
		fd = call.fd_out;
	} else if (request->type == UV_MMAP) {
		ret = map(context, request, &call.reply);
		fd = context->memory;
	} else {
		trapped_access(context, request);
	}
	call.reply.error = -ret;
	fd = ret == 0 ? fd : -1;
	if (!uv_delay_answer(fds[0], &call.reply, sizeof(call.reply), fd))
		uv_send(fds[0], &call.reply, sizeof(call.reply), (int[]){fd, -1}, MSG_DONTWAIT);
	if (call.fd_out >= 0)
		close(call.fd_out);
}

static void
serve(struct uv_watch *watch)
{
	struct uv_context *context = CONTAINER(watch, struct uv_context, requests);
	struct uv_request request;
	int fds[UV_MESSAGE_FDS];
	pid_t pid = 0;
	ssize_t got = uv_receive(watch->fd, &request, sizeof(request), fds, &pid);

	if (got <= 0) {
		uv_context_destroy(context, context->closer.fd >= 0);
		return;
	}
	if (got == sizeof(request) && request.type != UV_CLOSE) {
		answer(context, &request, pid, fds);
	} else if (got == sizeof(request) && pid == context->opener && context->closer.fd < 0) {
		uv_watch_start(&context->closer, fds[0], close_returned);
		fds[0] = -1;
	}
	for (unsigned int i = 0; i < UV_MESSAGE_FDS; i++) {
		if (fds[i] >= 0)
			close(fds[i]);
	}
}

void
uv_context_accept(struct uv_watch *node)
{
	struct uv_context *context = calloc(1, sizeof(*context));
	socklen_t length = sizeof(struct ucred);
	struct ucred opener;

	if (context == NULL)
		return;
	context->dev = CONTAINER(node, struct uv_device, node);
	context->closer.fd = -1;
	context->memory = memfd_create("efa-sim rings", MFD_CLOEXEC);
	LIST_INSERT_HEAD(&kernel.contexts, context, link);
	if (uv_watch_start(&context->requests, accept4(node->fd, NULL, NULL, SOCK_CLOEXEC),
			   serve) &&
	    getsockopt(context->requests.fd, SOL_SOCKET, SO_PEERCRED, &opener, &length) == 0)
		context->opener = opener.pid;
	else
		uv_context_destroy(context, false);
}
