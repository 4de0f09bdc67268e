/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

/* An RDMA netlink socket is a socket to the simulator that shows netlink addresses. */

#include <linux/netlink.h>
#include <sys/param.h>

#include "../efa_sim_ctl.h"
#include "preload.h"

static bool
is_netlink(int fd)
{
	char path[PATH_SIZE];

	return preload_peer(fd, UV_NETLINK_PATH, path, sizeof(path)) != NULL;
}

static void
give_address(void *addr, socklen_t room, socklen_t *length, uint32_t port)
{
	struct sockaddr_nl netlink = {.nl_family = AF_NETLINK, .nl_pid = port};

	memcpy(addr, &netlink, MIN(room, sizeof(netlink)));
	*length = sizeof(netlink);
}

static int
any_socket(int domain, int type, int protocol)
{
	char path[PATH_SIZE];
	int fd;

	if (domain != AF_NETLINK || protocol != NETLINK_RDMA ||
	    !preload_path(path, sizeof(path), UV_NETLINK_PATH))
		return NEXT(any_socket, socket)(domain, type, protocol);
	fd = efa_sim_connect(path, SOCK_SEQPACKET | (type & (SOCK_CLOEXEC | SOCK_NONBLOCK)));
	return fd >= 0 ? fd : preload_fail(fd == -ENOENT ? EPROTONOSUPPORT : -fd);
}
HOOK(any_socket, socket);

static int
any_bind(int fd, const struct sockaddr *addr, socklen_t length)
{
	if (length == sizeof(struct sockaddr_nl) && is_netlink(fd))
		return 0;
	return NEXT(any_bind, bind)(fd, addr, length);
}
HOOK(any_bind, bind);

static int
any_getsockname(int fd, struct sockaddr *addr, socklen_t *length)
{
	if (!is_netlink(fd))
		return NEXT(any_getsockname, getsockname)(fd, addr, length);
	give_address(addr, *length, length, UV_NETLINK_PORT);
	return 0;
}
HOOK(any_getsockname, getsockname);

static ssize_t
any_recvmsg(int fd, struct msghdr *msg, int flags)
{
	void *name = msg->msg_name;
	ssize_t ret;

	if (name == NULL || msg->msg_namelen != sizeof(struct sockaddr_nl) || !is_netlink(fd))
		return NEXT(any_recvmsg, recvmsg)(fd, msg, flags);
	/* qemu-user would write the whole of the socket's longer, real address. */
	msg->msg_name = NULL;
	ret = NEXT(any_recvmsg, recvmsg)(fd, msg, flags);
	msg->msg_name = name;
	give_address(name, sizeof(struct sockaddr_nl), &msg->msg_namelen, 0);
	return ret;
}
HOOK(any_recvmsg, recvmsg);
