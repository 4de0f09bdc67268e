/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* RDMA netlink: finding devices, and reading port counters. */

#include <errno.h>
#include <libmnl/libmnl.h>
#include <rdma/rdma_netlink.h>
#include <string.h>
#include <sys/socket.h>

#include "kernel.h"

#define DATAGRAM_SIZE 4096
#define DEVICE_MESSAGE_SIZE 256

struct exchange {
	int fd;
	const struct nlmsghdr *request;
	size_t used; /* by finished messages */
	_Alignas(struct nlmsghdr) char buffer[DATAGRAM_SIZE];
};

static void
flush(struct exchange *exchange)
{
	if (exchange->used > 0 &&
	    !uv_delay_answer(exchange->fd, exchange->buffer, exchange->used, -1))
		send(exchange->fd, exchange->buffer, exchange->used, MSG_DONTWAIT | MSG_NOSIGNAL);
	exchange->used = 0;
}

static struct nlmsghdr *
begin(struct exchange *exchange, uint16_t type, uint16_t flags)
{
	struct nlmsghdr *reply;

	if (exchange->used > DATAGRAM_SIZE - DEVICE_MESSAGE_SIZE)
		flush(exchange);
	reply = mnl_nlmsg_put_header(exchange->buffer + exchange->used);
	reply->nlmsg_type = type;
	reply->nlmsg_flags = flags;
	reply->nlmsg_seq = exchange->request->nlmsg_seq;
	reply->nlmsg_pid = UV_NETLINK_PORT;
	return reply;
}

static const struct nlattr *
find_attr(const struct exchange *exchange, uint16_t type, enum mnl_attr_data_type data_type)
{
	struct nlattr *attr;

	mnl_attr_for_each(attr, exchange->request, 0) {
		if (mnl_attr_get_type(attr) == type && mnl_attr_validate(attr, data_type) == 0)
			return attr;
	}
	return NULL;
}

static struct uv_device *
named_device(const struct exchange *exchange)
{
	const struct nlattr *attr = find_attr(exchange, RDMA_NLDEV_ATTR_DEV_INDEX, MNL_TYPE_U32);

	for (unsigned int i = 0; attr != NULL && i < kernel.device_count; i++) {
		struct uv_device *dev = &kernel.devices[i];

		if (dev->node.fd >= 0 && dev->index == mnl_attr_get_u32(attr))
			return dev;
	}
	return NULL;
}

static struct nlmsghdr *
begin_device(struct exchange *exchange, const struct uv_device *dev, uint16_t flags)
{
	struct nlmsghdr *reply = begin(exchange, exchange->request->nlmsg_type, flags);
	char name[16];

	snprintf(name, sizeof(name), "efa_%u", dev->index);
	mnl_attr_put_u32(reply, RDMA_NLDEV_ATTR_DEV_INDEX, dev->index);
	mnl_attr_put_strz(reply, RDMA_NLDEV_ATTR_DEV_NAME, name);
	mnl_attr_put_u32(reply, RDMA_NLDEV_ATTR_PORT_INDEX, 1);
	return reply;
}

static void
describe_device(struct exchange *exchange, const struct uv_device *dev, uint16_t flags)
{
	struct nlmsghdr *reply = begin_device(exchange, dev, flags);

	mnl_attr_put_u64(reply, RDMA_NLDEV_ATTR_CAP_FLAGS, 0);
	mnl_attr_put_u64(reply, RDMA_NLDEV_ATTR_NODE_GUID, dev->attr->guid);
	mnl_attr_put_u64(reply, RDMA_NLDEV_ATTR_SYS_IMAGE_GUID, 0);
	mnl_attr_put_u8(reply, RDMA_NLDEV_ATTR_DEV_NODE_TYPE, ABI_NODE_TYPE);
	exchange->used += reply->nlmsg_len;
}

static void
list_devices(struct exchange *exchange)
{
	struct nlmsghdr *done;

	for (unsigned int i = 0; i < kernel.device_count; i++) {
		if (kernel.devices[i].node.fd >= 0)
			describe_device(exchange, &kernel.devices[i], NLM_F_MULTI);
	}
	flush(exchange);
	done = begin(exchange, NLMSG_DONE, NLM_F_MULTI);
	mnl_nlmsg_put_extra_header(done, sizeof(int));
	exchange->used += done->nlmsg_len;
}

static int
describe_node(struct exchange *exchange, const struct uv_device *dev)
{
	const struct nlattr *type =
		find_attr(exchange, RDMA_NLDEV_ATTR_CHARDEV_TYPE, MNL_TYPE_NUL_STRING);
	uint64_t minor = UV_NODE_FIRST_MINOR + dev->index;
	struct nlmsghdr *reply;
	char name[16];

	if (type == NULL || strcmp(mnl_attr_get_str(type), "uverbs") != 0)
		return type == NULL ? -EINVAL : -ENOENT;
	reply = begin(exchange, exchange->request->nlmsg_type, 0);
	snprintf(name, sizeof(name), "uverbs%u", dev->index);
	mnl_attr_put_u32(reply, RDMA_NLDEV_ATTR_UVERBS_DRIVER_ID, ABI_DRIVER_ID);
	mnl_attr_put_u64(reply, RDMA_NLDEV_ATTR_CHARDEV,
			 (minor & 0xff) | UV_NODE_MAJOR << 8 | (minor & ~UINT64_C(0xff)) << 12);
	mnl_attr_put_u64(reply, RDMA_NLDEV_ATTR_CHARDEV_ABI, ABI_DRIVER_VERSION);
	mnl_attr_put_strz(reply, RDMA_NLDEV_ATTR_CHARDEV_NAME, name);
	exchange->used += reply->nlmsg_len;
	return 0;
}

