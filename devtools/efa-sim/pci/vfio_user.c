/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* Message layouts are those of QEMU's docs/interop/vfio-user.rst. */

#include "vfio_user.h"

#include <errno.h>
#include <linux/vfio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "function.h"

#define MAX_FDS 8
#define MAX_DATA 4096
#define CAPABILITIES "{\"capabilities\":{\"max_msg_fds\":8,\"max_data_xfer_size\":4096}}"

enum command {
	CMD_VERSION = 1,
	CMD_DMA_MAP = 2,
	CMD_DMA_UNMAP = 3,
	CMD_DEVICE_INFO = 4,
	CMD_REGION_INFO = 5,
	CMD_IRQ_INFO = 7,
	CMD_SET_IRQS = 8,
	CMD_REGION_READ = 9,
	CMD_REGION_WRITE = 10,
	CMD_RESET = 13,
};

enum header_flag {
	FLAG_REPLY = 1 << 0,
	FLAG_NO_REPLY = 1 << 4,
	FLAG_ERROR = 1 << 5,
};

struct header {
	uint16_t id;
	uint16_t command;
	uint32_t size; /* with this header */
	uint32_t flags;
	uint32_t error;
};

union body {
	struct {
		uint16_t major, minor;
		char json[MAX_DATA];
	} version;
	struct {
		uint32_t argsz, flags;
		uint64_t offset, addr, size;
	} map;
	struct {
		uint32_t argsz, flags;
		uint64_t addr, size;
	} unmap;
	struct {
		uint32_t argsz, flags, regions, irqs;
	} device;
	struct {
		uint32_t argsz, flags, index, start, count;
	} irqs;
	struct {
		uint64_t offset;
		uint32_t region, count;
		uint8_t data[MAX_DATA];
	} access;
	struct vfio_region_info region;
	struct vfio_irq_info irq;
};

#define ACCESS_SIZE offsetof(union body, access.data)

/* A request, which its handler turns into the reply. */
struct message {
	struct header header;
	union body body;
	int fds[MAX_FDS];
	unsigned int fd_count;
	int reply_fd; /* or -1 */
};

union fd_buffer {
	struct cmsghdr align;
	char bytes[CMSG_SPACE(MAX_FDS * sizeof(int))];
};

/* Each handler returns the size of the reply's body, or -errno. */

static int
negotiate(struct message *msg)
{
	if (msg->body.version.major != 0)
		return -ENOTSUP;
	msg->body.version.minor = 0;
	memcpy(msg->body.version.json, CAPABILITIES, sizeof(CAPABILITIES));
	return offsetof(union body, version.json) + sizeof(CAPABILITIES);
}

static int
map_dma(struct function *fn, struct message *msg)
{
	/* Firmware and other functions' BARs come read-only or with no file. No DMA goes there. */
	if (msg->fd_count == 0 || !(msg->body.map.flags & VFIO_DMA_MAP_FLAG_WRITE))
		return 0;
	return guest_memory_add(&fn->memory, msg->body.map.addr, msg->body.map.size, msg->fds[0],
				msg->body.map.offset);
}

static int
unmap_dma(struct function *fn, struct message *msg)
{
	bool all = msg->body.unmap.flags & VFIO_DMA_UNMAP_FLAG_ALL;

	guest_memory_remove(&fn->memory, msg->body.unmap.addr,
			    all ? UINT64_MAX : msg->body.unmap.size);
	return sizeof(msg->body.unmap);
}

static int
describe_device(struct message *msg)
{
	msg->body.device.argsz = sizeof(msg->body.device);
	msg->body.device.flags = VFIO_DEVICE_FLAGS_PCI | VFIO_DEVICE_FLAGS_RESET;
	msg->body.device.regions = VFIO_PCI_NUM_REGIONS;
	msg->body.device.irqs = VFIO_PCI_NUM_IRQS;
	return sizeof(msg->body.device);
}

static int
describe_region(struct function *fn, struct message *msg)
{
	struct vfio_region_info *info = &msg->body.region;

	*info = (struct vfio_region_info){
		.argsz = sizeof(*info),
		.index = info->index,
		.size = function_region_size(fn, info->index),
	};
	if (info->size != 0)
		info->flags = VFIO_REGION_INFO_FLAG_READ | VFIO_REGION_INFO_FLAG_WRITE;
	if (info->index == REGION_SEND_RINGS) {
		info->flags |= VFIO_REGION_INFO_FLAG_MMAP;
		msg->reply_fd = fn->send_rings.fd;
	}
	return sizeof(*info);
}

static int
describe_irq(struct message *msg)
{
	struct vfio_irq_info *info = &msg->body.irq;

	info->argsz = sizeof(*info);
	info->flags = VFIO_IRQ_INFO_EVENTFD;
	if (info->index == VFIO_PCI_MSIX_IRQ_INDEX)
		info->count = MSIX_VECTORS;
	else /* QEMU warns unless it can listen for PCI errors, though none is ever raised. */
		info->count = info->index == VFIO_PCI_ERR_IRQ_INDEX;
	return sizeof(*info);
}

