/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* The calls on an open device: ioctl, mmap and close. */

#include <dlfcn.h>
#include <fcntl.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/rdma_user_ioctl_cmds.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "../device/common.h"
#include "../efa_sim_ctl.h"
#include "message.h"
#include "preload.h"

static char folder[PATH_SIZE];
/* Spares other processes a look at every descriptor that they close. */
static bool has_opened;

__attribute__((constructor)) static void
find_simulator(void)
{
	const char *control = getenv("EFA_SIM");
	const char *name = control == NULL ? NULL : strrchr(control, '/');

	if (name != NULL && (size_t)(name - control) < sizeof(folder))
		memcpy(folder, control, name - control);
}

void *
preload_next(void **cache, const char *name)
{
	void *next = __atomic_load_n(cache, __ATOMIC_RELAXED);

	if (next == NULL) {
		next = dlsym(RTLD_NEXT, name);
		__atomic_store_n(cache, next, __ATOMIC_RELAXED);
	}
	return next;
}

bool
preload_path(char *path, size_t size, const char *name)
{
	/* Another library's constructor may run before ours. */
	if (folder[0] == '\0')
		find_simulator();
	return folder[0] != '\0' && (size_t)snprintf(path, size, "%s%s", folder, name) < size;
}

const char *
preload_peer(int fd, const char *name, char *path, size_t size)
{
	struct sockaddr_un peer = {0};
	socklen_t length = sizeof(peer) - 1;
	int saved = errno;
	bool connected =
		folder[0] != '\0' && getpeername(fd, (struct sockaddr *)&peer, &length) == 0;

	errno = saved;
	if (!connected || peer.sun_family != AF_UNIX || !preload_path(path, size, name) ||
	    strncmp(peer.sun_path, path, strlen(path)) != 0)
		return NULL;
	snprintf(path, size, "%s", peer.sun_path + strlen(path));
	return path;
}

int
preload_device_of(int fd)
{
	char path[PATH_SIZE];
	const char *number = preload_peer(fd, UV_NODE_PATH, path, sizeof(path));

	return number == NULL ? -1 : (int)strtol(number, NULL, 10);
}

int
preload_open_device(unsigned int index, int flags)
{
	char name[32], path[PATH_SIZE];
	socklen_t length = sizeof(struct ucred);
	struct ucred simulator;
	int fd;

	snprintf(name, sizeof(name), UV_NODE_PATH "%u", index);
	if (!preload_path(path, sizeof(path), name))
		return preload_fail(ENOENT);
	fd = efa_sim_connect(path, SOCK_SEQPACKET | ((flags & O_CLOEXEC) != 0 ? SOCK_CLOEXEC : 0));
	if (fd < 0)
		return preload_fail(-fd);
	/* Under Yama, only an ancestor may otherwise reach this process's memory. */
	if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &simulator, &length) == 0)
		prctl(PR_SET_PTRACER, simulator.pid, 0, 0, 0);
	__atomic_store_n(&has_opened, true, __ATOMIC_RELAXED);
	return fd;
}

/* Returns the socket on which the reply will come, or a negative errno. */
static int
submit(int device, struct uv_request request, int fd)
{
	int pair[2];
	ssize_t sent;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) != 0)
		return -errno;
	sent = uv_send(device, &request, sizeof(request), (int[]){pair[1], fd}, 0);
	sent = sent < 0 && errno == EBADF ? -EBADF : sent;
	NEXT(close, close)(pair[1]);
	if (sent == sizeof(request))
		return pair[0];
	NEXT(close, close)(pair[0]);
	return sent == -EBADF ? -EBADF : -EIO;
}

int
preload_call(int device, struct uv_request request, int *fd, struct uv_reply *reply)
{
	int sock = submit(device, request, *fd);
	int fds[UV_MESSAGE_FDS];
	ssize_t got;

	*fd = -1;
	if (sock < 0)
		return -sock;
	got = uv_receive(sock, reply, sizeof(*reply), fds, NULL);
	NEXT(close, close)(sock);
	*fd = fds[0];
	return got == sizeof(*reply) ? reply->error : EIO;
}

