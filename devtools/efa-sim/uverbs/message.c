/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The dpdk-efa authors
 */

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#include "message.h"

union control {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(sizeof(struct ucred)) + CMSG_SPACE(UV_MESSAGE_FDS * sizeof(int))];
};

ssize_t
uv_send(int sock, void *data, size_t size, const int fds[UV_MESSAGE_FDS], int flags)
{
	struct iovec iov = {data, size};
	struct msghdr msg = {.msg_iov = &iov, .msg_iovlen = 1};
	size_t fds_size = ((fds[0] >= 0) + (fds[1] >= 0)) * sizeof(int);
	union control control = {.bytes = {0}};
	ssize_t ret;

	if (fds_size > 0) {
		control.header = (struct cmsghdr){CMSG_LEN(fds_size), SOL_SOCKET, SCM_RIGHTS};
		memcpy(control.bytes + CMSG_LEN(0), fds, fds_size);
		msg.msg_control = &control;
		msg.msg_controllen = CMSG_SPACE(fds_size);
	}
	do
		ret = sendmsg(sock, &msg, flags | MSG_NOSIGNAL);
	while (ret < 0 && errno == EINTR);
	return ret;
}

ssize_t
uv_receive(int sock, void *data, size_t size, int fds[UV_MESSAGE_FDS], pid_t *sender)
{
	union control control;
	struct iovec iov = {data, size};
	struct msghdr msg = {.msg_iov = &iov,
			     .msg_iovlen = 1,
			     .msg_control = &control,
			     .msg_controllen = sizeof(control)};
	ssize_t ret;

	fds[0] = fds[1] = -1;
	do
		ret = recvmsg(sock, &msg, MSG_CMSG_CLOEXEC);
	while (ret < 0 && errno == EINTR);
	if (ret < 0)
		return ret;
	for (struct cmsghdr *c = CMSG_FIRSTHDR(&msg); c != NULL; c = CMSG_NXTHDR(&msg, c)) {
		size_t length = c->cmsg_len - CMSG_LEN(0);

		if (c->cmsg_type == SCM_RIGHTS && length <= UV_MESSAGE_FDS * sizeof(int))
			memcpy(fds, CMSG_DATA(c), length);
		else if (c->cmsg_type == SCM_CREDENTIALS && sender != NULL)
			memcpy(sender, CMSG_DATA(c) + offsetof(struct ucred, pid), sizeof(*sender));
	}
	return ret;
}