static int
set_irqs(struct function *fn, struct message *msg)
{
	uint32_t start = msg->body.irqs.start;
	uint32_t count = msg->body.irqs.count;

	if (msg->body.irqs.index != VFIO_PCI_MSIX_IRQ_INDEX)
		return 0;
	if (!(msg->body.irqs.flags & VFIO_IRQ_SET_ACTION_TRIGGER))
		return -ENOTSUP;
	if (count == 0) { /* turns all of them off */
		start = 0;
		count = MSIX_VECTORS;
	}
	if (start >= MSIX_VECTORS || count > MSIX_VECTORS - start)
		return -EINVAL;
	for (uint32_t i = 0; i < count; i++)
		function_route_vector(fn, start + i, i < msg->fd_count ? dup(msg->fds[i]) : -1);
	return 0;
}

static int
access_region(struct function *fn, struct message *msg, bool write)
{
	uint64_t size = function_region_size(fn, msg->body.access.region);
	uint64_t offset = msg->body.access.offset;
	uint32_t count = msg->body.access.count;

	if (count > MAX_DATA || offset > size || count > size - offset)
		return -EINVAL;
	if (write) {
		function_write(fn, msg->body.access.region, offset, msg->body.access.data, count);
		return ACCESS_SIZE;
	}
	function_read(fn, msg->body.access.region, offset, msg->body.access.data, count);
	return (int)(ACCESS_SIZE + count);
}

static int
dispatch(struct function *fn, struct message *msg)
{
	switch (msg->header.command) {
	case CMD_VERSION:
		return negotiate(msg);
	case CMD_DMA_MAP:
		return map_dma(fn, msg);
	case CMD_DMA_UNMAP:
		return unmap_dma(fn, msg);
	case CMD_DEVICE_INFO:
		return describe_device(msg);
	case CMD_REGION_INFO:
		return describe_region(fn, msg);
	case CMD_IRQ_INFO:
		return describe_irq(msg);
	case CMD_SET_IRQS:
		return set_irqs(fn, msg);
	case CMD_REGION_READ:
		return access_region(fn, msg, false);
	case CMD_REGION_WRITE:
		return access_region(fn, msg, true);
	case CMD_RESET:
		function_reset(fn);
		return 0;
	default:
		return -ENOTSUP;
	}
}

static int
receive(int connection, struct message *msg)
{
	union fd_buffer control;
	struct iovec iov = {&msg->header, sizeof(msg->header)};
	struct msghdr hdr = {
		.msg_iov = &iov,
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = sizeof(control),
	};
	const struct cmsghdr *cmsg;
	size_t size;

	if (recvmsg(connection, &hdr, MSG_WAITALL | MSG_CMSG_CLOEXEC) != sizeof(msg->header))
		return -EPIPE;
	cmsg = CMSG_FIRSTHDR(&hdr);
	if (cmsg != NULL && cmsg->cmsg_type == SCM_RIGHTS) {
		msg->fd_count = (cmsg->cmsg_len - CMSG_LEN(0)) / sizeof(int);
		memcpy(msg->fds, CMSG_DATA(cmsg), msg->fd_count * sizeof(int));
	}
	size = msg->header.size - sizeof(msg->header);
	if (size > sizeof(msg->body))
		return -EMSGSIZE;
	if (size != 0 && recv(connection, &msg->body, size, MSG_WAITALL) != (ssize_t)size)
		return -EPIPE;
	return 0;
}

static int
reply(int connection, struct message *msg, int result)
{
	union fd_buffer control = {.bytes = {0}};
	size_t size = result < 0 ? 0 : (size_t)result;
	struct iovec iov[] = {{&msg->header, sizeof(msg->header)}, {&msg->body, size}};
	struct msghdr hdr = {.msg_iov = iov, .msg_iovlen = 2};

	msg->header.size = sizeof(msg->header) + size;
	msg->header.flags = FLAG_REPLY | (result < 0 ? FLAG_ERROR : 0);
	msg->header.error = result < 0 ? -result : 0;
	if (msg->reply_fd >= 0) {
		control.align.cmsg_len = CMSG_LEN(sizeof(int));
		control.align.cmsg_level = SOL_SOCKET;
		control.align.cmsg_type = SCM_RIGHTS;
		memcpy(control.bytes + CMSG_LEN(0), &msg->reply_fd, sizeof(int));
		hdr.msg_control = &control;
		hdr.msg_controllen = CMSG_SPACE(sizeof(int));
	}
	return sendmsg(connection, &hdr, MSG_NOSIGNAL) == (ssize_t)msg->header.size ? 0 : -EPIPE;
}

int
vfio_user_serve(int connection, struct function *fn)
{
	struct message msg = {.reply_fd = -1};
	int ret;

	ret = receive(connection, &msg);
	if (ret == 0) {
		int result = dispatch(fn, &msg);

		if (!(msg.header.flags & FLAG_NO_REPLY))
			ret = reply(connection, &msg, result);
	}
	for (unsigned int i = 0; i < msg.fd_count; i++)
		close(msg.fds[i]);
	return ret;
}

int
vfio_user_listen(const char *path)
{
	struct sockaddr_un addr = {.sun_family = AF_UNIX};
	size_t length = strlen(path);
	int fd;

	if (length >= sizeof(addr.sun_path))
		return -ENAMETOOLONG;
	memcpy(addr.sun_path, path, length + 1);
	fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (fd < 0)
		return -errno;
	if (bind(fd, (struct sockaddr *)&addr, sizeof(addr)) != 0 || listen(fd, 1) != 0) {
		int error = errno;

		close(fd);
		return -error;
	}
	return fd;
}
