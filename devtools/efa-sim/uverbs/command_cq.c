/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Commands on completion queues. A channel is a pipe. */

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "command.h"

#define PIPE_EVENTS (65536 / sizeof(uint64_t))

/* Nobody reads the pipe any more: neither the client, nor a completion queue's copy. */
static void
channel_closed(struct uv_watch *watch)
{
	struct uv_channel *channel = CONTAINER(watch, struct uv_channel, events);

	uv_watch_stop(watch);
	LIST_REMOVE(channel, link);
	free(channel);
}

static int
give_channel(struct uv_call *call, uint64_t addr, size_t size)
{
	struct uv_channel *channel = malloc(sizeof(*channel));
	struct stat st;
	int ends[2];

	if (channel == NULL || pipe2(ends, O_CLOEXEC) != 0) {
		free(channel);
		return -ENOMEM;
	}
	uv_write_fd(call, addr, size, ends[0]);
	LIST_INSERT_HEAD(&kernel.channels, channel, link);
	if (!uv_watch_start(&channel->events, ends[1], channel_closed) ||
	    fcntl(ends[1], F_SETFL, O_NONBLOCK) != 0 || fstat(ends[1], &st) != 0) {
		channel_closed(&channel->events);
		return -ENOMEM;
	}
	channel->inode = st.st_ino;
	return 0;
}

/* The driver raises no asynchronous event, so this pipe stays empty. */
int
uv_alloc_async_fd(struct uv_call *call)
{
	const struct ib_uverbs_attr *attr = uv_attr(call, UVERBS_ATTR_ASYNC_EVENT_ALLOC_FD_HANDLE);

	if (attr == NULL)
		return -EINVAL;
	return give_channel(call, uv_value_addr(call, attr), sizeof(attr->data));
}

int
uv_create_channel(struct uv_call *call)
{
	return give_channel(call, uv_attr(call, UVERBS_ATTR_CORE_OUT)->data,
			    sizeof(struct ib_uverbs_create_comp_channel_resp));
}

static int
join_channel(struct uv_object *cq, int fd)
{
	struct uv_channel *channel;
	struct stat st;

	if (fstat(fd, &st) != 0)
		return -EBADF;
	LIST_FOREACH(channel, &kernel.channels, link) {
		if (S_ISFIFO(st.st_mode) && channel->inode == st.st_ino) {
			cq->cq.reader = fcntl(fd, F_DUPFD_CLOEXEC, 0);
			cq->cq.channel = cq->cq.reader < 0 ? NULL : channel;
			return cq->cq.reader < 0 ? -ENOMEM : 0;
		}
	}
	return -EBADF;
}

static void
notify(void *arg, uint16_t index __attribute__((unused)))
{
	struct uv_object *cq = arg;

	if (cq->cq.channel != NULL &&
	    write(cq->cq.channel->events.fd, &cq->cq.user_handle, sizeof(cq->cq.user_handle)) > 0)
		cq->cq.events++;
}

static int
check_cq(const struct uv_call *call, const struct abi_cq_command *cmd, uint32_t depth)
{
	static const uint8_t zeros[sizeof(cmd->reserved)];
	const struct sim_attr *attr = call->dev->attr;

	if (call->error != 0)
		return call->error;
	if (depth == 0 ||
	    uv_number(call, UVERBS_ATTR_CREATE_CQ_COMP_VECTOR) >= MAX(attr->max_eq, 1))
		return -EINVAL;
	if (uv_number(call, UVERBS_ATTR_CREATE_CQ_FLAGS) != 0 || cmd->comp_mask != 0)
		return -EOPNOTSUPP;
	if (depth > attr->max_cq_depth || memcmp(cmd->reserved, zeros, sizeof(zeros)) != 0 ||
	    (cmd->entry_size != 16 && cmd->entry_size != 32) ||
	    cmd->sub_cqs != attr->sub_cqs_per_cq)
		return -EINVAL;
	/* Attributes past these give the ring in a dma-buf, and there is none here. */
	for (unsigned int i = 0; i < call->attr_count; i++) {
		if (call->attrs[i].attr_id > UVERBS_ATTR_CREATE_CQ_EVENT_FD &&
		    call->attrs[i].attr_id < ABI_DRIVER_NS)
			return -EINVAL;
	}
	return 0;
}