static bool
names_the_port(const struct exchange *exchange)
{
	const struct nlattr *port = find_attr(exchange, RDMA_NLDEV_ATTR_PORT_INDEX, MNL_TYPE_U32);

	return port != NULL && mnl_attr_get_u32(port) == 1;
}

static int
describe_port(struct exchange *exchange, const struct uv_device *dev)
{
	struct nlmsghdr *reply;

	if (!names_the_port(exchange))
		return -EINVAL;
	reply = begin_device(exchange, dev, 0);
	mnl_attr_put_u8(reply, RDMA_NLDEV_ATTR_PORT_STATE, ABI_PORT_ACTIVE);
	mnl_attr_put_u8(reply, RDMA_NLDEV_ATTR_PORT_PHYS_STATE, ABI_PORT_LINK_UP);
	exchange->used += reply->nlmsg_len;
	return 0;
}

static void
put_counter(void *reply, const char *name, uint64_t value)
{
	struct nlattr *entry = mnl_attr_nest_start(reply, RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY);

	mnl_attr_put_strz(reply, RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_NAME, name);
	mnl_attr_put_u64(reply, RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_VALUE, value);
	mnl_attr_nest_end(reply, entry);
}

static int
read_counters(struct exchange *exchange, struct uv_device *dev)
{
	struct nlmsghdr *reply;
	struct nlattr *table;

	if (!names_the_port(exchange))
		return -EINVAL;
	reply = begin_device(exchange, dev, 0);
	table = mnl_attr_nest_start(reply, RDMA_NLDEV_ATTR_STAT_HWCOUNTERS);
	if (!uv_counters_walk(dev, put_counter, reply))
		return -EINVAL;
	mnl_attr_nest_end(reply, table);
	exchange->used += reply->nlmsg_len;
	return 0;
}

static void
describe_system(struct exchange *exchange)
{
	struct nlmsghdr *reply = begin(exchange, exchange->request->nlmsg_type, 0);

	mnl_attr_put_u8(reply, RDMA_NLDEV_SYS_ATTR_NETNS_MODE, 1);
	mnl_attr_put_u8(reply, RDMA_NLDEV_SYS_ATTR_COPY_ON_FORK, 1);
	exchange->used += reply->nlmsg_len;
}

static int
answer(struct exchange *exchange)
{
	struct uv_device *dev = named_device(exchange);

	switch (exchange->request->nlmsg_type) {
	case RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_SYS_GET):
		describe_system(exchange);
		return 0;
	case RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_GET):
		if (dev != NULL)
			describe_device(exchange, dev, 0);
		return dev == NULL ? -EINVAL : 0;
	case RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_GET_CHARDEV):
		return dev == NULL ? -ENODEV : describe_node(exchange, dev);
	case RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_PORT_GET):
		return dev == NULL ? -EINVAL : describe_port(exchange, dev);
	case RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_STAT_GET):
		return dev == NULL ? -EINVAL : read_counters(exchange, dev);
	default:
		return -EINVAL;
	}
}

static void
acknowledge(struct exchange *exchange, int error)
{
	struct nlmsghdr *reply = begin(exchange, NLMSG_ERROR, NLM_F_CAPPED);
	struct nlmsgerr *body = mnl_nlmsg_put_extra_header(reply, sizeof(*body));

	*body = (struct nlmsgerr){error, *exchange->request};
	exchange->used += reply->nlmsg_len;
}

static void
serve(struct uv_watch *watch)
{
	_Alignas(struct nlmsghdr) char buffer[DATAGRAM_SIZE];
	const struct nlmsghdr *request = (struct nlmsghdr *)buffer;
	struct exchange exchange = {.fd = watch->fd, .request = request};
	ssize_t size = recv(watch->fd, buffer, sizeof(buffer), 0);
	bool dump;
	int error;

	if (size <= 0) {
		uv_hang_up(watch);
		return;
	}
	if (!mnl_nlmsg_ok(request, (int)size) || (request->nlmsg_flags & NLM_F_REQUEST) == 0)
		return;
	dump = (request->nlmsg_flags & NLM_F_DUMP) != 0;
	if (dump && request->nlmsg_type == RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_GET)) {
		list_devices(&exchange);
	} else {
		error = dump ? -EINVAL : answer(&exchange);
		flush(&exchange);
		if (error != 0 || (request->nlmsg_flags & NLM_F_ACK) != 0)
			acknowledge(&exchange, error);
	}
	flush(&exchange);
}

static void
accept_client(struct uv_watch *listener)
{
	uv_accept(listener, serve);
}

bool
uv_netlink_listen(void)
{
	return uv_listen(&kernel.netlink, UV_NETLINK_PATH, SOCK_SEQPACKET, accept_client);
}