/* The descriptor that a command names, which goes with it; or -1. */
static int
descriptor_of(const struct ib_uverbs_ioctl_hdr *header)
{
	uint16_t attr_id;

	if (header->object_id == UVERBS_OBJECT_CQ && header->method_id == UVERBS_METHOD_CQ_CREATE)
		attr_id = UVERBS_ATTR_CREATE_CQ_COMP_CHANNEL;
	else if (header->object_id == UVERBS_OBJECT_MR &&
		 header->method_id == UVERBS_METHOD_REG_DMABUF_MR)
		attr_id = UVERBS_ATTR_REG_DMABUF_MR_FD;
	else
		return -1;
	for (unsigned int i = 0; i < header->num_attrs; i++) {
		if (header->attrs[i].attr_id == attr_id)
			return (int)header->attrs[i].data;
	}
	return -1;
}

static int
verbs_ioctl(int device, const struct ib_uverbs_ioctl_hdr *header)
{
	int fd = descriptor_of(header);
	struct uv_reply reply = {0};
	const uint8_t *data = reply.data;
	int error = preload_call(device, (struct uv_request){UV_IOCTL, (uintptr_t)header, 0}, &fd,
				 &reply);

	if (error != 0)
		return preload_fail(error);
	if (reply.registered_length != 0)
		preload_note_registration(reply.registered_addr, reply.registered_length);
	for (unsigned int i = 0; i < reply.patch_count; i++) {
		const struct uv_patch *patch = &reply.patches[i];
		int64_t wide_fd = fd;

		if (patch->is_fd != 0 && fd < 0)
			return preload_fail(EMFILE);
		memcpy((void *)(uintptr_t)patch->addr,
		       patch->is_fd != 0 ? (const void *)&wide_fd : data, patch->length);
		data += patch->length;
	}
	return 0;
}

static int
any_ioctl(int fd, unsigned long request, ...)
{
	va_list args;
	void *arg;

	va_start(args, request);
	arg = va_arg(args, void *);
	va_end(args);
	if ((uint32_t)request == RDMA_VERBS_IOCTL && preload_device_of(fd) >= 0)
		return verbs_ioctl(fd, arg);
	return NEXT(any_ioctl, ioctl)(fd, request, arg);
}
HOOK(any_ioctl, ioctl);

/* The kernel never merges a device's mappings, nor those of two openings of a file. */
static int
open_apart(int fd)
{
	char path[32];
	int apart;

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	apart = open(path, O_RDWR | O_CLOEXEC);
	if (apart < 0)
		return fd;
	NEXT(close, close)(fd);
	return apart;
}

static void *
map(void *addr, size_t length, int prot, int flags, int fd, off_t offset)
{
	struct uv_reply reply = {0};
	int memory = -1;
	int error;

	if (fd < 0 || (flags & MAP_SHARED) == 0 || preload_device_of(fd) < 0)
		return NEXT(map, mmap)(addr, length, prot, flags, fd, offset);
	error = preload_call(fd, (struct uv_request){UV_MMAP, offset, length}, &memory, &reply);
	if (error != 0) {
		errno = error;
		return MAP_FAILED;
	}
	memory = open_apart(memory);
	/* On x86 a writable page is readable too, and valgrind does not know that. */
	addr = NEXT(map, mmap)(addr, length, prot | PROT_READ, flags, memory, offset);
	NEXT(close, close)(memory);
	if (addr == MAP_FAILED || reply.trap == UV_TRAP_NONE ||
	    preload_trap(addr, length, fd, offset, &reply))
		return addr;
	munmap(addr, length);
	errno = EOPNOTSUPP;
	return MAP_FAILED;
}

static void *
any_mmap(void *addr, size_t length, int prot, int flags, int fd, off_t offset)
{
	uint64_t began = sim_clock();

	addr = map(addr, length, prot, flags, fd, offset);
	if (addr != MAP_FAILED && (flags & MAP_FIXED) != 0)
		preload_note_unmapping(addr, length, began);
	return addr;
}
HOOK(any_mmap, mmap);
HOOK(any_mmap, mmap64);

/* Tells a deliberate close from a death, and returns only when the objects are gone. */
static int
any_close(int fd)
{
	int sock, ret;
	char byte;

	if (!__atomic_load_n(&has_opened, __ATOMIC_RELAXED) || preload_device_of(fd) < 0)
		return NEXT(any_close, close)(fd);
	sock = submit(fd, (struct uv_request){.type = UV_CLOSE}, -1);
	ret = NEXT(any_close, close)(fd);
	if (sock >= 0) {
		shutdown(sock, SHUT_WR);
		while (recv(sock, &byte, 1, 0) < 0 && errno == EINTR)
			;
		NEXT(any_close, close)(sock);
	}
	return ret;
}
HOOK(any_close, close);