static int
create_in_adapter(struct uv_call *call, struct uv_object *cq, const struct abi_cq_command *cmd)
{
	struct uv_area *area = &cq->area;
	struct sim_cq_params params = {
		.ring = uv_area_memory(area, UV_PART_RING, 0),
		.doorbell = uv_area_doorbell(area, UV_PART_DOORBELL),
		.notify = (cmd->flags & ABI_CQ_CHANNEL) != 0 ? notify : NULL,
		.notify_arg = cq,
		.depth = cq->cq.depth,
		.sub_cqs = cmd->sub_cqs,
		.uar = call->context->uar,
		.entry_size = cmd->entry_size,
		.source_gid = (cmd->flags & ABI_CQ_SOURCE_GID) != 0,
		.req_id_64 = (cmd->flags & ABI_CQ_64_BIT_REQ_ID) != 0,
	};
	struct abi_cq_reply reply = {
		.ring_key = uv_area_key(area, UV_PART_RING),
		.ring_size = area->part_sizes[UV_PART_RING],
	};
	struct sim_cq_result result;
	int ret = uv_admin(call->dev, sim_create_cq(call->dev->sim, &params, &result));

	if (ret != 0)
		return ret;
	cq->id = reply.index = result.cq;
	if (result.has_doorbell) {
		reply.has_doorbell = true;
		reply.doorbell_key = uv_area_key(area, UV_PART_DOORBELL);
		reply.doorbell_offset = UV_DOORBELL_OFFSET;
	}
	uv_write_handle(call, UVERBS_ATTR_CREATE_CQ_HANDLE, cq);
	uv_write(call, UVERBS_ATTR_CREATE_CQ_RESP_CQE, &params.depth, sizeof(params.depth));
	uv_write(call, UVERBS_ATTR_UHW_OUT, &reply, sizeof(reply));
	return 0;
}

int
uv_create_cq(struct uv_call *call)
{
	uint32_t depth = uv_number(call, UVERBS_ATTR_CREATE_CQ_CQE);
	struct abi_cq_command cmd;
	struct uv_object *cq;
	int ret;

	uv_read(call, UVERBS_ATTR_UHW_IN, &cmd, sizeof(cmd),
		offsetof(struct abi_cq_command, flags));
	ret = check_cq(call, &cmd, depth);
	if (ret != 0)
		return ret;
	cq = uv_object_create(call->context, SIM_OBJ_CQ, call->process);
	if (cq == NULL)
		return -ENOMEM;
	cq->cq.depth = depth;
	cq->cq.user_handle = uv_number(call, UVERBS_ATTR_CREATE_CQ_USER_HANDLE);
	cq->area.part_sizes[UV_PART_DOORBELL] = kernel.page_size;
	cq->area.part_sizes[UV_PART_RING] = (size_t)depth * cmd.entry_size * cmd.sub_cqs;
	if (uv_attr(call, UVERBS_ATTR_CREATE_CQ_COMP_CHANNEL) != NULL)
		ret = join_channel(cq, call->fd_in);
	if (ret == 0)
		ret = uv_area_create(call->context, &cq->area);
	if (ret == 0)
		ret = create_in_adapter(call, cq, &cmd);
	if (ret != 0)
		uv_object_free(call->context, cq);
	return ret;
}

/* Takes the queue's unread events out of its channel. libibverbs waits for all the others. */
static void
withdraw_events(struct uv_object *cq)
{
	static uint64_t events[PIPE_EVENTS];
	struct iovec all = {events, sizeof(events)};
	/* Unlike read(), this does not block whatever the client has made of the descriptor. */
	ssize_t size = vmsplice(cq->cq.reader, &all, 1, SPLICE_F_NONBLOCK);
	size_t kept = 0;

	for (ssize_t i = 0; i < size / (ssize_t)sizeof(events[0]); i++) {
		if (events[i] == cq->cq.user_handle)
			cq->cq.events--;
		else
			events[kept++] = events[i];
	}
	if (kept > 0 && write(cq->cq.channel->events.fd, events, kept * sizeof(events[0])) < 0)
		perror("efa-sim: completion events are lost");
}

int
uv_destroy_cq(struct uv_call *call)
{
	struct uv_object *cq = uv_lookup_attr(call, UVERBS_ATTR_DESTROY_CQ_HANDLE, SIM_OBJ_CQ);
	struct ib_uverbs_destroy_cq_resp reply = {0};

	if (cq == NULL)
		return call->error;
	if (cq->users == 0 && cq->cq.channel != NULL)
		withdraw_events(cq);
	reply.comp_events_reported = cq->cq.events;
	uv_write(call, UVERBS_ATTR_DESTROY_CQ_RESP, &reply, sizeof(reply));
	return uv_object_destroy(call->context, cq);
}
